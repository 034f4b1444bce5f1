"""Every container and dtype, on the small-input and the compiled code paths."""

import enum
import tracemalloc
from functools import cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import sparse
from sklearn import metrics as sk

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions

NUMERIC_CONTAINERS = {
    **{
        dtype: lambda values, dtype=dtype: values.astype(dtype)
        for dtype in ["i1", "u1", ">i4", "u8", "f2", "f4", ">f8", "g", "O"]
    },
    "strided": lambda values: values.repeat(2)[::2],
    "column": lambda values: values[:, None],
    "negative": lambda values: values - 100,
    "sparse ids": lambda values: values * 10**15 - 7,
    "uint64 maximum": lambda values: values.astype("u8") + np.uint64(2**64 - 20),
    "beyond 64 bits": lambda values: [10**30 + label for label in values.tolist()],
    "list": np.ndarray.tolist,
    "scalars": tuple,
    "masked": np.ma.masked_array,
    "pandas": pd.Series,
    "pandas Int64": lambda values: pd.Series(values, dtype="Int64"),
    "pandas Float64": lambda values: pd.Series(values, dtype="Float64"),
    "pandas Arrow": lambda values: pd.Series(values, dtype="int32[pyarrow]"),
    "pandas sparse": lambda values: pd.Series(values, dtype="Sparse[int]"),
    "pandas index": pd.Index,
    "frame": pd.DataFrame,
    "Polars": pl.Series,
    "Arrow": pa.array,
}
STRING_CONTAINERS = {
    "list": list,
    "unicode": np.array,
    "bytes": lambda values: np.array([label.encode() for label in values]),
    "big-endian": lambda values: np.array(values, ">U9"),
    "StringDType": lambda values: np.array(values, "T"),
    "pandas": pd.Series,
    "pandas object": lambda values: pd.Series(values, dtype=object),
    "categorical": lambda values: pd.Categorical(
        values, ["unused", *sorted(set(values) - {None}, reverse=True)]
    ),
    "Polars": pl.Series,
    "Polars categorical": lambda values: pl.Series(values, dtype=pl.Categorical),
    "Polars enum": lambda values: pl.Series(
        values, dtype=pl.Enum(["unused", *set(values) - {None}])
    ),
    "Arrow": pa.array,
    "Arrow chunks": lambda values: pa.chunked_array(
        [pa.array(chunk, pa.string()).dictionary_encode() for chunk in (values[:2], values[2:])]
    ),
}
NUMPY_STRING_CONTAINERS = {"unicode", "bytes", "big-endian", "StringDType"}  # cannot hold None


def assert_matches_matrix(y_true, y_pred, expected, **options):
    np.testing.assert_allclose(fm.count(y_true, y_pred, **options).matrix(), expected)
    expected_f = 2 * expected.diagonal() / (expected.sum(0) + expected.sum(1))
    assert fm.f1_score(y_true, y_pred, average=None, **options) == approx(expected_f)


@pytest.mark.parametrize("row_count", [50, 30_000])
@pytest.mark.parametrize("class_count", [2, 7])
@pytest.mark.parametrize("convert", NUMERIC_CONTAINERS.values(), ids=NUMERIC_CONTAINERS)
def test_numeric_containers_match_sklearn(rng, convert, class_count, row_count):
    y_true, y_pred = generate_predictions(rng, row_count, class_count)
    assert_matches_matrix(convert(y_true), convert(y_pred), sk.confusion_matrix(y_true, y_pred))


@pytest.mark.parametrize("row_count", [50, 30_000])
@pytest.mark.parametrize("convert", STRING_CONTAINERS.values(), ids=STRING_CONTAINERS)
def test_string_containers_match_sklearn(rng, convert, row_count):
    y_true, y_pred = generate_predictions(rng, row_count, 4)
    names = np.array([" ", "a", "b" * 9, "é"])
    expected = sk.confusion_matrix(y_true, y_pred)
    assert_matches_matrix(
        convert(names[y_true].tolist()), convert(names[y_pred].tolist()), expected
    )


