"""The examples in the README and the manual run, and produce the documented output."""

import doctest
import re
import shutil
from pathlib import Path
from typing import get_args

import pytest

import fmeasure as fm
from fmeasure.cli.commands import app
from fmeasure.core.errors import ErrorCode

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    """Return the contents of the fenced code blocks of `language` in a Markdown file."""
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_examples_and_links_are_valid(cli, page):
    shutil.copytree(ROOT / "examples", "examples")
    session = doctest.DocTestParser().get_doctest(
        "\n".join(extract_code_blocks(page, "pycon")), {}, page.name, None, 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0
    if page.name != "training.md":  # its examples require torch
        for block in extract_code_blocks(page, "python"):
            exec(block, {})
    for arguments, expected in re.findall(
        r"^\$ fmeasure (.*)\n((?:(?!\$ ).*\n)*)",
        "".join(extract_code_blocks(page, "console")),
        re.MULTILINE,
    ):
        actual = cli.get_stdout(arguments)
        assert doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS), actual
    for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists()


def test_reference_lists_all_exports_and_options():
    api_page = (ROOT / "docs" / "api.md").read_text("utf-8")
    command_page = (ROOT / "docs" / "command.md").read_text("utf-8")
    flags = [*param.opts for command in app.commands.values() for param in command.params]
    assert [name for name in fm.__all__ if name not in api_page] == []
    assert [flag for flag in flags if flag[0] == "-" and flag not in command_page] == []
    assert [code for code in get_args(ErrorCode.__value__) if f"`{code}`" not in api_page] == []
