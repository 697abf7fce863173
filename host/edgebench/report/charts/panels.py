"""The charts below the main one. Each appears only where the runs have its figures."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

from edgebench.report.charts.builds import build_panels
from edgebench.report.charts.over_time import history_panel
from edgebench.report.charts.parts import MAX_VIEWS, Panel, Row, View
from edgebench.report.charts.plots import lines, named_rows, points
from edgebench.report.charts.rows import boxes, dots, ranked, stacks
from edgebench.report.contents import Contents
from edgebench.report.entries import Entry
from edgebench.report.figures import Span, printable

OPERATOR_TYPES = 7
WORST_CLASSES = 10
TIMELINE = {
    "median_ms": "Latency (ms)",
    "temperature_c": "Temperature (°C)",
    "clock_mhz": "Clock (MHz)",
    "watts": "Power (W)",
}


def detail_panels(contents: Contents) -> list[Panel]:
    entries = [entry for entry in ranked(contents) if entry.measured]
    panels = [history_panel(entries, contents)]
    panels += [make(entries) for make in (_startup, _spread, _memory, _operators, _counts, _heat, _classes)]
    filled = (
        replace(panel, views=[view for view in panel.views if view.rows])
        for panel in (*panels, *build_panels(contents))
    )
    return [panel for panel in filled if panel.views]


def _startup(entries: list[Entry]) -> Panel:
    series: dict[str, Callable[[Entry], Span | None]] = {
        "steady": lambda entry: entry.latency,
        "first call": lambda entry: entry.figure("first_ms"),
        "load": lambda entry: entry.figure("load_ms"),
    }
    caption = "Loading the file, the first inference after it, and the median once warm."
    return Panel("startup", "Load, first and steady latency", caption, [dots("Time", entries, series, "Time (ms)")])


def _spread(entries: list[Entry]) -> Panel:
    views = [
        boxes("Relative", entries, "Latency over its own median", relative=True),
        boxes("Absolute", entries, "Latency (ms)", relative=False),
    ]
    caption = "The box holds half of all timed calls and the line 80%. A dot marks p99, where there were enough calls."
    return Panel("distribution", "Latency distribution", caption, views)


def _memory(entries: list[Entry]) -> Panel:
    parts = {}
    for entry in entries:
        record = entry.record
        if record.peak_mib and record.runtime_mib:
            runtime = min(record.runtime_mib, record.peak_mib)
            loaded = min(max(record.load_peak_mib or 0, runtime), record.peak_mib)
            parts[entry] = {"runtime": runtime, "loading": loaded - runtime, "inference": record.peak_mib - loaded}
    view = stacks("Memory", parts, "Peak memory (MiB)", ["faint", "s0", "s1"])
    return Panel("phases", "Memory by phase", "How far each phase raised the process's peak.", [view])


def _operators(entries: list[Entry]) -> Panel:
    timed = [entry for entry in entries if any(operator.mean_ms for operator in entry.record.details.operators)]
    shares: dict[str, float] = {}
    spent: dict[Entry, dict[str, float]] = {entry: {} for entry in timed}
    for entry, by_type in spent.items():
        for operator in entry.record.details.operators:
            kind, time = printable(operator.type), operator.mean_ms or 0
            by_type[kind] = by_type.get(kind, 0) + time
            shares[kind] = shares.get(kind, 0) + time / (entry.record.median_ms or 1)
    main = sorted(shares, key=shares.__getitem__, reverse=True)[:OPERATOR_TYPES]
    parts = {}
    for entry, by_type in spent.items():
        parts[entry] = {kind: by_type.pop(kind) for kind in main if kind in by_type}
        parts[entry] |= {"other": sum(by_type.values())} if by_type else {}
    caption = "From a profiling pass, which itself adds time to each operator."
    return Panel("operators", "Time by operator", caption, [stacks("Operators", parts, "Time (ms)")])


def _counts(entries: list[Entry]) -> Panel:
    several = len({entry.record.device for entry in entries}) > 1

    def view(label: str, field: str) -> View:
        rows = [
            {"id": entry.id, "x": amount / 1e6, "y": record.median_ms}
            | {"hue": printable(f"{record.device if several else record.backend} {record.precision}")}
            for entry in entries
            if (amount := getattr(record := entry.record, field))
        ]
        return points(label, rows, f"{label} (millions)", "Latency (ms)")

    caption = "If counts predicted time, the points would lie on one line."
    views = [view("MACs", "macs"), view("Parameters", "parameters")]
    return Panel("counts", "Operation counts against time", caption, views if len(entries) > 1 else [])


def _heat(entries: list[Entry]) -> Panel:
    views = []
    for entry in [entry for entry in entries if entry.record.details.timeline][:MAX_VIEWS]:
        rows = [
            {"part": title, "hue": "", "x": round(moment.time_s, 1), "y": float(f"{value:.4g}")}
            | ({"alarm": True} if moment.throttled else {})
            for field, title in TIMELINE.items()
            for moment in entry.record.details.timeline
            if (value := getattr(moment, field)) is not None
        ]
        views.append(lines(entry.label, rows, "Seconds of sustained work"))
    caption = "Red marks any moment at which the device said that it was throttled."
    return Panel("thermal", "Thermal timeline", caption, views, per_model=True)


def _classes(entries: list[Entry]) -> Panel:
    hurt = ((entry, rows) for entry in entries if (rows := list(_recall_rows(entry))))
    views = [
        named_rows(entry.label, rows, "Recall (%)", bars=False, colors=["muted", "negative"])
        for entry, rows in islice(hurt, MAX_VIEWS)
    ]
    caption = "The largest falls in recall from the baseline. In a small class, one sample moves it far."
    return Panel("classes", "Classes hurt most", caption, views, per_model=True)


def _recall_rows(entry: Entry) -> Iterator[Row]:
    if not entry.baseline or entry.baseline.record.data_id != entry.record.data_id:
        return
    before, after = entry.baseline.record.details.class_recall, entry.record.details.class_recall
    fallen = [name for name in after if after[name] < before.get(name, 0)]
    for name in sorted(fallen, key=lambda name: after[name] - before[name])[:WORST_CLASSES]:
        tip = f"{printable(name)}: {before[name]:.1%} to {after[name]:.1%}"
        for hue, recall in (("baseline", before[name]), ("this variant", after[name])):
            yield {"name": printable(name), "hue": hue, "x": recall * 100, "tip": tip}
