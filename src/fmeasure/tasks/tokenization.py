"""Tokenizers, and the token overlap of pairs of texts.

Short input is processed with Python strings. Long input goes through compiled kernels, whose
character tables are built from the same rules.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from fmeasure.core.arrays import compute_offsets, sort_unique
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.types import Array
from fmeasure.inputs.encoding import encode_items
from fmeasure.kernels import hashing, threads
from fmeasure.kernels import text as text_kernels

type Tokenizer = Callable[[str], Iterable[str]]

MAX_TOKEN_PAIRS = 10**10  # per longest common subsequence; this many take about a second
ARTICLES = ("a", "an", "the")
ARTICLE_PATTERN = re.compile(rf"\b(?:{'|'.join(ARTICLES)})\b")
CJK_NAME_PREFIXES = ("CJK ", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "HANGUL", "BOPOMOFO")
ASCII_SIZE = 128
CHARACTER_CODE_OFFSET = 2  # the kernel reserves the lower codes for SEPARATOR and DROPPED
LENGTH_SAMPLE_SIZE = 64  # texts sampled to estimate the total character count
# The cost of the pure-Python path, in steps of an uncompiled kernel.
CHARACTERS_PER_STEP = 3
STEPS_PER_TEXT = 4


class CharacterMap(dict[int, str]):
    """A table for `str.translate` that calls `map_character` once per distinct character."""

    def __init__(self, map_character: Callable[[str], str]) -> None:
        self.map_character = map_character

    def __missing__(self, code_point: int) -> str:
        self[code_point] = self.map_character(chr(code_point))
        return self[code_point]

    def get_kernel_code(self, code_point: int) -> int:
        """Return a character's replacement as an entry of the `hash_tokens` table."""
        replacement = self[code_point]
        if not replacement.strip():
            return text_kernels.SEPARATOR_CODE if replacement else text_kernels.DROPPED_CODE
        code = ord(replacement.strip()[0]) + CHARACTER_CODE_OFFSET
        return code | text_kernels.STANDALONE_FLAG if replacement[0] == " " else code


@dataclass(frozen=True)
class BuiltinTokenizer:
    """A tokenizer defined per character, so that a kernel can run it too."""

    character_map: CharacterMap
    normalize: Callable[[str], str]  # the steps that a per-character map cannot express
    can_skip_normalization: Callable[[str], bool]
    stop_words: tuple[str, ...] = ()

    def __call__(self, text: str) -> list[str]:
        text = text if self.can_skip_normalization(text) else self.normalize(text)
        tokens = text.translate(self.character_map).split()
        if self.stop_words:
            return [token for token in tokens if token not in self.stop_words]
        return tokens


def _map_squad_character(character: str) -> str:
    """Drop ASCII punctuation and lowercase ASCII letters."""
    if character in string.punctuation:
        return ""
    return character.lower() if character.isascii() else character


def _map_rouge_character(character: str) -> str:
    """Keep letters, numbers and marks, lowercase ASCII, and make each CJK character a token."""
    if unicodedata.category(character)[0] not in "LNM":
        return " "
    if unicodedata.name(character, "").startswith(CJK_NAME_PREFIXES):
        return f" {character} "
    return character.lower() if character.isascii() else character


_SQUAD_CHARACTER_MAP = CharacterMap(_map_squad_character)
SQUAD_TOKENIZER = BuiltinTokenizer(
    _SQUAD_CHARACTER_MAP,
    normalize=lambda text: ARTICLE_PATTERN.sub(" ", text.lower().translate(_SQUAD_CHARACTER_MAP)),
    can_skip_normalization=lambda text: text.isascii() and text.isprintable(),
    stop_words=ARTICLES,
)
ROUGE_TOKENIZER = BuiltinTokenizer(
    CharacterMap(_map_rouge_character),
    normalize=lambda text: unicodedata.normalize("NFC", text).lower(),
    can_skip_normalization=str.isascii,
)


