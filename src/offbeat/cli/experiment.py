"""`offbeat experiment`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from offbeat.cli.output import Output, check_outputs, present
from offbeat.cli.stores import StoreAddress
from offbeat.cli.terminal import say
lazy from offbeat.experiments import page
lazy from offbeat.experiments.log import log_file, open_log
lazy from offbeat.experiments.results import read_results
lazy from offbeat.live.addresses import open_store

#: A terminal has no room for the other columns.
_HEADLINES = {
    "variant": "variant",
    "users": "users",
    "lists_per_user": "lists",
    "clicks_per_user": "clicks",
    "targets_per_user": "targets",
    "all_targets_per_user": "all",
    "items_shown": "shown",
    "items_taken": "taken",
    "long_tail_shown": "tail",
}


def experiment(
    store: StoreAddress,
    name: Annotated[
        str | None, typer.Option(help="An earlier experiment; by default the latest.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results page, as HTML.")
    ] = None,
    output: Output = None,
) -> None:
    """Show the results of an experiment that `offbeat serve --experiment` ran or is running."""
    check_outputs([store, log_file(store)], output, report=report)
    with closing(open_store(store, create=False)) as opened, closing(open_log(store)) as log:
        results, mode = read_results(log, log.find(name)), opened.access()
    table = results.to_polars()
    if output is None and sys.stdout.isatty():
        table = table.select(*_HEADLINES).rename(_HEADLINES)
    present(table, output, mode, f"{results.name}: events per user, and items")
    say(results.summary)
    for warning in results.warnings:
        say(f"Warning: {warning}")
    if report:
        page.report(results, mode).save(report)
        say(f"Wrote {report}.")
