import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest

import fmeasure as fm
from fmeasure.stats.paired_test import adjust_holm
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions, make_label_strategy
from tests.rendering.parsing import extract_numbers


def compare_pair(y_true, y_pred_a, y_pred_b, **options):
    return fm.compare(y_true, {"a": y_pred_a, "b": y_pred_b}, **options).to_dict()["pairs"][0]


@given(make_label_strategy(3, class_count=2, max_row_count=12))
def test_small_sample_p_value_is_at_least_sign_test(columns):
    y_true, y_pred_a, y_pred_b = map(np.array, columns)
    is_discordant = y_pred_a != y_pred_b
    assume(is_discordant.any())
    win_count = ((y_pred_a == y_true) & is_discordant).sum()
    expected = binomtest(win_count, is_discordant.sum()).pvalue
    assert compare_pair(y_true, y_pred_a, y_pred_b, average="micro")["p_value"] >= expected - 1e-9


@given(make_label_strategy(4, class_count=3), st.sampled_from(["micro", "macro", "weighted"]))
def test_significance_agrees_with_p_value_and_interval(columns, average):
    y_true, *predictions = np.tile(columns, 4)
    systems = dict(zip("abc", predictions, strict=True))
    for pair in fm.compare(y_true, systems, average=average).pairs:
        low, high = pair["interval"]
        assert pair["significant"] == (pair["p_adjusted"] <= 0.05) == (low > 0 or high < 0)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
def test_difference_interval_width_matches_bootstrap(rng, average):
    y_true, y_pred_a, y_pred_b = (
        np.tri(3)[labels] if average == "samples" else labels
        for labels in generate_predictions(rng, 900, 3, systems=2)
    )

    def compute_difference(row_indices):
        score_a, score_b = (
            fm.f1_score(y_true[row_indices], y_pred[row_indices], average=average)
            for y_pred in (y_pred_a, y_pred_b)
        )
        return score_b - score_a

    standard_error = np.std([compute_difference(rng.integers(900, size=900)) for _ in range(600)])
    interval = compare_pair(y_true, y_pred_a, y_pred_b, average=average)["interval"]
    assert np.ptp(interval) == approx(2 * 1.96 * standard_error, rel=0.1)


def test_rank_intervals_separate_best_from_tied_systems(rng):
    y_true, *predictions = generate_predictions(rng, 400, 3, 0.3, systems=35)
    comparison = fm.compare(y_true, {"best": y_true, **dict(enumerate(predictions))})
    assert [system["rank"] for system in comparison.systems[:2]] == [[1, 1], [2, 36]]
    assert r"\toprule" in comparison.render("latex")


def test_system_score_matches_evaluate(rng):
    y_true, y_pred = generate_predictions(rng, 300, 3)
    actual = fm.compare(y_true, {"a": y_pred, "unknown_labels": np.arange(300)}).systems[0]
    expected = fm.evaluate(y_true, y_pred)
    assert [actual["f"], actual["interval"]] == [expected.value, expected.interval]


def test_runs_option_accounts_for_between_run_variance(rng):
    y_true = rng.integers(2, size=20_000)
    runs_a, runs_b = (
        [y_true ^ (rng.random(len(y_true)) < error_rate) for error_rate in error_rates]
        for error_rates in ((0.1, 0.2, 0.15), (0.09, 0.2, 0.12))
    )
    assert compare_pair(y_true, runs_a[2], runs_b[2])["significant"]
    assert not compare_pair(y_true, runs_a, runs_b, runs=True)["significant"]


def test_fail_if_worse_detects_group_regression(cli):
    rows = (
        f"{i % 2},{(i + (i % 10 == 1)) % 2},{(i + (i < 60)) % 2},{i < 200}\n" for i in range(2000)
    )
    cli.write_file("a.csv", "truth,old,new,rare\n" + "".join(rows))
    arguments = "compare a.csv --pred old --pred new --baseline old --fail-if-worse"
    assert cli.run_command(arguments).exit_code == 0
    assert cli.run_command(f"{arguments} --by rare").exit_code == 1


