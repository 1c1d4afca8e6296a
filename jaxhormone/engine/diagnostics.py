"""When a subject has converged."""

from collections.abc import Mapping

import numpy as np
from arviz_stats.base import array_stats

from jaxhormone.engine.protocol import Diagnostics

LARGEST_R_HAT = 1.01
SMALLEST_ESS = 400


def diagnose(draws: np.ndarray) -> Diagnostics:
    """Of one quantity, with axes chain and draw. Draws where it is undefined rank above all."""
    draws = np.asarray(draws, float)
    draws = np.where(np.isnan(draws), 2 * np.nanmax(np.abs(draws), initial=0) + 1, draws)
    if np.ptp(draws) == 0:
        return Diagnostics(ess_bulk=float(draws.size), r_hat=1.0)
    # R-hat needs two chains.
    chains = draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return Diagnostics(float(array_stats.ess(draws)), float(array_stats.rhat(chains)))


def shortfall(diagnostics: Mapping[str, Diagnostics]) -> str:
    """What keeps these quantities from having converged, or an empty string."""
    failing = {
        name: found
        for name, found in diagnostics.items()
        if not (found.r_hat <= LARGEST_R_HAT and found.ess_bulk >= SMALLEST_ESS)
    }
    if not failing:
        return ""
    name = min(failing, key=lambda name: failing[name].ess_bulk)
    return (
        f"{name} has R-hat {failing[name].r_hat:.3f} and ESS {failing[name].ess_bulk:.0f}, "
        f"where at most {LARGEST_R_HAT} and at least {SMALLEST_ESS} are needed"
    )
