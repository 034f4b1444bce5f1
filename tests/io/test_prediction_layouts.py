"""Prediction layouts that common tools write, and the option hints in error messages."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from pytest import approx

import fmeasure as fm
from tests.io.helpers import INVALID_CELL_CODE, format_json_lines, get_headline, has_note


def format_records_twice(*records):
    """Return JSON Lines with the records repeated, so that one record is not a JSON document."""
    return format_json_lines(records * 2)


GOLD_CSV = "id,truth\n1,a\n2,b\n3,b\n"
SENTENCES = [f"the red fox number {i} ran" for i in range(12)]
# name: (first file, second file or None, options). Each has an F1 of 2/3.
LAYOUTS = {
    "nested": (
        format_records_twice(
            *({"doc": {"y": true}, "out": [{"y": pred}]} for true, pred in ("aa", "bb", "ba"))
        ),
        None,
        "--truth doc.y --pred out.0.y",
    ),
    "single-item lists": (
        format_records_twice(
            *({"truth": true, "pred": [pred]} for true, pred in ("aa", "bb", "ba"))
        ),
        None,
        "",
    ),
    "keyed by id": (GOLD_CSV, '{"3": "a", "1": "a", "2": "b"}', ""),
    "fastText": (
        "__label__a x\n__label__b y\n__label__b z\n",
        "__label__a\n__label__b\n__label__a\n",
        "",
    ),
    "class scores": ("truth,prob_b,prob_a\na,.1,.9\nb,.8,.2\nb,.3,.7\n", None, ""),
    "one score": ("truth,score\n1,.9\n1,.2\n0,.1\n", None, ""),
    "frequency column": ("truth,pred,n\n1,1,10\n1,0,10\n0,0,7\n", None, ""),
    "weighted": ("truth,pred,sample_weight\n1,1,2.5\n1,0,2\n0,1,.5\n", None, ""),
    "lists as text": ("truth,pred\n\"['a', 'b']\",['a']\n", None, "--average micro"),
    "delimited labels": ("truth,pred\na;b,a\n", None, "--split ';' --average micro"),
    "tag lists": (format_records_twice({"truth": ["B-X", "B-Y"], "pred": ["B-X", "O"]}), None, ""),
    "triples": (
        format_records_twice({"truth": [[0, 2, "X"], [3, 5, "Y"]], "pred": [[0, 2, "X"]]}),
        None,
        "",
    ),
    "objects": (
        format_records_twice(
            {
                "truth": [[0, 2, "X"], [3, 5, "Y"]],
                "pred": [{"entity_group": "X", "start": 0, "end": 2}],
            }
        ),
        None,
        "",
    ),
    "one tag per row": (
        "sentence,label,pred\n1,B-X,B-X\n1,I-X,I-X\n2,I-X,O\n",
        None,
        "--task spans",
    ),
    "logits as text": ('label,logits\n1,"[0.1, 2]"\n1,"[3, -1.5]"\n0,"[1.5, 0]"\n', None, ""),
    "scores by class": (
        format_records_twice(
            *(
                {"label": label, "probs": {"b": score, "a": 0.5}}
                for label, score in zip("abb", (0, 0.9, 0.1), strict=True)
            )
        ),
        None,
        "",
    ),
    "swapped fields": (
        format_records_twice({"a": 1, "b": 2, "c": 5}, {"a": 1, "b": 2, "c": 6}),
        format_records_twice({"a": 1, "b": 2, "c": 6}, {"a": 1, "b": 2, "c": 5}),
        "--task records",
    ),
    "printed NumPy matrix": ("Confusion matrix:\n[[7 0]\n [5 5]]\ndone\n", None, "--input matrix"),
    "answers": ("red fox\n", "fox\n", "--task squad"),
    "records": (
        format_records_twice({"a": 1, "b": 2}),
        format_records_twice({"a": 1}),
        "--task records",
    ),
}


@pytest.mark.parametrize(("first_file", "second_file", "options"), LAYOUTS.values(), ids=LAYOUTS)
def test_layout_gives_expected_score(cli, first_file, second_file, options):
    cli.write_file("first", first_file)
    cli.write_file("second", second_file or "")
    filenames = "first second" if second_file else "first"
    assert get_headline(cli, f"score {filenames} {options}") == approx(2 / 3)


def test_invalid_cell_in_score_column_is_reported(cli):
    cli.write_file("a.csv", "truth,p_a,p_b,p_c\na,.4,.1,.5\nb,.1,.9,low\na,.8,.1,.1\n")
    cli.assert_input_error("score a.csv", "malformed_file", "line 3", "'low'")


def test_misleading_columns_are_rejected(cli):
    cli.write_file("g.csv", GOLD_CSV)
    cli.write_file("p.csv", "id,truth,mine\n1,a,a\n2,b,b\n3,b,a\n")
    cli.assert_input_error(
        "score g.csv p.csv --id id", "ambiguous_input", "--pred truth", "--pred mine"
    )
    cli.write_file("s.csv", "truth,prob_ok\nok,.9\nfraud,.2\n")
    assert get_headline(cli, "score s.csv --score prob_ok --positive fraud") == 1
    for name, end in (("g.csv", 4), ("p.csv", 5)):
        cli.write_file(name, f"start,end,label\n0,{end},ORG\n7,9,PER\n")
    cli.assert_input_error("score g.csv p.csv", "misaligned_rows", "'end'")


def test_token_level_tags_add_spans_note(cli):
    cli.write_file("a.csv", "truth,pred\nB-X,B-X\nO,B-X\n")
    assert has_note(cli.get_json("score a.csv"), "--task spans")


def test_numpy_files_are_never_unpickled(cli):
    np.save("t.npy", [0, 1, 1])
    np.save("p.npy", [[2.0, 1], [0, 3], [5, 1]])
    np.savez("masks.npz", truth=[[[1, 1], [0, 0]]], pred=[[[1, 0], [0, 0]]])
    assert get_headline(cli, "score t.npy p.npy") == approx(2 / 3)
    assert get_headline(cli, "score masks.npz --task masks") == approx(2 / 3)
    np.save("p.npy", np.array([0, 1, {}], object))
    cli.assert_input_error("score t.npy p.npy", "invalid_type", "p.npy")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("truth,pred\na;b,b;a\na,a\nb,b\n", 1),
        ("truth,pred\nCat,cat\ndog,dog\n", 1),
        ("truth,pred\n1,1\n1,\n0,0\n", 2 / 3),
        ("truth,pred\n" + "".join(f"{text},{text[4:]}\n" for text in SENTENCES), 1),
        ("truth,score\n1,2.5\n0,-1\n", 1),
        ("truth,sentiment,score\n1,1,.9\n0,0,.8\n", 1),
        (
            format_records_twice(
                *(
                    {"truth": ranking[0], "ranked": [*ranking], "scores": [0.7, 0.3]}
                    for ranking in ("ab", "ba")
                )
            ),
            1,
        ),
        (format_records_twice({"truth": ["N", "V", "N"], "pred": ["N", "V", "N"]}), 1),
        (format_records_twice({"truth": {"a": 1}, "pred": {"a": 1}}), 1),
    ],
    ids=[
        "delimited_labels",
        "case_conflict",
        "missing_value",
        "free_text",
        "logits",
        "confidence",
        "ranking",
        "token_labels",
        "records",
    ],
)
def test_first_candidate_resolves_error(cli, content, expected):
    cli.write_file("a", content)
    assert cli.score_candidates("score a")[0] == approx(expected)


@pytest.mark.parametrize("labels", ["ab", "01"])
def test_truth_copy_is_detected_in_large_reordered_file(cli, labels):
    def write_table(name, header, rows):
        cli.write_file(name, header + "".join(",".join(map(str, row)) + "\n" for row in rows))

    rows = [(i, labels[i % 2 if i < 2500 else 0], labels[i % 2]) for i in range(3000)]
    write_table("g.csv", "id,label\n", [row[:2] for row in rows])
    write_table("p.csv", "id,label,mine\n", rows[::-1])
    cli.assert_input_error("score g.csv p.csv --id id", "ambiguous_input", "--pred mine")
    write_table("p.csv", "id,label,hint\n", [(i, pred, true) for i, true, pred in rows[::-1]])
    write_table("g.csv", "id,label\n", [(i, labels[i % 3 % 2]) for i in range(3000)])
    assert cli.get_json("score g.csv p.csv --id id")["n"] == 3000


def test_low_confidence_with_label_column_is_ambiguous(cli):
    cli.write_file("a.csv", "truth,model,score\n1,1,.9\n0,0,.8\n1,1,.3\n0,0,.4\n")
    cli.assert_input_error("score a.csv", "ambiguous_input", "--pred model", "--score score")
    cli.write_file("a.csv", "truth,smoker,score\n1,1,.9\n0,1,.2\n1,0,.7\n0,0,.4\n")
    assert get_headline(cli, "score a.csv") == 1


def test_blank_text_line_is_empty_answer(cli):
    cli.write_file("g.txt", "red fox\nblue sky\nold oak\n")
    cli.write_file("p.txt", "red fox\n\nold oak\n")
    assert get_headline(cli, "score g.txt p.txt --task rouge1") == approx(2 / 3)


def test_records_are_parsed_from_python_repr(cli):
    cli.write_file("a.csv", "truth,pred\n\"{'a': 1, 'b': True}\",\"{'a': 1, 'b': None}\"\n")
    assert get_headline(cli, "score a.csv --task records") == approx(2 / 3)


SUNDAY_TIMESTAMP = 1_772_407_800  # 2026-03-01 at 23:30 UTC


@pytest.mark.parametrize(
    "times",
    [
        *(
            [SUNDAY_TIMESTAMP * unit, (SUNDAY_TIMESTAMP + 3600) * unit]
            for unit in (1, 1.0, 1000, 10**9)
        ),
        ["2026-03-01T23:30:00-05:00", "2026/03/02 0:30"],
        [20260301, 20260302],
        [2026030123, 2026030200],
        [202603012330, 202603020030],
    ],
)
def test_group_by_week_parses_time_formats(cli, times):
    cli.write_file(
        "a", format_records_twice(*({"truth": 1, "pred": 1, "at": time} for time in times))
    )
    groups = cli.get_json("score a --by at:week")["groups"]
    assert [group["key"]["at"] for group in groups] == ["2026-W09", "2026-W10"]
    cli.write_file(
        "a", format_records_twice(*({"truth": 1, "pred": 1, "at": time} for time in (*times, 7)))
    )
    cli.assert_input_error("score a --by at:week", INVALID_CELL_CODE, "line 3", "'at'", "'7'")


def test_group_by_day_uses_parquet_time_zone(cli):
    timestamps = pa.array([SUNDAY_TIMESTAMP], pa.timestamp("s", "+09:00"))
    parquet.write_table(pa.table({"truth": [1], "pred": [1], "at": timestamps}), "a.parquet")
    assert cli.get_json("score a.parquet --by at:day")["groups"][0]["key"] == {"at": "2026-03-02"}


def test_file_cluster_ids_match_in_memory_ids(cli):
    cli.write_file("a.csv", "truth,pred,user\n1,1,7\n0,1,8\n")
    cli.get_stdout("score a.csv --cluster user --save-counts a.json")
    actual = fm.Counts.from_json(Path("a.json").read_text())
    assert actual == fm.count([1, 0], [1, 1], cluster=[7, 8])


def test_image_and_multi_run_errors_include_hints(cli):
    cli.write_file("a.png", b"\x89PNG\r\n")
    cli.assert_input_error("score a.png a.png --task masks", "unsupported_format", "numpy.save")
    for name in ("g.csv", "a1.csv", "a2.csv", "b1.csv", "b2.csv"):
        cli.write_file(name, GOLD_CSV)
    cli.assert_input_error("compare g.csv 'a?.csv' 'b?.csv' --id id", "invalid_system", "--runs")


@pytest.mark.parametrize("options", ["--split ';'", "--task squad"])
def test_truth_copy_is_detected_in_set_and_text_tasks(cli, options):
    cli.write_file("g.csv", "id,label\n1,a;b\n2,b\n3,a\n")
    cli.write_file("p.csv", "id,label,mine\n1,a;b,a\n2,b,a\n3,a,b\n")
    cli.assert_input_error(f"score g.csv p.csv --id id {options}", "ambiguous_input", "--pred mine")


def test_pandas_index_is_usable_as_id(cli):
    gold = pd.DataFrame({"label": list("aabc")}, pd.RangeIndex(1, 5, name="id"))
    gold.to_csv("g.csv")
    gold[::-1].to_parquet("p.parquet")
    gold.to_json("g.json")
    gold[::-1].to_json("p.json")
    assert get_headline(cli, "score g.csv p.parquet") == 1
    assert cli.score_candidates("score g.json p.json")[0] == 1


def test_score_column_name_gives_positive_class(cli):
    cli.write_file("a.csv", "label,prob_spam\nspam,.9\nham,.2\n")
    headline = cli.get_json("score a.csv")["headline"]
    assert (headline["name"], headline["value"]) == ("F1 of class spam", 1)


def test_short_row_is_missing_value(cli):
    cli.write_file("a.csv", "truth,pred\nred fox,fox\nblue sky,\n```\n")
    cli.assert_input_error("score a.csv --task squad", "missing_value", "line 4")
