"""Names, masks and types that numpy drops when it makes an array of what `net(x)` is given."""

from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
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
