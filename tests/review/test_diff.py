import json
import math

import numpy as np
import pytest
from markdown_it import MarkdownIt
from review.merging import edited
from support import MODELS, random_network, run

import nnspec
from nnspec import Example, Input, Layer, Network, Output, diff, loads

IRIS = (MODELS / "iris.nn.yaml").read_text()


def linear(weights, inputs="ab", thresholds=None, **settings):
    columns = [Input(column) if isinstance(column, str) else column for column in inputs]
    return Network([Layer(weights, thresholds, "identity")], inputs=columns, **settings)


def lines(old, new):
    return [str(change) for change in diff(old, new).changes]


def shuffled(net, seed=0):
    """The same function, with every hidden layer reordered and renumbered."""
    layers = list(net.layers)
    for index in range(len(layers) - 1):
        layer, reader = layers[index : index + 2]
        order = np.random.default_rng(seed + index).permutation(layer.size)
        layers[index] = layer.replace(weights=layer.weights[order], thresholds=layer.thresholds[order])
        layers[index + 1] = reader.replace(weights=reader.weights[:, order])
    return net.replace(layers=layers)


@pytest.fixture
def command(tmp_path):
    def compare(old, new, *options):
        paths = tmp_path / "old.nn.yaml", tmp_path / "new.nn.yaml"
        for path, model in zip(paths, (old, new), strict=True):
            path.write_text(model if isinstance(model, str) else nnspec.dumps(model), encoding="utf-8")
        return run("diff", *paths, *options)

    return compare


@pytest.mark.parametrize(
    ("before", "after", "want"),
    [
        ("-2.5686", "-2.5", "hidden1.n2 weight from petal_width: -2.5686 -> -2.5"),
        ("2.0905", "2.0", "output.virginica weight from n3: 2.0905 -> 2.0"),
        ("0.9054", "0.9", "hidden1.n3 threshold: 0.9054 -> 0.9"),
        ("activation: tanh", "activation: relu", "hidden1 activation: tanh -> relu"),
        ("0.9054", "0.9054\n        activation: relu", "hidden1.n3 activation: tanh -> relu"),
        ("scale: 0.4452", "scale: 0.5", "input sepal_width scale: 0.4452 -> 0.5"),
        ("scale: 0.4452", "scale: 0.4452\n    clip: [0, null]", "input sepal_width clip: [null, null] -> [0.0, null]"),
        ("name: n4", "name: wide", "hidden1.n4 renamed: n4 -> wide"),
        ("name: hidden1", "name: shapes", "layer hidden1 renamed: hidden1 -> shapes"),
        ("name: sepal_width", "name: sw", "input sepal_width renamed: sepal_width -> sw"),
        ("name: iris", "name: iris\nmetadata: {seed: 1}", "metadata.seed added: 1"),
        ("0.99903905", "0.9", "examples: other outputs expected for 1 example"),
        ("[5.1, 3.5", "[5.2, 3.5", "examples: 1 added, 1 removed"),
    ],
)
def test_one_edit_is_one_line(before, after, want):
    assert lines(loads(IRIS), loads(edited(IRIS, before, after))) == [want]


def test_a_removed_neuron_is_found_although_the_rest_were_renumbered():
    old = random_network([3, 4, 2])
    first, last = old.layers
    keep = [0, 2, 3]
    new = Network(
        [Layer(first.weights[keep], first.thresholds[keep], "tanh"), last.replace(weights=last.weights[:, keep])]
    )
    assert lines(old, new) == [
        "topology: [3, 4, 2] -> [3, 3, 2]",
        "hidden1.n2 removed",
        "hidden1 neurons: renumbered, n3 -> n2, n4 -> n3",
    ]
    assert "hidden1.n2 added" in lines(new, old)


def test_an_inserted_layer_leaves_the_others_matched():
    old = random_network([3, 4, 4, 2])
    layers = [layer.replace(name="") for layer in old.layers]
    found = lines(old, Network([random_network([3, 3]).layers[0].replace(name="", names=()), *layers]))
    assert "layer hidden1 added" in found
    assert not any("retrained" in line or "weight from" in line for line in found)


