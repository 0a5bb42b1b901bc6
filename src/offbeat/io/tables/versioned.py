"""Table formats whose folders keep the files of earlier versions."""

from collections.abc import Callable, Iterable
from pathlib import PurePath

from offbeat.errors import InputError

#: What each format keeps in the top folder of a table, as a glob.
_MARKS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}


def refuse_versioned(files: Iterable[PurePath], holds: Callable[[str, str], bool]) -> None:
    """Refuse Parquet files of such a table. `holds(folder, glob)` looks into their file system."""
    folders = {file.parent for file in files if file.suffix.lower() == ".parquet"}
    for folder in sorted(folders.union(*(each.parents for each in folders))):
        for name, mark in _MARKS.items():
            if holds(folder.as_posix(), mark):
                raise InputError(
                    f"{folder} is a table of {name}, whose files also hold deleted and outdated "
                    "rows; export its current version, or read it with its own library and pass "
                    "the DataFrame"
                )
