import contextlib
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import jaxhormone
from jaxhormone import InputError
from jaxhormone.data import patients
from jaxhormone.models.growth import inputs, references, train
from jaxhormone.models.growth.simulate import MOMENTS

# The WHO's medians: a boy of 9, 10 and 11, a woman and a man of 19.
RAW = {
    "Sex": "M",
    "Age": 10,
    "Height (cm)": 137.7795,
    "previous_age": 9,
    "previous_height": 132.5652,
}
RAW |= {
    "treated_age": 11,
    "treated_height": 150,
    "mother_height": 163.1548,
    "father_height": 176.5432,
}
RAW |= {"bone_age": 7.5, "mass": 36, "igf1": 100, "treated_igf1": 400}
LMS = {
    "igf1": pd.DataFrame({"age": [5, 15], "M": [200, 200], "S": [0.5, 0.5]}),
    "mass": pd.DataFrame({"sex": ["m", "m"], "height": [100, 150], "L": -1, "M": 30, "S": 0.1}),
}


def derived():
    given = {name: references.read(name, table) for name, table in LMS.items()}
    table = patients.read(pd.DataFrame([RAW]), ["age"]).numbers
    return inputs.derive(table, given, "study")[0]


def test_raw_measurements_become_the_papers_inputs():
    table = derived()
    expected = dict.fromkeys(
        ("height_sds", "height_sds_rate", "mother_height_sds", "father_height_sds"), 0
    )
    expected |= {
        "bone_age_ratio": 0.75,
        "mass_sds": (1 - 30 / 36) / 0.1,
        "igf1_sds": -2 * np.log(2),
    }
    first_year = {"sex", "age", *expected}
    expected |= {"first_year_gain": (150 - 143.1126) / 6.731, "igf1_sds_change": 4 * np.log(2)}
    np.testing.assert_allclose(table[list(expected)].iloc[0], list(expected.values()), atol=0.005)
    assert set(inputs.candidates(table, "first_year_gain")) == first_year
    assert set(inputs.candidates(table, "final_height_sds")) == {*first_year, *expected}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Height (cm)": 1.38}, "line 1: height or its age"),
        ({"previous_age": 10}, "previous_age must be months before age"),
        ({"Sex": 1}, "unclear which sex 1 is"),
    ],
)
def test_slips_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        chosen(pd.DataFrame([RAW | changes]), GAIN)


def test_a_table_as_people_save_it(tmp_path):
    text = "Clinic\n\nPatient ID;GENDER;Dose;Doctor;Gain\n007;Girl;0,25;Ann;1\n8;m;;Bo;0,5\n;;;;\n"
    (tmp_path / "a.csv").write_text(text, encoding="cp1252")
    found = patients.read(tmp_path / "a.csv", ["gain"])
    assert (list(found.ids), found.unused) == (["007", "8"], ["patient_id", "doctor"])
    np.testing.assert_array_equal(
        found.numbers[["sex", "dose", "gain"]], [[1, 0.25, 1], [0, np.nan, 0.5]]
    )


def test_ids_codes_and_summaries_are_recognised():
    table = {"Hospital number": [71, 38], "centre_id": 1, "sex (1=male, 0=female)": [1, 0]}
    found = patients.read(pd.DataFrame(table | {"IGF-1 (SDS)": 1, "y": 2}), ["y"])
    assert list(found.ids) == ["71", "38"]
    assert found.numbers.to_dict("list") == {"sex": [0, 1], "igf1_sds": [1, 1], "y": [2, 2]}
    with pytest.raises(InputError, match="line 2: this row is no patient's"):
        patients.read(pd.DataFrame({"id": ["1", "Mean"], "y": 2}), ["y"])


ROWS, GAIN = np.arange(90), "first_year_gain"
SEX = np.array(["M", "F"])[ROWS % 2]
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 4)).round(2), columns=[*"abcy"])


def chosen(table, target="y", **options):
    """The rows, inputs and notes that training would start from."""
    with (
        mock.patch.object(train, "train", side_effect=InterruptedError) as started,
        contextlib.suppress(InterruptedError),
    ):
        jaxhormone.train_growth(table, target=target, **options)
    return train._choose(*started.call_args.args[:4])


