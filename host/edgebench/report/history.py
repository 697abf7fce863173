"""What a report keeps of records that are too old to be listed: enough for the chart over time."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edgebench.report.entries import Entry, run_date
from edgebench.report.figures import Metric
from edgebench.results.store import Run

Series = tuple[str | int, ...]


class Reading(NamedTuple):
    started_s: float
    date: str
    latency_ms: float | None
    peak_mib: float | None
    score: float | None
    scored_by: tuple[Metric | None, str | None]  # the metric and the data


def series_of(entry: Entry) -> Series:
    return entry.run.manifest.title, *entry.record.key


def reading_of(entry: Entry) -> Reading:
    run, record, score = entry.run, entry.record, entry.score and entry.score.value
    return Reading(
        run.started_s, run_date(run), record.median_ms, record.peak_mib, score, (entry.metric, record.data_id)
    )


@dataclass
class OlderRuns:
    folders: list[Path] = field(default_factory=list)
    days: set[str] = field(default_factory=set)
    records: int = 0
    problems: list[str] = field(default_factory=list)
    readings: dict[Series, list[Reading]] = field(default_factory=dict)

    def add(self, run: Run, entries: list[Entry]) -> None:
        self.folders.append(run.folder)
        self.days.add(f"{run.manifest.started:%Y-%m-%d}")
        self.records += len(entries)
        self.problems += run.problems
        for entry in entries:
            if entry.measured:
                self.readings.setdefault(series_of(entry), []).append(reading_of(entry))
