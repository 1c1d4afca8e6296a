"""Figures and the HTML report, from a saved fit."""
