"""Conversion of columns to the discrete features that the slice search takes."""

import datetime
import enum
from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import find_used_codes
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list
from fmeasure.core.sparse_counts import NO_LABEL_CODE, SparseCounts, make_moments
from fmeasure.core.types import Array, Data
from fmeasure.inputs import binning
from fmeasure.inputs.binning import Bin
from fmeasure.inputs.canonical import validate_lengths
from fmeasure.inputs.containers import to_canonical, to_numeric_array
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.row_metadata import encode_keys, serialize_key, sort_categories
from fmeasure.stats.slice_search import Feature
from fmeasure.tasks.base import MatchResult

MAX_COLUMN_COUNT = 100
BIN_COUNT = 10  # a numeric column with at most this many distinct values is not binned
MAX_PERIOD_COUNT = 26
MAX_CATEGORY_COUNT = 200  # per column. Rarer categories are not searched.
MAX_CATEGORY_CHARACTERS = 30  # on average. Longer values are free text.
MAX_UNEXPLAINED_SHARE = 0.01  # of the labels' variation, for a column that restates them
SAMPLE_SIZE = 2000
DEPENDENCE_SAMPLE_SIZE = 20_000
CORRECTNESS_NAMES = frozenset(
    {"correct", "iscorrect", "right", "ok", "hit", "match", "wrong", "error", "iserror", "mistake"}
)


class SkipReason(enum.StrEnum):
    """Why a column is not searched."""

    IDENTIFIER = "identifiers"
    CONSTANT = "constant or nested"
    LABEL_COPY = "copies of the truth or the prediction"


class Slicer(NamedTuple):
    """A feature with its name, and the value of each of its codes."""

    name: str
    feature: Feature
    values: Sequence[object]
    is_text_length: bool = False

    def get_condition(self, index: int) -> object:
        """Return a condition as JSON: a value, or a range as [low, high]."""
        first, last = (self.values[code] for code in self.feature.code_ranges[index])
        if isinstance(first, Bin) and isinstance(last, Bin):
            bounds = [serialize_key(first.low), serialize_key(last.high)]
            return {"length": bounds} if self.is_text_length else bounds
        return (
            serialize_key(first) if first == last else [serialize_key(first), serialize_key(last)]
        )


def build_slicers(
    columns: Mapping[str, Data], matches: MatchResult
) -> tuple[list[Slicer], list[str]]:
    """Return a slicer for each searchable column, and notes on the others."""
    if len(columns) > MAX_COLUMN_COUNT:
        raise InputError(
            f"There are {len(columns):,} features, and the limit is {MAX_COLUMN_COUNT}. "
            "Pass only the relevant ones.",
            code="limit_exceeded",
        )
    slicers = []
    skipped: dict[SkipReason, list[str]] = {}
    for name, values in columns.items():
        slicer = _build_slicer(str(name), values, matches)
        if isinstance(slicer, SkipReason):
            skipped.setdefault(slicer, []).append(str(name))
        else:
            slicers.append(slicer)
    return slicers, [
        f"Not searched ({reason}): {format_list(names, 20)}." for reason, names in skipped.items()
    ]


def _build_slicer(name: str, values: Data, matches: MatchResult) -> Slicer | SkipReason:
    if column_names.normalize_name(name) in column_names.SCORE | {"confidence"}:
        return SkipReason.LABEL_COPY
    row_count = matches.rows.row_count
    dtype_kind = getattr(getattr(values, "dtype", None), "kind", "O")
    array = np.asanyarray(values) if dtype_kind in "iufM" else None
    if type(array) is np.ndarray and array.ndim == 1 and array.dtype.kind == dtype_kind:
        validate_lengths({"y_true": row_count, name: len(array)})  # these need no encoding
        if dtype_kind == "M":
            return _slice_dates(name, array.astype("datetime64[D]"))
        max_distinct = BIN_COUNT + 1 if dtype_kind == "f" else MAX_CATEGORY_COUNT
        if len(np.unique(array[:SAMPLE_SIZE])) > max_distinct:
            if dtype_kind != "f" and column_names.is_id_name(name):
                return SkipReason.IDENTIFIER
            return _slice_numbers(name, to_numeric_array(array, name), matches)
    try:
        column = to_canonical(values, name)
    except InputError:
        return SkipReason.CONSTANT
    if not isinstance(column, (np.ndarray, Categorical)):
        return SkipReason.CONSTANT
    return _slice_encoded(name, encode_keys(column, name, row_count), matches)


def _slice_encoded(name: str, column: Categorical, matches: MatchResult) -> Slicer | SkipReason:
    keys = [key for key in column.categories if key is not None]
    if len(column.categories) < 2 or not keys:
        return SkipReason.CONSTANT
    key_types = set(map(type, keys))
    is_mostly_unique = len(keys) > max(matches.rows.row_count / 2, 2 * BIN_COUNT)
    has_many_keys = is_mostly_unique or len(keys) > MAX_CATEGORY_COUNT
    if column_names.is_id_name(name) and has_many_keys:
        return SkipReason.IDENTIFIER
    if key_types <= {int, float} and len(keys) > BIN_COUNT:
        return _slice_numbers(name, np.array(column.categories, float).take(column.codes), matches)
    if _are_dates(keys):
        return _slice_dates(name, binning.parse_dates(column.categories).take(column.codes))
    if key_types == {str} and has_many_keys:
        is_free_text = np.mean([" " in key or not key.isascii() for key in keys[:200]]) > 0.5
        if is_free_text:
            lengths = np.array([np.nan if key is None else len(key) for key in column.categories])
            if is_mostly_unique or np.nanmean(lengths) > MAX_CATEGORY_CHARACTERS:
                bins = binning.bin_numbers(lengths.take(column.codes), BIN_COUNT)
                return _slice_ordinal(name, bins, is_text_length=True)
        if is_mostly_unique:
            return SkipReason.IDENTIFIER
    if _restates_labels(name, column, matches):
        return SkipReason.LABEL_COPY
    return _slice_nominal(name, column)


