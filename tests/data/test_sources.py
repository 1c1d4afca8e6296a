from datetime import datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pytest

from jaxhormone import InputError
from jaxhormone.data import events, grid, hormones, nonmem, patients, sources
from jaxhormone.data.pairs import read_pairs
from jaxhormone.data.read import Options, read
from jaxhormone.models.deconvolution.presets import PRESETS
from tests.data.test_read import ROWS, TIMES, VALUES, assert_clean

LONG = pd.DataFrame(ROWS, columns=["subject", "time", "lh"])
EACH = {name: pd.DataFrame({"time": TIMES, "Result": own}) for name, own in VALUES.items()}
NOTES = pd.DataFrame({"Read me": ["Assay: kit 4", "Run in 2027"]})


def series(data, **options):
    return read(data, Options(**options), hormones.KNOWN).series


@pytest.fixture
def workbook(tmp_path):
    def workbook(sheets):
        with pd.ExcelWriter(tmp_path / "study.xlsx") as writer:
            for name, table in sheets.items():
                table.to_excel(writer, sheet_name=name, index=False)
        return tmp_path / "study.xlsx"

    return workbook


def test_check_knows_the_hormones_that_have_presets():
    assert set(hormones.KNOWN) == set(PRESETS)


def test_a_sheet_a_subject_or_a_chosen_one(workbook):
    assert_clean(series(workbook({"Notes": NOTES} | EACH)))
    assert_clean(series(workbook({"Notes": NOTES, "Data": LONG})))
    path = workbook({"Raw": LONG.assign(lh=1.5), "Clean": LONG})
    assert_clean(series(path, sheet="clean"))
    with pytest.raises(InputError, match=r"\(Raw, Clean\).*--sheet"):
        series(path)
    with pytest.raises(InputError, match="no sheet 'Old'"):
        series(path, sheet="Old")


def test_a_spreadsheets_times_and_padded_numbers(tmp_path):
    clock = [time(23, 40), time(23, 50), *(datetime(1900, 1, 1, 0, 10 * i) for i in range(6))]
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        sheet = writer.book.create_sheet()
        for row in [("id", "time", "lh"), *zip([7] * 8, clock, VALUES["007"], strict=True)]:
            sheet.append(row)
            sheet.cell(sheet.max_row, 1).number_format = "000"
    (found,) = series(tmp_path / "a.xlsx")
    assert (found.subject, list(found.times)) == ("007", list(1420 + TIMES))


def test_a_folder_of_subjects_and_of_hormones(tmp_path):
    (tmp_path / "README.txt").write_text("Two women")
    for name, table in EACH.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    assert_clean(series(tmp_path))
    for name, table in EACH.items():
        (tmp_path / f"{name}.csv").rename(tmp_path / f"{name}_LH.csv")
        table.assign(Result=1.5).to_csv(tmp_path / f"fsh-{name}.csv", index=False)
    assert_clean(series(tmp_path, hormone="lh"))
    pairs, inputs = read_pairs(tmp_path, "lh", "fsh", Options(), hormones.KNOWN)
    assert_clean([pair.driver for pair in pairs])
    assert (len(inputs), {*pairs[0].response.values}) == (4, {1.5})
    with pytest.raises(InputError, match="--hormone"):
        series(tmp_path)


def test_polars_frames():
    assert_clean(series(pl.DataFrame(ROWS, ["subject", "time", "lh"], orient="row", strict=False)))


def test_sizes_past_the_limits_are_refused(tmp_path, workbook, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(sources.LARGEST_FILE + 1)
    with pytest.raises(InputError, match="over 100 MB"):
        series(tmp_path / "big.csv")
    monkeypatch.setattr(sources, "LARGEST_WORKBOOK", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        series(workbook(EACH))
    monkeypatch.setattr(grid, "MOST_CELLS", 20)
    with pytest.raises(InputError, match="over 20 cells"):
        series(LONG)


def test_a_study_without_doses_takes_one_and_must_state_its_unit():
    table = pd.DataFrame({"Subject": 1, "Time": [0, 30], "conc": [9, 4.5]})
    ((study,), _) = nonmem.read(table, events.Options(dose=15, time_unit="min"))
    (course,) = study.courses
    assert (course.total_dose, *map(list, course.drug[::3])) == (15, [0, 0.5], [15, 0])
    for options, remedy in (({}, "--dose"), ({"dose": 15}, "--time-unit")):
        with pytest.raises(InputError, match=remedy):
            nonmem.read(table, events.Options(**options))


def test_a_header_may_be_a_comment(tmp_path):
    (tmp_path / "a.txt").write_text("# by hand\n# ID TIME AMT DV\n1 0 5 .\n1 2 . 3.5\n")
    assert nonmem.read(tmp_path / "a.txt", events.Options())[0][0].courses[0].total_dose == 5


def test_patients_take_an_id_column_a_row_of_units_and_a_code_for_missing():
    rows = [["", "cm", "SDS"], [41, 120, -99], [17, 131, 0.5]]
    table = pd.DataFrame(rows, columns=["karta", "height", "igf1"])
    found = patients.read(table, ["height"], patients.Options(id_column="Karta", missing=-99))
    assert (list(found.ids), list(found.numbers)) == (["41", "17"], ["height", "igf1_sds"])
    np.testing.assert_array_equal(found.numbers["igf1_sds"], [np.nan, 0.5])
