import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_network

import nnspec
from nnspec import Input, NnspecError, Output
from nnspec.files import Source
from nnspec.formats import nnet

COUNTS = "// A comment\n2,2,1,2,\n2,2,1,\n0,\n"
SCALING = "-1,0,\n1,5,\n0.5,1,3,\n2,4,10,\n"
BODY = "1,-2,\n3,0.5,\n0.1,\n-0.2,\n2,-1,\n0.25,\n"
TEXT = COUNTS + SCALING + BODY


def read(text):
    return nnet.read(Source(text if isinstance(text, bytes) else text.encode(), "model.nnet"))


def evaluate(text, row):
    """The format as Stanford's C++ evaluator has it, sharing no code with nnspec. Every line must end in a comma."""
    lines = [np.array(line.split(",")[:-1], float) for line in text.splitlines() if not line.startswith("//")]
    counts, sizes, _, minima, maxima, means, ranges, *lines = lines
    assert counts.tolist() == [len(sizes) - 1, sizes[0], sizes[-1], max(sizes)]
    values = (np.clip(row, minima, maxima) - means[:-1]) / ranges[:-1]
    for size in map(int, sizes[1:]):
        sums = np.array(lines[:size]) @ values + np.ravel(lines[size : 2 * size])
        values, lines = np.maximum(sums, 0), lines[2 * size :]
    return sums * ranges[-1] + means[-1]


def test_a_clipped_input_is_normalised_too():
    # (9, -3) is clipped to (1, 0) and scaled to (0.25, -0.25). The hidden values are 0.85 and 0.425.
    net = read(TEXT).network
    assert net([9, -3]) == pytest.approx([(1.7 - 0.425 + 0.25) * 10 + 3])
    assert net.inputs[1] == Input("x2", offset=1, scale=4, clip=(0, 5))


def test_reading_and_writing_changes_no_number():
    assert nnet.write(read(TEXT).network, "").data.decode() == TEXT


def test_comments_are_the_description_both_ways(tmp_path):
    notice = "// A pendulum\n//\n//   Licence: CC BY 4.0, Größe // kept\n"
    net = read(TEXT.replace("// A comment\n", notice).replace("\n", "\r\n")).network
    assert net.description == "A pendulum\n\n  Licence: CC BY 4.0, Größe // kept"
    assert not any("leaves out" in note for note in nnspec.save(net, tmp_path / "out.nnet"))
    assert (tmp_path / "out.nnet").read_text("utf-8").startswith(notice + "2,2,1,2,")


@pytest.mark.parametrize(("description", "again"), [(None, None), ("a\r1,2,\0", "a\n1,2,\\x00")])
def test_a_description_stays_a_comment(description, again):
    net = read(TEXT).network
    assert read(nnet.write(net.replace(description=description), "").data).network == net.replace(description=again)


@pytest.mark.parametrize(("inputs", "noted"), [(400, False), (600, True)])
def test_a_line_too_long_for_stanfords_reader_is_noted(inputs, noted):
    notes = nnet.write(random_network((inputs, 1), "identity"), "").notes
    assert any("crashes Stanford's C++ reader" in note for note in notes) == noted


@pytest.mark.parametrize(
    "dialect",
    [
        TEXT.replace(",\n", "\n"),
        TEXT.replace(",\n", " \r\n\r\n").replace(",", ", "),
        TEXT.replace("// A comment\n", ""),
        TEXT.replace("2,2,1,2,", "2"),
        TEXT.replace("2,2,1,2,", "2,2,1,50,"),
        TEXT.replace("\n0,\n", "\nThis line is unused\n"),
        COUNTS + "-1,0,7,\n1,5,8,\n0.5,1,99,3,\n2,4,99,10,\n" + BODY,
        TEXT.rstrip(),
    ],
)
def test_dialects(dialect):
    assert read(dialect).network.replace(description="A comment") == read(TEXT).network


