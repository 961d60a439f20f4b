"""Names, masks and types that numpy drops when it makes an array of what `net(x)` is given."""

from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nnspec import Input, Layer, Network, NnspecError

NET = Network([Layer([[1, 10]], [0], "identity")], inputs=[Input("a", missing=7), Input("b")])
FRAME = pd.DataFrame({"b": [2], "a": [1]})
MASKED = np.ma.masked_equal([[-1, 2]], -1)


@pytest.mark.parametrize(
    "x",
    [
        namedtuple("Row", "b a")(2, 1),
        list(FRAME.itertuples()),
        [FRAME.iloc[0]],
        list(FRAME.to_records()),
        pl.DataFrame(FRAME).to_struct(),
    ],
)
def test_labelled_rows_go_by_name(x):
    assert NET(x).ravel().tolist() == [21]


@pytest.mark.parametrize(
    "x",
    [
        MASKED,
        MASKED[0],
        list(MASKED),
        list(MASKED[0]),
        {"a": MASKED[:, 0], "b": [2]},
        {"a": MASKED[0, 0], "b": 2},
        np.genfromtxt(["b,a", "2,"], int, delimiter=",", names=True, usemask=True, ndmin=1),
    ],
)
def test_a_masked_value_is_missing(x):
    assert NET(x).ravel().tolist() == [27]


@pytest.mark.parametrize(
    "x",
    [
        FRAME.assign(a=pd.to_datetime(["2020-01-01"]).as_unit("ns")),
        np.array([1, 2], "m8[ns]"),
        np.ma.array([1, 2], "M8[ns]"),
        [np.timedelta64(1, "ns"), 2.5],
        [Decimal("sNaN"), 2],
    ],
)
def test_what_is_no_number(x):
    with pytest.raises(NnspecError, match=r"row 1, input 'a': .* is not a"):
        NET(x)


def test_a_list_inside_a_row():
    with pytest.raises(NnspecError, match="neither one flat row nor a table"):
        NET([[1, 2], [1, [2]]])


def with_labels(labels, **settings):
    """Gives a + 10, 20 or 30 for the label, and + 1000 for a missing one."""
    inputs = [Input("a"), Input("c", categories=[*labels, *settings.values()], **settings)]
    return Network([Layer([[1, 10, 20, 30, 1000][: 1 + inputs[1].width]], [0], "identity")], inputs=inputs)


TABLES = {
    "lists": lambda c: [[0.5, cell] for cell in c],
    "dicts": lambda c: [{"c": cell, "a": 0.5} for cell in c],
    "arrays": lambda c: {"a": np.full(len(c), 0.5), "c": np.array(c)},
    "pandas": lambda c: pd.DataFrame({"c": c, "a": 0.5}),
    "pandas objects": lambda c: pd.DataFrame({"c": c, "a": 0.5}).astype(object),
    "pandas categories": lambda c: pd.DataFrame({"c": pd.Categorical(c), "a": 0.5}),
    "polars": lambda c: pl.DataFrame({"c": c, "a": 0.5}),
    "arrow": lambda c: pa.table({"c": c, "a": [0.5] * len(c)}),
}


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    ("labels", "cells", "wrong"),
    [(["z", "b", "m"], ["m", " Z", "b", "m"], "zz"), ([0, 1, 2], [2, 0, 1, 2], 3), ([7, -3, 5], [5, 7, -3, 5], 8)],
)
def test_labels_in_every_kind_of_table(table, labels, cells, wrong):
    net = with_labels(labels)
    assert net(table(cells)).ravel().tolist() == [30.5, 10.5, 20.5, 30.5]
    assert net([0.5, cells[0]]) == net({"a": 0.5, "c": cells[0]}) == 30.5
    with pytest.raises(NnspecError, match=f"row 5, input 'c': '?{wrong}"):
        net(table([*cells, wrong]))


@pytest.mark.parametrize("kind", [kind for kind in TABLES if kind != "arrays"])
def test_a_missing_label_in_every_kind_of_table(kind):
    net = with_labels(["z", "b", "m"], missing="gap")
    assert net(TABLES[kind](["b", None, "NA"])).ravel().tolist() == [20.5, 1000.5, 1000.5]


@pytest.mark.parametrize("cell", [-1, 0.5, 3, np.inf, np.nan])
def test_a_number_that_is_no_label_is_never_used_as_a_position(cell):
    for rows in ([[0, 1], [0, cell]], [0, cell]):
        with pytest.raises(NnspecError, match="input 'c'"):
            with_labels([0, 1, 2])(np.array(rows, float))


def test_the_callers_array_is_left_as_it_was():
    rows = np.array([[0.5, 7.0]])
    assert (with_labels([5, 7, 9])(rows).tolist(), rows.tolist()) == ([[20.5]], [[0.5, 7]])


def test_unknown_stands_in_only_for_labels_that_are_not_listed():
    column = Input("c", categories=["EU", "7", "gap", "other"], missing="gap", unknown="other")
    net = Network([Layer([[1, 2, 3, 4]], [0], "identity")], inputs=[column])
    assert net([[b"EU"], [7.0], [pd.NaT], [b"US"], [7.5]]).ravel().tolist() == [1, 2, 3, 4, 4]
    assert net(np.array([[b"EU"], [b"7"]])).ravel().tolist() == [1, 2]
    with pytest.raises(NnspecError, match="not one of the input's categories"):
        net([[object()]])
