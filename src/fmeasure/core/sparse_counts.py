"""A sparse table of row counts and weights, indexed by tuples of integer keys."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import argsort_stable, find_run_starts, sum_by_index
from fmeasure.core.types import Array

NO_LABEL_CODE = -1  # A missing prediction, or a label that `labels=` omitted.
# A prediction of the correct label for the wrong item, such as a span with wrong boundaries.
PARTIAL_MATCH_CODE = -2
# Up to this entry count, merging duplicate keys costs more than it saves.
COMPACTION_THRESHOLD = 2048
MAX_FLAT_KEY_COUNT = 1 << 62  # Below this many key combinations, a key tuple fits in one int64.
SMALL_FLAT_KEY_COUNT = 1024  # Up to this many, a dense table is used for any entry count.


class SparseCounts(NamedTuple):
    """A table with one column per entry, such as a cell of a confusion matrix.

    `keys` has shape `(key_count, entries)`. `moments` is int64 with shape `(1, entries)` and holds
    the row counts. With sample weights it is float64 with shape `(3, entries)`, and holds the row
    counts, the sums of weights and the sums of squared weights.
    """

    keys: Array
    moments: Array

    @property
    def row_counts(self) -> Array:
        """The number of data rows in each entry."""
        return self.moments[0]

    @property
    def weights(self) -> Array:
        """The sum of weights in each entry."""
        return get_weights(self.moments)

    @property
    def squared_weights(self) -> Array:
        """The sum of squared weights in each entry."""
        return self.moments[-1]

    @property
    def entry_count(self) -> int:
        """The number of entries, including those with duplicate keys."""
        return int(self.keys.shape[1])

    def filter(self, mask: Array) -> SparseCounts:
        """Return the entries that a boolean `mask` selects."""
        return SparseCounts(self.keys.compress(mask, axis=1), self.moments.compress(mask, axis=1))

    def recode(self, codes: Array, key_rows: slice) -> SparseCounts:
        """Replace each key k in `keys[key_rows]` with `codes[k]`. Negative keys are unchanged."""
        keys = self.keys.copy()
        # Indices -2 and -1 select the appended codes, which therefore map to themselves.
        lookup_table = np.append(codes, [PARTIAL_MATCH_CODE, NO_LABEL_CODE])
        keys[key_rows] = lookup_table.take(self.keys[key_rows])
        return SparseCounts(keys, self.moments)

    def prepend_key(self, key: Array | int) -> SparseCounts:
        """Insert `key`, a scalar or one value per entry, as key row 0."""
        keys = np.vstack([np.broadcast_to(key, self.entry_count), self.keys])
        return SparseCounts(keys, self.moments)

    def compact(self) -> SparseCounts:
        """Merge duplicate keys, sort by key, and drop the entries whose moments are all 0."""
        if not self.entry_count:
            return self
        min_keys = self.keys.min(axis=1, keepdims=True)
        shape = (self.keys.max(axis=1) - min_keys[:, 0] + 1).tolist()
        flat_key_count = math.prod(shape)
        if flat_key_count >= MAX_FLAT_KEY_COUNT:
            return self._compact_with_lexsort()
        flat_keys = self.keys[0] - min_keys[0]
        for key_row, min_key, size in zip(self.keys[1:], min_keys[1:], shape[1:], strict=True):
            flat_keys *= size
            flat_keys += key_row
            flat_keys -= min_key
        if (flat_keys[1:] > flat_keys[:-1]).all() and self.moments.any(axis=0).all():
            return self
        if flat_key_count <= max(2 * self.entry_count, SMALL_FLAT_KEY_COUNT):
            moments = sum_by_index(flat_keys, self.moments, flat_key_count)
            flat_keys = np.arange(flat_key_count)
        else:
            flat_keys, moments = _sum_by_sorting(flat_keys, self.moments, flat_key_count)
        nonzero = np.flatnonzero(moments.any(axis=0))
        if len(nonzero) < len(flat_keys):
            flat_keys = flat_keys.take(nonzero)
            moments = moments.take(nonzero, axis=1)
        keys = np.empty((len(shape), len(flat_keys)), np.int64)
        for key_row, size in zip(keys[::-1], shape[::-1], strict=True):
            # NumPy's floor division by a scalar is much faster than its divmod.
            key_row[:] = flat_keys
            flat_keys = flat_keys // size
            key_row -= flat_keys * size
        keys += min_keys
        return SparseCounts(keys, moments)

    def _compact_with_lexsort(self) -> SparseCounts:
        """Compact entries whose key tuples do not fit in one int64."""
        order = np.lexsort(self.keys[::-1])
        keys = self.keys.take(order, axis=1)
        run_starts = np.append(0, (keys[:, 1:] != keys[:, :-1]).any(axis=0).nonzero()[0] + 1)
        moments = np.add.reduceat(self.moments.take(order, axis=1), run_starts, axis=1)
        return SparseCounts(keys.take(run_starts, axis=1), moments).filter(np.any(moments, axis=0))


def _sum_by_sorting(flat_keys: Array, moments: Array, key_limit: int) -> tuple[Array, Array]:
    """Return the sorted unique `flat_keys`, and the summed moments of each."""
    if (flat_keys[1:] < flat_keys[:-1]).any():
        order = argsort_stable(flat_keys, key_limit)
        flat_keys = flat_keys.take(order)
        moments = moments.take(order, axis=1)
    run_starts = find_run_starts(flat_keys)
    return flat_keys[run_starts], np.add.reduceat(moments, run_starts, axis=1)


def make_moments(
    row_count: int, weight: Array | None = None, frequency: Array | None = None
) -> Array:
    """Return per-row moments: int64 `(1, row_count)`, or float64 `(3, row_count)` with `weight`.

    A row with frequency k counts as k identical rows.
    """
    if frequency is None:
        unweighted_moments = np.empty((1, row_count), np.int64)
        unweighted_moments.fill(1)
    else:
        unweighted_moments = frequency.astype(np.int64)[None]
    if weight is None:
        return unweighted_moments
    counts = unweighted_moments[0]
    return np.array([counts, counts * weight, counts * np.square(weight, dtype=float)], float)


def get_weights(moments: Array) -> Array:
    """Return the sums of weights: row 1 of weighted moments, or row 0 of unweighted moments."""
    return moments[len(moments) // 2]


def unify_moments(parts: Sequence[Array]) -> Sequence[Array]:
    """Convert all moments to the weighted form if any has it. Unweighted rows get weight 1."""
    if len(set(map(len, parts))) == 1:
        return parts
    return [
        moments if len(moments) == 3 else np.repeat(moments, 3, axis=0) * 1.0 for moments in parts
    ]


def concatenate_counts(parts: Sequence[SparseCounts]) -> SparseCounts:
    """Concatenate the entries of `parts` without merging duplicate keys."""
    if len(parts) == 1:
        return parts[0]
    return SparseCounts(
        np.concatenate([part.keys for part in parts], axis=1),
        np.concatenate(unify_moments([part.moments for part in parts]), axis=1),
    )


def get_cell_columns(true_codes: Array, predicted_codes: Array) -> tuple[Array, Array]:
    """Return the outcome columns that each cell adds to: its TP or FN, and its FP.

    The TP, FP and FN of label k are columns 3k, 3k + 1 and 3k + 2. A column from -3 to -1 means
    that there is no such outcome.
    """
    is_error = true_codes != predicted_codes
    fp_codes = np.where(predicted_codes == PARTIAL_MATCH_CODE, true_codes, predicted_codes)
    return 3 * true_codes + 2 * is_error, is_error * (3 * fp_codes + 2) - 1


def sum_cell_outcomes(
    true_codes: Array, predicted_codes: Array, weights: Array, label_count: int
) -> Array:
    """Sum confusion cells into TP, FP and FN per label, with shape `(3, label_count)`."""
    true_columns, predicted_columns = get_cell_columns(true_codes, predicted_codes)
    # The offset of 3 moves the negative columns into leading bins, which are discarded.
    sums = sum_by_index(true_columns + 3, weights, 3 * label_count + 3)
    sums += sum_by_index(predicted_columns + 3, weights, 3 * label_count + 3)
    return np.ascontiguousarray(sums[3:].reshape(-1, 3).T)


def compute_outcomes_from_sizes(tp: Array, predicted_counts: Array, support: Array) -> Array:
    """Return TP, FP and FN, stacked on a new first axis."""
    # Rounding can make a sum of weights slightly less than the TP that it includes.
    return np.maximum([tp, predicted_counts - tp, support - tp], 0)


def get_cell_outcomes(true_codes: Array, predicted_codes: Array) -> Array:
    """Return whether each cell is a TP, an FP and an FN, as booleans of shape `(3, cells)`."""
    is_error = true_codes != predicted_codes
    has_true_label = true_codes >= 0
    is_tp = ~is_error & has_true_label
    is_fp = is_error & (predicted_codes != NO_LABEL_CODE)
    is_fn = is_error & has_true_label
    return np.array([is_tp, is_fp, is_fn])
