"""Unless a test works them out, expected numbers are libfann 2.2.0's (float) for the same networks."""

import numpy as np
import pytest

from nnspec import NnspecError
from nnspec.files import Source
from nnspec.formats import fann

ROWS = [[0.5, -1.0], [-2.0, 3.5], [4.0, 2.0], [900.0, -700.0]]
CONNECTIONS = "(0, 0.5) (1, -0.25) (2, 0.125) (0, 1.5) (1, 0.75) (2, -1) (3, 2) (4, -0.5) (5, 0.25) "
SCALING = """1
scale_mean_in=1 -2
scale_deviation_in=2 4
scale_new_min_in=-1 0
scale_factor_in=1 0.5
scale_mean_out=100
scale_deviation_out=8
scale_new_min_out=0.25
scale_factor_out=2"""


def text(first=(5, 0.5), second=None, last=(0, 1), scaling="0", rate=1, counts=(3, 3), connections=CONNECTIONS):
    """A 2-2-1 network. Each neuron is given as (function, steepness)."""
    bias = (0, 0, 0)
    neurons = [bias, bias, bias, (counts[0], *first), (counts[1], *(second or first)), bias, (3, *last), bias]
    return f"""FANN_FLO_2.1
num_layers=3
learning_rate=0.700000
connection_rate={rate}
network_type=0
layer_sizes=3 3 2
scale_included={scaling}
neurons (num_inputs, activation_function, activation_steepness)={" ".join(map(str, neurons))}
connections (connected_to_neuron, weight)={connections}
"""


def read(content):
    return fann.read(Source(content.encode(), "model.net"))


