"""Parsing of columns with one label per row: their padding, class names and spellings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.core.labels import Label, find_similar_labels, make_unknown_label_error
from fmeasure.core.types import Array
from fmeasure.inputs import canonical
from fmeasure.inputs.canonical import CanonicalValues, Matrix
from fmeasure.inputs.encoding import Categorical, count_occurrences
from fmeasure.inputs.label_parsing import (
    clean_text,
    normalize_loosely,
    parse_labels,
    parse_number,
    parse_option_label,
)
from fmeasure.io.tables.loading import LoadedTables

NULL_LIKE_LABELS = frozenset({"NA", "N/A", "n/a", "nan", "NaN", "null", "NULL"})


class ParsedColumns(NamedTuple):
    """The truth and each system's predictions, in the form that their task takes."""

    task: str
    values: Sequence[CanonicalValues]
    labels: Sequence[Label] = ()  # the true labels, whose type and spelling options adopt
    ignored_row_count: int = 0  # the rows of padding that are already removed
    notes: Sequence[str] = ()


def parse_single_labels(loaded: LoadedTables, values: list[Any]) -> ParsedColumns:
    """Parse the texts of the label columns in `values`, and the class names of score matrices."""
    spec = loaded.spec
    ignored_row_count = 0
    if "ignore" in spec:  # first, so that a word for padding does not turn numbers into text
        is_padding = _get_padding_mask(values[0], spec.get("ignore"), spec.get("match"))
        kept_rows = np.flatnonzero(~is_padding)
        ignored_row_count = len(is_padding) - len(kept_rows)
        if not len(kept_rows):
            raise InputError(
                f"There is nothing to score: {format_option('ignore')} drops every row.",
                code="empty_input",
            )
        values = [canonical.take_rows(column, kept_rows) for column in values]
        loaded.select_rows(kept_rows)

    occurrences = {
        i: count_occurrences(column).tolist()
        for i, column in enumerate(values)
        if isinstance(column, Categorical)
    }
    texts = [
        [
            clean_text(text) if count else ""
            for text, count in zip(values[i].categories, counts, strict=True)
        ]
        for i, counts in occurrences.items()
    ]
    notes = _validate_boundary_rows(loaded, occurrences, texts)
    class_names = spec.get("names", ())
    named_texts = [[_get_class_name(text, class_names) for text in column] for column in texts]
    labels = parse_labels(named_texts, spec.get("match"), spec.get("labels", ()))
    for i, column_labels in zip(occurrences, labels, strict=True):
        values[i] = Categorical(values[i].codes, column_labels)

    true_labels = list(dict.fromkeys(label for label in labels[0] if label is not None))
    for i, matrix in enumerate(values):
        if isinstance(matrix, Matrix) and (headers := matrix.column_names or class_names):
            classes = [parse_option_label(header, true_labels, "loose") for header in headers]
            values[i] = matrix._replace(column_names=classes)
    if null_like_labels := sorted(NULL_LIKE_LABELS.intersection(chain(*labels))):
        notes.append(
            f"Scored {format_list(null_like_labels)} as a label. Among words, only an empty cell "
            "is missing."
        )
    return ParsedColumns("multiclass", values, true_labels, ignored_row_count, notes)


def _get_padding_mask(truth: Categorical, ignored_texts: Sequence[str], match: str | None) -> Array:
    def make_key(text: str) -> object:
        if match == "loose":
            return normalize_loosely(text)
        return text if (number := parse_number(text)) is None else number

    texts = list(map(clean_text, truth.categories))
    keys = list(map(make_key, texts))
    for text in ignored_texts:
        if make_key(text) not in keys and find_similar_labels(text, texts):
            raise make_unknown_label_error("ignore", text, texts)
    ignored_keys = {make_key(clean_text(text)) for text in ignored_texts}
    return np.array([key in ignored_keys for key in keys], bool).take(truth.codes)


def _validate_boundary_rows(
    loaded: LoadedTables, occurrences: Mapping[int, Sequence[int]], texts: Sequence[Sequence[str]]
) -> list[str]:
    """Reject a second header or a totals row, whose labels occur nowhere else. Return notes."""
    label_counts = Counter[str]()
    for text, count in zip(chain(*texts), chain(*occurrences.values()), strict=True):
        label_counts[text] += count
    for text in filter(None, loaded.spec.get("labels", ())):
        label_counts[clean_text(text)] += loaded.row_count  # a declared class is never anomalous
    columns = [loaded.roles.inputs[i].column for i in occurrences]
    return [
        *table.validate_boundary_rows(
            [column for column in columns if column.table is table], label_counts
        )
        for table in loaded.tables
    ]


def _get_class_name(text: str, class_names: Sequence[str]) -> str:
    class_id = parse_number(text) if class_names else None
    is_named = isinstance(class_id, int) and 0 <= class_id < len(class_names)
    return class_names[int(class_id or 0)] if is_named else text
