"""JSON Lines, Parquet, .npy and .xlsx as inputs."""

import bz2
import gzip
import io
import json
import lzma
import re
import zipfile
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import run

import nnspec
from nnspec.tables.read.reader import read_cells

FRAME = pd.DataFrame({"id": ["007", "x"], "b": [2, 4], "a": [1.5, -3]})


def npy(array):
    data = io.BytesIO()
    np.save(data, array)
    return data.getvalue()


def xlsx(*rows):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(data)
    return data.getvalue()


def zipped(*contents):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._table0", "x")
        for number, content in enumerate(contents):
            archive.writestr(f"table{number}", content)
    return data.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


SAMPLES = {
    "json": FRAME.to_json(orient="records").encode(),
    "json, indented": FRAME.to_json(orient="records", indent=2).encode("utf-16"),
    "json of arrays": b"[[1.5, 2],\n [-3, 4]]\n",
    "csv": FRAME.to_csv().encode(),
    "jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "jsonl, uneven": b'\xef\xbb\xbf{"a": "1.5", "b": 2, "more": {"a": 9}}\r\n\r\n{"B": 4, "a": -3}',
    "jsonl of arrays": b"[1.5, 2]\n[-3, 4]\n",
    "parquet": FRAME.to_parquet(),
    "parquet of decimals and text": pd.DataFrame({"a": [Decimal("1.5"), Decimal(-3)], "b": ["2", "4"]}).to_parquet(),
    "npy": npy([[1.5, 2], [-3, 4]]),
    "npy by column, big-endian": npy(np.asfortranarray([[1.5, 2], [-3, 4]], ">f4")),
    "npy with names": npy(np.array([("é", 2, 1.5), ("", 4, -3)], [("id", "U2"), ("b", "i2"), ("a", "f8")])),
    "xlsx": xlsx(["Report"], [], [None, "b", "a"], [None, 2, 1.5], [], [None, "4", -3]),
    "xlsx without a header": xlsx([None, 1.5, 2], [None, -3, 4]),
}


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_from_a_file_and_from_standard_input(outputs, models, kind, pack):
    assert outputs(pack(SAMPLES[kind])) == [21.5, 37]
    assert run("eval", models["ab"], input=pack(SAMPLES[kind])).stdout == "y\n21.5\n37.0\n"


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, zstd, zipped])
def test_every_compression(outputs, refusal, models, kind, pack):
    assert outputs(pack(SAMPLES[kind])) == [21.5, 37]
    assert run("eval", models["ab"], input=pack(SAMPLES[kind])).stdout == "y\n21.5\n37.0\n"
    assert "damaged-file" in refusal(pack(SAMPLES[kind])[:-9])


def test_a_zip_archive_of_two_tables_is_not_half_read(refusal):
    assert "holds 'table0', 'table1'" in refusal(zipped("1,2", "3,4"))


@pytest.mark.usefixtures("small_blocks")
def test_a_json_array_streams_whatever_its_strings_hold(evaluate, refusal):
    rows = [{"id": "x" * n + '\\"],{\\', "more": [{}, [n]], "a": n, "b": 2} for n in range(70)]
    result = evaluate(json.dumps(rows), "--keep", "id", "--format", "jsonl")
    assert list(map(json.loads, result.stdout.splitlines())) == [{"id": r["id"], "y": r["a"] + 20} for r in rows]
    assert "row 71, column 'a'" in refusal(json.dumps([*rows, {"a": "x", "b": 2}], indent=1))
    assert "never closes" in refusal(json.dumps(rows)[:-1])
    assert "more JSON follows" in refusal(json.dumps(rows) * 2)


def test_a_folder_of_parquet_parts(models):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number in range(12):
        pd.DataFrame({"b": [0], "a": [number]}).to_parquet(f"parts/part.{number}.parquet")
    assert run("eval", models["ab"], "parts").stdout.split()[1:] == [f"{number}.0" for number in range(12)]
    assert run("eval", models["ab"], "parts/", "-o", "out/").exit_code == 0
    assert len(pd.read_csv("out/parts.csv")) == 12
    assert run("eval", models["ab"], "parts", "-o", "parts/out.parquet").exit_code == 2
    Path("parts/more.csv").write_text("a,b\n1,2\n")
    assert "'more.csv' in this folder is not Parquet" in run("eval", models["ab"], "parts").stderr


def test_a_partitioned_folder_has_the_columns_of_its_paths(models):
    pd.DataFrame({"a": [1, 2], "colour": ["rød", "blue"]}).to_parquet("parts", partition_cols=["colour"])
    assert run("eval", models["colour"], "parts", "--keep", "colour").stdout == "colour,y\nblue,202.0\nrød,101.0\n"


