"""Spends a search's time: short probes of each way to cut, then long training of the best, steered by its results."""

import functools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from edgebench.basics import progress
from edgebench.basics.deadline import deadline
from edgebench.basics.errors import BenchError
from edgebench.compress.sources import load_model
from edgebench.report.decision import Limits
from edgebench.results.record import Record
from edgebench.search import selection
from edgebench.search.forecast import Forecast
from edgebench.search.forms import Forms
from edgebench.search.journal import Journal
from edgebench.search.lab import Lab, Route
from edgebench.search.nursery import LEAST_TRAINING_S, Nursery
from edgebench.search.shapes import Shape
from edgebench.search.terrain import LEAST_DEPTH, Terrain
from edgebench.search.trials import Trial

# Shares of the time that is left once the device is known.
PROBE_SHARE = 0.015  # the training of one probe
RANKING_SHARE = 0.14  # after which no further way of cutting is probed
STEERING_SHARE = 0.35  # after which the probes that only refine the course are left out
FAR_BEHIND = 1.25  # times the divergence of the best
# Each of what is then left: the results of one leg steer the next.
LEG_SHARES = (0.3, 0.5, 1.0)
CEILING_LEG_SHARES = (0.25, 1.0)
GRACE = 0.05  # of the budget: how late a leg may be before it is given up
FIRST_DEPTH = math.log(2.2)
LEAST_STEP, MOST_STEP = 1.05, 1.5  # from one depth to the next
CLOSE_LOAD = 0.95  # No wider shape is sought beyond this.
CEILING_TRIES = 3
SPREAD = 1.15  # between the depths that a cluster's workers try side by side


