"""Small branches that spell one function of one value, such as x * sigmoid(x). Any other branch is refused."""

from __future__ import annotations

import math
from typing import NamedTuple

from nnspec.formats.onnx.read.lanes import (
    Lane,
    Stage,
    Step,
    Steps,
    Unfit,
    activation,
    add,
    apply_line,
    line_of,
    linear_tail,
    multiply,
)  # fmt: skip

Operand = Lane | float
BRANCH = "joins two branches of the graph, as a skip connection does"
_UNKNOWN = "combines branches into a function that nnspec does not have"


class Curve(NamedTuple):
    """Straight lines through points, with a slope before the first and one after the last."""

    points: tuple[tuple[float, float], ...]
    left: float
    right: float


def total(a: Lane, b: Lane) -> Lane:
    """leaky_relu as the sum of its two halves, such as relu(x) - alpha * relu(-x)."""
    root, tails = _fork(a, b)
    slopes = dict(filter(None, map(_half, tails)))
    if len(slopes) < 2:
        raise Unfit(BRANCH)
    return root.then(*bend(Curve(((0.0, 0.0),), slopes[False], slopes[True])))


def product(a: Lane, b: Lane, node: str) -> Lane:
    """A square, silu as x * sigmoid(x), or gelu as x * (1 + erf(x / sqrt(2))) / 2."""
    if a == b:
        return a.then(Step("square", node=node))
    root, tails = _fork(a, b)
    for plain, gate in (tails, tails[::-1]):
        line, parts = line_of(plain), _around(gate)
        if not (line and parts and line[0]):
            continue
        (inner, inner_shift), step, (factor, shift) = parts
        ratio = inner / line[0]
        if not ratio or inner_shift != ratio * line[1]:
            continue
        if step == activation("sigmoid") and not shift:
            return root.then(*plain, activation("silu", sharpness=ratio), multiply(factor / ratio))
        if step.kind == "erf" and abs(factor) == abs(shift) != 0:
            sharpness = _snapped(ratio * math.sqrt(2) * factor / shift, root.stage)
            return root.then(*plain, activation("gelu", sharpness=sharpness), multiply(2 * shift / sharpness))
    raise Unfit(_UNKNOWN)


def quotient(a: Lane, b: Lane) -> Lane:
    """simplemax as x / sum(x), or softsign as x / (1 + |x|)."""
    if b.stage.kind == "ReduceSum":
        return _by_whole_layer(a, b, "simplemax")
    root, (top, bottom) = _fork(a, b)
    if not top and _around(bottom) == ((1, 0), activation("leaky_relu", alpha=-1.0), (1, 1)):
        return root.then(activation("softsign"))
    raise Unfit(_UNKNOWN)


def difference(a: Lane, b: Lane) -> Lane:
    """x - max(x), with which a spelled-out softmax starts."""
    if b.stage.kind != "ReduceMax":
        raise Unfit(BRANCH)
    return _by_whole_layer(a, b, "centred")


def extreme(a: Lane, b: Lane, largest: bool, node: str) -> Lane:
    """The larger or smaller of two lines, as in max(x, alpha * x)."""
    root, tails = _fork(a, b)
    first, second = map(line_of, tails)
    if not (first and second) or first[0] == second[0]:
        raise Unfit(_UNKNOWN)
    x = (second[1] - first[1]) / (first[0] - second[0]) + 0.0
    left, right = sorted((first[0], second[0]), reverse=not largest)
    return root.then(Step("curve", Curve(((x, apply_line(tails[0], x)),), left, right), node))


def choice(test: Lane, yes: Operand, no: Operand, node: str) -> Lane:
    """What a Where node makes: a stand-in for NaN, a step, elu, softplus, or straight lines that meet."""
    if test.last.kind == "is nan" and no == test.back() and not isinstance(yes, Lane):
        return test.back() if math.isnan(yes) else test.back().then(Step("missing", yes, node))
    if test.last.kind != "activation" or test.last.value.function != "step":
        raise Unfit(_UNKNOWN)
    cut = test.last.value
    above, below = (yes if cut[side] else no for side in ("high", "low"))
    if not isinstance(above, Lane) and not isinstance(below, Lane):
        return test.back().then(activation("step", at=cut["at"], low=below, high=above, inclusive=cut["inclusive"]))
    start = test.back(1 + linear_tail(test.back().steps))
    sides = (side if isinstance(side, Lane) else start.then(multiply(0.0), add(side)) for side in (above, below))
    root, (tested, upper, lower) = _fork(test.back(), *sides)
    line = line_of(tested)
    if not line or not line[0]:
        raise Unfit(_UNKNOWN)
    at = (cut["at"] - line[1]) / line[0]
    if line[0] < 0:
        upper, lower = lower, upper
    return root.then(
        *(_smooth(at, upper, lower, root.stage) or [Step("curve", _join(at, upper, lower, root.stage), node)])
    )


