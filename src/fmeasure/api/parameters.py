"""The types and the shared descriptions of the public functions' parameters."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from os import PathLike
from typing import Any, Literal

from numpy.typing import ArrayLike

from fmeasure.core.labels import Label, normalize_label, to_label_list
from fmeasure.core.options import Option, index_options
from fmeasure.inputs.class_names import validate_class_names
from fmeasure.io.registry import READER_LOADERS
from fmeasure.results.comparison import DEFAULT_RESAMPLES
from fmeasure.tasks.registry import INPUT_OPTIONS, NAMED_TASKS

type RowData = ArrayLike | Sequence[object]  # an array, a tensor, a column, or an object per row
type GroupColumns = ArrayLike | Mapping[str, ArrayLike]
type ClassNames = Sequence[Label] | Mapping[int, Label]
type Thresholds = float | Sequence[float]
type Matcher = Callable[[Any, Any], tuple[int, int, int] | Mapping[Any, tuple[int, int, int]]]
type TaskName = Literal[
    "binary",
    "multiclass",
    "multilabel",
    "spans",
    "masks",
    "records",
    "squad",
    "rouge1",
    "rouge2",
    "rougeL",
]
type MissingPolicy = Literal["error", "wrong", "drop"]
type MissingTruthPolicy = Literal["error", "drop"]
type Alignment = Literal["position", "index"]
type MaskLayout = Literal["ids", "one_hot", "channels"]
type InputFormat = Literal["table", "conll", "weka", "trec", "matrix"]
type FilePath = str | PathLike[str]
type ColumnSelector = str | int  # a name, a 1-based position or a dotted path
type MatchRule = Literal["exact", "loose", "overlap"]
type RepairRule = Literal["conlleval", "discard"]

DOCSTRING_WIDTH = 92
PARAMETERS_HEADING = "Parameters\n----------\n"
ENTRY_PATTERN = re.compile(r"(\w+)\n(?: .*\n)+")
GATE_OPTION_NAMES = ("require", "require_groups", "margin", "fail_if_worse")
REPORT_OPTION_NAMES = ("beta", "positive", "average", "exclude", "confidence", *GATE_OPTION_NAMES)

LABEL_OPTION_NAMES = ("labels", "ignore")  # these accept an iterator, but each candidate reads them
INPUT_OPTION_NAMES = frozenset({*INPUT_OPTIONS, "positive"})

SCORING_OPTIONS = index_options(
    Option("beta", "How many times as important recall is as precision.", float, "B", default=1.0),
    Option(
        "positive",
        "The class whose F is the headline, and that a high score stands for. The default for "
        "0/1, -1/1 and false/true labels is 1.",
        metavar="LABEL",
    ),
    Option(
        "average",
        "The headline's average. The default depends on the task.",
        choices=("binary", "micro", "macro", "weighted", "samples"),
    ),
    Option(
        "exclude",
        "Background classes. Their errors count against other classes, but they are not averaged.",
        metavar="LABEL",
        multiple=True,
    ),
    Option(
        "confidence", "The level of intervals, tests and constraints.", float, "C", default=0.95
    ),
    Option(
        "by",
        "Group keys, for a result per group. On the command line, COL:week groups dates by period, "
        "and COL:5 numbers into 5 bins.",
        metavar="COL",
        multiple=True,
    ),
    Option(
        "require",
        "A gate on a key of metrics(), such as 'recall>=0.9' or 'f_low>0.8'.",
        metavar="TEST",
        multiple=True,
    ),
    Option(
        "require_groups", "A gate that must hold in every group.", metavar="TEST", multiple=True
    ),
    Option(
        "margin",
        "A gate for non-inferiority: each system must be shown to be less than this much below the "
        "baseline.",
        float,
        "M",
    ),
    Option(
        "fail_if_worse",
        "A gate that fails if a system is significantly worse than the baseline, overall or in a "
        "group.",
        bool,
    ),
    Option("half_width", "Report how many rows an interval of this half-width needs.", float, "H"),
    Option(
        "baseline", "The system to test all others against, in place of all pairs.", metavar="NAME"
    ),
    Option(
        "runs", "Each system has several runs, such as training seeds, whose variance counts.", bool
    ),
    Option(
        "resamples",
        "The most permutations for the exact test, which bounds the p-value where few rows differ.",
        int,
        "N",
        default=DEFAULT_RESAMPLES,
    ),
    Option("min_precision", "The precision that the threshold must reach on new data.", float, "P"),
    Option("min_recall", "The recall that the threshold must reach on new data.", float, "R"),
    Option("seed", "The seed of the folds for the held-out estimates.", int, "N", default=0),
    Option("precision", "A precision from 0 to 1.", float, "P"),
    Option("recall", "A recall from 0 to 1.", float, "R"),
    Option("tp", "The number of true positives.", float, "N"),
    Option("fp", "The number of false positives.", float, "N"),
    Option("fn", "The number of false negatives.", float, "N"),
    Option("tn", "The number of true negatives, if known.", float, "N"),
    Option(
        "cost_ratio",
        "The cost of a false negative in false positives, for which to find the matching beta.",
        float,
        "C",
    ),
    Option(
        "prevalence",
        "Another share of positive rows, at which to compute F. It needs tn.",
        float,
        "S",
    ),
)

FILE_OPTIONS = index_options(
    Option("truth", "The column of true labels.", metavar="COL"),
    Option("pred", "The column of predicted labels.", metavar="COL", multiple=True),
    Option("score", "The column of scores, in place of labels.", metavar="COL", multiple=True),
    Option(
        "class_scores",
        "The columns of scores, one per class. The highest decides.",
        metavar="COL",
        multiple=True,
    ),
    Option(
        "id",
        "The column to join files on, or A=B if the truth's and the predictions' differ. '' says "
        "that there is none.",
        metavar="COL",
    ),
    Option("weight", "The column of sample weights.", metavar="COL"),
    Option(
        "input",
        "The kind of file, by default inferred. A table is CSV, TSV, JSON, Parquet, Feather, xlsx, "
        "NumPy or a label per line.",
        choices=tuple(READER_LOADERS),
    ),
    Option("header", "Whether the first line holds the column names.", bool, is_negatable=True),
    Option("multilabel", "Each file has a column per label.", bool),
    Option("encoding", "The encoding of text files, if not UTF-8.", metavar="NAME"),
    Option("sheet", "The worksheet to read.", metavar="NAME"),
    Option("skip_invalid", "Rank the valid systems, and list the others.", bool),
    Option("examples", "The number of rows that the HTML page shows for each error.", int, "N"),
)

ALL_OPTIONS = INPUT_OPTIONS | SCORING_OPTIONS | FILE_OPTIONS
DATA_DESCRIPTIONS = frozendict(
    y_true="The truth: a label, a set of labels or a list of tags per row, a 0/1 matrix with a "
    "column per label, or the rows that `task` takes.",
    y_pred="The predictions, in the form of `y_true`, or class scores with one more axis.",
    path=(
        "A file with the truth and the predictions, or with the truth alone. It may be a directory "
        "of shards or a glob pattern."
    ),
    pred_path="The file of predictions, if `path` holds only the truth.",
    system_paths="A file of predictions per system, if `path` holds only the truth.",
    keep_rows="Keep each row, for `Report.iterate_mistakes`.",
)


def document_parameters[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Complete the Parameters section of a docstring from the declarations of the options.

    The section ends with the line `{parameters}`. Entries above it replace the declared ones.
    """
    if docstring := function.__doc__:  # python -OO removes it
        head, _, rest = docstring.partition(PARAMETERS_HEADING)
        overrides, _, tail = rest.partition("{parameters}\n")
        entries = {match[1]: match[0] for match in ENTRY_PATTERN.finditer(overrides)}
        code = function.__code__
        has_varargs = bool(code.co_flags & inspect.CO_VARARGS)
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + has_varargs]
        section = "".join(entries.get(name) or _format_entry(name) for name in names)
        function.__doc__ = head + PARAMETERS_HEADING + section + tail
    return function


