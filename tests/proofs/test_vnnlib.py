import gzip
import random

import pytest
from proofs.building import dense

import nnspec
from nnspec import Input, Network, limits

# Y_0 = X_0 + X_1 and Y_1 = X_0 - X_1. Its ranges must play no part.
NET = Network([dense([[1.0, 1.0], [1.0, -1.0]])], inputs=[Input(range=(0, 0.1))] * 2)
HEAD = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
BOX = "(assert (<= 0 X_0 1))\n(assert (and (>= X_1 0.0) (<= X_1 1e0))) ; The unit square (a comment).\n"


@pytest.fixture
def prove(tmp_path):
    def prove(content, net=NET, **options):
        path = tmp_path / "claim.vnnlib"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (result,) = nnspec.prove(net, path, **options)
        return result

    return prove


@pytest.mark.parametrize(
    ("condition", "row"),
    [
        ("(>= Y_0 2.001)", None),
        ("(>= Y_0 2)", [1, 1]),
        ("(> Y_0 2)", None),
        ("(not (<= Y_0 2))", None),
        ("(not (< Y_0 2))", [1, 1]),
        ("(<= Y_1 (- 1))", [0, 1]),
        ("(and (>= Y_0 1.6) (>= Y_1 0.5))", None),
        ("(or (>= Y_0 3) (>= Y_1 1))", [1, 0]),
        ("(not (or (< Y_0 1) (< Y_1 1)))", [1, 0]),
        ("(>= (+ (* 2 Y_0) (/ Y_1 2) (* Y_1 -1.5) (- 5 4)) 5)", [1, 1]),
        ("(>= (- Y_0 Y_1) 2.1)", None),
        ("(or (and (<= X_0 0.25) (>= Y_0 1.3)) (and (>= X_0 0.5) (<= Y_1 -0.6)))", None),
        ("(or (and (<= X_0 0.25) (>= Y_0 1.3)) (and (>= X_0 0.5) (<= Y_1 -0.5)))", [0.5, 1]),
        ("(and (= X_0 0.25) (>= (* -2 X_1) 0))", [0.25, 0]),
        ("(and (> X_0 1) (>= Y_0 0))", None),
        ("false", None),
    ],
)
def test_a_row_that_meets_the_assertions_refutes(prove, condition, row):
    result = prove(f"{HEAD}{BOX}(assert {condition})\n(check-sat)")
    assert (result.name, result.verdict) == ("claim.vnnlib", "refuted" if row else "proven")
    assert result.inputs == ([row] if row else [])


def test_an_input_without_bounds_is_unbounded(prove):
    assert prove(HEAD + "(assert (>= Y_0 1000))").verdict == "refuted"


def test_windows_files(prove):
    text = f"{HEAD}{BOX}(assert (>= Y_0 3))".replace("\n", "\r\n")
    assert {prove(text.encode(encoding)).verdict for encoding in ("utf-8-sig", "utf-16")} == {"proven"}


def test_many_boxes_are_all_looked_at(prove):
    cases = [f"(and (<= {n} X_0 {n + 1}) (= X_1 0) (>= Y_0 {n + (1 if n == 77 else 2)}))" for n in range(100)]
    text = f"{HEAD}(assert (or {' '.join(cases)}))"
    assert prove(text).inputs == [[78, 0]]
    assert prove(text, timeout=1e-9).verdict == "undecided"


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("", "syntax", 1),
        (HEAD, "syntax", 1),
        (HEAD + "(assert (<= Y_0 1)", "syntax", 5),
        (HEAD + "(assert (<= Y_0 1)))", "syntax", 5),
        (HEAD + "(assert\n(<= Y_0))", "syntax", 6),
        (HEAD + "(assert (<= Y_0 1) (<= Y_1 1))", "syntax", 5),
        (HEAD + "(assert (<= Y_0\n1,5))", "unknown-name", 6),
        (HEAD + "(assert (<= Y_0 nan))", "unknown-name", 5),
        (HEAD + "(assert (<= Y_2 1))", "unknown-name", 5),
        (HEAD + "(assert (<= Y_0 1e999))", "not-finite", 5),
        (HEAD + "(assert (<= X_0 X_1))", "unsupported", 5),
        (HEAD + "(assert (<= X_0 Y_1))", "unsupported", 5),
        (HEAD + "(assert (<= (* Y_0 Y_1) 1))", "unsupported", 5),
        (HEAD + "(assert (<= (/ Y_0 0) 1))", "unsupported", 5),
        (HEAD + "(assert (=> (<= Y_0 1) (<= Y_1 1)))", "unsupported", 5),
        (HEAD + "(declare-const X_2 Real)", "mismatch", 5),
        (HEAD + "(declare-const X_1 Real)", "duplicate-name", 5),
        ("(declare-const X_0 Int)", "unsupported", 1),
        ("(declare-const X_0 Real)(assert (<= X_0 1))", "mismatch", 1),
        ("\n(declare-network f)", "unsupported", 2),
        (HEAD + "(assert " + "(not " * 100_000, "limit", 5),
        (HEAD + "(assert (or (<= Y_0 1) (<= Y_1 1)))\n" * 60, "limit", 20),
        (gzip.compress(HEAD.encode()), "unsupported", 1),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_gets_an_error_with_its_line(prove, text, code, line):
    with pytest.raises(nnspec.NnspecError) as caught:
        prove(text)
    (found,) = caught.value.diagnostics
    assert (found.code, found.line, found.file.endswith("claim.vnnlib")) == (code, line, True)


def test_a_huge_file_is_refused(prove, monkeypatch):
    monkeypatch.setattr(limits, "VNNLIB_BYTES", 100)
    with pytest.raises(nnspec.NnspecError, match="limit"):
        prove(HEAD + BOX)


def test_categories_are_refused(prove):
    with pytest.raises(nnspec.NnspecError, match="categories"):
        prove(HEAD, NET.replace(inputs=[Input(categories=["a", "b"])]))


def damaged(rng):
    text = f"{HEAD}{BOX}(assert (or (and (<= Y_1 Y_0) (> (* 2 Y_0) 3)) (not (= X_0 (- 0.5)))))"
    words = text.replace("(", " ( ").replace(")", " ) ").split(" ")
    odd = [*words, "()", "1e308", "-1e308", "1e-320", "X_" + "9" * 5000, "\0", "٣", "(/ 1 0)", "true", "|a b|", '"']
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(words))
        words[place : place + rng.randint(0, 2)] = rng.choices(odd, k=rng.randint(0, 2))
    return " ".join(words)


def test_damaged_files_give_a_verdict_or_an_error(prove):
    rng, outcomes = random.Random(0), set()
    for _ in range(300):
        try:
            outcomes.add(prove(damaged(rng), timeout=0.01).verdict)
        except nnspec.NnspecError as caught:
            assert caught.diagnostics[0].line
            outcomes.add(caught.diagnostics[0].code)
    assert {"refuted", "syntax", "unsupported"} <= outcomes
