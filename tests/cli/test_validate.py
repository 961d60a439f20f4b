import json
import os
from pathlib import Path

import pytest
from support import MODELS, run

XOR = (MODELS / "xor.nn.yaml").read_text()


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def validate(text, *options):
    Path("m.nn.yaml").write_text(text, "utf-8")
    return run("validate", "m.nn.yaml", *options)


def test_text_shows_the_place_the_line_and_the_fix():
    result = validate(XOR.replace("[1.0, 1.0]", "[0,5, 0,3]", 1))
    assert result.exit_code == 1
    assert result.stdout == (
        "m.nn.yaml:14:18: error[weight-count]: hidden1.either has 4 weights, but the layer before has 2 neurons\n"
        " 14 |         weights: [0,5, 0,3]\n"
        "    |                  ^^^^^^^^^^\n"
        "    = help: these look like decimal commas; write [0.5, 0.3]\n"
    )


def test_three_mistakes_are_three_errors_each_with_a_fix():
    text = XOR.replace("weights: [1.0, 1.0]", "weigths: [1.0, \N{MINUS SIGN}2]", 1).replace("step", "tahn", 1)
    found = json.loads(validate(text, "--format", "json").stdout)
    assert [(d["line"], d["column"], d["code"]) for d in found] == [
        (10, 17, "unknown-function"),
        (14, 9, "unknown-key"),
        (14, 24, "not-a-number"),
    ]
    assert all(fix in d["help"] for fix, d in zip(["'tanh'", "'weights'", "-2"], found, strict=True))
    assert list(found[0]) == ["file", "line", "column", "severity", "code", "path", "message", "help"]


def test_a_repeated_key_shows_both_lines():
    shown = validate(XOR.replace("threshold: -1.5", "threshold: -1.5\n        threshold: 7")).stdout
    assert "hidden1.both has the key 'threshold' twice" in shown
    assert " 18 |         threshold: -1.5\n" in shown
    assert " 19 |         threshold: 7\n" in shown


def test_a_long_line_is_cut_around_the_fault():
    _, line, marker, *_ = validate(XOR.replace("[1.0, 1.0]", f"[{'1.0, ' * 500}oops{', 1.0' * 500}]", 1)).stdout.split(
        "\n"
    )[4:]
    assert len(line) < 120
    assert line[marker.index("^") :].startswith("oops")


def test_warnings_fail_only_under_strict():
    text = XOR.replace("threshold: -1.5", "threshold: 1.5")
    assert (validate(text).exit_code, validate(text, "--strict").exit_code) == (0, 1)
    assert "warning[step-threshold]" in validate(text).stdout


def test_names_stay_text_in_annotations_and_on_the_terminal():
    text = XOR.replace("name: either", r'name: "a\n::error::%\e[31m"').replace("[1.0, 1.0]", "[1.0]", 1)
    [annotation] = validate(text, "--format", "github").stdout.splitlines()
    assert annotation.startswith("::error file=m.nn.yaml,line=14,col=18,title=weight-count::hidden1.a%0A::error::%25")
    assert "\\x1b[31m" in annotation
    assert "hidden1.a\\n::error::%\\x1b[31m has 1 weight" in validate(text).stdout


def test_every_file_below_a_folder_is_checked_also_after_a_missing_one(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("deep/b.nn.yaml", "a.nn.yaml", "other.yaml"):
        (tmp_path / name).write_text("nnspec: 2")
    result = run("validate", "absent.yaml", ".", "--format", "json")
    assert [d["file"] for d in json.loads(result.stdout)] == ["a.nn.yaml", "deep/b.nn.yaml"]
    assert result.exit_code == 2


def test_a_linked_folder_is_checked_once(tmp_path):
    for folder in ("models", "elsewhere"):
        (tmp_path / folder).mkdir()
    Path("elsewhere/m.nn.yaml").write_text("nnspec: 2")
    Path("models/link").symlink_to("../elsewhere")
    Path("elsewhere/loop").symlink_to("../models")
    found = json.loads(run("validate", "models", "--format", "json").stdout)
    assert [diagnostic["file"] for diagnostic in found] == ["models/link/m.nn.yaml"]


def test_a_folder_that_cannot_be_read_is_an_error(monkeypatch):
    def scandir(path, real=os.scandir):  # Permissions would not stop root.
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    Path("locked").mkdir()
    Path("m.nn.yaml").write_text(XOR)
    monkeypatch.setattr(os, "scandir", scandir)
    result = run("validate", ".")
    assert (result.exit_code, "locked: error[file-access]" in result.stderr) == (2, True)


@pytest.mark.parametrize("command", ["validate", "show"])
@pytest.mark.parametrize(
    ("name", "content", "way_in"),
    [
        ("m.pt", "", "from_torch"),
        ("m.pkl", "", "from_sklearn"),
        ("m.tflite", "", "Keras"),
        ("m.json", '{"in_shape": [null, 1], "layers": [{"type": "dense"}]}', "RTNeural"),
        ("m.json", '{"defaults": {}, "inputs": [], "layers": [{"architecture": "dense", "bias": []}]}', "lwtnn"),
        ("-", "2 1\r\n0.5 0.25\r\n", "--from puzzle"),
    ],
)
def test_a_model_of_another_kind_gets_one_message_with_the_way_in(command, name, content, way_in):
    Path(name).write_text(content)
    result = run(command, name, input=content)
    assert (result.output.count("error["), way_in in result.output) == (1, True)


def test_the_marker_stands_under_the_fault_after_wide_characters():
    _, line, marker, *_ = validate(XOR.replace("name: xor", "metadata: {名前: 1, 名前: 2}")).stdout.split("\n")
    assert marker.index("^") in (line.index("名"), line.rindex("名") + 2)
    assert marker.count("^") == 4
