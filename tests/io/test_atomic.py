import errno
import os

import pytest

from offbeat.errors import OutputError
from offbeat.io.atomic import access_of, check_output, replacing


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), OutputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failed_write_leaves_the_old_file_whole(saved, tmp_path, failure, raised):
    def write_half():
        with replacing(path) as draft:
            draft.write_text("ne")
            raise failure

    path = saved("old")
    with pytest.raises(raised):
        write_half()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("source", "old", "expected"),
    [
        (0o666, None, 0o644),
        (0o640, None, 0o640),
        (0o600, None, 0o600),
        (None, None, 0o600),
        (0o666, 0o600, 0o600),
        (0o600, 0o644, 0o600),
        (None, 0o640, 0o640),
    ],
)
def test_a_file_is_no_more_open_than_its_source_or_the_old_one(tmp_path, source, old, expected):
    path, before = tmp_path / "new", os.umask(0o022)
    try:
        if old:
            path.touch(old)
        with replacing(path, source) as draft:
            assert not draft.stat().st_mode & 0o777 & ~expected
            draft.write_text("x")
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == expected


def test_another_group_may_not_read_what_only_the_sources_group_could(saved, monkeypatch):
    (source := saved("")).chmod(0o640)
    assert access_of([source]) == 0o640
    monkeypatch.setattr(os, "getegid", lambda: source.stat().st_gid + 1)
    assert access_of([source]) == 0o600


def test_an_output_is_refused_early(saved, tmp_path):
    log = saved("data")
    (tmp_path / "link.csv").symlink_to(log)
    for name, cause in {
        "link.csv": "also an input",
        "no/x.csv": "no folder",
        ".": "a folder",
    }.items():
        with pytest.raises(OutputError, match=cause):
            check_output(tmp_path / name, [log])
