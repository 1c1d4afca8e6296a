"""What a study of two groups would find: simulate its subjects, fit them, and count."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jaxhormone.data.series import FEWEST_TIMES, MOST_SAMPLES, Series
from jaxhormone.engine import runner
from jaxhormone.engine.protocol import Progress, Reporter, Settings
from jaxhormone.errors import InputError
from jaxhormone.models.calls import call
from jaxhormone.models.deconvolution import effects
from jaxhormone.models.deconvolution import fit as single
from jaxhormone.models.deconvolution.build import Choices
from jaxhormone.models.deconvolution.model import Model, State
from jaxhormone.models.deconvolution.population import fit as pooled
from jaxhormone.models.deconvolution.quantities import quantities
from jaxhormone.models.deconvolution.simulate import VARIED, Scenario, simulate
from jaxhormone.results.fit import Fit
from jaxhormone.results.scoring import TOLERANCE, score
from jaxhormone.results.summary import contrast

GROUPS = ("control", "patient")
TESTED = ("pulse_frequency", "pulse_mass", "half_life", "baseline")
POOL_FACTOR, POOL_RANGE = 10, (100, 1000)
"""The pool's own luck counts in every study, so it must be far larger than one."""
BLOCKS = 10


class Plan(NamedTuple):
    """`power` has a row for each group size and quantity, and `detection` one for each group."""

    power: pd.DataFrame
    detection: pd.DataFrame


@dataclass(frozen=True)
class Study:
    """`sizes` are subjects a group. Studies are drawn from a fitted `pool` of that many a group.

    With `population`, every study is simulated and fitted afresh instead.
    """

    scenario: Scenario
    hormone: str
    sizes: Sequence[int]
    pool: int
    studies: int
    population: bool

    def __post_init__(self) -> None:
        for name, values, least in (
            ("subjects", self.sizes, 2),
            ("pool", [self.pool], 4),
            ("studies", [self.studies], 1),
        ):
            if not values or any(not (least <= x <= 10_000 and x == int(x)) for x in values):
                raise InputError(f"Give --{name} a whole number from {least} to 10,000.")
        samples = self.scenario.duration // self.scenario.spacing
        if not FEWEST_TIMES <= samples <= MOST_SAMPLES:
            raise InputError(
                f"--duration and --spacing give {samples:.0f} samples. "
                f"Give minutes that make {FEWEST_TIMES} to {MOST_SAMPLES:,}."
            )
        self.scenario.scaled(self.ratios)

    @property
    def ratios(self) -> Mapping[str, float]:
        return self.scenario.effects or {}

    @property
    def tested(self) -> list[str]:
        return list(dict.fromkeys((*self.ratios, *TESTED)))


def usual_pool(sizes: Sequence[int]) -> int:
    return int(np.clip(POOL_FACTOR * max(sizes, default=0), *POOL_RANGE))


class _Simulated(NamedTuple):
    series: Series
    pulses: pd.DataFrame
    half_life: float


def _subjects(study: Study, group: str, scores: np.ndarray, seeds: np.ndarray) -> list[_Simulated]:
    """`scores` are their standard deviations from the group's typical subject."""
    typical = study.scenario.scaled(study.ratios if group == GROUPS[1] else {})
    found = []
    for number, (own, seed) in enumerate(zip(scores, seeds, strict=True)):
        ratios = dict(zip(VARIED, np.exp(typical.variation * own), strict=True))
        # One assay measures everyone.
        scenario = replace(typical.scaled(ratios | {"error_sd": 1}), variation=0, effects=None)
        (table, pulses, truth), name = simulate(scenario, 1, int(seed)), f"{group} {number}"
        series = Series(
            name,
            table["time (min)"].to_numpy(),
            table["lh"].to_numpy(),
            hormone=study.hormone,
            group=group,
        )
        found.append(_Simulated(series, pulses.assign(subject=name), truth["half_life"].item()))
    return found


class _Found(NamedTuple):
    """Of one subject: each quantity's draws, and the called pulses."""

    draws: Mapping[Any, Any]
    calls: pd.DataFrame


def _detection(study: Study, subject: _Simulated, found: _Found) -> dict[str, Any]:
    """Counts and sums."""
    series, pulses, half_life = subject
    tolerance = min(TOLERANCE, (study.scenario.interval or math.inf) / 3)
    samples = pd.DataFrame({"subject": series.subject, "time (min)": series.times})
    counts = score(pulses, found.calls.assign(subject=series.subject), samples, tolerance)
    return (
        {"group": series.group, "series": 1}
        | {name: counts[name] for name in ("true", "missed", "false")}
        | {"squares": float(found.draws["half_life"].mean() - half_life) ** 2}
    )


def _fit_apart(
    cohort: Sequence[Series], settings: Settings, choices: Choices, progress: Reporter | None
) -> list[_Found]:
    def finish(series: Series, model: Model, draws: State) -> _Found:
        pulses = single.pulses(series, draws, choices)
        return _Found(quantities(series, model, draws, pulses, choices), call(series, pulses))

    jobs = [single.brief_job(x, choices, partial(finish, x)) for x in cohort]
    outcomes = runner.run(single.SAMPLER, jobs, settings, progress).outcomes
    if failed := [x.message for x in outcomes if x.result is None]:
        raise InputError(f"A simulated subject could not be fitted: {failed[0]}")
    return [x.result for x in outcomes]


