"""The precision-recall curve and average precision with scikit-learn's signatures."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmeasure.compat.docstrings import SKLEARN_PARAMETERS, fill_docstring
from fmeasure.compat.sklearn.averaging import MULTILABEL_AVERAGES, warn_from_caller
from fmeasure.compat.types import FloatArray, LabelList, LabelValue, MultilabelAverage, SparseMatrix
from fmeasure.core import metrics
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_value
from fmeasure.core.options import validate_options
from fmeasure.core.types import Array
from fmeasure.core.validation import validate_choice
from fmeasure.inputs.scored_rows import BinaryScores, ScoreInput, read_score_input
from fmeasure.kernels.threads import CHUNK_SIZE, iterate_chunks
from fmeasure.stats.curves import compute_curve, sort_by_score


@fill_docstring(SKLEARN_PARAMETERS)
def precision_recall_curve(
    y_true: LabelList,
    y_score: ArrayLike,
    *,
    pos_label: LabelValue | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[FloatArray, FloatArray, NDArray[np.number]]:
    """Compute precision and recall with each distinct score as the threshold.

    A row is predicted positive if its score is at least the threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The true class of each row.
    y_score : array-like of shape (n_samples,)
        A finite score for each row, which is higher for the positive class.
    pos_label : int, float, bool or str, optional
        The positive class, which is scored against all others. It may be omitted for the labels
        0 and 1, or -1 and 1, where it is 1.
    $sample_weight
    drop_intermediate : bool, default False
        Whether to omit each threshold whose recall equals that of both of its neighbors.

    Returns
    -------
    precision : ndarray of shape (n_thresholds + 1,)
        The precision at each threshold, followed by 1.
    recall : ndarray of shape (n_thresholds + 1,)
        The recall at each threshold, followed by 0.
    thresholds : ndarray of shape (n_thresholds,)
        The distinct scores, in ascending order.

    Examples
    --------
    >>> precision, recall, thresholds = precision_recall_curve([0, 1], [0.2, 0.7])
    >>> precision.tolist(), recall.tolist(), thresholds.tolist()
    ([0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.7])
    """
    inputs = read_score_input(y_true, y_score, validate_options({"sample_weight": sample_weight}))
    return _compute_precision_recall(_binarize_input(inputs, pos_label), drop_intermediate)


@overload
def average_precision_score(
    y_true: LabelList | SparseMatrix,
    y_score: ArrayLike,
    *,
    average: MultilabelAverage = "macro",
    pos_label: LabelValue = 1,
    sample_weight: ArrayLike | None = None,
) -> float: ...
@overload
def average_precision_score(
    y_true: LabelList | SparseMatrix,
    y_score: ArrayLike,
    *,
    average: None,
    pos_label: LabelValue = 1,
    sample_weight: ArrayLike | None = None,
) -> float | FloatArray: ...
@fill_docstring(SKLEARN_PARAMETERS)
def average_precision_score(
    y_true: LabelList | SparseMatrix,
    y_score: ArrayLike,
    *,
    average: MultilabelAverage | None = "macro",
    pos_label: LabelValue = 1,
    sample_weight: ArrayLike | None = None,
) -> float | FloatArray:
    """Compute the mean of the precision at each threshold, weighted by the increase in recall.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true class of each row, or a 0/1 matrix with one column per label.
    y_score : array-like of shape (n_samples,) or (n_samples, n_labels)
        Finite scores: of the positive class for binary data, and otherwise one column per label,
        or per class in sorted order.
    average : {"micro", "macro", "weighted", "samples"} or None, default "macro"
        How to combine the labels. "micro" ranks all entries of `y_score` together. "macro" is the
        mean over columns, and "weighted" weights that mean by support. "samples" is the mean over
        rows. None returns one score per label. Binary data ignores it.
    pos_label : int, float, bool or str, default 1
        The positive class of binary data. For other data, it must be 1.
    $sample_weight

    Returns
    -------
    float or ndarray of shape (n_labels,)
        The score, from 0 to 1. It is an array only with `average=None` on non-binary data.

    Examples
    --------
    >>> average_precision_score([0, 1, 0], [0.9, 0.8, 0.1])
    0.5
    """
    validate_choice("average", average, MULTILABEL_AVERAGES)
    inputs = read_score_input(y_true, y_score, validate_options({"sample_weight": sample_weight}))
    if not inputs.is_multilabel and len(inputs.labels) <= 2:
        return _compute_average_precision(_binarize_input(inputs, pos_label))
    if pos_label != 1:
        raise InputError(
            f"pos_label={format_value(pos_label)} applies only to binary data, but y_true is "
            "multiclass or multilabel. Omit pos_label.",
            code="inapplicable_option",
        )
    scores, weights = inputs.score, inputs.weight
    if scores.shape[1:] != (len(inputs.labels),):
        raise InputError(
            f"y_true has {format_count(len(inputs.labels), 'class')}, so y_score needs a column "
            f"for each, but its shape is {scores.shape}.",
            code="shape_mismatch",
        )
    if inputs.is_multilabel:
        indicators = inputs.truth
    else:
        indicators = np.array([inputs.get_label_mask(label) for label in inputs.labels]).T
    if average == "micro":
        entry_weights = None if weights is None else np.repeat(weights, scores.shape[1])
        return _compute_average_precision(
            BinaryScores(indicators.ravel(), scores.ravel(), entry_weights)
        )
    row_weights = np.ones(len(scores)) if weights is None else weights
    if average == "samples":
        row_results = np.array(
            [
                _compute_average_precision(BinaryScores(is_positive, row_scores))
                for is_positive, row_scores in zip(indicators, scores, strict=True)
            ]
        )
        return float(metrics.compute_weighted_mean(row_results, row_weights))
    label_results = np.array(
        [
            _compute_average_precision(BinaryScores(is_positive, label_scores, weights))
            for is_positive, label_scores in zip(indicators.T, scores.T, strict=True)
        ]
    )
    if average is None:
        return label_results
    if average == "weighted":
        label_weights = (row_weights * 1.0) @ indicators  # the support, summed as floats
    else:
        label_weights = np.ones(len(label_results))
    return float(metrics.fill_nan(metrics.compute_weighted_mean(label_results, label_weights), 0.0))


def _binarize_input(inputs: ScoreInput, pos_label: LabelValue | None) -> BinaryScores:
    """Return the rows as `pos_label` against all other classes."""
    if inputs.is_multilabel:
        raise InputError(
            "A precision-recall curve is for one label, but y_true is multilabel. "
            "Pass one column of y_true and of y_score.",
            code="inapplicable_option",
        )
    return inputs.binarize(inputs.resolve_positive(pos_label, "pos_label"))


def _compute_precision_recall(
    rows: BinaryScores, drop_intermediate: bool = False
) -> tuple[FloatArray, FloatArray, Array]:
    """Return precision, recall and thresholds as `precision_recall_curve` documents them."""
    thresholds, tp, fp = compute_curve(sort_by_score(rows))
    if thresholds[0] == -np.inf or thresholds[-1] == np.inf:
        raise InputError(
            "y_score contains an infinite value. Clip the scores to a finite range.",
            code="invalid_score",
        )
    if drop_intermediate:
        is_kept = np.ones(len(tp), bool)
        is_kept[1:-1] = tp[2:] != tp[:-2]
        thresholds, tp, fp = thresholds[is_kept], tp[is_kept], fp[is_kept]
    support = tp[0]  # the lowest threshold predicts every row positive
    precision, recall = np.empty(len(tp) + 1), np.empty(len(tp) + 1)
    precision[-1], recall[-1] = 1, 0
    for chunk in iterate_chunks(slice(len(tp)), CHUNK_SIZE // 4):
        outcomes = tp[chunk], fp[chunk], support - tp[chunk]
        precision[chunk] = metrics.compute_precision(*outcomes)
        recall[chunk] = metrics.compute_recall(*outcomes) if support else 1
    if not support:
        warn_from_caller(
            "y_true has no positive row, so recall is set to 1 at every threshold.", UserWarning
        )
    return precision, recall, thresholds


def _compute_average_precision(rows: BinaryScores) -> float:
    precision, recall, _ = _compute_precision_recall(rows)
    return float(((recall[:-1] - recall[1:]) * precision[:-1]).sum())
