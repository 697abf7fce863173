"""A decision in words that claim no more than its intervals support."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from edgebench.report.decision import Decision
from edgebench.report.entries import Entry, labels
from edgebench.report.figures import (
    AGREEMENT,
    file_size,
    listing,
    mebibytes,
    milliseconds,
    plural,
    printable,
    short_path,
    times,
)
from edgebench.report.remarks import allowance_words, remarks_on, rivals_of

Tone = Literal["settled", "open", "negative"]


class Fact(NamedTuple):
    title: str
    value: str
    interval: str
    clause: str  # the same, as part of a sentence


@dataclass(frozen=True)
class Answer:
    decision: Decision
    tone: Tone
    claim: str
    facts: list[Fact]
    remarks: list[str]
    file: str | None

    @property
    def figures(self) -> str:
        return listing([fact.clause for fact in self.facts], most=len(self.facts)) if self.facts else ""

    @property
    def sentence(self) -> str:
        return f"{self.claim}: {self.figures}." if self.facts else f"{self.claim}."


def answer_to(decision: Decision, *, name_study: bool = False) -> Answer:
    """`name_study` is for a device that has other answers too."""
    study = filter(None, dict.fromkeys([decision.run.manifest.title, decision.entries[0].data]))
    choice = decision.choice
    device = printable(f"{decision.device} ({', '.join(study)})" if name_study else decision.device)
    shown = choice
    tone: Tone
    if not decision.measured:
        tone, claim = "negative", f"Nothing could be measured on {device}"
    elif decision.entries[0].emulated:
        tone, claim, shown = "open", f"{device} is emulated, so its times cannot say which model to ship", None
    elif choice:
        tone, verdict = _verdict(decision, choice)
        doubts = _doubts(decision, choice)
        tone = "open" if doubts and tone == "settled" else tone
        though = f", {'and' if ', but ' in verdict else 'though'} {listing(doubts)}" if doubts else ""
        claim = f"On {device}, {verdict}{though}"
    else:
        shown = decision.nearest
        assert shown
        found = "the search found nothing" if decision.searched else "nothing is"
        tone, claim = "negative", f"On {device}, {found} {_bounds(decision)}; the nearest is {_name(decision, shown)}"
    file = short_path(shown.record.artifact) if shown and shown.record.artifact else None
    return Answer(decision, tone, claim, _facts(shown) if shown else [], remarks_on(decision, shown), file)


def _verdict(decision: Decision, choice: Entry) -> tuple[Tone, str]:
    name, basis = _name(decision, choice), decision.basis
    tied = bool(rivals_of(decision, choice))
    fastest = "among the fastest" if tied else "the fastest"
    within = f" {_bounds(decision, drop=False)}".rstrip()
    if len(decision.measured) == 1:
        return "settled", f"{name} is the only model measured" + (within and f", and is{within}")
    if basis == "time":
        return "open", f"{name} is {fastest}{within}, but accuracy was not measured"
    if decision.limits.max_drop is None:
        best = "is the search's choice" if decision.searched else "scored best of those"
        return "settled", f"{name} {best}{within}"
    if basis == "unpaired":
        return "open", f"{name} is {fastest} of the best scorers{within}, but there is no baseline to test it against"
    if choice.record.is_baseline:
        return "settled", _keep_baseline(decision, name)
    if basis == "agreement":
        return "open", f"{name} is {fastest} of those close to the baseline{within}, but the data have no labels"
    drop, support = allowance_words(decision), decision.support(choice)
    if support == "shown":
        role = "the search's choice," if decision.searched else f"{fastest} variant{'s' if tied else ''}"
        return "settled", f"{name} is {role} {_bounds(decision)}"
    if support == "refuted":
        return "negative", f"{name} was chosen on validation data, but on test data it loses more than {drop}"
    role = "the search's choice" if decision.searched else f"{fastest} candidate{'s' if tied else ''}"
    samples = choice.record.samples
    evidence = f"{plural(samples, 'test sample')} cannot" if samples else "there are no test data to"
    return "open", f"{name} is {role}{within}, but {evidence} show that it loses at most {drop}"


def _keep_baseline(decision: Decision, name: str) -> str:
    if all(entry.record.is_baseline for entry in decision.measured):
        return f"no variant was measured, and {name} ran fastest"
    if decision.searched:
        return f"keep {name}, since the search found nothing better"
    data = " on validation data" if decision.basis == "validation" else ""
    near = "close to it" if decision.basis == "agreement" else f"within {allowance_words(decision)} of it"
    within = f" {_bounds(decision, drop=False)}".rstrip()
    return f"keep {name}, since no measurably faster variant{within} stayed {near}{data}"


def _doubts(decision: Decision, choice: Entry) -> list[str]:
    limits, doubts = decision.limits, []
    for what, figure, limit in (
        ("latency", choice.latency, limits.max_latency_ms),
        ("memory", choice.memory, limits.max_memory_mib),
    ):
        if limit and not (figure and figure.high and figure.high <= limit):
            doubts.append(f"its {what} may be over the limit")
    if choice.doubtful:
        doubts.append("its timing is doubtful")
    elif choice.baseline and choice.baseline.doubtful:
        doubts.append("the baseline's timing is doubtful")
    elif choice.record.warnings:
        doubts.append("it comes with a warning")
    elif choice.baseline and choice.baseline.record.warnings:
        doubts.append("the baseline comes with a warning")
    return doubts


def _bounds(decision: Decision, drop: bool = True) -> str:
    limits, parts = decision.limits, []
    if drop and limits.max_drop is not None and decision.basis != "time":
        parts.append(f"{allowance_words(decision)} of the {'best' if decision.basis == 'unpaired' else 'baseline'}")
    if limits.max_latency_ms:
        parts.append(f"{limits.max_latency_ms:g} ms")
    if limits.max_memory_mib:
        parts.append(f"{limits.max_memory_mib:.4g} MiB")
    return f"within {listing(parts)}" if parts else ""


def _name(decision: Decision, entry: Entry) -> str:
    label = labels(decision.measured)[decision.measured.index(entry)]
    setting = label.removeprefix(entry.name).removeprefix(" · ").replace(" · ", ", ")
    return f"{entry.name} ({setting})" if setting else entry.name


def _facts(entry: Entry) -> list[Fact]:
    facts = []
    if latency := entry.latency:
        value = milliseconds(latency.value)
        facts.append(Fact("Latency", value, latency.ends(milliseconds), f"{value} a call"))
    if speedup := entry.speedup:
        clause = f"{times(speedup.value)} the baseline's speed"
        if speedup.low is None or speedup.high is None:
            clause += " in a single round"
        elif speedup.low <= 1 <= speedup.high:
            clause = "no measurable speed-up"
        facts.append(Fact("Speed-up", times(speedup.value), speedup.ends(times), clause))
    if (metric := entry.metric) and (change := entry.change):
        value = metric.change_with_unit(change.value)
        clause = f"{metric.title} {value}" if change.value else f"the same {metric.title}"
        facts.append(Fact(f"{metric.heading} change", value, change.ends(metric.change), clause))
    elif metric and (score := entry.score) and not (metric is AGREEMENT and entry.record.is_baseline):
        value = metric.score(score.value)
        facts.append(Fact(metric.heading, value, score.ends(metric.score), f"{metric.title} {value}"))
    if memory := entry.memory:
        value = mebibytes(memory.value)
        facts.append(Fact("Peak memory", value, memory.ends(mebibytes), f"{value} of memory"))
    if size := entry.record.size_bytes:
        facts.append(Fact("File size", file_size(size), "", f"a file of {file_size(size)}"))
    return facts
