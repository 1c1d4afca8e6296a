import numpy as np
import pytest

from jaxhormone import InputError, Series
from jaxhormone.data.pairs import read_pairs
from jaxhormone.data.read import Options
from tests.data.test_read import TIMES, VALUES, assert_clean, long, wide

BOTH = long("subject,time,LH (IU/L),FSH", lambda s, t, v: f"{s},{t},{v},{2 * v}")
FSH = long("subject,time,fsh", lambda s, t, v: f"{s},{t},{2 * v}")


@pytest.fixture
def read_texts(tmp_path):
    def read_texts(*texts, driver="lh", response="fsh", **options):
        paths = [tmp_path / f"file{i}.csv" for i in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        return read_pairs(paths, driver, response, Options(**options), ("lh", "fsh"))[0]

    return read_texts


@pytest.mark.parametrize(
    "texts",
    [
        [BOTH],
        [long("fsh,lh,time,id", lambda s, t, v: f"{2 * v},{v},{t},{s}")],
        [long(), FSH],
        [wide(), wide("time,Zoë,007", lambda t, a, b: f"{t},{2 * b},{2 * a}")],
    ],
    ids=["one table", "other order", "two long files", "two wide files"],
)
def test_layouts_give_the_same_pairs(read_texts, texts):
    pairs = read_texts(*texts, driver="LH")
    assert_clean([pair.driver for pair in pairs])
    for pair in pairs:
        assert pair.hormones == "lh-fsh"
        np.testing.assert_array_equal(pair.response.values, 2 * pair.driver.values)


def test_each_hormone_keeps_its_own_times(read_texts):
    rows = long("subject,time,lh,fsh", lambda s, t, v: f"{s},{t},{v},\n{s},{t + 5},,{v}")
    for pair in read_texts(rows):
        np.testing.assert_array_equal([x.times for x in pair], [TIMES, TIMES + 5])


@pytest.mark.parametrize("day", ["", "2027-03-0{day} "], ids=["clock", "timestamps"])
def test_two_files_are_put_on_one_clock(read_texts, day):
    def clock(start):
        def row(t, value, _):
            days, minutes = divmod(start + t, 1440)
            return f"{day.format(day=days + 1)}{minutes // 60:02}:{minutes % 60:02},{value}"

        return wide("time,value", row)

    ((driver, response),) = read_texts(clock(1435), clock(1442))
    np.testing.assert_allclose(response.times - driver.times, 7)


def test_a_subject_that_lacks_a_hormone_or_an_overlap_has_a_problem(read_texts):
    late = "subject,time,fsh\n" + "".join(f"007,{t + 300},1\n" for t in TIMES)
    first, second = read_texts(long(), late)
    assert "overlap too little" in first.problem
    assert "for fsh, it has values at 0 times" in second.problem


def test_series_objects_are_paired_by_subject_and_hormone():
    given = [Series(s, TIMES, v, hormone=h) for h in ("FSH", "lh") for s, v in VALUES.items()]
    pairs, _ = read_pairs(given, "lh", "fsh", Options(), ("lh", "fsh"))
    assert [(x.driver.subject, x.hormones) for x in pairs] == [(s, "lh-fsh") for s in VALUES]


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([BOTH], {"response": None}, "together"),
        ([BOTH], {"response": "LH"}, "its own hormone"),
        ([BOTH], {"hormone": "lh"}, "Omit --hormone"),
        ([long()], {}, "no column fsh"),
        ([FSH, long()], {}, "lh must come first"),
        ([long(), FSH.replace("007", "7").replace("Zoë", "Z")], {}, "No subject has both"),
    ],
)
def test_refusals_name_the_cause(read_texts, texts, options, message):
    with pytest.raises(InputError, match=message):
        read_texts(*texts, **options)


def visits(hormones):
    def row(s, t, v):
        return "\n".join(
            f"{s},{visit},{age},{t}" + f",{v}" * len(hormones)
            for visit, age in (("pre", len(s) + 0.5), ("post", 40))
        )

    return long(f"id,visit,Age (y),time,{','.join(hormones)}", row)


@pytest.mark.parametrize("texts", [[visits(["lh", "fsh"])], [visits(["lh"]), visits(["fsh"])]])
def test_both_hormones_carry_the_visit_group_and_covariates(read_texts, texts):
    pairs = read_texts(*texts, visit="visit", group="visit", covariates=("age",))
    for series in pairs[1]:
        assert (series.subject, series.person, series.visit) == ("007/post", "007", "post")
        assert (series.group, series.covariates) == ("post", {"age": 40})
    assert [x.driver.covariates["age"] for x in pairs] == [3.5, 40, 3.5, 40]
    with pytest.raises(InputError, match="'pre' is not a number"):
        read_texts(*texts, visit="visit", covariates=("visit",))


def test_subjects_known_by_their_order_must_be_equally_many(read_texts):
    three = wide("", lambda t, a, b: f"{t},{a},{b},{a + b}")
    rows = "0,10,20,30,40,50\n4.5,3,9,7.5,6,5\n"
    for texts in [(three, wide("")), (wide("time,1,2"), three), (3 * rows, 2 * rows)]:
        with pytest.raises(InputError, match="does not say who is who"):
            read_texts(*texts)
    for gap in ("", "NA"):
        pairs = read_texts(three, wide("", lambda t, a, b, gap=gap: f"{t},{a},{gap},{b}"))
        assert [bool(x.problem) for x in pairs] == [False, True, False]
    assert len(read_texts("time,1,2,3" + three, wide("time,1,2"))) == 3
