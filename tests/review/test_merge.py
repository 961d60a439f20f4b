import json

import numpy as np
import pytest
from review.merging import edited, hunks, merged, resolved
from support import MODELS, random_network, run

from nnspec import Example, Input, Layer, Network, Output, diff, dumps, loads
from nnspec.core.examples import record
from nnspec.proofs.properties import prove
from nnspec.review.merge.markers import with_markers

BASE = """\
nnspec: 1
topology: [2, 3, 1]
inputs:
  - name: a
  - name: b
layers:
  - name: hidden1
    activation: tanh
    neurons:
      - name: n1
        weights: [0.11, 0.12]
        threshold: 0.13
      - name: n2
        weights: [0.21, 0.22]
        threshold: 0.23
      - name: n3
        weights: [0.31, 0.32]
        threshold: 0.33
  - name: output
    activation: identity
    neurons:
      - name: y1
        weights: [0.41, 0.42, 0.43]
        threshold: 0.44
"""
N1, N2, N3 = (f"        weights: [0.{n}1, 0.{n}2]\n        threshold: 0.{n}3\n" for n in (1, 2, 3))
SWAPPED = edited(BASE, N1, "@", N2, N1, "@", N2, "0.41, 0.42", "0.42, 0.41")
"""The same function: n1 and n2 have traded all their numbers, under the old names."""
PRUNED = edited(BASE, "3, 1]", "2, 1]", f"      - name: n3\n{N3}", "", ", 0.43]", "]")
WITH_EXAMPLE = dumps(record(loads(BASE).replace(examples=[Example((0.5, -1.0))])))


def with_neuron(text, name, number):
    neuron = f"      - name: {name}\n        weights: [{number}1, {number}2]\n        threshold: 0.0\n"
    return edited(text, "3, 1]", "4, 1]", N3, N3 + neuron, "0.43]", f"0.43, {number}4]")


def with_input(text):
    columns = ("[2, ", "[3, ", "name: b\n", "name: b\n  - name: c\n")
    return edited(text, *columns, "0.12]", "0.12, 0.15]", "0.22]", "0.22, 0.25]", "0.32]", "0.32, 0.35]")


def clean(base, ours, theirs):
    """The result of a merge that has no conflict, and is the same whichever side is ours."""
    text, conflicts = merged(base, ours, theirs)
    assert not conflicts
    assert merged(base, theirs, ours) == (text, [])
    return text


def test_two_edits_to_one_row_merge():
    text = clean(BASE, edited(BASE, "0.21", "0.5"), edited(BASE, "0.22", "0.6"))
    assert text == edited(BASE, "0.21, 0.22", "0.5, 0.6")


def test_one_weight_edited_on_both_sides_keeps_both_values_and_every_other_edit():
    text, conflicts = merged(BASE, edited(BASE, "0.21", "0.5", "0.13", "1.5"), edited(BASE, "0.21, 0.22", "0.7, 0.6"))
    assert conflicts == ["hidden1.n2 weight from a is 0.21 in the base, 0.5 in ours, 0.7 in theirs"]
    assert hunks(text) == [("        weights: [0.5, 0.6]\n", "        weights: [0.7, 0.6]\n")]
    assert resolved(text, "theirs") == edited(BASE, "0.21, 0.22", "0.7, 0.6", "0.13", "1.5")


def test_a_conflict_in_a_long_row_marks_one_line():
    net = random_network([40, 2])
    sides = [net.layers[0].weights.copy() for _ in range(2)]
    sides[0][1, 20], sides[1][1, 20] = 7.0, 8.0
    [(ours, theirs)] = hunks(merged(net, *(net.replace(layers=[net.layers[0].replace(weights=w)]) for w in sides))[0])
    assert ours.count("\n") == 1
    assert ours.replace(" 7.0,", " 8.0,") == theirs


