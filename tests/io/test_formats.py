"""CoNLL, TREC, Weka and confusion matrices."""

import re

import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import matthews_corrcoef

from tests.io.helpers import get_headline
from tests.samples import CONLL, MATRIX, QRELS, RUN, WEKA_CSV, WEKA_REPORT, WEKA_TEXT


def get_outcomes(report):
    return {row["label"]: (row["tp"], row["fp"], row["fn"]) for row in report["classes"]}


def get_truth_axis(report):
    """Return "row" or "column": the orientation note names the axis of true labels first."""
    return re.search(r"row|column", report["notes"][0].lower())[0]


@pytest.mark.parametrize(
    "content",
    [CONLL, CONLL.replace(" ", "\t"), "\ufeff# doc 1\n" + CONLL.replace("\n", " \r\n")],
    ids=["spaces", "tabs", "bom_comment_crlf"],
)
def test_conll_scores_match_conlleval(cli, content):
    cli.write_file("a.txt", content)
    assert cli.get_stdout("score a.txt --input conll --format conlleval") == (
        "processed 6 tokens with 3 phrases; found: 3 phrases; correct: 2.\n"
        "accuracy:  66.67%; precision:  66.67%; recall:  66.67%; FB1:  66.67\n"
        "              LOC: precision: 100.00%; recall:  50.00%; FB1:  66.67  1\n"
        "              ORG: precision:   0.00%; recall:   0.00%; FB1:   0.00  1\n"
        "              PER: precision: 100.00%; recall: 100.00%; FB1: 100.00  1\n"
    )
    assert get_headline(cli, "score a.txt --input conll --repair discard") == 0.4
    cli.assert_input_error("score a.txt --input conll --truth 2", "invalid_span", "line", "'NNP'")
    comparison = cli.get_json("compare a.txt --input conll --truth 3 --pred 4 --pred 3")
    assert comparison["pairs"][0]["difference"] == approx(1 / 3)


@pytest.mark.parametrize(
    ("content", "code", "fragments"),
    [
        ("a O\nx O\n\nc O\n", "misaligned_rows", ["pred.txt, line 2", "'b'", "'x'"]),
        ("a O\nb O\n", "misaligned_rows", ["gold.txt", " 3", "pred.txt", " 2"]),
        ("a O\n\nb O\nc O\n", "misaligned_rows", ["gold.txt, line 2", "pred.txt, line 3"]),
        ("a O\nb\n\nc O\n", "malformed_file", ["pred.txt, line 2"]),
    ],
    ids=["token", "token_count", "sentence_boundary", "missing_tag"],
)
def test_conll_rejects_misaligned_files(cli, content, code, fragments):
    cli.write_file("gold.txt", "a B-X\nb O\n\nc O\n")
    cli.write_file("pred.txt", content)
    cli.assert_input_error("score gold.txt pred.txt --input conll", code, *fragments)


def test_trec_scores_per_query(cli):
    cli.write_file("qrels", QRELS)
    cli.write_file("run", RUN)
    cli.assert_input_error("score qrels run --input trec", "missing_value", "query 3", "--missing")
    actual = cli.get_json("score qrels run --input trec --missing wrong")
    assert [group["report"]["headline"]["value"] for group in actual["groups"]] == [0.4, 1, 0]
    assert actual["headline"]["value"] == approx(1.4 / 3)
    assert [fix["gain"] for fix in actual["fixes"]] == approx(
        [(2 / 3 - 0.4 + 1) / 3, (2 / 3 - 0.4) / 3]
    )
    assert "'7'" in actual["notes"][0]
    assert get_headline(cli, "score qrels run --input trec --missing drop") == 0.7
    cli.assert_input_error("score run qrels --input trec", "malformed_file", "run, line 1", "qrels")
    cli.write_file("run", RUN + RUN)
    cli.assert_input_error("score qrels run --input trec", "duplicate_id", "line 6", "'d1'")


def test_weka_report_round_trips(cli):
    cli.write_file("a.txt", WEKA_REPORT)
    expected = {"stays in": (7, 3, 2), "goes out": (2, 2, 3)}
    assert get_outcomes(cli.get_json("score a.txt --input weka")) == expected
    stdout = cli.get_stdout("score a.txt --input weka --format weka")
    cli.write_file("b.txt", stdout)
    mcc = matthews_corrcoef([0] * 9 + [1] * 5, [0] * 7 + [1] * 2 + [0] * 3 + [1] * 2)
    expected_cells = ["0.778", "0.600", "0.700", "0.778", "0.737", f"{mcc:.3f}"]
    assert stdout.splitlines()[3].split()[:6] == expected_cells
    assert get_outcomes(cli.get_json("score b.txt --input weka")) == expected
    for end in (-20, WEKA_REPORT.index("Correctly")):
        cli.write_file("a.txt", WEKA_REPORT[:end].rpartition("\n")[0])
        cli.assert_input_error("score a.txt --input weka", "truncated_file", "a.txt")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (WEKA_TEXT, {"1:long nam": (1, 1, 0), "2:long nam": (0, 0, 1), "3:no": (1, 0, 0)}),
        (',,\n"inst#","actual","predicted"\n"1", "1:a" ,"2:b"\n,,\n', {"a": (0, 0, 1)}),
        (WEKA_CSV, {"a, b": (1, 1, 0), "no": (0, 0, 1)}),
    ],
    ids=["plain_text", "padded_csv", "quoted_csv"],
)
def test_weka_predictions_are_parsed(cli, content, expected):
    cli.write_file("a.txt", content)
    assert get_outcomes(cli.get_json("score a.txt --input weka")) == expected


