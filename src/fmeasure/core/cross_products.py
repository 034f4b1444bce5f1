"""Sums of outcome products over independent units, from which intervals estimate covariances.

A unit, such as a multilabel row or a sentence, has a count of each outcome (TP, FP, FN) for each
label. Sums of products of these counts are additive across batches, and their size does not
depend on the row count.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import sum_by_index
from fmeasure.core.sparse_counts import SparseCounts, concatenate_counts, get_cell_outcomes
from fmeasure.core.types import Array

MAX_FULL_MATRIX_LABELS = 40  # With more labels, the full matrix would be larger than the counts.
UNIT_BLOCK_SIZE = 1 << 12  # Units per matrix multiplication, so that a block stays in cache.
MAX_EXACT_FLOAT32_INTEGER = 1 << 24


class CrossProducts(NamedTuple):
    """Float64 sums of products of outcome counts over `unit_count` units."""

    unit_count: int
    within_label: Array  # (labels, 3, 3): each label's outcomes times the same label's outcomes
    with_totals: Array  # (labels, 3, 3): each label's outcomes times the unit's total outcomes
    full_matrix: Array | None  # (3 * labels, 3 * labels), or None above MAX_FULL_MATRIX_LABELS

    @classmethod
    def from_unit_outcomes(
        cls, unit_outcomes: SparseCounts, multipliers: Array, unit_count: int, label_count: int
    ) -> CrossProducts:
        """Compute from `sum_unit_outcomes`, scaling the products of unit u by `multipliers[u]`."""
        (unit_indices, label_codes), outcomes = unit_outcomes
        if label_count <= MAX_FULL_MATRIX_LABELS:
            full_matrix = _compute_full_matrix(unit_outcomes, multipliers, label_count)
            return cls.from_full_matrix(unit_count, full_matrix)
        unit_totals = sum_by_index(unit_indices, outcomes, len(multipliers))
        within_label, with_totals = np.empty((2, label_count, 3, 3))
        for i, outcome_counts in enumerate(outcomes):
            nonzero = np.flatnonzero(outcome_counts > 0)  # Most entries have one type of outcome.
            entry_units = unit_indices.take(nonzero)
            entry_labels = label_codes.take(nonzero)
            weighted = outcome_counts.take(nonzero) * multipliers.take(entry_units).astype(float)
            for sums, factors in (
                (within_label, outcomes.take(nonzero, axis=1)),
                (with_totals, unit_totals.take(entry_units, axis=1)),
            ):
                sums[:, i] = sum_by_index(entry_labels, weighted * factors, label_count).T
        return cls(unit_count, within_label, with_totals, None)

    @classmethod
    def from_full_matrix(cls, unit_count: int, full_matrix: Array) -> CrossProducts:
        """Derive the per-label sums from `full_matrix` of shape `(3 * labels, 3 * labels)`."""
        label_count = len(full_matrix) // 3
        blocks = full_matrix.reshape(label_count, 3, label_count, 3)
        return cls(unit_count, np.einsum("kikj->kij", blocks), blocks.sum(axis=2), full_matrix)

    @classmethod
    def merge(cls, parts: Sequence[tuple[CrossProducts, Array]], label_count: int) -> CrossProducts:
        """Sum `parts`, each paired with the new codes of its labels (negative if unused)."""
        within_label, with_totals = np.zeros((2, label_count, 3, 3))
        has_full_matrix = label_count <= MAX_FULL_MATRIX_LABELS and all(
            part.full_matrix is not None for part, _ in parts
        )
        full_matrix = np.zeros((3 * label_count, 3 * label_count)) if has_full_matrix else None
        for part, label_codes in parts:
            old_codes = (label_codes >= 0).nonzero()[0]
            new_codes = label_codes[old_codes]
            within_label[new_codes] += part.within_label[old_codes]
            with_totals[new_codes] += part.with_totals[old_codes]
            if full_matrix is not None and part.full_matrix is not None:
                old_columns = get_outcome_columns(old_codes)
                new_columns = get_outcome_columns(new_codes)
                products = part.full_matrix[old_columns[:, None], old_columns]
                full_matrix[new_columns[:, None], new_columns] += products
        unit_count = sum(part.unit_count for part, _ in parts)
        return cls(unit_count, within_label, with_totals, full_matrix)


def get_outcome_columns(label_codes: Array) -> Array:
    """Return the TP, FP and FN columns (3k, 3k + 1, 3k + 2) of each label code k, flattened."""
    return (3 * label_codes[:, None] + np.arange(3)).ravel()


def sum_unit_outcomes(
    unit_indices: Array, true_codes: Array, predicted_codes: Array, weights: Array
) -> SparseCounts:
    """Sum decisions into entries keyed by (unit, label), with TP, FP and FN as the moments."""
    outcome_mask = get_cell_outcomes(true_codes, predicted_codes)
    label_codes = np.maximum(true_codes, predicted_codes)
    # A confusion is an FN of one label and an FP of another, so the FP gets a separate entry.
    confusions = np.flatnonzero(outcome_mask[1] & outcome_mask[2] & (predicted_codes >= 0))
    outcome_mask[1, confusions] = False
    label_codes[confusions] = true_codes[confusions]
    parts = [SparseCounts(np.array([unit_indices, label_codes]), outcome_mask * weights)]
    if len(confusions):
        fp_keys = np.array([unit_indices.take(confusions), predicted_codes.take(confusions)])
        fp_outcomes = np.outer([0, 1, 0], weights.take(confusions))
        parts.append(SparseCounts(fp_keys, fp_outcomes))
    return concatenate_counts(parts).compact()


def _compute_full_matrix(
    unit_outcomes: SparseCounts, multipliers: Array, label_count: int
) -> Array:
    """Return the sums of products of all outcome columns, with shape `(3 * labels,) * 2`."""
    (unit_indices, label_codes), outcomes = unit_outcomes
    full_matrix = np.zeros((3 * label_count, 3 * label_count))
    is_unweighted = (multipliers == 1).all()
    is_exact_in_float32 = (
        is_unweighted
        and UNIT_BLOCK_SIZE * int(outcomes.max(initial=0)) ** 2 <= MAX_EXACT_FLOAT32_INTEGER
    )
    dtype = np.float32 if is_exact_in_float32 else np.float64
    for start in range(0, len(multipliers), UNIT_BLOCK_SIZE):
        stop = start + UNIT_BLOCK_SIZE
        entries = slice(*np.searchsorted(unit_indices, [start, stop]))
        block_multipliers = multipliers[start:stop]
        block = np.zeros((len(block_multipliers), 3 * label_count), dtype)
        flat_indices = 3 * ((unit_indices[entries] - start) * label_count + label_codes[entries])
        for i, outcome_counts in enumerate(outcomes):
            block.reshape(-1)[flat_indices + i] = outcome_counts[entries]
        full_matrix += block.T @ (block if is_unweighted else block * block_multipliers[:, None])
    return full_matrix
