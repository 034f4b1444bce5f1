"""Precision, recall, F-scores, Jaccard index and accuracy with scikit-learn's signatures."""

from collections.abc import Collection
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from fmeasure.compat.docstrings import SKLEARN_PARAMETERS, fill_docstring
from fmeasure.compat.sklearn.averaging import (
    compute_score,
    compute_single_score,
    count_for_average,
    warn_from_caller,
)
from fmeasure.compat.sklearn.outcomes import count_outcomes
from fmeasure.compat.types import (
    Average,
    CountArray,
    FloatArray,
    LabelInput,
    LabelList,
    LabelValue,
    ZeroDivision,
)
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.metrics import validate_beta


@overload
def f1_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def f1_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> FloatArray: ...
@fill_docstring(SKLEARN_PARAMETERS)
def f1_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | FloatArray:
    """Compute F1, the harmonic mean of precision and recall: 2TP / (2TP + FP + FN).

    Parameters
    ----------
    $y_true
    $y_pred
    $labels
    $pos_label
    $average
    $sample_weight
    $zero_division

    Returns
    -------
    $score

    Examples
    --------
    >>> f1_score([1, 1, 0, 1], [1, 0, 0, 1])
    0.8
    >>> f1_score(["a", "b", "b", "c"], ["a", "b", "c", "b"], average=None).tolist()
    [1.0, 0.5, 0.0]
    """
    return compute_single_score(
        "f-score", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def fbeta_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    beta: float,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def fbeta_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    beta: float,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> FloatArray: ...
@fill_docstring(SKLEARN_PARAMETERS)
def fbeta_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    beta: float,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | FloatArray:
    """Compute Fβ = (1 + β²)TP / ((1 + β²)TP + β²FN + FP).

    Parameters
    ----------
    $y_true
    $y_pred
    beta : float
        The importance of recall relative to precision: 0 gives precision, and infinity recall.
    $labels
    $pos_label
    $average
    $sample_weight
    $zero_division

    Returns
    -------
    $score

    Examples
    --------
    >>> round(fbeta_score([1, 1, 0, 0], [1, 0, 0, 0], beta=2), 3)
    0.556
    >>> fbeta_score([1, 1, 0, 0], [1, 0, 0, 0], beta=float("inf"))
    0.5
    """
    beta = validate_beta(beta)
    return compute_single_score(
        "f-score", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division, beta
    )


@overload
def precision_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def precision_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> FloatArray: ...
@fill_docstring(SKLEARN_PARAMETERS)
def precision_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | FloatArray:
    """Compute precision, the fraction of predicted positives that are correct: TP / (TP + FP).

    Parameters
    ----------
    $y_true
    $y_pred
    $labels
    $pos_label
    $average
    $sample_weight
    $zero_division

    Returns
    -------
    $score

    Examples
    --------
    >>> precision_score([1, 0, 0], [1, 1, 0])
    0.5
    >>> precision_score([1, 0, 0], [0, 0, 0], zero_division=1)
    1.0
    """
    return compute_single_score(
        "precision", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def recall_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def recall_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> FloatArray: ...
@fill_docstring(SKLEARN_PARAMETERS)
def recall_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | FloatArray:
    """Compute recall, the fraction of actual positives that are predicted: TP / (TP + FN).

    Parameters
    ----------
    $y_true
    $y_pred
    $labels
    $pos_label
    $average
    $sample_weight
    $zero_division

    Returns
    -------
    $score

    Examples
    --------
    >>> recall_score([1, 1, 0], [1, 0, 0])
    0.5
    >>> recall_score(["spam", "ham"], ["spam", "spam"], pos_label="spam")
    1.0
    """
    return compute_single_score(
        "recall", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def jaccard_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float: ...
@overload
def jaccard_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: None,
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> FloatArray: ...
@fill_docstring(SKLEARN_PARAMETERS)
def jaccard_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | FloatArray:
    """Compute the Jaccard index, or intersection over union: TP / (TP + FP + FN).

    Parameters
    ----------
    $y_true
    $y_pred
    $labels
    $pos_label
    $average
    $sample_weight
    $zero_division

    Returns
    -------
    $score

    Examples
    --------
    >>> jaccard_score([1, 1, 0], [1, 0, 0])
    0.5
    >>> jaccard_score([{"a", "b"}, {"c"}], [{"a"}, {"c"}], average="samples")
    0.75
    """
    return compute_single_score(
        "jaccard", y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )


@overload
def precision_recall_fscore_support(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    beta: float = 1.0,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Literal["warn"] | None = "warn",
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[FloatArray, FloatArray, FloatArray, CountArray]: ...
@overload
def precision_recall_fscore_support(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    beta: float = 1.0,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Average,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[float, float, float, None]: ...
@fill_docstring(SKLEARN_PARAMETERS)
def precision_recall_fscore_support(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    beta: float = 1.0,
    labels: LabelList | None = None,
    pos_label: LabelValue | None = 1,
    average: Literal[Average, "warn"] | None = "warn",
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[FloatArray, FloatArray, FloatArray, CountArray] | tuple[float, float, float, None]:
    """Compute precision, recall, Fβ and support from a single count of the data.

    Parameters
    ----------
    $y_true
    $y_pred
    beta : float, default 1.0
        The importance of recall relative to precision: 0 gives precision, and infinity recall.
    $labels
    $pos_label
    average : {"binary", "micro", "macro", "weighted", "samples", "warn"} or None, default "warn"
        How to combine the labels, as in `f1_score`. "warn" acts as None and emits a
        `FutureWarning`, because scikit-learn's default is changing.
    warn_for : collection of str, default ("precision", "recall", "f-score")
        The scores for which `zero_division="warn"` emits a warning.
    $sample_weight
    $zero_division

    Returns
    -------
    precision, recall, fbeta : float or ndarray of shape (n_labels,)
        The averaged scores, or with `average=None` float64 arrays with one score per label.
    support : ndarray of shape (n_labels,) or None
        TP + FN of each label, as floats if there are sample weights. None if the scores are
        averaged.

    Examples
    --------
    >>> precision_recall_fscore_support([1, 1, 0], [1, 0, 1], average="binary")
    (0.5, 0.5, 0.5, None)
    """
    if average == "warn":
        warn_from_caller(
            "average= defaults to None now, and to 'binary' from scikit-learn 1.12 on. "
            "Pass it explicitly.",
            FutureWarning,
        )
        average = None
    beta = validate_beta(beta)
    outcomes = count_for_average(y_true, y_pred, labels, pos_label, average, sample_weight)
    precision = compute_score(outcomes, "precision", average, zero_division, beta, warn_for)
    recall = compute_score(outcomes, "recall", average, zero_division, beta, warn_for)
    fbeta = compute_score(outcomes, "f-score", average, zero_division, beta, warn_for)
    if average:
        return precision, recall, fbeta, None
    return precision, recall, fbeta, outcomes.support


@fill_docstring(SKLEARN_PARAMETERS)
def accuracy_score(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the fraction of rows that are predicted correctly.

    A multilabel row is correct only if all of its labels match.

    Parameters
    ----------
    $y_true
    $y_pred
    normalize : bool, default True
        Whether to divide by the total weight of the rows.
    $sample_weight

    Returns
    -------
    float
        The accuracy, from 0 to 1. With `normalize=False`, the weighted count of correct rows.

    Examples
    --------
    >>> accuracy_score(["a", "b"], ["a", "a"])
    0.5
    >>> accuracy_score(["a", "b"], ["a", "a"], normalize=False)
    1.0
    """
    if not isinstance(normalize, (bool, np.bool_)):
        raise InputError(
            f"normalize= must be True or False, not {format_value(normalize)}.",
            code="invalid_option",
        )
    outcomes = count_outcomes(y_true, y_pred, None, sample_weight, by_row=None)
    if outcomes.by_row is None:
        correct_weight = outcomes.by_label[0].sum()
        total_weight = correct_weight + outcomes.by_label[2].sum()
    else:
        is_exact_match = outcomes.by_row[1] + outcomes.by_row[2] == 0
        if outcomes.sample_weight is None:
            correct_weight = is_exact_match.sum()
        else:
            correct_weight = outcomes.sample_weight[is_exact_match].sum(dtype=float)
        total_weight = outcomes.total_weight
    return float(correct_weight / total_weight if normalize else correct_weight)
