"""One module per task. Each matches rows into decisions, which `aggregation` sums."""
