"""`score` and `nnspec.score`, against scikit-learn's metrics."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from markdown_it import MarkdownIt
from sklearn import metrics
from support import random_network, run

import nnspec
from nnspec import Layer, Network, NnspecError

X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)) * 3, columns=["a", "b"])


def scored(net, table, *options):
    nnspec.save(net, "m.nn.yaml", force=True)
    return run(
        "score", "m.nn.yaml", "-", *options, input=table if isinstance(table, str) else table.to_csv(index=False)
    )


def as_json(net, table, *options):
    result = scored(net, table, "--format", "json", *options)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("outputs", "last", "classes"),
    [(3, "softmax", ["NA", "b", "c"]), (1, "sigmoid", [False, True]), (3, "simplemax", [1, 5, 9])],
)
def test_a_classifier(outputs, last, classes):
    chain = ["sigmoid", last] if last == "simplemax" else last
    net = random_network((2, 4, outputs), ("relu", chain), inputs=["a", "b"], classes=classes)
    y = pd.Series(np.random.default_rng(1).choice(classes, len(X)), name="label")
    want = {
        "rows": 90,
        "accuracy": pytest.approx(metrics.accuracy_score(y, net.classify(X))),
        "log_loss": pytest.approx(metrics.log_loss(y, net(X)), rel=1e-12),
        "classes": classes,
        "confusion": metrics.confusion_matrix(y, net.classify(X)).tolist(),
    }
    assert as_json(net, pd.concat([y, X], axis=1), "--target", "label") == want
    for answers in (y, y.tolist(), y.to_numpy(), y.to_frame()):
        assert nnspec.score(net, X, answers).to_json() == want


def test_a_certain_mistake_costs_what_it_does_in_scikit_learn():
    net = Network([Layer([[1000]], [0], "sigmoid")], classes=[0, 1])
    assert nnspec.score(net, [[1], [1]], [0, 1]).log_loss == pytest.approx(metrics.log_loss([0, 1], [1, 1]))


def test_log_loss_is_only_for_probabilities():
    for last in ("identity", "sigmoid"):
        score = nnspec.score(random_network((2, 3), last, classes=[0, 1, 2]), X.to_numpy(), [0, 1, 2] * 30)
        assert (score.log_loss, "log_loss" in score.to_json()) == (None, False)
    costs = Network([Layer([[1], [-1]], None, "softmax")], classes=["p", "q"], winner="smallest")
    assert (nnspec.score(costs, [[1]], ["q"]).accuracy, nnspec.score(costs, [[1]], ["q"]).log_loss) == (1, None)
    members = Layer([[0], [0]], None, "sigmoid")
    mean = Network([members, Layer([[0.5, 0.5]], None, "identity")], classes=[0, 1], cutoff=0.5)
    assert nnspec.score(mean, [[1]], [0]).log_loss == pytest.approx(np.log(2))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("targets", [["q", "p"], ["p", "q"], ["p,q"], ["3", "4"], ["q", "3"]])
def test_a_regression_with_a_large_mean(targets):
    net = random_network((2, 2), "tanh", inputs=["a", "b"], outputs=[nnspec.Output("p", 1e9), "q"])
    y = pd.DataFrame(net(X) + np.random.default_rng(1).normal(size=(90, 2)), columns=["p", "q"])
    functions = {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "max_error": metrics.max_error,
        "r2": metrics.r2_score,
    }
    want = {
        name: {metric: pytest.approx(f(y[name], got), rel=1e-6) for metric, f in functions.items()}
        for name, got in zip("pq", net(X).T, strict=True)
    }
    options = [word for target in targets for word in ("--target", target)]
    assert as_json(net, X.join(y), *options) == {"rows": 90, "outputs": want}
    for answers in (y[["q", "p"]], y.to_numpy(), dict(y)):
        score = nnspec.score(net, X, answers)
        assert (score.outputs["q"].mae, score.r2[0]) == (want["q"]["mae"], want["p"]["r2"])


SUM = Network([Layer([[1, 1]], [0], "identity")])


@pytest.mark.parametrize("outputs", [[0.1] * 7, [0.1] * 6 + [1]])
def test_r2_of_answers_that_never_change(outputs):
    assert nnspec.score(SUM, [[y, 0] for y in outputs], [0.1] * 7).r2 == float(outputs[-1] == 0.1)
    assert nnspec.score(SUM, [1, 2], 3).to_json()["outputs"]["y1"]["r2"] is None


@pytest.mark.parametrize(("table", "target"), [("p,t,q\n1,4,2\n", "t"), ("4 1 2\n", "1"), ("0,1,t\n1,2,4\n", "t")])
def test_the_target_is_set_aside_before_columns_go_by_position(table, target):
    assert as_json(SUM, table, "--target", target)["outputs"]["y1"]["mae"] == 1


def test_an_input_may_be_its_own_target():
    assert as_json(SUM, "x1,x2\n1,2\n", "--target", "x1")["outputs"]["y1"]["mae"] == 2


def test_no_row_is_left_out_unsaid():
    result = scored(SUM, "id,x1,x2,t\np,1,2,3\n,,,\nq,2,2,4\nTotal,3,4,7\n", "--target", "t")
    assert result.stdout.startswith("2 rows\n")
    assert "line 5 is a Total row" in result.stderr
    assert "skipped 1 row of empty cells" in result.stderr


TWO = Network([Layer([[1, 1]], [0], "sigmoid")], classes=["no", "a|`b`<i>"])


@pytest.mark.parametrize(
    ("net", "row", "said"),
    [
        (TWO, "1,2,maybe", "3: error[unknown-category]: column 't': 'maybe' is not one of the model's classes"),
        (TWO, "1,2,", "3: error[missing-value]: column 't'"),
        (SUM, "1,2,NA", "3: error[missing-value]: column 't'"),
        (SUM, "1,2,x", "3: error[bad-value]: column 't'"),
        (SUM, "1e308,1e308,1", "3: error[non-finite-output]"),
    ],
)
def test_a_bad_row_has_its_line(net, row, said):
    result = scored(net, f"x1,x2,t\n1,2,{'no' if net.classes else 3}\n{row}\n", "--target", "t")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"<stdin>:{said}")


def test_what_cannot_be_scored():
    assert "did you mean 'label'" in scored(SUM, "x1,x2,label\n1,2,3\n", "--target", "lable").stderr
    assert "the column's number" in scored(SUM, "1,2,3\n", "--target", "label").stderr
    assert "no-rows" in scored(SUM, "x1,x2,t\n", "--target", "t").stderr
    assert "once for each" in scored(random_network((1, 2)), "1,2,3\n", "--target", "p", "q").stderr
    with pytest.raises(NnspecError, match="2 rows, but y has 1"):
        nnspec.score(SUM, [[1, 2], [3, 4]], [1])
    with pytest.raises(NnspecError, match="row 2, target 'y'"):
        nnspec.score(TWO, [[1, 2], [3, 4]], ["no", None])


def test_several_tables_make_one_score():
    nnspec.save(SUM, "m.nn.yaml")
    Path("one.csv").write_text("p,q,t\n1,2,3\n")
    pd.DataFrame({"t": [9], "q": [2], "p": [3]}).to_parquet("two.parquet")
    result = run("score", "m.nn.yaml", "one.csv", "two.parquet", "--target", "t")
    assert (
        result.stdout
        == "2 rows\n\noutput     rmse  mae  max_error        r2\ny1      2.82843    2          4  0.111111\n"
    )


def test_labels_stay_text_in_markdown():
    report = scored(TWO, "x1,x2,t\n1,2,no\n", "--target", "t", "--format", "markdown").stdout
    html = MarkdownIt("commonmark").enable("table").render(report)
    assert html.count("<code>a|`b`&lt;i&gt;</code>") == 2


def test_many_classes_give_the_commonest_mistakes():
    net = Network([Layer(np.arange(30.0)[:, None], None, "identity")], classes=range(30))
    assert scored(net, "x1,t\n1,4\n1,4\n1,29\n", "--target", "t").stdout.endswith("rows\n4     29            2\n")


PAIR = Network([Layer(np.eye(2), [0, 0], "identity")], inputs=["a", "b"], outputs=["p", "q"])


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("names", [("q", "p"), ("Q", "P"), ("q", "other")])
def test_answers_in_python_go_to_the_outputs_that_they_name(frame, names):
    answers = frame(dict(zip(names, [[2, 5], [1, 4]], strict=True)))
    assert nnspec.score(PAIR, [[1, 2], [3, 5]], answers).max_error.tolist() == [1, 0]


def test_one_row_of_answers_goes_by_name():
    assert nnspec.score(PAIR, [1, 2], pd.Series({"q": 2, "p": 4})).max_error.tolist() == [3, 0]


def test_targets_that_go_by_position_are_said():
    said = "by position: 'v' for 'p', 'u' for 'q'"
    assert said in scored(PAIR, "a,b,u,v\n1,2,2,1\n", "--target", "v", "--target", "u").stderr
    with pytest.warns(UserWarning, match=said):
        nnspec.score(PAIR, [[1, 2]], {"v": [1], "u": [2]})


def test_columns_of_zeros_make_no_total_row():
    result = scored(SUM, "kind,x1,x2,t\ntheft,0,0,3\nfire,0,0,4\nTotal loss,0,0,9\n", "--target", "t")
    assert (result.stdout.split("\n")[0], result.stderr) == ("3 rows", "")
