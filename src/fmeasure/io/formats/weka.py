"""Weka output: the confusion matrix of an evaluation report, or a list of predictions."""

import csv
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_option, format_value
from fmeasure.core.sparse_counts import NO_LABEL_CODE
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.label_parsing import clean_text, parse_class_names
from fmeasure.io.dataset import CountsDataset, Dataset
from fmeasure.io.request import ReadRequest, shorten_paths
from fmeasure.io.sources import Source

type NumberedLines = Sequence[tuple[int, str]]

SECTION_PATTERN = re.compile(
    r"=== ((?:Error|Evaluation) on .*|.*[Cc]ross-validation|Re-evaluation.*) ==="
)
MATRIX_HEADER_SUFFIX = "classified as"
MATRIX_ROW_PATTERN = re.compile(r"([\d., \t]+)\|\s*[a-z]+ = (.*)")
PREDICTION_HEADER_PATTERN = re.compile('"?inst#', re.IGNORECASE)
QUOTING_PATTERN = re.compile(r"""["'\\ ]""")  # characters that require a CSV parser
# Weka 3.6 truncates each index:label to ten characters. 3.8 does not, and quotes only the first.
CLASS_PREFIX_PATTERN = r"\?|\d{1,9}:"
PREDICTION_PATTERN = re.compile(
    r"\d+\s+(\?|\d{1,9}:(?:'(?:[^'\\]|\\.)*'|.*?))"
    rf"\s+((?:{CLASS_PREFIX_PATTERN}).*?)(?:\s\s|\s\+\s|\s\+$|$).*"
)
TRAINING_NOTE = "These are scores on the training data, which overestimate performance."
UNWEIGHTED_NOTE = "A list of predictions has no instance weights, so each row counts once."


class PredictionList(NamedTuple):
    """The rows of one file. Classes are Weka's indices, or `NO_LABEL_CODE` if missing."""

    line_numbers: list[int]
    true_classes: list[int]
    predicted_classes: list[int]
    class_names: dict[int, str]


def read_weka(request: ReadRequest) -> Dataset | CountsDataset:
    """Read the confusion matrix of a single report, or else one prediction list per system."""
    options = request.select_options(format_option("input", "weka"), "missing", "missing_truth")
    sources = [request.workspace.resolve_single_source(path) for path in request.files]
    lines_by_file = [
        [(line_number, line.strip(" \t,;")) for line_number, line in source.iterate_lines()]
        for source in sources
    ]
    first_file_lines = lines_by_file[0]
    if len(sources) == 1 and any(
        line.endswith(MATRIX_HEADER_SUFFIX) for _, line in first_file_lines
    ):
        return _parse_report(sources[0], first_file_lines)
    systems = list(map(_parse_predictions, sources, lines_by_file, strict=True))
    true_classes = systems[0].true_classes
    names = systems[0].class_names
    for source, system in zip(sources, systems, strict=True):
        if system.true_classes != true_classes:
            raise InputError(
                f"{source.name} and {sources[0].name} do not list the same true classes in the "
                "same order. Run Weka on the same data with the same seed.",
                code="misaligned_rows",
            )
        names = system.class_names | names
    class_indices = sorted(names)
    are_unique = len(set(names.values())) == len(class_indices) and all(names.values())
    labels = parse_class_names(
        [names[i] if are_unique else f"{i}:{names[i]}" for i in class_indices]
    )
    label_codes = {NO_LABEL_CODE: len(class_indices)}
    label_codes |= {class_index: code for code, class_index in enumerate(class_indices)}
    columns = [
        Categorical(np.array([label_codes[i] for i in classes]), [*labels, None])
        for classes in (true_classes, *(system.predicted_classes for system in systems))
    ]
    titles = [line for _, line in first_file_lines if line.startswith("=== Predictions")]
    is_training_data = titles and "training" in titles[-1]

    def format_location(input_index: int, row_index: int, _token_index: int) -> str:
        file_index = max(input_index - 1, 0)
        return sources[file_index].format_location(systems[file_index].line_numbers[row_index])

    return Dataset(
        values={str(i): column for i, column in enumerate(columns)},
        task="multiclass",
        system_names=shorten_paths(request.files),
        options=options,
        locate=format_location,
        notes=[TRAINING_NOTE, UNWEIGHTED_NOTE] if is_training_data else [UNWEIGHTED_NOTE],
    )


