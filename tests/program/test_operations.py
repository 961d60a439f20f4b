from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import random_graph, random_network

from nnspec import NnspecError
from nnspec.engine.gradient import pull_back
from nnspec.engine.reference import Reference
from nnspec.program.buffers import assign_buffers
from nnspec.program.operations import Operation


@dataclass(frozen=True, eq=False)
class Convolve(Operation):
    pass


def test_a_consumer_refuses_an_operation_that_it_does_not_know():
    known = random_network((2, 2), "identity").program
    program = replace(known, operations=(*known.operations, Convolve((1,), 2, ("layers", 0))))
    for consume in (lambda: Reference(program).run(np.zeros(2)), lambda: pull_back(program, [], {2: np.ones(2)})):
        with pytest.raises(NnspecError, match="Convolve, from /layers/0"):
            consume()


@pytest.mark.parametrize("seed", range(30))
def test_a_value_stays_in_its_buffer_until_its_last_reader(seed):
    program = random_graph(seed, ["relu", "tanh"])[0].program
    buffers = assign_buffers(program)
    owners = np.full(buffers.size, -1)
    places = [slice(start, start + op.width) for start, op in zip(buffers.starts, program.operations, strict=True)]
    for index, op in enumerate(program.operations):
        assert all((owners[places[source]] == source).all() for source in op.sources)
        owners[places[index]] = index


def test_a_deep_chain_needs_room_for_two_layers():
    assert assign_buffers(random_network([10] * 30).program).size == 20
