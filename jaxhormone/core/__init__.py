"""Pure, differentiable JAX: convolution kernels, error models and point processes."""
