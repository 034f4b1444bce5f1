"""The reader of tables, whose columns go to the same tasks as arrays do."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_option
from fmeasure.core.labels import Label, sort_labels
from fmeasure.core.options import InputOptions
from fmeasure.core.settings import InputCounters
from fmeasure.inputs.canonical import Matrix
from fmeasure.inputs.containers import to_numeric_array
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference import column_names, scores
from fmeasure.inputs.label_parsing import clean_text, parse_number, parse_option_label
from fmeasure.inputs.span_formats import extract_span_texts
from fmeasure.io.dataset import Columns, Dataset
from fmeasure.io.request import ReadRequest
from fmeasure.io.tables import metadata_columns, scored_columns
from fmeasure.io.tables.labels import ParsedColumns
from fmeasure.io.tables.loading import LoadedTables

FORWARDED_OPTIONS = ("missing", "missing_truth", "empty", "class_axis")


def read_tables(request: ReadRequest) -> Dataset:
    """Read the truth and the systems from one table, or from a table each."""
    loaded = LoadedTables(request)
    parsed = scored_columns.parse_scored_columns(loaded)
    spec, systems = request.spec, loaded.roles.inputs[1:]
    options = metadata_columns.get_row_options(loaded) | _get_task_options(loaded, parsed)
    settings: dict[str, Any] = {"match": spec.get("match")} if parsed.task != "spans" else {}
    if "ignore" in spec and "ignore" not in options:
        settings["ignore"] = _parse_ignored_labels(spec.get("ignore"))
    system_names = [system.column.name for system in systems]
    return Dataset(
        values=dict(zip(scored_columns.name_inputs(loaded), parsed.values, strict=True)),
        task=parsed.task,
        system_names=request.get_system_names()
        if len(loaded.tables) > len(systems)
        else system_names,
        options=options,
        by=metadata_columns.get_group_columns(loaded),
        locate=partial(format_cell_location, loaded, parsed),
        settings=settings,
        counters=InputCounters(
            ignored_rows=parsed.ignored_row_count,
            extra_predictions=max(loaded.join_result.extra_counts, default=0),
        ),
        notes=[*loaded.notes, *parsed.notes],
        join_input_columns=partial(_join_input_columns, loaded),
        load_features=partial(metadata_columns.load_features, loaded),
    )


def parse_label_option(loaded: LoadedTables, parsed: ParsedColumns, name: str) -> Label | None:
    """Return the option `name` in the type and spelling of the true labels."""
    text = loaded.spec.get(name)
    return (
        None if text is None else parse_option_label(text, parsed.labels, loaded.spec.get("match"))
    )


def format_cell_location(
    loaded: LoadedTables,
    parsed: ParsedColumns,
    input_index: int,
    row_index: int,
    _token_index: int = 0,
) -> str:
    """Format the location of a value, and quote it if it is a word such as NA."""
    columns, values = loaded.roles.inputs[input_index].columns, parsed.values[input_index]
    if len(columns) > 1 and isinstance(values, Matrix):
        missing_index = int(np.isnan(values.values[row_index] * 1.0).argmax())
        return loaded.describe_cell(columns[missing_index], row_index)
    is_scalar = parsed.task == "multiclass" and not columns[0].is_nested
    if is_scalar and loaded.read_text(columns[0], row_index):
        return loaded.describe_cell(columns[0], row_index)
    return loaded.format_location(columns[0], row_index)


def _get_task_options(loaded: LoadedTables, parsed: ParsedColumns) -> InputOptions:
    """Convert the options from text, leaving out those that parsing has applied."""
    spec, systems = loaded.spec, loaded.roles.inputs[1:]
    options = {name: spec.get(name) for name in FORWARDED_OPTIONS}
    options |= {name: spec.get(name) for name in ("task", "align") if spec.is_explicit(name)}
    if spec.get("match") != "loose":
        options["match"] = spec.get("match")
    is_single_label = isinstance(parsed.values[0], Categorical)
    if not is_single_label:
        options["names"] = spec.get("names")
        if "ignore" in spec:
            options["ignore"] = _parse_ignored_labels(spec.get("ignore"))
    if "labels" in spec:
        examples = parsed.labels or ["" if "names" in spec else 0]  # these give the labels' type
        options["labels"] = [
            parse_option_label(text, examples, spec.get("match")) for text in spec.get("labels")
        ]
    if "threshold" in spec or any(system.is_thresholded for system in systems):
        options["threshold"] = _get_thresholds(loaded, parsed)
        if is_single_label:
            scores.infer_score_label([system.column for system in systems], parsed.labels, spec)
        options["positive"] = parse_label_option(loaded, parsed, "positive")
    options["score_label"] = parse_label_option(loaded, parsed, "score_label")
    return options


def _get_thresholds(loaded: LoadedTables, parsed: ParsedColumns) -> float | list[float]:
    systems = loaded.roles.inputs[1:]
    if thresholds := loaded.spec.get("threshold"):
        if len(thresholds) not in (1, len(systems)):
            raise InputError(
                f"Give {format_option('threshold')} once, or once for each of "
                f"{format_count(len(systems), 'system')}.",
                code="invalid_option",
            )
        return list(thresholds) if len(thresholds) > 1 else thresholds[0]
    if not all(system.is_thresholded for system in systems):
        raise InputError(
            "Some systems give scores and others labels. Name the columns with "
            f"{format_option('score')} or {format_option('pred')}.",
            code="shape_mismatch",
        )
    for system, values in zip(systems, parsed.values[1:], strict=True):
        numbers = to_numeric_array(values, system.column.qualified_name)
        if (is_outside := (numbers < 0) | (numbers > 1)).any():
            row_index, *column_index = np.unravel_index(is_outside.argmax(), is_outside.shape)
            column = system.columns[column_index[0] if len(system.columns) > 1 else 0]
            cell = loaded.describe_cell(column, int(row_index))
            raise scores.make_threshold_error(f"{cell}, which is not a probability", numbers)
    return loaded.spec.infer(
        "threshold", scores.PROBABILITY_THRESHOLD, "every score is from 0 to 1"
    )


def _parse_ignored_labels(texts: Sequence[str]) -> tuple[Label, ...]:
    texts = list(map(clean_text, texts))
    numbers: list[Any] = list(map(parse_number, texts))
    return sort_labels(numbers if all(isinstance(number, int) for number in numbers) else texts)


def _join_input_columns(loaded: LoadedTables, columns: Columns) -> Columns:
    """Add the input's columns to a table of mistakes, except arrays and those that it shows."""
    shows_whole_rows = "truth" in columns and "start" not in columns and "field" not in columns
    shown_names = ("truth", "predicted", "score") if shows_whole_rows else ()
    excluded = [
        column
        for scored in loaded.roles.inputs
        for column in scored.columns
        if column.has_arrays
        or (column.name in shown_names and len(scored.columns) == 1 and not column.is_nested)
    ]
    input_columns = loaded.read_input_columns(columns, excluded)
    text_names = (
        name for name in input_columns if column_names.normalize_name(name) in column_names.TEXT
    )
    texts = next(map(input_columns.get, text_names), None)
    return columns | (extract_span_texts(columns, texts) if texts else {}) | input_columns
