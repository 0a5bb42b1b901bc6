"""`offbeat restore`."""

from pathlib import Path
from typing import Annotated

import typer

from offbeat.cli.export_events import StoreAddress
from offbeat.cli.terminal import say


def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A file from `offbeat backup`.")],
    store: StoreAddress,
) -> None:
    """Make an event store from a backup, as a new file or in an empty Redis."""
    from offbeat.live import addresses as stores

    stores.restore(backup, store)
    say(f"Restored {backup}.")
