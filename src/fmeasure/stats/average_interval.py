"""The score interval for a weighted mean of per-class F.

Each bound is the extremum of the mean subject to the classes' squared score statistics summing to
at most z². With one class this is Wilson's interval, and in large samples it is Wald's.
"""

from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import Segments
from fmeasure.core.types import Array
from fmeasure.stats.binomials import BOUND_SIGNS, PRIOR_PSEUDO_COUNT, EffectiveBinomials
from fmeasure.stats.design import EPSILON

# Iterations that reallocate z² among the classes. Each widens the interval less than the last.
ALLOCATION_ITERATION_COUNT = 3
MAX_BIAS_RANGE = 1.4  # in half-widths; a wider range of possible bias gives no interval
WEIGHT_SUM_TOLERANCE = 1e-9  # rounding error in class weights that sum to 1
CUBE_SAFE_EPSILON = 1e-100  # does not underflow to 0 when cubed


class AverageInterval(NamedTuple):
    """The inputs of the interval, as (metrics, slots) per class and (metrics, groups) otherwise."""

    class_binomials: EffectiveBinomials
    class_weights: Array  # 1 minus their sum is the weight of the unobserved classes
    group_segments: Segments
    correlation_factor: Array  # variance inflation from the correlation between classes
    weight_variance: Array | float  # from sampling error in the class weights
    weight_bias: Array | float  # from the covariance of a class's weight and its F
    selection_bias: Array | float  # upper bound on the bias from rare classes observed by chance

    def scale(self, factor: float) -> AverageInterval:
        """Return the inputs for `factor` times the sample size."""
        return self._replace(
            class_binomials=self.class_binomials.scale(factor),
            weight_variance=self.weight_variance / factor,
            weight_bias=self.weight_bias / factor,
            selection_bias=self.selection_bias if factor <= 1 else 0.0,
        )

    def compute_bounds(self, z: float) -> Array:
        """Return bounds of shape (2, metrics, groups), or NaN past `MAX_BIAS_RANGE`."""
        binomials = self.class_binomials
        sum_slots = self.group_segments.sum
        trials = binomials.successes + binomials.failures
        weights = self.class_weights * (trials > 0)
        success_rate = binomials.successes / (trials + EPSILON)
        class_f = binomials.compute_f(success_rate)
        half_widths = np.sqrt(
            self._compute_half_widths(class_f, weights, z) ** 2 + z * z * self.weight_variance
        )
        min_bias, max_bias = self._compute_bias_range(success_rate, trials, weights)
        mean_f = sum_slots(weights * class_f)
        bounds = mean_f - np.array([max_bias, min_bias]) + BOUND_SIGNS * half_widths
        # An unobserved class can have any F in [0, 1].
        bounds[1] += np.maximum(1 - sum_slots(weights) - WEIGHT_SUM_TOLERANCE, 0)
        is_valid = max_bias - min_bias <= MAX_BIAS_RANGE * half_widths.sum(axis=0) / 2
        return np.where(is_valid, bounds, np.nan)

    def _compute_half_widths(self, class_f: Array, weights: Array, z: float) -> Array:
        """Return the lower and upper half-widths, of shape (2, metrics, groups).

        At the extremum, each class's score statistic is proportional to the shift in the mean per
        unit of that statistic. This is solved by fixed-point iteration.
        """
        segments = self.group_segments
        total_z_squared = z * z * segments.broadcast(self.correlation_factor)
        class_z_squared = total_z_squared + 0 * class_f
        half_widths = np.zeros(1)
        for iteration in range(ALLOCATION_ITERATION_COUNT + 1):
            shifts = weights * np.abs(
                self.class_binomials.compute_wilson_bounds(class_z_squared) - class_f
            )
            squared_gradient = shifts * shifts / (class_z_squared + EPSILON)
            if iteration == 0:  # each class has all of z², so only one shift can apply
                half_widths = segments.max(shifts)
            else:
                half_widths = np.maximum(half_widths, segments.sum(shifts))
            squared_norm = segments.broadcast(segments.sum(squared_gradient)) + EPSILON
            class_z_squared = total_z_squared * squared_gradient / squared_norm
        return half_widths

    def _compute_bias_range(
        self, success_rate: Array, trials: Array, weights: Array
    ) -> tuple[Array, Array]:
        """Return the minimum and maximum bias of the mean, each of shape (metrics, groups).

        F is nonlinear in the success rate, so it has a second-order bias. In a small class, the
        observed rate underestimates that bias. The rate under Jeffreys' prior, with a term of the
        next order added, bounds it from above.
        """
        cost = self.class_binomials.failure_cost

        def compute_bias(rate: Array, correction: Array | float = 1.0) -> Array:
            denominator = rate + cost * (1 - rate) + CUBE_SAFE_EPSILON
            curvature = correction * cost * (cost - 1) / denominator**3
            class_bias = curvature * rate * (1 - rate) / np.maximum(trials, 1)
            return self.group_segments.sum(weights * class_bias) + self.weight_bias

        smoothed_successes = self.class_binomials.successes + PRIOR_PSEUDO_COUNT
        smoothed_rate = smoothed_successes / (trials + 2 * PRIOR_PSEUDO_COUNT)
        observed_bias = compute_bias(success_rate)
        smoothed_bias = compute_bias(smoothed_rate, correction=1 + 1 / (trials + 2))
        min_bias = np.minimum(observed_bias, smoothed_bias)
        max_bias = np.maximum(observed_bias, smoothed_bias) + self.selection_bias
        return min_bias, max_bias
