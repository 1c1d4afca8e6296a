"""The fit and its folder."""
