"""Reading VNN-LIB, the verifiers' file of properties. Its assertions describe the rows that must not exist.

A literal that spells a float64, such as 0.1, stands for that float, as it does in a model file. A longer one, and all
arithmetic, are taken exactly.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Context, Decimal
from fractions import Fraction
from itertools import pairwise

import numpy as np

from nnspec import limits
from nnspec.core.network import Network
from nnspec.diagnostics import NnspecError, count, error, in_file, quote
from nnspec.files import PathLike, read_source
from nnspec.program.arrays import Array
from nnspec.proofs.outcomes import Comparison

_TOKEN = re.compile(r";[^\n]*|[()\n]|[^\s();]+")
_NUMBER = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_VARIABLE = re.compile(r"([XY])_(0|[1-9][0-9]{0,8})")
_IGNORED = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "exit")
_OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<="}
_CONSTANT = ""
_LARGEST = int(sys.float_info.max)
_MOST_DIGITS = 1100
"""Enough to spell any float64 in full."""

Sum = dict[str, Fraction]
"""Each variable's coefficient, and the constant term."""


@dataclass(frozen=True, slots=True)
class _End:
    """A bound on one input."""

    column: int
    is_low: bool
    inner: float
    """The last float that meets it."""
    outer: float
    """The same, or the next float if the bound lies between the two."""


Alternatives = list[list[Comparison | _End]]
"""True if all the conditions of some list are."""


