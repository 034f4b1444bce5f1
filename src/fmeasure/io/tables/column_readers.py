"""Column readers, which convert each chunk as it is read and then concatenate the results."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fmeasure.core.arrays import get_code_dtype
from fmeasure.core.formatting import format_value
from fmeasure.core.types import Array
from fmeasure.inputs import arrow
from fmeasure.inputs.canonical import Matrix, ObjectRows, RaggedLabels, is_missing_row
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.inference.profiles import Representation
from fmeasure.inputs.label_parsing import clean_text, parse_float
from fmeasure.inputs.literals import get_nested_field
from fmeasure.io.formats.base import Chunk, TableFile
from fmeasure.io.formats.columnar import to_python_objects
from fmeasure.io.tables import keys

NON_NUMERIC_VALUE = -np.inf  # stands for non-numeric text, since NaN stands for a missing value
COMMON_MISSING_MARKERS = ["", "NA", "null", "None"]
DATE_PREFIX_LENGTH = len("2026-03-02T")


class CellError(NamedTuple):
    """A cell that cannot be converted."""

    row_index: int  # within the chunk
    description: str  # continues a sentence whose subject is the column's name


class ColumnReader(NamedTuple):
    """The two steps that load a column in one in-memory representation."""

    convert_chunk: Callable[..., Any]  # takes `chunk` and `file`, and may return a CellError
    concatenate: Callable[[Sequence[tuple[Any, TableFile]]], Any]
    is_categorical: bool = False  # whether the column has few distinct values


def _make_string_converter(
    convert_strings: Callable[[Any, TableFile], Any],
) -> Callable[[Chunk, TableFile], Any]:
    """Adapt a converter of Arrow strings so that it accepts any chunk."""

    def convert_chunk(chunk: Chunk, file: TableFile) -> Any:
        if isinstance(strings := _to_strings(chunk), CellError):
            return strings
        return convert_strings(strings.cast(pa.string()), file)

    return convert_chunk


def _to_strings(chunk: Chunk) -> Any:
    """Return the chunk as Arrow strings, which may be dictionary-encoded, or a CellError."""
    if isinstance(chunk, list):
        return _convert_objects_to_strings(chunk)
    if isinstance(chunk, np.ndarray):
        return _to_strings(pa.array(chunk) if _is_numeric_vector(chunk) else chunk.tolist())
    if pa.types.is_nested(chunk.type) or "binary" in str(chunk.type):
        return _convert_objects_to_strings(chunk.to_pylist())
    if pa.types.is_dictionary(chunk.type):
        dictionary = _to_strings(chunk.dictionary)
        return pa.DictionaryArray.from_arrays(chunk.indices, dictionary, safe=False)
    if pa.types.is_floating(chunk.type):
        chunk = chunk.cast(pa.float32()) if chunk.type == pa.float16() else chunk
        chunk = pc.if_else(pc.is_nan(chunk), None, chunk)
    return chunk.cast(pa.string())


def _convert_objects_to_strings(values: list[Any]) -> Any:
    """Return Python values as Arrow strings, or a CellError for the first nested value."""
    if not set(map(type, values)) <= {str, type(None)}:
        values = list(map(_format_scalar, values))
        for row_index, value in enumerate(values):
            if isinstance(value, (list, dict)):
                type_name = "a list" if type(value) is list else "an object"
                return CellError(
                    row_index,
                    f"holds {type_name}, {format_value(value)}, among scalar values. "
                    "Use the same type in every row.",
                )
    try:
        return pa.array(values, pa.string())
    except UnicodeError:  # JSON can contain an unpaired surrogate
        escaped_values = [value and value.encode(errors="backslashreplace") for value in values]
        return pa.array(escaped_values, pa.string())


def _format_scalar(value: Any) -> Any:
    """Return a scalar or a list of one scalar as text, None if missing, or a nested value as is."""
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], (list, dict)):
        value = value[0]
    if is_missing_row(value):
        return None
    if isinstance(value, (list, dict, str)):
        return value
    return json.dumps(value) if isinstance(value, bool) else clean_text(value)


def _is_numeric_vector(chunk: Chunk) -> bool:
    return isinstance(chunk, np.ndarray) and chunk.ndim == 1 and chunk.dtype.kind in "biuf"


def _encode_chunk(chunk: Chunk, file: TableFile) -> Any:
    """Return integer codes and their categories (Arrow strings, null last), or a CellError."""
    is_primitive = isinstance(chunk, pa.Array) and pa.types.is_primitive(chunk.type)
    if is_primitive and chunk.type != pa.float16():
        chunk = chunk.dictionary_encode()  # so that only the distinct values are cast to text
    if isinstance(strings := _to_strings(chunk), CellError):
        return strings
    encoded = strings.dictionary_encode()
    codes, categories = encoded.indices, encoded.dictionary
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(categories))
        categories = pa.concat_arrays([categories, pa.nulls(1, pa.string())])
    return codes.to_numpy().astype(get_code_dtype(len(categories))), categories


def _encode_dates(chunk: Chunk, file: TableFile) -> Any:
    """Encode dates without the time of day, which would make every row a category of its own."""
    if isinstance(chunk, pa.Array) and pa.types.is_temporal(chunk.type):
        if pa.types.is_timestamp(chunk.type):
            chunk = pc.local_timestamp(chunk).cast(pa.date32())
        return _encode_chunk(chunk, file)
    if isinstance(strings := _to_strings(chunk), CellError):
        return strings
    strings = pc.ascii_trim(strings.cast(pa.string()), " \"'")
    return _encode_chunk(pc.utf8_slice_codeunits(strings, 0, DATE_PREFIX_LENGTH), file)


def _concatenate_codes(parts: Sequence[tuple[tuple[Array, Any], TableFile]]) -> Categorical:
    """Merge encoded chunks. Categories are the file's text, unquoted, or None for a null."""
    merged = pa.concat_arrays([chunk_categories for (_, chunk_categories), _ in parts])
    merged = merged.dictionary_encode(null_encoding="encode")
    categories = merged.dictionary.to_pylist()
    code_map = merged.indices.to_numpy().astype(get_code_dtype(len(categories) + 1))
    codes = np.empty(sum(len(chunk_codes) for (chunk_codes, _), _ in parts), code_map.dtype)
    row_offset = category_offset = 0
    for (chunk_codes, chunk_categories), _ in parts:
        destination = codes[row_offset : row_offset + len(chunk_codes)]
        code_map[category_offset:].take(chunk_codes, out=destination, mode="clip")
        row_offset += len(chunk_codes)
        category_offset += len(chunk_categories)
    file_by_format = {type(file): file for _, file in parts}
    for file in file_by_format.values():
        categories = _unquote_strings(categories, file)
    return Categorical(codes, categories)


