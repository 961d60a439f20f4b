import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

BAD_ROWS = {
    "3,abc": "error[bad-value]: column 'b': 'abc' is not a number",
    "3,1_0": "error[bad-value]: column 'b': '1_0' is not a number",
    "3,yes": "error[bad-value]: column 'b': 'yes' is not a number",
    "-inf,4": "error[bad-value]: column 'a': '-inf' is not a finite number",
    "1e999,4": "error[bad-value]: column 'a': '1e999' is not a finite number",
    "3,": "error[missing-value]: column 'b': the value is missing",
    "3,NaN": "error[missing-value]: column 'b': the value is missing ('NaN')",
    "3": "error[row-length]: this row has 1 cell, but the table has 2 columns",
    "3,4,": "error[row-length]: this row has 3 cells, but the table has 2 columns",
    '"3"4,5': "error[bad-value]: a cell in this row goes on after its closing quote",
    "1,1e308": "error[non-finite-output]: the output 'y' is inf",
}


@pytest.mark.parametrize("row", BAD_ROWS)
def test_a_bad_row_is_named_or_left_empty(evaluate, refusal, outputs, row):
    text = f"a,b\n1,2\n{row}\n5,6\n"
    assert refusal(text).startswith(f"in:3: {BAD_ROWS[row]}")
    assert outputs(text, "--on-error", "empty") == [21, None, 65]
    assert "1 bad row empty" in evaluate(text, "--on-error", "empty").stderr


def test_missing_stands_in_for_nothing_but_an_empty_cell(refusal):
    for row in ("3", "3,abc", "3,inf"):
        assert refusal(f"a,b\n1,2\n{row}\n", model="optional").startswith("in:3:")


def test_a_long_row_does_not_make_up_for_a_short_one(refusal):
    assert refusal("a,b,note\n1,2,x\n1,5,2,x\n3,4\n").startswith("in:3: error[row-length]")


def test_an_unknown_category(refusal):
    message = refusal("a,colour\n1,blue\n1,green\n", model="colour")
    assert message.startswith("in:3: error[unknown-category]: column 'colour': 'green'")


def test_an_open_quote_never_swallows_rows(refusal):
    for rest in ("3,4,y\n", '3,4,"y"\n'):
        assert refusal(f'a,b,note\n0,0,w\n1,2,"x\n{rest}', "--on-error", "empty").startswith("in:3:")


def test_a_bad_row_keeps_its_columns_and_loses_its_class(evaluate):
    result = evaluate("id,a,b\np,1,2\nq,x,2\n", "--keep", "id", "--on-error", "empty", model="classes")
    assert result.stdout == "id,y,class\np,21.0,low\nq,,\n"


def test_a_cell_cannot_drive_the_terminal_through_a_message(refusal):
    assert "\\x1b[2J" in refusal("a,b\n1,2\n1,\x1b[2J\n")


@pytest.mark.usefixtures("small_blocks")
@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(st.text('x^ ,;"\r\né\t', max_size=6), st.integers(-9, 9), st.integers(2, 4)), max_size=40),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_row_for_row(evaluate, rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("note", "a", "b"), *((note, a, 1, 0)[:length] for note, a, length in rows)])
    result = evaluate(text.getvalue(), "--keep", "note", "--on-error", "empty", "--verbatim")
    got = list(csv.reader(io.StringIO(result.stdout_bytes.decode(), newline="")))
    assert got[1:] == [[note, str(a + 10.0) if length == 3 else ""] for note, a, length in rows]
