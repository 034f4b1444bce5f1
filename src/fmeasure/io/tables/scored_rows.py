"""The reader of a table's truth and continuous scores, for a threshold search."""

import numpy as np

from fmeasure.core.errors import AmbiguousInputError, Candidate, InputError
from fmeasure.core.formatting import format_count, format_option
from fmeasure.core.labels import Label, resolve_positive_label, sort_labels
from fmeasure.core.options import MISSING_TRUTH_CANDIDATE, get_missing_truth_policy
from fmeasure.core.types import Array
from fmeasure.inputs import canonical
from fmeasure.inputs.canonical import Matrix
from fmeasure.inputs.containers import to_numeric_array
from fmeasure.inputs.encoding import Categorical, get_missing_mask
from fmeasure.inputs.inference.scores import validate_score_label
from fmeasure.inputs.scored_rows import ScoreInput, read_score_input
from fmeasure.io.request import ReadRequest
from fmeasure.io.tables import dataset, metadata_columns, scored_columns
from fmeasure.io.tables.labels import ParsedColumns
from fmeasure.io.tables.loading import LoadedTables

DROP_CANDIDATE = Candidate("Rows without a score are dropped", {"missing": "drop"})


def read_scored_rows(request: ReadRequest) -> tuple[ScoreInput, Label | None, list[str]]:
    """Return the rows, the positive label, and notes."""
    loaded = LoadedTables(request._replace(requires_scores=True))
    parsed = scored_columns.parse_scored_columns(loaded)
    column = loaded.roles.inputs[1].column
    options = metadata_columns.get_row_options(loaded)
    truth, scores = parsed.values[0], to_numeric_array(parsed.values[1], column.qualified_name)
    if "frequency" in options:
        raise InputError(
            "A threshold search needs a row per sample. Repeat the rows that are counted.",
            code="inapplicable_option",
        )
    if not isinstance(truth, Categorical | Matrix):
        raise InputError(
            "A threshold search needs a label per row, or a column per label.",
            code="inapplicable_option",
        )
    if isinstance(truth, Categorical) and scores.ndim > 1:
        raise InputError(
            f"{column.display_name} holds a score for each class. Select that of the positive "
            f"class, as in {format_option('score', f'{column.name}.1')}.",
            code="shape_mismatch",
        )

    notes = []
    if (is_missing := _get_missing_mask(loaded, parsed, truth, scores)).any():
        kept_rows = np.flatnonzero(~is_missing)
        dropped_count = len(scores) - len(kept_rows)
        notes.append(f"Dropped {format_count(dropped_count, 'row')} with a missing value.")
        truth, scores = canonical.take_rows(truth, kept_rows), scores[kept_rows]
        options = {name: canonical.take_rows(values, kept_rows) for name, values in options.items()}
    if parsed.ignored_row_count:
        notes.append(
            f"Dropped {format_count(parsed.ignored_row_count, 'row')} with an ignored truth."
        )
    positive = dataset.parse_label_option(loaded, parsed, "positive")
    if isinstance(truth, Categorical):
        positive = resolve_positive_label(sort_labels(parsed.labels), positive)
        validate_score_label(column, parsed.labels, positive)
    return (
        read_score_input(truth, scores, options),
        positive,
        [*loaded.notes, *notes, *parsed.notes],
    )


def _get_missing_mask(
    loaded: LoadedTables, parsed: ParsedColumns, truth: Categorical | Matrix, scores: Array
) -> Array:
    """Return the rows with a missing value. They cannot be ranked, so they can only be dropped."""
    lacks_truth = (
        get_missing_mask(truth)
        if isinstance(truth, Categorical)
        else np.isnan(truth.values).any(axis=1)
    )
    lacks_score = np.isnan(scores).reshape(len(scores), -1).any(axis=1) & ~lacks_truth
    checks = (
        (lacks_truth, get_missing_truth_policy(loaded.spec.options), MISSING_TRUTH_CANDIDATE),
        (lacks_score, loaded.spec.get("missing"), DROP_CANDIDATE),
    )
    for input_index, (is_missing, policy, candidate) in enumerate(checks):
        if is_missing.any() and policy != "drop":
            location = dataset.format_cell_location(
                loaded, parsed, input_index, int(is_missing.argmax())
            )
            raise AmbiguousInputError(
                f"{location}: a value is missing "
                f"({format_count(int(is_missing.sum()), 'such row')}), so the row cannot be "
                f"ranked. Use {format_option('missing', 'drop')} to drop them.",
                [candidate],
                code="missing_value",
            )
    if (lacks_truth | lacks_score).all():
        raise InputError(
            "There is nothing to score: every row has a missing value.", code="empty_input"
        )
    return lacks_truth | lacks_score
