import shutil

import numpy as np
import pytest
from formats.export_support import AWKWARD_TEXT, finite_probes, models, random_activation, random_model
from hypothesis import given, settings
from support import random_network, run

import nnspec
from nnspec import Layer, Network, NnspecError, limits
from nnspec.core.columns import Input, Output, label_text
from nnspec.files import Source
from nnspec.formats.pmml import read, write
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

REFUSED = [
    "elu",
    "gelu",
    "silu",
    "softplus",
    "log_softmax",
    "mish",
    "hard_swish",
    "gelu_tanh",
    "layer_norm",
    "rms_norm",
]
WRITTEN = [name for name in FUNCTIONS if name not in REFUSED]
CHOICES = WRITTEN, list(TRANSFORMS), ["log", "log10", "log1p"]


def read_back(net):
    return read(Source(write(net, "model").data, "model.pmml")).network


def each_function():
    rng = np.random.default_rng(1)
    return [random_network([3, 4, 2], (random_activation(name, rng), "identity")) for name in WRITTEN * 2]


def special_cases():
    steps = {1: {"function": "step", "at": 0.2, "inclusive": True}, 2: {"function": "step", "sharpness": 3, "at": -1}}
    weights = [[1, 2], [0.5, -1], [-2, 0.25]]
    return [
        Network([Layer(weights, None, "step", overrides=steps)]),
        Network([Layer(weights, None, "tanh", overrides={1: "bipolar_sigmoid", 2: ["relu", "tanh"]})]),
        Network([Layer(weights, [1, 2, 3], "tanh", overrides={1: "sigmoid"}), Layer(np.eye(3), None, "softmax")]),
        Network([Layer(weights, None, "identity", overrides={**steps, 0: ["relu", "sine"]})], classes=[1, 2, 3]),
        Network([Layer(weights, None, ["sigmoid", "softmax", "simplemax"])]),
        Network([Layer([[1, 2]], None, "sigmoid"), Layer([[-1], [1]], [1, 0], "identity")], classes=["a", "b"]),
        random_network([2, 1], "sigmoid", classes=["no", "yes"]),
    ]


def assert_alike(net):
    copy = read_back(net)
    cells, want = finite_probes(net)
    np.testing.assert_allclose(copy.evaluator().run(cells), want, rtol=1e-9, atol=1e-9)
    assert (copy.classes, copy.cutoff) == (net.classes, net.cutoff)
    assert [column.name for column in copy.inputs] == [column.name for column in net.inputs]


@settings(max_examples=150)
@given(models(*CHOICES))
def test_the_export_evaluates_like_its_source(net):
    assert_alike(net)


@pytest.mark.parametrize("net", each_function() + special_cases())
def test_each_function_reads_back(net):
    assert_alike(net)


@pytest.fixture(scope="module")
def pypmml():
    """An evaluator that is not ours. Its gateway listens on the loopback address only."""
    module = pytest.importorskip("pypmml")
    if not shutil.which("java"):
        pytest.skip("needs Java")
    yield module
    module.Model.close()