@pytest.mark.parametrize("whole_numbers", [False, True])
def test_reordered_neurons_are_the_same_function(command, whole_numbers):
    old = random_network([5, 30, 30, 3])
    if whole_numbers:
        old = old.replace(layers=[a.replace(weights=np.sign(a.weights), thresholds=None) for a in old.layers])
    result = diff(old, shuffled(old))
    assert result and result.same_function
    assert "compute the same function" in str(result)
    assert command(old, shuffled(old)).exit_code == 1
    assert command(old, shuffled(old), "--max-change", "0").exit_code == 0


def test_rows_that_moved_without_their_outgoing_weights_are_another_function():
    old = random_network([3, 4, 2])
    assert not diff(old, old.replace(layers=[shuffled(old).layers[0], old.layers[1]])).same_function


def test_outputs_that_traded_numbers_are_another_function():
    result = diff(linear([[1, 2], [3, 4]]), linear([[3, 4], [1, 2]]), data=[[1, 1]])
    assert [output.largest for output in result.behaviour.outputs] == [4, 4]


def test_a_retraining_is_summarised_with_its_largest_changes():
    old, new = random_network([30, 40, 2]), random_network([30, 40, 2], seed=1)
    found = diff(old, new).changes
    gaps = np.abs(old.layers[0].matrix - new.layers[0].matrix)
    assert len(found) == 12
    assert str(found[0]).startswith(f"hidden1: retrained, 1,240 of 1,240 numbers changed, by {gaps.mean():.3g} on")
    assert [abs(c.new - c.old) for c in found[1:6]] == sorted(gaps.ravel(), reverse=True)[:5]


def test_float32_numbers_are_spelt_as_in_the_file():
    old, new = (linear([[weight, 1]], precision="float32") for weight in (0.41, 0.47))
    assert lines(old, new) == ["output.y1 weight from a: 0.41 -> 0.47"]


def test_a_change_of_precision_is_one_line_and_hides_no_edit():
    old = random_network([3, 4, 2])
    new = old.replace(precision="float32")
    gap = max(np.abs(a.matrix - a.matrix.astype(np.float32)).max() for a in old.layers)
    line = f"precision: float64 -> float32, which moves 26 numbers by {gap:.3g} at most"
    assert lines(old, new) == [line]
    assert lines(old, shuffled(new))[0] == line
    assert not diff(old, new).same_function
    assert diff(new, new.replace(precision="float64")).same_function
    retyped = loads(nnspec.dumps(linear([[0.41, 1]], precision="float32")).replace("precision: float32\n", ""))
    assert lines(linear([[0.41, 2]], precision="float32"), retyped) == [
        "precision: float32 -> float64, which moves 1 number by 3.58e-09 at most",
        "output.y1 weight from b: 2.0 -> 1.0",
    ]


def test_each_model_takes_an_unlisted_label_for_its_own_unknown():
    old, new = (linear([[1, 5]], [Input("c", categories=["r", "g"], unknown=label)]) for label in "rg")
    for data in (None, [["blue"]]):
        (output,) = diff(old, new, data).behaviour.outputs
        assert (output.old, output.new, output.input) == (1, 5, {"c": "(unlisted)"})
    wider = linear([[1, 5, 8]], [Input("c", categories=["r", "g", "b"])])
    behaviour = diff(old, wider, [["b"], ["pink"]]).behaviour
    assert (behaviour.outputs[0].largest, behaviour.one_sided) == (7, 1)


def test_a_row_outside_one_transform_is_counted_apart():
    old, new = linear([[1]], "a"), linear([[1]], [Input("a", transform="sqrt")])
    result = diff(old, new, [[9], [-1]])
    assert str(result.changes[0]) == "input a transform: null -> sqrt"
    assert (result.behaviour.outputs[0].largest, result.behaviour.one_sided) == (6, 1)


