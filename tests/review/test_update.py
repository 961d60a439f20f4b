from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given, settings
from strategies import networks
from support import MODELS, random_network, run

import nnspec
from nnspec import Example, Input, Layer, Network, Output
from nnspec.document.document import Document
from nnspec.review.update.document import updated


def linear(weights, activation="identity", **settings):
    return Network([Layer(weights, None, activation)], **settings)


def named(*names):
    return [Input(name) for name in names]


@pytest.fixture
def update(tmp_path):
    """Runs the command, and returns its result and the text of the updated file."""

    def run_update(file, source, reading=None, suffix=".json"):
        path = tmp_path / "model.nn.yaml"
        path.write_text(file if isinstance(file, str) else nnspec.dumps(file))
        nnspec.save(source, tmp_path / f"source{suffix}", force=True)
        options = ["--source", reading] if reading else []
        return run("convert", tmp_path / f"source{suffix}", path, "--update", *options), path.read_text()

    return run_update


@pytest.mark.parametrize("hidden", [(5,), (7,), (2,), (6, 3), ()])
def test_a_bare_retrained_network_takes_on_the_file(update, hidden):
    text = (MODELS / "iris.nn.yaml").read_text().replace("name: n4", "name: wide  # petals")
    source = random_network([4, *hidden, 3], ("relu",) * len(hidden) + ("softmax",))
    result, text = update(text, source, "bare", ".onnx")
    old, new = nnspec.load(MODELS / "iris.nn.yaml"), nnspec.loads(text)
    x = np.array([5.0, 3.0, 4.0, 1.0])
    assert np.allclose(new(x), source((x - [c.offset for c in old.inputs]) / [c.scale for c in old.inputs]))
    assert (new.inputs, new.classes, new.examples, new.description) == (
        old.inputs,
        old.classes,
        old.examples,
        old.description,
    )
    assert "# petals" in text
    assert ("name: wide  # petals" in text) == (hidden > (3,))
    for said in ("kept the scaling of 'sepal_length'", "kept the classes", "fail 4 of 4 examples"):
        assert said in result.stderr


def test_named_columns_and_classes_match_by_name_and_keep_the_order_of_the_file(update):
    file = linear(np.zeros((2, 3)), inputs=[Input("a", 1, 2), Input("c", categories=["r", "g"])], classes=["p", "q"])
    source = linear(
        [[1, 2, 3], [4, 5, 6]], inputs=[Input("c", categories=["g", "r"]), Input("a", 7, 8)], classes=["q", "p"]
    )
    want = linear([[6, 5, 4], [3, 2, 1]], inputs=[Input("a", 7, 8), file.inputs[1]], classes=["p", "q"])
    assert nnspec.loads(update(file, source, "whole")[1]) == want


def test_outputs_match_the_classes_that_they_are_named_after(update):
    source = linear([[1], [2]], outputs=[Output("q"), Output("p")])
    assert nnspec.loads(update(linear([[0], [0]], classes=["p", "q"]), source)[1]) == linear(
        [[2], [1]], classes=["p", "q"]
    )


def test_what_the_source_lacks_is_kept_and_listed(update):
    columns = [Input("a", clip=(0, 9), missing=3), Input("c", categories=["r", "g"])]
    settings = {"inputs": columns, "classes": ["no", "yes"], "cutoff": 0.8}
    result, text = update(linear([[0, 0, 0]], "sigmoid", **settings), linear([[1, 2, 3]], "sigmoid"))
    assert nnspec.loads(text) == linear([[1, 2, 3]], "sigmoid", **settings)
    assert all(word in result.stderr for word in ("`clip`", "`missing`", "cutoff 0.8", "by position"))


def scaled(offset, scale, activation="identity"):
    return linear([[1, 2]], activation, inputs=[Input("a", offset, scale), Input("b")])