@pytest.mark.parametrize(
    "label",
    ["x" * 50, "a\0b", "\ud800", "a\0"],
    ids=["long", "inner_nul", "surrogate", "trailing_nul"],
)
def test_rare_irregular_string_is_counted(label):
    y_true = ["a", "b"] * 200_000
    for _ in range(4):  # later calls may use the compiled kernel
        counts = fm.count(y_true, ["a", label, *y_true[2:]])
    assert counts.fp[counts.labels.index(label)] == 1 == counts.fp.sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("class_count", "outlier"), [(1, 1), (2, 2), (2, -1), (9, 300), (9, -30_000), (1500, 0)]
)
def test_label_outside_sampled_range_is_counted(rng, subtests, class_count, outlier, weighted):
    y_true, y_pred = generate_predictions(rng, 600_001, class_count)
    y_pred[-2] = outlier
    options = {"sample_weight": rng.random(len(y_true))} if weighted else {}
    expected = sk.confusion_matrix(y_true, y_pred, **options)
    for dtype in ("i8", "i2", "f8"):
        with subtests.test(dtype=dtype):
            assert_matches_matrix(y_true.astype(dtype), y_pred.astype(dtype), expected, **options)


def test_mixed_dtypes_compare_by_value():
    y_true = np.tile(np.array([-1, 1]), 600_000)
    y_pred = np.tile(np.array([2**64 - 1, 1], np.uint64), 600_000)
    assert fm.count(y_true, y_pred).labels == (-1, 1, 2**64 - 1)
    assert fm.accuracy_score(y_true, y_pred) == 0.5
    assert fm.accuracy_score(y_true.astype("i1"), y_pred.astype("u1")) == 0.5
    assert fm.count(y_true > 0, y_true > 0).labels == (False, True)


@pytest.mark.parametrize("row_count", [20_000, 700_000])
@pytest.mark.parametrize("spacing", [1, 10**9])
def test_count_supports_million_classes(rng, spacing, row_count):
    y_true, y_pred = generate_predictions(rng, row_count, 1_000_000)
    expected = np.bincount(y_true[y_true == y_pred], minlength=10**6)[np.union1d(y_true, y_pred)]
    assert (fm.count(y_true * spacing, y_pred * spacing).tp == expected).all()
    assert fm.f1_score(y_true * spacing, y_pred * spacing, average="micro") == approx(
        (y_true == y_pred).mean()
    )


@pytest.mark.parametrize(
    ("dtype", "spacing", "bytes_per_row"),
    [(bool, 1, 0), ("i1", 1, 0), (">i4", 1, 9), ("i8", 10**12, 9)],
)
def test_count_peak_memory_is_bounded(rng, dtype, spacing, bytes_per_row):
    y_true, y_pred = (
        (values * spacing).astype(dtype) for values in generate_predictions(rng, 8 * 10**6, 5)
    )
    for _ in range(3):  # the first two calls may load and compile
        tracemalloc.start()
        fm.count(y_true, y_pred)
        fm.f1_score(y_true, y_pred, average="macro")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak_bytes < 2_000_000 + bytes_per_row * len(y_true)


@pytest.mark.parametrize(
    "y_pred",
    [
        [1, 2, None],
        np.array([1, 2, np.nan]),
        np.ma.masked_array([1, 2, 2], [0, 0, 1]),
        pd.Series([1, 2, None], dtype="Int64"),
        pd.Series([1, 2, None], dtype="category"),
        [1, 2, pd.NA],
        pl.Series([1, 2, None]),
        pa.array([1, 2, None]),
    ],
    ids=["none", "nan", "masked", "pandas_int", "categorical", "pandas_na", "polars", "arrow"],
)
def test_missing_policy_applies_to_numeric_containers(y_pred):
    with raises_input_error("missing_value", "y_pred[2]", "missing="):
        fm.count([1, 2, 2], y_pred)
    assert fm.count([1, 2, 2], y_pred, missing="wrong").fn.tolist() == [0, 1]
    assert fm.count([1, 2, 2], y_pred, missing="drop").n == 2


@pytest.mark.parametrize(
    "name", [name for name in STRING_CONTAINERS if name not in NUMPY_STRING_CONTAINERS]
)
def test_missing_policy_applies_to_string_containers(name):
    assert fm.count(
        [*"abb"], STRING_CONTAINERS[name](["a", "b", None]), missing="wrong"
    ).fn.tolist() == [0, 1]


@cache
def make_indicator_case(row_count):
    """Return y_true, y_pred and (options, scikit-learn's F1 by average) for each weighting."""
    rng = np.random.default_rng(0)
    y_true, y_pred = (rng.random((2, row_count, 45)) < 0.3).astype(int)
    averages = ("micro", "macro", "weighted", "samples")
    references = [
        (
            options,
            {
                average: sk.f1_score(y_true, y_pred, average=average, **options)
                for average in averages
            },
        )
        for options in ({}, {"sample_weight": rng.random(row_count)})
    ]
    return y_true, y_pred, references


