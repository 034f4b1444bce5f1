"""A real-world variant of a table gives the clean file's result, or an error with the cause."""

import gzip
import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fmeasure as fm
from tests.io.helpers import INVALID_CELL_CODE, count_notes_with_number, get_headline, has_note
from tests.oracles import generate_predictions

HEADER = ["id", "truth", "pred", "weight"]


@pytest.fixture(params=[12, 2500], ids=["small", "large"])
def rows(request, rng):
    """Return rows of strings for `HEADER`, in sizes that take different code paths."""
    labels = np.array(["cat", "dog", "élan"])
    y_true, y_pred = labels[np.array(generate_predictions(rng, request.param, 3))].tolist()
    return [[str(i), y_true[i], y_pred[i], f"{1 + i % 4 / 4}"] for i in range(request.param)]


def format_csv(rows, delimiter=",", end="\n", format_cell=str, header=HEADER):
    return "".join(delimiter.join(map(format_cell, row)) + end for row in [header, *rows])


def insert_line(rows, line):
    """Return CSV text with `line` inserted at line number `len(rows)`."""
    return format_csv(rows[:-2]) + line + format_csv(rows[-1:], header=rows[-2])


def assert_matches_rows(cli, rows, arguments):
    """Assert that the command's counts match `rows`, and return its JSON report."""
    _, y_true, y_pred, weights = zip(*rows, strict=True)
    expected = fm.evaluate(y_true, y_pred, sample_weight=list(map(float, weights)))
    actual = cli.get_json(f"score {arguments} --weight weight")
    assert (actual["n"], actual["classes"]) == (len(rows), expected.classes)
    return actual


