"""TP and FP of a binary problem at every threshold."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import find_run_starts, index_optional
from fmeasure.core.errors import InputError
from fmeasure.core.types import Array
from fmeasure.inputs.scored_rows import BinaryScores, validate_no_nan
from fmeasure.kernels import sorting, threads

MAX_INT32 = (1 << 31) - 1


class ThresholdCurve(NamedTuple):
    """The distinct scores in ascending order, with the TP and FP of `score >= threshold`."""

    threshold: Array
    tp: Array
    fp: Array

    def get_outcomes(self, threshold: float) -> tuple[float, float, float]:
        """Return TP, FP and FN at `threshold`. Above the maximum score, TP and FP are 0."""
        index = np.searchsorted(self.threshold, threshold)
        tp, fp = (self.tp[index], self.fp[index]) if index < len(self.tp) else (0, 0)
        return tp, fp, self.tp[0] - tp


def sort_by_score(rows: BinaryScores) -> BinaryScores:
    """Sort `rows` by ascending score and drop those of weight 0. Reject NaN scores."""
    if rows.weight is not None and not rows.weight.all():
        validate_no_nan(rows.score)
        rows = rows.take(rows.weight > 0)
    if not len(rows.score):
        raise InputError(
            "There is nothing to score: every row is padding or has weight 0. "
            "Pass at least one non-padding row with a positive weight.",
            code="empty_input",
        )
    if rows.weight is rows.cluster is rows.row_indices is None:
        sorted_rows = _sort_classes_and_merge(rows)
    else:
        reorder_column = partial(index_optional, index=sorting.argsort_scores(rows.score))
        columns = threads.map_parallel(reorder_column, rows, len(rows.score))
        sorted_rows = BinaryScores(*columns)  # type: ignore[arg-type]
    if np.isnan(sorted_rows.score[[0, -1]]).any():
        validate_no_nan(rows.score)
    return sorted_rows


def _sort_classes_and_merge(rows: BinaryScores) -> BinaryScores:
    """Sort each class separately and merge them, which is several times faster than an argsort."""
    scores = np.empty_like(rows.score)
    class_masks = [~rows.is_positive, rows.is_positive]
    negative_count = len(scores) - np.count_nonzero(rows.is_positive)
    class_scores = [scores[:negative_count], scores[negative_count:]]

    def sort_class(class_index: int) -> None:
        class_scores[class_index][:] = rows.score.compress(class_masks[class_index])
        class_scores[class_index].sort()

    threads.map_parallel(sort_class, [0, 1], len(scores) // 2)
    order = scores.argsort(kind="stable")  # merges the two sorted runs
    return BinaryScores(order >= negative_count, scores.take(order))


def compute_curve(sorted_rows: BinaryScores) -> ThresholdCurve:
    """Return the curve of rows from `sort_by_score`. Counts are float64 if weighted, else ints."""
    is_positive, scores, weights, *_ = sorted_rows
    if weights is None:
        count_dtype = np.int32 if len(scores) <= MAX_INT32 else np.int64
        tp = is_positive[::-1].cumsum(dtype=count_dtype)[::-1]
        fp = np.arange(len(scores), 0, -1, dtype=tp.dtype) - tp
    else:
        tp = (weights * is_positive)[::-1].cumsum(dtype=float)[::-1]
        fp = (weights * ~is_positive)[::-1].cumsum(dtype=float)[::-1]
    if not np.count_nonzero(scores[1:] == scores[:-1]):
        return ThresholdCurve(scores, tp, fp)
    run_starts = find_run_starts(scores)
    return ThresholdCurve(scores.take(run_starts), tp.take(run_starts), fp.take(run_starts))
