"""Tokenization of texts into 64-bit token hashes, and the overlap of two token sequences."""

import numpy as np

from fmeasure.core.types import Array
from fmeasure.kernels.hashing import HASH_MULTIPLIER
from fmeasure.kernels.jit import Kernel

# Special values in a character table, whose other values are character codes.
SEPARATOR_CODE = 0
DROPPED_CODE = 1
STANDALONE_FLAG = 1 << 31  # set on the code of a character that is a token by itself

LONGEST_COMMON_SUBSEQUENCE = 0  # the `ngram_size` that selects the LCS instead of n-grams
MIN_SLOT_BITS = 9  # log2 of the smallest hash table in `count_overlap`


@Kernel
def hash_tokens(
    text: Array,
    text_ends: Array,
    character_table: Array,
    skipped_hashes: Array,
    token_hashes: Array,
    token_ends: Array,
) -> None:
    """Tokenize concatenated texts, and fill `token_hashes` and each text's offset in `token_ends`.

    `text` holds code points, which index `character_table`, and `text_ends` holds each text's end
    offset. Tokens whose hash is in `skipped_hashes` are omitted.
    """
    token_count = np.uint64(0)
    start = 0
    for row in range(len(text_ends)):
        first_token = token_count
        token_hash = np.uint64(0)
        for i in range(np.uint64(start), np.uint64(text_ends[row])):
            code = np.uint64(character_table[text[i]])
            if code == DROPPED_CODE:
                continue
            token_hashes[token_count] = token_hash
            if code >= STANDALONE_FLAG:
                token_count += np.uint64(token_hash != 0)
                token_hashes[token_count] = code * HASH_MULTIPLIER
                token_hash = np.uint64(0)
                token_count += np.uint64(1)
            else:  # branchless, because token lengths are unpredictable
                is_in_token = np.uint64(code != SEPARATOR_CODE)
                token_count += np.uint64(token_hash != 0) & ~is_in_token
                rotated_hash = token_hash << np.uint64(7) | token_hash >> np.uint64(57)
                token_hash = (rotated_hash + code) * HASH_MULTIPLIER & -is_in_token
        token_hashes[token_count] = token_hash
        token_count += np.uint64(token_hash != 0)
        if len(skipped_hashes):
            write_index = first_token
            for i in range(first_token, token_count):
                candidate_hash = token_hashes[i]
                is_kept = True
                for skipped_hash in skipped_hashes:
                    is_kept &= candidate_hash != skipped_hash
                token_hashes[write_index] = candidate_hash
                write_index += np.uint64(is_kept)
            token_count = write_index
        token_ends[row] = token_count
        start = text_ends[row]


@Kernel
def count_overlap(
    true_hashes: Array,
    true_bounds: Array,
    pred_hashes: Array,
    pred_bounds: Array,
    ngram_size: int,
    out: Array,
) -> None:
    """Write to `out` the overlap of each pair of token sequences, and whether the two are equal.

    The overlap is the number of shared n-grams, or the length of the longest common subsequence
    (LCS). The bounds are start and end offsets. They and `out` have shape `(pair_count, 2)`.
    """
    is_lcs = ngram_size == LONGEST_COMMON_SUBSEQUENCE
    last_offset = max(ngram_size - 1, 0)  # of an n-gram's last token from its first
    max_length = max((true_bounds[:, 1] - true_bounds[:, 0]).max(), 64)
    # An open-addressing hash table from n-gram to count, or for the LCS to a bit mask of indices.
    keys, values = np.zeros(8 * max_length, np.uint64), np.zeros(8 * max_length, np.uint64)
    carries = np.zeros((pred_bounds[:, 1] - pred_bounds[:, 0]).max(), np.uint64)
    used_slots = np.empty(max_length, np.uint64)
    for pair in range(len(out)):
        truth = true_hashes[true_bounds[pair, 0] : true_bounds[pair, 1]]
        pred = pred_hashes[pred_bounds[pair, 0] : pred_bounds[pair, 1]]
        is_equal = len(truth) == len(pred)
        for i in range(len(truth) if is_equal else 0):
            is_equal &= truth[i] == pred[i]
        # The LCS processes the truth in blocks of 64 tokens, with one bit per token.
        block_size = 64 if is_lcs else max(len(truth), 1)
        slot_bits = MIN_SLOT_BITS
        while 1 << slot_bits < 4 * min(block_size, len(truth)):
            slot_bits += 1
        slot_shift = np.uint64(64 - slot_bits)
        slot_mask = np.uint64((1 << slot_bits) - 1)
        carries[: len(pred)] = 0
        match_count = 0
        for start in range(0, len(truth) - last_offset, block_size):
            ngram_count = min(block_size, len(truth) - last_offset - start)
            for i in range(ngram_count):
                ngram_hash = truth[start + i] + truth[start + i + last_offset] * HASH_MULTIPLIER
                key = ngram_hash * HASH_MULTIPLIER | np.uint64(1)
                slot = key >> slot_shift
                while keys[slot] != key and keys[slot] != 0:
                    slot = (slot + np.uint64(1)) & slot_mask
                keys[slot] = key
                used_slots[i] = slot
                values[slot] += np.uint64(1) << np.uint64(i * is_lcs)
            unmatched_bits = ~np.uint64(0)
            for j in range(len(pred) - last_offset):
                ngram_hash = pred[j] + pred[j + last_offset] * HASH_MULTIPLIER
                key = ngram_hash * HASH_MULTIPLIER | np.uint64(1)
                slot = key >> slot_shift
                while (keys[slot] != key) & (keys[slot] != 0):
                    slot = (slot + np.uint64(1)) & slot_mask
                if is_lcs:  # Hyyrö's bit-parallel step, with a carry between blocks
                    match_bits = unmatched_bits & values[slot]
                    bit_sum = unmatched_bits + match_bits + carries[j]
                    carries[j] = (match_bits | (unmatched_bits & ~bit_sum)) >> np.uint64(63)
                    unmatched_bits = bit_sum | (unmatched_bits & ~match_bits)
                else:
                    is_match = np.uint64(values[slot] != 0)
                    values[slot] -= is_match
                    match_count += int(np.int64(is_match))
            for i in range(ngram_count):
                keys[used_slots[i]] = values[used_slots[i]] = 0
                if is_lcs:
                    match_count += int(np.int64(~unmatched_bits >> np.uint64(i) & np.uint64(1)))
        out[pair, 0] = match_count
        out[pair, 1] = is_equal