def _unquote_strings(strings: list[Any], file: TableFile) -> list[Any]:
    joined_text = "".join(filter(None, strings))
    if '"' in joined_text or "'" in joined_text:
        return [text and file.unquote(text) for text in strings]
    return strings


def _to_floats(chunk: Chunk, file: TableFile, strict: bool = True) -> Array | CellError:
    """Return floats in the chunk's own precision, with NaN for a missing value.

    Non-numeric text gives a CellError if `strict`, and NON_NUMERIC_VALUE otherwise.
    """
    if _is_numeric_vector(chunk):
        return chunk if chunk.dtype.kind == "f" else chunk.astype(float)
    arrow_type = chunk.type if isinstance(chunk, pa.Array) else pa.null()
    if pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type):
        float_type = arrow_type if arrow_type == pa.float32() else pa.float64()
        return _to_numpy(chunk.cast(float_type, safe=False))
    return _make_string_converter(partial(_parse_floats, strict=strict))(chunk, file)


def _parse_floats(strings: Any, file: TableFile, strict: bool) -> Array | CellError:
    """Parse Arrow strings to float64 by the fastest of three methods that accepts them all."""
    with suppress(pa.ArrowInvalid):  # Arrow parses plain numbers as Python does, and much faster
        return _to_numpy(strings.cast(pa.float64()))
    with suppress(pa.ArrowInvalid):
        trimmed = pc.ascii_trim(strings, ' "')
        trimmed = pc.if_else(pc.is_in(trimmed, pa.array(COMMON_MISSING_MARKERS)), None, trimmed)
        trimmed = pc.replace_substring(trimmed, ",", ".") if file.has_decimal_comma else trimmed
        return _to_numpy(trimmed.cast(pa.float64()))
    codes, categories = _encode_chunk(strings, file)
    texts = list(map(clean_text, _unquote_strings(categories.to_pylist(), file)))
    values = [parse_float(text, file.has_decimal_comma) for text in texts]
    if strict and (is_invalid := np.array([value is None for value in values]).take(codes)).any():
        row_index = int(is_invalid.argmax())
        return CellError(
            row_index,
            f"is {format_value(texts[codes[row_index]])}, which is not a plain number. "
            "Correct it, or leave it empty.",
        )
    return np.array([NON_NUMERIC_VALUE if value is None else value for value in values]).take(codes)


