"""A search from start to end: try the baseline, learn the device, search, and measure the finalists as a run."""

import dataclasses
from collections.abc import Callable, Sequence

from edgebench.basics import progress
from edgebench.basics.deadline import OutOfTime, check_deadline, deadline
from edgebench.basics.errors import BenchError
from edgebench.basics.files import key_digest
from edgebench.basics.folders import cache_folder
from edgebench.measure.accuracy import Scorer
from edgebench.measure.job import Method
from edgebench.report.decision import Limits
from edgebench.results.record import Record
from edgebench.results.store import Run
from edgebench.search import selection
from edgebench.search.costs import Timing, unseen_errors
from edgebench.search.forms import Forms, checked, choose_forms
from edgebench.search.journal import Journal
from edgebench.search.lab import Lab
from edgebench.search.space import Space
from edgebench.search.strategy import Strategy, show_best
from edgebench.search.terrain import Terrain
from edgebench.search.trials import Trial
from edgebench.search.winner import write_winner
from edgebench.study.fleet import Fleet
from edgebench.study.running import finish_run, measure_work
from edgebench.study.study_work import StudyWork

# Shares of the budget.
LEARNING_SHARE = 0.08
MEASURING_SHARE = 0.2  # kept for measuring the baseline, as long as its speed is unknown
MENDING_SHARE = 0.4  # of what is left once there is a baseline: its INT8 files are not mended after this
MAX_FINALISTS = 8
RECORD_S = 2.5  # for the rounds of one record, and its part of the report
RAN_OUT = "The budget ran out before {}. Give a larger --budget: what was built is cached."


@dataclasses.dataclass(frozen=True)
class Search:
    work: StudyWork
    limits: Limits
    budget_s: float
    students: Sequence[str]
    method: Method
    started: float  # on the monotonic clock


@dataclasses.dataclass
class _Findings:
    """Whenever the search stops, this is what it has."""

    final: StudyWork  # measures the baseline and the finalists
    finalists: list[Trial] = dataclasses.field(default_factory=list)
    cost_errors: dict[str, float] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)


def run_search(search: Search, fleet: Fleet, open_run: Callable[[], Run]) -> Run:
    (connection,), work = fleet.connections.values(), search.work
    key = key_digest(
        work.stages.key(()),
        work.described,
        work.options.as_given(),
        (dataclasses.asdict(search.limits), search.budget_s, search.students, bool(work.stages.cluster)),
    )
    journal = Journal(cache_folder("searches") / f"{key}.json", search.budget_s, search.started)
    try:
        with Scorer(connection, work.scoring) as scorer:
            found = _search(search, Lab(work, connection, scorer), journal)
        with deadline(0):  # Every file is built, and one that there was no time to mend must stay as it was judged.
            run = measure_work(found.final, fleet, search.method, open_run)
    except BaseException:
        if not journal.is_empty:
            journal.save()
            progress.note("The search so far is kept. The same command goes on with it.")
        raise
    winner = selection.choose(run.records, search.limits)
    run.manifest.limits = {
        name: limit for name, limit in dataclasses.asdict(search.limits).items() if limit is not None
    }
    run.manifest.winner, run.manifest.cost_errors = winner.key if winner else None, found.cost_errors
    run.manifest.devices[0].notes += found.notes
    if winner:
        write_winner(run.folder / "winner", winner, found.finalists, work)
    finish_run(run)
    journal.discard()
    return run


def _search(search: Search, lab: Lab, journal: Journal) -> _Findings:
    limits, stages = search.limits, lab.work.stages
    try:
        with deadline(journal.left_s - search.budget_s * MEASURING_SHARE):
            stages.build_on_cluster([()])
            stages.context(()).required_val_data(stages.model(()), "bench fit")
    except OutOfTime:
        raise BenchError(RAN_OUT.format("the baseline was trained")) from None
    with deadline(journal.left_s * MENDING_SHARE):
        baselines = journal.once("baselines", list[Record], lambda: checked(lab.try_baseline()))
    show_best(baselines, limits, journal)
    forms = choose_forms(baselines, limits)
    route = lab.route(forms.searched)
    found = _Findings(lab.work_for([], route, forms.uncut))
    if selection.has_ceiling(limits) and forms.searched is forms.best:
        progress.note(f"{forms.searched.name} is within the limits uncut, so there is no need to cut.")
    elif limits.max_memory_mib and limits.max_memory_mib <= (floor_mib := forms.searched.runtime_mib or 0):
        progress.note(f"No cut can fit: Python and the runtime take {floor_mib:.0f} MiB before a model is loaded.")
    else:
        _cut(search, lab, journal, forms, found)
    return found


def _cut(search: Search, lab: Lab, journal: Journal, forms: Forms, found: _Findings) -> None:
    limits, stages, route = search.limits, lab.work.stages, lab.route(forms.searched)
    progress.note(f"Candidates will run as {route.precision} on {route.target.backend}.")
    reserve_s = _reserve(search, forms, journal.once("lanes", int, lambda: lab.scorer.lanes))
    finalists: list[Trial] = []
    try:
        with deadline(journal.left_s - reserve_s(0)):
            journal.once("time to cut", float, check_deadline)
            space = Space(stages.model(()))
            timings, whole = journal.once(
                "timings",
                tuple[list[Timing], Timing],
                lambda: lab.learn(space, route, search.budget_s * LEARNING_SHARE),
            )
            found.cost_errors = _cost_errors(timings, whole)
            terrain = Terrain(space, stages.context(()), timings, selection.with_headroom(limits))
            Strategy(lab, route, terrain, journal, limits, search.students, forms, reserve_s, finalists).run()
    except OutOfTime:
        found.notes.append(RAN_OUT.format("the last candidate was ready" if finalists else "any cut model was ready"))
    found.finalists = _shortlist(finalists, limits)
    found.final = lab.work_for(found.finalists, route, forms.uncut)


def _cost_errors(timings: list[Timing], whole: Timing) -> dict[str, float]:
    if sum(timing.network == whole.network and timing.layers != whole.layers for timing in timings) <= 2:
        return {}
    ours, by_macs = unseen_errors(timings, whole)
    progress.note(
        f"On unseen shapes, the cost model's median error is {ours:.1%}; by multiply-adds it is {by_macs:.1%}."
    )
    return {"cost_model": ours, "multiply_adds": by_macs}


def _reserve(search: Search, forms: Forms, lanes: int) -> Callable[[int], float]:
    """The time that the last measurement will take. A finalist is taken to need half the time of the uncut model."""
    splits, preprocess = search.work.splits, search.work.stages.stage(()).summary.preprocess
    samples = (forms.searched.val_samples or 0) + len(splits.test(preprocess) or ())

    def pass_s(record: Record) -> float:
        return samples * (record.median_ms or 0) / 1000

    def seconds(finalists: int) -> float:
        passes = [*map(pass_s, forms.uncut), *[pass_s(forms.searched) / 2] * min(finalists, MAX_FINALISTS)]
        return RECORD_S * len(passes) + max(*passes, sum(passes) / lanes)

    return seconds


def _shortlist(finalists: Sequence[Trial], limits: Limits) -> list[Trial]:
    """Those that no other beats in both time and accuracy, the nearest to the limit first."""
    timed = [(trial, trial.record.median_ms or 0) for trial in finalists if trial.record]
    front = [one for one, ms in timed if not any(other.drop < one.drop and other_ms < ms for other, other_ms in timed)]
    kept = sorted(front, key=lambda trial: abs(trial.drop - (limits.max_drop or 0)))[:MAX_FINALISTS]
    return [trial for trial in front if trial in kept]
