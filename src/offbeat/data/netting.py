"""Netting a log: refunds, removals and other undoing events cancel what they undo."""

from dataclasses import replace

import numpy as np

from offbeat.data.event_types import TARGET, UNDO, EventTypes
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.sessions import owners
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs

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
    gone = ~stands
    kind = np.full(gone.sum(), events.types.usual) if events.type is None else events.type[gone]
    role, quantity = events.types.roles[kind], quantity[gone]
    ignored, undoing = role > UNDO, _undoing(role, quantity)
    empty = _empty(role, quantity)
    if undoing.any():
        noun, undone = ("return", "purchase") if events.type is None else ("undoing event", "event")
        whole = _counted(~(ignored | undoing | empty), undone)
        notes.append(f"Netted {_counted(undoing, noun)}, which cancelled {whole} whole.")
    if empty.any():
        notes.append(f"Left out {_counted(empty, 'line')} with a quantity of 0.")
    if ignored.any():
        notes.append(f"Left out {_counted(ignored, 'event')} whose type means nothing for an item.")
    return events.take(stands)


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
    role, units = types.roles[kind], np.ones(len(item), np.float32)
    undoing, standing = role == UNDO, role < UNDO
    if quantity is not None:
        undoing = _undoing(role, quantity)
        standing &= ~(undoing | _empty(role, quantity))
        np.copyto(units, quantity, where=quantity > 0)
    units *= standing
    if not (undoing := undoing & (owner != GUEST)).any():
        return units
    # Two cheap sieves spare sorting the pairs that nothing undoes.
    near = _among(owner, undoing) & _among(item, undoing) & (standing | undoing)
    rows = np.flatnonzero(near)
    pair = owner[rows].astype(np.int64) << 32 | item[rows]
    undone = np.unique(pair[undoing[rows]])
    affected = undone[undone.searchsorted(pair).clip(max=len(undone) - 1)] == pair
    rows, pair = rows[affected], pair[affected]
    taken = np.full(len(rows), np.nan, np.float32) if quantity is None else np.abs(quantity[rows])
    # Only a log without times goes by the order of its rows.
    keys = [undoing[rows], pair]
    if time is not None:
        ties = [kind[rows]] if session is None else [kind[rows], session[rows]]
        keys = [*ties, -np.nan_to_num(taken), undoing[rows], time[rows], pair]
    order = np.lexsort(keys)
    rows, left = rows[order], units[rows[order]]
    _cancel(pair[order], kind[rows], undoing[rows], taken[order], types.cancels, left)
    units[rows] = left
    return units


def _undoing(role: Bytes, quantity: Floats) -> Flags:
    undoing: Flags = (role == UNDO) | ((quantity < 0) & (role < UNDO))
    return undoing


def _empty(role: Bytes, quantity: Floats) -> Flags:
    """Exports also write 0 where a quantity does not apply, as for a view."""
    empty: Flags = (quantity == 0) & (role == TARGET)
    return empty


def _among(codes: Codes, chosen: Flags) -> Flags:
    flags = np.zeros(codes.max() + 2, np.bool_)  # the last slot is for -1
    flags[codes[chosen]] = True
    return flags[codes]


def _counted(flags: Flags, noun: str) -> str:
    count = int(flags.sum())
    return f"{count:,} {noun}{'s' * (count != 1)}"


@kernel
def _cancel(
    pair: Longs, kind: Bytes, undoing: Flags, taken: Floats, cancels: Flags, left: Floats
) -> None:
    """The events are sorted by `pair`, then by time. Those still standing form a stack per type."""
    top, below = np.empty(len(cancels), np.int64), np.empty(len(pair), np.int64)
    for at in range(len(pair)):
        if at == 0 or pair[at] != pair[at - 1]:
            top[:] = -1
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
