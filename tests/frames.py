"""A test of `count_frame` against in-memory counting, shared by all data frame engines."""

import numpy as np

import fmeasure as fm
from tests.assertions import raises_input_error
from tests.oracles import generate_predictions


def make_columns(row_count=400):
    """Return sample columns by name. "p" and "site" contain None, and "bad" contains NaN."""
    rng = np.random.default_rng(1)
    y_true, y_pred = generate_predictions(rng, row_count, 4)
    return {
        "y": np.array([*"abcd"])[y_true].tolist(),
        "p": np.array([*"abc", None], object)[y_pred].tolist(),
        "w": (rng.integers(8, size=row_count) / 4).tolist(),
        "bad": np.where(y_true, 1.0, np.nan).tolist(),
        "site": np.array(["x", "y", None], object)[rng.integers(3, size=row_count)].tolist(),
    }


def assert_engine_counts(frame):
    """Assert the counts and errors of `count_frame` for a `frame` built from `columns()`."""
    data = {name: np.array(column, object) for name, column in make_columns().items()}
    assert fm.count_frame(frame, missing="wrong") == fm.count(data["y"], data["p"], missing="wrong")
    groups = fm.count_frame(frame, weight="w", by="site", missing="drop")
    assert list(groups) == ["x", "y", None]
    for site, counts in groups.items():
        y_true, y_pred, weights = (data[name][data["site"] == site] for name in "ypw")
        assert counts == fm.count(y_true, y_pred, sample_weight=weights, missing="drop")
    for options, code, fragment in [
        ({}, "missing_value", "missing="),
        ({"pred": "q"}, "unknown_column", "'q'"),
        ({"weight": "bad"}, "invalid_weight", "'bad'"),
    ]:
        with raises_input_error(code, fragment):
            fm.count_frame(frame, **options)
