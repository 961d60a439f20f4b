"""The picture, read back from its SVG."""

import re
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from support import random_graph, random_network

from nnspec import Layer, Network
from nnspec.core.columns import Input, Output
from nnspec.review.show.picture import draw
from nnspec.review.show.picture.svg import NEGATIVE, POSITIVE
from nnspec.review.show.readout import read_out

SIGNS = {POSITIVE: 1, NEGATIVE: -1}


def picture(net, row=None):
    return ElementTree.fromstring(draw(net, None if row is None else read_out(net, row)))


def texts(root):
    return [element.text for element in root.iterfind(".//{*}text")]


def drawing(root):
    """The network, without the heading and the legend."""
    return next(group for group in root.iterfind("{*}g") if group.get("transform"))


def lines(root):
    """Each line's signed width, by the names in the boxes at its ends."""
    boxes = [e for e in drawing(root).iterfind("{*}rect") if e.get("class") == "box"]
    ends = {}
    for box in boxes:
        x, y, width, height = (float(box.get(key)) for key in ("x", "y", "width", "height"))
        name = next(
            e.text
            for e in drawing(root).iterfind("{*}text")
            if x < float(e.get("x")) < x + width and y < float(e.get("y")) < y + height
        )
        ends[x, y + height / 2] = ends[x + width, y + height / 2] = name
    found = {}
    for path in drawing(root).iterfind("{*}path[@stroke]"):
        for x, y, right, down in np.array(re.findall(r"M(\S+) (\S+)l(\S+) ([^M]+)", path.get("d")), float):
            found[ends[x, y], ends[x + right, y + down]] = SIGNS[path.get("stroke")] * float(path.get("stroke-width"))
    return found


def grids(root):
    """Each grid of cells as a matrix of signed opacities, with NaN where there is no cell."""
    found = []
    for group in drawing(root).iterfind("{*}g[@shape-rendering]"):
        cells = {}
        for path in group:
            column = row = 0
            for right, down, length in np.array(re.findall(r"m(\S+) (\d+)h(\d+)", path.get("d")), int):
                column, row = column + right + length, row + down
                shade = SIGNS.get(path.get("stroke"), 0) * float(path.get("stroke-opacity", 0))
                cells.update({(row, c): shade for c in range(column - length, column)})
        matrix = np.full(np.max(list(cells), axis=0) + 1, np.nan)
        matrix[tuple(np.transpose(list(cells)))] = list(cells.values())
        found.append(matrix)
    return found


def single(weights, **settings):
    return Network([Layer(weights, None, "identity")], **settings)


def test_lines_join_the_right_neurons_by_sign_and_size():
    found = lines(picture(single([[3, -1, 0], [1e-9, 2, -3]])))
    assert set(found) == {("x1", "y1"), ("x2", "y1"), ("x1", "y2"), ("x2", "y2"), ("x3", "y2")}
    assert found["x1", "y1"] > found["x2", "y2"] > -found["x2", "y1"] > found["x1", "y2"] > 0
    assert found["x3", "y2"] == -found["x1", "y1"]


def test_a_tiny_network_has_its_numbers_written_out():
    net = Network([Layer([[0.25, -7]], [1.5], "step")], name="gate")
    assert {"gate", "0.25", "-7", "threshold 1.5", "step", "positive", "negative"} <= set(texts(picture(net)))


def test_a_threshold_is_a_dot_by_sign_and_size():
    dots = drawing(picture(Network([Layer(np.ones((3, 3)), [2, 0, -1], "relu")]))).findall("{*}circle")
    assert [dot.get("fill") for dot in dots] == [POSITIVE, NEGATIVE]
    assert float(dots[0].get("r")) > float(dots[1].get("r"))


def test_neurons_with_their_own_activations_say_so():
    layer = Layer(np.ones((3, 3)), None, "tanh", overrides={1: {"function": "elu", "alpha": 2}})
    words = texts(picture(Network([layer])))
    assert words[words.index("y1") :][:6] == ["y1", "tanh", "y2", "elu(alpha=2.0)", "y3", "tanh"]


def test_values_stand_beside_their_names():
    inputs = [Input("colour", categories=("red", "blue")), Input("age", 40, 10, missing=35), Input("size", 1, 2)]
    net = single([[1, 2, 4, 8]], inputs=inputs, outputs=[Output("price", 100, 10)])
    words = texts(picture(net, ["blue", None, 7]))
    beside = {name: words[words.index(name) + 1] for name in ("colour=red", "colour=blue", "age", "size", "price")}
    assert list(beside.values()) == ["0", "1", "missing → -0.5", "7 → 3", "24 → 340"]


def test_the_winning_class_is_named_and_ringed():
    root = picture(single([[1], [3], [2]], classes=["a", "b", "c"]), [1])
    assert "1-3 · 6 parameters · class: b" in texts(root)
    (ring,) = drawing(root).findall("{*}rect[@class='ring']")
    assert ring.get("y") == drawing(root).findall("{*}rect[@class='box']")[2].get("y")


