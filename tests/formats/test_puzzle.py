import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_network, run

import nnspec
from nnspec import Example, Input, Layer, Network, NnspecError, Output, limits
from nnspec.core.build.constant_input import with_constant_input
from nnspec.files import Source
from nnspec.formats import puzzle
from nnspec.program.functions import FUNCTIONS

WEIGHTS = "2 3 2\n1 -1\n1 1\n-1 1\n1 -0.5 -0.5\n-0.5 -0.5 1\n"
TEXT = WEIGHTS + "3\n-1 1\n0.7 0.7\n0.5 -0.5\n"
PUBLISHED_ANSWER = [-0.8949073, 0.8949073, -0.41585997, -0.41585997, 0.8152177, -0.8152177]
QUICK = settings(max_examples=40)
TOPOLOGIES = st.lists(st.integers(1, 4), min_size=2, max_size=5)


def read(text):
    return puzzle.read(Source(text if isinstance(text, bytes) else text.encode(), "puzzle.txt")).network


def solve(text, row):
    """The puzzle as its statement has it, sharing no code with nnspec."""
    sizes, *lines = [list(map(float, line.split())) for line in text.splitlines()]
    for size in map(int, sizes[1:]):
        row, lines = [2 / (1 + np.exp(-2 * np.dot(weights, row))) - 1 for weights in lines[:size]], lines[size:]
    return row


def test_the_published_answer():
    net = read(TEXT)
    assert net([example.input for example in net.examples]).ravel() == pytest.approx(PUBLISHED_ANSWER, abs=1e-7)


def test_to_yaml_and_back_gives_the_same_bytes(tmp_path):
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    assert run("convert", tmp_path / "a.txt", tmp_path / "b.nn.yaml").exit_code == 0
    assert run("convert", tmp_path / "b.nn.yaml", tmp_path / "c.txt").exit_code == 0
    assert (tmp_path / "c.txt").read_bytes() == TEXT.encode()


def test_numbers_come_back_bit_for_bit():
    hard = [0.30000000000000004, 5e-324, -0.0, 1.7976931348623157e308, 1e16, 100.0, 1e-7]
    net = Network([Layer([hard], None, "tanh")], examples=[Example(tuple(hard))])
    copy = read(puzzle.write(net, "").data)
    assert copy.layers[0].weights.tobytes() == np.array(copy.examples[0].input).tobytes() == np.array(hard).tobytes()


def test_a_float32_weight_is_written_with_its_exact_value():
    net = Network([Layer([[0.1]], None, "tanh")], precision="float32")
    assert puzzle.write(net, "").data == b"1 1\n0.10000000149011612\n0\n"


@pytest.mark.parametrize(
    "pasted",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        "\n \n" + TEXT.replace("\n", " \n\n\t"),
        TEXT.replace(" ", "\t"),
        TEXT.replace(" ", "\N{NO-BREAK SPACE} "),
        TEXT.replace("-", "\N{MINUS SIGN}"),
        TEXT.replace("0.5", ".5E0").replace("0.7", "+7e-1"),
        TEXT.rstrip(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
    ],
)
def test_text_as_people_paste_it(pasted):
    assert read(pasted) == read(TEXT)


@pytest.mark.parametrize("ending", ["", "0\n"])
def test_cases_are_optional(ending):
    assert read(WEIGHTS + ending) == read(TEXT).replace(examples=())


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "ends before the layer sizes"),
        ("2\n", 1, "two layer sizes"),
        ("2 0 1\n", 1, "'0' is not a whole number of 1 or more"),
        ("input data:\n" + TEXT, 1, "'input' is not a whole number"),
        (TEXT.replace("\n1 1\n", "\n\n1\n"), 4, "hidden1.n2: expected 2 numbers, but the line has 1"),
        (TEXT.replace("-0.5 1", "-0.5 1 0"), 6, "output.y2: expected 3 numbers, but the line has 4"),
        (TEXT.replace("0.7 0.7", "0,7 0,7"), 9, "decimals with a point"),
        *[(TEXT.replace("0.7 0.7", f"0.7 {word}"), 9, "is not a number") for word in ["x", "nan", "inf", "1_0", "٣"]],
        (TEXT.replace("0.7 0.7", "0.7 1e999"), 9, "too large"),
        (WEIGHTS[:-12], 5, "ends before the weights of output.y2"),
        (TEXT.replace("\n3\n", "\n4\n"), 10, "ends before case 4 of 4"),
        (TEXT.replace("\n3\n", "\n2\n"), 10, "goes on after its 2 cases"),
        (WEIGHTS + "1 1\n", 7, "the number of cases: expected 1 number"),
    ],
)
def test_a_fault_is_named_with_its_line(text, line, words):
    with pytest.raises(NnspecError, match=words) as caught:
        read(text)
    assert caught.value.diagnostics[0].line == line


@pytest.mark.parametrize("text", ["1000000000 1000000000\n", "1 " * 5000, WEIGHTS + "99999999999\n"])
def test_declared_sizes_are_limited(text):
    with pytest.raises(NnspecError, match="past the limit"):
        read(text)


