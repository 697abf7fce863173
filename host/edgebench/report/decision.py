"""Which record to ship on each device, and how far the intervals back that choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal

from edgebench.basics.errors import InputError
from edgebench.report.entries import Entry, grouped
from edgebench.report.figures import AGREEMENT, Metric, Span
from edgebench.results.store import Run

DEFAULT_DROP = 1.0
NEAR_TIE = 1.05
ROUNDING = 1e-9  # One sample in a hundred must count as one point, not as a hair more.

# What the choice rests on. "unpaired": scores, but no baseline to pair them with. "time": no scores at all.
Basis = Literal["validation", "test", "agreement", "unpaired", "time"]
Support = Literal["shown", "open", "refuted"]


@dataclass(frozen=True)
class Limits:
    """With `max_drop`, the fastest record within the limits is chosen; without it, the one that scores best."""

    max_drop: float | None = None  # in points; for a metric that is no share, in percent of the baseline's value
    max_latency_ms: float | None = None
    max_memory_mib: float | None = None

    def __post_init__(self) -> None:
        if self.max_drop is not None and not 0 <= self.max_drop <= 100:
            raise InputError(f"--max-drop is in points, from 0 to 100, not {self.max_drop:g}.")
        for option, limit in (("--max-latency", self.max_latency_ms), ("--max-memory", self.max_memory_mib)):
            if limit is not None and not 0 < limit < math.inf:
                raise InputError(f"{option} must be above 0, not {limit:g}.")


@dataclass(frozen=True)
class Decision:
    """For the records that one run made on one device and one set of data."""

    entries: list[Entry]
    limits: Limits
    searched: bool  # A search has chosen already, on more evidence than the records hold.

    @property
    def run(self) -> Run:
        return self.entries[0].run

    @property
    def device(self) -> str:
        return self.entries[0].record.device

    @property
    def question(self) -> tuple[str | None, ...]:
        """A newer decision on the same question replaces this one."""
        return self.device, self.run.manifest.title, self.measured[0].record.data_id if self.measured else None

    @cached_property
    def measured(self) -> list[Entry]:
        """Fastest first."""
        return sorted((entry for entry in self.entries if entry.measured), key=lambda one: one.record.median_ms or 0)

    @cached_property
    def metric(self) -> Metric | None:
        return next((entry.metric for entry in self.measured if entry.metric), None)

    @cached_property
    def basis(self) -> Basis:
        paired = [entry for entry in self.measured if entry.change or entry.val_change]
        if paired:
            return "validation" if all(entry.val_change for entry in paired) else "test"
        if self.metric is AGREEMENT:
            return "agreement"
        if self.metric is None:
            return "time"
        return "test" if all(entry.record.is_baseline for entry in self.measured) else "unpaired"

    @cached_property
    def reference(self) -> Span | None:
        """The best score of a baseline, or else of any record."""
        pool = [entry for entry in self.measured if entry.record.is_baseline or self.basis == "unpaired"]
        return min((entry.score for entry in pool if entry.score), key=lambda s: self.worse(s).value, default=None)

    @cached_property
    def allowance(self) -> float:
        """How much worse than the baseline a record may score, in the metric's own units."""
        return math.inf if self.limits.max_drop is None else self._in_units(self.limits.max_drop)

    @cached_property
    def eligible(self) -> list[Entry]:
        """Those within the limits by their estimates, fastest first."""
        within = {entry: None for entry in self.measured if self._excess(entry) <= ROUNDING}
        if self.limits.max_drop is None:
            return list(within)
        return [entry for entry in within if entry.baseline not in within or not _no_faster(entry)]

    @cached_property
    def choice(self) -> Entry | None:
        if self.searched:
            return next((entry for entry in self.measured if entry.record.key == self.run.manifest.winner), None)
        if not self.eligible or self.entries[0].emulated:
            return None
        if self.limits.max_drop is None and self.basis != "time":
            return min(self.eligible, key=self._mere_loss)
        # Two trainings of one shape differ in time only by noise, which must not outvote their scores.
        fastest = self.eligible[0]
        longest_ms = NEAR_TIE * (fastest.record.median_ms or 0)
        near = (e for e in self.eligible if (e.record.median_ms or 0) <= longest_ms and not is_slower(e, fastest))
        return min(near, key=self._mere_loss)

    @property
    def nearest(self) -> Entry | None:
        """What to show where nothing meets the limits."""
        return min(self.measured, key=self._excess, default=None)

    @property
    def safer(self) -> Entry | None:
        """The fastest variant whose whole interval, on the data used for choosing, is within the allowance."""
        return next((e for e in self.eligible if e.baseline and self._judge(self.loss(e)) == "shown"), None)

    def support(self, entry: Entry) -> Support:
        """Whether the test data show that it scores within the allowance."""
        if entry.record.is_baseline or self.limits.max_drop is None:
            return "shown"
        return self._judge(entry.change and self.worse(entry.change))

    def samples_to_settle(self, entry: Entry) -> int | None:
        """About how many test samples would move the interval off the limit, if the estimate stayed as it is."""
        if not entry.change or not entry.record.samples or self.support(entry) != "open":
            return None
        value, low, high = self.worse(entry.change)
        margin = self.allowance - value
        if low is None or high is None or abs(margin) <= ROUNDING:
            return None
        reach = high - value if margin > 0 else value - low
        needed = max(entry.record.samples * (reach / margin) ** 2, entry.record.samples + 1)
        step: int = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return math.ceil(needed / step - ROUNDING) * step

    def worse(self, figure: Span) -> Span:
        """A score or a change, turned so that more is worse."""
        return figure if self.metric and self.metric.lower_is_better else figure.times(-1)

    def loss(self, entry: Entry) -> Span | None:
        """How much worse than the baseline it is, on the data used for choosing. None: not known."""
        if self.basis == "time":
            return Span(0)
        if self.basis == "unpaired":
            return self._shortfall(entry)
        # A format whose export went wrong must not pass by being measured against its own bad baseline.
        own = self._shortfall(entry.baseline or entry)
        tolerated = self._in_units(DEFAULT_DROP) if self.limits.max_drop is None else self.allowance
        if (entry.baseline or entry.record.is_baseline) and own and own.value > tolerated + ROUNDING:
            return self._shortfall(entry) if self.limits.max_drop is None else own
        if entry.record.is_baseline:
            return Span(0)
        if self.basis == "agreement":
            return entry.score and Span(1 - entry.score.value)
        change = entry.val_change if self.basis == "validation" else entry.change
        return change and self.worse(change)

    def _in_units(self, points: float) -> float:
        relative = self.metric is not None and not self.metric.is_share
        return points / 100 * (abs(self.reference.value) if relative and self.reference else 1)

    def _mere_loss(self, entry: Entry) -> float:
        return loss.value if (loss := self.loss(entry)) else math.inf

    def _shortfall(self, entry: Entry) -> Span | None:
        if not entry.score or not self.reference:
            return None
        return self.worse(Span(entry.score.value - self.reference.value))

    def _judge(self, loss: Span | None) -> Support:
        if loss is None or loss.low is None or loss.high is None:
            return "open"
        if loss.high <= self.allowance + ROUNDING:
            return "shown"
        return "refuted" if loss.low > self.allowance else "open"

    def _excess(self, entry: Entry) -> float:
        """How far past the limits it is, as a sum of shares of each."""
        loss, limits = self.loss(entry), self.limits
        pairs = [
            (loss.value if loss else None, None if limits.max_drop is None else self.allowance),
            (entry.record.median_ms, limits.max_latency_ms),
            (entry.record.peak_mib, limits.max_memory_mib),
        ]
        return sum(
            math.inf if value is None else max(0, value - limit) / (limit or 0.01)
            for value, limit in pairs
            if limit is not None
        )


