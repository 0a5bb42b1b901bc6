"""Netting a log: refunds, removals and other undoing events cancel what they undo."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from offbeat.data.event_types import UNDO, EventTypes
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.sessions import owners, time_order
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import group, pieces
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs
from offbeat.parallel import run_all

_LEAST_UNITS = 1e-6


def netted(events: Interactions, notes: list[str]) -> Interactions:
    """The events that stand, each with what is left of its quantity. Codes stay as they are."""
    if events.quantity is None and (events.types.roles < UNDO).all():
        return events
    left = remaining_units(events)
    if events.quantity is not None:
        quantity, events = events.quantity, replace(events, quantity=left)
    else:
        quantity = np.broadcast_to(np.float32(1), len(events))
    if (stands := left > 0).all():
        return events
    gone = np.flatnonzero(~stands)
    kind = np.full(len(gone), events.types.usual) if events.type is None else events.type[gone]
    role, quantity = events.types.roles[kind], quantity[gone]
    ignored, undoing = role > UNDO, _undoing(role, quantity)
    empty = _empty(events.types, kind, quantity)
    if undoing.any():
        noun, undone = ("return", "purchase") if events.type is None else ("undoing event", "event")
        whole = _counted(~(ignored | undoing | empty), undone)
        notes.append(f"Netted {_counted(undoing, noun)}, which cancelled {whole} whole.")
    if empty.any():
        notes.append(f"Left out {_counted(empty, 'line')} with a quantity of 0.")
    if ignored.any():
        notes.append(f"Left out {_counted(ignored, 'event')} whose type means nothing for an item.")
    columns = {name: each for name, each in vars(events).items() if isinstance(each, np.ndarray)}
    kept: list[Any] = run_all(itemgetter(stands), list(columns.values()))  # `take`, side by side
    return replace(events, **dict(zip(columns, kept, strict=True)))


def remaining_units(events: Interactions) -> Floats:
    """What is left of each event's quantity; 0 for one that is cancelled, undoes or is ignored."""
    return remaining(
        events.types,
        owners(events)[0],
        events.item,
        events.type,
        events.quantity,
        events.time,
        events.session,
    )


def remaining(
    types: EventTypes,
    owner: Codes,
    item: Codes,
    kind: Bytes | None,
    quantity: Floats | None,
    time: Longs | None,
    session: Codes | None = None,
) -> Floats:
    """`remaining_units`, from the columns.

    An undo takes its quantity from the owner's latest earlier events of the item that it can
    cancel. Without a quantity, it takes the whole of the latest.
    """
    kind = np.full(len(item), types.usual, np.uint8) if kind is None else kind
    role = _by_type(types.roles, kind)
    undoing, standing = role == UNDO, role < UNDO
    if quantity is not None:
        undoing = _undoing(role, quantity)
        standing &= ~(undoing | _empty(types, kind, quantity))
    units = standing.astype(np.float32)
    if quantity is not None:
        np.copyto(units, quantity, where=standing & (quantity > 0))
    if not (undoing & (owner != GUEST)).any():
        return units
    # Views are most of a log, and nothing cancels them.
    at_risk = _by_type(types.cancels[np.unique(kind[undoing])].any(axis=0), kind)
    near = np.flatnonzero(undoing | (standing & at_risk))
    pairs, rows = _undone_pairs(owner[near], item[near], undoing[near])
    rows = near[rows]
    taken = np.full(len(rows), np.nan, np.float32) if quantity is None else np.abs(quantity[rows])
    # Only a log without times goes by the order of its rows.
    keys: list[NDArray[Any]] = [undoing[rows]]
    if time is not None:
        ties = [kind[rows]] if session is None else [kind[rows], session[rows]]
        keys = [*ties, -np.nan_to_num(taken).view(np.int32), undoing[rows], time[rows]]
    order = np.arange(len(rows))
    for key in keys:  # As in `np.lexsort`, but within each pair.
        order = order[time_order(pairs, key[order].astype(np.int64))]
    rows, taken, left = rows[order], taken[order], units[rows[order]]
    _cancel(pairs, kind[rows], undoing[rows], taken, types.cancels, left)
    units[rows] = left
    return units


def _undoing(role: Bytes, quantity: Floats) -> Flags:
    undoing: Flags = (role == UNDO) | ((quantity < 0) & (role < UNDO))
    return undoing


def _empty(types: EventTypes, kind: Bytes, quantity: Floats) -> Flags:
    """Exports also write 0 where a quantity does not apply, as for a view, whatever its role."""
    empty: Flags = (quantity == 0) & (np.array(types.meanings) == "target")[kind]
    return empty


def _by_type(table: NDArray[Any], kind: Bytes) -> NDArray[Any]:
    return np.concatenate([table.take(kind[piece]) for piece in pieces(len(kind))])


def _undone_pairs(owner: Codes, item: Codes, undoing: Flags) -> tuple[Longs, Any]:
    """Offsets and rows for each owner and item that has an undo. This spares sorting the rest."""
    offsets, rows = group(owner, int(owner.max()) + 1)
    _keep_undone(offsets, rows, item, undoing, np.full(item.max() + 2, -1, np.int32))
    rows = rows[: offsets[-1]]
    rows = rows[time_order(offsets, item[rows].astype(np.int64))]
    changes = (np.diff(owner[rows]) != 0) | (np.diff(item[rows]) != 0)
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(rows)]]), rows


def _counted(flags: Flags, noun: str) -> str:
    count = int(flags.sum())
    return f"{count:,} {noun}{'s' * (count != 1)}"


@kernel
def _keep_undone(
    offsets: Longs, rows: Codes, item: Codes, undoing: Flags, undone_by: Codes
) -> None:
    """Move up the `rows` of the items that their owner undoes, and set `offsets` to match."""
    start, kept = 0, 0
    for owner in range(len(offsets) - 1):
        own = rows[start : offsets[owner + 1]]
        for row in own:
            if undoing[row]:
                undone_by[item[row]] = owner
        for row in own:
            if undone_by[item[row]] == owner:
                rows[kept] = row
                kept += 1
        start, offsets[owner + 1] = offsets[owner + 1], kept


@kernel
def _cancel(
    pairs: Longs, kind: Bytes, undoing: Flags, taken: Floats, cancels: Flags, left: Floats
) -> None:
    """Each pair's events are in time order. Those still standing form a stack per type."""
    top, below, pair = np.empty(len(cancels), np.int64), np.empty(len(kind), np.int64), 0
    for at in range(len(kind)):
        if at == pairs[pair]:
            top[:], pair = -1, pair + 1
        if not undoing[at]:
            below[at], top[kind[at]] = top[kind[at]], at
            continue
        wanted = taken[at]
        while True:
            latest = -1
            for each in range(len(top)):
                if cancels[kind[at], each]:
                    latest = max(latest, top[each])
            if latest < 0:
                break
            wanted = wanted if wanted > 0 else left[latest]
            left[latest], wanted = left[latest] - wanted, wanted - left[latest]
            if left[latest] < _LEAST_UNITS:
                left[latest], top[kind[latest]] = 0, below[latest]
            if wanted < _LEAST_UNITS:
                break
