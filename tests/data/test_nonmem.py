import pytest

from jaxhormone import InputError
from jaxhormone.core.dosing import Dose
from jaxhormone.data import nonmem
from jaxhormone.data.events import Options

CLEAN = """ID,TIME,AMT,RATE,EVID,MDV,DVID,DV,CENS
1,0,.,.,0,0,2,40.5,0
1,0,10,0,1,1,.,.,0
1,0,6,2,1,1,.,.,0
1,0,.,.,0,0,1,9.5,0
1,1.5,.,.,0,0,1,0.5,1
1,1.5,.,.,0,1,1,77,0
1,2,.,.,0,0,2,12,0
"""
SAME = {
    "clean": CLEAN,
    "saved otherwise": "Horses\n\n" + CLEAN.lower().replace(",", ";").replace(".5", ",5"),
    "comments and units": CLEAN.replace(
        "CENS\n", "BQL\n.,h,ug,ug/h,.,.,.,.,.\n#2,0,5,0,1,1,.,.,0\n"
    ),
    "spaces": "#" + CLEAN.replace(",", " "),
    "compartments": CLEAN.replace("DVID", "CMT").replace("1,1,.,.", "1,1,1,."),
    "names": CLEAN.replace(".,0,0,2,", ".,0,0,Cortisol,").replace(".,0,0,1,", ".,0,0,dex,"),
    "a duration": CLEAN.replace("RATE", "DUR").replace("6,2", "6,3"),
    "a limit in the cell": CLEAN.replace("0.5,1", "<0.5,0"),
    "minutes": CLEAN.replace("TIME", "TIME (min)")
    .replace("RATE", "DUR")
    .replace("6,2", "6,180")
    .replace("1,1.5", "1,90")
    .replace("\n1,2,", "\n1,120,"),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "study.csv").write_text(text)
        return nonmem.read(tmp_path / "study.csv", Options(**options))[0]

    return read


@pytest.mark.parametrize("name", SAME)
def test_spellings_give_the_same_course(read, name):
    (course,) = read(SAME[name])[0].courses
    assert course.doses == [Dose(0, 10), Dose(0, 6, 3)]
    assert [list(x) for x in course.drug] == [[0, 1.5], [9.5, 0.5], [False, True], [10, 0]]
    assert [list(x) for x in course.response[:2]] == [[0, 2], [40.5, 12]]


