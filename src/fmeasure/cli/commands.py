"""The subcommands. Each validates its output paths, calls the API, and writes the result."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from fmeasure.api import file_results
from fmeasure.api.explanation import explain
from fmeasure.cli import output
from fmeasure.cli.options import FLAG_OPTIONS, OUTPUT_OPTIONS, TASK_FLAGS, Command, format_command
from fmeasure.cli.process import fail_gate, handle_errors, show_progress
from fmeasure.core.errors import InputError
from fmeasure.core.validation import validate_choice, validate_fraction
from fmeasure.core.version import __version__
from fmeasure.results.base import Result
from fmeasure.results.gates import Requirement
from fmeasure.results.report import Report
from fmeasure.results.threshold_document import iterate_curve_csv

type Flags = Mapping[str, Any]

TABLE_OPTIONS = (
    "truth score id align weight cluster ignore header multilabel missing missing_truth match "
    "encoding sheet"
)
SYSTEM_OPTIONS = (
    f"{TABLE_OPTIONS} {TASK_FLAGS} task split labels names class_axis empty pred frequency "
    "threshold input class_scores score_label"
)
HEADLINE_OPTIONS = "positive average beta exclude confidence"
RENDER_OPTIONS = "format output plot digits title"
REPORT_OPTIONS = f"{HEADLINE_OPTIONS} {RENDER_OPTIONS} half_width save_counts fail_under require"
COMPARISON_OPTIONS = (
    "baseline runs skip_invalid fail_if_worse margin require require_groups resamples"
)
OBJECTIVE_OPTIONS = "beta average seed min_precision min_recall confidence"
EXPLAIN_OPTIONS = "precision recall tp fp fn tn beta cost_ratio prevalence"


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Precision, recall and F-scores, with confidence intervals.

    A file may also be a directory, a quoted glob, or - for standard input. The exit status is 0
    when scored, 1 when a gate fails, and 2 for bad input.

    \b
    Examples:
      fmeasure score predictions.csv
      fmeasure compare gold.csv old.csv new.csv
    """


@app.command(
    "score",
    cls=Command,
    files="FILE [PREDICTIONS]",
    options=f"{SYSTEM_OPTIONS} {REPORT_OPTIONS} by require_groups mistakes examples",
    examples=[
        "score predictions.csv --positive spam --beta 2",
        "score gold.tsv submission.tsv --id id --exclude Other",
        "score 'logs/*.parquet' --by at:week --output report.html",
        "score answers.jsonl --task squad --mistakes wrong.csv",
        "score week.csv --by country --require-groups 'recall>=0.9'",
        "score tagged.conll",
    ],
)
def run_score(files: Sequence[str], **flags: Any) -> None:
    """Score predictions, with confidence intervals, a baseline and the largest errors."""
    with handle_errors():
        report = _call_api(
            file_results.build_report, files, flags, keep_rows=bool(flags["mistakes"])
        )
        if flags["mistakes"]:
            output.write_rows(Path(flags["mistakes"]), report.iterate_mistakes())
        _write_report(report, flags)


@app.command(
    "inspect",
    cls=Command,
    files="FILE [PREDICTIONS]",
    options=f"{SYSTEM_OPTIONS} {HEADLINE_OPTIONS} by format",
    examples=["inspect predictions.csv", "inspect gold.csv submission.csv --format json"],
)
def run_inspect(files: Sequence[str], **flags: Any) -> None:
    """Show how the input is read and why, and a command that says so explicitly."""
    with handle_errors():
        validate_choice("format", flags["format"], ("table", "json", None))
        inspection = _call_api(file_results.build_inspection, files, flags)
        headline_options = {
            name: flags[name]
            for name in HEADLINE_OPTIONS.split()
            if flags[name] not in (None, (), FLAG_OPTIONS[name].default)
        }
        options = {**inspection.get_explicit_options(), **headline_options}
        output.write_inspection(
            inspection, format_command("score", files, options), flags["format"]
        )


@app.command(
    "compare",
    cls=Command,
    files="FILE [SYSTEM]...",
    options=(
        f"{SYSTEM_OPTIONS} {HEADLINE_OPTIONS} {RENDER_OPTIONS} {COMPARISON_OPTIONS} by mistakes"
    ),
    examples=[
        "compare predictions.csv --pred old --pred new",
        "compare gold.csv submissions/*.csv --id id --skip-invalid",
        "compare gold.csv old.csv new.csv --baseline old --by language --fail-if-worse",
        "compare gold.csv seeds_a/ seeds_b/ --runs",
    ],
)
def run_compare(files: Sequence[str], **flags: Any) -> None:
    """Test whether one system beats another on the same rows, and rank them all."""
    with handle_errors():
        if flags["runs"] and flags["mistakes"]:
            raise InputError(
                "--mistakes compares single runs. Remove it, or remove --runs.",
                code="conflicting_options",
            )
        comparison = _call_api(
            file_results.build_comparison, files, flags, keep_rows=bool(flags["mistakes"])
        )
        if flags["mistakes"]:
            output.write_rows(Path(flags["mistakes"]), [comparison.list_changed_rows()])
        output.write_result(comparison, flags)
        _exit_if_failed(comparison)


