"""Both models' scores on the same rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nnspec.core.scoring import Score, Scoring
from nnspec.diagnostics import error
from nnspec.program.arrays import Array
from nnspec.review.align.alignment import Alignment


@dataclass(frozen=True)
class Metric:
    """A value is None where a model lacks the metric, as one without probabilities lacks `log_loss`."""

    name: str
    output: str | None
    old: float | None
    new: float | None


@dataclass(frozen=True)
class Scores:
    old: Score
    new: Score
    metrics: tuple[Metric, ...]
    """Side by side, under the new model's names for the outputs."""
    lost: int
    """How many rows only the old model answers. The scores are of the rows that both do."""


class Scorer:
    def __init__(self, alignment: Alignment) -> None:
        self._alignment, self._classes = alignment, alignment.classes
        if not (self._classes if alignment.old.classes or alignment.new.classes else alignment.outputs).is_complete:
            message = "the models have different outputs or classes, so their scores do not compare"
            raise error("usage", message, "run `nnspec score` on each")
        self._old, self._new = Scoring(alignment.old), Scoring(alignment.new)

    def add(self, old: Array, new: Array, answers: Array) -> None:
        """Each model's outputs, and the right answers as the new model has them."""
        self._new.add(new, answers)
        if self._alignment.new.classes:
            self._old.add(old, self._classes.old_of[answers.astype(np.intp)].astype(np.float64))
        else:
            self._old.add(old, answers[:, self._alignment.outputs.new])

    def result(self, lost: int) -> Scores:
        alignment, old, new = self._alignment, self._old.result(), self._new.result()
        names = {alignment.old.outputs[i].name: alignment.new.outputs[j].name for i, j in alignment.outputs.pairs()}
        before = {(metric, output and names[output]): value for (metric, output), value in old.metrics().items()}
        after = new.metrics()
        return Scores(old, new, tuple(Metric(*key, before.get(key), after.get(key)) for key in after | before), lost)
