"""The table in docs/converting.md says what the formats really do."""

import re

import pytest
from support import ROOT

import nnspec
from nnspec import Example, Input, Layer, Network, NnspecError
from nnspec.formats import FORMATS, WRITABLE
from nnspec.program.functions import FUNCTIONS

SECTION = (ROOT / "docs/converting.md").read_text("utf-8").split("## What each format holds")[1].split("\n## ")[0]
HEADER, _, *CELLS = ([cell.strip() for cell in row.split("|")] for row in re.findall(r"(?m)^\|(.*)\|$", SECTION))
ROWS = {re.search("`(.*)`", cells[0])[1]: dict(zip(HEADER, cells, strict=True)) for cells in CELLS}
FEATURES = {
    "Scaling": {"inputs": [Input(offset=1, scale=2)]},
    "Clip": {"inputs": [Input(clip=(0, 1))]},
    "Missing": {"inputs": [Input(missing=1)]},
    "Categories": {"inputs": [Input(categories=["a"])]},
    "Classes": {"classes": ["a", "b"]},
    "Column names": {"inputs": [Input("a")]},
    "Examples": {"examples": [Example((1.0,))]},
}


def survives(format, folder, activation=None, thresholds=None, **settings):
    layer = Layer([[1.0], [2.0]], thresholds, activation or ("tanh" if format == "puzzle" else "identity"))
    try:
        notes = nnspec.save(Network([layer], **settings), folder / "model", format, force=True)
    except NnspecError as caught:
        assert caught.diagnostics[0].code == "unsupported"
        return False
    return not any("leaves out" in note for note in notes)


def test_the_rows_are_the_formats():
    ways = {(True, True): "both", (True, False): "in", (False, True): "out"}
    assert [(name, row["Suffixes"], row["Way"], row["Extra"].strip("`")) for name, row in ROWS.items()] == [
        (f.name, " ".join(f"`{suffix}`" for suffix in f.suffixes), ways[f.reads, f.writes], f.extra or "")
        for f in FORMATS.values()
    ]


@pytest.mark.parametrize("format", WRITABLE)
def test_a_format_holds_what_its_row_says(format, tmp_path):
    held = {feature: survives(format, tmp_path, **settings) for feature, settings in FEATURES.items()}
    held["Thresholds"] = survives(format, tmp_path, thresholds=[1, 2])
    assert held == {feature: ROWS[format][feature] != "no" for feature in held}


@pytest.mark.parametrize("format", [name for name in WRITABLE if ROWS[name]["Activations"].startswith("all")])
def test_a_format_lacks_only_the_activations_that_its_row_names(format, tmp_path):
    specs = {name: name for name in FUNCTIONS} | {"piecewise": {"function": "piecewise", "points": [(0, 0), (1, 2)]}}
    lacking = {name for name, spec in specs.items() if not survives(format, tmp_path, spec)}
    assert lacking == set(re.findall(r"`(\w+)`", ROWS[format]["Activations"]))
