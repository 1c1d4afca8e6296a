"""Bayesian inference for hormone data, on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxhormone.api import deconvolve, demo, save, simulate
    from jaxhormone.data.series import Series
    from jaxhormone.engine.compiler import configure_jax
    from jaxhormone.errors import InputError
    from jaxhormone.models.deconvolution.paper import PaperPriors
    from jaxhormone.models.deconvolution.presets import Preset
    from jaxhormone.models.deconvolution.simulate import Response, Scenario
    from jaxhormone.report.page import write_report
    from jaxhormone.results.fit import Fit
    from jaxhormone.results.folder import load

__all__ = [
    "Fit",
    "InputError",
    "PaperPriors",
    "Preset",
    "Response",
    "Scenario",
    "Series",
    "configure_jax",
    "deconvolve",
    "demo",
    "load",
    "save",
    "simulate",
    "write_report",
]

# Imported on first use, so that `--help` and `load` do not wait for JAX.
_HOMES = {
    "Fit": "results.fit",
    "InputError": "errors",
    "PaperPriors": "models.deconvolution.paper",
    "Preset": "models.deconvolution.presets",
    "Response": "models.deconvolution.simulate",
    "Scenario": "models.deconvolution.simulate",
    "Series": "data.series",
    "configure_jax": "engine.compiler",
    "load": "results.folder",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