def test_repeats_depots_occasions_and_studies(read):
    rows = "{0},1,{1},{2},5,1,2,12,.\n{0},1,{1},{3},0,2,.,.,3.5\n"
    occasions = [("a", 1, 0, 30), ("a", 2, 0, 30), ("a", 3, 100, 130), ("b", 1, 0, 1)]
    text = "STUDY,ID,OCC,TIME,AMT,CMT,ADDL,II,DV\n" + "".join(rows.format(*x) for x in occasions)
    first, second = read(text)
    assert [[x.time for x in c.doses] for c in first.courses] == [
        [0, 12, 24],
        [0, 12, 24, 100, 112, 124],
    ]
    assert (second.name, second.routes, read(text, route="iv")[1].routes) == (
        "b",
        ["depot"],
        ["iv"],
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("6,2,1", "6,-1,1", "line 4: a modelled rate"),
        ("6,2,1", "6,-2,1", "RATE −2"),
        ("6,2,1", "6,2,7", "EVID 7"),
        ("6,2,1", "6,2,0", "no dose's"),
        ("CENS", "SS", r"line 6: steady-state dosing \(SS\)"),
        ("0.5,1", "0.5,-1", "CENS −1"),
        ("2,12", "3,12", "DVID 1, 2, 3"),
        ("9.5", "high", "line 5: DV is 'high'"),
        ("2,40.5", "1,40.5", "line 2: it has drug before any dose"),
        ("1,2,.,.,0,0,2,12", "1,0,.,.,0,0,1,12", "line 8: TIME starts again"),
        ("AMT", "DOSE", "no column AMT"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("rows", "doses"),
    [
        ("1,0,1,10,.|1,1.02,0,.,5|1,2,0,.,4|2,0,1,20,.|2,0.98,0,.,9|2,2.1,0,.,8", [[0], [0]]),
        ("0,0,1,10,.|1,24,1,10,.|1,25,0,.,5|0,48,1,10,.|2,72,1,10,.|2,73,0,.,7", [[0, 24, 48, 72]]),
        ("1,0,1,10,.|1,24.1,0,.,5|2,24,1,10,.|2,25,0,.,7", [[0, 24]]),
        ("1,0,1,10,.|1,1,0,.,5|2,168,0,.,0|2,168,4,10,.|2,169,0,.,7", [[0], [168]]),
        ("1,0,1,10,.|1,1.02,0,.,5|1,0,1,20,.|1,0.98,0,.,9", "line 4: TIME starts again"),
        ("1,0,1,10,.|1,168,4,20,.|1,1,0,.,5|1,169,0,.,9", "line 4: a reset parts"),
        ("1,0,1,10,.|1,24,1,10,1.2", "line 3: it has a sample"),
    ],
)
def test_occasions_keep_their_doses(read, rows, doses):
    text = "ID,PERIOD,TIME,EVID,AMT,DV\n" + "".join(f"1,{row}\n" for row in rows.split("|"))
    if isinstance(doses, str):
        with pytest.raises(InputError, match=doses):
            read(text)
    else:
        assert [[x.time for x in course.doses] for course in read(text)[0].courses] == doses


def test_routes_units_and_guessed_limits(read):
    (study,) = read(
        "ID,TIME,AMT,DUR (min),ROUTE,DV\n1,0,5,30,IV,.\n1,1,5,.,i.m.,.\n1,2,.,.,.,3\n1,9,.,.,.,BLQ"
    )
    assert study.courses[0].doses == [Dose(0, 5, 0.5), Dose(1, 5, 0, True)]
    assert "taken as below 3" in study.notes[0]


@pytest.mark.parametrize(
    ("columns", "cells", "dose"),
    [
        ("AMT (ug/kg),RATE (ug/min/kg)", "60,1", Dose(0, 60, 1)),
        ("AMT (mcg/kg),RATE (µg kg-1 min-1)", "60,1", Dose(0, 60, 1)),
        ("AMT (mg/m2),RATE (mg/m²/24 h)", "6,48", Dose(0, 6, 3)),
        ("AMT (milligrams base),RATE (mg per hour)", "6,2", Dose(0, 6, 3)),
        ("AMT,RATE (mg/h)", "6,2", Dose(0, 6, 3)),
        ("AMT (mg),RATE (amount/time)", "6,2", Dose(0, 6, 3)),
        ("AMT (mg),RATE (mL/h),II (months)", "6,0,.", Dose(0, 6)),
        ("AMT,ADDL,II (weeks)", "6,1,2", Dose(336, 6)),
        ("AMT (mg),RATE (ug/h)", "2,1000", "RATE is in ug/h, but AMT in mg"),
        ("AMT (mg/kg),RATE (mg/h)", "2,1", "but AMT in mg/kg"),
        ("AMT,ADDL,II (months)", "6,1,2", "'months' of II"),
        ("AMT,DURATION_WEEKS", "6,3", Dose(0, 6)),
        ("AMT,DUR (d)", "6,2", Dose(0, 6, 48)),
        ("AMT,DUR_min", "6,30", Dose(0, 6, 0.5)),
        ("AMT,Duration,TINF_H", "6,9,3", Dose(0, 6, 3)),
        ("AMT,Infusion duration (min)", "6,30", Dose(0, 6, 0.5)),
        ("AMT,INFDUR", "6,3", Dose(0, 6, 3)),
        ("AMT_mg,RATE_mg_min", "60,1", Dose(0, 60, 1)),
        ("AMT,Infusion rate (mg/0.5 h)", "6,1", Dose(0, 6, 3)),
        ("AMT_mg,RATE_ug_h", "2,1000", "RATE is in ug/h, but AMT in mg"),
        ("AMT,DUR_DIABETES,Heart rate", "6,9,70", Dose(0, 6)),
        ("AMT,ADM,EXROUTE", "6,1,ORAL", Dose(0, 6, 0, True)),
        ("AMT,Route of administration", "6,oral", Dose(0, 6, 0, True)),
        ("AMT,ROUTE", "6,intravascular", Dose(0, 6)),
        ("AMT,ROUTE", "6,non-iv", "'non-iv' is not known"),
        ("AMT,ROUTE", "6,INTRAVENOUS DRIP", "this infusion has no RATE or DUR"),
        ("AMT,ROUTE", "6,Tablet", Dose(0, 6, 0, True)),
        ("AMT,ROUTE", "6,per os", Dose(0, 6, 0, True)),
        ("AMT,ROUTE", "6,s.c. bolus", Dose(0, 6, 0, True)),
        ("AMT,ROUTE", "6,IV push", Dose(0, 6)),
        ("AMT,ADM", "6,1", Dose(0, 6)),
        ("AMT,ROUTE,DUR", "6,pump,3", Dose(0, 6, 3)),
        ("AMT,ROUTE,CMT", "6,syrup,depot", Dose(0, 6, 0, True)),
        ("AMT,ROUTE", "6,syrup", "line 2: the route 'syrup' is not known"),
        ("AMT,ROUTE", "6,IV/PO", "'IV/PO' is not known"),
        ("AMT,ROUTE", "6,IV infusion", "line 2: this infusion has no RATE or DUR"),
    ],
)
def test_a_doses_units_and_route_are_read_or_refused(read, columns, cells, dose):
    text = f"ID,TIME,DV,{columns}\n1,0,.,{cells}\n1,1,5\n"
    if isinstance(dose, str):
        with pytest.raises(InputError, match=dose):
            read(text)
    else:
        assert read(text)[0].courses[0].doses[-1] == pytest.approx(dose)


def test_one_dose_for_all_must_not_contradict_the_table(read):
    text = "ID,TIME (h),DOSE,DV\n1,1,10,5\n1,2,0,4\n2,1,{},9\n"
    assert [x.total_dose for x in read(text.format("10.0"), dose=1e4)[0].courses] == [1e4, 1e4]
    for other in (20, 0):
        with pytest.raises(InputError, match="line 4: DOSE differs"):
            read(text.format(other), dose=10)


@pytest.mark.parametrize("label", ["Dose", "DOSEA", "EXDOSE", "Amount", "Actual dose", "DoseMg"])
def test_doses_are_compared_as_numbers_under_any_name(read, label):
    text = f"ID,TIME (h),{label},Time after dose,DV\n1,1,2.5,1,5\n2,2,{{}},2,9\n"
    read(text.format("2.50"), dose=1)
    with pytest.raises(InputError, match=f"line 3: {label} differs"):
        read(text.format(5), dose=1)


def test_one_dose_for_all_hides_no_second(read):
    text = "ID,TIME (h),Dose,DV\n1,0,100,.\n1,1,.,9\n1,12,{},.\n1,13,.,11\n"
    read(text.format("."), dose=100)
    with pytest.raises(InputError, match="line 4: Dose lists a later dose"):
        read(text.format(100), dose=100)


def test_an_unknown_route_needs_its_own_duration_or_cmt(read):
    text = "ID,TIME,AMT,ROUTE,CMT,DUR,DV\n1,0,5,iv,2,.,.\n1,1,5,pump,{},.\n1,2,.,.,2,.,7\n"
    assert read(text.format("2,3"))[0].courses[0].doses[1] == Dose(1, 5, 3)
    assert read(text.format("1,."))[0].courses[0].doses[1] == Dose(1, 5, 0, True)
    with pytest.raises(InputError, match="line 3: the route 'pump'"):
        read(text.format("2,."))


def test_a_route_may_stand_only_beside_the_samples(read):
    assert read("ID,TIME,AMT,ROUTE,DV\n1,0,5,.,.\n1,1,.,oral,7\n")[0].routes == ["depot"]


def test_mavoglurant(shared_data):
    (study,), _ = nonmem.read(shared_data / "pk/mavoglurant.csv", Options())
    assert (len(study.individuals), len(study.courses), study.routes) == (120, 198, ["iv"])