def assert_pypmml_agrees(pypmml, net):
    model = pypmml.Model.fromString(write(net, "model").data.decode())
    cells, want = finite_probes(net, rows=6)
    for row, outputs in zip(cells, want, strict=True):
        values = zip(net.inputs, net.reader.raw_row(row), strict=True)
        result = dict(model.predict({c.name: v for c, v in values if v is not None}))
        if net.classes:
            got = [result[f"probability({label_text(label)})"] for label in net.classes][-len(outputs) :]
            if np.diff(np.sort([*outputs, net.cutoff] if len(outputs) == 1 else outputs))[-1] > 1e-9:
                assert result["predicted_class"] == net.classes[net.class_indices(outputs)]
        else:
            got = [result[f"predicted_{column.name}"] for column in net.outputs]
        np.testing.assert_allclose(got, outputs, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_pypmml_agrees_on_random_models(pypmml, seed):
    assert_pypmml_agrees(pypmml, random_model(seed, *CHOICES))


@pytest.mark.parametrize("net", each_function() + special_cases())
def test_pypmml_agrees_on_each_function(pypmml, net):
    assert_pypmml_agrees(pypmml, net)


EACH_TRANSFORM = [name for name, entry in TRANSFORMS.items() if not entry.parameters] + [
    {"function": name, "lambda": power}
    for name in ("box_cox", "yeo_johnson")
    for power in (-0.5, 0, 1e-9, 0.3, 1, 2, 3)
]


@pytest.mark.parametrize("spec", EACH_TRANSFORM, ids=str)
def test_transforms_read_back(spec):
    points = ((-1, 0), (1, 0.5), (5, 1))
    inputs = [Input("a", 0.5, 2, transform=spec, clip=(0.5, 9), missing=1), Input("b", points=points, transform=spec)]
    outputs = [Output("y", 0.2, 0.1, transform=spec), Output("plain"), Output("z", points=points, transform=spec)]
    net = random_network([2, 3, 3], inputs=inputs, outputs=outputs)
    assert_alike(net)
    assert [column.name for column in read_back(net).outputs] == ["y", "plain", "z"]


@pytest.mark.parametrize("spec", EACH_TRANSFORM, ids=str)
def test_pypmml_agrees_on_a_transform_and_on_its_domain(pypmml, spec):
    for columns in ({"inputs": [Input("x1", transform=spec)]}, {"outputs": [Output("y1", scale=3, transform=spec)]}):
        net = Network([Layer([[1.0]], None, "tanh")], **columns)
        model = pypmml.Model.fromString(write(net, "model").data.decode())
        for x in (-3.0, -1.0, -0.1, 0.0, 0.4, 7.0):
            result = dict(model.predict({"x1": x}))
            got = np.array([result.get("predicted_y1", result.get("y1"))], float)
            np.testing.assert_allclose(got, net.evaluator().run(np.array([x])), rtol=1e-12)


@pytest.mark.parametrize(("old", "new"), [('"*"', '"+"'), (' isFinalResult="false"', ""), (">0.0<", ">1.0<")])
def test_an_output_field_that_was_edited_is_not_taken_for_the_transform(old, new):
    text = write(random_network([1, 1], outputs=[Output(transform="sqrt")]), "").data.decode()
    with pytest.raises(NnspecError, match="computes a further result"):
        read(Source(text.replace(old, new).encode(), "model.pmml"))


def test_a_plain_model_comes_back_as_it_was():
    inputs = [
        Input("a", offset=1.7e9, scale=0.001, clip=(None, 1.8e9), missing=3),
        Input("b", points=((0, 1), (1, 0.5), (5, -1))),
        Input("c", categories=(3, 1), missing=1),
    ]
    common = {"inputs": inputs, "name": "plain", "description": "Two\nlines."}
    for net in (
        random_network([4, 3, 2], ("relu", "identity"), outputs=[Output("p", 0.1, -3), Output("q")], **common),
        random_network([4, 3, 3], ("tanh", ["sigmoid", "softmax"]), classes=["1E6", "2", "x"], **common),
        random_network([4, 3, 1], ("step", "sigmoid"), classes=[0, 1], **common),
    ):
        assert read_back(net) == net


def test_numbers_come_back_bit_for_bit():
    numbers = [0.30000000000000004, 5e-324, -0.0, 1.7976931348623157e308]
    net = Network([Layer([numbers] * 4, numbers, "tanh")] * 2)
    assert [layer.matrix.tobytes() for layer in read_back(net).layers] == [net.layers[0].matrix.tobytes()] * 2
    assert read_back(Network([Layer([[0.1]], None, "tanh")], precision="float32")).layers[0].weights == 13421773 / 2**27


@pytest.mark.parametrize("inclusive", [False, True])
def test_a_step_stays_on_its_side_of_the_edge(inclusive):
    step = {"function": "step", "sharpness": 0.1, "at": 0.1 * 3, "inclusive": inclusive}
    assert read_back(Network([Layer([[1, 1, 1]], None, step)]))([1, 1, 1]) == [float(inclusive)]


def test_a_clamp_keeps_its_digits_for_large_sums():
    copy = read_back(Network([Layer([[1]], None, {"function": "clamp", "min": -0.5, "max": 0.25})]))
    assert copy([[1e300], [-1e300]]).tolist() == [[0.25], [-0.5]]


def test_names_and_labels_stay_text():
    inputs = [Input(text) for text in AWKWARD_TEXT[1:]] + [Input(AWKWARD_TEXT[0], categories=tuple(AWKWARD_TEXT))]
    size, text = len(AWKWARD_TEXT), " ".join(AWKWARD_TEXT)
    net = random_network([2 * size - 1, size], inputs=inputs, classes=AWKWARD_TEXT, name=text, description=text)
    assert read_back(net) == net


def test_an_output_named_like_an_input_is_renamed_and_listed(tmp_path):
    net = random_network([1, 1], inputs=[Input("a")], outputs=[Output("a")], description="bell \a")
    assert "pmml cannot hold, and so leaves out: description, output names" in nnspec.save(net, tmp_path / "a.pmml")
    assert nnspec.load(tmp_path / "a.pmml").outputs[0].name == "a_"


@pytest.mark.parametrize(
    ("net", "named"),
    [
        *((random_network([2, 2], name), name) for name in REFUSED),
        (random_network([1, 1], {"function": "piecewise", "points": [[0, 0], [1, 1]], "outside": [0, 2]}), "piecewise"),
        (random_network([1, 2], outputs=[Output(transform="sqrt")] * 2, classes=[1, 2]), "sqrt .* with classes"),
        (random_network([1, 1], inputs=[Input("a\0b")]), "XML forbids"),
        (Network([Layer([[1e300]], None, {"function": "tanh", "sharpness": 1e300})]), "too large"),
    ],
)
def test_what_pmml_cannot_express_is_refused_by_name(tmp_path, net, named):
    with pytest.raises(NnspecError, match=named) as caught:
        nnspec.save(net, tmp_path / "model.pmml")
    assert caught.value.diagnostics[0].code == "unsupported"
    assert not list(tmp_path.iterdir())


def test_a_file_too_large_to_read_back_is_refused_before_it_is_made(monkeypatch):
    net = random_network([200, 100, 50])
    size = len(write(net, "").data)
    monkeypatch.setattr(limits, "FILE_BYTES", int(size * 1.05))
    write(net, "")
    monkeypatch.setattr(limits, "FILE_BYTES", int(size * 0.9))
    with pytest.raises(NnspecError, match="as PMML, the model would take about"):
        write(net, "")


def test_convert_goes_both_ways(tmp_path):
    net = random_network([2, 3, 2], classes=["a", "b"])
    nnspec.save(net, tmp_path / "net.nn.yaml")
    assert "read back and compared" in run("convert", tmp_path / "net.nn.yaml", tmp_path / "net.pmml").stderr
    assert run("convert", tmp_path / "net.pmml", tmp_path / "back.nn.yaml").exit_code == 0
    assert nnspec.load(tmp_path / "back.nn.yaml") == net
