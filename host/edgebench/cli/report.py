"""bench report"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgebench.cli import options

if TYPE_CHECKING:
    from edgebench.report.decision import Limits

PRINTED_FORMATS = ("md", "csv", "json")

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
    from edgebench.api.results import load_results
    from edgebench.cli.terminal import console, show
    from edgebench.report.contents import Contents
    from edgebench.report.figures import printable
    from edgebench.report.terminal import answers_text
    from edgebench.report.writing import choose_file, choose_format, render, write_report
    from edgebench.results.finding import LATEST

    limits = given_limits(max_drop, max_latency, max_memory)
    result = load_results(*(runs or [LATEST]), results=results)
    contents = Contents(result.runs, limits, result.problems)
    for problem in contents.problems:
        console(stderr=True).print(problem, soft_wrap=True)
    if (output is None and (choose_format(format, None) in PRINTED_FORMATS)) or output == "-":
        content = render(contents, choose_format(format, None), chart)
        sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
        return
    path = write_report(contents, *choose_file(format, output or Path()), chart)
    show(answers_text(contents.answers))
    show(f"Report: {printable(str(path))}")


def given_limits(max_drop: float | None, max_latency: str | None, max_memory: str | None) -> "Limits":
    from edgebench.basics.units import parse_mebibytes, parse_seconds
    from edgebench.report.decision import Limits

    latency_ms = None if max_latency is None else parse_seconds(max_latency) * 1000
    return Limits(max_drop, latency_ms, None if max_memory is None else parse_mebibytes(max_memory))
