"""The functions that make Counts from data in memory."""

from collections.abc import Callable, Hashable, Sequence
from functools import wraps
from typing import Any, Literal, overload

from numpy.typing import ArrayLike

from fmeasure.api.interpretation import count_inputs, interpret_inputs
from fmeasure.api.parameters import (
    Alignment,
    ClassNames,
    MaskLayout,
    Matcher,
    MatchRule,
    MissingPolicy,
    MissingTruthPolicy,
    RepairRule,
    RowData,
    TaskName,
    Thresholds,
    document_parameters,
)
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError, make_inapplicable_error
from fmeasure.core.formatting import format_value
from fmeasure.core.labels import Label
from fmeasure.core.validation import validate_choice
from fmeasure.inputs import frames
from fmeasure.inputs.containers import to_object_rows
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.results.report import EmptyScore, LabelsInput
from fmeasure.tasks import multiclass, multilabel, spans
from fmeasure.tasks.aggregation import GroupSplitter, aggregate_counts
from fmeasure.tasks.base import MatchResult
from fmeasure.tasks.tokenization import Tokenizer

# A rectangular list of lists is a set per row here, and never a matrix.
SET_TASK = multilabel.TASK._replace(convert=to_object_rows)


def _add_small_batch_fast_path[**P](function: Callable[P, Counts]) -> Callable[P, Counts]:
    """Try the fast path on a call without options. Collecting them takes a third of its time."""

    @wraps(function)
    def count_with_fast_path(*args: P.args, **kwargs: P.kwargs) -> Counts:
        is_plain_call = len(args) == 2 and not kwargs
        if is_plain_call and (counts := multiclass.count_small_batch_fast_path(*args)):
            return counts
        return function(*args, **kwargs)

    return count_with_fast_path


@_add_small_batch_fast_path
@document_parameters
def count(
    y_true: RowData,
    y_pred: RowData,
    *,
    positive: Label | None = None,
    task: TaskName | Matcher | None = None,
    labels: LabelsInput | None = None,
    names: ClassNames | None = None,
    threshold: Thresholds | None = None,
    class_axis: int | None = None,
    ignore: LabelsInput | None = None,
    missing: MissingPolicy | None = None,
    missing_truth: MissingTruthPolicy | None = None,
    align: Alignment | None = None,
    sample_weight: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    empty: EmptyScore | None = None,
    match: MatchRule | None = None,
    scheme: str | type | None = None,
    repair: RepairRule | None = None,
    tokenizer: Tokenizer | None = None,
    split: str | None = None,
    score_label: Label | None = None,
    batched: bool | None = None,
    mask_layout: MaskLayout | None = None,
) -> Counts:
    """Count predictions against the truth.

    Parameters
    ----------
    positive
        The class that a score at or above `threshold` stands for.
    {parameters}

    Returns
    -------
    Counts
        TP, FP and FN per label. Counts of batches can be added.

    Examples
    --------
    >>> counts = count(["cat", "cat", "hen"], ["cat", "hen", "hen"])
    >>> counts.labels, counts.tp.tolist(), counts.fp.tolist(), counts.fn.tolist()
    (('cat', 'hen'), [1, 1], [0, 1], [1, 0])
    """
    arguments = locals()
    if positive is not None and threshold is None:
        raise make_inapplicable_error("positive", "counting without a threshold")
    return count_inputs({"y_true": y_true, "y_pred": y_pred}, arguments)


@document_parameters
def count_sets(
    true_sets: RowData,
    pred_sets: RowData,
    *,
    labels: LabelsInput | None = None,
    names: ClassNames | None = None,
    missing: MissingPolicy | None = None,
    missing_truth: MissingTruthPolicy | None = None,
    align: Alignment | None = None,
    sample_weight: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    empty: EmptyScore | None = None,
) -> Counts:
    """Count a set of labels per row, such as tags or retrieved documents.

    Parameters
    ----------
    true_sets
        A collection of true labels per row.
    pred_sets
        A collection of predicted labels per row.
    {parameters}

    Returns
    -------
    Counts
        TP, FP and FN per label.

    Examples
    --------
    >>> count_sets([{"a", "b"}, {"c"}], [{"a"}, {"c", "d"}]).tp.tolist()
    [1, 0, 1, 0]
    """
    arguments = locals()
    return count_inputs({"true_sets": true_sets, "pred_sets": pred_sets}, arguments, SET_TASK)


