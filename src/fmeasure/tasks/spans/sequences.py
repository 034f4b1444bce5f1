"""Spans given as sequences of tags or tag ids, which may be padded."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from fmeasure.core.arrays import compute_offsets
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.labels import normalize_labels, sort_labels
from fmeasure.core.options import InputOptions, get_ignored_labels
from fmeasure.core.types import Array
from fmeasure.inputs.class_names import get_class_names, make_unnamed_class_error
from fmeasure.inputs.encoding import (
    Categorical,
    drop_unused_categories,
    encode_column,
    encode_items,
)
from fmeasure.kernels import threads
from fmeasure.tasks.base import TaskInput
from fmeasure.tasks.score_decoding import decode_labels
from fmeasure.tasks.spans import tags
from fmeasure.tasks.spans.matching import Spans

SENTENCE_REMEDY = "Each sentence must be a list of tags, or of (start, end, label)."


class TaggedSpans:
    """The spans of the gold and of each system, read from tags on one flat token axis."""

    def __init__(self, task_input: TaskInput, suffix: bool = False) -> None:
        decoded = decode_labels(task_input)
        options = task_input.options
        if decoded.lengths is None:
            raise InputError(
                f"{task_input.names[0]} has one value per row. {SENTENCE_REMEDY}",
                code="shape_mismatch",
            )
        self._task_input = task_input
        self._lengths = decoded.lengths
        self._padded_offsets = sentence_offsets = compute_offsets(self._lengths)
        self._sentence_indices = np.arange(len(self._lengths), dtype=np.int32).repeat(self._lengths)
        self._columns = list(map(encode_column, decoded.columns))
        self._kept_indices: Array | None = None  # of the tokens that are not padding
        if "ignore" in options:
            self._drop_padding(options)
            sentence_offsets = compute_offsets(self._lengths)
        self.is_missing = np.zeros((len(self._columns), len(self._lengths)), bool)
        for input_index, column in enumerate(self._columns):
            if "ignore" in options or not set(map(type, column.categories)) <= {str}:
                self._columns[input_index], is_tag_missing = _normalize_tags(column, options)
                self.is_missing[input_index, self._sentence_indices[is_tag_missing]] = True
        self._tags = [
            tags.parse_tags(column, partial(self._format_location, input_index), suffix)
            for input_index, column in enumerate(self._columns)
        ]
        self.labels = sort_labels(
            span_type
            for input_tags in self._tags
            for span_type in input_tags.span_types
            if span_type
        )
        self._is_sentence_start = np.zeros(sentence_offsets[-1] + 1, bool)
        self._is_sentence_start[sentence_offsets] = True
        extract_chunks = partial(
            tags.extract_chunks, labels=self.labels, is_sentence_start=self._is_sentence_start
        )
        self._chunks = threads.map_parallel(
            extract_chunks, self._tags, len(self._is_sentence_start)
        )

    @cached_property
    def spans(self) -> list[Spans]:
        """The spans of each input, after applying the `repair` option."""
        input_chunks = self._chunks
        if self._task_input.options.get("repair") == "discard":
            input_chunks = [
                tags.discard_invalid_chunks(chunks, scheme, self._is_sentence_start)
                for chunks, scheme in zip(input_chunks, self._schemes, strict=True)
            ]
        return [
            Spans(self._sentence_indices.take(starts), starts, ends, label_codes)
            for starts, ends, label_codes, _, _ in input_chunks
        ]

    @property
    def scheme(self) -> str:
        """The tagging scheme of the gold."""
        return self._schemes[0]

    def get_counters(self) -> list[dict[str, Array]]:
        """Return each system's numbers of tokens, correct tags and repairs per sentence."""
        count_by_sentence = partial(np.bincount, minlength=len(self._lengths))
        repair_counts = []
        for chunks, scheme in zip(self._chunks, self._schemes, strict=True):
            is_invalid = tags.get_invalid_mask(scheme, chunks, self._is_sentence_start)
            repair_counts.append(
                count_by_sentence(self._sentence_indices.take(chunks.starts[is_invalid]))
            )
        system_counters = []
        for column, predicted_repairs in zip(self._columns[1:], repair_counts[1:], strict=True):
            is_different = ~compare_tags(self._columns[0], column)
            error_counts = count_by_sentence(self._sentence_indices.compress(is_different))
            system_counters.append(
                {
                    "compared_items": self._lengths,
                    "identical_items": self._lengths - error_counts,
                    "gold_repairs": repair_counts[0],
                    "predicted_repairs": predicted_repairs,
                }
            )
        return system_counters

    def get_offsets(self, spans: Spans) -> tuple[Array, Array]:
        """Return the starts and ends of `spans` within their sentences, counting the padding."""
        starts = self._get_sentence_positions(spans.starts)
        return starts, self._get_sentence_positions(spans.ends - 1) + 1

    def _get_sentence_positions(self, token_indices: Array) -> Array:
        """Convert flat token indices to indices within the padded sentences."""
        padded_indices = token_indices
        if self._kept_indices is not None:
            padded_indices = self._kept_indices.take(token_indices)
        sentence_indices = self._sentence_indices.take(token_indices)
        return padded_indices - self._padded_offsets.take(sentence_indices)

    def _format_location(self, input_index: int, token_index: int) -> str:
        """Format the location of a flat token index for an error message."""
        sentence_index = int(self._sentence_indices[token_index])
        position = int(self._get_sentence_positions(np.array(token_index)))
        return self._task_input.format_token_location(input_index, sentence_index, position)

    def _drop_padding(self, options: InputOptions) -> None:
        """Remove the tokens whose gold tag is ignored from all inputs."""
        gold = self._columns[0]
        ignored_labels = get_ignored_labels(options)
        is_kept_tag = np.array(
            [tag not in ignored_labels for tag in normalize_labels(gold.categories)], bool
        )
        self._kept_indices = kept_indices = np.flatnonzero(is_kept_tag.take(gold.codes))
        self._sentence_indices = self._sentence_indices.take(kept_indices)
        self._lengths = np.bincount(self._sentence_indices, minlength=len(self._lengths))
        self._columns = [
            Categorical(codes.take(kept_indices), categories) for codes, categories in self._columns
        ]

    @cached_property
    def _schemes(self) -> Sequence[str]:
        """Each input's scheme: the `scheme` option, or the gold's if it has all the prefixes."""
        if declared_scheme := tags.resolve_scheme(self._task_input.options.get("scheme")):
            for input_tags in self._tags:
                tags.validate_scheme(input_tags, declared_scheme)
            return [declared_scheme] * len(self._tags)
        inferred_schemes = [
            tags.infer_scheme(input_tags, chunks, self._is_sentence_start)
            for input_tags, chunks in zip(self._tags, self._chunks, strict=True)
        ]
        gold_scheme = inferred_schemes[0] or "BIO"
        gold_prefixes = set(tags.SCHEME_PREFIXES[gold_scheme] + "O")
        return [
            gold_scheme if not scheme or set(input_tags.prefixes) <= gold_prefixes else scheme
            for scheme, input_tags in zip(inferred_schemes, self._tags, strict=True)
        ]


