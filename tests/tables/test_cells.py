"""What a cell means, and which column it comes from: the same in a table and in Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import run

import nnspec
from nnspec import Input, Layer, Network, NnspecError


def both_ways(column, cells):
    """The input neurons' weighted sum (1, 10, 100…) for each cell, which a table and Python must agree on."""
    weights = [10.0**power for power in range(len(column.categories) or 1)]
    net = Network([Layer([[*weights, 0]], [0], "identity")], inputs=[column, Input("other")])
    nnspec.save(net, "m.nn.yaml", force=True)
    result = run("eval", "m.nn.yaml", input="a,other\n" + "".join(f"{cell},0\n" for cell in cells))
    assert result.exit_code == 0, result.stderr
    values = [float(word) for word in result.stdout.split()[1:]]
    assert net([[cell, 0] for cell in cells]).ravel().tolist() == values
    return values


MISSING = ["", "NA", "N/A", "n/a", "NULL", "null", "\\N", "#N/A", "<NA>", "None", "nan", " NA "]


def test_spellings_of_a_missing_value():
    assert both_ways(Input("a", missing=7), MISSING) == [7] * len(MISSING)
    assert both_ways(Input("a", categories=["p", "q"], missing="q"), MISSING) == [10] * len(MISSING)


def test_a_label_comes_before_a_spelling_of_missing():
    assert both_ways(Input("a", categories=["NA", "EU"], missing="EU"), ["NA", "na", "NULL", ""]) == [1, 1, 10, 10]


def test_a_missing_value_is_named_as_it_is_written(refusal):
    assert "error[missing-value]: column 'b': the value is missing ('NULL')" in refusal("a,b\n1,NULL\n")
    assert "bad-value" in refusal("a,b\n1,none\n", model="optional")


@pytest.mark.parametrize("labels", [[False, True], [0, 1]])
def test_booleans_as_labels(labels):
    assert both_ways(Input("a", categories=labels), ["TRUE", "false", True, 0, 1.0]) == [10, 1, 10, 1, 10]


def test_boolean_classes_are_written_as_booleans():
    nnspec.save(Network([Layer([[1]], [0], "identity")], classes=[False, True], cutoff=0.5), "m.nn.yaml")
    assert run("eval", "m.nn.yaml", input="1\n0\n").stdout == "true,class\n1.0,true\n0.0,false\n"
    assert run("eval", "m.nn.yaml", "--format", "jsonl", input="1\n").stdout == '{"true":1.0,"class":true}\n'


@pytest.mark.parametrize("options", [[], ["--by-position"]])
def test_the_first_header_fixes_the_order_for_later_tables(models, options):
    Path("one.csv").write_text("p,q\n1,2\n")
    Path("two.csv").write_text("Q,p\n2,1\n")
    result = run("eval", models["unnamed"], "one.csv", "two.csv", *options)
    assert result.stdout == "y\n21.0\n21.0\n"
    assert "one.csv: took the columns by position: 'p' as 'x1', 'q' as 'x2'" in result.stderr
    run("eval", models["unnamed"], "one.csv", "two.csv", "-o", "out/", *options)
    assert Path("out/two.csv").read_text() == "y\n21.0\n"


def test_a_later_header_with_other_names_is_not_guessed_at(models):
    Path("one.csv").write_text("p,q\n1,2\n")
    Path("two.csv").write_text("q,r\n2,1\n")
    assert "two.csv:1: error[missing-column]" in run("eval", models["unnamed"], "one.csv", "two.csv").stderr
    assert run("eval", models["unnamed"], "one.csv", "two.csv", "--by-position").stdout == "y\n21.0\n12.0\n"


@pytest.mark.parametrize("kind", [list, tuple, np.array, lambda rows: [pd.Series(row) for row in rows]])
def test_the_first_row_fixes_the_order_in_python(models, kind):
    net = nnspec.load(models["unnamed"])
    with pytest.warns(UserWarning, match="'a' as 'x1', 'b' as 'x2'"):
        assert net(kind([{"a": 1, "b": 2}, {"b": 2, "a": 1}])).tolist() == [[21], [21]]
    with pytest.raises(NnspecError, match="no column"):
        net(kind([{"a": 1, "b": 2}, {"b": 2, "c": 1}]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_messy_production_table_is_scored_in_full():
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rng = np.random.default_rng(0)
    regions = pd.Series(rng.choice(["NA", "EU", "EU", "APAC"], 60), dtype=object)
    frame = pd.DataFrame({"age": rng.normal(40, 9, 60), "paid": rng.random(60) > 0.5, "region": regions})
    frame.loc[::7, "age"] = frame.loc[1::9, "region"] = np.nan
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "paid"]),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["region"]),
    )
    pipeline = make_pipeline(columns, MLPClassifier(4, max_iter=30, random_state=0)).fit(frame, frame.age > 40)
    nnspec.save(nnspec.from_sklearn(pipeline), "m.nn.yaml")

    def check(text, rows):
        result = run("eval", "m.nn.yaml", "-o", "out.csv", input=text)
        assert (result.exit_code, result.stderr) == (0, "")
        scored = pd.read_csv("out.csv")
        np.testing.assert_allclose(scored.iloc[:, 0], pipeline.predict_proba(rows)[:, 1], rtol=1e-12)
        assert scored["class"].tolist() == pipeline.predict(rows).tolist()

    check(frame.to_csv(), frame)
    messy = "id,region,paid,age\n1,NA,True,31\n2,NULL,FALSE,NA\n,,,\n4,APAC,false,NULL\n5,EU,N/A,55.5\n"
    nan = np.nan
    meant = [[31, 1, "NA"], [nan, 0, nan], [nan, nan, nan], [nan, 0, "APAC"], [55.5, nan, "EU"]]
    check(messy, pd.DataFrame(meant, columns=list(frame)).astype({"region": object}))


