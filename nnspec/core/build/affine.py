"""The scaling that an importer's builder carries along until it finds a place for it."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec.program.arrays import Array


@dataclass(frozen=True)
class Affine:
    """Elementwise scaling, as x * factor + shift and as (x - offset) / scale: whichever the source has stays exact."""

    factor: Any = 1.0
    shift: Any = 0.0
    offset: Any = 0.0
    scale: Any = 1.0

    def then(self, other: Affine) -> Affine:
        factor, shift = self.factor * other.factor, self.shift * other.factor + other.shift
        return Affine(factor, shift, self.offset + other.offset * self.scale, self.scale * other.scale)

    def without(self, chosen: NDArray[np.bool_]) -> Affine:
        """The scaling that leaves the chosen values as they are."""
        return Affine(
            *(np.where(chosen, idle, own) for idle, own in zip(astuple(Affine()), astuple(self), strict=True))
        )

    @property
    def is_plain(self) -> bool:
        return bool(np.all(self.factor == 1) and np.all(self.shift == 0))

    @property
    def is_invertible(self) -> bool:
        return bool(np.all(np.isfinite(self.scale) & np.isfinite(self.offset) & (self.scale != 0)))

    def can_undo(self, values: Array) -> bool:
        """Whether raw numbers exist that scale to these. Beside a huge offset they are lost in rounding."""
        again = (values * self.scale + self.offset - self.offset) / self.scale
        return self.is_invertible and np.allclose(again, values, rtol=1e-10, atol=1e-10)
