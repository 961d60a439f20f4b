"""Graphs as other producers write them. onnxruntime gives the expected numbers."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_graphs import DENSE, graph, imported, refusal, source_of
from support import random_network

import nnspec
from nnspec.core.activations import describe
from nnspec.formats.onnx import widen, write

onnxruntime.set_default_logger_severity(3)


def check(model, shape=(7, 3), rows=7, reference=True):
    """Compare the import with onnxruntime on inputs of this shape."""
    net = imported(model, reference).network
    x = (np.random.default_rng(1).normal(size=shape) * 3).astype(np.float32)
    want = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]
    np.testing.assert_allclose(net(x.reshape(rows, -1)), want.reshape(rows, -1), rtol=1e-4, atol=1e-4)
    return net


def test_gemm_flags():
    model = graph(
        "B = Constant<value=float[2,2] {1,2,3,4}>() C = Constant<value=float[2] {2,4}>()"
        "y = Gemm<transB=1, alpha=2.0, beta=0.5>(x, B, C)",
        "float[N,2] x",
    )
    assert imported(model).network([1, 0]).tolist() == [3, 8]


ACTIVATIONS = {
    "y = LeakyRelu(h)": "leaky_relu",
    "y = LeakyRelu<alpha=0.2>(h)": "leaky_relu(alpha=0.2)",
    "y = PRelu(h, $0.25)": "leaky_relu(alpha=0.25)",
    "a = Mul(h, $0.25) y = Max(a, h)": "leaky_relu(alpha=0.25)",
    "c = Less(h, $0) a = Mul(h, $0.25) y = Where(c, a, h)": "leaky_relu(alpha=0.25)",
    "r = Relu(h) n = Neg(h) m = Relu(n) a = Mul(m, $-0.25) y = Add(r, a)": "leaky_relu(alpha=0.25)",
    "m = Min(h, $0) a = Mul(m, $0.25) r = Max(h, $0) y = Add(a, r)": "leaky_relu(alpha=0.25)",
    "c = Greater(h, $0) y = Where(c, h, $0)": "relu",
    "y = Max($0, h)": "relu",
    "y = Clip(h, $0)": "relu",
    "y = Clip(h, $0, $6)": "clamp(min=0.0, max=6.0)",
    "a = Min(h, $2) y = Max(a, $-1)": "clamp(max=2.0)",
    "s = Sigmoid(h) y = Mul(s, h)": "silu",
    "a = Div(h, $1.4142135) e = Erf(a) p = Add(e, $1) m = Mul(h, p) y = Mul(m, $0.5)": "gelu",
    "a = Mul(h, $0.70710677) e = Erf(a) p = Add($1, e) m = Mul(h, $0.5) y = Mul(m, p)": "gelu",
    "a = Mul(h, $-0.70710677) e = Erf(a) p = Sub($1, e) m = Mul(p, $0.5) y = Mul(h, m)": "gelu",
    "a = Neg(h) e = Exp(a) p = Add(e, $1) y = Reciprocal(p)": "sigmoid",
    "s = Softplus(h) c = Greater(h, $20) y = Where(c, h, s)": "softplus",
    "a = Pow(h, $2) n = Neg(a) y = Exp(n)": "gaussian",
    "c = GreaterOrEqual(h, $0.5) y = Cast<to=1>(c)": "step(at=0.5, inclusive=true)",
    "c = Greater($0.5, h) y = Where(c, $3, $2)": "step(at=0.5, low=3.0, high=2.0, inclusive=true)",
    "a = Mul(h, $2) y = Tanh(a)": "tanh(sharpness=2.0)",
    "m = ReduceMax<axes=[1]>(h) a = Sub(h, m) e = Exp(a) s = ReduceSum(e, #1) y = Div(e, s)": "softmax",
    "s = Softmax(h) y = Log(s)": "log_softmax",
    "d = Dropout(h) i = Identity(d) y = Cast<to=1>(i)": "identity",
    "unused = Mish(h) y = Relu(h)": "relu",
}


@pytest.mark.parametrize("nodes", ACTIVATIONS)
def test_activations_are_recognised(nodes):
    model = graph(DENSE + nodes)
    net = check(model) if "unused" not in nodes else imported(model).network
    assert (describe(net.layers[0].activation), net.precision) == (ACTIVATIONS[nodes], "float32")
    assert not net.outputs[0].is_scaled


@pytest.mark.parametrize(
    "nodes",
    [
        "a = Selu(h)",
        "a = Celu<alpha=0.7>(h)",
        "a = HardSigmoid(h)",
        "a = Abs(h)",
        "a = Cos(h)",
        "a = PRelu(h, v4)",
        "a = Sub(v4, h)",
        "a = Sum(v4, h, $2)",
        "a = Clip(h, $2, $1)",
        "c = Less(h, $1) a = Where(c, h, $1)",
        "b = Mul(h, $3) c = Add(b, $1) a = Min(c, h)",
        "b = Mul(h, $1.702) s = Sigmoid(b) a = Mul(h, s)",
        "s = Sigmoid(h) a = Log(s)",
        "r = Relu(h) a = BatchNormalization(r, v4, u4, t4, p4)",
        "b = BatchNormalization<epsilon=0.5>(h, v4, u4, t4, p4) a = Tanh(b)",
        "r = Tanh(h) b = BatchNormalization(r, v4, u4, t4, p4) a = Softmax(b)",
        "a = Gather<axis=1>(h, #3,0,2,1)",
        "s = Softmax(h) a = Gather<axis=1>(s, #3,0,2,1)",
        "l, r = Split<axis=1>(h, #1,3) s = Sigmoid(l) t = Tanh(r) a = Concat<axis=1>(t, s)",
        "k = Greater(v4, $0) r = Relu(h) t = Tanh(h) a = Where(k, r, t)",
        "a = ai.onnx.ml.Binarizer<threshold=0.3>(h)",
    ],
)
@pytest.mark.parametrize("end", ["y = Identity(a)", "y = MatMul(a, w4x2)"])
def test_steps_between_layers_and_after_the_last(nodes, end):
    check(graph(f"{DENSE}{nodes} {end}"))


@pytest.mark.parametrize(
    ("signature", "shape", "rows", "nodes"),
    [
        ("float[3] x", (3,), 1, "a = MatMul(w4x3, x) y = Add(a, v4)"),
        ("float[3] x", (3,), 1, "y = MatMul(x, v3)"),
        ("float[3,1] x", (3, 1), 1, "y = Gemm(w4x3, x, v4x1)"),
        ("float[N,3] x", (7, 3), 7, "a = Gemm<transA=1, transB=1>(w3x4, x, v4x1) y = Transpose(a)"),
        ("float[N,3] x", (7, 3), 7, "y = MatMul(x, v3)"),
        ("float[N,M] x", (7, 3), 7, "y = MatMul(x, w3x4)"),
        ("float[] x", (7, 3), 7, "y = Gemm<transB=1>(x, w4x3)"),
        ("float[N,T,3] x", (1, 7, 3), 7, "a = MatMul(x, w1x3x4) y = Softmax(a)"),
        ("float[5,3] x", (5, 3), 5, "y = MatMul(x, w3x4)"),
        ("float[5,2,3] x", (5, 2, 3), 5, "f = Reshape(x, #5,6) y = MatMul(f, w6x2)"),
        ("float[2,3] x", (2, 3), 1, "f = Reshape(x, #1,6) y = MatMul(f, w6x2)"),
        ("float[N,3] x", (1, 3), 1, "f = Reshape(x, #1,-1) y = MatMul(f, w3x4)"),
        (
            "float[N,2,3] x",
            (7, 2, 3),
            7,
            "a = Sub(x, v2x1) t = Transpose<perm=[0,2,1]>(a) f = Flatten(t) y = MatMul(f, w6x2)",
        ),
        (
            "float[N,2,3] x",
            (7, 2, 3),
            7,
            "b = BatchNormalization(x, v2, u2, t2, p2) f = Reshape(b, #0,-1) y = MatMul(f, w6x2)",
        ),
        (
            "float[N,2,3] x",
            (7, 2, 3),
            7,
            "s = Shape(x) n = Slice(s, #0, #1) t = Concat<axis=0>(n, #-1) f = Reshape(x, t) y = MatMul(f, w6x2)",
        ),
        ("float[N,2,1,3] x", (7, 2, 1, 3), 7, "c = Conv(x, w4x2x1x3, v4) r = Relu(c) y = Conv(r, w2x4x1x1)"),
        ("float[N,5] x", (7, 5), 7, "s = Slice(x, #-1, #-99, #1, #-2) y = MatMul(s, w3x4)"),
        ("float[N,3] x", (7, 3), 7, 'y = Einsum<equation="oi,bi->bo">(w4x3, x)'),
        ("float[N,2,3] x", (7, 2, 3), 7, 'y = Einsum<equation="...ij,jaib->...ba">(x, w3x2x2x4)'),
        ("float[N,3] x", (7, 3), 7, "t = Tanh(x) y = MatMul(t, w3x4)"),
        (
            "float[N,3] x",
            (7, 3),
            7,
            "n = ReduceL2<axes=[0]>(w3x4) w = Div(w3x4, n) m = MatMul(w, w4x2) y = MatMul(x, m)",
        ),
    ],
)
def test_shapes(signature, shape, rows, nodes):
    check(graph(nodes, signature), shape, rows)


@pytest.mark.parametrize(
    ("nodes", "topology"),
    [
        ("r = Relu(h) a = MatMul(r, w4x3) y = Add(a, x)", (3, 4, 3, 3)),
        ("a = Tanh(h) b = Sub(a, h) y = MatMul(b, w4x2)", None),
        ("r = Relu(h) c = Concat<axis=1>(x, r) y = MatMul(c, w7x2)", (3, 4, 2)),
        ("a = MatMul(x, w3x2) c = Concat<axis=1>(a, h) r = Relu(c) y = MatMul(r, w6x2)", None),
        ("a = Relu(h) c = Concat<axis=1>(a, h) y = MatMul(c, w8x2)", None),
        ("c = Concat<axis=1>(x, x) y = MatMul(c, w6x2)", (3, 2)),
        ("a = Add(h, h) b = Relu(a) y = Sum(b, b, b)", (3, 4)),
        ("z = Mul(h, $0) k = Add(z, v4) r = Relu(h) c = Concat<axis=1>(k, r) y = MatMul(c, w8x2)", (3, 4, 2)),
        ("r = Relu(h) y = ReduceSum(r, #1)", (3, 4, 1)),
        ("r = Reshape(h, #0,2,2) s = Softmax(r) y = MatMul(s, w2x3)", None),
    ],
)
def test_graphs_that_are_no_chain(nodes, topology):
    net = check(graph(DENSE + nodes))
    assert topology in (None, net.topology)


def test_a_batch_along_the_second_axis():
    model = graph("a = MatMul(w4x3, x) y = Softmax<axis=0>(a)", "float[3,N] x")
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    want = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]
    np.testing.assert_allclose(imported(model).network(x.T), want.T, atol=1e-6)


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_attributes_of_old_opsets(opset):
    nodes = "b = BatchNormalization(h, v4, u4, t4, p4) c = Clip<max=0.5>(b) u = Unsqueeze<axes=[1]>(c) y = Softmax(u)"
    check(graph(DENSE + nodes, opset=opset))


def test_broadcasting_and_unflattened_gemm_of_opset_6():
    nodes = "a = Sub<broadcast=1, axis=1>(x, v3) y = Gemm<transB=1, broadcast=1>(a, w4x3, v4)"
    model = graph(nodes, "float[1,3,1,1] x", opset=6)
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    want = stored["w4x3"] @ ([1, 2, 4] - stored["v3"]) + stored["v4"]
    np.testing.assert_allclose(imported(model, reference=False).network([1, 2, 4]), want, atol=1e-6)


def test_local_functions_and_constant_conditions():
    function = """<domain: "local", opset_import: ["": 17]>
        Block <slope> (a, w) => (b) { m = MatMul(a, w) b = LeakyRelu<alpha: float = @slope>(m) }"""
    nodes = """h = local.Block<slope=0.5>(x, w3x4) c = Greater($1, $0)
        y = If(c) <then_branch = a () => (float[N,2] r) { r = local.Block<slope=0.1>(h, w4x2) },
                   else_branch = b () => (float[N,2] r) { r = MatMul(h, w4x2) }>"""
    net = check(graph(nodes, extra=function), reference=False)
    assert [layer.activation[0]["alpha"] for layer in net.layers] == [0.5, 0.1]


def test_a_function_has_its_own_defaults_and_opset():
    function = """<domain: "local", opset_import: ["": 16]>
        Leak <slope: float = 0.5> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    net = imported(graph(DENSE + "y = local.Leak(h)", extra=function)).network
    assert describe(net.layers[0].activation) == "leaky_relu(alpha=0.5)"