@pytest.mark.parametrize(
    ("file", "source", "suffix", "is_evident"),
    [
        (scaled(0, 1), scaled(5, 3), ".onnx", True),
        (scaled(0, 1), scaled(0, 1, "sigmoid"), ".onnx", True),
        (scaled(10, 4), scaled(10, 4), ".onnx", True),
        (scaled(10, 4), scaled(13, 7), ".json", True),
        (scaled(10, 4), scaled(13, 7), ".pmml", True),
        (scaled(10, 4), scaled(13, 7), ".onnx", False),
        (scaled(10, 4), scaled(15, 4), ".json", False),
        (scaled(10, 4), scaled(10, 9), ".json", False),
        (scaled(10, 4), scaled(10, -4), ".json", False),
        (scaled(0.1, 1.1), scaled(0, 1), ".json", False),
        (scaled(1.2, 1.5), scaled(0.02, 0.98), ".json", False),  # Alike, but fitted on scaled values.
        (scaled(1.2, 1.5), scaled(1.0, 1.3), ".json", True),
        (scaled(0.05, 1.04), scaled(0.01, 1.0), ".json", True),
        (scaled(10, 4, "sigmoid"), scaled(10, 4), ".json", False),
        (scaled(0, 1, "sigmoid"), scaled(0, 1), ".json", False),
        (scaled(10, 4), linear([[1, 2]], inputs=named("renamed", "b")), ".json", False),
        (linear([[1]], outputs=[Output("y", 5, 2)]), linear([[1]]), ".json", False),
    ],
)
def test_whole_is_assumed_only_where_that_is_evident(update, file, source, suffix, is_evident):
    result, text = update(file, source, suffix=suffix)
    if is_evident:
        assert nnspec.loads(text)([3, 4]) == pytest.approx(source([3, 4]))
    else:
        assert (result.exit_code, text) == (2, nnspec.dumps(file))
        assert "--source whole" in result.stderr


def test_scaling_that_an_importer_inferred_is_no_evidence_in_python_either(tmp_path):
    path = tmp_path / "m.nn.yaml"
    nnspec.save(scaled(10, 4), path)
    nnspec.save(scaled(13, 7), tmp_path / "new.onnx")
    imported = nnspec.load(tmp_path / "new.onnx").replace(name="edited since")
    with pytest.raises(nnspec.NnspecError, match="--source whole"):
        nnspec.save(imported, path, update=True)
    nnspec.save(imported.replace(inputs=scaled(13, 7).inputs), path, update=True)
    assert nnspec.load(path) == scaled(13, 7)


def test_a_batch_norm_in_a_torch_module_is_no_evidence_but_stated_scaling_is(tmp_path):
    torch = pytest.importorskip("torch")
    nnspec.save(linear([[1]], inputs=[Input("a", 0.2, 1.1)]), path := tmp_path / "m.nn.yaml")
    module = torch.nn.Sequential(torch.nn.BatchNorm1d(1), torch.nn.Linear(1, 1))
    module[0].running_mean += 0.1
    with pytest.raises(nnspec.NnspecError, match="--source whole"):
        nnspec.save(nnspec.from_torch(module, torch.zeros(2, 1)), path, update=True)
    nnspec.save(nnspec.from_torch(module[1], torch.zeros(2, 1), [Input("a", 0.1)]), path, update=True)
    assert nnspec.load(path).inputs[0] == Input("a", 0.1)


def test_the_refusal_shows_how_each_reading_does(update):
    iris = nnspec.load(MODELS / "iris.nn.yaml")
    whole, bare = update(iris, Network(iris.layers))[0].stderr.split("--source bare")
    assert "0 of 4 examples pass" in whole
    assert "4 of 4 examples pass" in bare


def test_whole_replaces_the_scaling_and_the_last_activation_and_says_so(update):
    result, text = update(scaled(10, 4, "sigmoid"), scaled(0, 1), "whole")
    assert nnspec.loads(text) == scaled(0, 1)
    assert "dropped the scaling of 'a'" in result.stderr
    assert "replaced the last activation sigmoid with identity" in result.stderr


