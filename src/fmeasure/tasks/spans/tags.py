"""Extraction of spans from tag sequences, in all common tagging schemes."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_list, format_option, format_value
from fmeasure.core.labels import Label, index_labels
from fmeasure.core.types import Array
from fmeasure.core.validation import validate_choice
from fmeasure.inputs.encoding import Categorical
from fmeasure.inputs.span_formats import TAG_PATTERN

SCHEME_PREFIXES = frozendict(
    IO="I", IOB1="BI", BIO="BI", IOE1="IE", IOE2="IE", BIOES="BIES", BILOU="BILU", BMES="BMES"
)
SCHEME_ALIASES = frozendict(IOB2="BIO", IOBES="BIOES", BILUO="BILOU", BMEO="BMES", BMESO="BMES")
SUFFIXED_TAG_PATTERN = re.compile(r"(?:(?P<type>.+)-)?(?P<prefix>[BIESLUM])")
OPENING_PREFIXES = "BSU"
CLOSING_PREFIXES = "ELSU"
DEFAULT_SPAN_TYPE = "_"  # of a tag that is only a prefix


class Tags(NamedTuple):
    """One input's flattened tags, with the prefix and span type of each distinct tag."""

    codes: Array  # per token: an index into `prefixes` and `span_types`
    prefixes: list[str]
    span_types: list[str | None]
    format_location: Callable[[int], str]  # of a flat token index, for error messages

    def locate_first(self, code: int) -> str:
        """Format the location of the first token that has the tag `code`."""
        return self.format_location(int(np.argmax(self.codes == code)))


class Chunks(NamedTuple):
    """The spans that conlleval finds, as flat token indices."""

    starts: Array
    ends: Array  # exclusive
    label_codes: Array
    is_opened: Array  # whether the first tag has one of OPENING_PREFIXES
    is_closed: Array  # whether the last tag has one of CLOSING_PREFIXES


def resolve_scheme(scheme: object) -> str | None:
    """Return the canonical name of a scheme given as a string or as a seqeval class."""
    if scheme is None:
        return None
    name = str(getattr(scheme, "__name__", scheme)).upper()
    name = SCHEME_ALIASES.get(name, name)
    validate_choice("scheme", name, SCHEME_PREFIXES)
    return name


def parse_tags(
    column: Categorical, format_location: Callable[[int], str], suffix: bool = False
) -> Tags:
    """Split each distinct tag into prefix and span type. With `suffix`, tags look like PER-B."""
    tag_parts = [_split_tag(tag, suffix) for tag in column.categories]
    prefixes = [prefix for prefix, _ in tag_parts]
    span_types = [span_type for _, span_type in tag_parts]
    tags = Tags(column.codes, prefixes, span_types, format_location)
    if "" in prefixes:
        code = prefixes.index("")
        examples = "PER-B or PER-I" if suffix else "B-PER or I-PER"
        raise InputError(
            f"{tags.locate_first(code)}: {format_value(column.categories[code])} is not a span tag "
            f"such as O, {examples}. Remove special tokens. To score per-token labels such as "
            "parts of speech, pass a table or lists with "
            f"{format_option('task', 'multiclass')}.",
            code="invalid_span",
        )
    return tags


@lru_cache(maxsize=1024)
def _split_tag(tag: object, suffix: bool) -> tuple[str, str | None]:
    """Return a tag's prefix and span type. The prefix is "" if it is not a valid tag."""
    pattern = SUFFIXED_TAG_PATTERN if suffix else TAG_PATTERN
    if isinstance(tag, str) and (match := pattern.fullmatch(tag)):
        return match["prefix"], match["type"] or DEFAULT_SPAN_TYPE
    return "O" if tag == "O" else "", None


