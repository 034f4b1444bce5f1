"""Sorting of 64-bit keys together with their indices, several times faster than argsort."""

import numpy as np

from fmeasure.core.arrays import sort_unique
from fmeasure.core.types import Array
from fmeasure.kernels import threads


def sort_with_indices(keys: Array) -> tuple[Array, Array]:
    """Return the uint64 `keys` in ascending order, and their original indices.

    Each index replaces the low bits of its key, so that one value sort orders both. A second
    pass orders the keys that differ only in those bits.
    """
    index_bits = np.uint64(len(keys).bit_length())
    order = keys >> index_bits << index_bits
    order |= np.arange(len(keys), dtype=np.uint64)
    order.sort()
    order &= (np.uint64(1) << index_bits) - np.uint64(1)
    order = order.astype(np.int32 if len(keys) < 1 << 31 else np.int64)
    sorted_keys = np.empty_like(keys)
    for chunk in threads.iterate_chunks(slice(len(keys))):
        keys.take(order[chunk], out=sorted_keys[chunk], mode="clip")
    if (sorted_keys[1:] < sorted_keys[:-1]).any():  # only among keys with equal high bits
        ties = np.flatnonzero((sorted_keys[1:] ^ sorted_keys[:-1]) >> index_bits == 0)
        ties = sort_unique(np.append(ties, ties + 1))
        sorted_ties = ties.take(np.argsort(sorted_keys.take(ties), kind="stable"))
        sorted_keys[ties] = sorted_keys.take(sorted_ties)
        order[ties] = order.take(sorted_ties)
    return sorted_keys, order


def argsort_scores(scores: Array) -> Array:
    """Return the indices that sort `scores`. Unlike in argsort, NaN may come first or last."""
    if scores.dtype.kind != "f" or len(scores) < threads.MIN_PARTITION_SIZE:
        return scores.argsort()
    keys = scores.astype(np.float64).view(np.int64)
    keys ^= keys >> 63 | np.int64(-(1 << 63))  # makes the unsigned order match the float order
    return sort_with_indices(keys.view(np.uint64))[1]
