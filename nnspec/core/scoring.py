"""How well a model's outputs agree with known answers. Rows come a block at a time, so memory stays flat."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.core.columns import Input, Label
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.core.rows.matching import NameIndex, fold
from nnspec.core.rows.reader import RowReader, column_names
from nnspec.diagnostics import count, error, listing, quote, shorten
from nnspec.program.arrays import Array

HIGHER_IS_BETTER = {"accuracy": True, "log_loss": False, "rmse": False, "mae": False, "max_error": False, "r2": True}
"""Every metric."""
MOST_IN_MATRIX = 1000
"""JSON has a confusion matrix of at most so many classes."""
_EPSILON = np.finfo(np.float64).eps
"""Probabilities stay this far from 0 and 1, as in scikit-learn, so that one certain mistake leaves the loss finite."""
_SUM_TOLERANCE = 1e-6


@dataclass(frozen=True)
class OutputScore:
    rmse: float
    mae: float
    max_error: float
    r2: float
    """NaN for a single row."""


def _of_each_output(metric: str) -> Any:
    def get(score: Score) -> Any:
        values = [getattr(output, metric) for output in score.outputs.values()]
        return np.array(values) if len(values) > 1 else values[0] if values else None

    return property(get, doc="A number for one output, an array for several, and None for a model with classes.")


@dataclass(frozen=True)
class Score:
    """A model with classes has `accuracy`, `confusion` and maybe `log_loss`. Any other has `outputs`."""

    rows: int
    accuracy: float | None = None
    log_loss: float | None = None
    outputs: Mapping[str, OutputScore] = field(default_factory=dict)
    classes: tuple[Label, ...] = ()
    pairs: Mapping[tuple[int, int], int] = field(default_factory=dict, repr=False)
    """How many rows there are of each true and predicted class, both by their positions."""

    rmse = _of_each_output("rmse")
    mae = _of_each_output("mae")
    max_error = _of_each_output("max_error")
    r2 = _of_each_output("r2")

    @property
    def confusion(self) -> NDArray[np.int64] | None:
        """A row for each true class and a column for each predicted one, in the order of `classes`."""
        if not self.classes:
            return None
        matrix = np.zeros((len(self.classes), len(self.classes)), np.int64)
        for pair, rows in self.pairs.items():
            matrix[pair] = rows
        return matrix

    def metrics(self) -> dict[tuple[str, str | None], float]:
        """Each number by its metric and its output, which is None for the metrics of classes."""
        overall = {"accuracy": self.accuracy, "log_loss": self.log_loss}
        found: dict[tuple[str, str | None], float] = {(k, None): v for k, v in overall.items() if v is not None}
        return found | {(k, name): v for name, output in self.outputs.items() for k, v in asdict(output).items()}

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {"rows": self.rows}
        for (metric, output), value in self.metrics().items():
            place = data if output is None else data.setdefault("outputs", {}).setdefault(output, {})
            place[metric] = value if math.isfinite(value) else None
        if self.classes:
            matrix = self.confusion if len(self.classes) <= MOST_IN_MATRIX else None
            data |= {"classes": list(self.classes), "confusion": None if matrix is None else matrix.tolist()}
        return data


def score(net: Network, x: Any, y: Any) -> Score:
    """Score a model on rows `x`, whose right answers `y` are labels, or else a number for each output."""
    if not isinstance(net, Network):
        raise error("usage", f"score takes a Network, not a {type(net).__name__}", "nnspec.load reads one from a file")
    outputs, answers = np.atleast_2d(net(x)), np.atleast_2d(_read_answers(net, y))
    if len(answers) != len(outputs):
        raise error("input-size", f"x has {count(len(outputs), 'row')}, but y has {len(answers):,}")
    scoring = Scoring(net)
    scoring.add(outputs, answers)
    return scoring.result()


def target_columns(net: Network, names: Sequence[str]) -> list[Input]:
    """The columns of right answers, in the order of the outputs. Their cells are read like those of inputs."""
    outputs = [column.name for column in net.outputs]
    if net.classes:
        if len(names) != 1:
            raise error("usage", "a model with classes has one target: the column that holds each row's label")
        return [Input(names[0], categories=net.classes)]
    if len(names) == 1 < len(outputs):
        names = names[0].split(",")
    if len(names) != len(outputs):
        sizes = f"the model has {count(len(outputs), 'output')}, but --target names {count(len(names), 'column')}"
        raise error("usage", sizes, f"give --target once for each of {listing(outputs)}, in that order")
    # A target that is called like an output is that output's. The others go to the remaining outputs in order.
    named = list(map(NameIndex(names).find, outputs))
    taken = [found[0] for found in named if found]
    if len(set(taken)) < len(taken):
        return list(map(Input, names))
    others = iter(sorted(set(range(len(names))) - set(taken)))
    return [Input(names[found[0] if found else next(others)]) for found in named]


def positions_note(net: Network, targets: Sequence[Input]) -> str | None:
    """Which targets went to which outputs, if their order alone decided that."""
    pairs = zip(targets, net.outputs, strict=False)
    unnamed = [f"{quote(t.name)} for {quote(output.name)}" for t, output in pairs if fold(t.name) != fold(output.name)]
    return f"took the targets by position: {shorten(', '.join(unnamed), 300)}" if len(unnamed) > 1 else None


class Scoring:
    """Adds up blocks of finite outputs and their answers, which are the cells of `target_columns`."""

    def __init__(self, net: Network) -> None:
        self._rows = 0
        self._sums = _ClassSums(net) if net.classes else _ErrorSums(net)

    def add(self, outputs: Array, answers: Array) -> None:
        if len(outputs):
            self._rows += len(outputs)
            with np.errstate(all="ignore"):
                self._sums.add(outputs.astype(np.float64, copy=False), answers.astype(np.float64), self._rows)

    def result(self) -> Score:
        if not self._rows:
            raise error("no-rows", "there are no rows to score")
        with np.errstate(all="ignore"):
            return self._sums.result(self._rows)


class _ClassSums:
    def __init__(self, net: Network) -> None:
        self._net = net
        self._pairs: Counter[tuple[int, int]] = Counter()
        may_be_probabilities = net.winner == "largest" if len(net.outputs) > 1 else _is_one_probability(net)
        self._loss = 0.0 if may_be_probabilities else None

    def add(self, outputs: Array, answers: Array, rows: int) -> None:
        classes, true = len(self._net.classes), answers[:, 0].astype(np.int64)
        codes, counts = np.unique(true * classes + self._net.class_indices(outputs), return_counts=True)
        self._pairs.update({divmod(code, classes): n for code, n in zip(codes.tolist(), counts.tolist(), strict=True)})
        if self._loss is None:
            return
        shares = outputs if outputs.shape[1] > 1 else np.hstack([1 - outputs, outputs])
        if shares.min() < -_SUM_TOLERANCE or np.abs(shares.sum(axis=1) - 1).max() > _SUM_TOLERANCE:
            self._loss = None
        else:
            self._loss -= float(np.log(shares[np.arange(len(true)), true].clip(_EPSILON, 1 - _EPSILON)).sum())

    def result(self, rows: int) -> Score:
        right = sum(n for (true, predicted), n in self._pairs.items() if true == predicted)
        loss = None if self._loss is None else self._loss / rows
        return Score(rows, right / rows, loss, classes=self._net.classes, pairs=dict(self._pairs))


class _ErrorSums:
    def __init__(self, net: Network) -> None:
        self._names = [column.name for column in net.outputs]
        self._squares, self._absolute, self._largest, self._mean, self._spread = np.zeros((5, len(self._names)))
        self._origin: Array | None = None
        """The first answers. Measured from them, answers that never change have a spread of exactly 0."""

    def add(self, outputs: Array, answers: Array, rows: int) -> None:
        errors = np.abs(outputs - answers)
        self._squares += (errors**2).sum(axis=0)
        self._absolute += errors.sum(axis=0)
        self._largest = np.maximum(self._largest, errors.max(axis=0))
        # Chan's update of a variance, which does not cancel as a sum of squares would.
        self._origin = answers[0] if self._origin is None else self._origin
        shifted, added = answers - self._origin, len(answers)
        step = shifted.mean(axis=0) - self._mean
        self._spread += shifted.var(axis=0) * added + step**2 * (added * (rows - added) / rows)
        self._mean += step * (added / rows)

    def result(self, rows: int) -> Score:
        # As in scikit-learn, answers that never change give 1 if they are met exactly, and else 0.
        r2 = np.where(self._spread > 0, 1 - self._squares / self._spread, self._squares == 0)
        metrics = [np.sqrt(self._squares / rows), self._absolute / rows, self._largest, r2 if rows > 1 else r2 * np.nan]
        by_output = zip(self._names, np.transpose(metrics).tolist(), strict=True)
        return Score(rows, outputs={name: OutputScore(*values) for name, values in by_output})


def _is_one_probability(net: Network) -> bool:
    """Whether a single output is a sigmoid's value, or a weighted mean of several, as in an ensemble."""
    last = net.layers[-1]
    functions = [step.function for step in last.activation_of(0)]
    if net.outputs[0].has_scaling or functions != ["identity"]:
        return net.default_cutoff is not None
    sources = net.sources(len(net.layers) - 1)
    is_mean = not last.thresholds.any() and last.weights.min() >= 0 and abs(last.weights.sum() - 1) < _SUM_TOLERANCE
    return bool(is_mean and INPUTS not in sources) and all(
        chain[-1].function == "sigmoid" for source in sources for chain in net.layers[source].activation_groups()
    )


def _read_answers(net: Network, y: Any) -> Array:
    wanted = ["y"] if net.classes else [column.name for column in net.outputs]
    # The labels of a pandas series belong to its rows, unless it is one row of several answers.
    is_one_column = len(wanted) == 1 and getattr(y, "ndim", None) == 1 and hasattr(y, "index")
    given = None if is_one_column else column_names(y)
    if given is not None and len(given) == len(wanted):
        by_name = {str(name): y[name] for name in given}
        targets = target_columns(net, list(by_name))
        if note := positions_note(net, targets):
            warnings.warn(note, stacklevel=3)
        return RowReader((), targets).read(by_name)
    if given is None or (net.classes and not isinstance(y, Mapping)):
        y = y if isinstance(y, np.ndarray) else np.asarray(y, object if isinstance(y, list | tuple) else None)
        if net.classes and y.ndim == 2 and y.shape[1] > 1:
            help = "give each row's label; for one-hot rows, that is np.array(net.classes)[y.argmax(axis=1)]"
            raise error("input-size", f"y has {y.shape[1]:,} columns, but a model with classes has one target", help)
        y = y.reshape(-1, 1) if len(wanted) == 1 and y.ndim < 2 else y
    return RowReader((), target_columns(net, wanted)).read(y)