@pytest.mark.parametrize("kind", ["csv", "xlsx", "json", "parquet"])
def test_a_total_row_is_noted_and_is_no_data(evaluate, models, kind):
    def table(label, b):
        frame = pd.DataFrame({"id": ["p", "q", label], "a": [1.5, 3, 4.5], "b": [2, 4, b]})
        written = {"csv": frame.to_csv().encode(), "json": frame.to_json(orient="records").encode()}
        return (written | {"xlsx": xlsx(list(frame), *frame.values.tolist()), "parquet": frame.to_parquet()})[kind]

    assert not evaluate(table("r", 6)).stderr
    assert "is a Total row" in evaluate(table("Grand Total:", 6)).stderr
    notes = []
    assert np.vstack(list(read_cells("in", nnspec.load(models["ab"]), notes=notes))).tolist() == [[1.5, 2], [3, 4]]
    assert "left out" in notes[0]


@pytest.mark.usefixtures("small_blocks")
def test_a_total_row_that_no_model_could_take(outputs, evaluate, refusal):
    rows = "colour,a\n" + "blue,1\n" * 50
    assert outputs(rows + "Total,50\n", model="colour") == [201] * 50 + [None]
    assert "unknown-category" in refusal(rows + "Total,7\n", model="colour")


@pytest.mark.parametrize("kind", ["parquet", "npy", "xlsx"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_cut_short_is_damaged(refusal, kind, pack):
    assert "damaged-file" in refusal(pack(SAMPLES[kind])[:-9])


@pytest.mark.parametrize(("held", "declared"), [(0, 2), (2, 1), (2, 3)])
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_parquet_file_that_miscounts_its_rows(refusal, held, declared, output):
    data = io.BytesIO()
    pl.DataFrame({"a": [1.5, 3], "b": [2, 4]}).head(held).write_parquet(data)
    # The footer has the count, doubled, between the schema's end and the list of row groups.
    before, after = (b"b\x00\x16" + bytes([2 * rows]) + b"\x19" for rows in (held, declared))
    assert f"it declares {declared} row" in refusal(data.getvalue().replace(before, after), "-o", output)


def test_pandas_index_never_stands_in_for_an_input(refusal):
    for content in (pd.DataFrame({"p": [1, 2, 3]}, index=[0, 2, 1]).to_parquet(), "Unnamed: 0,p\n0,1\n", ",p\n0,1\n"):
        assert "missing-column" in refusal(content, model="unnamed")
        assert "index column is not counted" in refusal(content, "--by-position")


def test_an_empty_cell_of_a_sheets_only_column_is_a_missing_value(outputs):
    assert outputs(xlsx(["a"], [1], [None], [3]), model="optional a") == [1, 7, 3]


def test_booleans_and_missing_values_in_every_format(outputs):
    assert outputs("True,FALSE\nfalse, true\n") == [1, 10]
    assert outputs('{"a": true, "b": false}\n{"a": 2, "b": true}\n') == [1, 12]
    assert outputs(xlsx(["a", "b"], [True, False], ["#N/A", True], [2.5, "NA"]), model="optional") == [1, 17, 82.5]
    assert outputs(xlsx(["a", "b"], [1, 2], [None, None], [3, 4]), "--on-error", "empty") == [21, None, 43]


def test_json_with_nulls_and_words_takes_the_quick_route(monkeypatch, outputs):
    assert outputs('{"a": null, "b": 1}\n{"A": 2, "b": null}\n', model="optional") == [17, 82]
    monkeypatch.delattr("nnspec.tables.read.json_rows.JsonTable._line_by_line")
    rows = [{"a": a, "b": 0} for a in (True, None, "NA", 0.1 + 0.2, 1e-300, 10**17 + 16)]
    assert outputs(json.dumps(rows), model="optional") == [1, 7, 7, 0.1 + 0.2, 1e-300, 10**17 + 16]


def test_read_cells(models):
    net = nnspec.load(models["colour"])
    Path("in").write_text("colour,a\nblue,5\n")
    assert np.vstack(list(read_cells("in", net))).tolist() == [[5, 1]]
    Path("in").write_text("colour,a\nblue,x\n")
    with pytest.raises(nnspec.NnspecError, match="in:2"):
        list(read_cells("in", net))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 1, "b": NaN}', "missing-value"),
        ('{"a": 1, "b": null}', "missing-value"),
        ('{"a": 1, "c": 2}', "missing-value"),
        ('{"a": 1, "b": "yes"}', "'yes' is not a number"),
        ('{"a": 1, "b": [2]}', "'[2]' is not a number"),
        ('{"a": 1, "b": 2, "b": 3}', "more than once"),
        ('{"a": 1, "b": 2', "not JSON"),
        ('{"a": 1, "b": "\\ud800"}', "half a character"),
        ('{"a": 1, "b": ' + "[" * 600 + "]" * 600 + "}", "nested too deeply"),
        ("[1, 2]", "mixed"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_json_line(refusal, outputs, line, message):
    text = f'{{"a": 1, "b": 2}}\n{line}\n{{"a": 5, "b": 6}}\n'
    assert refusal(text).startswith("in:2:")
    assert message in refusal(text)
    assert outputs(text, "--on-error", "empty") == [21, None, 65]


@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_kept_json_values_stay_as_written(evaluate, between):
    text = between.join(f'{{"id": {value}, "a": 1, "b": 2}}' for value in ('"007"', "1.50", '"x\\"y"'))
    assert evaluate(text, "--keep", "id").stdout == 'id,y\n007,21.0\n1.50,21.0\n"x""y",21.0\n'
    assert evaluate(text, "--keep", "id", "--format", "jsonl").stdout.splitlines() == [
        '{"id":"007","y":21.0}',
        '{"id":1.50,"y":21.0}',
        '{"id":"x\\"y","y":21.0}',
    ]


def test_formats_without_lines_name_the_row(refusal):
    assert "row 2, column 'b': the value is missing" in refusal(
        pd.DataFrame({"a": [1, 2], "b": [1, None]}).to_parquet()
    )
    assert "row 2, column 1 ('a'): inf is not a finite number" in refusal(npy([[1, 2], [np.inf, 2]]))


@pytest.mark.parametrize("kind", ["parquet", "npy", "npy by column", "xlsx"])
def test_rows_keep_their_order_and_numbers_across_batches(monkeypatch, outputs, refusal, kind):
    monkeypatch.setattr("nnspec.tables.read.table.BATCH_CELLS", 1)
    pack = {
        "parquet": lambda rows: pd.DataFrame(rows, columns=["a", "b"]).to_parquet(row_group_size=70),
        "npy": npy,
        "npy by column": lambda rows: npy(np.asfortranarray(rows)),
        "xlsx": lambda rows: xlsx(*rows),
    }[kind]
    rows = [[number, 2.0] for number in range(300)]
    assert outputs(pack(rows)) == list(range(20, 320))
    assert re.match(r"in(:|: .* row )301\b", refusal(pack([*rows, [1, np.nan]])))


def test_a_name_is_never_taken_for_a_pattern(evaluate):
    data = pd.DataFrame({"a": [1], "b": [2], "^x.*$": ["p"], "*": ["q"]}).to_parquet()
    assert evaluate(data, "--keep", "^x.*$", "--keep", "*").stdout == "^x.*$,*,y\np,q,21.0\n"


def test_a_kept_date_that_has_no_spelling(refusal):
    data = io.BytesIO()
    pl.DataFrame({"a": [1], "b": [2], "day": pl.Series([2**31 - 1]).cast(pl.Date)}).write_parquet(data)
    assert "cannot be written as csv" in refusal(data.getvalue(), "--keep", "day")


def test_the_sheet_that_names_the_inputs_is_read(outputs):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["About this export"])
    for state, a in (("hidden", 5), ("visible", 1)):
        sheet = book.create_sheet()
        sheet.sheet_state = state
        sheet.append(["a", "b"]), sheet.append([a, 2])
    book.save(data)
    assert outputs(data.getvalue()) == [21]


def test_a_date_is_no_number(refusal):
    assert "holds Date values" in refusal(pd.DataFrame({"a": [date(2020, 1, 2)], "b": [1]}).to_parquet())
    assert "'2020-01-02" in refusal(xlsx(["a", "b"], [date(2020, 1, 2), 1]))


def test_shapes_and_types_of_arrays(outputs, refusal):
    assert outputs(npy([1, 2])) == [21]
    assert outputs(npy([1, 2]), model="single") == [1, 2]
    assert outputs(npy(np.empty((0, 2)))) == []
    assert "shape (1, 2, 2)" in refusal(npy(np.ones((1, 2, 2))))
    assert "object" in refusal(npy(np.array([[1, None]])))
    assert "complex" in refusal(npy([[1j, 2]]))


def test_a_sheets_numbers_keep_their_digits(outputs):
    assert outputs(xlsx(["a"], [0.123456789012345], [1e-20]), model="a") == [0.123456789012345, 1e-20]
    assert outputs(xlsx(["a"], [1.234], ["1.234"], ["1,5"]), "--decimal", ",", model="a") == [1.234, 1234, 1.5]


def test_a_sheets_errors_and_uncomputed_formulas_are_not_missing_values(refusal):
    message = refusal(xlsx([], ["a", "b"], [1, 2], [1, "#DIV/0!"]), model="optional")
    assert message.startswith("in:4: error[bad-value]: column 'b': '#DIV/0!'")
    assert "never computed" in refusal(xlsx(["a", "b"], [1, "=1+1"]), model="optional")


def test_parts_without_a_value_in_a_kept_column(models):
    Path("parts").mkdir()
    for number, name in enumerate([None, "x", None]):
        pl.DataFrame({"a": [1], "b": [number], "name": [name]}).write_parquet(f"parts/{number}.parquet")
    assert run("eval", models["ab"], "parts", "--keep", "name", "-o", "out.parquet").exit_code == 0
    assert pl.read_parquet("out.parquet").rows() == [(None, 1), ("x", 11), (None, 21)]


def test_json_with_keys_left_out_takes_the_quick_route(outputs, monkeypatch):
    rows = '{"a":1,"b":2}\n{"b":3}\n{"a":4}\n'
    assert outputs(rows + '{"a":5,"a":6}\n', "--on-error", "empty", model="optional") == [21, 37, 84, None]
    monkeypatch.delattr("nnspec.tables.read.json_rows.JsonTable._line_by_line")
    assert outputs(rows, model="optional") == [21, 37, 84]
