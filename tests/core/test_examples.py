import numpy as np
import pytest

from nnspec import Example, Layer, Network, Output
from nnspec.core.example_table import ExampleTable
from nnspec.core.examples import failures, record


def model(pairs, activation="identity", **settings):
    """Each pair is an input, which the identity gives back, and the expected output."""
    return Network([Layer([[1]], None, activation)], examples=[Example((x,), (y,)) for x, y in pairs], **settings)


@pytest.mark.parametrize(
    ("net", "failing"),
    [
        (model([(-4.7e-8, 4.7e-9)]), [0]),
        (model([(4.7e-9 + 4e-12, 4.7e-9), (5e-12, 0)]), [1]),
        (model([(-4.7e-8, 4.7e-9), (1, 1)]), []),
        (model([(3e-16, 1e-17)]), []),
        (model([(3e-16, 1e-17)], outputs=[Output(scale=1e-9)]), [0]),
        (model([(-40, 1e-20)], "exp"), [0]),
        (model([(-40, 1e-20)], outputs=[Output(transform="log")]), [0]),
        (model([(-20, 1e-9)], "sigmoid", classes=["no", "yes"]), []),
        (model([(1000, 1e308)], "exp", tolerance=1e9), [0]),
    ],
)
def test_small_outputs_are_held_to_their_own_size(net, failing):
    assert [failure.example for failure in failures(net)] == failing


def test_recording_leaves_a_model_that_passes_though_it_lowers_the_floor():
    recorded = record(model([(1e-9, 1.0), (2e-9, 5e-8)]))
    assert [example.output for example in recorded.examples] == [(1e-9,), (2e-9,)]


def test_examples_in_arrays_behave_as_a_tuple():
    table = ExampleTable(np.array([[1.0], [2.0]]), np.array([[1.5], [np.nan]]))
    net = model([]).replace(examples=table)
    assert net.examples is table
    assert net == net.replace(examples=[Example((1,), (1.5,)), Example((2,))])
    assert net.examples[1:] + net.examples == (Example((2.0,)), Example((1.0,), (1.5,)), Example((2.0,)))
    assert record(net).examples == (Example((1.0,), (1.0,)), Example((2.0,), (2.0,)))
