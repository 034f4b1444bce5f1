"""Tests of whether a threshold meets minimum precision and recall in the population."""

import math
from typing import NamedTuple

import numpy as np
lazy from scipy.special import betainc

from fmeasure.core import metrics
from fmeasure.core.arrays import sum_by_index
from fmeasure.core.types import Array
from fmeasure.inputs.scored_rows import BinaryScores
from fmeasure.stats import student
from fmeasure.stats.curves import ThresholdCurve
from fmeasure.stats.design import EPSILON

# The exact tail is skipped this many standard errors above the critical value, if there are enough
# successes for the normal approximation.
EXACT_TAIL_MARGIN = 4.0
MIN_NORMAL_SUCCESS_COUNT = 100
RATE_TOLERANCE = 1e-12
MAX_TWO_SIDED_ALPHA = 0.99  # keeps the critical z, a divisor, above 0
# Leaves only the recall constraint binding. Unlike 0, it keeps alpha split between the two.
NEGLIGIBLE_PRECISION = 1e-9
BISECTION_STEP_COUNT = 14  # resolves a rate to under 1e-4


class ThresholdObjective(NamedTuple):
    """The Fβ to maximize, and the constraints on precision and recall (0 for none)."""

    beta: float
    min_precision: float = 0.0
    min_recall: float = 0.0
    confidence: float = 0.5  # at 0.5 or less, the constraints apply to the sample only
    # The sample weight that is equivalent to one independent trial.
    weight_per_positive_trial: float = 1.0
    weight_per_negative_trial: float = 1.0

    @property
    def is_constrained(self) -> bool:
        """Whether there is a minimum precision or recall."""
        return bool(self.min_precision or self.min_recall)

    def compute_objective(self, tp: Array, fp: Array, support: float) -> Array:
        """Return F where the constraints hold, else a negative penalty for their violation."""
        fn = np.maximum(support - tp, 0)
        objective = metrics.compute_fbeta(tp, fp, fn, beta=self.beta)
        if not self.is_constrained:
            return objective
        positive_weight = self.weight_per_positive_trial
        negative_weight = self.weight_per_negative_trial
        successes = tp / positive_weight
        alpha = self._get_alpha()
        if self.min_recall:
            penalty = _compute_penalty(successes, fn / positive_weight, self.min_recall, alpha)
            objective = np.where(penalty < 0, np.minimum(objective, penalty), objective)
        if self.min_precision:
            # Convert `min_precision` from a fraction of weight to a fraction of trials.
            min_rate = self.min_precision * negative_weight
            min_rate /= min_rate + (1 - self.min_precision) * positive_weight
            if alpha:
                alpha /= _count_effective_tests(support / positive_weight, min_rate, alpha)
            penalty = _compute_penalty(successes, fp / negative_weight, min_rate, alpha)
            objective = np.where(penalty < 0, np.minimum(objective, penalty), objective)
        return objective

    def _get_alpha(self) -> float | None:
        """Return the significance level per constraint, or None if no test is required."""
        if self.confidence <= 0.5:
            return None
        constraint_count = 2 if self.min_precision and self.min_recall else 1
        return (1 - self.confidence) / constraint_count

    def adjust_for_design(self, rows: BinaryScores, pilot_threshold: float) -> ThresholdObjective:
        """Apply Kish's effective sample size and the design effect at `pilot_threshold`."""
        if rows.weight is None and rows.cluster is None:
            return self
        weights = np.ones(len(rows.score)) if rows.weight is None else rows.weight * 1.0
        is_predicted = rows.score >= pilot_threshold
        is_negative = ~rows.is_positive
        positive_weight = _compute_typical_weight(weights[rows.is_positive]) or 1.0
        negative_weight = (
            _compute_typical_weight(weights[is_negative & is_predicted])
            or _compute_typical_weight(weights[is_negative])
            or 1.0
        )
        design_effect = 1.0
        if rows.cluster is not None:
            proportions = []
            if self.min_recall:
                proportions.append((rows.is_positive, is_predicted))
            if self.min_precision:
                proportions.append((is_predicted, rows.is_positive))
            z = student.compute_critical_z(min(2 * (1 - self.confidence), MAX_TWO_SIDED_ALPHA))
            design_effect = max(
                _estimate_design_effect(
                    is_success[is_trial], weights[is_trial], rows.cluster[is_trial], z
                )
                for is_trial, is_success in proportions
            )
        return self._replace(
            weight_per_positive_trial=positive_weight * design_effect,
            weight_per_negative_trial=negative_weight * design_effect,
        )


