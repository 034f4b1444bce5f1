"""Span-level scores with seqeval's signatures."""

from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from fmeasure.compat.docstrings import SEQEVAL_PARAMETERS, fill_docstring
from fmeasure.compat.sklearn import text_report
from fmeasure.compat.sklearn.averaging import compute_score
from fmeasure.compat.sklearn.outcomes import Outcomes
from fmeasure.compat.types import (
    ClassAverage,
    FloatArray,
    ScoreName,
    SpanMode,
    TagInput,
    ZeroDivision,
)
from fmeasure.core.errors import InputError
from fmeasure.core.options import InputOptions
from fmeasure.core.validation import validate_choice
from fmeasure.inputs.encoding import encode_column
from fmeasure.tasks import spans
from fmeasure.tasks.base import TaskInput
from fmeasure.tasks.dispatch import prepare_task_input
from fmeasure.tasks.score_decoding import decode_labels
from fmeasure.tasks.spans.sequences import compare_tags


@overload
def f1_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: ClassAverage = "micro",
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> float: ...
@overload
def f1_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: None,
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> FloatArray: ...
@fill_docstring(SEQEVAL_PARAMETERS)
def f1_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: ClassAverage | None = "micro",
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> float | FloatArray:
    """Compute F1 over spans. A predicted span is correct if its type and boundaries match.

    Parameters
    ----------
    $y_true
    $y_pred
    $average
    $suffix
    $mode
    $sample_weight
    $zero_division
    $scheme

    Returns
    -------
    $score

    Examples
    --------
    >>> f1_score([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    0.5
    """
    outcomes = _count_span_outcomes(y_true, y_pred, suffix, mode, sample_weight, scheme)
    return _compute_span_score(outcomes, "f-score", average, zero_division)


@overload
def precision_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: ClassAverage = "micro",
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> float: ...
@overload
def precision_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: None,
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> FloatArray: ...
@fill_docstring(SEQEVAL_PARAMETERS)
def precision_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: ClassAverage | None = "micro",
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> float | FloatArray:
    """Compute the fraction of predicted spans that match a gold span in type and boundaries.

    Parameters
    ----------
    $y_true
    $y_pred
    $average
    $suffix
    $mode
    $sample_weight
    $zero_division
    $scheme

    Returns
    -------
    $score

    Examples
    --------
    >>> precision_score([["B-PER", "O"]], [["B-PER", "I-LOC"]])
    0.5
    >>> precision_score([["B-PER", "O"]], [["B-PER", "I-LOC"]], mode="strict", scheme="IOB2")
    1.0
    """
    outcomes = _count_span_outcomes(y_true, y_pred, suffix, mode, sample_weight, scheme)
    return _compute_span_score(outcomes, "precision", average, zero_division)