@pytest.mark.parametrize(
    ("scaling", "clip", "noted"),
    [
        ("0\n0\n0\n0\n", (None, None), True),
        ("0,0,\n0,0,\n0,0,0,\n0,0,0,\n", (None, None), True),
        ("-1,-1,\n1,1,\n0,0,0,\n0,0,0,\n", (-1, 1), True),
        ("-1,-1,\n1,1,\n0,0,\n1,1,\n", (-1, 1), False),
        ("-inf,-Inf,\n1,inf,\n0,0,0,\n1,1,1,\n", (None, 1), False),
    ],
)
def test_lines_that_ask_for_no_scaling(scaling, clip, noted):
    imported = read(COUNTS + scaling + BODY)
    assert (imported.network.inputs[0], imported.network.outputs) == (Input("x1", clip=clip), (Output("y1"),))
    assert bool(imported.notes) == noted


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (TEXT.replace("2,2,1,2,", "3,2,1,2,"), 2, "disagree with the layer sizes on line 3"),
        (TEXT.replace("\n1,5,", "\n1,"), 6, "maxima: expected 2 numbers"),
        (TEXT.replace("0.5,1,3,", "0,5,1,3,"), 7, "means: expected 3 numbers"),
        (COUNTS + "-1,0,\n1,5,\n0.5,1,\n2,4,\n" + BODY, 7, "means: expected 3 numbers"),
        (TEXT.replace("2,4,10", "2,0,10"), 8, "a range is 0"),
        (TEXT.replace("3,0.5", "3,,"), 10, "hidden1.n2: expected 2 numbers"),
        (TEXT.replace("-0.2", "inf"), 12, "the bias of hidden1.n2: 'inf' is not a number"),
        (TEXT + "1,\n", 15, "goes on"),
        (b"\xac\xed\x00\x05", None, "Neuroph"),
        ("1,\n999999999,999999999,\n", None, "past the limit"),
    ],
)
def test_a_fault_is_named_with_its_line(text, line, words):
    with pytest.raises(NnspecError, match=words) as caught:
        read(text)
    assert caught.value.diagnostics[0].line == line


def test_a_file_cut_short_anywhere_is_an_error():
    for length in range(len(TEXT) - 1):
        with pytest.raises(NnspecError):
            read(TEXT[:length])


@pytest.mark.parametrize(
    ("activations", "changes", "words"),
    [
        (("tanh", "identity"), {}, "tanh in hidden1"),
        (("relu", "relu"), {}, "relu in output"),
        (("relu", "identity"), {"classes": ["a", "b"]}, "classes"),
        (("relu", "identity"), {"inputs": [Input("a", missing=0)]}, "`missing` of 'a'"),
        (("relu", "identity"), {"inputs": [Input("a", points=[(0, 0), (1, 2)])]}, "`points` of 'a'"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_by_name(activations, changes, words, tmp_path):
    with pytest.raises(NnspecError, match=words):
        nnspec.save(random_network((1, 2, 2), activations, **changes), tmp_path / "out.nnet")
    assert not list(tmp_path.iterdir())


def test_names_are_listed_as_lost(tmp_path):
    net = random_network((1, 2, 2), ("relu", "identity"), inputs=[Input("speed")])
    assert "nnet cannot hold, and so leaves out: input names" in nnspec.save(net, tmp_path / "out.nnet")
    assert nnspec.load(tmp_path / "out.nnet").inputs == (Input("x1"),)


SCALINGS = st.tuples(st.floats(-5, 5), st.sampled_from([1, 0.25, -3]))
CLIPS = st.tuples(st.sampled_from([None, -1, 0]), st.sampled_from([None, 0, 0.5]))


@settings(max_examples=40)
@given(
    st.lists(st.tuples(SCALINGS, CLIPS), min_size=1, max_size=3),
    st.lists(st.integers(1, 4), max_size=3),
    st.lists(SCALINGS, min_size=1, max_size=3),
    st.floats(-3, 3),
)
def test_an_export_evaluates_like_its_source(inputs, hidden, outputs, sharpness):
    net = random_network(
        (len(inputs), *hidden, len(outputs)),
        tuple({"function": name, "sharpness": sharpness} for name in ["relu"] * len(hidden) + ["identity"]),
        inputs=[Input("", *scaling, clip=clip) for scaling, clip in inputs],
        outputs=[Output("", *scaling) for scaling in outputs],
    )
    text = nnet.write(net, "").data.decode()
    for row in np.random.default_rng(0).normal(size=(5, len(inputs))):
        assert evaluate(text, row) == pytest.approx(net(row), rel=1e-9, abs=1e-9)
        assert read(text).network(row) == pytest.approx(net(row), rel=1e-9, abs=1e-9)
