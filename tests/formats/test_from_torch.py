"""Modules through `from_torch`, and their files through both of torch's exporters. torch gives the expected numbers."""

import copy
import difflib
import io
import shutil
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from onnx_graphs import imported
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from support import MODELS

import nnspec
from nnspec import Input, NnspecError, Output, from_torch

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch_models import MODELS as ZOO  # noqa: E402
from torch_models import Model, around, make, mlp  # noqa: E402

ROW = torch.zeros(1, 4)


def side_by_side(tensors):
    parts = tensors if isinstance(tensors, tuple) else [tensors]
    return np.hstack([part.detach().double().reshape(len(part), -1) for part in parts])


def assert_computes(net, module, *x, tolerance=1e-4):
    want = side_by_side(module(*x))[:, : len(net.outputs)]
    np.testing.assert_allclose(net(side_by_side(x)), want, tolerance, tolerance)


@pytest.mark.filterwarnings("ignore:from_torch left out the output 'output 3'")
@pytest.mark.parametrize("name", ZOO)
def test_everyday_modules(name):
    module, draw = make(name)
    assert_computes(from_torch(module, draw(1)), module, *draw(9))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", ZOO)
def test_the_files_of_both_exporters(name, dynamo):
    if not dynamo and name in ("rms norm", "log1p and sqrt"):
        pytest.skip("the older exporter has no rms_norm and no expm1")
    module, draw = make(name)
    file = io.BytesIO()
    if dynamo:
        file.write(torch.onnx.export(module, draw(3), verbose=False).model_proto.SerializeToString())
    else:
        torch.onnx.export(module, draw(3), file, dynamo=False)
    assert_computes(imported(file.getvalue()).network, module, *draw(9))


def test_a_chain_keeps_its_weights_and_gets_its_names():
    module = mlp(4, 5, 3)
    net = from_torch(module, ROW, inputs=pd.Index(list("abcd")), classes=np.array(["p", "q", "r"]))
    assert [layer.weights.tolist() for layer in net.layers] == [module[i].weight.tolist() for i in (0, 2)]
    assert ([column.name for column in net.inputs + net.outputs], net.precision) == (list("abcdpqr"), "float32")


@pytest.mark.parametrize(
    "example",
    [torch.ones(4), torch.ones(5000, 4), np.ones((1, 4)), [1, 2, 3, 4], [[0.5] * 4], (ROW,), pd.DataFrame(np.eye(4))],
    ids=lambda example: type(example).__name__,
)
def test_examples_as_users_give_them(example):
    module = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Softmax(1))
    assert_computes(from_torch(module, example), module.eval(), torch.randn(5, 4))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float16, 1e-2), (torch.bfloat16, 0.1)])
def test_other_precisions(dtype, tolerance):
    module = mlp(4, 5, 2, activation=nn.Tanh).to(dtype)
    assert_computes(from_torch(module, ROW), module, torch.randn(5, 4, dtype=dtype), tolerance=tolerance)


@pytest.mark.parametrize("last", [nn.Hardsigmoid(), nn.RMSNorm(5, 1e-3)], ids=["older exporter", "newer exporter"])
def test_settings_stay_exact_in_float64(last, capfd):
    steps = nn.LeakyReLU(0.2), nn.LayerNorm(5), nn.SELU(), nn.Hardtanh(-0.3, 0.7), last
    module = nn.Sequential(nn.Linear(4, 5), *steps, nn.Linear(5, 2)).double()
    assert_computes(from_torch(module, ROW), module, torch.randn(5, 4, dtype=torch.float64), tolerance=1e-12)
    assert capfd.readouterr() == ("", "")


