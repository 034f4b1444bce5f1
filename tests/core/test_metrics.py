import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import fmeasure as fm
from tests import oracles
from tests.oracles import beta_strategy, make_label_strategy
from tests.rendering.parsing import extract_numbers

positive_counts = st.integers(1, 10**6)
nonnegative_counts = st.integers(0, 10**6)


def compute_scores(tp, fp, fn, beta=1):
    return fm.Report(fm.Counts.binary(tp=tp, fp=fp, fn=fn), beta=beta).classes[0]


def test_scores_match_textbook_example():
    counts = fm.Counts.from_matrix([[4, 1, 1], [6, 2, 2], [3, 0, 6]], ["cat", "fish", "hen"])
    report = fm.Report(counts, average="weighted")
    assert [round(100 * row["f"], 1) for row in report.classes] == [42.1, 30.8, 66.7]
    weighted = report.averages["weighted"]
    percentages = [round(100 * weighted[key], 1) for key in ("f", "precision", "recall")]
    assert percentages == [46.4, 58.1, 48.0]
    # F is below both precision and recall, so a note cites all three and their harmonic mean.
    expected_numbers = {"0.464", "0.581", "0.480", "0.525"}
    assert any(expected_numbers <= set(extract_numbers(note)) for note in report.notes)


@given(nonnegative_counts, positive_counts, nonnegative_counts, st.floats(0, math.inf))
def test_f_is_bounded_and_complements_e(tp, fp, fn, beta):
    scores = compute_scores(tp, fp, fn, beta)
    assert 0 <= scores["interval"][0] <= scores["f"] <= scores["interval"][1] <= 1
    assert scores["f"] + scores["e"] == approx(1)


@given(positive_counts, nonnegative_counts, st.floats(0, math.inf))
def test_f_equals_precision_when_fp_equals_fn(tp, error_count, beta):
    scores = compute_scores(tp, error_count, error_count, beta)
    assert scores["f"] == approx(scores["precision"])


@given(positive_counts, nonnegative_counts, nonnegative_counts)
def test_f_is_harmonic_mean_with_precision_and_recall_as_limits(tp, fp, fn):
    scores = compute_scores(tp, fp, fn)
    assert scores["f"] == approx(2 / (1 / scores["precision"] + 1 / scores["recall"]))
    assert scores["jaccard"] == tp / (tp + fp + fn)
    assert compute_scores(tp, fp, fn, beta=0)["f"] == scores["precision"]
    assert compute_scores(tp, fp, fn, beta=math.inf)["f"] == scores["recall"]


@given(st.sets(st.integers(0, 20), min_size=1), st.sets(st.integers(0, 20)))
def test_e_equals_normalized_symmetric_difference(true_set, pred_set):
    actual = fm.Report(fm.count_sets([true_set], [pred_set])).averages["micro"]["e"]
    assert actual == approx(len(true_set ^ pred_set) / (len(true_set) + len(pred_set)))


@given(
    make_label_strategy(3),
    beta_strategy,
    st.sampled_from(["micro", "macro", "weighted"]),
    st.booleans(),
)
def test_averages_match_rational_arithmetic(columns, beta, average, weighted):
    y_true, y_pred, numerators = columns
    weights = [Fraction(1 + numerator, 3) for numerator in numerators] if weighted else None
    report = fm.evaluate(y_true, y_pred, beta=beta, average=average, sample_weight=weights)
    expected = oracles.compute_average_fbeta(y_true, y_pred, average, beta, weights=weights)
    assert report.value == approx(float(expected), abs=1e-14)


@pytest.mark.parametrize("beta", [0, 1, math.inf])
def test_f_is_zero_without_true_positives(beta):
    assert compute_scores(0, 1, 0, beta)["f"] == compute_scores(0, 0, 1, beta)["f"] == 0
