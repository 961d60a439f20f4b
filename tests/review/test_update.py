import numpy as np
import pytest
from support import MODELS, random_network, run

import nnspec
from nnspec import Input, Layer, Network, Output


def linear(weights, activation="identity", **settings):
    return Network([Layer(weights, None, activation)], **settings)


def named(*names):
    return [Input(name) for name in names]


@pytest.fixture
def update(tmp_path):
    """Runs the command, and returns its result and the text of the updated file."""

    def run_update(file, source, suffix=".json"):
        path = tmp_path / "model.nn.yaml"
        path.write_text(file if isinstance(file, str) else nnspec.dumps(file))
        nnspec.save(source, tmp_path / f"source{suffix}")
        return run("convert", tmp_path / f"source{suffix}", path, "--update"), path.read_text()

    return run_update


@pytest.mark.parametrize("hidden", [(5,), (7,), (2,), (6, 3), ()])
def test_a_bare_retrained_network_takes_on_the_file(update, hidden):
    text = (MODELS / "iris.nn.yaml").read_text().replace("name: n4", "name: wide  # petals")
    source = random_network([4, *hidden, 3], ("relu",) * len(hidden) + ("softmax",))
    result, text = update(text, source, ".onnx")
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
    assert nnspec.loads(update(file, source)[1]) == want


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
    assert all(word in result.stderr for word in ("`clip`", "`missing`", "`categories`", "cutoff 0.8", "by position"))


def test_a_source_that_scales_any_input_decides_for_all(update):
    source = linear([[1, 2]], inputs=[Input("a", 5, 6), Input("b")])
    assert nnspec.loads(update(linear([[0, 0]], inputs=[Input("a", 1, 2), Input("b", 3, 4)]), source)[1]) == source


def test_a_cutoff_does_not_outlive_its_activation(update):
    text = update(linear([[0]], classes=["no", "yes"], cutoff=0), linear([[1]], "sigmoid"))[1]
    assert nnspec.loads(text).cutoff == 0.5


def test_names_and_comments_follow_neurons_that_were_only_reordered(update):
    source = Network([Layer([[1, 1], [1, 1]], [-1.5, -0.5], "step"), Layer([[-1, 1]], [-0.5], "step")])
    text = update((MODELS / "xor.nn.yaml").read_text(), source)[1]
    assert nnspec.loads(text).layers[0].names == ("both", "either")
    assert "> 0.5.\n      - name: either" in text


def test_json_stays_json(update):
    assert update(nnspec.dumps(linear([[0]]), "json"), linear([[1]]))[1] == nnspec.dumps(linear([[1]]), "json")


@pytest.mark.parametrize(
    ("file", "source", "reason"),
    [
        ({"inputs": named("a", "b")}, {"inputs": named("a", "c")}, "only this file has 'b'; only the source has 'c'"),
        ({"inputs": named("a", "b")}, {"weights": [[1, 2, 3]]}, "3 input neurons"),
        ({"inputs": [Input("c", categories=[1, 2])]}, {"inputs": [Input("c", categories=[1, 3])]}, "categories of 'c'"),
        ({"inputs": [Input("c", categories=[1, 2])]}, {"inputs": [Input(scale=2), Input()]}, "the source scales"),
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
    result, _ = update(linear([[0]], "sigmoid", classes=["no", "yes"]), linear([[1]]))
    assert "the activation identity and a `cutoff`" in result.stderr
    _, text = update(linear([[0]], classes=["no", "yes"], cutoff=0), linear([[1]]))
    assert nnspec.loads(text) == linear([[1]], classes=["no", "yes"], cutoff=0)
