"""Seeded random cohorts, saved in random ways, come back as they were."""

import csv
import io
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pytest

from jaxhormone import InputError
from jaxhormone.data.read import Options, read

NAMES = ["007", "Zoë", "<b>", "=1+1", "../x", "NA", "a b", "12", "Müller, A.", "SD"]


def cohort(random):
    names = list(random.choice(NAMES, random.integers(2, 5), replace=False))
    times = random.choice([5, 10, 15]) * np.arange(random.integers(14, 40))
    values = np.exp(random.normal(1, 1, (len(names), len(times)))).round(2) + 0.51
    kinds = random.choice(["value", "missing", "censored"], values.shape, p=[0.9, 0.05, 0.05])
    return names, times, values.round(2), kinds


def table(random, names, times, values, kinds):
    """Rows of numbers, times and text."""
    start = datetime(2027, 1, 31, 23) - timedelta(minutes=10 * int(random.integers(30)))
    label, written = [
        ("time", float),
        ("Time (min)", float),
        ("TIME_H", lambda x: x / 60),
        ("Clock time", lambda x: (start + timedelta(minutes=x)).time()),
        ("timestamp", lambda x: start + timedelta(minutes=x)),
    ][style := random.integers(5)]
    blank = random.choice(["", "NA", ".", "n/a"])
    cells = np.where(kinds == "missing", blank, values.astype(object))
    cells = np.where(kinds == "censored", "<0.5", cells).tolist()
    clock = [written(int(x)) for x in times]
    if random.random() < 0.5:
        head = [random.choice(["Subject", "ID", "animal"]), label, random.choice(["lh", "LH IU/L"])]
        rows = [
            [name, time, cell]
            for name, own in zip(names, cells, strict=True)
            for time, cell in zip(clock, own, strict=True)
        ]
    else:
        head, rows = [label, *names], [list(x) for x in zip(clock, *cells, strict=True)]
    if random.random() < 0.4:
        head = [random.choice(["Sample", "No.", "Probe"]), *head]
        rows = [[1 + i % len(times), *row] for i, row in enumerate(rows)]
    if random.random() < 0.4:
        rows = [rows[i] for i in random.permutation(len(rows))]
    above = [["Study 12, second run"], [], ["# exported"]][: random.integers(4)]
    rows = [*above, head, *rows[:3], *[[]] * random.integers(2), *rows[3:]]
    return [[""] * (style % 2) + row for row in rows[: len(above)]] + rows[len(above) :]


def save(random, rows, folder):
    if random.random() < 0.2:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([str(x) if isinstance(x, str) else x for x in row])
        for cell in (x for row in book.active for x in row if x.data_type == "f"):
            cell.data_type = "s"
        book.save(folder / "study.xlsx")
        return folder / "study.xlsx"
    separator, text = random.choice([",", ";", "\t"]), io.StringIO()
    mark = "." if separator == "," else random.choice([".", ","])
    csv.writer(
        text,
        delimiter=separator,
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=[csv.QUOTE_MINIMAL, csv.QUOTE_ALL][random.integers(2)],
    ).writerows(
        [str(x).replace(".", mark) if isinstance(x, float) or x == "<0.5" else x for x in row]
        for row in rows
    )
    encoding = random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    (folder / "study.csv").write_bytes(text.getvalue().encode(encoding))
    return folder / "study.csv"


def round_trip(seed, folder):
    random = np.random.default_rng(seed)
    names, times, values, kinds = cohort(random)
    path = save(random, table(random, names, times, values, kinds), folder)
    found = {x.subject: x for x in read(path, Options(), ("lh",)).series}
    assert set(found) == set(names), seed
    for name, own, kind in zip(names, values, kinds, strict=True):
        series, kept = found[name], kind != "missing"
        np.testing.assert_allclose(np.diff(series.times), np.diff(times[kept]), err_msg=str(seed))
        np.testing.assert_array_equal(series.values, np.where(kind == "censored", 0.5, own)[kept])
        np.testing.assert_array_equal(series.censored, kind[kept] == "censored")
    return path


def damaged(seed, folder):
    """Whether it is still read. Anything but an `InputError` fails."""
    path, random = round_trip(seed, folder), np.random.default_rng(seed)
    content = bytearray(path.read_bytes())
    for place in random.integers(len(content), size=3):
        content[place : place + random.integers(12)] = random.choice([b"", b"\n", b",", b'"', b"-"])
    path.write_bytes(content)
    try:
        return bool(read(path, Options(), ("lh",)).series)
    except InputError as error:
        assert "\n" not in str(error)
        return False


@pytest.mark.parametrize("count", [60, pytest.param(2000, marks=pytest.mark.slow)])
def test_any_saving_comes_back_and_damage_never_crashes(tmp_path, count):
    assert {damaged(seed, tmp_path) for seed in range(count)} == {True, False}
