"""No consumer may overlook a key. For each one, two models that differ only there go through all of them."""

import copy
import json

import numpy as np
import pytest
from support import ROOT, run

import nnspec
from nnspec import NnspecError
from nnspec.core.keys import KEYS
from nnspec.formats import FORMATS, WRITABLE

PLACES = {
    "model": (),
    "input": ("inputs", 0),
    "output": ("outputs", 0),
    "layer": ("layers", 1),
    "neuron": ("layers", 0, "neurons", 0),
    "example": ("examples", 0),
    "property": ("properties", 0),
}
CATEGORIES = {"inputs": [{"name": "x1", "categories": ["r", "g"]}]}
CLASSES = {"classes": ["p", "q"], "outputs": [{"name": "y1"}, {"name": "y2"}]}
EXAMPLE = {"examples": [{"input": [0.5, 0.25]}]}
PROPERTY = {"properties": [{"name": "p", "within": {"y1": [-9, 9]}}]}
ONE_OUTPUT = {"topology": [2, 2, 1], "outputs": [{"name": "y1"}], "classes": ["p", "q"], "cutoff": 0.25}

# For each key: the value to set, and what both models need for that.
CHANGES = {
    "model.name": ("other", {}),
    "model.description": ("Words.", {}),
    "model.metadata": ({"run": 7}, {}),
    "model.precision": ("float32", {}),
    "model.inputs": ([{"name": "a"}, {"name": "b"}], {}),
    "model.outputs": ([{"name": "u"}, {"name": "v"}], {}),
    "model.classes": (["p", "q"], {}),
    "model.cutoff": (0.75, ONE_OUTPUT),
    "model.winner": ("smallest", CLASSES),
    "model.tolerance": (0.5, {"examples": [{"input": [0, 0], "output": [0, 0]}]}),
    "model.examples": (EXAMPLE["examples"], {}),
    "model.properties": (PROPERTY["properties"], {}),
    "input.name": ("a", {}),
    "input.missing": (0.5, {}),
    "input.range": ([-1, 2], {}),
    "input.clip": ([-1, 0.5], {}),
    "input.transform": ({"function": "yeo_johnson", "lambda": 0.5}, {}),
    "input.categories": (["r", "b"], CATEGORIES),
    "input.unknown": ("g", CATEGORIES),
    "output.name": ("u", {}),
    "output.transform": ("log", {}),
    **{f"{part}.offset": (0.5, {}) for part in ("input", "output")},
    **{f"{part}.scale": (3, {}) for part in ("input", "output")},
    **{f"{part}.points": ([[0, 0], [0.25, 0.5], [3, 1]], {}) for part in ("input", "output")},
    "layer.name": ("last", {}),
    "layer.sources": (["hidden1", "inputs"], {}),
    "layer.wiring": ("one_to_one", {}),
    "layer.activation": ("softsign", {}),
    "layer.neurons": ([{"weights": [1, 2]}, {"weights": [3, 4]}], {}),
    "neuron.name": ("first", {}),
    "neuron.weights": ([0.5, 4], {}),
    "neuron.threshold": (0.125, {}),
    "neuron.activation": ("softsign", {}),
    "example.input": ([0.5, 1], EXAMPLE),
    "example.output": ("computed", EXAMPLE),
    "property.name": ("q", PROPERTY),
    "property.when": ({"x1": [0, 1]}, PROPERTY),
    "property.within": ({"y1": [-8, 8]}, PROPERTY),
    "property.class": (["p", "q"], CLASSES | {"properties": [{"name": "p", "class": ["p"]}]}),
    "property.rising": ({"y1": ["x2"]}, {"properties": [{"name": "p", "rising": {"y1": ["x1"]}}]}),
    "property.falling": ({"y2": ["x2"]}, {"properties": [{"name": "p", "falling": {"y2": ["x1"]}}]}),
}
WITHOUT_A_VALUE_OF_THEIR_OWN = {"model.nnspec", "model.topology", "model.layers"}
FOREIGN = [name for name in WRITABLE if not FORMATS[name].is_native]