@pytest.mark.parametrize(
    ("shape", "turned"), [((45, 60), False), ((3, 60), False), ((60, 3), True), ((16, 30), True), ((30, 16), False)]
)
def test_a_heat_map_holds_each_weight_in_its_place(shape, turned):
    weights = np.random.default_rng(0).uniform(-2, 2, shape)
    root = picture(single(weights))
    np.testing.assert_allclose(grids(root)[0], (weights.T if turned else weights) / 2, atol=0.1)
    assert f"rows: {'input' if turned else 'output'}" in texts(root)


def test_a_cell_of_many_weights_shows_the_strongest():
    weights = np.full((128, 784), 0.5)
    weights[127, 783] = weights[10, 70] = -1
    root = picture(single(weights))
    assert "cell: strongest of 2 \N{MULTIPLICATION SIGN} 7" in texts(root)
    assert np.argwhere(grids(root)[0] < 0).tolist() == [[5, 10], [63, 111]]


def test_a_wide_layer_shows_its_values_row_by_row():
    row = np.linspace(-1, 1, 45)
    cells = grids(picture(single(np.ones((1, 45))), row.tolist()))[1]
    assert cells.shape == (7, 7)
    np.testing.assert_allclose(cells.ravel(), [*row, *[np.nan] * 4], atol=0.1)


@pytest.mark.parametrize("size", [4, 50])
def test_one_huge_weight_is_marked_and_does_not_bleach_the_rest(size):
    weights = np.ones((size, size))
    weights[1, 2] = -1e9
    root = picture(single(weights))
    assert {"-1e+09", "full colour from ±1", "weights: -1e+09 to 1"} <= set(texts(root))
    assert len(np.unique(np.abs(grids(root)[0] if size > 4 else list(lines(root).values())))) == 1


@pytest.mark.parametrize("size", [3, 50])
@pytest.mark.parametrize("weight", [0.0, 5e-324, -1.7976931348623157e308])
def test_extreme_weights_give_finite_geometry(size, weight):
    text = draw(single(np.full((size, size), weight)))
    assert not re.search(r"\b(nan|inf)\b", text)
    assert f"weights: {weight:.3g}" in text


@pytest.mark.parametrize("size", [1, 50])
def test_a_neuron_may_overflow_on_the_way_to_a_finite_output(size):
    net = Network([Layer(np.ones((size, 1)), None, "exp"), Layer(np.ones((1, size)), None, "tanh")])
    assert "inf" in texts(picture(net, [1000]))


def test_a_deep_network_keeps_its_ends_and_counts_the_rest():
    words = texts(picture(random_network([3] * 1001)))
    titles = [word for word in words if word.startswith("hidden") or word == "output"]
    assert titles == ["hidden1", "hidden2", "hidden3", "hidden998", "hidden999", "output"]
    assert "994 more layers" in words


@pytest.mark.parametrize(
    ("topology", "kilobytes"),
    [
        ((2, 2, 1), 7),
        ((784, 128, 10), 60),
        ((5, *[50] * 6, 5), 90),
        ((1000, 1000, 1), 70),
        ((100_000, 10), 30),
        ((3,) * 1001, 24),
        ((300,) * 11, 160),
    ],
    ids=lambda value: str(value)[:20],
)
def test_pictures_stay_small(topology, kilobytes):
    net = random_network(topology)
    assert len(draw(net, read_out(net, [0.5] * topology[0])).encode()) < kilobytes * 1000


@pytest.mark.parametrize("width", [2, 50])
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("<b>&amp;\"'", "<b>&amp;\"'"),
        ("]]><!--", "]]><!--"),
        ("\0\x1b\n", r"\x00\x1b\n"),
        ("\u202e\uffff", r"\u202e\uffff"),
        ("花びら 🌸", "花びら 🌸"),
    ],
)
def test_names_stay_text(name, shown, width):
    def network(word):
        hidden = Layer(np.ones((width, 2)), None, "relu", word, [word, *[""] * (width - 1)])
        layers = [hidden, Layer(np.ones((2, width)), None, "relu")]
        return Network(layers, inputs=[Input("c", categories=(word, "z"))], classes=[word, "z"], name=word)

    root, plain = (picture(network(word), [word]) for word in (name, "plain"))
    assert [element.tag for element in root.iter()] == [element.tag for element in plain.iter()]
    assert texts(root) == [words.replace("plain", shown) for words in texts(plain)]


@pytest.mark.parametrize("filler", ["W", "花", "\u0301"])
def test_a_long_name_loses_its_middle(filler):
    root = picture(single([[1, 1]], inputs=[Input(f"a{filler * 100_000}{end}") for end in "12"]))
    cut = [words for words in texts(root) if "…" in words]
    assert [(words[0], words[-1]) for words in cut] == [("a", "1"), ("a", "2")]
    assert int(root.get("width")) < 600
    assert len(ElementTree.tostring(root, "utf-8")) < 10_000


