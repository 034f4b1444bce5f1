"""Migration of saved counts from format version 1 to version 2."""

import numpy as np

from fmeasure.core.sparse_counts import NO_LABEL_CODE, get_weights, sum_cell_outcomes
from fmeasure.core.types import Array, Json

SETTINGS_BY_KIND: frozendict[str, Json] = frozendict(
    single={"kind": "multiclass", "one_label": True},
    multilabel={"kind": "multilabel"},
    spans={"kind": "spans"},
)
RENAMED_COUNTER_KEYS = frozendict(tokens="compared", same_tags="identical")
SCHEME_KEY_PREFIX = "scheme "  # Version 1 stored each tag scheme as a counter with this prefix.
MIN_DENOMINATOR = 1e-300  # Avoids 0/0 for an outcome that never occurs.


def migrate_version_1(saved: Json) -> Json:
    """Return the version 2 equivalent of a parsed version 1 document."""
    settings = {**saved["settings"], **SETTINGS_BY_KIND[saved["kind"]]}
    settings["knows_tn"] = settings.pop("tn", None) is None
    settings["knows_rows"] = settings.pop("rows", None) is None
    scheme_keys = [key for key in saved["events"] if key.startswith(SCHEME_KEY_PREFIX)]

    keys = np.array(saved["cells"]["keys"], np.int64)
    true_codes, predicted_codes = keys
    labels = saved["labels"]
    moments = np.array(saved["cells"]["mass"], float)
    if keys.max(initial=NO_LABEL_CODE) >= len(labels):
        raise ValueError("'cells' is not valid")
    # Version 1 does not record which labels were declared, but only declared labels can be unused
    # or unsorted.
    used_label_count = len(np.unique(keys[keys >= 0]))
    is_declared = used_label_count < len(labels) or labels != sorted(labels) or saved["left_out"]
    # Version 1 did not store cluster keys.
    cluster_keys = [[NO_LABEL_CODE] * len(true_codes)] if settings.get("cluster") else []

    profiles = saved["profiles"]
    products = saved["units"]
    if profiles is not None:
        no_codes = [NO_LABEL_CODE] * len(profiles["keys"][0])
        unit_and_label_keys = [no_codes, no_codes]
        profiles = {**profiles, "keys": unit_and_label_keys + profiles["keys"]}
    if products is not None:
        outcomes = sum_cell_outcomes(true_codes, predicted_codes, get_weights(moments), len(labels))
        products = {**products, "shared": _compute_products_with_totals(products, outcomes)}
    return {
        **saved,
        "settings": settings,
        "declared": labels if is_declared or "columns" in settings else [],
        "width": 0,
        "cells": {**saved["cells"], "keys": saved["cells"]["keys"] + cluster_keys},
        "profiles": profiles,
        "products": products,
        "units": "",
        "events": {
            RENAMED_COUNTER_KEYS.get(key, key): count
            for key, count in saved["events"].items()
            if key not in scheme_keys
        },
        "schemes": [key.removeprefix(SCHEME_KEY_PREFIX) for key in scheme_keys],
    }


def _compute_products_with_totals(products: Json, outcomes: Array) -> Array:
    """Return `CrossProducts.with_totals`, with shape `(labels, 3, 3)`, from version 1 products."""
    label_count = outcomes.shape[1]
    if products["linked"] is not None:
        full_matrix = np.array(products["linked"], float)
        return full_matrix.reshape(label_count, 3, label_count, 3).sum(axis=2)
    # Only the sum over labels was stored, so it is distributed in proportion to the outcomes.
    within_label = np.array(products["own"], float).reshape(label_count, 3, 3)
    between_labels = np.maximum(np.array(products["total"], float) - within_label.sum(axis=0), 0)
    proportions = outcomes / np.maximum(outcomes.sum(axis=1, keepdims=True), MIN_DENOMINATOR)
    return within_label + proportions.T[:, :, None] * between_labels
