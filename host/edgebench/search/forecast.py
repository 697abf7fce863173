"""How deep a cut the remaining training time can repair."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from edgebench.search.trials import Trial

# Harm is the drop in points plus this: a mild cut that is trained further can beat its baseline.
HEADROOM = 1.0
LEAST_HARM = 0.5
# Probes are short and noisy, so what they show of the two powers is held within what networks usually do.
STEEPNESS = (1.0, 1.6, 3.0)  # least, usual, most
RECOVERY = (0.1, 0.2, 0.4)


@dataclass(frozen=True)
class Forecast:
    """harm ∝ depth ** steepness / seconds ** recovery, where depth is the logarithm of the speed-up."""

    steepness: float = STEEPNESS[1]
    recovery: float = RECOVERY[1]

    @classmethod
    def learnt(cls, probe: Trial, longer: Trial | None, other_depth: Trial | None) -> "Forecast":
        steepness, recovery = STEEPNESS[1], RECOVERY[1]
        if longer:
            recovery = _power(probe.divergence, longer.divergence, longer.trained_s / probe.trained_s, RECOVERY)
        if other_depth:
            steepness = _power(other_depth.divergence, probe.divergence, other_depth.depth / probe.depth, STEEPNESS)
        return cls(steepness, recovery)

    def depth(self, known: Sequence[Trial], trained_s: float, drop: float) -> float:
        """The depth at which a model trained this long in all would lose `drop` points. Each trial has a say."""
        gains = [_harm(drop) / _harm(one.drop) * (trained_s / one.trained_s) ** self.recovery for one in known]
        return statistics.geometric_mean(
            [one.depth * gain ** (1 / self.steepness) for one, gain in zip(known, gains, strict=True)],
        )


def _harm(drop: float) -> float:
    return min(max(drop + HEADROOM, LEAST_HARM), 100)


def _power(effect: float, without: float, cause: float, bounds: tuple[float, float, float]) -> float:
    least, usual, most = bounds
    if min(effect, without, cause) <= 0 or math.isclose(cause, 1, rel_tol=0.05):
        return usual
    return (min(max(math.log(effect / without) / math.log(cause), least), most) + usual) / 2
