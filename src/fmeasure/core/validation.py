"""Validation of scalar option values."""

import numbers
from collections.abc import Collection

from fmeasure.core.errors import InputError, InputTypeError
from fmeasure.core.formatting import format_list, format_option, format_value


def validate_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise `InputError` unless `value` is a string or None that is in `choices`."""
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise InputError(
            f"{format_option(name)} cannot be {format_value(value)}. Choose one of "
            f"{format_list(choices, max_items=12)}.",
            code="invalid_option",
        )


def validate_fraction(name: str, value: object, *, inclusive: bool = True) -> float:
    """Return `value` as a float in [0, 1], or in (0, 1) if `inclusive` is false."""
    if not isinstance(value, numbers.Real):
        raise InputTypeError(
            f"{format_option(name)} must be a number between 0 and 1, not {format_value(value)}.",
            code="invalid_option",
        )
    fraction = float(value)
    if 0 < fraction < 1 or (inclusive and fraction in (0, 1)):
        return fraction
    max_percentage = 100 if inclusive else 99.999  # The suggested value must itself be valid.
    hint = f" Did you mean {fraction / 100:g}?" if 1 < fraction <= max_percentage else ""
    raise InputError(
        f"{format_option(name)} must be between 0 and 1, not {fraction:g}.{hint}",
        code="invalid_option",
    )


def validate_integer(name: str, value: object, minimum: int = 0) -> int:
    """Return `value` as an int of at least `minimum`, or raise `InputError`."""
    if isinstance(value, numbers.Integral) and int(value) >= minimum:
        return int(value)
    raise InputError(
        f"{format_option(name)} must be an integer of at least {minimum}, not "
        f"{format_value(value)}.",
        code="invalid_option",
    )
