"""Profiles side by side, as tables whose first row is the header."""

from collections import Counter, defaultdict

from edgebench.measure.explaining.layers import TITLES
from edgebench.measure.explaining.profiles import Profile, Total
from edgebench.report.comparison import remarks_on
from edgebench.report.figures import MISSING, count, number, span
from edgebench.results.record import Record

MOST_ROWS = 10
NAME_WIDTH = 44


def tables(profiles: list[Profile]) -> list[list[list[str]]]:
    shown = [each for each in profiles if each.layers]
    if not shown:
        return []
    found = [_summary(shown), _by_type(shown), _by_layer([each for each in shown if each.timed])]
    return [rows for rows in found if len(rows) > 1]


def remarks(profiles: list[Profile]) -> list[str]:
    said = [f"No operator timings: {each.why_untimed}." for each in profiles if each.why_untimed]
    if any(each.timed for each in profiles):
        said.append("Operator times are their shares of a profiled pass, scaled to the latency.")
    for each in profiles:
        if left := Counter(layer.type for layer in each.about("left_to_cpu")):
            kinds = ", ".join(f"{times} {kind}" for kind, times in left.most_common())
            said.append(f"{each.record.name}: not delegated, so left to the CPU's own kernels: {kinds}.")
        if widths := sorted({layer.channels or 0 for layer in each.about("awkward_channels")}):
            said.append(f"{each.record.name}: awkward channel counts: {', '.join(map(str, widths))}.")
    return list(dict.fromkeys(said)) + remarks_on([each.record for each in profiles])


def _summary(profiles: list[Profile]) -> list[list[str]]:
    records = [each.record for each in profiles]
    rows = [
        ["", *(record.name for record in records)],
        ["Latency", *map(_latency, records)],
        ["Precision", *(record.precision for record in records)],
        ["Multiply-adds", *(count(record.macs) if record.macs else MISSING for record in records)],
        ["Operators", *(str(len(each.layers)) for each in profiles)],
        ["Delegate partitions", *(MISSING if each.partitions is None else str(each.partitions) for each in profiles)],
    ]
    return rows + [
        [title, *(_cell(each.total(each.about(topic))) for each in profiles)] for topic, title in TITLES.items()
    ]


def _by_type(profiles: list[Profile]) -> list[list[str]]:
    return _heaviest("Operator type", profiles, [each.by_type() for each in profiles])


def _by_layer(profiles: list[Profile]) -> list[list[str]]:
    columns = []
    for each in profiles:
        named = defaultdict(list)
        for layer in each.layers:
            named[layer.name].append(layer)
        columns.append({name: each.total(layers) for name, layers in named.items()})
    return _heaviest("Layer", profiles, columns)


def _heaviest(title: str, profiles: list[Profile], columns: list[dict[str, Total]]) -> list[list[str]]:
    def weight(name: str) -> tuple[float, int]:
        return max((column[name].ms or 0, column[name].count) for column in columns if name in column)

    names = sorted(dict.fromkeys(name for column in columns for name in column), key=weight, reverse=True)
    rows = [[title, *(each.record.name for each in profiles)]]
    counted = title != "Layer"
    rows += [[_tail(name), *(_cell(column.get(name), counted) for column in columns)] for name in names[:MOST_ROWS]]
    if rest := names[MOST_ROWS:]:
        left = [[column[name] for name in rest if name in column] for column in columns]
        sums = [Total(sum(each.count for each in part), sum(each.ms or 0 for each in part) or None) for part in left]
        rows.append([f"{len(rest)} others", *(_cell(total, counted) for total in sums)])
    return rows


def _tail(name: str) -> str:
    return name if len(name) <= NAME_WIDTH else f"…{name[1 - NAME_WIDTH :]}"


def _cell(total: Total | None, counted: bool = True) -> str:
    if not total or not total.count:
        return "0" if counted else MISSING
    if total.ms is None:
        return str(total.count) if counted else MISSING
    return f"{total.count} in {_ms(total.ms)}" if counted else _ms(total.ms)


def _ms(value: float) -> str:
    """Never in microseconds, so that a column can be read at a glance."""
    return f"{number(value)} ms"


def _latency(record: Record) -> str:
    median = span(record.median_ms, record.median_low_ms, record.median_high_ms)
    return f"{_ms(median.value)} ({median.ends(_ms)})".removesuffix(" ()") if median else MISSING
