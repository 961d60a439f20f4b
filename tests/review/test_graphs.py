"""Diff and merge of networks whose layers read other layers than the one before."""

import copy
import math
import random

import numpy as np
import pytest
from review.merging import edited, hunks, merged, resolved
from review.sketch import Conflict, three_way

from nnspec import Layer, Network, diff, dumps, loads

DENSE, JOINED = "dense", "one_to_one"
SHAPES = {  # Each layer's name, group of neurons, wiring and sources.
    "residual": [
        ("stem", "a", DENSE, ["inputs"]),
        ("wide", "b", DENSE, ["stem"]),
        ("block", "a", DENSE, ["wide"]),
        ("sum", "a", JOINED, ["stem", "block"]),
        ("gain", "a", JOINED, ["sum"]),
        ("head", "y", DENSE, ["gain"]),
    ],
    "tight residual": [
        ("stem", "a", DENSE, ["inputs"]),
        ("block", "a", DENSE, ["stem"]),
        ("sum", "a", JOINED, ["stem", "block"]),
        ("head", "y", DENSE, ["sum", "inputs"]),
    ],
    "ensemble": [
        ("left", "a", DENSE, ["inputs"]),
        ("right", "b", DENSE, ["inputs"]),
        ("first", "y", DENSE, ["left"]),
        ("second", "y", DENSE, ["right"]),
        ("head", "y", JOINED, ["first", "second"]),
    ],
    "gained inputs": [
        ("gain", "x", JOINED, ["inputs"]),
        ("stem", "a", DENSE, ["gain"]),
        ("head", "y", DENSE, ["stem", "gain"]),
    ],
}
KEEPS_FUNCTION = ["reorder", "reorder", "rename_layer", "reorder_sources", "reorder_layers"]
EDITS = [*KEEPS_FUNCTION, "edit", "edit", "edit", "add", "remove", "retrain", "add_skip", "add_block"]


class Graph:
    """A network as facts about neurons that keep their true identity, which gives an independent answer."""

    def __init__(self, seed, numbers=None):
        self.random, self.numbers = random.Random(seed), numbers
        shape = self.random.choice(list(SHAPES.values()))
        self.layers = {name: (group, wiring, list(sources)) for name, group, wiring, sources in shape}
        self.groups = {group: [f"{group}{i}" for i in range(self.random.randint(3, 4))] for group in "xaby"}
        self.names, self.facts = {}, {}
        self._complete()

    def branch(self, side, edits):
        twin = copy.deepcopy(self)
        twin.random = random.Random(f"{self.random.random()}{side}")
        for edit in twin.random.choices(edits, k=twin.random.randint(1, 3)):
            getattr(twin, edit)()
        return twin

    def neurons(self, layer):
        return self.groups["x" if layer == "inputs" else self.layers[layer][0]]

    def keys(self, layer, neuron):
        _, wiring, sources = self.layers[layer]
        read = [(source, n) for source in sources for n in self.neurons(source) if wiring == DENSE or n == neuron]
        return [(layer, neuron, *end) for end in read] + [(layer, neuron)]

    def network(self):
        layers = []
        for layer, (_, wiring, sources) in self.layers.items():
            rows = np.array([[self.facts[key] for key in self.keys(layer, n)] for n in self.neurons(layer)])
            name, *read = (self.names.get(each, each) for each in (layer, *sources))
            names = self.groups["y"] if layer == "head" else ()
            layers.append(Layer(rows[:, :-1], rows[:, -1], "tanh", name, names, sources=read, wiring=wiring))
        return Network(layers, inputs=self.groups["x"])

    def edit(self):
        self.facts[self.random.choice(list(self.facts))] = self._number()

    def reorder(self):
        self.random.shuffle(self.neurons(self._layer()))

    def rename_layer(self):
        self.names[self._layer()] = self._fresh()

    def reorder_sources(self):
        for _, _, sources in self.layers.values():
            self.random.shuffle(sources)

    def reorder_layers(self):
        waiting, self.layers = self.layers, {}
        while waiting:
            ready = [name for name, layer in waiting.items() if set(layer[2]) <= {"inputs", *self.layers}]
            name = self.random.choice(ready)
            self.layers[name] = waiting.pop(name)

    def add(self):
        self.neurons(self._layer()).insert(self.random.randint(0, 2), self._fresh())
        self._complete()

    def remove(self):
        if len(neurons := self.neurons(self._layer())) > 2:
            neurons.remove(self.random.choice(neurons))
            self._complete()

    def retrain(self):
        layer = self._layer()
        self.facts |= {key: self._number() for key in self.facts if key[0] == layer}

    def add_skip(self):
        _, wiring, sources = self.layers[self._layer()]
        if wiring == DENSE and "inputs" not in sources:
            sources.append("inputs")
            self._complete()

    def add_block(self):
        group, wiring, (source, *rest) = self.layers.pop("head")
        own = "x" if source == "inputs" else self.layers[source][0]
        block, total = self._fresh(), self._fresh()
        self.layers |= {block: (own, DENSE, [source]), total: (own, JOINED, [source, block])}
        self.layers["head"] = group, wiring, [total, *rest]
        self._complete()

    def _complete(self):
        wanted = [key for layer in self.layers for n in self.neurons(layer) for key in self.keys(layer, n)]
        self.facts = {key: self.facts[key] if key in self.facts else self._start(key) for key in wanted}

    def _start(self, key):
        _, wiring, sources = self.layers[key[0]]
        return float(len(key) == 4) if wiring == JOINED and sources[1:] else self._number()

    def _layer(self):
        return self.random.choice(list(self.layers))

    def _number(self):
        return self.random.choice(self.numbers) if self.numbers else self.random.uniform(-1, 1)

    def _fresh(self):
        return f"v{self.random.randrange(10**9)}"


