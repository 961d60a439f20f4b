import gzip
import json
import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import MODELS, run

import nnspec
from nnspec import Layer, Network

TABLE = "id,a,b\n007,0.1,0.02\n1.50,1,4\n"
WANT = {"id": ["007", "1.50"], "y": [pytest.approx(0.3, abs=1e-16), 41], "class": ["low", "=high"]}
PUZZLE_ANSWER = [-0.8949073, 0.8949073, -0.41585997, -0.41585997, 0.8152177, -0.8152177]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("out.csv.gz", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("out.tsv", lambda path: pd.read_csv(path, sep="\t", dtype={"id": str})),
        ("out.jsonl", lambda path: pd.DataFrame(map(json.loads, Path(path).read_text().splitlines()))),
        ("out.PARQUET", pd.read_parquet),
    ],
)
def test_the_suffix_chooses_the_format(evaluate, name, read):
    assert evaluate(TABLE, "--keep", "id", "--verbatim", "-o", name, model="classes").exit_code == 0
    assert read(name).to_dict("list") == WANT
    assert sorted(path.name for path in Path().iterdir()) == ["in", name]


def test_numbers_come_back_bit_for_bit(outputs):
    values = [0.30000000000000004, 5e-324, 1.7976931348623157e308, 1e-7]
    assert outputs("\n".join(map(repr, values)), model="single") == values


def test_npy_has_a_row_for_each_row(evaluate):
    evaluate("a,b\n1,2\nx,4\n5,6\n", "-o", "out.npy", "--on-error", "empty", model="classes")
    np.testing.assert_array_equal(np.load("out.npy"), [[21], [np.nan], [65]])


def test_a_table_without_rows_gives_a_result_without_rows(evaluate):
    assert evaluate("id,a,b\n", "--keep", "id", model="classes").stdout == "id,y,class\n"
    evaluate("a,b", "-o", "out.parquet")
    assert pd.read_parquet("out.parquet").to_dict("list") == {"y": []}


@pytest.mark.parametrize("empty", ["", "\n \n"])
def test_standard_input_may_not_be_empty(models, empty):
    result = run("eval", models["ab"], input=empty)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "<stdin>: error[no-rows]" in result.stderr


def test_a_puzzle_file_prints_its_answer():
    Path("cases").write_bytes((MODELS / "puzzle.txt").read_bytes())
    for args in ([MODELS / "puzzle.txt"], ["cases", "--from", "puzzle"]):
        (line,) = run("eval", *args).stdout.splitlines()
        assert [float(word) for word in line.split(" ")] == pytest.approx(PUZZLE_ANSWER, abs=1e-7)


@pytest.mark.usefixtures("small_blocks")
def test_the_puzzle_format_is_one_line_of_plain_decimals(evaluate):
    result = evaluate("1e-7\n1e22\n" * 30, "--format", "puzzle", model="single")
    assert result.stdout == " ".join(["0.0000001 10000000000000000000000"] * 30) + "\n"


def test_trace_of_the_examples():
    header, first, *_ = run("eval", MODELS / "puzzle.nn.yaml", "--examples", "--trace", "--keep", "x1").stdout.split()
    assert header == "x1,y1,y2,hidden1.n1,hidden1.n2,hidden1.n3"
    want = [-1, *PUZZLE_ANSWER[:2], math.tanh(-2), 0, math.tanh(2)]
    assert [float(cell) for cell in first.split(",")] == pytest.approx(want, abs=1e-7)


def test_three_rows_of_two_outputs_stay_three_by_two():
    nnspec.save(Network([Layer([[1], [2]], [0, 0], "identity")], classes=[7, 8]), "m.nn.yaml")
    result = run("eval", "m.nn.yaml", "--format", "jsonl", input="1\n2\n-3\n")
    assert [list(json.loads(line).values()) for line in result.stdout.split()] == [[1, 2, 8], [2, 4, 8], [-3, -6, 7]]


def test_an_input_can_be_kept_as_written(evaluate):
    assert evaluate("a;b\n01,50;2\n", "--keep", "a").stdout == 'a,y\n"01,50",21.5\n'


def test_a_kept_cell_may_start_like_a_file(evaluate):
    for cell in ("\ufeffx", "x^2"):
        assert evaluate(f"id,a,b\n{cell},1,2\n", "--keep", "id").stdout == f"id,y\n{cell},21.0\n"


def test_formulas_get_an_apostrophe_and_signed_numbers_do_not(evaluate):
    risky, harmless = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =x", "\tx"], ["-5", "+1.5e-3", "-", "+", "-.5", "a=b", ""]
    text = "=id,a,b\n" + "".join(f"{cell},1,2\n" for cell in risky + harmless)
    result = evaluate(text, "--keep", "=id")
    first_cells = [line.split(",")[0] for line in result.stdout.splitlines()]
    assert first_cells == ["'=id", *(f"'{cell}" for cell in risky), *harmless]
    assert "7 cells" in result.stderr
    assert "'" not in evaluate(text, "--keep", "=id", "--verbatim").output
    assert evaluate("a,b\n1,4\n", model="classes").stdout == "y,class\n41.0,'=high\n"


def test_clashing_and_unknown_kept_columns(refusal):
    assert "2 columns called 'y'" in refusal("a,b,y\n1,2,3\n", "--keep", "y")
    assert "did you mean 'name'" in refusal("a,b,name\n1,2,3\n", "--keep", "naem")


def test_several_inputs_go_into_one_output_or_a_folder(models):
    Path("one.csv").write_text("a,b\n1,2\n")
    Path("two.tsv.gz").write_bytes(gzip.compress(b"b\ta\n4\t3\n"))
    Path("bad.csv").write_text("a,b\n1,x\n")
    assert run("eval", models["ab"], "one.csv", "two.tsv.gz").stdout == "y\n21.0\n43.0\n"
    result = run("eval", models["ab"], "one.csv", "bad.csv", "two.tsv.gz", "-o", "out/")
    assert result.exit_code == 1
    assert "bad.csv:2:" in result.stderr
    assert {p.name: p.read_text() for p in Path("out").iterdir()} == {"one.csv": "y\n21.0\n", "two.csv": "y\n43.0\n"}


@pytest.mark.parametrize(
    "args",
    [
        ["in.csv", "-o", "in.csv"],
        ["in.csv", "-o", "link.csv"],
        ["in.csv", "-o", "."],
        ["in.csv", "-o", "new/../"],
        ["in.csv", "-o", "m.nn.yaml", "--format", "csv"],
        ["in.csv", "in.tsv", "-o", "out/"],
        ["in.csv", "-o", "out.xlsx"],
        ["in.csv", "-o", "out.npy", "--keep", "a"],
        ["in.csv", "--format", "puzzle", "--trace"],
        ["in.csv", "--examples"],
        ["in.csv", "--dask", "local"],
        ["in.csv", "--separator", "ab"],
        ["in.csv", "absent.csv"],
        ["-", "-"],
    ],
    ids=" ".join,
)
def test_usage_errors_touch_nothing(models, args):
    Path("m.nn.yaml").write_bytes(models["ab"].read_bytes())
    for name in ("in.csv", "in.tsv"):
        Path(name).write_text("a,b\n1,2\n")
    os.link("in.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run("eval", "m.nn.yaml", *args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
