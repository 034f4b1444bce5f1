"""Builds each kind of result from files. `arguments` holds the options by their flags' names."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from fmeasure.api import submissions
from fmeasure.api.file_reader import FileReader, interpret_files
from fmeasure.api.parameters import GATE_OPTION_NAMES
from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_option
from fmeasure.core.labels import Label, to_label_list
from fmeasure.core.validation import validate_integer
from fmeasure.inputs.inference.search import Interpretation
from fmeasure.inputs.label_parsing import parse_option_label
from fmeasure.io.dataset import CountsDataset, Dataset
from fmeasure.io.sources import Workspace
from fmeasure.results.base import DataSource
from fmeasure.results.comparison import Comparison
from fmeasure.results.inspection import Inspection
from fmeasure.results.report import Report
from fmeasure.results.slices import Slices
from fmeasure.results.threshold import Threshold
from fmeasure.tasks.registry import ALL_TASKS
lazy from fmeasure.io.formats import saved_counts
lazy from fmeasure.io.tables import scored_rows

type Arguments = Mapping[str, Any]

THRESHOLD_OPTION_NAMES = ("beta", "average", "seed", "min_precision", "min_recall", "confidence")


def build_report(files: Sequence[str], arguments: Arguments) -> Report:
    """Score one system, from a file with both columns or from a truth and a prediction file."""
    return interpret_files(files, arguments, lambda reader: _score_system(reader, arguments)[0])


def build_inspection(files: Sequence[str], arguments: Arguments) -> Inspection:
    """Describe how `build_report` reads the files."""

    def interpret(reader: FileReader) -> Interpretation[Inspection]:
        (report, compute_fingerprint), dataset = _score_system(reader, arguments)
        return Interpretation(Inspection(report.input_spec, dataset), compute_fingerprint)

    return interpret_files(files, arguments, interpret)


def build_comparison(files: Sequence[str], arguments: Arguments) -> Comparison:
    """Compare the systems in several columns or several files."""
    has_gate = arguments["margin"] is not None or any(map(arguments.get, GATE_OPTION_NAMES))
    if has_gate and arguments["skip_invalid"]:
        raise InputError(
            f"{format_option('skip_invalid')} would exempt an invalid system from the gate. Remove "
            "it, or the gate.",
            code="conflicting_options",
        )

    def interpret(reader: FileReader) -> Interpretation[Comparison]:
        dataset, matches, run_indices = submissions.read_systems(
            reader, arguments["runs"], arguments["keep_rows"]
        )
        comparison = Comparison(
            # A format's own groups, such as TREC's queries, are the rows of a comparison.
            matches if reader.get_option("by") else matches.drop_groups(),
            run_indices,
            baseline=submissions.resolve_system_name(arguments["baseline"], run_indices),
            resamples=arguments["resamples"],
            **_get_result_options(reader, arguments, dataset, matches.labels),
        )
        return Interpretation(comparison, matches.compute_fingerprint)

    return interpret_files(files, arguments, interpret)


def build_slices(files: Sequence[str], arguments: Arguments) -> Slices:
    """Search the columns that are not scored for slices with excess errors."""

    def interpret(reader: FileReader) -> Interpretation[Slices]:
        _validate_single_system(reader, 2)
        dataset, matches = reader.read_rows(keep_rows=True)
        if not (features := dataset.load_features()):
            raise InputError(
                "There are no feature columns to slice by. Save some beside the predictions.",
                code="no_features",
            )
        options = _get_result_options(reader, arguments, dataset, matches.labels)
        return Interpretation(Slices(matches, features, **options), matches.compute_fingerprint)

    return interpret_files(files, arguments, interpret)


def build_threshold(files: Sequence[str], arguments: Arguments) -> Threshold:
    """Find the best threshold for the scores in a table."""

    def interpret(reader: FileReader) -> Interpretation[Threshold]:
        _validate_single_system(reader, 2)
        rows, positive, notes = scored_rows.read_scored_rows(reader.make_request())
        source = DataSource(files, notes, input_spec=reader.spec.build())
        objective = {name: arguments[name] for name in THRESHOLD_OPTION_NAMES}
        result = Threshold(rows, positive=positive, source=source, **objective)
        return Interpretation(result, lambda: (positive, rows.compute_fingerprint()))

    return interpret_files(files, arguments, interpret)


def build_merged_report(files: Sequence[str], arguments: Arguments) -> Report:
    """Report on the sum of saved counts."""
    value_tasks = [name for name, task in ALL_TASKS.items() if task.labels_are_values]
    counts, notes = saved_counts.read_counts(Workspace(), files, arguments["match"], value_tasks)
    return Report(
        counts,
        empty=arguments["empty"],
        half_width=arguments["half_width"],
        source=DataSource(files, notes),
        **_get_headline_options(arguments, counts.labels),
    )


def _score_system(
    reader: FileReader, arguments: Arguments
) -> tuple[Interpretation[Report], Dataset | CountsDataset]:
    _validate_single_system(reader, 1 + reader.count_truth_files())
    keep_rows = bool(arguments.get("keep_rows") or arguments.get("examples"))
    dataset: Dataset | CountsDataset
    if keep_rows:
        dataset, content = reader.read_rows(keep_rows)
    else:
        dataset = reader.read()
        content = dataset.counts if isinstance(dataset, CountsDataset) else reader.match(dataset)  # type: ignore[assignment]
    options = _get_result_options(reader, arguments, dataset, content.labels)
    report = Report(content, half_width=arguments.get("half_width"), **options)
    compute_fingerprint = (
        content.to_json if isinstance(content, Counts) else content.compute_fingerprint
    )
    return Interpretation(report, lambda: (report.name, compute_fingerprint())), dataset


def _validate_single_system(reader: FileReader, max_file_count: int) -> None:
    columns = reader.get_option("pred") or reader.get_option("score", ())
    if len(reader.files) > max_file_count or len(columns) > 1:
        raise InputError(
            "This command takes one system. For shards, quote a pattern ('part-*.csv'). "
            "For several systems, use fmeasure compare.",
            code="system_count",
        )


def _get_result_options(
    reader: FileReader,
    arguments: Arguments,
    dataset: Dataset | CountsDataset,
    labels: Sequence[Label],
) -> dict[str, Any]:
    """Return the keyword arguments that the constructors of results share."""
    spec = reader.spec
    options = _get_headline_options({**arguments, **spec.options}, labels)
    source = DataSource(reader.files, dataset.notes, input_spec=spec.build())
    if isinstance(dataset, Dataset):
        example_count = validate_integer("examples", arguments.get("examples") or 0)
        source = source._replace(
            join_input_columns=dataset.join_input_columns,
            example_count=example_count,
            system_name=dataset.system_names[0],
        )
        options["average"] = options["average"] or dataset.default_average
    return options | {"source": source}


def _get_headline_options(arguments: Arguments, labels: Sequence[Label]) -> dict[str, Any]:
    """Return the options that define the headline, with labels parsed to the type of `labels`."""
    parse_label = partial(parse_option_label, labels=labels, match=arguments["match"])
    return {
        "positive": None if arguments["positive"] is None else parse_label(arguments["positive"]),
        "exclude": list(map(parse_label, to_label_list(arguments["exclude"], "exclude"))),
        "average": arguments["average"],
        "beta": arguments["beta"],
        "confidence": arguments["confidence"],
        **{name: arguments[name] for name in GATE_OPTION_NAMES if name in arguments},
    }