@pytest.mark.parametrize("number", ["0.41", "0.13", "0.22"])
@pytest.mark.parametrize("names", [(), ("name: n1", "@", "name: n2", "name: n1", "@", "name: n2")])
def test_an_edit_follows_its_neuron_whether_or_not_the_names_moved_too(number, names):
    reordered = edited(SWAPPED, *names)
    assert clean(BASE, reordered, edited(BASE, number, "0.9")) == edited(reordered, number, "0.9")


def test_an_edit_follows_a_neuron_that_was_moved_and_edited():
    moved = edited(SWAPPED, "0.11", "0.8", "0.21", "0.7")
    assert clean(BASE, moved, edited(BASE, "0.13", "0.9")) == edited(moved, "0.13", "0.9")


def test_rows_swapped_without_their_outgoing_weights_are_ambiguous():
    half_swapped = edited(SWAPPED, "0.42, 0.41", "0.41, 0.42").replace("0.21,", "0.11,").replace("0.22]", "0.12]")
    base = BASE.replace("0.21, 0.22", "0.11, 0.12")
    text, conflicts = merged(base, half_swapped, edited(base, "0.13", "0.9"))
    assert "unclear where that edit belongs" in conflicts[0]
    assert "0.9" in hunks(text)[0][1]


def test_edits_that_look_like_a_move_are_ambiguous():
    def net(thresholds, weight=1.0):
        return Network([Layer([[1, 1], [1, weight]], thresholds, "step"), Layer([[1, 1]], [0], "step")])

    assert merged(net([1, 2]), net([2, 3]), net([1, 2], weight=5))[1]


def test_neurons_that_read_alike_are_told_apart_by_what_reads_them():
    def net(thresholds, outgoing):
        return Network([Layer([[1, 2], [1, 2]], thresholds, "tanh"), Layer(outgoing, None, "tanh")])

    base, swapped = net([3, 3], [[4, 5], [5, 4]]), net([3, 3], [[5, 4], [4, 5]])
    assert loads(clean(base, swapped, net([9, 3], [[4, 5], [5, 4]]))) == net([3, 9], [[5, 4], [4, 5]])


def test_a_retrained_neuron_that_matches_nothing_does_not_undo_a_removal():
    first, last = random_network([2, 3, 1]).layers
    retrained = loads(BASE).replace(layers=[first.replace(names=["fresh", "n1", "n2"]), last])
    assert "theirs added hidden1.fresh, and theirs retrained hidden1" in merged(BASE, PRUNED, retrained)[1]


def test_first_layer_weights_follow_their_input():
    rows = [part for n in "123" for part in (f"0.{n}1, 0.{n}2", f"0.{n}2, 0.{n}1")]
    reordered = edited(BASE, "name: a\n  - name: b", "name: b\n  - name: a", *rows)
    change = ("0.21", "0.9", "name: a\n", "name: a\n    scale: 2.0\n")
    assert clean(BASE, reordered, edited(BASE, *change)) == edited(reordered, *change)
    renamed = edited(reordered, "name: b", "name: width")
    assert clean(BASE, renamed, edited(BASE, "0.22", "0.9")) == edited(renamed, "0.22", "0.9")


def test_inputs_that_traded_names_are_ambiguous():
    traded = edited(BASE, "name: a\n  - name: b", "name: b\n  - name: a")
    assert merged(BASE, traded, edited(BASE, "name: a\n", "name: a\n    scale: 2.0\n"))[1]


