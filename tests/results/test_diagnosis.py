"""Error analysis: `mistakes` and `slices`."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions

TABLE_READERS = {
    "csv": pd.read_csv,
    "jsonl": partial(pd.read_json, lines=True),
    "parquet": pd.read_parquet,
}


def test_mistakes_lists_each_error_once(rng):
    y_true, y_pred = generate_predictions(rng, 500, 5)
    is_error = y_true != y_pred
    mistakes = pd.DataFrame(fm.mistakes(y_true, y_pred)).sort_values("row")
    assert mistakes.row.tolist() == np.flatnonzero(is_error).tolist()
    assert mistakes.truth.tolist() == y_true[is_error].tolist()
    assert mistakes.predicted.tolist() == y_pred[is_error].tolist()


def test_mistakes_are_sorted_by_descending_confidence():
    mistakes = fm.mistakes([0, 1, 0, 1], [0.6, 0.05, 0.8, 0.9], threshold=0.5)
    assert list(mistakes["row"]) == [1, 2, 0]
    assert list(mistakes["kind"]) == ["missed", "false alarm", "false alarm"]


@pytest.mark.parametrize(
    ("y_true", "y_pred", "task", "expected"),
    [
        ([{"a"}, {"b"}], [{"a"}, set()], None, {"truth": "b", "kind": "missed"}),
        ([[], [(2, 5, "X")]], [[], [(2, 4, "X")]], None, {"end": 5, "kind": "wrong boundary"}),
        (["a", "red fox"], ["a", "fox"], "squad", {"predicted": "fox", "kind": "partly right"}),
        ([{}, {"a": {"b": 1}}], [{}, {"a": {"b": 2}}], "records", {"field": "a.b", "predicted": 2}),
        (np.ones((2, 2)), np.tri(2)[::-1], "masks", {"truth": 1, "kind": "missed"}),
    ],
    ids=["sets", "spans", "squad", "records", "masks"],
)
def test_mistakes_have_task_specific_fields(y_true, y_pred, task, expected):
    [actual] = pd.DataFrame(fm.mistakes(y_true, y_pred, task=task)).to_dict("records")
    assert actual.items() >= {"row": 1, **expected}.items()


@pytest.mark.parametrize("suffix", TABLE_READERS)
def test_mistakes_file_includes_columns_of_both_inputs(cli, suffix):
    cli.write_file("gold.csv", "id,text,truth\n1,fine,a\n2,second,b\n3,third,a\n")
    cli.write_file("pred.csv", "id,pred,model\n3,b,m3\n2,b,m2\n1,a,m1\n")
    cli.get_stdout(f"score gold.csv pred.csv --id id --mistakes mistakes.{suffix}")
    [actual] = TABLE_READERS[suffix](f"mistakes.{suffix}").to_dict("records")
    assert actual.items() >= {"row": 2, "text": "third", "model": "m3", "predicted": "b"}.items()


def test_compare_mistakes_lists_fixes_and_regressions(cli):
    cli.write_file("a.csv", "truth,old,new\na,a,a\na,b,a\nb,b,a\nb,a,a\n")
    cli.get_stdout("compare a.csv --pred old --pred new --mistakes mistakes.csv")
    actual = pd.read_csv("mistakes.csv")[["row", "kind"]].to_numpy().tolist()
    assert sorted(actual) == [[1, "fixed"], [2, "broke"]]


def test_html_includes_rows_only_with_examples_option(cli):
    cli.write_file("a.csv", "truth,pred,text\na,a,x\nb,a,<secret>\n")
    cli.get_stdout("score a.csv --output a.html")
    assert "&lt;secret&gt;" not in Path("a.html").read_text()
    cli.get_stdout("score a.csv --output a.html --examples 2")
    assert "&lt;secret&gt;" in Path("a.html").read_text()


def test_slices_finds_only_injected_slice(rng):
    row_count = 8000
    features = pd.DataFrame(
        {"lang": rng.choice(["en", "de", None], row_count), "app": rng.choice([*"abcd"], row_count)}
    )
    y_true = rng.integers(2, size=row_count)
    in_slice = (features.lang.isna() & (features.app == "c")).to_numpy()
    y_pred = y_true ^ (rng.random(row_count) < 0.1 + 0.4 * in_slice)
    features = features.assign(
        id=np.arange(row_count), copy=np.where(y_pred, "yes", "no"), age=rng.random(row_count)
    )
    result = fm.slices(y_true, y_pred, features).to_dict()
    [actual] = result["slices"]
    expected = fm.evaluate(y_true[in_slice], y_pred[in_slice])
    assert (actual["conditions"], actual["n"]) == ({"lang": None, "app": "c"}, in_slice.sum())
    assert [actual["f"], *actual["interval"]] == approx([expected.value, *expected.interval])
    expected_gain = fm.f1_score(y_true[~in_slice], y_pred[~in_slice]) - result["value"]
    assert actual["gain"] == approx(expected_gain, abs=0.003)
    assert all(name in str(result["notes"]) for name in ("'id'", "'copy'"))


def test_slices_enforces_column_limit():
    with raises_input_error("limit_exceeded", "101", "100"):
        fm.slices([0, 1], [0, 1], {f"c{i}": [0, 1] for i in range(101)})


def test_slices_handles_masked_and_unsupported_features():
    values = np.arange(600)
    features = {"x": np.ma.masked_less(values % 300, 90), "duration": values.astype("m8[s]")}
    result = fm.slices(values % 2, values % 2 ^ (values % 300 < 90), features)
    assert result.slices[0]["conditions"] == {"x": None}
    assert "'duration'" in str(result.notes)


def test_slices_parses_mixed_type_and_unix_time_columns(cli):
    def format_row(i):
        is_error = i > 2500
        feature = ">999" if is_error else i % 400
        return f"{i % 2},{i % 2 ^ is_error},{feature},{1767600000 + i * 1200}\n"

    rows = "".join(map(format_row, range(3000)))
    cli.write_file("a.csv", "truth,pred,x,ts\n" + rows)
    assert cli.get_json("slices a.csv")["slices"][0]["conditions"] == {"x": ">999"}
    cli.write_file("a.csv", "truth,pred,,ts\n" + rows)
    assert "2026-W07" in str(cli.get_json("slices a.csv")["slices"][0])


@pytest.mark.parametrize("prevalence", [0.03, 0.4])
@pytest.mark.parametrize("sign", [1, -1])
def test_rival_score_does_not_mask_slice(rng, prevalence, sign):
    y_true = (rng.random(30_000) < prevalence).astype(int)
    region = rng.choice([*"abcdefgh"], 30_000)
    noise, rival_noise = rng.normal(size=(2, 30_000))
    y_pred = (noise + np.where(region == "c", 0.5, 3) * y_true > 2).astype(int)
    features = {"region": region, "rival": sign * (noise + rival_noise / 2 + 3 * y_true)}
    slices = fm.slices(y_true, y_pred, features).slices
    assert slices[0]["conditions"] == {"region": "c"}
    assert all(item["gain"] > 0 for item in slices)