@document_parameters
def count_spans(
    gold: RowData,
    pred: RowData,
    *,
    names: ClassNames | None = None,
    class_axis: int | None = None,
    ignore: LabelsInput | None = None,
    missing: MissingPolicy | None = None,
    missing_truth: MissingTruthPolicy | None = None,
    align: Alignment | None = None,
    sample_weight: ArrayLike | None = None,
    frequency: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    match: MatchRule | None = None,
    scheme: str | type | None = None,
    repair: RepairRule | None = None,
) -> Counts:
    """Count spans, such as named entities.

    Parameters
    ----------
    gold
        A list per sentence, of tags or of (start, end, label) with exclusive ends.
    pred
        The predicted spans, in the same form.
    {parameters}

    Returns
    -------
    Counts
        TP, FP and FN per span type.

    Examples
    --------
    >>> counts = count_spans([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    >>> counts.labels, counts.tp.tolist()
    (('LOC', 'PER'), [1, 0])
    """
    arguments = locals()
    return count_inputs({"gold": gold, "pred": pred}, arguments, spans.TASK)


@overload
def count_frame(frame: object, *, by: None = None, **options: Any) -> Counts: ...
@overload
def count_frame(frame: object, *, by: str | Sequence[str], **options: Any) -> dict[Any, Counts]: ...
@document_parameters  # type: ignore[misc]
def count_frame(
    frame: object,
    *,
    truth: str = "y",
    pred: str = "p",
    weight: str | None = None,
    cluster: str | None = None,
    by: str | Sequence[str] | None = None,
    task: Literal["multiclass"] | None = None,
    labels: LabelsInput | None = None,
    ignore: LabelsInput | None = None,
    missing: MissingPolicy | None = None,
    missing_truth: MissingTruthPolicy | None = None,
    match: Literal["exact", "loose"] | None = None,
) -> Counts | dict[Hashable, Counts]:
    """Count two columns of a data frame. A lazy frame's own engine does the group-by.

    Parameters
    ----------
    frame
        A pandas, Polars, Arrow, DuckDB, Dask or PySpark frame with one label per row.
    cluster
        The column of cluster keys. Rows with the same key are not independent.
    by
        A column to group by, or a list of them.
    task
        "multiclass" accepts labels that look like lists or joined labels.
    {parameters}

    Returns
    -------
    Counts or dict
        With `by`, a dict from each group's value, or tuple of values, to its counts.

    Examples
    --------
    >>> import polars as pl
    >>> frame = pl.DataFrame({"y": [1, 1, 0], "p": [1, 0, 0], "fold": ["a", "b", "b"]})
    >>> {fold: counts.n for fold, counts in count_frame(frame, by="fold").items()}
    {'a': 1, 'b': 2}
    """
    arguments = locals()
    validate_choice("task", task, ("multiclass", None))
    group_names = [] if by is None else [by] if isinstance(by, str) else list(by)
    column_names = [truth, pred, *group_names, *([] if cluster is None else [cluster])]
    columns, weights, row_moments = frames.extract_frame_columns(frame, column_names, weight)
    if not len(columns[0]):
        raise InputError("The frame has no rows to score.", code="empty_input")

    def build_counts(matches: MatchResult, _spec: SpecBuilder) -> Counts | dict[Hashable, Counts]:
        if not matches.rows.group_keys:
            return aggregate_counts(matches)
        splitter = GroupSplitter(matches)
        return {
            key[0] if isinstance(by, str) else key: splitter.get_counts(group_index)
            for group_index, key in enumerate(matches.rows.group_keys.keys)
        }

    return interpret_inputs(
        {"truth": columns[0], "pred": columns[1]},
        arguments | {"sample_weight": weights, "cluster": None if cluster is None else columns[-1]},
        build_counts,
        by=dict(enumerate(columns[2 : 2 + len(group_names)])) or None,
        locate=lambda input_index, *_: f"column {format_value(column_names[input_index])}",
        row_moments=row_moments,
        is_batch=True,
    )
