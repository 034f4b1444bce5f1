"""The sampling design: which decisions are independent, and their weights.

The delta method linearizes a score by its gradient with respect to each class's TP, FP and FN. The
variance is then the sum over independent units of (gradient · unit outcomes)². A unit is a row, a
sentence or a cluster. Gradients have shape (..., 3, slots).
"""

from functools import cached_property

import numpy as np

from fmeasure.core import metrics
from fmeasure.core.arrays import sum_by_index
from fmeasure.core.grouped_counts import GroupedCounts
from fmeasure.core.sparse_counts import get_cell_columns, get_weights
from fmeasure.core.types import Array
from fmeasure.kernels.threads import MIN_PARTITION_SIZE, iterate_chunks
from fmeasure.stats import student

EPSILON = 1e-300  # added to a denominator so that 0/0 is 0
TN_TOLERANCE = 1e-9  # a smaller fraction of the total weight is rounding error, not true negatives


class SamplingDesign:
    """Delta-method variances and effective sample sizes of `counts`."""

    def __init__(self, counts: GroupedCounts) -> None:
        self.counts = counts
        self.is_weighted = len(counts.total_moments) > 1
        self.has_units = counts.has_units

    @cached_property
    def squared_outcomes(self) -> Array:
        """Σw² of TP, FP and FN, as (3, slots): their variances under independent decisions."""
        if not self.is_weighted:
            return self.counts.outcomes
        return self.counts.sum_outcomes(self.counts.cells.squared_weights)

    @cached_property
    def typical_weight(self) -> Array:
        """Σw²/Σw of each group: the size-biased mean of the sample weights."""
        moments = self.counts.total_moments
        mean_weight = metrics.divide_or_nan(moments[-1] * 1.0, get_weights(moments))
        return metrics.fill_nan(mean_weight, 1.0) + EPSILON

    def estimate_prior_weights(
        self, outcomes: Array, squared_outcomes: Array, group_indices: Array
    ) -> Array | float:
        """Return the sample weight of an unobserved TP, FP and FN, in the shape of `outcomes`.

        Weights often depend on the truth or on the prediction, as in an audit of flagged rows. An
        FN has the truth of a TP and the prediction of a TN, and the weight of the FPs shows which
        of the two applies. Without that evidence, use the larger weight. Unweighted counts give 1.
        """
        if not self.is_weighted:
            return 1.0
        typical_weight = self.typical_weight.take(group_indices)
        _, total_weight, total_squares = self.counts.total_moments.take(group_indices, axis=1)
        tp_weight, fp_weight, fn_weight = metrics.divide_or_nan(squared_outcomes, outcomes)
        tp_weight = np.where(
            tp_weight > 0, tp_weight, np.where(fn_weight > 0, fn_weight, typical_weight)
        )
        tn = total_weight - outcomes.sum(axis=0)
        tn_squares = total_squares - squared_outcomes.sum(axis=0)
        has_tn = (tn > TN_TOLERANCE * total_weight) & (tn_squares > TN_TOLERANCE * total_squares)
        tn_weight = np.where(has_tn, tn_squares / np.where(has_tn, tn, 1), typical_weight)
        min_weight = np.minimum(tp_weight, tn_weight)
        max_weight = np.maximum(tp_weight, tn_weight)

        def estimate_error_weight(observed_weight: Array, opposite_weight: Array) -> Array:
            has_opposite = opposite_weight > 0
            ratio = tn_weight / np.where(has_opposite, opposite_weight, 1)
            implied_weight = np.clip(tp_weight * ratio, min_weight, max_weight)
            fallback_weight = np.where(observed_weight > 0, observed_weight, max_weight)
            return np.where(has_opposite, implied_weight, fallback_weight)

        prior_fp_weight = estimate_error_weight(fp_weight, opposite_weight=fn_weight)
        prior_fn_weight = estimate_error_weight(fn_weight, opposite_weight=fp_weight)
        return np.array([tp_weight, prior_fp_weight, prior_fn_weight])

    @cached_property
    def unit_counts(self) -> Array:
        """The number of independent units in each group."""
        counts = self.counts
        if not self.has_units:
            return counts.total_moments[0]
        if counts.units is None:
            unit_counts = np.zeros(counts.group_count)
        else:
            unit_counts = counts.units.unit_counts * 1.0
        for group_index, _, products in counts.cross_products:
            unit_counts[group_index] += products.unit_count
        return unit_counts

    @cached_property
    def effective_unit_counts(self) -> Array:
        """Kish's effective sample size (Σm)²/Σm² over unit sizes m, near 1 if a unit dominates."""
        counts = self.counts
        fp_size = 0.0 if counts.settings.single_label else 1.0  # a single-label FP is also an FN
        size_gradient = np.array([[1.0], [fp_size], [1.0]]) + 0 * counts.outcomes
        size_sum = counts.group_segments.sum((size_gradient * counts.outcomes).sum(axis=0))
        squared_size_sum = self.compute_group_variance(size_gradient) + EPSILON
        return np.minimum(size_sum * size_sum / squared_size_sum, self.unit_counts)

    def compute_small_sample_factor(self, z: float) -> Array:
        """Return each group's variance inflation for few units: Bessel's correction × (t/z)²."""
        if not self.has_units:
            return np.ones(self.counts.group_count)
        degrees_of_freedom = student.compute_degrees_of_freedom(self.effective_unit_counts)
        t = student.convert_z_to_t(z, degrees_of_freedom)
        return (t / z) ** 2 * (degrees_of_freedom + 1) / degrees_of_freedom

    def compute_slot_variance(self, gradient: Array) -> Array:
        """Return the marginal variance of each slot's term, as (..., slots)."""
        counts = self.counts
        if not self.has_units:
            return (gradient * gradient * self.squared_outcomes).sum(axis=-2)
        variance = np.zeros(gradient[..., 0, :].shape)
        if units := counts.units:
            variance += sum_by_index(
                units.entry_slots,
                self._compute_entry_effects(gradient) ** 2,
                len(counts.slot_labels),
            )
        if counts.cross_products:
            variance += np.einsum(
                "...ik,kij,...jk->...k", gradient, counts.within_label_products, gradient
            )
        return np.maximum(variance, 0)

    def compute_group_variance(self, gradient: Array) -> Array:
        """Return the variance of the sum over each group's slots, as (..., groups)."""
        counts = self.counts
        if not self.has_units:
            return self.compute_independent_variance(gradient)
        variance = np.zeros((*gradient.shape[:-2], counts.group_count))
        if units := counts.units:
            unit_effects = sum_by_index(
                units.entry_units, self._compute_entry_effects(gradient), len(units.unit_groups)
            )
            variance += counts.sum_by_group(units.unit_groups, unit_effects * unit_effects)
        if counts.cross_products:
            left_columns, right_columns, product_sums = counts.product_entries
            flat_gradient = flatten_gradient(gradient)
            covariances = (
                flat_gradient.take(left_columns, axis=-1)
                * flat_gradient.take(right_columns, axis=-1)
                * product_sums
            )
            variance += counts.sum_by_group(counts.slot_groups.take(left_columns // 3), covariances)
        return np.maximum(variance, 0)

    def compute_independent_variance(self, gradient: Array) -> Array:
        """Return the variance under independent decisions, as (..., groups)."""
        cells = self.counts.cells
        variance = np.zeros((*gradient.shape[:-2], self.counts.group_count))
        flat_gradient = flatten_gradient(gradient)
        # There can be millions of cells, so chunks bound the size of the temporaries.
        for chunk in iterate_chunks(slice(cells.entry_count), MIN_PARTITION_SIZE):
            group_indices, true_slots, pred_slots = cells.keys[:, chunk]
            effects = compute_cell_effects(flat_gradient, get_cell_columns(true_slots, pred_slots))
            variance += self.counts.sum_by_group(
                group_indices, effects * effects * cells.squared_weights[chunk]
            )
        return variance

    def _compute_entry_effects(self, gradient: Array) -> Array:
        """Return gradient · outcomes for each (unit, slot) entry, as (..., entries)."""
        units = self.counts.units
        assert units is not None
        return (
            gradient[..., 0, :].take(units.entry_slots, axis=-1) * units.outcomes[0]
            + gradient[..., 1, :].take(units.entry_slots, axis=-1) * units.outcomes[1]
            + gradient[..., 2, :].take(units.entry_slots, axis=-1) * units.outcomes[2]
        )


def flatten_gradient(gradient: Array) -> Array:
    """Flatten `gradient` to (..., 3 * slots + 3), indexed as in `get_cell_columns`.

    The three trailing zeros are for the negative indices, which mean no outcome.
    """
    padded_gradient = np.zeros((*gradient.shape[:-2], gradient.shape[-1] + 1, 3))
    padded_gradient[..., :-1, :] = gradient.swapaxes(-1, -2)
    return padded_gradient.reshape(*gradient.shape[:-2], -1)


def compute_cell_effects(flat_gradient: Array, cell_columns: tuple[Array, Array]) -> Array:
    """Return the first-order change in the score per decision in each cell, as (..., cells)."""
    true_columns, pred_columns = cell_columns
    return flat_gradient.take(true_columns, axis=-1) + flat_gradient.take(pred_columns, axis=-1)
