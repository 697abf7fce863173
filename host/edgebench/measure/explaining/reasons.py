"""The likely reason for a model's speed, or for the gap between two, in a sentence."""

from collections import Counter

from edgebench.artifacts.target import is_cpu
from edgebench.measure.comparing.changes import cost_change
from edgebench.measure.explaining.layers import CHANNEL_STEP, TITLES, Layer, Topic
from edgebench.measure.explaining.profiles import Profile
from edgebench.measure.intervals import Estimate
from edgebench.results.record import Record

NOTABLE_SHARE = 0.2  # of a model's time
MORE_ARITHMETIC = 1.03


def likely_reason(profiles: list[Profile]) -> str:
    if failed := [each.record for each in profiles if each.record.status != "ok"]:
        return f"{failed[0].name} has no figures: {failed[0].error}"
    if len(profiles) == 1:
        (only,) = profiles
        return f"{only.record.name} {_burden(only, None) or _bulk(only)}."
    first, second = profiles
    ratio = time_ratio(second.record)
    verdict = cost_change("latency", None, None, ratio, None).verdict
    name, other = second.record.name, first.record.name
    if ratio and verdict == "slower":
        why = _arithmetic(second, first, ratio.value) or _burden(second, first) or _gap(second, first)
        return f"{name} takes {ratio.value:.2f} times as long as {other}, likely because it {why}."
    if ratio and verdict == "faster":
        still = f"; it still {burden}" if second.timed and (burden := _burden(second, None)) else ""
        why = _advantage(second, first)
        return f"{name} is {1 / ratio.value:.2f} times as fast as {other}, likely because {why}{still}."
    if burden := _burden(second, first):
        return f"{name} is not measurably faster than {other}, likely because it {burden}."
    return f"{name} is not measurably faster or slower than {other}: it {_bulk(second)}."


def time_ratio(record: Record) -> Estimate | None:
    """The record's latency over its baseline's."""
    if record.speedup is None or record.is_baseline:
        return None
    return Estimate(record.speedup, record.speedup_low, record.speedup_high).map(lambda speedup: 1 / speedup)


def _burden(subject: Profile, other: Profile | None) -> str | None:
    """The heaviest overhead that the subject has, beyond what the other has."""
    latency_ms = subject.record.median_ms or 0
    excess: dict[Topic, float] = {}
    for topic in TITLES:
        ours = subject.total(subject.about(topic))
        theirs = other.total(other.about(topic)) if other else subject.total([])
        if ours.count <= theirs.count:
            continue
        if ours.ms is not None:
            if ours.ms - (theirs.ms or 0) >= NOTABLE_SHARE * latency_ms:
                excess[topic] = ours.ms - (theirs.ms or 0)
        # Without timings, one conversion at each end of a model is usual, and no reason for anything.
        elif (more := ours.count - theirs.count) > 2 or (topic == "left_to_cpu" and (subject.partitions or 0) != 1):
            excess[topic] = more + len(subject.layers) * (topic == "left_to_cpu")
    return _describe(subject, max(excess, key=lambda topic: excess[topic])) if excess else None


def _describe(subject: Profile, topic: Topic) -> str:
    layers = subject.about(topic)
    count, ms = len(layers), subject.total(layers).ms
    share = f" ({ms / subject.record.median_ms:.0%} of its time)" if ms and subject.record.median_ms else ""
    match topic:
        case "left_to_cpu":
            parts = subject.partitions or 0
            cut = f", which cuts it into {parts} partitions" if parts > 1 else ""
            where = "outside XNNPACK" if subject.record.backend == "tflite-cpu" else "to the CPU"
            return f"leaves {count} of {len(subject.layers)} operators {where} ({_commonest(layers)}){cut}"
        case "quantize":
            return f"converts between float and integer {count} times{share}"
        case "transpose":
            return f"changes its tensors' layout {count} times{share}"
        case "left_in_float":
            return f"runs {count} of its convolutions and matrix products in float, not in INT8 kernels{share}"
        case "awkward_channels":
            widths = ", ".join(map(str, sorted({layer.channels or 0 for layer in layers})[:4]))
            return f"has {count} convolutions{share} whose channels are no multiple of {CHANNEL_STEP}, such as {widths}"


def _arithmetic(slower: Profile, faster: Profile, ratio: float) -> str | None:
    """More multiply-adds are the reason where they account for at least half of the gap."""
    ours, theirs = slower.record.macs, faster.record.macs
    if ours and theirs and ours / theirs >= max(MORE_ARITHMETIC, ratio**0.5):
        return f"does {ours / theirs:.2f} times the multiply-adds"
    return None


def _advantage(faster: Profile, slower: Profile) -> str:
    ours, theirs = faster.record, slower.record
    causes = []
    if ours.macs and theirs.macs and theirs.macs / ours.macs >= MORE_ARITHMETIC:
        causes.append(f"does {1 - ours.macs / theirs.macs:.0%} fewer multiply-adds")
    if ours.precision.startswith("int8") and not theirs.precision.startswith("int8"):
        causes.append("multiplies in INT8")
    if ours.precision == "fp16" and theirs.precision == "fp32" and not is_cpu(ours.backend):
        causes.append("multiplies in FP16")
    if causes:
        return f"it {' and '.join(causes)}"
    return f"{theirs.name} {_burden(slower, faster) or _gap(slower, faster)}"


def _gap(slower: Profile, faster: Profile) -> str:
    """What is left to say when no usual suspect stands out."""
    ours, theirs = slower.record, faster.record
    if ours.backend != theirs.backend:
        return f"runs on {ours.backend}, whose kernels suit this model less than those of {theirs.backend}"
    if not (slower.timed and faster.timed):
        return f"has slower kernels for its {len(slower.layers)} {ours.precision} operators; no overhead stands out"
    before = {kind: total.ms or 0 for kind, total in faster.by_type().items()}
    growth = {kind: (total.ms or 0) - before.get(kind, 0) for kind, total in slower.by_type().items()}
    kind = max(growth, key=lambda name: growth[name])
    if kind == "ConvInteger":
        return f"spends {growth[kind]:.3g} ms in dynamic INT8 convolutions, which are slower than static ones"
    if kind in before:
        return f"spends {growth[kind]:.3g} ms more in {kind}"
    # INT8 and fused operators go by other names than those whose work they do.
    replaced = max(before.keys() - growth.keys(), key=before.__getitem__, default=None)
    if replaced and growth[kind] > before[replaced] >= NOTABLE_SHARE * sum(before.values()):
        return (
            f"has slower kernels on this device: {growth[kind]:.3g} ms in {kind}, "
            f"where {theirs.name} takes {before[replaced]:.3g} ms in {replaced}"
        )
    return f"spends {growth[kind]:.3g} ms in {kind}, which {theirs.name} does not use"


def _bulk(subject: Profile) -> str:
    if not subject.timed:
        return f"has no overhead that stands out, so its time likely goes to its layers ({_commonest(subject.layers)})"
    times = {kind: total.ms or 0 for kind, total in subject.by_type().items()}
    kind = max(times, key=lambda name: times[name])
    return f"spends {times[kind] / sum(times.values()):.0%} of its time in {kind}, and no overhead stands out"


def _commonest(layers: list[Layer]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in Counter(layer.type for layer in layers).most_common(3))
