"""Runs a reader on files, and the task on the rows that it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fmeasure.api.parameters import ALL_OPTIONS, FILE_OPTIONS, INPUT_OPTION_NAMES
from fmeasure.core.errors import InputError
from fmeasure.core.options import validate_options
from fmeasure.core.validation import validate_choice
from fmeasure.inputs.inference.search import Interpretation, resolve
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.io.dataset import CountsDataset, Dataset
from fmeasure.io.registry import count_truth_files, read_files
from fmeasure.io.request import ReadRequest
from fmeasure.io.sources import Workspace
from fmeasure.tasks.base import MatchResult
from fmeasure.tasks.dispatch import match_predictions
from fmeasure.tasks.registry import ALL_TASKS, NAMED_TASKS, TASK_OPTIONS

READ_OPTION_NAMES = (INPUT_OPTION_NAMES | {*FILE_OPTIONS, "by"}) - {"examples"}
COMMA_SEPARATED_OPTIONS = ("labels", "names")


def interpret_files[T](
    files: Sequence[str],
    arguments: Mapping[str, Any],
    interpret: Callable[[FileReader], Interpretation[T]],
) -> T:
    """Return the result of `interpret`. `arguments` has a key for every option that is accepted."""
    if files.count("-") > 1:
        raise InputError(
            "Standard input (-) can stand for only one of the files.", code="conflicting_options"
        )
    options = _convert_to_flag_values(
        {name: arguments[name] for name in arguments if name in READ_OPTION_NAMES}
    )
    validate_options(options, ALL_OPTIONS)
    validate_choice("task", options.get("task"), (*NAMED_TASKS, None))
    workspace = Workspace(options.get("encoding"))
    return resolve(lambda spec: interpret(FileReader(workspace, files, spec)), options, arguments)


class FileReader:
    """The files of one call, with one candidate's options."""

    def __init__(self, workspace: Workspace, files: Sequence[str], spec: SpecBuilder) -> None:
        self.files = files
        self.spec = spec  # that of the latest read
        self._workspace = workspace
        self._explicit = spec.explicit
        self._assumed = _convert_to_flag_values(spec.assumed)

    def get_option(self, name: str, default: Any = None) -> Any:
        """Return an option that the caller or the candidate sets."""
        return self._assumed.get(name, self._explicit.get(name, default))

    def count_truth_files(self) -> int:
        """Return how many of the files precede the predictions."""
        return count_truth_files(self.make_request())

    def make_request(
        self, files: Sequence[str] | None = None, thresholds: Sequence[float] = ()
    ) -> ReadRequest:
        """Start a read of all files, or of `files` with a threshold for each system."""
        overrides = {"threshold": thresholds} if thresholds else {}
        self.spec = SpecBuilder({**self._explicit, **overrides}, self._assumed)
        row_type = NAMED_TASKS[self.get_option("task", "multiclass")].row_type
        return ReadRequest(
            self._workspace, files or self.files, self.spec, row_type, may_be_shards=files is None
        )

    def read(self) -> Dataset | CountsDataset:
        """Read all files."""
        return read_files(self.make_request())

    def read_rows(
        self, keep_rows: bool, files: Sequence[str] | None = None, thresholds: Sequence[float] = ()
    ) -> tuple[Dataset, MatchResult]:
        """Read and match files that must hold rows rather than counts."""
        dataset = read_files(self.make_request(files, thresholds))
        if isinstance(dataset, CountsDataset):
            raise InputError(
                "A confusion matrix has no rows to pair or to list. Pass predictions instead.",
                code="inapplicable_option",
            )
        return dataset, self.match(dataset, keep_rows)

    def match(self, dataset: Dataset, keep_rows: bool = False) -> MatchResult:
        """Run the dataset's task. Without `keep_rows`, identical rows may be merged."""
        options = {name: self.spec.get(name) for name in TASK_OPTIONS} | dict(dataset.options)
        task_spec = SpecBuilder(
            {name: value for name, value in options.items() if value is not None}
        )
        matches = match_predictions(
            dataset.values,
            task_spec,
            task=ALL_TASKS[dataset.task],
            by=dataset.by,
            merge_duplicates=not keep_rows,
            locate=dataset.locate,
        )
        self.spec.adopt_inferences(task_spec)
        settings = matches.settings._replace(**dataset.settings)
        return matches._replace(settings=settings, counters=dataset.counters)


def _convert_to_flag_values(options: Mapping[str, Any]) -> dict[str, Any]:
    """Convert Python values to those of the flags: text, and tuples for repeatable flags."""
    converted: dict[str, Any] = {}
    for name, value in options.items():
        option = ALL_OPTIONS[name]
        value = value.tolist() if isinstance(value, np.ndarray) else value
        is_default = value is None or (
            value is False and option.flag_type is bool and not option.is_negatable
        )
        convert: Callable[[Any], Any] = str if option.flag_type is str else lambda item: item
        if name in COMMA_SEPARATED_OPTIONS and isinstance(value, str):
            value = value.split(",")
        if is_default:
            continue
        if option.multiple or name in COMMA_SEPARATED_OPTIONS:
            is_collection = isinstance(value, Iterable) and not isinstance(value, str)
            if items := tuple(map(convert, value if is_collection else [value])):
                converted[name] = items
        else:
            converted[name] = (
                "multiclass" if (name, value) == ("task", "binary") else convert(value)
            )
    return converted
