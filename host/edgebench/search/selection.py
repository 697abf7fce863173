"""Chooses among measured finalists. It reads their validation figures, and never those of the test set."""

import dataclasses
import math
from collections.abc import Sequence
from statistics import NormalDist

from edgebench.report.decision import ROUNDING, Limits
from edgebench.results.record import Record

INTERVAL_WIDTH = 3.92  # of a 95% interval, in standard errors
# The share of a limit that a shape may take. Training does not change its cost, but the next measurement will differ.
LATENCY_SHARE, MEMORY_SHARE = 0.95, 0.99


def drop_points(record: Record) -> float:
    if record.is_baseline:
        return 0.0
    return math.inf if record.val_change is None else -100 * record.val_change


def margin_points(record: Record, finalists: int) -> float:
    """How far luck is expected to flatter the best of so many equals (Blom's formula for the largest of n)."""
    if record.is_baseline or record.val_change_low is None or record.val_change_high is None:
        return 0.0
    count = max(finalists, 2)
    standard_error = 100 * (record.val_change_high - record.val_change_low) / INTERVAL_WIDTH
    return standard_error * NormalDist().inv_cdf((count - 0.375) / (count + 0.25))


def has_ceiling(limits: Limits) -> bool:
    return limits.max_latency_ms is not None or limits.max_memory_mib is not None


def with_headroom(limits: Limits) -> Limits:
    return dataclasses.replace(
        limits,
        max_latency_ms=limits.max_latency_ms and limits.max_latency_ms * LATENCY_SHARE,
        max_memory_mib=limits.max_memory_mib and limits.max_memory_mib * MEMORY_SHARE,
    )


def load(record: Record, limits: Limits) -> float:
    """The largest share of its limit that latency or memory takes, by the upper ends of their intervals."""
    pairs = (
        (record.median_high_ms or record.median_ms, limits.max_latency_ms),
        (record.peak_high_mib or record.peak_mib, limits.max_memory_mib),
    )
    return max(((figure or math.inf) / limit for figure, limit in pairs if limit), default=0.0)


def meets(record: Record, limits: Limits, finalists: int) -> bool:
    allowed = math.inf if limits.max_drop is None else limits.max_drop + ROUNDING
    accurate = drop_points(record) + margin_points(record, finalists) <= allowed
    return record.status == "ok" and accurate and load(record, limits) <= 1


def choose(records: Sequence[Record], limits: Limits) -> Record | None:
    """The fastest within the limits; or, where they bound latency or memory, the most accurate."""
    finalists = sum(not record.is_baseline for record in records)
    within = sorted((each for each in records if meets(each, limits, finalists)), key=lambda each: each.median_ms or 0)
    return min(within, key=drop_points, default=None) if has_ceiling(limits) else next(iter(within), None)
