"""Rules for a column that weights the rows, or that counts how often each occurs."""

import math
from collections.abc import Sequence

import numpy as np

from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_count, format_list, format_option
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.profiles import ColumnProfile, TableProfile
from fmeasure.inputs.inference.roles import Roles
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.kernels import contingency

MAX_UNNAMED_COLUMN_COUNT = 6  # beside more columns, only a conventional name suggests a count
MIN_GRID_DENSITY = 0.4  # the fraction of the combinations of keys that a group-by's rows fill
MIN_GRID_ROW_COUNT = 12  # fewer samples can fill a grid of several keys by chance
MIN_ROWS_PER_CLASS = 1.3  # in a confusion table, most classes have several rows
COUNT_NAMES = column_names.COUNT | column_names.WEAK_COUNT


def infer_weight(table: TableProfile, roles: Roles, spec: SpecBuilder) -> tuple[Roles, list[str]]:
    """Add a column such as `sample_weight` to the roles. Return them and notes."""
    columns = table.find_named_columns(column_names.WEIGHT, roles.used_columns)
    if "weight" in spec or not columns:
        return roles, []
    spec.infer("weight", columns[0].selector, "its name is conventional for weights")
    note = (
        f"Read {columns[0].display_name} as the weights. For none, pass "
        f"{format_option('weight', '')}."
    )
    return roles._replace(weight=columns[0]), [note]


def infer_frequency(
    table: TableProfile, roles: Roles, spec: SpecBuilder
) -> tuple[Roles, list[str]]:
    """Add the count column of an aggregated table to the roles. Return them and notes.

    A group-by leaves no two rows with the same keys, and no column that identifies a sample.
    """
    if "frequency" in spec or any(column.is_nested for column in roles.scored_columns):
        return roles, []
    other_columns = [
        column
        for column in table.all_columns
        if column not in roles.used_columns and not _is_row_index(column)
    ]
    named_columns = [column for column in other_columns if column.normalized_name in COUNT_NAMES]
    is_narrow = len(other_columns) <= MAX_UNNAMED_COLUMN_COUNT
    count_columns = list(filter(_may_be_count, named_columns or other_columns * is_narrow))
    if not count_columns:
        return roles, []

    sample_keys = list(filter(_identifies_samples, [*other_columns, *_list_key_columns(roles)]))
    # An export may number the rows of a group-by, and pandas names a count after the counted id.
    numbers_rows = all(key.has_row_numbers for key in sample_keys) and len(other_columns) == 2
    densities = {
        column: _compute_key_density(column, other_columns, roles)
        if sample_keys in ([], [column])
        or (numbers_rows and column.normalized_name in column_names.COUNT)
        else 0
        for column in count_columns
    }
    plausible_columns = [
        column
        for column, density in densities.items()
        if density >= MIN_GRID_DENSITY
        or (density and column in named_columns)
        or (column.normalized_name in column_names.COUNT and other_columns == [column])
    ]
    if not plausible_columns:
        return roles, _report_unused_count(named_columns, spec)
    column = plausible_columns[0]
    is_certain = column.normalized_name in column_names.COUNT and not (
        column.is_fractional or sample_keys
    )
    if not (is_certain and plausible_columns == [column] and densities[column] >= MIN_GRID_DENSITY):
        raise _make_frequency_error(table, plausible_columns)
    spec.infer("frequency", column.selector, "it is named as a count, and no row repeats")
    note = (
        f"Read {column.display_name} as how often each row occurs. If it is not, pass "
        f"{format_option('frequency', '')}."
    )
    return roles._replace(frequency=column), [note]


def _list_key_columns(roles: Roles) -> list[ColumnProfile]:
    return [*(grouping.column for grouping in roles.groupings), *filter(None, [roles.cluster])]


def _is_row_index(column: ColumnProfile) -> bool:
    """Return whether the column numbers the rows, as a saved group-by's index does too."""
    return column.is_index or (column.is_id and column.is_empty)


def _identifies_samples(column: ColumnProfile) -> bool:
    is_named_id = column.is_id and bool(column.title)
    return column.is_unique and (is_named_id or not column.is_numeric)