def find_feasible_constraint(
    objective: ThresholdObjective, curve: ThresholdCurve
) -> tuple[str, float]:
    """Return the name of the constraint to relax and its largest feasible value."""

    def is_feasible(**constraints: float) -> bool:
        relaxed = objective._replace(**constraints)
        return bool((relaxed.compute_objective(curve.tp, curve.fp, curve.tp[0]) >= 0).any())

    is_precision_binding = objective.min_precision and is_feasible(
        min_precision=NEGLIGIBLE_PRECISION
    )
    name = "min_precision" if is_precision_binding or not objective.min_recall else "min_recall"
    low, high = 0.0, 1.0
    for _ in range(BISECTION_STEP_COUNT):
        midpoint = (low + high) / 2
        if is_feasible(**{name: midpoint}):
            low = midpoint
        else:
            high = midpoint
    return name, low


def _compute_typical_weight(weights: Array) -> float:
    """Return Σw²/Σw, the weight per effective trial, or 0 if `weights` is empty."""
    return float(weights @ weights / (weights.sum() + EPSILON))


def _estimate_design_effect(is_success: Array, weights: Array, clusters: Array, z: float) -> float:
    """Return the design effect of a proportion. At a rate of 0 or 1, a cluster is one trial."""
    if not weights.any():
        return 1.0
    cluster_count = int(clusters.max()) + 1
    residuals = weights * (is_success - is_success @ weights / weights.sum())
    cluster_weights = sum_by_index(clusters, weights, cluster_count)
    max_design_effect = cluster_weights @ cluster_weights / (weights @ weights)
    if is_success.all() or not is_success.any():
        return float(max_design_effect)
    effective_cluster_count = cluster_weights.sum() ** 2 / (cluster_weights @ cluster_weights)
    degrees_of_freedom = student.compute_degrees_of_freedom(effective_cluster_count)
    cluster_variance = (sum_by_index(clusters, residuals, cluster_count) ** 2).sum()
    estimate = cluster_variance / (residuals @ residuals + EPSILON)
    t = student.convert_z_to_t(z, degrees_of_freedom)
    corrected = estimate * (t / z) ** 2 * (degrees_of_freedom + 1) / degrees_of_freedom
    return float(max(estimate, min(corrected, max_design_effect), 1))


def _count_effective_tests(positive_trials: float, min_rate: float, alpha: float) -> float:
    """Return the effective number of independent precision tests over all thresholds.

    Recall is monotone in the threshold, so it is a single test. Precision is a running mean, which
    nearly decorrelates each time the number of predicted positives doubles.
    """
    if min_rate >= 1:
        return 1.0
    min_trials = max(math.log(alpha) / math.log(min_rate), 1)
    max_trials = max(positive_trials / min_rate, 1)
    return max(math.log2(max_trials / min_trials), 0) + 1


def _compute_penalty(
    successes: Array, failures: Array, min_rate: float, alpha: float | None
) -> Array:
    """Return 0 where an exact binomial test finds the rate above `min_rate`, else a value below 0.

    If `alpha` is None, compare the observed rate with `min_rate` directly.
    """
    trials = successes + failures
    margin = successes / (trials + EPSILON) - min_rate
    if alpha is None:
        return np.where(margin < -RATE_TOLERANCE, margin, 0)
    z = margin * np.sqrt(trials / (min_rate * (1 - min_rate) + EPSILON))
    max_exact_z = student.compute_critical_z(2 * alpha) + EXACT_TAIL_MARGIN
    p_values = np.where(z > max_exact_z, 0.0, 1.0)
    needs_exact = (z > 0) & ((z <= max_exact_z) | (successes < MIN_NORMAL_SUCCESS_COUNT))
    p_values[needs_exact] = betainc(successes[needs_exact], failures[needs_exact] + 1, min_rate)
    return np.where(p_values <= alpha, 0, np.minimum(margin, 0) - p_values)
