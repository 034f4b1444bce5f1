"""Conversion of the truth and each system in a table to the form that their task takes."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np

from fmeasure.core.arrays import find_run_starts, sort_unique
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.types import Array
from fmeasure.inputs import canonical, list_cells
from fmeasure.inputs.canonical import CanonicalValues, Matrix, ObjectRows, RaggedLabels
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference import cells, column_names, lists
from fmeasure.inputs.inference.profiles import ColumnProfile
from fmeasure.inputs.inference.roles import ScoredColumns
from fmeasure.inputs.inference.task_selection import infer_task
from fmeasure.inputs.label_parsing import (
    clean_text,
    is_missing_text,
    normalize_loosely,
    parse_labels,
    parse_number,
)
from fmeasure.io.formats import fasttext
from fmeasure.io.formats.base import SAMPLE_ROW_COUNT
from fmeasure.io.tables.labels import ParsedColumns, parse_single_labels
from fmeasure.io.tables.loading import LoadedTables

INDICATOR_VALUES = frozendict({"1": 1, "0": 0, "true": 1, "false": 0, "yes": 1, "no": 0})


def parse_scored_columns(loaded: LoadedTables) -> ParsedColumns:
    """Parse the loaded columns, and record the task."""
    spec, inputs = loaded.spec, loaded.roles.inputs
    if len(inputs[0].columns) > 1:
        spec.infer("task", "multilabel", "each label has a column")
        return _parse_indicator_columns(loaded)
    get_values = _get_labels if loaded.request.row_type == "labels" else _get_objects
    values = [get_values(loaded, scored) for scored in inputs]
    _reject_truth_copies(loaded, values)
    if loaded.request.row_type != "labels":
        return ParsedColumns(spec.get("task"), values)
    if spec.get("task") == "spans" and _has_tag_per_row(values):
        return ParsedColumns("spans", _group_sentences(loaded, values))

    named_values = dict(zip(name_inputs(loaded), values, strict=True))
    is_aggregated = loaded.roles.frequency is not None
    values = cells.parse_cells(named_values, spec, is_file=True, is_batch=is_aggregated)
    columns = [scored.column for scored in inputs]
    expects_lists = (
        "split" in spec or spec.get("multilabel") or spec.get("task") not in (None, "multiclass")
    )
    are_all_lists = all(isinstance(column, RaggedLabels | ObjectRows) for column in values)
    if lists.has_single_labels(values[0]) and not (expects_lists or are_all_lists):
        spec.infer("task", "multiclass", "the truth is one label per row")
        option_names = ["truth", *["pred"] * len(values[1:])]
        return parse_single_labels(
            loaded, list(map(lists.convert_to_choices, columns, values, option_names, strict=True))
        )
    return _parse_lists(loaded, lists.convert_lists(columns, values, spec))


def name_inputs(loaded: LoadedTables) -> list[str]:
    """Return a distinct name for the truth and for each system, for messages."""
    names: list[str] = []
    for scored in loaded.roles.inputs:
        name = scored.column.table.name if scored.class_names else scored.column.qualified_name
        names.append(f"{name} ({len(names)})" if name in names else name)
    return names


def _get_labels(loaded: LoadedTables, scored: ScoredColumns) -> Any:
    representation = loaded.get_representation(scored)
    columns = [loaded.get_values(column, representation) for column in scored.columns]
    if scored.class_names:
        return Matrix(np.stack(columns, axis=1), scored.class_names)
    return (
        list_cells.pack_rows(columns[0].rows) if isinstance(columns[0], ObjectRows) else columns[0]
    )


def _get_objects(loaded: LoadedTables, scored: ScoredColumns) -> Any:
    """Return the texts, records or arrays of a task whose rows are not labels."""
    column, row_type = scored.column, loaded.request.row_type
    if loaded.get_representation(scored) != "objects":
        raise InputError(
            f"{column.qualified_name} holds no arrays. Save masks as .npy or .npz.",
            code="invalid_type",
        )
    values = loaded.get_values(column, "objects")
    if isinstance(values, Matrix) or row_type == "arrays":
        return values
    rows, is_truth = values.rows, scored is loaded.roles.inputs[0]
    if row_type == "text":
        if loaded.join_result.has_blank_lines:  # a model that wrote nothing gave an empty text
            rows = ["" if row is None else row for row in rows]
        return ObjectRows(cells.parse_references(rows, column.qualified_name) if is_truth else rows)
    if column.title:
        rows = [None if is_truth and row == "" else row for row in rows]
        return ObjectRows(cells.parse_python_records(rows))
    used_columns = set(loaded.roles.used_columns) - {column}
    used_keys = {other.title for other in used_columns if other.table is column.table}
    return ObjectRows([_remove_keys(row, used_keys) for row in rows] if used_keys else rows)


def _remove_keys(row: Any, keys: Set[str]) -> Any:
    if not isinstance(row, dict):
        return row
    return {key: value for key, value in row.items() if key not in keys}


def _reject_truth_copies(loaded: LoadedTables, values: Sequence[CanonicalValues]) -> None:
    """Let the selector examine each inferred system that is constant or equals the truth."""
    if not loaded.selector or len(loaded.tables) == 1 or loaded.spec.is_explicit("pred"):
        return
    truth, *systems = loaded.roles.inputs
    head = np.arange(min(loaded.row_count, SAMPLE_ROW_COUNT))

    def list_texts(column: CanonicalValues) -> list[str]:
        return list(map(clean_text, canonical.to_row_list(canonical.take_rows(column, head))))

    for system, predictions in zip(systems, values[1:], strict=True):
        if (
            system.has_labels
            and len(system.column.table.column_names) > 1
            and not system.column.has_arrays
        ):
            pairs = zip(list_texts(predictions), list_texts(values[0]), strict=True)
            is_copy = all(not a or normalize_loosely(a) == normalize_loosely(b) for a, b in pairs)
            if is_copy or len(system.column.label_counts) == 1:
                loaded.selector.reject_truth_copy(truth.column, system)


def _parse_lists(loaded: LoadedTables, values: list[CanonicalValues]) -> ParsedColumns:
    """Parse the items of the lists as labels, given a truth with a list in each row."""
    spec = loaded.spec
    if loaded.tables[0].column_names == fasttext.COLUMN_NAMES:
        spec.infer("task", "multilabel", "fastText lists a set of labels on each line")
    task = spec.get("task") or infer_task(name_inputs(loaded), values, spec, is_file=True)
    values = [list_cells.wrap_labels(x) if isinstance(x, Categorical) else x for x in values]
    if isinstance(values[0], Matrix) or any(isinstance(rows, ObjectRows) for rows in values):
        return ParsedColumns(task, values)
    ragged = {i: rows for i, rows in enumerate(values) if isinstance(rows, RaggedLabels)}
    texts = [list(map(clean_text, rows.items.categories)) for rows in ragged.values()]
    are_tags = task == "spans" and "names" not in spec
    labels: Sequence[Any] = texts if are_tags else parse_labels(texts, spec.get("match"))
    for (i, rows), categories in zip(ragged.items(), labels, strict=True):
        values[i] = rows._replace(items=Categorical(rows.items.codes, categories))
    true_labels = [] if task == "spans" else [label for label in labels[0] if label is not None]
    lengths = [rows.lengths for rows in ragged.values()]
    are_like_sequences = all(np.array_equal(other, lengths[0]) for other in lengths)
    is_inferred = task == "multilabel" and not spec.is_explicit("task", "split", "multilabel")
    note = (
        "Read each list as a set, in which order does not matter. For a label per position, pass "
        f"{format_option('task', 'multiclass')}."
    )
    return ParsedColumns(
        task, values, true_labels, notes=[note] * (is_inferred and are_like_sequences)
    )


def _has_tag_per_row(values: Sequence[Any]) -> bool:
    if not all(isinstance(column, Categorical) for column in values):
        return False
    return not any(" " in text or text[:1] == "[" for text in map(clean_text, values[0].categories))


def _group_sentences(loaded: LoadedTables, values: Sequence[Categorical]) -> list[CanonicalValues]:
    """Group a token per row into sentences. A sentence's key may be on its first row only."""
    named_columns = (
        column
        for column in loaded.tables[0].stored_columns
        if column_names.split_words(column.title) & column_names.SENTENCE_WORDS
    )
    if not (key_column := next(named_columns, loaded.roles.cluster)):
        raise InputError(
            "Each row holds one tag. Name the column that identifies the sentence with "
            f"{format_option('cluster')}, or read sentences that blank lines separate with "
            f"{format_option('input', 'conll')}.",
            code="missing_option",
        )
    codes, texts = loaded.get_values(key_column, "categories")
    keyed_rows = np.flatnonzero(np.array([bool(clean_text(text)) for text in texts]).take(codes))
    starts = sort_unique(np.append(0, keyed_rows.take(find_run_starts(codes.take(keyed_rows)))))
    lengths = np.diff(starts, append=len(codes))
    loaded.select_rows(starts)

    def parse_tag(category: str | None) -> object:
        number = parse_number(text := clean_text(category))
        return (text or None) if number is None else number

    tags = (Categorical(column.codes, list(map(parse_tag, column.categories))) for column in values)
    return [RaggedLabels(items, lengths, np.zeros(len(starts), bool)) for items in tags]