def ending(lane: Lane, step: Step, factor: float, shift: float) -> Lane | None:
    """If the lane is step(x) * factor + shift: x."""
    count = linear_tail(lane.steps)
    found = lane.back(count).last[:2] == step[:2] and line_of(lane.steps[len(lane.steps) - count :]) == (factor, shift)
    return lane.back(count + 1) if found else None


def bend(curve: Curve) -> Steps:
    """A curve with one point, as a clip or a leaky_relu."""
    ((x, y),) = curve.points
    if not curve.right:
        return Step("clip", (-math.inf, x)), add(-x), multiply(curve.left), add(y)
    alpha = curve.left / curve.right
    return (
        add(-x),
        activation("leaky_relu", alpha=alpha) if alpha else activation("relu"),
        multiply(curve.right),
        add(y),
    )


def _half(steps: Steps) -> tuple[bool, float] | None:
    """For a function that is 0 on one side of 0 and straight on the other: whether that is above 0, and its slope."""
    if not (parts := _around(steps)):
        return None
    (inner, inner_shift), step, (factor, shift) = parts
    positive = step in (activation("relu"), Step("clip", (0, math.inf)))
    if inner_shift or shift or not (positive or step == Step("clip", (-math.inf, 0))):
        return None
    return positive == (inner > 0), inner * factor


def _smooth(at: float, upper: Steps, lower: Steps, stage: Stage) -> Steps:
    line, parts = line_of(upper), _around(lower)
    if not (line and parts and line[0]) or line[1]:
        return ()
    (inner, inner_shift), step, (factor, shift) = parts
    if step == activation("exp") and at == inner_shift == factor + shift == 0 and inner > 0:
        return activation("elu", sharpness=inner, alpha=factor * inner / line[0]), multiply(line[0] / inner)
    # Past 20, softplus(x) is x to within 1e-10 of its size.
    same_slope = math.isclose(inner * factor, line[0], rel_tol=2 * stage.epsilon)
    if step == activation("softplus") and same_slope and inner > 0 == shift == inner_shift and inner * at > 19.999:
        return lower
    return ()


def _join(at: float, upper: Steps, lower: Steps, stage: Stage) -> Curve:
    """The curve that follows a line up to a point, and a line or another curve from there."""
    left, right = line_of(lower), line_of(upper)
    if left and right:
        rest, (x, y) = Curve((), right[0], right[0]), (at, apply_line(upper, at))
    elif left and [step.kind for step in upper] == ["curve"] and at < upper[0].value.points[0][0]:
        rest, (x, y) = upper[0].value, upper[0].value.points[0]
    else:
        raise Unfit(_UNKNOWN)
    value = apply_line(lower, at)
    slack = 4 * stage.epsilon * (abs(y) + abs(value) + abs(rest.left) * (abs(x) + abs(at)))
    if not abs(y + rest.left * (at - x) - value) <= slack:
        raise Unfit(_UNKNOWN)
    return Curve(((at, value), *rest.points), left[0], rest.right)


def _fork(*lanes: Lane) -> tuple[Lane, list[Steps]]:
    """The last value that the lanes share, and what each does after it."""
    first = lanes[0]
    if any(lane[:2] != first[:2] for lane in lanes):
        raise Unfit(BRANCH)
    shared = 0
    for steps in zip(*(lane.steps for lane in lanes), strict=False):
        if steps.count(steps[0]) < len(steps):
            break
        shared += 1
    return first.back(len(first.steps) - shared), [lane.steps[shared:] for lane in lanes]


def _around(steps: Steps) -> tuple[tuple[float, float], Step, tuple[float, float]] | None:
    """For steps of which one is not linear: the line before it, that step, and the line after it."""
    middle = len(steps) - linear_tail(steps) - 1
    before, after = line_of(steps[:middle]), line_of(steps[middle + 1 :])
    return (before, steps[middle], after) if middle >= 0 and before and after else None


def _by_whole_layer(lane: Lane, whole: Lane, kind: str) -> Lane:
    source = whole.stage
    if whole.steps or lane not in source.positions:
        raise Unfit(_UNKNOWN)
    if kind not in source.successors:
        source.successors[kind] = Stage(kind, source.node, source.float32, source.before)
    return Lane(source.successors[kind], source.positions[lane])


def _snapped(number: float, stage: Stage) -> float:
    """The power of two that a number is but for the rounding of sqrt(2), else the number."""
    power = math.copysign(2.0 ** round(math.log2(abs(number))), number)
    return power if math.isclose(number, power, rel_tol=2 * stage.epsilon) else number
