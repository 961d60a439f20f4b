"""Following derived fields and expressions back to the fields that they read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import pairwise

from nnspec import limits
from nnspec.core.build import Builder
from nnspec.core.columns import Transform
from nnspec.diagnostics import quote
from nnspec.formats.pmml import transforms
from nnspec.formats.pmml.read import functions, values
from nnspec.formats.pmml.read.fields import NUMBER_TYPES, Field, scalar
from nnspec.formats.pmml.read.tree import Element, as_number
from nnspec.formats.pmml.read.values import MISSING, Inexpressible, Number, Result, Scalar, Sum, Table
from nnspec.program.functions import TRANSFORMS, Function

_DEEPEST = 4 * limits.NESTING  # Through expressions and the derived fields that they name, together.


def expression_of(derived: Element) -> Element:
    found = [child for child in derived.children if child.tag not in ("Value", "Interval")]
    if len(found) != 1:
        raise derived.damaged(f"needs one expression, but has {len(found)}")
    return found[0]


class Expressions:
    """`field` finds a field that is not derived, for the element that names it."""

    def __init__(self, builder: Builder, derived: dict[str, Element], field: Callable[[Element, str], Field]) -> None:
        self._builder, self._derived, self._field = builder, derived, field
        self._known: dict[str, Result] = {}
        self._waiting: set[str] = set()
        self._depth = self._work = 0

    def derive(self, derived: Element) -> Result:
        """The value of a DerivedField."""
        expression = expression_of(derived)
        value = self._evaluate(expression)
        data_type = derived.get("dataType")
        if isinstance(value, Table):
            return self._spend(value.map(lambda entry: _cast(derived, entry, data_type)))
        if isinstance(value, Number | Sum):
            if data_type not in (None, "double", "float") and not self._is_integer(expression):
                raise derived.unsupported(f"turns a number into the type {quote(data_type)}")
            return value
        return _cast(derived, value, data_type)

    def _evaluate(self, element: Element) -> Result:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise limits.exceeded("a chain of derived fields", _DEEPEST, "levels of nesting")
        outer, self._builder.refuse = self._builder.refuse, element.unsupported
        try:
            return self._spend(self._dispatch(element))
        except Inexpressible as reason:
            raise element.unsupported(str(reason)) from None
        finally:
            self._depth -= 1
            self._builder.refuse = outer

    def _dispatch(self, element: Element) -> Result:
        match element.tag:
            case "Constant":
                is_missing = element.get("missing") in ("true", "1")
                return None if is_missing else scalar(element, element.text, element.get("dataType"))
            case "FieldRef":
                return _filled(element, self._named(element), "mapMissingTo", self._type(element))
            case "NormContinuous":
                return _filled(element, _normalise(element, self._named(element)), "mapMissingTo", "double")
            case "NormDiscrete":
                return _filled(element, self._indicator(element), "mapMissingTo", "double")
            case "MapValues":
                return self._mapped(element)
            case "Apply":
                return self._apply(element)
        raise element.unsupported("feeds the network")

    def _named(self, element: Element) -> Result:
        name = element["field"]
        if name not in self._derived:
            return self._spend(self._field(element, name).value)
        if name not in self._known:
            if name in self._waiting:
                raise element.damaged("is part of its own definition")
            self._waiting.add(name)
            self._known[name] = self.derive(self._derived[name])
        return self._spend(self._known[name])

    def _indicator(self, element: Element) -> Result:
        element.choice("method", "indicator", ["indicator"])
        name, text = element["field"], element["value"]
        if name not in self._derived and (field := self._field(element, name)).categories:
            # Without a pass over all categories, for each of them.
            position, fallback = field.position(text), field.missing_position
            missing = None if fallback is None else float(fallback == position)
            return Table(name, {MISSING: missing} if position is None else {MISSING: missing, position: 1.0}, 0.0)
        value = self._named(element)
        if not isinstance(value, Table):
            raise Inexpressible("looks for one value in a field that has no categories")
        wanted = scalar(element, text, self._type(element))
        return value.map(lambda entry: None if entry is None else float(entry == wanted))

    def _mapped(self, element: Element) -> Result:
        pairs = element.all("FieldColumnPair")
        value = self._named(pairs[0]) if len(pairs) == 1 else None
        if not isinstance(value, Table):
            raise Inexpressible("looks up something other than one categorical field")
        columns = [name.rpartition(":")[2] for name in (pairs[0]["column"], element["outputColumn"])]
        key_type, data_type = self._type(pairs[0]), element.get("dataType") or "string"
        lookup: dict[Scalar, Scalar] = {}
        for row in element.all("InlineTable", "row"):
            key, result = map(row.one, columns)
            lookup.setdefault(scalar(key, key.text, key_type), scalar(result, result.text, data_type))
        lookup[None] = _setting(element, "mapMissingTo", data_type)
        default = _setting(element, "defaultValue", data_type)
        return value.map(lambda entry: lookup.get(entry, default))

    def _apply(self, element: Element) -> Result:
        arguments = element.children
        maps_missing = "mapMissingTo" in element.attributes
        if element["function"] == "if" and not maps_missing and (fallback := _fallback(arguments)):
            result = values.fill(self._evaluate(fallback[0]), _constant(self._evaluate(fallback[1])))
        elif found := spelled_transform(element, TRANSFORMS):
            transform, name = found
            result = values.transformed(self._named(Element("FieldRef", {"field": name}, element.line)), transform)
        elif box_cox := _box_cox(element):
            result = values.transformed(self._evaluate(box_cox[0]), box_cox[1])
        elif element["function"] == "/" and all(map(self._is_integer, arguments)):
            raise Inexpressible("divides integers, where evaluators disagree on the remainder")
        else:
            operands = [self._evaluate(argument) for argument in arguments]
            result = functions.apply(element["function"], operands, maps_missing)
            result = _filled(element, result, "mapMissingTo", None)
        return _filled(element, result, "defaultValue", None)

    def _type(self, element: Element) -> str | None:
        name = element["field"]
        return self._derived[name].get("dataType") if name in self._derived else self._field(element, name).data_type

    def _is_integer(self, element: Element) -> bool:
        if element.tag == "Apply":
            return element["function"] not in functions.TRANSFORMS and all(map(self._is_integer, element.children))
        if element.tag == "Constant" and element.get("dataType") is None:
            return element.text.strip().lstrip("+-").isdecimal()
        return (self._type(element) if element.tag == "FieldRef" else element.get("dataType")) == "integer"

    def _spend(self, value: Result) -> Result:
        """Fields that name each other can expand without bound, like entities."""
        self._work += sum(len(term.values) if isinstance(term, Table) else 1 for term in values.terms(value))
        if self._work > limits.XML_ITEMS:
            raise limits.exceeded("the expansion of the derived fields", limits.XML_ITEMS, "terms")
        return value


def _normalise(element: Element, value: Result) -> Result:
    points = tuple((norm.number("orig"), norm.number("norm")) for norm in element.all("LinearNorm"))
    if len(points) < 2 or any(a[0] >= b[0] for a, b in pairwise(points)):
        raise element.damaged("needs two <LinearNorm> or more, whose orig values rise")
    if element.choice("outliers", "asIs", ("asIs", "asExtremeValues")) == "asExtremeValues":
        value = values.clip(value, points[0][0], points[-1][0])
    return values.along(value, points)


def _fallback(arguments: list[Element]) -> tuple[Element, Element] | None:
    """The field and its stand-in, if these are the arguments of `if(isMissing(field), stand-in, field)`."""
    if len(arguments) != 3 or arguments[0].get("function") not in ("isMissing", "isNotMissing"):
        return None
    test, replacement, field = arguments
    if test["function"] == "isNotMissing":
        replacement, field = field, replacement
    tested = [(child.tag, child.attributes) for child in test.children]
    return (field, replacement) if field.tag == "FieldRef" and tested == [(field.tag, field.attributes)] else None


def _box_cox(element: Element) -> tuple[Element, Transform] | None:
    """The x and the transform, if this is (pow(x, c) - 1) / c."""
    constants = []
    for function in ("/", "-", "pow"):
        is_applied = element.attributes == {"function": function} and len(element.children) == 2
        if not is_applied or element.children[1].attributes != {"dataType": "double"}:
            return None
        element, constant = element.children
        constants.append(as_number(constant.text))
    divisor, one, power = constants
    return (element, Transform("box_cox", power)) if power and (divisor, one) == (power, 1) else None


def spelled_transform(element: Element, table: Mapping[str, Function]) -> tuple[Transform, str] | None:
    """The transform and the field that it reads, if the element is spelled as nnspec's writer spells that."""
    found = _plain_expression(element, transforms.DEEPEST)
    return None if found is None else transforms.recognise(table, found)


