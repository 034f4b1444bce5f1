"""Corrupted input gives a valid result or an input error, and never a traceback."""

import json
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fmeasure as fm
from tests import samples

SAVED_COUNTS = [
    path.read_text() for path in sorted((Path(__file__).parent / "fixtures").glob("*.json"))
]
TABLE = 'id,truth,pred,w\n1,a,a,1\n2,"b",a,2\n3,b,b,0.5\n'
SPECIAL_TOKENS = [
    "",
    "\n",
    " ",
    ",",
    "\t",
    '"',
    "'",
    "?",
    "-1",
    "0",
    "9" * 30,
    "1e999",
    "nan",
    "²",
    "\\",
    "|",
    ":",
    "B-",
    "\0",
    "===",
    "[]",
    "null",
]


@st.composite
def corrupt_text(draw, text):
    """Draw a copy of `text` with one to four token ranges replaced."""
    tokens = re.findall(r"\w+|\W", text)
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(tokens)))
        length = draw(st.sampled_from([0, 1, 1, 2, 9, 999]))
        replacement = draw(st.sampled_from(SPECIAL_TOKENS + tokens) | st.text(max_size=2))
        tokens[start : start + length] = [replacement]
    return "".join(tokens)


def assert_headline_in_range(report):
    value = report["headline"]["value"]
    interval = report["headline"]["interval"]
    assert value is None or 0 <= value <= 1
    assert interval is None or 0 <= interval[0] <= value <= interval[1] <= 1


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        ('{"truth": ["B-X", "O"], "pred": ["B-X", "B-X"]}\n' * 2, "score a"),
        ('{"truth": [[0, 2, "X"]], "pred": [{"start": 0, "end": 2, "label": "X"}]}\n', "score a"),
        ('{"truth": {"a": [1, {"b": 2}]}, "pred": "{}"}\n', "score a --task records"),
        (
            '[{"truth": ["a b", "c"], "pred": "a"}, {"truth": [], "pred": ""}]',
            "score a --task squad",
        ),
        ('{"truth": [0, 1], "pred": [[0.2, 0.8], [0.1, 0.9]]}', "score a"),
        ("truth,pred,n\n\"['a', 'b']\",['a'],2\n[],['b'],3\n", "score a"),
        ("truth,p_a,p_b,at\na,0.9,0.1,2026-01-02\nb,0.6,0.4,2026-02-03\n", "score a --by at:week"),
        ("__label__a __label__b one\n__label__a two\n", "score a a"),
        ("Confusion matrix\n[[7 0]\n [5 5]]\n", "score a --input matrix"),
        (
            "          Reference\nPrediction no yes\n       no  7   1\n       yes 2   5\n",
            "score a --input matrix",
        ),
        (samples.CONLL, "score a --input conll"),
        (samples.QRELS, "score a run --input trec --missing wrong"),
        (samples.RUN, "score qrels a --input trec --missing drop"),
        (samples.WEKA_REPORT, "score a --input weka"),
        (samples.WEKA_TEXT, "score a --input weka"),
        (samples.WEKA_CSV, "score a --input weka --missing wrong"),
        (samples.MATRIX, "score a --input matrix"),
        (TABLE, "score a --weight w"),
        *((text, "merge a") for text in SAVED_COUNTS),
    ],
    ids=lambda value: value[:28],
)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data())
def test_corrupted_file_gives_result_or_input_error(cli, content, arguments, data):
    cli.write_file("a", data.draw(corrupt_text(content)))
    cli.write_file("run", samples.RUN)
    cli.write_file("qrels", samples.QRELS)
    result = cli.run_command(f"{arguments} --format json")
    if result.exit_code:
        assert (result.exit_code, result.stderr[:7]) == (2, "error: ")
    else:
        assert_headline_in_range(json.loads(result.stdout))


@pytest.mark.parametrize(
    ("content", "options", "code"),
    [
        ("x\n[[7 0]\n [\n]]\n", "--input matrix", "invalid_matrix"),
        ("truth,pred\na,\"[(1, 2, 'B')]\"\n", "", "invalid_type"),
        ('{"truth": {}, "pred": ["a"]}\n{"truth": ["a"], "pred": ["a"]}\n', "", "invalid_type"),
        ('{"truth": [0, 1, 1], "pred": [null]}\n' * 2, "--threshold 0.5", "invalid_type"),
    ],
    ids=["empty_matrix_row", "tuple_in_list", "object_among_lists", "null_score"],
)
def test_fuzz_regressions_raise_input_error(cli, content, options, code):
    cli.write_file("a", content)
    cli.assert_input_error(f"score a {options}", code, "error: ")


def test_workbook_bit_flip_gives_result_or_input_error(cli, rng):
    pd.DataFrame({"truth": [0, 1], "pred": [0, 1]}).to_excel("a.xlsx", index=False)
    assert cli.get_json("score a.xlsx")["headline"]["value"] == 1
    expected_first_line = cli.get_stdout("score a.xlsx").partition("\n")[0]
    original = np.fromfile("a.xlsx", np.uint8)
    for offset in rng.integers(len(original), size=150):
        (original ^ (np.arange(len(original)) == offset)).tofile("a.xlsx")
        result = cli.run_command("score a.xlsx")
        assert result.stdout.startswith(expected_first_line) or result.exit_code == 2


tags = st.sampled_from(["O", "B-X", "I-X", "L-Y", "S", "E-X"]) | st.text("BIO-X", max_size=3)
tags_or_other_values = (
    tags | st.none() | st.integers() | st.tuples(st.integers(-1, 5), st.floats(), tags)
)


@given(
    st.lists(
        st.lists(
            st.tuples(tags, tags) | st.tuples(tags_or_other_values, tags_or_other_values),
            max_size=3,
        ),
        max_size=3,
    ),
    st.sampled_from(["conlleval", "discard"]),
)
def test_arbitrary_tags_give_result_or_input_error(rows, repair):
    y_true, y_pred = ([[pair[i] for pair in row] for row in rows] for i in (0, 1))
    with suppress(fm.InputError):
        assert_headline_in_range(fm.Report(fm.count_spans(y_true, y_pred, repair=repair)).to_dict())
