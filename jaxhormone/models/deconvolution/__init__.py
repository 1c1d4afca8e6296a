"""Bayesian deconvolution of a pulsatile hormone."""
