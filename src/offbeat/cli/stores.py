"""`offbeat export-events`, `backup` and `restore`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from offbeat.cli.output import check_outputs
from offbeat.cli.terminal import say
lazy from offbeat.data.ids import spelled_alike
lazy from offbeat.live import addresses
lazy from offbeat.live.addresses import back_up, open_store
lazy from offbeat.live.export import export

StoreAddress = Annotated[
    str,
    typer.Argument(
        metavar="STORE", envvar="OFFBEAT_STORE", help="The server's file, or redis://..."
    ),
]


def export_events(
    store: StoreAddress,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .parquet, .csv, .tsv, .json or .jsonl file."
        ),
    ],
) -> None:
    """Write a server's live events and posted products, for `offbeat fit --events`."""
    check_outputs([store], output)
    with closing(open_store(store, create=False)) as opened:
        table = export(opened, output)
    deleted = table.filter("deleted")["user"]
    events, users = table["item"].count(), spelled_alike(deleted).n_unique()
    products = table["posted"].drop_nulls().str.json_path_match("$.item").n_unique()
    posted = f" Posted products: {products:,}." if products else ""
    say(f"Wrote {output}. Events: {events:,}. Deleted users: {users:,}.{posted}")


def backup(
    store: StoreAddress,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The backup.")],
) -> None:
    """Copy an event store to one file, while its server runs."""
    back_up(store, output)
    say(f"Wrote {output}.")


def restore(
    backup: Annotated[Path, typer.Argument(metavar="BACKUP", help="A file from `offbeat backup`.")],
    store: StoreAddress,
) -> None:
    """Make an event store from a backup, as a new file or in an empty Redis."""
    addresses.restore(backup, store)
    say(f"Restored {backup}.")
