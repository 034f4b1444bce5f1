"""Exact search for the best threshold, and cross-fitting to estimate its held-out score."""

from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sort_unique
from fmeasure.core.types import Array
from fmeasure.inputs.scored_rows import BinaryScores, validate_no_nan
from fmeasure.kernels import threads
from fmeasure.kernels.histogram import BUCKET_COUNT, BucketScale, compute_histogram
from fmeasure.stats.constraints import ThresholdObjective
from fmeasure.stats.curves import ThresholdCurve, compute_curve, sort_by_score

MAX_SORTED_ROWS = 50_000  # up to this row count, sorting is faster than bucketing
# The buckets span a sample of the scores, without OUTLIER_COUNT scores at each end.
SAMPLE_SIZE = 2048
OUTLIER_COUNT = 8
LOG_SCALE_RATIO = 100  # buckets are logarithmic if the trimmed maximum exceeds this × the median
# Outside these limits, the arithmetic of `BucketScale` can overflow.
MIN_BUCKET_SPAN = 1e-290
MAX_BUCKET_SPAN = 1e290
PRUNING_TOLERANCE = 1e-12  # keeps rounding error from pruning the optimal bucket
FOLD_COUNT = 10
NEAR_BEST_TOLERANCE = 0.01  # the maximum loss in F of a near-best threshold
# Values of F that differ by less are ties.
TIE_TOLERANCE = 5e-16
WEIGHTED_TIE_TOLERANCE = 1e-13
MIDPOINT_DIGITS = 12  # significant digits, so that the midpoint of 0.1 and 0.2 is 0.15
EXACT_INTEGER_LIMIT = 2**53  # float64 represents every integer below it


class OperatingPoint(NamedTuple):
    """A threshold and its outcomes."""

    threshold: float  # the midpoint of `lowest_positive_score` and the next lower score
    lowest_positive_score: float  # the minimum score that is predicted positive
    tp: float
    fp: float
    fn: float
    is_feasible: bool  # whether it meets the constraints


# The operating point of a label with no positive rows.
NEVER_POSITIVE = OperatingPoint(
    threshold=np.inf, lowest_positive_score=np.inf, tp=0, fp=0, fn=0, is_feasible=True
)


def find_best_point(rows: BinaryScores, objective: ThresholdObjective) -> OperatingPoint:
    """Return the feasible point with the highest F or, if there is none, the least infeasible."""
    if len(rows.score) > MAX_SORTED_ROWS and (pruned := _compute_pruned_curve(rows, objective)):
        return maximize_objective(*pruned, objective)
    curve = compute_curve(sort_by_score(rows))
    return maximize_objective(curve, float(curve.tp[0]), objective)


