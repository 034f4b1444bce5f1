"""Retrieved against relevant documents, with a set of each per query."""

import numpy as np

from fmeasure.inputs.canonical import to_row_list
from fmeasure.inputs.containers import to_object_rows
from fmeasure.tasks import multilabel
from fmeasure.tasks.base import (
    MatchResult,
    Task,
    TaskInput,
    apply_missing_policy_to_rows,
    make_settings,
)
from fmeasure.tasks.overlaps import make_overlap_decisions

LABELS = ("relevant",)  # a document's identity matters only within its query


def match_documents(task_input: TaskInput) -> MatchResult:
    """Count the overlap of the two sets in each row. None is a query that a system lacks."""
    relevant, *runs = inputs = [to_row_list(values) for values in task_input.values]
    is_missing = np.array([[documents is None for documents in rows] for rows in inputs])
    rows, is_included, system_counters = apply_missing_policy_to_rows(task_input, is_missing)
    row_indices = np.arange(rows.row_count)
    systems = []
    for run, counters in zip(runs, system_counters, strict=True):
        sizes = np.array(list(map(_count_overlap, relevant, run, strict=True))).T
        systems.append(make_overlap_decisions(row_indices, 0, sizes, is_included, counters))
    settings = make_settings(multilabel.TASK.name, task_input, has_true_negatives=False)
    return MatchResult(settings, LABELS, rows, systems, LABELS)


def _count_overlap(relevant: set[str], retrieved: set[str] | None) -> tuple[int, int, int]:
    """Return the numbers of matched, retrieved and relevant documents."""
    retrieved = retrieved or set()
    return len(retrieved & relevant), len(retrieved), len(relevant)


TASK = Task("retrieval", match_documents, to_object_rows, frozenset({"empty"}))
