"""Whole processes: start-up, and the command on files."""

import json
import re
import sys
from functools import partial

import duckdb
import polars as pl

from benchmarks import data
from benchmarks.job import MILLION, READ_BASELINE, SKLEARN, Job
from benchmarks.processes import BIN_DIRECTORY, ProcessCall, get_temp_path, make_cli_call

PANDAS_SCRIPT = """import sys, pandas, sklearn.metrics
frame = pandas.read_csv(sys.argv[1])
report = sklearn.metrics.classification_report(frame.truth, frame.pred, output_dict=True)
print(report["macro avg"]["f1-score"])"""
DUCKDB_SCRIPT = """import sys, duckdb
duckdb.sql(f"SELECT truth, pred, count(*) FROM '{sys.argv[1]}' GROUP BY ALL").fetchall()"""
STARTUP_SCRIPT_TEMPLATE = "from {module} import f1_score; print(f1_score([0, 1, 1], [0, 1, 0]))"
SEQSCORE_F1_PATTERN = re.compile(r"ALL\t\S+\t\S+\t(\S+)")


def parse_printed_score(output):
    """Return the number that a script printed, or None for no output or DuckDB's progress bar."""
    return float(output) if output and "%" not in output else None


def make_script_call(script, *arguments):
    """Return a `ProcessCall` of a Python script that may print a score."""
    return ProcessCall(sys.executable, "-c", script, *arguments, parse_output=parse_printed_score)


def make_score_call(*arguments):
    """Return a `ProcessCall` of `fmeasure score` whose result is the headline value."""

    def parse_headline(output):
        return json.loads(output)["headline"]["value"]

    return make_cli_call("score", *arguments, "--format", "json", parse_output=parse_headline)


def make_table(row_count):
    """Return a Polars frame with the columns id, truth, pred and score, for 10 string classes."""
    y_true, y_pred = data.make_labels(row_count, 10)
    class_names = pl.Series([f"class_{i}" for i in range(10)])
    columns = {
        "truth": class_names[y_true],
        "pred": class_names[y_pred],
        "score": data.rng.random(row_count),
    }
    return pl.DataFrame(columns).with_row_index("id")


def prepare_single_csv(row_count):
    """Prepare the command on one CSV, against pandas up to 1M rows and DuckDB above that."""
    path = get_temp_path("predictions.csv")
    make_table(row_count).write_csv(path)
    if row_count > MILLION:
        return {"fmeasure": make_score_call(path), "DuckDB": make_script_call(DUCKDB_SCRIPT, path)}
    return {"fmeasure": make_score_call(path), "pandas": make_script_call(PANDAS_SCRIPT, path)}


def prepare_joined_csvs(row_count, shuffle):
    """Prepare the command on two CSVs joined by id, against a DuckDB query in this process."""
    table = make_table(row_count)
    true_path = get_temp_path("gold.csv")
    pred_path = get_temp_path("pred.csv")
    table.select("id", "truth").write_csv(true_path)
    table.select("id", "pred").sample(fraction=1, shuffle=shuffle, seed=0).write_csv(pred_path)
    joined_tables = f"'{true_path}' JOIN '{pred_path}' USING (id)"
    query = f"SELECT truth, pred, count(*) FROM {joined_tables} GROUP BY ALL"

    def run_duckdb():
        duckdb.sql(query).fetchall()

    return {"fmeasure": make_score_call(true_path, pred_path, "--id", "id"), "DuckDB": run_duckdb}


def prepare_conll():
    """Prepare the command on two CoNLL files of 1M tokens."""
    paths = [get_temp_path(name) for name in ("gold.bio", "pred.bio")]
    for path, sentences in zip(paths, data.make_bio_tags(MILLION), strict=True):
        blocks = ("".join(f"word{i} {tag}\n" for i, tag in enumerate(tags)) for tags in sentences)
        path.write_text("\n".join(blocks) + "\n")

    def parse_seqscore_f1(output):
        return float(SEQSCORE_F1_PATTERN.search(output)[1]) / 100

    run_seqscore = ProcessCall(
        BIN_DIRECTORY / "seqscore",
        "score",
        *("--labels", "BIO"),
        *("--repair-method", "conlleval"),
        "--quiet",
        *("--score-format", "delim"),
        *("--reference", *paths),
        parse_output=parse_seqscore_f1,
    )
    return {"fmeasure": make_score_call(*paths, "--input", "conll"), "SeqScore": run_seqscore}


def prepare_startup():
    """Prepare a new process that imports `f1_score` and calls it on three rows."""
    return {
        "fmeasure": make_script_call(STARTUP_SCRIPT_TEMPLATE.format(module="fmeasure")),
        SKLEARN: make_script_call(STARTUP_SCRIPT_TEMPLATE.format(module="sklearn.metrics")),
        READ_BASELINE: make_script_call("import numpy"),
    }


JOBS = [
    Job("New process, import and one call", prepare_startup, {SKLEARN: 1.7}),
    Job("Command, CSV of 1,000 rows", partial(prepare_single_csv, 1000), {"pandas": 3}),
    Job("Command, CSV of 1M rows", partial(prepare_single_csv, MILLION), {"pandas": 30}),
    Job(
        "Command, CSV of 20M rows",
        partial(prepare_single_csv, 20 * MILLION),
        {"DuckDB": 1},
        max_megabytes=500,
    ),
    Job(
        "Command, two CSVs of 20M rows by id, shuffled",
        partial(prepare_joined_csvs, 20 * MILLION, shuffle=True),
        {"DuckDB": 1 / 1.5},
        max_megabytes=2000,
    ),
    Job(
        "The same, in one order",
        partial(prepare_joined_csvs, 20 * MILLION, shuffle=False),
        {"DuckDB": 1 / 1.5},
    ),
    Job("Command, CoNLL of 1M tokens", prepare_conll, {"SeqScore": 5}, tolerance=1e-4),
]
