"""What the writers that turn a formula into code have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _binary(symbol: str) -> Callable[[Symbolic, Any], Any]:
    return lambda self, other: self.operate(symbol, self, other)


def _reflected(symbol: str) -> Callable[[Symbolic, Any], Any]:
    return lambda self, other: self.operate(symbol, other, self)


class Symbolic:
    """A value that records the arithmetic done with it, instead of computing it."""

    def operate(self, symbol: str, *operands: Any) -> Any:
        """Apply one of + - * / < <= > >=, or `neg`. Each operand is of this class, or a float."""
        raise NotImplementedError

    __add__, __sub__, __mul__, __truediv__ = map(_binary, "+-*/")
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(_reflected, "+-*/")
    __lt__, __le__, __gt__, __ge__ = map(_binary, ("<", "<=", ">", ">="))

    def __neg__(self) -> Any:
        return self.operate("neg", self)
