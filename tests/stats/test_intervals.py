import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest

import fmeasure as fm
from studies.coverage import BATCH_ROW_COUNT, CASES, MACRO, CoverageCase, simulate_coverage
from studies.designs import DESIGNS, simulate_design
from studies.populations import Population
from tests.oracles import generate_predictions, make_label_strategy

IMBALANCED_POPULATION_INDEX = 4  # with medium skill


def compute_wilson_interval(success_count, trial_count, confidence=0.95):
    return np.array(binomtest(success_count, trial_count).proportion_ci(confidence, "wilson"))


def compute_interval_width(y_true, y_pred, **options):
    return np.ptp(fm.evaluate(y_true, y_pred, **options).interval)


def get_score_rows(report):
    return [*report.classes, *filter(None, report.averages.values())]


def get_intervals(report):
    return np.array([row["interval"] for row in get_score_rows(report)])


def get_interval_notes(report):
    return [note for note in report.notes if "interval" in note or "CI" in note]


@given(st.integers(0, 50), st.integers(1, 50), st.integers(0, 50), st.sampled_from([0.8, 0.99]))
def test_binary_intervals_match_wilson(tp, fp, fn, confidence):
    counts = fm.Counts.binary(tp=tp, fp=fp, fn=fn, tn=9)
    jaccard = compute_wilson_interval(tp, tp + fp + fn, confidence)
    assert fm.Report(counts, confidence=confidence).interval == approx(2 * jaccard / (1 + jaccard))
    assert fm.Report(counts, beta=0).interval == approx(compute_wilson_interval(tp, tp + fp))
    accuracy = compute_wilson_interval(tp + 9, counts.n)
    assert fm.Report(counts, average="micro", beta=3).interval == approx(accuracy)


def test_perfect_score_interval_has_positive_width():
    report = fm.Report(fm.Counts.binary(tp=5, fp=0, fn=0, tn=5))
    assert report.interval == approx([0.72, 1], abs=0.005)
    assert (np.diff(get_intervals(report)) > 0.1).all()