def test_booleans_are_other_labels_than_0_and_1():
    old, new = (linear([[1, 2]], classes=labels, cutoff=0, outputs=["y"]) for labels in ([0, 1], [False, True]))
    assert lines(old, new) == ["classes: [0, 1] -> [false, true]"]


def test_behaviour_on_data_goes_by_name(command, tmp_path):
    old = linear([[1, 0], [0, 1]], classes=["p", "q"])
    new = linear([[3, 0], [0, 1]], "ba", classes=["q", "p"])
    (tmp_path / "rows.csv").write_text("b,note,a\n1,x,2\n-2,y,0\n0,z,1\n")
    result = json.loads(command(old, new, "--data", tmp_path / "rows.csv", "--format", "json").stdout)
    assert result["behaviour"]["outputs"] == [
        {"name": "p", "largest": 0, "mean": 0, "input": None, "old": None, "new": None},
        {"name": "q", "largest": 4, "mean": pytest.approx(2), "input": {"b": -2, "a": 0}, "old": -2, "new": -6},
    ]
    assert result["behaviour"]["flips"] == [{"old": "p", "new": "q", "rows": 1}]
    assert result["behaviour"]["sampled_on"].startswith("3 rows of ")


def test_data_takes_the_options_of_a_table(command, tmp_path):
    (tmp_path / "rows.csv").write_text("a;b\n1,500;0\n")
    options = "--data", tmp_path / "rows.csv", "--decimal", ",", "--format", "json"
    result = json.loads(command(linear([[1, 0]]), linear([[2, 0]]), *options).stdout)
    assert result["behaviour"]["outputs"][0]["largest"] == 1.5


def test_categories_go_by_label_and_a_new_one_is_counted_apart():
    old = linear([[1, 2]], [Input("c", categories=["r", "g"])])
    assert diff(old, linear([[2, 1]], [Input("c", categories=["g", "r"])])).violations(0) == []
    result = diff(old, linear([[7, 2.5, 1]], [Input("c", categories=["b", "g", "r"])]), data=[["r"], ["g"], ["b"]])
    assert (result.behaviour.rows, result.behaviour.one_sided, result.behaviour.outputs[0].input) == (2, 1, {"c": "g"})


@pytest.mark.parametrize(
    ("column", "reach"), [(Input("a"), 1), (Input("a", 100, 2), 3), (Input("a", clip=(-50, 50)), 50)]
)
def test_probes_cover_the_range_of_an_input(column, reach):
    behaviour = diff(linear([[1]], [column]), linear([[2]], [column])).behaviour
    assert 0.98 * reach < behaviour.outputs[0].largest <= reach
    assert behaviour.sampled_on == "1,000 seeded probes over the inputs' ranges"


def test_examples_are_part_of_the_sample():
    old = linear([[1]], "a", examples=[Example((40,))])
    assert diff(old, linear([[2]], "a")).behaviour.outputs[0].input == {"a": 40}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (linear([[1, 2]]), linear([[1, 2]], "ac")),
        (linear([[1, 2]]), linear([[2, 1]], "ba")),
        (linear([[1, 2]]), linear([[1, 2, 0]], "abc")),
        (linear([[1, 2]]), linear([[1, 2]], outputs=[Output("price")])),
        (linear([[1, 2]]), linear([[1, 2], [0, 0]])),
        (linear([[1, 2]]), linear([[3, 4, 5]], "cde")),
        (linear([[1, 2], [2, 1]]), linear([[1, 2], [2, 1]], classes=["y1", "y2"])),
        (linear([[1, 2]], classes=[0, 1], cutoff=0), linear([[1, 2]], classes=[0, 1], cutoff=0.5)),
        (linear([[1]], [Input("a", missing=0)]), linear([[1]], [Input("a", missing=5)])),
        (linear([[1]], [Input("a", missing=0)]), linear([[1]], "a")),
        (linear([[1]], [Input("a", clip=(-1, 1))]), linear([[1]], "a")),
        (linear([[1]], "a"), linear([[1]], "a", outputs=[Output(scale=1e308, offset=1.7e308)])),
        (linear([[1]], "a"), linear([[1]], "a", [0.0011])),
    ],
)
def test_the_gate_fails(command, old, new):
    result = command(old, new, "--max-change", "0.001")
    assert result.exit_code == 1
    assert "Fails --max-change 0.001: " in result.stdout
    assert json.loads(command(old, new, "--max-change", "0.001", "--format", "json").stdout)["gate"]["violations"]