def compute_token_overlap(
    references: Sequence[str],
    predictions: Sequence[str],
    row_indices: Array,
    tokenizer: Tokenizer,
    ngram_size: int,
) -> Array:
    """Compare each `references[i]` with `predictions[row_indices[i]]`.

    Return int64 of shape `(4, references)`: matched n-grams, predicted tokens, true tokens, and 1
    where the tokens are equal. For the size `LONGEST_COMMON_SUBSEQUENCE`, the first is in tokens.
    """
    sample_step = len(references) // LENGTH_SAMPLE_SIZE | 1
    character_count = sum(map(len, references[::sample_step])) * sample_step
    step_count = character_count // CHARACTERS_PER_STEP + STEPS_PER_TEXT * len(references)
    kernel = text_kernels.count_overlap
    if kernel.select_implementation(step_count) is kernel.function:
        return _compute_overlap_in_python(
            _tokenize_texts(references, tokenizer),
            _tokenize_texts(predictions, tokenizer),
            row_indices,
            ngram_size,
        )

    def compute_chunk_overlap(chunk: slice) -> Array:
        first_row, last_row = row_indices[chunk.start], row_indices[chunk.stop - 1]
        (true_hashes, true_bounds), (predicted_hashes, predicted_bounds) = _hash_tokens(
            references[chunk], predictions[first_row : last_row + 1], tokenizer
        )
        predicted_bounds = predicted_bounds[row_indices[chunk] - first_row]
        predicted_lengths = predicted_bounds[:, 1] - predicted_bounds[:, 0]
        true_lengths = true_bounds[:, 1] - true_bounds[:, 0]
        _validate_pair_count(ngram_size, int((predicted_lengths * true_lengths).max()))
        output = np.empty((len(true_bounds), 2), np.int64)
        kernel(true_hashes, true_bounds, predicted_hashes, predicted_bounds, ngram_size, output)
        matched, is_equal = output.T
        return np.array([matched, predicted_lengths, true_lengths, is_equal])

    chunk_size = max(len(references) * threads.MIN_PARTITION_SIZE // (character_count + 1), 1)
    chunks = list(threads.iterate_chunks(slice(len(references)), chunk_size))
    # A user's tokenizer may not be thread-safe, and a work size of 0 keeps it on this thread.
    work_size = threads.MIN_PARTITION_SIZE if isinstance(tokenizer, BuiltinTokenizer) else 0
    return np.hstack(threads.map_parallel(compute_chunk_overlap, chunks, work_size))


def _tokenize_texts(texts: Sequence[str], tokenizer: Tokenizer) -> list[Sequence[str]]:
    """Return a list of tokens per text, validating the type of the tokenizer's first result."""
    results = list(map(tokenizer, texts))
    if results and (isinstance(results[0], (str, dict)) or not isinstance(results[0], Iterable)):
        raise InputError(
            f"tokenizer= returned {format_value(results[0])}. It must return a list of tokens.",
            code="invalid_option",
        )
    return [tokens if isinstance(tokens, list) else list(tokens) for tokens in results]


def _compute_overlap_in_python(
    references: Sequence[Sequence[str]],
    predictions: Sequence[Sequence[str]],
    row_indices: Array,
    ngram_size: int,
) -> Array:
    """Compute the result of `compute_token_overlap` from lists of tokens, without kernels."""
    results = []
    paired_predictions = map(predictions.__getitem__, row_indices.tolist())
    for true, predicted in zip(references, paired_predictions, strict=True):
        if ngram_size == text_kernels.LONGEST_COMMON_SUBSEQUENCE:
            matched = _compute_lcs_length(true, predicted)
        else:
            matched = _count_shared_ngrams(true, predicted, ngram_size)
        results.append((matched, len(predicted), len(true), true == predicted))
    return np.array(results, np.int64).reshape(-1, 4).T


def _count_shared_ngrams(
    true: Sequence[object], predicted: Sequence[object], ngram_size: int
) -> int:
    """Return the size of the multiset intersection of the unigrams or bigrams."""
    if ngram_size == 2:
        true, predicted = list(pairwise(true)), list(pairwise(predicted))
    shared_ngrams = set(true).intersection(predicted)
    if not shared_ngrams or len(set(true)) == len(true):
        return len(shared_ngrams)
    true_counts, predicted_counts = Counter(true), Counter(predicted)
    return sum(min(true_counts[ngram], predicted_counts[ngram]) for ngram in shared_ngrams)


def _compute_lcs_length(true: Sequence[str], predicted: Sequence[str]) -> int:
    """Return the length of the longest common subsequence.

    This is Hyyrö's bit-parallel algorithm, with one bit per token of `true`.
    """
    _validate_pair_count(text_kernels.LONGEST_COMMON_SUBSEQUENCE, len(true) * len(predicted))
    token_masks: dict[str, int] = dict.fromkeys(predicted, 0)
    for i, token in enumerate(true):
        if token in token_masks:
            token_masks[token] |= 1 << i
    unmatched = full_mask = (1 << len(true)) - 1
    for token in predicted:
        matches = unmatched & token_masks[token]
        unmatched = ((unmatched + matches) | (unmatched - matches)) & full_mask
    return len(true) - unmatched.bit_count()


def _validate_pair_count(ngram_size: int, token_pair_count: int) -> None:
    """Reject texts that are too long for the quadratic longest common subsequence."""
    if ngram_size == text_kernels.LONGEST_COMMON_SUBSEQUENCE and token_pair_count > MAX_TOKEN_PAIRS:
        raise InputError(
            f"The product of two texts' token counts exceeds {MAX_TOKEN_PAIRS:,}, the limit for "
            "the longest common subsequence. Score them section by section.",
            code="limit_exceeded",
        )


def _hash_tokens(
    references: Sequence[str], predictions: Sequence[str], tokenizer: Tokenizer
) -> list[tuple[Array, Array]]:
    """Return, for both inputs, flat uint64 token hashes and (start, end) of shape `(texts, 2)`."""
    if isinstance(tokenizer, BuiltinTokenizer):
        hashed_inputs = [
            _run_tokenizer_kernel(texts, tokenizer, _hash_stop_words(tokenizer.stop_words))
            for texts in (references, predictions)
        ]
    else:
        tokens = _tokenize_texts([*references, *predictions], tokenizer)
        hashes = (
            encode_items(tokens, nested=True).codes.astype(np.uint64) + 1
        ) * hashing.HASH_MULTIPLIER
        hashes ^= hashes >> np.uint64(29)  # mixes the high bits into the low ones
        offsets = compute_offsets(np.fromiter(map(len, tokens), np.int64, len(tokens)))
        hashed_inputs = [
            (hashes, offsets[: len(references) + 1]),
            (hashes, offsets[len(references) :]),
        ]
    return [
        (hashes, np.stack([offsets[:-1], offsets[1:]], axis=1)) for hashes, offsets in hashed_inputs
    ]


def _run_tokenizer_kernel(
    texts: Sequence[str], tokenizer: BuiltinTokenizer, stop_word_hashes: Array
) -> tuple[Array, Array]:
    """Return flat uint64 token hashes, and int64 offsets into them of shape `(texts + 1,)`."""
    joined_text = "".join(texts)
    if not tokenizer.can_skip_normalization(joined_text):
        texts = [
            text if tokenizer.can_skip_normalization(text) else tokenizer.normalize(text)
            for text in texts
        ]
        joined_text = "".join(texts)
    table = _build_ascii_table(tokenizer.character_map.map_character)
    if joined_text.isascii():
        code_points = np.frombuffer(joined_text.encode(), np.uint8)
    else:
        code_points = np.frombuffer(joined_text.encode("utf-32-le", "surrogatepass"), np.uint32)
        non_ascii = sort_unique(code_points[code_points >= ASCII_SIZE])
        table = np.resize(table, int(non_ascii[-1]) + 1)
        table[non_ascii] = list(map(tokenizer.character_map.get_kernel_code, non_ascii.tolist()))
    text_ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    hashes = np.empty(len(code_points) + 2, np.uint64)
    offsets = np.zeros(len(texts) + 1, np.int64)
    text_kernels.hash_tokens(code_points, text_ends, table, stop_word_hashes, hashes, offsets[1:])
    return hashes, offsets


@cache
def _build_ascii_table(map_character: Callable[[str], str]) -> Array:
    """Return the uint32 kernel code of each ASCII character."""
    character_map = CharacterMap(map_character)
    return np.array(list(map(character_map.get_kernel_code, range(ASCII_SIZE))), np.uint32)


@cache
def _hash_stop_words(stop_words: tuple[str, ...]) -> Array:
    """Return the uint64 token hash of each stop word."""
    hashes, offsets = _run_tokenizer_kernel(stop_words, ROUGE_TOKENIZER, np.empty(0, np.uint64))
    return hashes[: offsets[-1]]
