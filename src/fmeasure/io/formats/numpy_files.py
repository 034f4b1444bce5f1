"""NumPy .npy and .npz files. They are never unpickled."""

from pathlib import Path

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list
from fmeasure.core.types import Array
from fmeasure.inputs.inference import column_names
from fmeasure.io.formats.base import InMemoryFile
from fmeasure.io.sources import Source

MAGIC = b"\x93NUMPY"
SUPPORTED_DTYPE_KINDS = "biufUSM"  # booleans, numbers, strings and datetimes
# The location of the member name in the local file header that starts a zip archive.
ZIP_NAME_LENGTH_FIELD = slice(26, 28)
ZIP_NAME_OFFSET = 30


def is_numpy(source: Source) -> bool:
    """Test whether `source` is a .npy or .npz file, by its leading bytes or its extension."""
    prefix = source.read_prefix()
    name_length = int.from_bytes(prefix[ZIP_NAME_LENGTH_FIELD], "little")
    first_member_name = prefix[ZIP_NAME_OFFSET : ZIP_NAME_OFFSET + name_length]
    is_archive = prefix.startswith(b"PK") and first_member_name.endswith(b".npy")
    return prefix.startswith(MAGIC) or is_archive or source.suffix in (".npy", ".npz")


def open_arrays(source: Source, *, expects_masks: bool, is_shard: bool) -> InMemoryFile:
    """Read each array as a column.

    With `expects_masks`, an array is instead one row if it is a .npy shard, or one of several
    .npz members of which none has a known column name.
    """
    arrays = _load_arrays(source)
    has_known_name = any(map(_is_known_name, arrays))
    has_one_array_per_row = is_shard if "" in arrays else len(arrays) > 1 and not has_known_name
    if expects_masks and has_one_array_per_row:
        ids = [name or Path(source.name).stem for name in arrays]
        return InMemoryFile(source, {"id": ids, "": list(arrays.values())}, id_column=0)
    arrays = {
        name: array[:, 0] if array.shape[1:] == (1,) else array
        for name, array in arrays.items()
        if array.ndim
    }
    lengths = {name: len(array) for name, array in arrays.items()}
    scored_lengths = (
        length for name, length in lengths.items() if not has_known_name or _is_known_name(name)
    )
    if not (row_count := max(scored_lengths, default=0)):
        raise source.make_empty_error()
    skipped_names = [name for name, length in lengths.items() if length != row_count]
    if any(map(_is_known_name, skipped_names)):
        raise InputError(
            f"The arrays of {source.name} differ in length: {lengths}. Save the same rows in each.",
            code="length_mismatch",
        )
    columns = {name: array for name, array in arrays.items() if name not in skipped_names}
    file = InMemoryFile(source, columns)
    if skipped_names:
        file.notes.append(
            f"Skipped arrays of a different length: {format_list(skipped_names)} of {source.name}."
        )
    return file


def _is_known_name(name: str) -> bool:
    return column_names.normalize_name(name) in column_names.KNOWN


def _load_arrays(source: Source) -> dict[str, Array]:
    """Load the arrays by name, in native byte order. The array of a .npy file is named ""."""
    try:
        with source.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            arrays = {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except InputError, MemoryError:
        raise
    except Exception as error:  # a corrupt header or archive raises many exception types
        if "pickle" in str(error) and "Object" in str(error):
            raise InputError(
                f"{source.name} holds Python objects, and unpickling them could run arbitrary "
                "code. Save a numeric or string dtype, as with astype(str).",
                code="invalid_type",
            ) from None
        raise source.make_corrupt_error("NumPy data") from None
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in SUPPORTED_DTYPE_KINDS:
            raise InputError(
                f"{source.name} holds {name or 'data'} that is not numbers or text. Save arrays "
                "with a numeric or string dtype.",
                code="invalid_type",
            )
    return {
        name: array.astype(array.dtype.newbyteorder("="), copy=False)
        for name, array in arrays.items()
    }