def _plain_expression(element: Element, depth: int) -> transforms.Expression | None:
    """None if an element has any further setting."""
    if element.tag == "FieldRef" and element.attributes.keys() == {"field"}:
        return transforms.FieldRef(element["field"])
    if element.tag == "Constant" and element.attributes == {"dataType": "double"}:
        return as_number(element.text)
    if element.tag != "Apply" or element.attributes.keys() != {"function"} or not depth:
        return None
    operands = [_plain_expression(child, depth - 1) for child in element.children]
    plain = tuple(operand for operand in operands if operand is not None)
    return transforms.Call(element["function"], plain) if len(plain) == len(operands) else None


def _constant(value: Result) -> Scalar:
    if isinstance(value, Number | Table | Sum):
        raise Inexpressible("replaces a missing value by another field")
    return value


def _filled(element: Element, value: Result, key: str, data_type: str | None) -> Result:
    return values.fill(value, _setting(element, key, data_type)) if key in element.attributes else value


def _setting(element: Element, key: str, data_type: str | None) -> Scalar:
    return scalar(element, element[key], data_type) if key in element.attributes else None


def _cast(derived: Element, entry: Scalar, data_type: str | None) -> Scalar:
    if isinstance(entry, str):
        return scalar(derived, entry, data_type or "string")
    if entry is not None and data_type not in (None, "boolean", *NUMBER_TYPES):
        raise derived.unsupported(f"turns a number into the type {quote(data_type)}")
    if entry is not None and data_type == "integer" and entry % 1 > 0:
        raise derived.unsupported("turns a fraction into an integer")
    return entry
