"""Holds nnspec to the cases, the cases to the reference, and both to the lists of codes, keys and functions."""

import json
import re
from pathlib import Path
from typing import get_args

import jsonschema
import pytest
from conformance import reference
from support import ROOT, run

import nnspec
from nnspec import codes

HERE = Path(__file__).parent
SCHEMA = json.loads((ROOT / "schemas/nnspec-1.schema.json").read_bytes())
FREE_KEYS = ("metadata", "when", "within", "rising", "falling")  # The user chooses the keys inside these.


def cases(tree):
    return sorted(path for path in (HERE / tree).rglob("*.*") if not path.name.endswith(".expect.json"))


def each(paths):
    return pytest.mark.parametrize("case", paths, ids=lambda path: path.relative_to(HERE).as_posix())


def expected(case):
    return json.loads(case.with_suffix(".expect.json").read_bytes())


def outcome(net, row):
    try:
        output = pytest.approx(net(row).tolist(), rel=1e-12, abs=1e-12)
    except nnspec.NnspecError as refusal:
        return {"input": row, "error": refusal.diagnostics[0].code}
    return {"input": row, "output": output, **({"class": net.classify(row)} if net.classes else {})}


def assert_batches_agree(net, rows):
    """A batch may take another route than a row, and a label keeps its type: Python takes True for 1."""
    for row in rows:
        assert net([row["input"]] * 37).tolist() == [pytest.approx(row["output"], rel=1e-12, abs=1e-12)] * 37
        assert not net.classes or type(net.classify(row["input"])) is type(row["class"])


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*(keys_in(item) for key, item in value.items() if key not in FREE_KEYS))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def keys_defined(schema):
    if isinstance(schema, dict):
        named = schema.get("properties", {})
        inner = [*named.values(), *(value for key, value in schema.items() if key != "properties")]
        return set(named).union(*map(keys_defined, inner))
    return set().union(*map(keys_defined, schema)) if isinstance(schema, list) else set()


VALID, INVALID = cases("valid"), cases("invalid")


@each(VALID + INVALID)
def test_findings(case):
    result = run("validate", "--format", "json", case)
    found = [{key: item[key] for key in ("severity", "code", "path", "line")} for item in json.loads(result.stdout)]
    assert found == expected(case)["findings"]
    assert result.exit_code == (case in INVALID)


@each(INVALID)
def test_an_invalid_file_does_not_load(case):
    with pytest.raises(nnspec.NnspecError) as refusal:
        nnspec.load(case)
    errors = [finding["code"] for finding in expected(case)["findings"] if finding["severity"] == "error"]
    assert [diagnostic.code for diagnostic in refusal.value.diagnostics] == errors


@each(VALID)
def test_a_valid_file_means_what_is_stored(case):
    net, want = nnspec.load(case), expected(case)
    assert [outcome(net, row["input"]) for row in want["rows"]] == want["rows"]
    assert_batches_agree(net, [row for row in want["rows"] if "output" in row])
    assert [column.name for column in net.inputs] == want["inputs"]
    assert [f"{layer.name}.{name}" for layer in net.layers[:-1] for name in layer.names] == want["hidden"]
    assert [column.name for column in net.outputs] == want["outputs"]
    assert (net.name, net.description) == (want.get("name"), want.get("description"))
    assert (net.metadata or None) == want.get("metadata")
    assert nnspec.loads(nnspec.dumps(net)) == net


@each([case for case in VALID if "examples_pass" in expected(case)])
def test_the_right_examples_fail(case):
    result = run("test", case)
    failed = [number for number, passes in enumerate(expected(case)["examples_pass"], 1) if not passes]
    assert list(map(int, re.findall(r"example-failed\]: example (\d+)", result.stdout))) == failed


@each([case for case in VALID if expected(case).get("properties_hold")])
def test_the_right_properties_are_proven(case):
    verdicts = ["proven" if holds else "refuted" for holds in expected(case)["properties_hold"]]
    assert [result.verdict for result in nnspec.prove(nnspec.load(case))] == verdicts


@each(VALID)
def test_the_reference_gives_what_is_stored(case):
    want, model = expected(case), reference.read(case)
    del want["findings"]
    assert reference.expectations(model, [row["input"] for row in want["rows"]]) == want
    jsonschema.Draft202012Validator(SCHEMA).validate(model)


def test_every_expectation_has_one_model():
    assert sorted(case.with_suffix(".expect.json") for case in VALID + INVALID) == sorted(HERE.rglob("*.expect.json"))


def test_every_model_code_has_a_case():
    covered = {finding["code"] for case in VALID + INVALID for finding in expected(case)["findings"]}
    assert covered == set(get_args(codes.ModelCode))


def test_every_key_and_function_has_a_valid_case():
    models = [reference.read(case) for case in VALID]
    assert keys_in(models) == keys_defined(SCHEMA)
    activations = [layer["activation"] for model in models for layer in model["layers"]]
    functions = {item["function"] for activation in activations for item in reference.chain(activation)}
    assert functions == set(SCHEMA["$defs"]["functionName"]["enum"])


def test_every_code_has_one_entry_in_the_docs():
    entries = re.findall(r"^\| `([a-z0-9-]+)` \|.+\|.+\|$", (ROOT / "docs/diagnostics.md").read_text("utf-8"), re.M)
    assert sorted(entries) == sorted(code for kind in get_args(codes.Code) for code in get_args(kind))
