"""Subjects that share distributions, for one hormone or a pair."""
