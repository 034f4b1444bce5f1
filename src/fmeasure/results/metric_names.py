"""The keys of `metrics()`, and their escaping for experiment trackers."""

import math
import re
from collections.abc import Mapping

from fmeasure.core.formatting import format_group_key
from fmeasure.results.records import GroupKey

# MLflow accepts other characters only on some systems. A dot is reserved to replace the slash.
UNSAFE_PATTERN = re.compile(r"[^\w /-]|_(?=x[0-9A-F]+)")


def to_floats(values: Mapping[str, float | None]) -> dict[str, float]:
    """Return the values as floats, with NaN for None."""
    return {name: math.nan if value is None else float(value) for name, value in values.items()}


def add_prefix(prefix: str | GroupKey, metrics: Mapping[str, float]) -> dict[str, float]:
    """Return `metrics` with a system's name or a group's key before each name."""
    text = prefix if isinstance(prefix, str) else format_group_key(prefix)
    return {f"{text}/{name}": value for name, value in metrics.items()}


def escape_names(metrics: Mapping[str, float]) -> dict[str, float]:
    """Replace each unsafe character by its code, as in _x3C_, so that names stay distinct.

    A slash becomes a dot, because MLflow's file store cannot hold both `f` and `f/<label>`.
    """
    return {
        UNSAFE_PATTERN.sub(lambda match: f"_x{ord(match[0]):X}_", name).replace("/", "."): value
        for name, value in metrics.items()
    }