@given(
    make_label_strategy(4),
    st.sampled_from([0, 0.5, 1, 9, np.inf]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_interval_contains_point_estimate(columns, beta, weighted, clustered, multilabel):
    y_true, y_pred, exponents, cluster_ids = map(np.array, columns)
    options = {"beta": beta, "cluster": cluster_ids if clustered else None}
    if weighted:  # some weights are 0, but never all
        options["sample_weight"] = 10.0**exponents * (exponents != 1) + (y_true == y_true[0])
    if multilabel:
        y_true = np.tri(4, 3, -1)[y_true]
        y_pred = np.eye(4, 3)[y_pred]
    report = fm.evaluate(y_true, y_pred, **options)
    for row in get_score_rows(report):
        if row["f"] is not None and row["interval"] is None:
            assert get_interval_notes(report)
        elif row["f"] is not None:
            assert 0 <= row["interval"][0] <= row["f"] <= row["interval"][1] <= 1
            assert row["interval"][0] < row["interval"][1]


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
@pytest.mark.parametrize(
    "label_values", [np.arange(3), np.tri(3)], ids=["multiclass", "multilabel"]
)
@pytest.mark.parametrize("cluster_ids", [None, np.arange(90) // 3], ids=["iid", "clustered"])
def test_intervals_are_invariant_to_weight_scale(rng, scale, label_values, cluster_ids):
    y_true, y_pred = (label_values[codes] for codes in generate_predictions(rng, 90, 3))
    weights = rng.random(90)

    def compute_intervals(weights):
        report = fm.evaluate(y_true, y_pred, sample_weight=weights, cluster=cluster_ids)
        return get_intervals(report)

    assert compute_intervals(weights * scale) == approx(compute_intervals(weights))
    assert compute_intervals(np.full(90, scale)) == approx(compute_intervals(None))


@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_duplicate_rows_in_cluster_preserve_interval_width(rng, average):
    y_true, y_pred = generate_predictions(rng, 300, 3)
    actual = compute_interval_width(
        y_true.repeat(9), y_pred.repeat(9), cluster=np.arange(300).repeat(9), average=average
    )
    assert actual == approx(compute_interval_width(y_true, y_pred, average=average), rel=0.1)


@pytest.mark.parametrize("copy_count", [5, 30])
@pytest.mark.parametrize("average", ["micro", "macro", "samples"])
def test_duplicate_label_columns_preserve_interval_width(rng, average, copy_count):
    y_true, y_pred = (labels.reshape(-1, 2) for labels in generate_predictions(rng, 1000, 2))
    actual = compute_interval_width(
        np.tile(y_true, copy_count), np.tile(y_pred, copy_count), average=average
    )
    assert actual == approx(compute_interval_width(y_true, y_pred, average=average), rel=0.1)


def test_missing_interval_has_note_with_reason(rng):
    single_cluster = fm.evaluate([0, 1, 1], [0, 1, 0], cluster=[7, 7, 7])
    fractional_counts = fm.Report(fm.Counts.from_matrix([[0.4, 0.1], [0.2, 0.3]]))
    low_support = fm.evaluate(*generate_predictions(rng, 9000, 3000))
    for report, term in [
        (single_cluster, "cluster"),
        (fractional_counts, "counts"),
        (low_support, "macro"),
    ]:
        assert report.interval is None
        assert any(term in note for note in get_interval_notes(report))


@pytest.mark.parametrize("average", ["binary", "micro", "macro", "weighted"])
def test_rows_needed_achieves_requested_half_width(average):
    matrix = np.array([[50, 8], [12, 30]])
    row_count = fm.Report(fm.Counts.from_matrix(matrix), average=average).rows_needed(0.01)
    scaled_counts = fm.Counts.from_matrix((matrix * row_count / 100).round())
    assert np.ptp(fm.Report(scaled_counts, average=average).interval) / 2 == approx(0.01, rel=0.03)


@pytest.mark.parametrize("case", CASES[::3], ids=lambda case: case.name)
def test_coverage_is_near_nominal(case):
    [result] = simulate_coverage(
        case,
        case.make_populations()[IMBALANCED_POPULATION_INDEX],
        sample_sizes=[100],
        trial_count=80 if case.paired else 200,
        reference_row_count=BATCH_ROW_COUNT,
    )
    assert result.coverage >= 91
    assert result.interval_rate >= 95
    assert not case.paired or result.false_alarm_rate <= 10


@pytest.mark.parametrize("trial", DESIGNS.values(), ids=DESIGNS)
def test_difficult_design_has_bounded_miscoverage(trial):
    result = simulate_design(trial, trial_count=100)
    assert result.interval_rate * (100 - result.coverage) <= 100 * 11  # at most 11% of all trials


def test_frequency_matches_repeated_rows(rng):
    y_true, y_pred = generate_predictions(rng, 40, 3)
    frequencies = rng.integers(9, size=40)
    actual = fm.evaluate(y_true, y_pred, frequency=frequencies)
    expected = fm.evaluate(y_true.repeat(frequencies), y_pred.repeat(frequencies))
    assert get_intervals(actual) == approx(get_intervals(expected))


def test_precision_and_recall_intervals_match_wilson():
    scores = fm.Report(fm.Counts.binary(tp=5, fp=7, fn=1, tn=5)).classes[1]
    assert scores["precision_interval"] == approx(compute_wilson_interval(5, 12))
    assert scores["recall_interval"] == approx(compute_wilson_interval(5, 6))


def test_paired_test_controls_type_1_error_at_low_support():
    case = CoverageCase("", Population, 10, MACRO, paired=True)
    [result] = simulate_coverage(
        case,
        case.make_populations()[IMBALANCED_POPULATION_INDEX],
        sample_sizes=[40],
        trial_count=300,
        reference_row_count=BATCH_ROW_COUNT,
    )
    assert result.false_alarm_rate <= 7


def test_macro_coverage_is_near_nominal_at_low_support():
    case = CoverageCase("", Population, 300, MACRO)
    population = case.make_populations()[0]
    [result] = simulate_coverage(case, population, sample_sizes=[1500], trial_count=400)
    assert result.coverage >= 92
    assert result.interval_rate == 100


@pytest.mark.parametrize("average", ["binary", "micro", "macro"])
def test_clustering_does_not_narrow_interval(average):
    y_true = np.arange(100) % 2
    y_pred = np.where(np.arange(100) % 10 < 2, 1 - y_true, y_true)
    iid_width = compute_interval_width(y_true, y_pred, average=average)
    actual = compute_interval_width(y_true, y_pred, average=average, cluster=np.arange(100) // 10)
    assert actual > iid_width - 0.002
