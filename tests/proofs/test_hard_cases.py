"""Models built by hand to draw a wrong verdict. Each has a true answer that can be seen without the prover."""

import math

import pytest

import nnspec
from nnspec import Input, Layer, Network, Output, Property
from nnspec.proofs.effort import SECOND, Effort, proving
from nnspec.proofs.properties import prove_property

OPEN = (None, None)


def line(weight=1.0, threshold=0.0, activation="identity"):
    return Layer([[weight]], [threshold], activation)


def curve(ends, *layers, output=None, **column):
    """From x to y."""
    return Network(layers or [line()], inputs=[Input("x", range=ends, **column)], outputs=[Output("y", **output or {})])


def decide(net, work=SECOND / 4, **claim):
    net = net.replace(properties=[Property("p", **claim)])
    with proving():
        result = prove_property(net, net.properties[0], Effort(work))
    for row in result.inputs:
        for column, cell in zip(net.inputs, row, strict=True):
            low, high = net.properties[0].interval(column)
            assert cell is None or column.categories or (low <= cell <= high and math.isfinite(cell))
    return result


def verdict(net, **claim):
    return decide(net, **claim).verdict


def test_a_label_cannot_be_chosen_in_part():
    """The outputs are (1, 1, 2) for both labels, from terms that pull each label's neuron in opposite directions."""
    layer = Layer([[10, 10], [-10, -10], [0, 0]], [-9, 11, 2], "identity")
    net = Network([layer], inputs=[Input("plan", categories=["a", "b"])], classes=["p", "q", "r"])
    assert verdict(net, classes=["p", "q"]) == "refuted"


@pytest.mark.parametrize("ends", [(1e301, 1e302), (-1e302, -1e301), (2e30, 3e30), (1e305, None), (None, -1e305)])
def test_a_refuting_row_stays_inside_a_far_domain(ends):
    assert verdict(curve(ends), within={"y": (0, 1)}) == "refuted"
    assert verdict(curve(ends), falling={"y": "x"}) != "proven"


def test_a_sum_that_overflows_halfway_is_not_taken_for_huge():
    """The sum is -1e308, so the first share is -1."""
    layer = Layer([[0.0]] * 5, [1e308, 1e308, -1e308, -1e308, -1e308], "simplemax")
    net = Network([layer], inputs=[Input("x", range=(0, 1))], outputs=list("abcde"))
    assert net([0])[0] == -1
    assert verdict(net, within={"a": (-0.5, None)}) != "proven"


def test_a_slope_between_two_neighbouring_floats_counts():
    net = curve((0, 2), line(activation={"function": "clamp", "min": 1.0, "max": math.nextafter(1, 2)}))
    assert verdict(net, falling={"y": "x"}) != "proven"


def test_a_slope_too_small_for_a_float_counts():
    net = curve((0, 1e99), points=[(0, 0), (1e99, 1e-290)])
    assert verdict(net, falling={"y": "x"}) != "proven"


def test_a_turn_between_two_floats_is_not_moved_onto_one():
    """The float nearest to silu's minimum lies on one side of it, so from there silu runs both ways on one side."""
    turn = -1.2784645427610737
    right, left = (curve(ends, line(1e-3, turn, "silu")) for ends in ((0, 1), (-1, 0)))
    assert (verdict(right, rising={"y": "x"}), verdict(left, falling={"y": "x"})) != ("proven", "proven")


@pytest.mark.parametrize(
    ("ends", "layer", "limits", "wanted"),
    [
        ((0, 1), line(0.1), (0, 0.1), "proven"),
        ((0, 0.3), line(2), (0, 0.6), "proven"),
        ((0, 0.3), line(2), (0, math.nextafter(0.6, 0)), "refuted"),
        ((0, 0.3), line(1, -0.3, "step"), (0, 0), "proven"),
        ((0, 0.3), line(1, -0.3, {"function": "step", "inclusive": True}), (0, 0), "refuted"),
        ((0, 1000), line(1e6, -777.77e6, "gaussian"), (0, 0.5), "refuted"),
        ((0, 1000), line(activation="exp"), (None, 1e300), "refuted"),
        (OPEN, line(1e-20), (None, 1), "refuted"),
        (OPEN, line(), (None, 1e200), "refuted"),
        # The stored 0.1, times 3, lies between the floats 0.3 and 0.1 * 3.
        ((0, 3), line(0.1), (0, 0.1 * 3), "proven"),
        ((0, 3), line(0.1), (0, 0.3), "undecided"),
    ],
)
def test_limits_at_the_edge(ends, layer, limits, wanted):
    assert verdict(curve(ends, layer), within={"y": limits}) == wanted


