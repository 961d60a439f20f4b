"""One mistake in a model with wiring, transforms and properties draws one finding, which names the fix."""

import pytest

import nnspec
from nnspec import limits
from nnspec.core.checks import properties, wiring
from nnspec.document.reader import read
from nnspec.document.writer import write_document
from nnspec.files import read_source

MODEL = """\
nnspec: 1
topology: [5, 2, 2, 2]
inputs:
  - name: flow
    range: [1.0, 100.0]
    transform: log
  - name: mode
    categories: [eco, boost]
    unknown: eco
  - name: wet
    categories: [false, true]
classes: [stop, run]
layers:
  - name: stem
    activation: mish
    neurons:
      - weights: [0.1, 0.3, 0.4, 0.5, 0.6]
      - weights: [-0.1, -0.3, 0.4, 0.5, 0.7]
  - name: block
    activation: tanh
    neurons:
      - weights: [0.5, 0.25]
      - weights: [0.75, -0.5]
  - name: sum
    sources: [stem, block]
    wiring: one_to_one
    activation: identity
    neurons:
      - weights: [1.0, 1.0]
      - weights: [1.0, 1.0]
examples:
  - input: [2.0, eco, true]
properties:
  - name: p1
    when: {flow: [2.0, null], wet: true}
    class: stop
  - name: p2
    rising: {run: [flow]}
"""
SOURCES, RANGE, WHEN = "sources: [stem, block]", "range: [1.0, 100.0]", "when: {flow: [2.0, null], wet: true}"
MISTAKES = [
    (SOURCES, "inputs: [stem, block]", 25, "in `sources`"),
    (SOURCES, "sources: [stem]", 29, "no layer reads 'block'"),
    (SOURCES, "", 29, "name the two layers"),
    (SOURCES, "sources: {stem, block}", 25, "`sources: [inputs, hidden1]`"),
    ("wiring: one_to_one", "one_to_one: true", 26, "`wiring: one_to_one`"),
    ("name: block", "name: stem", 19, "two layers are called"),
    (RANGE, "range: [100, 1]", 5, "swap them"),
    (RANGE, "range: [null, -1]", 5, "values above 0"),
    (RANGE, "range: [1 100]", 5, "write 1, 100"),
    (RANGE, "range: [1, None]", 5, "write null"),
    (RANGE, "range: {min: 1, max: 100}", 5, "`range: [0.0, 100.0]`"),
    ("name: flow", "name: [flow]", 4, "must be text"),
    ("transform: log", "transform: {function: lg}", 6, "did you mean 'log'?"),
    ("transform: log", "transform: {box_cox: 0.5}", 6, "{function: box_cox, lambda: 0.5}"),
    ("transform: log", "transform: box_cox\n    lambda: 0.5", 7, "{function: box_cox, lambda: 0.5}"),
    ("transform: log", "transform: log2", 6, "by ln 2"),
    ("transform: log", "transform: exp", 6, "the choices are"),
    ("unknown: eco", "unknown: Eco", 9, "did you mean 'eco'?"),
    ("[false, true]", '["1.00", true]', 11, "matches the same cells"),
    ("[false, true]", "[false, 0]", 11, "matches the same cells"),
    ("[2.0, eco, true]", '[2.0, eco, "true"]', 32, "write true, without quotes"),
    ("[2.0, eco, true]", "[2.0, NA, true]", 32, "not a category"),
    ("[2.0, eco, true]", "[0.0, eco, true]", 32, "values above 0"),
    (WHEN, "when: {flow: >2}", 35, "[low, null]"),
    (WHEN, "when: {flow:[2, 3]}", 35, "a colon needs a space"),
    (WHEN, "when: {flow > 2}", 35, "`when: {INPUT: [low, high]}`"),
    (WHEN, 'when: {wet: "true"}', 35, "write true, without quotes"),
    ("class: stop", "class: stop, run", 36, "square brackets"),
    ("class: stop", "not_class: run", 36, "a property has a `name`"),
    ("class: stop", "class: stop\n    within: {}", 37, "names no output"),
    ("- name: p2", "  name: p2", 37, "put '- ' before it"),
    ("{run: [flow]}", "{flow: run}", 38, "the output comes first"),
]


def findings(text):
    with pytest.raises(nnspec.NnspecError) as refusal:
        nnspec.loads(text)
    return refusal.value.diagnostics


@pytest.mark.parametrize(("right", "wrong", "line", "advice"), MISTAKES)
def test_one_finding_names_the_fix(right, wrong, line, advice):
    [finding] = findings(MODEL.replace(right, wrong))
    assert finding.line == line
    assert advice in f"{finding.message}\n{finding.help}"


def test_an_example_may_hold_a_label_that_unknown_stands_in_for():
    net = nnspec.loads(MODEL.replace("[2.0, eco, true]", "[2.0, turbo, true]"))
    assert nnspec.loads(nnspec.dumps(net)).examples[0].input == (2.0, "turbo", True)
    assert net(net.examples[0].input).tolist() == net([2.0, "eco", True]).tolist()


def test_a_column_may_be_named_like_a_key(tmp_path):
    path = tmp_path / "model.nn.yaml"
    path.write_text(MODEL.replace(WHEN, "when:\n      flow: 2.0  # why\n      wet: true").replace("flow", "name"))
    assert "      name: 2.0  # why\n" in write_document(read(read_source(path)).document())


@pytest.mark.parametrize(("module", "names"), [(wiring, "[stem, block]"), (properties, "[flow]")])
def test_only_the_findings_shown_get_a_guess(monkeypatch, module, names):
    guesses = []
    monkeypatch.setattr(module, "closest", lambda word, known: guesses.append(word))
    findings(MODEL.replace(names, str([f"name{number}" for number in range(200)])))
    assert len(guesses) == limits.DIAGNOSTICS


def test_a_reading_tells_of_a_lost_last_threshold(tmp_path):
    path = tmp_path / "model.nn.yaml"
    path.write_text(MODEL.replace("[1.0, 1.0]\n", "[1.0, 1.0]\n        threshold: 0.5\n", 1))
    assert [(d.code, d.line) for d in read(read_source(path)).cut_short("model")] == [("missing-threshold", 31)]


@pytest.mark.parametrize("argument", [None, 3, {"nnspec": 1}])
def test_loads_takes_only_text(argument):
    with pytest.raises(nnspec.NnspecError, match=r"nnspec\.load"):
        nnspec.loads(argument)


@pytest.mark.parametrize("claim", [{"name": None, "class": "stop"}, {"name": "p", "within": {"run": None}}])
def test_none_is_no_name_and_no_limits(claim):
    with pytest.raises(nnspec.NnspecError):
        nnspec.loads(MODEL).replace(properties=[claim])
