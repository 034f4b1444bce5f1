"""List-valued columns in files match in-memory scores, for any format and block size."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet
from pytest import approx

import fmeasure as fm
from fmeasure.io.formats import blocks
from tests.assertions import raises_input_error
from tests.io.helpers import format_json_lines, get_headline, has_note

ROW_COUNT = 150


def make_sets(rng, labels):
    return [rng.choice(labels, rng.integers(4), replace=False).tolist() for _ in range(ROW_COUNT)]


def make_sequences(rng, labels):
    return [rng.choice(labels, 1 + i % 4).tolist() for i in range(ROW_COUNT)]


def make_indicators(rng):
    return rng.integers(2, size=(ROW_COUNT, 3)).tolist()


def make_scores(rng):
    return rng.random((ROW_COUNT, 3)).round(2).tolist()


TAGS = ["O", "B-X", "I-X", "B-Y"]
# name: (factory of y_true, factory of y_pred if different, command options, evaluate options)
LIST_TYPES = {
    "string_sets": (lambda rng: make_sets(rng, list("abcde")), None, "", {"task": "multilabel"}),
    "id_sets": (lambda rng: make_sets(rng, [2, 3, 500, 7]), None, "", {"task": "multilabel"}),
    "tags": (lambda rng: make_sequences(rng, TAGS), None, "", {}),
    "tokens": (
        lambda rng: make_sequences(rng, [4, 5]),
        None,
        "--task multiclass",
        {"task": "multiclass"},
    ),
    "indicators": (make_indicators, None, "", {}),
    "thresholded": (make_indicators, make_scores, "--threshold 0.4", {"threshold": 0.4}),
    "class_scores": (lambda rng: rng.integers(3, size=ROW_COUNT).tolist(), make_scores, "", {}),
}
SERIALIZERS = {
    "jsonl": format_json_lines,
    "json": json.dumps,
    "csv": lambda rows: pd.DataFrame(rows).to_csv(index=False),
}


def write_rows(cli, name, rows):
    if name.endswith("parquet"):
        parquet.write_table(pa.Table.from_pylist(rows), name, row_group_size=40)
    else:
        cli.write_file(name, SERIALIZERS[name.split(".")[1]](rows))


def write_columns(cli, name, y_true, y_pred):
    rows = [{"truth": true, "pred": pred} for true, pred in zip(y_true, y_pred, strict=True)]
    write_rows(cli, name, rows)


@pytest.mark.parametrize(
    ("make_true", "make_pred", "arguments", "options"), LIST_TYPES.values(), ids=LIST_TYPES
)
@pytest.mark.parametrize("suffix", [*SERIALIZERS, "parquet"])
@pytest.mark.parametrize("block_bytes", [300, blocks.BLOCK_BYTES])
def test_join_handles_reordered_and_missing_rows(
    cli, rng, monkeypatch, make_true, make_pred, arguments, options, suffix, block_bytes
):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    y_true = make_true(rng)
    y_pred = (make_pred or make_true)(rng)
    absent_id, null_id = 7, 140
    predictions = [
        {"id": i, "pred": None if i == null_id else y_pred[i]}
        for i in range(ROW_COUNT)
        if i != absent_id
    ]
    write_rows(cli, f"g.{suffix}", [{"id": i, "truth": value} for i, value in enumerate(y_true)])
    write_rows(cli, f"p.{suffix}", [{"id": -1, "pred": y_pred[0]}, *predictions[::-1]])
    actual = cli.get_json(f"score g.{suffix} p.{suffix} --id id --missing drop {arguments}")
    kept_columns = (
        [value for i, value in enumerate(column) if i not in (absent_id, null_id)]
        for column in (y_true, y_pred)
    )
    expected = fm.evaluate(*kept_columns, **options).to_dict()
    assert actual["classes"] == expected["classes"]


def test_value_type_may_change_in_later_block(cli, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    rows = [{"truth": [1, 2], "pred": [1]}] * 2100 + [{"truth": 2, "pred": ["2", 1.0]}]
    write_rows(cli, "a.jsonl", rows)
    classes = cli.get_json("score a.jsonl")["classes"]
    assert [(row["tp"], row["fp"]) for row in classes] == [(2100, 1), (1, 0)]
    write_rows(cli, "a.jsonl", [*rows, {"truth": [{"a": 1}], "pred": []}])
    cli.assert_input_error("score a.jsonl", "invalid_type", "[{'a': 1}]", "--task records")


def test_ranked_class_ids_are_rejected_as_scores(cli):
    y_true = [0, 1, 2]
    rankings = [[0, 2, 1], [1, 0, 2], [2, 1, 0]]
    write_columns(cli, "a.jsonl", y_true, rankings)
    cli.assert_input_error("score a.jsonl", "invalid_score", "'pred'")
    assert get_headline(cli, "score a.jsonl --pred pred.0") == 1
    with raises_input_error("invalid_score", "y_pred"):
        fm.evaluate(y_true, rankings)


@pytest.mark.parametrize(
    "make_column",
    [pa.array, pl.Series, pd.Series, lambda values: pa.chunked_array([values])],
    ids=["arrow", "polars", "pandas", "arrow_chunked"],
)
def test_list_columns_match_python_lists(rng, make_column):
    label_sets = make_sets(rng, list("abc")), [None, *make_sets(rng, list("abd"))[1:]]
    expected = fm.count_sets(*label_sets, missing="wrong")
    assert fm.count_sets(*map(make_column, label_sets), missing="wrong") == expected
    indicators = np.array(make_indicators(rng))
    y_score = make_scores(rng)
    for y_true, options in ((indicators, {"threshold": 0.5}), (indicators.argmax(1), {})):
        actual = fm.evaluate(y_true, make_column(y_score), **options)
        assert actual.value == approx(fm.evaluate(y_true, y_score, **options).value)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_float_lists_are_read_as_labels_or_scores(cli, suffix):
    name = f"a.{suffix}"
    arguments = f"score {name} --average micro"
    write_columns(cli, name, [[2], [3, 4]], [[2.0, 3.0]] * 2)
    assert get_headline(cli, arguments) == approx(4 / 7)
    write_columns(cli, name, [[2.0, 4.0]] * 2, [[2.0, 3.0]] * 2)
    assert get_headline(cli, arguments) == 0.5
    write_columns(cli, name, [[250.01, 401.9]] * 2, [[250.01, 428.5]] * 2)
    assert get_headline(cli, f"{arguments} --task multilabel") == 0.5
    write_columns(cli, name, [0, 1], [[1, 1], [0, 0]])
    cli.assert_input_error(arguments, "shape_mismatch", "'pred'")
    write_columns(cli, name, [0, 1], [[2.0, 1.0, 0.0], [0.0, 2.0, 1.0]])
    assert get_headline(cli, arguments) == 1


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize("dtype", [int, float])
def test_indicator_rows_are_not_read_as_sets(cli, suffix, dtype):
    def write_matrices(*matrices):
        write_columns(cli, f"a.{suffix}", *(np.array(rows, dtype).tolist() for rows in matrices))

    arguments = f"score a.{suffix} --average micro"
    write_matrices([[0, 1]] * 4, [[1, 0]] * 4)
    assert get_headline(cli, arguments) == 0
    write_matrices([[1, 0, -100], [0, 1, 0]], [[1, 1, 1], [1, 0, 1]])
    cli.assert_input_error(f"{arguments} --task multilabel", "invalid_label", "--ignore -100")
    assert get_headline(cli, f"{arguments} --task multilabel --ignore -100") == approx(1 / 3)


def test_interval_labels_are_not_read_as_pairs(cli):
    intervals = ["(0, 18)", "(18, 35)", "(35, 60)"]
    write_columns(cli, "a.csv", intervals, intervals[::-1])
    cli.assert_input_error("score a.csv", "ambiguous_input", "'(0, 18)'", "--task multiclass")
    assert get_headline(cli, "score a.csv --task multiclass") == approx(1 / 3)
    intervals = ["[0,18]", "(18,35]", "(35,Inf]"]
    write_columns(cli, "a.csv", intervals, intervals[::-1])
    assert get_headline(cli, "score a.csv") == approx(1 / 3)


def test_equal_length_lists_are_sets_only_without_repeats(cli):
    write_columns(cli, "a.jsonl", [["NOUN", "VERB"]], [["VERB", "NOUN"]])
    assert has_note(cli.get_json("score a.jsonl"), "--task multiclass")
    write_columns(cli, "a.jsonl", [["NOUN", "VERB", "NOUN"]], [["VERB", "NOUN", "VERB"]])
    assert cli.score_candidates("score a.jsonl") == [0, 1]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "task", "expected"),
    [
        ({"a": "np.sum(x)", "b": 1}, {"a": "np.mean(x)", "b": np.int64(1)}, "records", 1 / 2),
        ({"a": 1}, {}, "records", 0),
        ({"a": 1, "Bob's": float("nan")}, {"a": 1, "b": np.array([1, 2])}, "records", 1 / 2),
        (
            [[0, 1, "A"]],
            np.array([{"start": 0, "end": end, "label": "A"} for end in (1, 2)]),
            "spans",
            2 / 3,
        ),
    ],
    ids=["numpy_scalar", "empty_dict", "nan_and_array", "array_of_dicts"],
)
def test_csv_cells_are_parsed_from_python_repr(cli, y_true, y_pred, task, expected):
    write_columns(cli, "a.csv", [y_true] * 2, [y_pred] * 2)
    assert get_headline(cli, f"score a.csv --task {task}") == approx(expected)


def test_binary_one_hot_rows_are_not_read_as_sets(cli):
    y_true = [[0, 1], [1, 0], None]
    y_pred = [[0, 1], [0, 1], [1, 0]]
    write_columns(cli, "a.jsonl", y_true, y_pred)
    assert get_headline(cli, "score a.jsonl --missing drop") == approx(1 / 3)
    with raises_input_error("invalid_label", "indicator"):
        fm.count_sets(y_true[:2], y_pred[:2])