def extract_chunks(tags: Tags, labels: Sequence[Label], is_sentence_start: Array) -> Chunks:
    """Extract spans leniently: each runs until its type changes, or a tag or sentence ends it."""
    code_by_label = index_labels(labels)
    tag_label_codes = np.array(
        [code_by_label[span_type] if span_type else -1 for span_type in tags.span_types], np.int32
    )
    is_opening_tag = np.array([prefix in OPENING_PREFIXES for prefix in tags.prefixes], bool)
    is_closing_tag = np.array([prefix in CLOSING_PREFIXES for prefix in tags.prefixes], bool)
    token_indices = (tag_label_codes >= 0).take(tags.codes).nonzero()[0]  # all but the O tags
    tag_codes = tags.codes.take(token_indices)
    label_codes = tag_label_codes.take(tag_codes)
    is_opening = is_opening_tag.take(tag_codes)
    is_closing = is_closing_tag.take(tag_codes)
    is_boundary = np.ones(len(token_indices) + 1, bool)
    is_boundary[1:-1] = is_opening[1:] | is_closing[:-1] | is_sentence_start.take(token_indices[1:])
    is_boundary[1:-1] |= (label_codes[1:] != label_codes[:-1]) | (
        token_indices[1:] != token_indices[:-1] + 1
    )
    boundaries = is_boundary.nonzero()[0]
    first_indices, last_indices = boundaries[:-1], boundaries[1:] - 1
    return Chunks(
        starts=token_indices[first_indices],
        ends=token_indices[last_indices] + 1,
        label_codes=label_codes[first_indices],
        is_opened=is_opening[first_indices],
        is_closed=is_closing[last_indices],
    )


def infer_scheme(tags: Tags, chunks: Chunks, is_sentence_start: Array) -> str | None:
    """Infer the tagging scheme, or return None if the tags contain no span."""
    prefixes = set(tags.prefixes) - {"O"}
    if prefixes & {"L", "U"}:
        return "BILOU"
    if "M" in prefixes:
        return "BMES"
    if "S" in prefixes or {"B", "E"} <= prefixes:
        return "BIOES"
    if "E" in prefixes:
        if chunks.is_closed.all() or get_invalid_mask("IOE1", chunks, is_sentence_start).any():
            return "IOE2"
        return "IOE1"
    if "B" in prefixes:
        if chunks.is_opened.all() or get_invalid_mask("IOB1", chunks, is_sentence_start).any():
            return "BIO"
        return "IOB1"
    return "IO" if prefixes else None


def validate_scheme(tags: Tags, scheme: str) -> None:
    """Reject a tag whose prefix is not part of `scheme`."""
    valid_prefixes = SCHEME_PREFIXES[scheme] + "O"
    for code, prefix in enumerate(tags.prefixes):
        if prefix not in valid_prefixes:
            raise InputError(
                f"{tags.locate_first(code)}: {scheme} has no prefix {prefix}, only "
                f"{format_list(valid_prefixes, format_item=str)}. Correct the tag or "
                f"{format_option('scheme')}.",
                code="invalid_span",
            )


def discard_invalid_chunks(chunks: Chunks, scheme: str, is_sentence_start: Array) -> Chunks:
    """Remove the chunks that are not valid in `scheme`."""
    is_invalid = get_invalid_mask(scheme, chunks, is_sentence_start)
    if scheme == "IOB1" and is_invalid.any():
        # As in seqeval, only the token with the invalid B is dropped from its chunk. A one-token B
        # chunk directly before it is dropped too.
        is_single_b = chunks.is_opened & (chunks.ends - chunks.starts == 1)
        is_adjacent = _get_adjacency_mask(chunks, is_sentence_start)
        precedes_invalid = np.append(is_invalid[1:] & is_adjacent[1:-1], False)
        chunks = chunks._replace(starts=chunks.starts + is_invalid)
        is_invalid = is_single_b & (is_invalid | precedes_invalid)
    return Chunks(*(values.compress(~is_invalid) for values in chunks))


def _get_adjacency_mask(chunks: Chunks, is_sentence_start: Array) -> Array:
    """Return a mask of shape `(chunks + 1,)`: whether chunk i directly follows chunk i - 1."""
    is_adjacent = np.zeros(len(chunks.starts) + 1, bool)
    next_starts = chunks.starts[1:]
    is_adjacent[1:-1] = (next_starts == chunks.ends[:-1]) & ~is_sentence_start[next_starts]
    return is_adjacent


def get_invalid_mask(scheme: str, chunks: Chunks, is_sentence_start: Array) -> Array:
    """Return whether each chunk violates `scheme`."""
    if scheme in ("IOB1", "IOE1"):  # B and E only separate adjacent chunks of the same type
        needs_separator = _get_adjacency_mask(chunks, is_sentence_start)
        needs_separator[1:-1] &= chunks.label_codes[1:] == chunks.label_codes[:-1]
        if scheme == "IOB1":
            return chunks.is_opened & ~needs_separator[:-1]
        return chunks.is_closed & ~needs_separator[1:]
    prefixes = SCHEME_PREFIXES[scheme]
    must_open = "B" in prefixes
    must_close = "E" in prefixes or "L" in prefixes
    return (~chunks.is_opened & must_open) | (~chunks.is_closed & must_close)