def maximize_objective(
    curve: ThresholdCurve, support: float, objective: ThresholdObjective
) -> OperatingPoint:
    """Return the point of `curve` that maximizes `objective`. Ties go to the higher threshold."""
    values = np.empty(len(curve.tp))
    for chunk in threads.iterate_chunks(slice(len(values)), threads.CHUNK_SIZE // 4):
        values[chunk] = objective.compute_objective(curve.tp[chunk], curve.fp[chunk], support)
    max_value = np.fmax.reduce(values)
    tolerance = TIE_TOLERANCE if support % 1 == 0 else WEIGHTED_TIE_TOLERANCE
    best_index = int(np.flatnonzero(~(values < max_value - tolerance))[-1])
    best_score = curve.threshold[best_index]
    tp = float(curve.tp[best_index])
    return OperatingPoint(
        threshold=compute_midpoint(curve.threshold[max(best_index - 1, 0)], best_score),
        lowest_positive_score=best_score.item(),
        tp=tp,
        fp=float(curve.fp[best_index]),
        fn=max(support - tp, 0),
        is_feasible=max_value >= 0,
    )


def compute_midpoint(lower_score: np.generic, upper_score: np.generic) -> float:
    """Return a threshold that separates the two scores, even after rounding to their dtype."""
    low, high = lower_score.item(), upper_score.item()
    midpoint = float(f"{low / 2 + high / 2:.{MIDPOINT_DIGITS}g}")
    if isinstance(high, int):
        return midpoint if low < midpoint <= high < EXACT_INTEGER_LIMIT else high
    rounded_midpoint = type(upper_score)(midpoint).item()
    return midpoint if low < rounded_midpoint <= high and low < midpoint <= high else high


def find_near_best_range(
    curve: ThresholdCurve, point: OperatingPoint, objective: ThresholdObjective
) -> list[float]:
    """Return the bounds of the threshold range around `point` within `NEAR_BEST_TOLERANCE` of F."""
    if point is NEVER_POSITIVE:
        return [np.inf, np.inf]
    values = objective.compute_objective(curve.tp, curve.fp, curve.tp[0])
    best_index = int(np.searchsorted(curve.threshold, point.lowest_positive_score))
    worse_indices = np.flatnonzero(values < max(values[best_index] - NEAR_BEST_TOLERANCE, 0))
    first_index = int(worse_indices[worse_indices < best_index].max(initial=-1)) + 1
    last_index = worse_indices[worse_indices > best_index].min(initial=len(values)) - 1
    return [
        compute_midpoint(*curve.threshold[[max(first_index - 1, 0), first_index]]),
        curve.threshold[last_index].item(),
    ]


def can_cross_fit(rows: BinaryScores) -> bool:
    """Return whether positive rows remain for tuning, whichever fold is held out."""
    if rows.cluster is None:
        return bool(np.count_nonzero(rows.is_positive) > 1)
    return len(sort_unique(rows.cluster[rows.is_positive])) > 1


def cross_fit_predictions(
    sorted_rows: BinaryScores, objective: ThresholdObjective, seed: int
) -> tuple[BinaryScores, Array]:
    """Return the reordered rows and their boolean predictions at out-of-fold thresholds."""
    sorted_rows = _sort_ties(sorted_rows)
    row_folds = _assign_folds(sorted_rows, np.random.default_rng(seed))
    predictions = np.zeros(len(sorted_rows.score), bool)

    def predict_fold(fold_index: int) -> None:
        is_held_out = row_folds == fold_index
        curve = compute_curve(sorted_rows.take(np.flatnonzero(~is_held_out)))
        threshold = maximize_objective(curve, float(curve.tp[0]), objective).threshold
        predictions[is_held_out] = sorted_rows.score[is_held_out] >= threshold

    threads.map_parallel(predict_fold, range(int(row_folds.max()) + 1), len(row_folds))
    return sorted_rows, predictions


def _assign_folds(rows: BinaryScores, rng: np.random.Generator) -> Array:
    """Return each row's uint8 fold. Units (rows or clusters) are stratified by having positives."""
    row_units = None
    has_positive = rows.is_positive
    if rows.cluster is not None:
        _, row_units = np.unique(rows.cluster, return_inverse=True)
        has_positive = np.bincount(row_units, rows.is_positive) > 0
    fold_indices = np.arange(FOLD_COUNT, dtype=np.uint8)
    unit_folds = np.empty(len(has_positive), np.uint8)
    for stratum_mask in (has_positive, ~has_positive):
        unit_folds[stratum_mask] = rng.permutation(np.resize(fold_indices, int(stratum_mask.sum())))
    return unit_folds if row_units is None else unit_folds.take(row_units)


def _sort_ties(sorted_rows: BinaryScores) -> BinaryScores:
    """Order tied scores by class and weight, so that folds do not depend on the input order."""
    scores = sorted_rows.score
    if sorted_rows.weight is sorted_rows.row_indices is None or (scores[1:] != scores[:-1]).all():
        return sorted_rows
    sort_keys = (sorted_rows.weight, sorted_rows.is_positive, scores)
    return sorted_rows.take(np.lexsort([key for key in sort_keys if key is not None]))


def _compute_pruned_curve(
    rows: BinaryScores, objective: ThresholdObjective
) -> tuple[ThresholdCurve, float] | None:
    """Return a curve segment that contains the optimum and the support, or None if pruning fails.

    Predicting all of a bucket's positives and none of its negatives is an upper bound for any
    threshold inside it. Buckets whose bound is below the best bucket edge need no sorting.
    """
    if not (histogram := _bucket_scores(rows)):
        return None
    row_buckets, class_weights, bucket_scores = histogram
    fp, tp = np.vstack([class_weights[::-1].cumsum(axis=0)[::-1], [0, 0]]).T
    support = tp[0]
    if not support:
        return None
    best_edge_value = objective.compute_objective(tp[:-1], fp[:-1], support).max()
    if best_edge_value <= 0:
        return None
    nonempty = np.flatnonzero(class_weights.any(axis=1))
    if bucket_scores is not None:
        return ThresholdCurve(bucket_scores[nonempty], tp[nonempty], fp[nonempty]), support
    upper_bounds = objective.compute_objective(tp[:-1], fp[1:], support)
    candidates = np.flatnonzero(upper_bounds >= best_edge_value - PRUNING_TOLERANCE)
    # Include the next nonempty bucket below, because the midpoint needs the next lower score.
    first_bucket = int(nonempty[nonempty < candidates[0]].max(initial=0))
    last_bucket = int(candidates[-1])

    def select_rows(partition: slice) -> BinaryScores:
        # The uint16 subtraction wraps around below `first_bucket`, so one comparison suffices.
        is_selected = row_buckets[partition] - np.uint16(first_bucket) <= last_bucket - first_bucket
        partition_rows = rows.take(partition)._replace(cluster=None, row_indices=None)
        return partition_rows.take(np.flatnonzero(is_selected))

    selections = threads.map_parallel(select_rows, threads.partition_rows(len(row_buckets)))
    columns = [
        None if chunks[0] is None else np.concatenate(chunks)
        for chunks in zip(*selections, strict=True)
    ]
    curve = compute_curve(sort_by_score(BinaryScores(*columns)))  # type: ignore[arg-type]
    tp_above, fp_above = tp[last_bucket + 1], fp[last_bucket + 1]
    return ThresholdCurve(curve.threshold, curve.tp + tp_above, curve.fp + fp_above), support


def _bucket_scores(rows: BinaryScores) -> tuple[Array, Array, Array | None] | None:
    """Build a histogram of the scores, or return None if their range is unusable.

    Return each row's uint16 bucket, the negative and positive weights as (buckets, 2), and each
    bucket's score if no bucket has more than one distinct score.
    """
    sample = np.sort(rows.score[:: len(rows.score) // SAMPLE_SIZE | 1])
    if sample[-1] != sample[-1]:  # NaN sorts last
        validate_no_nan(rows.score)
    row_keys = rows.score
    sample_keys = sample
    median = sample[len(sample) // 2]
    is_skewed = sample[0] >= 0 and median < sample[-1 - OUTLIER_COUNT] / LOG_SCALE_RATIO
    if sample.dtype.kind == "f" and is_skewed:
        # The bits of a positive float increase with its logarithm, which separates scores near 0.
        row_keys = rows.score.view(f"i{rows.score.itemsize}")
        sample_keys = np.abs(sample).view(f"i{sample.itemsize}")
    min_key = float(sample_keys[OUTLIER_COUNT])
    key_span = float(sample_keys[-1 - OUTLIER_COUNT]) - min_key
    if not MIN_BUCKET_SPAN < key_span < MAX_BUCKET_SPAN:
        return None
    scale = BucketScale(min_key, key_span)
    # If the sample has every distinct score, each in its own bucket, the histogram is the curve.
    bucket_scores = np.zeros(BUCKET_COUNT, sample.dtype)
    bucket_scores[scale.get_buckets(sample_keys)] = sample
    histogram = compute_histogram(
        row_keys, rows.score, rows.is_positive, rows.weight, scale, bucket_scores
    )
    if not histogram:
        validate_no_nan(rows.score)
        return None
    return (
        histogram.row_buckets,
        histogram.class_weights,
        bucket_scores if histogram.matches_expected_scores else None,
    )