def test_a_change_beyond_the_probes_does_not_pass_the_gate(command):
    def price(weight):
        return Network([Layer([[1]], [-150], "relu"), Layer([[weight]], None, "identity")], inputs=[Input("area")])

    def approval(cutoff):
        return Network([Layer([[0.1]], [-5], "sigmoid")], inputs=[Input("age")], classes=["no", "yes"], cutoff=cutoff)

    for pair in ((price(500), price(-50000)), (approval(0.5), approval(0.9))):
        result = command(*pair, "--max-change", "0")
        assert (result.exit_code, "Fails --max-change" in result.stdout) == (1, True)


def test_exit_codes(command, tmp_path):
    assert (command(IRIS, "# A comment.\n" + IRIS).exit_code, command(IRIS, IRIS).stdout) == (0, "No differences.\n")
    nudged = linear([[1]], "a"), linear([[1]], "a", [0.0009])
    (tmp_path / "rows.csv").write_text("a\n1\n")
    gate = "--max-change", "0.001", "--data", tmp_path / "rows.csv"
    assert (command(*nudged).exit_code, command(*nudged, *gate).exit_code) == (1, 0)
    assert command(IRIS, "layers: [").exit_code == 2
    assert command(*nudged, "--max-change", math.nan).exit_code == 2
    (tmp_path / "empty.csv").write_text("a\n")
    assert command(*nudged, "--max-change", "1", "--data", tmp_path / "empty.csv").exit_code != 0


def test_paths_in_any_format():
    assert diff(MODELS / "puzzle.txt", MODELS / "puzzle.nn.yaml").same_function


def test_names_stay_text(command):
    odd = ["<img src=x> | `a``", "```\n# [b](c) @d \x1b[31m\\|"]
    old = linear([[1, 0], [0, 1]], odd, classes=odd, name="x")
    new = linear([[0, 2], [3, 0]], odd, classes=odd, name="\n````\n<b>")
    assert command(old, new, "--max-change", "0").stdout.replace("\n", "").isprintable()
    tokens = MarkdownIt().enable("table").parse(command(old, new, "--format", "markdown", "--max-change", "0").stdout)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert not any("img" in child.content or "@" in child.content for child in inline if child.type == "text")
    assert odd[0] in [child.content for child in inline]
    kinds = [token.type for token in tokens]
    assert (kinds.count("fence"), kinds.count("heading_open"), kinds.count("html_block")) == (1, 2, 0)


def test_the_gate_tries_missing_cells():
    old, new = (linear([[weight]], [Input("a", missing=-1000.0)]) for weight in (1.0, 1.001))
    assert diff(old, new).violations(0.01) == ["y1 moved by 1"]


def test_the_gate_tries_every_category():
    column, weights = Input("town", categories=list(range(3000))), np.arange(3000.0)[None]
    for town in range(0, 3000, 700):
        new = linear(weights + (weights == town), [column])
        assert diff(linear(weights, [column]), new, timeout=0.01).violations(0.5) == ["y1 moved by 1"]


def test_a_change_late_in_a_long_text_is_in_view():
    old, new = (linear([[1.0, 2.0]], description=f"{'word ' * 100}{end}") for end in ("good", "bad"))
    (line,) = lines(old, new)
    assert "word good -> ..." in line
    assert line.endswith("word bad")


def test_true_is_not_one_in_metadata():
    assert lines(*(linear([[1.0, 2.0]], metadata={"flag": flag}) for flag in (1, True))) == ["metadata.flag: 1 -> true"]
