import errno

import pytest

from offbeat.errors import OutputError
from offbeat.io.atomic import check_output, replacing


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


def test_permissions_are_those_of_an_ordinary_write(saved, tmp_path):
    ordinary, private = saved("", "ordinary"), saved("", "private")
    private.chmod(0o600)
    for path in (tmp_path / "new", private):
        with replacing(path) as draft:
            draft.write_text("x")
    assert (tmp_path / "new").stat().st_mode == ordinary.stat().st_mode
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("x", 0o600)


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
