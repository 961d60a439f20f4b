"""Graphs as other producers write them. onnxruntime gives the expected numbers."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_graphs import DENSE, graph, imported, refusal, source_of
from support import run

import nnspec
from nnspec.core.activations import describe
from nnspec.formats.onnx import read, widen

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
    "y = HardSwish(h)": "hard_swish",
    "s = HardSigmoid<alpha=0.16666667>(h) y = Mul(h, s)": "hard_swish",
    "a = Add(h, $3) c = Clip(a, $0, $6) m = Mul(h, c) y = Div(m, $6)": "hard_swish",
    "s = Softplus(h) t = Tanh(s) y = Mul(t, h)": "mish",
    "a = Mul(h, h) b = Mul(a, $0.044715) c = Add(b, $1) d = Mul(h, $0.7978846) e = Mul(c, d) t = Tanh(e) "
    "g = Add(t, $1) m = Mul(h, $0.5) y = Mul(m, g)": "gelu_tanh",
    "y = LayerNormalization(h, $1)": "layer_norm",
    "m = ReduceMean<axes=[1]>(h) d = Sub(h, m) p = Pow(d, $2) v = ReduceMean<axes=[1]>(p) e = Add(v, $0.25) "
    "r = Sqrt(e) y = Div(d, r)": "layer_norm(epsilon=0.25)",
    "p = Mul(h, h) v = ReduceMean<axes=[1]>(p) e = Add(v, $0.00001) r = Pow(e, $-0.5) y = Mul(r, h)": "rms_norm",
    "s = ReduceLogSumExp<axes=[1]>(h) y = Sub(h, s)": "log_softmax",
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
        "a = LayerNormalization<epsilon=0.5>(h, v4, u4)",
        # As tf2onnx writes the layer norm of Keras.
        "m = ReduceMean<axes=[1]>(h) d = Sub(h, m) p = Mul(d, d) v = ReduceMean<axes=[1]>(p) e = Add(v, $0.001) "
        "s = Sqrt(e) r = Reciprocal(s) g = Mul(r, v4) b = Mul(h, g) c = Mul(m, g) f = Sub(u4, c) a = Add(b, f)",
        "a = LpNormalization(h)",
        "k = Squeeze(#1) a = CumSum<exclusive=1, reverse=1>(h, k)",
        "s = Slice(h, #0, #1, #1) a = Pad(s, #0,1,0,2, $0.5)",
        'a = ai.onnx.ml.Normalizer<norm="L2">(h)',
        "s = ReduceSumSquare<axes=[1]>(h) m = Max(s, $0.000000000001) r = Sqrt(m) a = Div(h, r)",
        "m = ReduceMean<axes=[1]>(h) a = Sub(h, m)",
        "t = Tanh(h) g = MatMul(x, u3x4) a = Mean(t, g, h)",
        "g = MatMul(x, u3x4) a = Min(g, h)",
        "g = MatMul(x, u3x4) a = Max(g, h, $0.5)",
        "a = Pow($2, h)",
        "a = Pow($10, h)",
        "t = Tanh(h) m = Mul(t, p4) e = Exp(m) a = Sub(e, $1)",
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
        "c = Less(h, $1) b = Mul(h, $0.5) a = Where(c, b, h)",
        "a = ThresholdedRelu<alpha=0.5>(h)",
        "r = Relu(h) a = Sign(r)",
        "a = Sign(h)",
        "s = Sigmoid(h) a = Round(s)",
        "p = Pow(h, $2) n = Div(p, $-8) a = Exp(n)",
        "s = Sin(h) p = Mul(s, s) a = Add(h, p)",
        "e = Exp(h) p = Add(e, $1) a = Div(e, p)",
        "s = Softplus(h) b = Abs(s) p = Add(b, $1) a = Div(s, p)",
        "m = ReduceMax<axes=[1]>(x) a = Sub(h, m)",
        "m = ReduceMin<axes=[1]>(h) a = Sub(h, m)",
        "m = ReduceL1<axes=[1]>(h) a = Sub(h, m)",
        "m = ReduceLogSumExp<axes=[1]>(x) a = Sub(h, m)",
        "g = MatMul(h, w4x12) r = Reshape(g, #0,4,3) a = ReduceMax<axes=[2], keepdims=0>(r)",
        "n = Neg(x) i = ArgMax<axis=1>(n) m = GatherElements<axis=1>(x, i) a = Add(h, m)",
        "r = Reshape(h, #0,2,2) m = GlobalAveragePool(r) d = Sub(r, m) a = Flatten(d)",
        'r = Reshape(h, #0,2,2) e = Einsum<equation="bmi,mio->bom">(r, w2x2x2) a = Flatten(e)',
        # As tf2onnx writes the fused layer norm of Keras.
        "r = Reshape(h, #1,-1,4,1) s = Shape(h) n = Slice(s, #0, #1) one = Expand($1, n) zero = Expand($0, n) "
        "m = ReduceMean<axes=[0,2,3]>(r) d = Sub(r, m) q = ReduceSumSquare<axes=[0,2,3], keepdims=0>(d) v = Div(q, $4) "
        "k = Squeeze(m, #0,2,3) b = BatchNormalization<epsilon=0.5>(r, one, zero, k, v) a = Reshape(b, s)",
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
        ("float[N,3] x", (7, 3), 7, "m = MatMul(x, w5x3x4) t = Tanh(m) y = ReduceMean<axes=[0], keepdims=0>(t)"),
        ("float[N,2,3] x", (7, 2, 3), 7, "m = MatMul(x, w3x4) t = Tanh(m) y = ReduceSum(t, #1)"),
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


def test_group_normalisation():
    check(graph("h = MatMul(x, w3x6) y = GroupNormalization<num_groups=2>(h, v6, u6)", opset=21))


def test_a_fixed_batch_with_one_code_for_each_row():
    model = graph("e = Gather(w4x2, c) k = Concat<axis=1>(x, e) y = MatMul(k, w5x2)", "float[8,3] x, int64[8] c")
    assert [column.width for column in imported(model).network.inputs] == [1, 1, 1, 4]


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
        ("c = Greater(h, $1) t = Tanh(h) y = Where(c, t, $0)", "compares or chooses"),
        ("y = Round(h)", "no probability"),
        ("i = IsInf(h) y = Where(i, $0, h)", "for infinity"),
        ("i = ArgMax<axis=1>(x) y = GatherElements<axis=1>(h, i)", "position that depends on the input"),
        ("a = Abs(h) i = ArgMax<axis=1>(a) y = GatherElements<axis=1>(h, i)", "position that depends on the input"),
        ("s = Softplus(h) c = Greater(h, $2) y = Where(c, h, s)", "compares or chooses"),
        ("y = Tan(h)", "the Tan node that gives 'y' computes a function that nnspec does not have"),
        ("y = other.Relu(h)", "the other.Relu node"),
        ("y = Relu<leak=0.1>(h)", "has the attribute 'leak'"),
        ("y = Erf(h)", "the Erf node that gives 'y' is not part of any function"),
        ("y = Softmax<axis=0>(h)", "mixes the rows"),
        ("s = ReduceSum(h) y = Div(h, s)", "mixes the rows"),
        ("r = Reshape(h, #0,1,4) y = Conv(r, w1x1x2)", "the Conv node that gives 'y' is a real convolution"),
        ("r = Reshape(h, #0,1,4) y = Conv<pads=[1,1]>(r, w1x1x4)", "is a real convolution"),
        ("t = Transpose(h) y = MatMul(h, t)", "both depend on the input"),
        ("i = Cast<to=7>(h) y = Cast<to=1>(i)", "cut to integers"),
        ("t = Greater($1, $0) y = Dropout(h, $0.5, t)", "training mode"),
        ("y, m, v = BatchNormalization<training_mode=1>(h, v4, u4, t4, p4)", "training mode"),
        ("y = ArgMax<axis=1, select_last_index=1>(h)", "the last class on a tie"),
        ("i = ArgMax<axis=1>(h) y = Add(i, #1)", "goes on to compute with"),
        ('y = Einsum<equation="bi,io->b">(h, w4x2)', "not a plain product"),
        ("c = Greater(h, $0) b = CastLike(h, c) y = Cast<to=1>(b)", "from float to bool"),
        ("y = LSTM(h, w1x4x4, u1x4x1)", "is recurrent"),
        ("q = QuantizeLinear(h, $0.1) y = DequantizeLinear(q, $0.1)", "is quantised"),
        ("r = RandomNormalLike(h) y = Add(h, r)", "every output of the graph is random"),
        ("y = ai.onnx.ml.TreeEnsembleRegressor(h)", "tree ensemble"),
        ("l = Log(h) y = MatMul(l, w4x2)", "the Log node that gives 'l' takes a logarithm"),
        ("p = Pow(x, $2) y = MatMul(p, w3x2)", "raises to the power 2"),
        ("p = Pow(h, $2) y = MatMul(p, w4x2)", "the Pow node that gives 'p'"),
        ("y = Reciprocal(h)", "divides by a value that depends on the input"),
        ("n = ReduceL2<axes=[1]>(h) m = Max(n, $0.1) y = Div(h, m)", "multiplies or divides"),
        ("n = ReduceL2<axes=[1]>(h) m = Add(n, $0.001) y = Div(h, m)", "multiplies or divides"),
        ("n = ReduceL2<axes=[1]>(x) y = Div(h, n)", "multiplies or divides"),
        ("a = Add(h, $3) c = Clip(a, $0, $5) y = Mul(h, c)", "multiplies or divides"),
        ("c = Pow(h, $3) a = Add(h, c) t = Tanh(a) g = Add(t, $1) y = Mul(h, g)", "multiplies or divides"),
        ("y = LpNormalization<p=1>(h)", "only the L2 norm"),
        ("e = Equal(h, $0) y = Cast<to=1>(e)", "for equality"),
    ],
)
def test_what_nnspec_cannot_hold_is_refused_by_name(nodes, words):
    found = refusal(graph(DENSE + nodes))
    assert (found.code, words in found.message) == ("unsupported", True), found.message
    assert found.help


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (graph(DENSE + "y = Celu<alpha=-2.0>(h)"), "alpha that is not positive"),
        (graph(DENSE + "y = Abs(h) i = ArgMax<axis=1>(h)", outputs="float[] y, int64[] i"), "from other values"),
        (
            graph(DENSE + "r = RandomNormalLike(h) y = Add(h, r) k = Abs(v1)", outputs="float[] y, float[] k"),
            "computed from the input is random",
        ),
        (graph("y = Relu(x)"), "no dense layer"),
        (graph("y = MatMul(x, w3x4)", "complex64[N,3] x"), "has the type complex64"),
        (graph("d = Div(x, #2) f = Cast<to=1>(d) y = MatMul(f, w3x4)", "int64[N,3] x"), "without a cast"),
        (graph("h = MatMul(x, w3x1) y = Softmax<axis=0>(h)"), "mixes the rows"),
        (graph("h = MatMul(x, w3x4) y = Add(h, v5x4)", "float[5,3] x"), "apart and alike"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_refusals(model, words):
    assert words in refusal(model).message


@pytest.mark.parametrize(
    ("first", "last", "transforms"),
    [
        ("a = Log(x)", "m = Mul(h, p2) y = Exp(m)", ["log", "log"]),
        ("b = Add(x, $1) a = Log(b)", "e = Exp(h) y = Sub(e, $1)", ["log1p", "log1p"]),
        ("b = Log(x) a = Div(b, $2.3025851)", "y = Pow($10, h)", ["log10", "log10"]),
        ("a = Sqrt(x)", "s = Softplus(h) y = Pow(s, $2)", ["sqrt", "sqrt"]),
        ("a = Sqrt(x)", "n = Sub(h, $0.5) y = Mul(n, n)", ["sqrt", "sqrt"]),
        ("a = Pow(x, $0.25)", "s = Softplus(h) y = Pow(s, $2.5)", ["box_cox", "box_cox"]),
        ("b = Max(x, $0.5) a = Pow(b, p3)", "y = Exp(h)", ["box_cox", None]),
    ],
)
def test_transforms_at_the_ends(first, last, transforms):
    model = graph(f"{first} g = MatMul(a, w3x2) h = Tanh(g) {last}")
    net, x = imported(model).network, np.random.default_rng(1).lognormal(size=(7, 3)).astype(np.float32)
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(net(x), want, 1e-4, 1e-5)
    assert [end[0].transform and end[0].transform.function for end in (net.inputs, net.outputs)] == transforms


@pytest.mark.parametrize(
    ("nodes", "categories"),
    [
        ("e = Gather(w3x3, x)", (0, 1, 2)),
        ("s = Add(x, #2) e = Gather(w5x3, s)", (0, 1, 2)),
        ("v = Cast<to=1>(#0,1) d = Squeeze(#3) e = OneHot(x, d, v)", (0, 1, 2)),
        ("b = Equal(x, #0,1,2) e = Cast<to=1>(b)", (0, 1, 2)),
        ("b = Equal(x, #2,7,0) e = Cast<to=1>(b)", (2, 7, 0, "other")),
        ("e = ai.onnx.ml.OneHotEncoder<cats_int64s=[2,5,0]>(x)", (2, 5, 0, "other")),
        ("c = ai.onnx.ml.LabelEncoder<keys_int64s=[2,0], values_int64s=[1,2], default_int64=0>(x) "
         "e = Gather(w3x3, c)", (2, 0, "other")),
        ("c = ai.onnx.ml.LabelEncoder<keys_int64s=[2,0,1], values_int64s=[4,4,6]>(x) "
         "e = ai.onnx.ml.OneHotEncoder<cats_int64s=[6,5,4], zeros=0>(c)", (2, 0, 1)),
    ],
)  # fmt: skip
def test_embeddings_and_encoders_become_categories(nodes, categories):
    model = graph(nodes + " f = Flatten(e) y = MatMul(f, u3x2)", "int64[N,1] x")
    for entry in model.opset_import:
        entry.version += entry.domain == "ai.onnx.ml"
    net, x = imported(model).network, np.array([[0], [1], [2]])
    (want,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(net(x), want, 1e-5, 1e-6)
    assert (net.inputs[0].categories, len(net.layers)) == (categories, 1)


@pytest.mark.parametrize(
    ("nodes", "rounds"),
    [
        ("s = Cast<to=10>(w3x4) w = Cast<to=1>(s) y = MatMul(x, w)", False),
        ("w = Cast<to=10>(w3x4) a = Cast<to=10>(x) h = MatMul(a, w) y = Cast<to=1>(h)", True),
    ],
)
def test_float16_weights(nodes, rounds):
    model = graph(nodes)
    result = imported(model)
    weights = onnx.numpy_helper.to_array(model.graph.initializer[0]).astype(np.float16)
    assert (result.network.layers[0].weights.tolist(), result.network.precision) == (weights.T.tolist(), "float32")
    assert any("16 bits" in note for note in result.notes) == rounds


POLICY = graph(
    DENSE
    + """t = Tanh(h) mean = MatMul(t, w4x2) value = MatMul(t, u4x1) zero = Mul(mean, $0) log_std = Add(zero, v2)
    noise = RandomNormalLike(mean) sample = Add(mean, noise) state_out = Identity(state) version = Identity($3)
    best = ArgMax<axis=1>(mean)""",
    "float[N,2] state, float[N,3] x",
    "float[] sample, float[] mean, float[] log_std, float[] value, float[] state_out, float[] version, int64[] best",
)


def test_the_outputs_that_are_taken_by_default():
    result = imported(POLICY)
    x = np.arange(6, dtype=np.float32).reshape(2, 3) / 5
    session = onnxruntime.InferenceSession(POLICY.SerializeToString())
    want = session.run(["mean", "value"], {"x": x, "state": x[:, :2]})
    np.testing.assert_allclose(result.network(x), np.hstack(want), 1e-5)
    assert [column.name for column in result.network.outputs] == ["mean_1", "mean_2", "value"]
    for words in ("'sample': random", "'log_std': constant", "'version': constant", "'state_out': a copy", "'best'"):
        assert any(words in note for note in result.notes)
    assert any("the input 'state'" in note for note in result.notes)


@pytest.mark.parametrize(
    ("chosen", "names", "classes"),
    [
        (["value", "mean"], ["value", "mean_1", "mean_2"], ()),
        (["value"], ["y1"], ()),
        (["best"], ["0", "1"], (0, 1)),
        (["mean", "best"], ["0", "1"], (0, 1)),
    ],
)
def test_choosing_outputs(chosen, names, classes, tmp_path):
    onnx.save(POLICY, tmp_path / "policy.onnx")
    options = [word for name in chosen for word in ("--graph-output", name)]
    done = run("convert", tmp_path / "policy.onnx", tmp_path / "policy.nn.yaml", *options)
    assert (done.exit_code, "not compared" in done.stderr, "reference evaluator" in done.stderr) == (0, False, True)
    net = nnspec.load(tmp_path / "policy.nn.yaml")
    assert ([column.name for column in net.outputs], net.classes) == (names, classes)


@pytest.mark.parametrize(("name", "words"), [("men", "its outputs are"), ("sample", "random"), ("log_std", "constant")])
def test_outputs_that_cannot_be_chosen(name, words):
    with pytest.raises(nnspec.NnspecError, match=words):
        read(source_of(POLICY), [name])


@pytest.mark.parametrize(("tested", "outputs"), [("h", 4), ("y", 4), ("g", 5)])
def test_a_decision_is_left_out_only_if_the_scores_give_it(tested, outputs):
    nodes = f"y = Sigmoid(h) g = MatMul(x, w3x1) d = Greater({tested}, $0.5)"
    assert len(imported(graph(DENSE + nodes, outputs="float[] y, bool[] d")).network.outputs) == outputs


def test_a_discrete_policy_gives_its_value_and_log_probability():
    nodes = """z = ReduceLogSumExp<axes=[1]>(h) l = Sub(h, z) p = Softmax(l) action = ArgMax<axis=1>(p)
        value = MatMul(x, w3x1) log_prob = GatherElements<axis=1>(l, action)"""
    model = graph(DENSE + nodes, outputs="int64[] action, float[] value, float[] log_prob")
    result, x = imported(model), np.random.default_rng(1).normal(size=(9, 3)).astype(np.float32)
    action, *scores = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(result.network(x), np.hstack(scores), 1e-5, 1e-6)
    assert "'action': a label" in result.notes[0]
    assert read(source_of(model), ["action"]).network.classify(x).tolist() == action[:, 0].tolist()


def test_a_refusal_names_the_outputs_that_can_be_read():
    found = refusal(graph(DENSE + "s = Sin(h) y = Mul(h, s)", outputs="float[] y, float[] h"))
    assert found.help == "choose outputs with `convert --graph-output NAME`; alone, nnspec can read 'h'"


@pytest.mark.parametrize("nodes", ["i = ArgMin<axis=1>(h)", "n = Neg(h) s = Softmax(n) i = ArgMax<axis=1>(s)"])
def test_the_smallest_output_may_win(nodes):
    model = graph(DENSE + nodes, outputs="float[] h, int64[] i")
    net, x = imported(model).network, np.random.default_rng(1).normal(size=(9, 3)).astype(np.float32)
    _, want = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    assert (net.winner, net.classify(x).tolist()) == ("smallest", want[:, 0].tolist())


def test_boolean_classes():
    nodes = "i = ArgMax<axis=1>(h) b = Cast<to=9>(#0,1) y = Gather(b, i)"
    classes = imported(graph("h = MatMul(x, w3x2) " + nodes, outputs="bool[N,1] y")).network.classes
    assert list(map(repr, classes)) == ["False", "True"]