def test_compare_reports_all_invalid_systems(cli):
    for name, row_count in (("gold", 9), ("a", 9), ("b", 9), ("short", 5), ("long", 12)):
        cli.write_file(f"{name}.txt", "".join(f"{i % 2}\n" for i in range(row_count)))
    arguments = "compare gold.txt a.txt short.txt b.txt long.txt"
    cli.assert_input_error(arguments, "invalid_system", "short.txt", "long.txt", "--skip-invalid")
    systems = cli.get_json(f"{arguments} --skip-invalid")["systems"]
    assert [system["name"] for system in systems] == ["a", "b"]


def test_large_sample_p_value_matches_sign_test(rng):
    y_true, y_pred_a, y_pred_b = generate_predictions(rng, 60_000, 5, systems=2)
    win_count = ((y_pred_a == y_true) & (y_pred_b != y_true)).sum()
    loss_count = ((y_pred_a != y_true) & (y_pred_b == y_true)).sum()
    actual = compare_pair(y_true, y_pred_a, y_pred_b, average="micro")["p_value"]
    assert actual == approx(binomtest(win_count, win_count + loss_count).pvalue, abs=0.03)


@pytest.mark.parametrize("class_count", [2, 5])
def test_p_value_is_one_for_identical_systems_and_never_zero(rng, class_count):
    y_true, y_pred = generate_predictions(rng, 20_000, class_count, 0.1)
    pair = compare_pair(y_true, y_pred, y_pred)
    assert (pair["difference"], pair["p_value"], pair["p_adjusted"]) == (0, 1, 1)
    assert pair["interval"][0] < 0 < pair["interval"][1]
    assert 0 < compare_pair(y_true, y_pred, y_true)["p_value"] <= 1e-4


def test_difference_is_antisymmetric(rng):
    y_true, y_pred_a, y_pred_b = generate_predictions(rng, 200, 2, systems=2)
    forward = compare_pair(y_true, y_pred_a, y_pred_b)
    backward = compare_pair(y_true, y_pred_b, y_pred_a)
    expected = fm.f1_score(y_true, y_pred_b) - fm.f1_score(y_true, y_pred_a)
    assert forward["difference"] == approx(expected)
    assert forward["interval"] == approx([-bound for bound in reversed(backward["interval"])])
    assert forward["p_value"] == approx(backward["p_value"])


def test_adjust_holm_matches_known_values():
    assert adjust_holm(np.array([0.04, 0.01, 0.03, 0.9])) == approx([0.09, 0.04, 0.09, 0.9])


def test_verdict_reflects_significance(rng):
    y_true, y_pred_a, y_pred_b = generate_predictions(rng, 200, 3, systems=2)
    tied = fm.compare(y_true, {"first": y_pred_a, "second": y_pred_b})
    [pair] = tied.pairs
    assert not pair["significant"]
    assert f"{abs(pair['difference']):.3f}" in extract_numbers(tied.verdict)
    assert not tied.verdict.startswith(("first", "second"))  # only a winner leads the verdict

    separated = fm.compare(y_true, {"first": y_pred_a, "oracle": y_true, "second": y_pred_b})
    runner_up = max(tied.systems, key=lambda system: system["f"])
    assert separated.verdict.startswith("oracle")
    assert f"{1 - runner_up['f']:.3f}" in extract_numbers(separated.verdict)
    assert len(separated.pairs) == 3
    for class_gain in separated.changes(runner_up["name"], "oracle"):
        assert f"{class_gain:+.3f}" in str(separated)


def test_compare_requires_aligned_rows_and_two_systems():
    with raises_input_error("length_mismatch", "y_true", "predictions['b']", "2", "1"):
        compare_pair([0, 1], [0, 1], [0])
    with raises_input_error("system_count"):
        fm.compare([0], {"a": [0]})
    assert compare_pair([0, 1, 1], [0, 1, 0], [0, 1, None], missing="drop")["difference"] == 0


def test_span_permutation_unit_is_sentence():
    true_tags = [["B-X", "B-X", "B-X"]] * 4
    empty_tags = [["O", "O", "O"]] * 4
    assert compare_pair(true_tags, empty_tags, true_tags)["p_value"] >= 2 / 2**4
