"""The winner's own folder: its file, its PyTorch weights, and a study that builds it again."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from edgebench.basics.files import write_atomically
from edgebench.compress.recipes import Step
from edgebench.results.record import Record
from edgebench.search.trials import Trial
from edgebench.study.stages import Stages
from edgebench.study.study_work import StudyWork


def write_winner(folder: Path, winner: Record, finalists: Sequence[Trial], work: StudyWork) -> None:
    trial = next((trial for trial in finalists if trial.name == winner.variant), None)
    shutil.copytree(work.stages.folder(trial.steps if trial else ()), folder / "pytorch")
    if winner.artifact:
        shutil.copytree(Path(winner.artifact).parent, folder, dirs_exist_ok=True)
    study = work.study.model_dump(
        mode="json", by_alias=True, exclude_unset=True, include={"name", "model", "data", "seed"}
    )
    study["variants"] = {trial.name: {"steps": _in_epochs(trial, work.stages)}} if trial else {}
    study |= {"precisions": [winner.precision], "formats": [winner.format]}
    text = yaml.safe_dump(study, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    write_atomically(folder / "study.yaml", f"# Builds the winner of a search again.\n{text}")


def _in_epochs(trial: Trial, stages: Stages) -> list[dict[str, Any]]:
    """Seconds would give another model on another machine. The cache learns that both name the same stages."""
    recipe: list[dict[str, Any]] = []
    for count, step in enumerate(trial.recipe, start=1):
        done = trial.steps[:count]
        ((kind, settings),) = step.items()
        if "time" in settings:
            epochs = round(stages.stage(done).summary.log.epochs[-1].epoch, 3)
            step = {kind: {"epochs": epochs, **{key: value for key, value in settings.items() if key != "time"}}}
        recipe.append(step)
        stages.put(tuple(map(Step.model_validate, recipe)), stages.files(done))
    return recipe
