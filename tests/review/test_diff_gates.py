"""The searched worst case, the proven bound, scores, and the verdicts that rest on them."""

import json
import re

import numpy as np
import pytest
from markdown_it import MarkdownIt
from review.test_graphs import KEEPS_FUNCTION, Graph
from sklearn import metrics
from support import random_network, run

from nnspec import Example, Input, Layer, Network, diff, dumps

UNIT = (-1, 1)


@pytest.fixture
def command(tmp_path):
    def compare(old, new, *options, table=None):
        for name, text in {"old.nn.yaml": dumps(old), "new.nn.yaml": dumps(new), "rows.csv": table or ""}.items():
            (tmp_path / name).write_text(text)
        data = ["--data", tmp_path / "rows.csv"] if table else []
        return run("diff", tmp_path / "old.nn.yaml", tmp_path / "new.nn.yaml", *data, *options)

    return compare


def line(weight, threshold=0.0, column=None, **settings):
    return Network([Layer([[weight]], [threshold], "identity")], inputs=[column or Input("a", range=UNIT)], **settings)


def test_the_search_finds_a_change_that_no_probe_meets(command):
    def net(weight):
        layers = [Layer(np.ones((1, 6)), [-5.9], "relu"), Layer([[weight]], None, "identity")]
        return Network(layers, inputs=[Input(name, range=UNIT) for name in "abcdef"])

    (output,) = diff(net(10), net(-10)).behaviour.outputs
    assert output.mean == 0
    assert 1.9 < output.largest <= output.bound < 2.4
    assert "y1 moved by" in command(net(10), net(-10), "--max-change", "1").stdout


def test_the_gate_passes_what_is_proven(command):
    old, new = line(1), line(1.25)
    passed = command(old, new, "--max-change", "0.26")
    assert (passed.exit_code, "a -1 to 1" in passed.stdout, "proven at most 0.25" in passed.stdout) == (0, True, True)
    assert command(old, new, "--max-change", "0.24").exit_code == 1


def test_the_bound_covers_both_domains_and_the_empty_cell():
    def largest(old, new):
        (output,) = diff(line(1, column=old), line(2, column=new)).behaviour.outputs
        assert output.largest <= output.bound < 1.01 * output.largest
        return output.largest

    assert largest(Input("a", range=(-7, 0)), Input("a", range=(0, 3))) == 7
    assert largest(Input("a", range=UNIT, missing=50), Input("a", range=UNIT, missing=-5)) == 60
    assert largest(*[Input("a", range=UNIT, clip=(-9, 9), missing=0)] * 2) == 1


def test_a_guessed_box_gives_no_bound_and_the_gate_names_the_input(command):
    old, new = (line(1, threshold, Input("area")) for threshold in (0, 0.001))
    assert diff(old, new).behaviour.outputs[0].bound is None
    result = command(old, new, "--max-change", "1")
    assert (result.exit_code, "is a guess" in result.stdout, "`range` for 'area'" in result.stdout) == (1, True, True)


def test_another_rule_for_the_class_is_not_proven_harmless(command):
    old, new = (line(1, classes=["no", "yes"], cutoff=cutoff) for cutoff in (0.5, 0.5000001))
    assert "the rule that picks the class changed" in command(old, new, "--max-change", "1").stdout


def test_a_bound_follows_reordered_inputs_categories_and_neurons():
    for seed in range(6):
        graph = Graph(seed)
        changed = graph.branch("ours", KEEPS_FUNCTION)
        changed.facts["head", "y0"] += 1e-6
        old, new = (g.network() for g in (graph, changed))
        old, new = (net.replace(inputs=[Input(c.name, range=UNIT) for c in net.inputs]) for net in (old, new))
        assert all(o.largest <= o.bound < 1e-5 for o in diff(old, new).behaviour.outputs), seed
    old, new = (
        Network([Layer([weights], None, "identity")], inputs=[Input("c", categories=list(labels), unknown=unknown)])
        for weights, labels, unknown in (([1, 2, 9], "rgb", "r"), ([9, 1, 2], "brg", "g"))
    )
    (output,) = diff(old, new).behaviour.outputs
    assert (output.largest, output.bound) == (1, pytest.approx(1))


def test_pruning_a_faint_neuron_gets_a_tight_bound(command):
    old = random_network([12, 16, 8, 1], inputs=[Input(range=UNIT)] * 12)
    first, second, last = old.layers
    second = second.replace(weights=second.weights * np.append(1e-9, np.ones(15)))
    pruned = [Layer(first.weights[1:], first.thresholds[1:], "tanh"), second.replace(weights=second.weights[:, 1:])]
    old, new = old.replace(layers=[first, second, last]), old.replace(layers=[*pruned, last])
    assert command(old, new, "--max-change", "1e-7").exit_code == 0


@pytest.mark.parametrize(("own", "next_one"), [("softmax", "identity"), ("tanh", "mean")])
def test_a_neuron_without_weights_still_counts_where_a_function_sees_the_whole_layer(own, next_one):
    def net(size):
        layers = [Layer([[1], [2], [0]][:size], None, own), Layer([[3, 4, 0][:size]], None, next_one)]
        return Network(layers, inputs=[Input("a", range=UNIT)])

    rows = np.linspace(-1, 1, 50)[:, None]
    (output,) = diff(net(3), net(2), timeout=0.2).behaviour.outputs
    assert output.bound >= np.abs(net(3)(rows) - net(2)(rows)).max() > 0.1


