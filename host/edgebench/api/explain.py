"""edgebench.explain"""

from pathlib import Path
from typing import Unpack

from edgebench.api.side_by_side import on_each_device
from edgebench.basics.errors import InputError
from edgebench.measure.explaining.cases import explain_jobs
from edgebench.measure.explaining.outcome import Explanation
from edgebench.study.jobs import method_for
from edgebench.study.options import GivenOptions, check_options, command_line
from edgebench.study.ready_made import ReadyMade


def explain(*models: str | Path, results: str | Path = "results", **given: Unpack[GivenOptions]) -> Explanation:
    """Time and profile one model file, or two side by side."""
    if len(models) not in (1, 2):
        raise InputError(f"`bench explain` takes one or two models, not {len(models)}. `bench run` measures many.")
    options = check_options(given, explain)
    files, method = ReadyMade([Path(model) for model in models], options), method_for(options)
    cases, run_dir, problems = on_each_device(
        files,
        options,
        Path(results),
        command_line("explain", models, options),
        lambda connection, jobs: explain_jobs(connection, jobs, method),
    )
    return Explanation(cases, run_dir, problems)
