"""Markov kernels for one chain. They know densities, not hormones."""