@pytest.mark.parametrize("last", ["identity", "tanh", "log_softmax"])
@pytest.mark.parametrize("output_scale", [1, 3])
def test_bare_goes_inside_the_scaling_and_the_softmax_of_the_file(update, last, output_scale):
    file = random_network([2, 2], "softmax", inputs=[Input("a", 10, -4), Input("b", 3, 2)])
    file = file.replace(outputs=[Output("p", 1, 100), Output("q", 0, 100)])
    columns = {"inputs": [Input("a", 0.5, 3, clip=(-1, None)), Input("b", missing=0.25)]}
    columns["outputs"] = [Output("p", scale=output_scale), Output("q")]
    source = random_network([2, 3, 2], ("tanh", last), seed=1, precision="float32", **columns)
    new = nnspec.loads(update(file, source, "bare")[1])
    x = np.array([[7.0, 5.0], [30.0, np.nan]])
    powers = np.exp(source((x - [10, 3]) / [-4, 2]))
    assert np.allclose(new(x), powers / powers.sum(axis=1, keepdims=True) * 100 + [1, 0], rtol=1e-12)
    assert (new.outputs, [c.scale for c in new.inputs]) == (file.outputs, [-4, 2])


def test_a_cutoff_on_logits_goes_through_the_sigmoid(update):
    file, source = linear([[0]], "sigmoid", classes=["n", "y"]), linear([[1]], classes=["n", "y"], cutoff=1)
    assert nnspec.loads(update(file, source, "bare")[1]).cutoff == pytest.approx(1 / (1 + np.exp(-1)))


def test_a_scaler_on_one_hot_inputs_goes_into_the_weights(update):
    source = linear([[1, 2]], inputs=[Input(offset=0.5, scale=2), Input(clip=(0.25, 3))])
    new = nnspec.loads(update(linear([[0, 0]], inputs=[Input("c", categories=["r", "g"])]), source)[1])
    assert np.allclose(new([["r"], ["g"]]), source([[1, 0], [0, 1]]))


def test_inputs_and_categories_come_and_go(update):
    file = linear([[0] * 4], inputs=[Input("a"), Input("c", categories=["r", "g"], missing="r"), Input("b")])
    file = file.replace(examples=[Example((1, "r", 2)), Example((3, "g", 4), (0,))])
    text = nnspec.dumps(file).replace("name: b", "name: b  # second").replace("g, 4.0]", "g, 4.0]  # kept")
    source = linear([[1, 2, 3, 4]], inputs=[Input("new", 7, 2), Input("b"), Input("c", categories=["k", "g"])])
    result, text = update(text, source)
    inputs = [Input("c", categories=["g", "k"]), Input("b"), Input("new", 7, 2)]
    assert nnspec.loads(text) == linear([[4, 3, 2, 1]], inputs=inputs, examples=[Example(("g", 4, 7), (0,))])
    assert "name: b  # second" in text
    assert "7.0]  # kept" in text
    for said in ("removed the input 'a'", "added the category 'k' of 'c'", "dropped `missing`", "dropped 1 example"):
        assert said in result.stderr


def test_save_updates_too(tmp_path):
    path = tmp_path / "iris.nn.yaml"
    path.write_text(text := (MODELS / "iris.nn.yaml").read_text())
    inside = Network(nnspec.load(path).layers)
    with pytest.raises(nnspec.NnspecError, match='source="whole"'):
        nnspec.save(inside, path, update=True)
    nnspec.save(inside, path, update=True, source="bare")
    assert path.read_text() == text


def test_a_cutoff_does_not_outlive_its_activation(update):
    text = update(linear([[0]], classes=["no", "yes"], cutoff=0), linear([[1]], "sigmoid"))[1]
    assert nnspec.loads(text).cutoff == 0.5


def test_names_and_comments_follow_neurons_that_were_only_reordered(update):
    source = Network([Layer([[1, 1], [1, 1]], [-1.5, -0.5], "step"), Layer([[-1, 1]], [-0.5], "step")])
    text = update((MODELS / "xor.nn.yaml").read_text(), source)[1]
    assert nnspec.loads(text).layers[0].names == ("both", "either")
    assert "> 0.5.\n      - name: either" in text