# name: function from rows to file content
VALID_VARIANTS = {
    "clean": format_csv,
    "semicolons_decimal_commas": lambda rows: format_csv(rows, ";").replace(".", ","),
    "quoted_decimal_commas": lambda rows: format_csv(
        rows, format_cell=lambda cell: f'"{cell.replace(".", ",")}"'
    ),
    "tabs": lambda rows: format_csv(rows, "\t"),
    "quoted_tabs": lambda rows: format_csv(rows, "\t", format_cell='"{}"'.format),
    "pipes": lambda rows: format_csv(rows, "|"),
    "spaces": lambda rows: format_csv(rows, "  "),
    "bom": lambda rows: "\ufeff" + format_csv(rows, format_cell='"{}"'.format),
    "crlf": lambda rows: format_csv(rows, end="\r\n"),
    "cr": lambda rows: format_csv(rows, end="\r"),
    "mixed_line_endings": lambda rows: (
        format_csv(rows[:-2]) + format_csv(rows[-1:], end="\r\n", header=rows[-2])
    ),
    "newline_in_header": lambda rows: format_csv(rows, header=['"row\nnumber"', *HEADER[1:]]),
    "newline_in_tsv_header": lambda rows: format_csv(rows, "\t", header=['"a\n\nb"', *HEADER[1:]]),
    "no_trailing_newline": lambda rows: format_csv(rows).rstrip(),
    "single_quotes": lambda rows: format_csv(rows, format_cell="'{}'".format),
    "padded_values": lambda rows: format_csv(rows, format_cell=" {}\xa0".format),
    "padded_quotes": lambda rows: format_csv(rows, format_cell='  "{}" '.format),
    "header_case": lambda rows: format_csv(rows, header=["ID", "Truth", "PRED", "Weight"]),
    "blank_lines": lambda rows: "\n" + format_csv(rows, end="\n\n"),
    "whitespace_line": lambda rows: insert_line(rows, "  \n"),
    "delimiter_only_lines": lambda rows: insert_line(rows, ",,,\n") + ",,,\n",
    "trailing_delimiter": lambda rows: format_csv(rows, end=",\n"),
    "trailing_delimiter_in_data": lambda rows: format_csv(rows, end=",\n").replace(",\n", "\n", 1),
    "mixed_nfc_nfd": lambda rows: format_csv(
        [
            [row_id, true, unicodedata.normalize("NFD", pred), weight]
            for row_id, true, pred, weight in rows
        ]
    ),
    "r_row_names": lambda rows: format_csv(rows, header=HEADER[1:]),
    "excel_sep_directive": lambda rows: "sep=;\n" + format_csv(rows, ";"),
    "newline_in_cell": lambda rows: format_csv(
        [[f'"a ""{i}"",\nb"', *cells] for i, *cells in rows]
    ),
    "escaped_quotes": lambda rows: format_csv(
        [[f'"a \\"{i}\\", b"', *cells] for i, *cells in rows]
    ),
    "unescaped_quotes_in_tsv": lambda rows: format_csv(
        [*rows[:-3], ['"a', *rows[-3][1:]], rows[-2], ['b"', *rows[-1][1:]]], "\t"
    ),
    "gzip": lambda rows: gzip.compress(format_csv(rows).encode()),
}
# name: (function from rows to file content, fragment of the note, with {row_count} as a field)
VARIANTS_WITH_NOTE = {
    "title": (lambda rows: "Results, March\n\n" + format_csv(rows), "Results"),
    "title_with_other_line_ending": (
        lambda rows: "Results\n\n" + format_csv(rows, end="\r\n"),
        "Results",
    ),
    "multiline_title": (lambda rows: '"Results\nof March"\n' + format_csv(rows), "Results"),
    "quote_in_title": (lambda rows: 'Results, 5" disks\n' + format_csv(rows), "Results"),
    "padded_titles": (lambda rows: "Results,,,\n2024,,,\n" + format_csv(rows), "Results"),
    "comment": (lambda rows: "# seed 1\n" + format_csv(rows), "seed"),
    "repeated_header": (lambda rows: insert_line(rows, format_csv([])), "line {row_count}"),
}
# name: (function from rows to file content, error code, fragment of the message)
INVALID_VARIANTS = {
    "second_header": (
        lambda rows: format_csv([["no.", "(class)", "(class)", "1"], *rows]),
        "malformed_file",
        "'(class)'",
    ),
    "totals": (
        lambda rows: format_csv([*rows, ["Total", "12", "9", "3"]]),
        "malformed_file",
        "'Total'",
    ),
    "totals_in_label_column": (
        lambda rows: format_csv([*rows, ["", "Total", "", "3"]]),
        "malformed_file",
        "'Total'",
    ),
    "label_case": (lambda rows: insert_line(rows, "x,Cat,cat,1\n"), "label_conflict", "--match"),
    "trailing_period": (
        lambda rows: insert_line(rows, "x,cat,cat.,1\n"),
        "label_conflict",
        "'cat.'",
    ),
    "cp1252": (lambda rows: format_csv(rows).encode("cp1252"), "invalid_encoding", "--encoding"),
    "utf16": (lambda rows: format_csv(rows).encode("utf-16"), "invalid_encoding", "--encoding"),
    "utf16_without_bom": (
        lambda rows: format_csv(rows).encode("utf-16-le"),
        "invalid_encoding",
        "--encoding",
    ),
    "truncated_row": (lambda rows: format_csv(rows) + "x,cat", "truncated_file", "a.csv"),
    "truncated_quote": (lambda rows: format_csv(rows) + 'x,cat,"do', "malformed_file", "quote"),
    "truncated_gzip": (
        lambda rows: gzip.compress(format_csv(rows).encode())[:-20],
        "truncated_file",
        "gzip",
    ),
    "extra_field": (
        lambda rows: insert_line(rows, "x,cat,cat,1,9\n"),
        "malformed_file",
        "5 fields",
    ),
    "negative_weight": (
        lambda rows: insert_line(rows, "x,cat,cat,-1\n"),
        INVALID_CELL_CODE,
        "'-1'",
    ),
    "thousands_separator": (
        lambda rows: insert_line(rows, 'x,cat,cat,"1,250"\n'),
        "malformed_file",
        "'1,250'",
    ),
    "header_only": (lambda rows: format_csv([]), "empty_input", "a.csv"),
    "empty": (lambda rows: "", "empty_input", "a.csv"),
}


@pytest.mark.parametrize("make_content", VALID_VARIANTS.values(), ids=VALID_VARIANTS)
def test_csv_variant_matches_clean_file(cli, rows, make_content):
    cli.write_file("a.csv", make_content(rows))
    assert_matches_rows(cli, rows, "a.csv")


@pytest.mark.parametrize(
    ("make_content", "fragment"), VARIANTS_WITH_NOTE.values(), ids=VARIANTS_WITH_NOTE
)
def test_csv_skipped_lines_add_note(cli, rows, make_content, fragment):
    cli.write_file("a.csv", make_content(rows))
    assert has_note(assert_matches_rows(cli, rows, "a.csv"), fragment.format(row_count=len(rows)))


@pytest.mark.parametrize(
    ("make_content", "code", "fragment"), INVALID_VARIANTS.values(), ids=INVALID_VARIANTS
)
def test_invalid_csv_reports_cause(cli, rows, make_content, code, fragment):
    cli.write_file("a.csv", make_content(rows))
    cli.assert_input_error("score a.csv --weight weight", code, fragment)