NETWORKS = {
    **{f"function {code}": text((code, 0.75)) for code in range(18)},
    "a steepness so high that the limit cuts tanh": text((5, 100)),
    "a function for each neuron": text((10, 0.5), (15, 1), last=(8, 0.25)),
    "scaling": text(last=(16, 0.5), scaling=SCALING),
    "sparse": text(rate=0.5, counts=(1, 2), connections="(1, 0.5) (2, -1) (0, 0.75) (5, 2) (3, -0.5) (4, 0.25)"),
}
OUTPUTS = {
    "function 0": [1.5625, -1.859375, 0.25, 150.0],
    "function 1": [2.25, 0.25, 1.75, 1.75],
    "function 2": [2.75, -1.25, 1.75, 1.75],
    "function 3": [1.595976, 0.32869565, 1.5893142, 1.75],
    "function 4": [1.5734203, 0.3464439, 1.5401437, 1.75],
    "function 5": [1.441952, -1.0926087, 1.4286284, 1.75],
    "function 6": [1.3968406, -1.0571122, 1.3302876, 1.75],
    "function 7": [1.570585, 0.43455553, 0.70284545, 0.25],
    "function 8": [1.3911703, -0.8808889, -0.3443091, -1.25],
    "function 9": [0.25, 0.25, 0.25, 0.25],
    "function 10": [1.4262917, 0.5593555, 1.341849, 1.7462687],
    "function 11": [1.1025836, -0.631289, 0.93369794, 1.7425373],
    "function 12": [1.1875, 0.25, 1.75, 1.75],
    "function 13": [1.5625, -1.25, 1.75, 1.75],
    "function 14": [1.4943624, -1.2546822, 2.620742, -1.059946],
    "function 15": [1.6684229, 0.5039941, 0.858691, 0.98078156],
    "function 16": [1.6221812, 0.24765891, 2.1853712, 0.34502703],
    "function 17": [1.7092115, 1.1269971, 1.3043455, 1.3653908],
    "a steepness so high that the limit cuts tanh": [2.5128708, -1.1077224, 1.6077224, 1.6077224],
    "a function for each neuron": [0.8229124, 0.94202226, 0.8251162, 0.59715146],
    "scaling": [93.3051, 92.80231, 93.47018, 94.53509],
    "sparse": [2.046782, 1.4359763, 1.95934, 2.75],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_compute_what_fann_computes(name):
    np.testing.assert_allclose(read(NETWORKS[name]).network(ROWS).ravel(), OUTPUTS[name], rtol=2e-6, atol=2e-6)


@pytest.mark.parametrize(("code", "leak"), [(18, 0), (19, 0.01)])
def test_the_rectifiers_of_later_releases(code, leak):
    # The hidden sums are 0.625 and -1.
    assert read(text((code, 0.5))).network(ROWS[0]) == pytest.approx([0.625 + 0.25 * leak + 0.25])


def test_an_ordinary_network_reads_plainly():
    net = read(text((3, 0.5), last=(5, 0.5))).network
    assert [str(a) for layer in net.layers for a in layer.activation] == ["sigmoid", "tanh(sharpness=0.5)"]
    assert (net.precision, net.layers[0].thresholds.tolist()) == ("float32", [0.125, -1])


def test_an_output_that_never_varied_is_its_mean():
    assert read(text(scaling=SCALING.replace("out=8", "out=0"))).network(ROWS).ravel().tolist() == [100] * len(ROWS)


def test_the_advice_for_a_deviation_of_0_leaves_the_input_unscaled():
    scaling = SCALING.replace("mean_in=1", "mean_in=0").replace("deviation_in=2", "deviation_in=1")
    assert not read(text(scaling=scaling)).network.inputs[0].is_scaled


def test_doubles_stay_doubles():
    net = read(text().replace("0.125", "0.1")).network
    assert (net.precision, net.layers[0].thresholds[0]) == ("float64", 0.1)


def test_version_2_0_and_windows_files():
    older = text().replace("2.1", "2.0").replace("scale_included=0\n", "").replace("0.125", "1.25e-001")
    assert read(older.replace("\n", " \r\n")).network == read(text()).network


SHORTCUT = """FANN_FLO_2.1
num_layers=4
connection_rate=1
network_type=1
layer_sizes=3 1 1 1
neurons=(0, 0, 0) (0, 0, 0) (0, 0, 0) (3, 5, 0.5) (4, 10, 0.75) (5, 0, 1)
connections=(0, 0.5) (1, -0.25) (2, 0.125) (0, 1.5) (1, 0.75) (2, -1) (3, 2) (0, -0.5) (1, 0.25) (2, 3) (3, -2) (4, 0.5)
"""


def test_a_shortcut_network_reads_all_earlier_layers():
    net = read(SHORTCUT).network
    assert net.layers[-1].sources == ("inputs", "hidden1", "hidden2")
    for a, b in ROWS[:3]:
        first = np.tanh(0.5 * (0.5 * a - 0.25 * b + 0.125))
        u = 0.75 * (1.5 * a + 0.75 * b - 1 + 2 * first)
        second = u / 2 / (1 + abs(u)) + 0.5
        assert net([a, b]) == pytest.approx([-0.5 * a + 0.25 * b + 3 - 2 * first + 0.5 * second], rel=1e-12)


def test_a_shortcut_network_without_hidden_neurons_skips_nothing():
    content = "FANN_FLO_2.1\nnum_layers=2\nconnection_rate=1\nnetwork_type=1\nlayer_sizes=2 1\n"
    content += "neurons=(0, 0, 0) (0, 0, 0) (2, 0, 0.5)\nconnections=(0, 3) (1, 1)\n"
    assert read(content).network([5]) == [8]


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (text().replace("FLO_2.1", "FIX_2.0"), "unsupported", "fixed point"),
        (text().replace("FLO_2.1", "FLO_1.1"), "unsupported", "FANN 1"),
        (SHORTCUT.replace("(4, 0.5)", "(5, 0.5)"), "damaged-file", "output.y1 has a misplaced connection"),
        (SHORTCUT.replace("sizes=3 1 1 1", "sizes=4000 1 4000 4000"), "limit", "parameters"),
        (text((20, 1)), "unsupported", "hidden1.n1 has the unknown activation function 20"),
        (text(last=(0, -1)), "unsupported", "output.y1 has the steepness -1"),
        (text(scaling=SCALING.replace("=2 4", "=0 4")), "unsupported", "input 1 has a deviation of 0"),
        (
            text(scaling=SCALING.replace("=2 4", "=2 0")).replace("0.125", "-nan"),
            "unsupported",
            "input 2 .* never varied",
        ),
        (text(scaling=SCALING.replace("factor_out=2", "factor_out=0")), "unsupported", "scaled range is empty"),
        ("name: caffe", "damaged-file", "starts with FANN_FLO"),
        (text() + "num_layers=2\n", "damaged-file", "set twice"),
        (text(counts=(0, 6)), "damaged-file", "neuron 3 cannot have 0 connections"),
        (text(rate=0.5).replace("(3, 2)", "(0, 2)"), "damaged-file", "output.y1 has a misplaced connection"),
        (text().replace("(0, 0.5) (1,", "(1, 0.5) (0,"), "damaged-file", "hidden1.n1 has a misplaced connection"),
        (text().replace("0.125", "0,125"), "damaged-file", "expected 18 numbers"),
        (text().replace("0.125", "-nan"), "damaged-file", "not a number"),
        (text().replace("3 3 2", "3000000000 3 2"), "limit", "parameters"),
    ],
)
def test_refusals(content, code, words):
    with pytest.raises(NnspecError, match=words) as caught:
        read(content)
    assert caught.value.diagnostics[0].code == code


def test_a_file_cut_short_anywhere_is_an_error():
    whole = text().rstrip()
    for length in range(len(whole)):
        with pytest.raises(NnspecError):
            read(whole[:length])
