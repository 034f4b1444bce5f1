"""Decisions for tasks that reduce each row to (matched, predicted, true) counts."""

from collections.abc import Mapping

import numpy as np

from fmeasure.core.sparse_counts import NO_LABEL_CODE, compute_outcomes_from_sizes
from fmeasure.core.types import Array
from fmeasure.tasks.base import Decisions

# Indices into the (TP, FP, FN) axis.
FP_INDEX = 1
FN_INDEX = 2


def make_overlap_decisions(
    row_indices: Array,
    label_codes: Array | int,
    overlap_counts: Array,
    is_included: Array,
    counters: Mapping[str, Array],
) -> Decisions:
    """Convert (matched, predicted, true) counts of shape `(3, entries)` to decisions.

    `row_indices` and `label_codes` have a value per entry, and `is_included` a boolean per row.
    """
    outcome_counts = compute_outcomes_from_sizes(*overlap_counts).astype(np.int64)
    outcome_counts *= is_included.take(row_indices)
    outcomes, entry_indices = outcome_counts.nonzero()
    label_codes = np.broadcast_to(label_codes, len(row_indices)).take(entry_indices)
    true_codes = np.where(outcomes == FP_INDEX, NO_LABEL_CODE, label_codes)
    predicted_codes = np.where(outcomes == FN_INDEX, NO_LABEL_CODE, label_codes)
    return Decisions(
        np.array([true_codes, predicted_codes]),
        row_indices=row_indices.take(entry_indices),
        multiplicities=outcome_counts[outcomes, entry_indices],
        counters=counters,
    )
