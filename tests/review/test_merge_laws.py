"""Merges of generated edits, against an answer that is worked out from the neurons' true identities."""

import random

import pytest
from hypothesis import given, settings
from review.merging import hunks, merged, resolved, same_function
from review.sketch import Conflict, Sketch, intended
from strategies import networks

import nnspec
from nnspec import dumps, loads

QUICK = settings(max_examples=30)
EDITS = ["edit"] * 3 + ["reorder"] * 2 + ["activate", "rescale", "renumber", "rename", "add", "remove", "retrain"]
WHOLE_NUMBERS = (-1.0, 0.0, 0.5, 1.0, 2.0)


@pytest.fixture(autouse=True, scope="module")
def brief_proofs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nnspec.proofs.properties.PROPERTY_WORK", 1e6)
        yield


def branches(seed, ours_edits, theirs_edits, numbers=None):
    chance = random.Random(seed)
    base = Sketch([chance.randint(2, 4) for _ in range(chance.randint(3, 5))], seed, numbers)
    sides = [base.branch("ours"), base.branch("theirs")]
    for side, edits in zip(sides, (ours_edits, theirs_edits), strict=True):
        for edit in chance.choices(edits, k=chance.randint(1, 3)):
            getattr(side, edit)()
    return base, *(sides if seed % 2 else sides[::-1])


@QUICK
@given(networks())
def test_a_model_does_not_differ_from_itself(net):
    result = nnspec.diff(net, loads(dumps(net)))
    assert not result
    assert not any(output.largest for output in result.behaviour.outputs)
    assert not result.behaviour.flipped


@QUICK
@given(networks(), networks())
def test_any_two_models_differ_just_when_they_are_unequal(old, new):
    result = nnspec.diff(old, new, timeout=0.02)
    assert bool(result) == (old != new)
    assert str(result).replace("\n", "").isprintable()


@QUICK
@given(networks(), networks())
def test_merging_with_an_unchanged_side_gives_the_other(base, changed):
    for sides in ((base, changed), (changed, base), (changed, changed)):
        assert merged(base, *sides)[0] == dumps(changed)


@QUICK
@given(networks(), networks(), networks())
def test_any_three_models_merge_or_conflict(base, ours, theirs):
    text, conflicts = merged(base, ours, theirs)
    assert conflicts or loads(text)


@pytest.mark.parametrize("numbers", [None, WHOLE_NUMBERS])
def test_merging_with_an_unchanged_side_gives_the_edited_one(numbers):
    for seed in range(25):
        base, edited, _ = (
            s.network() for s in branches(seed, *[[*EDITS, "insert_layer", "remove_layer"]] * 2, numbers)
        )
        assert merged(base, base, edited) == merged(base, edited, base) == (dumps(edited), [])


@pytest.mark.parametrize("numbers", [None, WHOLE_NUMBERS])
def test_a_clean_merge_is_what_both_sides_intend(numbers):
    clean = 0
    for seed in range(120):
        versions = branches(seed, EDITS, [*EDITS, "insert_layer", "remove_layer"], numbers)
        text, conflicts = merged(*(version.network() for version in versions))
        if conflicts:
            assert loads(resolved(text, "ours")) and loads(resolved(text, "theirs"))
        else:
            assert same_function(loads(text), intended(*versions)), seed
            clean += 1
    assert clean > 60


@pytest.mark.parametrize("removed", [None, 1])
def test_a_chance_likeness_in_a_retrained_layer_carries_no_edit(removed):
    def net(rows, outgoing=((1, 0, 1), (1, 0, 0)), names=()):
        hidden = nnspec.Layer([row[:-1] for row in rows], [row[-1] for row in rows], "tanh", names=names)
        return nnspec.Network([hidden, nnspec.Layer(outgoing, None, "tanh")])

    rows = [[-1, -1, 0], [-1, 1, 1], [0, 0, 1]]
    retrained = net([[1, -1, -1], rows[0], [0, -1, -1]])
    theirs = net(rows[::2], [[1, 1], [1, 0]], ["n1", "n3"]) if removed else net([[-1, 5, 0], *rows[1:]])
    assert merged(net(rows), retrained, theirs)[1]


def test_an_edit_always_follows_its_neuron_through_reordering_and_renaming():
    for seed in range(50):
        versions = branches(seed, ["reorder", "renumber", "reorder", "rename"], ["edit"])
        text, conflicts = merged(*(version.network() for version in versions))
        assert not conflicts, seed
        assert same_function(loads(text), intended(*versions)), seed


def test_edits_conflict_just_when_they_meet():
    met = 0
    for seed in range(50):
        versions = branches(seed, ["edit"], ["edit"])
        text, _ = merged(*(version.network() for version in versions))
        try:
            intended(*versions)
        except Conflict:
            met += 1
            assert hunks(text), seed
        else:
            assert not hunks(text), seed
    assert met