def test_scaling_goes_to_the_columns_and_no_name_is_invented():
    model = graph(
        "c = Clip(x, $-1, $2) a = Sub(c, v3) b = Div(a, p3) h = MatMul(b, w3x4) m = Mul(h, v4) y = Add(m, u4)"
    )
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor).tolist() for tensor in model.graph.initializer}
    net = check(model)
    assert [(c.offset, c.scale) for c in net.inputs] == list(zip(stored["v3"], stored["p3"], strict=True))
    assert [(c.scale, c.offset) for c in net.outputs] == list(zip(stored["v4"], stored["u4"], strict=True))
    assert (net.inputs[0].name, net.inputs[0].clip, net.outputs[0].name, net.name) == ("x1", (-1, 2), "y1", None)
    assert (net.precision, imported(model).notes, imported(model).float32) == ("float32", (), True)


@pytest.mark.parametrize("nodes", ["y = Gelu(h)", "e = Erf(h) p = Add(e, $1) y = Mul(h, p)"])
def test_float64_is_compared_in_float64(nodes):
    model = widen(source_of(graph(DENSE + nodes, opset=20))).data
    assert (imported(model).float32, imported(model).network.precision) == (False, "float64")


def test_a_graph_with_only_a_label():
    net = imported(graph(DENSE + "i = ArgMax<axis=1>(h) y = Gather(#5,6,8,7, i)", outputs="int64[N,1] y")).network
    assert net.classes == (5, 6, 8, 7)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("a, b = Split<axis=1>(h) s = Sigmoid(b) y = Mul(a, s)", "the Mul node that gives 'y' multiplies or divides"),
        ("t = Tanh(h) y = Mul(h, t)", "two values that both depend on the input"),
        ("a = Add(h, $1) s = Sigmoid(a) y = Mul(h, s)", "two values that both depend on the input"),
        ("c = Greater(h, $1) y = Where(c, h, $0)", "compares or chooses"),
        ("s = Softplus(h) c = Greater(h, $2) y = Where(c, h, s)", "compares or chooses"),
        ("y = LayerNormalization(h, v4)", "the LayerNormalization node that gives 'y' is not supported"),
        ("y = other.Relu(h)", "the other.Relu node"),
        ("y = Relu<leak=0.1>(h)", "has the attribute 'leak'"),
        ("y = Erf(h)", "the Erf node that gives 'y' is not part of any function"),
        ("y = Softmax<axis=0>(h)", "mixes the rows"),
        ("s = ReduceSum(h) y = Div(h, s)", "mixes the rows"),
        ("y = ReduceMax<axes=[1]>(h)", "takes the largest value"),
        ("r = Reshape(h, #0,1,4) y = Conv(r, w1x1x2)", "the Conv node that gives 'y' is a real convolution"),
        ("r = Reshape(h, #0,1,4) y = Conv<pads=[1,1]>(r, w1x1x4)", "is a real convolution"),
        ("t = Transpose(h) y = MatMul(h, t)", "both depend on the input"),
        ("i = Cast<to=7>(h) y = Cast<to=1>(i)", "cut to integers"),
        ("i = Cast<to=10>(h) y = Cast<to=1>(i)", "to float16"),
        ("t = Greater($1, $0) y = Dropout(h, $0.5, t)", "training mode"),
        ("y, m, v = BatchNormalization<training_mode=1>(h, v4, u4, t4, p4)", "training mode"),
        ("y = ArgMax<axis=1, select_last_index=1>(h)", "the last class on a tie"),
        ("i = ArgMax<axis=1>(h) y = Add(i, #1)", "goes on to compute with"),
        ('y = Einsum<equation="bi,io->b">(h, w4x2)', "not a plain product"),
        ("c = Greater(h, $0) b = CastLike(h, c) y = Cast<to=1>(b)", "from float to bool"),
        ("y = Relu(x)", "no dense layer"),
    ],
)
def test_what_nnspec_cannot_hold_is_refused_by_name(nodes, words):
    found = refusal(graph(DENSE + nodes))
    assert (found.code, words in found.message) == ("unsupported", True), found.message


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (graph(DENSE + "y = Celu<alpha=-2.0>(h)"), "alpha that is not positive"),
        (graph(DENSE + 'y = Gelu<approximate="tanh">(h)', opset=20), "tanh approximation"),
        (graph(DENSE + "y = Neg(h) i = ArgMax<axis=1>(h)", outputs="float[] y, int64[] i"), "from other values"),
        (graph("y = MatMul(x, w3x4)", "float16[N,3] x"), "has the type float16"),
        (graph("d = Div(x, #2) f = Cast<to=1>(d) y = MatMul(f, w3x4)", "int64[N,3] x"), "without a cast"),
        (graph("h = MatMul(x, w3x1) y = Softmax<axis=0>(h)"), "mixes the rows"),
        (graph("h = MatMul(x, w3x4) y = Add(h, v5x4)", "float[5,3] x"), "apart and alike"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_refusals(model, words):
    assert words in refusal(model).message


def test_an_export_of_version_0_1_is_read_from_its_graph():
    folder = Path(__file__).parent / "onnx_0.1"
    model = onnx.load(folder / "model.onnx")
    assert imported(model).network == nnspec.load(folder / "model.nn.yaml")
    model.functions[0].node[-1].op_type = "Add"  # Its gelu is known by its whole body, not by its name.
    assert "gelu" not in nnspec.dumps(imported(model).network)


def test_an_edited_export_is_read_as_edited():
    net = random_network([2, 3, 2], "tanh", name="kept")
    model = onnx.load_from_string(write(net, "").data)
    next(node for node in model.graph.node if node.op_type == "Tanh").op_type = "Sigmoid"
    assert imported(model).network == net.replace(layers=[net.layers[0].replace(activation="sigmoid"), net.layers[1]])


def test_boolean_classes():
    nodes = "i = ArgMax<axis=1>(h) b = Cast<to=9>(#0,1) y = Gather(b, i)"
    classes = imported(graph("h = MatMul(x, w3x2) " + nodes, outputs="bool[N,1] y")).network.classes
    assert list(map(repr, classes)) == ["False", "True"]
