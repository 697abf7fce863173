"""The chart of models that were measured in several runs."""

from collections.abc import Iterator

from edgebench.report.charts.parts import SERIES, Panel, Row
from edgebench.report.charts.plots import lines
from edgebench.report.contents import Contents
from edgebench.report.entries import Entry, grouped, labels
from edgebench.report.figures import number
from edgebench.report.history import Reading, reading_of, series_of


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

    def points(reading: Reading) -> list[Row]:
        figures = {"Latency (ms)": reading.latency_ms, "Peak memory (MiB)": reading.peak_mib}
        if (metric := newest.metric) and reading.score is not None and reading.scored_by == last.scored_by:
            figures[metric.heading + " (%)" * metric.is_share] = reading.score * (100 if metric.is_share else 1)
        x = reading.started_s * 1000
        return [{"part": part, "hue": name, "x": x, "y": y} for part, y in figures.items() if y is not None]

    for entry in drawn:
        yield from (point | {"id": entry.id} for point in points(reading_of(entry)))
    for reading in older:  # It has no row in the table for a hover card to show.
        for point in points(reading):
            yield point | {"like": newest.id, "tip": f"{name}, {reading.date}: {number(point['y'])}"}
