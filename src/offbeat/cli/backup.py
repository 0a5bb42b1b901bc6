"""`offbeat backup`."""

from pathlib import Path
from typing import Annotated

import typer

from offbeat.cli.export_events import StoreAddress
from offbeat.cli.terminal import say


def backup(
    store: StoreAddress,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The backup.")],
) -> None:
    """Copy an event store to one file, while its server runs."""
    from offbeat.live.addresses import back_up

    back_up(store, output)
    say(f"Wrote {output}.")
