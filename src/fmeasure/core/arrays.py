"""Array operations that NumPy does not provide, or provides more slowly."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from fmeasure.core.types import Array

# Up to this many possible values per element, a lookup table is faster than a sort.
MAX_LOOKUP_TABLE_RATIO = 16


def find_run_starts(values: Array) -> Array:
    """Return the start index of each run of equal values in a 1-D array."""
    is_start = np.ones(len(values), bool)
    is_start[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_start)


def compute_offsets(lengths: Array) -> Array:
    """Return int64 segment offsets of shape `(len(lengths) + 1,)`, from 0 to the total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def sort_unique(values: Array) -> Array:
    """Return the unique values in ascending order."""
    # np.unique hashes integers, which is slower than sorting them.
    sorted_values = np.sort(values, axis=None)
    return sorted_values.take(find_run_starts(sorted_values))


def find_used_codes(codes: Array) -> Array:
    """Return the unique non-negative codes in ascending order."""
    return np.flatnonzero(np.bincount(codes[codes >= 0]))


def argsort_stable(keys: Array, key_limit: int) -> Array:
    """Return the indices that stably sort 1-D integer `keys` in `range(key_limit)`."""
    index_bits = len(keys).bit_length()
    if key_limit << index_bits >= 1 << 63:
        return np.argsort(keys, kind="stable")
    # Sorting (key, index) pairs packed into int64 is several times faster than argsort.
    packed = keys.astype(np.int64) << index_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << index_bits) - 1
    return packed


def factorize_sorted(values: Array) -> tuple[Array, Array]:
    """Return the sorted unique values, and codes into them with the shape of `values`."""
    flat_values = values.reshape(-1)
    value_count = len(flat_values)
    if values.dtype.kind != "i" or flat_values.min(initial=0) < 0:
        unique_values, codes = np.unique(flat_values, return_inverse=True)
        return unique_values, codes.reshape(values.shape)
    value_limit = int(flat_values.max(initial=0)) + 1
    if value_limit <= MAX_LOOKUP_TABLE_RATIO * value_count:
        is_used = np.zeros(value_limit, bool)
        is_used[flat_values] = True
        unique_values = is_used.nonzero()[0]
        code_by_value = np.empty(value_limit, np.int64)
        code_by_value[unique_values] = np.arange(len(unique_values))
        codes = code_by_value.take(flat_values)
    else:
        order = argsort_stable(flat_values, value_limit)
        sorted_values = flat_values.take(order)
        run_starts = find_run_starts(sorted_values)
        unique_values = sorted_values.take(run_starts)
        run_lengths = np.diff(run_starts, append=value_count)
        codes = np.empty(value_count, np.int64)
        codes[order] = np.repeat(np.arange(len(run_starts)), run_lengths)
    return unique_values, codes.reshape(values.shape)


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Concatenate `range(start, start + length)` for each start and length."""
    offsets = compute_offsets(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def sum_by_index(indices: Array, values: Array, bin_count: int) -> Array:
    """Sum `values` of shape `(..., n)` by `indices` of shape `(n,)` into `(..., bin_count)`.

    The result is int64 for boolean and signed integer values, and float64 otherwise.
    """
    dtype = np.int64 if values.dtype.kind in "bi" else np.float64
    if values.ndim == 1:
        return np.bincount(indices, values, bin_count).astype(dtype, copy=False)
    if bin_count == 1:
        return values.sum(axis=-1, keepdims=True, dtype=dtype)
    sums = np.empty((*values.shape[:-1], bin_count), dtype)
    for leading_index in np.ndindex(values.shape[:-1]):
        sums[leading_index] = np.bincount(indices, values[leading_index], bin_count)
    return sums


def index_optional(values: Array | None, index: Array | slice) -> Array | None:
    """Return `values[index]`, or None if `values` is None."""
    return None if values is None else values[index]


def get_code_dtype(code_count: int) -> np.dtype[Any]:
    """Return the smallest signed integer dtype for codes below `code_count`."""
    return np.min_scalar_type(-max(code_count, 1) - 1)


def has_fractions(values: Array) -> bool:
    """Return whether any finite value of a float array has a fractional part."""
    return bool((values > np.floor(values)).any())


def make_read_only(values: Array) -> Array:
    """Mark `values` read-only in place, and return it."""
    values.flags.writeable = False
    return values


def to_json_list(values: Array) -> list[Any]:
    """Convert to a list, with None for each NaN (1-D) or each row that starts with NaN (2-D)."""
    items: list[Any] = values.tolist()
    first_column = values if values.ndim == 1 else values[:, 0]
    for i in (first_column != first_column).nonzero()[0].tolist():
        items[i] = None
    return items


def nan_to_none(value: float) -> float | None:
    """Return `value` as a built-in float, or None if it is NaN."""
    return float(value) if value == value else None


class Segments:
    """A partition of an array's last axis into contiguous, possibly empty segments.

    `segment_ids` holds the segment of each element, in ascending order.
    """

    def __init__(self, segment_ids: Array, segment_count: int) -> None:
        self.segment_ids = segment_ids
        self.segment_count = segment_count
        self.offsets = np.searchsorted(segment_ids, np.arange(segment_count + 1))
        self._nonempty_ids = (self.offsets[1:] > self.offsets[:-1]).nonzero()[0]

    def sum(self, values: Array) -> Array:
        """Return the sum of each segment, with shape `(..., segment_count)`."""
        return self._reduce(np.add, values if values.dtype != bool else values.astype(np.int64))

    def max(self, values: Array) -> Array:
        """Return the maximum of each segment, or 0 for an empty one."""
        return self._reduce(np.maximum, values)

    def cumsum(self, values: Array) -> Array:
        """Return cumulative sums of 1-D `values` that restart at each segment."""
        cumulative = np.concatenate([[0], values.cumsum()])
        return cumulative[1:] - cumulative[self.offsets[self.segment_ids]]

    def get_local_indices(self) -> Array:
        """Return the zero-based index of each element within its segment."""
        return np.arange(len(self.segment_ids)) - self.offsets[self.segment_ids]

    def broadcast(self, values: Array) -> Array:
        """Expand `values` of shape `(..., segment_count)` to broadcast against the elements."""
        return values if self.segment_count == 1 else values.take(self.segment_ids, axis=-1)

    def get_slice(self, segment_id: int) -> slice:
        """Return the slice that selects the elements of one segment."""
        return slice(*self.offsets[segment_id : segment_id + 2].tolist())

    def _reduce(self, operation: np.ufunc, values: Array) -> Array:
        """Reduce each segment with `operation`. An empty segment gives 0."""
        if len(self._nonempty_ids) == self.segment_count:
            return operation.reduceat(values, self.offsets[:-1], axis=-1)
        result = np.zeros((*values.shape[:-1], self.segment_count), values.dtype)
        starts = self.offsets[self._nonempty_ids]
        result[..., self._nonempty_ids] = operation.reduceat(values, starts, axis=-1)
        return result


def hash_arrays(arrays: Iterable[Array | None]) -> bytes:
    """Return a digest of the shapes, dtypes and values of `arrays`."""
    digest = hashlib.sha256()
    for array in arrays:
        values = np.ascontiguousarray([] if array is None else array)
        digest.update(f"{values.shape}{values.dtype}".encode())
        digest.update(values)
    return digest.digest()
