"""Loading and summing of the counts that were saved for shards."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from fmeasure.core.counts import Counts
from fmeasure.core.errors import InputError
from fmeasure.inputs.label_parsing import parse_labels
from fmeasure.io.dataset import CountsDataset
from fmeasure.io.sources import Source, Workspace, report_duplicate_shards


def read_counts(
    workspace: Workspace, arguments: Sequence[str], match: str | None, value_tasks: Collection[str]
) -> CountsDataset:
    """Sum saved counts. The labels of `value_tasks` are cell values, so they are parsed again."""
    sources = [*workspace.resolve_sources(argument) for argument in arguments]
    seen_paths: set[Path] = set()
    for source in sources:
        if source.path.resolve() in seen_paths:
            raise InputError(
                f"{source.name} is passed twice, so it would be counted twice. Pass it once.",
                code="duplicate_id",
            )
        seen_paths.add(source.path.resolve())
    shards = list(map(_load_counts, sources))
    label_types = {type(label) for shard in shards for label in shard.labels[:2]}
    labels_differ = len(label_types) > 1 or len({shard.labels for shard in shards}) > 1
    if str in label_types and labels_differ and shards[0].settings.task_name in value_tasks:
        shards = _unify_labels(shards, match or shards[0].settings.match)
    return CountsDataset(sum(shards[1:], shards[0]), report_duplicate_shards(sources))


def _load_counts(source: Source) -> Counts:
    """Load one JSON file of counts, and prefix any error with its name."""
    with source.open() as file:
        text = file.read()
    try:
        return Counts.from_json(text)
    except InputError as error:
        raise InputError(f"{source.name}: {error}", code=error.code) from None


def _unify_labels(shards: Sequence[Counts], match: str | None) -> list[Counts]:
    """Parse the labels of separately parsed `shards` jointly, as if they were from one file."""
    [parsed_labels] = parse_labels([[*shard.labels for shard in shards]], match)
    label_iterator = iter(parsed_labels)
    shard_labels: list[Any] = [tuple(islice(label_iterator, len(shard.labels))) for shard in shards]
    if any(None in labels or len(set(labels)) < len(labels) for labels in shard_labels):
        return list(shards)  # a shard deliberately kept these labels distinct
    return [shard.rename_labels(labels) for shard, labels in zip(shards, shard_labels, strict=True)]
