"""`offbeat inspect`."""

import logging
import shlex

lazy from rich.console import Console
lazy from rich.padding import Padding
lazy from rich.table import Table
lazy from rich.text import Text

from offbeat.cli.log_options import LogSource, reads_log
from offbeat.cli.terminal import printable
lazy from offbeat.io.inspection import describe


@reads_log
def inspect(source: LogSource) -> None:
    """Show how a log is read, what it holds, and what deserves a look."""
    logging.getLogger("offbeat").setLevel(logging.WARNING)  # The notes are part of the result.
    console = Console()
    for heading, facts in describe(source.reading()).items():
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="cyan", overflow="fold")
        grid.add_column(overflow="fold")
        for label, text in facts:
            grid.add_row(Text(printable(label) or "-"), Text(printable(text)))
        console.print(Text(heading, style="bold"), Padding(grid, (0, 0, 1, 2), expand=False))
    command = shlex.join(["offbeat", "fit", *source.arguments(), "-o", "model.offbeat"])
    console.print(Text("Next", style="bold"))
    console.print(Text(f"  {printable(command)}"), soft_wrap=True)
