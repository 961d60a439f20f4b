"""Each function against its plain formula, worked out by mpmath."""

import json

import mpmath as mp
import numpy as np
import pytest
from support import ROOT

from nnspec import Activation, Layer, Network, NnspecError
from nnspec.document.check.schema import schema_text
from nnspec.program.functions import FUNCTIONS

FORMULAS = {
    "identity": lambda u: u,
    "mean": lambda u: u,
    "clamp": lambda u: min(max(u, -1), 1),
    "step": lambda u: int(u > 0),
    "sigmoid": lambda u: 1 / (1 + mp.exp(-u)),
    "bipolar_sigmoid": lambda u: mp.tanh(u),
    "tanh": mp.tanh,
    "exp": mp.exp,
    "sine": mp.sin,
    "softsign": lambda u: u / (1 + abs(u)),
    "gaussian": lambda u: mp.exp(-u * u),
    "relu": lambda u: max(u, 0),
    "leaky_relu": lambda u: u if u > 0 else u / 100,
    "elu": lambda u: u if u > 0 else mp.expm1(u),
    "gelu": lambda u: u * mp.ncdf(u),
    "silu": lambda u: u / (1 + mp.exp(-u)),
    "softplus": lambda u: mp.log1p(mp.exp(u)),
}
SIZES = np.concatenate([[0, 1e-300, 1e-17], np.geomspace(1e-9, 25, 120), [400, 700]])
SUMS = np.concatenate([SIZES, -SIZES])


def unit(activation, size=1):
    return Network([Layer(np.eye(size), None, activation)])


@pytest.mark.parametrize("function", FORMULAS)
def test_a_function_keeps_its_relative_accuracy_in_rows_and_in_large_batches(function):
    with mp.workdps(40):
        want = np.array([float(FORMULAS[function](mp.mpf(u))) for u in SUMS])
    net = unit(function)
    np.testing.assert_allclose([net([u])[0] for u in SUMS], want, rtol=1e-12, atol=1e-305)
    np.testing.assert_allclose(net(np.tile(SUMS, 400)[:, None])[:, 0], np.tile(want, 400), rtol=1e-12, atol=1e-305)


@pytest.mark.parametrize(
    ("function", "ends"),
    [
        ("sigmoid", [0, 1]),
        ("bipolar_sigmoid", [-1, 1]),
        ("tanh", [-1, 1]),
        ("softsign", [-1, 1]),
        ("gaussian", [0, 0]),
        ("softplus", [0, 1.7e308]),
        ("silu", [0, 1.7e308]),
        ("gelu", [0, 1.7e308]),
        ("elu", [-1, 1.7e308]),
    ],
)
@pytest.mark.parametrize("rows", [1, 20_000])
def test_nothing_overflows_on_the_way_to_a_finite_result(function, ends, rows):
    assert unit(function)(np.tile([[-1.7e308], [1.7e308]], (rows, 1)))[:2, 0].tolist() == ends


@pytest.mark.parametrize("function", ["tanh", "sigmoid"])
@pytest.mark.parametrize("reach", [0.01, 5, 63, 1e3, 1e9, 1e13])
def test_the_table_route_holds_over_each_range(function, reach):
    sums = np.random.default_rng(0).uniform(-reach, reach, 150)
    want = np.tile([float(FORMULAS[function](mp.mpf(u))) for u in sums], 100)
    np.testing.assert_allclose(unit(function)(np.tile(sums, 100)[:, None])[:, 0], want, rtol=1e-14, atol=1e-305)


def test_a_trace_shows_the_sums_whatever_the_functions_do_with_them():
    [layer] = Network([Layer([[2], [3]], [1, 0], "sigmoid", overrides={1: "relu"})]).trace([1])
    assert layer.sums.tolist() == [3, 3]
    assert layer.values.tolist() == pytest.approx([float(FORMULAS["sigmoid"](3)), 3], abs=1e-15)


def test_layer_wide_functions_bear_large_sums():
    assert unit("softmax", 2)([1000, 1000]).tolist() == [0.5, 0.5]
    assert unit("log_softmax", 2)([1000, 0]).tolist() == [0, -1000]
    assert unit("simplemax", 2)([1.5e308, 0.5e308]).tolist() == [0.75, 0.25]


def test_a_step_does_not_turn_nan_into_a_number():
    net = Network([Layer([[1], [1]], None, "exp"), Layer([[1, -1]], None, "step")])
    with pytest.raises(NnspecError, match="row 2: the output 'y1' is nan"):
        net([[1], [1000]])


def test_the_schema_and_the_docs_know_every_function_and_parameter():
    definitions = json.loads(schema_text())["$defs"]
    assert sorted(definitions["functionName"]["enum"]) == sorted(FUNCTIONS)
    parameters = {
        function: [key for key in branch["then"]["properties"] if key not in ("function", "sharpness")]
        for branch in definitions["settings"]["allOf"]
        for function in branch["if"]["properties"]["function"]["enum"]
    }
    assert parameters == {name: list(function.parameters) for name, function in FUNCTIONS.items()}
    manual = (ROOT / "docs/format.md").read_text("utf-8")
    for name, function in FUNCTIONS.items():
        [row] = [line for line in manual.splitlines() if line.startswith(f"| `{name}` |")]
        assert all(f"`{key}`" in row for key in function.parameters)


@pytest.mark.parametrize(
    ("function", "settings", "said"),
    [
        ("linear", {}, "'identity'.*'mean'"),
        ("logistic", {}, "'sigmoid'"),
        ("tanh", {"alpha": 1}, "no parameter 'alpha'"),
        ("piecewise", {}, "cannot take"),
        ("elu", {"alpha": "much"}, "cannot take"),
    ],
)
def test_a_wrong_activation_is_explained(function, settings, said):
    with pytest.raises(NnspecError, match=said):
        Activation(function, **settings)
