"""The `show` command and its terminal summary."""

import os
import re

import numpy as np
import pytest
from support import MODELS, ROOT, random_network, run, run_process

import nnspec
from nnspec import Layer, Network
from nnspec.core.columns import Input
from nnspec.review.show.readout import read_out
from nnspec.review.show.summary import summarise

HOUSES = """\
nnspec: 1
name: houses
description: Prices of houses.
topology: [5, 2, 1]
inputs:
  - {name: town, categories: [Århus, "Paris, TX", 7], missing: Århus}
  - {name: age, missing: 20, clip: [0, 100], offset: 40, scale: 10}
  - {name: rooms}
outputs:
  - {name: price, offset: 1000, scale: 100}
layers:
  - activation: relu
    neurons:
      - {weights: [1, 2, 3, -1, 0.5], threshold: 0.25}
      - {weights: [0, 0, 0, 2, 0], threshold: -1, activation: identity}
  - activation: identity
    neurons:
      - {weights: [2, 1]}
"""
SUMMARY = """\
houses: 5-2-1, 15 parameters, float64
  Prices of houses.

layer    neurons  parameters  weights  thresholds  activation
hidden1        2          12  -1 to 3  -1 to 0.25  1 relu, 1 identity
output         1           3  1 to 2   0           identity

input  scaling
town   missing 'Århus', categories 'Århus', 'Paris, TX', 7
age    missing 20, clip 0 to 100, offset 40, scale 10
rooms  none

output  scaling
price   offset 1000, scale 100
"""
VALUES = """
input               given  value
town=Århus      Paris, TX      0
town=Paris, TX  Paris, TX      1
town=7          Paris, TX      0
age               missing     -2
rooms                   3      3

neuron         sum  value
hidden1.n1    5.75   5.75
hidden1.n2      -5     -5
output.price   6.5    6.5

output  result
price   1650
"""


@pytest.fixture
def houses(tmp_path):
    path = tmp_path / "houses.nn.yaml"
    path.write_text(HOUSES, encoding="utf-8")
    return path


def test_summary(houses):
    result = run("show", houses)
    assert (result.exit_code, result.stdout, result.stderr) == (0, SUMMARY, "")


def test_summary_with_input(houses):
    assert run("show", houses, "--input", '"Paris, TX",,3').stdout == SUMMARY + VALUES


@pytest.mark.parametrize(
    ("row", "price"),
    [
        ("Århus,40,0", 1150),
        (" århus , 40 , 0\r\n", 1150),
        (",40,0", 1150),
        ("NaN,4e1,-0", 1150),
        ("7.0,40,0", 1550),
        ("7,,0", 1550),
        ("7,null,2", 1750),
        ("7,nan,2", 1750),
        ("7,900,0", 2100),
    ],
)
def test_input_takes_raw_values_labels_and_missing_cells(houses, row, price):
    assert run("show", houses, "--input", row).stdout.endswith(f"price   {price}\n")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("7,40", "takes 3 inputs, but this has 2 values"),
        ("7;40;1", "give 'town', 'age', 'rooms', with commas"),
        ("", "has 1 value"),
        ("Rome,40,1", "input 'town': 'Rome' is not one of"),
        ("7,old,1", "input 'age': 'old' is not a number"),
        ("7,4_0,1", "'4_0' is not a number"),
        ("7,40,", "input 'rooms': the value is missing"),
        ("7,1e999,1", "not a finite number"),
        ("7,40,1e308", "the output 'price' is inf"),
        ("7,40,1\n7,40,2", "not one line"),
    ],
)
def test_a_bad_input_names_its_cause_and_draws_nothing(houses, row, cause):
    result = run("show", houses, "--input", row, "-o", houses.with_name("a.svg"))
    assert result.exit_code == 1
    assert result.stderr.startswith("--input: error[")
    assert cause in result.stderr
    assert list(houses.parent.iterdir()) == [houses]


