"""Count TP, FP and FN for the drop-in functions, which need no confusion matrix or intervals."""

from collections.abc import Collection, Sequence, Set
from typing import NamedTuple

import numpy as np

from fmeasure.core.arrays import find_used_codes
from fmeasure.core.errors import InputError
from fmeasure.core.labels import Label, index_labels, validate_declared_labels
from fmeasure.core.sparse_counts import get_weights, sum_cell_outcomes
from fmeasure.core.types import Array, Data
from fmeasure.inputs.canonical import Matrix, ObjectRows, describe_shape
from fmeasure.inputs.containers import convert_inputs, to_canonical
from fmeasure.inputs.inference.alignment import validate_index_order
from fmeasure.inputs.row_metadata import RowMetadata
from fmeasure.tasks import multiclass, multilabel
from fmeasure.tasks.base import Margins, Task, TaskInput
from fmeasure.tasks.dispatch import prepare_task_input

INPUT_NAMES = ("y_true", "y_pred")
INTEGER_DTYPES = frozenset(map(np.dtype, np.typecodes["AllInteger"]))  # in native byte order
NUMERIC_DTYPES = INTEGER_DTYPES | frozenset(map(np.dtype, (bool, np.float32, np.float64)))
MISSING_VALUE_REMEDY = (
    "Remove such rows, or call fmeasure.evaluate with missing='wrong' or missing='drop'."
)


class Outcomes(NamedTuple):
    """TP, FP and FN by label, and optionally by row."""

    labels: Sequence[Label]
    by_label: Array  # (3, labels)
    row_count: int
    sample_weight: Array | None = None
    is_multilabel: bool = False
    by_row: Array | None = None  # (3, rows), unweighted
    has_all_labels: bool = True  # whether `labels` includes every label in the data

    @property
    def support(self) -> Array:
        """TP + FN of each label."""
        return self.by_label[0] + self.by_label[2]

    @property
    def total_weight(self) -> float:
        """The sum of the sample weights, or the row count if there are none."""
        return self.row_count if self.sample_weight is None else self.sample_weight.sum(dtype=float)

    def select_labels(self, labels: Sequence[Label]) -> Outcomes:
        """Return the outcomes of `labels`, in order, with zeros for a label that never occurs."""
        label_indices = index_labels(self.labels)
        columns = [label_indices.get(label, -1) for label in labels]  # -1 selects the zero column
        padded = np.concatenate([self.by_label, np.zeros((3, 1), self.by_label.dtype)], axis=1)
        has_all_labels = len(columns) - columns.count(-1) == len(label_indices)
        return self._replace(
            labels=labels, by_label=padded[:, columns], has_all_labels=has_all_labels
        )


def are_plain_arrays(y_true: Data, y_pred: Data, dtypes: Collection[object], ndim: int = 1) -> bool:
    """Check for the most common input, which needs no conversion: two ndarrays of one shape."""
    return (
        type(y_true) is type(y_pred) is np.ndarray
        and y_true.dtype in dtypes
        and y_pred.dtype in dtypes
        and y_true.shape == y_pred.shape
        and y_true.ndim == ndim
        and y_true.size > 0
    )


