"""Reports, and the loading of runs. The records are made up, with more kinds of detail than most runs have."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import edgebench
from benchmarks.figures import BENCH, Figure, against, command_seconds, medians, seconds
from benchmarks.speed.growth import compared, usage
from benchmarks.speed.rig import Rig, floor_seconds
from tests.report.made_up import build_log, crowd, saved_run

LOAD = "import sys, edgebench; edgebench.load_results(sys.argv[1]).frame"


def _make_runs() -> None:
    builds = {"pruned-1": build_log()}
    saved_run(Path("12"), crowd(3), builds=builds)
    saved_run(Path("504"), crowd(42, devices=("pi", "nano", "pixel")), builds=builds)
    records = crowd(3)
    for record in records:
        record.details.timeline = []
    for runs in (100, 1000):
        for day in range(runs):
            saved_run(Path(f"{runs}-runs"), records, day, builds=builds)


def reports(rig: Rig) -> Iterator[Figure]:
    _make_runs()
    for folder in ("12", "504"):
        floor_s = floor_seconds("parse", folder)
        yield against(f"report, {folder} records, command", command_seconds(BENCH, "report", folder), floor_s)
        call = seconds(lambda folder=folder: edgebench.load_results(folder).save_report("report.html"))
        yield against(f"report, {folder} records, call", call, floor_s)
    for format in ("html", "md", "csv", "json", "svg", "png"):
        (taken_s,) = medians(rig.repeats, partial(command_seconds, BENCH, "report", "504", "-o", f"report.{format}"))
        yield Figure(f"A report of 504 records, {format}", taken_s, 5, "s")
    loading = partial(command_seconds, sys.executable, "-c", LOAD, "1000-runs")
    taken_s, floor_s = medians(rig.repeats, loading, partial(floor_seconds, "parse", "1000-runs"))
    yield Figure("Loading 1,000 runs of 12 records", taken_s, 5, "s", f"parsing their JSON takes {floor_s:.2f} s")
    for what, runs in (("A report of the latest", ()), ("A report of all", ("{}-runs",))):
        usages = [
            usage(rig, "report", *(each.format(count) for each in runs), "--results", f"{count}-runs")
            for count in (100, 1000)
        ]
        yield from compared(f"{what} of 1,000 runs, beside 100", *usages)