@dataclass
class Strategy:
    lab: Lab
    route: Route
    terrain: Terrain
    journal: Journal
    limits: Limits
    students: Sequence[str]
    forms: Forms
    reserve_s: Callable[[int], float]  # for measuring this many finalists at the end
    finalists: list[Trial]  # It adds each as soon as it is measured.

    def __post_init__(self) -> None:
        self._nursery = Nursery(self.lab.work.stages)
        self._workers = self.journal.once("workers", int, lambda: self._nursery.workers)
        self._overhead_s = 0.0  # of one leg: cutting, exporting and measuring
        self._available_s = self.journal.once("available", float, lambda: self._left_s(len(LEG_SHARES)))

    def run(self) -> None:
        ranked = self._rank(self._available_s * PROBE_SHARE)
        if not ranked:
            if self._nursery.errors:
                self.journal.discard()  # Or the same command would replay the failures.
                raise BenchError(f"No candidate could be built. {self._nursery.errors[0]}")
            return
        # Successive halving: the better half goes on, for twice as long, but for cuts that are far behind.
        limit = FAR_BEHIND * self._merit(ranked[0])[1]
        close = [one for one in ranked if not one.shape or self._merit(one)[1] <= limit]
        halved = close[: max(self._workers, math.ceil(len(ranked) / 2))]
        if not self._within(STEERING_SHARE, "second"):
            halved = []
        longer = self._probe(
            "second", lambda: [self._nursery.longer(one.name, one, 2 * one.trained_s) for one in halved]
        )
        best = min(longer or ranked, key=self._merit)
        if selection.has_ceiling(self.limits):
            self._train_under_ceiling(sorted(longer or ranked, key=self._merit)[: self._workers])
        else:
            self._descend(next(one for one in ranked if one.path == best.path), best)

    def _rank(self, seconds: float) -> list[Trial]:
        """Students are always probed, as they were asked for; the ways to cut, for as long as their time lasts."""
        trials = self._probe("students", lambda: self._students(seconds)) if self.students else []
        paths = list(self.terrain.paths)
        for at in range(0, len(paths), self._workers):
            if trials and at and not self._within(RANKING_SHARE, str(at)):
                break
            trials += self._probe(
                f"first {at}", functools.partial(self._first_cuts, paths[at : at + self._workers], seconds)
            )
        return sorted(trials, key=self._merit)

    def _within(self, share: float, label: str) -> bool:
        """Whether less than this share of the search's time is spent."""
        until_left_s = self._available_s * (1 - share)
        return self.journal.once(f"more {label}", bool, lambda: self._left_s(len(LEG_SHARES)) > until_left_s)

    def _merit(self, trial: Trial) -> tuple[float, float]:
        """Less is better. Under a ceiling, fitting comes first; otherwise probes of unequal depth are evened out."""
        if selection.has_ceiling(self.limits):
            return max(trial.load, 1), trial.divergence
        return 0, trial.divergence / max(trial.depth, LEAST_DEPTH) ** Forecast().steepness

    def _first_cuts(self, paths: Sequence[str], seconds: float) -> list[Trial]:
        trials = []
        for path in paths:
            ceiling = selection.has_ceiling(self.limits)
            shape, load = self._under_ceiling(path) if ceiling else (self.terrain.at_depth(path, FIRST_DEPTH), 0.0)
            trial = self._nursery.cut(path, path, shape, self.terrain.depth(shape), seconds)
            trials.append(trial.model_copy(update={"load": load}))
        return trials

    def _under_ceiling(self, path: str) -> tuple[Shape, float]:
        """The widest shape on a path that is measured to be within the limits, before any training is spent on it."""
        wanted = 1.0
        tried: list[tuple[Shape, float]] = []
        for _ in range(CEILING_TRIES):
            shape = self.terrain.at_load(path, wanted)
            if any(shape == other for other, _ in tried):
                break
            (record,) = self.lab.time_models([self.terrain.space.untrained(shape)], self.route)
            load = self._load(record) if record else math.inf
            tried.append((shape, load))
            if CLOSE_LOAD <= load <= 1 or load == math.inf:
                break
            wanted = self._corrected(shape, load)
        shape, load = min(tried, key=lambda each: (max(each[1], 1), -each[1]))
        return shape, load

    def _load(self, record: Record) -> float:
        return selection.load(record, selection.with_headroom(self.limits))

    def _corrected(self, shape: Shape, load: float) -> float:
        """The predicted load to ask for, given this shape's measured one. One that was too high is overcorrected."""
        return self.terrain.load(shape) / (load if load < 1 else load * math.sqrt(load))

    def _train_under_ceiling(self, rivals: list[Trial]) -> None:
        """The first leg is short, so that a model that proves too slow in its real form can still be cut."""

        def onward(seconds: float, name: str, trial: Trial) -> Trial:
            if not (trial.shape and trial.record and selection.load(trial.record, self.limits) > 1):
                return self._nursery.longer(name, trial, seconds)
            shape = self.terrain.at_load(trial.path, self._corrected(trial.shape, self._load(trial.record)))
            return self._nursery.cut(name, trial.path, shape, self.terrain.depth(shape), seconds, trial)

        def plan(number: int, trials: list[Trial], seconds: float) -> list[Trial]:
            return [onward(seconds, self._name(number, at), trial) for at, trial in enumerate(trials)]

        for number in range(len(CEILING_LEG_SHARES)):
            rivals = self._leg(number, functools.partial(plan, number, rivals), CEILING_LEG_SHARES) or rivals

    def _students(self, seconds: float) -> list[Trial]:
        stages, trials = self.lab.work.stages, []
        for source in self.students:
            trial = self._nursery.student(source, source, 0, seconds)
            spec = (recipe := trial.steps[0].distill) and recipe.student
            student = spec and load_model(spec, stages.splits, like=stages.model(()))
            whole, record = self.lab.time_models([stages.model(()), student], self.route) if student else (None, None)
            if whole and record and record.speedup:
                changes = {"depth": math.log(record.speedup), "load": self._load(record)}
                trials.append(trial.model_copy(update=changes))
        return trials

    def _descend(self, probe: Trial, best: Trial) -> None:
        """Go as deep as the time left can repair, and correct the course after each leg."""
        shallower = []
        if probe.shape and self._within(STEERING_SHARE, "shallower"):
            shallower = self._probe(
                "shallower", lambda: [self._cut(probe, probe.path, probe.depth * 0.6, probe.trained_s)]
            )
        forecast = Forecast.learnt(probe, best if best is not probe else None, next(iter(shallower), None))
        for number in range(len(LEG_SHARES)):
            self._leg(number, functools.partial(self._next_leg, number, best, forecast), LEG_SHARES)

    def _next_leg(self, number: int, probe: Trial, forecast: Forecast, seconds: float) -> list[Trial]:
        known = self.finalists or [probe]
        if not probe.shape:
            return [self._nursery.longer(self._name(number, 0), min(known, key=lambda trial: trial.drop), seconds)]
        allowed, margin = self.limits.max_drop or 0, self._margin()
        passed = max((trial.depth for trial in self.finalists if trial.drop + margin <= allowed), default=0)
        # Until a model has passed, the aim is to pass: too mild a cut can be deepened, but too deep a one is time lost.
        aim = allowed - margin * (1 if passed else 2)
        # Going on from a model keeps its training, but it can only be cut further.
        for parent in [*sorted([*self.finalists, probe], key=lambda trial: -trial.trained_s), None]:
            depth = forecast.depth(known, seconds + (parent.trained_s if parent else 0), aim)
            depth = min(max(depth, passed * LEAST_STEP), max(trial.depth for trial in known) * MOST_STEP)
            if parent is None or parent.depth <= depth * LEAST_STEP:
                break
        depths = [depth * SPREAD ** ((at + 1) // 2 * (-1) ** at) for at in range(self._workers)]
        trials = [self._cut(probe, self._name(number, at), each, seconds, parent) for at, each in enumerate(depths)]
        return list({str(trial.recipe): trial for trial in reversed(trials)}.values())[::-1]

    def _cut(self, like: Trial, name: str, depth: float, seconds: float, parent: Trial | None = None) -> Trial:
        shape = self.terrain.at_depth(like.path, depth, beyond=parent.shape if parent else None)
        return self._nursery.cut(name, like.path, shape, self.terrain.depth(shape), seconds, parent)

    def _margin(self) -> float:
        """What a finalist will need to spare for luck, which is known once a candidate is measured."""
        records = [trial.record for trial in self.finalists if trial.record] or self.forms.uncut
        return max(selection.margin_points(record, len(LEG_SHARES) * self._workers + 1) for record in records)

    def _probe(self, label: str, plan: Callable[[], list[Trial]]) -> list[Trial]:
        planned = self.journal.once(f"plan {label}", list[Trial], plan)
        return self.journal.once(
            label, list[Trial], lambda: list(map(self._nursery.glance, self._nursery.train(planned)))
        )

    def _leg(self, number: int, plan: Callable[[float], list[Trial]], shares: Sequence[float]) -> list[Trial]:
        def planned() -> list[Trial]:
            legs_left = len(shares) - number
            seconds = (self._left_s(legs_left) - legs_left * self._overhead_s) * shares[number]
            return plan(max(seconds, LEAST_TRAINING_S)) if seconds >= LEAST_TRAINING_S or not self.finalists else []

        trials = self.journal.once(f"plan leg {number}", list[Trial], planned)
        with deadline(self._left_s(1) + GRACE * self.journal.budget_s):
            measured = self.journal.once(f"leg {number}", list[Trial], lambda: self._train_and_measure(trials))
        self._overhead_s = self.journal.once(f"overhead {number}", float, lambda: self._overhead_s)
        self.finalists += measured
        if measured:
            self._show_best()
        return measured

    def _train_and_measure(self, trials: list[Trial]) -> list[Trial]:
        if not trials:
            return []
        started = time.monotonic()
        built = self._nursery.train(trials)
        records = self.lab.try_trials(built, self.route, self.forms.reference)
        self._overhead_s = max(0, time.monotonic() - started - trials[0].last_training_s)
        usable = [(trial, records[trial.name]) for trial in built if records[trial.name].status == "ok"]
        return [
            trial.model_copy(update={"record": record, "drop": selection.drop_points(record)})
            for trial, record in usable
        ]

    def _left_s(self, more_finalists: int) -> float:
        return self.journal.left_s - self.reserve_s(len(self.finalists) + more_finalists * self._workers)

    def _name(self, leg: int, worker: int) -> str:
        return f"fit-{leg * self._workers + worker + 1}"

    def _show_best(self) -> None:
        show_best(
            [*self.forms.uncut, *(trial.record for trial in self.finalists if trial.record)], self.limits, self.journal
        )


def show_best(records: Sequence[Record], limits: Limits, journal: Journal) -> None:
    left = f"{max(journal.left_s, 0):.0f} s left"
    if best := selection.choose(records, limits):
        change = -selection.drop_points(best) or 0
        progress.note(f"Best so far: {best.name}, {best.median_ms:.3g} ms, {change:+.2f} points on validation; {left}.")
    else:
        progress.note(f"Nothing meets the limits yet; {left}.")