def pair(key, format="nnspec"):
    """Two models that differ in this key alone, and that the format holds but for it."""
    part, name = key.split(".")
    value, needs = CHANGES[key]
    hidden, last = ("relu", "identity") if format == "nnet" else ("tanh", "tanh")
    rows = [[0.5, 0.25], [-0.75, -0.125]][: needs.get("topology", [2])[-1]]
    base = {
        "nnspec": 1,
        "topology": [2, 2, 2],
        "inputs": [{"name": "x1"}, {"name": "x2"}],
        "outputs": [{"name": "y1"}, {"name": "y2"}],
        "layers": [
            {"activation": hidden, "neurons": [{"weights": [0.5, 1.5]}, {"weights": [2, 0.75]}]},
            {"activation": last, "neurons": [{"weights": row} for row in rows]},
        ],
    } | needs
    changed = owner = copy.deepcopy(base)
    for step in PLACES[part]:
        owner = owner[step]
    owner[name] = load(base)(owner["input"]).tolist() if value == "computed" else value
    for neuron in owner["neurons"] if name in ("sources", "wiring") else ():
        neuron["weights"] = [*neuron["weights"], 0.5, -2] if name == "sources" else neuron["weights"][:1]
    return load(base), load(changed)


def load(data):
    return nnspec.loads(json.dumps(data))


def test_every_key_of_the_schema_has_a_case():
    ids = {f"{part}.{key.name}" for part, keys in KEYS.items() for key in keys}
    assert ids == CHANGES.keys() | WITHOUT_A_VALUE_OF_THEIR_OWN
    schema = json.loads((ROOT / "schemas/nnspec-1.schema.json").read_text("utf-8"))
    parts = {"model": schema} | {part: schema["$defs"][part] for part in KEYS if part != "model"}
    assert ids == {f"{part}.{name}" for part, definition in parts.items() for name in definition["properties"]}


@pytest.mark.parametrize("key", CHANGES)
def test_diff_sees_it(key):
    base, changed = pair(key)
    assert base != changed
    assert nnspec.diff(base, changed)
    assert nnspec.diff(changed, base)


@pytest.mark.parametrize("key", CHANGES)
@pytest.mark.parametrize("format", ["nnspec", "json"])
def test_it_survives_fmt(key, format):
    _, changed = pair(key)
    assert nnspec.loads(run("fmt", "-", input=nnspec.dumps(changed, format)).stdout) == changed


@pytest.mark.parametrize("key", CHANGES)
def test_it_survives_a_merge_with_another_edit(key, tmp_path):
    base, changed = pair(key)
    edit = {"name": "edited"} if key == "model.description" else {"description": "Edited."}
    for name, net in {"base": base, "changed": changed, "edited": base.replace(**edit)}.items():
        nnspec.save(net, tmp_path / f"{name}.yaml")
    for sides in (("changed", "edited"), ("edited", "changed")):
        merged = run("merge", *(tmp_path / f"{name}.yaml" for name in ("base", *sides)), "-o", "-")
        assert nnspec.loads(merged.stdout) == changed.replace(**edit)


@pytest.mark.parametrize("key", [key for key in CHANGES if not key.endswith(("puts", "categories", ".name"))])
def test_an_update_takes_it_from_where_the_table_says(key, tmp_path):
    part, name = key.split(".")
    row = next(row for row in KEYS[part] if row.name == name)
    base, changed = pair(key)
    is_kept = row.update == "target" or (row.update == "source if set" and not CHANGES[key][1].get(name))
    for file, source, wanted in (
        (base, changed, base if row.update == "target" else changed),
        (changed, base, changed if is_kept else base),
    ):
        nnspec.save(file, path := tmp_path / "m.yaml", force=True)
        if key == "model.winner" and file is changed:  # With classes, the source would state another rule.
            source = source.replace(classes=())
        nnspec.save(source, path, update=True, source="whole")
        assert nnspec.load(path) == wanted


@pytest.mark.parametrize("key", CHANGES)
@pytest.mark.parametrize("format", FOREIGN)
def test_an_export_carries_it_or_lists_it_or_refuses(key, format, tmp_path):
    path = tmp_path / "model"

    def export(net):
        notes = nnspec.save(net, path, format, force=True)
        return path.read_bytes(), [note for note in notes if "leaves out" in note]

    base, changed = pair(key, format)
    try:
        base_data, base_lost = export(base)
        data, lost = export(changed)
    except NnspecError as caught:
        assert caught.diagnostics[0].code == "unsupported"
        return
    part, name = key.split(".")
    if lost != base_lost or {"example": "examples", "property": "properties"}.get(part, "?") in str(lost):
        assert next(row for row in KEYS[part] if row.name == name).affects != "function"
    else:
        assert data != base_data
    if FORMATS[format].reads:
        rows = [[c.categories[i] if c.categories else 2.5 * i - 0.5 for c in changed.inputs] for i in (0, 1)]
        assert np.allclose(nnspec.load(path, format)(rows), changed(rows), atol=1e-6)