@pytest.mark.parametrize(("row", "label"), [("", "yes"), ("-1", "no")])
def test_a_single_input_may_be_empty_or_negative(tmp_path, row, label):
    net = Network([Layer([[1]], None, "sigmoid")], inputs=[Input("a", missing=2)], classes=["no", "yes"])
    nnspec.save(net, tmp_path / "m.yaml")
    shown = run("show", tmp_path / "m.yaml", "--input", row).stdout
    assert "classes: 'no', 'yes' (the second above 0.5)" in shown
    assert shown.endswith(f"class   {label}\n")


def test_a_category_called_null_is_no_missing_cell(tmp_path):
    inputs = [Input("a", categories=("x", "null"), missing="x")]
    nnspec.save(Network([Layer([[1, 2]], None, "identity")], inputs=inputs), tmp_path / "m.yaml")
    assert run("show", tmp_path / "m.yaml", "--input", "null").stdout.endswith("y1      2\n")


def test_any_readable_format_and_standard_input():
    by_suffix = run("show", MODELS / "puzzle.txt")
    assert "2-3-2, 17 parameters" in by_suffix.stdout
    assert run("show", "-", "--from", "puzzle", input=(MODELS / "puzzle.txt").read_bytes()).stdout == by_suffix.stdout


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_picture_never_replaces_the_model(houses, link):
    model = houses.rename(houses.with_name("model.svg"))
    output = model.with_name("link.svg") if link else model
    if link:
        link(model, output)
    result = run("show", model, "--from", "nnspec", "-o", output)
    assert (result.exit_code, model.read_text(encoding="utf-8")) == (2, HOUSES)
    assert "would replace the model" in result.stderr


@pytest.mark.parametrize("name", ["a.png", "other.nn.yaml", "absent/a.svg"])
def test_an_unusable_output_is_refused(houses, name):
    assert run("show", houses, "-o", houses.parent / name).exit_code == 2
    assert list(houses.parent.iterdir()) == [houses]


def test_an_old_picture_is_replaced_unless_the_model_is_broken(houses):
    output = houses.with_name("a.svg")
    output.write_text("old")
    assert run("show", "-", "-o", output, input="nnspec: 1").exit_code == 1
    assert output.read_text() == "old"
    result = run("show", houses, "-o", output)
    assert (result.exit_code, result.stdout) == (0, "")
    assert output.read_bytes() == run("show", houses, "-o", "-").stdout_bytes


@pytest.mark.parametrize("options", [(), ("-o", "-")])
def test_the_bytes_do_not_depend_on_locale_hash_seed_or_folder(houses, options):
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONHASHSEED": "7"}
    options = ("--input", "7,30,2", *options)
    other = run_process("show", houses.name, *options, env=environment, cwd=houses.parent)
    assert "Århus" in other.stdout
    assert other.stdout == run("show", houses, *options).stdout


@pytest.mark.parametrize("name", ["iris", "friction"])
def test_the_pictures_in_the_docs_are_current(name):
    """To renew one: nnspec show models/iris.nn.yaml -o docs/iris.svg"""
    assert run("show", MODELS / f"{name}.nn.yaml", "-o", "-").stdout == (ROOT / f"docs/{name}.svg").read_text("utf-8")


def test_names_cannot_drive_the_terminal():
    word = "a\x1b[2J\r\n\u202e"
    layers = [Layer(np.ones((1, 2)), None, "relu", word, [word]), Layer(np.ones((2, 1)), None, "relu")]
    inputs = [Input(word, categories=(word, "b"))]
    net = Network(layers, inputs=inputs, classes=[word, "b"], name=word, description=word)
    shown = summarise(net, read_out(net, [word]))
    assert shown.replace("\n", "").isprintable()
    assert shown.endswith("class" + " " * 15 + r"a\x1b[2J\r\n\u202e" + "\n")


