"""Row-wise argmax of class scores, without a temporary array the size of the input."""

from collections.abc import Callable

import numpy as np

from fmeasure.core.arrays import get_code_dtype
from fmeasure.core.sparse_counts import NO_LABEL_CODE
from fmeasure.core.types import Array
from fmeasure.kernels import threads
from fmeasure.kernels.jit import Kernel

# From this class count up, NumPy's vectorized argmax is faster than the kernel.
VECTORIZED_ARGMAX_MIN_CLASSES = 48
BLOCK_ROW_COUNT = 128  # rows that the kernel transposes at a time


def compute_argmax(scores: Array, upcast: Callable[[Array], Array] | None = None) -> Array:
    """Return the argmax over the last axis, as integers of shape `scores.shape[:-1]`.

    Ties resolve to the lowest index, and a row that contains NaN gets NO_LABEL_CODE. `upcast`
    converts a chunk of scores that NumPy cannot compare to floats.
    """
    if scores.size <= threads.CHUNK_SIZE:
        return _compute_argmax_numpy(upcast(scores) if upcast else scores)
    class_count = scores.shape[-1]
    class_indices = out = np.empty(scores.shape[:-1], get_code_dtype(class_count))
    if scores.flags.c_contiguous and scores.ndim > 2:
        scores = scores.reshape(-1, class_count)
        out = class_indices.reshape(-1)
    is_native_matrix = scores.ndim == 2 and scores.flags.c_contiguous and not upcast
    has_many_classes = class_count >= VECTORIZED_ARGMAX_MIN_CLASSES
    use_numba = (
        is_native_matrix
        and not has_many_classes
        and _compute_argmax_numba.should_compile(scores.size)
    )
    row_size = scores.size // len(scores)
    # The vectorized argmax of a native matrix needs no temporary, so its chunks can be larger.
    chunk_size = threads.CHUNK_SIZE * (32 if is_native_matrix and has_many_classes else 4)

    def fill_partition(partition: slice) -> None:
        if use_numba:
            _compute_argmax_numba(scores[partition], out[partition])
            return
        for chunk in threads.iterate_chunks(partition, max(chunk_size // row_size, 1)):
            out[chunk] = _compute_argmax_numpy(upcast(scores[chunk]) if upcast else scores[chunk])

    threads.map_parallel(fill_partition, threads.partition_rows(len(scores), row_size))
    return class_indices


def _compute_argmax_numpy(scores: Array) -> Array:
    """Return the argmax over the last axis, with NO_LABEL_CODE for rows that contain NaN."""
    class_indices = scores.argmax(-1)  # argmax treats NaN as the maximum
    if scores.dtype.kind != "f" or not scores.size:
        return class_indices
    if scores.shape[-1] < VECTORIZED_ARGMAX_MIN_CLASSES:
        max_score = scores.item(scores.argmax())
        if max_score == max_score:  # no score is NaN
            return class_indices
    row_maxima = scores[(*np.indices(class_indices.shape, sparse=True), class_indices)]
    class_indices[row_maxima != row_maxima] = NO_LABEL_CODE
    return class_indices


@Kernel
def _compute_argmax_numba(scores: Array, out: Array) -> None:
    """Write the argmax of each row of the 2-D `scores` to `out`, or -1 if the row contains NaN."""
    class_count = np.uint64(scores.shape[1])
    block_size = np.uint64(BLOCK_ROW_COUNT)
    # Each block is transposed so that consecutive rows fill the SIMD lanes.
    transposed = np.zeros((class_count, block_size), scores.dtype)
    row_maxima = np.empty(block_size, scores.dtype)
    class_indices = np.empty(block_size, np.int32)
    for start in range(0, len(scores), BLOCK_ROW_COUNT):
        block_scores = scores[start : start + BLOCK_ROW_COUNT]
        block_out = out[start : start + BLOCK_ROW_COUNT]
        for j in range(class_count):
            for i in range(np.uint64(len(block_scores))):
                transposed[j, i] = block_scores[i, j]
        for i in range(block_size):
            row_maxima[i] = transposed[0, i]
            class_indices[i] = 0
        for j in range(np.uint64(1), class_count):
            for i in range(block_size):
                score = transposed[j, i]
                row_max = row_maxima[i]
                is_new_max = (score > row_max) | (score != score)
                row_maxima[i] = score if is_new_max else row_max
                class_indices[i] = np.int32(j) if is_new_max else class_indices[i]
        for i in range(len(block_out)):
            block_out[i] = class_indices[i] if row_maxima[i] == row_maxima[i] else -1
