"""Reduction of a class's counts to a binomial with the same mean and variance.

Over independent trials, F = successes / (successes + failure_cost · failures). For F1 on
unweighted, independent rows this is exact, with a failure cost of ½. Other β, sample weights and
dependent rows change only these three numbers, as they change an effective sample size.

Arrays have a leading axis of metrics, because precision and recall are F at β = 0 and ∞.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.types import Array
from fmeasure.stats.design import EPSILON

# Added to each outcome, as in Jeffreys' prior, so that no gradient or weight is 0.
PRIOR_PSEUDO_COUNT = 0.5
# Pseudo-count of fully correlated errors, because a few errors estimate their correlation poorly.
PRIOR_UNIT_COUNT = 0.25
BOUND_SIGNS = np.array([-1.0, 1.0])[:, None, None]  # lower bound, upper bound
# For TP, FP and FN: the two error types divide one pseudo-count between them.
_PSEUDO_COUNT_FRACTIONS = np.array([[1.0], [0.5], [0.5]])
_TP_INDICATOR = np.array([[1.0], [0.0], [0.0]])

type VarianceFunction = Callable[[Array], Array]  # gradient -> variance over sampling units


class EffectiveBinomials(NamedTuple):
    """Effective binomial counts, each of shape (metrics, slots) or (metrics, groups)."""

    successes: Array
    failures: Array
    failure_cost: Array  # relative to a success

    def compute_f(self, success_rate: Array) -> Array:
        """Return F at `success_rate`."""
        return success_rate / (success_rate + self.failure_cost * (1 - success_rate) + EPSILON)

    def compute_wilson_bounds(self, z_squared: Array | float) -> Array:
        """Return Wilson's interval for the success rate, mapped to F, on a new leading axis."""
        trials = self.successes + self.failures + EPSILON
        # Computing the lower bounds of the success and failure rates keeps 0 and 1 exact.
        counts = np.array([self.successes, self.failures])
        variance = self.successes * self.failures / trials + z_squared / 4
        denominator = counts + z_squared / 2 + np.sqrt(z_squared * variance) + EPSILON
        rate_bounds = counts * (counts / trials) / denominator
        rate_bounds[1] = 1 - rate_bounds[1]
        return self.compute_f(rate_bounds)

    def scale(self, factor: Array | float) -> EffectiveBinomials:
        """Return the binomials for `factor` times the sample size."""
        return EffectiveBinomials(
            self.successes * factor, self.failures * factor, self.failure_cost
        )


@lru_cache(maxsize=64)
def get_outcome_costs(betas: Sequence[float]) -> Array:
    """Return the coefficients of TP, FP and FN in each Fβ's denominator, as (metrics, 3, 1)."""
    return np.array([(1.0, *metrics.compute_harmonic_weights(beta)) for beta in betas])[..., None]


def compute_smoothed_gradient(
    outcomes: Array, outcome_costs: Array, prior_weights: Array | float
) -> Array:
    """Return ∂F/∂TP, ∂F/∂FP and ∂F/∂FN after adding pseudo-counts, as (metrics, 3, slots)."""
    terms = outcome_costs * (
        outcomes + PRIOR_PSEUDO_COUNT * prior_weights * _PSEUDO_COUNT_FRACTIONS
    )
    numerator = terms[:, :1]
    denominator = terms.sum(axis=1, keepdims=True)
    return (denominator * _TP_INDICATOR - numerator * outcome_costs) / denominator / denominator


def reduce_to_binomials(
    outcomes: Array,
    squared_outcomes: Array,
    outcome_costs: Array,
    prior_weights: Array | float,
    compute_variance: VarianceFunction | None = None,
    small_sample_factor: Array | float = 1.0,
) -> EffectiveBinomials:
    """Return the effective binomials of Σw (`outcomes`) and Σw², each of shape (3, slots).

    Pass `compute_variance` if a sampling unit can contain several decisions. The counts are then
    divided by the design effect.
    """
    weight_sums = outcome_costs * (outcomes + PRIOR_PSEUDO_COUNT * prior_weights)
    smoothed_squares = squared_outcomes + PRIOR_PSEUDO_COUNT * prior_weights * prior_weights
    square_sums = outcome_costs * outcome_costs * smoothed_squares
    success_weight = square_sums[:, 0] / weight_sums[:, 0]
    failure_squares = square_sums[:, 1] + square_sums[:, 2]
    failure_weight = failure_squares / (weight_sums[:, 1] + weight_sums[:, 2]) + EPSILON
    error_cost = outcome_costs[:, 1] * outcomes[1] + outcome_costs[:, 2] * outcomes[2]
    binomials = EffectiveBinomials(
        successes=outcomes[0] / success_weight,
        failures=error_cost / failure_weight,
        failure_cost=failure_weight / success_weight,
    )
    if compute_variance is None:
        return binomials
    design_effect = _estimate_design_effect(
        outcomes=outcomes,
        squared_outcomes=squared_outcomes,
        outcome_costs=outcome_costs,
        prior_weights=prior_weights,
        compute_variance=compute_variance,
        small_sample_factor=small_sample_factor,
    )
    return binomials.scale(1 / design_effect)


def _estimate_design_effect(
    outcomes: Array,
    squared_outcomes: Array,
    outcome_costs: Array,
    prior_weights: Array | float,
    compute_variance: VarianceFunction,
    small_sample_factor: Array | float,
) -> Array:
    """Return the ratio of the variance over units to that of independent decisions, at least 1."""
    gradient = compute_smoothed_gradient(outcomes, outcome_costs, prior_weights)
    trial_indicator = (outcome_costs > 0) + 0.0 * outcomes
    unit_size = compute_variance(trial_indicator) / (
        (trial_indicator * squared_outcomes).sum(axis=1) + EPSILON
    )
    prior_variance = PRIOR_UNIT_COUNT * ((gradient * prior_weights) ** 2).sum(axis=1)
    independent_variance = (
        (gradient * gradient * squared_outcomes).sum(axis=1) + prior_variance + EPSILON
    )
    unit_variance = compute_variance(gradient)
    prior_unit_variance = prior_variance * unit_size
    estimate = (unit_variance + prior_unit_variance) / independent_variance
    corrected = (unit_variance * small_sample_factor + prior_unit_variance) / independent_variance
    # The small-sample correction is capped at `unit_size`, where each unit is a single decision.
    return np.maximum(np.maximum(estimate, np.minimum(corrected, unit_size)), 1)
