"""Full disks, Windows and zipped installs."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import offbeat

OFFBEAT = Path(sys.executable).with_name("offbeat")
LOG = "user,item\n1,Чайник\n2,Чайник\n2,茶\n"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "log.csv").write_text(LOG, "utf-8")

    def run(*command, **environment):
        options = {"cwd": tmp_path, "env": os.environ | environment, "encoding": "utf-8"}
        return subprocess.run(command, capture_output=True, check=False, **options)

    return run


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "command",
    [
        "recommend m >/dev/full",
        "inspect log.csv >/dev/full",
        "--help >/dev/full",
        "recommend m >&-",
    ],
)
def test_a_failed_write_to_stdout_is_one_line(run, tmp_path, command):
    offbeat.Recommender(offbeat.Popular(), None).fit(tmp_path / "log.csv").save(tmp_path / "m")
    done = run("sh", "-c", f'"$0" {command}', OFFBEAT)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: cannot write to standard output: ")
    assert "Traceback" not in done.stderr


def test_a_western_pipe_gets_other_scripts_in_utf8(run):
    done = run(OFFBEAT, "inspect", "log.csv", "--exclude", "茶", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0
    assert "茶" in done.stdout


def test_a_quoted_glob_stays_one_argument_on_windows(run, tmp_path):
    shutil.copy(tmp_path / "log.csv", tmp_path / "log2.csv")
    as_windows = """
import os, sys, types, typer.core
from offbeat.cli import main
typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main()
"""
    done = run(sys.executable, "-c", as_windows, "inspect", "log*.csv")
    assert "Read 2 of the files" in done.stdout, done.stderr


def test_time_zones_come_with_the_package():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert any(each.startswith("tzdata") for each in project["dependencies"])


def test_kernels_and_the_page_come_from_a_zip(run, tmp_path):
    package = Path(offbeat.__file__).parent
    shutil.copytree(package, tmp_path / "src/offbeat", ignore=shutil.ignore_patterns("__pycache__"))
    archive = shutil.make_archive(tmp_path / "offbeat", "zip", tmp_path / "src")
    script = """
import numpy as np, offbeat.data.sessions as sessions
from offbeat.server.routes import page_routes
assert "/page/page.js" in [route.path for route in page_routes()]
print(sessions.__file__, sessions.time_order(np.array([0, 2]), np.array([9, 3])))
"""
    done = run(sys.executable, "-c", script, PYTHONPATH=archive, XDG_CACHE_HOME=str(tmp_path))
    assert done.stdout.startswith(archive), done.stderr
    assert done.stdout.endswith("[1 0]\n")