def _parse_report(source: Source, lines: NumberedLines) -> CountsDataset:
    """Parse the last confusion matrix of an evaluation report."""
    header_index = max(
        i for i, (_, line) in enumerate(lines) if line.endswith(MATRIX_HEADER_SUFFIX)
    )
    sections = [
        (i, match[1])
        for i, (_, line) in enumerate(lines)
        if (match := SECTION_PATTERN.fullmatch(line))
    ]
    section_index, section_title = sections[-1] if sections else (0, None)
    class_count = len(lines[header_index][1].partition("<--")[0].split())
    if section_index > header_index:
        raise InputError(
            f"{source.name} has no confusion matrix under {format_value(section_title)}. Check "
            "whether the file is truncated.",
            code="truncated_file",
        )
    nonblank_lines = [
        (line_number, line) for line_number, line in lines[header_index + 1 :] if line
    ]
    matrix, labels = [], []
    for line_number, line in nonblank_lines[:class_count]:
        match = MATRIX_ROW_PATTERN.fullmatch(line)
        if not match or len(cells := match[1].replace(",", ".").split()) != class_count:
            raise InputError(
                f"{source.format_location(line_number)} is not a row of the {class_count}-class "
                "matrix.",
                code="invalid_matrix",
            )
        matrix.append(cells)
        labels.append(clean_text(match[2]))
    if len(matrix) < class_count or not class_count:
        raise InputError(
            f"The confusion matrix of {source.name} is truncated. Copy the file again.",
            code="truncated_file",
        )
    section_name = format_value(section_title) if sections else "the last section"
    notes = [f"Read the confusion matrix of {section_name}."]
    if "training" in section_name:
        notes.append(TRAINING_NOTE)
    for _, line in lines[section_index:]:
        if match := re.match(r"UnClassified Instances\s+([1-9]\d{0,15})", line):
            notes.append(f"The matrix excludes {format_count(int(match[1]), 'unclassified row')}.")
    counts = Counts.from_matrix(matrix, parse_class_names(labels))
    if not counts.settings.has_row_counts:
        notes.append("The matrix holds sums of instance weights, not row counts.")
    return CountsDataset(counts, notes)


def _parse_predictions(source: Source, lines: NumberedLines) -> PredictionList:
    """Parse the last list of predictions, in plain-text or delimited layout."""
    header_indices = [
        i for i, (_, line) in enumerate(lines) if PREDICTION_HEADER_PATTERN.match(line)
    ]
    if not header_indices:
        raise InputError(
            f"{source.name} has no list of predictions (inst#, actual, predicted), and a confusion "
            "matrix is read only from a single file. Save Weka's complete output.",
            code="malformed_file",
        )
    # Under one title, a header repeats only where the lists of several folds were concatenated.
    title_index = max(
        (i for i in range(header_indices[-1]) if lines[i][1].startswith("===")), default=0
    )
    header_index = next(i for i in header_indices if i >= title_index)
    delimiter = lines[header_index][1].replace('"', "")[len("inst#") :].lstrip(" ")[:1]
    if delimiter.isalpha():  # in the plain-text layout, the next column name follows
        delimiter = ""
    rows: list[Any] = []
    class_names: dict[int, str] = {}

    @cache
    def parse_class_index(cell: str) -> int | None:
        """Return the index of an `index:name` cell, or None if invalid. Store its longest name."""
        if not re.match(r"\?$|\d{1,9}:", cell, re.ASCII):
            return None
        index_text, _, name = cell.partition(":")
        if "?" in (index_text, name):
            return NO_LABEL_CODE
        if name.startswith("'"):
            name = re.sub(r"\\(.)", r"\1", name[1:].removesuffix("'"))
        class_index = int(index_text)
        class_names[class_index] = max(clean_text(name), class_names.get(class_index, ""), key=len)
        return class_index

    for line_number, line in lines[header_index:]:
        if line.startswith("==="):
            break
        if not line or PREDICTION_HEADER_PATTERN.match(line):
            continue
        cells = _extract_class_cells(line, delimiter)
        if len(cells) < 2 or None in (
            classes := (parse_class_index(cells[0]), parse_class_index(cells[1]))
        ):
            raise InputError(
                f"{source.format_location(line_number)} is not a class prediction such as '1 2:no "
                f"1:yes + 0.8': {format_value(line)}. Check whether the file is truncated, or "
                "holds regression output.",
                code="malformed_file",
            )
        rows.append((line_number, *classes))
    if not rows:
        raise source.make_empty_error()
    line_numbers, true_classes, predicted_classes = map(list, zip(*rows, strict=True))
    return PredictionList(line_numbers, true_classes, predicted_classes, class_names)


def _extract_class_cells(line: str, delimiter: str) -> Sequence[str]:
    """Return the true and predicted `index:name` cells, or fewer cells if `line` is invalid."""
    if not delimiter:
        return match.groups() if (match := PREDICTION_PATTERN.fullmatch(line)) else ()
    if len(line) >= csv.field_size_limit() or delimiter not in ",;\t":
        return ()
    if not QUOTING_PATTERN.search(line):
        return line.split(delimiter)[1:3]
    csv_line = re.sub(r"(\d+:)'", r"'\1", line)  # Weka quotes either the label or the entire cell
    quote = '"' if re.search(f'(^|{delimiter})"', line) else "'"  # spreadsheets write double quotes
    reader = csv.reader(
        [csv_line.rstrip("\\")],
        delimiter=delimiter,
        quotechar=quote,
        escapechar="\\",
        skipinitialspace=True,
    )
    return next(reader)[1:3]
