"""The result types. Each holds its notes, and builds its own Document."""
