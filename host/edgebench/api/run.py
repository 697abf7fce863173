"""`bench run` as functions."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from edgebench.api.results import Result
from edgebench.basics.errors import InputError
from edgebench.basics.files import check_writable
from edgebench.basics.settings import listed
from edgebench.measure.planning import estimate_seconds
from edgebench.results.finding import find_runs
from edgebench.results.record import Record
from edgebench.study.fleet import reach
from edgebench.study.jobs import Work, method_for
from edgebench.study.keeping import start_run
from edgebench.study.options import GivenOptions, Options, as_text, check_options, command_line
from edgebench.study.ready_made import ReadyMade
from edgebench.study.running import finish_run, measure_work
from edgebench.study.sources import is_study


@dataclass(frozen=True)
class Plan:
    records: list[Record]  # with no figures yet
    steps: list[str]  # of training and pruning that are not in the cache
    seconds: float


def run(
    *models: object,
    variants: Mapping[str, Any] | None = None,
    precisions: Sequence[str] | None = None,
    formats: Sequence[str] | None = None,
    only: str | Sequence[str] = (),
    results: str | Path = "results",
    cluster: str | None = None,
    **options: Unpack[GivenOptions],
) -> Result:
    """Build and measure a study, or measure ready-made files, and save the run under `results`.

    `models` is a study (its file, or its content as a dict), a name such as "timm:resnet18", a live `nn.Module`,
    or any number of .onnx and .tflite files. `variants`, `precisions` and `formats` replace the study's sections.
    Bad input raises InputError. A model that fails gives a failed record, and a result that is not `ok`.
    """
    checked, names = check_options(options, run), list(listed(only))
    sections = _sections(variants=variants, precisions=precisions, formats=formats)
    method = method_for(checked)
    check_writable(Path(results))
    work = _work(models, checked, names, sections, cluster)
    request = {
        "folder": str(Path.cwd()),
        "models": list(map(as_text, models)),
        "sections": sections,
        "only": names,
        "cluster": cluster,
        "options": checked.as_given(),
        "resumable": all(isinstance(model, str | Path) for model in models) and not checked.has_live_data,
        **work.described,
    }
    command = command_line("run", models, checked, **sections, only=names, cluster=cluster)
    with reach(checked.device) as fleet:
        done = measure_work(work, fleet, method, lambda: start_run(Path(results), work.title, command, request))
    finish_run(done)
    return Result([done], done.problems)


def resume(folder: str | Path, results: str | Path = "results") -> Result:
    """Measure what a run lacks or failed at. `folder` is the run's path, its name under `results`, or "latest"."""
    earlier = find_runs([folder], Path(results))[0][-1]
    request = earlier.manifest.request
    if not request.get("resumable"):
        raise InputError(f"Only runs of `bench run` on files can be resumed. Repeat: {earlier.manifest.command}")
    if not Path(request["folder"]).is_dir():
        raise InputError(f"The run began in {request['folder']}, which is gone. Start a new run.")
    earlier.problems.clear()  # Damaged records are measured again.
    with contextlib.chdir(request["folder"]):
        options = check_options(request["options"])
        work = _work(request["models"], options, request["only"], request["sections"], request["cluster"])
        with reach(options.device) as fleet:
            done = measure_work(work, fleet, method_for(options), lambda: earlier)
    finish_run(done)
    return Result([done], done.problems)


def plan(
    *models: object,
    variants: Mapping[str, Any] | None = None,
    precisions: Sequence[str] | None = None,
    formats: Sequence[str] | None = None,
    only: str | Sequence[str] = (),
    **options: Unpack[GivenOptions],
) -> Plan:
    """What `run` would do with the same arguments, and roughly how long it would take."""
    checked = check_options(options, plan)
    sections = _sections(variants=variants, precisions=precisions, formats=formats)
    work = _work(models, checked, list(listed(only)), sections, None)
    with reach(checked.device) as fleet:
        plans = fleet.in_turn(lambda name: work.plan(fleet.devices[name]))
        fleet.require_one()
    steps, building_s = work.estimate([item for items in plans.values() for item in items])
    measuring_s = estimate_seconds(max(map(len, plans.values())), method_for(checked))
    return Plan(
        [item.unmeasured(name) for name, items in plans.items() for item in items], steps, building_s + measuring_s
    )


def _sections(**given: object) -> dict[str, Any]:
    return {name: section for name, section in given.items() if section is not None}


def _work(
    models: Sequence[object], options: Options, only: Sequence[str], sections: dict[str, Any], cluster: str | None
) -> Work:
    if models and not any(map(is_study, models)):
        if only or sections or cluster or options.train_data is not None or options.val_data is not None:
            raise InputError(
                "Ready-made files are measured as they are: variants and training data belong to a study. "
                f"To quantize one, start with: bench init --model {models[0]}"
            )
        return ReadyMade(list(map(str, models)), options)
    if len(models) > 1:
        raise InputError("Give one study or model name, or any number of .onnx and .tflite files.")
    from edgebench.study.study_work import open_study  # Ready-made files are quicker without it.

    return open_study(models[0] if models else None, options, only, sections, cluster)