def _from_pool(
    study: Study, random: np.random.Generator, fit_fn: Callable[[list[Series]], list[_Found]]
) -> tuple[list[dict], list[dict]]:
    # Each control has a twin among the patients, and the pool has exactly the stated variation.
    # Otherwise its own luck would count in every study.
    scores, seeds = (
        random.normal(size=(study.pool, len(VARIED))),
        random.integers(2**31, size=study.pool),
    )
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    subjects = [x for group in GROUPS for x in _subjects(study, group, scores, seeds)]
    fits, rows = fit_fn([x.series for x in subjects]), []
    draws = {name: np.column_stack([x.draws[name].ravel() for x in fits]) for name in study.tested}

    def compared(name: str, controls: np.ndarray, patients: np.ndarray) -> dict[str, float]:
        cohort = [
            replace(subjects[0].series, subject=str(i), person="", group=group)
            for i, group in enumerate(np.repeat(GROUPS, len(controls)).tolist())
        ]
        chosen = draws[name][:, np.append(controls, study.pool + patients)]
        found = effects.contrasts(cohort, name, chosen).get(("group", *GROUPS[::-1]))
        return {} if found is None else contrast(found, True)

    blocks = np.array_split(np.arange(study.pool), min(BLOCKS, study.pool // 2))
    luck = {
        name: pd.Series([np.log(compared(name, x, x).get("median", np.nan)) for x in blocks]).sem()
        for name in draws
    }
    for size in np.repeat(study.sizes, study.studies):
        chosen = random.integers(study.pool, size=(2, size))
        rows += [
            {"subjects": size, "quantity": name, "luck": luck[name]} | compared(name, *chosen)
            for name in draws
        ]
    return rows, [_detection(study, *x) for x in zip(subjects, fits, strict=True)]


def _afresh(
    study: Study,
    random: np.random.Generator,
    fit_fn: Callable[[list[Series]], Fit],
    progress: Reporter | None,
) -> tuple[list[dict], list[dict]]:
    rows, counts, sizes = [], [], np.repeat(study.sizes, study.studies)
    for done, size in enumerate(sizes, 1):
        subjects = [
            x
            for group in GROUPS
            for x in _subjects(
                study,
                group,
                random.normal(size=(size, len(VARIED))),
                random.integers(2**31, size=size),
            )
        ]
        fit = fit_fn([x.series for x in subjects])
        found = fit.tables["effects"].set_index("quantity")
        tested = [x for x in study.tested if x in found.index]
        rows += found.loc[tested].reset_index().assign(subjects=size).to_dict("records")
        for subject in subjects:
            own = fit.only(subject.series.subject)
            counts.append(
                _detection(
                    study, subject, _Found(own.posterior["posterior"].to_dataset(), own.pulses)
                )
            )
        if progress:
            progress(Progress(done, len(sizes), noun="studies"))
    return rows, counts


def _power_error(studies: pd.DataFrame) -> float:
    """From their number, and from `luck`: the standard error of the pool's log ratio."""
    scores = ndtri((np.arange(50) + 0.5) / 50)[:, None]
    ratios = np.exp(scores * studies["luck"].fillna(0).to_numpy())
    lower, upper = studies[["lower", "upper"]].to_numpy(float).T
    powers, power = np.mean((lower > ratios) | (upper < ratios), axis=1), studies["power"].mean()
    return math.sqrt(powers.var() + power * (1 - power) / len(studies))


def plan(
    study: Study, settings: Settings, choices: Choices, progress: Reporter | None = None
) -> Plan:
    """Power is the share of studies whose 95% interval excludes a ratio of one, on either side."""
    random = np.random.default_rng(settings.seed)
    if study.population:
        rows, counts = _afresh(study, random, lambda x: pooled.fit(x, settings, choices), progress)
    else:
        rows, counts = _from_pool(
            study, random, lambda x: _fit_apart(x, settings, choices, progress)
        )
    keys = ["subjects", "quantity"]
    found = pd.DataFrame(rows).reindex(columns=[*keys, "median", "lower", "upper", "luck"])
    found["power"] = (found["lower"] > 1) | (found["upper"] < 1)
    summaries = {"power": "mean", "median": "median", "lower": "median", "upper": "median"}
    alike = found.groupby(keys, sort=False)
    power = (
        alike.agg(summaries).assign(power_error=[_power_error(x) for _, x in alike]).reset_index()
    )
    power.insert(2, "true_ratio", [float(study.ratios.get(x, 1)) for x in power["quantity"]])
    totals = pd.DataFrame(counts).groupby("group", sort=False).sum()
    true = totals["true"].where(totals["true"] > 0)
    detection = {
        "series": totals["series"],
        "pulses_per_series": totals["true"] / totals["series"],
        "detection_rate": 1 - totals["missed"] / true,
        "false_per_series": totals["false"] / totals["series"],
        "error_rate": (totals["missed"] + totals["false"]) / true,
        "half_life_rmse": (totals["squares"] / totals["series"]) ** 0.5,
    }
    return Plan(power, pd.DataFrame(detection).reset_index())
