"""Writes results to standard output, or atomically to files."""

import errno
import io
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import click

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import escape_control_characters, format_list, format_option
from fmeasure.io.sources import expand_path
from fmeasure.rendering.row_writers import ROW_WRITERS
from fmeasure.rendering.text_formats import render_text
from fmeasure.results.base import OutputFormat, Result
from fmeasure.results.inspection import Inspection

FORMATS_BY_EXTENSION: Mapping[str, OutputFormat] = frozendict(
    {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".html": "html"}
)
IMAGE_EXTENSIONS = (".png", ".svg", ".pdf")
BINARY_EXTENSIONS = (*IMAGE_EXTENSIONS, ".xlsx", ".docx", ".parquet")
PATH_OPTIONS = ("output", "plot", "save_counts", "curve", "mistakes")
FORMATS_WITHOUT_NOTES = ("csv", "weka", "conlleval")
FORMATS_WITHOUT_GATES = ("weka", "conlleval")
MAX_TERMINAL_WIDTH = 100


def validate_output_paths(options: Mapping[str, Any], input_files: Sequence[str]) -> None:
    """Check before any work that no output overwrites an input or another output."""
    used_paths: set[Path] = set()
    for name in filter(options.get, PATH_OPTIONS):
        path = Path(options[name])
        if problem := _find_path_problem(name, path, input_files, used_paths):
            raise InputError(f"{format_option(name, path)} {problem}", code="invalid_output_path")
        used_paths.add(path.resolve())


def resolve_format(options: Mapping[str, Any]) -> OutputFormat:
    """Return --format, or else the format that the extension of --output implies."""
    extension = Path(options["output"] or "").suffix.lower()
    return options["format"] or FORMATS_BY_EXTENSION.get(extension, "table")


def write_result(result: Result, options: Mapping[str, Any]) -> None:
    """Write the rendered result, and its charts if --plot is given."""
    output_format = resolve_format(options)
    text = result.render(output_format, digits=options["digits"], title=options["title"])
    if options["plot"]:
        plot_path = Path(options["plot"])
        image_format: Any = plot_path.suffix.lower().removeprefix(".")
        write_atomically(plot_path, [result.image(image_format)])
    if output_format in FORMATS_WITHOUT_NOTES:
        for note in result.notes:
            print_error(f"note: {escape_control_characters(note)}")
    if output_format in FORMATS_WITHOUT_GATES:
        for gate in result.gates:
            if gate["passed"]:  # the caller prints the failures in any case
                print_error(gate["verdict"])
    if options["output"] in (None, "-"):
        _write_stdout(text, is_styled=output_format == "table")
    else:
        write_atomically(Path(options["output"]), [text.encode(errors="backslashreplace")])


def write_inspection(inspection: Inspection, command: str, output_format: str | None) -> None:
    """Write an inspection and its explicit command to standard output."""
    if output_format == "json":
        text = json.dumps(inspection.to_dict() | {"command": command}) + "\n"
    else:
        tables = render_text(inspection.build_document())
        text = f"{tables}\nThe explicit command:\n  {escape_control_characters(command)}\n"
    _write_stdout(text, is_styled=False)


def print_error(message: str) -> None:
    """Print to standard error, with control characters escaped."""
    if sys.stderr:
        print("\n".join(map(escape_control_characters, message.split("\n"))), file=sys.stderr)


def write_rows(path: Path, batches: Iterable[Mapping[str, Sequence[object]]]) -> None:
    """Write batches of columns in the format of the path's extension, which defaults to CSV."""
    write_atomically(path, ROW_WRITERS[path.suffix.lower() or ".csv"](batches))


def write_atomically(path: Path, chunks: Iterable[bytes]) -> None:
    """Write a temporary file and rename it, so that `path` is complete or unchanged."""
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            file.writelines(chunks)
        return
    target_path = path.resolve()
    temporary_path = target_path.with_name(f".fmeasure-{os.urandom(6).hex()}.tmp")
    try:
        with temporary_path.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        if target_path.exists():
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. The file is unchanged.", code="write_failed"
        ) from None
    finally:
        temporary_path.unlink(missing_ok=True)


def _find_path_problem(
    name: str, path: Path, input_files: Sequence[str], used_paths: Set[Path]
) -> str | None:
    extension = path.suffix.lower()
    if path.is_file() and any(
        os.path.samestat(path.stat(), stat) for stat in _stat_inputs(input_files)
    ):
        return "is an input file, which would be overwritten. Choose another path."
    if path.resolve() in used_paths:
        return "is also the path of another output. Choose another path."
    if path.is_dir() or not path.parent.is_dir():
        return "is not a file in an existing directory. Choose another path."
    if name == "plot" and extension not in IMAGE_EXTENSIONS:
        return f"must end in one of {format_list(IMAGE_EXTENSIONS)}."
    if name == "mistakes" and extension not in (*ROW_WRITERS, ""):
        return f"must end in one of {format_list(ROW_WRITERS)}."
    if name == "output" and extension in BINARY_EXTENSIONS:
        return f"would hold text. Use {format_list(FORMATS_BY_EXTENSION)}, or --plot."
    return None


def _stat_inputs(input_files: Sequence[str]) -> Iterator[os.stat_result]:
    for argument in input_files:
        if argument == "-":
            yield os.fstat(0)
        else:
            yield from (path.stat() for path in expand_path(argument))


def _write_stdout(text: str, *, is_styled: bool) -> None:
    """Write to the file descriptor, because sys.stdout can ignore a short write."""
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed", "Standard output")
    if sys.stdout.isatty():
        encoding = sys.stdout.encoding
        text = _style_for_terminal(text) if is_styled else text
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), nl=False, color=True)
        return
    data = text.encode(errors="backslashreplace")  # UTF-8 as in files, whatever the locale
    try:
        descriptor = sys.stdout.fileno()
    except io.UnsupportedOperation:  # an in-memory stream
        sys.stdout.write(data.decode())
        return
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)


def _style_for_terminal(text: str) -> str:
    """Make the verdict bold, and wrap sentences. Lines with a double space are table rows."""
    width = min(shutil.get_terminal_size().columns, MAX_TERMINAL_WIDTH)
    verdict, *lines = (
        line
        if "  " in line or " " not in line
        else textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)
        for line in text.split("\n")
    )
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return "\n".join([verdict if is_plain else f"\x1b[1m{verdict}\x1b[0m", *lines])