def cell(name):
    return random.Random(name).uniform(-1, 1)


def intended_outputs(facts):
    def value(layer, neuron):
        if layer == "inputs":
            return cell(neuron)
        if (layer, neuron) not in known:
            terms = (w * value(*key[2:]) for key, w in facts.items() if key[:2] == (layer, neuron) and key[2:] and w)
            known[layer, neuron] = math.tanh(sum(terms) + facts[layer, neuron])
        return known[layer, neuron]

    known = {}
    return {key[1]: value(*key) for key in facts if key[0] == "head" and not key[2:]}


def outputs(net):
    return dict(zip(net.layers[-1].names, net([cell(column.name) for column in net.inputs]), strict=True))


def merge_and_check(seed, ours_edits, theirs_edits, numbers=None):
    """Whether the merge was clean. If so, it has both sides' edits, and else either side of the markers is valid."""
    base = Graph(seed, numbers)
    sides = [base.branch("ours", ours_edits), base.branch("theirs", theirs_edits)][:: 1 if seed % 2 else -1]
    text, conflicts = merged(*(graph.network() for graph in (base, *sides)))
    if conflicts:
        assert loads(resolved(text, "ours")) and loads(resolved(text, "theirs"))
        return False
    try:
        facts = three_way(*(graph.facts for graph in (base, *sides)))
    except Conflict:
        pytest.fail(f"seed {seed} merged edits that meet")
    assert outputs(loads(text)) == pytest.approx(intended_outputs(facts), abs=1e-12), seed
    return True


@pytest.mark.parametrize("numbers", [None, (-1.0, 0.0, 0.5, 1.0, 2.0)])
def test_a_clean_merge_is_what_both_sides_intend(numbers):
    assert sum(merge_and_check(seed, EDITS, EDITS, numbers) for seed in range(60)) > 20


def test_an_edit_follows_its_neuron_through_all_that_keeps_the_function():
    for seed in range(30):
        assert merge_and_check(seed, KEEPS_FUNCTION, ["edit"]), seed


def test_merging_with_an_unchanged_side_gives_the_edited_one():
    for seed in range(30):
        graph = Graph(seed)
        base, changed = graph.network(), graph.branch("ours", EDITS).network()
        assert merged(base, base, changed) == merged(base, changed, base) == (dumps(changed), []), seed


def test_diff_calls_it_the_same_function_just_when_it_is():
    for seed in range(60):
        old = Graph(seed)
        new = old.branch("ours", EDITS if seed % 2 else KEEPS_FUNCTION)
        same = old.facts == new.facts and all(old.groups[ends] == new.groups[ends] for ends in "xy")
        assert diff(old.network(), new.network()).same_function == same, seed


