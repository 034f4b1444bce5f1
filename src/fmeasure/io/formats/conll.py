"""CoNLL files: one token per line, tags in the last columns, and blank lines between sentences."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_count, format_list, format_option, format_value
from fmeasure.inputs.canonical import RaggedLabels
from fmeasure.inputs.encoding import Categorical, encode_items
from fmeasure.inputs.label_parsing import clean_text, parse_number
from fmeasure.inputs.span_formats import extract_span_texts, is_tag
from fmeasure.io.dataset import Columns, Dataset
from fmeasure.io.request import ReadRequest
from fmeasure.io.sources import Source

BOUNDARY_MARKERS = frozenset({"-DOCSTART-", "-X-"})
METADATA_PATTERN = re.compile(r"# *\S+ = ")  # as in CoNLL-U
SEPARATOR_PATTERN = re.compile(r"[ \t]+")  # a no-break space is part of a token
MAX_MISMATCH_FRACTION = 0.25  # above this fraction of tokens, two files hold different texts
LAYOUT_SAMPLE_LINES = 200
MAX_POSITION_DIGITS = 9


class ConllFile(NamedTuple):
    """The tokens and the selected tag columns of one file."""

    source: Source
    line_numbers: list[int]  # one per token
    tokens: list[str]
    tag_columns: list[list[str]]
    sentence_starts: list[int]  # the index of the first token of each sentence
    comment_count: int

    def format_location(self, token_index: int) -> str:
        """Format the file name and line number of a token."""
        return self.source.format_location(self.line_numbers[token_index])


def read_conll(request: ReadRequest) -> Dataset:
    """Read true and predicted tags from one file, or from a truth file and prediction files."""
    options = request.select_options(
        format_option("input", "conll"), "truth", "pred", "match", "scheme", "repair"
    )
    is_single_file = len(request.files) == 1
    truth_position, pred_positions = options.pop("truth", None), options.pop("pred", ())
    if truth_position:
        truth_index = _parse_column_index(truth_position, "truth")
    else:
        truth_index = -2 if is_single_file else -1
    pred_indices = [_parse_column_index(position, "pred") for position in pred_positions] or [-1]
    if is_single_file:
        indices_by_file = [[truth_index, *pred_indices]]
    else:
        indices_by_file = [[truth_index], *[pred_indices] * (len(request.files) - 1)]
    sources = map(request.workspace.resolve_single_source, request.files)
    files = list(map(_parse_file, sources, indices_by_file, strict=True))
    truth_file, *pred_files = files
    notes = [
        f"Skipped {format_count(file.comment_count, 'comment line')} of {file.source.name}."
        for file in files
        if file.comment_count
    ]
    notes += [*_validate_alignment(truth_file, pred_file) for pred_file in pred_files]
    lengths = np.diff([*truth_file.sentence_starts, len(truth_file.tokens)])
    encoded = [(file, encode_items(column)) for file in files for column in file.tag_columns]
    inputs = [
        RaggedLabels(Categorical(codes, list(map(clean_text, tags))), lengths, lengths < 0)
        for _, (codes, tags) in encoded
    ]

    def format_location(input_index: int, row_index: int, token_index: int) -> str:
        file, _ = encoded[input_index]
        return file.format_location(truth_file.sentence_starts[row_index] + token_index)

    if len(pred_indices) > 1:
        system_names = [f"column {position}" for position in pred_positions]
    else:
        system_names = request.get_system_names()
    return Dataset(
        values={str(i): labels for i, labels in enumerate(inputs)},
        task="spans",
        system_names=system_names,
        options=options,
        locate=format_location,
        notes=notes,
        join_input_columns=partial(_join_sentences, truth_file),
    )


def _join_sentences(truth_file: ConllFile, columns: Columns) -> Columns:
    """Add the span texts, line number and text of each sentence indexed by `columns["row"]`."""
    offsets = [*truth_file.sentence_starts, len(truth_file.tokens)]
    sentences = [truth_file.tokens[offsets[i] : offsets[i + 1]] for i in columns["row"]]
    sentence_columns: Columns = {
        "line": [truth_file.line_numbers[offsets[i]] for i in columns["row"]],
        "sentence": list(map(" ".join, sentences)),
    }
    return columns | extract_span_texts(columns, sentences) | sentence_columns


def _parse_column_index(position: str, option_name: str) -> int:
    """Convert a 1-based column position to a 0-based index."""
    if not (position.isdecimal() and int(position[:MAX_POSITION_DIGITS]) > 0):
        raise InputError(
            f"CoNLL files have no header, so {format_option(option_name)} must be a 1-based "
            f"column position; got {format_value(position)}.",
            code="invalid_option",
        )
    return int(position[:MAX_POSITION_DIGITS]) - 1


def _split_fields(line: str) -> list[str]:
    return line.split() if line.isascii() else SEPARATOR_PATTERN.split(line.strip(" \t"))


def _infer_layout(source: Source, tag_indices: Sequence[int]) -> tuple[int, list[int]]:
    """Return the column count, and `tag_indices` with negative indices resolved.

    Negative indices skip trailing numeric columns, which hold confidence scores.
    """
    lines = (line for _, line in source.iterate_lines() if line.strip())
    rows = [_split_fields(line) for line in islice(lines, LAYOUT_SAMPLE_LINES)]
    rows = [row for row in rows if row[0][0] != "#" and row[0] not in BOUNDARY_MARKERS] or rows
    if not rows:
        raise source.make_empty_error()
    column_count = Counter(map(len, rows)).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == column_count]
    tag_stop = column_count
    while tag_stop > 1 and all(parse_number(row[tag_stop - 1]) is not None for row in rows):
        tag_stop -= 1
    column_count = max(column_count, *(i + 1 if i >= 0 else -i for i in tag_indices))
    tag_stop = max(tag_stop, -min(tag_indices))
    return column_count, [i if i >= 0 else tag_stop + i for i in tag_indices]


def _parse_file(source: Source, requested_indices: Sequence[int]) -> ConllFile:
    """Parse the tokens and the tag columns at `requested_indices`, which may be negative."""
    column_count, tag_indices = _infer_layout(source, requested_indices)
    select_fields = itemgetter(0, *tag_indices)
    line_numbers: list[int] = []
    sentence_starts: list[int] = []
    cells: list[str] = []  # row-major: each token, followed by its tags
    comment_count = 0
    at_sentence_start = True
    for line_number, line in source.iterate_lines():
        fields = line.split() if line.isascii() or line.isspace() else _split_fields(line)
        if not fields or fields[0] in BOUNDARY_MARKERS:
            at_sentence_start = True
            continue
        if len(fields) != column_count and ("\t" in line or len(fields) < column_count):
            fields = line.rstrip().split("\t" if "\t" in line else " ")  # a token may hold a space
        if at_sentence_start:
            is_token = len(fields) == column_count and all(
                is_tag(fields[i].strip()) for i in tag_indices
            )
            if line[0] == "#" and (METADATA_PATTERN.match(line) or not is_token):
                comment_count += 1
                continue
            sentence_starts.append(len(line_numbers))
            at_sentence_start = False
        if len(fields) != column_count:
            raise InputError(
                f"{source.format_location(line_number)} has {format_count(len(fields), 'column')}; "
                f"expected {column_count}: {format_value(line)}. Write each token on one line with "
                "all its tags.",
                code="malformed_file",
            )
        line_numbers.append(line_number)
        cells += select_fields(fields)
    if not line_numbers:
        raise source.make_empty_error()
    stride = len(tag_indices) + 1
    tokens, *tag_columns = (cells[i::stride] for i in range(stride))
    if 0 in tag_indices:  # the file has tags but no tokens
        tokens = [""] * len(line_numbers)
    return ConllFile(source, line_numbers, tokens, tag_columns, sentence_starts, comment_count)


def _validate_alignment(truth: ConllFile, pred: ConllFile) -> list[str]:
    """Raise InputError if tokens or sentences differ. Return a note for a few spelling variants."""
    token_pairs = zip(truth.tokens, pred.tokens, strict=False)
    variant_indices = [
        i
        for i, (true_token, pred_token) in (
            enumerate(token_pairs) if truth.tokens != pred.tokens else ()
        )
        if true_token != pred_token
        and true_token
        and pred_token
        and clean_text(true_token) != clean_text(pred_token)
    ]
    mismatch_indices = [
        i for i in variant_indices if truth.tokens[i].casefold() != pred.tokens[i].casefold()
    ]
    true_counts = Counter(truth.tokens[i] for i in mismatch_indices)
    pred_counts = Counter(pred.tokens[i] for i in mismatch_indices)
    is_reordered = 2 * (true_counts & pred_counts).total() > len(mismatch_indices)
    has_same_shape = (
        len(truth.tokens) == len(pred.tokens) and truth.sentence_starts == pred.sentence_starts
    )
    is_different_text = len(mismatch_indices) > MAX_MISMATCH_FRACTION * len(truth.tokens)
    if mismatch_indices and (not has_same_shape or is_reordered or is_different_text):
        i = mismatch_indices[0]
        raise InputError(
            f"The tokens do not align: {truth.format_location(i)} has "
            f"{format_value(truth.tokens[i])} but {pred.format_location(i)} has "
            f"{format_value(pred.tokens[i])}. Tag the same tokens in both files.",
            code="misaligned_rows",
        )
    if len(truth.tokens) != len(pred.tokens):
        raise InputError(
            f"The tokens do not align: {truth.source.name} has {len(truth.tokens):,} but "
            f"{pred.source.name} has {len(pred.tokens):,}. Check whether one file is truncated.",
            code="misaligned_rows",
        )
    if truth.sentence_starts != pred.sentence_starts:
        i = min(set(truth.sentence_starts) ^ set(pred.sentence_starts))
        raise InputError(
            f"The sentences do not align: only one of {truth.format_location(i)} and "
            f"{pred.format_location(i)} starts a sentence. Put blank lines before the same tokens "
            "in both files.",
            code="misaligned_rows",
        )
    if not variant_indices:
        return []
    examples = format_list(
        variant_indices,
        3,
        lambda i: f"{format_value(pred.tokens[i])} for {format_value(truth.tokens[i])}",
    )
    variant_count = format_count(len(variant_indices), "token")
    return [f"{pred.source.name} spells {variant_count} differently: {examples}."]
