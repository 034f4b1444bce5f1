"""Discretization of metadata columns for grouping: numbers into bins, dates into periods."""

import datetime
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fmeasure.core.types import Array, Data
from fmeasure.inputs.encoding import (
    Categorical,
    drop_unused_categories,
    encode_column,
    encode_items,
)

PERIOD_FORMATS = frozendict(day="%Y-%m-%d", week="%G-W%V", month="%Y-%m", year="%Y")
PERIODS = tuple(PERIOD_FORMATS)
SECONDS_PER_DAY = 86_400
# With fewer bins, one comparison per bin is faster than a binary search's unpredictable branches.
BINARY_SEARCH_MIN_BINS = 32


class Period(str):
    """A calendar period that sorts as text, such as 2026-03-02, 2026-W10 or 2026-03."""


class Bin(NamedTuple):
    """The minimum and maximum of the values in a bin."""

    low: float
    high: float

    def __str__(self) -> str:
        low, high = (
            f"{bound:.0f}" if bound % 1 == 0 and abs(bound) < 1e15 else f"{bound:.6g}"
            for bound in self
        )
        return low if self.low == self.high else f"{low} to {high}"


def is_period(key: Hashable) -> bool:
    """Return whether a group key is a Period or a date."""
    return isinstance(key, (Period, datetime.date))


def bin_numbers(numbers: Array, bin_count: int) -> Categorical:
    """Assign `numbers` to ascending quantile bins, of equal size as far as ties allow.

    NaN maps to the last category, None.
    """
    sorted_numbers = np.sort(numbers)[: np.count_nonzero(numbers == numbers)]
    value_count = len(sorted_numbers)
    if not value_count:
        return Categorical(np.zeros(len(numbers), np.int8), [None])
    bin_count = min(bin_count, value_count)
    minima = np.unique(sorted_numbers[np.arange(bin_count) * value_count // bin_count])
    if len(minima) == 1 and sorted_numbers[-1] > minima[0] and bin_count > 1:
        # Nearly all rows have the same value, so the larger values get a second bin.
        next_value = sorted_numbers[np.searchsorted(sorted_numbers, minima[0], "right")]
        minima = np.append(minima, next_value)
    bin_ends = np.append(np.searchsorted(sorted_numbers, minima[1:]), value_count)
    maxima = sorted_numbers[bin_ends - 1]
    codes: Array
    if len(minima) < BINARY_SEARCH_MIN_BINS:
        codes = np.zeros(len(numbers), np.int8)
        for minimum in minima[1:]:
            codes += numbers >= minimum
    else:
        codes = np.searchsorted(minima[1:], numbers, "right")
    codes[numbers != numbers] = len(minima)
    return Categorical(codes, [*map(Bin, minima.tolist(), maxima.tolist(), strict=True), None])


def parse_dates(keys: Sequence[Data]) -> Array:
    """Convert dates, datetimes and ISO 8601 strings to datetime64[D], and other values to NaT."""

    def parse_date(key: Data) -> object:
        if isinstance(key, str):
            with suppress(ValueError):
                return datetime.datetime.fromisoformat(key.replace("/", "-").rstrip("T ")).date()
        if isinstance(key, datetime.datetime):
            return key.date()
        return key if isinstance(key, datetime.date) else None

    return np.array(list(map(parse_date, keys)), "datetime64[D]")


def parse_numeric_dates(timestamps: Array) -> Array:
    """Convert numeric timestamps to datetime64[D], and invalid ones to NaT.

    Parse them as compact dates, such as 2026030212, if most have that form, else as Unix time.
    """
    compact_dates = _parse_compact_dates(timestamps)
    if 2 * np.count_nonzero(~np.isnat(compact_dates)) > np.count_nonzero(timestamps == timestamps):
        return compact_dates
    dates = np.full(len(timestamps), "NaT", "datetime64[D]")
    # Between 1973 and 2286, the magnitude of a Unix timestamp determines its unit.
    for ticks_per_second in (1, 1e3, 1e6, 1e9):
        has_unit = (timestamps >= 1e8 * ticks_per_second) & (timestamps < 1e10 * ticks_per_second)
        ticks_per_day = SECONDS_PER_DAY * ticks_per_second
        dates[has_unit] = (timestamps[has_unit] / ticks_per_day).astype(np.int64)
    return dates


def _parse_compact_dates(timestamps: Array) -> Array:
    """Convert numbers of the form YYYYMMDD[hh[mm[ss]]] to datetime64[D], and others to NaT."""
    dates = np.full(len(timestamps), "NaT", "datetime64[D]")
    for day_scale in (1, 1e2, 1e4, 1e6):
        row_indices = np.flatnonzero(
            (timestamps >= 1900_0000 * day_scale) & (timestamps < 2100_0000 * day_scale)
        )
        has_valid_hour = timestamps[row_indices] % day_scale < 0.24 * day_scale
        row_indices = row_indices[has_valid_hour]
        codes, distinct_dates = drop_unused_categories(
            encode_column((timestamps[row_indices] // day_scale).astype(np.int64))
        )
        dates[row_indices] = parse_dates(list(map(str, distinct_dates))).take(codes)
    return dates


def bin_dates(dates: Array, period: str) -> Categorical:
    """Assign datetime64[D] values to calendar periods of a unit in PERIODS. NaT maps to None."""
    day_numbers = dates.view(np.int64)
    missing_day = day_numbers.max() + 1  # keeps the range dense, which is fast to encode
    codes, distinct_days = encode_column(np.where(np.isnat(dates), missing_day, day_numbers))
    distinct_dates = [
        None if day == missing_day else np.datetime64(day, "D").item() for day in distinct_days
    ]
    date_format = PERIOD_FORMATS[period]
    period_codes, periods = encode_items(
        [date and Period(date.strftime(date_format)) for date in distinct_dates]
    )
    return drop_unused_categories(Categorical(period_codes.take(codes), periods))
