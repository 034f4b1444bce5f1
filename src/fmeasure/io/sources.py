"""Resolution of path arguments to input files, and decoding of those files."""

import codecs
import glob
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import weakref
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import file_digest
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

lazy import pyarrow as pa

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option
from fmeasure.io import file_types

MAX_LINE_BYTES = 16_000_000
LINE_BLOCK_CHARACTERS = 1 << 15
UTF8_ENCODING = "utf-8-sig"  # strips a byte-order mark
ASCII_COMPATIBLE_ENCODING_PREFIXES = ("cp125", "iso8859", "mac")
HIVE_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


class Source(NamedTuple):
    """An input file, which may be compressed."""

    name: str  # the display name, for messages
    path: Path
    encoding: str
    partition: Mapping[str, str] = frozendict()  # from directory names such as lang=de

    @property
    def suffix(self) -> str:
        """The lowercase file extension, ignoring that of a compression such as `.gz`."""
        path = Path(self.name.lower())
        return (
            Path(path.stem).suffix
            if path.suffix in file_types.COMPRESSION_SUFFIXES
            else path.suffix
        )

    @contextmanager
    def open(self, mode: str = "rt") -> Iterator[IO[Any]]:
        """Open the file in mode "rt" or "rb". Raise InputError if it cannot be decoded."""
        compression = file_types.detect_compression(self.path)
        file: Any
        if compression in (None, "gzip"):  # unlike PyArrow's streams, these can seek
            file = gzip.open(self.path) if compression else self.path.open("rb")  # noqa: SIM115
        else:
            file = io.BufferedReader(pa.input_stream(self.path, compression=compression))
        try:
            with io.TextIOWrapper(file, self.encoding) if mode == "rt" else file as stream:
                yield stream
        except UnicodeError:
            raise self.make_encoding_error() from None
        except (EOFError, OSError, zlib.error) as error:
            if compression is None or getattr(error, "errno", None):
                raise
            raise self.make_corrupt_error(compression) from None

    def read_text_prefix(self, byte_count: int) -> str:
        """Decode the first `byte_count` bytes leniently, or return "" if the file is binary."""
        prefix = self.read_prefix(byte_count)
        return (
            "" if file_types.is_binary(prefix[:4096]) else prefix.decode(self.encoding, "replace")
        )

    def read_prefix(self, byte_count: int = 4096) -> bytes:
        """Read the first `byte_count` decompressed bytes."""
        with self.open("rb") as file:
            return file.read(byte_count)

    def iterate_utf8(self, chunk_bytes: int) -> Iterator[bytes]:
        """Yield the text as UTF-8 chunks, without a byte-order mark. A chunk may end mid-line."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        is_ascii_compatible = self.encoding == UTF8_ENCODING or self.encoding.startswith(
            ASCII_COMPATIBLE_ENCODING_PREFIXES
        )
        with self.open("rb") as file:
            at_character_boundary = False  # whether the decoder buffers no partial character
            while chunk := file.read(chunk_bytes):
                if not (is_ascii_compatible and at_character_boundary and chunk.isascii()):
                    chunk = decoder.decode(chunk).encode()
                    at_character_boundary = not decoder.getstate()[0]
                if b"\0" in chunk:
                    raise self.make_encoding_error()
                yield chunk
            yield decoder.decode(b"", final=True).encode()

    def iterate_lines(self) -> Iterator[tuple[int, str]]:
        """Yield (1-based line number, line without its terminator)."""
        return enumerate(chain.from_iterable(self._iterate_line_blocks()), 1)

    def _iterate_line_blocks(self) -> Iterator[list[str]]:
        with self.open() as file:
            while text := file.read(LINE_BLOCK_CHARACTERS):
                line_remainder = file.readline(MAX_LINE_BYTES)
                text += line_remainder
                if "\0" in text:
                    raise self.make_encoding_error()
                if len(line_remainder) == MAX_LINE_BYTES:
                    raise self.make_line_limit_error()
                yield text.removesuffix("\n").split("\n")

    def format_location(self, line_number: int) -> str:
        """Format the file name and a 1-based line number for a message."""
        return f"{self.name}, line {line_number}"

    def make_encoding_error(self) -> InputError:
        """Create the error for bytes that are not valid text in `encoding`."""
        if file_types.is_binary(prefix := self.read_prefix()):
            return file_types.make_binary_error(self.name, prefix)
        encoding_name = self.encoding.removesuffix("-sig").upper()
        return InputError(
            f"{self.name} is not {encoding_name} text. Convert it to {encoding_name}, or specify "
            f"the encoding of all files, as in {format_option('encoding', 'cp1252')} or "
            f"{format_option('encoding', 'utf-16')}.",
            code="invalid_encoding",
        )

    def make_corrupt_error(self, format_name: str, cause: object = "") -> InputError:
        """Create the error for invalid `format_name` data, quoting the first line of `cause`."""
        detail = f" ({str(cause).splitlines()[0]})" if str(cause) else ""
        return InputError(
            f"{self.name} is truncated or corrupt {format_name}{detail}. Copy the file again.",
            code="truncated_file",
        )

    def make_line_limit_error(self) -> InputError:
        """Create the error for a line longer than `MAX_LINE_BYTES`."""
        return InputError(
            f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes. Check that "
            "it is a text file with one row per line.",
            code="limit_exceeded",
        )

    def make_empty_error(self) -> InputError:
        """Create the error for a file without data rows."""
        return InputError(
            f"There is nothing to score: {self.name} has no rows of data.", code="empty_input"
        )


class Workspace:
    """Resolves file arguments. Its copies of streams are deleted with it, or at exit."""

    def __init__(self, encoding: str | None = None) -> None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{format_option('encoding', encoding)} is not a known text encoding. Try cp1252, "
                "latin-1 or utf-16.",
                code="invalid_option",
            ) from None
        codec_name = codecs.lookup(encoding or "utf-8").name
        self.encoding = UTF8_ENCODING if codec_name == "utf-8" else codec_name
        self._stream_copies: dict[str, Source] = {}
        self.tables: dict[Hashable, Any] = {}  # shared by the candidates of an ambiguous call

    def resolve_sources(self, argument: str) -> list[Source]:
        """Resolve a file, directory, glob pattern, stream or "-" (standard input) to sources."""
        paths = [] if argument == "-" else expand_path(argument)
        if argument != "-" and all(path.is_file() for path in paths):
            return [
                Source(str(path), path.absolute(), self.encoding, _parse_partition(path))
                for path in paths
            ]
        if argument not in self._stream_copies:  # copied because every source is read twice
            directory = tempfile.mkdtemp(prefix="fmeasure-")
            weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
            copy_path = Path(directory, "stream")
            stream = paths[0].open("rb") if paths else sys.stdin.buffer
            with stream, copy_path.open("wb") as copy_file:
                shutil.copyfileobj(stream, copy_file)
            name = argument if paths else "standard input"
            self._stream_copies[argument] = Source(name, copy_path, self.encoding)
        return [self._stream_copies[argument]]

    def resolve_single_source(self, argument: str) -> Source:
        """Resolve `argument` to exactly one source, or raise InputError."""
        source, *extra_sources = self.resolve_sources(argument)
        if extra_sources:
            raise InputError(
                f"{argument} matches several files, but this format does not support shards. Pass "
                "a single file.",
                code="system_count",
            )
        return source


def expand_path(argument: str) -> list[Path]:
    """Expand a file path, directory or glob pattern to file paths in natural sort order."""
    path = Path(argument)
    if path.is_dir():
        paths = list(_walk_directory(path, set()))
    elif path.exists():
        return [path]
    else:
        matches = map(Path, glob.glob(argument, recursive=True))  # noqa: PTH207
        paths = [match for match in matches if match.is_file()]
    if not paths:
        raise InputError(f"No file was found at {argument}. Check the path.", code="file_not_found")
    file_types.validate_no_transaction_log(paths)
    return sorted(paths, key=lambda path: [make_natural_sort_key(part) for part in path.parts])


def find_duplicate_shards(shards: Sequence[Source]) -> list[str]:
    """Describe each shard that is byte-identical to an earlier one of the same partition."""
    if len(shards) < 2:
        return []
    fingerprints = [
        (shard.path.stat().st_size, hash(shard.read_prefix()), *shard.partition.items())
        for shard in shards
    ]
    fingerprint_counts = Counter(fingerprints)
    originals: dict[object, Source] = {}
    duplicates = []
    for shard, fingerprint in zip(shards, fingerprints, strict=True):
        if fingerprint_counts[fingerprint] > 1:  # only these shards are read in full
            with shard.path.open("rb") as file:
                digest = file_digest(file, "sha256").digest()
            original = originals.setdefault((fingerprint, digest), shard)
            if original is not shard:
                duplicates.append(f"{shard.name} equals {original.name}")
    return duplicates


def report_duplicate_shards(shards: Sequence[Source]) -> list[str]:
    """Return a note that lists byte-identical shards, since small ones can be equal by chance."""
    if not (duplicates := find_duplicate_shards(shards)):
        return []
    return [
        f"Byte-identical shards were each counted: {format_list(duplicates, format_item=str)}. "
        "Remove any that is a duplicate."
    ]


def make_natural_sort_key(name: str) -> list[tuple[str, int]]:
    """Return a sort key that compares digit runs numerically, so part.2 precedes part.10."""
    segments = re.findall(r"(\D*)(\d{0,200})", name, re.ASCII)
    return [*((text, int(digits or -1)) for text, digits in segments), (name, 0)]


def _walk_directory(directory: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield files recursively, except hidden files and markers such as _SUCCESS.

    `visited` holds resolved paths, so that a directory that is linked twice is read once.
    """
    if directory.resolve() in visited:
        return
    visited.add(directory.resolve())
    names = os.listdir(directory)  # noqa: PTH208
    for name in sorted(names, key=lambda name: (directory / name).is_symlink()):
        if name[0] not in "._":
            path = directory / name
            yield from _walk_directory(path, visited) if path.is_dir() else [path]


def _parse_partition(path: Path) -> dict[str, str]:
    """Parse the Hive-style `key=value` directory names of `path`."""
    pairs = (map(unquote, part.split("=", 1)) for part in path.parts[:-1] if "=" in part[1:])
    return {key: "" if value == HIVE_NULL_PARTITION else value for key, value in pairs}