@dataclass(frozen=True, eq=False)
class Case:
    """A box of inputs, in which the outputs must never meet all the comparisons of any group."""

    low: Array
    high: Array
    groups: list[list[Comparison]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Node:
    line: int
    word: str = ""
    items: list[_Node] | None = None
    """Of a list in brackets."""


def read(path: PathLike, net: Network) -> list[Case]:
    source = read_source(path)
    with in_file(source.name):
        if len(source.data) > limits.VNNLIB_BYTES:
            raise limits.exceeded("the file", limits.VNNLIB_BYTES, "bytes")
        if source.data.startswith(b"\x1f\x8b"):
            raise error("unsupported", "this file is compressed", "unpack it first, with gunzip", line=1)
        return _Reader(net).cases(source.text())


def _commands(text: str) -> Iterator[_Node]:
    opened: list[_Node] = []
    line, words = 1, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token == ")" and opened:
            if not opened[1:]:
                yield opened[0]
            opened.pop()
        elif token[0] != ";":
            if not opened and token != "(":
                raise error("syntax", f"{quote(token)} stands outside any brackets", line=line)
            if len(opened) >= 4 * limits.NESTING:
                raise error("limit", f"brackets are nested past the limit of {4 * limits.NESTING} levels", line=line)
            if (words := words + 1) > 2 * limits.VNNLIB_TERMS:
                raise error("limit", f"the file is past the limit of {2 * limits.VNNLIB_TERMS:,} words", line=line)
            node = _Node(line, items=[]) if token == "(" else _Node(line, token)
            if opened and (siblings := opened[-1].items) is not None:
                siblings.append(node)
            if token == "(":
                opened.append(node)
    if opened:
        raise error("syntax", "this bracket is never closed", line=opened[0].line)


def _split(node: _Node, wanted: str) -> tuple[str, list[_Node]]:
    """A list's first word, and the rest."""
    if not node.items or not node.items[0].word:
        raise error("syntax", f"expected {wanted}, not {quote(node.word or '(...)')}", line=node.line)
    return node.items[0].word, node.items[1:]


def _unsupported(node: _Node, what: str, help: str | None = None) -> NnspecError:
    return error("unsupported", f"nnspec cannot prove {what}", help, line=node.line)


class _Reader:
    def __init__(self, net: Network) -> None:
        self._sizes = {"X": len(net.inputs), "Y": len(net.outputs)}
        self._declared: set[str] = set()
        self._terms = 0
        if labelled := [column.name for column in net.inputs if column.categories]:
            advice = "state it under `properties` in the model"
            raise error("unsupported", f"VNN-LIB knows only numbers, but {quote(labelled[0])} has categories", advice)

    def cases(self, text: str) -> list[Case]:
        # Most assertions hold for every case alike. Kept apart, they are not copied into each.
        common: list[Comparison | _End] = []
        alternatives: Alternatives = [[]]
        last = None
        for command in _commands(text):
            word, rest = _split(command, "a command, such as (assert ...)")
            if word == "assert" and len(rest) == 1:
                found, last = self._condition(rest[0]), command
                if len(found) == 1:
                    common += found[0]
                else:
                    alternatives = self._both(command, alternatives, found)
            elif word == "assert":
                raise error("syntax", f"assert takes one condition, not {len(rest)}", line=command.line)
            elif word in ("declare-const", "declare-fun"):
                self._declare(command, word, rest)
            elif word not in _IGNORED:
                raise _unsupported(
                    command, f"a file with {quote(word)}", "it reads VNN-LIB 1: declare-const and assert"
                )
        if last is None:
            raise error("syntax", "this file asserts nothing", line=1)
        for letter, noun in (("X", "input"), ("Y", "output")):
            if (found_size := sum(name[0] == letter for name in self._declared)) != self._sizes[letter]:
                message = f"this declares {count(found_size, noun)}, but the model has {self._sizes[letter]}"
                raise error("mismatch", message, line=1)
        self._spend(last, len(alternatives) * sum(isinstance(item, Comparison) for item in common))
        return self._by_box(last, common, alternatives)

    def _by_box(self, node: _Node, common: Sequence[Comparison | _End], alternatives: Alternatives) -> list[Case]:
        whole = _narrowed(np.tile([[-np.inf], [np.inf]], (2, 1, self._sizes["X"])), common)
        shared = [item for item in common if isinstance(item, Comparison)]
        cases: dict[frozenset[_End], Case] = {}
        for items in alternatives:
            ends = frozenset(item for item in items if isinstance(item, _End))
            if ends not in cases:
                self._spend(node, self._sizes["X"] // 8)
                (low, high), (outer_low, outer_high) = _narrowed(whole.copy(), items)
                if (low > high).any() and (outer_low <= outer_high).all():
                    name = f"X_{(low > high).argmax()}"
                    raise _unsupported(node, f"bounds on {name} with no float64 between them", "give fewer digits")
                cases[ends] = Case(low, high)
            cases[ends].groups.append(shared + [item for item in items if isinstance(item, Comparison)])
        return [case for case in cases.values() if (case.low <= case.high).all()]

    def _declare(self, command: _Node, word: str, rest: list[_Node]) -> None:
        if word == "declare-fun" and len(rest) == 3 and rest[1].items == []:
            rest = rest[::2]
        if len(rest) != 2 or not rest[0].word or not rest[1].word:
            raise error("syntax", "write this as (declare-const X_0 Real)", line=command.line)
        name, match = rest[0].word, _VARIABLE.fullmatch(rest[0].word)
        if not match or rest[1].word != "Real":
            advice = "declare the inputs X_0, X_1, ... and the outputs Y_0, Y_1, ... as Real"
            raise _unsupported(command, f"a file with the {quote(rest[1].word)} {quote(name)}", advice)
        if name in self._declared:
            raise error("duplicate-name", f"{name} is declared twice", line=command.line)
        if int(match[2]) >= (size := self._sizes[match[1]]):
            has = count(size, "input" if match[1] == "X" else "output")
            raise error("mismatch", f"this declares {name}, but the model has {has}", line=command.line)
        self._declared.add(name)

    def _condition(self, node: _Node, negated: bool = False) -> Alternatives:
        if node.word in ("true", "false"):
            return [[]] if (node.word == "true") != negated else []
        word, rest = _split(node, "a condition, such as (<= Y_0 1.5)")
        if word == "not" and len(rest) == 1:
            return self._condition(rest[0], not negated)
        if word in ("and", "or") and rest:
            parts, needs_all = [self._condition(item, negated) for item in rest], (word == "and") != negated
        elif word in (*_OPPOSITES, "=") and len(rest) > 1:
            symbols = [_OPPOSITES[s] if negated else s for s in (("<=", ">=") if word == "=" else (word,))]
            sides = pairwise(map(self._sum, rest))
            parts, needs_all = [self._compare(node, *pair, s) for pair in sides for s in symbols], not negated
        elif word in ("not", "and", "or", "=", *_OPPOSITES):
            raise error("syntax", f"{word} cannot take {count(len(rest), 'argument')}", line=node.line)
        else:
            raise _unsupported(node, f"a condition with {quote(word)}", "it knows and, or, not, <=, <, >=, > and =")
        if not needs_all:
            return [items for part in parts for items in part]
        result: Alternatives = [[item for part in parts if len(part) == 1 for item in part[0]]]
        for part in (part for part in parts if len(part) != 1):
            result = self._both(node, result, part)
        return result

    def _both(self, node: _Node, first: Alternatives, second: Alternatives) -> Alternatives:
        if first == [[]]:
            return second
        sizes = sum(map(len, first)) * len(second) + sum(map(len, second)) * len(first)
        self._spend(node, sizes + len(first) * len(second))
        return [one + other for one in first for other in second]

    def _spend(self, node: _Node, terms: int) -> None:
        self._terms += terms
        if self._terms > limits.VNNLIB_TERMS:
            message = f"multiplied out, this is past the limit of {limits.VNNLIB_TERMS:,} comparisons"
            raise error("limit", message, line=node.line)

    def _compare(self, node: _Node, left: Sum, right: Sum, symbol: str) -> Alternatives:
        larger, smaller = (left, right) if symbol[0] == ">" else (right, left)
        terms, strict = _added(node, [larger, _scaled(node, smaller, -1)]), len(symbol) == 1
        limit = -terms.pop(_CONSTANT, Fraction())
        terms = {name: weight for name, weight in terms.items() if weight}
        if not terms:
            return [[]] if limit < 0 or (limit == 0 and not strict) else []
        if all(name[0] == "Y" for name in terms):
            return [[_on_outputs(node, terms, limit, strict)]]
        if len(terms) > 1:
            raise _unsupported(node, "a comparison of an input with another variable", "bound each input by numbers")
        ((name, weight),) = terms.items()
        return [[_on_input(node, int(name[2:]), weight > 0, limit / weight, strict)]]

    def _sum(self, node: _Node) -> Sum:
        if node.word in self._declared:
            return {node.word: Fraction(1)}
        if _NUMBER.fullmatch(node.word):
            return {_CONSTANT: _number(node)}
        if node.word:
            raise error("unknown-name", f"{quote(node.word)} is no number, and no declared variable", line=node.line)
        word, rest = _split(node, "a number, a variable or a sum")
        if word not in ("+", "-", "*", "/") or not rest:
            raise _unsupported(node, f"a term with {quote(word)}", "it knows sums of variables times numbers")
        first, *others = map(self._sum, rest)
        if word == "+":
            return _added(node, [first, *others])
        if word == "-":
            negated = [_scaled(node, term, -1) for term in others or [first]]
            return _added(node, [first, *negated]) if others else negated[0]
        for other in others:
            first, other = (other, first) if word == "*" and first.keys() == {_CONSTANT} else (first, other)
            if other.keys() != {_CONSTANT} or (word == "/" and not other[_CONSTANT]):
                raise _unsupported(node, "a product of variables, or a division by one or by 0")
            self._spend(node, len(first))
            first = _scaled(node, first, other[_CONSTANT] if word == "*" else 1 / other[_CONSTANT])
        return first


def _number(node: _Node) -> Fraction:
    nearest, mantissa = float(node.word), node.word.lower().partition("e")[0]
    digits = len(mantissa.replace(".", "").strip("+-0"))
    if not digits:
        return Fraction()
    if not nearest or math.isinf(nearest):
        raise error("not-finite", f"{quote(node.word)} is outside the range of float64", line=node.line)
    if len(node.word) > _MOST_DIGITS:
        raise error("limit", f"a number here is past the limit of {_MOST_DIGITS:,} digits", line=node.line)
    written = Decimal(node.word)
    spells_float = written in (Decimal(repr(nearest)), Context(digits).create_decimal_from_float(nearest))
    return Fraction(nearest if spells_float else written)


def _checked(node: _Node, number: Fraction) -> Fraction:
    """Without a limit, exact numbers could grow with every operation."""
    if abs(number.numerator) > _LARGEST * number.denominator:
        raise error("not-finite", "a number here is too large for float64", line=node.line)
    if number.denominator.bit_length() > 8 * _MOST_DIGITS:
        raise error("limit", f"a number here is past the limit of {_MOST_DIGITS:,} digits", line=node.line)
    return number


def _added(node: _Node, parts: Sequence[Sum]) -> Sum:
    total: Sum = {}
    for part in parts:
        for name, weight in part.items():
            total[name] = _checked(node, total[name] + weight) if name in total else weight
    return total


def _scaled(node: _Node, terms: Sum, factor: Fraction | int) -> Sum:
    return {name: _checked(node, weight * factor) for name, weight in terms.items()}


def _on_outputs(node: _Node, terms: Sum, limit: Fraction, strict: bool) -> Comparison:
    """Weights must be floats, so Y_0 / 3 >= 1 becomes Y_0 >= 3. A limit that is no float is in doubt by one."""
    if any(float(weight) != weight for weight in terms.values()):
        factor = Fraction(1)
        for weight in terms.values():
            factor *= (weight * factor).denominator
            _checked(node, 1 / factor)
        factor /= math.gcd(*[int(weight * factor) for weight in terms.values()])
        terms, limit = _scaled(node, terms, factor), _checked(node, limit * factor)
    if any(float(weight) != weight for weight in terms.values()):
        raise _unsupported(node, "a sum with weights that float64 cannot hold", "give each as one short number")
    weights = tuple(sorted((int(name[2:]), float(weight)) for name, weight in terms.items()))
    return Comparison(weights, float(limit), strict, doubt=0.0 if float(limit) == limit else math.ulp(float(limit)))


def _on_input(node: _Node, column: int, is_low: bool, bound: Fraction, strict: bool) -> _End:
    nearest, inwards = float(_checked(node, bound)), math.inf if is_low else -math.inf
    if nearest == bound:
        inner = outer = math.nextafter(nearest, inwards) if strict else nearest
    else:
        inner = nearest if (nearest > bound) == is_low else math.nextafter(nearest, inwards)
        outer = math.nextafter(inner, -inwards)
    if math.isinf(inner):
        raise error("not-finite", "a number here is too large for float64", line=node.line)
    return _End(column, is_low, inner, outer)


def _narrowed(boxes: Array, items: Sequence[Comparison | _End]) -> Array:
    """`boxes` has the inner lows and highs, and the outer ones."""
    for end in items:
        if isinstance(end, _End):
            side, tighter = (0, np.maximum) if end.is_low else (1, np.minimum)
            boxes[:, side, end.column] = tighter(boxes[:, side, end.column], (end.inner, end.outer))
    return boxes
