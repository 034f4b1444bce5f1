"""Encoding of label columns as small integer codes."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.arrays import factorize_sorted, get_code_dtype
from fmeasure.core.errors import InputError
from fmeasure.core.labels import Label, normalize_labels, sort_labels
from fmeasure.core.sparse_counts import COMPACTION_THRESHOLD, NO_LABEL_CODE
from fmeasure.core.types import Array
from fmeasure.kernels import contingency, hashing, threads

STRING_COST_IN_LABELS = 6  # a string costs scikit-learn at least as much as this many integers
MAX_JOINED_STRING_BYTES = 32  # for longer strings, a dict is faster than joining and hashing
SAMPLE_ROW_COUNT = 256  # rows sampled to estimate the maximum string length
MAX_SAMPLED_STRINGS = 4096  # from those rows, if they are collections
JOIN_BLOCK_SIZE = 4096  # strings that stay in cache while they are joined


class Categorical(NamedTuple):
    """A column whose row i is `categories[codes[i]]`. Categories may be duplicated or unused."""

    codes: Array
    categories: Sequence[Any]

    def to_list(self) -> list[Any]:
        """Return the decoded value of each row."""
        return list(map(self.categories.__getitem__, self.codes.tolist()))


type LabelColumn = Array | Categorical  # an array has an integer or boolean dtype


def encode_column(column: LabelColumn) -> Categorical:
    """Encode a 1-D array of any non-object dtype. Return a Categorical unchanged."""
    if isinstance(column, Categorical):
        return column
    if not len(column):
        return Categorical(np.empty(0, np.int8), ())
    is_integer = column.dtype.kind in "iub"
    if is_integer and (value_range := contingency.find_dense_range(column)):
        if column.dtype.kind == "b":
            return Categorical(column.view(np.int8), (False, True))
        if not value_range.start and column.dtype != np.uint64:
            return Categorical(column, value_range)
        return Categorical(contingency.shift_to_codes(column, value_range.start), value_range)
    cost_in_labels = len(column) * (1 if is_integer else STRING_COST_IN_LABELS)
    if hashing.encode_words.should_compile(cost_in_labels, uses_per_call=2):
        vocabulary = hashing.Vocabulary(column.dtype)
        return Categorical(vocabulary.encode(column), vocabulary.get_values())
    if column.dtype.kind in "US":
        return encode_items(column.tolist())
    if is_integer and len(column) > threads.CHUNK_SIZE:
        categories, codes = hashing.factorize_by_sample(column)
    else:
        categories, codes = np.unique(column, return_inverse=True)
    return Categorical(codes, categories.tolist())


def encode_items(items: Sequence[Any], nested: bool = False) -> Categorical:
    """Encode hashable items with a dict. If `nested`, encode the items' concatenated elements."""
    code_by_value: defaultdict[object, int] = defaultdict(count().__next__)

    def iterate_codes() -> Iterator[int]:
        return map(code_by_value.__getitem__, chain.from_iterable(items) if nested else items)

    try:
        try:  # bytearray collects integers below 256 much faster than NumPy does
            codes = np.frombuffer(bytearray(iterate_codes()), np.uint8)
        except ValueError:
            codes = np.fromiter(iterate_codes(), np.int32)
    except TypeError as error:
        raise InputError(
            f"A label is a collection ({error}). For multilabel input, make every row a set.",
            code="invalid_type",
        ) from None
    return Categorical(codes, list(code_by_value))


def encode_list(items: Sequence[Any], element_count: int | None = None) -> Categorical:
    """Encode a Python sequence with the fastest applicable method.

    If `element_count` is passed, the items are collections with that many elements in total, and
    the concatenated elements are encoded.
    """
    nested = element_count is not None
    value_count = element_count or len(items)
    if nested and type(next(chain.from_iterable(items), None)) is int:
        with suppress(TypeError, OverflowError):  # an element is not a 64-bit integer
            return drop_unused_categories(
                encode_column(to_integer_array(list(chain.from_iterable(items))))
            )
    if hashing.pad_strings.should_compile(value_count * STRING_COST_IN_LABELS, uses_per_call=2):
        with suppress(TypeError, UnicodeError):  # a value is not a UTF-8 encodable string
            if column := _encode_short_strings(items, nested, value_count):
                return column
    return encode_items(items, nested)


def to_integer_array(items: Sequence[int]) -> Array:
    """Convert integers to a uint8 or int64 array.

    Unlike `np.array`, this raises TypeError for floats and strings. It is also faster.
    """
    try:
        return np.frombuffer(bytearray(items), np.uint8)
    except ValueError:
        return np.frombuffer(array("q", items), np.int64)


