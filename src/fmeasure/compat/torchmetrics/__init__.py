"""TorchMetrics-compatible metric classes, which accumulate counts on the tensors' device."""