@pytest.mark.parametrize(
    "label", ["patient_id", "Study ID", "USUBJID", "Hospital no", "NHS number"]
)
def test_a_patient_repeats_whatever_the_record_number(label):
    with pytest.raises(InputError, match=f"line 2: {patients.key(label)} 1 is there twice"):
        chosen(NOISE.assign(record_id=ROWS, **{label: 1 + ROWS // 3}))


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"patient_id": ROWS, "MRN": ROWS % 80}, "mrn"),
        ({"study_id": ROWS, "hospital_no": ROWS % 80}, "hospital_no"),
        ({"id": ROWS, "hospital_id": ROWS % 30, "sex": SEX}, "hospital_id"),
        ({"NHS number": ROWS % 80, "centre": ROWS // 80}, "nhs_number"),
        ({"id": ROWS % 30, "study": ROWS // 30, "sex": SEX}, "id"),
    ],
)
def test_every_id_of_persons_is_checked(columns, name):
    with pytest.raises(InputError, match=f": {name} [01] is there twice"):
        chosen(NOISE.assign(**columns))


def test_a_missing_id_is_no_repeat():
    chosen(NOISE.assign(id=ROWS, MRN=np.where(ROWS < 2, -99, ROWS)), missing=-99)


def test_a_copied_row_is_a_repeat_unless_it_has_its_own_id_or_may_be_chance():
    table = pd.concat([NOISE, NOISE[:1]])
    with pytest.raises(InputError, match="line 91: this row is there twice"):
        chosen(table)
    chosen(table.assign(id=range(91)))
    chosen(table.round())


@pytest.mark.parametrize(
    ("columns", "kept"),
    [
        ({"centre no": ROWS % 30}, ["centre_no"]),
        ({"Hospital no": ROWS % 4, "Study ID": ROWS % 2}, ["hospital_no"]),
        ({"id": ROWS, "name": "Anna", "family_id": ROWS // 2, "NHS number": "NA"}, []),
        ({"id": ROWS, "child no": ROWS % 4, "patient": ROWS % 2}, []),
        ({"record_id": ROWS, "site": ROWS // 30, "patient no": ROWS % 30}, ["site"]),
        ({"patient_id": ROWS % 30, "centre": ROWS // 30}, ["centre"]),
        ({"id": ROWS % 31, "centre": ROWS // 31, "sex": SEX}, ["centre", "sex"]),
        ({"USUBJID": ROWS, "SUBJID": ROWS % 30}, []),
        ({"patient_id": ROWS, "patient": ["Anna", "Maria", "D.B."] * 30}, []),
        ({"patient_id": ROWS, "MRN": np.where(ROWS < 9, 0, ROWS)}, []),
        ({"patient_id": ROWS, "patient": ["AB", "CD", "EF"] * 30}, []),
        ({"id": ROWS, "hospital_id": ROWS % 25}, []),
        ({"id": ROWS, "Hospital no": ROWS % 25, "sex": SEX}, ["hospital_no", "sex"]),
    ],
)
def test_what_patients_share_is_no_repeat(columns, kept):
    assert chosen(NOISE.assign(**columns))[1] == [*"abc", *kept]


def test_the_simulated_cohort_has_the_published_moments():
    cohort = jaxhormone.simulate("growth", subjects=10_000).series
    for name, (mean, sd, *_) in (MOMENTS | {"first_year_gain": (0.66, 0.35)}).items():
        assert abs(cohort[name].mean() - mean) < 0.05 * sd > abs(cohort[name].std() - sd)


CLINIC = pd.DataFrame(
    {name: x if name == "Sex" else x + NOISE["a"][:40] / 9 for name, x in RAW.items()}
).assign(id=range(40))


def test_max_is_a_patient_unless_the_row_holds_the_maxima():
    table = NOISE[:5].assign(name=[*"abcd", "Max"])
    assert patients.read(table, ["y"]).ids.iloc[-1] == "Max"
    table.loc[4, [*"abcy"]] = NOISE[:4].max()
    with pytest.raises(InputError, match="line 5: this row is no patient's"):
        patients.read(table, ["y"])


def test_a_value_beyond_a_limit_is_the_limit_but_bands_are_text():
    table = pd.DataFrame({"gh": [">40", "<0.1", "≥ 30"], "band": ["<5", "5-10", ">10"]})
    found = patients.read(table, ["gh"])
    assert (list(found.numbers["gh"]), found.unused) == ([40, 0.1, 30], ["band"])


def test_what_makes_an_input_is_not_called_too_late():
    table = CLINIC.assign(final_height=170 + NOISE["b"], final_age=18)
    _, names, notes = chosen(table, "final_height_sds")
    assert "first_year_gain" in names
    assert "Left out as measured too late: treated_igf1, final_age." in notes


def test_a_reference_finds_its_column_or_is_refused():
    table = CLINIC.rename(columns={"mass": "Weight (kg)", "mother_height": "Mother's height"})
    assert {"weight", "mother_height_sds"} <= {*chosen(table, GAIN)[1]}
    assert "mass_sds" in chosen(table, GAIN, references=LMS)[1]
    table = table.drop(columns="Weight (kg)")
    with pytest.raises(InputError, match="--reference mass would score nothing"):
        chosen(table, GAIN, references=LMS)
    chosen(table.assign(mass_sds=NOISE["b"]), GAIN, references=LMS)


@pytest.mark.parametrize("code", [-9, -99, -9999, 99, 999, 9999])
def test_a_code_is_no_measurement(code):
    table = NOISE.assign(gh=np.where(ROWS == 2, code, ROWS % 20))
    with pytest.raises(InputError, match=f"line 3: {code} in gh .* --missing={code} "):
        chosen(table)
    assert chosen(table, missing=code)[0]["gh"].isna().sum() == 1
    chosen(table, exclude="gh")
    chosen(NOISE.assign(measured=code + ROWS % 20 * 3))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("bmi_sds", [-9, *np.linspace(-5, 3, 39)]),
        ("gh", [999, 888, *range(38)]),
        ("father_height", [99, *np.linspace(140, 200, 39)]),
        ("birth_weight", [99, *np.linspace(1500, 4500, 39)]),
    ],
)
def test_a_code_is_found_among_wide_values(name, values):
    with pytest.raises(InputError, match=f"line 1: {values[0]} in {name} looks like a code"):
        chosen(CLINIC.assign(**{name: values}), GAIN)


def test_a_code_that_is_real_elsewhere_is_to_be_blanked():
    with pytest.raises(InputError, match=r"Blank those cells \(99 may be real in igf1\)"):
        chosen(NOISE.assign(gh=np.where(ROWS == 2, 99, ROWS % 20), igf1=ROWS % 80 + 50))
    chosen(NOISE.assign(saturation=96 + ROWS % 4, height_sds=-9 + ROWS % 16 / 2))
    chosen(CLINIC.assign(bone_age=80 + ROWS[:40]), GAIN)


def test_an_excluded_column_need_not_be_sound():
    table = CLINIC.assign(father_height=0)
    assert "father_height_sds" not in chosen(table, GAIN, exclude="father_height")[1]


def test_ready_heights_are_not_mixed_with_the_whos():
    table = patients.read(CLINIC, ["age"]).numbers
    who = inputs.derive(table, {}, "")[0]["height_sds"].round(2).to_numpy()
    assert inputs.ready_heights(table.assign(height_sds=who), "") == []
    national = CLINIC.assign(height_sds=who - 0.8)
    with pytest.raises(InputError, match="scored like the ready height SDS"):
        chosen(national, GAIN)
    with pytest.raises(InputError, match=r"line 1: height_sds is typically 0\.80 from"):
        chosen(national, GAIN, references={"height": "who"})
    chosen(national.drop(columns="Height (cm)"), GAIN, references={"height": "who"})
    chosen(CLINIC.assign(height_sds=who), GAIN, references={"height": "who"})
    chosen(national.drop(columns="previous_height").assign(**{GAIN: NOISE["y"]}), GAIN)