def test_at_the_limit_and_past_it(monkeypatch):
    monkeypatch.setattr(limits, "PARAMETERS", 17)
    monkeypatch.setattr(limits, "LAYERS", 2)
    assert read(TEXT).parameter_count == 17
    for text in ("2 3 3\n", "1 1 1 1\n", "1 1\n" + "1 " * 35):
        with pytest.raises(NnspecError, match="past the limit"):
            read(text)


def test_a_line_longer_than_one_piece():
    weights = np.random.default_rng(0).normal(size=60_000)
    assert read(f"{len(weights)} 1\n{' '.join(map(str, weights))}").layers[0].weights.tolist() == [weights.tolist()]


def test_a_fault_far_along_a_line_has_its_column():
    with pytest.raises(NnspecError) as caught:
        read("600001 1\n" + "1 " * 600_000 + "oops\n")
    found = caught.value.diagnostics[0]
    text, marks = found.excerpt.splitlines()
    assert (found.line, found.column, text[marks.index("^") :]) == (2, 1_200_001, "oops")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"layers": [Layer([[1]], None, "relu")]}, "the activation relu in output"),
        ({"layers": [Layer([[1]], None, ["tanh", "tanh"])]}, "tanh then tanh"),
        ({"layers": [Layer([[1]], None, "tanh", overrides={0: "sine"})]}, "sine"),
        ({"layers": [Layer([[1e308]], None, {"function": "tanh", "sharpness": 10})]}, "too large"),
        ({"layers": [Layer([[1]], [1], "tanh")]}, "(?s)thresholds of 'output'.*--constant-input"),
        ({"inputs": [Input("a", scale=2)], "outputs": [Output("b", offset=1)]}, "`scale` of 'a'; `offset` of 'b'"),
        ({"inputs": [Input("a", points=[(0, 0), (1, 2)])]}, "`points` of 'a'"),
        ({"inputs": [Input("a", clip=(0, None), missing=0)]}, "`missing` of 'a'; `clip` of 'a'"),
        ({"inputs": [Input("a", categories=["x"])]}, "`categories` of 'a'"),
        ({"classes": ["no", "yes"], "cutoff": 0}, "classes"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(changes, words, tmp_path):
    with pytest.raises(NnspecError, match=words):
        nnspec.save(Network([Layer([[1]], None, "tanh")]).replace(**changes), tmp_path / "out.txt")
    assert not list(tmp_path.iterdir())


@QUICK
@given(TOPOLOGIES, st.sampled_from(["tanh", "bipolar_sigmoid"]), st.floats(-4, 4), st.integers(0, 99))
def test_an_export_evaluates_like_its_source(topology, function, sharpness, seed):
    net = random_network(topology, {"function": function, "sharpness": sharpness}, seed)
    net = net.replace(layers=[net.layers[0].replace(overrides={0: "tanh"}), *net.layers[1:]])
    text = puzzle.write(with_constant_input(net), "").data.decode()
    row = np.random.default_rng(seed).normal(size=topology[0])
    assert solve(text, [*row, 1]) == pytest.approx(net(row), abs=1e-12)


@QUICK
@given(
    TOPOLOGIES,
    st.lists(st.sampled_from([n for n, f in FUNCTIONS.items() if not f.layer_wide and n not in ("piecewise", "exp")])),
    st.sampled_from(["float64", "float32"]),
)
def test_a_constant_input_changes_no_result(topology, functions, precision):
    net = random_network(topology, (*functions, "mean", "sigmoid", "relu", "tanh"), precision=precision)
    twin = with_constant_input(net)
    rows = np.random.default_rng(0).normal(size=(5, topology[0]))
    assert not any(layer.thresholds.any() for layer in twin.layers)
    np.testing.assert_allclose(twin(np.column_stack([rows, np.ones(5)])), net(rows), atol=1e-12)


def test_constant_input_on_the_command_line(tmp_path):
    net = random_network((2, 3, 1), inputs=[Input("a"), Input("Constant")], examples=[Example((0.5, 2.0))])
    nnspec.save(net, tmp_path / "a.nn.yaml")
    assert run("convert", tmp_path / "a.nn.yaml", tmp_path / "a.txt").exit_code == 1
    assert run("convert", tmp_path / "a.nn.yaml", tmp_path / "a.txt", "--constant-input").exit_code == 0
    lines = (tmp_path / "a.txt").read_text().splitlines()
    assert (lines[0], lines[4], lines[-1]) == ("3 4 1", "0 0 40", "0.5 2 1")
    assert [column.name for column in with_constant_input(net).inputs] == ["a", "Constant", "constant2"]


def test_the_constant_goes_only_as_far_as_the_thresholds():
    first, second = random_network((2, 3, 2), ("softmax", "tanh")).layers
    assert with_constant_input(Network([first, second.replace(thresholds=None)])).topology == (3, 3, 2)
    with pytest.raises(NnspecError, match=r"hidden1.*softmax"):
        with_constant_input(Network([first, second]))
