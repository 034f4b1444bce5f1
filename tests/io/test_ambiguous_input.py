"""Files that parse under the default interpretation but mean something else."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.io.helpers import format_json_lines, get_headline


def test_confidence_with_named_classes_is_ambiguous(cli):
    cli.write_file("a.csv", "label,mood,score\n1,POS,0.99\n0,NEG,0.98\n0,NEG,0.91\n1,POS,0.87\n")
    cli.assert_input_error("score a.csv", "ambiguous_input", "'mood'", "--names", "--score score")
    assert get_headline(cli, "score a.csv --pred mood --names NEG,POS --positive POS") == 1
    cli.write_file("a.csv", "label,sex,score\n1,f,0.99\n0,m,0.2\n0,f,0.1\n1,m,0.87\n")
    assert get_headline(cli, "score a.csv") == 1


def test_scores_with_per_row_label_order_are_ambiguous(cli):
    orders = enumerate([["cat", "dog"], ["dog", "cat"]])
    records = ({"truth": i, "labels": labels, "scores": [0.9, 0.1]} for i, labels in orders)
    cli.write_file("a.jsonl", format_json_lines(records))
    cli.assert_input_error(
        "score a.jsonl --truth truth", "ambiguous_input", "--pred labels.0", "--pred scores"
    )
    assert get_headline(cli, "score a.jsonl --truth truth --pred labels.0 --names cat,dog") == 1


@pytest.mark.parametrize("totals_label", ["Grand Total", "Gesamtergebnis", "__all__"])
def test_matrix_drops_pivot_table_totals(cli, totals_label):
    cli.write_file(
        "a.csv", f"Row Labels,a,b,{totals_label}\na,55,5,60\nb,10,30,40\n{totals_label},65,35,100\n"
    )
    assert get_headline(cli, "score a.csv --input matrix --positive b") == approx(0.8)


def test_numeric_crosstab_is_detected_as_matrix(cli):
    cli.write_file("a.csv", "actual,0,1\n0,55,5\n1,10,30\n")
    assert get_headline(cli, "score a.csv") == approx(0.8)


@pytest.mark.parametrize(
    "content",
    [
        "    \npred  0  1\n   0 55 10\n   1  5 30\n",
        "        Direction\nglm.pred  0  1\n       0 55 10\n       1  5 30\n",
        "y_pred,0,1\n0,55,10\n1,5,30\n",
        "Predicted ->,0,1\n0,55,5\n1,10,30\n",
        "actual\\predicted,0,1\n0,55,5\n1,10,30\n",
    ],
)
def test_matrix_orientation_follows_prediction_heading(cli, content):
    cli.write_file("a.txt", content)
    assert cli.get_json("score a.txt --input matrix")["classes"][-1]["recall"] == 0.75


@pytest.mark.parametrize("column_name", ["len", "size", "0", "cnt", "count_star()"])
def test_aggregated_table_uses_frequency_column(cli, column_name):
    cli.write_file("a.csv", f"label,pred,{column_name}\n1,1,30\n1,0,10\n0,1,5\n0,0,55\n")
    if column_name in ("cnt", "count_star()"):
        assert get_headline(cli, "score a.csv") == approx(0.8)
    else:
        cli.assert_input_error("score a.csv", "ambiguous_input", f"--frequency {column_name}")
    assert get_headline(cli, f"score a.csv --frequency {column_name}") == approx(0.8)
    assert get_headline(cli, "score a.csv --frequency ''") == 0.5


def test_count_column_with_ids_is_not_frequency(cli):
    cli.write_file("a.csv", "image,label,pred,count\na,1,1,3\nb,1,0,10\nc,0,1,5\nd,0,0,5\n")
    assert get_headline(cli, "score a.csv") == 0.5


def test_labels_may_resemble_totals_or_missing_values(cli):
    cli.write_file("a.csv", "label,pred\ngood,good\npoor,good\npoor,poor\naverage,average\n")
    assert cli.get_json("score a.csv")["accuracy"] == 0.75
    cli.write_file("a.csv", "label,pred\n" + "good,good\n" * 30 + "average,average\n")
    cli.assert_input_error("score a.csv", "malformed_file", "'average'", "--labels")
    assert cli.get_json("score a.csv --labels good,average")["n"] == 31
    cli.write_file("a.csv", "label,pred\nTrue,True\nFalse,None\nNone,None\nFalse,False\n")
    assert cli.get_json("score a.csv --labels True,False,None")["accuracy"] == 0.75


def test_cluster_option_rejects_multiple_columns(cli):
    cli.write_file("a.csv", "store,week,label,pred\n1,1,1,1\n2,1,0,0\n")
    result = cli.run_command("score a.csv --cluster store --cluster week")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Invalid value for '--cluster'" in result.stderr  # Click's usage errors have no code


def test_duration_column_is_not_parsed_as_date(cli, rng):
    y_true = rng.integers(2, size=3000)
    durations = rng.integers(2 * 10**8, 5 * 10**9, 3000)
    y_pred = y_true ^ (durations > 4e9)
    frame = pd.DataFrame({"truth": y_true, "pred": y_pred, "response_time_ns": durations})
    frame.to_csv("a.csv", index=False)
    assert cli.get_json("slices a.csv")["slices"][0]["n"] == approx(600, abs=60)


def test_parquet_named_index_is_not_label_column(cli):
    def write_parquet(name, **columns):
        pd.DataFrame(columns).rename_axis("sample").to_parquet(f"{name}.parquet")

    write_parquet("gold", species=[0, 1, 1])
    write_parquet("model", species=[0, 1, 0])
    assert get_headline(cli, "score gold.parquet model.parquet") == approx(2 / 3)
    write_parquet("gold", a=[1, 0], b=[0, 1])
    write_parquet("model", a=[1, 0], b=[0, 0])
    assert get_headline(cli, "score gold.parquet model.parquet --multilabel") == 0.5
    write_parquet("part-0", truth=np.zeros(0, int), pred=np.zeros(0, int))
    write_parquet("part-1", truth=[0, 1, 1], pred=[0, 1, 0])
    assert get_headline(cli, "score part-*.parquet") == approx(2 / 3)


def test_records_csv_accepts_empty_dicts(cli):
    pd.DataFrame({"truth": [{"a": 1}] * 4, "pred": [{"a": 1}, {}] * 2}).to_csv("a.csv")
    assert get_headline(cli, "score a.csv --task records") == approx(2 / 3)
