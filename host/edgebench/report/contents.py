"""What every format of the report is made from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from edgebench.report.answer import Answer, answer_to
from edgebench.report.columns import flag_of
from edgebench.report.decision import Limits, decide_among
from edgebench.report.entries import Entry, entries_of, grouped
from edgebench.report.figures import listing, plural, printable
from edgebench.report.history import OlderRuns
from edgebench.results.store import Run

MOST_DRAWN = 1000  # Each takes 60 kB of memory here, and on a far longer page a browser crawls.


@dataclass(frozen=True)
class Remark:
    """One reason, and all the records that it holds for."""

    kind: str  # a flag of `flag_of`, or "note"
    text: str
    entries: list[Entry]
    is_general: bool

    def subjects(self, most: int) -> str:
        return "all records" if self.is_general else listing([entry.label for entry in self.entries], most)


@dataclass(frozen=True)
class Contents:
    runs: Sequence[Run]
    limits: Limits | None = None
    unread: Sequence[str] = ()  # runs that could not be opened
    older: OlderRuns = field(default_factory=OlderRuns)

    @classmethod
    def abridged(cls, newest_first: Iterable[Run], limits: Limits | None, unread: Sequence[str]) -> "Contents":
        """It holds only the runs that are drawn or give an answer, so a long history takes little memory."""
        runs, older, room = [], OlderRuns(), MOST_DRAWN
        answered: set[object] = set()
        for run in newest_first:
            entries = entries_of([run])
            questions = {decision.question for decision in decide_among(entries)}
            if room > 0 or questions - answered:
                runs.append(run)
            else:
                older.add(run, entries)
            answered |= questions
            room -= len(entries)
        return cls(runs, limits, unread, older)

    @property
    def folders(self) -> list[Path]:
        return [*(run.folder for run in self.runs), *self.older.folders]

    @property
    def record_count(self) -> int:
        return len(self.entries) + self.older.records

    @cached_property
    def entries(self) -> list[Entry]:
        return entries_of(self.runs)

    @cached_property
    def drawn(self) -> list[Entry]:
        """Those that the page lists and the charts draw: the newest."""
        return self.entries[:MOST_DRAWN]

    @cached_property
    def answers(self) -> list[Answer]:
        by_device = grouped(decide_among(self.entries, self.limits), lambda decision: decision.device)
        # Each device's newest answer comes before any older one.
        ordered = (decision for turn in zip_longest(*by_device.values()) for decision in turn if decision)
        return [answer_to(decision, name_study=len(by_device[decision.device]) > 1) for decision in ordered]

    @cached_property
    def chosen(self) -> set[Entry]:
        return {each.decision.choice for each in self.answers if each.decision.choice and each.file}

    @cached_property
    def newest_first(self) -> list[Run]:
        return sorted(self.runs, key=lambda run: run.started_s, reverse=True)

    @property
    def title(self) -> str:
        titles = list(dict.fromkeys(printable(run.manifest.title) for run in self.newest_first))
        return listing(titles, most=2) if titles else "No runs"

    @property
    def subtitle(self) -> str:
        days = sorted({f"{run.manifest.started:%Y-%m-%d}" for run in self.runs} | self.older.days)
        parts = [
            " to ".join(dict.fromkeys(days[:1] + days[-1:])),
            plural(len(self.folders), "run") if len(self.folders) > 1 else "",
            plural(len({entry.record.device for entry in self.entries}), "device"),
            plural(self.record_count, "record"),
        ]
        return " · ".join(filter(None, parts))

    @property
    def problems(self) -> list[str]:
        found = [*self.unread, *(problem for run in self.runs for problem in run.problems), *self.older.problems]
        return [printable(problem) for problem in dict.fromkeys(found)]

    def remarks(self, which: Literal["reasons", "notes"]) -> list[Remark]:
        """Why records failed or are doubted, or what was done to them. Each text comes once, failures first."""
        found = []
        for entry in self.entries:
            record = entry.record
            if which == "notes":
                build = entry.run.manifest.builds.get(record.variant)
                found += [
                    ("note", text, entry) for text in dict.fromkeys([*record.notes, *(build.notes if build else ())])
                ]
            elif kind := flag_of(entry):
                reasons = record.warnings if entry.measured else [record.error] if record.error else []
                found += [(kind, text, entry) for text in reasons or ["No reason was recorded."]]
        groups = grouped(found, lambda item: item[:2])
        remarks = [
            Remark(kind, printable(text), [item[2] for item in items], len(items) == len(self.entries) > 1)
            for (kind, text), items in groups.items()
        ]
        return sorted(remarks, key=lambda remark: (remark.kind != "failed", remark.kind == "skipped"))
