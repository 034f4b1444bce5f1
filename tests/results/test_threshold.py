import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import f1_score, precision_recall_curve

import fmeasure as fm
from studies.thresholds import estimate_biases
from tests import oracles
from tests.assertions import raises_input_error
from tests.oracles import beta_strategy, make_label_strategy

constraint_values = st.sampled_from([None, None, 0.5, 0.75])
SCORE_TRANSFORMS = {
    "logits": lambda logits: logits,
    "float32": lambda logits: logits.astype("f4"),
    "near_zero": lambda logits: np.exp(30 * logits - 200) * np.sign(logits + 3),
    "near_one": lambda logits: 1 / (1 + np.exp(-9 * logits - 9)),
    "discrete": np.round,
    "discrete_with_near_tie": lambda logits: np.append(logits.round()[1:], 1.0001),
    "outliers": lambda logits: np.where(abs(logits) > 3.5, logits * 1e300, logits),
    "large_integers": lambda logits: (logits * 1000).astype(int) + 2**60,
    "constant": np.zeros_like,
}


@pytest.fixture(scope="module")
def large_sample():
    """Return (y_true, logits, weights) of 600,000 rows."""
    rng = np.random.default_rng(0)
    y_true = rng.random(600_000) < 0.2
    return y_true, rng.normal(size=len(y_true)) + y_true, rng.integers(3, size=len(y_true))


@given(
    make_label_strategy(3, class_count=6),
    beta_strategy,
    st.booleans(),
    constraint_values,
    constraint_values,
)
def test_best_threshold_matches_brute_force(columns, beta, weighted, min_precision, min_recall):
    y_true = [value % 2 for value in columns[0]]
    y_score = [value - 2.5 for value in columns[1]]
    weights = columns[2] if weighted else [1] * len(y_true)
    assume(np.dot(y_true, weights))
    candidates = {score for score, weight in zip(y_score, weights, strict=True) if weight}
    feasible = []
    for threshold in candidates:
        tp, fp, fn = oracles.count_outcomes(
            y_true, [score >= threshold for score in y_score], 1, weights
        )
        if tp >= (min_precision or 0) * (tp + fp) and tp >= (min_recall or 0) * (tp + fn):
            feasible.append((oracles.compute_fbeta(tp, fp, fn, beta), threshold))
    options = {
        "beta": beta,
        "sample_weight": weights if weighted else None,
        "min_precision": min_precision,
        "min_recall": min_recall,
        "confidence": 0.5,
    }
    if not feasible:
        with raises_input_error("infeasible_constraint", "min_"):
            fm.best_threshold(y_true, y_score, **options)
        return
    actual = fm.best_threshold(y_true, y_score, **options)
    expected_f, upper = max(feasible)
    lower = max((score for score in candidates if score < upper), default=upper)
    assert (actual.f, actual.threshold) == approx((float(expected_f), (lower + upper) / 2))
    assert actual.near_best[0] <= actual.threshold <= actual.near_best[1]


@pytest.mark.parametrize("transform_scores", SCORE_TRANSFORMS.values(), ids=SCORE_TRANSFORMS)
@pytest.mark.parametrize(
    ("beta", "min_recall", "weighted"),
    [(1, None, False), (3, None, False), (1, 0.97, False), (1, None, True)],
    ids=["default", "beta", "min_recall", "weighted"],
)
def test_large_input_optimum_matches_full_curve(
    large_sample, transform_scores, beta, min_recall, weighted
):
    y_true, logits, weights = (column.copy() for column in large_sample)
    y_score = transform_scores(logits)
    options = {"beta": beta, "sample_weight": weights if weighted else None}
    result = fm.best_threshold(y_true, y_score, min_recall=min_recall, confidence=0.5, **options)
    curve = result.curve
    feasible_f = np.where(curve["recall"] >= (min_recall or 0), curve["f"], 0)
    expected_threshold = curve["threshold"][feasible_f == feasible_f.max()][-1]
    assert np.array_equal(result.predict(y_score), y_score >= expected_threshold)
    assert result.f == fm.fbeta_score(y_true, y_score >= result.threshold, **options)


@pytest.mark.parametrize(
    ("y_true", "y_score", "expected_threshold", "expected_f"),
    [
        ([1, 1, 0, 0], [0.6, 0.7, 0.9, 0.1], 0.35, 0.8),
        ([0, 0, 0, 1, 1, 1], [0, 0.001, 0.002, 0.003, 0.004, 1], 0.0025, 1),
        ([1, 0, 0], [0.4] * 3, 0.4, 0.5),
        ([1, 0, 0, 1], [4, 3, 2, 1], 3.5, 2 / 3),
        ([0, 1], [-np.inf, np.inf], np.inf, 1),
    ],
    ids=["midpoint", "narrow_margin", "constant_scores", "tied_optima", "infinite_scores"],
)
def test_best_threshold_matches_known_values(y_true, y_score, expected_threshold, expected_f):
    result = fm.best_threshold(y_true, y_score)
    assert (result.threshold, result.f) == (expected_threshold, expected_f)
    assert json.loads(result.render("json"))["f"] == expected_f


