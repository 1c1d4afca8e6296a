"""From a subject's draws to its curves, residuals and called pulses."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array
from scipy.special import expit

from jaxhormone.data.series import Series
from jaxhormone.engine import compiler, shapes
from jaxhormone.engine.packing import Packed
from jaxhormone.models import calls
from jaxhormone.models.calls import Pulses
from jaxhormone.models.generator import quantities
from jaxhormone.models.generator.blocks import Samples, Study, sample_minutes
from jaxhormone.models.generator.chain import State
from jaxhormone.models.generator.model import Model, amounts, log_assay, response
from jaxhormone.models.generator.priors import Choices
from jaxhormone.models.observed import observed
from jaxhormone.models.thinning import pooled, spaced
from jaxhormone.results.assemble import SubjectResult, drawn
from jaxhormone.results.summary import band

DRAWS = 400


def _curves(packed: Packed, draws: State) -> Array:
    """The concentration at the start of each minute of each block, and after its last."""
    model: Model = packed.unpack()
    blocks, width = model.blocks, model.blocks.minutes.shape[1]

    def one(state: State) -> Array:
        parameters = model.parameters(state.coordinates)
        before = jnp.roll(amounts(response(parameters, blocks), state.path), 1, axis=0)

        def after(minutes: Array) -> Array:
            part = blocks._replace(minutes=blocks.minutes & (jnp.arange(width) < minutes))
            change = response(parameters, part)
            return jnp.sum(change.kept * before + change.gain(state.path), axis=-1)

        return jax.vmap(after, out_axes=1)(jnp.arange(width + 1))

    return jax.lax.map(one, draws)


def _stray_probability(samples: Samples, fitted: Array, cv: Array, share: Array) -> Array:
    def log_density(strays: Array) -> Array:
        return jax.vmap(lambda x, cv: log_assay(samples, x, {"cv": cv, "stray_share": strays}))(
            fitted, cv
        )

    return jnp.mean(share * jnp.exp(log_density(jnp.ones(())) - log_density(share)), axis=0)


def _checks(series: Series, fitted: np.ndarray, cv: np.ndarray, share: float) -> xr.Dataset:
    columns = series.values, np.ones(len(series.values), bool), series.censored
    padded = shapes.pad_series((Samples(*(x[:, None] for x in columns)), fitted.T))  # type: ignore[arg-type]
    arguments = shapes.single_precision((padded[0], padded[1].T, cv, share))
    strays = compiler.prepare(_stray_probability, (), *arguments)(*arguments)[: len(series.values)]
    residuals = np.mean((series.values / fitted - 1) / cv[:, None], axis=0)
    return xr.Dataset(
        {
            "residual": ("sample", np.where(series.censored, np.nan, residuals)),
            "stray_probability": ("sample", np.nan_to_num(strays)),
        }
    )


def episodes(on: np.ndarray, rates: np.ndarray, start: float) -> Pulses:
    """Each row's switches on within one record, and what is secreted until the next switch off."""
    began = np.diff(on.astype(np.int8), axis=1, prepend=1) == 1
    numbers, shape = began.cumsum(axis=1), (len(on), 2 + began.sum(axis=1).max())
    times, rows = np.full(shape, np.nan), np.arange(len(on))[:, None]
    times[began.nonzero()[0], numbers[began]] = start + began.nonzero()[1]
    places = (rows * shape[1] + numbers).ravel()
    masses = np.bincount(places, (on * rates).ravel(), times.size).reshape(shape)
    return Pulses(times[:, 1:], np.where(np.isnan(times), np.nan, masses)[:, 1:])


def _crossings(series: Series, on: np.ndarray, pulses: Pulses, threshold: float) -> pd.DataFrame:
    """The paper's calls: P(on) rises past the threshold. The probability is its peak."""
    chance, rows = on.mean(axis=0), []
    above = np.append(chance > threshold, False)
    for start in np.flatnonzero(above[1:] & ~above[:-1]) + 1:
        peak = start + chance[start : start + above[start:].argmin()].argmax()
        latest = np.sum(pulses.times <= series.times[0] + peak, axis=1) - 1
        taken = np.flatnonzero(on[:, peak] & (latest >= 0))
        if taken.size:
            times, masses = (x[taken, latest[taken]] for x in pulses)
            described = calls.describe(series, times, masses, chance[peak])
            rows.append((series.times[0] + start, *described[1:]))
    return calls.tabulate(rows)


def result(
    study: Study, choices: Choices, model: Model, padded: Model, draws: State
) -> SubjectResult:
    every, values = pooled((draws, quantities.parameters(model, draws)))
    some, cv = spaced((every, values["cv"]), DRAWS)
    arguments = Packed.of(padded), some
    levels = compiler.prepare(_curves, (), *arguments)(*arguments).astype(float)
    on, phase = (
        quantities.by_minute(model, every.path.on),
        quantities.of_minutes(model, model.blocks.phase),
    )
    rates = (values["k"] * values["f"])[:, phase]
    starts, ends = (quantities.by_minute(model, x) for x in (levels[..., :-1], levels[..., 1:]))
    basal = expit(quantities.by_minute(model, every.path.noise))
    # Both records' curves have the first one's reach.
    tables, curves, checks, reach = [], [], [], 0.0
    for index, series in enumerate(study.records):
        own = np.flatnonzero(quantities.of_minutes(model, model.blocks.record) == index)
        times, pulses = (
            series.times[0] + np.arange(len(own)),
            episodes(on[:, own], rates[:, own], series.times[0]),
        )
        if choices.calling == "paper":
            table = _crossings(series, on[:, own], pulses, choices.threshold)
        else:
            table = calls.call(series, pulses, choices.threshold)
        if study.phases > 1:
            is_after = phase[own][(table["time"] - times[0]).to_numpy(int)]
            table["phase"] = np.array(["before", "after"])[is_after]
        reach = reach or calls.reach(series, pulses)
        columns = {
            "time": times,
            "record": np.full(len(own), float(index)),
            "on_probability": on[:, own].mean(axis=0),
            "pulse_probability": calls.probability(pulses, times, reach),
        }
        bands = band("concentration", starts[:, own]) | band("basal", basal[:, own])
        curves.append(xr.Dataset({name: ("point", x) for name, x in columns.items()} | bands))
        fitted = np.column_stack([starts[:, own], ends[:, own[-1]]])[:, sample_minutes(series)]
        checks.append(_checks(series, fitted, cv, choices.fixed["stray_share"]))
        tables.append(table.assign(hormone=series.hormone))
    records = np.repeat(np.arange(len(tables), dtype=float), [len(x.times) for x in study.records])
    groups = {
        "posterior": drawn(quantities.quantities(model, draws)),
        "curves": xr.concat(curves, "point").assign(reach=reach),
        "checks": xr.concat(checks, "sample"),
        "observed_data": observed(study.records).assign(record=("sample", records)),
    }
    return SubjectResult(pd.concat(tables, ignore_index=True), groups)
