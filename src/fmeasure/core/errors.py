"""The exceptions that invalid input raises, and their codes."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from fmeasure.core.formatting import format_option, format_options

type ErrorCode = Literal[
    "ambiguous_input",
    "conflicting_options",
    "duplicate_id",
    "empty_input",
    "file_not_found",
    "inapplicable_option",
    "incompatible_counts",
    "infeasible_constraint",
    "invalid_encoding",
    "invalid_input",
    "invalid_label",
    "invalid_matcher_result",
    "invalid_matrix",
    "invalid_option",
    "invalid_output_path",
    "invalid_saved_counts",
    "invalid_score",
    "invalid_span",
    "invalid_system",
    "invalid_type",
    "invalid_value",
    "invalid_weight",
    "label_conflict",
    "length_mismatch",
    "limit_exceeded",
    "malformed_file",
    "misaligned_rows",
    "missing_dependency",
    "missing_option",
    "missing_value",
    "no_features",
    "shape_mismatch",
    "system_count",
    "system_error",
    "truncated_file",
    "undefined_score",
    "unknown_column",
    "unknown_label",
    "unsupported_format",
    "unsupported_version",
    "write_failed",
]


class InputError(ValueError):
    """Input that cannot be scored. The message gives the cause, the location and a remedy.

    Attributes
    ----------
    code
        The kind of error. Unlike the message, it is stable across releases.
    """

    def __init__(self, message: str, *, code: ErrorCode = "invalid_input") -> None:
        super().__init__(message)
        self.code = code


class Candidate(NamedTuple):
    """One interpretation of an input, and the options that select it."""

    description: str
    options: Mapping[str, Any]


class AmbiguousInputError(InputError):
    """Input that can be scored once further options say how to interpret it.

    Attributes
    ----------
    candidates
        A dict of keyword arguments for each interpretation, the likeliest first. Adding any one
        of them to the call resolves it.
    descriptions
        What each candidate means.
    summary
        The message without the candidates.
    is_exhaustive
        Whether the correct interpretation is certain to be among the candidates.
    """

    def __init__(
        self,
        summary: str,
        candidates: Iterable[Candidate] = (),
        *,
        code: ErrorCode = "ambiguous_input",
        is_exhaustive: bool = True,
    ) -> None:
        candidates = list(candidates)
        self.summary = summary
        self.candidates = [dict(candidate.options) for candidate in candidates]
        self.descriptions = [candidate.description for candidate in candidates]
        self.is_exhaustive = is_exhaustive
        entries = [
            f"\n{description}:\n  {format_options(options)}" for description, options in candidates
        ]
        super().__init__(summary + "\n" * bool(entries) + "".join(entries), code=code)

    def get_interpretations(self) -> list[Candidate]:
        """Return each candidate with its description."""
        return list(map(Candidate, self.descriptions, self.candidates, strict=True))


class InputTypeError(InputError, TypeError):
    """An argument of the wrong type. It can be caught as ValueError or as TypeError."""


def make_inapplicable_error(name: str, subject: str) -> InputError:
    """Return the error for the option `name`, which has no effect on `subject`."""
    return InputError(
        f"{format_option(name)} does not apply to {subject}. Remove it.", code="inapplicable_option"
    )