def test_a_winner_is_kept_only_if_the_source_has_no_rule_of_its_own(update):
    costs = linear([[1], [2]], classes=["p", "q"], winner="smallest")
    assert nnspec.loads(update(costs, linear([[1], [3]]))[1]).classify([1]) == "p"
    result, text = update(costs, linear([[1], [3]], "softmax", classes=["p", "q"]))
    assert (result.exit_code, text) == (1, nnspec.dumps(costs))
    assert "`winner`" in result.stderr


def test_a_mark_for_empty_cells_goes_only_with_the_neurons_that_look_for_it(update):
    marked, clipped = (linear([[1]], inputs=[Input("a", **keys)]) for keys in ({"missing": 1e38}, {"clip": (0, 9)}))
    for file, source, said in (marked, clipped, "dropped `missing`"), (clipped, marked, "dropped `clip`"):
        result, text = update(file, source)
        assert (nnspec.loads(text), said in result.stderr) == (source, True)


@pytest.mark.parametrize("scale", [500, -0.001])
def test_a_bare_source_still_finds_its_mark_behind_the_scaling_of_the_file(update, scale):
    finder = Network([Layer([[1]], [-1e37], "step")], inputs=[Input("a", missing=1e38)])
    text = update(linear([[1]], inputs=[Input("a", 3, scale)]), finder, "bare")[1]
    assert nnspec.loads(text)([[None], [7]]).tolist() == [[1], [0]]
    assert "missing" not in update(text, linear([[1]], inputs=["a"]), "bare")[1]


def test_a_missing_value_that_no_raw_value_gives_is_refused(update):
    file = linear([[1]], inputs=[Input("a", missing=4, transform="sqrt")])
    result, text = update(file, linear([[1]], inputs=[Input("a", missing=-1)]), "bare")
    assert (result.exit_code, "no raw value" in result.stderr, text) == (1, True, nnspec.dumps(file))


def test_json_stays_json(update):
    assert update(nnspec.dumps(linear([[0]]), "json"), linear([[1]]))[1] == nnspec.dumps(linear([[1]]), "json")


@pytest.mark.parametrize(
    ("file", "source", "reason"),
    [
        ({"inputs": named("a", "b")}, {"inputs": named("c", "d")}, "only this file has 'a', 'b'; only the source"),
        ({"inputs": named("a", "b")}, {"weights": [[1, 2, 3]]}, "3 input neurons"),
        ({"inputs": [Input("c", categories=[1, 2])]}, {"inputs": [Input("c", categories=[3, 4])]}, "categories of 'c'"),
        ({"inputs": [Input("c", categories=[1, 2])]}, {"inputs": named("c", "d")}, "categories in only one"),
        ({"outputs": [Output("price")]}, {"outputs": [Output("rent")]}, "the outputs differ"),
        ({}, {"weights": [[1, 2], [3, 4]]}, "2 outputs"),
        ({"classes": ["p", "q"]}, {"classes": ["p", "r"]}, "the classes differ"),
        ({"classes": ["p", "q"]}, {"classes": ["q", "p"]}, "scores 'p'"),
    ],
)
def test_differing_sets_are_refused(update, file, source, reason):
    file, source = (linear(**{"weights": [[1, 2]], "activation": "sigmoid"} | each) for each in (file, source))
    result, text = update(file, source)
    assert (result.exit_code, text) == (1, nnspec.dumps(file))
    assert reason in result.stderr


@pytest.mark.parametrize("name", ["absent.nn.yaml", "model.onnx"])
def test_only_an_existing_nnspec_file_can_be_updated(tmp_path, name):
    assert run("convert", MODELS / "xor.nn.yaml", tmp_path / name, "--update").exit_code == 2
    assert not list(tmp_path.iterdir())


def test_the_advice_on_a_cutoff_that_cannot_be_kept_works(update):
    result, _ = update(linear([[0]], "sigmoid", classes=["no", "yes"]), linear([[1]]), "whole")
    assert "the activation identity and a `cutoff`" in result.stderr
    _, text = update(linear([[0]], classes=["no", "yes"], cutoff=0), linear([[1]]))
    assert nnspec.loads(text) == linear([[1]], classes=["no", "yes"], cutoff=0)


