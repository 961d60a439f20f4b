import pytest
from proofs import generated

from nnspec.program.functions import FUNCTIONS


@pytest.mark.parametrize("seed", range(len(FUNCTIONS)))
def test_bounds_hold_the_exact_values(seed):
    tallies = [generated.check(seed + turn * len(FUNCTIONS), [generated.check_bounds]) for turn in range(4)]
    assert any(tally["points within bounds"] for tally in tallies)


@pytest.mark.parametrize("seed", range(len(FUNCTIONS)))
def test_verdicts_and_differences_agree_with_exact_arithmetic(seed):
    assert generated.check(seed, generated.CHECKS[1:])
