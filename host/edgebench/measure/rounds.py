"""Adds rounds of fresh processes until the figures are settled or the time is up."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from edgebench.artifacts.target import is_cpu
from edgebench.basics import progress
from edgebench.basics.errors import BenchError
from edgebench.devices.connection import Connection
from edgebench.measure.cooling import Cooler
from edgebench.measure.intervals import early_looks
from edgebench.measure.job import DEFAULT_ROUNDS, MAX_ROUNDS, Method
from edgebench.measure.samples import Round, read_round
from edgebench.measure.series import Failure, Series
from edgebench.measure.staging import HANG_TIMEOUT_S, SEND_ATTEMPTS, Staged
from edgebench_agent.wire import agent_pb2 as pb

# Blocks are short, so that neighbours meet the same machine and a burst of other work spoils few of them.
BLOCK_S = 0.005
WARM_S = 0.002
MAX_BLOCKS = 200
EMULATED_ROUNDS = 3  # Times there mean nothing, and each round takes long.
SPARE_ROUNDS = 2  # Run past the time limit, to replace spoiled ones.


@dataclass
class Rounds:
    """Times a group of jobs together."""

    connection: Connection
    group: Sequence[Staged]
    method: Method
    cooler: Cooler
    alone: bool  # one worker at a time

    def run(self, limit_s: float, settled: Callable[[Series], bool]) -> Series:
        """`settled` is asked only at the planned looks, and sees intervals widened for that."""
        usual = EMULATED_ROUNDS if self.connection.description.emulated else DEFAULT_ROUNDS
        series = Series(self.method.min_rounds or usual)
        looks = early_looks(series.min_rounds)
        look, risk = next(looks)
        names = self.group[0].job.name if len(self.group) == 1 else f"{len(self.group)} models"
        title = f"Timing {names} on {self.connection.name}"
        with progress.task(title) as task:
            while len(series.failures) < len(self.group) and not _time_is_up(series, limit_s):
                series.cooled_s += self.cooler.wait(series.rounds[-1].after if series.rounds else None)
                tell = partial(_describe, task, f"{title}, round {len(series.rounds) + 1}")
                tell("")
                started = time.monotonic()
                self._add_round(series, tell)
                series.spent_s += time.monotonic() - started
                if _counts_for_a_look(series) >= look and len(series.failures) < len(self.group):
                    if settled(early := replace(series, risk=risk)):
                        return early
                    look, risk = next(looks)
        return series

    def _add_round(self, series: Series, tell: Callable[[str], None]) -> None:
        """A round that is cut short is dropped whole, and run again in fresh processes."""
        for attempt in range(1, SEND_ATTEMPTS + 1):
            live = [index for index in range(len(self.group)) if index not in series.failures]
            reports, end = self.connection.retrying(partial(self._exchange, self._request(series, live), tell))
            by_job = {live[report.job]: report for report in reports}
            failures = {index: report.failure for index, report in by_job.items() if report.HasField("failure")}
            if attempt == SEND_ATTEMPTS or not self._mend(failures, end):
                break
        for index, report in by_job.items():
            if problem := _problem(report, self.group[index].job.backend):
                series.failures[index] = problem
        series.add(_without(series.failures, by_job, end))

    def _mend(self, failures: dict[int, pb.Failure], end: pb.RoundEnd) -> bool:
        """Remove a cause of failure that is not the model's own, and say whether there was one."""
        if missing := [index for index, failure in failures.items() if failure.kind == pb.Failure.BLOB_MISSING]:
            self.connection.push([blob for index in missing for blob in self.group[index].blobs])
            return True
        starved = any(failure.kind == pb.Failure.OUT_OF_MEMORY for failure in failures.values())
        if starved and end.interleaved and len(self.group) > 1:
            self.alone = True
            return True
        return False

    def _request(self, series: Series, live: list[int]) -> pb.RoundRequest:
        return pb.RoundRequest(
            jobs=[self.group[index].message for index in live],
            seed=(self.method.seed * MAX_ROUNDS + len(series.rounds)) % 2**63,
            alone=self.alone,
            blocks=MAX_BLOCKS,
            timing_s=self.method.timing_s * len(live),
            block_s=BLOCK_S,
            warm_s=WARM_S,
            cold=self.method.cold_starts and _cold_is_due(series, live[0]),
            hang_timeout_s=HANG_TIMEOUT_S,
        )

    def _exchange(self, request: pb.RoundRequest, tell: Callable[[str], None]) -> tuple[list[pb.JobRound], pb.RoundEnd]:
        reports, end = [], None
        for event in self.connection.stub.Round(request):
            match event.WhichOneof("event"):
                case "activity":
                    tell(event.activity)
                case "job":
                    reports.append(event.job)
                case "end":
                    end = event.end
        if end is None or len(reports) != len(request.jobs):
            raise BenchError(f"The agent on {self.connection.name} ended a round early. Try `bench device check`.")
        return reports, end


def _describe(task: progress.Task, title: str, activity: str) -> None:
    task.describe(f"{title}: {activity}" if activity else title)


def _problem(report: pb.JobRound, backend: str) -> Failure | None:
    if report.HasField("failure"):
        return Failure(report.failure.message)
    if not is_cpu(backend) and report.used.HasField("accelerated_nodes") and not report.used.accelerated_nodes:
        message = f"{backend} took none of the model's operators, so its figures would be the CPU's."
        return Failure(f"{message} `bench explain` lists them.", unaccelerated=True)
    return None


def _without(failures: dict[int, Failure], reports: dict[int, pb.JobRound], end: pb.RoundEnd) -> Round:
    return read_round({index: report for index, report in reports.items() if index not in failures}, end)


def _cold_is_due(series: Series, job: int) -> bool:
    """Warm and cold starts take turns, warm first; a spoiled one is made up for."""
    starts = [process.cold for process in series.processes(job)]
    return sum(starts) * 2 < len(starts)


def _counts_for_a_look(series: Series) -> int:
    """Spoiled rounds are waited out for a while. If their cause lasts, more of them will not help."""
    lasting = len(series.rounds) >= series.min_rounds + SPARE_ROUNDS
    return sum(series.kept) if lasting else series.sound_count


def _time_is_up(series: Series, limit_s: float) -> bool:
    done = len(series.rounds)
    if done < series.min_rounds:
        return False
    if done < MAX_ROUNDS and series.spent_s * (done + 1) / done <= limit_s:
        return False
    lacking = series.min_rounds - series.sound_count
    spare = series.min_rounds + SPARE_ROUNDS - done
    return not (series.sound_count and 0 < lacking <= spare)