def _encode_short_strings(
    items: Sequence[Any], nested: bool, string_count: int
) -> Categorical | None:
    """Encode strings by joining them and hashing the bytes. Return None unless all are short.

    This is faster than a dict lookup per string, and releases the GIL.
    """
    sample = items[:: len(items) // SAMPLE_ROW_COUNT | 1]
    if nested:
        sample = list(islice(chain.from_iterable(sample), MAX_SAMPLED_STRINGS))
    if not sample or not set(map(type, sample)) <= {str, np.str_}:
        return None
    max_bytes = max(len(item.encode()) for item in set(sample))
    if max_bytes > MAX_JOINED_STRING_BYTES:
        return None
    # str.join reads each string twice, so it is applied per row or per block that stays in cache.
    blocks = (
        filter(len, items)
        if nested
        else (items[i : i + JOIN_BLOCK_SIZE] for i in range(0, string_count, JOIN_BLOCK_SIZE))
    )
    text = np.frombuffer("\0".join(map("\0".join, blocks)).encode(), np.uint8)
    padded = np.zeros(string_count, f"S{max_bytes // 8 * 8 + 8}")
    if not hashing.pad_strings(text, padded.view(np.uint8).reshape(string_count, -1)):
        return None
    vocabulary = hashing.Vocabulary(padded.dtype)
    codes = vocabulary.encode(padded)
    return Categorical(codes, [value.decode() for value in vocabulary.get_values()])


def encode_floats(floats: Array) -> LabelColumn:
    """Convert floats to an integer array if all are integral, otherwise to a Categorical."""
    if len(floats) <= threads.CHUNK_SIZE:
        dtype = np.dtype(np.int64)
    else:  # NaN and infinity fail the comparison below with any integer dtype
        max_magnitude = np.nan_to_num(max(-floats.min(), floats.max()))
        dtype = get_code_dtype(int(min(max_magnitude, contingency.MAX_SHIFTABLE_INTEGER)))
    integers = np.empty(len(floats), dtype)
    with np.errstate(invalid="ignore"):
        for chunk in threads.iterate_chunks(slice(len(floats))):
            integers[chunk] = floats[chunk]
            if np.count_nonzero(integers[chunk] != floats[chunk]):
                return encode_column(floats)
    return integers


def align_categories(
    category_lists: Sequence[Sequence[Any]], keys: Array
) -> tuple[tuple[Label, ...], Array]:
    """Return the sorted labels that occur in `keys`, and `keys` as int64 indices into them.

    `keys[i]` holds codes into `category_lists[i]`. A missing value gets NO_LABEL_CODE.
    """
    used_codes = [np.flatnonzero(np.bincount(key_row)) for key_row in keys]
    used_categories = [
        categories[code]
        for categories, codes in zip(category_lists, used_codes, strict=True)
        for code in codes.tolist()
    ]
    labels, label_indices = _factorize_labels(used_categories)
    aligned_keys = np.empty(keys.shape, np.int64)
    for aligned_row, key_row, codes in zip(aligned_keys, keys, used_codes, strict=True):
        index_by_code = np.zeros(codes.max(initial=0) + 1, np.int64)
        index_by_code[codes] = label_indices[: len(codes)]
        label_indices = label_indices[len(codes) :]
        index_by_code.take(key_row, out=aligned_row)
    return labels, aligned_keys


def _factorize_labels(values: Sequence[Any]) -> tuple[tuple[Label, ...], Array]:
    """Return the sorted, normalized labels in `values`, and each value's index into them."""
    if len(values) > COMPACTION_THRESHOLD and set(map(type, values)) == {int}:
        with suppress(OverflowError):
            distinct_values, indices = factorize_sorted(np.array(values, np.int64))
            return tuple(distinct_values.tolist()), indices
    values = normalize_labels(values)
    labels = sort_labels(label for label in values if label is not None)
    index_by_label = dict(zip((None, *labels), count(NO_LABEL_CODE)))
    return labels, np.fromiter(map(index_by_label.__getitem__, values), np.int64, len(values))


def get_missing_mask(column: LabelColumn) -> Array:
    """Return a boolean mask of the rows whose value is missing."""
    codes, categories = encode_column(column)
    return np.array([label is None for label in normalize_labels(categories)], bool).take(codes)


def count_occurrences(column: Categorical) -> Array:
    """Return the number of rows in each category."""
    codes = column.codes
    category_count = len(column.categories)

    def count_partition(partition: slice) -> Array:
        # In chunks, because bincount copies its input to a wider dtype.
        chunks = threads.iterate_chunks(partition, max(threads.CHUNK_SIZE, 4 * category_count))
        chunk_counts = (np.bincount(codes[chunk], minlength=category_count) for chunk in chunks)
        return sum(chunk_counts, np.zeros(category_count, int))

    partitions = threads.partition_rows(len(codes), max_partitions=2)
    return np.add.reduce(threads.map_parallel(count_partition, partitions))


def drop_unused_categories(column: Categorical) -> Categorical:
    """Remove the categories that no row has, and renumber the codes."""
    is_used = count_occurrences(column) > 0
    if is_used.all():
        return column
    categories = [column.categories[code] for code in is_used.nonzero()[0].tolist()]
    return Categorical((is_used.cumsum(dtype=np.int32) - 1).take(column.codes), categories)


def get_distinct_labels(column: LabelColumn) -> list[Label | None]:
    """Return the normalized labels that occur in `column`, including None if a value is missing."""
    encoded = encode_column(column)
    used_codes = count_occurrences(encoded).nonzero()[0].tolist()
    return list(normalize_labels([encoded.categories[code] for code in used_codes]))
