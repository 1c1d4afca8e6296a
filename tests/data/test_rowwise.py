import numpy as np
import pytest

from jaxhormone import InputError, check
from jaxhormone.data.read import Options, read

TIMES, VALUES = "0,10,20,30,40,50,60", "4.5,3,,9,7.5,6,5"


def read_text(tmp_path, text, **options):
    (tmp_path / "study.csv").write_text(text)
    return read(tmp_path / "study.csv", Options(**options), ("lh",)).series


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"a,{TIMES}\na,{VALUES}\n7,{TIMES}\n7,{VALUES}\n", ["a", "7"]),
        (f"{TIMES}\n{VALUES}\n\n{TIMES}\n{VALUES}\n", ["1", "2"]),
        (f"Study 4\n{TIMES}\n{VALUES}\n", ["study"]),
        (f"a,{TIMES}\na,{VALUES}\n".replace(",", ";").replace(".", ","), ["a"]),
    ],
)
def test_rows_of_times_and_values_with_or_without_names(tmp_path, text, names):
    cohort = read_text(tmp_path, text)
    assert [series.subject for series in cohort] == names
    for series in cohort:
        np.testing.assert_array_equal(series.times, [0, 10, 30, 40, 50, 60])
        np.testing.assert_array_equal(series.values, [4.5, 3, 9, 7.5, 6, 5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"a,{TIMES}\na,{VALUES}\nb,{TIMES}\n", "line 3: this row of times"),
        (f"a,{TIMES}\na,{VALUES},8\n", "line 2 has 8 values for 7 times"),
        (f"a,{TIMES}\nb,{VALUES}\n", "one name"),
    ],
)
def test_broken_pairs_of_rows_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


def test_a_first_sample_of_zero_is_no_name(tmp_path):
    (series,) = read_text(tmp_path, f"{TIMES}\n0,3,2,9,7.5,6,5\n")
    assert (series.subject, len(series.times)) == ("study", 7)


def test_a_group_is_given_once_in_any_case_and_never_twice(tmp_path):
    def table(*labels):
        rows = (f"{s},{x},{10 * t},2.5" for s in "ab" for t, x in enumerate(labels))
        return "\n".join(["id,arm,time,lh", *rows])

    assert [x.group for x in read_text(tmp_path, table("HA", "", "ha"), group="arm")] == ["HA"] * 2
    with pytest.raises(InputError, match="subject a has 2 values of arm"):
        read_text(tmp_path, table("HA", "PCOS"), group="arm")


def test_a_subject_may_be_called_zero(tmp_path):
    text = "".join(f"{name},{TIMES[2:]},70\n{name},{VALUES}\n" for name in "01")
    found = [(x.subject, x.times[0], x.values[0]) for x in read_text(tmp_path, text)]
    assert found == [("0", 10, 4.5), ("1", 10, 4.5)]


@pytest.mark.parametrize(
    ("labels", "rows"),
    [
        ("subject,dx,age,FSH", ("a,HA,31,5.5", "b,PCOS,28,6.5")),
        ("dx,age,ID", ("HA,31,a", "PCOS,28,b")),
        (",dx,age", ("a,HA,31", "b,PCOS,28")),
    ],
)
def test_traits_may_stand_before_the_times(tmp_path, labels, rows):
    text = "\n".join([f"{labels},{TIMES}", *(f"{row},{VALUES}" for row in rows)])
    cohort = read_text(tmp_path, text, group="dx", covariates="age")
    found = [(x.subject, x.group, x.covariates["age"]) for x in cohort]
    assert found == [("a", "HA", 31), ("b", "PCOS", 28)]
    assert list(check(tmp_path / "study.csv").table["values"]) == ["3 to 9"] * 2


def test_a_subject_may_have_a_row_for_each_visit(tmp_path):
    text = f"id,visit,{TIMES}\na,pre,{VALUES}\na,post,{VALUES}\n"
    assert [x.subject for x in read_text(tmp_path, text, visit="visit")] == ["a/pre", "a/post"]
    with pytest.raises(InputError, match="with another visit"):
        read_text(tmp_path, text)


def test_a_first_sample_is_no_trait(tmp_path):
    with pytest.raises(InputError, match="'baseline' is not a time"):
        read_text(tmp_path, f"id,baseline,{TIMES}\na,4,{VALUES}\nb,5,{VALUES}\n")


def test_numbered_subjects_beside_row_numbers_are_no_times(tmp_path):
    rows = "".join(f"{i + 1},{10 * i},4.5,3,9,7.5,6,5\n" for i in range(8))
    assert len(read_text(tmp_path, f"id,time,11,15,21,26,32,40\n{rows}")) == 6
    with pytest.raises(InputError, match="is not a time"):
        read_text(tmp_path, f"id,Zeit,11,15,21,26,32,40\n{rows}")


@pytest.mark.parametrize("name", ["", "a,", "7,"])
@pytest.mark.parametrize(
    ("written", "minutes"),
    [
        ("0,10,20,30,30,40,50", [0, 10, 30, 30, 40, 50]),
        ("0,0,10,20,30,40,50", [0, 0, 20, 30, 40, 50]),
        ("23:30,23:40,23:50,0:00,0:10,0:20,0:30", [1410, 1420, 1440, 1450, 1460, 1470]),
    ],
)
def test_a_row_of_times_may_repeat_one_or_follow_the_clock(tmp_path, name, written, minutes):
    (series,) = read_text(tmp_path, f"{name}{written}\n{name}{VALUES}\n")
    assert (series.subject, list(series.times)) == (name[:-1] or "study", minutes)


def test_a_name_of_zero_is_no_repeated_time(tmp_path):
    (series,) = read_text(tmp_path, f"0,{TIMES}\n0,{VALUES}\n")
    assert (series.subject, len(series.times)) == ("0", 6)


def test_a_slip_in_a_row_of_times_is_named(tmp_path):
    with pytest.raises(InputError, match="line 1: the times go back"):
        read_text(tmp_path, f"a,{TIMES},7,80\na,{VALUES},4,3\n")
