"""Recognition of compression, of binary formats and of table formats with a transaction log."""

import codecs
from collections.abc import Iterable
from pathlib import Path

from fmeasure.core.errors import InputError

COMPRESSION_BY_MAGIC = frozendict(
    {b"\x1f\x8b": "gzip", b"(\xb5/\xfd": "zstd", b'\x04"M\x18': "lz4"}
    | {b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}
)
COMPRESSION_SUFFIXES = (".gz", ".zst", ".zstd", ".lz4", ".bz2", ".br")
MAGIC_LENGTH = 8
IMAGE_REMEDY = "Save each mask with numpy.save, or pass the arrays to fmeasure.evaluate."
EXPORT_REMEDY = "Export it as Parquet, CSV or JSON Lines."
# The leading bytes, the description and the remedy of formats that have no reader.
UNSUPPORTED_FORMATS = (
    ((b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*"), "an image", IMAGE_REMEDY),
    ((b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!"), "an archive", "Extract it, or compress it with gzip."),
    ((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a Python pickle", EXPORT_REMEDY),
    ((b"\x89HDF",), "an HDF5 file", EXPORT_REMEDY),
    ((b"SQLite format 3",), "an SQLite database", EXPORT_REMEDY),
    ((b"Obj\x01",), "an Avro file", EXPORT_REMEDY),
    ((b"%PDF-",), "a PDF file", EXPORT_REMEDY),
)
# The glob pattern that marks the directory of each format.
TRANSACTION_LOGS = frozendict(
    {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
)
CONTROL_BYTES = bytes(set(range(1, 32)) - set(b"\t\n\v\f\r\x1a\x1b"))
MAX_CONTROL_FRACTION = 0.02


def detect_compression(path: Path) -> str | None:
    """Return PyArrow's name for the file's compression. Brotli has only its extension to show."""
    with path.open("rb") as file:
        prefix = file.read(MAGIC_LENGTH)
    default = "brotli" if path.suffix.lower() == ".br" else None
    return next(
        (name for magic, name in COMPRESSION_BY_MAGIC.items() if prefix.startswith(magic)), default
    )


def is_binary(prefix: bytes) -> bool:
    """Return whether a file that starts with `prefix` is text in no encoding."""
    if prefix.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    if any(prefix.startswith(magics) for magics, _, _ in UNSUPPORTED_FORMATS):
        return True
    content = prefix.replace(b"\0", b"")  # UTF-16 and UTF-32 pad ASCII with zeros
    control_count = len(content) - len(content.translate(None, CONTROL_BYTES))
    return control_count > MAX_CONTROL_FRACTION * len(content) or 5 * len(content) < len(prefix)


def make_binary_error(file_name: str, prefix: bytes) -> InputError:
    """Create the error for a binary file that starts with `prefix`, and has no reader."""
    description, remedy = next(
        (entry[1:] for entry in UNSUPPORTED_FORMATS if prefix.startswith(entry[0])),
        ("a binary file of an unknown format", EXPORT_REMEDY),
    )
    return InputError(f"{file_name} is {description}. {remedy}", code="unsupported_format")


def validate_no_transaction_log(paths: Iterable[Path]) -> None:
    """Reject the data files of a table whose log says which of their rows still exist."""
    parents = {path.absolute().parent for path in paths}
    for directory in sorted({*(parent, *parent.parents) for parent in parents}):
        for format_name, pattern in TRANSACTION_LOGS.items():
            if any(directory.glob(pattern)):
                raise InputError(
                    f"{directory} is a table in the {format_name} format, whose files also hold "
                    "deleted rows. Read it with DuckDB, Polars or Spark, and export it or pass the "
                    "frame to fmeasure.count_frame.",
                    code="unsupported_format",
                )
