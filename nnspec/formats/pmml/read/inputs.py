"""From PMML's input neurons, each any expression, to the builder's values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from nnspec.core.build import Builder, Value
from nnspec.core.columns import Label
from nnspec.diagnostics import listing, quote
from nnspec.formats.pmml.read.expressions import Expressions
from nnspec.formats.pmml.read.fields import Field
from nnspec.formats.pmml.read.tree import Element, by_name
from nnspec.formats.pmml.read.values import MISSING, Inexpressible, Number, Result, Table, numeric, terms


def read_inputs(
    builder: Builder, root: Element, data: dict[str, Element], derived: dict[str, Element], notes: list[str]
) -> Value:
    """A value for each NeuralInput."""
    model = root.one("NeuralNetwork")
    mining = by_name(model.one("MiningSchema").children)
    active = [name for name in data if name in mining and mining[name].get("usageType") in (None, "active")]
    columns = {name: builder.inputs([name]) for name in active}
    compared: dict[str, list[str]] = {}
    for name, text in _comparisons(root):
        compared.setdefault(name, []).append(text)
    fields: dict[str, Field] = {}

    def field(element: Element, name: str) -> Field:
        if name not in columns:
            raise element.damaged("names neither an active field of the <MiningSchema> nor a derived one")
        if name not in fields:
            fields[name] = Field(builder, columns[name], data[name], mining[name], compared.get(name, []))
        return fields[name]

    expressions = Expressions(builder, derived, field)
    neurons = {neuron: expressions.derive(neuron.one("DerivedField")) for neuron in model.members("NeuralInput")}
    uses = Counter(term.field for result in neurons.values() for term in terms(result))
    if not uses:
        raise model.damaged("reads no field")
    tables: dict[str, list[tuple[Element, Table]]] = {}
    for neuron, result in neurons.items():
        for term in terms(result):
            if isinstance(term, Table):
                tables.setdefault(term.field, []).append((neuron, term))
    indicators, unknown = {}, {}
    for name, own in tables.items():
        missing = _stand_in(fields[name], own)
        unknown[name] = fields[name].unknown(missing)
        column = builder.fill_missing(columns[name], [missing])
        indicators[name] = builder.one_hot(column, list(fields[name].categories), unknown[name])

    findings = {"left out {}, which the network never reads": [name for name in active if name not in fields]}
    for name in filter(fields.__contains__, active):
        for text in fields[name].differences(unknown.get(name) is not None):
            findings.setdefault(text, []).append(name)
    notes += [text.format(listing(names)) for text, names in findings.items() if names]
    return builder.concatenate([_neuron(builder, *pair, uses, indicators) for pair in neurons.items()])


def _neuron(
    builder: Builder, neuron: Element, result: Result, uses: Counter[str], indicators: dict[str, Value]
) -> Value:
    """The weighted sum of columns and indicators that an input neuron is."""
    if not terms(result):
        return builder.constant([_number(neuron, result)])
    values, weights, constant = [], [], 0.0
    for term in terms(result):
        if isinstance(term, Number) and uses[term.field] == 1 and term.gain:
            values.append(term.whole)
            weights.append(1.0)
        elif isinstance(term, Number):
            # The builder must know of a factor of 0, to see that the stand-in for a missing cell does not matter.
            values.append(term.value if term.gain or term.may_be_missing else builder.affine(term.value, 0.0))
            weights.append(term.gain)
            constant += term.shift
        else:
            # The default needs a number only if some category takes it.
            base = _number(neuron, term.default) if len(term.values) <= len(indicators[term.field]) else 0.0
            entries = {key: _number(neuron, entry) - base for key, entry in term.values.items() if key != MISSING}
            values.append(indicators[term.field][list(entries) or [0]])
            weights += entries.values() or [0.0]
            constant += base
    if weights == [1.0] and not constant:
        return values[0]
    return builder.linear(builder.concatenate(values), [weights], [constant])


def _stand_in(field: Field, uses: list[tuple[Element, Table]]) -> Label | None:
    """The category that gives every neuron what PMML gives it for a missing cell."""
    fitting = set(field.categories.values())
    results = [table.values[MISSING] for _, table in uses]
    if field.rejects_missing or any(result is None or result != result for result in results):
        return None
    for (_, table), result in zip(uses, results, strict=True):
        if table.default == result:
            fitting.difference_update(key for key, entry in table.values.items() if entry != result)
        else:
            fitting.intersection_update([key for key, entry in table.values.items() if entry == result])
    if not fitting:
        reason = f"treats a missing {quote(field.name)} unlike any of its values"
        raise uses[0][0].unsupported(f"{reason} (mapMissingTo or missingValueReplacement)")
    return list(field.categories)[field.missing_position if field.missing_position in fitting else min(fitting)]


def _comparisons(element: Element) -> Iterator[tuple[str, str]]:
    """The values that expressions look for, by field. They stand in for a list that the field may lack."""
    if element.tag == "NormDiscrete":
        yield element["field"], element["value"]
    elif element.tag == "MapValues":
        for pair in element.all("FieldColumnPair")[:1]:
            for cell in element.all("InlineTable", "row", pair["column"].rpartition(":")[2]):
                yield pair["field"], cell.text
    elif element.tag != "NeuralLayer":
        for child in element.children:
            yield from _comparisons(child)


def _number(neuron: Element, result: Result) -> float:
    try:
        return numeric(result)
    except Inexpressible:
        raise neuron.unsupported("gets text or a missing value for some valid input") from None
