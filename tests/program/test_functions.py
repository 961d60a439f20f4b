"""Each function against its plain formula, worked out by mpmath."""

import json
from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from support import ROOT, run_compiled

from nnspec import Activation, Input, Layer, Network, NnspecError, Output
from nnspec.document.check.schema import schema_text
from nnspec.engine.reference import NUMPY
from nnspec.program.functions import FUNCTIONS, INVERSES, TRANSFORMS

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
    "gelu_tanh": lambda u: u / (1 + mp.exp(-2 * mp.sqrt(2 / mp.pi) * (u + mp.mpf("0.044715") * u**3))),
    "mish": lambda u: u * mp.tanh(mp.log1p(mp.exp(u))),
    "hard_swish": lambda u: u * min(max(u + 3, 0), 6) / 6,
}
LAYER_FORMULAS = {
    "softmax": lambda us: [mp.exp(u) / sum(map(mp.exp, us)) for u in us],
    "log_softmax": lambda us: [u - mp.log(sum(map(mp.exp, us))) for u in us],
    "simplemax": lambda us: [u / sum(us) for u in us],
    "rms_norm": lambda us: [u / mp.sqrt(sum(v * v for v in us) / len(us) + mp.mpf("1e-5")) for u in us],
    "layer_norm": lambda us: LAYER_FORMULAS["rms_norm"]([u - sum(us) / len(us) for u in us]),
}


def box_cox(x, power):
    return mp.log(x) if power == 0 else (x**power - 1) / power


TRANSFORM_FORMULAS = {
    "log": mp.log,
    "log10": mp.log10,
    "log1p": mp.log1p,
    "sqrt": mp.sqrt,
    "box_cox": box_cox,
    "yeo_johnson": lambda x, power: box_cox(1 + x, power) if x >= 0 else -box_cox(1 - x, 2 - power),
}
TRANSFORM_CASES = [
    (name, [power] if entry.parameters else [])
    for name, entry in TRANSFORMS.items()
    for power in ((-0.75, 0, 0.5, 2, 2.5) if entry.parameters else [None])
]
ENGINES = {
    "numpy": lambda net, cells: net.evaluator().trace(cells)[0],
    "compiled": run_compiled,
    "compiled, one row": lambda net, cells: run_compiled(net, cells, "one row"),
}
engines = pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
SIZES = np.concatenate([[0, 1e-300, 1e-17], np.geomspace(1e-9, 25, 120), [400, 700]])
SUMS = np.concatenate([SIZES, -SIZES])


def unit(activation, size=1):
    return Network([Layer(np.eye(size), None, activation)])


def test_every_function_has_an_independent_formula():
    assert {*FORMULAS, *LAYER_FORMULAS, "piecewise"} == set(FUNCTIONS)
    assert set(TRANSFORM_FORMULAS) == set(TRANSFORMS) == set(INVERSES)


@engines
@pytest.mark.parametrize("function", FORMULAS)
def test_a_function_keeps_its_relative_accuracy(function, engine):
    with mp.workdps(40):
        want = np.array([float(FORMULAS[function](mp.mpf(u))) for u in SUMS])
    np.testing.assert_allclose(engine(unit(function), SUMS[:, None])[:, 0], want, rtol=1e-12, atol=1e-305)


@pytest.mark.parametrize("function", FORMULAS)
def test_a_function_is_accurate_in_float32(function):
    sums = SUMS[abs(SUMS) < 30].astype(np.float32).astype(float)
    want = [float(FORMULAS[function](mp.mpf(u))) for u in sums]
    got = run_compiled(unit(function), sums[:, None], dtype="float32")[:, 0]
    np.testing.assert_allclose(got, want, rtol=2e-6, atol=1e-7)


@pytest.mark.parametrize("function", FORMULAS)
def test_a_slope_is_the_derivative(function):
    sums = np.linspace(-12.01, 12, 41)
    with mp.workdps(40):
        want = [float(mp.diff(FORMULAS[function], mp.mpf(u))) for u in sums]
    np.testing.assert_allclose(unit(function).gradient(sums[:, None])[:, 0, 0], want, rtol=1e-11, atol=1e-25)


@pytest.mark.parametrize("function", sorted(set(FORMULAS) - {"mean"}))
def test_between_its_listed_places_a_function_keeps_its_direction_and_its_curvature(function):
    entry = FUNCTIONS[function]
    own = dict(entry.parameters)
    places = [u for kind in (entry.turns, entry.bends, entry.corners, entry.jumps) for u in kind(**own)]
    places += [u + turn * entry.period for u in places for turn in (-2, -1, 1) if entry.period]
    for low, high in pairwise(sorted({-9.0, 9.0, *(u for u in places if abs(u) < 9)})):
        slopes = entry.slope(NUMPY, np.linspace(low + 1e-6, high - 1e-6, 400), **own) + np.zeros(400)
        assert (slopes >= 0).all() or (slopes <= 0).all()
        assert (np.diff(slopes) >= -1e-15).all() or (np.diff(slopes) <= 1e-15).all()
        assert not entry.straight or not np.diff(slopes).any()
    with mp.workdps(40):
        assert all(abs(mp.diff(FORMULAS[function], u)) < 1e-15 for u in entry.turns(**own))
        assert function == "softsign" or all(abs(mp.diff(FORMULAS[function], u, 2)) < 1e-15 for u in entry.bends(**own))


