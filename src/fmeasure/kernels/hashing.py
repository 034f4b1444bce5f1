"""Integer encoding of fixed-width values and short strings, with a hash table of their bytes."""

from typing import Any

import numpy as np

from fmeasure.core.types import Array
from fmeasure.kernels import threads
from fmeasure.kernels.jit import Kernel

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
HASH_FINALIZER = np.uint64(0xD6E8FEB86659FD93)
SAMPLE_SIZE = 1 << 14  # rows sampled by `factorize_by_sample`
SLOT_BITS = 18  # log2 of the size of its hash table
INITIAL_CAPACITY = 256  # entries of a new Vocabulary
INITIAL_SLOT_COUNT = 4096


class Vocabulary:
    """A growing hash table that assigns codes to values of one NumPy dtype, compared by bytes."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        word_size = next(size for size in (8, 4, 2, 1) if dtype.itemsize % size == 0)
        self.dtype = dtype
        self.entries = np.empty((INITIAL_CAPACITY, dtype.itemsize // word_size), f"u{word_size}")
        self.slots = np.full(INITIAL_SLOT_COUNT, -1, np.int32)
        self.entry_count = 0

    def encode(self, values: Array) -> Array:
        """Return the int32 code of each value, adding unseen values to the table."""
        words = np.ascontiguousarray(values).view(self.entries.dtype).reshape(len(values), -1)
        codes = np.empty(len(values), np.int32)
        start = 0
        while True:
            encoded_count, self.entry_count = encode_words(
                words[start:], self.entries, self.entry_count, self.slots, codes[start:]
            )
            start += encoded_count
            if start == len(values):
                return codes
            self._grow_table()

    def get_values(self) -> list[Any]:
        """Return the distinct values, in code order."""
        return self.entries[: self.entry_count].view(self.dtype).ravel().tolist()

    def _grow_table(self) -> None:
        """Quadruple the capacity of the full table and rehash its entries."""
        old_entries = self.entries
        self.entries = np.empty((4 * len(old_entries), old_entries.shape[1]), old_entries.dtype)
        self.slots = np.full(4 * len(self.entries), -1, np.int32)
        encode_words(old_entries, self.entries, 0, self.slots, np.empty(len(old_entries), np.int32))


def factorize_by_sample(integers: Array) -> tuple[Array, Array]:
    """Return the distinct integers and each row's index into them, using only NumPy.

    A hash table holds the values of a sample, so only the rows that miss the table are sorted.
    """
    sample = integers[:: len(integers) // SAMPLE_SIZE | 1]
    used_slots, first_indices = np.unique(_compute_slots(sample), return_index=True)
    if 2 * len(used_slots) > len(sample):  # most rows would miss the table
        return np.unique(integers, return_inverse=True)
    sampled_values = sample[first_indices]
    code_by_slot = np.zeros(1 << SLOT_BITS, np.int32)
    code_by_slot[used_slots] = np.arange(len(used_slots))
    codes = np.empty(len(integers), np.int32)
    is_miss = np.empty(len(integers), bool)
    for chunk in threads.iterate_chunks(slice(len(integers))):
        codes[chunk] = code_by_slot.take(_compute_slots(integers[chunk]))
        is_miss[chunk] = sampled_values.take(codes[chunk]) != integers[chunk]
    missed_values, missed_codes = np.unique(integers[is_miss], return_inverse=True)
    codes[is_miss] = missed_codes + len(sampled_values)
    return np.concatenate([sampled_values, missed_values]), codes


def _compute_slots(integers: Array) -> Array:
    """Return the SLOT_BITS-bit multiplicative hash of each integer, as int64."""
    slots = integers.astype(np.uint64) * HASH_MULTIPLIER >> np.uint64(64 - SLOT_BITS)
    return slots.view(np.int64)


@Kernel
def pad_strings(text: Array, out: Array) -> bool:
    """Copy the NUL-separated strings in `text` to the rows of the zeroed uint8 matrix `out`.

    Return False if a string is too long for a row, or the string and row counts differ.
    """
    row = column = 0
    for byte in text:
        if row == len(out) or column == out.shape[1]:
            return False
        out[np.uint64(row), np.uint64(column)] = byte
        row += byte == 0
        column = (column + 1) * (byte != 0)
    return row == len(out) - 1


@Kernel
def encode_words(
    words: Array, entries: Array, entry_count: int, slots: Array, codes: Array
) -> tuple[int, int]:
    """Write to `codes` the index in `entries` of each row of `words`, appending unseen rows.

    `slots` is an open-addressing hash table of those indices. Its size is a power of two, larger
    than `len(entries)`. Stop when `entries` is full. Return the number of rows encoded and the new
    `entry_count`.
    """
    word_count = words.shape[1]
    slot_mask = np.uint64(len(slots) - 1)
    for i in range(len(words)):
        row_hash = np.uint64(0)
        for j in range(word_count):
            row_hash = (row_hash ^ np.uint64(words[i, j])) * HASH_MULTIPLIER
            row_hash ^= row_hash >> np.uint64(32)
        slot = (row_hash * HASH_FINALIZER) >> np.uint64(32) & slot_mask
        while True:
            code = slots[slot]
            if code < 0:
                if entry_count == len(entries):
                    return i, entry_count
                for j in range(word_count):
                    entries[entry_count, j] = words[i, j]
                slots[slot] = code = entry_count
                entry_count += 1
                break
            is_equal = True
            for j in range(word_count):
                is_equal &= entries[code, j] == words[i, j]
            if is_equal:
                break
            slot = (slot + np.uint64(1)) & slot_mask
        codes[i] = code
    return len(words), entry_count
