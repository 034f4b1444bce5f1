"""Flags, built from the declarations of the options, and the sections of `--help`."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import click

from fmeasure.api.parameters import ALL_OPTIONS
from fmeasure.core.options import Option, index_options
from fmeasure.results.base import DEFAULT_DIGITS, FORMATS
from fmeasure.tasks.registry import INPUT_OPTIONS, NAMED_TASKS, TASK_OPTIONS

OUTPUT_OPTIONS = index_options(
    Option(
        "format", "By default a table, or what the extension of --output implies.", choices=FORMATS
    ),
    Option("output", "Write to this file instead of standard output.", metavar="PATH"),
    Option("plot", "Save the charts as PNG, SVG or PDF.", metavar="PATH"),
    Option("mistakes", "Save the wrong rows as CSV, JSON Lines or Parquet.", metavar="PATH"),
    Option("curve", "Save a row per threshold as CSV.", metavar="PATH"),
    Option("save_counts", "Save the counts, for fmeasure merge.", metavar="PATH"),
    Option("digits", "The decimal places in tables.", int, "N", default=DEFAULT_DIGITS),
    Option("fail_under", "A gate that fails if the pooled headline is below this.", float, "X"),
    Option("title", "The title of the HTML page.", metavar="TEXT"),
)
FLAG_OPTIONS = ALL_OPTIONS | OUTPUT_OPTIONS
TASK_FLAGS = " ".join(name for name, option in TASK_OPTIONS.items() if option.flag_type)

SECTIONS = frozendict(
    {
        "Columns, each by name, 1-based position or path such as doc.label": "truth pred score "
        "class_scores id by weight frequency cluster",
        "The system": "precision recall tp fp fn tn",
        "The score": "positive average beta threshold labels empty exclude ignore min_precision "
        "min_recall cost_ratio prevalence confidence half_width resamples seed",
        "Comparing": "baseline runs skip_invalid",
        "Gates, which exit with 1": "require require_groups fail_under margin fail_if_worse",
        "Reading": "task split names class_axis input header multilabel align "
        "score_label missing missing_truth match "
        f"{TASK_FLAGS} encoding sheet",
        "Output": "format output plot mistakes examples curve save_counts digits title",
    }
)
KEY_OPTIONS = ("id", "cluster")  # users repeat these for a composite key, which is not supported
ARGUMENTS_KEY = "fmeasure.arguments"  # in `click.Context.meta`


class Command(click.Command):
    """A command whose help lists its flags in sections, and then examples."""

    def __init__(self, files: str, options: str, examples: Sequence[str], **settings: Any) -> None:
        """`files` is the usage text of the file arguments, and `options` lists option names."""
        params: list[click.Parameter] = [_make_flag(FLAG_OPTIONS[name]) for name in options.split()]
        if files:
            params.append(click.Argument(["files"], nargs=-1, required=True, metavar=files))
        super().__init__(**{**settings, "params": params})
        self.examples = examples

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[ARGUMENTS_KEY] = list(args)  # for the commands that an error lists
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records = {param.name: param.get_help_record(ctx) for param in self.params}
        for title, names in SECTIONS.items():
            if rows := [record for name in names.split() if (record := records.get(name))]:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=22)
        with formatter.section("Examples"):
            formatter.write("".join(f"  fmeasure {example}\n" for example in self.examples))


def format_flag(name: str, value: object) -> str:
    """Return an option as it is typed in a shell. None gives the flag alone."""
    return shlex.join(_make_arguments(name, value))


def format_command(name: str, arguments: Sequence[str], options: Mapping[str, Any]) -> str:
    """Return a shell-quoted command line, with `options` added to `arguments`."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    additions = (*_make_arguments(option_name, value) for option_name, value in options.items())
    return shlex.join(["fmeasure", name, *arguments[:end], *additions, *arguments[end:]])


def _make_arguments(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    option = FLAG_OPTIONS.get(name)
    if value is None or (option and option.flag_type is bool):
        return [flag.replace("--", "--no-") if value is False else flag]
    if not isinstance(value, list | tuple):
        return [flag, str(value)]
    if option and option.multiple:
        return [*(flag, str(item)) for item in value]
    return [flag, ",".join(map(str, value))]


@cache
def _make_flag(option: Option) -> click.Option:
    flag = format_flag(option.name, None)
    if option.is_negatable:
        flags = f"{flag}/{format_flag(option.name, False)}"
        return click.Option(
            [flags], multiple=True, callback=_get_single_value, help=option.description
        )
    if option.flag_type is bool:
        return click.Option([flag], is_flag=True, help=option.description)

    choices = tuple(NAMED_TASKS) if option.name == "task" else option.choices
    description = option.description
    if option.name == "task":
        description = f"What a row holds, if it cannot be inferred: {', '.join(choices)}."
    if option.default is not None:
        description += f" The default is {option.default}."
    return click.Option(
        [flag],
        type=click.Choice(choices) if choices else option.flag_type,
        metavar=option.metavar,
        help=description,
        multiple=True,
        callback=None if option.multiple else _get_single_value,
    )


def _get_single_value(_context: click.Context, flag: click.Parameter, values: Sequence[Any]) -> Any:
    """Return the flag's value or default. Reject several, of which Click keeps only the last."""
    name = str(flag.name)
    if len(set(values)) > 1:
        remedy = " Combine the parts of a key in a new column." * (name in KEY_OPTIONS)
        raise click.BadParameter(f"It takes one value, but was given {len(values)} times.{remedy}")
    # An option for reading input stays None, so that it does not count as explicit.
    default = None if name in INPUT_OPTIONS else FLAG_OPTIONS[name].default
    return values[0] if values else default
