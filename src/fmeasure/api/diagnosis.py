"""The functions that explain a low score: by its wrong rows, and by its failing slices."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from fmeasure.api.interpretation import get_result_options, interpret_inputs
from fmeasure.api.parameters import (
    Alignment,
    ClassNames,
    GroupColumns,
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
from fmeasure.core.errors import InputError
from fmeasure.core.labels import Label
from fmeasure.inputs.canonical import validate_lengths
from fmeasure.inputs.inference.alignment import align_indexes
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.row_metadata import to_named_columns
from fmeasure.inputs.span_formats import extract_span_texts
from fmeasure.io.dataset import Columns
from fmeasure.results.mistakes import Mistakes
from fmeasure.results.report import AverageName, EmptyScore, LabelsInput, Report
from fmeasure.results.slices import Slices
from fmeasure.tasks.base import MatchResult
from fmeasure.tasks.tokenization import Tokenizer


@document_parameters
def mistakes(
    y_true: RowData,
    y_pred: RowData,
    *,
    text: Iterable[str | Sequence[str]] | None = None,
    beta: float = 1.0,
    positive: Label | None = None,
    average: AverageName | None = None,
    exclude: LabelsInput = (),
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
) -> Columns:
    """List every wrong decision.

    With scores, the most confident errors come first, and otherwise those with the largest gain.

    Parameters
    ----------
    text
        For spans, each row's text or list of tokens. The result then has each span's text.
    {parameters}

    Returns
    -------
    dict
        The columns `row` (from 0), `truth`, `predicted`, `kind` and `score`. Spans add their
        offsets, and records their `field`.

    Examples
    --------
    >>> wrong = mistakes(["cat", "cat", "hen"], ["cat", "hen", "hen"])
    >>> wrong["row"], wrong["truth"], wrong["predicted"]
    ([1], ['cat'], ['hen'])
    """
    arguments = locals()

    def list_mistakes(matches: MatchResult, spec: SpecBuilder) -> tuple[Columns, int]:
        report = Report(matches, **get_result_options(arguments, spec))
        return Mistakes(matches, report.metric, report.task).get_columns(), matches.rows.row_count

    inputs = {"y_true": y_true, "y_pred": y_pred}
    columns, row_count = interpret_inputs(inputs, arguments, list_mistakes, merge_duplicates=False)
    if text is None:
        return columns
    if "start" not in columns:
        raise InputError(
            "text= applies only to spans. For other tasks, index the texts by the column 'row'.",
            code="inapplicable_option",
        )
    texts = list(text)
    validate_lengths({"y_true": row_count, "text": len(texts)})
    return columns | extract_span_texts(columns, [texts[row] for row in columns["row"]])


@document_parameters
def slices(
    y_true: RowData,
    y_pred: RowData,
    features: GroupColumns,
    *,
    beta: float = 1.0,
    positive: Label | None = None,
    average: AverageName | None = None,
    exclude: LabelsInput = (),
    confidence: float = 0.95,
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
) -> Slices:
    """Search features, singly and in pairs, for subsets of rows with excess errors.

    Without any real effect, the probability of reporting a slice is at most 1 - confidence.

    Parameters
    ----------
    features
        A frame or a dict of columns. Numbers are binned, dates become periods, free text becomes
        its length, and a missing value is a category.
    {parameters}

    Returns
    -------
    Slices
        The slices are in `slices`, most significant first.

    Examples
    --------
    >>> y_true, site = [0, 1] * 100, ["old"] * 150 + ["new"] * 50
    >>> y_pred = y_true[:150] + [0] * 50
    >>> slices(y_true, y_pred, {"site": site}).slices[0]["conditions"]
    {'site': 'new'}
    """
    arguments = locals()
    columns = to_named_columns(features)

    def build_slices(matches: MatchResult, spec: SpecBuilder) -> Slices:
        named_features = {f"features[{name!r}]": column for name, column in columns.items()}
        aligned = align_indexes({"y_true": y_true, "y_pred": y_pred, **named_features}, spec)
        aligned_columns = dict(zip(columns, map(aligned.get, named_features), strict=True))
        return Slices(matches, aligned_columns, **get_result_options(arguments, spec))

    inputs = {"y_true": y_true, "y_pred": y_pred}
    return interpret_inputs(inputs, arguments, build_slices, merge_duplicates=False)
