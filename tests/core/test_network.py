import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import MODELS, random_network
from threadpoolctl import threadpool_info

import nnspec
from nnspec import Example, Input, Layer, Network, NnspecError

BOOK = [[[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]], [[0.7], [0.8], [0.9]]]
TENS = Network([Layer([[1, 10]], None, "identity")], inputs=[Input("a"), Input("b")])


def plain_numpy(net, x):
    for layer in net.layers:
        x = np.tanh(x @ layer.weights.T + layer.thresholds)
    return x


def test_the_textbook_example():
    net = Network.from_matrices(BOOK, ["tanh", "sigmoid"])
    assert net([0.5, 0.25]) == pytest.approx([0.8605000249044858], abs=1e-15)
    assert [layer.matrix.tolist() for layer in net.layers] == BOOK


def test_the_puzzle_example_with_its_hidden_values():
    hidden, output = nnspec.load(MODELS / "puzzle.nn.yaml").trace([-1, 1])
    assert hidden.sums.tolist() == [-2, 0, 2]
    assert hidden.values == pytest.approx([-0.9640276, 0, 0.9640276], abs=1e-7)
    assert output.values == pytest.approx([-0.8949073, 0.8949073], abs=1e-7)


@pytest.mark.parametrize("topology", [(2, 3, 2), (5, 40, 40, 1), (300, 70, 3)])
@pytest.mark.parametrize("rows", [0, 1, 7, 70_001])
def test_a_batch_of_any_size_agrees_with_the_plain_formula(topology, rows):
    net = random_network(topology)
    x = np.random.default_rng(1).normal(size=(rows // (1 + 9 * (topology[0] > 99)), topology[0]))
    before = x.copy()
    np.testing.assert_allclose(net(x), plain_numpy(net, x), rtol=0, atol=1e-13)
    np.testing.assert_allclose(net.trace(x)[-1].values, plain_numpy(net, x), rtol=0, atol=1e-13)
    assert np.array_equal(x, before)


def test_float32_arithmetic_is_there_for_the_asking():
    net, x = random_network((4, 8, 2)), np.random.default_rng(1).normal(size=(50, 4))
    assert net(x, dtype="float32").dtype == net(x[0], dtype=np.float32).dtype == np.float32
    assert 0 < np.abs(net(x, dtype="float32") - plain_numpy(net, x)).max() < 1e-5


@pytest.mark.parametrize(
    "x",
    [
        pd.DataFrame({"b": [2], "note": ["x"], "A ": [1]}),
        pl.DataFrame({"b": [2], "a": [1]}),
        pd.Series({"b": 2, "a": 1}),
        {"b": 2, "a": 1},
        [{"b": 2, "a": 1}],
        np.array([(2.0, 1.0)], dtype=[("b", float), ("a", float)]),
    ],
)
def test_named_columns_go_by_name(x):
    assert TENS(x).ravel().tolist() == [21]


@pytest.mark.parametrize(
    ("x", "said"),
    [
        ([1, 2, 3], "takes 2 inputs, but a row has 3 values"),
        ([[1, 2], [1]], "takes 2 inputs, but row 2 has 1 value"),
        (5, "takes 2 inputs"),
        ([[1, 2], [3, np.nan]], "row 2, input 'b'"),
        (np.array([np.inf, 1]), "row 1, input 'a'"),
        ([1, "2"], "row 1, input 'b'"),
        (pd.DataFrame({"a": [1]}), "no column for the input 'b'"),
        ([[0, 0], [1e308, 1e308]], "row 2: the output 'y1' is inf"),
    ],
)
def test_bad_rows_are_errors_that_name_the_place(x, said):
    with pytest.raises(NnspecError, match=said):
        TENS(x)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_cell_in_a_large_batch_is_found_though_the_network_would_hide_it(bad):
    x = np.zeros((200_000, 2))
    x[150_000, 1] = bad
    with pytest.raises(NnspecError, match="row 150001, input 'x2'"):
        random_network((2, 3, 1))(x)


def test_classes_go_to_the_first_largest_output_or_by_the_cutoff():
    many = Network([Layer(np.eye(2), None, "identity")], classes=["a", 7])
    assert many.classify([[1, 1], [0, 1]]).tolist() == ["a", 7]
    single = Network([Layer([[1]], None, "sigmoid")], classes=["no", "yes"])
    assert [single.classify([z]) for z in (0, 0.1)] == ["no", "yes"]


def test_a_network_is_immutable_picklable_and_compares_by_content():
    weights = np.ones((1, 2))
    net = Network([Layer(weights, None, "tanh")], metadata={"tags": ["a"]})
    net([1, 2])
    weights[0, 0] = 5
    net.metadata["tags"].append("b")
    for twin in (pickle.loads(pickle.dumps(net)), copy.deepcopy(net), nnspec.loads("# note\n" + nnspec.dumps(net))):
        assert twin == net == Network([Layer([[1, 1]], [0], "tanh")], metadata={"tags": ["a"]})
        assert hash(twin) == hash(net)
        with pytest.raises(ValueError, match="read-only"):
            twin.layers[0].weights[0, 0] = 2
    with pytest.raises(AttributeError):
        net.name = "other"
    assert net != net.replace(name="other")


def test_threads_share_a_network_and_leave_the_thread_settings_alone():
    net, x = random_network((8, 32, 2)), np.random.default_rng(1).normal(size=(40_000, 8))

    def job(number):
        return np.array([net(row) for row in x[:300]]) if number % 2 else net(x)[:300]

    before, results = threadpool_info(), []
    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            results += pool.map(job, range(12))
        assert threadpool_info() == before
    for result in results:
        np.testing.assert_allclose(result, plain_numpy(net, x[:300]), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("build", "code"),
    [
        (lambda: Network.from_matrices(BOOK, ["tanh"]), "layer-count"),
        (lambda: Network.from_matrices(BOOK[::-1], ["tanh", "tanh"]), "weight-count"),
        (lambda: Network.from_matrices([[[1, 2], [3]]], ["tanh"]), "wrong-length"),
        (lambda: Network.from_matrices([[[np.nan], [0]]], ["tanh"]), "not-finite"),
        (lambda: Network.from_matrices([[[1e39], [0]]], ["tanh"], precision="float32"), "out-of-range"),
        (lambda: TENS.replace(inputs=[Input("a"), Input("A")]), "duplicate-name"),
        (lambda: TENS.replace(inputs=[Input("a", scale=0), Input("b")]), "invalid-value"),
        (lambda: TENS.replace(examples=[Example((1,))]), "example-size"),
        (lambda: TENS.replace(metadata={"when": {1, 2}}), "wrong-type"),
    ],
)
def test_the_constructor_rejects_what_a_file_would_be_rejected_for(build, code):
    with pytest.raises(NnspecError) as caught:
        build()
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == [code]
    assert pickle.loads(pickle.dumps(caught.value)).diagnostics == caught.value.diagnostics


def test_a_default_cutoff_does_not_outlive_its_sigmoid():
    net = Network([Layer([[1]], None, "sigmoid")], classes=["no", "yes"])
    with pytest.raises(NnspecError, match="need a `cutoff`"):
        net.replace(layers=[net.layers[0].replace(activation="identity")])
    assert net.replace(cutoff=0.9).replace(layers=[net.layers[0].replace(activation="identity")]).cutoff == 0.9


def test_boolean_labels_come_back_as_booleans_and_differ_from_integers():
    net = Network([Layer([[1]], None, "sigmoid")], classes=np.array([False, True]))
    assert net.classify([-1]) is False
    assert net.classify([[-1], [1]]).tolist() == [False, True]
    assert net.classify([[1]]).dtype == bool
    assert net != net.replace(classes=[0, 1])
    assert Input(categories=[False, True]) != Input(categories=[0, 1])


def test_the_smallest_output_can_win():
    costs = Network([Layer(np.eye(3), None, "identity")], classes=["a", "b", "c"], winner="smallest")
    assert costs.classify([[3, 1, 1], [0, 1, 2]]).tolist() == ["b", "a"]


def test_arguments_may_come_as_people_write_them():
    net = Network(
        [Layer([[1, 10], [0, 1]], [[1], [2]], "identity"), Layer([[1, 0]], activation="identity")],
        inputs=["a", "b"],
        outputs=["total"],
        examples=[((True, 2), [22])],
        metadata={"loss": np.float32(0.1), "epochs": np.int64(3), "history": np.array([1.5, 2])},
    )
    assert net({"b": 2, "a": 1}).tolist() == [22]
    assert net.examples == (Example((1.0, 2.0), (22.0,)),)
    assert net.metadata == {"loss": 0.1, "epochs": 3, "history": [1.5, 2.0]}
    assert nnspec.loads(nnspec.dumps(net)) == net


@pytest.mark.parametrize(
    "build",
    [
        lambda: Input(clip=(1,)),
        lambda: Input(offset="one"),
        lambda: Input(points=[1, 2]),
        lambda: Input(categories="abc"),
        lambda: Input(transform="ln"),
        lambda: Input(transform="box_cox"),
        lambda: Layer([[1]], None, "tanh", overrides=["relu"]),
        lambda: Layer([[1]], None, "tanh", sources="stem"),
        lambda: Layer([[1]], [[1, 2]], "tanh"),
        lambda: Layer([[1]]),
        lambda: Network(TENS.layers[0]),
        lambda: Network([np.eye(2)]),
        lambda: TENS.replace(inputs="ab"),
        lambda: TENS.replace(inputs=[1, 2]),
        lambda: TENS.replace(examples=[(1, 2)]),
        lambda: TENS.replace(examples=[1]),
        lambda: TENS.replace(classes=2),
        lambda: Input(categories={"yes": 1, "no": 0}),
        lambda: TENS.replace(tolerance=None),
        lambda: TENS.replace(metadata="text"),
        lambda: TENS.replace(properties=["small"]),
        lambda: TENS.replace(weights=1),
        lambda: TENS.layers[0].replace(bias=1),
    ],
)
def test_a_wrong_argument_is_an_error_of_ours(build):
    with pytest.raises(NnspecError):
        build()


def test_layers_read_their_sources_in_order():
    stem = Layer([[1, 2], [0, -1]], [0, 1], "identity", "stem")
    joined = Layer([[1, 10], [100, 1000]], [0, 0.5], "identity", sources=["inputs", "stem"], wiring="one_to_one")
    head = Layer([[1, 2, 3, 4]], None, "identity", sources=["hidden2", "inputs"])
    net = Network([stem, joined, head])
    # stem is [5, -1], and joined [1 + 50, 200 - 1000 + 0.5].
    assert net([1, 2]).tolist() == [51 + 2 * -799.5 + 3 + 8]
    assert net.gradient([1, 2]).tolist() == [[11 + 3, 20 + 2 * -900 + 4]]
    assert net.source_names(1, neuron=1) == ["inputs.x2", "stem.n2"]
    assert pickle.loads(pickle.dumps(net)) == net
    assert Network([stem.replace(sources=["inputs"])]) == Network([stem])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"sources": ["stme"]}, "unknown-source"),
        ({"sources": ["stem", "stem"]}, "duplicate-source"),
        ({"sources": ["inputs"], "weights": [[1]]}, "unread-layer"),
        ({"sources": ["inputs", "stem"]}, "weight-count"),
        ({"wiring": "one_to_one", "weights": [[1]]}, "source-size"),
    ],
)
def test_wrong_wiring_is_rejected(changes, code):
    with pytest.raises(NnspecError) as caught:
        Network([Layer([[1], [2]], None, "tanh", "stem"), Layer([[1, 1]], None, "tanh").replace(**changes)])
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == [code]
