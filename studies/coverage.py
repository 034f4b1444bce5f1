"""Measure how often each nominal 95% CI contains the population score: `make coverage-study`.

Prints the mean and minimum coverage in percent over six populations (balanced and imbalanced
classes, at three skill levels), and the false alarm rate of the paired test.
"""

import argparse
import os
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

import fmeasure as fm
from studies.populations import MultilabelPopulation, Population, SpanPopulation

SAMPLE_SIZES = (25, 100, 1000)
SKILL_LEVELS = (0.5, 0.75, 0.9)
PAIRED_IMPROVEMENT = 0.3
BATCH_ROW_COUNT = 100_000


class CoverageCase(NamedTuple):
    """A metric, and the family of populations on which its CI is evaluated."""

    name: str
    population_type: type[Population]
    class_count: int
    metric_options: Mapping
    population_options: Mapping = frozendict()
    paired: bool = False  # whether the CI is for the difference between two systems

    def make_populations(self):
        return [
            self.population_type(self.class_count, imbalanced, skill, **self.population_options)
            for imbalanced, skill in product((False, True), SKILL_LEVELS)
        ]


class CoverageResult(NamedTuple):
    """Percentages for one sample size."""

    coverage: float  # of the CIs that were reported
    false_alarm_rate: float  # between equal systems; NaN unless the case is paired
    interval_rate: float  # of the trials that reported a CI


BINARY = frozendict(positive=1)
F2 = frozendict(beta=2)
MICRO = frozendict(average="micro")
MACRO = frozendict(average="macro")
WEIGHTED = frozendict(average="weighted")
SAMPLES = frozendict(average="samples")
WITH_WEIGHTS = frozendict(weighted=True)
WITH_CLUSTERS = frozendict(cluster_size=5)
CASES = [
    CoverageCase("Binary F1", Population, 2, BINARY),
    CoverageCase("Binary F2", Population, 2, BINARY | F2),
    CoverageCase("Binary F0.5", Population, 2, BINARY | {"beta": 0.5}),
    CoverageCase("Binary F1, weights", Population, 2, BINARY, WITH_WEIGHTS),
    CoverageCase("Binary F1, clusters", Population, 2, BINARY, WITH_CLUSTERS),
    CoverageCase("Micro F1, 10 classes", Population, 10, MICRO),
    CoverageCase("Micro F1, 3 classes, one excluded", Population, 3, MICRO | {"exclude": [0]}),
    CoverageCase("Macro F1, 3 classes", Population, 3, MACRO),
    CoverageCase("Macro F1, 10 classes", Population, 10, MACRO),
    CoverageCase("Macro F2, 10 classes", Population, 10, MACRO | F2),
    CoverageCase("Macro F1, 3 classes, weights", Population, 3, MACRO, WITH_WEIGHTS),
    CoverageCase("Macro F1, 3 classes, clusters", Population, 3, MACRO, WITH_CLUSTERS),
    CoverageCase("Weighted F1, 3 classes", Population, 3, WEIGHTED),
    CoverageCase("Weighted F1, 10 classes", Population, 10, WEIGHTED),
    CoverageCase("Multilabel, one label", MultilabelPopulation, 6, {"positive": 3}),
    CoverageCase("Multilabel micro F1", MultilabelPopulation, 6, MICRO),
    CoverageCase("Multilabel macro F1", MultilabelPopulation, 6, MACRO),
    CoverageCase("Multilabel macro F1, 50 labels", MultilabelPopulation, 50, MACRO),
    CoverageCase("Multilabel weighted F1", MultilabelPopulation, 6, WEIGHTED),
    CoverageCase("Multilabel samples F1", MultilabelPopulation, 6, SAMPLES),
    CoverageCase(
        "Multilabel samples F1, clusters", MultilabelPopulation, 6, SAMPLES, WITH_CLUSTERS
    ),
    CoverageCase("Spans, one type", SpanPopulation, 4, {"positive": "0"}),
    CoverageCase("Spans, micro F1", SpanPopulation, 4, MICRO),
    CoverageCase("Spans, macro F1", SpanPopulation, 4, MACRO),
    CoverageCase("Difference, binary F1", Population, 2, BINARY, paired=True),
    CoverageCase(
        "Difference, binary F1, clusters", Population, 2, BINARY, WITH_CLUSTERS, paired=True
    ),
    CoverageCase("Difference, micro F1, 10 classes", Population, 10, MICRO, paired=True),
    CoverageCase("Difference, macro F1, 3 classes", Population, 3, MACRO, paired=True),
    CoverageCase("Difference, macro F1, 10 classes", Population, 10, MACRO, paired=True),
    CoverageCase(
        "Difference, weighted F1, weights", Population, 3, WEIGHTED, WITH_WEIGHTS, paired=True
    ),
    CoverageCase("Difference, multilabel macro F1", MultilabelPopulation, 6, MACRO, paired=True),
    CoverageCase(
        "Difference, multilabel samples F1", MultilabelPopulation, 6, SAMPLES, paired=True
    ),
    CoverageCase("Difference, spans micro F1", SpanPopulation, 4, MICRO, paired=True),
]


