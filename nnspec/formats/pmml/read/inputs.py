"""From PMML's input neurons, each any expression, to input columns and the weights that read them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from nnspec import limits
from nnspec.core.columns import Input, Label
from nnspec.diagnostics import quote
from nnspec.formats.pmml.read.fields import Field
from nnspec.formats.pmml.read.tree import Element
from nnspec.formats.pmml.read.values import MISSING, Curve, Inexpressible, Scalar, Table, Value, numeric, terms
from nnspec.program.arrays import Array


@dataclass
class Wiring:
    """Each of PMML's input neurons as a sum over ours, plus a constant."""

    constants: list[float]
    columns: list[Input] = field(default_factory=list)
    links: list[tuple[int, int, float]] = field(default_factory=list)
    """Their neuron, our neuron, and the factor."""
    width: int = 0

    @property
    def changes_numbers(self) -> bool:
        targets = {ours for _, ours, _ in self.links}
        return any(self.constants) or len(targets) < len(self.links) or any(link[2] != 1 for link in self.links)

    def rewire(self, weights: Array, bias: Array) -> tuple[Array, Array]:
        """The first layer's numbers, for our input neurons."""
        limits.check_network(1, len(weights) * max(self.width, len(self.links)))
        theirs, ours, factors = (np.array(part) for part in zip(*self.links, strict=True))
        result = np.zeros((self.width, len(weights)))
        result[ours] = -0.0  # Adding to this changes no number, not even -0.0.
        np.add.at(result, ours, weights.T[theirs] * factors[:, None])
        return result.T, bias + (weights * self.constants).sum(axis=1) if any(self.constants) else bias


@dataclass(frozen=True)
class _Use:
    neuron: int
    element: Element


def wire(neurons: list[tuple[Element, Value]], fields: list[Field]) -> Wiring:
    """`fields` are those that the neurons read, in the order that the columns take."""
    wiring = Wiring([0.0] * len(neurons))
    curves: dict[str, list[tuple[_Use, Curve]]] = {}
    tables: dict[str, list[tuple[_Use, Table]]] = {}
    for index, (element, value) in enumerate(neurons):
        use = _Use(index, element)
        if not terms(value):
            wiring.constants[index] = _number(use, value)
        for term in terms(value):
            if isinstance(term, Curve):
                curves.setdefault(term.column.name, []).append((use, term))
            else:
                tables.setdefault(term.field, []).append((use, term))
    for source in fields:
        if source.name in curves:
            wiring.columns.append(_numeric_column(source, curves[source.name], wiring))
        elif source.name in tables:
            wiring.columns.append(_categorical_column(source, tables[source.name], wiring))
        else:
            continue
        wiring.width += wiring.columns[-1].width
    return wiring


def _numeric_column(source: Field, uses: list[tuple[_Use, Curve]], wiring: Wiring) -> Input:
    if len(uses) == 1:
        uses = [(uses[0][0], uses[0][1].absorbed())]
    column = uses[0][1].column
    for use, curve in uses:
        other = curve.column
        if (other.clip, other.points) != (column.clip, column.points):
            raise use.element.unsupported(f"clips or bends {quote(source.name)} in a second way")
        if other.scale == 0:
            raise use.element.unsupported(f"scales {quote(source.name)} past the range of numbers")
        wiring.links.append((use.neuron, wiring.width, curve.gain * (column.scale / other.scale)))
        wiring.constants[use.neuron] += curve.shift + curve.gain * (column.offset - other.offset) / other.scale
    results = [curve.missing for _, curve in uses if curve.missing is not None and not math.isnan(curve.missing)]
    if len(results) < len(uses):
        return column
    # Our stand-in is a raw value, so it must give every neuron what PMML gives it for a missing one.
    candidates = [] if source.replacement is None else [float(source.replacement)]
    candidates += [curve.raw(result) for (_, curve), result in zip(uses, results, strict=True) if curve.gain][:1]
    for raw in [*candidates, 0.0]:
        pairs = ((curve.at(raw), result) for (_, curve), result in zip(uses, results, strict=True))
        if all(math.isclose(got, want, rel_tol=1e-12, abs_tol=1e-12) for got, want in pairs):
            return replace(column, missing=raw)
    raise uses[0][0].element.unsupported(_unmatched(source))


def _categorical_column(source: Field, uses: list[tuple[_Use, Table]], wiring: Wiring) -> Input:
    labels = list(source.categories)
    for use, table in uses:
        # The default needs a number only if some category takes it.
        base = _number(use, table.default) if len(table.values) <= len(labels) else 0.0
        wiring.constants[use.neuron] += base
        for position, entry in table.values.items():
            if position != MISSING:
                wiring.links.append((use.neuron, wiring.width + position, _number(use, entry) - base))
    if all(table.values.keys() == {MISSING} for _, table in uses):
        wiring.links.append((uses[0][0].neuron, wiring.width, 0.0))
    return Input(source.name, categories=tuple(labels), missing=_stand_in(source, uses, labels))


def _stand_in(source: Field, uses: list[tuple[_Use, Table]], labels: list[Label]) -> Label | None:
    """The category that gives every neuron what PMML gives it for a missing cell."""
    fitting = set(range(len(labels)))
    results = [table.values[MISSING] for _, table in uses]
    if any(result is None or result != result for result in results):
        return None
    for (_, table), result in zip(uses, results, strict=True):
        if table.default == result:
            fitting.difference_update(key for key, entry in table.values.items() if entry != result)
        else:
            fitting.intersection_update([key for key, entry in table.values.items() if entry == result])
    if not fitting:
        raise uses[0][0].element.unsupported(_unmatched(source))
    return labels[source.missing_position if source.missing_position in fitting else min(fitting)]


def _unmatched(source: Field) -> str:
    return f"treats a missing {quote(source.name)} unlike any of its values (mapMissingTo or missingValueReplacement)"


def _number(use: _Use, value: Value | Scalar) -> float:
    try:
        return numeric(value)
    except Inexpressible:
        raise use.element.unsupported("gets text or a missing value for some valid input") from None
