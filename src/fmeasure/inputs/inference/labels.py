"""Rules for labels that may not be classes. They inspect the confusion cells after counting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fmeasure.core.arrays import find_used_codes
from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.labels import Label
from fmeasure.core.options import DEFAULT_IGNORE_INDEX
from fmeasure.core.types import Array
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.label_parsing import parse_number

# These are never class names.
DEFINITE_NULL_MARKERS = frozenset({"", "\\N"})
# These come from exporting a null. They may be classes only if a system errs on them as on others.
LIKELY_NULL_MARKERS = frozenset({"NULL", "null", "nan", "NaN", "<NA>"})
# These are often classes, unless no system predicts them.
POSSIBLE_NULL_MARKERS = frozenset({"NA", "N/A", "n/a", "None", "?"})
NULL_MARKERS = DEFINITE_NULL_MARKERS | LIKELY_NULL_MARKERS | POSSIBLE_NULL_MARKERS
MIN_MARKER_ROW_COUNT = 20  # in fewer rows, a class may well never be predicted
MAX_STRAY_WORD_COUNT = 3
MIN_DISJOINT_ROW_COUNT = 8  # in fewer rows, every prediction may be wrong and never true
AS_WRITTEN = {"match": "exact"}


def validate_classes(
    labels: Sequence[Label], system_cells: Sequence[Array], row_count: int, spec: SpecBuilder
) -> None:
    """Ask about padding, null markers and predictions that can never be correct.

    Each of `system_cells` holds true and predicted indices into the sorted `labels`. `row_count` is
    0 for a batch, in which a class may happen not to be predicted.
    """
    if not labels:
        return
    if not isinstance(labels[0], str):
        if labels[0] <= DEFAULT_IGNORE_INDEX:
            _reject_padding(labels, system_cells[0][0])
        if row_count >= MIN_MARKER_ROW_COUNT and len(labels) > 2:
            _reject_shifted_ids(labels, system_cells[0])
    elif spec.get("match") != "exact":
        if markers := NULL_MARKERS.intersection(labels):
            _reject_null_markers(labels, sorted(map(str, markers)), system_cells, row_count)
        if (
            row_count
            and parse_number(labels[0]) is not None
            and parse_number(str(labels[-1])) is None
        ):
            _reject_words_among_numbers(labels, system_cells)
        if row_count >= MIN_DISJOINT_ROW_COUNT and not spec.is_explicit("task"):
            _reject_disjoint_labels(labels, system_cells)


def _get_used_labels(labels: Sequence[Any], codes: Array) -> list[Any]:
    return [labels[code] for code in find_used_codes(codes).tolist()]


def _reject_padding(labels: Sequence[Any], true_codes: Array) -> None:
    """Ask about -100 in the truth, unless it is one of several negative classes."""
    true_labels = _get_used_labels(labels, true_codes)
    if true_labels[:1] == [DEFAULT_IGNORE_INDEX] and min(true_labels[1:], default=0) >= 0:
        raise AmbiguousInputError(
            f"The truth holds {DEFAULT_IGNORE_INDEX}, with which PyTorch marks padding.",
            [
                Candidate("It is padding", {"ignore": DEFAULT_IGNORE_INDEX}),
                Candidate("It is a class", {"labels": true_labels}),
            ],
        )


def _reject_shifted_ids(labels: Sequence[Any], cells: Array) -> None:
    """Ask if one side numbers the classes from 0, and the other from 1."""
    true_labels, predicted_labels = (_get_used_labels(labels, codes) for codes in cells)
    starts = sorted(true_labels[:1] + predicted_labels[:1])
    if starts != [0, 1] or not 1 < len(true_labels) == len(predicted_labels):
        return
    offset = predicted_labels[0] - true_labels[0]
    if [label + offset for label in true_labels] == predicted_labels:
        raise AmbiguousInputError(
            f"The true classes are {format_list(true_labels)}, but the predicted ones are "
            f"{format_list(predicted_labels)}. Number both from the same value.",
            [Candidate("The numbers are as intended", {"labels": true_labels})],
            code="label_conflict",
        )


def _reject_null_markers(
    labels: Sequence[Label], markers: Sequence[str], system_cells: Sequence[Array], row_count: int
) -> None:
    true_codes, predicted_codes = np.concatenate(system_cells, axis=1)
    null_markers = []
    for marker in markers:
        is_true, is_predicted = (
            codes == labels.index(marker) for codes in (true_codes, predicted_codes)
        )
        is_copied = marker in LIKELY_NULL_MARKERS and np.array_equal(is_true, is_predicted)
        is_unlike_class = row_count >= MIN_MARKER_ROW_COUNT and (
            is_copied or not is_predicted.any()
        )
        if is_true.any() and (marker in DEFINITE_NULL_MARKERS or is_unlike_class):
            null_markers.append(marker)
    if null_markers:
        raise _make_unlabeled_error(null_markers)


def _reject_words_among_numbers(labels: Sequence[Label], system_cells: Sequence[Array]) -> None:
    """Ask about true labels such as "unsure", if the other labels are two or more numbers."""
    true_codes, predicted_codes = np.concatenate(system_cells, axis=1)
    true_labels = _get_used_labels(labels, true_codes)
    words = [label for label in true_labels if parse_number(label) is None]
    if not 0 < len(words) <= MAX_STRAY_WORD_COUNT or len(true_labels) - len(words) < 2:
        return
    if None not in map(parse_number, _get_used_labels(labels, predicted_codes)):
        raise _make_unlabeled_error(words)


def _make_unlabeled_error(markers: list[str]) -> AmbiguousInputError:
    return AmbiguousInputError(
        f"The truth holds {format_list(markers)}, which may mark rows without a label. To drop "
        f"them, pass {format_option('ignore')}.",
        [
            Candidate("Those rows have no label, and are dropped", {"ignore": markers}),
            Candidate("It is the name of a class", AS_WRITTEN),
        ],
    )


def _reject_disjoint_labels(labels: Sequence[Label], system_cells: Sequence[Array]) -> None:
    """Ask if no system ever predicts a true label, as when one side has other names for them."""
    true_codes, predicted_codes = np.concatenate(system_cells, axis=1)
    if (true_codes == predicted_codes).any():
        return
    true_labels, predicted_labels = (
        _get_used_labels(labels, codes) for codes in (true_codes, predicted_codes)
    )
    if predicted_labels and set(true_labels).isdisjoint(predicted_labels):
        raise AmbiguousInputError(
            f"No prediction is a true label: the truth has {format_list(true_labels, 3)}, and the "
            f"predictions have {format_value(predicted_labels[0])}. Use the same names in both.",
            [
                Candidate("Case and a final period do not matter", {"match": "loose"}),
                Candidate("Every prediction is wrong", AS_WRITTEN),
            ],
            code="label_conflict",
        )