def _to_numpy(arrow_array: Any) -> Array:
    return arrow_array.to_numpy(zero_copy_only=False)


def _to_objects(chunk: Chunk, file: TableFile) -> list[Any] | Array:
    """Convert an Arrow chunk to Python objects. Return a list or a NumPy array unchanged."""
    if isinstance(chunk, (list, np.ndarray)):
        return chunk
    if pa.types.is_string(chunk.type):
        return _unquote_strings(chunk.to_pylist(), file)
    return to_python_objects(chunk)


def _concatenate_objects(parts: Sequence[tuple[Any, TableFile]]) -> ObjectRows | Matrix:
    """Return a Matrix if all rows are numeric arrays of one shape, and ObjectRows otherwise."""
    chunks = [_to_objects(chunk, file) for chunk, file in parts]
    arrays = [
        chunk for chunk in chunks if isinstance(chunk, np.ndarray) and chunk.dtype.kind in "biuf"
    ]
    row_shapes = {array.shape[1:] for array in arrays}
    if len(arrays) == len(parts) and len(row_shapes) == 1 and arrays[0].ndim > 1:
        return Matrix(arrays[0] if len(arrays) == 1 else np.concatenate(arrays))
    row_lists = (chunk if isinstance(chunk, list) else chunk.tolist() for chunk in chunks)
    return ObjectRows(list(chain.from_iterable(row_lists)))


def _concatenate_lists(
    parts: Sequence[tuple[Any, TableFile]],
) -> ObjectRows | Matrix | RaggedLabels:
    """Concatenate list chunks, without converting Arrow lists of scalars to Python objects."""
    chunks = [chunk for chunk, _ in parts]
    if all(isinstance(chunk, pa.Array) and chunk.type == chunks[0].type for chunk in chunks):
        return arrow.convert_list_array(pa.chunked_array(chunks)) or _concatenate_objects(parts)
    return _concatenate_objects(parts)


def _concatenate_arrays(parts: Sequence[tuple[Array, TableFile]]) -> Array:
    return np.concatenate([array for array, _ in parts])


def _hash_id_strings(strings: Any, file: TableFile) -> Array:
    return keys.hash_ids(strings, file.unquote)


def make_field_reader(reader: ColumnReader, path: Sequence[str]) -> ColumnReader:
    """Return a reader that applies `reader` to the field at `path` within each value."""

    def convert_chunk(chunk: Chunk, file: TableFile) -> Any:
        fields = [get_nested_field(value, path) for value in _to_objects(chunk, file)]
        return reader.convert_chunk(fields, file)

    return ColumnReader(convert_chunk, reader.concatenate) if path else reader


READERS: frozendict[Representation, ColumnReader] = frozendict(
    {
        "categories": ColumnReader(_encode_chunk, _concatenate_codes, is_categorical=True),
        "dates": ColumnReader(_encode_dates, _concatenate_codes),
        "numbers": ColumnReader(_to_floats, _concatenate_arrays),
        "lenient_numbers": ColumnReader(partial(_to_floats, strict=False), _concatenate_arrays),
        "keys": ColumnReader(_make_string_converter(_hash_id_strings), _concatenate_arrays),
        "objects": ColumnReader(_to_objects, _concatenate_objects),
        "lists": ColumnReader(lambda chunk, file: chunk, _concatenate_lists),
    }
)