def compare_tags(gold: Categorical, pred: Categorical) -> Array:
    """Return whether each token's predicted tag equals its gold tag."""
    gold_code_by_tag = {tag: code for code, tag in enumerate(gold.categories)}
    unknown_code = len(gold_code_by_tag)
    code_map = np.array([gold_code_by_tag.get(tag, unknown_code) for tag in pred.categories])
    return code_map.astype(np.min_scalar_type(unknown_code)).take(pred.codes) == gold.codes


def _normalize_tags(column: Categorical, options: InputOptions) -> tuple[Categorical, Array]:
    """Replace tag ids by their names and missing tags by O. Also return the missing-tag mask."""
    codes, categories = drop_unused_categories(column)
    tag_names = normalize_labels(categories)
    if tag_ids := [tag for tag in tag_names if isinstance(tag, int)]:
        if not (class_names := get_class_names(options)):
            raise InputError(
                f"The tags are ids such as {tag_ids[0]}. Pass the tag of each id, as in "
                f"{format_option('names', ['O', 'B-PER', 'I-PER'])}.",
                code="missing_option",
            )
        if unnamed_ids := set(tag_ids) - set(class_names):
            raise make_unnamed_class_error(next(iter(unnamed_ids)), class_names)
        tag_names = [class_names[tag] if isinstance(tag, int) else tag for tag in tag_names]
    code_map, distinct_tags = encode_items(["O" if tag is None else tag for tag in tag_names])
    is_missing = np.array([tag is None for tag in tag_names], bool)
    return Categorical(code_map.take(codes), distinct_tags), is_missing.take(codes)
