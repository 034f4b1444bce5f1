"""Alignment of the rows of a truth table and of prediction tables, by id or by position."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sort_unique
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_option
from fmeasure.core.types import Array
from fmeasure.inputs.inference.profiles import ColumnProfile
from fmeasure.inputs.label_parsing import clean_text, normalize_id
from fmeasure.io.tables.keys import EMPTY_ID_HASH
from fmeasure.io.tables.table import Table
from fmeasure.kernels import sorting, threads

ABSENT_ROW = -1
EXAMPLE_COUNT = 3


class JoinResult(NamedTuple):
    """The rows to score.

    Attributes
    ----------
    row_indices
        For each table, its row for each scored row or ABSENT_ROW. None means the identity.
    extra_counts
        For each system, the number of predictions without a row in the truth.
    mismatches
        Sentences on the rows that only some tables have.
    has_blank_lines
        Whether the absent rows are blank lines.
    """

    row_indices: list[Array | None]
    extra_counts: Sequence[int] = ()
    mismatches: Sequence[str] = ()
    has_blank_lines: bool = False


def join_by_id(ids: Sequence[ColumnProfile]) -> JoinResult:
    """Align each table with the first, on one id column per table."""
    keys = [_load_ids(column) for column in ids]
    reordered = [i for i, table_keys in enumerate(keys) if not np.array_equal(table_keys, keys[0])]
    if not reordered:
        _validate_unique(ids[0], keys[0], np.sort(keys[0]))
        return JoinResult([None] * len(ids))
    results = threads.map_parallel(sorting.sort_with_indices, [keys[i] for i in (0, *reordered)])
    sorted_tables = {i: results.pop(0) for i in (0, *reordered)}
    for i, (sorted_keys, _) in sorted_tables.items():
        _validate_unique(ids[i], keys[i], sorted_keys)

    row_indices: list[Array | None] = [None] * len(ids)
    extra_counts = [0] * (len(ids) - 1)
    mismatches = []
    true_keys, true_order = sorted_tables[0]
    for i in reordered:
        sorted_keys, order = sorted_tables.pop(i)
        if not np.array_equal(sorted_keys, true_keys):
            positions = np.minimum(np.searchsorted(sorted_keys, true_keys), len(sorted_keys) - 1)
            is_found = sorted_keys.take(positions) == true_keys
            is_extra = np.ones(len(sorted_keys), bool)
            is_extra[positions[is_found]] = False
            extra_counts[i - 1] = int(np.count_nonzero(is_extra))
            mismatches += _report_absent_ids(ids[i], ids[0], true_order[~is_found])
            mismatches += _report_absent_ids(ids[0], ids[i], order[is_extra])
            order = np.where(is_found, order.take(positions), ABSENT_ROW)
        row_indices[i] = table_rows = np.empty(len(true_keys), order.dtype)
        table_rows[true_order] = order
    return JoinResult(row_indices, extra_counts, mismatches)


def join_by_position(tables: Sequence[Table]) -> JoinResult:
    """Align rows in order. Blank lines of a single column are values if that equalizes lengths."""
    row_counts = [table.row_count for table in tables]
    blank_lines = [table.locate_blank_lines() for table in tables]
    # Each table's row count, and the index of the row after each of its blank lines.
    gaps = [
        (count, next_rows) for count, (next_rows, _) in zip(row_counts, blank_lines, strict=True)
    ]
    interior_counts = [int(np.count_nonzero(next_rows < count)) for count, next_rows in gaps]
    length = max(np.add(row_counts, interior_counts).tolist())
    are_equal = len(set(row_counts)) == 1
    can_fill = all(count + len(next_rows) >= length for count, next_rows in gaps)
    if can_fill and (any(interior_counts) or not are_equal):
        rows = np.array(
            [
                np.insert(np.arange(count), next_rows, ABSENT_ROW)[:length]
                for count, next_rows in gaps
            ]
        )
        return JoinResult(list(rows[:, (rows != ABSENT_ROW).any(axis=0)]), has_blank_lines=True)
    if are_equal and np.count_nonzero(interior_counts) < 2:
        return JoinResult([None] * len(tables))

    lengths = format_list(
        [f"{table.name} has {format_count(table.row_count, 'row')}" for table in tables], 20, str
    )
    for (_, locations), interior_count in zip(blank_lines, interior_counts, strict=True):
        if interior_count:
            file, line_number = locations[0]
            raise InputError(
                f"{lengths}, and {file.source.format_location(line_number)} is blank, so it is "
                'unclear which rows pair. Write "" for each missing value, and remove the other '
                "blank lines.",
                code="length_mismatch",
            )
    true_rows = np.arange(row_counts[0])
    return JoinResult(
        [
            None if count == row_counts[0] else np.where(true_rows < count, true_rows, ABSENT_ROW)
            for count in row_counts
        ],
        [max(count - row_counts[0], 0) for count in row_counts[1:]],
        [f"The lengths differ: {lengths}, and they pair by position."],
    )


def _load_ids(column: ColumnProfile) -> Array:
    [keys] = column.table.load([(column, "keys")])
    if not keys.all():
        location = column.table.format_location(int((keys == EMPTY_ID_HASH).argmax()))
        raise InputError(
            f"{location}: {column.display_name} is empty. Every row needs an id to be joined on.",
            code="missing_value",
        )
    return keys


def _validate_unique(column: ColumnProfile, keys: Array, sorted_keys: Array) -> None:
    duplicates = sort_unique(sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]])
    if len(duplicates):
        row_indices = np.array([(keys == key).argmax() for key in duplicates[:EXAMPLE_COUNT]])
        remedy = "Keep one row per id."
        if column.table.shard_count > 1:
            remedy += (
                f" If its files are systems, name each. For seeds, pass {format_option('runs')}."
            )
        raise InputError(
            f"{column.table.name} has {format_count(len(duplicates), 'duplicate id')}, such as "
            f"{_format_ids(column, row_indices)}. {remedy}",
            code="duplicate_id",
        )


def _report_absent_ids(
    lacking: ColumnProfile, source: ColumnProfile, row_indices: Array
) -> list[str]:
    """Return a sentence on the rows of `source` whose ids `lacking` does not have, if any."""
    if not len(row_indices):
        return []
    return [
        f"{lacking.table.name} lacks {format_count(len(row_indices), 'id')} that "
        f"{source.table.name} has, such as {_format_ids(source, row_indices)}."
    ]


def _format_ids(column: ColumnProfile, row_indices: Array) -> str:
    [values] = column.table.read_values_at([column], np.sort(row_indices)[:EXAMPLE_COUNT])
    return format_list([normalize_id(clean_text(value)) for value in values])