def _are_dates(keys: Sequence[object]) -> bool:
    first = keys[0]
    is_candidate = isinstance(first, datetime.date) or (
        type(first) is str and first[4:5] in ("-", "/")
    )
    return is_candidate and not np.isnat(binning.parse_dates(keys)).any()


def _slice_dates(name: str, days: Array) -> Slicer | SkipReason:
    """Use the shortest period that gives at most MAX_PERIOD_COUNT values."""
    for period in binning.PERIODS:
        column = sort_categories(binning.bin_dates(days, period))
        if len(column.categories) <= MAX_PERIOD_COUNT:
            return _slice_ordinal(name, column)
    return _slice_nominal(name, column)


def _slice_numbers(name: str, values: Array, matches: MatchResult) -> Slicer | SkipReason:
    if (np.diff(values) == 1).all():
        return SkipReason.IDENTIFIER
    for label_codes in _get_row_labels(matches):
        used_codes = find_used_codes(label_codes)
        if len(used_codes) == 2:  # a score restates the labels that a threshold on it gives
            first, second = (values.compress(label_codes == code) for code in used_codes)
            if first.max() <= second.min() or second.max() <= first.min():
                return SkipReason.LABEL_COPY
        elif len(np.unique(values[:5000])) <= len(used_codes):
            distinct, codes = np.unique(values, return_inverse=True)
            if _determines(codes, label_codes) and len(distinct) <= len(used_codes):
                return SkipReason.LABEL_COPY
    return _slice_ordinal(name, binning.bin_numbers(values, BIN_COUNT))


def _slice_ordinal(
    name: str, column: Categorical, *, is_text_length: bool = False
) -> Slicer | SkipReason:
    """Make a condition of each range of adjacent values, and one of the missing value."""
    code_count = len(column.categories)
    has_missing = column.categories[-1] is None
    value_count = code_count - has_missing
    full_range = (0, value_count - 1)
    ranges = [
        pair for pair in combinations_with_replacement(range(value_count), 2) if pair != full_range
    ]
    if has_missing:
        ranges.append((value_count, value_count))
    if not ranges:
        return SkipReason.CONSTANT
    return Slicer(
        name, Feature(column.codes, code_count, np.array(ranges)), column.categories, is_text_length
    )


def _slice_nominal(name: str, column: Categorical) -> Slicer:
    """Make a condition of each of the most frequent values. The others share one more code."""
    codes, values = column
    if len(values) > MAX_CATEGORY_COUNT:
        most_frequent = np.argsort(-np.bincount(codes), kind="stable")[:MAX_CATEGORY_COUNT]
        code_map = np.full(len(values), MAX_CATEGORY_COUNT, np.int32)
        code_map[most_frequent] = np.arange(MAX_CATEGORY_COUNT)
        codes, values = code_map.take(codes), [values[code] for code in most_frequent.tolist()]
    ranges = np.arange(len(values)).repeat(2).reshape(-1, 2)
    code_count = min(len(column.categories), MAX_CATEGORY_COUNT + 1)
    return Slicer(name, Feature(codes, code_count, ranges), values)


def _get_row_labels(matches: MatchResult) -> Array:
    """Return the true and predicted codes as (2, row_count), or nothing with several per row."""
    decisions = matches.systems[0]
    if not matches.settings.single_label or matches.settings.has_sequences:
        return np.empty((0, 0), int)
    if decisions.row_indices is None:
        return decisions.cells
    codes = np.full((2, matches.rows.row_count), NO_LABEL_CODE)
    codes[:, decisions.row_indices] = decisions.cells
    return codes


def _restates_labels(name: str, column: Categorical, matches: MatchResult) -> bool:
    label_codes = _get_row_labels(matches)
    if not len(label_codes):
        return False
    true_codes, predicted_codes = label_codes
    is_correctness_name = column_names.normalize_name(name) in CORRECTNESS_NAMES
    if is_correctness_name and _determines(column.codes, true_codes == predicted_codes):
        return True
    if len(column.categories) * 4 >= matches.rows.row_count:
        return False  # with a few rows per category, any column determines the labels
    return (
        _determines(column.codes, true_codes)
        or _determines(column.codes, predicted_codes)
        or _determines(predicted_codes, column.codes)
    )


def _determines(source_codes: Array, target_codes: Array) -> bool:
    """Return whether the target is almost a function of the source, in a sample of the rows."""
    step = len(source_codes) // DEPENDENCE_SAMPLE_SIZE | 1
    keys = np.array([source_codes[::step], target_codes[::step]], np.int64)
    keys = keys[:, (keys >= 0).all(axis=0)]
    if not keys.size:
        return False
    (sources, targets), (row_counts,) = SparseCounts(keys, make_moments(keys.shape[1])).compact()
    majority_counts = np.zeros(sources.max() + 1, int)
    np.maximum.at(majority_counts, sources, row_counts)
    baseline_errors = row_counts.sum() - np.bincount(targets, row_counts).max()
    remaining_errors = row_counts.sum() - majority_counts.sum()
    return bool(baseline_errors > 0 and remaining_errors <= MAX_UNEXPLAINED_SHARE * baseline_errors)
