import json
import os
import re
import shutil
import subprocess

import pytest

import jaxhormone
from jaxhormone.report import html
from tests.report.conftest import SAVED, replicated

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PROBE = """<script>onload = () => { document.title = JSON.stringify({
  images: [...document.images].map(x => x.naturalWidth),
  overflow: document.documentElement.scrollWidth - innerWidth,
  bold: document.querySelectorAll("b").length,
  dead: [...document.links].filter(x => !document.getElementById(x.hash.slice(1))).length,
  rows: document.querySelector("table").rows.length,
  table: document.querySelector("table").getBoundingClientRect().top,
  drawn: [...document.querySelectorAll("section h2")].map(x => encodeURI(x.innerText)),
}) }</script>"""
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")


def shown(fit, folder):
    """What the browser makes of the report."""
    page = folder / "report.html"
    jaxhormone.write_report(fit, page)
    page.write_text(page.read_text(encoding="utf-8") + PROBE, encoding="utf-8")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --disable-quic --window-size=1280,900 --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    offline, profile = "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"
    command = [CHROMIUM, *flags.split(), offline, profile, page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(re.search("<title>(.*?)</title>", dom)[1])
    assert min(found["images"]) > 300
    assert (found["overflow"] <= 0, found["bold"], found["dead"]) == (True, 0, 0)
    return found


def test_500_subjects_open_with_their_table_and_draw_the_doubtful(tmp_path, monkeypatch):
    monkeypatch.setattr(html, "MOST_FIGURES", 3)
    found = shown(replicated([*map(str, range(499)), "<b>"]), tmp_path)
    assert (found["rows"], len(found["images"])) == (502, 3)
    assert found["table"] < 700
    assert found["drawn"][2] == "Subject%20%3Cb%3E%20not%20converged"
    assert (tmp_path / "report.html").stat().st_size < 1e6


def test_the_reports_of_pk_and_growth(tmp_path):
    assert shown(jaxhormone.load(SAVED / "format_1_pkpd"), tmp_path)["rows"] > 4
    assert shown(jaxhormone.load_growth(SAVED / "format_1_growth"), tmp_path)["rows"] == 4
