"""Rules for a first or last row that is not data: a second header, totals, or a truncated row."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fmeasure.core.errors import AmbiguousInputError, InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.header import HEADER_CANDIDATES, Layout
from fmeasure.inputs.label_parsing import clean_text, parse_number

TOTAL_PATTERN = re.compile(r"(?i)(grand |sub)?totals?\b.{0,20}|(sum|average|mean|overall|count):?")
# A unit, a separator line or a dtype name.
SUBHEADER_PATTERN = re.compile(
    r"[(\[].*[)\]]|[-=_: ]{3,}|str(ing)?|text|int(eger)?(64)?|<chr>|<fct>"
)
TRUNCATION_HINT = "Copy the file again or, if it is complete, end it with a line break."
TYPE_INFERENCE_ROW_COUNT = 20
RARE_LABEL_ROW_COUNT = 3  # at up to this many rows per distinct label, unique labels are normal


class BoundaryRows(NamedTuple):
    """The first and last rows of a delimited file or worksheet that has been read."""

    file_name: str
    first_location: str | None  # None if there is no data
    layout: Layout
    sample: Sequence[Sequence[str]]
    last_row: Sequence[str]
    has_final_newline: bool

    def validate(self, scored_indices: Sequence[int], label_counts: Mapping[str, int]) -> list[str]:
        """Reject an ambiguous header, a second header, a totals row or a truncated last label."""
        self._validate_last_row(scored_indices, label_counts)
        header = self.layout.header or [""] * self.layout.column_count
        header_labels = [header[i] for i in scored_indices if header[i] in label_counts]
        if self.layout.is_header_inferred and header_labels:
            raise AmbiguousInputError(
                f"The first line of {self.file_name} could be a header or a row, since "
                f"{format_value(header_labels[0])} is a label in a later row.",
                HEADER_CANDIDATES[::-1],
            )
        if (location := self.first_location) is None:
            return []
        pandas_header = list(map(str, range(self.layout.column_count)))
        if (
            not self.layout.header
            and self.layout.column_count > 1
            and self.sample[0] == pandas_header
        ):
            return [
                f"Scored {location}. If it is pandas' default header, pass "
                f"{format_option('header')}."
            ]
        if self.layout.header and len(self.sample) > 2:
            return self._validate_first_row(location, scored_indices, label_counts)
        return []

    def _validate_first_row(
        self, location: str, scored_indices: Sequence[int], label_counts: Mapping[str, int]
    ) -> list[str]:
        """Raise InputError if the first row is a second header. Return a note if it may be one."""
        cells = [clean_text(self.sample[0][i]) for i in scored_indices]
        are_unique_words = all(
            cell and label_counts.get(cell) == cells.count(cell) and parse_number(cell) is None
            for cell in cells
        )
        if not (cells and are_unique_words):
            return []
        other_labels = [label for label in label_counts if label and label not in cells]
        has_header_word = any(
            column_names.normalize_name(cell) in column_names.KNOWN
            or SUBHEADER_PATTERN.fullmatch(cell)
            for cell in cells
        )
        columns = zip(*self.sample[:TYPE_INFERENCE_ROW_COUNT], strict=True)
        if (
            has_header_word
            or any(map(_is_word_above_numbers, columns))
            or all(parse_number(label) is not None for label in other_labels)
        ):
            raise InputError(
                f"{location} looks like a second header ({format_list(cells)}). Remove it.",
                code="malformed_file",
            )
        if len(self.sample) > RARE_LABEL_ROW_COUNT * len(other_labels):
            return [
                f"Scored {location}, whose labels occur in no other row. If it is a second "
                "header, remove it."
            ]
        return []

    def _validate_last_row(
        self, scored_indices: Sequence[int], label_counts: Mapping[str, int]
    ) -> None:
        """Raise InputError if the last row is a totals row, or ends in a truncated label."""
        row = list(map(clean_text, self.last_row))
        column_index, first_cell = next(((i, cell) for i, cell in enumerate(row) if cell), (0, ""))
        earlier_rows = self.sample[:-1] if column_index < self.layout.column_count else []
        earlier_cells = [clean_text(earlier_row[column_index]) for earlier_row in earlier_rows]
        labels = [row[i] for i in scored_indices if i < len(row)]
        is_scored = column_index in scored_indices
        # In an id or label column, a word such as "Total" is enough to mark a totals row. In a
        # free-text column, the row must also have a missing or rare label.
        is_free_text = not is_scored and not all(
            map(_is_identifier, earlier_cells[:TYPE_INFERENCE_ROW_COUNT])
        )
        has_rare_label = any(
            not label or label_counts.get(label, 0) <= len(labels) for label in labels
        )
        is_new_value = first_cell not in earlier_cells and (
            not is_scored or label_counts.get(first_cell, 0) <= len(labels)
        )
        are_words = is_scored and len(labels) > 1 and all(map(_is_word, labels))
        may_be_labels = are_words and len(self.sample) <= RARE_LABEL_ROW_COUNT * len(label_counts)
        is_anomalous = is_new_value and (has_rare_label or not is_free_text) and not may_be_labels
        if TOTAL_PATTERN.fullmatch(first_cell) and len(earlier_cells) > 1 and is_anomalous:
            raise InputError(
                f"The last row of {self.file_name} looks like a totals row "
                f"({format_value(first_cell)}). Remove it, or if that is a class, list the classes "
                f"in {format_option('labels')}.",
                code="malformed_file",
            )
        if not self.has_final_newline and len(row) - 1 in scored_indices:
            last_cell = row[-1]
            completions = [
                label
                for label in label_counts
                if label.startswith(last_cell) and label != last_cell
            ]
            is_unique = label_counts.get(last_cell) == 1
            if last_cell and completions and is_unique and parse_number(last_cell) is None:
                raise InputError(
                    f"{self.file_name} ends in {format_value(last_cell)}, which looks like "
                    f"{format_value(completions[0])} truncated. {TRUNCATION_HINT}",
                    code="truncated_file",
                )


def _is_word_above_numbers(column: Sequence[str]) -> bool:
    first_cell, *later_cells = map(clean_text, column)
    return _is_word(first_cell) and None not in map(parse_number, later_cells)


def _is_word(text: str) -> bool:
    """Test whether `text` contains a letter and is not a number."""
    return any(map(str.isalpha, text)) and parse_number(text) is None


def _is_identifier(text: str) -> bool:
    """Test whether `text` contains a digit and no space."""
    return any(map(str.isdigit, text)) and " " not in text