def _may_be_count(column: ColumnProfile) -> bool:
    """Return whether the values are non-negative integers, or named as shares of the rows."""
    is_named = column.normalized_name in COUNT_NAMES
    if not column.is_numeric:
        return False
    numbers = column.sample_numbers
    is_last = column is column.table.stored_columns[-1]
    if column.is_id and column.title and not (is_last and (np.diff(numbers) < 0).any()):
        return False
    if len(column.label_counts) < 2 and column.normalized_name not in column_names.COUNT:
        return False
    if is_named:
        return not (numbers < 0).any()
    is_count = bool((numbers >= 0).all() and numbers.max() > 1) and not (numbers % 1).any()
    return is_count and not column.has_row_numbers


def _compute_key_density(
    count_column: ColumnProfile, other_columns: Sequence[ColumnProfile], roles: Roles
) -> float:
    """Return the fraction of all combinations of the keys that occur, or 0 if any repeats."""
    if not all(scored.has_labels for scored in roles.inputs):
        return 0
    row_count = len(count_column.sample_values)
    is_named = count_column.normalized_name in COUNT_NAMES
    keys = [*roles.scored_columns, *_list_key_columns(roles)]
    if _has_distinct_rows(keys):
        has_repeated_classes = row_count >= MIN_ROWS_PER_CLASS * len(keys[0].label_counts)
        return float(is_named or has_repeated_classes)

    extra_keys = [
        column
        for column in other_columns
        if column is not count_column and _may_be_group_key(column)
    ]
    keys += extra_keys
    density = row_count / math.prod(len(set(column.sample_texts)) for column in keys)
    is_grid = density >= MIN_GRID_DENSITY and row_count >= MIN_GRID_ROW_COUNT
    # With many features, the rows of a sample are distinct too.
    is_suggestive = is_named and len(other_columns) <= MAX_UNNAMED_COLUMN_COUNT
    is_plausible = bool(extra_keys) and (is_suggestive or is_grid) and _has_distinct_rows(keys)
    return max(density, math.ulp(0)) if is_plausible else 0


def _may_be_group_key(column: ColumnProfile) -> bool:
    """Return False for measurements, which make rows distinct without any aggregation."""
    if column.is_nested or column.is_free_text or column.is_fractional:
        return False
    return not column.is_numeric or 2 * len(column.label_counts) <= len(column.sample_values)


def _has_distinct_rows(keys: Sequence[ColumnProfile]) -> bool:
    """Test the sample, and only if that is positive, all rows."""
    rows = list(zip(*(column.sample_texts for column in keys), strict=True))
    if len(rows) < 2 or len(set(rows)) < len(rows):
        return False
    table = keys[0].table
    codes = [values.codes for values in table.load([(column, "categories") for column in keys])]
    return contingency.count_distinct_rows(codes, None, None).entry_count == table.row_count


def _report_unused_count(named_columns: Sequence[ColumnProfile], spec: SpecBuilder) -> list[str]:
    columns = [
        column
        for column in named_columns
        if column.normalized_name in {*column_names.COUNT, "frequency"}
    ]
    if not columns:
        return []
    spec.infer("frequency", "", "the rows are not those of a group-by")
    return [
        f"Each row counts once. If {columns[0].display_name} says how often it occurs, pass "
        f"{format_option('frequency', columns[0].selector)}."
    ]


def _make_frequency_error(
    table: TableProfile, columns: Sequence[ColumnProfile]
) -> AmbiguousInputError:
    values = table.load([(column, "lenient_numbers") for column in columns])
    candidates = []
    for column, numbers in zip(columns, values, strict=True):
        if column.is_fractional:
            description = f"Each row has the weight {column.display_name}"
            candidates.append(Candidate(description, {"weight": column.selector}))
        else:
            total = f"{np.nansum(numbers):,.0f} in total"
            description = f"Each row stands for {column.display_name} rows ({total})"
            candidates.append(Candidate(description, {"frequency": column.selector}))
    description = f"Each row is one sample ({table.row_count:,} in total)"
    names = format_list(columns, format_item=lambda column: column.display_name)
    return AmbiguousInputError(
        f"{table.name} has {format_count(table.row_count, 'row')} that may be aggregated, with "
        f"their counts in {names}.",
        [*candidates, Candidate(description, {"frequency": ""})],
    )
