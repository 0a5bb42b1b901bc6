"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import offbeat
from offbeat.cli import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(command):
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(command, comments=True)[1:])
    assert stop.value.code == 0, command


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    run(f"offbeat demo --out {shlex.quote(str(folder))}")
    return folder


def test_the_demo_writes_its_files(demo):
    assert "plotly" in (demo / "report.html").read_text("utf-8")
    assert "plotly" in (demo / "contexts.html").read_text("utf-8")
    assert len(offbeat.load(demo / "music.offbeat").recommend(1)) == 10


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "builtins"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            if line.startswith("offbeat "):
                run(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_names_every_public_name_and_command():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in offbeat.__all__ if f"`{name}" not in reference] == []
    assert all(getattr(offbeat, name) for name in offbeat.__all__)
    assert [name for name in COMMANDS if f"`{name.replace('_', '-')}" not in reference] == []
