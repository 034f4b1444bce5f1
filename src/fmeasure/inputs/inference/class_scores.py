"""Rules for columns that hold the scores of one class each, such as prob_cat and prob_dog."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from fmeasure.inputs.inference.profiles import ColumnProfile
from fmeasure.inputs.label_parsing import normalize_loosely

SCORE_WORD = (
    r"(?:pred(?:icted|iction)?|prob(?:a|s|ability|abilities)?|p"
    r"|scores?|logits?|conf(?:idence)?|class)"
)
# Group 1 is the class, as in prob_cat, .pred_cat, P(cat), p1 or cat_score.
AFFIX_PATTERNS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        rf"\.?(?:y_)?(?:{SCORE_WORD}[_. :=-])+(.+)",
        rf"{SCORE_WORD} ?[(\[](.+)[)\]]",
        rf"{SCORE_WORD}(\d+)",
        rf"(.+)[_. -]{SCORE_WORD}",
    )
]
SUM_TOLERANCE = 0.02  # for probabilities that were rounded

type ClassColumns = dict[str, ColumnProfile]  # by class name


def find_class_columns(
    columns: Sequence[ColumnProfile], truth: ColumnProfile
) -> list[ClassColumns]:
    """Return each plausible set of columns that are named after the true classes."""
    if truth.is_nested:
        return []
    true_labels = set(truth.label_counts)
    columns = [column for column in columns if column.title and not column.is_id]
    for named in (*_group_by_affix(columns), None):
        is_bare = named is None
        if named is None:
            named = {column.title: column for column in columns}
        if not _covers_classes(named, true_labels):
            continue
        numeric = {name: column for name, column in named.items() if column.is_numeric}
        known = {
            name: column
            for name, column in numeric.items()
            if normalize_loosely(name) in true_labels
        }
        if not (_covers_classes(numeric, true_labels) and _are_scores(numeric.values())):
            continue
        if len(known) in (len(numeric), 0, 1):
            return [numeric] * (len(known) > 1 or not is_bare)
        # A column that is not a true class may be a class that never occurs, or a feature.
        normalized = [subset for subset in (numeric, known) if _sum_to_one(subset.values())]
        return normalized[:1] or ([known, numeric] if is_bare else [numeric])
    return []


def has_sibling_scores(column: ColumnProfile, columns: Sequence[ColumnProfile]) -> bool:
    """Return whether another fractional column has the same affix, as prob_2 has with prob_1."""
    groups = (list(group.values()) for group in _group_by_affix(columns))
    return any(
        column in group and sum(other.is_fractional for other in group) > 1 for group in groups
    )


def _group_by_affix(columns: Sequence[ColumnProfile]) -> list[ClassColumns]:
    groups: dict[tuple[str, str], ClassColumns] = {}
    for pattern in AFFIX_PATTERNS:
        for column in columns:
            if match := pattern.fullmatch(column.title):
                prefix, suffix = column.title[: match.start(1)], column.title[match.end(1) :]
                groups.setdefault((prefix.lower(), suffix.lower()), {})[match[1]] = column
    return list(groups.values())


def extract_class_names(columns: Sequence[ColumnProfile]) -> list[str]:
    """Return the class of each column: its title, without an affix that all titles have."""
    for pattern in AFFIX_PATTERNS:
        matches = [pattern.fullmatch(column.title) for column in columns]
        if all(matches):
            return [match[1] for match in matches if match]
    return [column.title for column in columns]


def find_scored_class(column: ColumnProfile, true_labels: Collection[object]) -> object:
    """Return the loosely normalized true label that a title such as prob_spam names, or None."""
    matches = (pattern.fullmatch(column.title) for pattern in AFFIX_PATTERNS)
    labels = (normalize_loosely(match[1]) for match in matches if match)
    return next((label for label in labels if label in true_labels), None)


def _covers_classes(names: Collection[str], true_labels: set[object]) -> bool:
    """Return whether there are several `names`, and they include most of the true labels."""
    covered_labels = true_labels.intersection(map(normalize_loosely, names))
    return len(names) > 1 and 2 * len(covered_labels) > len(true_labels)


def _are_scores(columns: Collection[ColumnProfile]) -> bool:
    """Return False for columns such as pred_0 and pred_1 that hold the labels of several runs."""
    if any(column.is_fractional for column in columns):
        return True
    row_sums = np.sum([column.sample_numbers for column in columns], axis=0)
    is_constant = len(set(row_sums[row_sums == row_sums].tolist())) == 1  # one-hot rows, or votes
    return is_constant or not all(column.title.lower().startswith("pred") for column in columns)


def _sum_to_one(columns: Collection[ColumnProfile]) -> bool:
    row_sums = np.sum([column.sample_numbers for column in columns], axis=0)
    return not (np.abs(row_sums - 1) > SUM_TOLERANCE).any()
