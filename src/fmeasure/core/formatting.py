"""Formatting of options, values, lists and counts in messages."""

from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from itertools import islice
from typing import Any

MAX_VALUE_LENGTH = 60  # characters
# Ordinary text that `str.isprintable` rejects: the no-break space, the zero-width non-joiner and
# joiner, and the ideographic space.
ALLOWED_NONPRINTABLE_CHARACTERS = "\xa0\u200c\u200d\u3000"


def _format_keyword_argument(name: str, value: object) -> str:
    return f"{name}=" + ("" if value is None else repr(value))


# Formats option names in messages. The CLI replaces it with a formatter of command-line flags.
option_formatter: ContextVar[Callable[[str, object], str]] = ContextVar(
    "option_formatter", default=_format_keyword_argument
)


def format_option(name: str, value: object = None) -> str:
    """Format an option for the current interface: `--missing drop` or `missing='drop'`."""
    return option_formatter.get()(name, value)


def format_options(options: Mapping[str, object]) -> str:
    """Format several options for the current interface."""
    return ", ".join(format_option(name, value) for name, value in options.items())


def format_value(value: object) -> str:
    """Return `repr(value)`, truncated to `MAX_VALUE_LENGTH` with its closing character kept."""
    text = repr(value)
    if len(text) <= MAX_VALUE_LENGTH:
        return text
    suffix = f"...{text[-1]}"
    return text[: MAX_VALUE_LENGTH - len(suffix)] + suffix


def format_list(
    items: Collection[object], max_items: int = 5, format_item: Callable[[Any], str] = format_value
) -> str:
    """Join the first `max_items` items, each formatted by `format_item`, and count the remainder.

    >>> format_list("abcd", max_items=2)
    "'a', 'b' and 2 more"
    """
    texts = [format_item(item) for item in islice(items, max_items)]
    if len(items) > max_items:
        texts.append(f"{len(items) - max_items:,} more")
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def pluralize(noun: str) -> str:
    """Return the regular English plural of `noun`, such as 'rows', 'classes' or 'queries'."""
    if noun[-1] == "y" and noun[-2] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun[-1] == "s" else "s")


def format_count(count: float, noun: str) -> str:
    """Format a count with its noun, such as '1 row' or '2 classes'."""
    return f"{count:,.0f} {noun if count == 1 else pluralize(noun)}"


def format_group_key(key: Mapping[str, object]) -> str:
    """Format a group key as `column=value` pairs, with '(none)' for a missing value."""
    return ", ".join(
        f"{column}={'(none)' if value is None else value}" for column, value in key.items()
    )


def escape_control_characters(value: object) -> str:
    """Convert to single-line text, escaping control characters so that terminals ignore them."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in ALLOWED_NONPRINTABLE_CHARACTERS else repr(char)[1:-1]
        for char in text
    )
