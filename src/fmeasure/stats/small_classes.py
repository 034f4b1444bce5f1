"""The variance of a difference in mean F that the delta method omits in classes with few rows.

In a class of one row, one decision changes F from 0 to 1, which the gradient does not capture.
Between equal systems, a class's squared observed difference estimates its total variance, so the
fraction that the delta method omits is added back.
"""

from typing import NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import Segments
from fmeasure.core.types import Array
from fmeasure.stats.design import EPSILON
from fmeasure.stats.estimates import Estimates, F

# A gradient at smoothed counts shrinks the variance by (m / (m + 1))² in a class of m rows, and
# residuals about the class's own rate shrink it further. The exponent is set by simulation: with
# 3, the type I error rate on long-tailed classes reaches 7% at the 5% level.
SHRINKAGE_EXPONENT = 5
SQUARE_SAFE_EPSILON = EPSILON**0.5  # does not underflow to 0 when squared


class SmallClasses(NamedTuple):
    """Variance terms of the classes with positive support, which are the same for every system."""

    group_segments: Segments
    contributions: Array  # each class's term in the mean
    omitted_variance_fraction: Array  # of each class's variance, by the delta method
    max_variance: Array  # proportional to 1/m; a larger squared difference is not noise
    predicted_only_variance: Array  # (groups,): from labels that are never true and score 0

    def compute_difference_variance(self, other: SmallClasses) -> Array:
        """Return the variance to add to the difference from `other`, of shape (groups,)."""
        class_variance = np.minimum(
            (self.contributions - other.contributions) ** 2,
            np.maximum(self.max_variance, other.max_variance),
        )
        fraction = np.maximum(self.omitted_variance_fraction, other.omitted_variance_fraction)
        return (
            self.group_segments.sum(class_variance * fraction)
            + self.predicted_only_variance
            + other.predicted_only_variance
        )


def estimate_small_classes(estimates: Estimates) -> SmallClasses | None:
    """Return the variance terms, or None unless the metric is a mean over classes."""
    counts = estimates.counts
    metric = estimates.metric
    if metric.is_pooled or metric.average == "samples":
        return None
    segments = counts.group_segments
    weights = metric.compute_class_weights(counts.outcomes, metric.get_included_slots(counts)) * 1.0
    has_support = counts.outcomes[0] + counts.outcomes[2] > 0
    effective_sizes = counts.outcomes.sum(axis=0) ** 2.0 / (
        estimates.design.squared_outcomes.sum(axis=0) + EPSILON
    )
    omitted_fraction = 1 - (effective_sizes / (effective_sizes + 1)) ** SHRINKAGE_EXPONENT
    class_f = metrics.fill_nan(estimates.class_values[F], 0.0)
    supported_weight = segments.broadcast(segments.sum(weights * has_support))
    normalized_weights = weights / np.maximum(supported_weight, SQUARE_SAFE_EPSILON)
    total_weight = np.maximum(segments.sum(weights), SQUARE_SAFE_EPSILON)
    # The decrease in the mean from one more label that scores 0.
    label_effect = segments.sum(class_f * weights) / total_weight**2
    predicted_only_weight = segments.sum(weights * ~has_support * omitted_fraction)
    return SmallClasses(
        group_segments=Segments(counts.slot_groups[has_support], counts.group_count),
        contributions=(class_f * normalized_weights)[has_support],
        omitted_variance_fraction=omitted_fraction[has_support],
        max_variance=(normalized_weights**2 / np.maximum(effective_sizes, 1))[has_support],
        predicted_only_variance=label_effect**2 * predicted_only_weight,
    )