def test_wide_and_long_names_leave_the_columns_aligned():
    names = ["花びら", "e\u0301", "x" * 100]
    net = random_network((3, 1), inputs=[Input(name, 1) for name in names])
    assert f"input   scaling\n花びら  offset 1, scale 1\ne\u0301       offset 1, scale 1\n{names[2]}  " in summarise(
        net
    )


def test_large_networks_are_abridged():
    shown = summarise(random_network((784, *[50] * 6, 5)))
    assert shown.startswith("784-50x6-5, 52,255 parameters, float64\n")
    assert "inputs: x1, x2, x3, x4, x5, x6, x7, x8 and 776 more\n" in shown


def test_many_activations_in_a_layer_are_counted():
    own = {index: {"function": "elu", "alpha": index + 2} for index in range(6)}
    shown = summarise(Network([Layer(np.ones((9, 1)), None, "tanh", overrides=own)]))
    assert "  3 tanh, 1 elu(alpha=2.0), 1 elu(alpha=3.0), 4 others\n" in shown


def test_sources_and_the_newer_keys():
    layers = [
        Layer(np.ones((3, 3)), None, "relu", "block"),
        Layer(np.ones((3, 2)), None, "identity", sources=["inputs", "block"], wiring="one_to_one"),
    ]
    inputs = [Input("a", range=(1, None), transform="log"), Input("b", categories=[7, 8], unknown=8)]
    shown = summarise(Network(layers, inputs=inputs, classes=["p", "q", "r"], winner="smallest"))
    assert "\noutput  inputs, block (one_to_one)        3" in shown
    assert "a      range 1 to inf, transform log\nb      categories 7, 8, unknown 8\n" in shown
    assert "(the smallest output wins)" in shown


@pytest.fixture
def ranges(tmp_path):
    """Of y = relu(a - 5) + 10 b + 100 for the label q, and of z = 50. The larger wins."""
    inputs = [Input("a", range=(0, 10)), Input("b"), Input("c", categories=["p", "q", "r, s"])]
    hidden = Layer([[1, 0, 0, 0, 0], [0, 10, 0, 100, 0]], [-5, 0], "identity", overrides={0: "relu"})
    net = Network([hidden, Layer([[1, 1], [0, 0]], [0, 50], "identity")], inputs=inputs, classes=["y", "z"])
    nnspec.save(net, tmp_path / "m.nn.yaml")
    return lambda *when: run("show", tmp_path / "m.nn.yaml", "--ranges", *(f"--when={text}" for text in when))


@pytest.mark.parametrize(
    ("when", "low", "high"),
    [
        (["b=1:2"], 10, 125),
        (["B=1", "c=q"], 110, 115),
        (["b=-1:0", "a=7:", "c=r, s"], -8, 5),
        (["b=0", "c=p,q"], 0, 105),
    ],
)
def test_ranges_enclose_what_is_reached(ranges, when, low, high):
    line = re.search(r"^y +(\S+) to (\S+) +(\S+) to (\S+)$", ranges(*when).stdout, re.MULTILINE)
    below, above, least, most = map(float, line.groups())
    assert (least, most) == (low, high)
    assert low - 0.01 < below <= low and high <= above < high + 0.01


def test_ranges_name_classes_constant_neurons_and_open_inputs(ranges):
    shown = ranges("a=:4", "b=0:1", "c=p").stdout
    assert "class  can win\ny      never (proven)\nz      yes\n" in shown
    assert re.search(r"^hidden1.n1 +0$", shown, re.MULTILINE)
    assert "Nothing bounds" not in shown
    assert "Nothing bounds 'b'" in ranges().stdout


@pytest.mark.parametrize("when", ["a", "a=", "a=1:2:3", "a=x:1", "a=nan", "a=5:1", "d=1", "c=p,t"])
def test_a_bad_when(ranges, when):
    result = ranges(when)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("--when: error[usage]")
