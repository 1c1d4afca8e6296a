from itertools import zip_longest

import numpy as np
import pytest

from jaxhormone import InputError, check
from jaxhormone.data.pairs import read_pairs
from jaxhormone.data.read import Options, read

KNOWN = "lh", "fsh"
COLUMNS = {
    "t": range(0, 80, 10),
    "l": [4.5, 3, 9, 7.5, 6, 5, 8, 7],
    "u": range(5, 75, 10),
    "f": [2.5, 2, 3, 2.75, 2.25, 4, 3.5],
    "h": [x / 60 for x in range(5, 75, 10)],
    "s": ["Ann"] * 8,
    "a": [31] * 8,
    "r": [1.5, 2, 3, 4.5, 5, 7, 8, 9.5],
    "e": [],
}


@pytest.fixture
def save(tmp_path):
    def save(header, order="tluf"):
        rows = zip_longest(*(COLUMNS[x] for x in order), fillvalue="")
        path = tmp_path / "study.csv"
        path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
        return path

    return save


def assert_own(series, order):
    np.testing.assert_allclose([series.times, series.values], [COLUMNS[x] for x in order])


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("time LH (min),LH (IU/L),time FSH (min),FSH (IU/L)", "tluf"),
        ("time_lh_min,LH,time_fsh_h,FSH", "tlhf"),
        ("LH time,LH conc,FSH time,FSH conc", "tluf"),
        ("time (min),LH,FSH time (h),FSH", "tlhf"),
        ("time1,LH,time2,FSH", "tluf"),
        ("time,FSH,time,LH", "uftl"),
        ("time,LH,time.1,FSH", "tluf"),
        ("t1,LH,t2,FSH", "tluf"),
        ("time,LH,t_fsh,FSH", "tluf"),
        ("minutes,LH,minutes fsh,FSH", "tluf"),
        ("timeLH,LH,FSHtime,FSH", "tluf"),
        ("LH min,LH,FSH min,FSH", "tluf"),
        ("Zeit LH,LH,Zeit FSH,FSH", "tluf"),
        ("LH,time of LH,FSH,time of FSH", "ltfu"),
        ("subject,age,time FSH,time LH,LH,FSH", "sautlf"),
        ("FSH time,time,LH,FSH", "utlf"),
    ],
)
def test_each_hormone_has_its_own_times(save, header, order):
    path = save(header, order)
    ((driver, response),), _ = read_pairs(path, "lh", "fsh", Options(), KNOWN)
    assert_own(driver, "tl")
    assert_own(response, "uf")
    assert_own(*read(path, Options(hormone="fsh"), KNOWN).series, "uf")
    assert list(check(path).table["minutes"]) == ["0 to 70", "5 to 65"]


@pytest.mark.parametrize("header", ["time Ann,Ann,time Bea,Bea", "time,1,time.1,2"])
def test_each_subject_has_its_own_times(save, header):
    first, second = read(save(header), Options(), KNOWN).series
    assert_own(first, "tl")
    assert_own(second, "uf")


@pytest.mark.parametrize(
    ("header", "order"),
    [("time1,time2,LH,FSH", "tulf"), ("LH,time1,FSH,time2", "ltfu"), ("time,LH,T,FSH", "tluf")],
)
def test_times_in_doubt_are_refused_until_one_is_named(save, header, order):
    path = save(header, order)
    with pytest.raises(InputError, match="--time-column"):
        read(path, Options(hormone="fsh"), KNOWN)
    options = Options(hormone="fsh", time_column=header.split(",")[order.index("u")])
    assert_own(*read(path, options, KNOWN).series, "uf")


@pytest.mark.parametrize("label", ["time since dose", "dose time", "free T"])
def test_other_times_are_not_those_of_samples(save, label):
    path = save(f"time,FSH,{label},LH", "tful")
    assert_own(*read(path, Options(hormone="lh"), KNOWN).series, "tl")


@pytest.mark.parametrize(
    ("header", "order"),
    [
        ("time,LH,LH min,LH max", "tlrr"),
        ("time,LH,LH time", "tla"),
        ("time,LH,LH time", "tle"),
        ("time,LH,meal,meal time", "tlaa"),
        ("time,LH,T 1,T 2", "tlre"),
    ],
)
def test_a_label_alone_makes_no_column_of_times(save, header, order):
    assert_own(*read(save(header, order), Options(column="LH"), KNOWN).series, "tl")


def test_a_baseline_beside_occasions_loses_none(save):
    cohort = read(save("minutes,Baseline,Time 1,Time 2", "tlfl"), Options(), KNOWN).series
    assert [x.subject for x in cohort] == ["Baseline", "Time 1", "Time 2"]


def test_patients_with_ages_as_headers_are_no_series(tmp_path):
    rows = [f"{i},{'MF'[i % 2]},88,103,117,129,140,152,163,{170 + i}" for i in range(40)]
    (tmp_path / "a.csv").write_text("\n".join(["id,sex,2,4,6,8,10,12,14,adult_height", *rows]))
    shown = str(check(tmp_path / "a.csv"))
    assert "patients for `growth`: 40" in shown and "If it holds series instead: " in shown


def test_series_may_be_called_times(save):
    cohort = read(save("minutes,Time 1,Time 2", "tlf"), Options(), KNOWN).series
    assert [x.subject for x in cohort] == ["Time 1", "Time 2"]
