"""The canonical representations to which every input is converted."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.arrays import compute_offsets, concatenate_ranges, get_code_dtype
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_value
from fmeasure.core.types import Array
from fmeasure.inputs.encoding import Categorical, LabelColumn, drop_unused_categories, encode_list


class Matrix(NamedTuple):
    """A dense or SciPy sparse numeric array with two or more axes, and optional column names."""

    values: Any
    column_names: Sequence[Any] | None = None
    upcast: Callable[[Array], Array] | None = None  # converts 16-bit values to float32

    def to_numbers(self) -> Any:
        """Return the values, upcast if they are stored in 16 bits."""
        return self.upcast(self.values) if self.upcast else self.values


class ObjectRows(NamedTuple):
    """One Python object per row, such as a set of labels, a list of tags or a text."""

    rows: Sequence[Any]


class RaggedLabels(NamedTuple):
    """The concatenated labels of all rows, and the number of labels in each row."""

    items: Categorical
    lengths: Array
    is_missing: Array  # boolean per row; a missing row differs from an empty one


type CanonicalValues = LabelColumn | Matrix | ObjectRows | RaggedLabels


def get_row_count(values: CanonicalValues) -> int:
    """Return the number of rows in any canonical representation."""
    if isinstance(values, np.ndarray):
        return len(values)
    if isinstance(values, Matrix):
        return int(values.values.shape[0])
    return len(values.lengths if isinstance(values, RaggedLabels) else values[0])


def take_rows(values: Any, row_indices: Array) -> Any:
    """Select rows of a numeric array or canonical values. Index -1 selects a missing value."""
    has_missing = row_indices.min(initial=0) < 0
    if isinstance(values, Categorical):
        codes, categories = values
        if has_missing:
            missing_code = np.array(len(categories), get_code_dtype(len(categories) + 1))
            codes = np.append(codes, missing_code)
            categories = [*categories, None]
        return Categorical(codes[row_indices], categories)
    if isinstance(values, RaggedLabels):
        lengths = np.append(values.lengths, 0)[row_indices]
        codes = values.items.codes.take(
            concatenate_ranges(compute_offsets(values.lengths)[row_indices], lengths)
        )
        is_missing = np.append(values.is_missing, True)[row_indices]
        items = drop_unused_categories(Categorical(codes, values.items.categories))
        return RaggedLabels(items, lengths, is_missing)
    if isinstance(values, Matrix) and (values.values.ndim == 2 or not has_missing):
        return values._replace(values=take_rows(values.values, row_indices))
    if isinstance(values, (Matrix, ObjectRows)):
        return ObjectRows(list(map([*values[0], None].__getitem__, row_indices.tolist())))
    if not has_missing:
        return values[row_indices]
    nan_row = np.full((1, *values.shape[1:]), np.nan, np.float32)
    return np.concatenate([values, nan_row])[row_indices]


def insert_missing_rows(values: Any, is_missing: Array) -> Any:
    """Expand `values` to `len(is_missing)` rows, with a missing value where `is_missing` is set."""
    if not is_missing.any():
        return values
    return take_rows(values, np.where(is_missing, -1, (~is_missing).cumsum() - 1))


def describe_shape(values: CanonicalValues) -> str:
    """Describe the shape of `values` for an error message, as the object of "has"."""
    if isinstance(values, Matrix):
        return f"shape {values.values.shape}"
    if isinstance(values, (ObjectRows, RaggedLabels)):
        return "a collection per row"
    return "one value per row"


def validate_lengths(lengths: Mapping[str, int]) -> None:
    """Raise InputError unless all row counts, keyed by input name, are equal."""
    (first_name, expected), *other_lengths = lengths.items()
    for name, actual in other_lengths:
        if actual != expected:
            raise InputError(
                f"{first_name} has {format_count(expected, 'row')} but {name} has {actual:,}. "
                "They must describe the same rows, in the same order.",
                code="length_mismatch",
            )


def is_missing_row(row: object) -> bool:
    """Return whether `row` is None, NaN or pandas.NA."""
    return row is None or (isinstance(row, float) and row != row) or type(row).__name__ == "NAType"


def validate_collections(name: str, rows: Sequence[Any], hint: str) -> tuple[Sequence[Any], Array]:
    """Return `rows` with each missing row replaced by `()`, and a boolean mask of those rows.

    Raise InputError, with `hint` in its message, if any other row is not a collection.
    """
    if set(map(type, rows)) <= {set, frozenset, list, tuple}:
        return rows, np.zeros(len(rows), bool)
    missing_mask = np.array([is_missing_row(row) for row in rows])
    rows = [
        () if is_missing else row
        for row, is_missing in zip(rows, missing_mask.tolist(), strict=True)
    ]
    for i, row in enumerate(rows):
        try:
            is_collection = not isinstance(row, (str, bytes, Mapping)) and len(row) >= 0
        except TypeError:
            is_collection = False
        if not is_collection:
            raise InputError(f"{name}[{i}] is {format_value(row)}. {hint}", code="invalid_type")
    return rows, missing_mask


def flatten_rows(name: str, values: ObjectRows | RaggedLabels, hint: str) -> RaggedLabels:
    """Convert rows of collections to RaggedLabels. `hint` ends the error for an invalid row."""
    if isinstance(values, RaggedLabels):
        return values
    rows, is_missing = validate_collections(name, values.rows, hint)
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return RaggedLabels(encode_list(rows, int(lengths.sum())), lengths, is_missing)


def to_row_list(values: CanonicalValues) -> Sequence[Any]:
    """Return one Python object per row."""
    if isinstance(values, ObjectRows):
        return values.rows
    if isinstance(values, Categorical):
        return values.to_list()
    if not isinstance(values, RaggedLabels):
        return (values.to_numbers() if isinstance(values, Matrix) else values).tolist()
    items = values.items.to_list()
    offsets = compute_offsets(values.lengths).tolist()
    return [
        None if is_missing else items[start:stop]
        for is_missing, start, stop in zip(values.is_missing, offsets, offsets[1:], strict=False)
    ]
