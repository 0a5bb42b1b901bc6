"""From a path to the files that it names."""

from pathlib import Path


def find_files(name: str) -> list[Path]:
    return [Path(name)]
