"""Results against pure Python, on both sides of each size that selects another algorithm."""

from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import sparse
from sklearn import metrics as sk

import fmeasure as fm
from fmeasure.core.cross_products import MAX_FULL_MATRIX_LABELS, UNIT_BLOCK_SIZE
from fmeasure.core.sparse_counts import COMPACTION_THRESHOLD
from fmeasure.kernels.argmax import VECTORIZED_ARGMAX_MIN_CLASSES
from fmeasure.kernels.contingency import ALWAYS_DENSE_RANGE, MAX_TABLE_LABELS
from fmeasure.kernels.threads import CHUNK_SIZE, MIN_PARTITION_SIZE
from fmeasure.stats.threshold_search import MAX_SORTED_ROWS
from fmeasure.tasks.multilabel import MAX_PACKED_COLUMNS
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions, get_outcomes_by_label

pytestmark = pytest.mark.usefixtures("kernel_backend")


def get_boundary_sizes(*sizes):
    return [size + offset for size in sizes for offset in (0, 1)]


def count_set_outcomes(rows):
    """Return {label: (tp, fp, fn)} from (true set, predicted set) rows, or their frequencies."""
    tp, fp, fn = Counter(), Counter(), Counter()
    for (true, predicted), frequency in Counter(rows).items():
        tp.update(dict.fromkeys(true & predicted, frequency))
        fp.update(dict.fromkeys(predicted - true, frequency))
        fn.update(dict.fromkeys(true - predicted, frequency))
    return {label: (tp[label], fp[label], fn[label]) for label in tp + fp + fn}


def count_label_outcomes(y_true, y_pred):
    pairs = Counter(zip(y_true.tolist(), y_pred.tolist(), strict=True))
    return count_set_outcomes(
        {(frozenset([true]), frozenset([pred])): count for (true, pred), count in pairs.items()}
    )


def assert_outcomes(y_true, y_pred, expected):
    assert get_outcomes_by_label(fm.count(y_true, y_pred)) == expected
    matrices = fm.multilabel_confusion_matrix(y_true, y_pred)
    actual = matrices[:, [1, 0, 1], [1, 1, 0]].tolist()
    assert actual == [[*expected[label]] for label in sorted(expected)]


@pytest.mark.parametrize(
    "row_count",
    get_boundary_sizes(
        COMPACTION_THRESHOLD, CHUNK_SIZE - 1, CHUNK_SIZE, 2 * MIN_PARTITION_SIZE - 1
    ),
)
@pytest.mark.parametrize(("class_count", "dtype"), [(2, "i8"), (2, "f4"), (9, "i1"), (400, "i4")])
def test_count_at_row_count_boundaries(rng, row_count, class_count, dtype):
    y_true, y_pred = (
        labels.astype(dtype) for labels in generate_predictions(rng, row_count, class_count, 0.99)
    )
    expected = count_label_outcomes(y_true, y_pred)
    assert_outcomes(y_true, y_pred, expected)
    if class_count == 2:
        tp, fp, fn = expected[1]
        assert fm.f1_score(y_true, y_pred) == approx(2 * tp / (2 * tp + fp + fn))


@pytest.mark.parametrize(
    "class_count", get_boundary_sizes(256, ALWAYS_DENSE_RANGE, MAX_TABLE_LABELS)
)
@pytest.mark.parametrize("step", [1, -3, 10**12])
def test_count_at_class_count_boundaries(rng, class_count, step):
    y_true, y_pred = (labels * step for labels in generate_predictions(rng, 9000, class_count))
    y_true[0] = (class_count - 1) * step
    expected = count_label_outcomes(y_true, y_pred)
    assert_outcomes(y_true, y_pred, expected)
    assert_outcomes(y_true.tolist(), y_pred.tolist(), expected)


