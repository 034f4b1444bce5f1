"""Point estimates and confidence intervals for every class, average and group."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.types import Array
from fmeasure.stats import binomials, student
from fmeasure.stats.average_interval import AverageInterval
from fmeasure.stats.binomials import PRIOR_PSEUDO_COUNT, EffectiveBinomials
from fmeasure.stats.design import EPSILON, SamplingDesign
from fmeasure.stats.metric_spec import MetricSpec
from fmeasure.stats.row_means import RowMean

F, PRECISION, RECALL, JACCARD = range(4)  # indices on the metrics axis; Jaccard has no interval
MIN_SQUARED_WEIGHT = 1e-200  # the sum of squared weights below which variances underflow
LOG_FACTOR_RANGE = (-30.0, 50.0)  # the bracket for the natural log of the sample size factor
BISECTION_STEP_COUNT = 32


class Estimates:
    """The scores and intervals of `counts`, each computed on first access."""

    def __init__(self, counts: GroupedCounts, metric: MetricSpec, confidence: float = 0.95) -> None:
        self.counts = counts
        self.metric = metric
        self.design = SamplingDesign(counts)
        self.z = student.compute_critical_z(1 - confidence)
        self.outcome_costs = binomials.get_outcome_costs((metric.beta, 0.0, math.inf))
        self._values_by_average: dict[str, Array] = {}
        self._intervals_by_average: dict[str, Array] = {}

    def compute_metrics(self, tp: Array, fp: Array, fn: Array) -> Array:
        """Return F, precision, recall and Jaccard on a new leading axis."""
        return np.array(
            [
                metrics.compute_fbeta(tp, fp, fn, beta=self.metric.beta),
                metrics.compute_precision(tp, fp, fn),
                metrics.compute_recall(tp, fp, fn),
                metrics.compute_jaccard(tp, fp, fn),
            ]
        )

    @cached_property
    def class_values(self) -> Array:
        """The per-class scores, of shape (metrics, slots)."""
        return self.compute_metrics(*self.counts.outcomes)

    @cached_property
    def class_intervals(self) -> Array:
        """The per-class bounds, of shape (2, metrics, slots)."""
        has_interval = self.counts.group_segments.broadcast(self.has_intervals)
        bounds = self._class_binomials.compute_wilson_bounds(self.z * self.z)
        return _clip_bounds(self.class_values, bounds, has_interval)

    def get_values(self, average: str) -> Array:
        """Return the scores under `average`, of shape (metrics, groups)."""
        if average not in self._values_by_average:
            self._values_by_average[average] = self._compute_values(average)
        return self._values_by_average[average]

    def get_intervals(self, average: str) -> Array:
        """Return the bounds under `average`, as (2, metrics, groups), with NaN for no interval."""
        if average not in self._intervals_by_average:
            compute_bounds = self._make_bounds_function(self.metric.with_average(average))
            bounds = compute_bounds(1.0)
            self._intervals_by_average[average] = _clip_bounds(
                self.get_values(average), bounds, self.has_intervals
            )
        return self._intervals_by_average[average]

    def get_missing_interval_reason(self, group_index: int) -> str | None:
        """Return why the group has no intervals at all, or None if it has some."""
        settings = self.counts.settings
        if self.has_intervals[group_index]:
            return None
        if not settings.has_row_counts:
            return "the counts are not integers, so the sample size is unknown"
        if self.design.has_units and self.design.unit_counts[group_index] < 2:
            unit_noun = "cluster" if settings.has_clusters else self.metric.task.row_noun
            return f"the variance cannot be estimated from one {unit_noun}"
        return "the squared sample weights underflow; scale the weights up"

    @cached_property
    def has_intervals(self) -> Array:
        """Whether each group has enough data for a variance."""
        min_unit_count = 2 if self.design.has_units else 1
        return (
            (self.design.unit_counts >= min_unit_count)
            & (self.counts.total_moments[-1] > MIN_SQUARED_WEIGHT)
            & self.counts.settings.has_row_counts
        )

    def find_sample_size_factor(self, half_width: float, group_index: int) -> float:
        """Return the multiple of the sample size that gives F `half_width`, at the same rates."""
        compute_bounds = self._make_bounds_function(self.metric, observed_only=True)
        min_log_factor, max_log_factor = LOG_FACTOR_RANGE
        for _ in range(BISECTION_STEP_COUNT):
            log_factor = (min_log_factor + max_log_factor) / 2
            lower, upper = compute_bounds(math.exp(log_factor))[:, F, group_index]
            if upper - lower <= 2 * half_width:
                max_log_factor = log_factor
            else:
                min_log_factor = log_factor
        return math.exp(max_log_factor)

    @cached_property
    def row_mean(self) -> RowMean:
        """The estimator of the samples average."""
        return RowMean(self.design, self.metric.with_average("samples"), self.compute_metrics)

    def compute_gradient(self, metric: MetricSpec) -> tuple[Array, Array]:
        """Return two terms, each (metrics, 3, slots), that sum to the gradient of the average.

        The first holds the class weights constant. The second is due to their change.
        """
        counts = self.counts
        segments = counts.group_segments
        is_included = metric.get_included_slots(counts)
        weight_gradient = np.zeros((len(self.outcome_costs), *counts.outcomes.shape))
        if metric.is_pooled:
            outcomes, _, prior_weights = self._pool_outcomes(is_included)
            pooled_gradient = binomials.compute_smoothed_gradient(
                outcomes, self.outcome_costs, prior_weights
            )
            return segments.broadcast(pooled_gradient) * is_included, weight_gradient
        class_weights = self._compute_normalized_weights(metric)
        if metric.average == "weighted":
            scores = metrics.fill_nan(self.class_values[:JACCARD], 0.0)
            support = metric.compute_class_weights(counts.outcomes, is_included)
            total_support = segments.broadcast(segments.sum(support) + EPSILON)
            deviations = scores - segments.broadcast(segments.sum(scores * class_weights))
            # Support is TP + FN, so those two outcomes change a class's weight.
            weight_gradient[:, 0] = weight_gradient[:, 2] = deviations * is_included / total_support
        return self._class_gradient * class_weights, weight_gradient

    def _compute_values(self, average: str) -> Array:
        if average == "samples":
            return self.row_mean.value
        counts = self.counts
        metric = self.metric.with_average(average)
        return metrics.compute_average(
            self.compute_metrics,
            counts.outcomes,
            metric.compute_class_weights(counts.outcomes, metric.get_included_slots(counts)),
            metric.is_pooled,
            total=counts.group_segments.sum,
        )

    def _make_bounds_function(
        self, metric: MetricSpec, observed_only: bool = False
    ) -> Callable[[float], Array]:
        """Return a function from a sample size factor to bounds of shape (2, metrics, groups)."""
        if metric.average == "samples":
            return lambda factor: self.row_mean.compute_bounds(self.z, factor)[:, :JACCARD]
        if metric.is_pooled:
            pooled = self._compute_pooled_binomials(metric)
            return lambda factor: pooled.scale(factor).compute_wilson_bounds(self.z * self.z)
        interval = self._make_average_interval(metric, observed_only)
        return lambda factor: interval.scale(factor).compute_bounds(self.z)

    @cached_property
    def _prior_weights(self) -> Array | float:
        """The sample weight of a pseudo-count of TP, FP and FN in each slot."""
        return self.design.estimate_prior_weights(
            self.counts.outcomes, self.design.squared_outcomes, self.counts.slot_groups
        )

    @cached_property
    def _class_gradient(self) -> Array:
        """The gradient of each class's scores, of shape (metrics, 3, slots)."""
        return binomials.compute_smoothed_gradient(
            self.counts.outcomes, self.outcome_costs, self._prior_weights
        )

    @cached_property
    def _small_sample_factor(self) -> Array:
        return self.design.compute_small_sample_factor(self.z)

    @cached_property
    def _has_within_class_dependence(self) -> bool:
        """Whether a unit can contain several decisions about one class."""
        settings = self.counts.settings
        has_true_negatives = self.metric.task.has_true_negatives and settings.has_true_negatives
        has_one_decision_per_row = has_true_negatives or settings.single_label
        return settings.has_clusters or settings.has_sequences or not has_one_decision_per_row

    @cached_property
    def _class_binomials(self) -> EffectiveBinomials:
        """The effective binomials of each slot."""
        design = self.design
        is_dependent = self._has_within_class_dependence
        return binomials.reduce_to_binomials(
            self.counts.outcomes,
            design.squared_outcomes,
            self.outcome_costs,
            self._prior_weights,
            compute_variance=design.compute_slot_variance if is_dependent else None,
            small_sample_factor=self.counts.group_segments.broadcast(self._small_sample_factor),
        )

    def _pool_outcomes(self, is_included: Array) -> tuple[Array, Array, Array | float]:
        """Return Σw, Σw² and prior weights over the included slots, each as (3, groups)."""
        segments = self.counts.group_segments
        outcomes = segments.sum(self.counts.outcomes * is_included)
        squared_outcomes = segments.sum(self.design.squared_outcomes * is_included)
        prior_weights = self.design.estimate_prior_weights(
            outcomes, squared_outcomes, np.arange(self.counts.group_count)
        )
        return outcomes, squared_outcomes, prior_weights

    def _compute_pooled_binomials(self, metric: MetricSpec) -> EffectiveBinomials:
        """Return each group's effective binomials for the binary or micro average."""
        counts = self.counts
        segments = counts.group_segments
        is_included = metric.get_included_slots(counts)
        if metric.average == "binary":
            return EffectiveBinomials(*segments.sum(np.array(self._class_binomials) * is_included))
        outcomes, squared_outcomes, prior_weights = self._pool_outcomes(is_included)
        outcome_costs = self.outcome_costs
        is_accuracy = np.zeros(1, bool)
        if counts.settings.single_label:
            # If every error is both an FP and an FN, every metric equals accuracy.
            cell_keys = counts.cells.keys
            unlabeled_cell_counts = counts.sum_by_group(cell_keys[0], cell_keys[1:].min(axis=0) < 0)
            is_accuracy = unlabeled_cell_counts + segments.sum(~is_included) == 0
            outcome_costs = np.where(is_accuracy, outcome_costs[RECALL], outcome_costs)

        def compute_variance(pooled_gradient: Array) -> Array:
            return self._compute_group_variance(segments.broadcast(pooled_gradient) * is_included)

        is_binomial = is_accuracy.all() and not self.design.has_units
        return binomials.reduce_to_binomials(
            outcomes,
            squared_outcomes,
            outcome_costs,
            prior_weights,
            compute_variance=None if is_binomial else compute_variance,
            small_sample_factor=self._small_sample_factor,
        )

    def _compute_group_variance(self, gradient: Array) -> Array:
        """Return each group's variance. For single-label data, the design effect is at least 1."""
        variance = self.design.compute_group_variance(gradient)
        if self.design.has_units and self.counts.settings.single_label:
            independent_variance = self.design.compute_independent_variance(gradient)
            return np.maximum(variance, independent_variance / self._small_sample_factor)
        return variance

    def _compute_normalized_weights(self, metric: MetricSpec) -> Array:
        """Return each slot's weight in the average, summing to 1 within a group."""
        counts = self.counts
        segments = counts.group_segments
        weights = metric.compute_class_weights(counts.outcomes, metric.get_included_slots(counts))
        return weights / (segments.broadcast(segments.sum(weights)) + EPSILON)

    def _make_average_interval(self, metric: MetricSpec, observed_only: bool) -> AverageInterval:
        """Build a macro or weighted interval. `observed_only` omits declared classes of no rows."""
        counts = self.counts
        design = self.design
        segments = counts.group_segments
        class_weights = self._compute_normalized_weights(metric)
        score_gradient, weight_gradient = self.compute_gradient(metric)
        uncorrelated_variance = segments.sum(design.compute_slot_variance(score_gradient))
        joint_variance = self._compute_group_variance(score_gradient)

        weight_variance = weight_bias = selection_bias = np.zeros(1)
        if metric.average == "weighted":
            total_variance = self._compute_group_variance(score_gradient + weight_gradient)
            weight_variance = np.maximum(total_variance - joint_variance, 0)
            # A class's support and F covary by the amount that its false positives lower F.
            pseudo_support = segments.broadcast(design.typical_weight) / 2
            support = counts.outcomes[0] + counts.outcomes[2] + pseudo_support
            weight_bias = -segments.sum(score_gradient[:, 1] * design.squared_outcomes[1] / support)
        elif counts.settings.single_label:
            selection_bias = segments.sum(class_weights * self._singleton_class_scores)

        if counts.settings.single_label:
            error_variance = ((score_gradient * self._prior_weights)[:, 1:] ** 2).sum(axis=1)
            prior_variance = PRIOR_PSEUDO_COUNT / 2 * segments.sum(class_weights * error_variance)
            uncorrelated_variance = uncorrelated_variance + prior_variance
            # An unobserved error would change two classes at once.
            joint_variance = joint_variance + 2 * prior_variance
        correction = 1 if self._has_within_class_dependence else self._small_sample_factor
        variance_ratio = correction * joint_variance / (uncorrelated_variance + EPSILON)

        if metric.average == "macro" and counts.group_count == 1 and not observed_only:
            observed_count = np.count_nonzero(class_weights)
            unobserved_count = np.count_nonzero(
                metric.get_included_slots(counts) & counts.is_declared & (class_weights == 0)
            )
            class_count = max(int(observed_count + unobserved_count), 1)
            class_weights = class_weights * observed_count / class_count
        return AverageInterval(
            class_binomials=self._class_binomials,
            class_weights=class_weights,
            group_segments=segments,
            correlation_factor=np.maximum(variance_ratio, 1),
            weight_variance=weight_variance,
            weight_bias=weight_bias,
            selection_bias=selection_bias,
        )

    @cached_property
    def _singleton_class_scores(self) -> Array:
        """The scores of undeclared classes with one TP, no FN and some FP, and 0 for the others.

        Only observed classes are averaged. A class observed once can be far rarer than that (as in
        Good-Turing estimation), and its false positives would then bring its score near 0.
        """
        counts = self.counts
        if self.design.is_weighted:
            tp, fp, fn = counts.sum_outcomes(counts.cells.row_counts)
        else:
            tp, fp, fn = counts.outcomes
        is_declared = counts.is_declared.take(counts.slot_labels) & (counts.group_count == 1)
        is_singleton = (tp == 1) & (fn == 0) & (fp > 0) & ~is_declared
        penalizes_fp = self.outcome_costs[:, 1] > 0
        return np.where(is_singleton & penalizes_fp, self.class_values[:JACCARD], 0)


def _clip_bounds(values: Array, bounds: Array, has_interval: Array) -> Array:
    """Widen `bounds` to contain `values` and clip them to [0, 1].

    The result is NaN where a value is NaN or `has_interval` is false.
    """
    values = np.where(has_interval, values[:JACCARD], np.nan)
    return np.array([np.minimum(bounds[0], values), np.maximum(bounds[1], values)]).clip(0, 1)
