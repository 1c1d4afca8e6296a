"""Bayesian inference for hormone data, on JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxhormone.api.checking import check
    from jaxhormone.api.deconvolution import deconvolve, demo
    from jaxhormone.api.exporting import write_figures, write_workbook
    from jaxhormone.api.generator import compare, generator
    from jaxhormone.api.growth import predict_growth, train_growth
    from jaxhormone.api.output import save
    from jaxhormone.api.pkpd import dst, fit_pkpd
    from jaxhormone.api.planning import calibrate, plan
    from jaxhormone.api.simulation import simulate
    from jaxhormone.data.series import Series
    from jaxhormone.engine.compiler import configure_jax
    from jaxhormone.errors import InputError
    from jaxhormone.models.deconvolution.paper import PaperPriors
    from jaxhormone.models.deconvolution.presets import Preset
    from jaxhormone.models.deconvolution.simulate import Response, Scenario
    from jaxhormone.models.generator.simulate import GeneratorScenario
    from jaxhormone.models.growth.estimator import GrowthRegressor
    from jaxhormone.models.pkpd.mechanism import Mechanism
    from jaxhormone.models.pkpd.parameters import Parameter
    from jaxhormone.models.pkpd.suppression import Protocol
    from jaxhormone.report.page import write_report
    from jaxhormone.results.fit import Fit
    from jaxhormone.results.folder import load, load_growth
    from jaxhormone.results.learned import GrowthModel
    from jaxhormone.results.ranks import check_ranks

__all__ = [
    "Fit",
    "GeneratorScenario",
    "GrowthModel",
    "GrowthRegressor",
    "InputError",
    "Mechanism",
    "PaperPriors",
    "Parameter",
    "Preset",
    "Protocol",
    "Response",
    "Scenario",
    "Series",
    "calibrate",
    "check",
    "check_ranks",
    "compare",
    "configure_jax",
    "deconvolve",
    "demo",
    "dst",
    "fit_pkpd",
    "generator",
    "load",
    "load_growth",
    "plan",
    "predict_growth",
    "save",
    "simulate",
    "train_growth",
    "write_figures",
    "write_report",
    "write_workbook",
]

# Imported on first use, so that `--help` and `load` do not wait for JAX.
_HOMES = {
    "Fit": "results.fit",
    "GeneratorScenario": "models.generator.simulate",
    "GrowthModel": "results.learned",
    "GrowthRegressor": "models.growth.estimator",
    "InputError": "errors",
    "Mechanism": "models.pkpd.mechanism",
    "PaperPriors": "models.deconvolution.paper",
    "Parameter": "models.pkpd.parameters",
    "Preset": "models.deconvolution.presets",
    "Protocol": "models.pkpd.suppression",
    "Response": "models.deconvolution.simulate",
    "Scenario": "models.deconvolution.simulate",
    "Series": "data.series",
    "calibrate": "api.planning",
    "check": "api.checking",
    "check_ranks": "results.ranks",
    "compare": "api.generator",
    "configure_jax": "engine.compiler",
    "deconvolve": "api.deconvolution",
    "demo": "api.deconvolution",
    "dst": "api.pkpd",
    "fit_pkpd": "api.pkpd",
    "generator": "api.generator",
    "load": "results.folder",
    "load_growth": "results.folder",
    "plan": "api.planning",
    "predict_growth": "api.growth",
    "save": "api.output",
    "simulate": "api.simulation",
    "train_growth": "api.growth",
    "write_figures": "api.exporting",
    "write_report": "report.page",
    "write_workbook": "api.exporting",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
