"""Conversion of a call's arguments to a task and its input. Every counting function starts here."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fmeasure.core.errors import make_inapplicable_error
from fmeasure.core.formatting import format_option
from fmeasure.core.labels import normalize_label, serialize_positive_label
from fmeasure.core.options import COMMON_OPTIONS, InputOptions, validate_options
from fmeasure.core.types import Array, Data
from fmeasure.core.validation import validate_choice
from fmeasure.inputs.canonical import (
    CanonicalValues,
    ObjectRows,
    RaggedLabels,
    get_row_count,
    validate_lengths,
)
from fmeasure.inputs.containers import convert_inputs, to_canonical
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference import alignment, labels, scores
from fmeasure.inputs.inference.spec import PER_ROW_OPTIONS, SpecBuilder
from fmeasure.inputs.inference.task_selection import infer_task
from fmeasure.inputs.row_metadata import GroupKeys, RowMetadata, read_row_metadata, to_named_columns
from fmeasure.tasks import custom_matcher, multiclass, multilabel
from fmeasure.tasks.base import Locator, MatchResult, Task, TaskInput
from fmeasure.tasks.registry import INPUT_OPTIONS, NAMED_TASKS
lazy from fmeasure.inputs import list_cells, spellings
lazy from fmeasure.inputs.inference import cells

# Values that mean the same as no option, so that they apply to every task.
NEUTRAL_OPTIONS = (("class_axis", -1), ("match", "exact"))


def match_predictions(
    inputs: Mapping[str, Data],
    spec: SpecBuilder,
    *,
    task: Task | None = None,
    by: Data = None,
    merge_duplicates: bool = True,
    locate: Locator | None = None,
    row_moments: Array | None = None,
    is_batch: bool = False,
) -> MatchResult:
    """Interpret `inputs`, which holds the truth and then each system, and run the task on them.

    Parameters
    ----------
    task
        The task, if a reader has selected it and parsed the values for it.
    row_moments
        Replaces the weights where an engine has already merged identical rows.
    is_batch
        Whether the rows may be a small part of the data, which some rules cannot judge.
    """
    options = _select_task_options(spec)
    inputs, by = _align_indexes(inputs, options, by, spec)
    names = list(inputs)
    if task is None:
        task, values = _infer_task(inputs, spec, is_batch or "frequency" in options)
    else:
        values = convert_inputs(inputs, task.convert, "threshold" in options)
    _validate_applicable_options(options, task)
    values = task.infer_options(names, values, spec, by is not None)
    if options.get("match") == "loose":
        values = spellings.merge_spellings(values, spec.options, is_batch)
    for name in task.inferred_options:
        if name in spec.options:
            options[name] = spec.options[name]

    positive = spec.get("score_label", spec.get("positive"))
    rows = _read_rows(names, values, options, by)
    if row_moments is not None:
        rows = rows._replace(merged_moments=row_moments)
    matches = task.match(
        TaskInput(names, values, rows, options, merge_duplicates, normalize_label(positive), locate)
    )
    if task is multiclass.TASK:
        _validate_outcomes(matches, spec, 0 if is_batch else rows.row_count)
    if options.get("match") == "loose":
        return matches._replace(settings=matches.settings._replace(match="loose"))
    return matches


def prepare_task_input(
    inputs: Mapping[str, Data], task: Task, options: Mapping[str, Any]
) -> TaskInput:
    """Convert the inputs of a drop-in function, whose conventions leave nothing to infer."""
    validated = validate_options(options, INPUT_OPTIONS)
    alignment.validate_index_order({**inputs, **validated})
    _validate_applicable_options(validated, task)
    names, values = list(inputs), convert_inputs(inputs, task.convert)
    return TaskInput(names, values, _read_rows(names, values, validated, None), validated)


def _select_task_options(spec: SpecBuilder) -> InputOptions:
    options = {name: value for name, value in spec.options.items() if name in INPUT_OPTIONS}
    return validate_options(options, INPUT_OPTIONS) if options else options


def _align_indexes(
    inputs: Mapping[str, Data], options: InputOptions, by: Data, spec: SpecBuilder
) -> tuple[Mapping[str, Data], Data]:
    """Return the inputs and the group columns in one row order, and reorder `options` in place."""
    if "pandas" not in sys.modules:  # then no input has an index
        return inputs, by
    if not options and by is None:
        return alignment.align_indexes(inputs, spec), by
    row_options = {name: options[name] for name in PER_ROW_OPTIONS if name in options}
    groups = {} if by is None or isinstance(by, GroupKeys) else to_named_columns(by)
    group_columns = {f"by[{name!r}]": column for name, column in groups.items()}
    aligned = alignment.align_indexes({**inputs, **row_options, **group_columns}, spec)
    options.update({name: aligned[name] for name in row_options})
    if groups:
        by = {name: aligned[f"by[{name!r}]"] for name in groups}
    return {name: aligned[name] for name in inputs}, by


def _infer_task(
    inputs: Mapping[str, Data], spec: SpecBuilder, is_batch: bool
) -> tuple[Task, list[CanonicalValues]]:
    """Return the explicit or inferred task, and the inputs in the forms that it takes."""
    task = _resolve_task(spec.get("task")) if "task" in spec else None
    names = list(inputs)
    values = convert_inputs(inputs, task.convert if task else to_canonical, "threshold" in spec)
    has_categories = Categorical in map(type, values)  # texts, or floats that are not integers
    if has_categories and (task is None or task is multilabel.TASK):
        values = cells.parse_cells(
            dict(zip(names, values, strict=True)), spec, is_file=False, is_batch=is_batch
        )
    task = task or NAMED_TASKS[infer_task(names, values, spec)]
    if has_categories and task is multiclass.TASK and "threshold" not in spec:
        scores.reject_fractional_predictions(names, values)
    if task is multilabel.TASK and any(
        isinstance(rows, ObjectRows | RaggedLabels) for rows in values
    ):
        values = [
            list_cells.wrap_labels(rows) if isinstance(rows, np.ndarray | Categorical) else rows
            for rows in values
        ]
    return task, values


def _resolve_task(task: object) -> Task:
    if callable(task):
        return custom_matcher.TASK
    name = "multiclass" if task == "binary" else task
    validate_choice("task", name, NAMED_TASKS)
    return NAMED_TASKS[str(name)]


def _validate_applicable_options(options: InputOptions, task: Task) -> None:
    for name, value in options.items():
        if name in COMMON_OPTIONS:
            continue
        if name == "match" and value == "loose":
            is_applicable = task.labels_are_values
        else:
            is_declared = any(option.name == name for option in task.declared_options)
            is_applicable = is_declared or name in task.options or (name, value) in NEUTRAL_OPTIONS
        if not is_applicable:
            raise make_inapplicable_error(name, f"the task {task.name!r}")
    if "score_label" in options and "threshold" not in options:
        raise make_inapplicable_error(
            "score_label", f"predictions without {format_option('threshold')}"
        )


def _read_rows(
    names: Sequence[str], values: Sequence[CanonicalValues], options: InputOptions, by: Data
) -> RowMetadata:
    row_counts = list(map(get_row_count, values))
    if row_counts.count(row_counts[0]) < len(row_counts):
        validate_lengths(dict(zip(names, row_counts, strict=True)))
    return read_row_metadata(row_counts[0], options, by)


def _validate_outcomes(matches: MatchResult, spec: SpecBuilder, row_count: int) -> None:
    """Apply the rules that need the confusion cells. `row_count` is 0 for a batch."""
    if not matches.declared_labels:
        system_cells = [decisions.cells for decisions in matches.systems]
        labels.validate_classes(matches.labels, system_cells, row_count, spec)
    is_binary_system = len(matches.labels) == 2 and len(matches.systems) == 1
    if not (matches.thresholds and is_binary_system and row_count) or "score_label" in spec:
        return
    [decisions] = matches.systems
    code = int(serialize_positive_label(matches.labels[1]) == matches.settings.positive_label)
    is_true, is_predicted = decisions.cells == code
    frequencies = decisions.apply_multiplicities(
        decisions.broadcast_rows(matches.rows.get_moments()[0])
    )
    tn, fp, fn, tp = np.bincount(2 * is_true + is_predicted, frequencies, minlength=4).tolist()
    positive, negative = matches.labels[code], matches.labels[1 - code]
    if negative != f"not {positive}":
        scores.validate_score_direction((tp, fp, fn, tn), positive, negative, "positive" in spec)
