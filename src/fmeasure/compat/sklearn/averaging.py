"""scikit-learn's conventions for `average`, `pos_label` and `zero_division`."""

import inspect
import numbers
import warnings
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np

from fmeasure.compat.sklearn.outcomes import (
    NUMERIC_DTYPES,
    Outcomes,
    are_plain_arrays,
    count_outcomes,
)
from fmeasure.compat.types import Average, FloatArray, ScoreName, ZeroDivision
from fmeasure.core import metrics
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_value
from fmeasure.core.labels import (
    find_similar_labels,
    make_unknown_label_error,
    normalize_label,
    sort_labels,
)
from fmeasure.core.types import Array, Data
from fmeasure.core.validation import validate_choice
from fmeasure.kernels import contingency

DEFAULT_POS_LABEL = 1
COMMON_ZERO_DIVISIONS = ("warn", 0, 1)
MULTILABEL_AVERAGES = ("micro", "macro", "weighted", "samples", None)
AVERAGES = ("binary", *MULTILABEL_AVERAGES)
UNDEFINED_REASONS = frozendict(
    {
        "precision": "no predicted positives",
        "recall": "no actual positives",
        "f-score": "no actual or predicted positives",
        "jaccard": "no actual or predicted positives",
    }
)
METRIC_FUNCTIONS = frozendict(
    precision=metrics.compute_precision,
    recall=metrics.compute_recall,
    jaccard=metrics.compute_jaccard,
)


class UndefinedMetricWarning(UserWarning):
    """A score was 0/0, and was replaced by 0."""


def count_for_average(
    y_true: Data,
    y_pred: Data,
    labels: Data,
    pos_label: Data,
    average: Average | None,
    sample_weight: Data,
) -> Outcomes:
    """Count the outcomes that `average` is computed from."""
    if average != "binary":
        validate_choice("average", average, AVERAGES)
        if pos_label is not None and pos_label != DEFAULT_POS_LABEL:
            warn_from_caller(
                f"pos_label={format_value(pos_label)} has no effect with average={average!r}. "
                f"To score that label alone, pass labels=[{format_value(pos_label)}].",
                UserWarning,
            )
        return count_outcomes(y_true, y_pred, labels, sample_weight, by_row=average == "samples")
    outcomes = count_outcomes(y_true, y_pred, None, sample_weight)
    if outcomes.is_multilabel or len(outcomes.labels) > 2:
        raise InputError(
            "average='binary' is for two classes, but the data is "
            f"{'multilabel' if outcomes.is_multilabel else 'multiclass'} with "
            f"{format_count(len(outcomes.labels), 'label')}. Pass average='macro', 'micro', "
            "'weighted' or None.",
            code="missing_option",
        )
    label: Any = normalize_label(pos_label)
    if label in outcomes.labels:
        i = outcomes.labels.index(label)
        by_label = outcomes.by_label[:, i : i + 1]
        return Outcomes((label,), by_label, outcomes.row_count, outcomes.sample_weight)
    if len(outcomes.labels) > 1 or label is None or find_similar_labels(label, outcomes.labels):
        raise make_unknown_label_error("pos_label", label, outcomes.labels)
    sort_labels([label, *outcomes.labels])  # raises if strings and numbers are mixed
    return outcomes.select_labels([label])


def compute_single_score(
    score_name: ScoreName,
    y_true: Data,
    y_pred: Data,
    labels: Data,
    pos_label: Data,
    average: Average | None,
    sample_weight: Data,
    zero_division: ZeroDivision,
    beta: float = 1.0,
) -> float | FloatArray:
    """Count the outcomes, and compute one score from them."""
    # Fast path: on small 0/1 arrays, the general path's overhead exceeds the cost of counting.
    has_defaults = average == "binary" and sample_weight is None and pos_label is DEFAULT_POS_LABEL
    if has_defaults and are_plain_arrays(y_true, y_pred, NUMERIC_DTYPES):
        support, predicted_count, tp = contingency.count_binary(y_true, y_pred) or (0, 0, 0)
        if tp and zero_division in COMMON_ZERO_DIVISIONS:
            return _get_metric_function(score_name, beta)(tp, predicted_count - tp, support - tp)
    outcomes = count_for_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    return compute_score(outcomes, score_name, average, zero_division, beta)