def select_input_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options for reading input, from the `locals()` of a public function."""
    return {
        name: list(value) if name in LABEL_OPTION_NAMES and isinstance(value, Iterator) else value
        for name, value in arguments.items()
        if value is not None and name in INPUT_OPTION_NAMES
    }


def select_report_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that define the headline, with class ids replaced by their `names`."""
    options = {name: arguments[name] for name in REPORT_OPTION_NAMES if name in arguments}
    if arguments["names"] is None:
        return options
    names: Mapping[Any, Label] = validate_class_names(arguments["names"])

    def resolve_label(label: Label | None) -> Label | None:
        return label if label in names.values() else names.get(label, label)

    options["positive"] = resolve_label(normalize_label(options["positive"]))
    options["exclude"] = list(map(resolve_label, to_label_list(options["exclude"], "exclude")))
    return options


@cache
def _format_entry(name: str) -> str:
    description = DATA_DESCRIPTIONS.get(name) or ALL_OPTIONS[name].description
    choices = (
        tuple(NAMED_TASKS) if name == "task" else ALL_OPTIONS.get(name, Option(name, "")).choices
    )
    title = f"{name} : {{{', '.join(map(repr, choices))}}}" if choices else name
    lines = textwrap.wrap(description, DOCSTRING_WIDTH)
    return "\n    ".join([title, *lines]) + "\n"
