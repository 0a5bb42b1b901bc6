"""The manual's examples run, its links lead somewhere, and every public name is documented."""

import doctest
import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest

import offbeat
import offbeat.spark
from offbeat.cli import COMMANDS, main
from offbeat.dance import DanceSettings, Stream
from offbeat.evaluation import Evaluation
from offbeat.models.base import Model
from offbeat.query.results import Recommendations
from offbeat.settings import Settings
from offbeat.spark.cluster import session_on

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
    assert "These visitors are simulated" in (demo / "experiment.html").read_text("utf-8")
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


def public_objects():
    """Every public name, the types of their results, and the methods and properties of both."""
    found = {getattr(offbeat, name): name for name in offbeat.__all__}
    found |= {getattr(offbeat.spark, name): f"spark.{name}" for name in offbeat.spark.__all__}
    found |= {result: result.__name__ for result in (Stream, Evaluation, Recommendations)}
    for owner in list(filter(inspect.isclass, found)):
        for name, member in inspect.getmembers(owner):
            function = getattr(member, "fget", getattr(member, "__func__", member))
            if name.startswith("_") or not inspect.isfunction(function):
                continue
            # A user only makes these. Their own methods are for the fit to call.
            if issubclass(owner, Model | offbeat.Weighting) and not hasattr(Settings, name):
                continue
            found[member if isinstance(member, property) else function] = function.__qualname__
    return [pytest.param(each, id=name) for each, name in found.items()]


def arguments(public):
    """What a caller may give, or for a result that no caller makes, what it holds."""
    if public is offbeat.Dance:
        return DanceSettings.__struct_fields__
    if public is Recommendations:
        return [name for name in public.__slots__ if not name.startswith("_")]
    if public is Stream:
        return ["context_start"]
    if public is offbeat.OffbeatError:
        return []
    return [name for name in inspect.signature(public).parameters if name not in ("self", "cls")]


@pytest.fixture(scope="module")
def local_spark(require):
    require(shutil.which("java"), "Java")
    with session_on("local[1]", **{"spark.sql.shuffle.partitions": "1"}):
        yield


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
@pytest.mark.parametrize("public", public_objects())
def test_a_docstring_gives_the_arguments_the_result_and_an_example_that_runs(
    public, demo, tmp_path, monkeypatch, request
):
    text = inspect.cleandoc(public.__doc__ or "")
    if isinstance(public, property):
        assert inspect.getdoc(public)
        return
    described = re.findall(r"(?m)^    (\w+(?:, \w+)*): \S", text)
    assert set(arguments(public)) == set(", ".join(described).replace(",", "").split())
    if inspect.isfunction(public) and public.__annotations__["return"] is not None:
        assert "\nReturns:\n" in text
    if public.__module__.startswith("offbeat.spark"):
        request.getfixturevalue("local_spark")
    (tmp_path / "demo").symlink_to(demo)
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {"offbeat": offbeat}, "example", None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted > failed == 0
