"""The options of `convert` that name things and choose a precision."""

import numpy as np
import pytest
from support import MODELS, random_network, run

import nnspec
from nnspec import Input


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(net, target, *options):
    return run("convert", "-", target, *options, input=nnspec.dumps(net))


def test_names_go_to_the_columns_in_order():
    net = random_network([2, 3], "softmax")
    convert(net, "m.yaml", "--input-names", 'age, "height, cm"', "--classes", "0,007,TRUE")
    named = nnspec.load("m.yaml")
    assert named({"height, cm": 2, "age": 1}).tolist() == net([1, 2]).tolist()
    assert list(map(repr, named.classes)) == ["0", "'007'", "True"]
    assert [column.name for column in named.outputs] == ["0", "007", "true"]
    convert(net, "n.yaml", "--output-names", "u,v,w")
    assert nnspec.load("n.yaml").layers[-1].names == ("u", "v", "w")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--input-names", "a"], "1 name given for 2 inputs"),
        (["--input-names", "x2,x1"], "in another place"),
        (["--input-names", "a,a"], "duplicate-name"),
        (["--input-names", "a,"], "empty"),
        (["--classes", "no,yes"], "need a cutoff"),
        (["--classes", "a,b,c"], "class-count"),
        (["--graph-output", "y"], "only for onnx and keras"),
        (["--precision", "float32", "--to", "pmml"], "no choice"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, said):
    result = convert(random_network([2, 1]), "-", *options)
    assert (result.exit_code != 0, result.stdout, said in result.stderr) == (True, "", True)


def test_float32_rounds_the_weights_of_an_nnspec_file_and_says_what_that_did():
    net = random_network([2, 3, 1])
    net = net.replace(examples=[nnspec.Example([1, 2], net([1, 2]))], tolerance=1e-12)
    said = convert(net, "m.yaml", "--precision", "float32").stderr
    assert nnspec.load("m.yaml").layers[0].weights.tolist() == net.layers[0].weights.astype(np.float32).tolist()
    assert "an output moved by up to" in said
    assert "1 example fail" in said


@pytest.mark.parametrize(("precision", "type"), [("float32", "tensor(float)"), ("float64", "tensor(double)")])
def test_precision_is_that_of_an_onnx_interface(precision, type):
    onnxruntime = pytest.importorskip("onnxruntime")
    assert run("convert", MODELS / "iris.nn.yaml", "m.onnx", "--precision", precision).exit_code == 0
    assert onnxruntime.InferenceSession("m.onnx").get_inputs()[0].type == type


def test_a_precision_that_was_asked_for_fails_if_it_changes_the_results(tmp_path):
    result = convert(random_network([1, 1], inputs=[Input("time", 1.7e9, 60)]), "m.onnx", "--precision", "float32")
    assert (result.exit_code, "verification" in result.stderr, list(tmp_path.iterdir())) == (1, True, [])
