"""Loading of the columns that have a role, in one pass over each table, with aligned rows."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from fmeasure.core.errors import AmbiguousInputError, InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.options import MISSING_PREDICTION_CANDIDATES
from fmeasure.core.types import Array
from fmeasure.inputs import canonical
from fmeasure.inputs.inference import keys
from fmeasure.inputs.inference.profiles import (
    ColumnProfile,
    LoadRequest,
    Representation,
    TableProfile,
)
from fmeasure.inputs.inference.role_selection import validate_not_shards
from fmeasure.inputs.inference.roles import ScoredColumns
from fmeasure.inputs.inference.tables import infer_roles
from fmeasure.inputs.label_parsing import clean_text
from fmeasure.io.dataset import Columns
from fmeasure.io.formats.columnar import DEFAULT_INDEX_NAME
from fmeasure.io.formats.sheets import SheetFile
from fmeasure.io.formats.workbook import WorkbookFile
from fmeasure.io.request import ReadRequest
from fmeasure.io.tables import join
from fmeasure.io.tables.join import ABSENT_ROW, JoinResult
from fmeasure.io.tables.table import Table

MIN_IDENTICAL_SHARD_ROWS = 20  # smaller shards can be equal by chance


class LoadedTables:
    """The tables of a request. The scored rows are those of the truth that `select_rows` keeps."""

    def __init__(self, request: ReadRequest) -> None:
        self.request = request
        self.spec = spec = request.spec
        self.tables = _open_tables(request)
        self.roles, self._role_notes, self.selector = infer_roles(
            self.tables, spec, request.row_type, request.requires_scores
        )
        may_be_shards = len(self.tables) == 2 and request.may_be_shards and self.selector
        if may_be_shards and not spec.is_explicit("id", "align"):
            validate_not_shards(self.roles.inputs[0].column, self.tables[1], spec)
        self.join_result = self._load_and_align()
        self._row_indices: dict[TableProfile, Array | None] = dict(
            zip(self.tables, self.join_result.row_indices, strict=True)
        )

    @property
    def row_count(self) -> int:
        """The number of scored rows."""
        row_indices = self._row_indices[self.tables[0]]
        return self.tables[0].row_count if row_indices is None else len(row_indices)

    @property
    def notes(self) -> list[str]:
        """The notes on the roles, the files and the join."""
        table_notes = (*table.notes for table in self.tables)
        return [*self._role_notes, *table_notes, *self.join_result.mismatches]

    def get_representation(self, scored: ScoredColumns) -> Representation:
        """Return the representation in which the task takes the truth or a system."""
        if scored.column.is_nested:
            return "lists" if self.request.row_type == "labels" else "objects"
        if self.request.row_type in ("text", "json"):
            return "objects"
        return "categories" if scored.has_labels or scored.column.has_lists else "numbers"

    def get_values(self, column: ColumnProfile, representation: Representation) -> Any:
        """Return a value per scored row, which is missing where the column's table lacks it."""
        [values] = column.table.load([(column, representation)])
        row_indices = self._row_indices[column.table]
        return values if row_indices is None else canonical.take_rows(values, row_indices)

    def load(self, requests: Sequence[LoadRequest]) -> None:
        """Load the columns in one pass over each table."""
        for table in self.tables:
            table.load([request for request in requests if request[0].table is table])

    def select_rows(self, row_indices: Array) -> None:
        """Keep only the scored rows at `row_indices`."""
        self._row_indices = {table: self._map_rows(table, row_indices) for table in self.tables}

    def format_location(self, column: ColumnProfile, row_index: int) -> str:
        """Format the location of a scored row in the column's table."""
        table = next(table for table in self.tables if table is column.table)
        if (table_row := int(self._map_rows(table, np.array(row_index)))) != ABSENT_ROW:
            return table.format_location(table_row)
        earlier_count = np.count_nonzero(self._map_rows(table, np.arange(row_index)) != ABSENT_ROW)
        for next_row, (file, line_number) in zip(*table.locate_blank_lines(), strict=True):
            if next_row >= earlier_count:
                return file.source.format_location(line_number)
        return table.name

    def read_text(self, column: ColumnProfile, row_index: int) -> str:
        """Read the cleaned text of one cell of a scored row."""
        table_rows = self._map_rows(column.table, np.array([row_index]))
        [[value]] = column.table.read_values_at([column], table_rows)
        return clean_text(value)

    def describe_cell(self, column: ColumnProfile, row_index: int) -> str:
        """Return a clause with the location, column and text of a cell."""
        text = self.read_text(column, row_index)
        content = format_value(text) if text else "empty"
        return f"{self.format_location(column, row_index)}: {column.display_name} is {content}"

    def make_cell_error(self, column: ColumnProfile, row_index: int, suffix: str) -> InputError:
        """Create an error whose message describes a cell, and continues with `suffix`."""
        return InputError(self.describe_cell(column, row_index) + suffix, code="invalid_value")

    def read_input_columns(self, columns: Columns, excluded: Collection[ColumnProfile]) -> Columns:
        """Read the tables' own columns at the scored rows in `columns["row"]`."""
        row_indices = np.array(columns["row"], np.int64)
        result: Columns = {}
        for table in self.tables:
            table.discover_columns()
            included = [column for column in table.all_columns if column not in excluded]
            table_rows = self._map_rows(table, row_indices)
            value_lists = table.read_values_at(included, table_rows) if included else ()
            for column, values in zip(included, value_lists, strict=True):
                name = column.name
                if result.get(name) != values:  # a second file's copy of an id adds nothing
                    while name in result or name in columns:
                        name = f"{'input' if table is self.tables[0] else 'system'}_{name}"
                    result[name] = values
        return result

    def _map_rows(self, table: TableProfile, scored_rows: Array) -> Array:
        row_indices = self._row_indices[table]
        return scored_rows if row_indices is None else row_indices.take(scored_rows)

    def _list_role_requests(self) -> list[LoadRequest]:
        roles = self.roles
        requests: list[LoadRequest] = [
            (column, self.get_representation(scored))
            for scored in roles.inputs
            for column in scored.columns
        ]
        requests += [(grouping.column, grouping.representation) for grouping in roles.groupings]
        requests += [(column, "numbers") for column in (roles.weight, roles.frequency) if column]
        requests += [(column, "categories") for column in (roles.cluster,) if column]
        return requests

    def _load_and_align(self) -> JoinResult:
        """Load the columns with a role, and in the same pass those that can show the row order."""
        first, *others = self.tables
        scored_columns, ids = self.roles.scored_columns, self.roles.ids
        infers_ids = not (ids or self.spec.is_explicit("id", "align"))
        key_pairs = [
            *keys.find_key_pairs(first, other, scored_columns) for other in others * infers_ids
        ]
        shard_key = keys.find_shard_key(first) if infers_ids else None
        key_columns = [*ids, *(*pair[:2] for pair in key_pairs), *filter(None, [shard_key])]
        self.load([*self._list_role_requests(), *((column, "keys") for column in key_columns)])
        if infers_ids:
            self._validate_shards(shard_key)
        if infers_ids and others:
            ids = keys.infer_id_columns(self.tables, key_pairs, scored_columns, self.spec)
            self.roles = self.roles._replace(ids=ids)
        if ids:
            result = join.join_by_id(ids)
        else:
            if not self.spec.is_explicit("align", "header"):
                keys.validate_pandas_header(self.tables)
            result = join.join_by_position(self.tables) if others else JoinResult([None])
        for table in self.tables:
            table.release("keys")
        if result.mismatches and self.spec.get("missing", "error") == "error":
            raise self._make_mismatch_error(result.mismatches)
        return result

    def _validate_shards(self, key_column: ColumnProfile | None) -> None:
        table, truth = self.tables[0], self.roles.inputs[0]
        if duplicates := table.find_identical_shards(MIN_IDENTICAL_SHARD_ROWS):
            raise keys.make_overlap_error(
                f"Some shards are identical: {format_list(duplicates, 3, str)}."
            )
        if key_column:
            truth_codes = np.zeros(table.row_count, bool)
            if self.get_representation(truth) == "categories":
                truth_codes = table.load([(truth.column, "categories")])[0].codes
            keys.validate_disjoint_shards(key_column, *table.index_shards(), truth_codes)

    def _make_mismatch_error(self, mismatches: Sequence[str]) -> InputError:
        for table in self.tables:  # a totals row is a likelier cause, and has a better remedy
            table.validate_boundary_rows([], {})
        remedy = (
            f"Use {format_option('missing', 'wrong')} to count rows with no prediction as wrong, "
            f"or {format_option('missing', 'drop')} to drop them. Both drop extra predictions."
        )
        # By position, a row that is lost anywhere but at the end shifts all later ones.
        candidates = MISSING_PREDICTION_CANDIDATES if self.roles.ids else ()
        return AmbiguousInputError(
            "\n".join([*mismatches, remedy]),
            candidates,
            code="length_mismatch",
            is_exhaustive=False,
        )