def test_categories_and_classes_take_weights_and_examples_along():
    def net(categories, weights, classes, examples):
        column = Input("colour", categories=categories, missing=categories[weights[0].index(2)])
        return Network([Layer(weights, None, "identity")], inputs=[column], classes=classes, examples=examples)

    base = net(["r", "g"], [[1, 2], [3, 4]], ["x", "y"], [Example(("r",), (1, 3))])
    ours = net(["green", "r"], [[2, 1], [4, 3]], ["x", "y"], [Example(("r",), (1, 3))])
    theirs = net(["r", "g"], [[1, 2], [3, 9]], ["x", "y"], [Example(("r",), (1, 3)), Example(("g",), (2, 9))])
    want = net(["green", "r"], [[2, 1], [9, 3]], ["x", "y"], [Example(("r",), (1, 3)), Example(("green",), (2, 9))])
    assert loads(clean(base, ours, theirs)) == want
    turned = base.replace(
        layers=[Layer([[3, 4], [1, 2]], None, "identity")],
        outputs=(),
        classes=["y", "x"],
        examples=[Example(("r",), (3, 1))],
    )
    result = loads(clean(base, turned, theirs))
    assert (result.classes, result.examples[1].output) == (("y", "x"), (9, 2))


@pytest.mark.parametrize(
    "change",
    [
        ("threshold: 0.0", "threshold: 0.5"),
        ("activation: tanh", "activation: relu"),
        ("name: a\n", "name: a\n    offset: 3.0\n"),
    ],
)
def test_an_edit_facing_a_retrained_layer_conflicts_although_retraining_left_that_value_alone(change):
    base = edited(BASE, "0.13", "0.0")
    retrained = base.replace("[0.", "[1.").replace(", 0.", ", 2.")
    text, conflicts = merged(base, retrained, edited(base, *change))
    assert len(conflicts) == len(hunks(text)) == 1
    assert conflicts[0].endswith("and ours retrained hidden1")
    assert resolved(text, "ours") == retrained


def retrained(net, layer, seed=1):
    layers = list(net.layers)
    layers[layer] = random_network(net.topology, seed=seed).layers[layer]
    return net.replace(layers=layers)


@pytest.mark.parametrize("layer", [0, 2])
def test_two_retrainings_get_one_message_and_do_not_mix(layer):
    base = random_network([4, 6, 5, 2])
    ours, theirs = retrained(base, 0), retrained(base, layer, seed=2)
    text, conflicts = merged(base, ours, theirs)
    assert conflicts == ["both sides retrained the model"]
    assert (loads(resolved(text, "ours")), loads(resolved(text, "theirs"))) == (ours, theirs)


@pytest.mark.parametrize("kind", ["weight", "activation", "neuron", "layer"])
@pytest.mark.parametrize("retraining", ["all", "a third", "other neurons"])
def test_a_retraining_conflicts_with_a_change_in_another_layer(kind, retraining):
    base = random_network([20, 6, 5, 4, 2])
    first, second, third, last = base.layers
    wider = random_network([20, 7, 5], seed=1).layers
    ours = {
        "all": retrained(base, 0).layers[:2],
        "a third": [first.replace(weights=first.weights + (np.arange(20) < 7)), second],
        "other neurons": [wider[0].replace(names=list("abcdefg")), second.replace(weights=wider[1].weights)],
    }[retraining]
    theirs = {
        "weight": [third, last.replace(weights=last.weights + np.eye(2, 4) * [1, 0, 0, 0])],
        "activation": [third, last.replace(activation="relu")],
        "neuron": [Layer(third.weights[:3], third.thresholds[:3], "tanh"), last.replace(weights=last.weights[:, :3])],
        "layer": [third, Layer(np.eye(4), None, "relu"), last],
    }[kind]
    ours, theirs = Network([*ours, third, last]), Network([first, second, *theirs])
    for sides in ((ours, theirs), (theirs, ours)):
        text, conflicts = merged(base, *sides)
        assert hunks(text) and "retrained hidden1" in conflicts[0]


def test_a_retraining_that_both_sides_have_takes_an_edit():
    base = random_network([4, 6, 5, 2])
    ours = retrained(base, 0)
    theirs = ours.replace(layers=[*ours.layers[:2], ours.layers[2].replace(activation="relu")])
    assert loads(clean(base, ours, theirs)) == theirs


