import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.frames import assert_engine_counts, make_columns

ENGINES = {
    "pandas": pd.DataFrame,
    "categorical": lambda data: pd.DataFrame(data).astype(
        dict.fromkeys(["y", "p", "site"], "category")
    ),
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "Polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "Arrow": pa.table,
    "DuckDB": lambda data: duckdb.from_arrow(pa.table(data)),
}


@pytest.mark.parametrize("make_frame", ENGINES.values(), ids=ENGINES)
def test_count_frame_matches_count(make_frame):
    assert_engine_counts(make_frame(make_columns()))


@pytest.mark.parametrize(
    "make_frame",
    [pl.DataFrame, pa.table, lambda data: pd.DataFrame(data, dtype="Int64")],
    ids=["Polars", "Arrow", "pandas"],
)
def test_nullable_large_integers_stay_exact(make_frame):
    frame = make_frame({"y": [2**53, 2**53 + 1, 5], "p": [2**53 + 1, 2**53, None]})
    assert fm.count_frame(frame, missing="wrong").tp.tolist() == [0, 0, 0]


def test_multiple_group_columns_give_tuple_keys():
    frame = pl.DataFrame({"y": [1, 0], "p": [1, 1], "len": [2, 1]})
    assert list(fm.count_frame(frame, by=["len", "y"])) == [(1, 0), (2, 1)]


def test_count_frame_rejects_empty_frame_and_list():
    with raises_input_error("empty_input"):
        fm.count_frame(pl.DataFrame({"y": [1], "p": [1]}).clear())
    with raises_input_error("invalid_type", "list"):
        fm.count_frame([1, 2])
