"""What a quantized model loses against its float source, on the host."""

import itertools
import math
from dataclasses import dataclass

from edgebench.artifacts.artifact import Artifact
from edgebench.artifacts.feeding import plan_feeds
from edgebench.artifacts.fidelity import fidelity
from edgebench.artifacts.running import batches_of, open_session, run_batches
from edgebench.artifacts.shapes import Shapes
from edgebench.basics.deadline import check_deadline
from edgebench.data.dataset import Array, Dataset
from edgebench.data.preprocess import Preprocess
from edgebench.data.subsets import draw
from edgebench.measure.scoring.scores import Scored, Scoring, agreement, difference, score

POINT = 0.01
MOST_SAMPLES = 2000
_MOST_OUTPUT_BYTES = 256 << 20
_NOISE_BATCHES, _QUICK_BATCHES = 128, 32
_ENOUGH_FOR_MARGIN = 1000  # With fewer samples, chance alone would call for mending.
# Most changed answers were near ties, and as many turn right as wrong.
_MOST_UNLABELLED = 0.05
_FAINT_NOISE = 1e-5  # 50 dB: only a tie can turn


@dataclass(frozen=True)
class Loss:
    amount: float  # accuracy lost, answers changed or noise, as a share
    text: str
    allowed: float = POINT
    doubt: float = 0.0  # one standard error

    @property
    def worth_mending(self) -> bool:
        return self.amount + self.doubt > POINT + 1e-9

    @property
    def acceptable(self) -> bool:
        return self.amount <= self.allowed + 1e-9

    @property
    def safe(self) -> bool:
        """Acceptable by more than luck: of many tries, one would pass by chance."""
        return self.amount + self.doubt <= self.allowed + 1e-9

    def __str__(self) -> str:
        return self.text


class Judge:
    def __init__(
        self,
        artifact: Artifact,
        data: Dataset | None,
        preprocess: Preprocess | None,
        shapes: Shapes | None,
        scoring: Scoring,
        split: str,
    ) -> None:
        self._format, self._classes, self._scoring, self._split = artifact.format, artifact.classes, scoring, split
        session = open_session(artifact.format, artifact.path)
        first = run_batches(session, itertools.islice(batches_of(plan_feeds(artifact, data, preprocess, shapes)), 1))
        room = _MOST_OUTPUT_BYTES // max(1, sum(output[0].nbytes for output in first))
        self._data = draw(data, max(_QUICK_BATCHES, min(MOST_SAMPLES, room))) if data else None
        self._feeding = plan_feeds(artifact, self._data, preprocess, shapes)
        self._expected = run_batches(session, batches_of(self._feeding))
        self._scored = self._score(self._expected)

    def noise(self, model: bytes, *, quick: bool = False) -> float:
        """The power of the outputs' error on a few samples: far steadier than accuracy, for ranking choices."""
        check_deadline()
        batches = itertools.islice(batches_of(self._feeding), _QUICK_BATCHES if quick else _NOISE_BATCHES)
        outputs = run_batches(open_session(self._format, model), batches)
        pairs = zip(self._expected, outputs, strict=True)
        return fidelity([expected[: len(got)] for expected, got in pairs], outputs).noise

    def loss(self, model: bytes) -> Loss:
        outputs = run_batches(open_session(self._format, model), batches_of(self._feeding))
        found = fidelity(self._expected, outputs)
        samples = f"{found.samples:,} {self._split} samples"
        if math.isinf(found.noise):
            return Loss(math.inf, f"gives {found}")
        if self._scored and (scored := self._score(outputs)):
            if self._scored.accuracy and (change := difference(scored, self._scored)):
                verb = f"loses {-change.value * 100:.1f} points of" if change.value < 0 else "loses no"
                margin = 0 if change.low is None or found.samples < _ENOUGH_FOR_MARGIN else change.value - change.low
                metric = "accuracy" if scored.metric == "top1" else scored.metric
                return Loss(-change.value, f"{verb} {metric} on {samples}", doubt=margin / 2)
            if (same := agreement(scored, self._scored)) is not None and found.noise > _FAINT_NOISE:
                if scored.outcome.kind == "classes":
                    return Loss(1 - same, f"agrees with FP32 on {same:.1%} of {samples}", _MOST_UNLABELLED)
                return Loss(
                    1 - same, f"keeps {same:.1%} of the variance of FP32's outputs on {samples}", _MOST_UNLABELLED
                )
        return Loss(found.noise, f"has an SNR of {found.snr_db:.0f} dB against FP32 on {samples}")

    def _score(self, outputs: list[Array]) -> Scored | None:
        return score([outputs], self._data, self._scoring, self._classes) if self._data else None
