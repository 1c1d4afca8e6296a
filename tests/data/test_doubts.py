"""Tables that can be misread in silence: each is read rightly, or refused with its remedy."""

import numpy as np
import pandas as pd
import pytest

from jaxhormone import InputError, check
from jaxhormone.data.hormones import KNOWN
from jaxhormone.data.pairs import read_pairs
from jaxhormone.data.read import Options, read
from jaxhormone.models.deconvolution import windows

VALUES = np.random.default_rng(0).uniform(1, 9, (400, 6)).round(2)
DAY = np.arange(0, 1450, 10)


def table(times, labels="LH", time="time"):
    columns = dict(zip(labels.split(","), VALUES[: len(times)].T, strict=False))
    return pd.DataFrame({time: times} | columns)


def cohort(frame, **options):
    return read(frame, Options(**options), KNOWN).series


def colons(minutes):
    return [f"{x // 60}:{x % 60:02}" for x in minutes]


def stamps(start, zone=None):
    return [x.isoformat() for x in pd.date_range(start, periods=145, freq="10min", tz=zone)]


def spans(frame, window, clock=None):
    (series,), parts = cohort(frame), windows.parse(window, clock)
    windows.check(parts, [series])
    return parts[0].spans(series).tolist()


@pytest.mark.parametrize("zone", [None, "UTC", "America/St_Johns", "Europe/Berlin"])
def test_a_window_follows_the_local_clock_of_the_first_sample(zone):
    frame = table(stamps("2027-03-27 08:00", zone))
    np.testing.assert_array_equal(cohort(frame[::-1])[0].times, DAY)
    assert spans(frame[::-1], "night=22:00-06:00") == [[840, 1320]]


@pytest.mark.parametrize(
    ("start", "zone"), [("03:05", "Europe/Berlin"), ("01:05", "UTC"), ("02:05", None)]
)
def test_a_pair_lines_up_over_a_change_of_offset(start, zone):
    driver = table(stamps("2027-03-28 01:55", "Europe/Berlin"))
    response = table(stamps(f"2027-03-28 {start}", zone), "FSH")
    (pair,), _ = read_pairs([driver, response], "lh", "fsh", Options(), KNOWN)
    assert pair.response.times[0] == 10


@pytest.mark.parametrize(("label", "first"), [("time", 0), ("Elapsed time (h:mm)", 12)])
def test_elapsed_hours_and_minutes_take_the_clock(label, first):
    frame = table(colons(DAY[first:]), time=label)
    assert spans(frame, "night=22:00-06:00", "08:00") == [[840, 1320]]
    assert spans(frame, "early=120-720") == [[120, 720]]
    with pytest.raises(InputError, match="Add --clock"):
        spans(frame, "night=22:00-06:00")


@pytest.mark.parametrize("times", [colons((DAY + 480) % 1440), stamps("2027-01-31 08:00")])
def test_a_clock_that_would_be_ignored_is_refused(times):
    assert spans(table(times), "a=22:00-06:00", "08:00") == spans(table(times), "a=22:00-06:00")
    with pytest.raises(InputError, match=r"starts at 08:00 .* Omit --clock"):
        spans(table(times), "a=22:00-06:00", "09:00")
    with pytest.raises(InputError, match="omit --clock"):
        windows.parse(None, "08:00")


def test_minutes_beside_clock_times_need_their_zero():
    frame = table(colons((DAY + 480) % 1440))
    with pytest.raises(InputError, match="clock times, or add --clock 00:00"):
        spans(frame, "first=0-720")
    assert spans(frame, "first=480-1200", "00:00") == [[480, 1200]]


