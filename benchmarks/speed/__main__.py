"""Times every command and call, on `local` and over SSH, beside floors measured in the same run.

    python -m benchmarks.speed [SECTION ...] [--mlperf FILE ...] [--olive PYTHON]

It exits with 1 if a target is missed. The sections for peers are skipped without their option.
"""

import argparse
import sys
from itertools import chain

from benchmarks.figures import show
from benchmarks.speed import commands, growth, photos, reports, targets
from benchmarks.speed.rig import open_rig

SECTIONS = {
    "starting": targets.starting,
    "kenning": targets.beside_bare_loop,
    "olive": targets.beside_olive,
    "accuracy": targets.accuracy_pass,
    "fleet": targets.fleet,
    "photos": photos.photos,
    "reports": reports.reports,
    "measuring": commands.measuring,
    "compress": commands.compressing,
    "fit": commands.fitting,
    "device": commands.devices,
    "growth": growth.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)}; by default, all")
    parser.add_argument("--mlperf", nargs="+", default=[], help="absolute paths of MLPerf Tiny's image classifiers")
    parser.add_argument("--olive", help="the absolute path of a Python that has olive-ai")
    parser.add_argument("--repeats", type=int, default=3, help="of the figures that have a target")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"there is no section {unknown.pop()}")
    with open_rig(options) as rig:
        met = show(chain.from_iterable(SECTIONS[name](rig) for name in options.sections or SECTIONS))
    sys.exit(not met)


if __name__ == "__main__":
    main()
