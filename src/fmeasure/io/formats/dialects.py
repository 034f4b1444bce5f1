"""Dialect detection for delimited text, and parsing of its leading records."""

import re
from collections import Counter
from collections.abc import Sequence

from fmeasure.io.formats import blocks, csv_parsing
from fmeasure.io.formats.csv_parsing import MAX_COLUMNS, NO_DELIMITER, Dialect, LineError
from fmeasure.io.sources import Source

type Record = tuple[int, list[str]]  # the 1-based number of its first line, and its fields

DELIMITERS = "\t;|,"  # in tie-break order: a comma is the most likely to be part of a value
SNIFF_LINE_COUNT = 200
HEAD_BLOCK_BYTES = 1 << 16
MAX_HEAD_BYTES = 1 << 22
MIN_CONSISTENCY = 0.5  # the fraction of records that must have the most common field count
SMALL_TABLE_RECORDS = 8  # below this record count, title lines can outnumber the table's rows


def read_head(source: Source, max_lines: int | None) -> list[bytes]:
    """Read up to `max_lines` leading lines (all if None), with their terminators.

    With `max_lines`, stop early once both `MAX_HEAD_BYTES` and `SNIFF_LINE_COUNT` are exceeded.
    """
    lines: list[bytes] = []
    byte_count = 0
    for block in blocks.iterate_blocks(source, block_bytes=HEAD_BLOCK_BYTES):
        lines += block.splitlines(keepends=True)
        byte_count += len(block)
        exceeds_byte_limit = byte_count > MAX_HEAD_BYTES and len(lines) > SNIFF_LINE_COUNT
        if max_lines and (len(lines) > max_lines or exceeds_byte_limit):
            return lines[:max_lines]
    return lines


def sniff_dialect(source: Source, head: Sequence[bytes], expects_multiple_columns: bool) -> Dialect:
    """Return the dialect that splits the most lines of `head` into the same field count."""
    nonblank_lines = [text for line in head if (text := line.decode().rstrip("\r\n")).strip()]
    lines = nonblank_lines[:SNIFF_LINE_COUNT]
    if not lines:
        raise source.make_empty_error()
    quote = "'" if re.match(r"'[^']*'[\t;|,].*'$", lines[0]) else '"'
    has_escapes = any(re.search(r'\\"[^,;|\t"]', line) for line in lines)
    # A comma in parentheses, as in Cause-Effect(e1,e2), is not evidence of a delimiter.
    sample_text = re.sub(r"\([^()\t\"\n]{0,40}\)", "", "\n".join(lines))

    def make_dialect(delimiter: str) -> Dialect:
        is_lenient = delimiter in "\t " or (delimiter == NO_DELIMITER and source.suffix != ".csv")
        return Dialect(
            delimiter, quote, has_escapes=has_escapes and not is_lenient, is_lenient=is_lenient
        )

    def score_delimiter(delimiter: str) -> tuple[float, bool]:
        """Return the fraction of records with the modal field count, and if the first has it."""
        if delimiter not in sample_text:
            return 0, False
        records = parse_head(source, [sample_text.encode()], make_dialect(delimiter))
        field_counts = [len(fields) for _, fields in records] or [1]
        modal_count, frequency = Counter(field_counts).most_common(1)[0]
        if modal_count == 1 and field_counts[-1] > 1 and len(field_counts) < SMALL_TABLE_RECORDS:
            return MIN_CONSISTENCY, False
        consistency = frequency / len(field_counts) if modal_count > 1 else 0
        return consistency, field_counts[0] == modal_count

    if excel_directive := re.fullmatch(r'"?sep=([!#-/:-@|~\t ])"?', lines[0]):
        return make_dialect(excel_directive[1])
    are_lists = all(re.fullmatch(r"\[.*\]", line.strip()) for line in lines[1:] or lines)
    if are_lists and not expects_multiple_columns:
        return make_dialect(NO_DELIMITER)  # the commas separate list items, not columns
    scores = {delimiter: score_delimiter(delimiter) for delimiter in DELIMITERS}
    best_delimiter = max(scores, key=lambda delimiter: scores[delimiter])
    best_consistency, _ = scores[best_delimiter]
    if best_consistency >= MIN_CONSISTENCY or (best_consistency and expects_multiple_columns):
        return make_dialect(best_delimiter)
    if expects_multiple_columns:
        header = sample_text.partition("\n")[0]
        if header_delimiters := [delimiter for delimiter in DELIMITERS if delimiter in header]:
            return make_dialect(header_delimiters[-1])
        if " " in header.strip() and score_delimiter(" ")[0] > MIN_CONSISTENCY:
            return make_dialect(" ")
    return make_dialect(NO_DELIMITER)


def parse_head(source: Source, head: Sequence[bytes], dialect: Dialect) -> list[Record]:
    """Parse the nonblank records of `head`. Quoting errors are deferred to the full read."""
    block = dialect.normalize_block(b"".join(head).replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    lines = block.split(b"\n")
    frequencies = Counter(line.count(dialect.delimiter.encode()) for line in lines if line.strip())
    delimiter_count = max(frequencies, key=frequencies.__getitem__, default=0)
    column_count = min(delimiter_count + 1, MAX_COLUMNS)
    try:
        if dialect.is_lenient:
            records = csv_parsing.parse_records(
                block, dialect, column_count, is_data_row=lambda fields: True, is_last=True
            )
        else:
            records = csv_parsing.split_records(block, dialect, column_count, quoting=True)
    except LineError as error:
        raise error.to_input_error(source, first_line=1) from None
    is_single_column = dialect.delimiter == NO_DELIMITER
    return [
        (line_index + 1, list(map(dialect.unquote, fields)))
        for line_index, fields in zip(
            records.line_offsets.tolist(), records.to_rows(), strict=False
        )
        if "".join(fields).strip() or (is_single_column and lines[line_index].strip())
    ]