def test_names_and_comments_merge_with_a_retraining():
    change = ("- name: n2\n", "- name: edge  # fires at the rim\n")
    retrained = BASE.replace(" 0.", " 1.").replace("[0.", "[2.")
    assert clean(BASE, retrained, edited(BASE, *change)) == edited(retrained, *change)


def test_added_and_removed_neurons_and_inputs_merge_with_edits_elsewhere():
    theirs = edited(BASE, "0.11", "0.9")
    for ours in (PRUNED, with_neuron(BASE, "n4", "0.5"), with_input(BASE)):
        assert clean(BASE, ours, theirs) == edited(ours, "0.11", "0.9")
    both = loads(merged(BASE, with_neuron(BASE, "left", "0.5"), with_neuron(BASE, "right", "0.6"))[0])
    assert both.layers[0].names[3:] == ("left", "right")
    assert both.layers[1].weights.tolist() == [[0.41, 0.42, 0.43, 0.54, 0.64]]
    assert loads(clean(BASE, PRUNED, with_neuron(BASE, "n4", "0.5"))).layers[0].names == ("n1", "n2", "n3")


def test_a_neuron_that_both_sides_added_counts_once():
    added = with_neuron(BASE, "n4", "0.5")
    assert clean(BASE, added, edited(added, "0.11", "0.9")) == edited(added, "0.11", "0.9")
    assert clean(BASE, added, with_neuron(BASE, "extra", "0.5")) == with_neuron(BASE, "extra", "0.5")
    assert len(hunks(merged(BASE, added, with_neuron(BASE, "n4", "0.6"))[0])) == 2


@pytest.mark.parametrize("number", ["0.31", "0.33", "0.43"])
def test_removing_a_neuron_that_the_other_side_edited_conflicts(number):
    base = edited(BASE, "- name: n3", "- name: n3  # spare")
    theirs = edited(base, number, "0.9")
    text, conflicts = merged(base, PRUNED, theirs)
    assert conflicts == ["ours removed hidden1.n3, and theirs changed it"]
    assert (resolved(text, "ours"), resolved(text, "theirs")) == (PRUNED, theirs)
    assert "n2" not in str(hunks(text))


def test_a_weight_that_neither_side_has_is_a_conflict():
    text, conflicts = merged(BASE, with_neuron(BASE, "n4", "0.5"), with_input(BASE))
    assert conflicts == ["neither side has the hidden1.n4 weight from c, since each added one end; it is 0.0 for now"]
    assert loads(text).topology == (3, 4, 1)


def test_an_inserted_layer_merges_with_edits_to_layers_that_it_leaves_alone():
    net = loads(BASE)
    deeper = dumps(net.replace(layers=[net.layers[0], Layer(np.eye(3) * 2, None, "relu"), net.layers[1]]))
    assert clean(BASE, deeper, edited(BASE, "0.11", "0.9")) == edited(deeper, "0.11", "0.9")
    theirs = edited(BASE, "0.41", "0.9")
    text, conflicts = merged(BASE, deeper, theirs)
    assert conflicts == ["ours made output read another layer, and theirs changed output"]
    assert (resolved(text, "ours"), resolved(text, "theirs")) == (deeper, theirs)


def test_comments_of_both_sides_survive_and_follow_their_neurons():
    base = "# old\n" + edited(BASE, "0.33", "0.33  # stale")
    ours = "# ours\n" + edited(SWAPPED, "0.44", "0.44  # tuned")
    theirs = "# theirs\n" + edited(BASE, "0.13", "0.13  # low", "0.33", "0.33  # stale") + "# the end\n"
    want = "# ours\n# theirs\n" + edited(SWAPPED, "0.44", "0.44  # tuned", "0.13", "0.13  # low") + "# the end\n"
    assert merged(base, ours, theirs) == (want, [])


def test_a_new_comment_on_a_removed_neuron_stays_in_its_layer():
    assert "# keep an eye on this" in clean(BASE, PRUNED, edited(BASE, "0.33", "0.33  # keep an eye on this"))


