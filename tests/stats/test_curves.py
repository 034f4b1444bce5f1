"""Sorting and precision-recall curves on large inputs, against NumPy and scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

import fmeasure as fm
from fmeasure.inputs.scored_rows import BinaryScores
from fmeasure.stats.curves import sort_by_score
from tests.assertions import raises_input_error

ROW_COUNT = 200_000
EXTREME_VALUES = [-np.inf, -1e308, -0.0, 0.0, 5e-324, 1, np.inf]
SCORE_GENERATORS = {
    "logits": lambda rng: rng.normal(size=ROW_COUNT),
    "float32": lambda rng: rng.normal(size=ROW_COUNT).astype("f4"),
    "negative": lambda rng: -rng.random(ROW_COUNT),
    "near_zero": lambda rng: rng.random(ROW_COUNT) ** 200,
    "adjacent_floats": lambda rng: 1 + rng.integers(5000, size=ROW_COUNT) * 2.0**-52,
    "extreme_values": lambda rng: rng.choice(EXTREME_VALUES, ROW_COUNT),
    "constant": lambda rng: np.ones(ROW_COUNT),
    "descending": lambda rng: -np.arange(ROW_COUNT),
    "near_powers_of_two": lambda rng: (
        1 << rng.integers(62, size=ROW_COUNT) | rng.integers(50, size=ROW_COUNT)
    ),
    **{
        dtype: lambda rng, dtype=dtype: np.frombuffer(rng.bytes(8 * ROW_COUNT), dtype).copy()
        for dtype in ("int8", "uint8", "int32", "int64", "uint64")
    },
}


@pytest.mark.parametrize("generate_scores", SCORE_GENERATORS.values(), ids=SCORE_GENERATORS)
def test_sort_by_score_is_ascending_and_preserves_labels(rng, generate_scores):
    y_score = generate_scores(rng)
    is_positive = rng.random(len(y_score)) < 0.3
    actual = sort_by_score(BinaryScores(is_positive, y_score))
    assert np.array_equal(actual.score, np.sort(y_score))
    assert np.array_equal(actual.score[actual.is_positive], np.sort(y_score[is_positive]))


@pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"])
def test_curve_matches_sklearn_without_mutating_input(rng, weighted):
    y_true = rng.integers(2, size=ROW_COUNT)
    y_score = rng.normal(size=ROW_COUNT).round(4)
    weights = rng.random(ROW_COUNT) if weighted else None
    original_scores = y_score.copy()
    actual = fm.precision_recall_curve(y_true, y_score, sample_weight=weights)
    expected = precision_recall_curve(y_true, y_score, sample_weight=weights)
    np.testing.assert_allclose(np.concatenate(actual), np.concatenate(expected), equal_nan=False)
    assert np.array_equal(y_score, original_scores)


@pytest.mark.parametrize("nan", [np.nan, -np.nan], ids=["positive", "negative"])
def test_curve_rejects_nan_of_either_sign(rng, nan):
    y_score = rng.normal(size=ROW_COUNT)
    y_score[77] = nan
    with raises_input_error("invalid_score", "y_score[77]", "NaN"):
        fm.precision_recall_curve(rng.integers(2, size=ROW_COUNT), y_score)
