import copy
import io

import numpy as np
import pytest
from formats.export_support import finite_probes, random_model
from support import MODELS

import nnspec
from nnspec import Input, Layer, Network, NnspecError

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("seed", range(100))
def test_the_module_has_the_networks_values_and_gradients(seed):
    net = random_model(seed).replace(precision="float64")
    cells, want = finite_probes(net, 5)
    module, x = nnspec.to_torch(net), torch.tensor(cells, requires_grad=True)
    got = module(x)
    np.testing.assert_allclose(got.detach(), want, rtol=1e-9, atol=1e-9)
    assert module.to_network() == net
    got[-3:, 0].sum().backward()  # Those rows are random, and so lie on no corner.
    slopes = [net.gradient(net.reader.raw_row(row))[0] for row in cells[-3:]]
    np.testing.assert_allclose(x.grad[-3:].reshape(-1), np.ravel(slopes), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", ["softplus", "mish", "gelu_tanh", "rms_norm", "hard_swish", "softsign"])
def test_the_weights_gradients_match_torchs_own_function(name):
    own = {
        "gelu_tanh": lambda u: torch.nn.functional.gelu(u, approximate="tanh"),
        "rms_norm": lambda u: torch.nn.functional.rms_norm(u, (3,), eps=1e-5),
        "hard_swish": torch.nn.functional.hardswish,
    }.get(name) or getattr(torch.nn.functional, name)
    weights = torch.tensor([[0.3, -1.0], [900.0, 2.0], [-900.0, 0.5]], dtype=torch.float64, requires_grad=True)
    module, x = nnspec.to_torch(Network([Layer(weights.detach(), None, name)])), torch.tensor([[1.0, 0.4]]).double()
    own(x @ weights.T)[:, :2].sum().backward()
    module(x)[:, :2].sum().backward()
    np.testing.assert_allclose(module.layers[0].weight.grad, weights.grad, rtol=1e-6, atol=1e-12)


def test_training_changes_only_the_numbers():
    net = nnspec.load(MODELS / "iris.nn.yaml")
    module = nnspec.to_torch(net)
    x, y = torch.tensor([[5.1, 3.5, 1.4, 0.2]]), torch.tensor([[0.5, 0.5, 0.0]])
    optimiser, losses = torch.optim.Adam(module.parameters(), 0.02), []
    for _ in range(30):
        optimiser.zero_grad()
        losses.append(torch.nn.functional.mse_loss(module(x), y))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] / 2
    trained = module.to_network()
    np.testing.assert_allclose(trained(x.numpy()), module(x).detach(), atol=1e-6)
    pairs = zip(trained.layers, net.layers, strict=True)
    assert trained.replace(layers=[a.replace(weights=b.weights, thresholds=b.thresholds) for a, b in pairs]) == net


def test_weights_that_only_add_or_gather_are_not_trained():
    ones = np.ones((2, 2))
    layers = [
        Layer(ones, None, "relu", "stem"),
        Layer([[0.5, 1], [1, 0]], None, "relu", "block"),
        Layer(ones, None, "layer_norm", "sum", sources=["stem", "block"], wiring="one_to_one"),
        Layer(ones[:, :1], None, "identity", "gain", wiring="one_to_one"),
        Layer(ones, [1, 0], "tanh", "biased", sources=["stem", "gain"], wiring="one_to_one"),
        Layer([[0, 0, 0, 1], [1, 0, 0, 0]], None, "identity", "heads", sources=["block", "biased"]),
    ]
    trained = [(a.weight.requires_grad, a.bias.requires_grad) for a in nnspec.to_torch(Network(layers)).layers]
    assert trained == [(True, True), (True, True), (False, False), (True, True), (False, True), (False, False)]
    assert nnspec.to_torch(Network([Layer([[1]], None, "tanh")])).layers[0].weight.requires_grad


def test_a_cell_that_is_no_category_is_unknown_or_gives_nan():
    inputs = [Input(categories=("a", "b"), unknown="b"), Input(categories=("c",))]
    module = nnspec.to_torch(Network([Layer([[1, 2, 10]], None, "identity")], inputs=inputs))
    got = module(torch.tensor([[0, 0], [-1, 0], [2, 0], [0.5, 0], [0, 1], [np.nan, 0]])).detach()
    np.testing.assert_array_equal(got.ravel(), [11, 12, 12, np.nan, np.nan, np.nan])


def test_a_large_offset_keeps_its_digits_in_a_float32_model():
    net = Network([Layer([[2]], None, "identity")], inputs=[Input(offset=1.7e9, scale=60)], precision="float32")
    assert nnspec.to_torch(net)(torch.tensor([1_700_000_030])).tolist() == [1]


def test_a_module_can_be_copied_and_saved():
    module, x = nnspec.to_torch(nnspec.load(MODELS / "mixed.nn.yaml")), torch.tensor([18.0, 1.0])
    module(x)
    torch.save(module, file := io.BytesIO())
    for twin in (copy.deepcopy(module), torch.load(io.BytesIO(file.getvalue()), weights_only=False)):
        assert twin(x) == module(x)


def test_wrong_arguments_are_named():
    with pytest.raises(NnspecError, match="takes a Network"):
        nnspec.to_torch("model.nn.yaml")
    with pytest.raises(NnspecError, match="takes 1 input on the last axis"):
        nnspec.to_torch(Network([Layer([[2]], None, "tanh")]))(torch.zeros(3, 2))


def test_an_infinite_cell_gives_nan_though_a_clip_would_hide_it():
    module = nnspec.to_torch(nnspec.load(MODELS / "mixed.nn.yaml"))
    assert module(torch.tensor([[torch.inf, 0], [18, 0]])).isnan().tolist() == [[True], [False]]
    with pytest.raises(NnspecError, match="takes a tensor, not a list"):
        module([18, 0])


def test_vmap_gives_a_gradient_for_each_row():
    net, rows = nnspec.load(MODELS / "friction.nn.yaml"), [[1e5, 1e-3], [1e6, 1e-4]]
    got = torch.vmap(torch.func.jacrev(nnspec.to_torch(net)))(torch.tensor(rows, dtype=torch.float64))
    np.testing.assert_allclose(got.detach(), net.gradient(rows), rtol=1e-9)