def test_metadata_merges_by_key():
    def version(**metadata):
        return loads(BASE).replace(metadata=metadata)

    base = version(run={"seed": 1, "epochs": 5}, draft=True, flag=1)
    ours, theirs = (
        version(run={"seed": 2, "epochs": 5}, flag=1),
        version(run={"seed": 1, "epochs": 9}, draft=True, flag=True),
    )
    assert repr(loads(clean(base, ours, theirs)).metadata) == "{'run': {'seed': 2, 'epochs': 9}, 'flag': True}"
    assert hunks(merged(base, ours, version(run={"seed": 3}))[0])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("seed: 1", "seed: 2"), ("2020-01-01", "2021-02-02")),
        (("seed: 1", "seed: true"), ("2020-01-01", "2020-01-01  # a Wednesday")),
        (("seed: 1", "seed: 2"), ("1.10", "1.100")),
        (("  one", "  ONE"), ("three", "THREE")),
    ],
    ids=["values", "1 and true", "spelling", "lines of text"],
)
def test_prose_and_metadata_keep_both_sides_as_written(ours, theirs):
    metadata = "metadata:\n  seed: 1\n  day: 2020-01-01\n  version: 1.10\n  commits: [1234e56, 0123]\n"
    base = edited(BASE, "topology", f"description: |\n  one\n  two\n  three\n{metadata}topology")
    sides = edited(base, *ours), edited(base, *theirs)
    assert clean(base, *sides) == clean(base, *sides[::-1]) == edited(base, *ours, *theirs)


def test_json_metadata_keeps_its_spelling():
    base = edited(dumps(loads(BASE).replace(metadata={"a": 1, "b": 2, "v": 1.5}), "json"), "1.5", "1.50")
    result = clean(base, edited(base, '"a": 1', '"a": 3'), edited(base, '"b": 2', '"b": 4'))
    assert result == edited(base, '"a": 1', '"a": 3', '"b": 2', '"b": 4')


def test_a_conflict_in_a_long_text_shows_where_the_sides_differ():
    versions = (loads(BASE).replace(description=f"{'word ' * 50}\n{end}\n") for end in ("old", "left", "right"))
    text, (message,) = merged(*versions)
    assert all(end in message for end in ("old", "left", "right"))
    assert "left" in loads(resolved(text, "ours")).description


@pytest.mark.parametrize("neurons", [1, 3])
@pytest.mark.parametrize("setting", [{"clip": (0, 120)}, {"missing": 40}, {"scale": 15}])
def test_a_setting_does_not_pass_to_the_input_that_replaced_its_own(setting, neurons):
    def version(column, weight):
        rows = [[weight + n, 0.2 + n, 0.3 + n] for n in range(neurons)]
        return Network([Layer(rows, None, "identity")], inputs=[column, Input("b"), Input("c")])

    base, theirs = version(Input("age"), 0.1), version(Input("age", **setting), 0.1)
    assert hunks(merged(base, version(Input("income"), 0.7), theirs)[0])
    assert loads(clean(base, version(Input("years"), 0.1), theirs)) == version(Input("years", **setting), 0.1)


def test_a_clip_merges_with_a_retraining():
    def version(rows, **settings):
        return Network([Layer(rows, None, "identity")], inputs=[Input("a", **settings), Input("b")])

    old, new = np.arange(1, 13).reshape(2, 3, 2)
    assert loads(clean(version(old), version(new), version(old, clip=(0, 1)))) == version(new, clip=(0, 1))


def test_missing_does_not_pass_to_the_category_that_replaced_its_own():
    def version(label, weight, **settings):
        return Network([Layer([[0.1, weight]], None, "identity")], inputs=[Input(categories=["a", label], **settings)])

    assert merged(version("eco", 0.2), version("turbo", 0.9), version("eco", 0.2, missing="eco"))[1]


