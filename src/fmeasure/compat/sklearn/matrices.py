"""Confusion matrices with scikit-learn's signatures."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fmeasure.compat.docstrings import SKLEARN_PARAMETERS, fill_docstring
from fmeasure.compat.sklearn.averaging import warn_from_caller
from fmeasure.compat.sklearn.outcomes import count_outcomes, read_inputs
from fmeasure.compat.types import CountArray, LabelInput, LabelList
from fmeasure.core import metrics
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_value
from fmeasure.core.types import Array
from fmeasure.core.validation import validate_choice
from fmeasure.tasks import multiclass
from fmeasure.tasks.aggregation import aggregate_counts

NORMALIZATION_AXES = frozendict(true=1, pred=0, all=None)
FLOAT64_EXACT_LIMIT = 2**53  # float64 represents every integer below this
INT64_LIMIT = 2**63


@fill_docstring(SKLEARN_PARAMETERS)
def confusion_matrix(
    y_true: LabelList,
    y_pred: LabelList,
    *,
    labels: LabelList | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> CountArray:
    """Count the rows for each pair of true and predicted class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true class of each row.
    y_pred : array-like of shape (n_samples,)
        The predicted class of each row.
    labels : array-like of shape (n_labels,), optional
        The classes along both axes, in order. Rows with any other class are not counted. By
        default, every class in `y_true` or `y_pred`, sorted.
    $sample_weight
    normalize : {"true", "pred", "all"}, optional
        Divide each entry by the sum of its row ("true"), its column ("pred") or the whole matrix
        ("all"). 0/0 becomes 0.

    Returns
    -------
    ndarray of shape (n_labels, n_labels)
        True classes are on axis 0, and predicted classes on axis 1. The dtype is float64 with
        `normalize` or floating-point weights, and int64 otherwise.

    Examples
    --------
    >>> confusion_matrix([0, 0, 1], [0, 1, 1]).tolist()
    [[1, 1], [0, 1]]
    >>> confusion_matrix([0, 0, 1], [0, 1, 1], normalize="true").tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """
    validate_choice("normalize", normalize, (*NORMALIZATION_AXES, None))
    task, inputs = read_inputs(y_true, y_pred, sample_weight)
    if task is not multiclass.TASK:
        raise InputError(
            "confusion_matrix requires one label per row, but y_true is multilabel. "
            "Use multilabel_confusion_matrix.",
            code="inapplicable_option",
        )
    options = {} if labels is None else {"labels": labels}

    def count_with_weights(row_weights: Array | None) -> Counts:
        rows = inputs.rows._replace(weight=row_weights)
        return aggregate_counts(task.match(inputs._replace(rows=rows, options=options)))

    weights = inputs.rows.weight
    counts = count_with_weights(weights)
    if counts.cells.keys[0].max() < 0:
        raise InputError(
            f"y_true has none of {format_list(counts.labels)}. Check labels=.", code="unknown_label"
        )
    matrix = counts.matrix()
    if len(matrix) == 1:
        warn_from_caller(
            f"The only label is {format_value(counts.labels[0])}, so the matrix has shape (1, 1). "
            "Pass labels= to get a row for each class.",
            UserWarning,
        )
    if normalize:
        totals = matrix.sum(NORMALIZATION_AXES[normalize], keepdims=True)
        return metrics.fill_nan(metrics.divide_or_nan(matrix, totals), 0.0)
    if weights is None or weights.dtype.kind == "f":
        return matrix
    if matrix.max() < FLOAT64_EXACT_LIMIT:
        return matrix.astype(np.int64)
    if matrix.max() >= INT64_LIMIT:
        warn_from_caller(
            "Sums of the integers in sample_weight can overflow int64. Pass them as floats.",
            UserWarning,
        )
    # float64 rounds sums this large, so the weights are summed 16 bits at a time.
    partial_matrices = []
    for shift in range(0, 64, 16):
        weight_bits = (weights.astype(np.int64) >> shift) & 0xFFFF
        partial_matrices.append(count_with_weights(weight_bits).matrix().astype(np.int64) << shift)
    return np.sum(partial_matrices, axis=0)


@fill_docstring(SKLEARN_PARAMETERS)
def multilabel_confusion_matrix(
    y_true: LabelInput,
    y_pred: LabelInput,
    *,
    sample_weight: ArrayLike | None = None,
    labels: LabelList | None = None,
    samplewise: bool = False,
) -> CountArray:
    """Compute a one-vs-rest confusion matrix for each label, or one matrix for each row.

    Parameters
    ----------
    $y_true
    $y_pred
    $sample_weight
    $labels
    samplewise : bool, default False
        Whether to return one matrix per row, counted over its labels. Requires multilabel data.

    Returns
    -------
    ndarray of shape (n_labels, 2, 2), or (n_samples, 2, 2) if `samplewise`
        Each matrix is `[[TN, FP], [FN, TP]]`.

    Examples
    --------
    >>> multilabel_confusion_matrix([[1, 0], [1, 1]], [[1, 1], [0, 1]]).tolist()
    [[[0, 0], [1, 1]], [[0, 1], [0, 1]]]
    """
    outcomes = count_outcomes(y_true, y_pred, labels, sample_weight, by_row=bool(samplewise))
    total: Array | float
    if outcomes.by_row is None:
        tp, fp, fn = outcomes.by_label
        total = outcomes.total_weight
    else:
        weights = np.ones(1, np.int64)  # multiplying by it widens narrow weight dtypes
        if outcomes.sample_weight is not None:
            weights = weights * outcomes.sample_weight
        tp, fp, fn = outcomes.by_row * weights
        total = len(outcomes.labels) * weights
    tn = np.maximum(total - tp - fp - fn, 0)
    return np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2)
