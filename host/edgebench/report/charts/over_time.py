"""The chart of models that were measured in several runs."""

import math
from collections.abc import Iterator
from operator import itemgetter

from edgebench.report.charts.parts import SERIES, Panel, Row
from edgebench.report.charts.plots import lines
from edgebench.report.contents import Contents
from edgebench.report.entries import Entry, grouped, labels
from edgebench.report.figures import number
from edgebench.report.history import Reading, reading_of, series_of

MOST_STRETCHES = 100  # of older runs: about as many as the chart's width can show


def history_panel(ranked: list[Entry], contents: Contents) -> Panel:
    undrawn = grouped((entry for entry in contents.entries[len(contents.drawn) :] if entry.measured), series_of)
    found = (
        (drawn, [*map(reading_of, undrawn.get(series, [])), *contents.older.readings.get(series, [])])
        for series, drawn in grouped(ranked, series_of).items()
    )
    repeated = [(drawn, older) for drawn, older in found if len(drawn) + len(older) > 1][: len(SERIES)]
    names = labels([drawn[0] for drawn, _ in repeated])
    rows = [row for name, (drawn, older) in zip(names, repeated, strict=True) for row in _rows(name, drawn, older)]
    caption = "Models measured in several runs. Scores are shown only for the data of the newest."
    return Panel("history", "Over time", caption, [lines("Over time", rows, None)])


def _rows(name: str, drawn: list[Entry], older: list[Reading]) -> Iterator[Row]:
    newest = max(drawn, key=lambda entry: entry.run.started_s)
    last = reading_of(newest)

    def figures(reading: Reading) -> dict[str, float]:
        found = {"Latency (ms)": reading.latency_ms, "Peak memory (MiB)": reading.peak_mib}
        if (metric := newest.metric) and reading.score is not None and reading.scored_by == last.scored_by:
            found[metric.heading + " (%)" * metric.is_share] = reading.score * (100 if metric.is_share else 1)
        return {part: y for part, y in found.items() if y is not None}

    def row(reading: Reading, part: str, y: float) -> Row:
        return {"part": part, "hue": name, "x": reading.started_s * 1000, "y": y}

    for entry in drawn:
        reading = reading_of(entry)
        yield from (row(reading, part, y) | {"id": entry.id} for part, y in figures(reading).items())
    for stretch in _stretches(older):
        points = [(part, y, reading) for reading in stretch for part, y in figures(reading).items()]
        for same in grouped(points, itemgetter(0)).values():
            # The extremes, so that no spike is lost. They have no row in the table for a hover card to show.
            for part, y, reading in dict.fromkeys(pick(same, key=itemgetter(1)) for pick in (min, max)):
                yield row(reading, part, y) | {"like": newest.id, "tip": f"{name}, {reading.date}: {number(y)}"}


def _stretches(readings: list[Reading]) -> list[list[Reading]]:
    ordered = sorted(readings, key=lambda reading: -reading.started_s)
    length = max(1, math.ceil(len(ordered) / MOST_STRETCHES))
    return [ordered[start : start + length] for start in range(0, len(ordered), length)]
