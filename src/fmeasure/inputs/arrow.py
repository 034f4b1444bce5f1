"""Conversion of Arrow arrays without creating a Python object per value."""

from typing import Any

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from fmeasure.inputs.canonical import Matrix, RaggedLabels, insert_missing_rows
from fmeasure.inputs.encoding import Categorical, drop_unused_categories


def encode_arrow_array(array: Any) -> Categorical:
    """Dictionary-encode an Arrow array or chunked array, with the category None for nulls."""
    encoded = array.dictionary_encode()
    if isinstance(encoded, pa.ChunkedArray):
        # The union of the chunks' dictionaries may overflow a narrow index type.
        encoded = encoded.cast(pa.dictionary(pa.int32(), encoded.type.value_type))
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
    categories = encoded.dictionary.to_pylist()
    codes = encoded.indices
    if codes.null_count:
        codes = codes.cast("int32").fill_null(len(categories))
        categories = [*categories, None]
    return Categorical(codes.to_numpy(), categories)


def convert_list_array(array: Any) -> Matrix | RaggedLabels | None:
    """Convert equal-length float lists to a Matrix, and other lists of scalars to RaggedLabels.

    Return None for any other array.
    """
    list_predicates = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list
    is_list = any(predicate(array.type) for predicate in list_predicates)
    if not is_list or pa.types.is_nested(array.type.value_type):
        return None
    items = pc.list_flatten(array)
    is_missing = array.is_null().to_numpy(zero_copy_only=False)
    lengths = pc.list_value_length(array).fill_null(0).to_numpy().astype(np.int64)
    if not len(items) or pa.types.is_null(items.type) or items.type == pa.float16():
        return None
    max_length = lengths.max()
    if (
        pa.types.is_floating(items.type)
        and max_length > 1
        and ((lengths == max_length) | is_missing).all()
    ):
        matrix = Matrix(items.to_numpy(zero_copy_only=False).reshape(-1, max_length))
        return insert_missing_rows(matrix, is_missing)
    return RaggedLabels(drop_unused_categories(encode_arrow_array(items)), lengths, is_missing)
