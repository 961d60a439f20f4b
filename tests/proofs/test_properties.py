"""What each kind of property means, on networks small enough to work out by hand."""

import math
import tracemalloc

import numpy as np
import pytest
from proofs.building import dense
from support import MODELS, random_network

import nnspec
from nnspec import Input, Network, Output, Property
from nnspec.proofs import branching
from nnspec.proofs.effort import SECOND, Effort, proving
from nnspec.proofs.properties import prove_property
from nnspec.proofs.ranges import ranges

UNIT = Input("x", range=(0, 1))


def neuron(weights, threshold=0.0, activation="identity", inputs=(UNIT,), output=None, **settings):
    return Network([dense([weights], [threshold], activation)], inputs=inputs, outputs=[output or "y"], **settings)


def result(net, work=0.1, **claim):
    with proving():
        return prove_property(
            net, net.replace(properties=[Property("p", **claim)]).properties[0], Effort(work * SECOND)
        )


def verdict(net, **claim):
    return result(net, **claim).verdict


def spike(at, width, height=1.0, inputs=(UNIT,)):
    """Zero but for a triangle that no sample will hit."""
    hidden = dense([[1.0], [1.0], [1.0]], [width - at, -at, -at - width], "relu")
    return Network([hidden, dense([np.array([1, -2, 1]) * height / width])], inputs=inputs, outputs=["y"])


@pytest.mark.parametrize(
    ("activation", "ends"),
    [
        ("sigmoid", (0, 1)),
        ("tanh", (-1, 1)),
        ("bipolar_sigmoid", (-1, 1)),
        ("softsign", (-1, 1)),
        ("sine", (-1, 1)),
        ("gaussian", (0, 1)),
        ("relu", (0, None)),
        ("exp", (0, None)),
        ("softplus", (0, None)),
        ("hard_swish", (-0.375, None)),
        ("step", (0, 1)),
        ("softmax", (0, 1)),
        ("log_softmax", (None, 0)),
        ("rms_norm", (-2, 2)),
        ({"function": "elu", "alpha": 0.3}, (-0.3, None)),
        ({"function": "clamp", "min": 0.1, "max": 0.7}, (0.1, 0.7)),
        ({"function": "piecewise", "points": [(-1, 0.1), (0.5, 0.7)], "outside": (0.3, 0.2)}, (0.1, 0.7)),
    ],
)
def test_the_last_activations_own_range_is_proven_on_an_open_domain(activation, ends):
    net = random_network([3, 5, 4], ("gelu", activation))
    assert verdict(net, within={column.name: ends for column in net.outputs}) == "proven"


@pytest.mark.parametrize(
    ("output", "ends"),
    [
        (Output("y", offset=20, scale=100), (20, 120)),
        (Output("y", scale=-0.1), (-0.1, 0)),
        (Output("y", points=[(0.3, 0), (0.9, 1)]), (0.3, 0.9)),
        (Output("y", transform="log"), (1, 2.72)),
    ],
)
def test_so_is_that_range_once_scaled(output, ends):
    assert verdict(neuron([0.7], 0.1, "sigmoid", ["x"], output), within={"y": ends}) == "proven"


def test_a_limit_that_only_rounding_keeps_is_not_proven():
    net = neuron([0.1], 0.7)
    assert net([1.0])[0] == 0.1 + 0.7  # Which is rounded down.
    assert verdict(net, within={"y": (None, 0.1 + 0.7)}) == "undecided"
    assert verdict(net, within={"y": (None, 0.8 + 1e-12)}) == "proven"


def test_a_limit_that_only_rounding_breaks_is_not_refuted():
    net = Network([dense([[1.0]], [1e16]), dense([[1.0]], [-1e16])], inputs=[Input(range=(0, 1.5))], outputs=["y"])
    assert net([1.5])[0] == 2
    assert verdict(net, within={"y": (None, 1.75)}) == "undecided"


def test_coefficients_that_cancel_in_rounding_hide_nothing():
    """The output is x, but its coefficient comes to 0 when added up in float64."""
    layers = [dense([[1e17], [1.0], [1e17]]), dense([[1.0, 1.0, -1.0]])]
    assert verdict(Network(layers, inputs=[UNIT], outputs=["y"]), within={"y": (None, 0.5)}) != "proven"
    layers[1] = layers[1].replace(activation="relu")
    assert verdict(Network(layers, inputs=[UNIT], outputs=["y"]), within={"y": (None, 0.5)}) != "proven"