@pytest.mark.parametrize(
    "content",
    [
        MATRIX,
        "Table 2\ntruth" + MATRIX.replace(",", ";"),
        MATRIX[1:],
        MATRIX.partition("\n")[2],
        "cat,fish,hen\n4,1,1\n6,2,2\n3,0,6\n",
        "Counts,Predicted,,\n" + MATRIX,
        "4,1,1,6\n6,2,2,10\n3,0,6,9\n13,3,9,25\n",
        "4 1 1\n6 2 2\n3 0 6\n",
        "4,1,1,\n6,2,2,\n3,,6,\n",
        ",0,1,2\n0,4,1,1\n1,6,2,2\n2,3,0,6\n",
        "0,1,2\n4,1,1\n6,2,2\n3,0,6\n",
        ",Hen,cat,fish,Total\ncat,1,4,1,6\nfish,2,6,2,10\nhen,6,3,0,9\nTotal,9,13,3,25\n",
    ],
)
def test_matrix_layouts_give_same_counts(cli, content):
    cli.write_file("a.csv", content)
    actual = cli.get_json("score a.csv --input matrix")
    assert list(get_outcomes(actual).values()) == [(4, 9, 2), (2, 1, 8), (6, 3, 3)]
    assert get_truth_axis(actual) == "row"


@pytest.mark.parametrize(
    "content",
    [
        ",Actual,\n,a,b\na,4,1\nb,6,2\n",
        "Predicted\\Actual,a,b\na,4,1\nb,6,2\n",
        "      Reference\nPrediction a b\n  a 4 1\n  b 6 2\n",
        ",true a,true b\npred a,4,1\npred b,6,2\n",
    ],
)
def test_matrix_is_transposed_by_truth_column_heading(cli, content):
    cli.write_file("a.csv", content)
    actual = cli.get_json("score a.csv --input matrix")
    assert list(get_outcomes(actual).values()) == [(4, 1, 6), (2, 6, 1)]
    assert get_truth_axis(actual) == "column"


@pytest.mark.parametrize(
    ("content", "code", "fragments"),
    [
        (MATRIX.replace("6,2", "6,x"), "invalid_matrix", ["line 3", "'x'"]),
        ("1,2,3\n4,5,6\n", "invalid_matrix", ["square"]),
        (MATRIX.replace("\nhen", "\nfox"), "label_conflict", ["'fox'"]),
    ],
    ids=["non_numeric", "non_square", "label_mismatch"],
)
def test_matrix_rejects_invalid_content(cli, content, code, fragments):
    cli.write_file("a.csv", content)
    cli.assert_input_error("score a.csv --input matrix", code, *fragments)


def test_matrix_is_read_from_workbook(cli):
    pd.DataFrame([[4, 1], [6, 2]], [*"ab"], [*"ab"]).to_excel("a.xlsx", startrow=1, startcol=2)
    assert get_outcomes(cli.get_json("score a.xlsx --input matrix")) == {
        "a": (4, 6, 1),
        "b": (2, 1, 6),
    }


@pytest.mark.parametrize(
    ("content", "input_format"),
    [(CONLL, "conll"), (WEKA_REPORT, "weka"), (WEKA_CSV, "weka"), (MATRIX, "matrix")],
    ids=["conll", "weka_report", "weka_csv", "matrix"],
)
def test_unmistakable_format_needs_no_option(cli, content, input_format):
    cli.write_file("a.txt", content)
    actual = cli.get_json("score a.txt")
    assert actual["input"]["input"]["value"] == input_format
    assert actual["classes"] == cli.get_json(f"score a.txt --input {input_format}")["classes"]


def test_trec_format_is_inferred(cli):
    cli.write_file("qrels", QRELS)
    cli.write_file("run", RUN)
    assert cli.get_json("score qrels run --missing wrong")["input"]["input"]["value"] == "trec"


def test_unlabeled_matrix_is_ambiguous(cli):
    cli.write_file("a.txt", "50,3\n7,40\n")
    assert cli.score_candidates("score a.txt")[0] == approx(80 / 90)


def test_conll_rejects_weight_option(cli):
    cli.write_file("a.txt", CONLL)
    cli.assert_input_error(
        "score a.txt --input conll --weight 2", "inapplicable_option", "--weight"
    )


@pytest.mark.parametrize("header", ["INST#,ACTUAL,PREDICTED", "inst# , actual , predicted"])
def test_weka_header_ignores_case_and_spaces(cli, header):
    cli.write_file("out.csv", f"{header}\n1,1:a,1:a\n2,2:b,1:a\n")
    assert cli.get_json("score out.csv --input weka")["accuracy"] == 0.5
