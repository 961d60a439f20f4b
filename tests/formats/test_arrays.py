import io

import numpy as np
import pytest
from safetensors.numpy import save as safetensors_bytes
from support import run

import nnspec
from nnspec import NnspecError, limits
from nnspec.files import Source
from nnspec.formats import arrays

RNG = np.random.default_rng(0)
W1, W2, W3 = (RNG.normal(size=shape) for shape in [(4, 3), (4, 4), (2, 4)])
B1, B2, B3 = (RNG.normal(size=size) for size in (4, 4, 2))
ROW = np.array([0.5, -1.0, 2.0])
WANT = W3 @ np.maximum(W2 @ np.tanh(W1 @ ROW + B1) + B2, 0) + B3


def npz_bytes(content):
    np.savez_compressed(file := io.BytesIO(), **content)
    return file.getvalue()


def read(data, activations=("tanh", "relu", "identity")):
    return arrays.read(Source(npz_bytes(data) if isinstance(data, dict) else data, "weights"), activations)


def torch_names(*names):
    layers = zip(names, (W1, W2, W3), (B1, B2, B3), strict=True)
    return dict(reversed([pair for n, w, b in layers for pair in ((f"{n}.weight", w), (f"{n}.bias", b))]))


@pytest.mark.parametrize("encode", [npz_bytes, safetensors_bytes])
@pytest.mark.parametrize(
    "content",
    [
        torch_names("0", "2", "10"),
        torch_names("fc1", "fc2", "head"),
        torch_names("stem", "middle", "head"),
        {"W1": W1, "W2": W2, "W3": W3, "b1": B1[:, None], "b2": B2[:, None], "b3": B3[:, None]},
        {"w_0": W1.T.copy(), "w_1": W2.T.copy(), "w_2": W3.T.copy(), "b_0": B1[None], "b_1": B2, "b_2": B3},
    ],
)
def test_names_and_shapes_fix_the_chain(content, encode):
    np.testing.assert_allclose(read(encode(content)).network(ROW), WANT, rtol=1e-14)


def test_layers_keep_their_names_and_their_precision():
    net = read({key: a.astype(np.float32) for key, a in torch_names("fc1", "fc2", "head").items()}).network
    assert ([layer.name for layer in net.layers], net.precision) == (["fc1", "fc2", "head"], "float32")


def test_activations_may_be_one_text_as_on_the_command_line():
    content = torch_names("fc1", "fc2", "head")
    assert read(content, "relu, tanh,sine").network == read(content, ["relu", "tanh", "sine"]).network


def test_bfloat16_and_a_layer_without_a_bias():
    header = b'{"weight":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]}}'
    data = len(header).to_bytes(8, "little") + header + bytes.fromhex("c03f20c1")
    assert read(data, ["identity"]).network.layers[0].matrix.tolist() == [[1.5], [-10], [0]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"W1": W2, "b1": B2}, "a row or a column"),
        ({"W1": W1}, "a row or a column"),
        ({"encoder.weight": W1, "decoder.weight": W1.T}, "in which order"),
        ({f"{'a' * n}.weight": W2 for n in range(1, 40)} | {"z.weight": np.ones((9, 9))}, "in which order"),
        (torch_names("2", "1", "0"), "do not form one chain"),
        ({"0.weight": W1, "0.bias": B3}, "do not form one chain"),
        (torch_names("0", "1", "2") | {"bn.running_mean": B1}, "'bn.running_mean' is not named like"),
        (torch_names("0", "1", "2") | {"norm.weight": B1}, r"'norm.weight' has the shape \(4,\)"),
        ({"W1": W1, "b1": W1}, "not that of a bias"),
        ({"W1": W1, "w1": W1}, "second of its kind"),
        ({"W1": W1, "b2": B1}, "'b2' has no matrix"),
        ({"0.weight": W1.astype(np.int8)}, "has the type int8"),
        ({"W1": np.array([print], object)}, "loads no Python objects"),
        ({"0.weight": W1}, "one for each of '0.weight'"),
        ({}, "no arrays"),
        (b"W1 = 3", "neither"),
    ],
)
def test_what_is_open_or_foreign_is_refused(content, words):
    with pytest.raises(NnspecError, match=words):
        read(content)


def test_an_archive_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    with pytest.raises(NnspecError, match="what the file unpacks to is past the limit"):
        read({"W1": np.zeros((100, 101))})


@pytest.mark.parametrize("encode", [npz_bytes, safetensors_bytes])
def test_a_file_cut_short_anywhere_is_an_error(encode):
    data = encode(torch_names("0", "1", "2"))
    for length in range(0, len(data), 7):
        with pytest.raises(NnspecError):
            read(data[:length])


def test_convert_takes_the_activations(tmp_path):
    (tmp_path / "w.npz").write_bytes(npz_bytes(torch_names("0", "2", "4")))
    result = run("convert", tmp_path / "w.npz", tmp_path / "m.nn.yaml", "--activations", "tanh,relu,identity")
    assert (result.exit_code, "as a plain chain" in result.stderr) == (0, True)
    np.testing.assert_allclose(nnspec.load(tmp_path / "m.nn.yaml")(ROW), WANT, rtol=1e-14)