def tight(old, new):
    """Each shared output's largest change, where the bound confirms it."""
    outputs = diff(old, new).behaviour.outputs
    assert all(o.largest <= o.bound < 1.01 * o.largest + 1e-9 for o in outputs)
    return {o.name: o.largest for o in outputs}


def test_an_added_or_removed_input_has_a_bound():
    wider = Network([Layer([[3, 1]], None, "identity")], inputs=[Input("b", range=(-2, 1)), Input("a", range=UNIT)])
    assert tight(line(1), wider) == tight(wider, line(1)) == {"y1": 6}


@pytest.mark.parametrize(("unknown", "largest"), [("g", 7), (None, 0.5)])
def test_an_added_category_has_a_bound_on_the_rows_that_both_answer(unknown, largest):
    old, new = (
        Network([Layer([weights], None, "identity")], inputs=[Input("c", categories=list(labels), unknown=unknown)])
        for weights, labels in (([1, 2], "rg"), ([9, 1.5, 2], "brg"))
    )
    assert tight(old, new) == tight(new, old) == {"y1": largest}
    assert ("for the rows that both models answer" in str(diff(old, new))) == (unknown is None)


@pytest.mark.parametrize("weight", [5, 8])
def test_a_label_that_is_no_longer_listed_goes_to_unknown_in_the_new_model_alone(weight):
    old, new = (
        Network([Layer([[1, w]], None, "identity")], inputs=[Input("c", categories=["other", label], unknown="other")])
        for w, label in ((5, "gold"), (weight, "premium"))
    )
    (output,) = diff(old, new, data=[["gold"]]).behaviour.outputs
    assert (output.old, output.new) == (5, 1)
    assert tight(old, new) == {"y1": weight - 1}


def test_an_added_class_has_a_bound_for_the_outputs_that_stay():
    def net(names):
        return Network([Layer(np.zeros((len(names), 1)), None, "softmax")], inputs=line(1).inputs, outputs=list(names))

    assert tight(net("pq"), net("qrp")) == pytest.approx({"p": 1 / 6, "q": 1 / 6})


def test_an_input_cannot_be_made_up_for_a_mean():
    old, new = (
        Network([Layer([weights], None, "mean")], inputs=[Input(name, range=UNIT) for name in names])
        for weights, names in (([4], "a"), ([4, 0], "ab"))
    )
    (output,) = diff(old, new).behaviour.outputs
    assert (output.largest > 1.9, output.bound) == (True, None)


def test_an_example_outside_the_ranges_stays_out_of_the_bound_but_not_out_of_the_gate(command):
    old, new = (line(weight, examples=[Example((100.0,))]) for weight in (1, 1.25))
    assert tight(old, new) == {"y1": 0.25}
    assert command(old, new, "--max-change", "1").stdout.endswith("y1 moved by 25, in 1 example outside the ranges\n")


def test_a_tie_that_falls_the_other_way_in_another_order_is_not_the_same_function(command):
    def net(order, threshold):
        first = Layer(np.ones((3, 1)), np.array([2.0, 3.0, 4.0])[order], "step")
        last = Layer([np.array([0.1, 0.2, 0.3])[order]], [threshold], "step")
        return Network([first, last], inputs=line(1).inputs)

    assert 0.1 + 0.2 + 0.3 > 0.6 == 0.3 + 0.2 + 0.1
    tied, clear = (diff(net([0, 1, 2], threshold), net([2, 1, 0], threshold)) for threshold in (-0.6, -0.5))
    assert (tied.same_function, tied.violations(0.5)) == (False, ["y1 moved by 1"])
    assert (clear.same_function, clear.violations(0), clear.behaviour.outputs[0].bound) == (True, [], None)


def test_an_order_that_cannot_reach_a_jump_keeps_the_bound():
    def net(labels, order, threshold):
        weights = np.array([[k, *(ord(label) / k for label in labels)] for k in (1, 2, 3)])
        layers = [Layer(weights[order], None, "step"), Layer([np.array([1, 2, 3])[order]], [threshold], "identity")]
        return Network(layers, inputs=[Input("a", range=UNIT), Input("c", categories=list(labels))])

    assert tight(net("rgb", [0, 1, 2], 0), net("bgr", [2, 0, 1], 0.5)) == {"y1": 0.5}


def test_a_time_stamp_keeps_its_digits():
    old, new = (line(weight, column=Input("t", range=(1700000010, 1700000070))) for weight in (1, 2))
    assert str(diff(old, new, data=[[1700000042.5]])).endswith("at t=1700000042.5")
    assert "t 1700000010 to 1700000070" in str(diff(old, new))


def test_a_retraining_is_reported_in_few_digits():
    old, new = (random_network([4, 6, 1], seed=seed) for seed in (0, 1))
    result = diff(old, new)
    assert not re.search(r"\d{8}", str(result))
    assert result.to_json()["changes"][1]["new"] in new.layers[0].matrix


