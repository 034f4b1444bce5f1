"""Column extraction from data frames. A lazy or remote frame is first aggregated by its engine."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
lazy import narwhals as nw

from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.formatting import format_list, format_value
from fmeasure.core.types import Array, Data
from fmeasure.inputs.row_metadata import MAX_WEIGHT, WEIGHT_RULE, get_invalid_weight_mask

MAX_AGGREGATED_ROWS = 20_000_000
MAX_LISTED_COLUMNS = 20  # in an error message
OBJECT_SAMPLE_SIZE = 9  # leading values of an object column that are checked for lists


def extract_frame_columns(
    frame: Data, key_columns: Sequence[str], weight_column: str | None
) -> tuple[list[Data], Data, Array | None]:
    """Return the key columns, the row weights and the moments.

    An eager frame has no moments. A lazy frame is aggregated, so it has moments and no weights.
    """
    table = nw.from_native(frame, pass_through=True)
    if not isinstance(table, (nw.DataFrame, nw.LazyFrame)):
        raise InputTypeError(
            f"A {type(frame).__name__} is not a data frame. For arrays, use count.",
            code="invalid_type",
        )
    _validate_columns(table, key_columns, weight_column)
    if isinstance(table, nw.LazyFrame):
        columns, moments = _aggregate_lazy_frame(table, key_columns, weight_column)
        return columns, None, moments
    weights = None if weight_column is None else table[weight_column].cast(nw.Float64).to_numpy()
    if weights is not None and get_invalid_weight_mask(weights).any():
        raise _make_invalid_weight_error(weight_column)
    return [table[name].to_native() for name in key_columns], weights, None


def _aggregate_lazy_frame(
    frame: Any, key_columns: Sequence[str], weight_column: str | None
) -> tuple[list[Data], Array]:
    """Return the distinct key combinations and their moments, of shape `(1 or 3, cell_count)`."""
    aliases = [f"key{i}" for i in range(len(key_columns))]
    expressions = [
        nw.col(name).alias(alias) for name, alias in zip(key_columns, aliases, strict=True)
    ]
    summed_columns: list[str] = []
    if weight_column is not None:
        weight = nw.col(weight_column).cast(nw.Float64)
        is_valid = nw.when((weight >= 0) & (weight <= MAX_WEIGHT)).then(1).otherwise(0)
        expressions += [
            weight.alias("weight"),
            (weight * weight).alias("squared_weight"),
            is_valid.alias("is_valid"),
        ]
        summed_columns = ["weight", "squared_weight", "is_valid"]
    sums = (nw.col(name).sum() for name in summed_columns)
    cells = frame.select(expressions).group_by(aliases).agg(nw.len(), *sums).collect()
    if len(cells) > MAX_AGGREGATED_ROWS:
        raise InputError(
            f"The columns have more than {MAX_AGGREGATED_ROWS:,} distinct combinations. Check that "
            "no column is an id or a score, or score the data in shards and add their counts.",
            code="limit_exceeded",
        )
    dtype = np.int64 if weight_column is None else float
    totals = np.array([cells[name].to_list() for name in ("len", *summed_columns)], dtype)
    row_counts, valid_counts = totals[0], totals[-1]
    if (valid_counts != row_counts).any():
        raise _make_invalid_weight_error(weight_column)
    return [cells[alias].to_native() for alias in aliases], totals[:3]


def _make_invalid_weight_error(column: str | None) -> InputError:
    return InputError(
        f"Column {format_value(column)} contains an invalid weight. {WEIGHT_RULE}",
        code="invalid_weight",
    )


def _validate_columns(table: Any, key_columns: Sequence[str], weight_column: str | None) -> None:
    """Raise InputError unless the columns exist and contain scalars, and weights are numeric."""
    schema = table.collect_schema()
    for name in key_columns if weight_column is None else [*key_columns, weight_column]:
        if name not in schema:
            raise InputError(
                f"The frame has no column {format_value(name)}. Its columns are "
                f"{format_list(schema.names(), MAX_LISTED_COLUMNS)}.",
                code="unknown_column",
            )
        has_objects = schema[name] == nw.Object and isinstance(table, nw.DataFrame)
        sample = table[name].head(OBJECT_SAMPLE_SIZE).to_list() if has_objects else []
        if schema[name].is_nested() or not all(isinstance(value, Hashable) for value in sample):
            raise InputError(
                f"Column {format_value(name)} contains lists. For sets of labels, use count_sets.",
                code="invalid_type",
            )
    if weight_column is None:
        return
    weight_dtype = schema[weight_column]
    if not (weight_dtype.is_numeric() or weight_dtype == nw.Boolean):
        raise InputError(
            f"Column {format_value(weight_column)} has dtype {weight_dtype}. Weights must be "
            "numeric.",
            code="invalid_weight",
        )
