"""The mean of per-row scores and its confidence interval. For masks, it is computed per class."""

from functools import cached_property, partial

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import Segments, sum_by_index
from fmeasure.core.grouped_counts import factorize_group_keys
from fmeasure.core.sparse_counts import NO_LABEL_CODE, SparseCounts, concatenate_counts, get_weights
from fmeasure.core.types import Array
from fmeasure.stats import student
from fmeasure.stats.binomials import BOUND_SIGNS
from fmeasure.stats.design import EPSILON, SamplingDesign
from fmeasure.stats.metric_spec import MetricSpec

# The rows of `GroupedCounts.profiles.keys`.
GROUP_KEY, UNIT_KEY, SLOT_KEY = range(3)
OUTCOME_KEYS = slice(3, None)  # TP, FP and FN


class RowMean:
    """The samples average of `metric_function`, which returns scores on a leading metrics axis.

    Rows are averaged within each part, which is a group or, for masks, a slot. `part_means` has
    shape (metrics, parts), `share` is each part's weight in its group, and `value` has shape
    (metrics, groups).
    """

    def __init__(
        self, design: SamplingDesign, metric: MetricSpec, metric_function: metrics.MetricFunction
    ) -> None:
        counts = self.counts = design.counts
        profiles = counts.profiles
        assert profiles is not None
        self.design = design
        self.metric_function = metric_function
        self.is_per_label = metric.task.has_row_mean_per_label
        self.empty_score = None if metric.empty == "skip" else float(metric.empty)
        is_row_total = profiles.keys[SLOT_KEY] == NO_LABEL_CODE
        self.row_profiles = profiles.filter(is_row_total)
        has_outcomes = profiles.keys[OUTCOME_KEYS].any(axis=0)
        self.entries = profiles.filter((is_row_total != self.is_per_label) & has_outcomes)
        self.entry_parts = self.entries.keys[SLOT_KEY if self.is_per_label else GROUP_KEY]
        part_groups = counts.slot_groups if self.is_per_label else np.arange(counts.group_count)
        segments = self.part_segments = Segments(part_groups, counts.group_count)
        part_count = len(part_groups)

        nonempty_moments = sum_by_index(self.entry_parts, self.entries.moments, part_count)
        if self.empty_score is None:
            self.moments = nonempty_moments
        else:
            self.moments = counts.total_moments.take(part_groups, axis=1)
        part_weights = get_weights(self.moments)
        nonempty_weights = get_weights(nonempty_moments)
        score_sums = sum_by_index(
            self.entry_parts,
            self._compute_scores(self.entries.keys[OUTCOME_KEYS]) * self.entries.weights,
            part_count,
        )
        score_sums += (self.empty_score or 0) * (part_weights - nonempty_weights)
        self.part_means = metrics.divide_or_nan(score_sums, part_weights + 0.0)
        is_included = part_weights > 0
        if self.is_per_label:
            is_included &= metric.get_included_slots(counts) & (
                metric.is_single_class | (nonempty_weights > 0)
            )
        self.part_weights = is_included / (segments.broadcast(segments.sum(is_included)) + EPSILON)
        self._filled_means = metrics.fill_nan(self.part_means, 0.0)
        self.value = np.minimum(
            metrics.compute_weighted_mean(self._filled_means, is_included, segments.sum), 1
        )

    @cached_property
    def row_gradient(self) -> Array:
        """The derivative of the mean with respect to one row's score, for each part."""
        return self.part_weights / (get_weights(self.moments) + EPSILON)

    def compute_effects(self, part_indices: Array, outcomes: Array) -> Array:
        """Return the influence of `outcomes` (3, n) relative to empty rows, as (metrics, n)."""
        reference_scores: Array | float
        if self.empty_score is None:
            reference_scores = self._filled_means.take(part_indices, axis=-1)
        else:
            reference_scores = self.empty_score
        return (
            (self._compute_scores(outcomes) - reference_scores)
            * self.row_gradient.take(part_indices)
            * outcomes.any(axis=0)
        )

    @cached_property
    def empty_row_effect(self) -> Array:
        """The influence of a row with no TP, FP or FN, of shape (metrics, groups)."""
        if self.empty_score is None:
            return np.zeros_like(self.value)
        return self.part_segments.sum((self.empty_score - self._filled_means) * self.row_gradient)

    def compute_bounds(self, z: float, factor: float = 1.0) -> Array:
        """Return bounds of shape (2, metrics, groups) for `factor` times the sample size.

        As in Wilson's interval, the variance is evaluated at the bound. Its derivative with respect
        to the mean is the third moment divided by the second. The bounds also allow for the largest
        fraction of rows scoring 0, or 1, that a sample of this size can fail to contain.
        """
        variance, third_moment, effective_unit_counts = self._sampling_moments
        degrees_of_freedom = student.compute_degrees_of_freedom(effective_unit_counts * factor)
        t_squared = student.convert_z_to_t(z, degrees_of_freedom) ** 2
        variance_derivative = third_moment / (variance + EPSILON) / factor
        variance = variance * (degrees_of_freedom + 1) / degrees_of_freedom / factor
        skew_shift = BOUND_SIGNS * t_squared * variance_derivative / 2
        half_widths = skew_shift + np.sqrt(skew_shift * skew_shift + t_squared * variance)
        effective_sizes = factor * get_weights(self.moments) ** 2 / (self.moments[-1] + EPSILON)
        max_shifts = np.array([self._filled_means, 1 - self._filled_means]) * self.part_weights
        min_half_widths = self.part_segments.max(max_shifts * z * z / (effective_sizes + z * z))
        bounds = self.value + BOUND_SIGNS * np.maximum(half_widths, min_half_widths)
        return np.where(effective_unit_counts * factor > 1, bounds, np.nan)

    def _compute_scores(self, outcomes: Array) -> Array:
        """Apply `metric_function` to TP, FP and FN, with 0 for an undefined score."""
        return metrics.fill_nan(self.metric_function(*outcomes), 0.0)

    @cached_property
    def _sampling_moments(self) -> tuple[Array, Array, Array]:
        """The second and third central moments of the mean, and the effective number of units."""
        row_profiles = self.row_profiles
        row_entry_count = row_profiles.entry_count
        profiles = concatenate_counts([row_profiles, self.entries])
        effects = np.hstack(
            [
                self.empty_row_effect.take(row_profiles.keys[GROUP_KEY], axis=-1),
                self.compute_effects(self.entry_parts, self.entries.keys[OUTCOME_KEYS]),
            ]
        )
        unit_indices, unit_groups = factorize_group_keys(
            profiles.keys[GROUP_KEY], self._get_unit_keys(profiles)
        )
        unit_count = len(unit_groups)
        moments = sum_by_index(unit_indices[:row_entry_count], row_profiles.moments, unit_count)
        weights = get_weights(moments) + EPSILON
        squared_weights = moments[-1] * 1.0
        # The influence of one row of each unit.
        mean_effects = sum_by_index(unit_indices, effects * profiles.weights, unit_count) / weights
        if self.counts.settings.has_clusters:
            cluster_counts = self._count_clusters(profiles, unit_indices, moments, unit_groups)
            squared_weights = weights * weights / cluster_counts
        unit_gradient = sum_by_index(
            unit_indices[row_entry_count:], self.row_gradient.take(self.entry_parts), unit_count
        )
        is_scored = (unit_gradient > 0) | (self.empty_score is not None)
        sum_units = partial(self.counts.sum_by_group, unit_groups)
        unit_variances = mean_effects**2 * squared_weights
        third_moment = sum_units(unit_variances * (mean_effects * squared_weights / weights))
        effective_unit_counts = sum_units(weights * is_scored) ** 2 / (
            sum_units(squared_weights * is_scored) + EPSILON
        )
        return sum_units(unit_variances), third_moment, effective_unit_counts

    def _get_unit_keys(self, profiles: SparseCounts) -> Array:
        """Return each profile's unit key. Rows without one share a key if their outcomes match."""
        unit_keys = profiles.keys[UNIT_KEY]
        if self.is_per_label:
            return unit_keys
        row_entry_count = self.row_profiles.entry_count
        nonempty_indices = np.flatnonzero(self.row_profiles.keys[OUTCOME_KEYS].any(axis=0))
        profile_indices = np.append(np.arange(row_entry_count), nonempty_indices)
        return np.where(unit_keys == NO_LABEL_CODE, profile_indices, unit_keys + row_entry_count)

    def _count_clusters(
        self, profiles: SparseCounts, unit_indices: Array, unit_moments: Array, unit_groups: Array
    ) -> Array:
        """Return the number of clusters in each unit, which is 1 if the unit has a cluster key.

        Counts saved in format 1 have no cluster keys, so each row is weighted as a whole cluster.
        """
        lacks_key = profiles.keys[UNIT_KEY] == NO_LABEL_CODE
        is_merged = np.bincount(unit_indices, lacks_key, len(unit_groups)) > 0
        clusters_per_row = self.design.unit_counts / np.maximum(self.counts.total_moments[0], 1)
        return np.where(is_merged, unit_moments[0] * clusters_per_row.take(unit_groups), 1)
