import copy
from pathlib import Path

import pandas as pd
import pytest

import jaxhormone
from jaxhormone import InputError
from jaxhormone.data import units

SAVED = jaxhormone.load_growth(Path(__file__).parents[2] / "results/format_1_growth")
NEW = pd.DataFrame({"sex": "M", "age": [8.0, 9, 10], "height": [115, 120, 125]})


def model(name="height_sds", least=-4.8, most=0.5, **parameters):
    """The saved model, as if its second input were another."""
    found = copy.deepcopy(SAVED)
    found.parameters.update(names=["age", name, "sex"], **parameters)
    found.inputs.loc[1, ["input", "least", "most"]] = name, least, most
    return found


def test_an_odd_row_is_flagged_and_the_others_are_as_without_it():
    table = NEW.assign(treated_age=NEW["age"] + 1, treated_height=NEW["height"] + 9)
    sound = jaxhormone.predict_growth(model(ready=[]), table)
    table.loc[0, ["age", "treated_age"]], table.loc[1, "treated_age"] = (25, 26), 9.1
    found = jaxhormone.predict_growth(model(ready=[]), table)
    assert found["problem"][0].startswith("height or its age lies far outside")
    assert (found["imputed"][0], found["outside_range"][0]) == ("height_sds", "age")
    assert "months before" in found["problem"][1] and pd.isna(found["observed"][1])
    assert found["prediction"][1] == sound["prediction"][1]
    pd.testing.assert_frame_equal(found[2:], sound[2:])
    with pytest.raises(InputError, match="line 1: height or its age"):
        jaxhormone.predict_growth(model(ready=[]), NEW.assign(height=1.2))


def test_a_code_is_flagged_and_imputed():
    found = jaxhormone.predict_growth(SAVED, NEW.assign(igf1_sds=[-99, 999, -2]))
    assert list(found["imputed"]) == ["igf1_sds", "igf1_sds", ""]
    assert list(found["problem"].str[:3]) == ["-99", "999", ""]


def test_a_code_in_a_raw_column_is_flagged_and_imputed():
    table = NEW.assign(bone_age=[-99, 99, 999])
    found = jaxhormone.predict_growth(model("bone_age_ratio", 0.5, 1.1), table)
    assert (found["imputed"] == "bone_age_ratio").all()
    assert found["problem"].str.contains("in bone_age looks like a code").all()
    assert not jaxhormone.predict_growth(model("igf1", 20, 99), NEW.assign(igf1=99))[
        "problem"
    ].any()


def test_a_ready_score_must_agree_with_the_height_beside_it():
    jaxhormone.predict_growth(model(ready=[]), NEW.assign(height_sds=[-2.17, -2.09, -2.01]))
    with pytest.raises(InputError, match=r"line 1: height_sds is typically 0\.6"):
        jaxhormone.predict_growth(model(ready=[]), NEW.assign(height_sds=-2.7))


def test_a_model_of_ready_scores_takes_raw_heights_only_with_their_reference():
    ready, table = model(ready=["height_sds"]), NEW.assign(mother_height=160)
    with pytest.raises(InputError, match=r"line 1: this height is raw.* --reference height=FILE"):
        jaxhormone.predict_growth(ready, table)
    national = {"height": pd.DataFrame({"age": [0, 19], "L": 1, "M": 125, "S": 0.04})}
    pd.testing.assert_frame_equal(
        jaxhormone.predict_growth(ready, table, references=national),
        jaxhormone.predict_growth(ready, table.assign(height_sds=[-2, -1, 0])),
    )
    with pytest.raises(InputError, match="its own reference for height"):
        jaxhormone.predict_growth(model(ready=[]), table, references=national)


def test_a_model_that_does_not_record_its_reference_says_so():
    found = jaxhormone.predict_growth(model(), NEW)
    told = jaxhormone.predict_growth(model(), NEW, references={"height": "who"})
    assert found["problem"].str.contains("height=who").all() and not told["problem"].any()
    assert found["prediction"].equals(told["prediction"])


def test_a_unit_must_be_that_of_training():
    trained = model("igf1", 10, 300, units={"igf1": "ng/mL", "weight": "kg"})
    jaxhormone.predict_growth(trained, NEW.assign(**{"IGF-1 (µg/L)": 90, "Weight (lb)": 50}))
    with pytest.raises(InputError, match="igf1 is in nmol/L, but the model was trained on ng/mL"):
        jaxhormone.predict_growth(trained, NEW.assign(**{"IGF-1 (nmol/L)": 12}))
    same = ("years", "yrs"), ("years", "at start"), ("cm", "in cm"), ("mU/L", "µIU/ml"), ("kg", "")
    other = ("kg", "lbs"), ("cm", "in"), ("mg/kg/wk", "mg/kg/d"), ("ng/mL", "ng/dL"), ("g", "kg")
    same += ("mg/kg/week", "mg/week/kg"), ("kg/m2", "kg/m^2"), ("nmol/L", "nM")
    same += ("cm", "cm, day 0"), ("ng/mL", "ng/mL, at 12 months")
    other += ("nM", "ng/mL"), ("mM", "mm"), ("mg/kg, daily", "mg/kg, weekly")
    assert not any(units.differ(*x) for x in same) and all(units.differ(*x) for x in other)


def test_words_for_puberty_are_not_stages():
    stages, binary = model("puberty", 1, 3), model("puberty", 0, 1)
    jaxhormone.predict_growth(binary, NEW.assign(puberty="pubertal"))
    with pytest.raises(InputError, match=r"puberty holds words.* from 1 to 3"):
        jaxhormone.predict_growth(stages, NEW.assign(puberty="pubertal"))
    with pytest.raises(InputError, match=r"line 3, column puberty: .* not on stages"):
        jaxhormone.predict_growth(binary, NEW.assign(puberty=[1, 1, 2]))


def test_stage_one_is_no_yes():
    numbered, worded = model("puberty", 0, 1), model("puberty", 0, 1, worded=["puberty"])
    for trained, label in ((numbered, "Puberty (Tanner stage)"), (worded, "puberty")):
        with pytest.raises(InputError, match=r"line 1, column puberty: .* not on stages"):
            jaxhormone.predict_growth(trained, NEW.assign(**{label: 1}))
    jaxhormone.predict_growth(numbered, NEW.assign(puberty=1))
    jaxhormone.predict_growth(worded, NEW.assign(puberty=[1, 0, 1]))