def test_text_and_colours_stand_out_in_both_themes():
    def luminance(colour):  # As WCAG 2 defines it.
        c = np.array(list(bytes.fromhex(colour[1:]))) / 255
        return np.where(c <= 0.04045, c / 12.92, ((c + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722] + 0.05

    light, dark = picture(single([[1]])).find("{*}style").text.split("@media(prefers-color-scheme:dark)")
    for theme in (light, dark):
        fills = dict(re.findall(r"(\w+)\{fill:(#\w+)", theme))
        for colour, least in ((fills["text"], 7), (fills["muted"], 4.5), (POSITIVE, 3), (NEGATIVE, 3)):
            low, high = sorted((luminance(colour), luminance(fills["page"])))
            assert high / low >= least


def residual(width, blocks):
    square, sums = np.full((width, width), 0.5), np.tile([1.0, 2.0], (width, 1))
    layers = [Layer(np.ones((width, 2)), None, "relu", "sum0")]
    for n in range(1, blocks + 1):
        added = Layer(sums, None, "identity", f"sum{n}", sources=[f"sum{n - 1}", f"block{n}"], wiring="one_to_one")
        layers += [Layer(square, None, "tanh", f"block{n}"), added]
    return Network(layers)


def arrows(root):
    """The headings under each arrow's two ends."""
    titles = {float(e.get("x")): e.text for e in drawing(root).iterfind("{*}text[@class='bold']")}
    paths = [re.match(r"M(\S+) .*H([\d.]+)q", e.get("d")) for e in drawing(root).iterfind("{*}path[@class='ring']")]
    near = [[[t for at, t in titles.items() if abs(at - float(x)) < 20] for x in p.groups()] for p in paths if p]
    return [tuple(found[0] if found else None for found in ends) for ends in near]


def test_a_residual_block_has_an_arrow_a_plus_and_parallel_lines():
    root = picture(residual(2, 1))
    assert arrows(root) == [("sum0", "sum1")]
    assert len(drawing(root).findall("{*}circle[@class='sum']")) == 1
    assert [pair for pair in lines(root) if pair[1].startswith("y")] == [("n1", "y1"), ("n2", "y2")]
    assert "one to one" in texts(root)


def test_arrows_of_layers_that_are_left_out_end_at_the_gap():
    found = arrows(picture(residual(64, 40), [1, 1]))
    assert found == list(pairwise(["sum0", "sum1", "sum2", None, "sum38", "sum39", "sum40"]))


def test_a_branch_has_no_lines_from_a_neighbour_that_it_does_not_read():
    left, right = (
        Layer([[1]], None, "relu", "left", ["l"]),
        Layer([[-2]], None, "relu", "right", ["r"], sources=["inputs"]),
    )
    root = picture(Network([left, right, Layer([[3, -4]], None, "identity", sources=["left", "right"])]))
    assert {pair: width > 0 for pair, width in lines(root).items()} == {("x1", "l"): True, ("r", "y1"): False}
    assert arrows(root) == [("input", "right"), ("left", "output")]
    assert {"inputs: -2", "left: 3", "-4"} <= set(texts(root))


@pytest.mark.parametrize("seed", range(15))
def test_any_graph_is_drawn(seed):
    net, draw_cells = random_graph(seed, ["tanh", "relu", "layer_norm"])
    root = picture(net, list(net.reader.raw_row(draw_cells(1)[0])))
    assert {layer.name for layer in net.layers} <= set(texts(root))


@pytest.mark.parametrize("topology", [(2, 3, 2), (3, 4, 3), (4, 5, 3), (5, 5), (1, 12), (12, 2)])
def test_a_small_network_shows_every_number_and_no_two_overlap(topology):
    net = random_network(topology)
    root = picture(net)
    for layer in net.layers:
        assert {f"{weight:.3g}" for weight in layer.weights.ravel()} <= set(texts(root))
        assert {f"threshold {threshold:.3g}" for threshold in layer.thresholds} <= set(texts(root))
    tags = [[float(e.get(k)) for k in ("x", "y", "width", "height")] for e in root.iterfind(".//{*}rect[@class='tag']")]
    for (x, y, w, h), (x2, y2, w2, h2) in combinations(tags, 2):
        assert x + w <= x2 or x2 + w2 <= x or y + h <= y2 or y2 + h2 <= y


@pytest.mark.parametrize("overrides", [{}, {0: "relu"}])
def test_no_functions_name_is_cut(overrides):
    long = [{"function": "bipolar_sigmoid", "sharpness": 1.2345678}, "hard_swish", "gelu_tanh"]
    words = " ".join(texts(picture(Network([Layer(np.ones((2, 2)), None, long, overrides=overrides)]))))
    assert "bipolar_sigmoid (sharpness=1.2345678) then hard_swish then gelu_tanh" in words
