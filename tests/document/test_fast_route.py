"""The fast route reads the common styles, and gives what the parser alone would."""

import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import STYLES, law, networks
from support import random_network

import nnspec
from nnspec import Example, Input
from nnspec.core.example_table import ExampleTable
from nnspec.document.check.checker import check
from nnspec.document.parse import fast_numbers

TYPOS = [
    "", " ", "\n", "\t", ",", "[", "]", "-", "- ", "#", " #", ":", '"', "'", "x", "0", "010", ".", "e999", "true",
    "null", "|\n", "{", "}", "&a ", "*a", "\N{MINUS SIGN}", "weights: [1, 2]", "  threshold: 1\n", "-0", "\x01", "\\",
    "123456789012345678901",
]  # fmt: skip
NUMERIC = random_network(
    (9, 3, 2), examples=[Example(row[:9], row[9:]) for row in np.random.default_rng(0).normal(size=(3, 11)).tolist()]
)
LABELLED = random_network(
    (5, 2, 1),
    inputs=[Input("age", missing=1.5), Input("plan", categories=["long term", 7, "1.5", False])],
    examples=[Example((None, "long term"), (0.25,)), Example((0.5, 7)), Example((0.75, False), (1e-9,))],
)


def assert_routes_agree(text):
    fast, plain = check(text, "model", warn=True), check(text, "model", warn=True, fast=False)
    assert list(map(str, fast.diagnostics)) == list(map(str, plain.diagnostics))
    assert fast.diagnostics == plain.diagnostics
    assert plain.tree is None or not plain.tree.fast_spans
    if all(diagnostic.severity == "warning" for diagnostic in fast.diagnostics):
        assert nnspec.dumps(fast.network) == nnspec.dumps(plain.network)


def mistyped(text, chance):
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(TYPOS) + text[at + chance.randrange(3) :]
    return text


@pytest.mark.parametrize("net", [NUMERIC, LABELLED], ids=["numeric", "labelled"])
@pytest.mark.parametrize("style", STYLES)
def test_neurons_and_examples_take_the_fast_route_in_every_style(style, net):
    text = STYLES[style](net)
    checked = check(text, None, warn=False)
    assert checked.network == net
    assert len(checked.tree.fast_spans) == len(net.layers) + 1
    for start, end in reversed(checked.tree.fast_spans):
        text = text[:start] + text[end:]
    assert not re.search(r"weights|threshold|input\b", text)


@pytest.mark.parametrize("style", STYLES)
def test_the_row_of_a_neuron_with_its_own_activation_takes_the_fast_route(style):
    net = NUMERIC.replace(layers=[NUMERIC.layers[0].replace(overrides={1: "relu"}), NUMERIC.layers[1]])
    checked = check(text := STYLES[style](net), None, warn=False)
    assert checked.network == net
    at = text.index(str(net.layers[0].weights[1, 4]))
    assert any(start < at < end for start, end in checked.tree.fast_spans)


def test_many_examples_are_read_into_arrays_and_written_back():
    rows = np.random.default_rng(0).normal(size=(5000, 11)) * np.geomspace(1e-9, 1e20, 11)
    rows[::7, 9:] = np.nan
    net = NUMERIC.replace(examples=ExampleTable(rows[:, :9], rows[:, 9:]))
    for format in ("nnspec", "json"):
        text = nnspec.dumps(net, format)
        copy = nnspec.loads(text)
        assert isinstance(copy.examples, ExampleTable)
        assert np.array_equal(np.hstack([copy.examples.inputs, copy.examples.outputs]), rows, equal_nan=True)
        assert text == nnspec.dumps(net.replace(examples=list(net.examples)), format)


@pytest.mark.parametrize("format", ["nnspec", "json"])
def test_examples_with_labels_are_read_into_arrays_and_written_back(format):
    plan = Input("plan", categories=["a, b", 7, "1.5", False], missing=7)
    net = random_network((13, 1), inputs=[*"abcdefghi", plan])
    net = net.replace(examples=[Example((*[0.5e-7] * 9, label), (0.25,)) for label in (False, None, "1.5", 7, "a, b")])
    copy = nnspec.loads(text := nnspec.dumps(net, format))
    assert isinstance(copy.examples, ExampleTable)
    assert [repr(example) for example in copy.examples] == [repr(example) for example in net.examples]
    assert nnspec.dumps(copy, format) == text
    reordered = [*net.inputs[:-1], Input("plan", categories=plan.categories[::-1], missing=7)]
    assert copy.replace(inputs=reordered).examples == net.examples


@law
@given(networks(), st.sampled_from(list(STYLES)), st.randoms(use_true_random=True))
def test_the_routes_agree_on_any_model(net, style, chance):
    assert_routes_agree(mistyped(STYLES[style](net), chance))


@pytest.mark.parametrize("style", STYLES)
@law
@given(net=st.sampled_from([NUMERIC, LABELLED]), chance=st.randoms(use_true_random=True))
def test_the_routes_agree_on_typos_in_what_the_fast_route_reads(style, net, chance):
    assert_routes_agree(mistyped(STYLES[style](net), chance))


@pytest.mark.parametrize("style", ["canonical", "sorted", "tabbed json", "compact json"])
@pytest.mark.parametrize("outputs", [None, (0.5, 0.0)])
def test_the_routes_agree_on_a_long_list_of_examples(style, outputs, monkeypatch):
    runs = []
    read = fast_numbers._flat_examples
    monkeypatch.setattr(fast_numbers, "_RUN_CHARACTERS", 300)
    monkeypatch.setattr(fast_numbers, "_flat_examples", lambda *texts: runs.append(read(*texts)) or runs[-1])
    net = random_network((2, 2), examples=[Example((number, -1.5), outputs) for number in range(40)])
    text, chance = STYLES[style](net), random.Random(0)
    assert nnspec.loads(text) == net
    assert runs and all(runs)
    for _ in range(15):
        assert_routes_agree(mistyped(text, chance))
