"""Tables of rows: open, find the columns, pair, count."""
