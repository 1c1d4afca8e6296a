import openpyxl
import pandas as pd
import pytest
from matplotlib import pyplot

from jaxhormone import InputError, plots, write_report
from jaxhormone.api.exporting import write_figures, write_workbook
from jaxhormone.report import page, pair_figures
from tests.report.conftest import SAVED


def test_names_stay_text_in_figures_and_their_files(named, tmp_path):
    out = tmp_path / "figures"
    paths = write_figures(named, out, format="svg", subjects=["../x", "$^$"])
    assert sorted(tmp_path.rglob("*.svg")) == [out / "subject-3-x.svg", out / "subject-4.svg"]
    assert ">../x<" in paths[0].read_text(encoding="utf-8")
    assert ">$^$: not converged<" in paths[1].read_text(encoding="utf-8")
    with pytest.raises(InputError, match="--overwrite"):
        write_figures(named, out, format="svg")
    assert write_figures(named, out, subjects=["<b>"])[0].read_bytes().startswith(b"%PDF")


def test_the_workbook_has_the_tables_and_no_formula(named, tmp_path):
    write_workbook(named, tmp_path / "fit.xlsx")
    book = openpyxl.load_workbook(tmp_path / "fit.xlsx")
    assert book.sheetnames == ["means", "summary", "pulses", "subjects", "settings"]
    assert (book["means"]["A3"].value, book["means"]["A3"].data_type) == ("=1+1", "s")
    assert book["means"]["B5"].value == "not converged"
    pd.testing.assert_frame_equal(pd.read_excel(tmp_path / "fit.xlsx", "summary"), named.summary)
    with pytest.raises(InputError, match="--overwrite"):
        write_workbook(SAVED / "format_1_growth", tmp_path / "fit.xlsx")


def test_every_panel_is_public_and_makes_its_own_axes(named):
    modules = [*page.MODULES.values(), pair_figures]
    assert {x for own in modules for x in vars(own) if x.startswith("plot_")} <= {*plots.__all__}
    sound, doubtful = (plots.plot_concentration(named, name) for name in ("<b>", "$^$"))
    assert (sound.get_title("right"), doubtful.get_title("right")) == ("", "not converged")
    assert len(sound.lines[1].get_xdata()) == 24
    pyplot.close("all")


def test_a_fit_prints_its_verdict_and_its_table(named):
    lines = repr(named).splitlines()
    assert lines[0] == "Fit of deconvolution: 3 of 4 converged"
    assert lines[-1].split()[:3] == ["$^$", "not", "converged"]
    assert "<th>&lt;b&gt;</th>" in named._repr_html_()


def test_the_methods_follow_the_settings(named, tmp_path, monkeypatch):
    monkeypatch.setitem(named.run, "settings", named.run["settings"] | {"detection_limit": 0.25})
    write_report(named, tmp_path / "report.html", subjects=["../x"])
    text = " ".join((tmp_path / "report.html").read_text(encoding="utf-8").split())
    assert text.count("<img") == 1
    for words in ("below 0.25", "2 chains", "for 10 draws", "3 of 4 did", "Biometrics 65"):
        assert words in text
    with pytest.raises(InputError, match="no subject 'y'"):
        write_report(named, tmp_path / "report.html", subjects=["y"])
