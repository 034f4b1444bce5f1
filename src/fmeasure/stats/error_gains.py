"""Ranking of confusion cells by the gain in the metric from correcting their errors."""

from typing import NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import Segments
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.sparse_counts import NO_LABEL_CODE, PARTIAL_MATCH_CODE, SparseCounts
from fmeasure.core.types import Array
from fmeasure.kernels.threads import iterate_chunks
from fmeasure.stats.estimates import Estimates, F
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.stats.row_means import RowMean

MAX_FIX_COUNT = 20
GAIN_DIGITS = 14  # gains that agree to this many decimals differ only by rounding error
GAIN_TOLERANCE = 10.0**-GAIN_DIGITS


class RankedFixes(NamedTuple):
    """Off-diagonal confusion cells, sorted by group and then by descending gain."""

    group_segments: Segments
    cells: SparseCounts
    gain: Array


def rank_fixes(estimates: Estimates, max_count: int | None = MAX_FIX_COUNT) -> RankedFixes:
    """Return up to `max_count` cells per group, those with the largest positive gains."""
    counts = estimates.counts
    cells = counts.cells.filter(counts.cells.keys[1] != counts.cells.keys[2])
    gains = compute_gains(estimates, cells)
    min_gain = 0.0
    if max_count and counts.group_count == 1 and len(gains) > max_count:
        min_gain = np.partition(gains, -max_count)[-max_count]
    indices = np.flatnonzero((gains > GAIN_TOLERANCE) & (gains >= min_gain - GAIN_TOLERANCE))
    cell_groups = cells.keys[0]
    order = np.lexsort((-gains.take(indices).round(GAIN_DIGITS), cell_groups.take(indices)))
    indices = indices.take(order)
    if max_count:
        ranks = Segments(cell_groups.take(indices), counts.group_count).get_local_indices()
        indices = indices.compress(ranks < max_count)
    cells = SparseCounts(cells.keys.take(indices, axis=1), cells.moments.take(indices, axis=1))
    return RankedFixes(Segments(cells.keys[0], counts.group_count), cells, gains.take(indices))


def compute_gains(estimates: Estimates, cells: SparseCounts) -> Array:
    """Return the change in the metric from moving each cell to the diagonal, or 0 if unknown."""
    metric = estimates.metric
    if metric.average == "samples":
        corrected_scores = _compute_corrected_row_means(estimates, cells)
    else:
        scorer = _CorrectionScorer(estimates.counts, metric)
        # Chunks bound memory use, because each cell needs about a dozen temporaries.
        chunk_scores = (
            scorer.compute_scores(cells.keys[:, chunk], cells.weights[chunk])
            for chunk in iterate_chunks(slice(cells.entry_count))
        )
        corrected_scores = np.concatenate([[], *chunk_scores])
    group_scores = estimates.get_values(metric.average)[F]
    return metrics.fill_nan(corrected_scores - group_scores.take(cells.keys[0]), 0.0)


def _compute_corrected_row_means(estimates: Estimates, cells: SparseCounts) -> Array:
    """Return the samples average after correcting each cell.

    With several labels the result is NaN, because counts do not record which rows contain a cell.
    """
    metric = estimates.metric
    task = metric.task
    if len(estimates.counts.labels) > 1 or not task.has_classes or task.has_row_mean_per_label:
        return np.full(cells.entry_count, np.nan)
    empty_row_score = 0.0 if metric.empty == "skip" else float(metric.empty)

    def compute_corrected_scores(tp: Array, fp: Array, fn: Array) -> Array:
        f_without_fn = metrics.compute_fbeta(tp + fn, fp, 0, beta=metric.beta)
        f_without_fp = metrics.compute_fbeta(tp, 0, fn, beta=metric.beta)
        is_defined = f_without_fp >= 0
        return np.array([f_without_fn, metrics.fill_nan(f_without_fp, empty_row_score), is_defined])

    row_mean = RowMean(estimates.design, metric, compute_corrected_scores)
    mean_without_fn, mean_without_fp, defined_fraction = row_mean.value
    if metric.empty == "skip":
        mean_without_fp = metrics.divide_or_nan(mean_without_fp, defined_fraction)
    group_indices, true_slots, _ = cells.keys
    is_fp = true_slots == NO_LABEL_CODE
    return np.where(is_fp, mean_without_fp.take(group_indices), mean_without_fn.take(group_indices))


class _CorrectionScorer:
    """The metric after moving a cell to the diagonal, in O(1) because only two classes change."""

    def __init__(self, counts: GroupedCounts, metric: MetricSpec) -> None:
        self.metric = metric
        # The two padding slots are for the negative keys, PARTIAL_MATCH_CODE and NO_LABEL_CODE.
        self.is_included = np.append(metric.get_included_slots(counts), [False, False])
        padding = np.zeros((3, 2), int)
        self.outcomes = np.concatenate([counts.outcomes, padding], axis=1) * self.is_included
        self.slot_terms = self.outcomes if metric.is_pooled else self._compute_terms(self.outcomes)
        self.group_totals = counts.group_segments.sum(self.slot_terms[:, :-2])

    def compute_scores(self, cell_keys: Array, cell_weights: Array) -> Array:
        """Return the metric after correcting each of `cell_keys`, of shape (3, cells), alone."""
        group_indices, true_slots, pred_slots = cell_keys
        fixed_fn = cell_weights * self.is_included[true_slots]
        fixed_fp = cell_weights * self.is_included[pred_slots]
        true_delta = np.array([fixed_fn, -fixed_fn * (pred_slots == PARTIAL_MATCH_CODE), -fixed_fn])
        pred_delta = np.array([0 * fixed_fp, -fixed_fp, 0 * fixed_fp])
        totals = self.group_totals.take(group_indices, axis=1)
        if self.metric.is_pooled:
            return metrics.compute_fbeta(*(totals + true_delta + pred_delta), beta=self.metric.beta)
        for slots, delta in ((true_slots, true_delta), (pred_slots, pred_delta)):
            corrected_terms = self._compute_terms(self.outcomes.take(slots, axis=1) + delta)
            totals = totals + (corrected_terms - self.slot_terms.take(slots, axis=1))
        return metrics.divide_or_nan(*totals)

    def _compute_terms(self, outcomes: Array) -> Array:
        """Return each class's terms in the average's numerator and denominator, as (2, slots)."""
        class_weights = self.metric.compute_class_weights(outcomes, np.ones(1))
        class_f = metrics.fill_nan(metrics.compute_fbeta(*outcomes, beta=self.metric.beta), 0.0)
        return np.array([class_f * class_weights, class_weights])
