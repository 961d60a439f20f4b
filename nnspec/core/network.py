"""The immutable network that every reader builds and everything else consumes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from nnspec import limits
from nnspec.core import names
from nnspec.core.activations import ChainLike
from nnspec.core.arguments import changed, checked, plain_metadata, plain_number
from nnspec.core.checks import rules
from nnspec.core.columns import Example, Input, Label, Output, plain_labels
from nnspec.core.definition import Definition, Precision, Winner, input_width
from nnspec.core.example_table import plain_examples
from nnspec.core.keys import DEFAULT_TOLERANCE, KEYS, same
from nnspec.core.layer import Layer
from nnspec.core.lowering import lower
from nnspec.core.properties import Property
from nnspec.core.rows.reader import RowReader
from nnspec.diagnostics import Diagnostic, NnspecError, count, error, quote
from nnspec.engine.evaluator import Evaluator, LayerTrace
from nnspec.engine.gradient import gradients
from nnspec.program.arrays import Array, all_finite, frozen_array, to_float32
from nnspec.program.operations import Program

_ARGUMENTS = [key for key in KEYS["model"] if key.name not in ("nnspec", "topology")]


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Network(Definition):
    """A feed-forward network with its columns and examples. Call it on a row, or on many.

    The constructor fills in default names, rounds to `precision`, and raises `NnspecError` for whatever a model file
    would be rejected for. Only a reader that runs the rules itself passes `check=False`.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        *,
        inputs: Sequence[Input | str] | None = None,
        outputs: Sequence[Output | str] = (),
        classes: Sequence[Label] = (),
        cutoff: float | None = None,
        winner: Winner = "largest",
        name: str | None = None,
        description: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        precision: Precision = "float64",
        tolerance: float = DEFAULT_TOLERANCE,
        examples: Sequence[Example] = (),
        properties: Sequence[Property | Mapping[str, Any]] = (),
        check: bool = True,
    ) -> None:
        layers = _list_of(Layer, layers, "layers")
        if not layers:
            raise error("layer-count", "a network needs at least one layer")
        limits.check_network(len(layers), sum(layer.weights.size + layer.size for layer in layers))
        if sum(len(layer.sources) for layer in layers) > limits.SOURCES:
            raise limits.exceeded("the network", limits.SOURCES, "sources")
        if precision == "float32":
            layers = [a.replace(weights=to_float32(a.weights), thresholds=to_float32(a.thresholds)) for a in layers]
        labels = checked(classes, "`classes`", "a list of labels", plain_labels)
        ends = _list_of(Output, outputs, "outputs")
        named = names.name_layers(layers, ends, labels)
        columns = names.name_inputs(
            None if inputs is None else _list_of(Input, inputs, "inputs"), input_width(named[0])
        )
        vars(self).update(
            layers=named,
            inputs=columns,
            outputs=names.name_outputs(ends, named[-1].names),
            classes=labels,
            winner=winner,
            name=name,
            description=description,
            _metadata=plain_metadata(checked(metadata or {}, "`metadata`", "a mapping", dict)),
            precision=precision,
            tolerance=checked(tolerance, "`tolerance`", "a number", plain_number),
            examples=plain_examples(examples, columns, named[-1].size, check),
            properties=_plain_properties(properties, columns),
        )
        given = None if cutoff is None else checked(cutoff, "`cutoff`", "a number", plain_number)
        vars(self)["cutoff"] = self.default_cutoff if given is None else given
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

    def replace(self, **changes: Any) -> Network:
        """A checked copy with some of the constructor's arguments changed."""
        return Network(**changed(self._settings() | {"check": True}, changes))

    def __call__(self, x: Any, dtype: DTypeLike = "float64") -> Array:
        """Evaluate one row to (outputs,), or many to (rows, outputs). Data frames and mappings go by column name."""
        cells = self.reader.unchecked(x)
        evaluator = self._float64 if dtype == "float64" else self.evaluator(dtype)
        outputs, surely_finite = evaluator.run_and_screen(cells)
        if not surely_finite:
            self.reader.check(cells)
            self._require_finite(cells, outputs)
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
        if self.cutoff is not None:
            return np.asarray(outputs[..., 0] > np.float64(self.cutoff), np.intp)
        return np.asarray(outputs.argmax(axis=-1) if self.winner == "largest" else outputs.argmin(axis=-1), np.intp)

    def trace(self, x: Any) -> list[LayerTrace]:
        """Every layer's sums and values. The last layer's are those before output scaling."""
        cells = self.reader.read(x)
        outputs, layers = self._float64.trace(cells)
        self._require_finite(cells, outputs)
        return layers

    def gradient(self, x: Any) -> Array:
        """How each output changes with each raw input: (outputs, inputs) for one row, or that for each of many."""
        cells = self.reader.read(x)
        self._require_finite(cells, self._float64.run(cells))
        slopes = gradients(self.program, np.atleast_2d(cells))
        if not all_finite(slopes):
            row, output, column = np.argwhere(~np.isfinite(slopes))[0]
            pair = f"{quote(self.outputs[output].name)} with {quote(self.inputs[column].name)}"
            raise error("non-finite-output", f"row {row + 1}: the slope of {pair} is {slopes[row, output, column]}")
        return slopes if cells.ndim == 2 else slopes[0]

    def why_not_finite(self, cells: Array) -> Diagnostic:
        """Why one row of checked cells has an output that is not finite. The caller says where the row is."""
        outputs, layers = self._float64.trace(cells)
        index = int(np.isfinite(outputs).argmin())
        output, value = self.outputs[index], outputs[index]
        with np.errstate(all="ignore"):
            scaled = output.to_raw(layers[-1].values[index])
        if output.transform and np.isnan(value) and np.isfinite(scaled):
            never = f"its transform {output.transform} never gives {scaled}"
            message = f"the output {quote(output.name)} has no value, as {never}"
        else:
            message = f"the output {quote(output.name)} is {'too large for float32' if np.isfinite(value) else value}"
        return Diagnostic("non-finite-output", message)

    @cached_property
    def program(self) -> Program:
        """What the network computes, from cells to raw outputs."""
        return lower(self)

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
        return Evaluator(self.program, [(layer.name, layer.names) for layer in self.layers], np.float64)

    @cached_property
    def _float32(self) -> Evaluator:
        return Evaluator(self.program, [(layer.name, layer.names) for layer in self.layers], np.float32)

    def _require_finite(self, cells: Array, outputs: Array) -> None:
        if not all_finite(outputs):
            row = int(np.isfinite(outputs).argmin()) // len(self.outputs)
            cause = self.why_not_finite(np.atleast_2d(cells)[row])
            raise error(cause.code, f"row {row + 1}: {cause.message}")

    def _settings(self) -> dict[str, Any]:
        return {key.name: key.given(self) if key.setting else key.value(self) for key in _ARGUMENTS}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and all(same(key.value(self), key.value(other)) for key in _ARGUMENTS)

    def __hash__(self) -> int:
        return hash((self.name, self.layers))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Network, **self._settings(), check=False), ()

    def _repr_svg_(self) -> str:
        """What a notebook shows. Drawing belongs to a higher layer, which is loaded only now."""
        return str(import_module("nnspec.review.show.picture").draw(self))

    def __repr__(self) -> str:
        return f"<Network {self.name + ' ' if self.name else ''}{'-'.join(map(str, self.topology))}>"


def _list_of(kind: type, items: Any, key: str) -> list[Any]:
    """Where a column is wanted, its name will do."""
    if isinstance(items, Iterable) and not isinstance(items, str | Mapping):
        found = [kind(item) if isinstance(item, str) and kind in (Input, Output) else item for item in items]
        if all(isinstance(item, kind) for item in found):
            return found
    raise error("wrong-type", f"`{key}` must be a list of {kind.__name__}, not {quote(items)}")


def _plain_properties(properties: Any, inputs: Sequence[Input]) -> tuple[Property, ...]:
    given = checked(properties, "`properties`", "a list", list)
    claims = _list_of(Property, [Property.from_data(p) if isinstance(p, Mapping) else p for p in given], "properties")
    by_name = {column.name: column for column in inputs} if claims else {}
    return tuple(claim.for_inputs(by_name) for claim in claims)
