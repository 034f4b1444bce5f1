"""Excel workbooks. An error cell, or a formula without a cached value, is a missing value."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.inputs.inference.header import LayoutHints
from fmeasure.inputs.label_parsing import UNSAVED_FORMULA_MARKER
from fmeasure.io.formats.base import Batch, ColumnRequest
from fmeasure.io.formats.csv_parsing import Records
from fmeasure.io.formats.dialects import Record
from fmeasure.io.formats.sheets import SheetFile, make_batch
from fmeasure.io.sources import Source

MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # zip (xlsx) and OLE (xls)
UNCACHED_FORMULA_PATTERN = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


class WorkbookFile(SheetFile):
    """One sheet of a workbook, fully loaded as text."""

    def __init__(self, source: Source, hints: LayoutHints) -> None:
        records, notes = read_sheet(source, hints.sheet)
        super().__init__(source, records, hints)
        self.notes += notes
        self._records = records[self.layout.skipped_count :]

    @property
    def last_row(self) -> list[str]:
        """The cells of the last row, or an empty list if there are no rows."""
        return self._records[-1][1] if self._records else []

    def iterate_batches(self, requests: Sequence[ColumnRequest]) -> Iterator[Batch]:
        """Yield all rows as one batch, except repeated headers."""
        if not self._records:
            return
        line_numbers, rows = zip(*self._records, strict=True)
        records = Records(
            columns=[pa.array(column, pa.string()) for column in zip(*rows, strict=True)],
            field_counts=np.full(len(rows), self.column_count),
            extra_fields={},
            line_offsets=np.array(line_numbers),
        )
        _, is_header = self.classify_records(records)
        self.report_repeated_headers(records.line_offsets[is_header].tolist())
        yield make_batch(records, np.flatnonzero(~is_header), requests)


def read_sheet(source: Source, requested_name: str | None) -> tuple[list[Record], list[str]]:
    """Return the nonblank rows of one sheet, and a note if it was chosen from several.

    Without `requested_name`, prefer the first visible sheet with at least two rows and columns.
    """
    with source.open("rb") as file:
        try:
            workbook = CalamineWorkbook.from_filelike(file)
            all_sheets = (
                workbook.get_sheet_by_name(name, load_merged_cells=False)
                for name in workbook.sheet_names
            )
            sheets = {sheet.name: sheet for sheet in all_sheets if sheet.height}
        except CalamineError as error:
            raise source.make_corrupt_error("workbook data", error) from None
        if not sheets:
            raise source.make_empty_error()
        if requested_name not in (*sheets, None):
            raise InputError(
                f"{source.name} has no sheet {format_value(requested_name)}. It has "
                f"{format_list(sheets)}.",
                code="unknown_column",
            )
        hidden_names = {
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible != SheetVisibleEnum.Visible
        }

        def rank_sheet(name: str) -> tuple[bool, bool]:
            return name in hidden_names, min(sheets[name].height, sheets[name].width) < 2

        sheet_name = requested_name or min(sheets, key=rank_sheet)
        raw_rows = sheets[sheet_name].to_python(skip_empty_area=False, preserve_errors=True)
        rows = [list(map(_format_cell, row)) for row in raw_rows]
        try:
            sheet_index = workbook.sheet_names.index(sheet_name)
            uncached_cells = list(_find_uncached_formulas(file, sheet_index))
        except Exception as error:  # a corrupt archive raises many exception types
            raise source.make_corrupt_error("workbook data", error) from None
        for row_index, column_index in uncached_cells:
            rows += [[] for _ in range(row_index + 1 - len(rows))]
            rows[row_index] += [""] * (column_index + 1 - len(rows[row_index]))
            rows[row_index][column_index] = UNSAVED_FORMULA_MARKER
    column_count = max(map(len, rows))
    records = [
        (line_number, fields + [""] * (column_count - len(fields)))
        for line_number, fields in enumerate(rows, 1)
        if "".join(fields).strip()
    ]
    note = (
        f"Read only the sheet {format_value(sheet_name)}. Choose another with "
        f"{format_option('sheet')}."
    )
    return records, [note] if len(sheets) > 1 and requested_name is None else []


def _format_cell(cell: Any) -> str:
    """Format a cell value as text, with no decimal point for an integral float."""
    if type(cell).__name__ == "CellError":
        return str(cell.value)
    return str(cell).removesuffix(".0") if type(cell) is float else str(cell)


def _find_uncached_formulas(file: IO[bytes], sheet_index: int) -> Iterator[tuple[int, int]]:
    """Yield the 0-based (row, column) of valueless formulas, which calamine reads as empty."""
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet = workbook.findall(".//{*}sheet")[sheet_index]
        relationship_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        sheet_path = next(
            relationship.attrib["Target"]
            for relationship in relationships
            if relationship.attrib["Id"] == relationship_id
        )
        member_name = sheet_path[1:] if sheet_path.startswith("/") else f"xl/{sheet_path}"
        sheet_xml = archive.read(member_name)
    if b"<f" not in sheet_xml:
        return
    for column_letters, row_number in UNCACHED_FORMULA_PATTERN.findall(sheet_xml):
        column_number = sum(
            (letter - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(column_letters))
        )
        yield int(row_number) - 1, column_number - 1
