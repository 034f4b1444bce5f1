"""Reads files: `formats` opens each kind, and `tables` finds, pairs and counts their columns."""