@pytest.mark.parametrize("row_count", [20, 6000])
@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.asfortranarray,
        np.float32,
        np.bool_,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
    ],
)
def test_indicator_containers_match_sklearn(convert, row_count):
    y_true, y_pred, references = make_indicator_case(row_count)
    for options, expected_by_average in references:
        report = fm.evaluate(convert(y_true), convert(y_pred), **options)
        for average, expected in expected_by_average.items():
            assert fm.f1_score(convert(y_true), y_pred, average=average, **options) == approx(
                expected
            )
            assert report.averages[average]["f"] == approx(expected)


def test_sparse_input_is_unmodified_and_ignores_explicit_zeros():
    y_true = sparse.csr_array(([1, 0, 1], [2, 0, 1], [0, 2, 3]), (2, 3))
    assert fm.count(y_true, y_true).tp.tolist() == [0, 1, 1]
    assert y_true.indices.tolist() == [2, 0, 1]


def test_enum_members_count_as_values():
    color = enum.Enum("Color", {"RED": "red", "BLUE": "blue"})
    assert fm.count([color.RED, color.BLUE], ["red", "red"]).labels == ("blue", "red")


@pytest.mark.parametrize(
    "function", [fm.evaluate, partial(fm.f1_score, average="macro")], ids=["evaluate", "f1_score"]
)
@pytest.mark.parametrize(
    ("y_true", "y_pred", "weights", "code", "fragments"),
    [
        ([0, 1], [0], None, "length_mismatch", ["y_true", " 2", "y_pred", " 1"]),
        ([], [], None, "empty_input", []),
        ([0, 1], [0, 1], [0, 0], "empty_input", []),
        ([0, 1], [0, 1], [1, np.nan], "invalid_weight", ["sample_weight[1]"]),
        ([0, 1], [0, 1], [1], "length_mismatch", ["sample_weight", " 1"]),
        ([0, 1], [0, np.inf], None, "invalid_label", ["inf"]),
        ([[0, 1]], [[0.2, 0.8]], None, "invalid_label", ["0.2", "threshold"]),
        ([[0, 1]], [[0, 1, 1]], None, "shape_mismatch", ["y_true", "2", "y_pred", "3"]),
        ("ab", "ab", None, "invalid_type", ["y_true", "str"]),
        (iter([0]), [0], None, "invalid_type", ["y_true", "list_iterator"]),
        (np.zeros((2, 2, 2)), np.zeros((2, 2, 2)), None, "shape_mismatch", ["(2, 2, 2)"]),
        ([object()], [1], None, "invalid_type", ["<object object"]),
        (np.zeros(400_000), np.linspace(0, 1, 400_000), None, "invalid_label", ["threshold"]),
    ],
    ids=[
        "length",
        "empty",
        "zero_weights",
        "nan_weight",
        "weight_length",
        "infinity",
        "score_matrix",
        "column_count",
        "string",
        "iterator",
        "three_axes",
        "object",
        "large_scores",
    ],
)
def test_invalid_input_reports_cause(function, y_true, y_pred, weights, code, fragments):
    with raises_input_error(code, *fragments):
        function(y_true, y_pred, sample_weight=weights)


def test_ragged_lists_are_sets():
    y_true = [[1, 2], [3]]
    y_pred = [[1], [3, 2]]
    assert fm.evaluate(y_true, y_pred).counts == fm.count_sets(y_true, y_pred)
    with raises_input_error("shape_mismatch", "set", "fmeasure.seqeval"):
        fm.f1_score(y_true, y_pred, average="macro")


def test_default_frame_columns_align_by_position():
    y_true = pd.DataFrame({"b": [1, 0], "a": [0, 1]})
    counts = fm.count(y_true, pd.DataFrame(y_true.to_numpy()))
    assert (counts.labels, counts.tp.tolist()) == (("b", "a"), [1, 1])


def test_frame_totals_and_list_columns_are_rejected():
    with raises_input_error("invalid_matrix", "'All'"):
        fm.Counts.from_matrix(pd.crosstab(pd.Series([*"aab"]), pd.Series([*"abb"]), margins=True))
    with raises_input_error("invalid_type", "count_sets"):
        fm.count_frame(pd.DataFrame({"y": [[1, 0]], "p": [[0, 1]]}))


