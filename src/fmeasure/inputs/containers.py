"""Conversion of lists and of NumPy, pandas, Polars, Arrow, SciPy and torch containers.

The optional libraries are not imported here: an object's library is necessarily already loaded.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.libraries import is_library_instance, is_sparse
from fmeasure.core.sparse_counts import COMPACTION_THRESHOLD
from fmeasure.core.types import Array, Data
from fmeasure.inputs import arrow
from fmeasure.inputs.canonical import CanonicalValues, Matrix, ObjectRows, RaggedLabels, to_row_list
from fmeasure.inputs.encoding import (
    Categorical,
    LabelColumn,
    encode_column,
    encode_floats,
    encode_items,
    encode_list,
    to_integer_array,
)
from fmeasure.kernels import threads

CANONICAL_TYPES = (Categorical, Matrix, ObjectRows, RaggedLabels)
THREADED_CONTAINER_TYPES = frozenset(
    {"list", "tuple", "Series", "StringArray", "ChunkedArray", "ndarray"}
)
SHORT_ARRAY_SIZE = 2048  # below this size, argmax is faster than max

type Converter = Callable[[Any, str], CanonicalValues]  # takes the values and the input's name


def to_canonical(values: Data, name: str) -> CanonicalValues:
    """Convert labels or scores to the simplest canonical form. A single column becomes 1-D."""
    container_type: type = type(values)
    return _select_converter(container_type)(values, name)


def to_numeric_array(values: Data, name: str) -> Array:
    """Convert scores or weights to a NumPy array of the same precision, with NaN where missing."""
    if isinstance(values, Matrix):
        values = values.to_numbers()
    if is_sparse(values):
        values = values.toarray()
    elif is_library_instance(values, "numpy.ma", "MaskedArray"):
        values = values.astype(float).filled(np.nan)
    try:
        array = to_numpy(values)
        if array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat):
            array = np.array(array.tolist(), float)  # an object column may have a list per row
    except TypeError, ValueError:
        array = np.array(None)
    if array.dtype.kind not in "iubf" or array.ndim == 0:
        raise InputTypeError(
            f"{name} must contain only numbers, with the same count in each row.",
            code="invalid_type",
        )
    return _to_native_dtype(array)


def to_matrix(values: Data, name: str) -> Matrix:
    """Convert numbers to a Matrix with the same axes, even if there is only one column."""
    if isinstance(values, Matrix):
        return values
    if is_sparse(values):
        return Matrix(values)
    return Matrix(to_numeric_array(values, name), get_column_names(values))


def to_object_rows(values: Data, name: str) -> ObjectRows | RaggedLabels:
    """Convert a container to one object of any type per row."""
    if isinstance(values, CANONICAL_TYPES):
        return values if isinstance(values, RaggedLabels) else ObjectRows(to_row_list(values))
    if is_library_instance(values, "polars", "Series"):
        is_list = values.dtype == sys.modules["polars"].List and "128" not in str(values.dtype)
        return to_object_rows(values.to_arrow(), name) if is_list else ObjectRows(values.to_list())
    if is_library_instance(values, "pyarrow", "Array", "ChunkedArray"):
        converted = arrow.convert_list_array(values)
        return converted if isinstance(converted, RaggedLabels) else ObjectRows(values.to_pylist())
    if get_column_names(values) is not None:
        raise InputTypeError(
            f"{name} is a data frame. Pass one of its columns.", code="invalid_type"
        )
    if isinstance(values, np.ndarray) and values.ndim == 1:
        values = values.tolist()
    if isinstance(values, (str, bytes, Set, Mapping)) or not isinstance(values, Iterable):
        raise InputTypeError(
            f"{name} is a {type(values).__name__}. Pass a list with one item per row.",
            code="invalid_type",
        )
    return ObjectRows(list(values))  # copies even a list, which loads scattered rows into cache


def get_column_names(values: Data) -> list[Any] | None:
    """Return the column names of an Arrow table or a pandas or Polars frame, otherwise None."""
    if is_library_instance(values, "pyarrow", "Table", "RecordBatch"):
        return list(values.column_names)
    is_frame = is_library_instance(values, "pandas", "DataFrame") or is_library_instance(
        values, "polars", "DataFrame"
    )
    return list(values.columns) if is_frame else None


def to_numpy(values: Data) -> Array:
    """Convert a tensor or array of any library, on any device, to a NumPy array."""
    if is_library_instance(values, "torch", "Tensor"):
        # NumPy has no bfloat16.
        needs_upcast = values.is_floating_point() and values.element_size() < 4
        return (values.float() if needs_upcast else values).to_dense().numpy(force=True)
    if (
        isinstance(values, (list, tuple))
        and values
        and is_library_instance(values[0], "torch", "Tensor")
    ):
        return np.array([to_numpy(row) for row in values])
    try:
        return np.asarray(values)
    except (RuntimeError, TypeError, ValueError) as error:
        if not _defines_method(type(values), "__dlpack__"):
            raise
        try:
            return np.from_dlpack(values, device="cpu")
        except BufferError, RuntimeError, TypeError, ValueError:
            raise InputError(
                f"An array cannot be converted to NumPy ({error}). Move it to the CPU.",
                code="invalid_type",
            ) from None


def _defines_method(container_type: type, method_name: str) -> bool:
    return any(method_name in vars(base) for base in container_type.__mro__)


@cache
def _select_converter(container_type: type) -> Converter:
    """Return the first converter that supports `container_type`."""

    def is_library_type(module_name: str, *class_names: str) -> bool:
        module = sys.modules.get(module_name)
        return issubclass(container_type, tuple(getattr(module, name, ()) for name in class_names))

    is_array_like = _defines_method(container_type, "__array__") or _defines_method(
        container_type, "__dlpack__"
    )
    candidates: list[tuple[bool, Converter]] = [
        (container_type in CANONICAL_TYPES, lambda values, name: values),
        (issubclass(container_type, (list, tuple)), _convert_items),
        (issubclass(container_type, np.ndarray), _convert_numpy),
        (is_library_type("torch", "Tensor"), _convert_tensor),
        (is_library_type("scipy.sparse", "sparray", "spmatrix"), _convert_sparse),
        (is_library_type("pandas", "DataFrame"), _convert_frame),
        (is_library_type("polars", "DataFrame"), _convert_frame),
        (is_library_type("pyarrow", "Table", "RecordBatch"), _convert_frame),
        (
            is_library_type("pandas", "Series", "Index"),
            lambda values, name: _convert_pandas(values.array, name),
        ),
        (is_library_type("pandas.api.extensions", "ExtensionArray"), _convert_pandas),
        (is_library_type("polars", "Series"), _convert_polars),
        (is_library_type("pyarrow", "Array", "ChunkedArray"), _convert_arrow),
        (issubclass(container_type, (str, bytes)), _raise_unsupported_type),
        (is_array_like, _convert_array_like),
        (
            issubclass(container_type, Sequence),
            lambda values, name: _convert_items(list(values), name),
        ),
    ]
    return next(
        (converter for is_match, converter in candidates if is_match), _raise_unsupported_type
    )


def _raise_unsupported_type(values: object, name: str) -> CanonicalValues:
    raise InputTypeError(
        f"{name} is a {type(values).__name__}. Pass a list, array or column with a value per row.",
        code="invalid_type",
    )


def _to_native_dtype(array: Array) -> Array:
    """Convert to what kernels accept: native byte order, 32- or 64-bit floats, 0/1 booleans."""
    dtype = array.dtype
    if dtype.kind == "b":  # Pillow's masks store True as 255
        raw_bytes = array.view(np.uint8)
        if not raw_bytes.size:
            return array
        is_short = raw_bytes.size < SHORT_ARRAY_SIZE
        max_byte = raw_bytes.item(raw_bytes.argmax()) if is_short else raw_bytes.max()
        return array if max_byte < 2 else raw_bytes > 0
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return array.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _convert_array_like(values: Data, name: str) -> CanonicalValues:
    return _convert_numpy(to_numpy(values), name)


def _convert_tensor(tensor: Any, name: str) -> CanonicalValues:
    """Convert a torch tensor. A bfloat16 matrix stays in 16 bits until its values are needed."""
    if tensor.dtype is sys.modules["torch"].bfloat16 and tensor.ndim > 1 and tensor.shape[-1] > 1:
        bits = tensor.detach().view(sys.modules["torch"].int16).numpy(force=True)
        return Matrix(bits, upcast=lambda chunk: (chunk.astype(np.int32) << 16).view(np.float32))
    try:
        return _convert_numpy(tensor.numpy(force=True), name)
    except TypeError:  # the tensor is sparse, or NumPy lacks its dtype
        return _convert_array_like(tensor, name)


def _convert_sparse(matrix: Any, name: str) -> CanonicalValues:
    """Wrap a SciPy sparse matrix, which must have at least two columns."""
    if matrix.ndim == 2 and matrix.shape[1] > 1:
        return Matrix(matrix)
    raise InputTypeError(
        f"{name} is sparse with one column, but sparse input must have one column per label. "
        "Pass .toarray() instead.",
        code="invalid_type",
    )


def _convert_items(items: Sequence[Any], name: str) -> CanonicalValues:
    """Convert a Python sequence, according to the type of its first item that is not None."""
    first_item = next((item for item in items if item is not None), None)
    if type(first_item) is int:
        with suppress(TypeError, OverflowError):  # an item is not a 64-bit integer
            return to_integer_array(items)
    if isinstance(first_item, (Set, Mapping)):
        return ObjectRows(items)
    item_shape = getattr(first_item, "shape", None)
    if item_shape == () and not isinstance(first_item, np.generic):
        return encode_items([None if item is None else item.item() for item in items])
    if not (isinstance(first_item, (list, tuple)) or item_shape):
        return encode_list(items)
    element = next((value for row in items if isinstance(row, Iterable) for value in row), "")
    is_triple = isinstance(element, list) and len(element) == 3
    is_span = is_triple and (type(element[0]) is int or type(element[2]) is not float)
    if is_span or isinstance(element, (str, tuple, Mapping)):
        return ObjectRows(items)
    try:
        return _convert_numpy(to_numpy(items), name)
    except ValueError:
        return ObjectRows(items)


def _convert_numpy(array: Array, name: str) -> CanonicalValues:
    """Convert a NumPy array or subclass. Masked elements become missing values."""
    dtype_kind = array.dtype.kind
    if type(array) is np.ndarray and dtype_kind in "iub" and array.ndim == 1:
        return _to_native_dtype(array)
    is_subclass = type(array) is not np.ndarray
    is_masked = is_subclass and is_library_instance(array, "numpy.ma", "MaskedArray")
    array = array if is_masked else np.asarray(array)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if not array.ndim or dtype_kind not in "iubfUSOTM":
        raise InputError(
            f"{name} is a {array.dtype} array of shape {array.shape}. Pass one label per row "
            "(integers, booleans or strings), or a 0/1 matrix with one column per label.",
            code="invalid_type",
        )
    if array.ndim > 1:
        is_object = dtype_kind == "O"
        if dtype_kind in "UST" or (is_object and array.size and isinstance(array.flat[0], str)):
            return ObjectRows(array.tolist())
        if is_masked or is_object:
            return Matrix(to_numeric_array(array, name))
        if array.dtype == np.float16:
            return Matrix(array, upcast=_to_native_dtype)
        return Matrix(_to_native_dtype(array))
    if dtype_kind in "OT" or array.dtype.char == "g":
        return _convert_items(array.tolist(), name)
    if is_masked:
        return _convert_masked(np.ma.filled(array, 0), np.ma.getmaskarray(array), name)
    if dtype_kind == "M":
        dates, codes = np.unique(array, return_inverse=True)
        return Categorical(codes, list(dates))
    if dtype_kind == "f":
        return encode_floats(_to_native_dtype(array))
    return encode_column(array) if dtype_kind in "US" else _to_native_dtype(array)


def _convert_masked(values: Array, is_missing: Array, name: str) -> LabelColumn:
    """Convert a 1-D array, with the category None where `is_missing` is set."""
    column: Any = _convert_numpy(values, name)
    if not is_missing.any():
        return column
    codes, categories = encode_column(column)
    return Categorical(np.where(is_missing, np.int32(len(categories)), codes), [*categories, None])


def _convert_frame(frame: Any, name: str) -> CanonicalValues:
    """Convert a frame with one column as that column, and any other frame to a Matrix."""
    column_names = get_column_names(frame) or []
    if len(column_names) == 1:
        return to_canonical(frame[column_names[0]], name)
    return to_matrix(frame, name)


def _convert_pandas(array: Any, name: str) -> CanonicalValues:
    """Convert a pandas ExtensionArray, such as `Series.array`."""
    if is_library_instance(array, "pandas", "Categorical"):
        codes = np.where(array.codes < 0, np.int32(len(array.categories)), array.codes)
        return Categorical(codes, [*array.categories.tolist(), None])
    if is_library_instance(array, "pandas.arrays", "ArrowExtensionArray"):
        return _convert_arrow(array.__arrow_array__(), name)
    if is_library_instance(array, "pandas.arrays", "IntegerArray", "BooleanArray"):
        filled_values = array.to_numpy(array.dtype.numpy_dtype, na_value=0)
        return _convert_masked(filled_values, array.isna(), name)
    has_timezone = hasattr(array.dtype, "tz")
    if has_timezone or is_library_instance(array, "pandas.arrays", "PeriodArray", "IntervalArray"):
        # np.asarray would create a Python object per row.
        codes, categories = array.factorize(use_na_sentinel=False)
        return Categorical(codes, list(categories))
    return _convert_numpy(np.asarray(array), name)


def _convert_polars(series: Any, name: str) -> CanonicalValues:
    """Convert a Polars Series."""
    polars = sys.modules["polars"]
    # Short series are not cast, because the first cast starts Polars' threads, which takes 20 ms.
    is_long = len(series) > COMPACTION_THRESHOLD
    if is_long and series.dtype in (polars.String, polars.Categorical, polars.Enum):
        if series.dtype != polars.Enum:
            series = series.cast(polars.Categorical(polars.Categories.random()))
        category_series = series.dtype.categories
        if not isinstance(category_series, polars.Series):
            category_series = category_series.to_series()
        categories = category_series.to_list()
        codes = series.to_physical().cast(polars.UInt32).fill_null(len(categories))
        return Categorical(codes.to_numpy(), [*categories, None])
    if series.dtype.is_float() or series.dtype == polars.Array:
        return _convert_numpy(series.to_numpy(), name)
    is_numpy_integer = series.dtype.is_integer() and "128" not in str(series.dtype)
    if is_numpy_integer or series.dtype == polars.Boolean:
        if not series.null_count():
            return series.to_numpy()
        is_missing = series.is_null().to_numpy()
        return _convert_masked(series.fill_null(strategy="zero").to_numpy(), is_missing, name)
    if series.dtype == polars.List and series.dtype.inner.is_float():
        return _convert_arrow(series.to_arrow(), name)
    return _convert_items(series.to_list(), name)


def _convert_arrow(array: Any, name: str) -> CanonicalValues:
    """Convert an Arrow Array or ChunkedArray."""
    arrow_types = sys.modules["pyarrow"].types
    if arrow_types.is_nested(array.type) or arrow_types.is_null(array.type) or not len(array):
        converted = arrow.convert_list_array(array)
        if isinstance(converted, Matrix):
            return converted
        return _convert_items(array.to_pylist(), name)
    if arrow_types.is_primitive(array.type) and not array.null_count:
        return _convert_numpy(array.to_numpy(zero_copy_only=False), name)
    return arrow.encode_arrow_array(array)


def convert_inputs(
    inputs: Mapping[str, Data], convert: Converter, has_scores: bool = False
) -> list[CanonicalValues]:
    """Convert the truth and then each system. With `has_scores`, the systems become matrices."""
    true_name, truth = next(iter(inputs.items()))

    def convert_input(name: str) -> CanonicalValues:
        return (to_matrix if has_scores and name != true_name else convert)(inputs[name], name)

    # Encoding a long column of text releases the GIL, so the inputs are converted in parallel.
    may_be_text = (
        getattr(getattr(truth, "dtype", None), "kind", "O") in "OUS"
        and type(truth).__name__ in THREADED_CONTAINER_TYPES
        and getattr(truth, "ndim", 1) > 0
    )
    if may_be_text:
        return threads.map_parallel(convert_input, list(inputs), len(truth))
    return list(map(convert_input, inputs))
