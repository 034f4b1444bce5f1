import json
import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.sparse import csr_array

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions, get_outcomes_by_label, make_label_strategy

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
TAGS = [["B-X", "I-X", "O", "B-Y"], ["O", "B-Y", "B-X", "O"], ["I-Z", "O", "O", "B-X"]]
COUNT_FUNCTIONS = {
    "integers": fm.count,
    "strings": lambda y_true, y_pred: fm.count(
        list(map(str, y_true)), list(map(str, y_pred)), ignore="3"
    ),
    "weighted": lambda y_true, y_pred: fm.count(
        y_true, y_pred, sample_weight=np.add(y_true, y_pred) / 4
    ),
    "clustered": lambda y_true, y_pred: fm.count(
        y_true, y_pred, cluster=np.add(y_true, y_pred) // 2
    ),
    "indicators": lambda y_true, y_pred: fm.count(np.eye(4)[y_true], np.tri(4)[y_pred]),
    "sets": lambda y_true, y_pred: fm.count_sets(
        [range(20 * label) for label in y_true], [{label, 70 + label} for label in y_pred]
    ),
    "spans": lambda y_true, y_pred: fm.count_spans(
        [TAGS[label % 3] for label in y_true], [TAGS[label % 3] for label in y_pred], scheme="BIO"
    ),
}
# The two operands, the error code, and the fragments of the message.
INCOMPATIBLE_COUNTS = {
    "task": (
        fm.count([0], [0]),
        fm.count([[0, 1]], [[0, 1]]),
        "incompatible_counts",
        ["multiclass", "multilabel"],
    ),
    "label_type": (fm.count([0], [0]), fm.count(["0"], ["0"]), "label_conflict", ["'0'"]),
    "ignore": (
        fm.count([0], [0]),
        fm.count([0], [0], ignore=9),
        "incompatible_counts",
        ["ignore", "9"],
    ),
    "cluster": (
        fm.count([0], [0]),
        fm.count([0], [0], cluster=[1]),
        "incompatible_counts",
        ["cluster"],
    ),
    "labels": (
        fm.count([0, 1], [0, 1], labels=[0]),
        fm.count([1], [1]),
        "incompatible_counts",
        ["labels=", "1"],
    ),
    "column_count": (
        fm.count([[0, 1]], [[0, 1]]),
        fm.count([[0, 1, 1]], [[0, 1, 1]]),
        "incompatible_counts",
        ["column", "2", "3"],
    ),
    "repair": (
        fm.count_spans(TAGS, TAGS),
        fm.count_spans(TAGS, TAGS, repair="discard"),
        "incompatible_counts",
        ["repair", "conlleval", "discard"],
    ),
}


def load_version_1_counts(name):
    return fm.Counts.from_json((FIXTURE_DIRECTORY / f"counts-1-{name}.json").read_text())


@pytest.mark.parametrize("count_rows", COUNT_FUNCTIONS.values(), ids=COUNT_FUNCTIONS)
@given(make_label_strategy(), st.sets(st.integers(1, 29), max_size=5))
def test_counts_are_additive_and_serializable(count_rows, columns, split_indices):
    y_true, y_pred = columns
    offsets = [0, *sorted(index for index in split_indices if index < len(y_true)), len(y_true)]
    batches = [count_rows(y_true[start:end], y_pred[start:end]) for start, end in pairwise(offsets)]
    expected = count_rows(y_true, y_pred)
    assert sum(batches) == sum(reversed(batches)) == expected
    assert fm.Counts.from_json(expected.to_json()) == expected
    assert pickle.loads(pickle.dumps(expected)) == expected


def test_repeated_addition_compacts_entries(rng):
    y_true, y_pred = generate_predictions(rng, 40_000, 30)
    total = sum(map(fm.count, np.split(y_true, 500), np.split(y_pred, 500), strict=True))
    assert total == fm.count(y_true, y_pred)
    assert total.statistics.entries.keys.shape[1] < 5000


def test_counts_are_immutable_and_typed():
    counts = fm.count([0, 1], [1, 1])
    assert counts.tp.dtype == np.int64
    assert fm.count([0, 1], [1, 1], sample_weight=[1, 2]).tp.dtype == np.float64
    with pytest.raises(ValueError, match="read-only"):
        counts.tp[0] = 5
    with pytest.raises(AttributeError):
        counts.labels = ()


def test_addition_gives_unweighted_rows_unit_weight():
    total = fm.count([1], [1]) + fm.count([1], [0], sample_weight=[0.5])
    assert get_outcomes_by_label(total) == {0: (0, 0.5, 0), 1: (1, 0, 0.5)}


@pytest.mark.parametrize(
    ("left", "right", "code", "fragments"), INCOMPATIBLE_COUNTS.values(), ids=INCOMPATIBLE_COUNTS
)
def test_addition_rejects_incompatible_counts(left, right, code, fragments):
    with raises_input_error(code, *fragments):
        left + right


def test_from_matrix_matches_count():
    matrix = np.array([[4, 1], [2, 0]])
    expected = fm.count([0] * 5 + [1] * 2, [0, 0, 0, 0, 1, 0, 0])
    assert fm.Counts.from_matrix(matrix) == fm.Counts.from_matrix(csr_array(matrix)) == expected
    assert fm.Counts.from_matrix(pd.DataFrame(matrix)[[1, 0]]) == expected
    assert fm.Counts.binary(tp=0, fp=1, fn=2, tn=4) == expected
    assert (expected.matrix() == matrix).all()


