"""Serialization of `Counts` as versioned JSON. docs/formats.md specifies the format."""

import json
from typing import Any, get_type_hints

import numpy as np

from fmeasure.core.confusion_matrix import MAX_EXACT_INTEGER
from fmeasure.core.cross_products import CrossProducts
from fmeasure.core.errors import InputError
from fmeasure.core.formatting import format_value
from fmeasure.core.labels import Label, sort_labels
from fmeasure.core.migration import migrate_version_1
from fmeasure.core.settings import CountSettings, InputCounters
from fmeasure.core.sparse_counts import NO_LABEL_CODE, PARTIAL_MATCH_CODE, SparseCounts, get_weights
from fmeasure.core.sufficient_statistics import SufficientStatistics
from fmeasure.core.types import Array, Json

FORMAT_NAME = "fmeasure-counts"
FORMAT_VERSION = 2
MAX_SAVED_VALUE = 1e200  # Larger values indicate corruption, and could overflow in later sums.

# Released JSON keys, mapped to the fields that they are stored in. The keys must never change.
SETTING_FIELDS = frozendict(
    kind="task_name",
    one_label="single_label",
    sequences="has_sequences",
    cluster="has_clusters",
    knows_tn="has_true_negatives",
    knows_rows="has_row_counts",
    columns="label_column_count",
    ignore="ignore",
    missing="missing",
    threshold="threshold",
    high="positive_label",
    match="match",
    repair="repair",
    scheme="scheme",
    empty="empty",
    function="function_name",
)
COUNTER_FIELDS = frozendict(
    ignored="ignored_rows",
    dropped="dropped_rows",
    unanswered="missing_predictions",
    extra="extra_predictions",
    unparsed="unparsed_predictions",
    repeated_spans="duplicate_spans",
    gold_repairs="gold_repairs",
    predicted_repairs="predicted_repairs",
    compared="compared_items",
    identical="identical_items",
)


def serialize_counts(settings: CountSettings, statistics: SufficientStatistics) -> Json:
    """Return the counts as a JSON-compatible dict in the current format version."""
    counters = {key: getattr(statistics.counters, field) for key, field in COUNTER_FIELDS.items()}
    products = statistics.cross_products
    return {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "settings": serialize_settings(settings),
        "labels": statistics.labels,
        "declared": statistics.declared_labels,
        "left_out": statistics.unlisted_labels,
        "width": statistics.score_column_count,
        "size": statistics.total_moments.tolist(),
        "cells": _serialize_sparse_counts(statistics.entries),
        "profiles": statistics.profiles and _serialize_sparse_counts(statistics.profiles),
        "products": products and _serialize_cross_products(products),
        "units": statistics.unit_keys.astype("<i8").tobytes().hex(),
        "events": {key: count for key, count in counters.items() if count},
        "schemes": statistics.schemes,
    }


def serialize_settings(settings: CountSettings) -> Json:
    """Return the settings that differ from their defaults, by JSON key."""
    return {
        key: value
        for key, field in SETTING_FIELDS.items()
        if (value := getattr(settings, field)) != CountSettings._field_defaults.get(field)
    }


def _serialize_sparse_counts(counts: SparseCounts) -> Json:
    return {"keys": counts.keys.tolist(), "mass": counts.moments.tolist()}


def _serialize_cross_products(products: CrossProducts) -> Json:
    return {
        "number": products.unit_count,
        "own": products.within_label.tolist(),
        "shared": products.with_totals.tolist(),
        "linked": None if products.full_matrix is None else products.full_matrix.tolist(),
    }


def dump_counts(settings: CountSettings, statistics: SufficientStatistics) -> str:
    """Return the counts as compact, single-line JSON."""
    document = serialize_counts(settings, statistics)
    return json.dumps(document, separators=(",", ":"), allow_nan=False)


def load_counts(text: str | bytes) -> tuple[CountSettings, SufficientStatistics]:
    """Parse and validate saved counts of any supported format version."""
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Saved counts must be JSON, but the text is invalid or truncated: {error}",
            code="invalid_saved_counts",
        ) from None
    if not isinstance(saved, dict) or saved.get("format") != FORMAT_NAME:
        raise InputError(
            f'The JSON is not saved counts: it lacks "format": "{FORMAT_NAME}". Create saved '
            "counts with to_json or --save-counts.",
            code="invalid_saved_counts",
        )
    if saved.get("version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"The saved counts have format version {format_value(saved.get('version'))}, but this "
            f"release supports up to version {FORMAT_VERSION}. Upgrade fmeasure.",
            code="unsupported_version",
        )
    try:
        saved = migrate_version_1(saved) if saved["version"] == 1 else saved
        settings = _parse_settings(saved["settings"])
        return settings, _parse_statistics(saved, settings)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"the key {error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(
            f"The saved counts are corrupt ({cause}). Save them again.", code="invalid_saved_counts"
        ) from None


def _parse_settings(saved: Json) -> CountSettings:
    """Parse the "settings" object, and validate the type of each field."""
    fields = {SETTING_FIELDS[key]: value for key, value in saved.items()}
    fields["ignore"] = _parse_labels(saved.get("ignore", []), "ignore")
    settings = CountSettings(**fields)
    for field, field_type in get_type_hints(CountSettings).items():
        if field != "ignore":
            _validate_field(field, isinstance(getattr(settings, field), field_type))
    _validate_field("empty", settings.empty in (None, 0, 1, "skip"))
    return settings


