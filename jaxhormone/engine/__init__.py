"""The runner that every model samples through."""
