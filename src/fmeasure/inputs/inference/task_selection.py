"""Rules for the task, which follows from the form of the truth."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, islice
from typing import Any, NoReturn

import numpy as np

from fmeasure.core.arrays import has_fractions, sort_unique
from fmeasure.core.errors import AmbiguousInputError, Candidate
from fmeasure.core.formatting import format_value
from fmeasure.core.options import DEFAULT_IGNORE_INDEX
from fmeasure.inputs import canonical
from fmeasure.inputs.canonical import (
    CanonicalValues,
    Matrix,
    ObjectRows,
    RaggedLabels,
    is_missing_row,
)
from fmeasure.inputs.encoding import Categorical, count_occurrences
from fmeasure.inputs.indicators import has_column_names
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.inputs.span_formats import is_span, is_tag

LABEL_COLUMN_TYPES = (np.ndarray, Categorical)
SAMPLE_SIZE = 1000  # the leading rows, items or values that show the type of the others
MAX_REPEATED_FRACTION = 0.02  # of the items of lists that are sets, where a repeat is a mistake
MIN_EXPECTED_REPEATS = 5  # so many would occur in sequences, if their absence is to be evidence
MIN_EQUAL_LENGTH_FRACTION = 0.9  # of the rows, where the lists may be sequences
TASK_DESCRIPTIONS = frozendict(
    multiclass="Each row is a sequence, with a label per token",
    multilabel="Each row is a set of labels",
    spans="Each row is a sequence of tags, scored by whole spans",
    masks="Each row is a segmentation mask",
    records="Each row is a record, scored by its fields",
    squad="The truth lists the acceptable answers",
)


def infer_task(
    names: Sequence[str],
    values: Sequence[CanonicalValues],
    spec: SpecBuilder,
    is_file: bool = False,
) -> str:
    """Return the task for the truth in `values[0]`, and record it. The others are predictions.

    A file can store a set only as a list, so there a list needs less evidence to be a set.
    """
    truth = values[0]
    if "split" in spec.options or spec.options.get("multilabel"):
        task, reason = "multilabel", "the options select several labels per row"
    elif isinstance(truth, LABEL_COLUMN_TYPES):
        task, reason = _infer_scalar_task(names, values)
    elif isinstance(truth, Matrix):
        task, reason = _infer_matrix_task(names[0], truth, values[1:], spec)
    else:
        task, reason = _infer_collection_task(names[0], values, spec, is_file)
    return spec.infer("task", task, reason)


def make_task_candidates(*tasks: str) -> list[Candidate]:
    """Return the candidate that selects each task."""
    return [Candidate(TASK_DESCRIPTIONS[task], {"task": task}) for task in tasks]


def _raise_ambiguity(message: str, *tasks: str) -> NoReturn:
    raise AmbiguousInputError(message, make_task_candidates(*tasks), is_exhaustive=False)


def _infer_scalar_task(names: Sequence[str], values: Sequence[CanonicalValues]) -> tuple[str, str]:
    for i, predictions in enumerate(values):
        if type(predictions) is ObjectRows and isinstance(_get_first_row(predictions), Set):
            message = f"{names[0]} holds one label per row, but {names[i]} holds sets."
            _raise_ambiguity(message, "multilabel")
    return "multiclass", "the truth is one label per row"


def _infer_matrix_task(
    name: str, truth: Matrix, predictions: Sequence[CanonicalValues], spec: SpecBuilder
) -> tuple[str, str]:
    array = truth.values
    matrices = [values for values in (truth, *predictions) if isinstance(values, Matrix)]
    if any(matrix.values.ndim > array.ndim for matrix in matrices):
        return "multiclass", "the predictions have one more axis, for class scores"
    if array.ndim > 2:
        message = f"{name} has the shape {array.shape}, which has too many axes for label columns."
        candidates = make_task_candidates("masks", "multiclass")
        raise AmbiguousInputError(message, candidates, code="shape_mismatch", is_exhaustive=False)
    if "labels" not in spec and not any(map(has_column_names, matrices)):
        if "ignore" in spec:
            message = f"{name} is a padded matrix, of label sequences or with a column per label."
            _raise_ambiguity(message, "multiclass", "multilabel", "spans")
        if isinstance(array, np.ndarray) and not truth.upcast and array.size:
            sample = array.flat[:SAMPLE_SIZE]
            if (sample.max() > 1 or sample.min() < -1) and not has_fractions(sample):
                message = f"{name} is a matrix with values other than 0 and 1."
                _raise_ambiguity(message, "multiclass", "masks", "spans")
    return "multilabel", "the truth is a matrix with a column per label"


def _infer_collection_task(
    name: str, values: Sequence[CanonicalValues], spec: SpecBuilder, is_file: bool
) -> tuple[str, str]:
    truth: Any = values[0]
    first_row = _get_first_row(truth) if isinstance(truth, ObjectRows) else ()
    if isinstance(first_row, Mapping):
        message = f"A row of {name} holds the object {format_value(first_row)}, not a label."
        _raise_ambiguity(message, *(["squad"] * ("answers" in first_row)), "records")
    items = next(filter(None, map(_sample_items, values)), [])
    if (
        items
        and is_span(items[0])
        and not (isinstance(first_row, Set) and type(items[0]) is not tuple)
    ):
        return "spans", "each row holds spans"
    if isinstance(first_row, Set):
        return "multilabel", "each row holds a set"
    ignored_texts = set(map(str, np.ravel(list(_as_iterable(spec.get("ignore", ()))))))
    words = [item for item in items if str(item) not in ignored_texts]
    tags = list(filter(is_tag, words))
    if (words and all(str(word) == "O" for word in words)) or (
        len(tags) == len(words) and any("-" in tag for tag in tags)
    ):
        return "spans", "each row holds tags such as B-PER"
    if "O" in tags and any(tag.startswith(("B-", "I-")) for tag in tags):
        if 2 * len(tags) >= len(words):
            return "spans", "most items are tags such as B-PER"
        _raise_ambiguity(f"Some items of {name} are tags.", "spans", "multiclass", "multilabel")
    if any(isinstance(other, np.ndarray | Categorical) for other in values[1:]):
        message = f"{name} holds lists, but the predictions hold one value per row."
        _raise_ambiguity(message, "multilabel", "squad")
    if any(isinstance(other, Matrix) or _has_score_rows(other) for other in values[1:]):
        _raise_ambiguity(f"{name} holds lists, beside arrays.", "multiclass", "spans", "masks")
    lists = [canonical.flatten_rows(name, other, "Make each row a list.") for other in values]  # type: ignore[arg-type]
    if reason := _find_set_evidence(lists[0], lists[1:], is_file):
        return "multilabel", reason
    candidates = make_task_candidates("multiclass", "multilabel", "spans")
    if DEFAULT_IGNORE_INDEX in items and "ignore" not in spec:
        padding = {"ignore": DEFAULT_IGNORE_INDEX}
        candidates = [Candidate(text, {**options, **padding}) for text, options in candidates]
    raise AmbiguousInputError(
        f"The lists in {name} may be sequences with a label per token, or sets.",
        candidates,
        is_exhaustive=False,
    )


def _find_set_evidence(
    truth: RaggedLabels, predictions: Sequence[RaggedLabels], is_file: bool
) -> str | None:
    """Return why the lists are sets rather than sequences, or None if that is not certain."""
    lengths, (codes, categories) = truth.lengths, truth.items
    row_indices = np.repeat(np.arange(len(lengths)), lengths)
    repeat_count = len(codes) - len(sort_unique(row_indices * len(categories) + codes))
    are_lengths_equal = all(
        len(other.lengths) != len(lengths)
        or np.mean((other.lengths == lengths) | other.is_missing) >= MIN_EQUAL_LENGTH_FRACTION
        for other in predictions
    )
    if not are_lengths_equal:
        return "the true and the predicted lists differ in length"
    if repeat_count > MAX_REPEATED_FRACTION * len(codes) or lengths.max(initial=0) < 2:
        return None
    collision_probability = np.sum((count_occurrences(truth.items) / len(codes)) ** 2)
    expected_repeats = collision_probability * np.sum(lengths * (lengths - 1) // 2)
    return (
        "no list repeats a label" if is_file or expected_repeats >= MIN_EXPECTED_REPEATS else None
    )


def _as_iterable(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _get_first_row(values: ObjectRows) -> Any:
    return next((row for row in values.rows if not is_missing_row(row)), None)


def _has_score_rows(values: CanonicalValues) -> bool:
    return isinstance(values, ObjectRows) and getattr(_get_first_row(values), "ndim", 0) > 1


def _sample_items(values: CanonicalValues) -> list[Any]:
    """Return the first items of the collections in the rows."""
    if isinstance(values, RaggedLabels):
        return Categorical(values.items.codes[:SAMPLE_SIZE], values.items.categories).to_list()
    rows = values.rows if isinstance(values, ObjectRows) else ()
    collections = (
        row for row in rows if isinstance(row, list | tuple | Set) or getattr(row, "ndim", 0) > 0
    )
    return list(islice(chain.from_iterable(collections), SAMPLE_SIZE))
