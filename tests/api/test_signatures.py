"""The public functions have explicit, typed and documented keywords."""

import inspect
import re
import typing

import pytest

import fmeasure as fm
from fmeasure.api.parameters import ALL_OPTIONS, TaskName
from fmeasure.cli.commands import app
from fmeasure.cli.options import SECTIONS
from fmeasure.tasks.registry import INPUT_OPTIONS, NAMED_TASKS

FUNCTIONS = [value for name in fm.__all__ if inspect.isfunction(value := getattr(fm, name))]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_parameters_are_explicit_and_documented(function):
    docstring = inspect.getdoc(function)
    entries = {
        *re.findall(r"\w+", line.split(" : ")[0])
        for line in docstring.splitlines()
        if re.fullmatch(r"\w+(, \w+)*( : .*)?", line)
    }
    hints = typing.get_type_hints(function)
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert parameter.name in entries
        assert hints[parameter.name] is not typing.Any
    assert {"Parameters", "Returns", "Examples"} <= entries


@pytest.mark.parametrize("function", [fm.count, fm.evaluate, fm.compare, fm.mistakes, fm.slices])
def test_input_options_match_declarations(function):
    parameters = inspect.signature(function).parameters
    assert set(INPUT_OPTIONS) <= set(parameters)
    for name in set(parameters) & set(ALL_OPTIONS):
        assert parameters[name].default in (ALL_OPTIONS[name].default, None, (), False)


def test_task_type_lists_registered_tasks():
    assert set(typing.get_args(TaskName.__value__)) == {"binary", *NAMED_TASKS}


def test_help_lists_every_flag():
    listed = " ".join(SECTIONS.values()).split()
    for command in app.commands.values():
        assert {param.name for param in command.params} <= {"files", *listed}


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (fm.evaluate, {"weights": [1]}),
        (fm.evaluate, {"seed": 0}),
        (fm.count_sets, {"task": "spans"}),
    ],
)
def test_unknown_keyword_raises(function, options):
    with pytest.raises(TypeError, match=next(iter(options))):
        function([{1}], [{1}], **options)


def test_report_exposes_headline_precision_and_recall():
    report = fm.evaluate([1, 1, 1, 1, 0], [1, 0, 0, 0, 1])
    assert (report.precision, report.recall) == (0.5, 0.25)
