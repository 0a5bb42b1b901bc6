"""Ways to hold out part of a log. Each flags the test events; the others are for training."""

import numpy as np

from offbeat.data.event_types import TARGET
from offbeat.data.interactions import GUEST, NO_TIME, Interactions
from offbeat.errors import InputError
from offbeat.kernels.compile import kernel
from offbeat.kernels.types import Codes, Doubles, Flags, Longs


def spans_time(events: Interactions) -> bool:
    """Whether the log has at least two different times."""
    if events.time is None or not len(events):
        return False
    return bool(((events.time != NO_TIME) & (events.time < events.time.max())).any())


def time_split(events: Interactions, share: float = 0.2) -> Flags:
    """The latest `share` of the dated events, as nearly as keeping equal times together allows."""
    if events.time is None or not spans_time(events):
        raise InputError("a time cut needs events at different times; use a random split")
    dated = events.time[events.time != NO_TIME]
    wanted = share * len(dated)
    position = min(int(len(dated) - wanted), len(dated) - 1)
    edge = int(np.partition(dated, position)[position])
    sizes = {cut: np.count_nonzero(dated >= cut) for cut in (edge, edge + 1)}
    usable = (cut for cut, size in sizes.items() if 0 < size < len(dated))
    return split_at(events, min(usable, key=lambda cut: abs(sizes[cut] - wanted)))


def split_at(events: Interactions, time: int) -> Flags:
    """The events at or after `time`, in microseconds since 1970."""
    if events.time is None:
        raise InputError("a cut at a date needs a time column, and this log has none")
    return np.greater_equal(events.time, time)


def random_split(
    events: Interactions, share: float = 0.2, seed: int = 0, repeats: bool = False
) -> Flags:
    """About `share` of the user-item pairs, each with all its events. Guests are never tested.

    Where `repeats` are to be predicted, each occasion on which a pair occurs is drawn by itself.
    A pair's views and other events that hide nothing are drawn apart from its targets.
    """
    test: Flags = (_draws(events, seed, repeats) < share) & (events.user != GUEST)
    return test


def k_fold(
    events: Interactions, folds: int = 5, seed: int = 0, repeats: bool = False
) -> list[Flags]:
    """Random splits that test every event of a named user exactly once."""
    fold = (_draws(events, seed, repeats) * folds).astype(np.int32)
    fold[events.user == GUEST] = -1
    return [fold == number for number in range(folds)]


def leave_last_out(events: Interactions) -> Flags:
    """Each user's last target, with any event from then on, if the user has an earlier one."""
    time = np.arange(len(events)) if events.time is None else events.time
    # One slot more than there are users, for GUEST.
    first = np.full(len(events.users) + 1, np.iinfo(np.int64).max)
    last = np.full(len(events.users) + 1, NO_TIME)
    np.minimum.at(first, events.user, time)
    targets = slice(None) if events.type is None else events.types.roles[events.type] == TARGET
    np.maximum.at(last, events.user[targets], time[targets])
    test: Flags = (time >= last[events.user]) & (last > first)[events.user] & (events.user != GUEST)
    return test


def _draws(events: Interactions, seed: int, repeats: bool) -> Doubles:
    # Salted with the size: else a training part, split with the same seed, would have no test.
    salt = int(np.random.default_rng([seed, len(events)]).integers(2**62))
    draws = np.empty(len(events))
    occasion = _occasions(events) if repeats else np.empty(0, np.int64)
    if events.type is not None and events.types.has_interests:
        hiding = events.types.roles[events.type] >= TARGET
        occasion = 2 * occasion + hiding if repeats else hiding.astype(np.int64)
    _hash_pairs(events.user, events.item, occasion, salt, draws)
    return draws


def _occasions(events: Interactions) -> Longs:
    """What tells a pair's events apart: the time, the session, or else a running number."""
    if events.time is not None and spans_time(events):
        return events.time
    if events.session is not None:
        return events.session.astype(np.int64)
    details = (each for each in (events.rating, events.type) if each is not None)
    return np.argsort(np.lexsort((*details, events.item, events.user)))


@kernel
def _hash_pairs(user: Codes, item: Codes, occasion: Longs, salt: int, draws: Doubles) -> None:
    """A uniform number from 0 to 1 for each pair, by SplitMix64."""
    for at in range(len(draws)):
        pair = np.uint64((np.int64(user[at]) << 32) + item[at])
        bits = pair * np.uint64(0x9E3779B97F4A7C15) + np.uint64(salt)
        if len(occasion):
            bits += np.uint64(occasion[at]) * np.uint64(0xD1B54A32D192ED03)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        draws[at] = ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
