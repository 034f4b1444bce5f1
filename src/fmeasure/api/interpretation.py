"""Runs a public function on data in memory, with the search for its interpretation."""

from collections.abc import Callable, Mapping
from typing import Any

from fmeasure.api.parameters import select_input_options, select_report_options
from fmeasure.core.counts import Counts
from fmeasure.core.types import Data
from fmeasure.inputs.inference.search import Interpretation, resolve
from fmeasure.inputs.inference.spec import SpecBuilder
from fmeasure.results.base import DataSource
from fmeasure.tasks.aggregation import aggregate_counts
from fmeasure.tasks.base import MatchResult, Task
from fmeasure.tasks.dispatch import match_predictions


def interpret_inputs[T](
    inputs: Mapping[str, Data],
    arguments: Mapping[str, Any],
    build_result: Callable[[MatchResult, SpecBuilder], T],
    **match_options: Any,
) -> T:
    """Match `inputs`, and return `build_result(matches, spec)`.

    `arguments` holds all keyword arguments of the public function, since a candidate may add any
    of them. `match_options` go to `match_predictions`.
    """

    def interpret(spec: SpecBuilder) -> Interpretation[T]:
        matches = match_predictions(inputs, spec, **match_options)
        return Interpretation(build_result(matches, spec), matches.compute_fingerprint)

    return resolve(interpret, select_input_options(arguments), arguments)


def count_inputs(
    inputs: Mapping[str, Data], arguments: Mapping[str, Any], task: Task | None = None
) -> Counts:
    """Match `inputs`, which may be one batch of many, and return their counts."""
    return interpret_inputs(
        inputs, arguments, lambda matches, _: aggregate_counts(matches), task=task, is_batch=True
    )


def get_result_options(arguments: Mapping[str, Any], spec: SpecBuilder) -> dict[str, Any]:
    """Return the keyword arguments that the constructors of results share."""
    options = select_report_options({**arguments, **spec.assumed})
    return options | {"source": DataSource(input_spec=spec.build())}
