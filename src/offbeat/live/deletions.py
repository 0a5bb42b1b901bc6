"""A record outside the store, so that no lost or restored store brings a deleted user back.

It is a file of JSON lines that only grows. It names the store that a model is served on, and each
deleted user with the position of the deletion.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from offbeat.io.atomic import PRIVATE
from offbeat.live.store import Store, StoreError, Write, is_deleted


class _Line(msgspec.Struct, omit_defaults=True):
    store: str | None = None
    user: str | None = None
    position: int = 0


class DeletionLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def store(self) -> str | None:
        """The identity of the store that was served last."""
        return next((line.store for line in self._newest_first() if line.store), None)

    def users(self) -> dict[str, int]:
        """Each deleted user, with the position of the last deletion."""
        return {line.user: line.position for line in [*self._newest_first()][::-1] if line.user}

    def follow(self, store: Store) -> None:
        """Record that this is the store from now on, with the deletions that it already holds."""
        if self.store() != store.identity():
            held = sorted((each.position, user) for user, each in store.entries() if not each.item)
            self.add({user: at for at, user in held})
            self._append([_Line(store=store.identity())])

    def add(self, positions: Mapping[str, int]) -> None:
        """Record deletions that the store holds at these positions."""
        self._append([_Line(user=user, position=at) for user, at in positions.items()])

    def reapply(self, store: Store) -> None:
        """Delete again the users whose deletion the store has lost."""
        lost: dict[str, Write] = {}
        for line in self._newest_first():
            if line.user is None:
                continue
            entries = store.read(line.user, line.position - 1, 1)
            if not is_deleted(entries):
                lost[line.user] = Write(line.user)
            elif entries[0].position == line.position:
                break  # A store loses its newest entries, so it has all that came before this one.
        if lost:
            store.append(list(lost.values()))
            self.add({user: store.read(user, 0, 1)[0].position for user in lost})

    def _newest_first(self) -> Iterator[_Line]:
        try:
            lines = self.path.read_bytes().splitlines()
        except FileNotFoundError:
            return
        except OSError as error:
            raise StoreError(f"cannot read {self.path}: {error.strerror}") from None
        for line in reversed(lines):
            with suppress(ValueError, msgspec.DecodeError):  # cut short by a crash or a full disk
                yield msgspec.json.decode(line, type=_Line)

    def _append(self, lines: list[_Line]) -> None:
        try:
            self.path.touch(PRIVATE)
            with self.path.open("ab") as file:
                # Each line begins with a line break, in case a crash cut the last one short.
                file.write(b"".join(b"\n" + msgspec.json.encode(line) for line in lines))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise StoreError(f"cannot write {self.path}: {error.strerror}") from None
