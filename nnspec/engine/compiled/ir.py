"""Writing LLVM's text form.

A `Value` is an expression that has not been written yet. A `Routine` writes it where a statement first needs it, and
again in each later loop, so one expression can serve a sum over a layer and the pass after it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Type(NamedTuple):
    element: str
    lanes: int = 0
    """0 for a single number, else the length of a vector."""

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    @property
    def is_real(self) -> bool:
        return self.element in ("double", "float")

    @property
    def bits(self) -> int:
        return {"double": 64, "float": 32, "ptr": 64}.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """As the names of LLVM's built-in functions spell it."""
        return (f"v{self.lanes}" if self.lanes else "") + f"{'f' if self.is_real else 'i'}{self.bits}"

    def of(self, element: str) -> Type:
        return Type(element, self.lanes)


INDEX, POINTER = Type("i64"), Type("ptr")


def _arithmetic(name: str, swapped: bool = False) -> Callable[[Value, Any], Value]:
    def method(value: Value, other: Any) -> Value:
        operands = (value, value.like(other))
        instruction = f"f{name} {{flags}}" if value.type.is_real else name
        return Value(value.type, f"{instruction} {value.type} {{}}, {{}}", operands[::-1] if swapped else operands)

    return method


def _comparison(name: str) -> Callable[[Value, Any], Value]:
    def method(value: Value, other: Any) -> Value:
        instruction = f"fcmp o{name}" if value.type.is_real else f"icmp s{name}"
        return Value(value.type.of("i1"), f"{instruction} {value.type} {{}}, {{}}", (value, value.like(other)))

    return method


