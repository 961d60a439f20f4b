"""Damaged files, limits, external data, and the checks on a conversion."""

import os
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx_graphs import DENSE, graph, imported, refusal, source_of
from support import random_network, run

import nnspec
from nnspec import NnspecError, limits
from nnspec.formats import FORMATS
from nnspec.formats.onnx import read, write
from nnspec.formats.onnx.read import parsing
from nnspec.formats.verify import check_read_back, check_reference

ONNX = FORMATS["onnx"]


def test_a_file_cut_short_is_never_another_model():
    data = graph(DENSE + "y = Relu(h)").SerializeToString()
    assert {refusal(data[:length]).code for length in range(len(data))} == {"damaged-file"}


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = MatMul(h, w3x4)", "the MatMul node that gives 'y' is malformed: weights of shape [4, 3] do not fit"),
        ("y = Add(h, v3)", "the Add node that gives 'y' is malformed"),
        ("y = Relu(nothing)", "needs 'nothing'"),
        ("y = Relu(y)", "needs 'y'"),
        ("z = Relu(h)", "needs 'y'"),
        ("h = Relu(h) y = Relu(h)", "has already"),
        ("c = Cast<to=14>(v4) y = Add(h, c)", "complex numbers"),
        ("y = Relu(h, h)", "is malformed"),
        ("c = Add(v4, v4, u4) y = Add(h, c)", "it has 3 inputs"),
        ('y = Elu<alpha="1">(h)', "'alpha' has the wrong type"),
        ("y = Softmax<axis=0, axis=1>(h)", "an attribute twice"),
        ("y = Softmax<axis=5>(h)", "is malformed"),
        ("y = Gather<axis=1>(h, #9)", "is malformed"),
        ("n = Div($1, $0) a = Add(h, n) c = Less(h, $0) y = Where(c, a, h)", "compares or chooses"),
        ("y = Div(h, $0)", "divides by a scale of 0"),
        ("n = Div($1, $0) y = Mul(h, n)", "not a finite number"),
        ("n = Div($0, $0) y = Clip(h, n)", "a constant is NaN"),
        ("i = ArgMax<axis=1>(h) y = Gather(#1,2, i)", "is malformed"),
        ("y = ai.onnx.ml.ZipMap<classlabels_int64s=[1,2]>(h)", "do not match"),
    ],
)
def test_malformed_graphs(nodes, words):
    assert words in refusal(graph(DENSE + nodes)).message


@pytest.mark.parametrize(
    "dims", [[3, 5], [2**40, 2**40], [-3, -4], [-1, 4], [2**62] * 100_000], ids=lambda dims: str(dims[:2])
)
@pytest.mark.parametrize("type", [onnx.TensorProto.FLOAT, onnx.TensorProto.INT4, onnx.TensorProto.COMPLEX64])
def test_a_declared_size_needs_its_data(dims, type):
    model = graph("y = MatMul(x, w3x4)")
    model.graph.initializer[0].dims[:] = dims
    model.graph.initializer[0].data_type = type
    assert refusal(model).code in ("damaged-file", "unsupported")


def doubling(op, start, times):
    names = [start, *(f"a_{i}" for i in range(times))]
    return " ".join(f"{b} = {op}({a}, {a})" for a, b in pairwise(names)) + f" y = Relu({names[-1]})"


@pytest.mark.parametrize(
    "nodes",
    [
        "c = ConstantOfShape(#100000,100000) y = Add(h, c)",
        "y = Expand(v4, #1000000,1000000,4)",
        "y = Expand(h, #1000000,1,1)",
        "y = Tile(h, #1,1000000000)",
        "y = Range($0, $1000000000000, $1)",
        "a = Expand($1, #100000,1) b = Transpose(a) y = Add(a, b)",
        "a = Expand($1, #100000,1) b = Transpose(a) y = MatMul(a, b)",
        "a = Expand($1, #1,100000) i = Expand(#0, #100000) y = Gather(a, i)",
        "a = Expand($1, #1000000,1,1) y = Add(h, a)",
        "a = Expand($1, #4,1000000) y = MatMul(h, a)",
        "i = Cast<to=7>(x) a = Tile(i, #1,5000) y = Gather(w1000x1, a)",
        "a = Tile(h, #1,5000) r = Reshape(a, #0,-1,2) y = Softmax(r)",
        doubling("Concat<axis=1>", "h", 60),
        doubling("Add", "h", limits.ONNX_STEPS),
    ],
    ids=lambda nodes: nodes[:60],
)
def test_small_files_that_would_expand_hugely(nodes):
    assert refusal(graph(DENSE + nodes)).code == "limit"