def sample_test_set(population, rng, row_count):
    y_true, y_pred_a, y_pred_b, options = population.sample(rng, row_count)
    if type(population) is Population:  # the population score includes classes absent from a sample
        options["labels"] = range(population.class_count)
    return y_true, {"a": y_pred_a, "b": y_pred_b}, options


def estimate_population_scores(population, case, rng, row_count):
    """Return the scores of systems A and B on `row_count` rows, and on at least one batch."""
    batch_count = max(row_count // BATCH_ROW_COUNT, 1)
    batches = [sample_test_set(population, rng, BATCH_ROW_COUNT) for _ in range(batch_count)]
    system_counts = (
        sum(fm.count(y_true, systems[name], **options) for y_true, systems, options in batches)
        for name in ("a", "b")
    )
    return [fm.Report(counts, **case.metric_options).value for counts in system_counts]


def simulate_coverage(
    case,
    population,
    sample_sizes=SAMPLE_SIZES,
    trial_count=2000,
    seed=0,
    reference_row_count=1_000_000,
):
    """Return a `CoverageResult` for each sample size."""
    rng = np.random.default_rng(seed)
    population = replace(population, improvement=PAIRED_IMPROVEMENT if case.paired else 0.0)
    null_population = replace(population, improvement=0.0)
    score_a, score_b = estimate_population_scores(population, case, rng, reference_row_count)
    true_value = score_b - score_a if case.paired else score_a

    def compare_sample(population, row_count):
        y_true, systems, options = sample_test_set(population, rng, row_count)
        return fm.compare(y_true, systems, **options, **case.metric_options).pairs[0]

    def evaluate_sample(row_count):
        y_true, systems, options = sample_test_set(population, rng, row_count)
        return fm.evaluate(y_true, systems["a"], **options, **case.metric_options)

    results = []
    for row_count in sample_sizes:
        is_covered, is_false_alarm = [], []
        for _ in range(trial_count):
            try:
                if case.paired:
                    interval = compare_sample(population, row_count)["interval"]
                    is_false_alarm.append(compare_sample(null_population, row_count)["significant"])
                else:
                    interval = evaluate_sample(row_count).interval
            except fm.InputError:  # the positive class is absent from the sample
                continue
            if interval:
                is_covered.append(interval[0] <= true_value <= interval[1])
        results.append(
            CoverageResult(
                coverage=100 * np.mean(is_covered or np.nan),
                false_alarm_rate=100 * np.mean(is_false_alarm or np.nan),
                interval_rate=100 * (len(is_covered) / trial_count),
            )
        )
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="run the cases whose name contains any of these")
    parser.add_argument("--runs", type=int, default=1000, help="trials per population and size")
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    headers = [*(f"n={size}" for size in SAMPLE_SIZES), "Min. CI reported", "Max. type I error"]
    print("| Metric |", " | ".join(headers), "|\n|---" + "|--:" * len(headers) + "|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for case in CASES:
            if arguments.filters and not any(text in case.name for text in arguments.filters):
                continue
            simulate_case = partial(simulate_coverage, case, trial_count=arguments.runs)
            futures = [
                pool.submit(simulate_case, population, seed=i)
                for i, population in enumerate(case.make_populations())
            ]
            results = np.array([future.result() for future in futures])
            coverages, false_alarm_rates, interval_rates = results.T  # each (sizes, populations)
            cells = [f"{np.nanmean(row):.1f}/{np.nanmin(row):.0f}" for row in coverages]
            cells.append(f"{interval_rates.min():.0f}")
            cells.append(f"{false_alarm_rates.max():.1f}" if case.paired else "")
            print(f"| {case.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
