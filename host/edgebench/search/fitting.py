"""A search from start to end: try the baseline, learn the device, search, and measure the finalists as a run."""

import dataclasses
from collections.abc import Callable, Sequence

from edgebench.basics import progress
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

LEARNING_SHARE = 0.08  # of the budget
MAX_FINALISTS = 8
RECORD_S = 2.5  # for the rounds of one record, and its part of the report


@dataclasses.dataclass(frozen=True)
class Search:
    work: StudyWork
    limits: Limits
    budget_s: float
    students: Sequence[str]
    method: Method
    started: float  # on the monotonic clock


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
            lab = Lab(work, connection, scorer)
            final, finalists, cost_errors = _search(search, lab, journal)
        run = measure_work(final, fleet, search.method, open_run)
    except BaseException:
        if not journal.is_empty:
            journal.save()
            progress.note("The search so far is kept. The same command goes on with it.")
        raise
    winner = selection.choose(run.records, search.limits)
    run.manifest.limits = {
        name: limit for name, limit in dataclasses.asdict(search.limits).items() if limit is not None
    }
    run.manifest.winner, run.manifest.cost_errors = winner.key if winner else None, cost_errors
    if winner:
        write_winner(run.folder / "winner", winner, finalists, work)
    finish_run(run)
    journal.discard()
    return run


def _search(search: Search, lab: Lab, journal: Journal) -> tuple[StudyWork, list[Trial], dict[str, float]]:
    """The work of measuring the finalists, the finalists, and the cost model's errors."""
    limits, stages = search.limits, lab.work.stages
    stages.build_on_cluster([()])
    stages.context(()).required_val_data(stages.model(()), "bench fit")
    baselines = journal.once("baselines", list[Record], lambda: checked(lab.try_baseline()))
    show_best(baselines, limits, journal)
    forms = choose_forms(baselines, limits)
    route = lab.route(forms.searched)
    if selection.has_ceiling(limits) and forms.searched is forms.best:
        progress.note(f"{forms.searched.name} is within the limits uncut, so there is no need to cut.")
        return lab.work_for([], route, forms.uncut), [], {}
    if limits.max_memory_mib and limits.max_memory_mib <= (floor_mib := forms.searched.runtime_mib or 0):
        progress.note(f"No cut can fit: Python and the runtime take {floor_mib:.0f} MiB before a model is loaded.")
        return lab.work_for([], route, forms.uncut), [], {}
    progress.note(f"Candidates will run as {route.precision} on {route.target.backend}.")
    space = Space(stages.model(()))
    timings, whole = journal.once(
        "timings", tuple[list[Timing], Timing], lambda: lab.learn(space, route, search.budget_s * LEARNING_SHARE)
    )
    cost_errors = {}
    if sum(timing.network == whole.network and timing.layers != whole.layers for timing in timings) > 2:
        ours, by_macs = unseen_errors(timings, whole)
        cost_errors = {"cost_model": ours, "multiply_adds": by_macs}
        progress.note(
            f"On unseen shapes, the cost model's median error is {ours:.1%}; by multiply-adds it is {by_macs:.1%}."
        )
    terrain = Terrain(space, stages.context(()), timings, selection.with_headroom(limits))
    reserve_s = _reserve(search, forms, journal.once("lanes", int, lambda: lab.scorer.lanes))
    strategy = Strategy(lab, route, terrain, journal, limits, search.students, forms, reserve_s)
    strategy.run()
    finalists = _shortlist(strategy.finalists, limits)
    return lab.work_for(finalists, route, forms.uncut), finalists, cost_errors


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
