"""A driver and its response: two single-hormone models, joined by a link."""
