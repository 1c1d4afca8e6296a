"""The manual's commands and programs, on small tables and with few draws."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main
from typer.testing import CliRunner

from jaxhormone.api import checking, running
from jaxhormone.cli.main import app

ROOT = Path(__file__).parents[1]
SAVED = ROOT / "tests/results"
PAGES = {x.stem: x for x in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
QUICK = ("results",)
"""The others compile programs of their own. `.ci/run` runs them too."""
NEEDS_HARDWARE = re.compile(r"--cluster|--device gpu|--resume")


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL)


def commands(text):
    found = re.findall(r"(?:^|bin/)jaxhormone (.*)", text.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in found]


def has_code(page):
    return any(kind == "python" or commands(text) for kind, text in blocks(page))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere_and_commands_have_their_options(page):
    text = PAGES[page].read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            titles = re.findall("^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in titles]
    spans = "\n".join(re.findall("`(jaxhormone [^`]*)`", text))
    for words in commands(f"{text}\n{spans}"):
        command = typer.main.get_command(app)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        known = {"--help", *(y for x in command.params for y in (*x.opts, *x.secondary_opts))}
        assert {x.split("=")[0] for x in words if x.startswith("--")} <= known


@pytest.fixture
def desk(tmp_path, monkeypatch, clear):
    """The files that the pages name."""
    monkeypatch.chdir(tmp_path)
    split = running.split
    monkeypatch.setattr(running, "split", lambda x, *y: split({**x, "draws": 10, "chains": 2}, *y))
    study = clear.series.assign(fsh=clear.series["lh"] + 2)
    study = study.assign(diagnosis=study["subject"].eq("s001").map({True: "HA", False: "control"}))
    for name in ("study", "before", "after"):
        study.to_csv(f"{name}.csv", index=False)
    one = study.query("subject == 's001'").assign(hours=lambda x: x["time (min)"] / 60)
    for name, column in (("acth", "lh"), ("cortisol", "fsh")):
        one[["hours", column]].to_csv(f"{name}.txt", sep=" ", index=False, header=False)
    shutil.copy(SAVED / "format_1_growth.csv", "new.csv")
    for name in ("generator-fit", "deconvolution-fit"):
        record = Path(shutil.copytree(SAVED / "format_1", name), "run.json")
        run = json.loads(record.read_text())
        run["subjects"]["s001"]["status"] = "converged"
        record.write_text(json.dumps(run))


@pytest.mark.usefixtures("desk")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(x, marks=[pytest.mark.slow, pytest.mark.ci] * (x not in QUICK))
        for x in PAGES
        if has_code(x)
    ],
)
def test_the_code_runs(page):
    if saved := {"results": "format_1", "suppression": "format_1_pkpd"}.get(page):
        shutil.copytree(SAVED / saved, "fit")
    names = {}
    for kind, text in blocks(page):
        if kind == "python":
            exec(text, names)
        elif kind == "toml":
            Path("lab.toml").write_text(text)
        elif kind == "csv":
            Path("example.csv").write_text(text)
            assert checking.check("example.csv").table["samples"].min() > 0
        for words in commands(text) if kind == "sh" else ():
            if not NEEDS_HARDWARE.search(" ".join(words)):
                extra = ["--overwrite"] * ("--out" in words) + ["--folds", "2"] * ("train" in words)
                result = CliRunner().invoke(app, words + extra)
                assert result.exit_code in (0, 3), (words, result.output, result.exception)