def test_damage_gives_an_error_or_a_model():
    rng = np.random.default_rng(0)
    nodes = "n = LayerNormalization(h, v4) s = Sigmoid(n) m = Mul(n, s) a = Add(m, h) y = ArgMax<axis=1>(a)"
    files = graph(DENSE + nodes).SerializeToString(), write(random_network([2, 2], "mish"), "").data
    outcomes = set()
    for data in map(bytearray, files * 100):
        data[rng.integers(len(data))] = rng.integers(256)
        try:
            outcomes.add(read(source_of(bytes(data))).network.topology)
        except NnspecError as caught:
            outcomes.add(caught.diagnostics[0].code)
    assert {"damaged-file", "unsupported", (2, 2)} <= outcomes


def test_small_integers_count_as_unpacked(monkeypatch):
    model = graph("y = MatMul(x, w3x4)")
    model.graph.initializer.add(name="n", data_type=onnx.TensorProto.INT64, dims=[1000], int64_data=[1] * 1000)
    monkeypatch.setattr(limits, "FILE_BYTES", 7999)
    assert "the tensor 'n' is past the limit" in refusal(model).message


def test_a_huge_declared_input():
    assert refusal(graph("y = Relu(x)", "float[N,1000000000000] x")).code == "limit"


def test_a_huge_declared_batch_costs_nothing():
    assert imported(graph("y = MatMul(x, w3x4)", "float[1000000000000,3] x")).network.topology == (3, 4)


def test_functions_that_recurse_or_multiply(monkeypatch):
    def function(name, callee):
        return f'<domain: "local", opset_import: ["": 17]> {name} (a) => (c) {{ b = {callee}(a) c = {callee}(b) }}'

    assert "32 levels" in refusal(graph("y = local.F(x)", extra=function("F", "local.F"))).message
    monkeypatch.setattr(limits, "ONNX_NODES", 2000)
    tower = "".join(function(f"F{i}", f"local.F{i + 1}") for i in range(30)) + function("F30", "Identity")
    assert "2,000 nodes" in refusal(graph("y = local.F0(x)", extra=tower)).message


@pytest.mark.parametrize(("limit", "needed"), [("LAYERS", 2), ("PARAMETERS", 26), ("ONNX_STEPS", 3)])
def test_at_a_limit_and_past_it(limit, needed, monkeypatch):
    model = graph(DENSE + "n = Neg(h) a = Relu(n) y = MatMul(a, w4x2)")
    monkeypatch.setattr(limits, limit, needed)
    assert imported(model).network.topology == (3, 4, 2)
    monkeypatch.setattr(limits, limit, needed - 1)
    assert f"limit of {needed - 1} " in refusal(model).message


@pytest.fixture
def external(tmp_path):
    """Saves a model in a folder of its own, with the given entries for its weights' external data."""
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    for path in (tmp_path / "outside", folder / "sub" / "data"):
        np.arange(14, dtype="<f4").tofile(path)

    def save(**entries):
        model = graph("y = MatMul(x, w3x4)")
        tensor = model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in ({"offset": 4, "length": 48} | entries).items():
            tensor.external_data.add(key=key, value=str(value))
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    return save


def test_external_data_inside_the_folder(external, tmp_path):
    (tmp_path / "model" / "link").symlink_to("sub/data")
    (tmp_path / "alias").symlink_to("model")
    external(location="link")
    assert nnspec.load(tmp_path / "alias" / "model.onnx")([1, 0, 0]).tolist() == [1, 2, 3, 4]
    done = run("convert", external(location="sub/data"), tmp_path / "model.nn.yaml")
    assert "\ncompared with the onnx reference evaluator" in "\n" + done.stderr.replace("note: ", "")


@pytest.mark.parametrize("location", ["../outside", "sub/../../outside", "{}/outside", "link", "up/outside"])
def test_external_data_outside_the_folder(location, external, tmp_path):
    (tmp_path / "model" / "link").symlink_to("../outside")
    (tmp_path / "model" / "up").symlink_to("..")
    with pytest.raises(NnspecError, match="outside the model's folder"):
        nnspec.load(external(location=location.format(tmp_path)))


