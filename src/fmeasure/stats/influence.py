"""The influence function of a system's metric, which row-level tests are computed from."""

from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sum_by_index
from fmeasure.core.cross_products import sum_unit_outcomes
from fmeasure.core.sparse_counts import get_cell_columns
from fmeasure.core.types import Array
from fmeasure.stats.design import EPSILON, compute_cell_effects, flatten_gradient
from fmeasure.stats.estimates import Estimates, F
from fmeasure.tasks.base import Decisions, MatchResult

HASH_SEED = 0  # fixed, so that every system uses the same coefficients
HASH_COEFFICIENT_LIMIT = 1 << 20  # exclusive; sums of coefficients stay exact in float64


class Influence(NamedTuple):
    """The influence function of a score, per unit of sample weight."""

    row_effects: Array  # (rows,)
    outcome_hashes: Array  # (rows,): equal where two systems have the same outcomes
    squared_error_effect: Array  # (groups,): the squared change in the score from one more error


def compute_influence(matches: MatchResult, system_index: int, estimates: Estimates) -> Influence:
    """Return one system's influence. `estimates` must be that system's, grouped as the rows are."""
    counts = estimates.counts
    metric = estimates.metric
    decisions = matches.systems[system_index]
    row_groups, _ = matches.rows.get_group_codes()
    cell_slots = counts.get_slots(decisions.broadcast_rows(row_groups), decisions.cells)
    cell_columns = get_cell_columns(*cell_slots)

    def compute_row_effects(gradient: Array) -> Array:
        cell_effects = compute_cell_effects(flatten_gradient(gradient), cell_columns)
        return decisions.sum_by_row(cell_effects, matches.rows.row_count)

    rng = np.random.default_rng(HASH_SEED)
    hash_coefficients = rng.integers(1, HASH_COEFFICIENT_LIMIT, (3, len(counts.labels)))
    outcome_hashes = compute_row_effects(
        hash_coefficients.take(counts.slot_labels, axis=1) * metric.get_included_slots(counts) * 1.0
    )
    typical_weight = estimates.design.typical_weight
    if metric.average == "samples":
        row_mean = estimates.row_mean
        max_gradient = row_mean.part_segments.max(row_mean.row_gradient)
        row_effects = _compute_row_mean_effects(decisions, cell_slots, row_groups, estimates)
        return Influence(row_effects, outcome_hashes, (max_gradient * typical_weight) ** 2)
    score_gradient, weight_gradient = estimates.compute_gradient(metric)
    tp_gradient, fp_gradient, fn_gradient = score_gradient[F]
    # An error is both an FN and an FP only if all classes are scored.
    is_fn_and_fp = counts.settings.single_label and metric.average != "binary"
    error_effects = (tp_gradient - fn_gradient - fp_gradient) / (1 if is_fn_and_fp else 2)
    sum_slots = counts.group_segments.sum
    mean_square = sum_slots(error_effects * error_effects) / (
        sum_slots(error_effects > 0) + EPSILON
    )
    row_effects = compute_row_effects(score_gradient[F] + weight_gradient[F])
    return Influence(row_effects, outcome_hashes, mean_square * typical_weight**2)


def _compute_row_mean_effects(
    decisions: Decisions, cell_slots: Array, row_groups: Array, estimates: Estimates
) -> Array:
    """Return each row's influence on the samples average of F."""
    row_mean = estimates.row_mean
    row_count = len(row_groups)
    if row_mean.is_per_label:
        assert decisions.row_indices is not None
        assert decisions.multiplicities is not None
        (row_indices, slots), outcomes = sum_unit_outcomes(
            decisions.row_indices, cell_slots[0], cell_slots[1], decisions.multiplicities
        )
        effects = sum_by_index(row_indices, row_mean.compute_effects(slots, outcomes)[F], row_count)
    else:
        effects = row_mean.compute_effects(row_groups, decisions.sum_row_outcomes(row_count))[F]
    return effects + row_mean.empty_row_effect[F].take(row_groups)
