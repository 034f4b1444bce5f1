"""The public functions that score files. Their keywords are named like the command's flags."""

import os
from collections.abc import Sequence

from fmeasure.api.parameters import (
    Alignment,
    ColumnSelector,
    FilePath,
    InputFormat,
    MaskLayout,
    MatchRule,
    MissingPolicy,
    MissingTruthPolicy,
    RepairRule,
    TaskName,
    Thresholds,
    document_parameters,
)
from fmeasure.core.labels import Label
from fmeasure.results.comparison import DEFAULT_RESAMPLES, Comparison
from fmeasure.results.gates import Requirements
from fmeasure.results.report import AverageName, EmptyScore, LabelsInput, Report
from fmeasure.tasks.tokenization import Tokenizer
lazy from fmeasure.api import file_results


@document_parameters
def evaluate_files(
    path: FilePath,
    pred_path: FilePath | None = None,
    *,
    beta: float = 1.0,
    positive: Label | None = None,
    average: AverageName | None = None,
    exclude: LabelsInput = (),
    confidence: float = 0.95,
    require: Requirements = (),
    require_groups: Requirements = (),
    truth: ColumnSelector | None = None,
    pred: ColumnSelector | Sequence[ColumnSelector] | None = None,
    score: ColumnSelector | Sequence[ColumnSelector] | None = None,
    class_scores: Sequence[ColumnSelector] | None = None,
    id: ColumnSelector | None = None,
    by: ColumnSelector | Sequence[ColumnSelector] | None = None,
    weight: ColumnSelector | None = None,
    frequency: ColumnSelector | None = None,
    cluster: ColumnSelector | None = None,
    input: InputFormat | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    multilabel: bool = False,
    task: TaskName | None = None,
    labels: LabelsInput | None = None,
    names: Sequence[str] | None = None,
    threshold: Thresholds | None = None,
    class_axis: int | None = None,
    ignore: LabelsInput | None = None,
    missing: MissingPolicy | None = None,
    missing_truth: MissingTruthPolicy | None = None,
    align: Alignment | None = None,
    empty: EmptyScore | None = None,
    match: MatchRule | None = None,
    scheme: str | None = None,
    repair: RepairRule | None = None,
    tokenizer: Tokenizer | None = None,
    split: str | None = None,
    score_label: Label | None = None,
    batched: bool | None = None,
    mask_layout: MaskLayout | None = None,
    keep_rows: bool = False,
    half_width: float | None = None,
    examples: int | None = None,
) -> Report:
    """Score one system's predictions in files, as `fmeasure score` does.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Report
        Its `input_spec` says how the files were read.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "a.csv")
    ...     _ = path.write_text("gold,prediction\\n1,1\\n1,0\\n0,0\\n")
    ...     report = evaluate_files(path)
    >>> round(report.value, 3), report.input_spec["truth"]["value"]
    (0.667, 'gold')
    """
    arguments = locals()
    paths = [path] if pred_path is None else [path, pred_path]
    return file_results.build_report([os.fspath(item) for item in paths], arguments)


@document_parameters
def compare_files(
    path: FilePath,
    *system_paths: FilePath | Sequence[FilePath],
    baseline: str | None = None,
    runs: bool = False,
    skip_invalid: bool = False,
    resamples: int = DEFAULT_RESAMPLES,
    margin: float | None = None,
    fail_if_worse: bool = False,
    beta: float = 1.0,
    positive: Label | None = None,
    average: AverageName | None = None,
    exclude: LabelsInput = (),
    confidence: float = 0.95,
    require: Requirements = (),
    require_groups: Requirements = (),
    truth: ColumnSelector | None = None,
    pred: ColumnSelector | Sequence[ColumnSelector] | None = None,
    score: ColumnSelector | Sequence[ColumnSelector] | None = None,
    class_scores: Sequence[ColumnSelector] | None = None,
    id: ColumnSelector | None = None,
    by: ColumnSelector | Sequence[ColumnSelector] | None = None,
    weight: ColumnSelector | None = None,
    frequency: ColumnSelector | None = None,
    cluster: ColumnSelector | None = None,
    input: InputFormat | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    multilabel: bool = False,
    task: TaskName | None = None,
    labels: LabelsInput | None = None,
    names: Sequence[str] | None = None,
    threshold: Thresholds | None = None,
    class_axis: int | None = None,
    ignore: LabelsInput | None = None,
    missing: MissingPolicy | None = None,
    missing_truth: MissingTruthPolicy | None = None,
    align: Alignment | None = None,
    empty: EmptyScore | None = None,
    match: MatchRule | None = None,
    scheme: str | None = None,
    repair: RepairRule | None = None,
    tokenizer: Tokenizer | None = None,
    split: str | None = None,
    score_label: Label | None = None,
    batched: bool | None = None,
    mask_layout: MaskLayout | None = None,
    keep_rows: bool = False,
) -> Comparison:
    """Compare the systems in several columns or several files, as `fmeasure compare` does.

    Parameters
    ----------
    keep_rows
        Keep each row, for `Comparison.list_changed_rows`.
    {parameters}

    Returns
    -------
    Comparison
        The systems are named after their files, or their columns.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "a.csv")
    ...     _ = path.write_text("gold,old,new\\n1,0,1\\n1,1,1\\n0,0,0\\n")
    ...     comparison = compare_files(path, pred=["old", "new"])
    >>> [(system["name"], round(system["f"], 3)) for system in comparison.systems]
    [('old', 0.667), ('new', 1.0)]
    """
    arguments = locals()
    paths = [
        *([item] if isinstance(item, str | os.PathLike) else item) for item in (path, *system_paths)
    ]
    return file_results.build_comparison([os.fspath(item) for item in paths], arguments)
