import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fmeasure as fm
from studies.alarms import TRIALS, estimate_rejection_rate
from tests.oracles import generate_predictions

TAGS = np.array([["O", "B-X", "I-X"], ["B-Y", "O", "B-X"], ["O", "O", "O"], ["B-X", "O", "B-Y"]])
# The input row for each of four label codes, and the task.
TASK_INPUTS = {
    "multiclass": (np.arange(4), None),
    "binary": (np.arange(4) % 2, None),
    "multilabel": (np.tri(4), None),
    "spans": (TAGS, "spans"),
    "text": (np.array(["a b", "b c d", "x", ""]), "squad"),
    "masks": (np.tri(4) + np.eye(4), "masks"),
}


@pytest.mark.parametrize(("row_values", "task"), TASK_INPUTS.values(), ids=TASK_INPUTS)
@pytest.mark.parametrize("option_name", [None, "sample_weight", "cluster", "frequency"])
def test_group_report_matches_report_of_subset(rng, row_values, task, option_name):
    y_true, y_pred = (row_values[codes] for codes in generate_predictions(rng, 300, 4))
    group_ids = rng.integers(3, size=300)
    option_values = rng.integers(1, 20, 300)

    def evaluate_subset(row_mask, **options):
        if option_name:
            options[option_name] = option_values[row_mask]
        return fm.evaluate(y_true[row_mask], y_pred[row_mask], task=task, **options)

    for key, actual in evaluate_subset(group_ids >= 0, by=group_ids).groups:
        expected = evaluate_subset(group_ids == key["group"])
        assert [actual.value, *actual.interval] == approx([expected.value, *expected.interval])
        assert (actual.n, actual.counts.tp.tolist()) == (expected.n, expected.counts.tp.tolist())


def test_groups_with_undefined_scores_are_supported():
    label_sets = [{"a"}, {"a"}, {"b"}]
    report = fm.evaluate(label_sets, label_sets, frequency=[1, 1, 0], by=[*"ghh"])
    assert report.to_dict()["n"] == 2
    assert "nan" not in str(fm.evaluate([0, 1, 1], [0, 1, 1], sample_weight=[1, 1, 0], by=[*"ggh"]))
    runs = [[0, 1, 1, 0], [0, 0, 1, 0]]
    assert not fm.compare(runs[0], {"a": runs, "b": runs}, runs=True, by=[*"gggh"]).regressions


def test_multicolumn_groups_match_count_frame(rng):
    frame = pd.DataFrame(dict(zip("ypab", rng.integers(2, size=(4, 99)), strict=True)))
    actual = fm.evaluate(frame.y, frame.p, by=frame[["a", "b"]])
    expected = fm.Report(actual.counts, groups=fm.count_frame(frame, by=["a", "b"]), by=["a", "b"])
    assert actual.to_dict() | {"input": {}} == expected.to_dict()
    assert str(actual) == str(expected)


@pytest.mark.parametrize("name", [name for name in TRIALS if "10,000" not in name])
def test_significance_tests_have_low_type_1_error_and_high_power(name):
    trial, effect = TRIALS[name]
    assert estimate_rejection_rate(trial, 0, trial_count=60) <= 14
    assert estimate_rejection_rate(trial, 1.5 * effect, trial_count=15) >= 60


def test_period_and_bin_groups_are_ordered(cli):
    days = pd.date_range("2025-12-22 09:30", periods=21)
    pd.DataFrame({"at": days, "size": range(0, 210, 10), "truth": 1, "pred": 1}).to_csv("a.csv")
    weeks = cli.get_json("score a.csv --by at:week")["groups"]
    bins = cli.get_json("score a.csv --by size:3")["groups"]
    assert [group["report"]["n"] for group in weeks + bins] == [7] * 6
    week_keys = [group["key"]["at"] for group in weeks]
    assert week_keys == sorted(week_keys)
