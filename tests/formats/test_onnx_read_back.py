"""Reading nnspec's own exports: exactly while they are untouched, and from the graph once they are edited."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from onnx_graphs import DENSE, graph, imported, source_of
from strategies import networks
from support import MODELS, all_probes, random_network

import nnspec
from nnspec import Input, Layer, Network, Output
from nnspec.core.keys import DEFAULT_TOLERANCE
from nnspec.formats.onnx import read
from nnspec.formats.onnx.read.own_exports import own_export
from nnspec.formats.onnx.write.writer import to_model
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

PRECISIONS = ["float64", "float32"]


def edited(net, keep_metadata=True):
    model = to_model(net)
    model.graph.node[-1].output[0] = model.graph.output[0].name = "renamed"
    if not keep_metadata:
        del model.metadata_props[:]
    assert own_export(model) is None
    return model


def assert_same_function(copy, net):
    cells = all_probes(net, 30)
    tolerance = 1e-5 if net.precision == "float32" else 1e-11
    np.testing.assert_allclose(copy.evaluator().run(cells), net.evaluator().run(cells), tolerance, tolerance)


@settings(max_examples=40)
@given(networks())
def test_an_untouched_export_comes_back_whole(net):
    assert read(source_of(to_model(net))).network == net.replace(examples=(), tolerance=DEFAULT_TOLERANCE)


def test_an_outline_is_not_taken_on_trust():
    net = random_network([2, 3, 2], "tanh", name="kept")
    model = to_model(net)
    next(node for node in model.graph.node if node.op_type == "Tanh").op_type = "Sigmoid"
    assert imported(model).network == net.replace(layers=[net.layers[0].replace(activation="sigmoid"), net.layers[1]])


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name != "piecewise"])
def test_every_function_is_read_from_the_graph_alone(name, precision):
    net = random_network([3, 5, 4], ["exp", name] if name == "simplemax" else name, precision=precision)
    assert_same_function(read(source_of(edited(net, keep_metadata=False))).network, net)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "spec",
    [
        {"function": "piecewise", "points": [[0, 0], [1, 2], [3, 1]], "outside": [-1, 1]},
        {"function": "step", "at": 0.25, "low": -2.0, "inclusive": True},
        {"function": "rms_norm", "epsilon": 0.5},
        {"function": "elu", "alpha": 0.25},
    ],
    ids=str,
)
def test_settings_survive_an_edit(spec, precision):
    net = random_network([3, 5, 4], spec, precision=precision)
    assert read(source_of(edited(net))).network == net


@pytest.mark.parametrize("name", TRANSFORMS)
def test_columns_survive_an_edit(name):
    transform = {"function": name, "lambda": 0.5} if TRANSFORMS[name].parameters else name
    inputs = [
        Input("a", 0.5, 2.0, clip=(0.5, 9.0), missing=1.0, range=(1.0, 8.0), transform=transform),
        Input("b", categories=["p", "q", "r"], unknown="r", missing="q"),
        Input("c", points=[(0, 1), (1, 3), (3, 4)]),
    ]
    outputs = [Output("y", 3.0, 0.5, transform=transform), Output("z", points=[(0, 0), (1, 2), (5, 3)])]
    net = random_network([5, 3, 2], "tanh", inputs=inputs, outputs=outputs)
    assert imported(edited(net)).network == net


def test_a_residual_model_keeps_its_function_and_properties_through_an_edit():
    net = nnspec.load(MODELS / "friction.nn.yaml")
    copy = imported(edited(net)).network
    assert_same_function(copy, net)
    assert (copy.properties, [column.range for column in copy.inputs]) == (
        net.properties,
        [c.range for c in net.inputs],
    )


def test_a_changed_constant_is_not_taken_for_the_function():
    model = edited(Network([Layer([[1.0]], None, "gelu_tanh")]))
    cubic = next(tensor for tensor in model.graph.initializer if onnx.numpy_helper.to_array(tensor).sum() == 0.044715)
    cubic.CopyFrom(onnx.numpy_helper.from_array(np.array(0.05), cubic.name))
    with pytest.raises(nnspec.NnspecError, match="two values that both depend on the input"):
        read(source_of(model))


def test_an_export_of_version_0_1_is_read_from_its_graph():
    folder = Path(__file__).parent / "onnx_0.1"
    model = onnx.load(folder / "model.onnx")
    assert imported(model).network == nnspec.load(folder / "model.nn.yaml")
    model.functions[0].node[-1].op_type = "Add"  # Its gelu is known by its whole body, not by its name.
    assert "gelu" not in nnspec.dumps(imported(model).network)


def test_a_sharpness_of_0_is_read_from_the_graph():
    model = graph(DENSE + "m = Mul(h, $0) y = Sigmoid(m)")
    model.producer_name = "nnspec"
    assert imported(model).network([1, 2, 3]).tolist() == [0.5] * 4
