"""Each counting kernel, on the NumPy and Numba backends, against a reference implementation."""

from collections import Counter

import numpy as np
import pytest
from sklearn import metrics as sk

import fmeasure as fm
from fmeasure.inputs import encoding
from fmeasure.kernels import argmax, contingency, run_length
from tests.oracles import generate_predictions

pytestmark = pytest.mark.usefixtures("kernel_backend")


def sum_by_key(keys, weights=None):
    """Return the positive total weight of each distinct column of the 2-D array `keys`."""
    totals = Counter()
    columns = zip(*keys.tolist(), strict=True)
    for key, weight in zip(columns, weights or [1] * keys.shape[1], strict=True):
        totals[key] += weight
    return +totals


@pytest.mark.parametrize("dtype", [bool, "i1", "u2", "i8"])
@pytest.mark.parametrize("row_count", [9, 70_001])
def test_count_binary_matches_sums(rng, dtype, row_count):
    y_true, y_pred = (labels.astype(dtype) for labels in generate_predictions(rng, row_count, 2))
    assert contingency.count_binary(y_true, y_pred) == (
        y_true.sum(),
        y_pred.sum(),
        (y_true & y_pred).sum(),
    )
    y_pred = y_pred.astype("i1")
    y_pred[-1] = -1
    assert contingency.count_binary(y_true, y_pred) is None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("min_label", [0, -7, 1000])
def test_dense_and_sparse_counts_match_counter(rng, weighted, min_label):
    y_true, y_pred = (labels + min_label for labels in generate_predictions(rng, 70_001, 9))
    y_true[12_345] += 40  # outside the sample that estimates the label range
    weights = rng.integers(1, 4, len(y_true)) / 2 if weighted else None
    expected = sum_by_key(np.array([y_true, y_pred]), weights.tolist() if weighted else None)
    label_range, moments = contingency.count_dense_table(y_true, y_pred, weights)
    keys = np.array(np.divmod(np.arange(moments.shape[1]), len(label_range)))
    assert sum_by_key(keys + label_range.start, moments[int(weighted)].tolist()) == expected
    cells = contingency.count_sparse_cells(y_true, y_pred, weights, label_range, slice(None))
    assert sum_by_key(cells.keys + label_range.start, cells.weights.tolist()) == expected


def test_weighted_counts_are_bitwise_equal_across_backends(rng, monkeypatch):
    y_true, y_pred = generate_predictions(rng, 600_000, 5)
    weights = rng.random(600_000)
    actual = fm.count(y_true, y_pred, sample_weight=weights)
    monkeypatch.undo()  # restore the automatic backend selection
    assert actual == fm.count(y_true, y_pred, sample_weight=weights)


@pytest.mark.parametrize("shape", [(30_001, 3), (700, 200), (50, 70, 21)])
def test_argmax_matches_numpy_and_flags_nan(rng, shape):
    scores = rng.normal(size=shape).round(1).astype("f4")
    scores[rng.random(shape) < 0.001] = np.nan
    expected = np.where(np.isnan(scores).any(axis=-1), -1, scores.argmax(axis=-1))
    assert np.array_equal(argmax.compute_argmax(scores), expected)


@pytest.mark.parametrize("pixels_per_image", [1, 7, 8, 1003])
def test_run_length_counts_match_counter(rng, pixels_per_image):
    y_true, y_pred = (
        labels.repeat(rng.integers(1, 40, 3000))[: 9 * pixels_per_image].astype("u1")
        for labels in generate_predictions(rng, 3000, 256)
    )
    cells = run_length.count_pixel_cells(
        y_true,
        y_pred,
        pixels_per_image,
        slice(0, len(y_true)),
        run_length.should_compile(len(y_true)),
    )
    assert sum_by_key(cells.keys, cells.row_counts.tolist()) == sum_by_key(
        np.array([np.arange(len(y_true)) // pixels_per_image, y_true, y_pred])
    )


@pytest.mark.parametrize("average", ["macro", "samples"])
def test_indicator_f1_matches_sklearn(rng, average):
    y_true, y_pred = (labels.reshape(-1, 35) for labels in generate_predictions(rng, 70_000, 2))
    assert fm.f1_score(y_true, y_pred, average=average) == pytest.approx(
        sk.f1_score(y_true, y_pred, average=average)
    )


def test_string_confusion_matrix_matches_sklearn(rng):
    y_true, y_pred = (
        np.array(["", "a", "é" * 30, "a b"])[labels]
        for labels in generate_predictions(rng, 70_000, 4)
    )
    assert (
        fm.confusion_matrix(y_true, y_pred).tolist() == sk.confusion_matrix(y_true, y_pred).tolist()
    )


@pytest.mark.parametrize(
    ("dtype", "id_count"), [("i4", 3), (">i8", 5000), ("u8", 5000), ("i8", 500_000)]
)
def test_sparse_integer_ids_are_encoded(rng, dtype, id_count):
    limits = np.iinfo(dtype)
    ids = rng.integers(limits.min, limits.max, id_count, np.dtype(dtype).type)
    y_true, y_pred = (
        ids[labels].astype(dtype) for labels in generate_predictions(rng, 70_001, id_count)
    )
    y_true[12_346] = 77  # outside the sample of ids
    column = encoding.encode_column(y_true)
    assert column.to_list() == y_true.tolist()
    assert len(column.categories) == len(set(y_true.tolist()))
    assert fm.f1_score(y_true, y_pred, average="macro") == pytest.approx(
        sk.f1_score(y_true, y_pred, average="macro")
    )
