import pandas as pd
import pytest

from jaxhormone import InputError
from jaxhormone.data.read import Options, read


def read_visits(*records, **options):
    """Each record is a subject, a visit and a trait."""
    rows = [(*x.split(","), time, 2.5) for x in records for time in range(0, 60, 10)]
    frame = pd.DataFrame(rows, columns=["subject", "visit", "x", "time", "lh"])
    return read(frame, Options(visit="visit", **options), ("lh",)).series


@pytest.mark.parametrize("mark", ["NA", ".", "n/a", "#N/A"])
def test_a_missing_label_is_no_level(mark):
    with pytest.raises(InputError, match=r"line 7, column x: .* marks a missing label"):
        read_visits("a,pre,drug", f"a,post,{mark}", group="x")
    with pytest.raises(InputError, match=r"line 7, column visit: .* marks a missing label"):
        read_visits("a,pre,drug", f"a,{mark},drug")


def test_none_and_a_minus_are_labels():
    cohort = read_visits("a,none,-", "a,-,None", group="x")
    assert [(x.visit, x.group) for x in cohort] == [("none", "-"), ("-", "None")]


@pytest.mark.parametrize("options", [{"group": "x"}, {"covariates": "x"}])
def test_one_visit_gives_what_changes_for_nobody(options):
    records = "a,pre,31", "a,post,", "b,pre,40"
    cohort = read_visits(*records, "b,post,", **options)
    assert [float(x.group or x.covariates["x"]) for x in cohort] == [31, 31, 40, 40]
    with pytest.raises(InputError, match="a/post has no values of x"):
        read_visits(*records, "b,post,41", **options)
    with pytest.raises(InputError, match="c/pre has no values of x"):
        read_visits(*records, "c,pre,", **options)


def test_a_column_gives_each_hormone_one_unit():
    kinds = ("LH", "IU/L"), ("GH", "ng/mL")
    rows = [(t, hormone, 2.5, unit) for hormone, unit in kinds for t in range(0, 60, 10)]
    frame = pd.DataFrame(rows, columns=["time", "hormone", "value", "unit"])
    assert read(frame, Options(hormone="gh"), ("lh", "gh")).series[0].unit == "ng/mL"
    frame.loc[8, "unit"] = "mIU/L"
    with pytest.raises(InputError, match="2 values of unit"):
        read(frame, Options(hormone="gh"), ("lh", "gh"))
