"""A float file to INT8 or FP16 for a target, checked against the float file and mended if need be."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from edgebench.artifacts.artifact import Artifact
from edgebench.artifacts.feeding import plan_feeds
from edgebench.artifacts.reading import read_artifact
from edgebench.artifacts.running import Batch, batches_of
from edgebench.artifacts.shapes import Shapes
from edgebench.artifacts.target import Target
from edgebench.basics import progress
from edgebench.basics.errors import InputError
from edgebench.basics.files import write_atomically
from edgebench.data.dataset import Dataset
from edgebench.data.preprocess import Preprocess
from edgebench.measure.scoring.scores import Scoring
from edgebench.quantize.calibration import calibrate
from edgebench.quantize.judging import Judge
from edgebench.quantize.learnt_scales import match_learnt
from edgebench.quantize.mending import Outcome, mend
from edgebench.quantize.placement import place
from edgebench.quantize.plan import Scheme, Source
from edgebench.quantize.recipe import Recipe
from edgebench.quantize.schemes import HALF, open_source, scheme_named, without_full

CALIBRATION_SAMPLES = 256
_DRAFT_BATCHES = 2
_OVERFLOW_BATCHES = 32
_LARGEST_HALF = 65_504


@dataclass(frozen=True)
class Quantized:
    artifact: Artifact
    notes: list[str]  # what was done, and what it cost
    warnings: list[str]


def draft(
    artifact: Artifact,
    scheme: str,
    target: Target,
    folder: Path,
    *,
    calibration: Dataset | None = None,
    preprocess: Preprocess | None = None,
    shapes: Shapes | None = None,
) -> Artifact:
    """A file with the scheme's structure and speed, but not its accuracy: for timing only."""
    source = open_source(artifact)
    if scheme == HALF:
        return _saved(source.write_half(), artifact, folder)
    batches = itertools.islice(batches_of(plan_feeds(artifact, calibration, preprocess, shapes)), _DRAFT_BATCHES)
    recipe = _recipe(source, artifact, scheme_named(scheme, target), batches)
    return _saved(source.write(recipe.plan()), artifact, folder)


def quantize(
    artifact: Artifact,
    scheme: str,
    target: Target,
    folder: Path,
    *,
    calibration: Dataset | None,
    validation: Dataset | None,
    preprocess: Preprocess | None = None,
    shapes: Shapes | None = None,
    scoring: Scoring | None = None,
    mends: bool = True,
) -> Quantized:
    """Write `folder`/model.FORMAT. Without `validation`, the result is compared on the calibration samples."""
    source = open_source(artifact)
    chosen = None if scheme == HALF else scheme_named(scheme, target)
    if chosen and not chosen.dynamic and not calibration:
        raise InputError(
            f"INT8 needs real samples to calibrate {artifact.path.name} on. Give `data: train:` in the study, "
            "or ask for int8-dynamic, which needs none."
        )
    data, split = (validation, "validation") if validation else (calibration, "calibration")
    judge = Judge(artifact, data, preprocess, shapes, scoring or Scoring(), split)
    samples = calibration or validation
    batches = batches_of(plan_feeds(artifact, samples, preprocess, shapes)) if samples else None
    if chosen is None:
        content = source.write_half()
        result = _reported(Outcome(content, judge.loss(content)), None, "FP16", artifact, folder, checked=bool(data))
        result.warnings.extend(_overflows(source, artifact, batches) if batches else ())
        return result
    with progress.task("Calibrating INT8"):
        recipe = _recipe(source, artifact, chosen, batches)
        content = source.write(recipe.plan())
        plain = Outcome(content, judge.loss(content))
    wanting = data and plain.loss.worth_mending
    outcome = mend(source, recipe, judge, plain) if wanting and mends else plain
    result = _reported(outcome, plain, "INT8", artifact, folder, checked=bool(data))
    if wanting and not mends:
        result.notes.append("There was no time to mend it.")
    if (share := result.artifact.int8_mac_share) is not None and share < 0.5:
        result.notes.append(f"Only {share:.0%} of its multiply-adds are in INT8; the rest are computed in float.")
    return result if chosen.dynamic else _with_learnt_notes(result, recipe, len(source.metadata.learnt))


def _overflows(source: Source, artifact: Artifact, batches: Iterable[Batch]) -> list[str]:
    """The host's runtimes compute an FP16 model in FP32, so comparing outputs would not show this."""
    layers = source.graph.layers
    seen = calibrate(source, artifact.format, layers, itertools.islice(batches, _OVERFLOW_BATCHES)) if layers else {}
    return [
        f"Values at {op.name} pass 65,504, so they overflow wherever FP16 is really computed. FP32 is safe."
        for op in layers
        if any(seen[name].peaks.max() > _LARGEST_HALF for name in source.graph.activations(op))
    ][:1]


def _recipe(source: Source, artifact: Artifact, scheme: Scheme, batches: Iterable[Batch] | None) -> Recipe:
    graph = source.graph
    if not graph.layers:
        raise InputError(
            f"{artifact.path.name} has no convolution or linear layer with constant FP32 weights, so there is "
            "nothing to quantize. Set `precisions: [fp32]`."
        )
    if batches is None:
        return Recipe(graph, scheme, {})
    watched = place(graph, scheme) | place(graph, without_full(scheme))
    calibration = calibrate(source, artifact.format, watched, batches)
    return Recipe(graph, scheme, calibration, match_learnt(graph, () if scheme.dynamic else source.metadata.learnt))


def _saved(content: bytes, source: Artifact, folder: Path) -> Artifact:
    path = folder / f"model.{source.format}"
    write_atomically(path, content)
    return read_artifact(path)


def _reported(
    outcome: Outcome, plain: Outcome | None, precision: str, source: Artifact, folder: Path, *, checked: bool
) -> Quantized:
    artifact = _saved(outcome.content, source, folder)
    if not checked:
        return Quantized(artifact, [], [f"{precision} was not checked against FP32, since there is no data."])
    if plain and outcome.remedies:
        notes = [f"Plain {precision} {plain.loss}. Mended, it {outcome.loss}."]
        notes += [f"Mending {remedy}." for remedy in outcome.remedies]
    else:
        notes = [f"{precision} {outcome.loss}."]
    blame = [f"The layers most at fault, by share of the error: {outcome.culprits}."] if outcome.culprits else []
    if outcome.loss.acceptable:
        return Quantized(artifact, [notes[0], *blame, *notes[1:]], [])
    verdict = f"{precision} {outcome.loss}" + (", and could not be mended." if blame else ".")
    return Quantized(artifact, notes, [" ".join([verdict, *blame, "The FP32 model is the one to ship."])])


def _with_learnt_notes(result: Quantized, recipe: Recipe, trained: int) -> Quantized:
    if not trained:
        return result
    used = len(recipe.learnt.weight_scales)
    said = f"Used the scales that training learnt for {used} of {trained} layers."
    if recipe.scheme.symmetric:
        said += " This backend needs grids centred on 0, so the activations' were widened to that."
    if recipe.scheme.per_tensor_linear:
        said += " This runtime takes one scale for a linear layer, so each has its largest."
    if used < trained:
        result.warnings.append(f"{said} The export changed the other layers, which were calibrated.")
    else:
        result.notes.append(said)
    return result
