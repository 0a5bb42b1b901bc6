"""Outputs that appear whole or not at all, no more open than their source, never over an input."""

import os
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from offbeat.errors import OutputError

StrPath = str | os.PathLike[str]
PRIVATE, PUBLIC = 0o600, 0o666
_GROUP = 0o070


def access_of(paths: Iterable[StrPath]) -> int:
    """The most open mode for a file that is made from these."""
    mode = PUBLIC
    for status in (os.stat(os.path.expanduser(path)) for path in paths):
        # The new file will have our group, whose members may not be those of the source's.
        shared = status.st_mode & stat.S_IROTH or status.st_gid == os.getegid()
        mode &= PRIVATE | (status.st_mode if shared else 0)
    return mode


def check_output(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be written."""
    target = _target(path)
    if not os.path.isdir(target.parent):
        raise OutputError(f"cannot write {path}: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise OutputError(f"cannot write {path}: its folder is read-only")
    if not os.path.exists(target):
        return
    if not target.is_file():
        kind = "a folder" if target.is_dir() else "not an ordinary file"
        raise OutputError(f"cannot write {path}: it is {kind}")
    if not os.access(target, os.W_OK):
        raise OutputError(f"cannot write {path}: it is read-only")
    if any(other and os.path.exists(other) and target.samefile(other) for other in inputs):
        raise OutputError(f"{path} is also an input; choose another name for the output")


@contextmanager
def replacing(path: StrPath, mode: int | None = None) -> Iterator[Path]:
    """A temporary path to write to. It takes the place of `path` if the block ends well.

    The file is no more open than `mode`, nor than the one that it replaces. Without a `mode`,
    nothing is known of the source, so a new file is private.
    """
    check_output(path)
    target = _target(path)
    draft = target.with_name(f".offbeat-{secrets.token_hex(6)}.part")
    try:
        old = target.stat() if target.exists() else None
        draft.touch(PRIVATE if old or mode is None else mode, exist_ok=False)
        kept = (old or draft.stat()).st_mode & (PUBLIC if mode is None else mode)
        yield draft
        if old and old.st_gid != draft.stat().st_gid:
            try:
                os.chown(draft, -1, old.st_gid)
            except PermissionError:
                kept &= ~_GROUP | kept << 3  # our group gets no more than everybody had
        draft.chmod(kept)  # last, since some writers put a file of their own in the draft's place
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _target(path: StrPath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
