"""The expected score of the best classifier that ignores its input."""

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import Segments
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.sparse_counts import get_weights
from fmeasure.core.types import Array
from fmeasure.stats.metric_spec import MetricSpec

# The optimal prediction rates are 0/0 at β = 0 and ∞, so β is clipped to this range.
MIN_BETA = 1e-15
MAX_BETA = 1e6


def compute_baselines(counts: GroupedCounts, metric: MetricSpec) -> Array:
    """Return each group's baseline, or NaN without true negatives or for the samples average."""
    has_true_negatives = metric.task.has_true_negatives and counts.settings.has_true_negatives
    if not has_true_negatives or metric.average == "samples":
        return np.full(counts.group_count, np.nan)
    support = (counts.outcomes[0] + counts.outcomes[2]) * metric.get_included_slots(counts)
    slot_order = np.lexsort((-support, counts.slot_groups))
    slot_order = slot_order.compress(support.take(slot_order) > 0)
    segments = Segments(counts.slot_groups.take(slot_order), counts.group_count)
    group_weights = get_weights(counts.total_moments)
    prevalence = support.take(slot_order) / group_weights.take(segments.segment_ids)
    rates = _compute_prediction_rates(prevalence, segments, metric, counts.settings.single_label)
    expected_outcomes = np.array(
        [prevalence * rates, (1 - prevalence) * rates, prevalence * (1 - rates)]
    )
    class_weights = metric.compute_class_weights(expected_outcomes, np.ones(len(slot_order)))
    fbeta = metrics.make_fbeta(metric.beta)
    return metrics.compute_average(
        fbeta, expected_outcomes, class_weights, metric.is_pooled, total=segments.sum
    )


def _compute_prediction_rates(
    prevalence: Array, segments: Segments, metric: MetricSpec, single_label: bool
) -> Array:
    """Return the baseline's rate of predicting each class. `prevalence` descends in each group."""
    rank = segments.get_local_indices()
    broadcast = segments.broadcast
    if metric.is_pooled and single_label:
        return (rank == 0) * 1.0
    if metric.is_pooled:  # always predict the k most prevalent labels, for the best k
        tp = segments.cumsum(prevalence)
        fp = rank + 1 - tp
        fn = broadcast(segments.sum(prevalence)) - tp
        top_k_f = metrics.compute_fbeta(tp, fp, fn, beta=metric.beta)
        best_rank = segments.max(rank * (top_k_f == broadcast(segments.max(top_k_f))))
        return (rank <= broadcast(best_rank)) * 1.0
    if not single_label:
        return np.ones(len(prevalence))
    rates = prevalence
    if metric.average == "weighted":
        # Weighted F is concave in the rates, so their marginal gains are equal at its maximum.
        beta_squared = min(max(metric.beta, MIN_BETA), MAX_BETA) ** 2
        top_k_multipliers = segments.cumsum(prevalence**1.5) / (
            1 + beta_squared * segments.cumsum(prevalence)
        )
        multiplier = broadcast(segments.max(top_k_multipliers))
        rates = np.maximum(prevalence**1.5 / multiplier - beta_squared * prevalence, 0)
    return rates / broadcast(segments.sum(rates))
