import tracemalloc

import numpy as np
import pytest
from support import random_graph, random_network

from nnspec import Input, Layer, Network, NnspecError
from nnspec.program.functions import FUNCTIONS


@pytest.mark.parametrize("seed", range(60))
def test_a_gradient_agrees_with_differences(seed):
    net, draw = random_graph(seed, sorted(set(FUNCTIONS) - {"simplemax"}))
    cells = draw(4)
    got = net.gradient([net.reader.raw_row(row) for row in cells])
    for index, column in enumerate(net.inputs):
        step = 1e-6 * np.eye(len(net.inputs))[index] * (not column.categories)
        want = (net.evaluator().run(cells + step) - net.evaluator().run(cells - step)) / 2e-6
        np.testing.assert_allclose(got[:, :, index], want, rtol=1e-5, atol=1e-7)


def test_an_infinite_slope_is_an_error_unless_a_clip_hides_it():
    net = Network([Layer([[2]], None, "identity")], inputs=[Input("a", clip=(0, None), transform="sqrt")])
    assert net.gradient([[4], [-1]]).tolist() == [[[0.5]], [[0]]]
    with pytest.raises(NnspecError, match="row 1: the slope of 'y1' with 'a' is inf"):
        net.gradient([0])


def test_many_rows_take_little_more_memory_than_their_result():
    net, x = random_network((2, 200, 200, 3)), np.zeros((5000, 2))
    tracemalloc.start()
    net.gradient(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # All rows at once would take over 100 MB.