def compute_score(
    outcomes: Outcomes,
    score_name: ScoreName,
    average: Average | None,
    zero_division: ZeroDivision,
    beta: float = 1.0,
    warn_for: Collection[str] = UNDEFINED_REASONS,
) -> Any:
    """Return the averaged score as a float, or with `average=None` an array of shape (labels,)."""
    fill_value = 0.0 if zero_division == "warn" else _validate_zero_division(zero_division)
    counts = outcomes.by_row if average == "samples" else outcomes.by_label
    assert counts is not None
    is_pooled = average in ("binary", "micro")
    # Pooled sums are faster as Python numbers, and arrays as floats that are converted only once.
    tp, fp, fn = np.add.reduce(counts, 1).tolist() if is_pooled else counts.astype(float)
    scores = _get_metric_function(score_name, beta)(tp, fp, fn)
    score_sum = scores if is_pooled else np.add.reduce(scores)
    has_nan = score_sum != score_sum
    if has_nan and zero_division == "warn" and score_name in warn_for:
        _warn_undefined(outcomes, score_name, average, np.atleast_1d(np.isnan(scores)))
    if is_pooled or average is None:
        return metrics.fill_nan(scores, fill_value) if has_nan else scores
    if not has_nan and average == "macro" and len(scores):
        return float(score_sum) / len(scores)
    weights = outcomes.sample_weight if average == "samples" else None
    if average == "weighted":
        support = tp + fn
        is_included = (scores == scores) | (fill_value == fill_value)
        weights = support if support[is_included].any() else None
    if weights is None:
        weights = np.ones(len(scores))
    return float(metrics.average_scores(scores, weights, fill_value))


@lru_cache(maxsize=64)
def _get_metric_function(score_name: ScoreName, beta: float) -> metrics.MetricFunction:
    """Return the function of TP, FP and FN that computes a score."""
    if score_name != "f-score":
        return METRIC_FUNCTIONS[score_name]
    if 0 < beta < np.inf:
        return metrics.compute_fbeta if beta == 1 else metrics.make_fbeta(beta)
    # At β = 0 or ∞, scikit-learn's F is undefined wherever precision or recall is.
    return metrics.compute_recall if beta else metrics.compute_precision


def warn_from_caller(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Emit a warning that is attributed to the first stack frame outside this package."""
    stack_level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("fmeasure."):
        stack_level += 1
        frame = frame.f_back
    warnings.warn(message, category, stacklevel=stack_level)


def _warn_undefined(
    outcomes: Outcomes, score_name: ScoreName, average: Average | None, is_undefined: Array
) -> None:
    """Warn about the labels, or with `average="samples"` the rows, whose score is 0/0."""
    indices = np.flatnonzero(is_undefined).tolist()
    if average == "samples":
        subject = f"{format_count(len(indices), 'row')} ({format_list(indices)})"
    else:
        labels = outcomes.labels if average == "micro" else [outcomes.labels[i] for i in indices]
        subject = f"{'label' if len(labels) == 1 else 'labels'} {format_list(labels)}"
    warn_from_caller(
        f"{score_name.capitalize()} is 0/0 for {subject}, with {UNDEFINED_REASONS[score_name]}, "
        "so 0 is used. Pass zero_division= to choose the value and silence this warning."
    )


def _validate_zero_division(value: object) -> float:
    if isinstance(value, numbers.Real) and (value in (0, 1) or value != value):
        return float(value)
    raise InputError(
        f"zero_division= cannot be {format_value(value)}. Choose 'warn', 0, 1 or np.nan.",
        code="invalid_option",
    )