def decide_among(entries: Sequence[Entry], limits: Limits | None = None) -> list[Decision]:
    """One decision for each device and study, from its newest run. Given limits replace those of a search."""
    given = limits if limits != Limits() else None
    newest: dict[tuple[str | None, ...], Decision] = {}
    for on_device in grouped(entries, lambda entry: (entry.run.folder, entry.record.device)).values():
        first, manifest = on_device[0], on_device[0].run.manifest
        own = Limits(**{field.name: manifest.limits.get(field.name) for field in fields(Limits)})
        concluded = manifest.winner[1] == first.record.device if manifest.winner else manifest.finished
        searched = not given and bool(manifest.limits or manifest.winner) and concluded
        applied = given or (own if own != Limits() else Limits(DEFAULT_DROP))
        # A record that failed early knows of no data, and belongs with every other.
        unmeasured = [entry for entry in on_device if not entry.measured]
        by_data = grouped((entry for entry in on_device if entry.measured), lambda entry: entry.record.data_id)
        for measured in list(by_data.values()) or [[]]:
            decision = Decision(measured + unmeasured, applied, searched)
            newest.setdefault(decision.question, decision)
    return list(newest.values())


def is_slower(entry: Entry, other: Entry) -> bool:
    """By the paired interval where the two have one, since it is the tighter."""
    if entry.baseline is other and entry.speedup and entry.speedup.high:
        return entry.speedup.high < 1
    if other.baseline is entry and other.speedup and other.speedup.low:
        return other.speedup.low > 1
    ours, theirs = entry.speedup, other.speedup
    if entry.baseline is other.baseline and ours and theirs and ours.high and theirs.low and ours.high < theirs.low:
        return True
    low, high = entry.record.median_low_ms, other.record.median_high_ms
    return low is not None and high is not None and low > high


def _no_faster(entry: Entry) -> bool:
    speedup = entry.speedup
    return speedup is not None and (speedup.value if speedup.low is None else speedup.low) <= 1