@pytest.mark.parametrize(("unit", "scale"), [("min", 1), ("h", 60), ("d", 1440)])
@pytest.mark.parametrize(("start", "hours"), [(8, 26), (8, 48), (8, 16), (23.5, 8)])
def test_numbers_on_the_clock_pass_midnight(unit, scale, start, hours):
    minutes = np.arange(60 * start, 60 * (start + hours) + 1, 10)
    frame = table(minutes % 1440 / scale, time=f"time ({unit})")
    dated = frame.assign(day=1 + minutes // 1440).sample(frac=1, random_state=0)
    for (series,) in map(cohort, (frame, dated)):
        np.testing.assert_allclose([series.times, series.values], [minutes, frame["LH"]])


@pytest.mark.parametrize(
    "order", [np.r_[1:145, 0], np.r_[144, :144], np.r_[70:145, :70], np.r_[:4, 143, 4:143, 144]]
)
def test_elapsed_times_out_of_order_do_not(order):
    frame = table(DAY / 60, time="hours")
    for own in (frame, frame.assign(day=1 + (DAY + 480) // 1440)):
        np.testing.assert_allclose(cohort(own.iloc[order])[0].times, DAY)


def test_a_whole_day_of_elapsed_minutes_is_never_turned_round():
    frame = table(DAY[:-1])
    assayed = frame.assign(date=np.where(DAY[:-1] < 720, "2024-03-05", "2024-03-04"))
    for own in (frame.iloc[np.r_[72:144, :72]], frame.iloc[np.r_[3:144, :3]], assayed):
        np.testing.assert_array_equal(cohort(own)[0].times, DAY[:-1])


def test_a_few_samples_may_be_assayed_again_after_a_day():
    assert len(cohort(table(np.r_[DAY, 10, 20, 40]).assign(id="a"))[0].times) == 148


def test_the_clock_may_be_that_of_the_first_sample():
    assert spans(table(colons(DAY[3:60])), "a=02:00-06:00", "00:30") == [[120, 360]]


def test_times_that_run_from_zero_twice_need_their_days():
    minutes = np.arange(0, 1560, 10)
    frame = table(minutes % 1440).assign(id="a")
    with pytest.raises(InputError, match="add a column day"):
        cohort(frame)
    np.testing.assert_array_equal(cohort(frame.assign(day=minutes // 1440))[0].times, minutes)


def test_a_slip_does_not_hide_the_clock():
    frame = table((DAY + 480) % 1440 / 60, time="hours")
    with pytest.raises(InputError, match="the clock goes back"):
        cohort(frame.iloc[np.r_[:20, 21, 20, 22:145]])


@pytest.mark.parametrize("count", [73, 145])
def test_timestamps_may_all_bear_the_visits_date(count):
    frame = table([x.replace("06-11", "06-10") for x in stamps("2026-06-10 20:00")[:count]])
    (series,) = cohort(frame)
    np.testing.assert_array_equal([series.times, series.values], [DAY[:count], frame["LH"]])
    assert spans(frame, "night=22:00-06:00") == [[120, 600]]


def test_minutes_and_seconds_are_not_taken_for_days():
    frame = table(colons(6 * DAY))
    with pytest.raises(InputError, match=r"144:00.*--time-unit"):
        cohort(frame)
    assert cohort(frame, time_unit="min")[0].duration == 144
    assert cohort(frame, time_unit="h")[0].duration == 144 * 60
    assert cohort(frame.rename(columns={"time": "time (hh:mm)"}))[0].duration == 144 * 60
    assert cohort(frame[:49])[0].duration == 48 * 60


@pytest.mark.parametrize(
    ("labels", "hormone", "subjects"),
    [
        ("Serum LH (IU/L),Testosterone (nmol/L)", "lh", "1"),
        ("Plasma cortisol,Glucose", None, "1"),
        ("Ann LH,Ann E2", "lh", "1"),
        ("Ann LH,Ann E2,Bea LH,Bea E2", "lh", "Ann LH,Bea LH"),
        ("Ann LH,Ann FSH,Bea LH,Bea FSH", "lh", "Ann LH,Bea LH"),
        ("Saline,Insulin infusion", "cortisol", "Saline,Insulin infusion"),
        ("LH,TT,OD", None, "1"),
        ("GH,TG,Na,K,Ca", "gh", "1"),
        ("Ann (mIU/mL),Bea (IU/L)", "lh", "Ann,Bea"),
        ("AB,GH,JK", "lh", "AB,GH,JK"),
        ("AB,DV,JK,MN,RS", None, "AB,DV,JK,MN,RS"),
        ("Patient AB,Patient GH", "gh", "Patient AB,Patient GH"),
    ],
)
def test_subjects_are_told_from_other_analytes(labels, hormone, subjects):
    found = cohort(table(DAY, labels), hormone=hormone)
    assert ",".join(x.subject for x in found) == subjects
    np.testing.assert_array_equal(found[0].values, VALUES[:145, 0])


@pytest.mark.parametrize(
    ("labels", "hormone", "remedy"),
    [
        ("Insulin 1,Glucose 1,Insulin 2,Glucose 2", None, "--hormone insulin"),
        ("Testosterone (nmol/L),Estradiol (pmol/L)", None, "different units.*--column"),
        ("Serum LH,Testosterone", "cortisol", "no column cortisol"),
        ("Serum LH,Urine LH", "lh", "with --column"),
        ("Control,GH treated", "gh", "a subject or another analyte"),
        ("WT 1,WT 2,GH KO 1,GH KO 2", "gh", "a subject or another analyte"),
        ("control 1,GH 1", "gh", "a subject or another analyte"),
        ("AB,GH,JK,MN,RS", "gh", "--column 'GH'"),
        ("AB,DV,JK", None, "--column 'DV'"),
        ("AB,GH", None, "--column 'GH'"),
        ("AB,LH,JK", "lh", "--column 'LH'"),
        ("X,Y,Z", "lh", "--column 'Y'"),
    ],
)
def test_columns_in_doubt_are_refused(labels, hormone, remedy):
    with pytest.raises(InputError, match=remedy):
        cohort(table(DAY, labels), hormone=hormone)
    assert len(cohort(table(DAY, labels), column=labels.split(",")[1])) == 1


def test_copies_count_once_and_replicates_that_agree_stay():
    frame = table(DAY)
    frame.loc[3:4, "LH"] = np.nan, 0
    (clean,) = cohort(frame)
    for copied in (frame.iloc[np.arange(290) // 2], frame.assign(LH_dup=frame["LH"])):
        np.testing.assert_equal(vars(cohort(copied)[0]), vars(clean))
    rounded = table(DAY).assign(LH_dup=lambda x: x["LH"] + (DAY % 30 == 0) / 100)
    assert len(cohort(rounded)[0].times) == 290
    values = np.where(np.arange(400) % 28, 2, 3)
    assert len(cohort(pd.DataFrame({"time": DAY[:100].repeat(4), "LH": values}))[0].times) == 400


@pytest.mark.parametrize(("code", "limit"), [(-99, 0.1), (-9999, 0.1), (-1, 0.5), (-99, 30)])
def test_a_code_is_not_below_the_detection_limit(code, limit):
    frame = table(DAY)
    frame.loc[3, "LH"] = code
    assert f"--missing={code}" in cohort(frame, detection_limit=limit)[0].problem
    frame.loc[5, "LH"] = -0.12
    (series,) = cohort(frame, detection_limit=limit, missing=code)
    assert not series.problem and series.censored[4]


def test_check_shows_every_unit():
    frame = pd.concat(table(DAY).assign(id=x, unit=x + "mol/L") for x in "np")
    assert "Unit: nmol/L, pmol/L" in repr(check(frame))
