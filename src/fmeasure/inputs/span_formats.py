"""Detection of span tags and span offsets, and extraction of the text that offsets refer to."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

TAG_PATTERN = re.compile(r"(?P<prefix>[BIESLUM])(?:-(?P<type>.+))?")

# The keys used by doccano, Prodigy, spaCy, Label Studio and Hugging Face pipelines.
START_KEYS = ("start", "start_offset", "start_char", "begin")
END_KEYS = ("end", "end_offset", "end_char")
LABEL_KEYS = ("label", "entity_group", "type", "entity_type", "tag", "labels", "entity")


def is_tag(text: object) -> bool:
    """Return whether `text` is a sequence tag, such as "O" or "B-PER"."""
    return isinstance(text, str) and (text == "O" or bool(TAG_PATTERN.fullmatch(text)))


def is_span(item: object) -> bool:
    """Return whether `item` has the structure of a span, without validating its contents."""
    if isinstance(item, Mapping):
        return any(key in item for key in START_KEYS)
    return isinstance(item, (tuple, list, np.ndarray))


def extract_span_texts(
    columns: Mapping[str, Sequence[Any]], texts: Sequence[Any]
) -> dict[str, list[Any]]:
    """Return the columns "span" and "predicted_span" for a table of span errors.

    `texts` has the string or token list of each error's row. Without offsets, return no columns.
    """
    if "start" not in columns:
        return {}
    span_columns = {}
    for prefix in ("", "predicted_"):
        starts, ends = columns[f"{prefix}start"], columns[f"{prefix}end"]
        span_columns[f"{prefix}span"] = list(map(_slice_text, texts, starts, ends, strict=True))
    return span_columns


def _slice_text(text: Any, start: float | None, end: float | None) -> str | None:
    """Return `text[start:end]`, with tokens joined by spaces, or None if an argument is missing."""
    if start is None or end is None or not isinstance(text, (str, list, tuple, np.ndarray)):
        return None
    span = text[int(start) : int(end)]
    return span if isinstance(span, str) else " ".join(map(str, span))
