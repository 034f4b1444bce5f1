"""Cross-tabulation of two integer columns, by one of three strategies.

- Binary: columns of 0 and 1 need only three sums.
- Dense: labels in a small range index a table of all cells.
- Sparse: with many labels, correct rows are counted by label and only the errors are sorted.

The strategy and the summation order depend only on the data, so results are bitwise reproducible.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import iadd

import numpy as np

from fmeasure.core.arrays import index_optional, sum_by_index
from fmeasure.core.sparse_counts import (
    COMPACTION_THRESHOLD,
    SparseCounts,
    concatenate_counts,
    make_moments,
)
from fmeasure.core.types import Array
from fmeasure.kernels import threads
from fmeasure.kernels.jit import SMALL_INPUT_SIZE, Kernel
from fmeasure.kernels.threads import CHUNK_SIZE, iterate_chunks

MAX_TABLE_LABELS = 2048  # a dense table of this many labels takes 16 MB
MAX_DENSE_RANGE = 1 << 22  # the widest range of integers that may index an array
ALWAYS_DENSE_RANGE = 1024  # a range up to this width is never worth re-encoding
MAX_SHIFTABLE_INTEGER = 1 << 62  # subtracting an offset from a larger integer could overflow
MIN_BINARY_PARTITION_BYTES = 1 << 21  # large, because binary counting is memory-bound
BINARY_BLOCK_SIZE = 4096  # rows whose sums fit in uint16
TABLE_BLOCK_SIZE = 128  # rows whose cell indices are computed in one vectorized loop
RANGE_SAMPLE_SIZE = 512  # rows from which the label range is estimated


def count_cells(
    truth: Array, pred: Array, weight: Array | None
) -> tuple[range, SparseCounts] | None:
    """Return a range of labels and the confusion cells, keyed by indices into that range.

    Return None if the labels span too wide a range.
    """
    if len(truth) > COMPACTION_THRESHOLD and (table := count_dense_table(truth, pred, weight)):
        table_range, moments = table
        nonzero_cells = moments[0].nonzero()[0]
        moments = moments.take(nonzero_cells, axis=1).astype(np.int64 if weight is None else float)
        keys = np.array(np.divmod(nonzero_cells, len(table_range)))
        return table_range, SparseCounts(keys, moments)
    if not (label_range := find_dense_range(truth, pred)):
        return None
    if len(truth) <= COMPACTION_THRESHOLD:
        keys = shift_to_codes(np.array([truth, pred], np.int64), label_range.start)
        return label_range, SparseCounts(keys, make_moments(len(truth), weight))
    count_chunk = partial(count_sparse_cells, truth, pred, weight, label_range)
    return label_range, _count_in_growing_chunks(len(truth), count_chunk)


def count_margins(
    truth: Array, pred: Array, weight: Array | None
) -> tuple[range, Array, Array] | None:
    """Return a range of labels, their TP, FP and FN, and their occurrence counts.

    The arrays have shapes `(3, label_count)` and `(label_count,)`. Return None if the labels span
    too wide a range.
    """
    if len(truth) > COMPACTION_THRESHOLD and (table := count_dense_table(truth, pred, weight)):
        table_range, moments = table
        shape = (len(table_range), len(table_range))
        row_counts = moments[0].reshape(shape)
        cell_weights = moments[0 if weight is None else 1].reshape(shape)
        occurrences = row_counts.sum(axis=0) + row_counts.sum(axis=1)
        tp = cell_weights.diagonal().copy()
        np.fill_diagonal(cell_weights, 0)
        outcomes = [tp, cell_weights.sum(axis=0), cell_weights.sum(axis=1)]
        return table_range, np.array(outcomes, np.int64 if weight is None else float), occurrences
    if not (label_range := find_dense_range(truth, pred)):
        return None
    if weight is None and _count_margins_numba.should_compile(len(truth)):
        count_rows = partial(
            _count_margins_numba,
            _view_as_numeric(truth),
            _view_as_numeric(pred),
            label_range.start,
            len(label_range),
        )
        partition_sums = threads.map_parallel(
            lambda partition: count_rows(partition.start, partition.stop),
            threads.partition_rows(len(truth), max_partitions=2),
        )
        sums = reduce(iadd, partition_sums).T
        tp, fn, fp = sums
        margins = np.array([tp, fp, fn, sums.sum(axis=0)])
    elif len(truth) <= CHUNK_SIZE:
        margins = _count_margins_numpy(truth, pred, weight, label_range)
    else:
        chunks = iterate_chunks(slice(len(truth)), max(CHUNK_SIZE, 4 * len(label_range)))
        chunk_margins = (
            _count_margins_numpy(
                truth[chunk], pred[chunk], index_optional(weight, chunk), label_range
            )
            for chunk in chunks
        )
        margins = reduce(iadd, chunk_margins)
    return label_range, margins[:3], margins[3]


def find_dense_range(*columns: Array) -> range | None:
    """Return a range that covers the integer columns, or None if too wide to index an array."""
    low, high = MAX_SHIFTABLE_INTEGER, -MAX_SHIFTABLE_INTEGER
    for column in columns:
        if len(column) <= COMPACTION_THRESHOLD:
            # On a short array, argmin and argmax take a quarter of the time of min and max.
            column_min, column_max = column.item(column.argmin()), column.item(column.argmax())
        else:
            column_min, column_max = column.min().item(), column.max().item()
        low = column_min if column_min < low else low
        high = column_max if column_max > high else high
    if low >= 0 and high < ALWAYS_DENSE_RANGE:
        return range(high + 1)
    is_dense = high - low < max(ALWAYS_DENSE_RANGE, min(4 * len(columns[0]), MAX_DENSE_RANGE))
    return range(low, high + 1) if is_dense and max(-low, high) < MAX_SHIFTABLE_INTEGER else None


def shift_to_codes(column: Array, offset: int) -> Array:
    """Return `column - offset` as int64, without a copy where possible."""
    codes = column.astype(np.int64, copy=False)
    return codes - offset if offset else codes


def _count_in_growing_chunks(
    row_count: int, count_chunk: Callable[[slice], SparseCounts]
) -> SparseCounts:
    """Sum `count_chunk` over all rows, in chunks that grow with the number of distinct keys."""
    start = threads.MIN_PARTITION_SIZE
    counts = count_chunk(slice(0, start)).compact()
    while start < row_count:
        stop = start + max(threads.MIN_PARTITION_SIZE, 4 * counts.entry_count)
        counts = concatenate_counts([counts, count_chunk(slice(start, stop))]).compact()
        start = stop
    return counts


def count_distinct_rows(
    columns: Sequence[Array], weight: Array | None, frequency: Array | None
) -> SparseCounts:
    """Count the distinct rows of any number of code columns."""

    def count_chunk(chunk: slice) -> SparseCounts:
        keys = np.array([column[chunk] for column in columns], np.int64)
        moments = make_moments(
            keys.shape[1], index_optional(weight, chunk), index_optional(frequency, chunk)
        )
        return SparseCounts(keys, moments).compact()

    return _count_in_growing_chunks(len(columns[0]), count_chunk)


def count_binary(truth: Array, pred: Array) -> tuple[int, int, int] | None:
    """Return the support, predicted positives and TP, or None if a value is not 0 or 1."""
    if len(truth) < SMALL_INPUT_SIZE:
        return _count_binary_numpy(truth, pred)
    use_numba = _count_binary_numba.should_compile(len(truth))
    numeric_truth, numeric_pred = _view_as_numeric(truth), _view_as_numeric(pred)

    def count_partition(partition: slice) -> Array:
        """Return the three counts, followed by 1 if a value is invalid and 0 otherwise."""
        if use_numba:
            support, predicted_count, tp, is_valid = _count_binary_numba(
                numeric_truth[partition], numeric_pred[partition]
            )
            return np.array([support, predicted_count, tp, not is_valid])
        sums = np.zeros(4, np.int64)
        chunk_size = 4 * CHUNK_SIZE // max(truth.itemsize, pred.itemsize)
        for chunk in iterate_chunks(partition, chunk_size):
            if (chunk_sums := _count_binary_numpy(truth[chunk], pred[chunk])) is None:
                return np.array([0, 0, 0, 1])
            sums[:3] += chunk_sums
        return sums

    max_partitions = max(truth.nbytes // MIN_BINARY_PARTITION_BYTES, 1)
    partitions = threads.partition_rows(len(truth), max_partitions=max_partitions)
    totals = np.sum(threads.map_parallel(count_partition, partitions), axis=0)
    support, predicted_count, tp, invalid_count = totals.tolist()
    return None if invalid_count else (support, predicted_count, tp)


def _count_binary_numpy(truth: Array, pred: Array) -> tuple[int, int, int] | None:
    """Return the result of `count_binary` for one chunk."""
    if truth.dtype is not pred.dtype or truth.dtype.kind == "f":
        nonzero_count = np.count_nonzero(truth != 0) + np.count_nonzero(pred != 0)
        truth, pred = truth == 1, pred == 1
        support, predicted_count = int(np.count_nonzero(truth)), int(np.count_nonzero(pred))
        tp = int(np.count_nonzero(truth & pred))
        is_binary = support + predicted_count == nonzero_count
        return (support, predicted_count, tp) if is_binary else None
    union = truth | pred  # 0 or 1 only where both operands are 0 or 1
    if union.dtype.kind != "b" and np.count_nonzero(union >> 1):
        return None
    support, predicted_count = int(np.count_nonzero(truth)), int(np.count_nonzero(pred))
    return support, predicted_count, support + predicted_count - int(np.count_nonzero(union))


@Kernel
def _count_binary_numba(truth: Array, pred: Array) -> tuple[int, int, int, bool]:
    """Return the support, predicted positives, TP, and whether all values are 0 or 1."""
    support = predicted_count = tp = zero_count = 0
    for start in range(0, len(truth), BINARY_BLOCK_SIZE):
        truth_block = truth[start : start + BINARY_BLOCK_SIZE]
        pred_block = pred[start : start + BINARY_BLOCK_SIZE]
        # 16-bit accumulators fit more rows in each SIMD instruction.
        block_support = block_predicted = block_tp = block_zeros = np.uint16(0)
        for i in range(len(truth_block)):
            is_true, is_predicted = truth_block[i] == 1, pred_block[i] == 1
            block_support = np.uint16(block_support + is_true)
            block_predicted = np.uint16(block_predicted + is_predicted)
            block_tp = np.uint16(block_tp + (is_true & is_predicted))
            block_zeros = np.uint16(block_zeros + (truth_block[i] == 0) + (pred_block[i] == 0))
        support += int(block_support)
        predicted_count += int(block_predicted)
        tp += int(block_tp)
        zero_count += int(block_zeros)
        if support + predicted_count + zero_count != 2 * (start + len(truth_block)):
            return 0, 0, 0, False
    return support, predicted_count, tp, True


def count_dense_table(
    truth: Array, pred: Array, weight: Array | None
) -> tuple[range, Array] | None:
    """Return a range that covers all labels and the moments of each cell, or None if too wide.

    The moments have shape `(1, label_count**2)`, or `(3, label_count**2)` with weights. The range
    is estimated from a sample and validated while counting, which saves a pass over the data.
    """
    row_count = len(truth)
    label_range = _estimate_label_range(truth, pred)
    if label_range == range(2) and weight is None and (sums := count_binary(truth, pred)):
        support, predicted_count, tp = sums
        tn = row_count - support - predicted_count + tp
        return range(2), np.array([[tn, predicted_count - tp, support - tp, tp]])
    max_labels = min(MAX_TABLE_LABELS, math.isqrt(2 * row_count))
    use_numba = (
        label_range is not None
        and len(label_range) <= max_labels
        and _fill_table_numba.should_compile(row_count)
    )
    while label_range and len(label_range) <= max_labels:
        partitions = threads.partition_rows(
            row_count, max_partitions=8 if len(label_range) < 256 else 2
        )
        count_partition = partial(
            _count_partition_table,
            _view_as_numeric(truth),
            _view_as_numeric(pred),
            weight,
            label_range=label_range,
            use_numba=use_numba,
        )
        results = threads.map_parallel(count_partition, partitions)
        tables = [table for table in results if table is not None]
        if len(tables) == len(partitions):
            return label_range, reduce(iadd, tables).T
        exact_range = find_dense_range(truth, pred)
        label_range = exact_range if exact_range != label_range else None
    return None


def _estimate_label_range(truth: Array, pred: Array) -> range | None:
    """Estimate the range of the labels from a strided sample. Return None if it is unusable."""
    stride = len(truth) // RANGE_SAMPLE_SIZE | 1
    sample = np.concatenate([truth[::stride], pred[::stride]], dtype=float)
    low, high = int(sample.min()), int(sample.max())
    margin = (high - low) // 32  # for rare labels that are not in the sample
    start = 0 if 0 <= low <= 16 + margin else low - margin
    if max(-low, high) > MAX_DENSE_RANGE or (start < 0 and np.uint64 in (truth.dtype, pred.dtype)):
        return None  # a large uint64 label could wrap around to a negative one
    return range(start, max(high + 1 + margin, start + 2))


def _count_partition_table(
    truth: Array,
    pred: Array,
    weight: Array | None,
    partition: slice,
    *,
    label_range: range,
    use_numba: bool,
) -> Array | None:
    """Return moments of shape `(label_count**2, 1 or 3)`, or None if a label is out of range."""
    label_count = len(label_range)
    cell_count = label_count * label_count
    fill_table = _fill_table_numba if use_numba else _fill_table_numpy
    # With uint32 counts, more of the table stays in cache.
    count_dtype = np.uint32 if len(truth) < 1 << 32 else np.int64
    # Integer sums are independent of order. Weights are summed in the same chunks by both
    # implementations, so that their results are identical.
    chunk_size = len(truth) if use_numba and weight is None else max(CHUNK_SIZE, 2 * cell_count)
    total: Array | None = None
    for chunk in iterate_chunks(partition, chunk_size):
        moments = (
            np.zeros((cell_count, 1), count_dtype) if weight is None else np.zeros((cell_count, 3))
        )
        is_in_range = fill_table(
            truth[chunk],
            pred[chunk],
            index_optional(weight, chunk),
            label_range.start,
            label_count,
            moments.reshape(-1),
        )
        if not is_in_range:
            return None
        total = moments if total is None else np.add(total, moments, out=total)
    return total


def _fill_table_numpy(
    truth: Array, pred: Array, weight: Array | None, offset: int, label_count: int, moments: Array
) -> bool:
    """Fill the flat, zeroed `moments`, cell by cell. Return False if a label is out of range."""
    true_codes, pred_codes = shift_to_codes(truth, offset), shift_to_codes(pred, offset)
    if max(true_codes.view(np.uint64).max(), pred_codes.view(np.uint64).max()) >= label_count:
        return False
    cell_indices = true_codes * label_count
    cell_indices += pred_codes
    summands = [None] if weight is None else [None, weight, np.square(weight, dtype=float)]
    for i, summand in enumerate(summands):
        moments[i :: len(summands)] = np.bincount(cell_indices, summand, label_count * label_count)
    return True


@Kernel
def _fill_table_numba(
    truth: Array, pred: Array, weight: Array | None, offset: int, label_count: int, moments: Array
) -> bool:
    """Fill the flat, zeroed `moments`, cell by cell. Return False if a label is out of range."""
    code_limit = np.uint64(label_count)
    cell_indices = np.empty(TABLE_BLOCK_SIZE, np.uint32)
    for start in range(0, len(truth), TABLE_BLOCK_SIZE):
        truth_block = truth[start : start + TABLE_BLOCK_SIZE]
        pred_block = pred[start : start + TABLE_BLOCK_SIZE]
        is_out_of_range = False
        for i in range(len(truth_block)):  # separate from the accumulation, so that it vectorizes
            true_code = np.uint64(np.int64(truth_block[i]) - offset)
            pred_code = np.uint64(np.int64(pred_block[i]) - offset)
            is_out_of_range |= bool(max(true_code, pred_code) >= code_limit)
            cell_indices[i] = np.uint32(true_code) * np.uint32(label_count) + np.uint32(pred_code)
        if is_out_of_range:
            return False
        for i in range(len(truth_block)):
            if weight is None:
                moments[cell_indices[i]] += 1
            else:
                row_weight = np.float64(weight[np.uint64(start + i)])
                cell_start = np.uint64(3) * cell_indices[i]
                moments[cell_start] += 1
                moments[cell_start + np.uint64(1)] += row_weight
                moments[cell_start + np.uint64(2)] += row_weight * row_weight
    return True


def count_sparse_cells(
    truth: Array, pred: Array, weight: Array | None, label_range: range, chunk: slice
) -> SparseCounts:
    """Return the cells of `chunk`: one entry per correctly predicted label and one per error."""
    true_codes = shift_to_codes(truth[chunk], label_range.start)
    pred_codes = shift_to_codes(pred[chunk], label_range.start)
    moments = make_moments(len(true_codes), index_optional(weight, chunk))
    is_error = true_codes != pred_codes
    error_keys = np.array([true_codes.compress(is_error), pred_codes.compress(is_error)])
    errors = SparseCounts(error_keys, moments.compress(is_error, axis=1))
    tp_moments = sum_by_index(true_codes, moments * ~is_error, len(label_range))
    tp_codes = tp_moments[0].nonzero()[0]
    diagonal = SparseCounts(np.array([tp_codes, tp_codes]), tp_moments.take(tp_codes, axis=1))
    return concatenate_counts([diagonal, errors])


def _count_margins_numpy(
    truth: Array, pred: Array, weight: Array | None, label_range: range
) -> Array:
    """Return TP, FP, FN and occurrence counts of shape `(4, label_count)`, without sorting."""
    true_codes = shift_to_codes(truth, label_range.start)
    pred_codes = shift_to_codes(pred, label_range.start)
    label_count = len(label_range)
    if weight is None:
        error_rows = (true_codes != pred_codes).nonzero()
        support = np.bincount(true_codes, None, label_count)
        fn = np.bincount(true_codes[error_rows], None, label_count)
        fp = np.bincount(pred_codes[error_rows], None, label_count)
        return np.array([support - fn, fp, fn, support + fp])
    error_weight = np.multiply(weight, true_codes != pred_codes, dtype=float)
    return np.array(
        [
            sum_by_index(true_codes, weight - error_weight, label_count),
            sum_by_index(pred_codes, error_weight, label_count),
            sum_by_index(true_codes, error_weight, label_count),
            np.bincount(true_codes, None, label_count) + np.bincount(pred_codes, None, label_count),
        ]
    )


@Kernel
def _count_margins_numba(
    truth: Array, pred: Array, offset: int, label_count: int, start: int, stop: int
) -> Array:
    """Return TP, FN and FP of the rows `start:stop`, as int64 of shape `(label_count, 3)`."""
    sums = np.zeros((label_count, 3), np.int64)
    for i in range(np.uint64(start), np.uint64(stop)):
        true_code = np.uint64(np.int64(truth[i]) - offset)
        pred_code = np.uint64(np.int64(pred[i]) - offset)
        is_error = np.uint64(true_code != pred_code)
        sums[true_code, is_error] += 1
        sums[pred_code, 2] += np.int64(is_error)
    return sums


def _view_as_numeric(column: Array) -> Array:
    """Return a uint8 view of a boolean column, and any other column unchanged."""
    return column.view(np.uint8) if column.dtype.kind == "b" else column
