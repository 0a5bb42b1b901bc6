"""From a path, folder, glob, zip or standard input to the bytes of each part."""

import bz2
import fnmatch
import glob
import gzip
import io
import lzma
import mmap
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from offbeat import limits
from offbeat.errors import InputError, LimitError
from offbeat.io.atomic import StrPath, access_of
from offbeat.io.formats.downloads import DOWNLOADS, TABLE_SUFFIX, WITH_ITEMS
from offbeat.io.tables.versioned import refuse_versioned

Purpose = Literal["log", "items"]
Data = bytes | mmap.mmap

_ANY_PART = rf"(?!readme|licen[cs]e).*{TABLE_SUFFIX}|part-[\d-]+"
_CHUNK = 16 << 20


@dataclass(frozen=True)
class Part:
    """One file, on its own or inside a zip."""

    name: str
    open: Callable[[], Any]
    packed_size: int | None = None  #: None for a file on disk or a stream

    def read(self) -> Data:
        """The whole content, unpacked."""
        try:
            with self.open() as file:
                data: Data
                if os.path.isfile(self.name) and os.path.getsize(self.name) > _CHUNK:
                    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                else:
                    data = self._bounded(file, self.packed_size)
            for magic, unpacker in _UNPACKERS.items():
                if re.match(magic, data):
                    return self._bounded(unpacker(io.BytesIO(data)), self.packed_size or len(data))
        except (OSError, EOFError, RuntimeError, *_DAMAGE) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise InputError(f"cannot read {self.name}: {cause}") from None
        return data

    def _bounded(self, file: Any, packed_size: int | None) -> bytes:
        whole = io.BytesIO()
        while chunk := file.read(_CHUNK):
            whole.write(chunk)
            check_unpacked_size(self.name, whole.tell(), packed_size)
        return whole.getvalue()


def check_unpacked_size(name: str, size: int, packed_size: int | None) -> None:
    """Refuse content that is too large, or that swells as no real table does."""
    most = limits.MAX_UNPACKED_BYTES
    if packed_size is not None:
        most = min(most, max(limits.SMALL_UNPACKED_BYTES, packed_size * limits.MAX_UNPACKING_RATIO))
    if size > most:
        raise LimitError(
            f"{name} unpacks to more than its limit of {most >> 20:,} MB; give it as a plain file"
        )


def find_files(source: StrPath) -> list[Path]:
    """The files that a path, folder or glob names, in natural order."""
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        inside = glob.glob(os.path.join(glob.escape(path), "**"), recursive=True)
        names = [name for name in inside if _visible(os.path.relpath(name, path))]
    elif os.path.exists(path):
        return [Path(path)]
    else:
        names = glob.glob(path, recursive=True)
    return [Path(name) for name in sorted(names, key=natural_key) if os.path.isfile(name)]


def file_mode_of(*sources: Any) -> int | None:
    """The most open mode for a file made from these; None if one is not on disk."""
    found = [find_files(each) if isinstance(each, str | os.PathLike) else [] for each in sources]
    return access_of(path for paths in found for path in paths) if all(found) else None


def find_parts(source: StrPath, purpose: Purpose) -> list[Part]:
    """The parts of one table."""
    if source == "-" or source == Path("-"):
        return [Part("standard input", partial(open, sys.stdin.fileno(), "rb", closefd=False))]
    files = find_files(source)
    if os.path.isdir(whole := os.path.expanduser(source)):
        parts = _chosen(source, [_on_disk(path) for path in files], purpose)
    elif not files:
        raise InputError(f"there is no file {source}")
    else:
        parts = [
            part
            for path in files
            for part in (_zipped(path, purpose) if _is_zip(path) else [_on_disk(path)])
        ]
    if not os.path.isfile(whole):  # Whoever names one file means that file.
        refuse_versioned(
            (Path(part.name).resolve() for part in parts if part.packed_size is None),
            lambda folder, mark: bool(glob.glob(mark, root_dir=folder)),
        )
    return parts


def brings_items(source: StrPath) -> bool:
    """Whether `source` is a folder or zip that holds its own items file, as MovieLens does."""
    path = Path(os.path.expanduser(source))
    parts = _members(path) if _is_zip(path) else map(_on_disk, find_files(path))
    names = [part.name for part in parts] if os.path.exists(path) else []
    return any(
        all(any(_is_called(name, pattern) for name in names) for pattern in both)
        for both in WITH_ITEMS
    )


def is_table_name(path: Path) -> bool:
    """Whether a file's suffix is that of a table."""
    return _is_called(path.name, f".*{TABLE_SUFFIX}")


def _chosen(source: StrPath, parts: list[Part], purpose: Purpose) -> list[Part]:
    for pattern in [*DOWNLOADS[purpose], _ANY_PART]:
        if found := [part for part in parts if _is_called(part.name, pattern)]:
            return found
    raise InputError(f"{source} holds no CSV, TSV, JSON, Parquet or xlsx file")


def _zipped(path: Path, purpose: Purpose) -> list[Part]:
    parts = _chosen(path, _members(path), purpose)
    names = [(path / entry.filename).as_posix() for entry in _entries(path)]
    refuse_versioned(
        (Path(part.name) for part in parts),
        lambda folder, mark: bool(fnmatch.filter(names, f"{glob.escape(folder)}/{mark}*")),
    )
    return parts


def _is_called(name: str, pattern: str) -> bool:
    last_steps = Path(name).parts[-1 - pattern.count("/") :]
    return bool(re.fullmatch(pattern, "/".join(last_steps).lower()))


def _on_disk(path: Path) -> Part:
    return Part(str(path), partial(open, path, "rb"))


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and os.path.isfile(path)


def _members(path: Path) -> list[Part]:
    def member(entry: zipfile.ZipInfo) -> Any:
        with zipfile.ZipFile(path) as archive:
            return archive.open(entry)

    return [
        Part(f"{path}/{entry.filename}", partial(member, entry), entry.compress_size)
        for entry in _entries(path)
        if _visible(entry.filename)
    ]


def _entries(path: Path) -> list[zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(path) as archive:
            return sorted(archive.infolist(), key=lambda entry: natural_key(entry.filename))
    except (OSError, RuntimeError, UnicodeError, *_DAMAGE) as error:
        raise InputError(f"cannot read {path} as a zip: {error}") from None


def _visible(name: str) -> bool:
    return not any(step.startswith((".", "_", "~$")) for step in Path(name).parts)


def natural_key(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


_DAMAGE = (zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, UnicodeError)
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": zstd.open,
}
