"""A new pulse shape: secretion that switches on, holds steady, and switches off."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

import jaxhormone


class Plateau(NamedTuple):
    """It follows the Protocol `jaxhormone.core.pulses.PulseShape`."""

    @property
    def priors(self):
        """NumPyro distributions of any parameters beside `width`."""
        return {}

    def response(self, elapsed, rate, parameters):
        """What is left of a burst of unit mass, `elapsed` minutes after its centre."""
        length = 12**0.5 * parameters["width"]  # So that its SD is the width.
        secreting = jnp.clip(elapsed + length / 2, 0, length)
        since = jnp.maximum(elapsed - length / 2, 0)
        return -jnp.expm1(-rate * secreting) / (rate * length) * jnp.exp(-rate * since)


times, centres = np.arange(0.0, 320, 5), np.array([50, 160, 250])
curves = Plateau().response(times - centres[:, None], np.log(2) / 40, {"width": 8.0})
values = (1 + 4 * curves.sum(axis=0)) * np.random.default_rng(0).lognormal(0, 0.05, len(times))
series = jaxhormone.Series("ewe", times, values, hormone="lh")

# Chains start near the preset's width. From a far smaller one, they would tile a plateau with two.
choices = {"shape": Plateau(), "preset": jaxhormone.Preset(half_life=50, interval=100, width=9)}
fit = jaxhormone.deconvolve(series, **choices)
print(fit)
print(fit.pulses[["time", "mass", "probability"]])

if __name__ == "__main__":
    # A sound model has no small p-value. This fits 100 series that are drawn from the priors.
    print(jaxhormone.calibrate(series, replicates=100, **choices))