def test_count_sets_rejects_indicator_matrix():
    with raises_input_error("invalid_label", "indicator"):
        fm.count_sets(np.array([[1, 0, 1], [0, 1, 0]]), np.array([[0, 1, 0], [1, 0, 1]]))


def test_labels_select_columns_by_name_or_position():
    y_true, y_pred = (
        pd.DataFrame(values, columns=[1, 2, 3]) for values in ([[1, 1, 1]], [[1, 0, 0]])
    )
    assert fm.recall_score(y_true, y_pred, labels=[0, 1, 2], average=None).tolist() == [1, 0, 0]
    assert fm.recall_score(y_true, y_pred, labels=[3, 1], average=None).tolist() == [0, 1]


@pytest.mark.parametrize("shape", [(-1,), (-1, 2)])
@pytest.mark.parametrize("repeats", [1, 300_000])
def test_non_canonical_booleans_count_as_true(shape, repeats):
    y_true = np.tile(np.uint8([255, 0, 255, 255]), repeats).view(bool).reshape(shape)
    y_pred = np.tile([True, False, False, True], repeats).reshape(shape)
    assert fm.count(y_true, y_pred) == fm.count(y_true != 0, y_pred)
    assert fm.f1_score(y_true, y_pred, average="macro") == fm.f1_score(
        y_true != 0, y_pred, average="macro"
    )


def test_stringified_lists_and_free_text_require_task():
    stringified_lists = ["['a', 'b']", "[]"]
    sentences = [f"the red fox number {i}" for i in range(9)]
    with raises_input_error("ambiguous_input", "ast.literal_eval"):
        fm.count(stringified_lists, stringified_lists[::-1])
    with raises_input_error("ambiguous_input", "task='squad'"):
        fm.evaluate(sentences, [text[4:] for text in sentences])
    assert fm.evaluate(stringified_lists, stringified_lists, task="multiclass").value == 1
    assert (
        fm.evaluate(sentences, sentences).value
        == fm.evaluate(*[["{{values}}", "[CLS]"]] * 2).value
        == 1
    )


@pytest.mark.parametrize("delimiter", [";", "|", ",", ", "])
def test_delimited_labels_require_task(delimiter):
    labels = ["a", "b", "c", f"a{delimiter}b", f"b{delimiter}c"]
    with raises_input_error("ambiguous_input", f"'a{delimiter}b'", f"split={delimiter.strip()!r}"):
        fm.evaluate(labels, labels[::-1])
    assert fm.evaluate(labels, labels[::-1], task="multiclass").value == 1 / 5
    sets = [set(label.split(delimiter)) for label in labels]
    assert fm.count(labels, labels[::-1], split=delimiter.strip()) == fm.count(sets, sets[::-1])


@pytest.mark.parametrize("sets", [[["red", "E-mail"], ["jeans"]], [["S", "M"], ["L"]]])
def test_tag_like_label_sets_require_task(sets):
    with raises_input_error("ambiguous_input", "'multilabel'"):
        fm.evaluate(sets, sets)


def test_count_frame_padding_requires_ignore():
    frame = pd.DataFrame({"y": [-100, 0, 1], "p": [0, 0, 1]})
    with raises_input_error("ambiguous_input", "ignore=-100"):
        fm.count_frame(frame)
    assert fm.count_frame(frame, ignore=-100).tp.tolist() == [1, 1]


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize(
    ("texts", "fragment"),
    [(["['a']", "['a', 'b']"], "ast.literal_eval"), (["a", "b", "c", "a;b", "b;c"], "split=';'")],
    ids=["stringified_lists", "delimited"],
)
def test_count_frame_multilabel_strings_require_task(make_frame, texts, fragment):
    frame = make_frame({"y": texts, "p": texts})
    with raises_input_error("ambiguous_input", fragment):
        fm.count_frame(frame)
    assert fm.count_frame(frame, task="multiclass").tp.tolist() == [1] * len(texts)
    with raises_input_error("invalid_option", "'squad'", "'multiclass'"):
        fm.count_frame(frame, task="squad")


def test_group_by_accepts_pandas_periods():
    weeks = pd.Series(pd.to_datetime(["2026-03-09", None, "2026-03-02"])).dt.to_period("W")
    groups = fm.evaluate([1, 1, 1], [1, 1, 0], by=weeks).groups
    assert [(key["group"], report.value) for key, report in groups] == [
        ("2026-03-02/2026-03-08", 0),
        ("2026-03-09/2026-03-15", 1),
        (None, 1),
    ]
