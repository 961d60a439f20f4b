"""What is known of a layer's values: whether they are probabilities, and which of them wins."""

from __future__ import annotations

import numpy as np

from nnspec.formats.onnx.read.values import LINEAR, Value, equal, relative


def are_shares(x: Value) -> bool:
    """Whether x is positive and adds up to 1 already."""
    half = positive_half(x) if x.width == 2 else None
    return x.kind == "softmax" or (half is not None and (half[0].kind, half[1]) == ("sigmoid", 0.5))


def is_positive(x: Value) -> bool:
    return all(part.kind in ("sigmoid", "softmax", "exp", "softplus") for part in x.owner.holding(x.places))


def positive_half(x: Value) -> tuple[Value, float] | None:
    """For c - p followed by p, as a classifier scores both answers to a question: p, and where the two are equal."""
    if x.width % 2:
        return None
    no, yes = map(x.owner.pick, np.split(x.places, 2))
    found = relative(no, yes)
    return (yes, float(found.shift) / 2) if found and equal(found.factor, -1) and not np.ndim(found.shift) else None


def _ranked(x: Value) -> tuple[Value, int]:
    """The earliest value whose positions are in the same order as x's (1) or in the opposite one (-1)."""
    sign = 1
    while True:
        if x.kind in LINEAR and not np.ndim(x["by"]):
            sign *= -1 if x.kind != "add" and x["by"] < 0 else 1
        elif x.kind not in ("softmax", "log_softmax", "exp") and (x.kind != "simplemax" or not is_positive(x.source)):
            return x, sign
        x = x.source


def order(winner: Value, scores: Value) -> int:
    """1 if the winner is the largest of the scores, -1 if it is the smallest, and else 0."""
    sign = 1 if winner["largest"] else -1
    half = positive_half(winner.source) if winner.source.width == 2 else None
    if half and half[0] is scores:
        return int(sign > 0)
    (mine, my_sign), (theirs, their_sign) = _ranked(winner.source), _ranked(scores)
    return sign * my_sign * their_sign if mine is theirs else 0
