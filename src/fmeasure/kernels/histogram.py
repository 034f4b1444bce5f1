"""Equal-width histograms of scores, with the negatives and positives of each bucket."""

from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import index_optional
from fmeasure.core.types import Array
from fmeasure.kernels import threads
from fmeasure.kernels.jit import Kernel

BUCKET_COUNT = 4096


class BucketScale(NamedTuple):
    """A linear map from keys in `[low, low + width]` to bucket indices."""

    low: float
    width: float

    def get_buckets(self, keys: Array) -> Array:
        """Return the int32 bucket of each key. Keys out of range go to the first or last bucket."""
        offsets = np.subtract(keys, self.low, dtype=float).clip(0, self.width)
        offsets *= (BUCKET_COUNT - 1) / self.width
        return offsets.astype(np.int32)


class Histogram(NamedTuple):
    """The bucket of each row, and the weights of the negatives and positives in each bucket."""

    row_buckets: Array  # uint16, shape (row_count,)
    class_weights: Array  # float64, shape (BUCKET_COUNT, 2)
    matches_expected_scores: bool  # whether every score equals the expected score of its bucket


def compute_histogram(
    keys: Array,
    score: Array,
    is_positive: Array,
    weight: Array | None,
    scale: BucketScale,
    expected_scores: Array,
) -> Histogram | None:
    """Bucket the rows by `keys`, which increase with `score`. Return None if a score is NaN.

    `expected_scores` has shape `(BUCKET_COUNT,)`.
    """
    buckets = np.empty(len(keys), np.uint16)
    # A constrained threshold search computes two histograms.
    use_numba = _count_buckets_numba.should_compile(len(keys), uses_per_call=2)

    def count_partition(partition: slice) -> tuple[Array, bool] | None:
        table = np.zeros(2 * BUCKET_COUNT)
        matches_expected = True
        for chunk in threads.iterate_chunks(partition):
            if (max_score := score[chunk].max()) != max_score:
                return None
            chunk_weight = index_optional(weight, chunk)
            if use_numba:
                table += _count_buckets_numba(
                    keys[chunk], is_positive[chunk], chunk_weight, *scale, buckets[chunk]
                )
            else:
                buckets[chunk] = chunk_buckets = scale.get_buckets(keys[chunk])
                cell_indices = chunk_buckets + chunk_buckets + is_positive[chunk]
                table += np.bincount(cell_indices, chunk_weight, 2 * BUCKET_COUNT)
            if matches_expected:
                matches_expected = np.array_equal(
                    expected_scores.take(buckets[chunk]), score[chunk]
                )
        return table, matches_expected

    partitions = threads.partition_rows(len(keys))
    results = list(filter(None, threads.map_parallel(count_partition, partitions)))
    if len(results) < len(partitions):
        return None
    tables, match_flags = zip(*results, strict=True)
    return Histogram(buckets, np.sum(tables, axis=0).reshape(-1, 2), all(match_flags))


@Kernel
def _count_buckets_numba(
    keys: Array, is_positive: Array, weight: Array | None, low: float, width: float, buckets: Array
) -> Array:
    """Fill `buckets`, and return the flat class weights of shape `(2 * BUCKET_COUNT,)`."""
    table = np.zeros(2 * BUCKET_COUNT)
    buckets_per_unit = (BUCKET_COUNT - 1) / width
    for i in range(len(keys)):
        buckets[i] = np.int32(min(max(np.float64(keys[i]) - low, 0.0), width) * buckets_per_unit)
    for i in range(len(keys)):
        table[np.uint64(2 * buckets[i] + is_positive[i])] += 1.0 if weight is None else weight[i]
    return table