def read_inputs(y_true: Data, y_pred: Data, sample_weight: Data) -> tuple[Task, TaskInput]:
    """Validate the inputs, and infer their task.

    Accept only label sets and scikit-learn's formats: labels, not scores, with no missing values.
    """
    if sample_weight is None:
        if are_plain_arrays(y_true, y_pred, INTEGER_DTYPES):
            rows = RowMetadata(len(y_true))
            return multiclass.TASK, TaskInput(INPUT_NAMES, (y_true, y_pred), rows, {})
        if are_plain_arrays(y_true, y_pred, INTEGER_DTYPES, ndim=2) and y_true.shape[1] > 1:
            matrices = Matrix(y_true), Matrix(y_pred)
            return multilabel.TASK, TaskInput(INPUT_NAMES, matrices, RowMetadata(len(y_true)), {})
    validate_index_order({"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight})
    truth, predictions = convert_inputs({"y_true": y_true, "y_pred": y_pred}, to_canonical)
    if any(
        isinstance(truth, container) != isinstance(predictions, container)
        for container in (Matrix, ObjectRows)
    ):
        raise InputError(
            f"y_true has {describe_shape(truth)} but y_pred has {describe_shape(predictions)}. "
            "Pass both in the same format; argmax(axis=1) converts class scores or one-hot rows "
            "to labels.",
            code="shape_mismatch",
        )
    for values in (truth, predictions):
        if isinstance(values, ObjectRows) and not all(isinstance(row, Set) for row in values.rows):
            raise InputError(
                "The rows of y_true or y_pred are lists of labels. Convert each row to a set, or "
                "use fmeasure.seqeval for tag sequences.",
                code="shape_mismatch",
            )
    task = multilabel.TASK if isinstance(truth, (Matrix, ObjectRows)) else multiclass.TASK
    inputs = prepare_task_input(
        {"y_true": truth, "y_pred": predictions}, task, {"sample_weight": sample_weight}
    )
    weights = inputs.rows.weight
    # Testing the first weight usually avoids a pass over all of them.
    if not inputs.rows.row_count or (weights is not None and not (weights[0] or weights.any())):
        raise InputError(
            "There is nothing to score: y_true is empty, or every sample weight is 0.",
            code="empty_input",
        )
    return task, inputs._replace(missing_remedy=MISSING_VALUE_REMEDY)


def count_outcomes(
    y_true: Data, y_pred: Data, labels: Data, sample_weight: Data, by_row: bool | None = False
) -> Outcomes:
    """Count the outcomes of `labels`, or of all labels if it is None.

    `by_row=True` also counts each row's outcomes, and requires multilabel data. `by_row=None`
    counts them only if the data is multilabel.
    """
    task, inputs = read_inputs(y_true, y_pred, sample_weight)
    is_multilabel = task is multilabel.TASK
    if by_row and not is_multilabel:
        raise InputError(
            "Per-sample scores require multilabel data, but y_true has one label per row. "
            "Use average='micro', 'macro' or 'weighted'.",
            code="inapplicable_option",
        )
    if is_multilabel and labels is not None:
        inputs = inputs._replace(options={**inputs.options, "labels": labels})
    counted_labels, label_outcomes, row_outcomes = _count_margins(
        task, inputs, by_row=is_multilabel and by_row is not False
    )
    rows = inputs.rows
    outcomes = Outcomes(
        counted_labels, label_outcomes, rows.row_count, rows.weight, is_multilabel, row_outcomes
    )
    if labels is None or is_multilabel:
        return outcomes
    return outcomes.select_labels(validate_declared_labels(labels, counted_labels))


def _count_margins(task: Task, inputs: TaskInput, by_row: bool) -> Margins:
    """Use the task's fast path if it accepts these inputs, and otherwise sum its decisions."""
    if task.count_margins and (margins := task.count_margins(inputs, by_row)):
        return margins
    matches = task.match(inputs._replace(merge_duplicates=not by_row))
    decisions = matches.systems[0]
    labels = matches.labels
    cells = decisions.cells
    weights = decisions.broadcast_rows(get_weights(matches.rows.get_moments()))
    label_outcomes = sum_cell_outcomes(cells[0], cells[1], weights, len(labels))
    used_codes = find_used_codes(cells)
    if not matches.declared_labels and len(used_codes) < len(labels):
        labels = tuple(labels[code] for code in used_codes.tolist())
        label_outcomes = label_outcomes.take(used_codes, axis=1)
    row_outcomes = decisions.sum_row_outcomes(matches.rows.row_count) if by_row else None
    return Margins(labels, label_outcomes, row_outcomes)