def test_arguments_in_a_dict_with_a_flag_and_a_result_of_none():
    def forward(m, seen, squash):
        y = m.body(torch.cat([seen["speed"], seen["place"]], 1))
        return {"action": y.tanh() if squash else y, "state": None}

    module, x = Model(forward, body=mlp(4, 2)), torch.randn(5, 4)
    net = from_torch(module, ({"place": ROW[:, :1], "speed": ROW[:, 1:]}, True))
    np.testing.assert_allclose(net(x.numpy()), module.body(x.roll(-1, 1)).tanh().detach(), 1e-5, 1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_part_and_names_from_a_data_frame():
    module = nn.Sequential(torch.jit.script(mlp(4, 3, 2)), nn.Tanh())
    net = from_torch(module, pd.DataFrame(np.eye(4), columns=list("abcd")))
    assert_computes(net, module, torch.randn(5, 4))
    assert [column.name for column in net.inputs] == list("abcd")


def test_nan_to_num_gives_a_missing_value():
    net = from_torch(Model(lambda m, x: m.body(x.nan_to_num(2.0)), body=mlp(4, 2)), ROW)
    assert [column.missing for column in net.inputs] == [2.0] * 4


def test_integer_features():
    module = Model(lambda m, x: m.body(x.float() / 255), body=mlp(4, 3))
    assert_computes(from_torch(module, ROW.byte()), module, torch.randint(255, (5, 4), dtype=torch.uint8))


def test_the_module_is_left_as_it_was(capfd):
    def counting(m, x):
        m.calls += 1
        return m.body(x)

    module = Model(counting, calls=torch.zeros(()), body=make("batch norm and dropout")[0]).train()
    module.body[0].eval()
    before, modes, random = (
        copy.deepcopy(module.state_dict()),
        [m.training for m in module.modules()],
        torch.get_rng_state(),
    )
    from_torch(module, torch.ones(3, 4))
    assert all(torch.equal(tensor, before[name]) for name, tensor in module.state_dict().items())
    assert ([m.training for m in module.modules()], capfd.readouterr()) == (modes, ("", ""))
    assert torch.equal(torch.get_rng_state(), random)


@pytest.mark.parametrize(
    ("pack", "names"),
    [
        (lambda a, b: (a, b), ["y1", "y2", "y3"]),
        (lambda a, b: {"price": a, "demand": b}, ["price", "demand_1", "demand_2"]),
        (namedtuple("Heads", ["price", "demand"]), ["price", "demand_1", "demand_2"]),
    ],
)
def test_several_outputs(pack, names):
    module = Model(lambda m, x: pack(m.a(x), m.b(x)), a=mlp(4, 1), b=mlp(4, 3, 2))
    net, x = from_torch(module, ROW), torch.randn(5, 4)
    np.testing.assert_allclose(net(x.numpy()), side_by_side((module.a(x), module.b(x))), 1e-5, 1e-6)
    assert [column.name for column in net.outputs] == names


def test_a_module_that_returns_the_label():
    module, x = Model(lambda m, x: m.body(x).argmax(1), body=mlp(4, 3)), torch.randn(20, 4)
    assert from_torch(module, ROW, classes=list("abc")).classify(x.numpy()).tolist() == ["abc"[i] for i in module(x)]


def test_a_scaler_comes_first():
    frame = pd.DataFrame({"size": [1.0, 30.0, 4.0, 9.0], "colour": list("rgbr"), "age": [5.0, 1.0, 2.0, 70.0]})
    steps = (StandardScaler(), ["age"]), (OneHotEncoder(), ["colour"]), (PowerTransformer(), ["size"])
    scaler = make_column_transformer(*steps).fit(frame)
    module = nn.Sequential(nn.BatchNorm1d(5), mlp(5, 4, 1), nn.Sigmoid()).eval()
    net = from_torch(module, torch.zeros(1, 5), classes=[False, True], scaler=scaler)
    np.testing.assert_allclose(net(frame), module(torch.tensor(scaler.transform(frame)).float()).detach(), 1e-5)
    assert [(column.name, column.categories) for column in net.inputs] == [
        ("size", ()),
        ("colour", tuple("bgr")),
        ("age", ()),
    ]


def test_columns_with_settings():
    module = mlp(4, 3, 1)
    inputs = [Input("a", 5.0, 2.0, range=(0, 9)), Input("b", categories=["p", "q", "r"])]
    net = from_torch(module, ROW, inputs, [Output("y", 100.0, 10.0)])
    assert net([7.0, "q"]) == pytest.approx(module(torch.tensor([1.0, 0, 1, 0])).item() * 10 + 100)


def test_labels_for_an_embedding():
    module, draw = make("embeddings")
    net = from_torch(module, draw(1), [Input("plan", categories=["free", "pro", "max"]), "region", "a", "b"])
    want = module(torch.tensor([[1, 4]]), torch.tensor([[0.5, 2.0]]))[0].detach()
    np.testing.assert_allclose(net(["pro", 4, 0.5, 2.0]), want, 1e-5)


def hooked():
    module = nnspec.to_torch(nnspec.load(MODELS / "iris.nn.yaml"))
    module.register_forward_hook(lambda module, x, y: y * 2)
    return module


@pytest.mark.parametrize(
    ("module", "given", "words"),
    [
        (mlp(4, 2).state_dict(), {}, "load_state_dict"),
        (mlp(4, 2), {"example": None}, "needs an `example`"),
        (mlp(4, 2), {"example": (ROW, 0.5)}, "a single number"),
        (mlp(4, 2), {"classes": {"yes": 1, "no": 0}}, "`classes` is a dict"),
        (mlp(4, 2), {"inputs": set("abcd")}, "`inputs` is a set"),
        (
            Model(lambda m, x: (m.a(x).argmax(1), m.b(x), m.c(x)), a=mlp(4, 2), b=mlp(4, 1), c=mlp(4, 1)),
            {"classes": ["left", "right"]},
            "its label beside other results",
        ),
        (mlp(5, 2), {}, "fails on an example of the shape (1, 4)"),
        (around(lambda x: x * 2 if x.sum() > 1e6 else x), {}, "no `if` on a tensor's value"),
        (around(lambda x: x - x.mean(0)), {}, "rows of a batch"),
        (around(lambda x: x * x.roll(1, 1)), {}, "two values that both depend on the input"),
        (around(lambda x: x + torch.randn_like(x)), {}, "random"),
        (Model(lambda m, x: torch.distributions.Normal(m.a(x), 1), a=mlp(4, 1)), {}, "returns a Normal"),
        (nn.LazyLinear(2), {}, "no weights yet"),
        (hooked(), {}, "compared with the module"),
        (mlp(4, 2), {"inputs": ["a", "b"]}, "2 names given for 4 inputs"),
        (mlp(4, 2), {"inputs": "abcd"}, "`inputs` must be a list"),
        (mlp(4, 1), {"classes": ["no", "yes"]}, "nn.Sigmoid"),
        (mlp(4, 2), {"scaler": StandardScaler()}, "not fitted"),
        (mlp(4, 2), {"scaler": StandardScaler().fit(np.eye(3))}, "the scaler gives 3 values"),
        (
            make("batch norm and dropout")[0],
            {"inputs": [Input(scale=2.0)] * 4},
            "from the module or the scaler already",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(module, given, words):
    with pytest.raises(NnspecError) as caught:
        from_torch(module, **{"example": ROW} | given)
    assert words in str(caught.value)


def test_a_graph_that_differs_from_the_module_is_caught():
    with pytest.raises(NnspecError, match="compared with the module: for the input"):
        from_torch(around(lambda x: x if torch.onnx.is_in_onnx_export() else -x), ROW)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.nn.yaml")), ids=lambda path: path.name)
def test_there_and_back_changes_nothing(path):
    net = nnspec.load(path)
    assert from_torch(nnspec.to_torch(net)) == net


@pytest.mark.parametrize("name", ["iris", "friction"])
def test_fine_tuning_changes_only_numbers_in_the_file(name, tmp_path):
    path = tmp_path / "model.nn.yaml"
    shutil.copy(MODELS / f"{name}.nn.yaml", path)
    before = path.read_text("utf-8")
    x = torch.tensor([example.input for example in nnspec.load(path).examples])

    module = nnspec.to_torch(nnspec.load(path))
    optimiser = torch.optim.SGD(module.parameters(), 0.01)
    module(x)[:, 0].sum().backward()
    optimiser.step()
    nnspec.save(from_torch(module), path, update=True)

    changed = [
        line for line in difflib.ndiff(before.splitlines(), path.read_text("utf-8").splitlines()) if line[0] in "+-"
    ]
    assert {line[2:].split(":")[0].strip() for line in changed} == {"weights", "threshold"}
    np.testing.assert_allclose(nnspec.load(path)(x.numpy()), module(x).detach(), 1e-5, 1e-7)
