"""Counts saved in format version 2 round-trip unchanged, and reproduce the recorded reports."""

import json
from pathlib import Path

import pytest
from pytest import approx

import fmeasure as fm

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures"
EXPECTED_REPORTS = json.loads((FIXTURE_DIRECTORY / "reports-2.json").read_text())


@pytest.mark.parametrize(("name", "expected"), EXPECTED_REPORTS.items(), ids=EXPECTED_REPORTS)
def test_version_2_round_trip(name, expected):
    text = (FIXTURE_DIRECTORY / f"counts-2-{name}.json").read_text()
    counts = fm.Counts.from_json(text)
    assert json.loads(counts.to_json()) == json.loads(text)
    report = fm.Report(counts)
    assert report.value == approx(expected["value"])
    assert report.interval == (expected["interval"] and approx(expected["interval"]))
    assert report.signature.endswith(expected["signature"])
