"""The files that one input argument resolves to, viewed as a single table."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fmeasure.core.arrays import sort_unique
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list
from fmeasure.core.progress import add_processed_rows
from fmeasure.core.types import Array
from fmeasure.inputs.encoding import encode_items
from fmeasure.inputs.inference import column_names
from fmeasure.inputs.inference.header import LayoutHints
from fmeasure.inputs.inference.profiles import (
    ColumnProfile,
    LoadRequest,
    Representation,
    TableProfile,
)
from fmeasure.io.formats.base import SAMPLE_ROW_COUNT, Batch, Chunk, ColumnRequest, TableFile
from fmeasure.io.formats.table_formats import open_table_file
from fmeasure.io.sources import Workspace, find_duplicate_shards, report_duplicate_shards
from fmeasure.io.tables import column_readers
from fmeasure.io.tables.column_readers import READERS, CellError, ColumnReader

RESAMPLED_CLASS_COUNT = 20
RESAMPLED_CLASS_SIZE = 100  # rows of each of those classes that a new sample includes


class _BatchLocation(NamedTuple):
    """The origin of a batch that has been read."""

    first_row: int  # its index in the table
    file: TableFile
    lines: Array | range | None  # the line number of each row, if the format has lines


class Table(TableProfile):
    """The shards of one input argument. Partition keys follow the stored columns."""

    def __init__(self, workspace: Workspace, argument: str, hints: LayoutHints) -> None:
        super().__init__()
        sources = workspace.resolve_sources(argument)
        is_shard = [source.name for source in sources] != [argument] and argument != "-"
        self.files = [open_table_file(source, hints, is_shard) for source in sources]
        self.name = argument if len(self.files) > 1 else sources[0].name
        self.shard_count = len(self.files)
        self.has_header = self.files[0].has_header
        self.has_decimal_comma = self.files[0].has_decimal_comma
        self.id_column_index = self.files[0].id_column_index
        self.row_count = 0
        self._batch_locations: list[_BatchLocation] = []
        self._loaded: dict[LoadRequest, Any] = {}
        self._spread_sample: list[list[Any]] = []  # by column; set by `resample`
        self._has_all_columns = False
        self._update_schema()
        if not any(file.sample for file in self.files):
            raise sources[0]._replace(name=self.name).make_empty_error()

    def _update_schema(self) -> None:
        """Collect the column names from the files."""
        first_file = self.files[0]
        self.column_names = list(first_file.column_names)
        partition_keys = dict.fromkeys(key for file in self.files for key in file.source.partition)
        self.partition_keys = [key for key in partition_keys if key not in self.column_names]
        self._column_orders = [_align_columns(file, first_file) for file in self.files]
        self.column_names += self.partition_keys
        self.index_column_names = first_file.index_columns

    def discover_columns(self) -> None:
        """Add the columns that first appear after the sample rows."""
        if not self._has_all_columns:
            self._has_all_columns = True
            for file in self.files:
                file.discover_columns()
            self._update_schema()

    @property
    def notes(self) -> list[str]:
        """The notes on duplicate shards, followed by each file's notes."""
        sources = [file.source for file in self.files if file.sample]
        return [*report_duplicate_shards(sources), *(*file.notes for file in self.files)]

    def expose_default_index(self) -> None:
        """Add the row numbers as a column, if pandas saved them as the index of a single file."""
        if self.shard_count == 1:
            self.files[0].expose_default_index()
            self._update_schema()

    def find_identical_shards(self, min_row_count: int) -> list[str]:
        """Describe the shards of at least `min_row_count` rows that equal an earlier one."""
        files = (file for file in self.files if len(file.sample) >= min_row_count)
        return find_duplicate_shards([file.source for file in files])

    def index_shards(self) -> tuple[Array, Array]:
        """Return the index of each row's file, and of its partition. A column must be loaded."""
        first_rows, files, _ = zip(*self._batch_locations, strict=True)
        batch_sizes = np.diff([*first_rows, self.row_count])
        shard_indices, partition_indices = (
            encode_items(keys).codes.repeat(batch_sizes)
            for keys in (files, [tuple(file.source.partition.items()) for file in files])
        )
        return shard_indices, partition_indices

    def resample(self, labels: ColumnProfile) -> None:
        """Replace the sample with rows from the whole table, and from each class of `labels`."""
        [values] = self.load(
            [(labels, "lenient_numbers" if labels.is_fractional else "categories")]
        )
        if self._spread_sample or self.row_count <= len(labels.sample_values):
            return
        codes, categories = (values, ()) if labels.is_fractional else values
        class_rows = (
            np.flatnonzero(codes == code)[:RESAMPLED_CLASS_SIZE]
            for code in range(min(len(categories), RESAMPLED_CLASS_COUNT))
        )
        spread_rows = np.linspace(0, len(codes) - 1, SAMPLE_ROW_COUNT).astype(np.int64)
        row_indices = sort_unique(np.concatenate([spread_rows, *class_rows]))
        self._spread_sample = self.read_values_at(self.all_columns, row_indices)
        for profile in self._profiles.values():
            profile.clear_cache()

    def load(self, requests: Sequence[LoadRequest]) -> list[Any]:
        """Return all rows of each column. Those not yet cached are read in one pass."""
        if missing := [
            request for request in dict.fromkeys(requests) if request not in self._loaded
        ]:
            readers = [(column, READERS[representation]) for column, representation in missing]
            self._loaded |= zip(missing, self._read_columns(readers), strict=True)
        return [self._loaded[request] for request in requests]

    def release(self, representation: Representation) -> None:
        """Remove the columns that are loaded in `representation` from the cache."""
        self._loaded = {
            key: values for key, values in self._loaded.items() if key[1] != representation
        }

    def _read_columns(self, requests: Sequence[tuple[ColumnProfile, ColumnReader]]) -> list[Any]:
        """Load each requested column with its reader, in one pass over the files."""
        parts_by_column: list[list[tuple[Any, TableFile]]] = [[] for _ in requests]
        self.row_count = 0
        self._batch_locations = []
        for file, batch in self._iterate_batches(requests):
            self._batch_locations.append(_BatchLocation(self.row_count, file, batch.line_numbers))
            for (column, _), parts, chunk in zip(
                requests, parts_by_column, batch.columns, strict=True
            ):
                if isinstance(chunk, CellError):
                    location = self.format_location(self.row_count + chunk.row_index)
                    raise InputError(
                        f"{location}: {column.display_name} {chunk.description}",
                        code="malformed_file",
                    )
                parts.append((chunk, file))
            self.row_count += batch.row_count
            add_processed_rows(batch.row_count)
        if not self.row_count:
            raise self.files[0].source._replace(name=self.name).make_empty_error()
        # Popping frees each column's chunks before the next column is concatenated.
        return [reader.concatenate(parts_by_column.pop(0)) for _, reader in requests]

    def _iterate_batches(
        self, requests: Sequence[tuple[ColumnProfile, ColumnReader]]
    ) -> Iterator[tuple[TableFile, Batch]]:
        """Yield each non-empty batch with its file. A batch has one converted chunk per request."""
        readers = [
            (column.column_index, column_readers.make_field_reader(reader, column.path))
            for column, reader in requests
        ]
        for file, column_order in zip(self.files, self._column_orders, strict=True):
            if not file.sample:
                continue
            stored_count = len(column_order)
            file_readers = [(column_order[i], reader) for i, reader in readers if i < stored_count]
            # If only partition keys are requested, read one column to get the row counts.
            file_readers = file_readers or [(0, READERS["categories"])]
            file_requests = [
                ColumnRequest(i, partial(reader.convert_chunk, file=file), reader.is_categorical)
                for i, reader in file_readers
            ]
            for row_count, file_chunks, lines in file.iterate_batches(file_requests):
                stored_chunks = iter(file_chunks)
                chunks = [
                    next(stored_chunks)
                    if i < stored_count
                    else reader.convert_chunk(self._repeat_partition(file, i, row_count), file)
                    for i, reader in readers
                ]
                if row_count:
                    yield file, Batch(row_count, chunks, lines)

    def read_values_at(
        self, columns: Sequence[ColumnProfile], row_indices: Array
    ) -> list[list[Any]]:
        """Reread the files for each column's values at `row_indices`. A negative index is None."""
        sort_order = np.argsort(row_indices, kind="stable")
        sorted_rows = row_indices.take(sort_order)
        values = np.full((len(columns), len(row_indices)), None, object)
        requests = [(column, READERS["lists"]) for column in columns]
        first_row = 0
        for file, batch in self._iterate_batches(requests):
            in_batch = slice(
                *np.searchsorted(sorted_rows, [first_row, first_row + batch.row_count])
            )
            for column_values, chunk in zip(values, batch.columns, strict=True):
                selected = _take_rows(chunk, sorted_rows[in_batch] - first_row)
                objects = READERS["objects"].convert_chunk(selected, file)
                column_values[sort_order[in_batch]] = np.fromiter(objects, object, len(objects))
            first_row += batch.row_count
            if in_batch.stop == len(row_indices):
                break
        return values.tolist()

    def format_location(self, row_index: int) -> str:
        """Format the file and line, or row number, of a row. The table must have been read."""
        batches = self._batch_locations
        batch_index = bisect_right(batches, row_index, key=lambda batch: batch.first_row) - 1
        first_row, file, lines = batches[batch_index]
        if lines is not None:
            return file.source.format_location(lines[row_index - first_row])
        file_first_row = next(batch.first_row for batch in batches if batch.file is file)
        return f"{file.source.name}, row {row_index - file_first_row + 1:,}"

    def locate_blank_lines(self) -> tuple[Array, list[tuple[TableFile, int]]]:
        """Return the next row's index, and the (file, line), for each blank line.

        Only single-column files record their blank lines.
        """
        next_rows = [np.empty(0, np.int64)]
        locations = []
        for file in self.files:
            batches = [batch for batch in self._batch_locations if batch.file is file]
            if batches and len(file.blank_lines):
                first_rows, _, batch_lines = zip(*batches, strict=True)
                row_lines = np.concatenate(batch_lines)
                next_rows.append(first_rows[0] + np.searchsorted(row_lines, file.blank_lines))
                locations += [(file, line) for line in file.blank_lines]
        return np.concatenate(next_rows), locations

    def validate_boundary_rows(
        self, scored_columns: Sequence[ColumnProfile], label_counts: Mapping[str, int]
    ) -> list[str]:
        """Reject a file whose first or last row is not data, by `label_counts`. Return notes."""
        notes = []
        for file, column_order in zip(self.files, self._column_orders, strict=True):
            if file.sample:
                column_indices = [
                    column_order[column.column_index]
                    for column in scored_columns
                    if column.column_index < len(column_order)
                ]
                notes += file.validate_boundary_rows(column_indices, label_counts)
        return notes

    def get_sample(self, column_index: int) -> list[Any]:
        """Return a column's values in the sample rows."""
        if column_index < len(self._spread_sample):
            return self._spread_sample[column_index]
        return self.get_leading_values(column_index)

    def get_leading_values(self, column_index: int) -> list[Any]:
        """Return a column's values in the first rows of the first nonempty file."""
        file_index = next(i for i, file in enumerate(self.files) if file.sample)
        file, column_order = self.files[file_index], self._column_orders[file_index]
        if column_index >= len(column_order):
            return self._repeat_partition(file, column_index, len(file.sample))
        stored_index = column_order[column_index]
        return [row[stored_index] for row in file.sample]

    def _repeat_partition(self, file: TableFile, position: int, row_count: int) -> list[Any]:
        """Return the file's value of the partition key at `position`, `row_count` times."""
        return [file.source.partition.get(self.column_names[position])] * row_count


def _align_columns(file: TableFile, first_file: TableFile) -> Sequence[int]:
    """Return the index in `file` of each column of `first_file`."""
    names = [column_names.fold_name(name) for name in file.column_names]
    expected_names = [column_names.fold_name(name) for name in first_file.column_names]
    if names == expected_names:
        return range(len(names))
    if sorted(names) != sorted(expected_names) or len(set(names)) < len(names):
        raise InputError(
            f"{file.source.name} has the columns {format_list(file.column_names, 10)}, but "
            f"{first_file.source.name} has {format_list(first_file.column_names, 10)}. "
            "All shards must have the same columns.",
            code="malformed_file",
        )
    return [names.index(name) for name in expected_names]


def _take_rows(chunk: Chunk, row_indices: Array) -> Chunk:
    if isinstance(chunk, list):
        return [chunk[i] for i in row_indices.tolist()]
    return chunk[row_indices].tolist() if isinstance(chunk, np.ndarray) else chunk.take(row_indices)
