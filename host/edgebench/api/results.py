"""What a run gives back, and saved runs read again."""

import io
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgebench.basics.errors import InputError
from edgebench.report.answer import Answer
from edgebench.report.contents import Contents
from edgebench.report.decision import Limits
from edgebench.report.documents import FIELDS, SCORE_FIELDS, flat_record, json_document
from edgebench.report.figures import plural
from edgebench.report.shipping import Shipment, pick, ship
from edgebench.results.finding import LATEST, find_runs
from edgebench.results.record import Record
from edgebench.results.store import Run

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """One run or several. In a notebook it shows the answer, the chart and the table."""

    def __init__(self, runs: Sequence[Run], problems: Sequence[str] = ()) -> None:
        self.runs = sorted(runs, key=lambda run: run.started_s)  # oldest first
        self.problems = list(problems)  # what could not be read or reached

    @property
    def run_dir(self) -> Path:
        """The folder of the newest run."""
        return self.runs[-1].folder

    @property
    def records(self) -> list[Record]:
        return [entry.record for entry in self._contents.entries]

    @property
    def ok(self) -> bool:
        """No record failed, something was measured, nothing was lost, and every search found a model."""
        statuses = {record.status for run in self.runs for record in run.records}
        in_vain = any(run.manifest.limits and not run.manifest.winner for run in self.runs)
        return "ok" in statuses and "failed" not in statuses and not in_vain and not self._contents.problems

    @property
    def answers(self) -> list[Answer]:
        """For each device: `.sentence`, `.remarks` and `.file`."""
        return self._contents.answers

    @property
    def winner(self) -> Record | None:
        """The record to ship, if there is one. With several devices or studies, use `best`."""
        return self.best()

    def best(self, device: str | None = None) -> Record | None:
        """The record that the answer for this device chose."""
        decisions = [answer.decision for answer in self.answers if device in (None, answer.decision.device)]
        if len(decisions) != 1 and self.answers:
            known = ", ".join(f"{a.decision.device} ({a.decision.run.folder.name})" for a in self.answers)
            raise InputError(f"Name one device, in results of one study. There are answers for: {known}.")
        return decisions[0].choice.record if decisions and decisions[0].choice else None

    @property
    def frame(self) -> "pd.DataFrame":
        """One row for each record, with the fields of `to_json` and the time that its run started."""
        import pandas as pd

        entries = self._contents.entries
        frame = pd.DataFrame([flat_record(entry) for entry in entries], columns=FIELDS)
        # A figure that no record has would otherwise be a column of None, on which arithmetic fails.
        figures = [
            name for name, field in Record.model_fields.items() if field.annotation in (float | None, int | None)
        ]
        figures += SCORE_FIELDS
        frame[figures] = frame[figures].apply(pd.to_numeric)
        frame["started"] = pd.to_datetime([entry.run.started_s for entry in entries], unit="s", utc=True)
        return frame

    def samples(self, record: Record) -> dict[str, Any]:
        """The raw timings and predictions of one of `records`, as numpy arrays."""
        run = next((run for run in self.runs if any(other is record for other in run.records)), None)
        if run is None:
            raise InputError("Pass one of this result's `records`, such as its `winner`.")
        return run.load_arrays(record)

    def save_report(
        self,
        output: str | Path = "report.html",
        *,
        format: str | None = None,
        limits: Limits | None = None,
        chart: str | None = None,
    ) -> Path:
        """As `bench report`. The format follows from the ending of `output`; a folder gets report.FORMAT."""
        from edgebench.report.writing import choose_file, contents_for, write_report

        format, path = choose_file(format, output)
        return write_report(contents_for(format, reversed(self.runs), limits, self.problems), format, path, chart)

    def export(
        self,
        name: str | None = None,
        output: str | Path = "ship",
        *,
        device: str | None = None,
        backend: str | None = None,
        threads: int | None = None,
        limits: Limits | None = None,
        force: bool = False,
    ) -> Shipment:
        """As `bench export`: the model called `name`, or the report's choice, with all that it needs to run."""
        if len(self.runs) != 1:
            raise InputError(f"That is {len(self.runs)} runs. Name one, such as {self.run_dir.name}, or `{LATEST}`.")
        entry, answer = pick(self.runs[0], name, {"device": device, "backend": backend, "threads": threads}, limits)
        return ship(entry, answer, Path(output).expanduser(), force)

    def to_json(self) -> dict[str, Any]:
        """The document that --json prints."""
        return json_document(self._contents)

    def __repr__(self) -> str:
        from rich.console import Console

        from edgebench.report.terminal import answers_text, results_table

        console = Console(file=(text := io.StringIO()), width=80, force_jupyter=False, color_system=None)
        if len(self.runs) == 1:
            console.print(results_table(self.runs[0]), crop=False)
        else:
            console.print(f"{plural(len(self.runs), 'run')}, {plural(len(self.records), 'record')}\n")
            console.print(answers_text(self.answers), crop=False)
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        from edgebench.report.page import notebook_text

        return notebook_text(self._contents)

    @cached_property
    def _contents(self) -> Contents:
        return Contents(self.runs, unread=self.problems)


def load_results(*runs: str | Path, results: str | Path = "results") -> Result:
    """Open saved runs: each a run's folder, its name under `results`, a folder of runs, or "latest".

    With none named, every run under `results`. What is damaged is left out, and listed in `problems`.
    """
    return Result(*find_runs(runs or [Path(results)], Path(results).expanduser()))