@engines
@pytest.mark.parametrize("function", LAYER_FORMULAS)
def test_a_layer_wide_function_holds_from_tiny_to_huge_sums(function, engine):
    sums = np.outer([1e-200, 1e-3, 1, 30, 1e20, 1e200, 8e307], [1.0, -0.3, 0.9, 0.8, 0.1])
    with mp.workdps(40):
        want = [list(map(float, LAYER_FORMULAS[function](list(map(mp.mpf, row))))) for row in sums]
    np.testing.assert_allclose(
        engine(unit(function, 5), sums), want, rtol=1e-13, atol=1e-14 * (function == "log_softmax")
    )


@pytest.mark.parametrize("function", LAYER_FORMULAS)
def test_a_layer_wide_slope_is_the_derivative(function):
    sums = [0.3, -1.1, 2.0]
    with mp.workdps(40):
        want = mp.jacobian(lambda *us: LAYER_FORMULAS[function](us), sums)
    np.testing.assert_allclose(unit(function, 3).gradient(sums), np.array(want.tolist(), float), rtol=1e-9)


@pytest.mark.parametrize(("name", "power"), TRANSFORM_CASES)
def test_a_transform_its_inverse_and_their_slopes(name, power):
    spec = {"function": name, "lambda": power[0]} if power else name
    raw = np.array([0.001, 0.3, 1.5, 70.0] + [-0.9, -1e-9, -40.0] * (name == "yeo_johnson"))
    with mp.workdps(40):
        formula = lambda x: TRANSFORM_FORMULAS[name](mp.mpf(x), *power)  # noqa: E731
        want, slopes = np.array([(formula(x), mp.diff(formula, x)) for x in raw], float).T
    into = unit("identity").replace(inputs=[Input(transform=spec)])
    back = unit("identity").replace(outputs=[Output(transform=spec)])
    for engine in (ENGINES["numpy"], run_compiled):
        np.testing.assert_allclose(engine(into, raw[:, None])[:, 0], want, rtol=1e-13)
        np.testing.assert_allclose(engine(back, want[:, None])[:, 0], raw, rtol=1e-8)
    np.testing.assert_allclose(into.gradient(raw[:, None]).ravel(), slopes, rtol=1e-12)
    np.testing.assert_allclose(back.gradient(want[:, None]).ravel(), 1 / slopes, rtol=1e-8)


@engines
def test_logarithms_hold_at_the_ends_of_the_numbers(engine):
    raw = np.array([5e-324, 1e-310, 2.3e-308, 0.7071, 1 - 1e-16, 1, 1 + 3e-16, 1.4143, 1.7e308])
    for name in ("log", "log1p"):
        got = engine(unit("identity").replace(inputs=[Input(transform=name)]), raw[:, None])[:, 0]
        np.testing.assert_allclose(got, [float(TRANSFORM_FORMULAS[name](mp.mpf(x))) for x in raw], rtol=1e-15)


@pytest.mark.parametrize(
    ("columns", "value", "said"),
    [
        ({"inputs": [Input("a", transform="log")]}, 0, "row 2, input 'a': 0.0 is outside.*values above 0"),
        ({"inputs": [Input("a", transform="log1p")]}, -1, "values above -1"),
        ({"inputs": [Input("a", transform="sqrt")]}, -1e-9, "values of 0 or more"),
        ({"outputs": [Output("y", transform="sqrt")]}, -9, "row 2: the output 'y' has no value.*sqrt never gives"),
        ({"outputs": [Output("y", transform={"function": "box_cox", "lambda": 2})]}, -9, "never gives"),
    ],
)
def test_a_value_outside_a_transform_is_a_bad_row_though_tanh_would_hide_an_infinity(columns, value, said):
    with pytest.raises(NnspecError, match=said):
        unit("tanh").replace(**columns)([[1], [value]])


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
        ("gelu_tanh", [0, 1.7e308]),
        ("mish", [0, 1.7e308]),
        ("hard_swish", [0, 1.7e308]),
        ("elu", [-1, 1.7e308]),
    ],
)
@engines
def test_nothing_overflows_on_the_way_to_a_finite_result(function, ends, engine):
    got = engine(unit(function), np.array([[-1.7e308], [1.7e308], [-np.inf], [np.nan]]))[:, 0]
    assert got[:3].tolist() == [*ends, ends[0]]
    assert np.isnan(got[3])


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
    parameters = {}
    for branch in definitions["settings"]["allOf"]:
        chosen = branch["if"]["properties"]["function"]
        for function in chosen.get("enum") or set(FUNCTIONS) - set(chosen["not"]["enum"]):
            parameters[function] = [key for key in branch["then"]["properties"] if key not in ("function", "sharpness")]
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
        ("step", {"inclusive": "false"}, "cannot take"),
        ("purelin", {}, "'identity'"),
        ("hardlim", {}, "step, inclusive: true"),
    ],
)
def test_a_wrong_activation_is_explained(function, settings, said):
    with pytest.raises(NnspecError, match=said):
        Activation(function, **settings)
