"""What a fit reports, computed for every draw."""

import itertools

import numpy as np
from jaxtyping import Array

from jaxhormone.core import compartments, turnover
from jaxhormone.core.compartments import Parameters
from jaxhormone.engine import compiler
from jaxhormone.models.pkpd.chain import Draw
from jaxhormone.models.pkpd.model import Model
from jaxhormone.models.pkpd.parameters import CORRELATED, DRUG, RESPONSE, named
from jaxhormone.models.pkpd.population import Population

POPULATION = "population"
UNITS = {name: x.unit for name, x in (DRUG | RESPONSE).items()} | {
    "terminal_half_life": "h",
    "mean_response": "concentration",
    "amplitude": "concentration",
    "peak_time": "h",
    "drug_error": "fraction",
    "proportional_error": "fraction",
    "additive_error": "concentration",
}
DRUG_QUANTITIES = {*DRUG, *(f"tau_{name}" for name in DRUG), "terminal_half_life", "drug_error"}


def derived(is_turnover: bool, parameters: Parameters) -> dict[str, Array]:
    found = {}
    if "cl" in parameters:
        found["terminal_half_life"] = compartments.terminal_half_life(parameters)
    if is_turnover:
        rhythm = turnover.steady(parameters)
        found |= dict(zip(("mean_response", "amplitude", "peak_time"), rhythm, strict=True))
    return found


def population(model: Model, draws: Draw) -> Population:
    size = len(model.structure.names)
    return Population(
        model.structure.named_links,
        np.reshape(draws.sites["mean"], (-1, size)) + np.asarray(model.centres, float),
        np.reshape(draws.root, (-1, size, size)).astype(float),
        {name: np.ravel(x).astype(float) for name, x in draws.errors(model).items()},
        float(model.window),
    )


def variation(population: Population) -> dict[str, np.ndarray]:
    """Spreads, the correlations that are not zero by design, and the errors."""
    names, covariance = list(population.links), population.root @ population.root.swapaxes(1, 2)
    spreads = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    found = {f"tau_{name}": x for name, x in zip(names, spreads.T, strict=True)}
    for first, second in itertools.combinations(range(len(names)), 2):
        if {names[first], names[second]} <= set(CORRELATED) and covariance[:, first, second].any():
            correlation = covariance[:, first, second] / spreads[:, first] / spreads[:, second]
            found[f"corr_{names[first]}_{names[second]}"] = correlation
    return found | population.errors


def by_subject(model: Model, draws: Draw, individuals: list[str]) -> dict[str, dict]:
    """For the population and each individual, each quantity with axes chain and draw."""
    offsets = np.concatenate([draws.sites["mean"][..., None], draws.offsets], axis=-1)
    rows = np.moveaxis(offsets + np.asarray(model.centres, float)[:, None], 2, 0)
    values = named(model.structure.named_links, rows, float(model.window))
    values |= compiler.call(derived, (model.has_quadrature,), values)
    found = {
        subject: {name: x[..., index].astype(float) for name, x in values.items()}
        for index, subject in enumerate([POPULATION, *individuals])
    }
    shared = variation(population(model, draws))
    found[POPULATION] |= {name: x.reshape(offsets.shape[:2]) for name, x in shared.items()}
    return found


def key(subject: str, quantity: str) -> str:
    """In diagnostics, and so in the message of a fit that has not converged."""
    return quantity if subject == POPULATION else f"{quantity} of {subject}"
