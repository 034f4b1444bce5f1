"""Matching by a user-defined function that returns (matched, predicted, true) for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.labels import Label, index_labels, normalize_labels, sort_labels
from fmeasure.core.types import Array
from fmeasure.inputs.canonical import is_missing_row, to_row_list
from fmeasure.inputs.containers import to_object_rows
from fmeasure.tasks.base import (
    ErrorKinds,
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)
from fmeasure.tasks.overlaps import make_overlap_decisions

DEFAULT_LABEL = "all"  # used if the function returns counts without labels
MAX_EXACT_INTEGER = 2**53  # the counts are stored as float64
RESULT_REMEDY = (
    "It must return (matched, predicted, true), or a dict of such triples by label: non-negative "
    "integers with matched <= min(predicted, true)."
)


def match_with_function(task_input: TaskInput) -> MatchResult:
    """Match each row with the function passed as the `task` option."""
    matcher: Any = task_input.options["task"]
    truth, *predictions = inputs = list(map(to_row_list, task_input.values))
    is_missing = np.array([list(map(is_missing_row, values)) for values in inputs], bool)
    rows, is_included, system_counters = apply_missing_policy_to_rows(task_input, is_missing)
    results = [
        _call_matcher(task_input, input_index, truth, pred, is_included)
        for input_index, pred in enumerate(predictions, 1)
    ]
    labels = sort_labels([*entry_labels for _, entry_labels, _ in results])
    code_by_label = index_labels(labels)
    systems = []
    for result, counters in zip(results, system_counters, strict=True):
        row_indices, entry_labels, overlap_counts = result
        label_codes = np.array([code_by_label[label] for label in entry_labels], int)
        systems.append(
            make_overlap_decisions(row_indices, label_codes, overlap_counts, is_included, counters)
        )
    function_name = getattr(matcher, "__name__", type(matcher).__name__)
    settings = make_settings(TASK.name, task_input, function_name=function_name)
    return MatchResult(settings, labels, rows, systems)


def _call_matcher(
    task_input: TaskInput,
    input_index: int,
    truth: Sequence[Any],
    pred: Sequence[Any],
    is_included: Array,
) -> tuple[Array, list[Label], Array]:
    """Call the function on each included row.

    Return the row index and label of each entry, and float64 counts of shape `(3, entries)`.
    """
    matcher: Any = task_input.options["task"]
    row_indices, labels, triples = [], [], []
    for row_index in np.flatnonzero(is_included).tolist():
        is_missing = is_missing_row(pred[row_index])
        try:
            # For a missing prediction, matching the truth with itself counts the false negatives.
            result = matcher(truth[row_index], truth[row_index] if is_missing else pred[row_index])
        except Exception as error:
            location = task_input.format_location(input_index, row_index)
            error.add_note(f"The function was matching {location}.")
            raise
        entries = result.items() if isinstance(result, Mapping) else [(DEFAULT_LABEL, result)]
        for label, triple in entries:
            if label is None or not _is_valid_triple(triple):
                raise InputError(
                    f"For row {row_index}, {task_input.format_location(input_index, row_index)}, "
                    f"the function returned {format_value(result)}. {RESULT_REMEDY}",
                    code="invalid_matcher_result",
                )
            row_indices.append(row_index)
            labels.append(label)
            triples.append((0, 0, triple[2]) if is_missing else tuple(triple))
    return (
        np.array(row_indices, int),
        list(normalize_labels(labels)),
        np.array(triples, float).reshape(-1, 3).T,
    )


def _is_valid_triple(triple: Any) -> bool:
    """Return whether `triple` is a consistent (matched, predicted, true) of integers."""
    try:
        matched, predicted, true = triple
        return bool(
            matched % 1 == predicted % 1 == true % 1 == 0
            and 0 <= matched <= min(predicted, true)
            and predicted + true < MAX_EXACT_INTEGER
        )
    except TypeError, ValueError:
        return False


TASK = Task(
    "function",
    match_with_function,
    to_object_rows,
    frozenset({"empty"}),
    default_average="micro",
    error_kinds=ErrorKinds(false_positive="spurious"),
)
