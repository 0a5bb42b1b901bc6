"""The store that a server runs on: the same one as last time, durable, and no more open than the
model."""

import hashlib
import os
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from offbeat.errors import OutputError
from offbeat.io.atomic import access_of
from offbeat.live.addresses import open_store
from offbeat.live.deletions import DeletionLog
from offbeat.live.sqlite import SqliteStore
from offbeat.live.store import MissingStoreError, Store, StoreError


def state_file(model: Path, suffix: str) -> Path:
    """Where the server keeps a file of its own: beside the model, unless that is read-only."""
    if not os.access(folder := model.parent, os.W_OK):
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        name = hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()[:16]
        try:
            (folder := Path(home, "offbeat", name)).mkdir(0o700, parents=True, exist_ok=True)
        except OSError:
            raise OutputError(
                f"cannot write beside {model} or in {home}; name a folder in XDG_STATE_HOME"
            ) from None
    return folder / f"{model.stem}{suffix}"


def attach(
    model: Path, address: str, *, fitted_on: Collection[str] = (), lossy: bool, new: bool = False
) -> tuple[Store, DeletionLog]:
    """Open the store for serving `model`, which holds events of the stores `fitted_on`."""
    deletions = DeletionLog(state_file(model, ".deletions"))
    expected = [last] if (last := deletions.store()) else fitted_on
    if expected and not new:
        _check_identity(model, address, expected)

    def verify(store: Store) -> None:
        if not lossy:
            store.check_durable()
        deletions.reapply(store)

    store = open_store(address)
    try:
        if isinstance(store, SqliteStore):
            store.restrict(access_of([model]))
        store.guard(verify)
        deletions.follow(store)
    except Exception:
        store.close()
        raise
    return store, deletions


def _check_identity(model: Path, address: str, expected: Collection[str]) -> None:
    try:
        with closing(open_store(address, create=False)) as store:
            if store.identity() in expected:
                return
        found = "this is another"
    except MissingStoreError as error:
        found = str(error)
    raise StoreError(
        f"{model} had a store of events and deletions, and {found}. Name that store with --store, "
        "bring it back with `offbeat restore`, or go on without it with --new-store"
    )