def _parse_indicator_columns(loaded: LoadedTables) -> ParsedColumns:
    """Stack each table's label columns to a matrix."""
    inputs = loaded.roles.inputs
    labels = [clean_text(column.name) for column in inputs[0].columns]
    for table in loaded.tables:
        table.validate_boundary_rows([], {})
    matrices = []
    for scored in inputs:
        columns = [
            loaded.get_values(column, "numbers")
            if scored.is_thresholded
            else _parse_indicators(loaded, column, is_prediction=scored is not inputs[0])
            for column in scored.columns
        ]
        matrices.append(Matrix(np.array(columns).T, labels))
    return ParsedColumns("multilabel", matrices, labels)


def _parse_indicators(loaded: LoadedTables, column: ColumnProfile, is_prediction: bool) -> Array:
    """Return 0 or 1 per row as int8, or as float32 with NaN if any is missing."""
    codes, categories = loaded.get_values(column, "categories")
    values = [
        INDICATOR_VALUES.get(text.lower(), np.nan if is_missing_text(text) else parse_number(text))
        for text in map(clean_text, categories)
    ]
    is_invalid = np.array([not (value in (0, 1) or value != value) for value in values])
    if is_invalid.any() and (is_invalid_row := is_invalid.take(codes)).any():
        hint = f" For probabilities, pass {format_option('threshold')}." * is_prediction
        raise loaded.make_cell_error(column, int(is_invalid_row.argmax()), f", not 0 or 1.{hint}")
    numbers = np.where(is_invalid, 0, np.array(values, object)).astype(np.float32)
    has_missing = np.isnan(numbers).any() and np.isnan(numbers).take(codes).any()
    return (numbers if has_missing else np.nan_to_num(numbers).astype(np.int8)).take(codes)
