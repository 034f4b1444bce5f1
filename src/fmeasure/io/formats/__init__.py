"""File readers, with one module per format."""
