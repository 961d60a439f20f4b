"""The immutable network that every reader builds and everything else consumes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from nnspec import limits
from nnspec.core import names
from nnspec.core.activations import ChainLike
from nnspec.core.checks import rules
from nnspec.core.columns import Example, Input, Label, Output, all_floats, plain_label
from nnspec.core.evaluator import Evaluator, LayerTrace, require_finite
from nnspec.core.layer import Layer
from nnspec.core.rows.reader import RowReader
from nnspec.diagnostics import NnspecError, count, error
from nnspec.program.arrays import Array, frozen_array, to_float32

Precision = Literal["float64", "float32"]
DEFAULT_TOLERANCE = 1e-7
_SETTINGS = (
    "layers", "inputs", "outputs", "classes", "cutoff",
    "name", "description", "metadata", "precision", "tolerance", "examples",
)  # fmt: skip


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Network:
    """A feed-forward network with its columns and examples. Call it on a row, or on many.

    The constructor fills in default names, rounds to `precision`, and raises `NnspecError` for whatever a model file
    would be rejected for. Only a reader that runs the rules itself passes `check=False`.
    """

    layers: tuple[Layer, ...]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    classes: tuple[Label, ...]
    cutoff: float | None
    """The cutoff in force, default included, for a single output with two classes."""
    name: str | None
    description: str | None
    precision: Precision
    tolerance: float
    examples: tuple[Example, ...]
    _metadata: dict[str, Any]

    def __init__(
        self,
        layers: Sequence[Layer],
        *,
        inputs: Sequence[Input] | None = None,
        outputs: Sequence[Output] = (),
        classes: Sequence[Label] = (),
        cutoff: float | None = None,
        name: str | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        precision: Precision = "float64",
        tolerance: float = DEFAULT_TOLERANCE,
        examples: Sequence[Example] = (),
        check: bool = True,
    ) -> None:
        if not layers:
            raise error("layer-count", "a network needs at least one layer")
        limits.check_network(len(layers), sum(layer.weights.size + layer.size for layer in layers))
        if precision == "float32":
            layers = [a.replace(weights=to_float32(a.weights), thresholds=to_float32(a.thresholds)) for a in layers]
        labels = tuple(map(plain_label, classes))
        named = names.name_layers(layers, outputs, labels)
        columns = names.name_inputs(inputs, named[0].inputs)
        vars(self).update(
            layers=named,
            inputs=columns,
            outputs=names.name_outputs(outputs, named[-1].names),
            classes=labels,
            name=name,
            description=description,
            _metadata=deepcopy(dict(metadata or {})),
            precision=precision,
            tolerance=float(tolerance),
            examples=tuple(_plain_examples(examples, columns)),
        )
        vars(self)["cutoff"] = self.default_cutoff if cutoff is None else float(cutoff)
        if check and (faults := list(rules.faults(self))):
            raise NnspecError(fault.diagnostic() for fault in faults[: limits.DIAGNOSTICS])

    @classmethod
    def from_matrices(cls, matrices: Sequence[ArrayLike], activations: Sequence[ChainLike], **settings: Any) -> Network:
        """Build from textbook matrices: (inputs + 1, neurons), with the thresholds in the last row.

        `activations[i]` applies to the sums that matrix i produces. `settings` go to the constructor.
        """
        if isinstance(activations, str) or len(matrices) != len(activations):
            raise error("layer-count", f"give a list of {count(len(matrices), 'activation')}, one for each matrix")
        arrays = [frozen_array(matrix, 2, f"matrix {index}") for index, matrix in enumerate(matrices)]
        if any(len(array) < 2 for array in arrays):
            raise error("weight-count", "a matrix needs a row for each input, and a last row of thresholds")
        return cls([Layer(a[:-1].T, a[-1], spec) for a, spec in zip(arrays, activations, strict=True)], **settings)

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy, so that the network stays as it is."""
        return deepcopy(self._metadata)

    @property
    def topology(self) -> tuple[int, ...]:
        return (self.layers[0].inputs, *(layer.size for layer in self.layers))

    @property
    def parameter_count(self) -> int:
        return sum(layer.weights.size + layer.size for layer in self.layers)

    @property
    def default_cutoff(self) -> float | None:
        last = self.layers[-1]
        if len(self.classes) == 2 and last.size == 1 and not self.outputs[0].is_scaled:
            return 0.5 if last.activation_of(0)[-1].function == "sigmoid" else None
        return None

    def source_names(self, layer: int) -> Sequence[str]:
        """What each weight of a layer reads: a neuron of the layer before, an input, or `input=category`."""
        if layer:
            return self.layers[layer - 1].names
        return [name for c in self.inputs for name in [f"{c.name}={label}" for label in c.categories] or [c.name]]

    def replace(self, **changes: Any) -> Network:
        """A checked copy with some of the constructor's arguments changed."""
        return Network(**self._settings() | changes)

    def __call__(self, x: Any, dtype: DTypeLike = "float64") -> Array:
        """Evaluate one row to (outputs,), or many to (rows, outputs). Data frames and mappings go by column name."""
        cells = self.reader.unchecked(x)
        evaluator = self._float64 if dtype == "float64" else self.evaluator(dtype)
        outputs, surely_finite = evaluator.run_and_screen(cells)
        if not surely_finite:
            self.reader.check(cells)
            require_finite(outputs, self.outputs)
        return outputs

    def classify(self, x: Any, dtype: DTypeLike = "float64") -> Any:
        """The class of one row, or an array with the class of each row."""
        if not self.classes:
            raise error("usage", "this model has no classes", "add `classes` to it, or call it for its outputs")
        labels = np.array(self.classes, dtype=object if len(set(map(type, self.classes))) > 1 else None)
        winners = self.class_indices(self(x, dtype))
        return labels[winners] if winners.ndim else self.classes[winners]

    def class_indices(self, outputs: Array) -> NDArray[np.intp]:
        """The position in `classes` of the winner, for each row of outputs."""
        won = outputs.argmax(axis=-1) if self.cutoff is None else outputs[..., 0] > np.float64(self.cutoff)
        return np.asarray(won, np.intp)

    def trace(self, x: Any) -> list[LayerTrace]:
        """Every layer's sums and values. The last layer's are those before output scaling."""
        outputs, layers = self._float64.trace(self.reader.read(x))
        require_finite(outputs, self.outputs)
        return layers

    @cached_property
    def reader(self) -> RowReader:
        """Turns callers' rows into checked cells."""
        return RowReader(self.inputs)

    def evaluator(self, dtype: DTypeLike = "float64") -> Evaluator:
        """Turns checked cells into outputs, which may still be infinite or NaN."""
        if dtype in ("float32", np.float32):
            return self._float32
        if dtype in ("float64", np.float64, float):
            return self._float64
        raise error("usage", f"dtype is float64 or float32, not {dtype}")

    @cached_property
    def _float64(self) -> Evaluator:
        return Evaluator(self.inputs, self.layers, self.outputs, np.float64)

    @cached_property
    def _float32(self) -> Evaluator:
        return Evaluator(self.inputs, self.layers, self.outputs, np.float32)

    def _settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _SETTINGS}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash((self.name, self.layers))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Network, **self._settings(), check=False), ()

    def __repr__(self) -> str:
        return f"<Network {self.name + ' ' if self.name else ''}{'-'.join(map(str, self.topology))}>"


def _plain_examples(examples: Sequence[Example], inputs: Sequence[Input]) -> Iterator[Example]:
    numeric = len(examples) and not any(column.categories for column in inputs)
    for example in examples:
        cells = tuple(example.input)
        if len(cells) == len(inputs) and not (numeric and all_floats(cells)):
            cells = tuple(map(Input.plain_cell, inputs, cells))
        yield Example(cells, None if example.output is None else tuple(map(float, example.output)))
