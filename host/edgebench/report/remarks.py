"""What a reader must know beside the answer."""

from collections.abc import Iterator

from edgebench.report.decision import Decision, is_slower
from edgebench.report.entries import Entry, labels
from edgebench.report.figures import listing, milliseconds, plural, printable, times

HOPELESS_SAMPLES = 10_000_000


def remarks_on(decision: Decision, shown: Entry | None) -> list[str]:
    """`shown` is the entry that the answer describes."""
    names = dict(zip(decision.entries, labels(decision.entries), strict=True))
    remarks: list[str] = []
    if shown:
        if shown is decision.choice:
            remarks += [*_on_evidence(decision, shown, names), *_on_faster(decision, shown, names)]
        elif decision.searched:
            remarks += _on_near_miss(decision, shown)
        remarks += _on_speed(decision, shown, names)
        remarks += shown.record.warnings
        inherited = shown.baseline.record.warnings if shown.baseline else []
        remarks += [f"Of the baseline: {warning}" for warning in inherited if warning not in shown.record.warnings]
    if not decision.entries[0].emulated:
        remarks += _on_slow_int8(decision, names)
    elif decision.limits.max_drop is not None and (
        sound := [names[e] for e in decision.measured if e.change and decision.support(e) == "shown"]
    ):
        remarks.append(f"Scores do hold: {listing(sound)} lost at most {allowance_words(decision)}.")
    if failed := [names[entry] for entry in decision.entries if entry.record.status == "failed"]:
        remarks.append(f"Failed, and so not considered: {listing(failed)}.")
    if not decision.run.manifest.finished:
        remarks.append("This run did not finish, so some variants may be missing.")
    return [printable(remark) for remark in (*remarks, *decision.entries[0].device.notes)]


def allowance_words(decision: Decision) -> str:
    drop = decision.limits.max_drop
    if decision.metric and not decision.metric.is_share:
        return f"{drop:g}%"
    return "a point" if drop == 1 else f"{drop:g} points"


def rivals_of(decision: Decision, choice: Entry) -> list[Entry]:
    """Other records within the limits that may be just as fast."""
    if decision.searched or decision.limits.max_drop is None:
        return []
    return [entry for entry in decision.eligible if entry is not choice and not is_slower(entry, choice)]


def _on_evidence(decision: Decision, choice: Entry, names: dict[Entry, str]) -> Iterator[str]:
    if decision.basis == "time":
        yield (
            "Timed on generated inputs. Give --data to measure accuracy."
            if not choice.record.data
            else ("The data have no labels, so accuracy was not measured.")
        )
    if decision.basis not in ("validation", "test") or choice.record.is_baseline:
        return
    support, metric = decision.support(choice), decision.metric
    if support != "shown" and metric and choice.change and (ends := choice.change.ends(metric.change)):
        interval = f"The change in {metric.title} may be anywhere from {ends}{' points' if metric.is_share else ''}."
        needed = decision.samples_to_settle(choice)
        if support == "refuted":
            yield interval
        elif needed and needed < HOPELESS_SAMPLES:
            yield f"{interval} About {needed:,} test samples would settle it."
        else:
            yield f"{interval} It lies so near the limit that no practical number of samples would settle it."
    if support != "shown" and (safer := decision.safer) and safer is not choice and safer.latency:
        yield f"A safer choice is {names[safer]}, at {milliseconds(safer.latency.value)}."
    if decision.basis == "validation":
        samples = plural(choice.record.val_samples, "validation sample") if choice.record.val_samples else "validation"
        yield f"Chosen on {samples}; the figures are from the test data."
    elif sum(not entry.record.is_baseline for entry in decision.measured) > 1:
        yield "Chosen on the test data, for want of validation data, which flatters its score a little."


def _on_faster(decision: Decision, choice: Entry, names: dict[Entry, str]) -> Iterator[str]:
    """What more speed would cost, and what could not be judged."""
    if decision.basis not in ("validation", "test") or not decision.metric or decision.limits.max_drop is None:
        return
    losses = {entry: decision.loss(entry) for entry in decision.measured if is_slower(choice, entry)}
    if unpaired := [names[entry] for entry, loss in losses.items() if loss is None]:
        yield f"Faster, but with no baseline to be judged by: {listing(unpaired)}."
    rejected = {entry: loss.value for entry, loss in losses.items() if loss and loss.value > decision.allowance}
    if decision.searched and (
        near := [names[entry] for entry, loss in losses.items() if loss and entry not in rejected]
    ):
        yield f"Faster, but so near a limit that luck could decide: {listing(near)}."
    if rejected:
        entry = min(rejected, key=rejected.__getitem__)
        amount = decision.metric.change_with_unit(rejected[entry]).lstrip("+")
        data = " on validation data" if decision.basis == "validation" else ""
        yield f"{names[entry]} takes {milliseconds(entry.record.median_ms or 0)}, but loses {amount}{data}."


def _on_near_miss(decision: Decision, nearest: Entry) -> Iterator[str]:
    """A search judges by the top of each interval, so a figure that is within its limit may still fail."""
    record, limits = nearest.record, decision.limits
    if limits.max_latency_ms and (record.median_ms or 0) <= limits.max_latency_ms < (record.median_high_ms or 0):
        yield f"Its median may be as high as {milliseconds(record.median_high_ms or 0)}."
    if limits.max_memory_mib and (record.peak_mib or 0) <= limits.max_memory_mib < (record.peak_high_mib or 0):
        yield f"Its peak memory may be as high as {record.peak_high_mib:.1f} MiB."


def _on_speed(decision: Decision, shown: Entry, names: dict[Entry, str]) -> Iterator[str]:
    if shown is decision.choice and (rivals := rivals_of(decision, shown)):
        yield f"The timings cannot tell it from {listing([names[rival] for rival in rivals])}."
    if shown.baseline and shown.baseline.name != "baseline":
        yield f"The baseline is {shown.baseline.name}."
    quickest = next((entry for entry in decision.measured if entry.record.is_baseline), None)
    if quickest and (base := shown.baseline) and quickest is not base and is_slower(base, quickest):
        slow, fast = (milliseconds(entry.record.median_ms or 0) for entry in (base, quickest))
        yield f"The speed-up is over {names[base]} ({slow}); {names[quickest]} takes only {fast}."


def _on_slow_int8(decision: Decision, names: dict[Entry, str]) -> Iterator[str]:
    def family(entry: Entry) -> tuple[str, str, int]:
        return entry.record.variant, entry.record.backend, entry.record.threads

    floats = {family(entry): entry for entry in decision.measured if entry.record.precision == "fp32"}
    slower = []
    for entry in decision.measured:
        twin = floats.get(family(entry)) or entry.baseline  # Ready-made files are each a variant of their own.
        if not twin or twin.record.precision != "fp32" or twin.record.backend != entry.record.backend:
            continue
        if entry.record.precision.startswith("int8") and is_slower(entry, twin):
            ratio = (entry.record.median_ms or 0) / (twin.record.median_ms or 1)
            slower.append(f"{names[entry]} ({times(ratio)} the time)")
    if slower:
        yield f"INT8 is slower than FP32 here for {listing(slower, most=2)}."
