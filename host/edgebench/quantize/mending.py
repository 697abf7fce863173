"""Wins back the accuracy that INT8 lost: first in ways that cost little speed, then by keeping layers in float."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from edgebench.basics import progress
from edgebench.basics.deadline import check_deadline
from edgebench.quantize.equalization import equalize, find_regions
from edgebench.quantize.graph import KEEPS_GRID, Op
from edgebench.quantize.judging import Judge, Loss
from edgebench.quantize.plan import Source
from edgebench.quantize.recipe import Recipe
from edgebench.quantize.schemes import without_full

_WORTHWHILE = 0.95  # A remedy is kept if it leaves at most this share of the outputs' noise.
_KEPT_BATCHES = (0.99, 0.9)
_NOISE_LEFT = (0.7, 0.5, 0.35, 0.25, 0.12, 0.06, 0.03, 0.01, 0.001)  # after each round of moving layers to float
_LEAST_INT8_SHARE = 0.5  # of the multiply-adds: below this, float is the better choice
_NAMED = 5


@dataclass(frozen=True)
class Outcome:
    content: bytes
    loss: Loss
    remedies: list[str] = field(default_factory=list)
    culprits: str = ""  # the layers at fault with their shares of the error, where they were looked for


def mend(source: Source, recipe: Recipe, judge: Judge, plain: Outcome) -> Outcome:
    """The first model that is safely accurate, or else the least changed that is acceptable, or else the best."""

    def culprits_of_plain() -> str:
        return "" if plain.loss.acceptable else _with_shares(_damage(source, recipe, judge))

    if recipe.learnt.weight_scales:  # Any remedy would replace scales that training learnt.
        return dataclasses.replace(plain, culprits=culprits_of_plain())
    with progress.task("Mending INT8"):
        mended, remedies = _cheap_remedies(source, recipe, judge)
        content = source.write(mended.plan())
        outcomes = [Outcome(content, judge.loss(content), remedies) if remedies else plain]
    if outcomes[0].loss.safe:
        return dataclasses.replace(outcomes[0], culprits=culprits_of_plain())
    damage = _damage(source, mended, judge)  # It takes most of the time, so it is found only once.
    culprits = "" if plain.loss.acceptable else _with_shares(damage)
    with progress.task("Keeping the worst layers in float"):
        for ops in _worst_first(mended, damage):
            check_deadline()
            content = source.write(dataclasses.replace(mended, in_float=frozenset(ops)).plan())
            outcomes.append(Outcome(content, judge.loss(content), [*remedies, f"kept in float: {_named(ops)}"]))
            if outcomes[-1].loss.safe:
                return dataclasses.replace(outcomes[-1], culprits=culprits)
    if acceptable := [outcome for outcome in (*outcomes, plain) if outcome.loss.acceptable]:
        return dataclasses.replace(acceptable[0], culprits=culprits)
    best = min(plain, *outcomes, key=lambda outcome: outcome.loss.amount)
    return dataclasses.replace(best, culprits=_with_shares(damage))


def _cheap_remedies(source: Source, recipe: Recipe, judge: Judge) -> tuple[Recipe, list[str]]:
    done = []
    if recipe.scheme.every_operator:  # Not put to the test: alone it may gain nothing, but equalization needs it.
        recipe = dataclasses.replace(recipe, scheme=without_full(recipe.scheme))
        done.append("kept the activation functions in float")
    noise = judge.noise(source.write(recipe.plan()))
    for remedy in (_equalized, _bias_corrected, _clipped):
        trials = [(judge.noise(source.write(tried.plan())), tried, text) for tried, text in remedy(recipe)]
        if trials and (best := min(trials, key=lambda trial: trial[0]))[0] < noise * _WORTHWHILE:
            noise, recipe, text = best
            done.append(text)
    return recipe, done


def _equalized(recipe: Recipe) -> Iterator[tuple[Recipe, str]]:
    if regions := find_regions(recipe.graph, recipe.calibration, dynamic=recipe.scheme.dynamic):
        graph, calibration = equalize(recipe.graph, recipe.calibration, regions)
        text = f"evened out channels of unequal range in {len(regions)} place{'s' * (len(regions) > 1)}"
        yield dataclasses.replace(recipe, graph=graph, calibration=calibration), text


def _bias_corrected(recipe: Recipe) -> Iterator[tuple[Recipe, str]]:
    if recipe.calibration:
        yield dataclasses.replace(recipe, corrects_bias=True), "corrected the biases for the rounding of weights"


def _clipped(recipe: Recipe) -> Iterator[tuple[Recipe, str]]:
    for kept in () if recipe.scheme.dynamic else _KEPT_BATCHES:
        text = f"left the most extreme {1 - kept:.0%} of calibration samples out of each range"
        yield dataclasses.replace(recipe, kept_batches=kept), text


def _damage(source: Source, recipe: Recipe, judge: Judge) -> dict[Op, float]:
    """The noise in the outputs when each operator alone is INT8, the worst first. Such noises add up."""
    integer = recipe.integer
    suspects = [op for op in recipe.graph.ops if op in integer and op.role not in KEEPS_GRID]
    damage = {}
    with progress.task("Finding the layers at fault", len(suspects)) as task:
        for op in suspects:
            damage[op] = min(judge.noise(source.write(recipe.plan(only=op)), quick=True), 1e6)
            task.advance()
    return dict(sorted(damage.items(), key=lambda entry: -entry[1]))


def _worst_first(recipe: Recipe, damage: dict[Op, float]) -> Iterator[list[Op]]:
    """Ever longer lists of operators to keep in float, while most of the arithmetic stays in INT8."""
    macs = {op: _macs(recipe, op) for op in damage}
    total, budget = sum(damage.values()), sum(macs.values()) * (1 - _LEAST_INT8_SHARE)
    waiting, chosen = list(damage), list[Op]()
    for share in _NOISE_LEFT:
        before = len(chosen)
        while waiting and sum(damage[op] for op in waiting) > total * share:
            if macs[waiting[0]] < budget:
                budget -= macs[waiting[0]]
                chosen.append(waiting[0])
            waiting.pop(0)
        if len(chosen) > before:
            yield list(chosen)


def _macs(recipe: Recipe, op: Op) -> int:
    if not op.layer:
        return 0
    seen = recipe.calibration.get(op.outputs[0])
    return int(op.layer.weight[0].size) * (math.prod(seen.shape) if seen else len(op.layer.weight))


def _named(ops: Sequence[Op]) -> str:
    more = f" and {len(ops) - _NAMED} more" if len(ops) > _NAMED else ""
    return ", ".join(op.name for op in ops[:_NAMED]) + more


def _with_shares(damage: dict[Op, float]) -> str:
    total = sum(damage.values()) or 1.0
    worst = list(damage.items())[:_NAMED]
    return ", ".join(f"{op.name} ({noise / total:.0%})" for op, noise in worst if noise >= worst[0][1] / 20)
