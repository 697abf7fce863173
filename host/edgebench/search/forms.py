"""What the uncut model's records say of each precision and backend."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgebench.basics.errors import BenchError, InputError
from edgebench.report.decision import Limits
from edgebench.results.record import Record
from edgebench.search import selection

SLIGHT_LOSS = 0.5  # points: less than a cut could be expected to lose
TOLERATED_LOSS = 2.0  # of a precision, where the user set no limit on the drop


@dataclass(frozen=True)
class Forms:
    searched: Record  # the form in which candidates run
    reference: Record  # the baseline that they are judged against
    best: Record | None  # the winner, if no cut does better

    @property
    def uncut(self) -> list[Record]:
        """Those that are measured again beside the finalists."""
        return list({each.key: each for each in (self.reference, self.searched, self.best) if each}.values())


def checked(baselines: list[Record]) -> list[Record]:
    references = [record for record in baselines if record.is_baseline and record.status == "ok"]
    if not references:
        raise BenchError(f"The baseline does not run. {next(record.error for record in baselines if record.error)}")
    if references[0].val_accuracy is None:
        raise InputError(
            "bench fit needs a metric that runs from 0 to 1 and is better when higher. Change or remove 'metric:'."
        )
    return baselines


def choose_forms(baselines: Sequence[Record], limits: Limits) -> Forms:
    working = [record for record in baselines if record.status == "ok"]
    best = selection.choose(working, limits)
    searched = _to_search_in(working, best, limits)
    references = (record for record in working if record.is_baseline)
    # An accelerator may run INT8 only.
    reference = max(references, key=lambda each: (each.backend == searched.backend, each.format == searched.format))
    return Forms(searched, reference, best)


def _to_search_in(working: Sequence[Record], best: Record | None, limits: Limits) -> Record:
    """The cheapest form that leaves at least half the allowance for cutting."""
    if selection.has_ceiling(limits):
        if best and _sure_loss(best) <= SLIGHT_LOSS:
            return best
        # Cutting a form that already fits could only make it less accurate.
        working = [record for record in working if selection.load(record, limits) > 1]
    allowed = TOLERATED_LOSS if limits.max_drop is None else limits.max_drop / 2
    usable = [record for record in working if _sure_loss(record) <= allowed]
    return min(usable, key=lambda record: (selection.load(record, limits), record.median_ms))


def _sure_loss(record: Record) -> float:
    """What luck cannot explain."""
    return selection.drop_points(record) - selection.margin_points(record, 2)