def test_a_cutoff_does_not_pass_to_an_output_that_means_something_else():
    def version(weight=1, activation="identity", classes=("no", "yes"), cutoff=0):
        return Network([Layer([[weight]], None, activation)], classes=classes, cutoff=cutoff)

    for ours in (version(activation="tanh"), version(-1, classes=("yes", "no"))):
        assert hunks(merged(version(), ours, version(cutoff=2))[0]) == [("cutoff: 0.0\n", "cutoff: 2.0\n")]
    assert loads(clean(version(), version(3), version(cutoff=2))) == version(3, cutoff=2)


def test_a_cutoff_or_an_offset_does_not_pass_to_other_units():
    def version(cutoff=0, output=1, **column):
        layer, ends = Layer([[1]], None, "identity"), [Output("y", scale=output)]
        return Network([layer], inputs=[Input("a", **column)], outputs=ends, classes=["no", "yes"], cutoff=cutoff)

    assert "ours scaled the output" in merged(version(), version(output=100), version(cutoff=2))[1][0]
    assert "ours changed its transform" in merged(version(), version(transform="log"), version(offset=500))[1][0]
    both = version(transform="log", offset=6)
    assert loads(clean(version(), version(transform="log"), both)) == both


def claiming(*properties, age="age", plan="pro", labels=("no", "yes"), **settings):
    inputs = [Input(age, range=(0, 9)), Input("plan", categories=["free", plan], unknown=plan)]
    layer = Layer([[-1, -2, -3], [4, 5, 6]], None, "identity")
    return Network([layer], inputs=inputs, classes=labels, properties=properties, **settings)


def test_a_property_and_its_comment_follow_renamed_columns_and_labels():
    def claim(age, plan, label):
        return [
            {"name": "adults", "when": {age: [2, 5], "plan": plan}, "class": label},
            {"name": "grows", "rising": {label: age}},
        ]

    names = {"age": "years", "plan": "paid", "labels": ("no", "ok")}
    theirs, want = dumps(claiming(*claim("age", "pro", "yes"))), dumps(claiming(*claim("years", "paid", "ok"), **names))
    assert not [c for c in diff(loads(theirs), loads(want)).changes if "propert" in c.subject]
    theirs, want = (edited(text, "name: grows", "name: grows  # by law") for text in (theirs, want))
    assert clean(claiming(), claiming(**names), theirs) == want


def test_properties_merge_key_by_key():
    def version(name="capped", low=0, limit=90):
        return claiming({"name": name, "when": {"age": [low, 9]}, "within": {"yes": [None, limit]}})

    assert loads(clean(version(), version("bounded"), version(limit=80))) == version("bounded", limit=80)
    assert loads(clean(version(), version(low=1), version(limit=80))) == version(low=1, limit=80)
    assert hunks(merged(version(), version(limit=70), version(limit=80))[0])
    assert merged(version(), claiming(), version(limit=80))[1] == [
        "ours removed the property capped, and theirs changed it"
    ]
    assert [str(change) for change in diff(version(), version(limit=80)).changes] == [
        "property capped.within.yes: [null, 90.0] -> [null, 80.0]"
    ]


def test_edits_that_break_a_property_only_together_conflict():
    def version(*weights):
        inputs, claim = [Input(range=(0, 1))] * 2, {"name": "capped", "within": {"y1": [None, 3.5]}}
        return Network([Layer([weights], None, "identity")], inputs=inputs, properties=[claim])

    text, (message,) = merged(version(1, 1), version(2, 1), version(1, 2))
    assert (loads(text), "capped" in message) == (version(2, 2), True)
    assert loads(clean(version(1, 1), version(2, 1), version(1, 1.25))) == version(2, 1.25)


