"""A study's design: its groups, visits and covariates, and the contrasts that they give."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxhormone.data.series import Series
from jaxhormone.errors import InputError


class Contrast(NamedTuple):
    """`group` against `reference`, within a `term`. `weights` give it from the columns' effects."""

    term: str
    group: str
    reference: str
    weights: np.ndarray

    @property
    def label(self) -> str:
        return f"{self.term}: {self.group}" + (
            f" against {self.reference}" if self.reference else ""
        )


class Design(NamedTuple):
    """`matrix` has a column of ones, and then centred ones. `person` numbers each series' person.

    `groups` has each group's number of people, and its row of the matrix, with all else average.
    """

    matrix: np.ndarray
    person: np.ndarray
    contrasts: list[Contrast]
    groups: dict[str, tuple[int, np.ndarray]]

    @property
    def has_repeats(self) -> bool:
        return len(set(self.person)) < len(self.person)


class _Term(NamedTuple):
    name: str
    columns: np.ndarray
    contrasts: list[tuple[str, str, np.ndarray]]


def _factor(name: str, labels: Sequence[str], first: Sequence[str] = ()) -> _Term:
    """Each level against each earlier one. `first` come before the rest."""
    levels = list(dict.fromkeys([*first, *labels]))
    codes = list(map(levels.index, labels))
    rows = np.eye(len(levels))[:, 1:]
    pairs = itertools.combinations(range(len(levels)), 2)
    contrasts = [(str(levels[j]), str(levels[i]), rows[j] - rows[i]) for i, j in pairs]
    return _Term(name, rows[codes] - rows[codes].mean(axis=0), contrasts)


def _covariate(name: str, cohort: Sequence[Series], step: float | None) -> _Term:
    values = np.array([series.covariates.get(name, np.nan) for series in cohort], float)
    if not np.isfinite(values).all():
        lacking = cohort[int(np.argmin(np.isfinite(values)))].subject
        raise InputError(f"Subject {lacking} has no value of the covariate {name}. Give it one.")
    if not np.ptp(values):
        raise InputError(f"The covariate {name} is the same for all subjects. Leave it out.")
    step = step or float(f"{np.ptp(values):g}" if len(set(values)) == 2 else f"{values.std():.1g}")
    return _Term(name, (values - values.mean())[:, None] / step, [(f"+{step:g}", "", np.ones(1))])


def _interaction(groups: _Term, visits: _Term) -> _Term:
    columns = np.array(list(map(np.kron, groups.columns, visits.columns, strict=True)))
    contrasts = [
        (
            f"{group} ({visit} against {earlier})",
            f"{other} ({visit} against {earlier})",
            np.kron(x, y),
        )
        for (group, other, x), (visit, earlier, y) in itertools.product(
            groups.contrasts, visits.contrasts
        )
    ]
    return _Term("group by visit", columns - columns.mean(axis=0), contrasts)


def design(cohort: Sequence[Series], whole: Design | None = None) -> Design:
    """Visits, and their interaction with groups, are terms where the data can tell them apart.

    A part of a `whole` study keeps its covariates' steps.
    """
    if not cohort:
        return Design(np.ones((0, 1)), np.zeros(0, int), [], {})
    person, terms = pd.factorize(np.array([x.person for x in cohort]))[0], []
    matrix, labels = np.ones((len(cohort), 1)), [x.group for x in cohort]

    def add(term: _Term, is_needed: bool = True) -> bool:
        nonlocal matrix
        wider = np.hstack([matrix, term.columns])
        fits = np.linalg.matrix_rank(wider) == wider.shape[1] < len(cohort)
        if is_needed and not fits:
            raise InputError(
                f"The effect of {term.name} cannot be told from the others with these "
                f"{len(cohort)} series. Leave it out, or add subjects."
            )
        if fits and term.contrasts:
            terms.append((term, matrix.shape[1]))
            matrix = wider
        return bool(fits and term.contrasts)

    # The first person may have missed the first visit.
    fullest = [x.visit for x in itertools.compress(cohort, person == np.bincount(person).argmax())]
    groups, visits = _factor("group", labels), _factor("visit", [x.visit for x in cohort], fullest)
    if any(labels) and not groups.contrasts:
        raise InputError(f"All usable subjects are in the group {labels[0]}. Omit --group.")
    if any(labels):
        add(groups)
    steps = {x.term: float(x.group) for x in whole.contrasts if not x.reference} if whole else {}
    for name in dict.fromkeys(name for series in cohort for name in series.covariates):
        add(_covariate(name, cohort, steps.get(name)))
    # Labels such as dates, which few people share, name visits but say nothing of an effect.
    are_shared = 2 * len({x.visit for x in cohort}) <= len(cohort)
    memberships = set(zip(labels, person, strict=True))
    stay = len(memberships) == len(set(person))
    if are_shared and add(visits, is_needed=False) and any(labels) and stay:
        add(_interaction(groups, visits), is_needed=False)

    def widened(weights: np.ndarray, first: int) -> np.ndarray:
        return np.pad(weights, (first, matrix.shape[1] - first - len(weights)))

    contrasts = [
        Contrast(term.name, group, reference, widened(weights, first))
        for term, first in terms
        for group, reference, weights in term.contrasts
    ]
    rows = {x: widened(np.append(1, row), 0) for x, row in zip(labels, groups.columns, strict=True)}
    sizes = Counter(label for label, _ in memberships)
    return Design(matrix, person, contrasts, {x: (sizes[x], row) for x, row in rows.items() if x})
