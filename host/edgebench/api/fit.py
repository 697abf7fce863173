"""`bench fit` as a function."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from edgebench.api.results import Result
from edgebench.basics.errors import InputError
from edgebench.basics.files import check_writable
from edgebench.basics.settings import check_settings, listed
from edgebench.basics.units import parse_mebibytes, parse_seconds
from edgebench.compress.recipes import ModelSpec
from edgebench.report.decision import DEFAULT_DROP, Limits
from edgebench.study.fleet import reach
from edgebench.study.jobs import method_for
from edgebench.study.keeping import start_run
from edgebench.study.options import GivenOptions, check_options, command_line
from edgebench.study.study_work import open_study

LEAST_BUDGET_S = 30


def fit(
    study: object | None = None,
    *,
    max_drop: float | None = None,
    max_latency: str | None = None,
    max_memory: str | None = None,
    budget: str = "30m",
    student: str | Sequence[str] = (),
    results: str | Path = "results",
    cluster: str | None = None,
    **options: Unpack[GivenOptions],
) -> Result:
    """Search for the fastest model within `max_drop` points, or the most accurate within a latency or memory limit.

    `study` is as for `run`; its variants are not used. Quantities carry their units: "20ms", "64MiB", "30m".
    The result's `winner` is None if nothing met the limits.
    """
    started = time.monotonic()
    limits = Limits(
        max_drop=DEFAULT_DROP if max_drop is None and not (max_latency or max_memory) else max_drop,
        max_latency_ms=1000 * parse_seconds(max_latency) if max_latency else None,
        max_memory_mib=parse_mebibytes(max_memory) if max_memory else None,
    )
    checked, budget_s = check_options(options, fit), parse_seconds(budget)
    if budget_s < LEAST_BUDGET_S:
        raise InputError(f"--budget must be at least {LEAST_BUDGET_S}s. A real model wants 30m or more.")
    if len(checked.device) > 1 or len(checked.threads) > 1:
        raise InputError("A search fits one device and one number of threads. Run it once for each.")
    students = [check_settings(source, ModelSpec, where="--student").source for source in listed(student)]
    check_writable(Path(results))
    work = open_study(study, checked, (), {"variants": {}}, cluster)
    if work.study.model.is_file or not work.splits.has_train:
        raise InputError("bench fit trains, so it needs a PyTorch model and 'train:' under 'data:' in the study.")
    given = {"max_drop": max_drop, "max_latency": max_latency, "max_memory": max_memory, "budget": budget}
    command = command_line("fit", [study] if study else [], checked, **given, student=student, cluster=cluster)
    request = {"options": checked.as_given(), **given, "students": students, **work.described}

    from edgebench.search.fitting import Search, run_search  # It imports torch, which bad input should not wait for.

    search = Search(work, limits, budget_s, students, method_for(checked), started)
    with reach(checked.device) as fleet:
        run = run_search(search, fleet, lambda: start_run(Path(results), f"{work.title}-fit", command, request))
    return Result([run], run.problems)