@pytest.mark.parametrize("row_count", [4, 100_000])
def test_best_threshold_rejects_invalid_input(row_count):
    y_true = np.arange(row_count) % 2
    y_score = np.linspace(0, 1, row_count)
    with raises_input_error("undefined_score", "positive="):
        fm.best_threshold(y_true * 0, y_score)
    with raises_input_error("missing_option", "positive=", "5", "6"):
        fm.best_threshold(y_true + 5, y_score)
    y_score[2] = np.nan
    with raises_input_error("invalid_score", "y_score[2]", "NaN"):
        fm.best_threshold(y_true, y_score)


def test_curve_matches_sklearn(rng):
    y_true = rng.integers(2, size=99)
    y_score = rng.random(99).round(1)
    actual = fm.best_threshold(y_true, y_score).curve
    expected = precision_recall_curve(y_true, y_score)
    for name, column in zip(["precision", "recall", "threshold"], expected, strict=True):
        assert actual[name] == approx(column[: len(actual[name])])


def test_multilabel_thresholds_match_per_label_optima_and_sklearn(rng):
    y_true = rng.random((80, 3)) < 0.3
    y_score = rng.random((80, 3)) + y_true * [0.2, 0.5, 0.9]
    macro = fm.best_threshold(y_true, y_score, average=None)
    micro = fm.best_threshold(y_true, y_score, average="micro")
    expected = [fm.best_threshold(y_true[:, i], y_score[:, i]).threshold for i in range(3)]
    assert macro.threshold.tolist() == expected
    assert macro.f == approx(f1_score(y_true, y_score >= macro.threshold, average="macro"))
    assert micro.f == approx(f1_score(y_true, y_score >= micro.threshold, average="micro"))
    assert macro.held_out_f < macro.f


def test_held_out_f_is_nearly_unbiased():
    tuned_bias, held_out_bias = estimate_biases(100, 0.3, 1.5, trial_count=400)
    assert abs(held_out_bias) < 0.015 < tuned_bias / 3


def test_held_out_f_is_invariant_to_reversal_and_input_mutation(rng):
    y_true = rng.random(200) < 0.4
    y_score = rng.random(200)
    result = fm.best_threshold(y_true, y_score)
    expected = fm.best_threshold(y_true[::-1], y_score[::-1]).held_out_f
    y_true[:] = True
    y_score[:] = 0
    assert result.held_out_f == expected


def test_infeasible_constraint_error_gives_feasible_bound():
    y_true = [0, 1] * 10
    y_score = np.arange(20) % 2 + np.arange(20) / 99
    # The 95% lower bound on recall for 10 of 10 positives is 0.05 ** (1 / 10) = 0.741.
    with raises_input_error("infeasible_constraint", "confidence=0.5", "min_recall=0.74"):
        fm.best_threshold(y_true, y_score, min_recall=0.95)
    assert fm.best_threshold(y_true, y_score, min_recall=0.74).recall == 1


def test_label_without_positives_has_infinite_threshold():
    result = fm.best_threshold([[1, 0], [0, 0], [1, 0]], [[0.9, 0.2], [0.3, 0.1], [0.7, 0.4]])
    assert result.threshold.tolist() == [0.5, np.inf]
    assert result.predict([[0.6, 0.9]]).tolist() == [[1, 0]]


def test_best_threshold_excludes_ignored_rows():
    assert fm.best_threshold([0, 1, -100], [0.2, 0.4, 0.9], ignore=-100).f == 1


def test_cluster_option_prevents_held_out_leakage(rng):
    def measure_leakage():
        y_true = rng.random(40) < 0.4
        columns = np.repeat([y_true, rng.normal(size=40) + y_true], 10, axis=1)
        clustered = fm.best_threshold(*columns, cluster=np.arange(400) // 10)
        return fm.best_threshold(*columns).held_out_f - clustered.held_out_f

    assert np.mean([measure_leakage() for _ in range(30)]) > 0.02


def test_note_reports_optimal_default_threshold():
    y_true = [0, 0, 1, 1, 1]
    y_score = np.array([0.1, 0.2, 0.7, 0.8, 0.9])
    result = fm.best_threshold(y_true, y_score)
    assert result.f_at_half == result.f
    [note] = result.notes
    assert "0.5" in note
    assert note in str(result)
    # The note is absent if 0.5 is far from optimal, slightly suboptimal, or inapplicable.
    for other_scores in (y_score / 2, [0.1, 0.2, 0.3, 0.8, 0.9], y_score * 10):
        assert note not in fm.best_threshold(y_true, other_scores).notes


def test_weighted_held_out_f_is_permutation_invariant(rng):
    y_true = rng.random(300) < 0.4
    weights = rng.integers(1, 20, 300)
    y_score = np.round(rng.random(300) + y_true * 0.4, 1)
    held_out_scores = {
        fm.best_threshold(y_true[order], y_score[order], sample_weight=weights[order]).held_out_f
        for order in (rng.permutation(300) for _ in range(3))
    }
    assert len(held_out_scores) == 1
