"""Each activation as a step of a graph, on many points: its bounds, its lines, and how it changes."""

import numpy as np
import pytest
from proofs.building import dense
from proofs.generated import PARAMETERS

from nnspec import Activation, Input, Network, Property, prove
from nnspec.engine.reference import NUMPY
from nnspec.program.functions import FUNCTIONS
from nnspec.program.operations import Apply, Cells, Program
from nnspec.proofs.bounds.graph import Graph
from nnspec.proofs.bounds.intervals import Interval

CASES = [
    (name, given, width)
    for name, function in FUNCTIONS.items()
    for given in PARAMETERS.get(name, [{}])
    for width in ((2, 3, 40) if function.layer_wide else (3,))
    if name != "mean"
]


def require_between(low, values, high):
    """NaN stands for no bound. Float64's own error is allowed for."""
    room = 1e-9 * (1 + np.abs(values))
    assert not (values < low - room).any()
    assert not (values > high + room).any()


def require_between_lines(lines, u, values):
    below, above = lines.slopes[:, None] * u + lines.intercepts[:, None]
    require_between(below, values, above)


@pytest.mark.parametrize(("name", "given", "width"), CASES, ids=str)
@np.errstate(all="ignore")
def test_bounds_lines_and_changes_hold(name, given, width):
    op = Apply((0,), width, (), FUNCTIONS[name], dict(Activation(name, **given).parameters))
    graph, rng = Graph(width), np.random.default_rng(0)
    last = graph.include(Program((Cells((), width, ()), op), 0, (0,), (1,)), {0: 0}, 1)[1]
    step = graph.steps[last]

    def sources(x):
        found = graph.intervals(x)
        return [found[source] for source in step.sources]

    def draw(x):
        return x.low + np.clip(rng.uniform(-0.3, 1.3, (100, *x.low.shape)), 0, 1) * (x.high - x.low)

    centres, radii = rng.normal(size=(60, width)) * 2, 10 ** rng.uniform(-3, 1.3, (60, 1)) * rng.random((60, width))
    box, shifts = Interval(centres - radii, centres + radii), rng.normal(size=(2, 60, width)) * radii / 3
    moves = Interval(shifts.min(axis=0), shifts.max(axis=0))
    u, move = draw(box), draw(moves)
    values, found = op.formula(NUMPY, u), step.bounds(*sources(box))
    require_between(found.low, values, found.high)
    centre = graph.steps[step.sources[0]].forward if step.sources[0] else lambda x: x  # A layer_norm's own step.
    require_between_lines(step.lines(sources(box), found), centre(u), values)

    spans, changes = sources(box | box + moves), op.formula(NUMPY, u + move) - values
    change = step.change(spans, sources(moves))
    require_between(change.low, changes, change.high)
    require_between_lines(step.lines_of_change(spans, sources(moves)), centre(move), changes)


def verdict(layers, ends):
    claim = Property("p", within={"y1": ends})
    return prove(Network(layers, inputs=[Input(range=(0, 1))], properties=[claim]), timeout=0.2)[0].verdict


def test_lines_pay_for_the_rounding_of_the_sums_before_them():
    """The output is the input, but its coefficient comes to 0 in float64. The relu is on its straight part."""
    layers = [dense([[1e17], [1.0], [1e17]]), dense([[1, 1, -1]], [1e6], "relu"), dense([[1.0]], [-1e6])]
    assert verdict(layers, (None, 0.5)) != "proven"


def test_a_simplemax_that_divides_by_zero_is_not_proven():
    assert verdict([dense([[1.0], [2.0]], None, "simplemax")], (0, 1)) == "undecided"
    assert verdict([dense([[1.0], [2.0]], [0.0, 0.1], "simplemax")], (0, 1)) == "proven"
