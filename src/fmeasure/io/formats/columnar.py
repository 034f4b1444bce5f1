"""Parquet files, and Arrow IPC files and streams, which include Feather."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa
lazy from pyarrow import parquet

from fmeasure.io.formats import blocks
from fmeasure.io.formats.base import SAMPLE_ROW_COUNT, Batch, ColumnRequest, TableFile
from fmeasure.io.sources import Source

PARQUET_MAGIC = b"PAR1"
ARROW_FILE_MAGIC = b"ARROW1"
ARROW_MAGICS = (ARROW_FILE_MAGIC, b"\xff\xff\xff\xff")  # the second starts a stream
DEFAULT_INDEX_NAME = "__index_level_0__"  # under which pandas stores any other unnamed index
BATCH_ROW_COUNT = 1 << 19
MAX_SAMPLE_VALUES = 200_000  # limits the sample of a wide table
MIN_SAMPLE_ROW_COUNT = 20


class ColumnarFile(TableFile):
    """A file of Arrow record batches. A named pandas RangeIndex is exposed as a column."""

    format_name: str

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes = []
        with self._translate_errors():
            schema = self._read_schema()
            self.column_names = schema.names
            max_row_count = MAX_SAMPLE_VALUES // (len(schema) + 1) + MIN_SAMPLE_ROW_COUNT
            batch_size = min(SAMPLE_ROW_COUNT, max_row_count)
            with closing(self._read_batches(None, (), batch_size)) as batches:
                head = next(filter(len, batches), None)
        columns = map(_convert_sample, head.columns) if head else ()
        self.sample = list(zip(*columns, strict=True))
        self._ranges: dict[str, tuple[int, int]] = {}  # the start and step of each RangeIndex
        self._saved_indexes = []
        with suppress(ValueError, LookupError, TypeError):  # pandas did not write the file
            self._saved_indexes = schema.pandas_metadata["index_columns"]
        self.index_columns = {index for index in self._saved_indexes if isinstance(index, str)}
        self._expose_range_index(default_name=None)

    def expose_default_index(self) -> None:
        """Add an unnamed RangeIndex as a column."""
        self._expose_range_index(DEFAULT_INDEX_NAME)

    def iterate_batches(self, requests: Sequence[ColumnRequest]) -> Iterator[Batch]:
        """Yield batches of up to `BATCH_ROW_COUNT` rows, which are reduced in parallel."""
        names = [self.column_names[request.column_index] for request in requests]
        plain_names = {
            name
            for name, request in zip(names, requests, strict=True)
            if not request.is_categorical
        }

        def append_index_columns(record_batches: Iterable[Any]) -> Iterator[Any]:
            row_index = 0
            for batch in record_batches:
                for name, (start, step) in self._ranges.items():
                    first = start + step * row_index
                    batch = batch.append_column(
                        name, pa.arange(first, first + step * len(batch), step)
                    )
                row_index += len(batch)
                yield batch

        def reduce_batch(batch: Any) -> Batch:
            columns = [
                request.reduce(batch.column(name))
                for name, request in zip(names, requests, strict=True)
            ]
            return Batch(len(batch), columns)

        stored_names = [name for name in dict.fromkeys(names) if name not in self._ranges]
        categorical_names = [name for name in stored_names if name not in plain_names]
        with self._translate_errors():
            batches = self._read_batches(
                stored_names or self.column_names[:1], categorical_names, BATCH_ROW_COUNT
            )
            results = blocks.map_ordered(reduce_batch, append_index_columns(batches))
            yield from (future.result() for _, future in results)

    @abstractmethod
    def _read_schema(self) -> Any:
        """Return the Arrow schema."""

    @abstractmethod
    def _read_batches(
        self, names: Sequence[str] | None, categorical_names: Sequence[str], batch_size: int
    ) -> Generator[Any]:
        """Yield record batches of the columns in `names`, or of all."""

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise self.source.make_corrupt_error(self.format_name, error) from None

    def _expose_range_index(self, default_name: str | None) -> None:
        """Add the RangeIndex that pandas saves as a start and a step instead of a column."""
        with suppress(ValueError, LookupError, TypeError):  # the file has no such index
            [index] = self._saved_indexes
            name, start, step = index["name"] or default_name, index["start"], index["step"]
            if name and str(name) not in self.column_names:
                self._ranges[str(name)] = start, step
                self.column_names = [*self.column_names, str(name)]
                self.index_columns = {str(name)}
                self.sample = [(*row, start + step * i) for i, row in enumerate(self.sample)]


class ParquetFile(ColumnarFile):
    """A Parquet file."""

    format_name = "Parquet"

    def _read_schema(self) -> Any:
        with self.source.open("rb") as file, parquet.ParquetFile(file) as reader:
            return reader.schema_arrow

    def _read_batches(
        self, names: Sequence[str] | None, categorical_names: Sequence[str], batch_size: int
    ) -> Generator[Any]:
        with (
            self.source.open("rb") as file,
            parquet.ParquetFile(file, read_dictionary=categorical_names) as reader,
        ):
            yield from reader.iter_batches(batch_size, columns=names)


class ArrowFile(ColumnarFile):
    """An Arrow IPC file, or a stream as Hugging Face Datasets saves it."""

    format_name = "Arrow data"

    def _read_schema(self) -> Any:
        with self.source.open("rb") as file:
            return self._open_reader(file, None).schema

    def _read_batches(
        self, names: Sequence[str] | None, categorical_names: Sequence[str], batch_size: int
    ) -> Generator[Any]:
        field_indices = None if names is None else list(map(self.column_names.index, names))
        with self.source.open("rb") as file:
            batches = reader = self._open_reader(file, field_indices)
            if isinstance(reader, pa.ipc.RecordBatchFileReader):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                yield from (batch.slice(i, batch_size) for i in range(0, len(batch), batch_size))

    def _open_reader(self, file: Any, field_indices: list[int] | None) -> Any:
        is_file = self.source.read_prefix().startswith(ARROW_FILE_MAGIC)
        options = pa.ipc.IpcReadOptions(included_fields=field_indices)
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file, options=options)


def to_python_objects(chunk: Any) -> list[Any]:
    """Convert an Arrow array to a list. Times become strings, to keep nanoseconds and time zone."""
    target_type = _replace_time_types(chunk.type)
    converted = chunk if target_type == chunk.type else chunk.cast(target_type)
    return converted.to_pylist(maps_as_pydicts="lossy")


def _replace_time_types(arrow_type: Any) -> Any:
    if pa.types.is_struct(arrow_type):
        return pa.struct([field.with_type(_replace_time_types(field.type)) for field in arrow_type])
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        item_type = _replace_time_types(arrow_type.value_type)
        return arrow_type if item_type == arrow_type.value_type else pa.large_list(item_type)
    is_time = pa.types.is_temporal(arrow_type) and not pa.types.is_date(arrow_type)
    return pa.string() if is_time else arrow_type


def _convert_sample(column: Any) -> list[Any]:
    """Convert a column that may never be used. Values that Python cannot hold become None."""
    try:
        return to_python_objects(column)
    except ValueError, OverflowError, NotImplementedError, ImportError:
        return [None] * len(column)
