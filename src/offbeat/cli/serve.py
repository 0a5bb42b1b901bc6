"""`offbeat serve`."""

from pathlib import Path
from typing import Annotated

import typer

from offbeat.cli.query_options import FreshItems, ModelFile
lazy from offbeat.extras import needing


def serve(
    model: ModelFile,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets other machines connect.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|redis://...",
            envvar="OFFBEAT_STORE",
            help="Where live events are kept; by default shop.events beside shop.offbeat.",
        ),
    ] = None,
    items: FreshItems = None,
    experiment: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Split users between the variants in this TOML file."),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, help="Processes that answer requests.")] = 1,
    lossy_store: Annotated[
        bool, typer.Option("--lossy-store", help="Accept a Redis that a crash could set back.")
    ] = False,
    new_store: Annotated[
        bool, typer.Option("--new-store", help="Accept another store than this model had before.")
    ] = False,
    no_key: Annotated[
        bool, typer.Option("--no-key", help="Let any program on this machine ask, with no key.")
    ] = False,
) -> None:
    """Answer over HTTP, learn from each event, and show a page to try it.

    Requests need the key in OFFBEAT_API_KEY. Without that variable, a key is made and printed.
    """
    with needing("server"):
        from offbeat.server import running

    model = model.expanduser()
    running.serve(
        model,
        store or str(model.parent / f"{model.stem}.events"),
        host,
        port,
        items=items and items.expanduser(),
        experiment_file=experiment and experiment.expanduser(),
        workers=workers,
        lossy_store=lossy_store,
        new_store=new_store,
        no_key=no_key,
    )