def test_unknown_stands_in_for_a_label_but_not_for_a_missing_value():
    column = Input("a", categories=["p", "other", "gap"], missing="gap", unknown="other")
    assert both_ways(column, ["p", "new", "NULL", "other"]) == [1, 10, 100, 10]
    with pytest.raises(NnspecError, match="missing"):
        Network([Layer([[1, 2]], [0], "identity")], inputs=[Input("a", categories=["p", "q"], unknown="q")])(["NA"])


@pytest.fixture
def modern():
    """Gives log(a) + 10 b + 100 for p, + 200 for any other label."""
    inputs = [
        Input("a", transform="log", range=(1, 10)),
        Input("b", range=(None, 5), missing=0),
        Input("c", categories=["p", "other"], unknown="other"),
    ]
    net = Network([Layer([[1, 10, 100, 200]], [0], "identity")], inputs=inputs, outputs=["y"])
    nnspec.save(net, "m.nn.yaml")
    return net


@pytest.mark.usefixtures("modern", "small_blocks")
def test_rows_outside_a_range_or_with_an_unlisted_label_are_counted():
    rows = "1,5,p\n10,,other\n" + "1,6,new\n11,7,p\n" * 20 + "x,9,new\n"
    result = run("eval", "m.nn.yaml", "--on-error", "empty", input="a,b,c\n" + rows)
    assert result.stdout.split()[3] == "260.0"
    assert result.stderr.splitlines()[:2] == [
        "<stdin>: 40 rows have a value outside its input's `range`: 'b' in 40, 'a' in 20 (the first is line 4)",
        "<stdin>: 20 rows have a label that is not listed, for which `unknown` stands in: 'c' (the first is line 4)",
    ]
    assert not run("eval", "m.nn.yaml", input="1,5,p\n10,,other\n").stderr


@pytest.mark.parametrize("cell", ["0", "-2.5", "false"])
def test_a_value_outside_a_transform_is_a_bad_row(modern, cell):
    text = f"a,b,c\n1,0,p\n{cell},0,p\n"
    message = run("eval", "m.nn.yaml", input=text).stderr
    assert message.startswith("<stdin>:3: error[bad-value]: column 'a': ")
    assert "outside the transform log, which takes values above 0" in message
    assert run("eval", "m.nn.yaml", "--on-error", "empty", input=text).stdout == 'y\n100.0\n""\n'
    for call in (modern, modern.trace, modern.gradient):
        with pytest.raises(NnspecError, match=r"row 2.*'a'.*transform"):
            call([[1, 0, "p"], [-1, 0, "p"]])


def test_an_output_that_its_transform_cannot_give_is_a_bad_row():
    nnspec.save(Network([Layer([[1]], [0], "identity")], outputs=[nnspec.Output("y", transform="sqrt")]), "m.nn.yaml")
    assert run("eval", "m.nn.yaml", input="3\n-1\n").stderr.startswith("<stdin>:2: error[non-finite-output]")


@pytest.mark.usefixtures("modern")
@pytest.mark.parametrize("row", ["1,2,p", "1 2 p", "c=p, b=2,A=1", "a=1 b=2 c=p", 'a=1,b=2,c="p"', '1,2,"p"'])
def test_one_row_from_the_command_line(row):
    result = run("eval", "m.nn.yaml", "--input", row, "--keep", "c")
    assert (result.stdout, result.stderr) == ("c,y\np,120.0\n", "")
    assert run("show", "m.nn.yaml", "--input", row).stdout.endswith("y       120\n")


@pytest.mark.usefixtures("modern")
@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("a=1,c=new", "`unknown` stands in"),
        ("20,0,p", "outside its input's `range`: 'a'"),
        ("a=1,cc=p", "no input 'cc'"),
        ("a=1,a=2,c=p", "given twice"),
        ("a=1,2,p", "has no name"),
        ("b=1,c=p", "input 'a': the value is missing"),
        ("1 2", "takes 3 inputs"),
    ],
)
def test_what_is_said_of_one_row(row, said):
    for command in ("eval", "show"):
        assert said in run(command, "m.nn.yaml", "--input", row).stderr


def test_a_label_with_an_equals_sign_is_a_value():
    nnspec.save(Network([Layer([[1, 2]], [0], "identity")], inputs=[Input("a", categories=["a=b", "b"])]), "m.nn.yaml")
    assert [run("eval", "m.nn.yaml", "--input", row).stdout for row in ("a=b", "a=a=b")] == ["y1\n1.0\n"] * 2


@pytest.mark.parametrize(
    ("values", "hint"), [("0.7 0.7", "0.7,0.7"), ("0.7,0.7", "0.7,0.7"), ("-1 1", ""), ("a=1", "a=1")]
)
def test_values_in_place_of_a_table_lead_to_input(models, values, hint):
    result = run("eval", models["ab"], *values.split())
    assert (result.exit_code, f"--input {hint}" in result.stderr) == (2, True)


def test_each_input_option_is_a_row(models):
    assert run("eval", models["ab"], "--input", "1,2", "--input", "b=4,a=3").stdout == "y\n21.0\n43.0\n"
    assert "row 2, input 'b'" in run("eval", models["ab"], "--input", "1,2", "--input", "3,x").stderr


def test_a_typed_row_takes_no_table_options(models):
    assert run("eval", models["ab"], "--input", "0,5", "--decimal", ",").exit_code == 2


def test_a_typed_label_is_kept_as_it_is_written(modern):
    assert run("eval", "m.nn.yaml", "--input", "1,0,Unheard", "--keep", "c").stdout.split()[1].startswith("Unheard,")