def test_an_overflow_refutes_nothing_and_proves_nothing():
    net = Network([dense([[1e308], [1e308]], None, "exp"), dense([[1.0, -1.0]])], inputs=[UNIT], outputs=["y"])
    assert verdict(net, within={"y": (-1, 1)}, when={"x": (0.5, 1)}) == "undecided"


@pytest.mark.parametrize("at", [0.123456, 0.5, 0.999])
def test_a_narrow_spike_is_found(at):
    found = result(spike(at, 1e-7), within={"y": (None, 0.5)})
    assert found.verdict == "refuted"
    assert abs(found.inputs[0][0] - at) < 1e-7
    assert verdict(spike(at, 1e-7), within={"y": (None, 1.01)}) == "proven"


def test_a_narrow_dip_is_found():
    net = spike(0.123456, 1e-7, -1e-6)
    hidden = dense([[1.0]] * 4, [*net.layers[0].thresholds, 0.0], "relu")
    net = net.replace(layers=[hidden, dense([[*net.layers[1].weights[0], 1.0]])])
    assert verdict(net, rising={"y": "x"}, work=1) == "refuted"


def test_a_spike_is_found_behind_a_falling_scale():
    net = spike(0.3123, 1e-7, inputs=[Input("x", range=(-3, 5), offset=1, scale=-2)])
    assert result(net, within={"y": (None, 0.5)}).inputs[0][0] == pytest.approx(1 - 2 * 0.3123)


@pytest.mark.parametrize(("inclusive", "expected"), [(False, "proven"), (True, "refuted")])
def test_an_exact_tie_at_a_jump_falls_as_written(inclusive, expected):
    net = neuron([1.0], -1.0, {"function": "step", "inclusive": inclusive})
    assert verdict(net, within={"y": (0, 0)}) == expected


def test_a_tie_that_rounding_decides_is_undecided_either_way():
    """In float64 0.1 * 3 is 0.30000000000000004, and exactly it is less."""
    net = neuron([0.1], 0.0, {"function": "step", "at": 0.1 * 3, "inclusive": True}, [Input("x", range=(3, 3))])
    assert [verdict(net, within={"y": (y, y)}) for y in (0, 1)] == ["undecided"] * 2


def test_a_jump_that_flickers_by_rounding_is_not_proven_to_rise():
    hidden, both = dense([[0.3], [0.2999]], [5.0, 5.0]), dense([[1.0, -1.0]], [-0.00005], "step")
    net = Network([hidden, both], inputs=[UNIT], outputs=["y"])
    assert (np.diff(net(0.5 + np.arange(-2000, 2000)[:, None] * 1e-14)[:, 0]) < 0).any()
    assert verdict(net, rising={"y": "x"}) == "undecided"
    assert verdict(neuron([0.3], -0.1, "step"), rising={"y": "x"}) == "proven"
    assert verdict(neuron([0.3], -0.1, "step"), falling={"y": "x"}) == "refuted"


def test_the_first_of_equal_outputs_wins():
    net = Network([dense([[-1.0], [-2.0]], None, "relu")], inputs=[UNIT], classes=["a", "b"])
    assert [verdict(net, classes=label) for label in "ab"] == ["proven", "refuted"]


@pytest.mark.parametrize(
    ("layer", "winner"),
    [
        (dense([[1.0], [1.0]], [50, 60], "sigmoid"), "largest"),
        (dense([[0.0], [0.0]], [0, 1e-20], "softmax"), "largest"),
        (dense([[1.0], [1.0], [1.0]], [-800, -900, 0], "softmax"), "smallest"),
    ],
)
def test_a_winner_that_rounding_changes_is_undecided(layer, winner):
    net = Network([layer], inputs=[UNIT], classes=list("abc")[: layer.size], winner=winner)
    assert net.classify([0.5]) == "a"  # Exactly, it is b.
    assert [verdict(net, classes=label) for label in "ab"] == ["undecided"] * 2


