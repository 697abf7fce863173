"""bench report"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgebench.cli import options

if TYPE_CHECKING:
    from edgebench.report.decision import Limits

MaxDrop = Annotated[
    float | None,
    Option("--max-drop", metavar="POINTS", help="Choose the fastest that loses at most this much. [default: 1]"),
]
MaxLatency = Annotated[
    str | None, Option("--max-latency", metavar="TIME", help="Choose only among those this fast, such as 20ms.")
]
MaxMemory = Annotated[
    str | None, Option("--max-memory", metavar="SIZE", help="Choose only among those this small, such as 64MiB.")
]


def report(
    runs: Annotated[
        list[str] | None,
        Argument(metavar="RUN", help="Runs' folders or names, or a folder of runs. [default: latest]"),
    ] = None,
    format: Annotated[
        str | None, Option("--format", "-f", metavar="NAME", help="html, md, csv, json, png or svg. [default: by -o]")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE", help="Without it, md, csv and json are printed. [default: report.*]"),
    ] = None,
    chart: Annotated[
        str | None, Option("--chart", metavar="NAME", help="For png and svg: latency, memory, size, energy and more.")
    ] = None,
    max_drop: MaxDrop = None,
    max_latency: MaxLatency = None,
    max_memory: MaxMemory = None,
    results: options.Results = Path("results"),
) -> None:
    """Make a report from saved runs. Several combine, to compare devices or follow a model over time.

    Example: bench report results/ --max-drop 0.5 -o report.html
    """
    from edgebench.cli.terminal import console, show
    from edgebench.report.figures import printable
    from edgebench.report.terminal import answers_text
    from edgebench.report.writing import (
        COMPLETE_FORMATS,
        choose_file,
        choose_format,
        contents_for,
        render,
        write_report,
    )
    from edgebench.results.finding import LATEST, find_folders
    from edgebench.results.store import load_run

    limits = given_limits(max_drop, max_latency, max_memory)
    printed = output == "-" or (output is None and choose_format(format, None) in COMPLETE_FORMATS)
    format, path = (choose_format(format, None), None) if printed else choose_file(format, output or Path())
    folders, unread = find_folders(runs or [LATEST], results.expanduser())
    contents = contents_for(format, map(load_run, reversed(folders)), limits, unread)
    for problem in contents.problems:
        console(stderr=True).print(problem, soft_wrap=True)
    if path is None:
        content = render(contents, format, chart)
        sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
        return
    write_report(contents, format, path, chart)
    show(answers_text(contents.answers))
    show(f"Report: {printable(str(path))}")


def given_limits(max_drop: float | None, max_latency: str | None, max_memory: str | None) -> "Limits":
    from edgebench.basics.units import parse_mebibytes, parse_seconds
    from edgebench.report.decision import Limits

    latency_ms = None if max_latency is None else parse_seconds(max_latency) * 1000
    return Limits(max_drop, latency_ms, None if max_memory is None else parse_mebibytes(max_memory))
