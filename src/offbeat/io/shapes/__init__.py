"""Tables of other shapes as a row for each event."""

import re
from dataclasses import replace

from offbeat.io.formats.downloads import RENAMED
from offbeat.io.options import Options
from offbeat.io.shapes import baskets, grouped, matrix, nested
from offbeat.io.tables.table import Table


def as_events(table: Table, options: Options) -> Table:
    """The table in the layout that the user gave, or else in the one that it evidently has."""
    names = {
        name: new
        for name in table.frame.columns
        for pattern, new in RENAMED.items()
        if re.fullmatch(pattern, name) and new not in table.frame.columns
    }
    table = nested.unnested(replace(table, frame=table.frame.rename(names)), options.item_col)
    if options.layout == "events" or table.made:
        return table
    if options.layout != "matrix" and (events := baskets.unfolded(table, options)):
        return events
    if options.layout == "matrix" or matrix.is_matrix(table, options):
        return matrix.melted(table, options)
    return grouped.filled_down(table, options)
