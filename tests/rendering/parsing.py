"""Extract the data from rendered text, so that assertions do not depend on its wording."""

import re

NUMBER_PATTERN = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)*")


def extract_numbers(text):
    """Return the unsigned numbers in `text` as strings, without digits in names such as F1."""
    return NUMBER_PATTERN.findall(text)


def remove_numbers(text):
    return NUMBER_PATTERN.sub("", text)


def find_line(text, fragment):
    """Return the only line of `text` that contains `fragment`."""
    [line] = [line for line in text.splitlines() if fragment in line]
    return line