def _open_tables(request: ReadRequest) -> list[Table]:
    """Open the tables, or reuse those of an earlier candidate. Record the option `header`."""
    tables: list[Table] = []
    for file_index, argument in enumerate(request.files):
        hints = request.make_layout_hints(file_index)
        cache_key = (file_index, argument, hints)
        if cache_key not in request.workspace.tables:
            request.workspace.tables[cache_key] = Table(request.workspace, argument, hints)
        tables.append(request.workspace.tables[cache_key])
    files = [table.files[0] for table in tables]
    if "sheet" in request.spec and not any(isinstance(file, WorkbookFile) for file in files):
        raise InputError(
            f"{format_option('sheet')} applies only to workbooks, and {tables[0].name} is not one.",
            code="inapplicable_option",
        )
    if any(DEFAULT_INDEX_NAME in table.column_names for table in tables) and len(tables) > 1:
        for table in tables:
            table.expose_default_index()
    if header_flags := {file.has_header for file in files if isinstance(file, SheetFile)}:
        has_header = header_flags.pop() if len(header_flags) == 1 else None
        reasons = {
            True: "the first line is unlike the rows below it",
            False: "the first line is like the rows below it",
            None: "only some files have a header",
        }
        request.spec.infer("header", has_header, reasons[has_header])
    return tables