def test_a_cutoff_is_passed_only_above_it():
    net = neuron([1.0], classes=[False, True], cutoff=1.0)
    assert verdict(net, classes=False) == "proven"
    assert result(net, classes=True, when={"x": 1}).inputs == [[1.0]]


def test_a_class_needs_only_one_allowed_rival_to_beat_it():
    """c is below the larger of a and b everywhere, and below neither of them everywhere."""
    net = Network([dense([[1.0], [-1.0], [0.0]], [0, 1, 0.49])], inputs=[UNIT], classes=list("abc"))
    assert verdict(net, classes=["a", "b"]) == "proven"
    assert (
        verdict(net.replace(layers=[net.layers[0].replace(thresholds=[0, 1, 0.5 + 1e-9])]), classes=["a", "b"])
        == "refuted"
    )


def test_the_missing_value_belongs_to_the_domain_unless_when_names_the_input():
    net = neuron([1.0], inputs=[Input("x", range=(0, 1), missing=5.0)])
    assert result(net, within={"y": (0, 1)}).inputs == [[None]]
    assert verdict(net, within={"y": (0, 1)}, when={"x": (None, None)}) == "proven"
    assert verdict(spike(3, 1, inputs=net.inputs), within={"y": (None, 0.5)}) == "proven"
    assert verdict(neuron([1.0], -1.0, "gaussian", net.inputs), rising={"y": "x"}) == "proven"


def test_an_end_of_when_replaces_the_domains():
    assert result(neuron([1.0]), within={"y": (0, 1)}, when={"x": (None, 2)}).verdict == "refuted"
    assert (
        verdict(neuron([1.0], inputs=[Input("x", clip=(0, 1))]), within={"y": (0, 1)}, when={"x": (-9, 9)}) == "proven"
    )


def test_exactly_one_category_is_chosen_in_each_of_many_columns():
    inputs = [Input(f"c{n}", categories=list("abc")) for n in range(30)]
    net = neuron([0.1, 0.3, 0.2] * 30, inputs=inputs)
    assert verdict(net, within={"y": (2.999, 9.001)}) == "proven"
    assert result(net, within={"y": (None, 8.95)}, work=1).inputs == [["b"] * 30]
    assert verdict(net, within={"y": (None, 8.95)}, when={"c7": ["c", "a"]}) == "proven"


def test_a_domain_that_leaves_a_transform_is_not_proven():
    net = neuron([1.0], 0.0, "sigmoid", [Input("x", range=(0.5, 1), transform="log")])
    found = result(net, within={"y": (0, 1)}, when={"x": (0, 1)})
    assert (found.verdict, "'x'" in found.reason) == ("undecided", True)
    assert verdict(net, within={"y": (0, 1)}, when={"x": (1e-300, 1)}) == "proven"
    assert verdict(net, within={"y": (0, 0.4)}, when={"x": (-1, 1)}) == "refuted"


def test_nor_is_one_where_an_output_has_no_value():
    net = neuron([1.0], -1e-9, output=Output("y", transform="sqrt"), classes=["a", "b"], cutoff=5.0)
    claims = [{"within": {"y": (None, None)}}, {"classes": ["a", "b"]}, {"rising": {"y": "x"}}]
    assert [verdict(net, **claim) for claim in claims] == ["undecided"] * 3
    assert [verdict(net, **claim, when={"x": (1e-6, 1)}) for claim in claims] == ["proven"] * 3


def test_an_open_domain_is_searched_far_out_and_else_named():
    assert result(neuron([1.0], inputs=["x"]), within={"y": (None, 1e5)}, work=1).verdict == "refuted"
    net = Network([dense([[0.3], [0.3]], None, "relu"), dense([[1, -1]])], inputs=["age"], outputs=["y"])
    found = result(net, within={"y": (-1, 1)})
    assert (found.verdict, found.help) == ("undecided", "give 'age' a `range`")


