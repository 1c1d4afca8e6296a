import re

import matplotlib
import pytest

from jaxhormone import InputError, write_report
from jaxhormone.report import html
from jaxhormone.report.tables import number


def test_the_report_is_self_contained_and_names_problems(awkward_fit, tmp_path):
    write_report(awkward_fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 3
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "<b>" not in page
    assert re.search(r"Do not use.*?>NA</a> – failed", page, re.DOTALL)


def test_a_report_replaces_no_other_kind_of_file(awkward_fit, tmp_path):
    (tmp_path / "data.csv").write_text("kept")
    with pytest.raises(InputError, match="is no report"):
        write_report(awkward_fit, tmp_path / "data.csv")


def test_numbers_have_three_significant_digits():
    values = (0, 0.012345, 59.96, 12345.6, 2e-7, float("nan"))
    assert list(map(number, values)) == ["0", "0.0123", "60.0", "12346", "2.00e-07", "–"]


def test_other_processes_draw_the_same_page_in_the_users_style(named, tmp_path, monkeypatch):
    def page(figures_per_process, style):
        monkeypatch.setattr(html, "FIGURES_PER_PROCESS", figures_per_process)
        with matplotlib.rc_context(style):
            write_report(named, tmp_path / "report.html", subjects=["<b>", "=1+1"])
        return (tmp_path / "report.html").read_bytes()

    style = {"axes.grid": True}
    assert page(1, style) == page(100, style) != page(100, {})
