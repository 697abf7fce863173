"""A candidate model: how it is made, and what is known of it."""

import math
from typing import Any

import pydantic

from edgebench.compress.recipes import Step
from edgebench.results.record import Record, Stored
from edgebench.search.shapes import Shape
from edgebench.study.spec import Steps


class Trial(Stored):
    model_config = pydantic.ConfigDict(ser_json_inf_nan="constants")

    name: str
    path: str  # the way of cutting, or the student's source
    shape: Shape | None  # None for a student
    depth: float  # the logarithm of its predicted speed-up over the baseline at the same precision
    recipe: list[dict[str, Any]]  # its steps, as a study file has them
    trained_s: float
    load: float = 0.0  # the share of a limit on latency or memory that its untrained shape was measured to take
    drop: float = math.inf  # in points on validation data; infinite if it could not be built
    divergence: float = math.inf  # from the baseline's answers: far less noisy than the drop, so it ranks probes
    record: Record | None = None  # from the device, with validation figures only

    @property
    def last_training_s(self) -> float:
        (training,) = self.recipe[-1].values()
        return float(training["time"])

    @property
    def steps(self) -> Steps:
        return tuple(Step.model_validate(step) for step in self.recipe)
