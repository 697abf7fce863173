"""A user's own function of all outputs and all labels."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from edgebench.basics.errors import InputError
from edgebench.data.dataset import Array, Dataset
from edgebench.data.user_code import blamed_on_user
from edgebench.measure.scoring.intervals import groups_of
from edgebench.measure.scoring.tally import Outcome, Tally


class UserMetric(Tally):
    """Calls `function(outputs, labels)`. It returns a number, or a dict of numbers whose first is the main one."""

    def __init__(self, dataset: Dataset, first: Sequence[Array], function: Callable[..., Any]) -> None:
        super().__init__(dataset, first, None, None)
        self.function, self.name = function, getattr(function, "__name__", "metric")
        self.batches: list[Sequence[Array]] = []

    def add(self, outputs: Sequence[Array], rows: slice) -> None:
        self.batches.append(outputs)

    def finish(self) -> Outcome:
        outputs = [_joined(parts) for parts in zip(*self.batches, strict=True)]
        self.batches.clear()  # Each call gets a copy of its own, which would be the third.
        groups = groups_of(len(self.dataset))
        whole = self._call(outputs, groups >= 0)
        main, value = next(iter(whole.items()))
        if not math.isfinite(value):
            raise InputError(f"The metric {self.name} returned {value} for '{main}'. It must be a finite number.")
        try:
            rest = [self._call(outputs, groups != group) for group in np.unique(groups)]
        except InputError as error:
            self.notes.append(f"No interval, which needs the metric on parts of the samples: {error}")
            rest = []
        replicates = {name: np.array([each.get(name, math.nan) for each in (whole, *rest)]) for name in whole}
        return Outcome("values", np.empty(0), replicates=replicates)

    def _call(self, outputs: Sequence[Array], chosen: Array) -> dict[str, float]:
        labels = None if self.dataset.labels is None else self.dataset.labels[chosen]
        with blamed_on_user(f"The metric {self.name}"):
            result = self.function([output[chosen] for output in outputs], labels)
        try:
            named = result if isinstance(result, Mapping) and result else {self.name: result}
            return {str(name): float(value) for name, value in named.items()}
        except (TypeError, ValueError):
            raise InputError(
                f"The metric {self.name} returned {result!r:.80}, not a number or a dict of numbers."
            ) from None


def _joined(parts: Sequence[Array]) -> Array:
    """An output whose shape differs between samples becomes an array of arrays."""
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for part in parts for row in part), object)
