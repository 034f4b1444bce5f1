"""Spans given by their offsets, as (start, end, label) triples or as objects."""

import numbers
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fmeasure.core.arrays import factorize_sorted
from fmeasure.core.errors import InputError, make_inapplicable_error
from fmeasure.core.formatting import format_value
from fmeasure.core.labels import normalize_labels
from fmeasure.core.sparse_counts import SparseCounts, make_moments
from fmeasure.core.types import Array
from fmeasure.inputs.canonical import to_row_list, validate_collections
from fmeasure.inputs.encoding import Categorical, align_categories, encode_items
from fmeasure.inputs.span_formats import END_KEYS, LABEL_KEYS, START_KEYS
from fmeasure.tasks.base import TaskInput
from fmeasure.tasks.spans.matching import Spans
from fmeasure.tasks.spans.sequences import SENTENCE_REMEDY

SPAN_REMEDY = (
    "A span must be (start, end, label), or an object with those keys, with 0 <= start < end "
    "because the end is exclusive."
)
MAX_OFFSET = 2**53  # float64 represents every integer below this exactly


class OffsetSpans:
    """The spans of the gold and of each system, read from offsets.

    Offsets are replaced by dense ranks, so that the rows occupy consecutive ranges of one axis.
    """

    scheme = None

    def __init__(self, task_input: TaskInput) -> None:
        for option in sorted(
            {"scheme", "repair", "names", "ignore"}.intersection(task_input.options)
        ):
            raise make_inapplicable_error(option, "spans that are given as offsets")
        inputs, missing_masks = zip(
            *(
                validate_collections(name, to_row_list(values), SENTENCE_REMEDY)
                for name, values in zip(task_input.names, task_input.values, strict=True)
            ),
            strict=True,
        )
        self.is_missing = np.array(missing_masks)
        self._row_count = task_input.rows.row_count
        span_counts = [np.fromiter(map(len, rows), np.int64, len(rows)) for rows in inputs]
        row_indices = np.concatenate(
            [np.arange(self._row_count).repeat(counts) for counts in span_counts]
        )
        system_starts = np.cumsum([counts.sum() for counts in span_counts])[:-1]
        raw_spans = [*row for rows in inputs for row in rows]
        if not (columns := _parse_spans(raw_spans)):
            i = next(i for i, span in enumerate(raw_spans) if not _parse_spans([span]))
            input_index = int(np.searchsorted(system_starts, i, "right"))
            location = task_input.format_location(input_index, int(row_indices[i]))
            raise InputError(
                f"{location} contains {format_value(raw_spans[i])}. {SPAN_REMEDY}",
                code="invalid_span",
            )
        boundaries, (codes, categories) = columns
        self.labels, label_codes = align_categories([categories], codes[None])
        distinct_offsets, offset_ranks = factorize_sorted(boundaries)
        row_offset_keys, boundaries = factorize_sorted(
            row_indices * len(distinct_offsets) + offset_ranks
        )
        self._original_offsets = distinct_offsets.take(
            row_offset_keys % max(len(distinct_offsets), 1)
        )
        input_keys = np.split(
            np.vstack([boundaries, label_codes, row_indices]), system_starts, axis=1
        )
        # Keyed by (start, end, label code, row index).
        self._distinct_spans = [
            SparseCounts(keys, make_moments(keys.shape[1])).compact() for keys in input_keys
        ]
        self.spans = [Spans(counts.keys[-1], *counts.keys[:-1]) for counts in self._distinct_spans]

    def get_counters(self) -> list[dict[str, Array]]:
        """Return each system's number of duplicate spans per row, including the gold's."""
        gold_duplicates, *system_duplicates = (
            np.bincount(counts.keys[-1], counts.row_counts - 1, self._row_count)
            for counts in self._distinct_spans
        )
        return [{"duplicate_spans": gold_duplicates + counts} for counts in system_duplicates]

    def get_offsets(self, spans: Spans) -> tuple[Array, Array]:
        """Return the starts and ends of `spans` as they were in the input."""
        return self._original_offsets.take(spans.starts), self._original_offsets.take(spans.ends)


def _parse_spans(spans: Sequence[Any]) -> tuple[Array, Categorical] | None:
    """Return (start, end) of shape `(2, spans)` and the labels, or None if a span is invalid."""
    if not set(map(type, spans)) <= {tuple, list}:
        spans = list(map(_to_triple, spans))
    if not set(map(len, spans)) <= {3}:
        return None
    flat_values = [*span for span in spans]
    offset_types = set(map(type, flat_values[0::3] + flat_values[1::3]))
    if not all(issubclass(offset_type, numbers.Real) for offset_type in offset_types):
        return None
    try:
        starts, ends = boundaries = np.array([flat_values[0::3], flat_values[1::3]], float)
        labels = encode_items(flat_values[2::3])
    except OverflowError, InputError:
        return None
    are_offsets_valid = ((starts >= 0) & (starts < ends) & (ends < MAX_OFFSET)).all()
    if not are_offsets_valid or None in normalize_labels(labels.categories):
        return None
    has_fractions = (boundaries != np.floor(boundaries)).any()
    return boundaries if has_fractions else boundaries.astype(np.int64), labels


def _to_triple(span: Any) -> Sequence[Any]:
    """Convert a span object to (start, end, label). Keep a sequence, and return () otherwise."""
    if not isinstance(span, Mapping):
        return span if isinstance(span, (tuple, list)) or np.ndim(span) == 1 else ()
    start, end, label = map(span.get, _resolve_span_keys(tuple(span)))
    return start, end, label[0] if isinstance(label, list) and len(label) == 1 else label


@lru_cache(maxsize=16)
def _resolve_span_keys(object_keys: tuple[object, ...]) -> list[str]:
    """Return the keys of the start, end and label in an object that has `object_keys`."""
    return [
        next((key for key in aliases if key in object_keys), aliases[0])
        for aliases in (START_KEYS, END_KEYS, LABEL_KEYS)
    ]
