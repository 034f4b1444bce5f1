"""Assertions shared by the test modules."""

from contextlib import contextmanager

import pytest

import fmeasure as fm


@contextmanager
def raises_input_error(code, *fragments):
    """Assert that the block raises an `InputError` with `code` and each fragment in its message."""
    with pytest.raises(fm.InputError) as exception_info:
        yield exception_info
    error = exception_info.value
    assert error.code == code, f"expected code {code!r}, got {error.code!r}: {error}"
    for fragment in fragments:
        assert fragment in str(error), f"{fragment!r} is not in the message: {error}"
