"""Reader selection for tabular files. Leading bytes decide, since streams have no extension."""

import re
from itertools import islice

from fmeasure.core.errors import InputError
from fmeasure.inputs.inference import formats
from fmeasure.inputs.inference.header import LayoutHints
from fmeasure.io import file_types
from fmeasure.io.formats import columnar, fasttext, json_document, numpy_files, workbook
from fmeasure.io.formats.base import InMemoryFile, TableFile
from fmeasure.io.formats.delimited import DELIMITED_SUFFIXES, DelimitedFile
from fmeasure.io.sources import Source

JSON_START_PATTERN = re.compile(r'\s*(\{\s*"|\[\s*\{\s*")')


def open_table_file(source: Source, hints: LayoutHints, is_shard: bool) -> TableFile:
    """Open `source` in its detected format. `is_shard` marks a file from a directory or glob."""
    prefix = source.read_prefix()
    if numpy_files.is_numpy(source):
        expects_masks = hints.row_type == "arrays"
        return numpy_files.open_arrays(source, expects_masks=expects_masks, is_shard=is_shard)
    if source.suffix == ".zip":
        raise InputError(
            f"{source.name} is a zip archive. Extract it, or compress the file with gzip.",
            code="unsupported_format",
        )
    if prefix.startswith(workbook.MAGIC):
        return workbook.WorkbookFile(source, hints)
    if prefix.startswith(columnar.PARQUET_MAGIC) or source.suffix == ".parquet":
        return columnar.ParquetFile(source)
    if prefix.startswith(columnar.ARROW_MAGICS):
        return columnar.ArrowFile(source)
    if source.encoding.startswith("utf-8") and file_types.is_binary(prefix) and b"\0" in prefix:
        raise file_types.make_binary_error(source.name, prefix)
    text = prefix.decode(source.encoding, errors="ignore")
    if JSON_START_PATTERN.match(text) or source.suffix in json_document.JSON_SUFFIXES:
        return json_document.open_json(source, keep_records=hints.row_type == "json")
    if text.lstrip().startswith(fasttext.LABEL_PREFIX) and source.suffix not in DELIMITED_SUFFIXES:
        return fasttext.open_fasttext(source)
    may_list_labels = hints.row_type == "labels" and not (
        hints.expects_multiple_columns or hints.has_text_lines or is_shard or "\n" in text.strip()
    )
    if may_list_labels:
        lines = list(islice((line for _, line in source.iterate_lines() if line.strip()), 2))
        if len(lines) == 1 and (labels := formats.split_label_line(lines[0])):
            return InMemoryFile(source, {"": labels}, has_header=False)
    return DelimitedFile(source, hints)
