"""edgebench.compare"""

from pathlib import Path
from typing import Unpack

from edgebench.api.side_by_side import on_each_device
from edgebench.basics.errors import InputError
from edgebench.basics.units import parse_percent
from edgebench.measure.comparing.changes import Limits
from edgebench.measure.comparing.outcome import Comparison
from edgebench.measure.comparing.pairs import compare_jobs
from edgebench.report.comparison import as_markdown
from edgebench.study.jobs import method_for
from edgebench.study.options import GivenOptions, check_options, command_line
from edgebench.study.ready_made import ReadyMade


def compare(
    old: str | Path,
    new: str | Path,
    *,
    fail_if_slower: str | None = None,
    fail_if_more_memory: str | None = None,
    fail_if_larger: str | None = None,
    fail_if_less_accurate: str | None = None,
    markdown: str | Path | None = None,
    results: str | Path = "results",
    **given: Unpack[GivenOptions],
) -> Comparison:
    """Measure two model files side by side. Limits are percentages such as "5%".

    A failed gate raises nothing: see the result's `gate` and `exit_status`.
    """
    gates = {
        "fail_if_slower": fail_if_slower,
        "fail_if_more_memory": fail_if_more_memory,
        "fail_if_larger": fail_if_larger,
        "fail_if_less_accurate": fail_if_less_accurate,
    }
    limits = Limits(*(_limit(name, text) for name, text in gates.items()))
    options = check_options(given, compare)
    if limits.accuracy is not None and options.data is None:
        raise InputError("--fail-if-less-accurate needs samples with labels. Give them with --data.")
    if markdown and (Path(markdown).is_dir() or not Path(markdown).parent.is_dir()):
        raise InputError(f"Cannot write {markdown}: --markdown needs a file in a folder that exists.")
    files, method = ReadyMade([Path(old), Path(new)], options), method_for(options)
    pairs, run_dir, problems = on_each_device(
        files,
        options,
        Path(results),
        command_line("compare", [old, new], options, **gates),
        lambda connection, jobs: compare_jobs(connection, jobs, method, files.scoring, limits),
    )
    comparison = Comparison(pairs, run_dir, problems)
    if markdown:
        Path(markdown).write_text(as_markdown(comparison), encoding="utf-8")
    return comparison


def _limit(name: str, text: str | None) -> float | None:
    try:
        return None if text is None else parse_percent(str(text))
    except InputError as error:
        raise InputError(f"--{name.replace('_', '-')}: {error}") from None