def test_the_markdown_report_shows_a_property_that_was_dropped():
    old = line(1, properties=[{"name": "small", "within": {"y1": [None, 1.1]}}])
    assert "| `small` | proven | **removed** |" in diff(old, line(2)).to_markdown()


X = np.linspace(-1, 1, 40)
LABELS = np.where(X + np.sin(40 * X) / 4 > 0.2, "yes", "no")
LABELLED = "a,truth\n" + "".join(f"{x},{label}\n" for x, label in zip(X, LABELS, strict=True))


def classifier(threshold, classes=("no", "yes")):
    sign = 1 if classes[1] == "yes" else -1
    return Network([Layer([[5 * sign]], [threshold * sign], "sigmoid")], inputs=["a"], outputs=["p"], classes=classes)


@pytest.mark.parametrize("classes", [("no", "yes"), ("yes", "no")])
def test_scores_agree_with_scikit_learn(command, classes):
    models = classifier(2, classes), classifier(-1)
    scores = json.loads(command(*models, "--target", "truth", "--format", "json", table=LABELLED).stdout)["scores"]
    for score, threshold in zip(scores.values(), (2, -1), strict=True):
        chance = 1 / (1 + np.exp(-5 * X - threshold))
        assert score["accuracy"] == metrics.accuracy_score(LABELS == "yes", chance > 0.5)
        assert score["log_loss"] == pytest.approx(metrics.log_loss(LABELS == "yes", chance))


def test_a_better_model_passes_although_labels_flip(command):
    def verdict(old, new, *options):
        return command(classifier(old), classifier(new), "--target", "truth", *options, table=LABELLED)

    assert verdict(2, -1, "--no-worse", "accuracy", "--no-worse", "log_loss").exit_code == 0
    assert verdict(2, 2, "--no-worse", "accuracy").stdout.startswith("No differences.\n\nScores on 40 rows")
    worse = verdict(-1, 2, "--no-worse", "accuracy")
    assert (worse.exit_code, "Fails --no-worse accuracy: accuracy went from" in worse.stdout) == (1, True)
    flips = np.mean((5 * X + 2 > 0) != (5 * X - 1 > 0))
    for limit in (["--no-worse", "accuracy"], ["--max-change", "1"], []):
        assert [verdict(2, -1, *limit, "--max-flips", share).exit_code for share in (flips, flips - 0.01)] == [0, 1]
    assert verdict(2, -1, "--no-worse", "rmse").exit_code == 2


def test_each_output_is_scored_against_its_own_target(command):
    old = Network([Layer([[1], [2]], None, "identity")], inputs=["a"], outputs=["p", "q"])
    new = Network([Layer([[2.5], [1]], None, "identity")], inputs=["a"], outputs=["q", "p"])
    result = command(old, new, "--target", "p", "--target", "q", "--no-worse", "mae", table="a,p,q\n1,1,2\n3,3,6\n")
    assert result.stdout.endswith("Fails --no-worse mae: mae of q went from 0 to 1\n")


def test_a_model_that_answers_fewer_rows_is_worse(command):
    old, new = line(2, column=Input("a", missing=1)), line(1)
    result = command(old, new, "--target", "y", "--no-worse", "mae", table="a,y\n1,1\n,1\n")
    assert (result.exit_code, "left out: 1 row" in result.stdout) == (1, True)


def test_a_replaced_input_is_not_fed_to_the_old_model(command):
    old, new = line(2, column=Input("age")), line(3, column=Input("income"))
    result = command(old, new, "--target", "y", "--format", "json", table="income,age,y\n10,1,2\n")
    assert [score["outputs"]["y1"]["mae"] for score in json.loads(result.stdout)["scores"].values()] == [0, 28]


@pytest.mark.parametrize(
    "options",
    [["--no-worse", "mae"], ["--target", "y"], ["--max-flips", "5"], ["--max-flips", "0.5"], ["--timeout", "nan"]],
)
def test_a_gate_that_cannot_be_judged_is_an_error(command, options):
    assert command(line(1), line(2), *options).exit_code == 2


def test_the_markdown_report_has_all_that_a_reviewer_asks(command):
    claim = {"name": "<b>|small", "within": {"y1": [None, 1.1]}}
    old, new = line(1, properties=[claim]), line(1.25, properties=[claim])
    text = command(old, new, "--target", "y", "--format", "markdown", table="a,y\n0.5,0.5\n1,1\n").stdout
    tokens = MarkdownIt().enable("table").parse(text)
    cells = ["".join(child.content for child in token.children) for token in tokens if token.type == "inline"]
    after = {title: cells[cells.index(title) + 1 :] for title in ("max_error of y1", "Proven bound", "<b>|small")}
    assert after["max_error of y1"][:3] == ["0", "0.25", "+0.25"]
    assert after["Proven bound"][5] in ("0.25", "0.251")
    assert after["<b>|small"][:2] == ["proven", "refuted: 'y1' is 1.25, above 1.1, at a=1"]
    assert "html_inline" not in [child.type for token in tokens for child in token.children or ()]
