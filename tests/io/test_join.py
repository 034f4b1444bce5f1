"""Joining a gold file with prediction files, by id or by position."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fmeasure as fm
from tests.io.helpers import INVALID_CELL_CODE, count_notes_with_number, has_note
from tests.oracles import generate_predictions


@pytest.fixture(params=[10, 2500])
def label_arrays(request, cli, rng):
    """Write gold.csv, and return the true labels and the predictions of two systems."""
    y_true, y_pred, y_pred_b = generate_predictions(rng, request.param, 3, systems=2)
    pd.DataFrame({"label": y_true}).to_csv("gold.csv", index_label="id")
    return y_true, y_pred, y_pred_b


def write_predictions(name, y_pred, ids):
    pd.DataFrame({"ID": ids, "label": y_pred}).to_csv(name, index=False)


def format_lines(values):
    return "".join(f"{value}\n" for value in values)


def test_join_by_id_ignores_row_order(cli, label_arrays):
    y_true, y_pred, y_pred_b = label_arrays
    order = np.arange(len(y_true))[::-1]
    write_predictions("a.csv", y_pred[order], order * 1.0)
    write_predictions("b.csv", y_pred_b, order[::-1])
    expected = fm.evaluate(y_true, y_pred).classes
    assert cli.get_json("score gold.csv a.csv --id id")["classes"] == expected
    assert cli.get_json("score gold.csv a.csv")["classes"] == expected
    [actual] = cli.get_json("compare gold.csv a.csv b.csv --id id")["pairs"]
    assert actual == fm.compare(y_true, {"a": y_pred, "b": y_pred_b}).to_dict()["pairs"][0]


def test_join_by_id_reports_unmatched_duplicate_and_missing_ids(cli, label_arrays):
    y_true, y_pred, _ = label_arrays
    row_count = len(y_true)
    arguments = "score gold.csv a.csv --id id"
    write_predictions("a.csv", y_pred, [*range(2, row_count), "x", "y"])
    cli.assert_input_error(
        arguments, "length_mismatch", " 2 ", "'0' and '1'", "'x' and 'y'", "--missing"
    )
    expected = fm.evaluate(y_true, [None, None, *y_pred[:-2]], missing="wrong").classes
    assert cli.get_json(f"{arguments} --missing wrong")["classes"] == expected
    actual = cli.get_json(f"{arguments} --missing drop")
    assert actual["n"] == row_count - 2
    # Each file's unmatched ids, the dropped rows, and the missing and the extra predictions.
    assert count_notes_with_number(actual, 2) == 5
    write_predictions("a.csv", y_pred, [7, *range(1, row_count)])
    cli.assert_input_error(f"{arguments} --missing drop", "duplicate_id", "'7'")
    write_predictions("a.csv", y_pred, [None, *range(1, row_count)])
    cli.assert_input_error(arguments, "missing_value", "line 2", "'ID'")


def test_join_by_position_requires_equal_lengths(cli, label_arrays):
    y_true, y_pred, _ = label_arrays
    row_count = len(y_true)
    cli.write_file("a.txt", format_lines(y_pred) + "\n")
    assert cli.get_json("score gold.csv a.txt")["classes"] == fm.evaluate(y_true, y_pred).classes
    cli.write_file("a.txt", "\n".join(map(str, y_pred[:-1])))
    cli.assert_input_error(
        "score gold.csv a.txt", "length_mismatch", f"{row_count:,} rows", f"{row_count - 1:,} rows"
    )
    assert cli.get_json("score gold.csv a.txt --missing wrong")["n"] == row_count


@pytest.mark.parametrize(
    "labels", [["New York", "Los Angeles"], ["Cause(e1,e2)", "Part(e2,e1)"], ["y", "n"]]
)
def test_text_file_has_one_label_per_line(cli, labels):
    cli.write_file("gold.txt", "\n".join(labels * 2) + "\n")
    cli.write_file("pred.txt", "\n".join(labels + labels[:1] * 2) + "\n")
    actual = cli.get_json("score gold.txt pred.txt")
    assert (actual["n"], actual["accuracy"]) == (4, 0.75)


def test_single_column_csv_header_is_ambiguous(cli):
    cli.write_file("a.csv", "species\ncat\ncat\n")
    cli.assert_input_error("score a.csv a.csv", "ambiguous_input", "--header", "--no-header")
    assert cli.get_json("score a.csv a.csv --header")["n"] == 2


@pytest.mark.parametrize("row_count", [30, 2500])
def test_multilabel_columns_join_by_name(cli, rng, row_count):
    y_true = pd.DataFrame(rng.random((row_count, 3)) < 0.4, columns=[*"abc"])
    y_score = (y_true * 0.3 + rng.random((row_count, 3)) * 0.7).round(3)
    y_true.assign(text=[f"post {i}" for i in range(row_count)]).to_csv("gold.csv", index=False)
    (y_score >= 0.5).astype(float)[[*"cab"]].to_csv("pred.csv")
    y_score.to_csv("score.csv")
    expected = fm.evaluate(y_true, y_score >= 0.5).to_dict()
    for arguments in ("pred.csv", "score.csv --threshold 0.5"):
        actual = cli.get_json(f"score gold.csv {arguments} --multilabel")
        assert (actual["classes"], actual["averages"]) == (
            expected["classes"],
            expected["averages"],
        )
        assert has_note(actual, "'text'", "gold.csv")
    assert cli.get_json("threshold gold.csv score.csv --multilabel")["threshold"] == approx(
        fm.best_threshold(y_true, y_score).threshold
    )
    y_true.assign(a=np.resize(["yes", "no", "unsure", "maybe", "?"], row_count)).to_csv("marks.csv")
    cli.assert_input_error(
        "score marks.csv marks.csv --multilabel", INVALID_CELL_CODE, "line 4", "'unsure'"
    )
    pd.read_csv("gold.csv")[::-1].to_csv("reversed.csv", index=False)
    assert cli.get_json("score gold.csv reversed.csv --multilabel")["accuracy"] == 1
    for name in ("score.csv", "pred.csv"):
        assert cli.get_json(f"score gold.csv {name}")["classes"] == expected["classes"]
    y_true.rename(columns={"c": "d"}).to_csv("pred.csv")
    cli.assert_input_error("score gold.csv pred.csv --multilabel", "label_conflict", "'c' and 'd'")


@pytest.mark.parametrize("row_count", [30, 9000])
def test_text_column_aligns_reordered_rows(cli, row_count):
    frame = pd.DataFrame(
        {"label": np.arange(row_count) % 3, "text": [f"It's {i}" for i in range(row_count)]}
    )
    frame.to_csv("gold.csv", index=False)
    frame[::-1].to_csv("reversed.csv", index=False)
    frame.assign(text=frame.text.str.lower()).to_csv("edited.csv", index=False)
    assert cli.get_json("score gold.csv reversed.csv")["accuracy"] == 1
    assert cli.get_json("score gold.csv edited.csv")["accuracy"] == 1


def test_high_cardinality_labels_are_not_alignment_column(cli):
    labels = [f"bird {i}" for i in range(30)]
    cli.write_file("gold.csv", "\n".join(["label", *labels, ""]))
    cli.write_file("pred.csv", "\n".join(["label", *labels[:15], *labels[:14:-1], ""]))
    assert cli.get_json("score gold.csv pred.csv")["accuracy"] == approx(16 / 30)


def test_merge_of_shards_equals_single_pass(cli):
    shards = ["1,1\n2,1\n", "2,2\nx,1\nx,x\n"]
    for i, shard in enumerate([*shards, "".join(shards)]):
        cli.write_file(f"{i}.csv", "truth,pred\n" + shard)
        expected = cli.get_json(f"score {i}.csv --save-counts {i}.json")
    assert cli.get_json("merge 0.json 1.json")["classes"] == expected["classes"]
    cli.assert_input_error("merge 0.json 0.json", "duplicate_id", "0.json")
    cli.assert_input_error("merge 0.csv", "invalid_saved_counts", "0.csv", "JSON")
    cli.write_file("3.csv", "truth,pred\nX,X\n")
    cli.get_stdout("score 3.csv --save-counts 3.json")
    cli.assert_input_error("merge 1.json 3.json", "label_conflict", "'X' and 'x'")


@pytest.mark.parametrize("empty_cell", ["", '""'], ids=["blank", "quoted"])
def test_single_column_empty_line_is_missing_value(cli, label_arrays, empty_cell):
    y_true, y_pred, _ = label_arrays
    cli.write_file("a.csv", format_lines(["pred", y_pred[0], empty_cell, *y_pred[2:]]))
    cli.assert_input_error(
        "score gold.csv a.csv", "missing_value", "a.csv, line 3", "--missing wrong"
    )
    expected = fm.evaluate(y_true, [y_pred[0], None, *y_pred[2:]], missing="wrong").classes
    assert cli.get_json("score gold.csv a.csv --missing wrong")["classes"] == expected
    cli.write_file("a.csv", format_lines(["pred", y_pred[0], "", *y_pred[3:]]))
    cli.assert_input_error(
        "score gold.csv a.csv --missing wrong", "length_mismatch", "a.csv, line 3"
    )


@pytest.mark.parametrize("header", ["", "sample_id,label\n"], ids=["no_header", "other_name"])
def test_reordered_ids_are_detected_with_any_header(cli, label_arrays, header):
    lines = [f"{i},{label}\n" for i, label in enumerate(label_arrays[1])]
    cli.write_file("a.csv", header + "".join(lines[::-1]))
    cli.assert_input_error("score gold.csv a.csv --pred 2", "misaligned_rows", "--id id=")


def test_compare_accepts_files_with_truth_column(cli, label_arrays):
    y_true, y_pred, y_pred_b = label_arrays
    pd.DataFrame({"label": y_true, "pred": y_pred}).to_csv("a.csv", index=False)
    pd.DataFrame({"label": y_true, "pred": y_pred_b}).to_csv("b.csv", index=False)
    cli.assert_input_error("compare a.csv b.csv", "ambiguous_input", "a.csv a.csv b.csv")
    expected = fm.compare(y_true, {"a": y_pred, "b": y_pred_b}).to_dict()["pairs"]
    assert cli.get_json("compare a.csv a.csv b.csv")["pairs"] == expected
    pd.DataFrame({"label": y_true[::-1], "pred": y_pred_b[::-1]}).to_csv("b.csv", index=False)
    cli.assert_input_error(
        "compare a.csv a.csv b.csv", "invalid_system", "b.csv, line", "'label'", "--id"
    )


@pytest.mark.parametrize(
    ("positive", "negative", "other"), [("spam", "ham", "ham"), (1, -1, -1), (2, 1, 0)]
)
def test_merge_accepts_thresholded_shards_with_different_classes(cli, positive, negative, other):
    options = f"--score score --positive {positive}"
    for i, label in enumerate([negative, positive, other]):
        cli.write_file(f"{i}.csv", f"truth,score\n{positive},0.9\n{positive},0.2\n{label},0.6\n")
        cli.get_stdout(f"score {i}.csv {options} --save-counts {i}.json")
    expected = cli.get_json(f"score *.csv {options}")
    actual = cli.get_json("merge *.json")
    assert actual["headline"] == expected["headline"]
    assert sorted(map(str, actual["classes"])) == sorted(map(str, expected["classes"]))