def test_an_undecided_property_conflicts_only_if_a_side_had_it_proven(monkeypatch):
    monkeypatch.setattr("nnspec.proofs.properties.PROPERTY_WORK", 2e7)

    def version(limit, weight=1.0, threshold=0.0):
        # Twin neurons that cancel, on an open domain: true for any weight, but proven only where it is 0.
        twins = Layer([[1, 2, 3], [1, 2, 3]], None, "gelu")
        claim = {"name": "flat", "within": {"y1": [None, limit]}}
        return Network([twins, Layer([[weight, -weight]], [threshold], "identity")], properties=[claim])

    assert [prove(version(1, weight))[0].verdict for weight in (0, 1)] == ["proven", "undecided"]
    assert merged(version(1, 0), version(1, 0, 0.5), version(1, 1))[1]
    assert loads(clean(version(1), version(1, threshold=0.5), version(2))) == version(2, threshold=0.5)


def test_a_range_outlives_a_retraining_but_a_transform_does_not():
    def version(seed, **settings):
        return random_network([2, 4, 1], seed=seed, inputs=[Input("a", **settings), "b"])

    assert loads(clean(version(0), version(1), version(0, range=(1, 2)))) == version(1, range=(1, 2))
    assert "ours retrained" in merged(version(0), version(1), version(0, transform="log"))[1][0]


def test_float32_never_rounds_the_other_side_silently():
    base = Network([Layer([[0.5, 0.25]], None, "identity")])
    theirs = base.replace(layers=[Layer([[0.5, 0.123456789012]], None, "identity")])
    text, conflicts = merged(base, base.replace(precision="float32"), theirs)
    assert "float32" in conflicts[0]
    assert loads(resolved(text, "theirs")) == theirs


def test_two_valid_edits_that_make_an_invalid_model_conflict():
    _, conflicts = merged(BASE, edited(BASE, "name: n1", "name: edge"), edited(BASE, "name: n2", "name: edge"))
    assert conflicts == ["the merged model is not valid", "two neurons of hidden1 are called 'edge', first on line 10"]


def test_markers_give_back_either_text():
    lines = [f"line {n % 7}" for n in range(12)] + ["only once", "and this"]
    chance = np.random.default_rng(0)
    for _ in range(200):
        ours, theirs = ("\n".join(chance.permutation(lines)[: chance.integers(1, 15)]) + "\n" for _ in range(2))
        text = with_markers(ours, theirs)
        assert (resolved(text, "ours"), resolved(text, "theirs")) == (ours, theirs)


@pytest.fixture
def merge_files(tmp_path):
    """Runs the command on files without a suffix, as git does, and returns its result and the content of OURS."""

    def merge(*texts, options=()):
        paths = [tmp_path / name for name in ("base", "ours", "theirs")]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return run("merge", *paths, *options), paths[1].read_bytes().decode()

    return merge


def test_the_result_goes_to_ours_or_to_out(merge_files):
    versions = BASE, edited(BASE, "0.21", "0.5"), edited(BASE, "0.22", "0.6")
    want = edited(BASE, "0.21, 0.22", "0.5, 0.6")
    result, ours = merge_files(*versions)
    assert (result.exit_code, result.output, ours) == (0, "", want)
    result, ours = merge_files(*versions, options=("-o", "-"))
    assert (result.exit_code, result.stdout, ours) == (0, want, versions[1])


def test_line_ends_stay(merge_files):
    versions = BASE, edited(BASE, "0.21", "0.5"), edited(BASE, "0.22", "0.6")
    _, ours = merge_files(*(text.replace("\n", "\r\n") for text in versions))
    assert ours == edited(BASE, "0.21, 0.22", "0.5, 0.6").replace("\n", "\r\n")


def test_json_stays_json(merge_files):
    versions = BASE, edited(BASE, "0.21", "0.5"), edited(BASE, "0.22", "0.6")
    _, ours = merge_files(*(dumps(loads(text), "json") for text in versions))
    assert json.loads(ours)["layers"][0]["neurons"][1]["weights"] == [0.5, 0.6]