def test_an_output_transform_has_a_range_of_its_own():
    assert verdict(curve(OPEN, output={"transform": "log1p"}), within={"y": (-1, None)}) == "proven"


@pytest.mark.parametrize(
    "activation", ["gaussian", {"function": "piecewise", "points": [(-1, 0), (0, 1), (1, 0)]}], ids=str
)
def test_a_trend_holds_right_up_to_a_peak(activation):
    net = curve((-3, 3), line(activation=activation))
    assert verdict(net, when={"x": (None, 0)}, rising={"y": "x"}) == "proven"
    assert verdict(net, when={"x": (0, None)}, falling={"y": "x"}) == "proven"
    assert verdict(net, when={"x": (None, 1e-3)}, rising={"y": "x"}) == "refuted"


def vnnlib(tmp_path, condition):
    """Y_0 = Y_1 = X_0."""
    path = tmp_path / "claim.vnnlib"
    path.write_text("".join(f"(declare-const {name} Real)" for name in ("X_0", "Y_0", "Y_1")) + f"(assert {condition})")
    return nnspec.prove(Network([Layer([[1.0], [1.0]], [0, 0], "identity")]), path, timeout=0.2)[0].verdict


@pytest.mark.parametrize(
    ("condition", "wanted"),
    [
        ("(and (<= 0 X_0 0.1) (> Y_0 0.1))", "proven"),
        ("(and (<= 0 X_0 0.1) (>= Y_0 1.000000000000000056e-01))", "refuted"),
        ("(and (<= 0 X_0 1) (> Y_0 0.99999999999999999999))", "undecided"),
        ("(and (<= 0 X_0 1) (>= Y_0 1.00000000000000000001))", "undecided"),
        ("(and (<= 0 X_0 0.99999999999999999999) (>= Y_0 1))", "proven"),
        ("(and (< 0.99999999999999999999 X_0) (<= X_0 2) (<= Y_0 1))", "refuted"),
        ("(and (<= -1 X_0 (- 0.50000000000000000001)) (>= Y_0 -0.5))", "proven"),
        ("(and (<= 0 X_0 0.25) (> (+ Y_0 1e20 0.5) (+ 1e20 1)))", "proven"),
        ("(and (<= 0 X_0 1) (> (* 1e-100 1e-100 1e-100 1e-100 Y_0) 0))", "refuted"),
        ("(and (<= 0 X_0 3) (>= (/ Y_0 3) 1))", "refuted"),
        ("(and (<= 0 X_0 21) (> (+ (/ Y_0 3) (/ Y_1 7)) 10))", "proven"),
    ],
)
def test_vnnlib_numbers_that_are_no_floats(tmp_path, condition, wanted):
    assert vnnlib(tmp_path, condition) == wanted


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("(= X_0 (/ 1 3))", "no float64 between"),
        ("(> (+ (* 0.1 0.3 Y_0) Y_1) 0)", "weights"),
        ("(> Y_0 1e-99999999999999999999)", "outside the range"),
        (f"(> Y_0 0.{'3' * 5000})", "digits"),
        (f"(> Y_0 (* {'0.3 ' * 5000}))", "digits"),
    ],
    ids=lambda text: text[:30],
)
def test_vnnlib_numbers_that_cannot_be_taken(tmp_path, condition, message):
    with pytest.raises(nnspec.NnspecError, match=message):
        vnnlib(tmp_path, condition)


def spike(ends, at, width):
    """0 but for a triangle of height 1."""
    hinges = Layer([[1], [1], [1]], [width - at, -at, -width - at], "relu")
    return curve(ends, hinges, Layer([[1 / width, -2 / width, 1 / width]], [0], "identity"))


def test_narrow_spikes_are_found():
    assert verdict(spike((0, 1), 0.37123, 1e-9), within={"y": (None, 0.5)}) == "refuted"
    assert verdict(curve((0, 1000), line(1e6, -777.77e6, "gaussian")), work=SECOND, rising={"y": "x"}) == "refuted"


def test_a_limit_that_is_a_rounded_sum_asks_for_a_margin():
    """The stored 0.6 and 0.1 add up to a little more than the stored 0.7, which `eval` never shows."""
    net = curve(OPEN, line(activation="sigmoid"), output={"scale": 0.6, "offset": 0.1})
    result = decide(net, within={"y": (0.1, 0.7)})
    assert (result.verdict, "margin" in result.help) == ("undecided", True)


def test_an_input_that_cannot_move_has_every_trend():
    assert verdict(curve((0, 9)), when={"x": 2}, falling={"y": "x"}) == "proven"
