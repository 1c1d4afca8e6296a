"""Each subject's driver and response: two columns of a table, or two tables."""

from dataclasses import replace

import numpy as np

from jaxhormone.data import hormones, layout, read, sources
from jaxhormone.data.columns import normalise
from jaxhormone.data.grid import Grid
from jaxhormone.data.hormones import Known
from jaxhormone.data.options import Options
from jaxhormone.data.read import Cohort, Data
from jaxhormone.data.samples import Reading
from jaxhormone.data.series import Pair, Series
from jaxhormone.data.times import DAY
from jaxhormone.errors import InputError


def _names(driver: str | None, response: str | None, options: Options) -> list[str]:
    names = [normalise(name or "") for name in (driver, response)]
    if not all(names) or names[0] == names[1]:
        raise InputError("Give --driver and --response together, each with its own hormone.")
    if options.hormone or options.column:
        raise InputError("--driver and --response name the hormones. Omit --hormone and --column.")
    if options.detection_limit is not None:
        raise InputError(
            "--detection-limit cannot serve two hormones. Write such values as, say, <0.5."
        )
    return names


def _of_samples(options: Options) -> Options:
    return replace(options, group=None, covariates=())


def _columns(table: Grid, names: list[str], options: Options) -> list[bool]:
    """Whether the table has a column of each hormone."""
    candidates = layout.detect(table, _of_samples(options)).candidates
    driver, response = (hormones.named(candidates, name) for name in names)
    for name, columns in zip(names, (driver, response), strict=True):
        if len(columns) > 1 or (columns and driver == response):
            labels = " and ".join(column.label for column in columns)
            raise InputError(f"{table.name}: {name} is unclear ({labels}). Give its whole label.")
    return [bool(driver), bool(response)]


def _sides(
    tables: list[Grid], names: list[str], options: Options, known: Known
) -> list[list[Grid]]:
    """The driver's tables and the response's."""
    found = [_columns(table, names, options) for table in tables]
    if all(map(all, found)):
        return [tables, tables]
    if {*names} <= (parts := hormones.by_name(tables, (*known, *names))).keys():
        return [parts[name] for name in names]
    if len(tables) != 2:
        table, has = next(x for x in zip(tables, found, strict=True) if not all(x[1]))
        raise InputError(
            f"{table.name} has no column {names[has.index(False)]}. Give tables with a column of "
            "each hormone, or two files, the driver's first."
        )
    if found[0] == [False, True] or found[1] == [True, False]:
        raise InputError(f"The file of {names[0]} must come first, and that of {names[1]} second.")
    return [[table] for table in tables]


def _check_counts(drivers: list[Reading], responses: list[Reading], options: Options) -> None:
    """Where subjects are known by their order, one that is left out shifts all after it."""
    partners = {x.table.stem: x for x in responses}
    for first in drivers:
        second = responses[0] if len(drivers + responses) == 2 else partners.get(first.table.stem)
        both = first, second or first
        ours, theirs = ([*dict.fromkeys(x.person for x in own.series)] for own in both)
        # An empty column keeps the later ones' numbers.
        is_shifted = len(ours) != len(theirs) and ours[-1] != theirs[-1]
        if is_shifted and any(layout.detect(x.table, options).is_numbered for x in both):
            raise InputError(
                f"{first.table.name} has {len(ours)} subjects and {both[1].table.name} has "
                f"{len(theirs)}, so their order does not say who is who. Name the subjects in "
                "both, or fill in the absent one's samples as NA."
            )


def _read_tables(given: list, names: list[str], options: Options, known: Known) -> list[Cohort]:
    tables = [table for source in given for table in sources.grids(source, options)]
    sides = _sides(tables, names, options, known)
    is_by_order = len(tables) == 2 and sides[1][0] is tables[1] and sides[0] is not sides[1]
    is_unordered = len(given) == 1 and len(options.sheet) < 2
    if is_by_order and is_unordered and not any(_columns(tables[0], names, options)):
        raise InputError(
            f"It is unclear which of {tables[0].name} and {tables[1].name} holds {names[0]}. Name "
            "the two files, or give --sheet twice, the driver's first."
        )
    # Of separate tables, the driver's give the group and the covariates.
    each = options, options if sides[0] is sides[1] else _of_samples(options)
    drivers, responses = (
        read.readings(own, replace(chosen, hormone=name), (*known, *names))
        for own, name, chosen in zip(sides, names, each, strict=True)
    )
    _check_counts(drivers, responses, _of_samples(options))
    cohorts = [read.combine(drivers), read.combine(responses)]
    # Two files of one unnamed person each are one person's.
    people = [{x.person for x in cohort.series} for cohort in cohorts]
    if is_by_order and people == [{table.stem} for table in tables]:
        cohorts[1].series[:] = [x.renamed(tables[0].stem) for x in cohorts[1].series]
    return cohorts


def _on_one_clock(driver: Series, response: Series) -> Pair:
    if not (driver.times.size and response.times.size):
        return Pair(driver, response)
    if len({(np.isnan(x.origin), x.origin == 0) for x in (driver, response)}) > 1:
        raise InputError(
            f"Subject {driver.subject}: the times of {driver.hormone} and {response.hormone} are "
            "of different kinds. Give both as elapsed times, clock times or timestamps."
        )
    # The clocks may be of two time zones, or have changed between the two starts.
    shift = response.origin - driver.origin - np.nan_to_num(response.utc_offset - driver.utc_offset)
    if np.isnan(shift):
        # One record may start just before midnight, and the other just after.
        shift = DAY * np.round((driver.times[0] - response.times[0]) / DAY)
    response = replace(response, origin=driver.origin, utc_offset=driver.utc_offset)
    return Pair(driver, replace(response, times=response.times + shift))


def read_pairs(
    data: Data, driver: str | None, response: str | None, options: Options, known: Known
) -> tuple[list[Pair], list[dict[str, str]]]:
    """And the tables' checksums. A hormone that a subject lacks is a series without samples."""
    names = _names(driver, response, options)
    given = sources.listed(data)
    if all(isinstance(x, Series) for x in given):
        parts = [[x for x in given if normalise(x.hormone) == name] for name in names]
        if not all(parts):
            raise InputError(f"Give Series of the hormones {names[0]} and {names[1]}.")
        cohorts = [read.read(part, options, known) for part in parts]
    else:
        cohorts = _read_tables(given, names, options, known)
    drivers, responses = ({x.subject: x for x in cohort.series} for cohort in cohorts)
    if not drivers.keys() & responses.keys():
        raise InputError(
            f"No subject has both hormones: {names[0]} has {next(iter(drivers))}, and {names[1]} "
            f"has {next(iter(responses))}. Give each subject the same name in both."
        )
    pairs = []
    for subject in drivers | responses:
        known_by = drivers.get(subject) or responses[subject]
        absent = replace(known_by, times=np.zeros(0), values=np.zeros(0), censored=np.array(False))
        leader, follower = (
            own.get(subject) or replace(absent, hormone=name, unit=Series.unit, missing=0)
            for own, name in zip((drivers, responses), names, strict=True)
        )
        shared = {x: getattr(known_by, x) for x in ("group", "covariates", "person", "visit")}
        pairs.append(_on_one_clock(leader, replace(follower, **shared)))
    first, second = (cohort.inputs for cohort in cohorts)
    return pairs, first if first == second else first + second
