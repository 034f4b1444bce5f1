"""Hash row IDs to 64-bit keys, so that files can be joined by sorting integers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fmeasure.core.types import Array
from fmeasure.inputs.label_parsing import clean_text, normalize_id
from fmeasure.kernels.hashing import HASH_MULTIPLIER

EMPTY_ID_HASH = 0  # the hash of an empty ID
WORD_SIZE = 8  # bytes that are hashed per step
MAX_ASCII_BYTE = 127
# Entry n keeps the n low bytes of a word.
BYTE_MASKS = np.array([(1 << 8 * byte_count) - 1 for byte_count in range(WORD_SIZE + 1)], np.uint64)
# The bytes that cleaning never strips from the ends of an ID: visible ASCII other than quotes.
IS_CLEAN_BOUNDARY_BYTE = np.array(
    [ord(" ") < byte < MAX_ASCII_BYTE and chr(byte) not in "\"'" for byte in range(256)]
)
ZERO_FRACTION_PATTERN = r"[.,]00?$"


def hash_ids(ids: Any, unquote: Callable[[str], str]) -> Array:
    """Return the uint64 hash of each normalized ID in an Arrow string array.

    Most IDs are normalized already, as their first and last bytes show, and are hashed as they are.
    """
    ids = ids.fill_null("")
    buffer, starts, lengths = _extract_bytes(ids)
    keys = _hash_strings(buffer, starts, lengths)
    is_clean = IS_CLEAN_BOUNDARY_BYTE.take(buffer.take(starts))
    is_clean &= IS_CLEAN_BOUNDARY_BYTE.take(buffer.take(starts + lengths - 1))
    if buffer.max() > MAX_ASCII_BYTE:
        is_clean &= pc.string_is_ascii(ids).to_numpy(zero_copy_only=False)
    if ((buffer == ord(".")) | (buffer == ord(","))).any():
        has_zero_fraction = pc.match_substring_regex(ids, ZERO_FRACTION_PATTERN)
        is_clean &= ~has_zero_fraction.to_numpy(zero_copy_only=False)
    if len(unclean_rows := np.flatnonzero(~is_clean & (lengths > 0))):
        normalized_ids = [
            normalize_id(clean_text(unquote(raw_id)))
            for raw_id in ids.take(pa.array(unclean_rows)).to_pylist()
        ]
        keys[unclean_rows] = _hash_strings(*_extract_bytes(pa.array(normalized_ids, pa.string())))
    return keys


def _extract_bytes(strings: Any) -> tuple[Array, Array, Array]:
    """Return the uint8 data of an Arrow string array, and each string's int64 offset and length.

    The data is padded with WORD_SIZE zeros, so that a word can be read at any offset.
    """
    _, offset_buffer, data_buffer = strings.buffers()
    offsets = np.frombuffer(
        offset_buffer, np.int32, count=len(strings) + 1, offset=4 * strings.offset
    ).astype(np.int64)
    padded_data = np.zeros(offsets[-1] + WORD_SIZE, np.uint8)
    padded_data[:-WORD_SIZE] = np.frombuffer(data_buffer or b"", np.uint8, count=offsets[-1])
    return padded_data, offsets[:-1], np.diff(offsets)


def _hash_strings(buffer: Array, starts: Array, lengths: Array) -> Array:
    """Hash the strings in `buffer` to uint64, one word at a time.

    Strings of up to WORD_SIZE bytes never collide, and an empty string hashes to NO_KEY.
    """
    words = np.ndarray(len(buffer) - WORD_SIZE + 1, "<u8", buffer, strides=(1,))

    def mix_word(state: Array, offsets: Array, remaining_lengths: Array) -> Array:
        state ^= words[offsets] & BYTE_MASKS.take(remaining_lengths, mode="clip")
        state *= HASH_MULTIPLIER
        state ^= state >> np.uint64(32)
        return state * HASH_MULTIPLIER

    keys = mix_word(np.zeros(len(starts), np.uint64), starts, lengths)
    hashed_length = WORD_SIZE
    pending_rows = np.flatnonzero(lengths > hashed_length)
    while len(pending_rows):
        keys[pending_rows] = mix_word(
            keys[pending_rows],
            starts[pending_rows] + hashed_length,
            lengths[pending_rows] - hashed_length,
        )
        hashed_length += WORD_SIZE
        pending_rows = pending_rows[lengths[pending_rows] > hashed_length]
    return keys
