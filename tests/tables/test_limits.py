import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pytest

from nnspec import limits


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", ["a,b,note\n1,2,x\n1,2,{}\n", '{{"a":1,"b":2}}\n\n{{"a":1,"b":2,"c":"{}"}}\n'])
def test_the_length_of_a_line(monkeypatch, outputs, refusal, form):
    text = form.format("x" * 1000)
    monkeypatch.setattr(limits, "TABLE_LINE_BYTES", len(text.splitlines()[-1]))
    assert outputs(text) == [21, 21]
    assert refusal(form.format("x" * 1001)).startswith("in:3: error[limit]")


@pytest.mark.usefixtures("small_blocks")
def test_an_open_quote_ends_at_the_limit(monkeypatch, refusal):
    monkeypatch.setattr(limits, "TABLE_LINE_BYTES", 1000)
    message = refusal('a,b,note\n1,2,x\n1,2,"x\n' + "1,2,x\n" * 1000)
    assert message.startswith("in:3: error[limit]")
    assert "closing quote" in message


def test_the_values_on_a_json_line(monkeypatch, outputs, refusal):
    monkeypatch.setattr("nnspec.tables.read.json_rows._MOST_VALUES", 3)
    assert outputs('{"a":1,"b":2,"c":[1,2]}') == [21]
    assert "error[limit]" in refusal('{"a":1,"b":2,"c":[1,2,3]}')


def test_the_number_of_columns(monkeypatch, outputs, refusal):
    monkeypatch.setattr(limits, "TABLE_COLUMNS", 3)
    assert outputs("a,b,c\n1,2,3\n") == [21]
    assert "limit of 3 columns" in refusal("a,b,c,d\n1,2,3,4\n")


def test_gzip_is_refused_only_when_both_large_and_dense(monkeypatch, outputs, refusal):
    dense = b"1,2\n" + b"\n" * 200_000
    monkeypatch.setattr(limits, "FILE_BYTES", len(dense))
    assert outputs(gzip.compress(dense)) == [21]
    assert "error[limit]" in refusal(gzip.compress(dense + b"\n"))
    assert outputs(gzip.compress(dense + b"\n", compresslevel=0)) == [21]


@pytest.mark.parametrize("shape", [(10**15, 2), (2, 10**15), (-1, 2), (0, 0)])
def test_nothing_is_allocated_from_an_npy_header(refusal, shape):
    data = io.BytesIO()
    np.lib.format.write_array_header_1_0(data, {"descr": "<f8", "fortran_order": False, "shape": shape})
    assert refusal(data.getvalue() + bytes(16)).startswith("in: error")


def workbook(**cells):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for place, value in ({"A1": 1, "B1": 2} | cells).items():
        book.active[place] = value
    book.save(data)
    return data.getvalue()


def test_the_size_of_an_unpacked_workbook(monkeypatch, outputs, refusal):
    data = workbook()
    monkeypatch.setattr(limits, "FILE_BYTES", sum(m.file_size for m in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    assert outputs(data) == [21]
    monkeypatch.setattr(limits, "FILE_BYTES", limits.FILE_BYTES - 1)
    assert "the unpacked workbook is past the limit" in refusal(data)


def test_the_extent_of_a_sheet(monkeypatch, outputs, refusal):
    assert "error[limit]" in refusal(workbook(XFD1048576=1))
    monkeypatch.setattr(limits, "SHEET_CELLS", 10)
    assert outputs(workbook(A5=3, B5=4)) == [21, 43]
    assert "error[limit]" in refusal(workbook(A6=3, B6=4))