@pytest.mark.parametrize(
    "entries",
    [{"location": name} for name in ("absent", "sub", "", "pipe", "loop", "a\0b", "a" * 5000)]
    + [{"length": 2**60}, {"length": -1}, {"length": 44}, {"offset": -4}, {"offset": 12}, {"offset": "x"}],
    ids=lambda entries: ascii(entries)[:30],
)
def test_damaged_external_data(entries, external, tmp_path):
    os.mkfifo(tmp_path / "model" / "pipe")
    (tmp_path / "model" / "loop").symlink_to("loop")
    with pytest.raises(NnspecError, match="damaged-file"):
        nnspec.load(external(**{"location": "sub/data"} | entries))


def test_external_data_counts_towards_the_size_limit(external, monkeypatch):
    path = external(location="sub/data")
    monkeypatch.setattr(limits, "FILE_BYTES", path.stat().st_size + 47)
    with pytest.raises(NnspecError, match="with its external data is past the limit"):
        nnspec.load(path)


def test_a_stream_has_no_external_data(external, monkeypatch):
    path = external(location="sub/data")
    monkeypatch.chdir(path.parent)
    assert "has no folder" in refusal(path.read_bytes()).message


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("inputs", '["a"]'),
        ("inputs", "[1, 2]"),
        ("outputs", '[{"a": 1}, ["a"]]'),
        ("classes", '"ab"'),
        ("classes", "[[], null]"),
        ("categories", '[["a"], []]'),
        ("layers", "[7]"),
        ("cutoff", "{"),
        ("metadata", "[" * 100_000),
    ],
    ids=lambda value: value[:12],
)
def test_metadata_that_does_not_fit(key, value):
    model = onnx.load_from_string(write(random_network([2, 2], classes=["p", "q"]), "").data)
    model.metadata_props.add(key=f"nnspec.{key}", value=value)
    assert "metadata does not fit" in refusal(model).message


def test_the_reference_catches_a_wrong_import():
    model = graph("y = MatMul(x, w3x3)")
    net = read(source_of(model)).network
    transposed = net.replace(layers=[net.layers[0].replace(weights=net.layers[0].weights.T)])
    with pytest.raises(NnspecError, match="reference evaluator: for the input"):
        check_reference(transposed, ONNX, source_of(model), float32=True)


def test_a_sources_own_rounding_does_not_stop_its_import():
    model = graph(DENSE + "a = Add(h, $1000000) y = Sub(a, $1000000)")
    rounding, compared = check_reference(read(source_of(model)).network, ONNX, source_of(model), float32=True)
    assert "own float32 rounding" in rounding
    assert compared.startswith("compared with the onnx reference evaluator in float64")


def test_a_file_that_the_reference_cannot_run_is_converted_with_a_note(tmp_path):
    onnx.save(graph("y = Gemm<transB=1>(x, w4x3)", "float[1,3,1,1] x"), tmp_path / "model.onnx")
    done = run("convert", tmp_path / "model.onnx", tmp_path / "model.nn.yaml")
    assert (done.exit_code, "not compared with the onnx reference evaluator" in done.stderr) == (0, True)


def test_a_read_back_must_keep_the_cutoff():
    net = random_network([2, 1], "sigmoid", classes=["no", "yes"])
    with pytest.raises(NnspecError, match="cutoff"):
        check_read_back(net, net.replace(cutoff=0.6), float32=False)


def test_a_refusal_writes_nothing(tmp_path):
    onnx.save(graph(DENSE + "a = MatMul(h, w4x3) [gate] y = Mul(a, x)"), tmp_path / "model.onnx")
    done = run("convert", tmp_path / "model.onnx", tmp_path / "model.nn.yaml")
    assert (done.exit_code, "the Mul node 'gate'" in done.stderr) == (1, True)
    assert not (tmp_path / "model.nn.yaml").exists()


@pytest.mark.parametrize(
    ("node", "limit"),
    [
        (onnx.NodeProto(attribute=[onnx.AttributeProto()] * 101), "100 nodes"),
        (onnx.NodeProto(input=[""] * 801), "800 names"),
    ],
)
def test_parts_are_counted_before_the_file_is_parsed(node, limit, monkeypatch):
    monkeypatch.setattr(limits, "ONNX_NODES", 100)
    monkeypatch.setattr(parsing, "ModelProto", None)
    assert limit in refusal(onnx.ModelProto(graph=onnx.GraphProto(node=[node]))).message
