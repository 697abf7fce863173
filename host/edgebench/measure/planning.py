"""Which jobs are timed together, against what, and for how long."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from edgebench.artifacts.target import is_cpu
from edgebench.measure.job import DEFAULT_ROUNDS, Job, Method
from edgebench.measure.sustain import sustained_seconds

# More live workers than this gain nothing: their blocks lie too far apart to share the machine's drift.
MAX_GROUP = 12
# A worker's likely memory: the runtime, and the weights as read, as parsed and as packed.
WORKER_BYTES = 60 << 20
WEIGHT_COPIES = 3
START_S = 0.25  # of a worker, on a PC


@dataclass
class Group:
    alone: bool
    members: list[Job] = field(default_factory=list)  # reported from this group's rounds
    references: list[Job] = field(default_factory=list)  # baselines of earlier groups, timed again for pairing

    @property
    def jobs(self) -> list[Job]:
        return self.members + self.references


def choose_baselines(jobs: Sequence[Job], among: Sequence[Job]) -> dict[Job, Job]:
    """For each job, the baseline most like it: in threads, then in backend, then in kind of processor."""
    baselines = [job for job in among if job.is_baseline]
    return {job: job if job.is_baseline else max(baselines, key=partial(_likeness, job)) for job in jobs if baselines}


def plan_groups(jobs: Sequence[Job], baselines: dict[Job, Job], room_bytes: float) -> list[Group]:
    """Every job is a member of one group, which also times its baseline. Baselines come before their jobs."""
    place = {job: index for index, job in enumerate(jobs)}
    families = sorted(jobs, key=lambda job: (place[baselines.get(job) or job], not job.is_baseline, _is_alone(job)))
    groups: list[Group] = []
    for job in families:
        base = baselines.get(job, job)
        alone = _is_alone(job) or _is_alone(base)
        needed = {job, base}
        if not groups or groups[-1].alone != alone or not _fits({*groups[-1].jobs, *needed}, room_bytes):
            groups.append(Group(alone))
        groups[-1].members.append(job)
        if base not in groups[-1].jobs:
            groups[-1].references.append(base)
    return groups


def time_limit_s(job_count: int, method: Method) -> float:
    """For all rounds together. The default is little more than the least rounds take on a PC."""
    return 1.5 + 0.5 * job_count if method.time_limit_s is None else method.time_limit_s


def estimate_seconds(job_count: int, method: Method) -> float:
    """A rough time for small models on a PC, without the passes over the data."""
    least_s = job_count * (method.min_rounds or DEFAULT_ROUNDS) * (START_S + method.timing_s)
    return max(least_s, time_limit_s(job_count, method)) + job_count * (sustained_seconds(method) or 0)


def _likeness(job: Job, base: Job) -> tuple[bool, bool, bool]:
    return base.threads == job.threads, base.backend == job.backend, _is_alone(base) == _is_alone(job)


def _is_alone(job: Job) -> bool:
    return not is_cpu(job.backend)


def _fits(jobs: set[Job], room_bytes: float) -> bool:
    needed = sum(WORKER_BYTES + WEIGHT_COPIES * job.artifact.size_bytes for job in jobs)
    return len(jobs) <= 2 or (len(jobs) <= MAX_GROUP and needed <= room_bytes)