def test_truncated_last_label_is_rejected(cli):
    cli.write_file("a.csv", "truth,pred\ncat,cat\ndog,dog\ndog,do")
    cli.assert_input_error("score a.csv", "truncated_file", "'do'", "'dog'")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_encoding_option_decodes_file(cli, rows, encoding):
    cli.write_file("a.csv", format_csv(rows).encode(encoding))
    assert_matches_rows(cli, rows, f"a.csv --encoding {encoding}")


@pytest.mark.parametrize(
    ("name", "write_frame"),
    [
        ("a.parquet", pd.DataFrame.to_parquet),
        ("a.xlsx", lambda frame, path: frame.to_excel(path, startrow=2, startcol=1)),
        ("a.json", lambda frame, path: frame.to_json(path, orient="records", indent=1)),
        ("a.jsonl.gz", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("it's [a] *.csv", pd.DataFrame.to_csv),
    ],
)
def test_format_is_detected_for_any_filename_and_stdin(cli, rows, name, write_frame):
    write_frame(pd.DataFrame(rows, columns=HEADER).astype({"weight": float}), name)
    expected = assert_matches_rows(cli, rows, f'"{name}"')
    assert cli.get_json("score - --weight weight", input=Path(name).read_bytes()) == expected
    Path(name).rename(name.upper())
    assert_matches_rows(cli, rows, f'"{name.upper()}"')
    if not name.endswith("csv"):
        cli.write_file(name, Path(name.upper()).read_bytes()[:-9])
        cli.assert_input_error(f"score {name}", "truncated_file", name)


def test_json_nan_is_missing_value(cli):
    cli.write_file("a.jsonl", '{"truth": "a", "pred": "a"}\n{"truth": "b", "pred": NaN}\n')
    cli.assert_input_error("score a.jsonl", "missing_value", "line 2", "--missing wrong")


def test_workbook_cover_sheet_is_skipped(cli):
    with pd.ExcelWriter("a.xlsx") as workbook:
        pd.DataFrame({"Results": ["of run 7"]}).to_excel(workbook, sheet_name="about", index=False)
        pd.DataFrame({"truth": [1, 1], "pred": [1, 0]}).to_excel(workbook, sheet_name="rows")
    assert has_note(cli.get_json("score a.xlsx"), "'rows'", "--sheet")


def test_shards_are_concatenated_by_column_name(cli, rows):
    cli.write_file("part-1.csv", format_csv(rows[:5]))
    cli.write_file(
        "part-2.csv", format_csv([row[::-1] for row in rows[5:]], ";", header=HEADER[::-1])
    )
    cli.write_file("part-3.csv", format_csv([]))
    assert_matches_rows(cli, rows, "part-*.csv")
    assert_matches_rows(cli, rows, ".")
    cli.write_file("part-3.csv", format_csv(rows[:5]))
    cli.assert_input_error("score part-1.csv part-3.csv", "ambiguous_input", "'part-*.csv'")
    cli.write_file("part-3.csv", "truth,other\ncat,cat\n")
    cli.assert_input_error(
        "score part-*.csv", "malformed_file", "part-3.csv", "'other'", "part-1.csv"
    )


def test_duplicate_shard_is_rejected(cli):
    for name, last_label in (("1", "0"), ("2", "1"), ("2 (1)", "1")):
        cli.write_file(f"part-{name}.csv", "truth,pred\n" + "1,1\n" * 2000 + f"0,{last_label}\n")
    cli.assert_input_error("score part-*.csv", "duplicate_id", "part-2.csv", "part-2 (1).csv")
    assert has_note(cli.get_json("score part-*.csv --id ''"), "part-2.csv", "part-2 (1).csv")
    assert not has_note(cli.get_json("score part-?.csv"), "part-2.csv")
    for name in "ab":
        cli.get_stdout(f"score part-1.csv --save-counts {name}.json")
    assert has_note(cli.get_json("merge a.json b.json"), "a.json", "b.json")


@pytest.mark.parametrize("repeats", [1, 30_000])
def test_label_types_are_unified_across_blocks(cli, repeats):
    cli.write_file("a.csv", "y_true,y_pred\n" + "1,1\n0,0\n" * repeats + "1.0,TRUE\nfalse,1e0\n")
    classes = cli.get_json("score a.csv")["classes"]
    actual = [(row["label"], row["tp"], row["fp"]) for row in classes]
    assert actual == [(0, repeats, 0), (1, repeats + 1, 1)]
    records = [{"gold": 1, "pred": 1}] * repeats + [{"gold": "x", "pred": "1"}]
    cli.write_file("a.jsonl", "\n".join(map(json.dumps, records)))
    assert [row["label"] for row in cli.get_json("score a.jsonl")["classes"]] == ["1", "x"]


def test_na_is_label_only_in_string_column(cli):
    cli.write_file("a.csv", "truth,pred\nNA,None\nEU,EU\n")
    assert [row["label"] for row in cli.get_json("score a.csv")["classes"]] == ["EU", "NA"]
    cli.write_file("a.csv", "truth,pred\n1,1\n\n0,NA\n")
    cli.assert_input_error(
        "score a.csv", "missing_value", "a.csv, line 4", "'NA'", "--missing wrong"
    )


def test_missing_prediction_reports_line(cli, rows):
    cli.write_file("a.csv", insert_line(rows, "x,cat,,1\n"))
    cli.assert_input_error("score a.csv", "missing_value", f"line {len(rows)}:", "(1 ")
    assert cli.get_json("score a.csv --missing wrong")["n"] == len(rows) + 1
    actual = cli.get_json("score a.csv --missing drop")
    assert actual["n"] == len(rows)
    assert count_notes_with_number(actual, 1) == 2  # the dropped row, and its missing prediction


def test_match_option_controls_label_normalization(cli):
    cli.write_file("a.csv", "truth,pred\ncat,Cat.\ndog,ｄｏｇ\n")
    assert get_headline(cli, "score a.csv --match loose --positive CAT") == 1
    assert get_headline(cli, "score a.csv --match exact") == 0


@pytest.mark.parametrize(
    "content",
    [
        "1,1\n0,1\n0,0\n",
        "a,a\nb,a\nb,b\n",
        "x,a\nb,a\nb,b\n",
        "true,true\nfalse,true\ntrue,false\n",
    ],
)
def test_headerless_csv_is_detected(cli, content):
    cli.write_file("a.csv", content)
    assert (
        cli.get_json("score a.csv")["n"]
        == cli.get_json("score a.csv --no-header --truth 1 --pred 2")["n"]
        == 3
    )


def test_columns_are_selected_by_name_or_position(cli):
    cli.write_file("a.csv", 'Gold Label,"it\'s ""[b]""",model\na,a,b\nb,b,b\n')
    cli.assert_input_error("score a.csv", "ambiguous_input", "--pred", "'Gold Label'", "'model'")
    cli.assert_input_error("score a.csv --pred nope", "unknown_column", "nope", "'model'")
    cli.assert_input_error("score a.csv --truth 1 --pred 1", "conflicting_options", "'Gold Label'")
    actual = cli.get_json("score a.csv --pred 2")
    assert re.search(r"'Gold Label'.*\[b\]", actual["notes"][0])  # the true labels come first
    assert actual["classes"] == cli.get_json("""score a.csv --pred "it's \\"[b]\\"" """)["classes"]
    cli.write_file("a.csv", "label,gold,pred\na,a,a\nb,a,b\n")
    cli.assert_input_error("score a.csv", "ambiguous_input", "--truth label", "--truth gold")


def test_ids_and_scores_are_not_labels(cli):
    cli.write_file("a.csv", "id,truth,p\n" + "".join(f"{i},{i % 2},0.{i}1\n" for i in range(99)))
    cli.write_file("b.csv", "truth,pred\n" + "".join(f"{i % 2},{i}\n" for i in range(99)))
    cli.assert_input_error("score b.csv", "ambiguous_input", "'pred'", "nearly every row")
    cli.assert_input_error("score a.csv --pred p", "invalid_label", "--score")
    cli.write_file("a.csv", "truth,pred\n1,0.9\n0,0.2\n")
    assert cli.get_json("score a.csv")["input"]["threshold"]["value"] == 0.5
    cli.write_file("a.csv", "truth,pred\ncat,1\ndog,0\n")
    cli.assert_input_error("score a.csv", "label_conflict", "'cat'", "'1'", "--names")


def test_score_column_is_validated_and_thresholded(cli):
    cli.write_file("a.csv", "truth;score\nyes;0,5\nno;0,7\nyes;0,2\nno;0,1\n")
    cli.assert_input_error("score a.csv --score score", "missing_option", "--positive")
    assert get_headline(cli, "score a.csv --score score --positive yes") == 0.5
    assert get_headline(cli, "score a.csv --threshold 0.2 --positive yes") == 0.8
    assert cli.get_json("threshold a.csv --positive yes")["threshold"] == 0.15
    cli.write_file("a.csv", "truth,score\n1,2.5\n0,-1\n")
    cli.assert_input_error(
        "score a.csv --score score", INVALID_CELL_CODE, "line 2", "'2.5'", "--threshold 0"
    )
    assert get_headline(cli, "score a.csv --threshold -1e-3") == 1
    for command in ("score", "threshold"):
        cli.write_file("a.csv", "truth,score\n1,0.9\n0,n/a\n0,0.1\n")
        cli.assert_input_error(f"{command} a.csv --score score", "missing_value", "line 3", "'n/a'")
        assert cli.get_json(f"{command} a.csv --score score --missing drop")["n"] == 2
        cli.write_file("a.csv", "truth,score\n1,0.9\n0,high\n")
        cli.assert_input_error(
            f"{command} a.csv --score score --missing drop", "malformed_file", "line 3", "'high'"
        )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_printed_threshold_reproduces_f_score(cli, rng, suffix):
    frame = pd.DataFrame(
        {"truth": rng.random(300) < 0.4, "score": rng.random(300, "f4"), "w": rng.random(300)}
    )
    getattr(frame, f"to_{suffix}")(f"a.{suffix}")
    best = cli.get_json(f"threshold a.{suffix} --weight w --curve curve.csv")
    stdout = cli.get_stdout(f"threshold a.{suffix} --weight w")
    threshold = re.search(r">= (\d+\.\d+)", stdout)[1]
    assert get_headline(cli, f"score a.{suffix} --weight w --threshold {threshold}") == approx(
        best["f"]
    )
    assert pd.read_csv("curve.csv").f.max() == approx(best["f"])


def test_by_cluster_and_ignore_options_combine(cli, rng):
    y_true, y_pred = generate_predictions(rng, 120, 3)
    site = np.arange(120) % 12
    patient = np.arange(120) // 4
    padded = np.where(y_true, y_true.astype(str), "PAD")
    pd.DataFrame({"truth": padded, "pred": y_pred, "site": site, "patient": patient}).to_csv(
        "a.csv"
    )
    actual = cli.get_json("score a.csv --by site --cluster patient --ignore PAD")
    assert [group["key"]["site"] for group in actual["groups"]] == list(range(12))
    for report, mask in [(actual, site >= 0), (actual["groups"][10]["report"], site == 10)]:
        expected = fm.evaluate(
            y_true[mask], y_pred[mask], cluster=patient[mask], ignore=0, average="macro"
        )
        assert report["headline"]["interval"] == approx(expected.interval)
    cli.assert_input_error("score a.csv --ignore pad", "unknown_label", "'PAD'")


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_list_cells_are_read_as_sets(cli, suffix):
    frame = pd.DataFrame({"truth": [["a", "b"], ["c"], []], "pred": [["a"], ["c", "d"], []]})
    frame.to_parquet("a.parquet")
    frame.to_json("a.jsonl", orient="records", lines=True)
    assert cli.get_json(f"score a.{suffix}")["averages"]["micro"]["f"] == approx(2 / 3)


def test_columnar_json_is_read_as_rows(cli):
    cli.write_file("a.json", '{"truth": ["a", "b"], "pred": ["b", "a"]}')
    assert cli.get_json("score a.json")["n"] == 2


@pytest.mark.parametrize(("first", "second"), [("1.1", "1.10"), ("01", "1")])
def test_numerically_equal_labels_require_match_option(cli, first, second):
    cli.write_file("a.csv", f"truth,pred\n{first},{second}\n{second},{first}\n2,2\n")
    cli.assert_input_error("score a.csv", "label_conflict", repr(first), repr(second), "--match")
    assert get_headline(cli, "score a.csv --match exact") == 1 / 3
    assert get_headline(cli, "score a.csv --match loose") == 1


def test_stringified_lists_are_read_as_sets(cli):
    pd.DataFrame({"truth": [[1, 2], [3]], "pred": [[2, 1], [3]]}).to_csv("a.csv", index=False)
    actual = cli.get_json("score a.csv")
    assert (actual["task"], actual["headline"]["value"]) == ("multilabel", 1)


def test_partitioned_parquet_directory_is_read(cli, rows):
    pd.DataFrame(rows, columns=HEADER).assign(part=lambda frame: frame.index % 2).to_parquet(
        "out", partition_cols=["part"]
    )
    assert_matches_rows(cli, rows, "out")