def test_outputs_recorded_on_both_sides_get_no_markers(merge_files):
    sides = [dumps(record(loads(edited(WITH_EXAMPLE, f"{old},", "0.9,")))) for old in ("0.11", "0.21")]
    result, ours = merge_files(WITH_EXAMPLE, *sides)
    assert result.exit_code == 1
    assert "test --record" in result.stderr
    assert loads(ours).layers[0].weights[:2, 0].tolist() == [0.9, 0.9]


def test_edits_that_break_an_example_only_together_conflict(merge_files):
    xor = (MODELS / "xor.nn.yaml").read_text()
    sides = (
        edited(xor, "threshold: -1.5", "threshold: -1.9"),
        xor.replace("1.0]\n        threshold: -1.5", "0.8]\n        threshold: -1.5"),
    )
    result, _ = merge_files(xor, *sides)
    assert result.exit_code == 1
    assert "in example 4, y1 is 1.0 instead of 0.0" in result.stderr


def test_an_unreadable_side_is_merged_by_line_and_nothing_is_lost(merge_files):
    result, ours = merge_files(BASE, edited(BASE, "0.11", "0.9"), edited(BASE, "0.44", "oops"))
    assert (result.exit_code, ours) == (1, edited(BASE, "0.11", "0.9", "0.44", "oops"))
    assert "theirs cannot be read" in result.stderr
    result, ours = merge_files(BASE, edited(BASE, "0.44", "0.9"), edited(BASE, "0.44", "oops"))
    assert (result.exit_code, hunks(ours)) == (1, [("        threshold: 0.9\n", "        threshold: oops\n")])


def test_a_line_merge_is_clean_only_if_no_neuron_moved(merge_files):
    broken = edited(BASE, "nnspec: 1\n", "nnspec: 1\ncolour: red\n")
    result, ours = merge_files(broken, edited(BASE, "0.11", "0.9"), edited(BASE, "0.44", "0.8"))
    assert (result.exit_code, ours) == (0, edited(BASE, "0.11", "0.9", "0.44", "0.8"))
    rows = [part for n in "123" for part in (f"0.{n}1, 0.{n}2", f"0.{n}2, 0.{n}1")]
    turned = edited(BASE, "name: a\n  - name: b", "name: b\n  - name: a", *rows)
    result, _ = merge_files(broken, turned, edited(BASE, "0.44", "0.8"))
    assert result.exit_code == 1
    assert "may have landed on the wrong ones" in result.stderr


def test_a_binary_side_leaves_ours_untouched(merge_files):
    result, ours = merge_files(BASE, SWAPPED, b"\0\1\2")
    assert (result.exit_code, ours) == (1, SWAPPED)
    assert "nothing was written" in result.stderr


def test_digits_that_float32_cannot_hold_survive(merge_files):
    base = edited(BASE, "topology", "precision: float32\ntopology")
    result, ours = merge_files(base, edited(base, "0.11", "0.123456789012"), edited(base, "0.44", "0.8"))
    assert (result.exit_code, ours) == (0, edited(base, "0.11", "0.123456789012", "0.44", "0.8"))


def test_an_edit_follows_its_neuron_in_a_large_layer_that_was_shuffled_and_edited_all_over():
    base = random_network([400, 400, 2], precision="float32")
    first, last = base.layers
    order = np.random.default_rng(0).permutation(400)

    def version(thresholds, order=slice(None), nudge=0):
        weights = first.weights + nudge * np.eye(400)
        moved = first.replace(weights=weights[order], thresholds=thresholds[order])
        return base.replace(layers=[moved, last.replace(weights=last.weights[:, order])])

    raised = first.thresholds + (np.arange(400) == 7)
    text, conflicts = merged(base, version(first.thresholds, order, 1), version(raised))
    assert (conflicts, loads(text)) == ([], version(raised, order, 1))