def residual(order, seed, **settings):
    """Inputs, a block that is added to them, a head on both, and a gain on the head. `order` permutes the columns."""
    rng = np.random.default_rng(seed)
    block, skip, head, gain = (rng.normal(size=shape) for shape in ((3, 3), (3, 2), (3, 6), (3, 1)))
    layers = [
        Layer(block[order][:, order], None, "tanh", "first"),
        Layer(skip[order], None, "relu", "second", sources=("inputs", "first"), wiring="one_to_one"),
        Layer(head[order][:, [*order, *np.add(order, 3)]], None, "tanh", "third", sources=("second", "inputs")),
        Layer(gain[order], None, "identity", "last", wiring="one_to_one"),
    ]
    columns = {"inputs": ["abc"[i] for i in order], "outputs": ["pqr"[i] for i in order]}
    return Network(layers, **columns | settings)


def test_a_graph_is_put_in_the_order_of_the_file_and_takes_its_names(update):
    text = nnspec.dumps(residual([0, 1, 2], seed=0)).replace("first", "block").replace("second", "sum")
    new = nnspec.loads(update(text, residual([2, 0, 1], seed=1))[1])
    assert np.allclose(new([1, -2, 3]), residual([0, 1, 2], seed=1)([1, -2, 3]))
    assert [layer.sources for layer in new.layers] == [(), ("inputs", "block"), ("sum", "inputs"), ()]


def test_a_bare_graph_goes_inside_the_transforms_of_the_file(update):
    inputs = [Input("a", 1, 2, transform="log", range=(1, 50)), Input("b", range=(-9, 9)), Input("c")]
    file = residual([0, 1, 2], 0, inputs=inputs, outputs=[Output("p", transform="log10"), "q", "r"])
    source = residual([0, 1, 2], 1, inputs=[Input("a", 3, 4, range=(0, 1)), Input("b", clip=(-5, 5)), Input("c", 1, 7)])
    assert update(file, source)[0].exit_code == 2
    new = nnspec.loads(update(file, source, "bare")[1])
    p, q, r = source([(np.log(5) - 1) / 2, 2, 3])
    assert np.allclose(new([5, 2, 3]), [10**p, q, r])
    assert np.allclose([column.range for column in new.inputs[:2]], [np.exp([1, 3]), (-5, 5)])


def test_an_example_whose_category_is_gone_takes_the_one_for_unknown_labels(update):
    file = linear([[0, 0]], inputs=[Input("c", categories=["r", "other"], unknown="other")], examples=[Example(["r"])])
    new = nnspec.loads(update(file, linear([[1, 2]], inputs=[Input("c", categories=["g", "Other"])]))[1])
    assert (new.inputs[0].unknown, new.examples[0].input) == ("other", ("other",))


def test_properties_follow_new_names_and_are_never_changed_to_fit(update):
    file = linear([[1, 1]], properties=[{"name": "up", "rising": {"y1": ["x2"]}}])
    _, text = update(file, linear([[1, 2]], inputs=["a", "b"], outputs=["y"]))
    assert nnspec.loads(text).properties[0].rising == {"y": ("b",)}
    result, after = update(text, linear([[1]], inputs=["a"], outputs=["y"]))
    assert (result.exit_code, after) == (1, text)
    assert "'up' names 'b'" in result.stderr


@settings(max_examples=20)
@given(networks())
def test_a_model_is_unchanged_by_itself_and_by_its_own_bare_network(net):
    assume(not any(abs(column.missing_cell) > 1e30 for column in net.inputs))
    inside = Network([*net.layers[:-1], net.layers[-1].replace(names=())], precision=net.precision)
    for source, reading in ((net, None), (inside, "bare")):
        with patch("nnspec.review.update.document._PROOF_SECONDS", 0.01):
            assert updated(Document(net), source, reading)[0].network == net


@pytest.mark.parametrize("weight", [2, -2])
def test_a_property_that_the_new_numbers_break_is_named(update, weight):
    result, _ = update(linear([[1]], properties=[{"name": "up", "rising": {"y1": ["x1"]}}]), linear([[weight]]))
    assert ("break the property 'up'" in result.stderr) == (weight < 0)
