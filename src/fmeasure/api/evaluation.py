"""The functions that score and compare predictions in memory."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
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
from fmeasure.core.formatting import format_list, format_value
from fmeasure.core.labels import Label
from fmeasure.core.types import Data
from fmeasure.inputs.containers import get_column_names
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.results.comparison import DEFAULT_RESAMPLES, Comparison, validate_system_count
from fmeasure.results.gates import Requirements
from fmeasure.results.report import AverageName, EmptyScore, LabelsInput, Report
from fmeasure.tasks.base import MatchResult
from fmeasure.tasks.tokenization import Tokenizer


@document_parameters
def evaluate(
    y_true: RowData,
    y_pred: RowData,
    *,
    beta: float = 1.0,
    positive: Label | None = None,
    average: AverageName | None = None,
    exclude: LabelsInput = (),
    confidence: float = 0.95,
    require: Requirements = (),
    require_groups: Requirements = (),
    by: GroupColumns | None = None,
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
) -> Report:
    """Score predictions, with confidence intervals, a baseline and a ranking of the errors.

    Parameters
    ----------
    by
        A group key per row, or a dict or frame of such columns.
    {parameters}

    Returns
    -------
    Report
        The headline is in `value` and `interval`, and each group's report in `groups`.

    Examples
    --------
    >>> report = evaluate(["cat", "cat", "hen"], ["cat", "hen", "hen"])
    >>> report.name, round(report.value, 3)
    ('macro F1', 0.667)
    """
    arguments = locals()

    def build_report(matches: MatchResult, spec: SpecBuilder) -> Report:
        return Report(matches, **get_result_options(arguments, spec))

    return interpret_inputs({"y_true": y_true, "y_pred": y_pred}, arguments, build_report, by=by)


@document_parameters
def compare(
    y_true: RowData,
    predictions: Mapping[str, RowData],
    *,
    baseline: str | None = None,
    runs: bool = False,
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
    by: GroupColumns | None = None,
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
) -> Comparison:
    """Compare two or more systems on the same rows, with paired tests.

    With `missing="drop"`, a row that any system lacks is dropped for all.

    Parameters
    ----------
    predictions
        Each system's name and predictions, as a dict or a frame. With `runs`, each value is a list
        of predictions.
    by
        A group key per row, or a dict or frame of such columns. Each group is tested too.
    {parameters}

    Returns
    -------
    Comparison
        The ranking is in `systems`, the tests in `pairs`, and the conclusion in `verdict`.

    Examples
    --------
    >>> compare([1, 0, 1, 0], {"old": [1, 1, 0, 0], "new": [1, 0, 1, 0]}).pairs[0]["significant"]
    False
    """
    arguments = locals()
    inputs, run_indices = _flatten_systems(predictions, runs)
    if runs and threshold is not None and np.shape(threshold) == (len(run_indices),):
        run_counts = list(map(len, run_indices.values()))
        arguments["threshold"] = np.repeat(threshold, run_counts).tolist()
    validate_system_count(len(run_indices), len(inputs))

    def build_comparison(matches: MatchResult, spec: SpecBuilder) -> Comparison:
        return Comparison(
            matches,
            run_indices,
            baseline=None if baseline is None else str(baseline),
            resamples=resamples,
            **get_result_options(arguments, spec),
        )

    return interpret_inputs({"y_true": y_true, **inputs}, arguments, build_comparison, by=by)


def _flatten_systems(predictions: Data, has_runs: bool) -> tuple[dict[str, Data], dict[str, range]]:
    """Return every run by its name in messages, and the indices of each system's runs."""
    names = list(predictions) if isinstance(predictions, Mapping) else get_column_names(predictions)
    if names is None or len(names) < 2:
        raise InputError(
            "predictions must name two or more systems, as in {'a': pred_a, 'b': pred_b}.",
            code="system_count",
        )
    if len(set(map(str, names))) < len(names):
        raise InputError(
            f"The system names {format_list(names)} are not distinct.", code="system_count"
        )
    inputs: dict[str, Data] = {}
    run_indices = {}
    for name in names:
        first_index = len(inputs)
        if has_runs:
            for i, run in enumerate(_validate_runs(name, predictions[name])):
                inputs[f"predictions[{name!r}][{i}]"] = run
        else:
            inputs[f"predictions[{name!r}]"] = predictions[name]
        run_indices[str(name)] = range(first_index, len(inputs))
    return inputs, run_indices


def _validate_runs(name: str, runs: Data) -> Sequence[Data]:
    run_list = list(runs) if isinstance(runs, Iterable) and not isinstance(runs, Mapping) else []
    if len(run_list) < 2 or np.isscalar(run_list[0]):
        raise InputError(
            f"With runs=True, {format_value(name)} must be a list of two or more runs, each with a "
            "prediction for every row. One run gives no estimate of the variance of training.",
            code="system_count",
        )
    return run_list
