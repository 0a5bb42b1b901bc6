"""Reports that write an order's number, like its customer, on only the first of its lines."""

from dataclasses import replace

from offbeat.io.columns.names import LAST_RESORT, ORDER_NOUNS, USUAL, matching, with_ids
from offbeat.io.options import Options
from offbeat.io.tables.table import Table


def filled_down(table: Table, options: Options) -> Table:
    """With each line's order number. The rest of its order is then found by that."""
    frame = table.frame
    orders = matching(frame.columns, with_ids(ORDER_NOUNS))
    if not orders or options.session_col not in (None, orders[0]):
        return table
    order = frame[orders[0]]
    if not order.null_count() or order[0] is None or matching(frame.columns, USUAL["event"]):
        return table
    shared = matching(frame.columns, USUAL["user"] + LAST_RESORT["user"] + USUAL["time"])
    once = [name for name in shared if frame[name][0] is not None]
    once = [name for name in once if not frame[name].filter(order.is_null()).count()]
    if not once or not order.drop_nulls().is_unique().all():
        return table
    table.notes.append(f"Took a line with a blank {order.name} for part of the order above it.")
    frame = frame.with_columns(order.fill_null(strategy="forward"))
    return replace(table, frame=frame, made={"session": order.name})
