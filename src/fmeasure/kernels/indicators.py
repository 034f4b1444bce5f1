"""Per-label and per-row outcomes of two dense indicator matrices, validated in the same pass."""

import numpy as np

from fmeasure.core.arrays import index_optional
from fmeasure.core.types import Array
from fmeasure.kernels import threads
from fmeasure.kernels.jit import Kernel


def count_indicator_outcomes(
    truth: Array, pred: Array, weight: Array | None, by_row: bool
) -> tuple[Array, Array | None] | None:
    """Return TP, FP and FN per label and, if `by_row`, per row, or None for non-binary input.

    The shapes are `(3, label_count)` and `(3, row_count)`. Only the first array is weighted.
    """
    row_count, label_count = truth.shape
    use_numba = weight is None and _add_outcomes_numba.should_compile(truth.size)
    row_outcomes = np.empty((row_count, 3), np.int32) if by_row else None

    def count_partition(partition: slice) -> Array | None:
        count_dtype = np.int32 if row_count < 1 << 31 else np.int64
        label_outcomes = np.zeros((3, label_count), count_dtype if weight is None else float)
        if use_numba:
            is_binary = _add_outcomes_numba(
                truth[partition],
                pred[partition],
                label_outcomes,
                index_optional(row_outcomes, partition),
            )
            return label_outcomes if is_binary else None
        for chunk in threads.iterate_chunks(partition, max(threads.CHUNK_SIZE // label_count, 1)):
            is_binary = _add_outcomes_numpy(
                truth[chunk],
                pred[chunk],
                index_optional(weight, chunk),
                label_outcomes,
                index_optional(row_outcomes, chunk),
            )
            if not is_binary:
                return None
        return label_outcomes

    partitions = threads.partition_rows(row_count, label_count)
    results = threads.map_parallel(count_partition, partitions)
    tables = [table for table in results if table is not None]
    if len(tables) < len(partitions):
        return None
    return np.add.reduce(tables), None if row_outcomes is None else row_outcomes.T


def to_boolean_if_binary(values: Array) -> Array | None:
    """Return `values` as booleans, or None if a value is not 0 or 1."""
    if values.dtype.kind == "b":
        return values
    is_one = values == 1
    return is_one if np.count_nonzero(is_one) == np.count_nonzero(values != 0) else None


def _add_outcomes_numpy(
    truth: Array,
    pred: Array,
    weight: Array | None,
    label_outcomes: Array,
    row_outcomes: Array | None,
) -> bool:
    """Add to `label_outcomes` and fill `row_outcomes`. Return False if a value is not 0 or 1."""
    is_true, is_predicted = to_boolean_if_binary(truth), to_boolean_if_binary(pred)
    if is_true is None or is_predicted is None:
        return False
    outcome_masks = np.array(
        [is_true & is_predicted, is_predicted > is_true, is_true > is_predicted]
    ).view(np.uint8)
    if weight is None:
        label_outcomes += np.einsum("kij->kj", outcome_masks, dtype=np.int32)
    else:
        label_outcomes += np.einsum("i,kij->kj", weight.astype(float), outcome_masks)
    if row_outcomes is not None:
        row_outcomes[:] = np.einsum("kij->ik", outcome_masks, dtype=np.int32)
    return True


@Kernel
def _add_outcomes_numba(
    truth: Array, pred: Array, label_outcomes: Array, row_outcomes: Array | None
) -> bool:
    """Add to `label_outcomes` and fill `row_outcomes`. Return False if a value is not 0 or 1."""
    tp, fp, fn = label_outcomes[0], label_outcomes[1], label_outcomes[2]
    for i in range(len(truth)):
        truth_row, pred_row = truth[i], pred[i]
        row_tp = row_predicted = row_support = valid_count = np.int32(0)
        for j in range(len(truth_row)):
            is_true, is_predicted = truth_row[j] == 1, pred_row[j] == 1
            tp[j] += is_true & is_predicted
            fp[j] += is_predicted > is_true
            fn[j] += is_true > is_predicted
            is_valid = (is_true | (truth_row[j] == 0)) & (is_predicted | (pred_row[j] == 0))
            valid_count = np.int32(valid_count + is_valid)
            if row_outcomes is not None:
                row_tp = np.int32(row_tp + (is_true & is_predicted))
                row_predicted = np.int32(row_predicted + is_predicted)
                row_support = np.int32(row_support + is_true)
        if valid_count != len(truth_row):
            return False
        if row_outcomes is not None:
            row_outcomes[i, 0] = row_tp
            row_outcomes[i, 1] = row_predicted - row_tp
            row_outcomes[i, 2] = row_support - row_tp
    return True
