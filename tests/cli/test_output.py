import signal
import subprocess
import sys
from pathlib import Path

import polars as pl

from offbeat.cli.output import present

OFFBEAT = Path(sys.executable).with_name("offbeat")
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_a_terminal_shows_text_and_obeys_none_of_it(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    present(pl.DataFrame({"title": ["[/bold]\x1b[2J:smile:"] * 150}), None, title="[red]x")
    shown = capsys.readouterr()
    assert shown.out.count(r"[/bold]\x1b[2J:smile:") == 100
    assert "[red]x" in shown.out
    assert "first 100 of 150" in shown.err


def test_a_pipe_gets_csv(capsys):
    present(pl.DataFrame({"item": ["a"], "rank": [1]}), None)
    assert capsys.readouterr().out == "item,rank\na,1\n"


def test_a_closed_pipe_leaves_no_traceback():
    with subprocess.Popen([OFFBEAT, "inspect", "-"], **PIPES) as process:
        process.stdout.close()
        assert process.communicate(b"user,item\n1,a\n")[1] == b""


def test_ctrl_c_leaves_no_traceback():
    with subprocess.Popen([OFFBEAT, "inspect", "-"], **PIPES) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(b"1,a\n" * 500_000)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)
