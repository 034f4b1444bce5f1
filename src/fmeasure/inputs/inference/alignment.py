"""Rules for the keys of data in memory: pandas indexes, and rows that are objects with an id."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_count, format_list
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import CanonicalValues, ObjectRows, take_rows
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.label_parsing import normalize_id

BY_POSITION = Candidate("Rows pair by position, whatever their keys", {"align": "position"})
BY_KEY = Candidate("Rows with the same key pair", {"align": "index"})
MIN_MOVED_FRACTION = 0.5  # of the keys that differ, which must be in other rows to show an order


def are_reordered(first: Array, second: Array) -> bool:
    """Return whether most keys that differ by position occur elsewhere, so were not just edited."""
    shared_count = min(len(first), len(second))
    differs = first[:shared_count] != second[:shared_count]
    displaced = first[:shared_count][differs]
    if not len(displaced):
        return False
    others = np.sort(np.append(second[:shared_count][differs], second[shared_count:]))
    is_moved = others.take(np.searchsorted(others, displaced), mode="clip") == displaced
    return int(np.count_nonzero(is_moved)) > max(MIN_MOVED_FRACTION * len(displaced), 1)


def align_indexes(columns: Mapping[str, Data], spec: SpecBuilder) -> Mapping[str, Data]:
    """Return `columns` in one row order, which is that of the first, the truth."""
    indexes = _get_indexes(columns)
    if len(indexes) < 2 or spec.get("align") == "position":
        return columns
    (reference_name, reference), *others = indexes.items()
    unequal = {
        name: index for name, index in others if not (index is reference or index.equals(reference))
    }
    if spec.get("align") == "index":
        if unequal and reference_name != next(iter(columns)):
            raise InputError(
                f"{next(iter(columns))} has no index to align the other inputs with. Pass it as a "
                "pandas Series.",
                code="inapplicable_option",
            )
        for name, index in unequal.items():
            _validate_joinable(reference_name, reference, name, index)
        return {**columns, **{name: _reindex(columns[name], reference) for name in unequal}}
    for name, index in unequal.items():
        is_shared = _get_shared_mask(index, reference)
        # A default index next to other keys is that of freshly wrapped predictions.
        has_default_index = _is_default_index(index) or _is_default_index(reference)
        if is_shared.all() or (is_shared.any() and not has_default_index):
            raise AmbiguousInputError(
                f"The indexes of {reference_name} and {name} share keys, but in different rows.",
                [BY_KEY, BY_POSITION],
                code="misaligned_rows",
            )
    spec.infer("align", "position", "the indexes are " + ("unrelated" if unequal else "equal"))
    return columns


def validate_index_order(columns: Mapping[str, Data]) -> None:
    """Reject permuted pandas indexes, for the drop-in functions, which always pair by position."""
    indexes = list(_get_indexes(columns).items())
    for name, index in indexes[1:]:
        reference_name, reference = indexes[0]
        if len(index) != len(reference) or index.equals(reference):
            continue
        has_default_index = _is_default_index(index) or _is_default_index(reference)
        if not has_default_index and _get_shared_mask(index, reference).all():
            raise InputError(
                f"{reference_name} and {name} have the same index keys in another order. Align "
                f"them with {name}.reindex({reference_name}.index), or pass .to_numpy() to pair "
                "rows by position.",
                code="misaligned_rows",
            )


def align_objects(
    names: Sequence[str],
    values: Sequence[CanonicalValues],
    spec: SpecBuilder,
    _has_groups: bool,
    *,
    is_id_scored: bool,
) -> list[CanonicalValues]:
    """Return `values` in one row order, if the rows are objects with a unique key "id".

    With `is_id_scored` the id is also a predicted field, so a wrong one is not a conflict.
    """
    aligned = list(values)
    true_ids = _get_object_ids(values[0])
    if not true_ids or len(set(true_ids)) < len(true_ids) or spec.get("align") == "position":
        return aligned
    for i in range(1, len(values)):
        ids = _get_object_ids(values[i])
        if not ids or ids == true_ids:
            continue
        if not is_id_scored and sorted(ids) == sorted(true_ids):
            spec.infer("align", "index", "the rows have the same ids in another order")
        if spec.get("align") == "index":
            _validate_joinable(names[0], true_ids, names[i], ids)
            row_by_id = {key: row_index for row_index, key in enumerate(ids)}
            aligned[i] = take_rows(
                values[i], np.array([row_by_id.get(key, -1) for key in true_ids])
            )
        elif not is_id_scored or are_reordered(np.array(true_ids), np.array(ids)):
            raise AmbiguousInputError(
                f"The rows of {names[0]} and {names[i]} have different ids at the same position.",
                [BY_KEY, BY_POSITION],
                code="misaligned_rows",
            )
    return aligned


def _get_indexes(columns: Mapping[str, Data]) -> dict[str, Any]:
    if (pandas := sys.modules.get("pandas")) is None:
        return {}
    types = (pandas.Series, pandas.DataFrame)
    return {name: values.index for name, values in columns.items() if isinstance(values, types)}


def _get_shared_mask(index: Any, reference: Any) -> Array:
    return index.isin(reference) if index.nlevels == reference.nlevels else np.zeros(1, bool)


def _reindex(values: Any, index: Any) -> Any:
    """Reorder a pandas object. Nullable dtypes keep large integers exact beside missing rows."""
    return (values.convert_dtypes() if len(values) < len(index) else values).reindex(index)


def _is_default_index(index: Any) -> bool:
    return bool(index.equals(sys.modules["pandas"].RangeIndex(len(index))))


def _get_object_ids(values: CanonicalValues) -> list[str]:
    """Return each row's id as text, or nothing unless the first row is an object with an id."""
    rows = values.rows if isinstance(values, ObjectRows) else ()
    if not (len(rows) and isinstance(rows[0], dict) and "id" in rows[0]):
        return []
    return [
        normalize_id(str(row["id"])) if isinstance(row, dict) and "id" in row else f"(row {i})"
        for i, row in enumerate(rows)
    ]


def _validate_joinable(reference_name: str, reference: Any, name: str, keys: Any) -> None:
    """Reject duplicate keys, and keys that `reference` lacks, whose rows would be lost."""
    reference_set, key_set = set(reference), set(keys)
    if len(reference_set) < len(reference) or len(key_set) < len(keys):
        raise InputError(
            f"{reference_name} or {name} has duplicate keys, so their rows cannot pair by key.",
            code="duplicate_id",
        )
    if extra_keys := [key for key in keys if key not in reference_set]:
        raise InputError(
            f"{name} has {format_count(len(extra_keys), 'key')} that {reference_name} lacks, such "
            f"as {format_list(extra_keys[:3])}. Remove those rows.",
            code="length_mismatch",
        )
