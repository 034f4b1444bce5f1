"""The declaration of an option, and the options that several tasks share.

A declaration supplies the option's docstring entry, its command-line flag and its validation.
"""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from fmeasure.core.errors import Candidate, InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.labels import Label, sort_labels, to_label_list
from fmeasure.core.validation import validate_choice

type InputOptions = dict[str, Any]  # validated options by name, without those at their defaults

DEFAULT_IGNORE_INDEX = -100  # the label with which PyTorch and Hugging Face mark padding
MISSING_PREDICTION_CANDIDATES = (
    Candidate("A missing prediction is wrong", {"missing": "wrong"}),
    Candidate(
        "Rows without a prediction are dropped, which can raise the score", {"missing": "drop"}
    ),
)
MISSING_TRUTH_CANDIDATE = Candidate("Rows without a truth are dropped", {"missing_truth": "drop"})


class Option(NamedTuple):
    """One keyword argument of the API, and the flag of the same name.

    Attributes
    ----------
    description
        The text of both the docstring entry and `--help`.
    flag_type
        The type that the command parses the value as. None means that there is no flag.
    metavar
        The placeholder for the value in `--help`.
    multiple
        Whether the flag can be repeated.
    is_negatable
        Whether a boolean flag has a --no- form, and is inferred if neither is given.
    """

    name: str
    description: str
    flag_type: type | None = str
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    default: object = None
    multiple: bool = False
    is_negatable: bool = False


def index_options(*options: Option) -> frozendict[str, Option]:
    """Return the options by name."""
    return frozendict({option.name: option for option in options})


COMMON_OPTIONS = index_options(
    Option(
        "task",
        "What a row holds. By default it is inferred. In Python it can also be a function from a "
        "truth and a prediction to the sizes (matched, predicted, true).",
        metavar="NAME",
    ),
    Option("sample_weight", "A non-negative weight per row.", flag_type=None),
    Option(
        "frequency",
        "The number of rows that each row stands for. Unlike weights, it narrows intervals.",
        metavar="COL",
    ),
    Option(
        "cluster",
        "A key per row. Rows with the same key are not independent, also across batches.",
        metavar="COL",
    ),
    Option(
        "missing",
        "The policy for a missing prediction: raise an error, count it as wrong, or drop its row.",
        choices=("error", "wrong", "drop"),
        default="error",
    ),
    Option(
        "missing_truth",
        "The policy for a row without a truth: raise an error, or drop it. By default it is "
        "dropped only if rows without a prediction are.",
        choices=("error", "drop"),
    ),
    Option(
        "align",
        "How rows pair if their keys (ids or a pandas index) are not in the same order.",
        choices=("position", "index"),
    ),
)

# A task lists those of these that apply to it in `Task.options`.
SHARED_OPTIONS = index_options(
    Option(
        "labels",
        "The classes, in order. By default, the labels in the truth. Confusing a class with any "
        "other label is still an error.",
        metavar="A,B,C",
    ),
    Option(
        "names",
        "The names of the class ids 0, 1, 2 and so on. For spans, the names are tags.",
        metavar="A,B,C",
    ),
    Option(
        "threshold",
        "The predictions are scores, and score >= threshold is positive. One value, or one per "
        "label or system.",
        float,
        "T",
        multiple=True,
    ),
    Option(
        "score_label",
        "The class that a score at or above the threshold stands for, if not the positive one.",
        metavar="LABEL",
    ),
    Option("split", "The separator of several labels in one text.", metavar="SEP"),
    Option(
        "class_axis",
        "The axis of the class scores, of which the highest is the prediction.",
        int,
        "N",
    ),
    Option(
        "ignore",
        "Padding labels. Rows or elements with this truth are dropped.",
        metavar="LABEL",
        multiple=True,
    ),
    Option(
        "empty",
        "In a mean over rows, the score of a row with nothing true or predicted: 0, 1 or skip.",
        metavar="0|1|skip",
    ),
    Option(
        "match",
        "When a prediction equals the truth. 'loose' ignores case and a final period of labels, "
        "and 'overlap' accepts overlapping spans of one type.",
        choices=("exact", "loose", "overlap"),
    ),
)


def validate_options(
    options: Mapping[str, Any], declarations: Mapping[str, Option] = COMMON_OPTIONS | SHARED_OPTIONS
) -> InputOptions:
    """Validate the values, and return the options that are not None or at their defaults."""
    validated = {}
    for name, value in options.items():
        if value is None:
            continue
        declaration = declarations[name]
        if declaration.choices and value is not declaration.default:
            validate_choice(name, value, declaration.choices)
        if declaration.default is None or value != declaration.default:
            validated[name] = value
    class_axis = validated.get("class_axis", -1)
    if not isinstance(class_axis, numbers.Integral) or class_axis == 0:
        raise InputError(
            f"{format_option('class_axis')} must be an axis other than 0, not {class_axis!r}.",
            code="invalid_option",
        )
    if "empty" in validated:
        validated["empty"] = validate_empty(validated["empty"])
    return validated


def validate_empty(value: object) -> int | str:
    """Return the option `empty` as 0, 1 or "skip". The command passes numbers as text."""
    if isinstance(value, (int, float, str)) and value in (0, 1, "0", "1", "skip"):
        return "skip" if value == "skip" else int(value)
    raise InputError(
        f"{format_option('empty')} must be 0, 1 or 'skip', not {value!r}.", code="invalid_option"
    )


def get_ignored_labels(options: InputOptions) -> tuple[Label, ...]:
    """Return the sorted labels of the option `ignore`."""
    return sort_labels(to_label_list(options["ignore"], "ignore")) if "ignore" in options else ()


def get_missing_truth_policy(options: Mapping[str, Any]) -> str:
    """Return the option `missing_truth`, whose default follows `missing`."""
    return options.get("missing_truth", "drop" if options.get("missing") == "drop" else "error")
