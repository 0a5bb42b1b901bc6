"""The `offbeat` command: parse, call the library, present.

A command is a function. It imports the library lazily, so that `--help` loads neither Numba nor
Polars.
"""

import atexit
import gc
import sys
from importlib import import_module

import typer

from offbeat.cli.terminal import checked_stdout, reporting_to_stderr, say
from offbeat.errors import OffbeatError

#: Each command, and the file that it is in.
COMMANDS = {
    "demo": "demo",
    "inspect": "inspect",
    "fit": "fit",
    "recommend": "lists",
    "similar": "lists",
    "together": "lists",
    "audience": "lists",
    "predict": "lists",
    "rerank": "lists",
    "contexts": "contexts",
    "recurring": "shelves",
    "shelves": "shelves",
    "evaluate": "evaluate",
    "serve": "serve",
    "experiment": "experiment",
    "export_events": "stores",
    "backup": "stores",
    "restore": "stores",
}


def main(arguments: list[str] | None = None) -> None:
    """Exit 0 on success, and 2 with one line on a mistake of the user's or a failed write."""
    # Importing Numba makes some 300,000 lasting objects; collecting among them takes a fifth of
    # a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app = typer.Typer(
        help="Recommend the rest of the catalogue.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for name, file in COMMANDS.items():
        app.command()(getattr(import_module(f"offbeat.cli.{file}"), name))
    try:
        with checked_stdout(), reporting_to_stderr():
            # On Windows, Typer would expand a quoted glob into several arguments.
            app(arguments, prog_name="offbeat", windows_expand_args=False)
    except OffbeatError as error:
        say(f"Error: {error}")
        sys.exit(2)
