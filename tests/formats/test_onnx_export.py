import math

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_network, run, run_process

import nnspec
from nnspec import Layer, Network, NnspecError
from nnspec.core.columns import Input, Output
from nnspec.core.probes import all_probes
from nnspec.files import Source
from nnspec.formats.onnx import read, write
from nnspec.formats.onnx.write.graph import SPELLINGS
from nnspec.program.functions import FUNCTIONS

PRECISIONS = ["float64", "float32"]
NAMES = [name for name in FUNCTIONS if name != "piecewise"]
TUNED = [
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
    """The export computes the network in onnxruntime, and so does what it reads back as. Returns the latter."""
    exported = write(net, "")
    cells = all_probes(net, 30).astype(np.float32).astype(np.float64)
    want = net.evaluator().run(cells)
    tolerance = 1e-4 if exported.float32 else 1e-11
    np.testing.assert_allclose(in_onnxruntime(exported.data, net, cells), want, tolerance, tolerance)
    copy = read(Source(exported.data, "model.onnx")).network
    np.testing.assert_allclose(copy.evaluator().run(cells), want, tolerance, tolerance)
    return copy


def with_columns(precision, inputs=COLUMNS, outputs=OUTPUTS):
    columns = [Input(f"in {i}", **settings) for i, settings in enumerate(inputs)]
    outputs = [Output(f"out {i}", **settings) for i, settings in enumerate(outputs)]
    topology = [sum(column.width for column in columns), 4, len(outputs)]
    return random_network(topology, inputs=columns, outputs=outputs, precision=precision)


def test_every_function_but_piecewise_has_a_spelling():
    assert {*SPELLINGS, "mean"} == set(NAMES)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("sharpness", [1.0, -0.7])
@pytest.mark.parametrize("spec", [{"function": name} for name in NAMES] + TUNED, ids=str)
def test_activations(spec, sharpness, precision, tmp_path):
    spec = {**spec, "sharpness": sharpness}
    net = random_network([3, 5, 4], ["exp", spec] if spec["function"] == "simplemax" else spec, precision=precision)
    copy = check(net)
    if spec["function"] not in ("identity", "mean"):  # These are plain scaling, which the reader folds.
        assert [a.weights.tolist() for a in copy.layers] == [a.weights.tolist() for a in net.layers]
    notes = nnspec.save(net, tmp_path / "model.onnx")
    assert notes[-1].startswith("compared with the onnx reference evaluator")
    assert not any("written in float64" in note for note in notes)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", ["softplus", "elu", "silu", "sigmoid", "softmax", "log_softmax", "gelu", "softsign"])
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
    assert check(net) == net


@pytest.mark.parametrize("precision", PRECISIONS)
def test_columns(precision, tmp_path):
    net = with_columns(precision)
    copy = check(net)
    assert copy == net if precision == "float64" else copy.layers == net.layers
    notes = nnspec.save(net, tmp_path / "model.onnx")
    assert notes[0] == "pass 'in 4', 'in 5' as the category's position, counted from 0"
    assert notes[-1].startswith("compared with the onnx reference evaluator")


@pytest.mark.parametrize("position", [3, -1, np.nan])
def test_an_unknown_category_is_an_error_in_the_runtime(position):
    net = with_columns("float64", [COLUMNS[4]])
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
    assert check(net) == net


def test_awkward_numbers_come_back_bit_for_bit():
    weights = np.array([[0.30000000000000004, 5e-324, -0.0, 1.7976931348623157e308]])
    copy = read(Source(write(Network([Layer(weights, None, "tanh")]), "").data, "model.onnx")).network
    assert copy.layers[0].weights.tobytes() == weights.tobytes()


def test_piecewise_is_refused(tmp_path):
    net = random_network([2, 2], {"function": "piecewise", "points": [[0, 0], [1, 1]]})
    with pytest.raises(NnspecError, match="output uses the piecewise function"):
        nnspec.save(net, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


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


def chains(names):
    specs = st.sampled_from([{"function": name} for name in names] + TUNED)
    sharpened = st.builds(lambda spec, k: {**spec, "sharpness": k}, specs, st.sampled_from([1.0, 1.0, 0.5, -1.3]))
    return st.lists(sharpened, min_size=1, max_size=3)


@st.composite
def networks(draw):
    # exp and simplemax magnify rounding without bound, so a fixed tolerance would say nothing about them.
    tame = [name for name in NAMES if name not in ("exp", "simplemax")]
    single = [name for name in tame if not FUNCTIONS[name].layer_wide]
    inputs = [Input(**column) for column in draw(st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=4))]
    sizes = draw(st.lists(st.integers(1, 4), min_size=1, max_size=3))
    layers = []
    for layer in random_network([sum(column.width for column in inputs), *sizes], seed=draw(st.integers(0, 99))).layers:
        own = draw(st.dictionaries(st.integers(0, layer.size - 1), chains(single), max_size=2))
        layers.append(layer.replace(activation=draw(chains(single if own else tame)), overrides=own))
    outputs = [Output(**draw(st.sampled_from(OUTPUTS))) for _ in range(sizes[-1])]
    return Network(layers, inputs=inputs, outputs=outputs, precision=draw(st.sampled_from(PRECISIONS)))


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(networks())
def test_an_export_evaluates_like_its_source(net):
    check(net)


def test_a_float64_gelu_keeps_its_digits():
    net = Network([Layer([[1.0]], None, "gelu")])
    sums = np.array([*np.linspace(-12, 12, 4001), -1e300, -1e9, 1e9, 1e300])
    want = [u * math.erfc(-u / math.sqrt(2)) / 2 for u in sums]
    np.testing.assert_allclose(in_onnxruntime(write(net, "").data, net, sums[:, None])[:, 0], want, 4e-15, 1e-14)


def test_a_function_is_not_taken_for_gelu_by_its_name():
    model = onnx.load_from_string(write(Network([Layer([[1.0]], None, "gelu")]), "").data)
    model.functions[0].node[-1].op_type = "Add"
    with pytest.raises(NnspecError):
        read(Source(model.SerializeToString(), "model.onnx"))
