"""Outputs that appear whole or not at all, and never in the place of an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from offbeat.errors import OutputError

StrPath = str | os.PathLike[str]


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
def replacing(path: StrPath) -> Iterator[Path]:
    """A temporary path to write to. It takes the place of `path` if the block ends well."""
    check_output(path)
    target = _target(path)
    draft = target.with_name(f".offbeat-{secrets.token_hex(6)}.part")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        mode = draft.stat().st_mode
        yield draft
        draft.chmod(mode)  # Some writers put a private file of their own in its place.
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
