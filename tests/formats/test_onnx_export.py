import math
from functools import reduce
from operator import add

import numpy as np
import onnx
import onnxruntime
import pytest
from formats.export_support import finite_probes, random_model
from support import random_network, run, run_process

import nnspec
from nnspec import Layer, Network
from nnspec.core.columns import Input, Output
from nnspec.files import Source
from nnspec.formats.onnx import read, write
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

PRECISIONS = ["float64", "float32"]
NAMES = [name for name in FUNCTIONS if name != "piecewise"]
TUNED = [
    {"function": "piecewise", "points": [[-1, 2], [0.1, 0.5], [1, 3]], "outside": [-7, 3]},
    {"function": "layer_norm", "epsilon": 0.1},
    {"function": "clamp", "min": -0.3, "max": 0.7},
    {"function": "step", "at": 0.1, "low": -2.0, "high": 0.3, "inclusive": True},
    {"function": "leaky_relu", "alpha": 0.1},
    {"function": "leaky_relu", "alpha": -1.7},
    {"function": "elu", "alpha": 0.3},
]
COLUMNS = [
    {},
    {"offset": 5.1, "scale": -0.3},
    {"clip": (-0.5, None), "missing": -2.0},
    {"clip": (0.1, 0.9), "offset": 0.5, "scale": 0.2, "missing": 0.3},
    {"categories": ("red", "green", "blue")},
    {"categories": (7, 3), "missing": 3},
    {"points": ((0.1, 1.0), (0.7, 0.3), (2.0, -1.1)), "clip": (None, 3.0), "missing": 0.5},
    {"points": ((-1.0, -0.3), (3.0, 0.9))},
]
OUTPUTS = [{}, {"offset": 3.3, "scale": -1.7}, {"points": ((0.1, 1.0), (0.7, 0.3), (2.0, -1.1))}]


def in_onnxruntime(data, net, cells):
    onnx.checker.check_model(data, full_check=True)
    session = onnxruntime.InferenceSession(data)
    (feed,), (_,) = session.get_inputs(), session.get_outputs()
    assert feed.shape == ["batch", len(net.inputs)]
    assert feed.type == {"float64": "tensor(double)", "float32": "tensor(float)"}[net.precision]
    return session.run(None, {feed.name: cells.astype(net.precision)})[0]


def check(net):
    """The export computes the network in onnxruntime, and reads back as the same network."""
    exported = write(net, "")
    cells, _ = finite_probes(net, 30)
    cells = cells.astype(net.precision).astype(np.float64)
    tolerance = 1e-4 if exported.float32 else 1e-11
    got = in_onnxruntime(exported.data, net, cells)
    np.testing.assert_allclose(got, net.evaluator().run(cells), tolerance, tolerance)
    assert read(Source(exported.data, "model.onnx")).network == net


def with_columns(precision, inputs=COLUMNS, outputs=OUTPUTS):
    columns = [Input(f"in {i}", **settings) for i, settings in enumerate(inputs)]
    outputs = [Output(f"out {i}", **settings) for i, settings in enumerate(outputs)]
    topology = [sum(column.width for column in columns), 4, len(outputs)]
    return random_network(topology, inputs=columns, outputs=outputs, precision=precision)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("sharpness", [1.0, -0.7])
@pytest.mark.parametrize("spec", [{"function": name} for name in NAMES] + TUNED, ids=str)
def test_activations(spec, sharpness, precision, tmp_path):
    spec = {**spec, "sharpness": sharpness}
    net = random_network([3, 5, 4], ["exp", spec] if spec["function"] == "simplemax" else spec, precision=precision)
    check(net)
    notes = nnspec.save(net, tmp_path / "model.onnx")
    assert notes[-1].startswith("compared with the onnx reference evaluator")
    assert not any("written in float64" in note for note in notes)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", [name for name in NAMES if name not in ("exp", "sine")])
def test_large_sums_do_not_overflow(name, precision, tmp_path):
    net = Network([Layer([[2000.0], [-1500.0]], None, name)], precision=precision)
    check(net)
    assert not any("written in float64" in note for note in nnspec.save(net, tmp_path / "model.onnx"))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_neurons_with_their_own_activations(precision):
    net = random_network([3, 7, 3], precision=precision)
    own = {0: "relu", 2: ["sine", {"function": "sigmoid", "sharpness": 3.0}], 3: "identity", 5: "relu"}
    layers = [net.layers[0].replace(overrides=own), net.layers[1].replace(overrides={1: "identity"})]
    net = net.replace(layers=layers, outputs=[Output(offset=1.0, scale=2.0)] * 3)
    check(net)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_columns(precision, tmp_path):
    net = with_columns(precision)
    check(net)
    notes = nnspec.save(net, tmp_path / "model.onnx")
    assert notes[0] == "pass 'in 4', 'in 5' as the category's position, counted from 0"
    assert notes[-1].startswith("compared with the onnx reference evaluator")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("position", "unknown"),
    [(3, None), (-1, None), *((x, label) for x in (0.5, -0.5, 7.5, np.nan, np.inf) for label in (None, "red"))],
)
def test_what_is_no_position_is_an_error_in_the_runtime(position, unknown, precision):
    net = with_columns(precision, [{**COLUMNS[4], "unknown": unknown}])
    with pytest.raises(Exception, match="Unknown Category"):
        in_onnxruntime(write(net, "").data, net, np.array([[position]]))