def test_the_signs_of_the_weights_settle_a_trend_among_many_open_inputs():
    net = random_network([40, 30, 30, 1], ("relu", "tanh", "sigmoid"), outputs=["y"])
    net = net.replace(layers=[layer.replace(weights=np.abs(layer.weights)) for layer in net.layers])
    assert verdict(net, rising={"y": ["x1", "x40"]}, work=1) == "proven"
    found = result(net, falling={"y": "x3"}, work=1)
    first, second = found.inputs
    assert first[2] < second[2]
    assert net(first) < net(second)
    assert np.allclose(found.outputs, net(found.inputs))


def test_a_trend_follows_the_scaling_of_both_ends():
    inputs = [Input("x", range=(1, 1e6), transform="log", scale=-2.0)]
    assert verdict(neuron([1.0], inputs=inputs), falling={"y": "x"}) == "proven"
    assert verdict(neuron([1.0], inputs=inputs), rising={"y": "x"}) == "refuted"
    assert verdict(neuron([1.0], inputs=inputs, output=Output("y", scale=-3)), rising={"y": "x"}) == "proven"


@pytest.mark.parametrize("function", ["softmax", "log_softmax"])
@pytest.mark.parametrize("classes", [3, 40])
def test_a_trend_through_a_softmax(function, classes):
    """All the sums rise. The fastest one's share rises, the slowest one's falls, and a middle one's does both."""
    speeds = np.linspace(1, 3, classes)[:, None]
    net = Network([dense(speeds, None, function)], inputs=[Input("x", range=(-2, 2))])
    slowest, middle, fastest = (net.outputs[index].name for index in (0, classes // 2, -1))
    assert verdict(net, rising={fastest: "x"}) == verdict(net, falling={slowest: "x"}) == "proven"
    assert verdict(net, rising={middle: "x"}) == verdict(net, falling={middle: "x"}) == "refuted"


HARD = random_network([12, 40, 40, 1], "relu", inputs=[Input(range=(-3, 3))] * 12, outputs=["y"])


def test_undecided_gives_a_true_bound_and_does_not_depend_on_the_clock():
    ((_, reached),) = [output.reached for output in ranges(HARD, timeout=0.2).outputs]
    first, second = (result(HARD, within={"y": (None, 1.5 * reached)}, work=0.3) for _ in range(2))
    assert first == second
    assert first.verdict == "undecided"
    assert 1.5 * reached < float(first.reason.rstrip("]").split(", ")[-1]) < math.inf


def test_memory_stays_bounded(monkeypatch):
    monkeypatch.setattr(branching, "_MEMORY_VALUES", 2**15)
    monkeypatch.setattr(branching, "_BATCH_VALUES", 2**14)
    tracemalloc.start()
    (output,) = ranges(HARD, timeout=1).outputs
    found = result(HARD, within={"y": (None, 1.5 * output.reached[1])}, work=1e9)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.verdict == "undecided"
    assert output.proven[1] > output.reached[1]
    assert peak < 40 * 2**20


def test_ranges_hold_every_row_and_come_close():
    iris = nnspec.load(MODELS / "iris.nn.yaml")
    found = ranges(iris, {"petal_length": (None, 2.0), "petal_width": (None, 0.6)})
    sample = iris(np.random.default_rng(0).uniform([4.3, 2, 1, 0.1], [7.9, 4.4, 2, 0.6], (20_000, 4)))
    for output, values in zip(found.outputs, sample.T, strict=True):
        assert output.proven[0] <= output.reached[0] <= values.min() < values.max() <= output.reached[1]
        assert output.reached[1] <= output.proven[1] <= output.reached[1] + 0.02
    assert dict(found.classes)["setosa"] == "wins"
    assert dict(found.classes)["virginica"] == "never"


def test_neurons_that_never_change():
    """The second layer's first neuron is |x - 0.5| - 0.6, which takes more than one box to see."""
    first = dense([[1.0], [-1.0], [1.0]], [-0.5, 0.5, -2.0], "relu")
    second = dense([[1, 1, 0], [1, 1, 0]], [-0.6, -0.499999], "relu")
    assert ranges(Network([first, second], inputs=[UNIT])).constant == [(0, 2, 0.0), (1, 0, 0.0)]


@pytest.mark.parametrize("timeout", [0, -1, math.nan, "5"])
def test_a_timeout_must_be_seconds(timeout):
    with pytest.raises(nnspec.NnspecError, match="timeout"):
        nnspec.prove(HARD, timeout=timeout)
