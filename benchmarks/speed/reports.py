"""Times reports and the loading of runs as whole processes, imports included. Exits 1 if a target is missed.

    python benchmarks/report.py

The records are made up, with every kind of detail filled in, which is more than most runs have.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.report.made_up import build_log, crowd, saved_run

BENCH = str(Path(sys.executable).with_name("bench"))
LOAD = "import sys; from edgebench.api.results import load_results; load_results(sys.argv[1]).frame"
PARSE = "import json, pathlib, sys; [json.loads(p.read_bytes()) for p in pathlib.Path(sys.argv[1]).rglob('*.json')]"


def seconds(command: list[str], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def make_runs(runs: int) -> None:
    builds = {"pruned-1": build_log()}
    saved_run(Path("few"), crowd(3), builds=builds)
    saved_run(Path("many"), crowd(42, devices=("pi", "nano", "pixel")), builds=builds)
    records = crowd(3)
    for record in records:
        record.details.timeline = []
    for day in range(runs):
        saved_run(Path("history"), records, day, builds=builds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    few, repeats = [BENCH, "report", "few"], given.repeats
    cases = [
        ("html, 12 records, empty cache", few, 1, None),
        ("html, 12 records", few, repeats, 1),
        *(
            (f"{format}, 504 records", [BENCH, "report", "many", "-o", f"report.{format}"], repeats, 5)
            for format in ("html", "md", "csv", "json", "svg", "png")
        ),
        (f"loading {given.runs} runs of 12 records as a frame", [sys.executable, "-c", LOAD, "history"], repeats, 5),
        ("floor: only parsing their JSON", [sys.executable, "-c", PARSE, "history"], repeats, None),
        ("html of all those runs", [BENCH, "report", "history"], 1, None),
    ]
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["EDGEBENCH_HOME"] = scratch
        make_runs(given.runs)
        for name, command, count, target in cases:
            taken = seconds(command, count)
            missed |= bool(target and taken > target)
            print(f"{name:48} {taken:5.2f} s" + (f"   target {target} s" if target else ""), flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
