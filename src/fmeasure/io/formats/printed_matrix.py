"""Extraction of a confusion matrix printed by NumPy, pandas or R from surrounding text."""

import re
from collections.abc import Sequence

from fmeasure.core.errors import InputError
from fmeasure.inputs.inference import column_names
from fmeasure.io.formats.dialects import Record

NUMBER_PATTERN = r"\d+\.?\d*(?:e[+-]?\d+)?"
ARRAY_PATTERN = re.compile(r"\[\s*(?:\[\s*\d[\d\s.,e+-]*\][\s,]*(?:\.\.\.[\s,]*)?){2,}\]")
ROW_PATTERN = re.compile(rf"(?:(\S.*?)\s+)??((?:{NUMBER_PATTERN}\s+)*{NUMBER_PATTERN})")


def find_printed_matrix(lines: Sequence[str]) -> list[Record]:
    """Return the records of the printed matrix in `lines`, or an empty list if there is none."""
    text = "".join(lines)
    array_matches = list(ARRAY_PATTERN.finditer(text))
    _validate_matrix_count(len(array_matches))
    if array_matches:
        array_text = array_matches[0][0]
        if "..." in array_text:
            raise InputError(
                "The printed matrix omits some counts as '...'. Save it with numpy.savetxt.",
                code="invalid_matrix",
            )
        first_line = len(text[: array_matches[0].start() + 1].splitlines())
        return [
            (first_line + array_text.count("\n", 0, row.start()), row[1].replace(",", " ").split())
            for row in re.finditer(r"\[([^\[\]]+)\]", array_text)
        ]
    matrices = [records for i in range(len(lines)) if (records := _parse_labeled_matrix(lines, i))]
    _validate_matrix_count(len(matrices))
    return matrices[0] if matrices else []


def _validate_matrix_count(matrix_count: int) -> None:
    if matrix_count > 1:
        raise InputError(
            f"The file has {matrix_count} matrices; expected one. Keep only the matrix to score.",
            code="invalid_matrix",
        )


def _parse_labeled_matrix(lines: Sequence[str], start: int) -> list[Record]:
    """Parse labeled rows of counts from `lines[start]`, below a header that ends in their labels.

    Return the records of the optional caption, the header and the rows, or else an empty list.
    """
    if start < 1 or any(delimiter in lines[start] for delimiter in "\t;"):
        return []
    # The header is up to two lines above, since pandas prints the row heading in between.
    for header_index in range(start - 1, max(start - 3, -1), -1):
        header = " ".join(lines[header_index].split())
        is_adjacent = header_index == start - 1
        sizes = range(len(lines[start].split()) - 1, 1, -1)
        class_count = next((size for size in sizes if _is_matrix_at(lines, start, size, header)), 0)
        if not class_count or (not is_adjacent and ROW_PATTERN.fullmatch(lines[start - 1].strip())):
            continue
        body = map(str.split, lines[start : start + class_count])
        rows = [
            (line_number, [" ".join(words[:-class_count]), *words[-class_count:]])
            for line_number, words in enumerate(body, start + 1)
        ]
        labels = [fields[0] for _, fields in rows]
        corner = header.removesuffix(" ".join(labels)).strip()
        header_line = header_index + 1
        if is_adjacent:
            row_heading = corner
            column_heading = lines[header_index - 1].strip() if header_index else ""
            caption_line = header_line - 1
        else:
            row_heading = lines[start - 1].strip()
            column_heading = corner
            caption_line = header_line
        records = [(header_line, [row_heading, *labels]), *rows]
        axis_names = column_names.TRUTH | column_names.PREDICTION
        if column_names.normalize_name(column_heading) in axis_names:
            return [(caption_line, ["", column_heading]), *records]
        return records
    return []


def _is_matrix_at(lines: Sequence[str], start: int, class_count: int, header: str) -> bool:
    """Test whether `class_count` rows of counts begin at `start`, with labels that end `header`."""
    labels = []
    for line in lines[start : start + class_count]:
        words = line.split()
        if len(words) <= class_count:
            return False
        if not all(re.fullmatch(NUMBER_PATTERN, word) for word in words[-class_count:]):
            return False
        labels.append(" ".join(words[:-class_count]))
        if labels[-1] not in header:
            return False
    return len(labels) == class_count and f" {header}".endswith(" " + " ".join(labels))