@dataclass(frozen=True, eq=False)
class Value:
    type: Type
    text: str
    """An instruction with {} for each operand. Without operands, a constant or the name of something written."""
    operands: Sequence[Value] = ()
    declaration: str = ""
    """Of the built-in function that it calls."""

    __add__, __radd__ = _arithmetic("add"), _arithmetic("add", swapped=True)
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", swapped=True)
    __mul__, __rmul__ = _arithmetic("mul"), _arithmetic("mul", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", swapped=True)
    __lshift__, __rshift__, __or__ = _arithmetic("shl"), _arithmetic("ashr"), _arithmetic("or")
    __lt__, __le__, __gt__, __ge__ = _comparison("lt"), _comparison("le"), _comparison("gt"), _comparison("ge")

    def __neg__(self) -> Value:
        return Value(self.type, f"fneg {self.type} {{}}", [self])

    def like(self, other: Any) -> Value:
        return constant(self.type, other)

    def is_nan(self) -> Value:
        return Value(self.type.of("i1"), f"fcmp uno {self.type} {{0}}, {{0}}", [self])

    def cast(self, instruction: str, element: str) -> Value:
        return Value(self.type.of(element), f"{instruction} {self.type} {{}} to {self.type.of(element)}", [self])

    def as_real(self, element: str) -> Value:
        if element == self.type.element:
            return self
        return self.cast("fpext" if element == "double" else "fptrunc", element)

    def spread(self, lanes: int) -> Value:
        """A vector with this number in every lane."""
        kind = Type(self.type.element, lanes)
        text = f"shufflevector {kind} {{}}, {kind} poison, {kind.of('i32')} zeroinitializer"
        return Value(kind, text, [vector([self], lanes)])

    def at(self, element: str, index: Any) -> Value:
        """The address `index` elements after this one."""
        return Value(POINTER, f"getelementptr {element}, ptr {{}}, i64 {{}}", [self, constant(INDEX, index)])

    def load(self, kind: Type) -> Value:
        return Value(kind, f"load {kind}, ptr {{}}, align 1", [self])


def constant(kind: Type, number: Any) -> Value:
    """A number in every lane. What is a value already stays as it is."""
    if isinstance(number, Value):
        return number
    if kind.is_real:
        with np.errstate(over="ignore"):
            rounded = np.float32(number) if kind.element == "float" else number
        number = "0x" + struct.pack(">d", rounded).hex()
    return Value(kind, f"splat ({kind.element} {number})" if kind.lanes else str(number))


def vector(numbers: Sequence[Value], lanes: int) -> Value:
    kind = Type(numbers[0].type.element, lanes)
    result = Value(kind, "poison")
    for lane, number in enumerate(numbers):
        result = Value(kind, f"insertelement {kind} {{}}, {number.type} {{}}, i32 {lane}", [result, number])
    return result


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    text = f"select {condition.type} {{}}, {then.type} {{}}, {then.type} {{}}"
    return Value(then.type, text, [condition, then, otherwise])


def builtin(name: str, *operands: Value, result: Type | None = None) -> Value:
    kind, types = result or operands[0].type, [str(operand.type) for operand in operands]
    function = f"{kind} @llvm.{name}.{operands[0].type.suffix}"
    text = f"call {function}({', '.join(f'{each} {{}}' for each in types)})"
    return Value(kind, text, operands, f"declare {function}({', '.join(types)})")


class Routine:
    """The body of one function. `fused` lets a product and a sum be rounded together."""

    def __init__(self, fused: bool) -> None:
        self.arguments: list[Value] = []
        """What its caller must pass."""
        self.declarations: set[str] = set()
        self._flags = "contract" if fused else ""
        self._lines = ["start:"]
        self._block = "start"
        self._names: dict[Value, str] = {}
        self._index = Value(INDEX, "")

    def parameter(self, argument: Value | int) -> Value:
        """Leave a value to the caller. Routines that differ only in such values are compiled once."""
        self.arguments.append(constant(INDEX, argument))
        return Value(self.arguments[-1].type, f"%p{len(self.arguments)}")

    def write(self, value: Value) -> str:
        """The name of a value, after writing the instructions for it that are not written yet."""
        if value in self._names or not value.operands:
            return self._names.get(value, value.text)
        instruction = value.text.format(*map(self.write, value.operands), flags=self._flags)
        self._names[value] = name = f"%v{len(self._lines)}"
        self._lines.append(f"  {name} = {instruction}")
        self.declarations.add(value.declaration)
        return name

    def store(self, address: Value, value: Value) -> None:
        self._lines.append(f"  store {value.type} {self.write(value)}, ptr {self.write(address)}, align 1")

    def prefetch(self, address: Value) -> None:
        """Ask for memory that will be read soon. Any address is safe."""
        self.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        self._lines.append(f"  call void @llvm.prefetch.p0(ptr {self.write(address)}, i32 0, i32 2, i32 1)")

    def call(self, name: str, arguments: Sequence[Value]) -> None:
        self._lines.append(f"  call void @{name}({', '.join(f'{a.type} {self.write(a)}' for a in arguments)})")

    def loop(
        self,
        count: Value | int,
        body: Callable[..., Sequence[Value] | None],
        carried: Sequence[Value] = (),
        index: Value | None = None,
    ) -> list[Value]:
        """Write `carried = body(index, *carried)` for each index below `count`, which must be 1 or more.

        `index` is a placeholder that expressions were built on. Within the loop, it means the loop's index.
        """
        end = self.write(constant(INDEX, count))
        firsts = ["0", *map(self.write, carried)]
        before, label, known = self._block, f"loop{len(self._lines)}", dict(self._names)
        self._lines += [f"  br label %{label}", f"{label}:", ""]
        self._block, head = label, len(self._lines) - 1
        counter, *others = (Value(v.type, f"%{label}.{n}") for n, v in enumerate([self._index, *carried]))
        self._names[index or counter] = counter.text
        results = [Value(value.type, self.write(value)) for value in body(counter, *others) or ()]
        following = Value(INDEX, self.write(counter + 1))
        again = self.write(following < Value(INDEX, end))
        self._lines[head] = "\n".join(
            f"  {value.text} = phi {value.type} [{first}, %{before}], [{last.text}, %{self._block}]"
            for value, first, last in zip([counter, *others], firsts, [following, *results], strict=True)
        )
        self._lines += [f"  br i1 {again}, label %{label}, label %{label}.end", f"{label}.end:"]
        self._block, self._names = f"{label}.end", known
        return results

    def text(self, result: Value | None = None) -> str:
        """The parameters and the body."""
        ending = f"{result.type} {self.write(result)}" if result else "void"
        parameters = ", ".join(f"{argument.type} %p{n}" for n, argument in enumerate(self.arguments, 1))
        return "\n".join([f"({parameters}) #0 {{", *self._lines, f"  ret {ending}", "}"])