@pytest.mark.parametrize(
    ("matrix", "code", "fragments"),
    [
        pytest.param([[1, 2]], "invalid_matrix", ["(1, 2)"], id="not_square"),
        pytest.param([[1, -1], [0, 1]], "invalid_matrix", ["-1"], id="negative"),
        pytest.param([[1], [1, 2]], "invalid_matrix", [], id="ragged"),
        pytest.param([[np.nan]], "invalid_matrix", ["nan"], id="nan"),
        pytest.param(3, "invalid_matrix", ["()"], id="scalar"),
        pytest.param([[1e30]], "limit_exceeded", ["2**53"], id="overflow"),
    ],
)
def test_from_matrix_rejects_invalid_matrix(matrix, code, fragments):
    with raises_input_error(code, *fragments):
        fm.Counts.from_matrix(matrix)


def test_report_without_tn_has_null_dependent_fields():
    actual = fm.Report(fm.Counts.binary(tp=3, fp=1, fn=1)).to_dict()
    assert actual["headline"]["value"] == 0.75
    assert actual["n"] is actual["baseline"] is actual["accuracy"] is None


@pytest.mark.parametrize(
    ("name", "expected_f"),
    [("single", 2 / 3), ("weighted", 0.8), ("multilabel", 5 / 6), ("spans", 0.5)],
)
def test_version_1_round_trip(name, expected_f):
    counts = load_version_1_counts(name)
    assert fm.Report(counts).value == approx(expected_f)
    assert fm.Counts.from_json(counts.to_json()) == counts
    assert (counts + counts).tp.tolist() == (2 * counts.tp).tolist()


def test_version_1_adds_to_current_counts():
    counts = load_version_1_counts("multilabel")
    assert (counts + fm.count([[1, 1]], [[1, 0]])).n == counts.n + 1


@pytest.mark.parametrize(
    ("name", "expected_interval"),
    [("many-clustered", [0.757, 0.845]), ("multilabel-clustered", [0.570, 0.751])],
    ids=["multiclass", "multilabel"],
)
def test_version_1_preserves_cluster_variance(name, expected_interval):
    counts = load_version_1_counts(name)
    assert fm.Report(counts, average="micro").interval == approx(expected_interval, abs=0.01)
    assert all(row["interval"] for row in fm.Report(counts).averages.values() if row)


def test_from_json_rejects_missing_cluster_statistics():
    payload = json.loads(load_version_1_counts("multilabel-clustered").to_json())
    payload["products"]["number"] = 0
    with raises_input_error("invalid_saved_counts", "products"):
        fm.Counts.from_json(json.dumps(payload))


def test_from_json_rejects_newer_version():
    with raises_input_error("unsupported_version", "3", "2"):
        fm.Counts.from_json('{"format": "fmeasure-counts", "version": 3}')


def test_from_matrix_aligns_crosstab_by_label():
    y_true, y_pred = [*"aabbcc"], [*"bbccdd"]
    crosstab = pd.crosstab(pd.Series(y_true), pd.Series(y_pred))
    assert fm.Counts.from_matrix(crosstab) == fm.count(y_true, y_pred, labels=[*"abcd"])
    assert fm.Counts.from_matrix(crosstab, [*"dcba"]) == fm.count(y_true, y_pred, labels=[*"dcba"])
    frame = pd.DataFrame([[1, 2], [3, 4]], columns=[*"ba"])
    assert fm.Counts.from_matrix(frame).labels == ("b", "a")


def test_clusters_repeated_across_batches_do_not_narrow_interval(rng):
    batch = fm.count(
        *generate_predictions(rng, 200, 2), cluster=[f"patient {i}" for i in range(200)]
    )
    total = sum(fm.Counts.from_json(batch.to_json()) for _ in range(5))
    assert fm.Report(total).interval == approx(fm.Report(batch).interval, abs=0.01)


def test_addition_merges_disjoint_labels():
    total = sum(fm.count([2 * i, 2 * i], [2 * i, 2 * i + 1]) for i in range(3000))
    assert (total.labels, total.tp.sum(), total.fp.sum()) == (tuple(range(6000)), 3000, 3000)


def test_cluster_and_group_keys_accept_floats_and_datetimes():
    frame = pd.DataFrame({"y": [0, 1, 1, 1], "p": [0, 1, 0, 1], "day": [1, 1, 2, 2]})
    expected = fm.evaluate(frame.y, frame.p, cluster=frame.day).interval
    assert fm.evaluate(frame.y, frame.p, cluster=frame.day + 0.5).interval == expected
    frame["day"] = pd.to_datetime(frame.day, unit="D")
    counts = fm.count_frame(frame, cluster="day")
    assert fm.Report(counts).interval == expected
    report = fm.Report(counts, groups=fm.count_frame(frame, by="day"))
    assert "1970-01-02" in report.render("json")


def test_fully_ignored_multilabel_row_is_dropped():
    y_true = np.array([[1, 0], [-100, -100]])
    y_pred = np.array([[0, 1], [1, 1]])
    report = fm.evaluate(y_true, y_pred, ignore=-100, task="multilabel")
    assert (report.counts.n, report.accuracy) == (1, 0)