def _parse_statistics(saved: Json, settings: CountSettings) -> SufficientStatistics:
    """Parse a version 2 document, and validate that its fields are mutually consistent."""
    labels = _parse_labels(saved["labels"], "labels")
    declared_labels = _parse_labels(saved["declared"], "declared")
    unlisted_labels = _parse_labels(saved["left_out"], "left_out")
    _parse_labels([*labels, *unlisted_labels], "labels")  # They must be disjoint and of one type.
    _validate_field("declared", set(declared_labels) <= set(labels))

    counters = InputCounters(
        **{COUNTER_FIELDS[key]: count for key, count in saved["events"].items()}
    )
    schemes = tuple(saved["schemes"])
    _validate_field(
        "events",
        all(type(count) in (int, float) and 0 <= count < MAX_SAVED_VALUE for count in counters),
    )
    _validate_field("schemes", all(isinstance(scheme, str) for scheme in schemes))
    unit_keys = np.frombuffer(bytes.fromhex(saved["units"]), "<i8").astype(np.int64)
    _validate_field("units", (unit_keys[1:] > unit_keys[:-1]).all())
    moment_count = 3 if len(saved["size"]) == 3 else 1
    total_moments = _parse_array(saved["size"], (moment_count,), "size", integer=moment_count == 1)

    key_limits = [len(labels), len(labels)]
    if settings.has_clusters:
        key_limits.append(len(unit_keys))
    entries = _parse_sparse_counts(saved["cells"], key_limits, moment_count, "cells")
    true_codes, predicted_codes = entries.keys[:2]
    may_match_partially = (true_codes >= 0) & (not settings.single_label)
    _validate_field("cells", ((predicted_codes != PARTIAL_MATCH_CODE) | may_match_partially).all())
    # Only a predicted label can be PARTIAL_MATCH_CODE.
    _validate_field("cells", (np.delete(entries.keys, 1, axis=0) >= NO_LABEL_CODE).all())
    if settings.single_label:
        entry_totals = entries.moments.sum(axis=1)
        _validate_field("size", np.allclose(entry_totals, total_moments, rtol=1e-9, atol=0))

    profiles = None
    if saved["profiles"] is not None:
        key_limits = [len(unit_keys), len(labels), *[MAX_EXACT_INTEGER] * 3]
        profiles = _parse_sparse_counts(saved["profiles"], key_limits, moment_count, "profiles")
        _validate_field("profiles", (profiles.keys[:2] >= NO_LABEL_CODE).all())
        _validate_field("profiles", (profiles.keys[2:] >= 0).all())
        row_count = profiles.row_counts[profiles.keys[1] == NO_LABEL_CODE].sum()
        _validate_field("profiles", row_count <= total_moments[0])

    products = saved["products"] and _parse_cross_products(saved["products"], len(labels))
    _validate_field("products", bool(products) or settings.single_label or settings.has_clusters)
    if settings.has_clusters and NO_LABEL_CODE in entries.keys[2][get_weights(entries.moments) > 0]:
        # Version 1 stored clusters only as cross products, so their entries have no unit.
        _validate_field("products", products and products.unit_count)
    return SufficientStatistics(
        labels,
        entries,
        total_moments,
        declared_labels=declared_labels,
        unlisted_labels=unlisted_labels,
        score_column_count=int(_parse_array(saved["width"], (), "width", integer=True)),
        counters=counters,
        schemes=schemes,
        profiles=profiles,
        cross_products=products,
        unit_keys=unit_keys,
    )


def _parse_labels(saved: object, field: str) -> tuple[Label, ...]:
    """Parse a list of unique, mutually comparable labels."""
    if not isinstance(saved, list):
        raise ValueError(f"'{field}' is not a list")
    _validate_field(field, set(map(type, saved)) <= {int, bool, str})
    _validate_field(field, len(sort_labels(saved)) == len(saved))
    return tuple(saved)


def _parse_sparse_counts(
    saved: Json, key_limits: list[int], moment_count: int, field: str
) -> SparseCounts:
    """Parse nonempty entries whose key row i is below `key_limits[i]`."""
    entry_count = len(saved["keys"][0])
    key_shape = (len(key_limits), entry_count)
    moment_shape = (moment_count, entry_count)
    keys = _parse_array(saved["keys"], key_shape, field, integer=True, minimum=PARTIAL_MATCH_CODE)
    moments = _parse_array(saved["mass"], moment_shape, field, integer=moment_count == 1)
    _validate_field(field, (moments[0] > 0).all() and (keys < np.array(key_limits)[:, None]).all())
    return SparseCounts(keys, moments)


def _parse_cross_products(saved: Json, label_count: int) -> CrossProducts:
    """Parse the "products" object."""
    full_matrix = saved["linked"]
    unit_count = int(_parse_array(saved["number"], (), "products", integer=True))
    within_label = _parse_array(saved["own"], (label_count, 3, 3), "products")
    with_totals = _parse_array(saved["shared"], (label_count, 3, 3), "products")
    if full_matrix is not None:
        full_matrix = _parse_array(full_matrix, (3 * label_count, 3 * label_count), "products")
    return CrossProducts(unit_count, within_label, with_totals, full_matrix)


def _parse_array(
    values: Any, shape: tuple[int, ...], field: str, *, integer: bool = False, minimum: int = 0
) -> Array:
    """Parse nested lists as an array of `shape`: int64 if `integer`, and otherwise float64."""
    array = np.array(values, float)
    array = array if array.size else array.reshape(shape)
    _validate_field(field, array.shape == shape)
    _validate_field(field, ((array >= minimum) & (array < MAX_SAVED_VALUE)).all())
    if not integer:
        return array
    _validate_field(field, (array % 1 == 0).all() and array.sum() < MAX_EXACT_INTEGER)
    return array.astype(np.int64)


def _validate_field(field: str, is_valid: object) -> None:
    """Raise a `ValueError` that names `field` unless `is_valid` is truthy."""
    if not is_valid:
        raise ValueError(f"'{field}' is not valid")