@pytest.mark.parametrize(
    "label_count", get_boundary_sizes(MAX_PACKED_COLUMNS // 2, MAX_FULL_MATRIX_LABELS)
)
@pytest.mark.parametrize("weighted", [False, True])
def test_multilabel_at_label_count_boundaries(rng, label_count, weighted):
    row_count = UNIT_BLOCK_SIZE + 1
    y_true, y_pred = (
        values.reshape(-1, label_count) // 3
        for values in generate_predictions(rng, row_count * label_count, 4)
    )
    label_sets = [
        [frozenset(row.nonzero()[0].tolist()) for row in matrix] for matrix in (y_true, y_pred)
    ]
    weights = rng.integers(1, 3, row_count) if weighted else np.ones(row_count, int)
    set_pairs = zip(*label_sets, strict=True)
    expected = count_set_outcomes(
        [*[pair] * weight for pair, weight in zip(set_pairs, weights.tolist(), strict=True)]
    )
    row_outcomes = np.stack([y_true & y_pred, y_pred & ~y_true, y_true & ~y_pred], 2)
    row_outcomes *= weights[:, None, None]
    expected_within_label = np.einsum("rki,rkj->kij", row_outcomes, row_outcomes)
    expected_with_totals = np.einsum("rki,rj->kij", row_outcomes, row_outcomes.sum(1))
    sparse_matrices = sparse.csr_array(y_true), sparse.csr_array(y_pred)
    for inputs in ((y_true, y_pred), label_sets, sparse_matrices):
        counts = fm.count(*inputs, sample_weight=weights if weighted else None)
        assert get_outcomes_by_label(counts) == expected
        products = counts.statistics.cross_products
        assert products.within_label == approx(expected_within_label)
        assert products.with_totals == approx(expected_with_totals)


@pytest.mark.parametrize("class_count", get_boundary_sizes(VECTORIZED_ARGMAX_MIN_CLASSES - 1))
@pytest.mark.parametrize(
    "row_count",
    get_boundary_sizes(CHUNK_SIZE // VECTORIZED_ARGMAX_MIN_CLASSES, COMPACTION_THRESHOLD),
)
def test_argmax_at_size_boundaries(rng, class_count, row_count):
    y_true = rng.integers(class_count, size=row_count)
    y_score = rng.normal(size=(row_count, class_count)).round(1)
    y_pred = np.array([row.index(max(row)) for row in y_score.tolist()])
    assert get_outcomes_by_label(fm.count(y_true, y_score)) == count_label_outcomes(y_true, y_pred)


@cache
def make_threshold_case(row_count, digits):
    """Return y_true, y_score and the best F1, found by trying every distinct score."""
    rng = np.random.default_rng(0)
    y_true = rng.random(row_count) < 0.2
    y_score = (rng.normal(size=row_count) + y_true).round(digits).astype("f4")
    frequencies = Counter(zip(y_score.tolist(), y_true.tolist(), strict=True))
    support = int(y_true.sum())
    tp = predicted_count = best_f = 0
    for score in sorted({score for score, _ in frequencies}, reverse=True):
        tp += frequencies[score, True]
        predicted_count += frequencies[score, True] + frequencies[score, False]
        best_f = max(best_f, 2 * tp / (predicted_count + support))
    return y_true, y_score, best_f


@pytest.mark.parametrize("row_count", get_boundary_sizes(MAX_SORTED_ROWS))
@pytest.mark.parametrize("digits", [1, 4])
@pytest.mark.parametrize("weight", [None, 0.5])
def test_best_threshold_at_row_count_boundary(row_count, digits, weight):
    y_true, y_score, expected = make_threshold_case(row_count, digits)
    weights = None if weight is None else np.full(row_count, weight)
    actual = fm.best_threshold(y_true, y_score, sample_weight=weights).f
    assert actual == approx(expected, abs=1e-12)


@pytest.mark.parametrize("row_count", get_boundary_sizes(COMPACTION_THRESHOLD))
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["c", "b", "a"])])
def test_polars_strings_at_row_count_boundary(rng, row_count, dtype):
    y_true, y_pred = (
        np.array(["a", "b", "c"])[codes] for codes in generate_predictions(rng, row_count, 3)
    )
    columns = [pl.Series([*labels[:-1], None], dtype=dtype) for labels in (y_true, y_pred)]
    expected = count_label_outcomes(y_true[:-1], y_pred[:-1])
    assert get_outcomes_by_label(fm.count(*columns, missing="drop")) == expected


@pytest.mark.parametrize("row_count", get_boundary_sizes(MIN_PARTITION_SIZE - 1))
def test_weighted_curve_at_partition_boundary(rng, row_count):
    y_score = rng.normal(size=row_count).round(2) + rng.integers(3, size=row_count) * 1e-14
    y_true = rng.random(row_count) < 0.3
    weights = rng.integers(1, 4, row_count)
    actual = fm.precision_recall_curve(y_true, y_score, sample_weight=weights)
    expected = sk.precision_recall_curve(y_true, y_score, sample_weight=weights)
    assert all(map(np.array_equal, actual, expected, strict=True))
    y_score[9] = -np.nan
    with raises_input_error("invalid_score", "y_score[9]"):
        fm.precision_recall_curve(y_true, y_score, sample_weight=weights)