def residual():
    rng = np.random.default_rng(0)
    stem, block, head = (
        Layer(rng.normal(size=shape).round(3), rng.normal(size=shape[0]).round(3), "tanh", name)
        for shape, name in (((3, 2), "stem"), ((3, 3), "block"), ((1, 3), "head"))
    )
    total = Layer(np.ones((3, 2)), None, "identity", "sum", sources=["stem", "block"], wiring=JOINED)
    return Network([stem, block, total, head])


def with_layer(net, index, **changes):
    return net.replace(layers=[a.replace(**changes) if i == index else a for i, a in enumerate(net.layers)])


def lines(old, new):
    return [str(change) for change in diff(old, new).changes]


def test_weights_are_named_by_their_source():
    base = residual()
    ours, theirs = (with_layer(base, 2, weights=[[1, 1], [1, 1], [weight, 1]]) for weight in (0.5, 2))
    assert lines(base, ours) == ["sum.n3 weight from stem.n3: 1.0 -> 0.5"]
    assert merged(base, ours, theirs)[1] == [
        "sum.n3 weight from stem.n3 is 1.0 in the base, 0.5 in ours, 2.0 in theirs"
    ]


def test_a_renamed_layer_is_one_change_and_reaches_the_sources_of_the_other_side():
    base = residual()
    renamed = dumps(base).replace("stem", "trunk")
    assert lines(base, loads(renamed)) == ["layer stem renamed: stem -> trunk"]
    skip = with_layer(base, 3, sources=["sum", "stem"], weights=[[*base.layers[3].weights[0], 1, 2, 3]])
    assert lines(base, skip) == ["head sources: [sum] -> [sum, stem]"]
    assert merged(base, renamed, skip) == (dumps(skip).replace("stem", "trunk"), [])


def test_a_layer_that_moved_without_those_joined_to_it_is_another_function():
    base = residual()
    block = base.layers[1]
    moved = with_layer(base, 1, weights=block.weights[::-1], thresholds=block.thresholds[::-1])
    assert not diff(base, moved).same_function
    assert hunks(merged(base, moved, with_layer(base, 1, thresholds=[9, *block.thresholds[1:]]))[0])


def test_outputs_that_moved_against_the_inputs_that_they_read_are_another_function():
    def net(names, weights):
        return Network([Layer(weights, None, "identity", names=names, wiring=JOINED)], inputs=["a", "b"])

    base, turned = net(["p", "q"], [[2], [3]]), net(["q", "p"], [[3], [2]])
    assert "output: reads other neurons, so its weights are not compared" in lines(base, turned)
    assert merged(base, base, turned) == (dumps(turned), [])
    assert hunks(merged(base, net(["p", "q"], [[2], [4]]), turned)[0])


def test_branches_that_trade_places_in_the_file_are_the_same_function():
    left, right = (Layer(w, None, "tanh", name, sources=["inputs"]) for name, w in (("l", [[1]]), ("r", [[2], [3]])))
    head = Layer([[4, 5, 6]], None, "tanh", sources=["l", "r"])
    assert diff(Network([left, right, head]), Network([right, left, head])).same_function


def test_an_edit_does_not_guess_between_twin_branches_under_new_names():
    def net(names, outgoing, threshold=0.5):
        twins = [Layer([[2]], [t], "tanh", n, sources=["inputs"]) for n, t in zip(names, (threshold, 0.5), strict=True)]
        return Network([*twins, Layer([outgoing], None, "tanh", sources=names)])

    assert merged(net(["a", "b"], [3, 4]), net(["q", "p"], [4, 3]), net(["a", "b"], [3, 4], threshold=9))[1]


def test_two_layers_that_get_one_name_conflict():
    text = dumps(residual())
    ours, theirs = text.replace("stem", "first"), text.replace("block", "first")
    result, conflicts = merged(text, ours, theirs)
    assert "one name" in conflicts[0]
    assert (resolved(result, "ours"), resolved(result, "theirs")) == (ours, theirs)


def test_reordered_sources_merge_with_a_comment():
    base = dumps(residual())
    ours = edited(base, "[stem, block]", "[block, stem]")
    theirs = edited(base, "wiring: one_to_one", "wiring: one_to_one  # the skip")
    assert merged(base, ours, theirs) == (edited(theirs, "[stem, block]", "[block, stem]"), [])
