"""A study's doses and samples as arrays."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from jaxhormone.core import dosing
from jaxhormone.core.dosing import Timeline
from jaxhormone.data.study import Study

FEWEST_SAMPLES = 6
MOST_INTERVALS = 200_000
"""Over all courses, each counted as long as the longest."""


class Samples(NamedTuple):
    """Each was taken at the start of an `interval` of a `course`, after a `bolus` given then.

    The drug's `values` are logs. `censored` is None where no sample is.
    """

    interval: Array
    course: Array
    bolus: Array
    values: Array
    censored: Array | None


class Design(NamedTuple):
    """Courses lie along the timeline's last axis, and `owner` is each one's individual."""

    timeline: Timeline
    owner: Array
    samples: dict[str, Samples]


def problem(study: Study) -> str:
    """Why the study cannot be fitted, or an empty string."""
    if not study.routes:
        return "it has no dose before a sample. Add rows with AMT."
    for kind in ("drug", "response")[: 1 + study.has_response]:
        count = sum((~getattr(course, kind).censored).sum() for course in study.courses)
        if count < FEWEST_SAMPLES:
            return (
                f"it has {count} measured samples of the {kind}, and a fit needs {FEWEST_SAMPLES}. "
                "Check DVID, which is 1 for the drug and 2 for the response."
            )
    longest = 0.0
    for course in study.courses:
        times = [*course.drug.times, *course.response.times, *(x.time for x in course.doses)]
        hours = np.ptp(times) * study.has_response
        longest = max(longest, len(times) + hours / dosing.LONGEST_INTERVAL)
    if longest * len(study.courses) > MOST_INTERVALS:
        return (
            f"its {len(study.courses):,} occasions of up to {longest:,.0f} steps exceed the limit "
            f"of {MOST_INTERVALS:,} in all. Check the time unit, or divide the study."
        )
    return ""


def lay_out(study: Study, kinds: tuple[str, ...]) -> Design:
    """For the samples of these kinds: "drug", "response" or both."""
    longest = dosing.LONGEST_INTERVAL if "response" in kinds else np.inf
    numbers = {name: number for number, name in enumerate(study.individuals)}
    timelines, owners = list[Timeline](), []
    parts: dict[str, list] = {kind: [] for kind in kinds}
    for course in study.courses:
        times = np.concatenate([getattr(course, kind).times for kind in kinds])
        if times.size:
            timeline = dosing.timeline(course.doses, times, longest)
            for kind in kinds:
                own = getattr(course, kind)
                values = np.log(own.values) if kind == "drug" else own.values
                place = timeline.find(own.times), np.full(len(values), len(timelines))
                parts[kind].append((*place, own.bolus, values, own.censored))
            timelines.append(timeline)
            owners.append(numbers[course.individual])
    samples = {}
    for kind, part in parts.items():
        *columns, censored = map(np.concatenate, zip(*part, strict=True))
        samples[kind] = Samples(*columns, censored if censored.any() else None)  # type: ignore[arg-type, call-arg]
    return Design(dosing.stack(timelines), np.array(owners), samples)  # type: ignore[arg-type]