@pytest.mark.parametrize(
    ("outputs", "labels"),
    [(3, {"classes": ["a", "1", 2]}), (1, {"classes": ["no", "yes"]}), (1, {"classes": [0, 1], "cutoff": 0.8})],
)
def test_names_and_classes_come_back(outputs, labels):
    text = {"name": "é\n\0'", "description": "two\nlines", "metadata": {"b": [1, None], "a": 0.1}}
    net = random_network([2, 2, outputs], "sigmoid", inputs=[Input('a "b"'), Input("ü")], **labels, **text)
    net = net.replace(layers=[net.layers[0].replace(name="first", names=["p", "q"]), net.layers[1]])
    check(net)


def test_awkward_numbers_come_back_bit_for_bit():
    weights = np.array([[0.30000000000000004, 5e-324, -0.0, 1.7976931348623157e308]])
    copy = read(Source(write(Network([Layer(weights, None, "tanh")]), "").data, "model.onnx")).network
    assert copy.layers[0].weights.tobytes() == weights.tobytes()


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("spec", [{"function": name} for name in NAMES] + TUNED, ids=str)
def test_nan_reaches_the_output_in_the_runtime(spec, precision):
    net = random_network([2, 3], spec, inputs=[Input(clip=(-1, 1)), Input()], precision=precision)
    for rows in (1, 40):  # onnxruntime has other code for whole vectors.
        assert np.isnan(in_onnxruntime(write(net, "").data, net, np.array([[np.nan, 0.5]] * rows))).all()


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_keep_their_digits_and_their_domains(transform):
    spec = {"function": transform, "lambda": -0.5} if TRANSFORMS[transform].parameters else transform
    cells = np.array([[-3, -1, -0.5, -1e-12, 0, 1e-300, 1e-9, 0.4, 1 + 1e-9, 2, 5, 300]]).T
    for columns in ({"inputs": [Input(transform=spec)]}, {"outputs": [Output(transform=spec)]}):
        net = Network([Layer([[1.0]], None, "identity")], **columns)
        got = in_onnxruntime(write(net, "").data, net, cells)
        np.testing.assert_allclose(got, net.evaluator().run(cells), rtol=1e-13)


def test_any_other_position_is_the_unknown_category():
    net = Network([Layer([[1, 2, 3]], None, "identity")], inputs=[Input(categories=(True, False, "x"), unknown=False)])
    assert in_onnxruntime(write(net, "").data, net, np.c_[[0, 1, 2, 3, -1]]).ravel().tolist() == [1, 2, 3, 2, 2]


def test_a_tie_falls_as_in_python():
    rng = np.random.default_rng(0)
    tenths, row = rng.integers(1, 30, (60, 5)), np.array([3, 7, 11, 13, 9])
    net = Network([Layer(tenths / 10, -(tenths @ row) / 100, "step")])
    want = [
        float(reduce(add, own * (row / 10)) + t > 0) for own, t in zip(tenths / 10, -(tenths @ row) / 100, strict=True)
    ]
    assert in_onnxruntime(write(net, "").data, net, np.array([row / 10] * 9)).tolist() == [want] * 9


def test_a_layer_norm_far_from_zero_keeps_its_digits():
    net = Network([Layer(np.eye(40), None, "layer_norm")])
    cells = 1e9 + np.random.default_rng(0).normal(size=(20, 40))
    small = cells - 1e9
    want = (small - small.mean(axis=1, keepdims=True)) / np.sqrt(small.var(axis=1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(in_onnxruntime(write(net, "").data, net, cells), want, atol=1e-12)


def test_many_points_take_few_nodes():
    xs = np.arange(10_000.0)
    net = Network([Layer([[1.0]], None, "identity")], inputs=[Input(points=np.c_[xs, np.sqrt(xs)])])
    data, cells = write(net, "").data, np.array([0, 0.5, 4095, 4096.5, 8191.5, 9998.5, 9999])
    assert len(onnx.load_from_string(data).graph.node) < 100
    np.testing.assert_allclose(in_onnxruntime(data, net, cells[:, None])[:, 0], np.interp(cells, xs, np.sqrt(xs)))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_float64_comes_with_a_note_for_opencv(precision):
    notes = " ".join(write(random_network([1, 1], precision=precision), "").notes)
    assert ("OpenCV 5 miscomputes; for that runtime, try --precision float32" in notes) == (precision == "float64")


@pytest.mark.parametrize("column", [{"offset": 1.7e9 + 0.5, "scale": 100.0}, {"offset": 1e50, "scale": 1e50}])
def test_float32_that_would_change_the_results_is_written_in_float64(column, tmp_path):
    net = with_columns("float32", [column])
    assert "written in float64" in " ".join(nnspec.save(net, tmp_path / "model.onnx"))
    assert onnx.load(tmp_path / "model.onnx").graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.DOUBLE


def test_the_same_bytes_from_another_process_and_name(tmp_path, monkeypatch):
    nnspec.save(with_columns("float32"), tmp_path / "model.nn.yaml")
    assert run("convert", tmp_path / "model.nn.yaml", tmp_path / "a.onnx").exit_code == 0
    monkeypatch.setenv("PYTHONHASHSEED", "7")
    assert run_process("convert", "model.nn.yaml", "b.onnx", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()


@pytest.mark.parametrize("seed", range(80))
def test_an_export_evaluates_like_its_source(seed):
    # These magnify rounding without bound, so a fixed tolerance would say nothing about them.
    check(random_model(seed, [name for name in FUNCTIONS if name not in ("exp", "simplemax")]))


def test_a_float64_gelu_keeps_its_digits():
    net = Network([Layer([[1.0]], None, "gelu")])
    sums = np.array([*np.linspace(-12, 12, 4001), -1e300, -1e9, 1e9, 1e300])
    want = [u * math.erfc(-u / math.sqrt(2)) / 2 for u in sums]
    np.testing.assert_allclose(in_onnxruntime(write(net, "").data, net, sums[:, None])[:, 0], want, 4e-15, 1e-14)
