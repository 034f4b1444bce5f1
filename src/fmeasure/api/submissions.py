"""Reads the systems of a comparison: their runs, and the errors of those that are invalid."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from fmeasure.api.file_reader import FileReader
from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_count, format_option
from fmeasure.io.dataset import Dataset
from fmeasure.io.request import shorten_paths
from fmeasure.io.sources import expand_path
from fmeasure.results.comparison import validate_system_count
from fmeasure.tasks.base import MatchResult

type RunIndices = Mapping[str, Sequence[int]]


def read_systems(
    reader: FileReader, has_runs: bool, keep_rows: bool
) -> tuple[Dataset, MatchResult, RunIndices]:
    """Return the dataset, its matches, and each system's indices in `matches.systems`."""
    column_count = len(reader.get_option("pred") or reader.get_option("score", ()))
    if len(reader.files) == 1 and column_count < 2:
        raise InputError(
            "Name two or more systems: FILE --pred A --pred B, or GOLD A B.", code="system_count"
        )
    validate_system_count(max(len(reader.files) - 1, column_count), 0)
    if has_runs:
        return _read_runs(reader)
    try:
        dataset, matches = reader.read_rows(keep_rows)
    except InputError as error:
        dataset, matches = _read_valid_systems(reader, keep_rows, error)
    if len(set(dataset.system_names)) < max(2, len(dataset.system_names)):
        raise InputError(
            "A comparison needs two or more different systems: FILE --pred A --pred B, or "
            "GOLD A B. If A also holds the truth, use A A B.",
            code="system_count",
        )
    return dataset, matches, {name: [i] for i, name in enumerate(dataset.system_names)}


def resolve_system_name(text: str | None, system_names: Collection[str]) -> str | None:
    """Return the name of the system that `text` gives by its name or by its file."""
    if text is None or text in system_names:
        return text
    [stem] = shorten_paths([text])
    return stem if stem in system_names else text


def _read_runs(reader: FileReader) -> tuple[Dataset, MatchResult, RunIndices]:
    truth_count = reader.count_truth_files()
    truth_files, patterns = reader.files[:truth_count], reader.files[truth_count:]
    run_files: list[str] = []
    run_indices = {}
    for name, pattern in zip(shorten_paths(patterns), patterns, strict=True):
        first_index = len(run_files)
        run_files += map(str, expand_path(pattern))
        run_indices[name] = range(first_index, len(run_files))
    if len(run_indices) < 2 or min(map(len, run_indices.values())) < 2:
        raise InputError(
            f"With {format_option('runs')}, each system is a directory, or a quoted pattern, of "
            "two or more files: GOLD seeds_a/ 'b-*.csv'.",
            code="system_count",
        )
    validate_system_count(len(run_indices), len(run_files))
    thresholds = reader.get_option("threshold", ())
    if len(thresholds) == len(run_indices):
        thresholds = np.repeat(thresholds, list(map(len, run_indices.values()))).tolist()
    return *reader.read_rows(False, [*truth_files, *run_files], thresholds), run_indices


def _read_valid_systems(
    reader: FileReader, keep_rows: bool, error: InputError
) -> tuple[Dataset, MatchResult]:
    """Read each system alone, to report the errors of all that are invalid."""
    truth_file, *system_files = reader.files
    if len(system_files) < 2 or not reader.count_truth_files():
        raise error

    def read_subset(indices: Sequence[int]) -> tuple[Dataset, MatchResult]:
        thresholds = reader.get_option("threshold", ())
        if len(thresholds) == len(system_files):
            thresholds = [thresholds[i] for i in indices]
        files = [truth_file, *(system_files[i] for i in indices)]
        return reader.read_rows(keep_rows, files, thresholds)

    messages = {}
    for i in range(len(system_files)):
        try:
            read_subset([i])
        except InputError as system_error:
            message = getattr(system_error, "summary", str(system_error))
            messages[i] = " ".join(message.splitlines())
    valid_indices = [i for i in range(len(system_files)) if i not in messages]
    candidates = error.get_interpretations() if isinstance(error, AmbiguousInputError) else []
    is_shared_error = not valid_indices and (candidates or len(set(messages.values())) == 1)
    if not messages or is_shared_error:
        raise error

    lines = [f"{system_files[i]} is invalid: {message}" for i, message in messages.items()]
    if len(valid_indices) < 2:
        lines.append("Fewer than two valid systems remain.")
    elif reader.get_option("skip_invalid"):
        dataset, matches = read_subset(valid_indices)
        notes = [*(f"Not ranked, because {line}" for line in lines), *dataset.notes]
        return dataset._replace(notes=notes), matches
    else:
        candidates.append(
            Candidate(f"Only the other {len(valid_indices)} are ranked", {"skip_invalid": True})
        )
    summary = f"{format_count(len(messages), 'system')} cannot be scored."
    raise AmbiguousInputError(
        "\n".join([summary, *lines]), candidates, code="invalid_system", is_exhaustive=False
    )
