"""Confusion matrices in CSV, xlsx or printed text, with or without labels."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_option, format_value
from fmeasure.inputs.inference import column_names, formats
from fmeasure.inputs.label_parsing import (
    clean_text,
    normalize_loosely,
    parse_class_names,
    parse_number,
)
from fmeasure.io.dataset import CountsDataset
from fmeasure.io.formats import dialects, printed_matrix, workbook
from fmeasure.io.formats.dialects import Record
from fmeasure.io.request import ReadRequest
from fmeasure.io.sources import Source

TOTAL_PATTERN = re.compile(r"(grand )?totals?|sum|all|σ|∑", re.IGNORECASE)
THOUSANDS_PATTERN = re.compile(r"[1-9]\d{0,2}\.(?!000)\d{3}")  # 1.500 is 1500 in much of Europe
TRUTH_PREFIX_PATTERN = re.compile(r"(actual|true)[ _:.]+.", re.IGNORECASE)
MIN_GRAND_TOTAL = 20  # from this total on, row and column sums are unlikely to match by chance
SUM_TOLERANCE = 1e-6
COUNT_LIMIT = 2**53  # exclusive; float64 represents every smaller integer exactly


def read_matrix(request: ReadRequest) -> CountsDataset:
    """Read one confusion matrix, dropping captions and totals and inferring its orientation."""
    options = request.select_options(format_option("input", "matrix"), "sheet")
    if len(request.files) > 1:
        raise InputError(
            f"{format_option('input', 'matrix')} reads one file; got {len(request.files)}. Score "
            "each file separately.",
            code="system_count",
        )
    source = request.workspace.resolve_single_source(request.files[0])
    raw_records, notes = _read_records(source, options.get("sheet"))
    records = [(line_number, list(map(clean_text, row))) for line_number, row in raw_records]
    captions = []
    while len(records) > 2 and _is_caption(records[0][1], records[1][1]):
        line_number, caption = records.pop(0)
        captions.append(caption)
        notes.append(f"Skipped {source.format_location(line_number)}, above the matrix.")
    if not records:
        raise source.make_empty_error()
    if formats.is_outcome_header(records[0][1]):
        raise InputError(
            f"{source.name} is a table of TP, FP and FN, not a confusion matrix. Pass the numbers "
            "of one row to fmeasure explain.",
            code="invalid_matrix",
        )
    while not any(row[-1] for _, row in records):  # every line has a trailing delimiter
        records = [(line_number, row[:-1]) for line_number, row in records]
    while not any(row[0] for _, row in records):  # every line has a leading delimiter
        records = [(line_number, row[1:]) for line_number, row in records]
    column_labels, row_labels, body = _split_labels(records)
    matrix = [_parse_counts(source, record, len(body[0][1])) for record in body]

    has_sum_row = _is_last_row_sum(matrix)
    has_sum_column = _is_last_row_sum(list(zip(*matrix, strict=True)))
    has_margins = (
        has_sum_row and has_sum_column and len(matrix) > 2 and matrix[-1][-1] >= MIN_GRAND_TOTAL
    )
    if has_sum_row and _ends_in_total(row_labels, column_labels, has_margins):
        row_labels = row_labels[:-1]
        matrix = matrix[:-1]
        notes.append("Excluded the row of totals.")
    if has_sum_column and _ends_in_total(column_labels, row_labels, has_margins):
        column_labels = column_labels[:-1]
        matrix = [row[:-1] for row in matrix]
        notes.append("Excluded the column of totals.")
    if len(matrix) != len(matrix[0]) or len(column_labels or matrix) != len(matrix):
        raise InputError(
            f"{source.name} has {format_count(len(matrix), 'row')} and "
            f"{format_count(len(column_labels or matrix[0]), 'column')}. A confusion matrix must "
            "be square.",
            code="invalid_matrix",
        )

    if row_labels and column_labels:
        column_order = _match_columns(source, row_labels, column_labels)
        matrix = [[row[i] for i in column_order] for row in matrix]
    corner = records[0][1][0]
    class_names = row_labels or column_labels
    labels = parse_class_names(class_names) if class_names else None
    orientation_note = "Read the rows of the matrix as the truth, and its columns as predictions."
    if (
        column_labels
        and not any(map(TRUTH_PREFIX_PATTERN.match, row_labels))
        and _has_truth_in_columns(captions, corner, column_labels)
    ):
        matrix = [list(column) for column in zip(*matrix, strict=True)]
        orientation_note = "Read the columns of the matrix as the truth, based on its headings."
    return CountsDataset(Counts.from_matrix(matrix, labels), [orientation_note, *notes])


def _read_records(source: Source, sheet_name: str | None) -> tuple[list[Record], list[str]]:
    """Return the records of a workbook, printed matrix or delimited file, and any notes."""
    if source.read_prefix().startswith(workbook.MAGIC):
        return workbook.read_sheet(source, sheet_name)
    lines = dialects.read_head(source, max_lines=None)
    if json_matrix := formats.find_json_matrix(b"".join(lines).decode()):
        rows, labels = json_matrix
        if labels:
            rows = [
                ["", *labels],
                *([label, *row] for label, row in zip(labels, rows, strict=True)),
            ]
        return [(1, list(map(str, row))) for row in rows], []
    if records := printed_matrix.find_printed_matrix([line.decode() for line in lines]):
        first_line, last_line = records[0][0], records[-1][0]
        has_other_text = any(line.strip() for line in lines[: first_line - 1] + lines[last_line:])
        note = f"Read the matrix on lines {first_line} to {last_line} of {source.name}."
        return records, [note] if has_other_text else []
    dialect = dialects.sniff_dialect(source, lines, expects_multiple_columns=True)
    return dialects.parse_head(source, lines, dialect), []


def _has_truth_in_columns(
    captions: Sequence[Sequence[str]], corner: str, column_labels: Sequence[str]
) -> bool:
    """Test whether the headings mark the columns as the truth. `corner` is the top left cell."""
    # R and pandas put the row heading in the corner. A heading with an arrow is for the columns.
    row_heading, *corner_headings = re.split(r"[\\/]", corner)
    rows_are_predicted = _is_prediction_heading(row_heading) and not re.search("[>→]", row_heading)
    if rows_are_predicted:
        column_headings = [*caption for caption in captions] + corner_headings
    else:
        column_headings = [*caption[1:] for caption in captions]
    if all(map(TRUTH_PREFIX_PATTERN.match, column_labels)) or any(
        column_names.normalize_name(heading) in column_names.TRUTH for heading in column_headings
    ):
        return True
    return rows_are_predicted and not any(
        map(_is_prediction_heading, [*column_headings, *column_labels])
    )


def _is_prediction_heading(heading: str) -> bool:
    return not column_names.split_words(heading).isdisjoint(column_names.PREDICTION)


def _is_caption(row: Sequence[str], next_row: Sequence[str]) -> bool:
    """Test whether `row` is non-numeric, and either has one cell or precedes a row of labels."""
    precedes_labels = not any(_are_numeric([cell]) for cell in next_row[1:])
    return not _are_numeric(row) and (sum(map(bool, row)) == 1 or precedes_labels)


def _are_numeric(cells: Sequence[str]) -> bool:
    """Test whether every cell is empty, starts with a digit, or parses as a number."""
    ambiguous_cells = (cell for cell in cells if cell and not cell[0].isdigit())
    return all(type(parse_number(cell)) in (int, Decimal) for cell in ambiguous_cells)


def _split_labels(records: Sequence[Record]) -> tuple[list[str], list[str], Sequence[Record]]:
    """Return the column labels, the row labels (each empty if absent), and the count records."""
    first_row = records[0][1]
    field_count = len(records[-1][1])
    has_row_labels = not _are_numeric([row[0] for _, row in records[1:]])
    first_count_index = 1 if has_row_labels else 0
    is_square = len(records) == field_count - first_count_index and len(first_row) == field_count
    has_header = (
        not _are_numeric(first_row[first_count_index:])
        or not is_square
        or (not first_row[0] and all(first_row[1:]))
    )
    has_only_row_labels = (
        has_row_labels and len(records) == field_count - 1 and _are_numeric(first_row[1:])
    )
    if not has_header or len(records) == 1 or has_only_row_labels:
        column_labels, body = [], records
    else:
        has_row_labels = has_row_labels or len(records) == field_count or not first_row[0]
        has_corner = has_row_labels and len(first_row) == field_count
        column_labels, body = first_row[1:] if has_corner else first_row, records[1:]
    if not has_row_labels:
        return column_labels, [], body
    row_labels = [row[0] for _, row in body]
    return column_labels, row_labels, [(line_number, row[1:]) for line_number, row in body]


def _parse_counts(source: Source, record: Record, column_count: int) -> list[float]:
    """Parse one matrix row of `column_count` non-negative counts. An empty cell is 0."""
    line_number, cells = record
    if len(cells) != column_count or not column_count:
        raise InputError(
            f"{source.format_location(line_number)} has {len(cells)} counts, and the first row has "
            f"{column_count}. Every row must have one count per class.",
            code="invalid_matrix",
        )
    values = [
        None if THOUSANDS_PATTERN.fullmatch(cell) else parse_number(cell or "0") for cell in cells
    ]
    for cell, value in zip(cells, values, strict=True):
        if value is None or isinstance(value, bool) or not 0 <= value < COUNT_LIMIT:
            raise InputError(
                f"{source.format_location(line_number)}: {format_value(cell)} is not a count. "
                "Write non-negative numbers without a thousands separator.",
                code="invalid_matrix",
            )
    return [float(value or 0) for value in values]


def _ends_in_total(labels: Sequence[str], other_labels: Sequence[str], has_margins: bool) -> bool:
    """Test whether the last entry of an axis is a total, given the labels of both axes.

    `has_margins` means that the sums are conclusive, so a word in any language is accepted.
    """
    if not labels:
        return has_margins and not other_labels
    label = labels[-1]
    return bool(TOTAL_PATTERN.fullmatch(label)) or (has_margins and parse_number(label) is None)


def _is_last_row_sum(rows: Sequence[Sequence[float]]) -> bool:
    """Test whether the last row is the sum of the other rows."""
    return len(rows) > 1 and all(
        abs(sum(terms) - total) < SUM_TOLERANCE for *terms, total in zip(*rows, strict=True)
    )


def _match_columns(
    source: Source, row_labels: Sequence[str], column_labels: Sequence[str]
) -> list[int]:
    """Return the column index of each row label, matching exactly or else after normalization."""

    def normalize_heading(label: str) -> object:
        return normalize_loosely(re.sub(r"(?i)^(pred(icted)?|actual|true)[ _:.]+", "", label))

    def remove_axis_word(label: str) -> str:
        return label.partition(" ")[2]

    # One word before every label of an axis names that axis, in any language.
    have_axis_words = all(
        len({label.partition(" ")[0] for label in labels}) == 1
        for labels in (row_labels, column_labels)
    )
    key_functions: list[Callable[[str], object]] = [str, normalize_heading]
    for make_key in key_functions + [remove_axis_word] * have_axis_words:
        indices = {make_key(label): i for i, label in enumerate(column_labels)}
        if len(indices) == len(row_labels) and set(map(make_key, row_labels)) == set(indices):
            return [indices[make_key(label)] for label in row_labels]
    raise InputError(
        f"{source.name} has the row labels {format_list(row_labels)} but the column labels "
        f"{format_list(column_labels)}. Use the same labels on both axes, without duplicates.",
        code="label_conflict",
    )
