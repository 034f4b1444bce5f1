"""Conversion of the columns that are not scored: weights, clusters, groups and features."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from fmeasure.core.options import InputOptions
from fmeasure.core.types import Array
from fmeasure.inputs import binning, row_metadata
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.profiles import ColumnProfile, Representation
from fmeasure.inputs.label_parsing import (
    clean_text,
    is_missing_text,
    normalize_id,
    parse_float,
    parse_number,
)
from fmeasure.io.tables.column_readers import NON_NUMERIC_VALUE
from fmeasure.io.tables.loading import LoadedTables

MAX_CATEGORY_COUNT = 200  # in the sample; a feature with more is read as numbers or dates
MIN_TIMESTAMP, MAX_TIMESTAMP = np.datetime64("1995"), np.datetime64("2100")


def get_row_options(loaded: LoadedTables) -> InputOptions:
    """Return the options `sample_weight`, `frequency` and `cluster`, with a value per row."""
    roles = loaded.roles
    options: InputOptions = {}
    if roles.weight:
        options["sample_weight"] = _get_valid_numbers(
            loaded, roles.weight, row_metadata.get_invalid_weight_mask, row_metadata.WEIGHT_RULE
        )
    if roles.frequency:
        options["frequency"] = _get_valid_numbers(
            loaded,
            roles.frequency,
            row_metadata.get_invalid_frequency_mask,
            row_metadata.FREQUENCY_RULE,
        )
    if roles.cluster:
        codes, texts = loaded.get_values(roles.cluster, "categories")
        keys = [normalize_id(clean_text(text)) or None for text in texts]
        if None in keys and (is_empty := np.array([key is None for key in keys]).take(codes)).any():
            raise loaded.make_cell_error(
                roles.cluster, int(is_empty.argmax()), ". Give each row a cluster."
            )
        options["cluster"] = Categorical(codes, keys)
    return options


def get_group_columns(loaded: LoadedTables) -> dict[str, Categorical] | None:
    """Return each row's key in each grouping, by name."""
    columns = {}
    for grouping in loaded.roles.groupings:
        column, bins = grouping
        values = loaded.get_values(column, grouping.representation)
        if bins is None:
            keys = Categorical(values.codes, _parse_group_keys(values.categories))
        elif bins.isdigit():
            keys = binning.bin_numbers(values, int(bins))
        else:
            days, is_invalid = _parse_days(values)
            if is_invalid.any():
                remedy = ", not a date. Write it as 2026-03-02, or as Unix time."
                raise loaded.make_cell_error(column, int(is_invalid.argmax()), remedy)
            keys = binning.bin_dates(days, bins)
        columns[column.name + f":{bins}" * (column.name in columns)] = keys
    return columns or None


def load_features(loaded: LoadedTables) -> dict[str, Any]:
    """Load the scalar columns without a role, as numbers or days where they hold those."""
    used_columns = set(loaded.roles.used_columns)
    columns: dict[str, ColumnProfile] = {}
    for table in loaded.tables:
        table.discover_columns()
        for column in table.all_columns:
            is_named = column.title or not table.has_header
            if is_named and column not in used_columns and not column.is_nested:
                columns.setdefault(column.name, column)
    representations = {column: _select_representation(column) for column in columns.values()}
    loaded.load([(column, form) for column, form in representations.items() if form])
    return {
        name: _get_feature(loaded, column, representations[column])
        for name, column in columns.items()
    }


def _select_representation(column: ColumnProfile) -> Representation | None:
    """Return None for ids, which are not searched."""
    texts = [text for text in column.sample_texts if not is_missing_text(text)]
    if len(set(texts)) <= MAX_CATEGORY_COUNT:
        return "categories"
    if column.is_id:
        return None
    if column.is_numeric and not _have_leading_zeros(texts):
        return "lenient_numbers"
    return "categories" if np.isnat(binning.parse_dates(texts)).any() else "dates"


def _get_feature(
    loaded: LoadedTables, column: ColumnProfile, representation: Representation | None
) -> Array | Categorical:
    if representation is None:
        return np.arange(loaded.row_count)
    values = loaded.get_values(column, representation)
    if representation == "lenient_numbers" and not (values == NON_NUMERIC_VALUE).any():
        if column_names.split_words(column.title) & column_names.TIME_WORDS:
            days, is_invalid = _parse_days(values)
            # Outside this range the numbers are durations, such as response_time_ns.
            if not (is_invalid | (days < MIN_TIMESTAMP) | (days > MAX_TIMESTAMP)).any():
                return days
        return values
    if representation == "dates":
        days, is_invalid = _parse_days(values)
        if not is_invalid.any():
            return days
    # Rows after the sample may hold words, which are values too.
    codes, categories = loaded.get_values(column, "categories")
    texts = list(map(clean_text, categories))
    if column.is_numeric and not _have_leading_zeros(texts):
        numbers = [parse_float(text, column.table.has_decimal_comma) for text in texts]
        has_words = any(text.isalpha() and not is_missing_text(text) for text in texts)
        if None not in numbers and not has_words:
            return Categorical(codes, numbers)
    return Categorical(codes, [text or None for text in texts])


def _have_leading_zeros(texts: Sequence[str]) -> bool:
    """Return whether the texts are codes, such as the postcode 01234."""
    return any(text[:1] == "0" and text[1:2].isdigit() for text in texts)


def _get_valid_numbers(
    loaded: LoadedTables,
    column: ColumnProfile,
    get_invalid_mask: Callable[[Array], Array],
    rule: str,
) -> Array:
    numbers = loaded.get_values(column, "numbers")
    if (is_invalid := get_invalid_mask(numbers)).any():
        raise loaded.make_cell_error(column, int(is_invalid.argmax()), f". {rule}")
    return numbers


def _parse_days(values: Array | Categorical) -> tuple[Array, Array]:
    """Return each row's day, and a mask of the rows that hold something other than a date."""
    if isinstance(values, Categorical):
        texts = list(map(clean_text, values.categories))
        days = binning.parse_dates(texts).take(values.codes)
        is_present = np.array([not is_missing_text(text) for text in texts]).take(values.codes)
    else:
        days, is_present = binning.parse_numeric_dates(values), values == values
    return days, np.isnat(days) & is_present


def _parse_group_keys(texts: Sequence[str | None]) -> Sequence[Hashable]:
    """Return the keys as integers if all are written as such, and otherwise as text."""
    keys = [clean_text(text) or None for text in texts]
    numbers = [key and parse_number(key) for key in keys]
    are_integers = all(
        not key or (type(number) is int and key.removesuffix(".0") == str(number))
        for key, number in zip(keys, numbers, strict=True)
    )
    return numbers if are_integers else keys