@app.command(
    "slices",
    cls=Command,
    files="FILE [PREDICTIONS]",
    options=f"{SYSTEM_OPTIONS} {HEADLINE_OPTIONS} {RENDER_OPTIONS} examples",
    examples=[
        "slices predictions.csv",
        "slices gold.csv model.csv --id id --examples 5 --output slices.html",
    ],
)
def run_slices(files: Sequence[str], **flags: Any) -> None:
    """Search the other columns for subsets of rows with excess errors."""
    with handle_errors():
        output.write_result(_call_api(file_results.build_slices, files, flags), flags)


@app.command(
    "threshold",
    cls=Command,
    files="FILE [SCORES]",
    options=f"{TABLE_OPTIONS} {RENDER_OPTIONS} {OBJECTIVE_OPTIONS} positive curve",
    examples=[
        "threshold scores.csv --score probability --min-precision 0.9",
        "threshold gold.csv scores.csv --multilabel --average micro",
    ],
)
def run_threshold(files: Sequence[str], **flags: Any) -> None:
    """Find the best threshold, and its expected score on new data."""
    with handle_errors():
        result = _call_api(file_results.build_threshold, files, flags)
        if flags["curve"]:
            output.write_atomically(
                Path(flags["curve"]), map(str.encode, iterate_curve_csv(result.curve))
            )
        output.write_result(result, flags)


@app.command(
    "explain",
    cls=Command,
    files="",
    options=f"{EXPLAIN_OPTIONS} {RENDER_OPTIONS}",
    examples=[
        "explain --precision 0.4 --recall 0.8 --beta 2",
        "explain --tp 80 --fp 20 --fn 40 --tn 860 --prevalence 0.01",
    ],
)
def run_explain(**flags: Any) -> None:
    """Show how an F-score is calculated, and what would raise it."""
    with handle_errors():
        output.validate_output_paths(flags, ())
        output.write_result(
            explain(**{name: flags[name] for name in EXPLAIN_OPTIONS.split()}), flags
        )


@app.command(
    "merge",
    cls=Command,
    files="COUNTS...",
    options=f"{REPORT_OPTIONS} match empty",
    examples=["score part-1.csv --save-counts 1.json", "merge 1.json 2.json"],
)
def run_merge(files: Sequence[str], **flags: Any) -> None:
    """Sum the saved counts of shards, and report on the total."""
    with handle_errors():
        _write_report(_call_api(file_results.build_merged_report, files, flags), flags)


def _call_api[R](
    function: Callable[..., R], files: Sequence[str], flags: Flags, **extra_options: Any
) -> R:
    """Validate the output flags, and call `function` with the others."""
    output.validate_output_paths(flags, files)
    if flags.get("examples") and output.resolve_format(flags) != "html":
        raise InputError(
            "--examples applies only to the HTML page. Add --output report.html, or use "
            "--mistakes.",
            code="inapplicable_option",
        )
    if flags.get("title") and output.resolve_format(flags) != "html":
        raise InputError(
            "--title applies only to the HTML page. Add --output report.html.",
            code="inapplicable_option",
        )
    options = {name: value for name, value in flags.items() if name not in OUTPUT_OPTIONS}
    if (minimum := flags.get("fail_under")) is not None:
        bound = validate_fraction("fail_under", minimum)
        options["require"] = [
            Requirement(f"--fail-under {bound:g}", "f", ">=", bound),
            *flags["require"],
        ]
    with show_progress():
        return function(files, options | extra_options)


def _write_report(report: Report, flags: Flags) -> None:
    """Write the report and its counts, and exit if a gate failed."""
    if flags["save_counts"]:
        output.write_atomically(Path(flags["save_counts"]), [report.counts.to_json().encode()])
    output.write_result(report, flags)
    _exit_if_failed(report)


def _exit_if_failed(result: Result) -> None:
    """Repeat the failed gates on standard error, where a log shows them, and exit with 1."""
    if not result.passed:
        fail_gate("\n".join(gate["verdict"] for gate in result.gates if not gate["passed"]))
