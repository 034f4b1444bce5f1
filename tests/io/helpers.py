"""Helpers for the tests that score files."""

import json
import re

# The one code of all errors about an invalid cell value, such as a negative weight or a bad date.
INVALID_CELL_CODE = "invalid_value"


def get_headline(cli, arguments):
    return cli.get_json(arguments)["headline"]["value"]


def has_note(report, *fragments):
    """Return whether one note of the JSON `report` contains every fragment."""
    return any(all(fragment in note for fragment in fragments) for note in report["notes"])


def count_notes_with_number(report, number):
    return sum(bool(re.search(rf"\b{number}\b", note)) for note in report["notes"])


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)