@overload
def recall_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: ClassAverage = "micro",
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> float: ...
@overload
def recall_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: None,
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> FloatArray: ...
@fill_docstring(SEQEVAL_PARAMETERS)
def recall_score(
    y_true: TagInput,
    y_pred: TagInput,
    *,
    average: ClassAverage | None = "micro",
    suffix: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> float | FloatArray:
    """Compute the fraction of gold spans that match a predicted span in type and boundaries.

    Parameters
    ----------
    $y_true
    $y_pred
    $average
    $suffix
    $mode
    $sample_weight
    $zero_division
    $scheme

    Returns
    -------
    $score

    Examples
    --------
    >>> recall_score([["B-PER", "B-LOC"]], [["B-PER", "O"]])
    0.5
    >>> recall_score([["B-PER", "B-LOC"]], [["B-PER", "O"]], average=None).tolist()
    [0.0, 1.0]
    """
    outcomes = _count_span_outcomes(y_true, y_pred, suffix, mode, sample_weight, scheme)
    return _compute_span_score(outcomes, "recall", average, zero_division)


@fill_docstring(SEQEVAL_PARAMETERS)
def accuracy_score(y_true: TagInput, y_pred: TagInput) -> float:
    """Compute the fraction of tokens whose predicted tag equals the gold tag.

    Parameters
    ----------
    $y_true
    $y_pred

    Returns
    -------
    float
        The accuracy, from 0 to 1, over all tokens including those tagged "O".

    Examples
    --------
    >>> accuracy_score([["B-PER", "I-PER", "O", "O"]], [["B-PER", "O", "O", "O"]])
    0.75
    """
    tag_columns = decode_labels(_read_inputs(y_true, y_pred, {})).columns
    is_correct = compare_tags(*map(encode_column, tag_columns))
    if not len(is_correct):
        raise InputError("There is nothing to score: every sentence is empty.", code="empty_input")
    return int(np.count_nonzero(is_correct)) / len(is_correct)


@overload
def classification_report(
    y_true: TagInput,
    y_pred: TagInput,
    digits: int = 2,
    suffix: bool = False,
    output_dict: Literal[False] = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> str: ...
@overload
def classification_report(
    y_true: TagInput,
    y_pred: TagInput,
    digits: int = 2,
    suffix: bool = False,
    *,
    output_dict: Literal[True],
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> dict[str, dict[str, float]]: ...
@overload
def classification_report(
    y_true: TagInput,
    y_pred: TagInput,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> str | dict[str, dict[str, float]]: ...
@fill_docstring(SEQEVAL_PARAMETERS)
def classification_report(
    y_true: TagInput,
    y_pred: TagInput,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: SpanMode | None = None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
    scheme: str | type | None = None,
) -> str | dict[str, dict[str, float]]:
    """Tabulate precision, recall, F1 and support for each span type, followed by their averages.

    Parameters
    ----------
    $y_true
    $y_pred
    $digits
    $suffix
    $output_dict
    $mode
    $sample_weight
    $zero_division
    $scheme

    Returns
    -------
    str or dict
        The table as text, or a dict that maps each span type, "micro avg", "macro avg" and
        "weighted avg" to its "precision", "recall", "f1-score" and "support".

    Examples
    --------
    >>> classification_report([["B-PER", "O"]], [["B-PER", "O"]], output_dict=True)["PER"]
    {'precision': 1.0, 'recall': 1.0, 'f1-score': 1.0, 'support': 1}
    """
    outcomes = _count_span_outcomes(y_true, y_pred, suffix, mode, sample_weight, scheme)
    type_rows, average_rows = text_report.build_report_rows(
        outcomes, list(map(str, outcomes.labels)), text_report.CLASS_AVERAGES, zero_division
    )
    if output_dict:
        return text_report.to_report_dict(type_rows + average_rows)
    return text_report.format_report(type_rows, average_rows, digits)


def _count_span_outcomes(
    y_true: TagInput,
    y_pred: TagInput,
    suffix: bool,
    mode: SpanMode | None,
    sample_weight: ArrayLike | None,
    scheme: str | type | None,
) -> Outcomes:
    """Count TP, FP and FN for each span type, by exact match."""
    validate_choice("mode", mode, ("strict", "default", None))
    is_strict = mode == "strict"
    options = {
        "sample_weight": sample_weight,
        "scheme": scheme if is_strict else None,
        "repair": "discard" if is_strict else "conlleval",
    }
    inputs = _read_inputs(y_true, y_pred, options)
    labels, by_label, _ = spans.count_exact_margins(inputs, suffix)
    return Outcomes(labels, by_label, inputs.rows.row_count)


def _read_inputs(y_true: TagInput, y_pred: TagInput, options: InputOptions) -> TaskInput:
    """Convert the tag sequences to the input of the span task. Raise if there are none."""
    inputs = prepare_task_input({"y_true": y_true, "y_pred": y_pred}, spans.TASK, options)
    if not inputs.rows.row_count:
        raise InputError(
            "There is nothing to score: y_true is empty. Pass at least one sentence.",
            code="empty_input",
        )
    return inputs._replace(missing_remedy="Pass a tag sequence for every sentence.")


def _compute_span_score(
    outcomes: Outcomes,
    score_name: ScoreName,
    average: ClassAverage | None,
    zero_division: ZeroDivision,
) -> float | FloatArray:
    validate_choice("average", average, (*text_report.CLASS_AVERAGES, None))
    return compute_score(outcomes, score_name, average, zero_division)
