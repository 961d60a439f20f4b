from dataclasses import replace

import numpy as np
import pytest
from proofs.building import dense
from proofs.generated import bounds_alone
from support import MODELS, random_network

import nnspec
from nnspec import Input, Network
from nnspec.proofs.differences import UNLISTED, differences

UNIT = [Input(range=(0, 1))]


def compare(old, new, **options):
    return differences(old, new, {n: n for n in range(len(old.layers))}, **{"quick": True} | options)


@pytest.mark.parametrize("activation", ["relu", "tanh", "gelu", "layer_norm"])
def test_a_tiny_edit_gets_a_tiny_bound(activation):
    old = random_network([3, 8, 8, 2], (activation, activation, "softmax"), inputs=UNIT * 3)
    new = old.replace(precision="float32")
    rows = np.random.default_rng(0).random((5000, 3))
    for output, sampled in zip(compare(old, new).outputs, np.abs(new(rows) - old(rows)).max(axis=0), strict=True):
        assert 0.99 * sampled <= output.largest <= output.bound < 50 * output.largest


def test_the_bound_holds_a_difference_that_no_search_finds():
    """The layers pair off, and differ in a spike of width 1e-9."""
    hidden = dense([[1.0]] * 3, [1e-9 - 0.3, -0.3, -0.3 - 1e-9], "relu")
    old, new = (Network([hidden, dense([np.array([1, -2, 1]) * size])], inputs=UNIT) for size in (0, 1e9))
    assert compare(old, new).outputs[0].bound >= new([0.3])[0] > 0.99


def test_the_bound_on_iris_is_close():
    old = nnspec.load(MODELS / "iris.nn.yaml")
    new = nnspec.loads(nnspec.dumps(old).replace("-2.5686", "-2.5"))
    outputs = compare(old, new, quick=False).outputs
    assert max(output.bound for output in outputs) < 1.2 * max(output.largest for output in outputs)


def test_an_edit_to_a_neuron_that_seldom_fires_is_found():
    corner = dense([[1.0] * 20, [0.1] * 20], [-19.5, 0.0], "relu")
    old, new = (Network([corner, dense([[sign, 1.0]])], inputs=UNIT * 20) for sign in (1, -1))
    (output,) = compare(old, new).outputs
    assert (output.largest, output.row) == (pytest.approx(1), [1.0] * 20)


@pytest.mark.parametrize(
    ("before", "after", "row", "change"),
    [
        (Input(range=(0, 1), missing=0.2), {"missing": 0.7}, [None], 0.5),
        (Input(range=(0, 1), scale=2.0), {"scale": 4.0, "offset": 0.0}, [1.0], 0.25),
        (Input(clip=(0, 1)), {"clip": (0, 3)}, [3.0], 2.0),
        (Input(categories=["a", "b"], missing="a"), {"missing": "b"}, [None], 2.0),
        (Input(categories=["a", "b"], missing="a", unknown="b"), {"unknown": "a"}, [UNLISTED], 2.0),
    ],
)
def test_each_model_treats_a_column_in_its_own_way(before, after, row, change):
    old = Network([dense([[1.0, 3.0][: before.width]])], inputs=[before])
    (output,) = compare(old, old.replace(inputs=[replace(before, **after)])).outputs
    assert (output.row, output.largest) == (row, pytest.approx(change))
    assert change <= output.bound < 1.05 * change
    assert bounds_alone(old, old.replace(inputs=[replace(before, **after)]), timeout=1e-9)[0] >= change


def test_scaling_that_is_folded_into_the_weights_changes_next_to_nothing():
    old = random_network([1, 6, 1], inputs=[Input(range=(0, 9), offset=3.0, scale=7.0)])
    first = old.layers[0]
    first = first.replace(weights=first.weights / 7, thresholds=first.thresholds - first.weights[:, 0] * 3 / 7)
    new = old.replace(layers=[first, old.layers[1]], inputs=[Input(range=(0, 9))])
    assert compare(old, new).outputs[0].bound < 1e-9


def test_no_bound_rests_on_a_guess_or_leaves_out_a_row():
    old = Network([dense([[1.0]], None, "sigmoid")], inputs=[Input("x", range=(0, 1))])
    for settings, field, value in [
        ({"range": (0, None)}, "guessed", ["x"]),
        ({"missing": 0.5}, "one_sided", ["x"]),
        ({"range": (0.5, 1), "transform": "log"}, "outside_transform", True),
    ]:
        found = compare(old, old.replace(inputs=[replace(old.inputs[0], **settings)]))
        assert (getattr(found, field), found.outputs[0].bound) == (value, None)


def test_a_goal_is_proven_or_passed():
    old = random_network([2, 8, 1], inputs=UNIT * 2)
    new = old.replace(layers=[old.layers[0].replace(weights=old.layers[0].weights * 1.01), old.layers[1]])
    largest = compare(old, new).outputs[0].largest
    assert compare(old, new, quick=False, goal=1.05 * largest).outputs[0].bound <= 1.05 * largest
    assert compare(old, new, quick=False, goal=0.95 * largest).outputs[0].largest > 0.95 * largest
