"""A format-independent document model and its renderers. Nothing here imports a result type."""
