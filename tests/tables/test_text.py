"""Text tables as people save and type them."""

import gzip

import pytest

CLEAN = "a,b\n1.5,2\n-3,4\n"
WANT = [21.5, 37]

AS_SAVED = {
    "clean": CLEAN,
    "swapped": "b,a\n2,1.5\n4,-3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "a;b\n1,5;2\n-3;4\n",
    "quoted decimal commas": 'a,b\n"1,5",2\n-3,4\n',
    "tabs with decimal commas": "a\tb\n1,5\t2\n-3\t4\n",
    "aligned": "   a     b\n 1.5 \t 2  \r\n  -3     4\n",
    "R's write.table": '"a" "b" "note"\n1.5 2 "x y"\n-3 4 "z"\n',
    "R's write.table with row numbers": '"b" "a"\n"1" 2 1.5\n"2" 4 -3\n',
    "no header": "1.5,2\n-3,4\n",
    "no header, decimal commas": "1,5;2\n-3;4\n",
    "no header, trailing separator": "1.5,2,\n-3,4,\n",
    "puzzle rows": "1.5 2\n-3 4",
    "savetxt": "# b a\n2.0e+00 1.5e+00\n4.0e+00 -3.0e+00\n# the end\n",
    "savetxt with two separators": "# made today\n# b, a\n2 1.5\n4 -3\n",
    "savetxt with commas": "# b,a\n2,1.5\n4,-3\n",
    "savetxt below a title": "Measurements\n# b a\n2 1.5\n4 -3\n",
    "column called #": "#,b,a\n#1,2,1.5\n#2,4,-3\n",
    "comment": "# 2 rows of a and b\n1.5,2\n-3,4\n",
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "Windows-1252": "a,b,place\n1.5,2,Zürich\n-3,4,Orléans\n".encode("cp1252"),
    "titles": 'Report for 2024,\nby "us"\n\n# a comment\n' + CLEAN,
    "titles with numbers": "2024 report, v1.2\n-----\nRows:,2\n" + CLEAN,
    "title without a header": "Measurements\n1.5,2\n-3,4\n",
    "sep line": "sep=;\na;b\n1,5;2\n-3;4\n",
    "blank lines": "\n\na,b\n\n1.5,2\n  \n-3,4\n\n\n",
    "empty rows": 'a,b\n,\n1.5,2\n"",""\n-3,4\n,,,\n',
    "pandas' index": ",a,b\n0,1.5,2\n1,-3,4\n",
    "quotes": '"a","b"\n"1.5","2"\n"-3","4"\n',
    "case and spaces": " A , B \n 1.5 , 2 \n-3,+4\n",
    "spaces before quotes": 'note, a, b\n"x, y", "1.5", 2\nz, -3, 4\n',
    "commas and breaks in text": '"a\nnote",a,b\n"x,\n""y""",1.5,2\n"\n",-3,4\n',
    "inch marks": 'size,a,b\n5" x,1.5,2\n6" y,-3,4\n',
    "text that starts like an archive": "id,a,b\nx^2,1.5,2\nx,-3,4\n",
    "typographic minus": "a,b\n1.5,2\n\u22123,4\n",
    "Fortran": "  1.5D+00  2.0d0\n -0.3D+01  4.0D+00\n",
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("kind", AS_SAVED)
def test_same_result_as_a_clean_file(outputs, kind):
    assert outputs(AS_SAVED[kind]) == WANT


@pytest.mark.parametrize(
    ("model", "text", "option", "want"),
    [
        ("ab", "a;b\n1.234;2\n", ["--decimal", "."], [21.234]),
        ("ab", "a;b\n1.234;2\n", ["--decimal", ","], [1254]),
        ("ab", "a\tb\n1,234\t2\n", ["--decimal", ","], [21.234]),
        ("ab", "a\tb\tc\n1.234\t2\t0,5\n", ["--decimal", ","], [1254]),
        ("ab", 'a,b\n"1,234",2\n', ["--decimal", "."], [1254]),
        ("ab", 'a,b\n"1,234.5",2\n', ["--decimal", "."], [1254.5]),
        ("ab", "a;b\n1\u00a0234,5;2\n", ["--decimal", ","], [1254.5]),
        ("a", "a\n1,5\n", ["--decimal", ","], [1.5]),
        ("single", "1,5\n", ["--decimal", ","], [1.5]),
        ("ab", "1:2\n", ["--separator", ":"], [21]),
        ("unnamed", "0,1\n0.5,2\n", ["--header"], [20.5]),
        ("unnamed", "0,1\n0.5,2\n", ["--no-header"], [10, 20.5]),
        ("unnamed", "0,1\n0.5,2", ["--header"], [20.5]),
        ("three", "0,1,2\n3,4,5\n", ["--header"], [543]),
        ("three", "0,1,2\n3,4,5\n", ["--no-header"], [210, 543]),
        ("ab", 'n\ta\tb\n"big\t1\t2\nx\t3\t4\n7"\t5\t6\n', ["--no-quotes"], [21, 43, 65]),
        ("ab", 'a,b,n\n1,2,"big\n3,4,7"\n', ["--no-quotes"], [21, 43]),
        ("ab", 'a,b,n\n1,2,"big\n3,4,7"\n', ["--quotes"], [21]),
        ("ab", 'a,b,n\n1,2,"big\n3,4,x\n', ["--no-quotes"], [21, 43]),
        ("unnamed", "1st,2nd\n1,2\n", ["--header"], [21]),
        ("ab", "3,4x\na,b\n1,2\n", ["--header"], [21]),
        ("ab", "p,q\n1,2\n", ["--by-position"], [21]),
        ("unnamed", ",p,q\n0,1,2\n", ["--by-position"], [21]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(outputs, refusal, model, text, option, want):
    assert option[0] in refusal(text, model=model)
    assert outputs(text, *option, model=model) == pytest.approx(want)


@pytest.mark.parametrize(
    "first", ["1.O,2", "l.5,2", "1..5,2..5", "O.5,O.7", "NA,NA", "#N/A,2", "?,?", "abc,2", "1.5;2"]
)
def test_a_mistyped_first_row_is_never_dropped(refusal, first):
    assert refusal(f"{first}\n3,4\n5,6\n", model="unnamed").startswith("in:1:")


@pytest.mark.parametrize("first", ["#NV,2", "#NV,#NV", "#####,2", "<NA>,<NA>", "\\N,\\N"])
def test_a_programs_word_for_a_value_is_no_header_or_comment(refusal, first):
    assert refusal(f"{first}\n3,4\n", model="unnamed").startswith("in:1:")


def test_a_mistyped_label_or_lone_number_is_never_dropped(refusal):
    assert refusal("1.x,bleu\n2,blue\n", "--by-position", model="colour").startswith("in:1:")
    assert refusal("1.O\n2\n", model="single").startswith("in:1:")


def test_a_label_is_no_comment(outputs):
    assert outputs("#f00,1\nblue,2\n", model="hex") == [101, 202]


def test_a_title_does_not_hide_the_header_in_a_comment(refusal):
    assert refusal("# b a\nMeasurements\n2 1.5\n").startswith("in:2:")


@pytest.mark.parametrize(
    ("text", "help"),
    [
        ("a b\n1 2 3\n2 4 5\n", "give that column a name"),
        ('"a" "b"\n"7" 2 3\n', "give that column a name"),
        ('"a"\t"b"\n"1"\t"2"\t\n', "ends with a separator"),
        ("a,b\n#DIV/0!,2\n", "a spreadsheet's error"),
        ("a,b\n# the end\n", "above the header"),
    ],
)
def test_what_cannot_be_read_safely_says_why(refusal, text, help):
    assert help in refusal(text)


def test_an_address_over_two_lines_is_one_cell(outputs):
    assert outputs('a,b,to\n1,2,"12 High St\nLeeds, West Yorkshire, UK"\n3,4,x\n') == [21, 43]


def test_a_stray_quote_is_no_bad_row_that_hides_others(refusal):
    text = 'p\tq\ta\tb\n"big\tx\t1\t2\nx\tx\t3\t4\nx\t7"\t5\t6\n'
    assert refusal(text, "--on-error", "empty").startswith("in:2: error[ambiguous-table]: a quote")


def test_guessed_text_in_a_result_names_its_encoding(evaluate):
    data = "name,a,b\n{},1,2\n{},3,4\n".format("Иван", "Мария").encode("cp1251")
    result = evaluate(data, "--keep", "name")
    assert (result.stdout.split()[1], "Windows-1251" in result.stderr) == ("Иван,21.0", True)
    assert not evaluate(data).stderr


@pytest.mark.parametrize("name", ["Zoë", "Иван", "東京"])
@pytest.mark.parametrize("line", [2, 3])
def test_a_stray_byte_in_utf8_is_an_error_at_its_line(evaluate, name, line):
    lines = [b"name,a,b\n", f"{name},1,2\n".encode()]
    lines.insert(line - 1, b"caf\xe9,3,4\n")
    assert evaluate(b"".join(lines), "--keep", "name").stderr.startswith(f"in:{line}: error[encoding]")


@pytest.mark.parametrize(("name", "encoding"), [("José", "cp1252"), ("Иван", "cp1251")])
def test_one_name_far_down_a_table_keeps_its_letters(evaluate, name, encoding):
    data = ("name,a,b\n" + "x,1,2\n" * 5000 + f"{name},1,2\n").encode(encoding)
    assert evaluate(data, "--keep", "name").stdout.split()[-1] == f"{name},21.0"


def test_encoding_overrules_the_guess(evaluate, refusal):
    result = evaluate("name,a,b\nŁódź,1,2\n".encode("cp1250"), "--keep", "name", "--encoding", "cp1250")
    assert (result.stdout, result.stderr) == ("name,y\nŁódź,21.0\n", "")
    assert "--encoding" in refusal("a,colour\n1,rød\n".encode("mac_roman"), model="colour")
    assert [evaluate("1,2", "--encoding", name).exit_code for name in ("klingon", "hex")] == [2, 2]


@pytest.mark.parametrize("empty", [",", '"",""', " , ", ",,,"])
def test_an_empty_row_keeps_its_place_among_empty_outputs(outputs, empty):
    assert outputs(f"a,b\n1,2\n{empty}\n\n3,4\n", "--on-error", "empty") == [21, None, 43]


def test_a_gap_in_a_single_column_is_an_empty_cell(outputs):
    assert outputs("a\n1\n\n3\n\n", "--on-error", "empty", model="a") == [1, None, 3]
    assert outputs("a\r\n1\r\n\r\n3\r\n", model="optional a") == [1, 7, 3]
    assert outputs("a\r\r\n1\r\r\n3\r\r\n", model="optional a") == [1, 3]


def test_gaps_in_a_single_column_are_counted(evaluate):
    assert "skipped 2 rows" in evaluate("a\r\n1\r\n\r\n\r\n2\r\n\r\n", model="a").stderr
    assert not evaluate("a\n1\n2\n\n", model="a").stderr


def test_a_second_row_of_text_is_a_bad_row(refusal):
    assert refusal("p,q\nabc,def\n1,2\n", model="unnamed").startswith("in:2:")


def test_only_default_names_fall_back_on_position(outputs, refusal):
    assert outputs("p,q\n1,2\n", model="unnamed") == [21]
    assert outputs("0,1\n1,0\n", model="unnamed") == [10, 1]
    for header in ("x2,q", ",q", "p,q,r"):
        assert "missing-column" in refusal(f"{header}\n1,2\n", model="unnamed")
    assert "no column for the input 'b'" in refusal("a,c\n1,2\n")
    assert "no column for the input 'a'" in refusal("# b c\n1 2\n")
    assert "takes 2 inputs, but the table has 3 columns" in refusal("1,2,3\n")
    assert "duplicate-column" in refusal("a,b,b\n1,2,3\n")


def test_a_comment_that_reorders_the_inputs_is_not_ignored(refusal):
    assert "ambiguous-table" in refusal("# columns are b then a\n2,1\n")


def test_labels_forgive_case_spaces_and_spelling_of_integers(outputs):
    assert outputs("a,colour\n1, BLUE \n2,RØD\n", model="colour") == [201, 102]
    assert outputs("a;grade\n0,5;1\n0;2,0\n", model="grade") == [100.5, 200]
    assert outputs("1,blue\n", model="colour") == [201]


def test_names_match_however_their_accents_are_stored():
    from nnspec.core.rows.matching import NameIndex

    assert NameIndex(["x", "Gro\u0308\u00dfe"]).find("gr\u00f6\u00dfe") == [1]


def test_empty_rows_are_counted_unless_every_input_is_optional(evaluate, outputs):
    assert "skipped 2 rows of empty cells" in evaluate("a,b\n,\n\n1,2\n,\n").stderr
    assert outputs("a,b\n,\n\n1,\nNaN,2\n", model="optional") == [87, 81, 27]
    assert outputs("a\tb\n\t\n\n1\t\n", model="optional") == [87, 81]


@pytest.mark.usefixtures("small_blocks")
class TestAcrossBlocks:
    @pytest.mark.parametrize(("separator", "late"), [(",", "0.5"), (";", "0,5"), (";", "0.5"), (" ", "0,5")])
    def test_integers_and_then_a_fraction(self, outputs, separator, late):
        assert outputs(("a|b\n" + "1|2\n" * 100 + f"{late}|2\n").replace("|", separator)) == [21] * 100 + [20.5]

    def test_the_decimal_mark_does_not_change_midway(self, refusal):
        assert refusal("a;b\n" + "1,5;2\n" * 100 + "1.500;2\n").startswith("in:102:")

    @pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
    def test_the_first_accent_comes_late(self, outputs, encoding):
        text = "a,colour\n" + "1,blue\n" * 50 + "1,rød\n" * 50
        assert outputs(text.encode(encoding), model="colour") == [201] * 50 + [101] * 50

    def test_a_change_of_encoding_is_an_error(self, refusal):
        data = ("a,colour\n" + "1,rød\n" * 50).encode() + "1,rød\n".encode("cp1252")
        assert refusal(data, model="colour").startswith("in:52: error[encoding]")

    @pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
    def test_lines_are_counted_as_an_editor_does(self, refusal, end):
        text = "title\n\nnote,a,b\n" + '"x\ny",1,2\n' * 40 + "\n" + '5",1,2\n' * 9 + "z,1,oops\n"
        assert refusal(text.replace("\n", end)).startswith("in:94: error[bad-value]: column 'b': 'oops'")
