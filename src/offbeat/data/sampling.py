"""The bounded sample of users on which a large log is validated and its boosts are fitted."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
import xxhash

from offbeat.data.ids import Ids
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.sessions import owners
from offbeat.kernels.types import Longs

MOST_USERS, MOST_EVENTS = 50_000, 3_000_000
#: Spark's `xxhash64` has this seed, so a cluster draws the same sample.
HASH_SEED = 42


class Sample(NamedTuple):
    """Some users' events, coded against all of the log's items."""

    events: Interactions
    #: How many users of the whole log each of these stands for.
    weight: float


def sample_of(events: Interactions) -> Sample:
    """The whole of a small log. Of a large one, the users whose ids hash lowest, and no guests."""
    if not len(events.users):
        events = _baskets_as_users(events)
    users = len(events.users)
    if users <= MOST_USERS and len(events) <= MOST_EVENTS:
        return Sample(events, 1.0)
    order = np.argsort(id_hashes(events.users), kind="stable")
    lengths = np.bincount(events.user + 1, minlength=users + 1)[1:]
    chosen = np.zeros(users + 1, np.bool_)  # the last slot is GUEST's
    chosen[order[: sample_size(lengths[order])]] = True
    user = np.append(np.cumsum(chosen[:-1]) - 1, GUEST).astype(np.int32)
    part = events.take(np.flatnonzero(chosen[events.user]))
    part = replace(part, users=Ids(events.users.labels.filter(chosen[:-1])), user=user[part.user])
    return Sample(part, users / len(part.users))


def sample_size(lengths: Longs) -> int:
    """How many users to take, given the numbers of their events in order of hash."""
    return max(1, min(MOST_USERS, int(np.cumsum(lengths).searchsorted(MOST_EVENTS, "right"))))


def id_hashes(ids: Ids) -> Longs:
    texts = ids.labels.cast(pl.String)
    hashes = (xxhash.xxh64_intdigest(text.encode(), HASH_SEED) for text in texts)
    return np.fromiter(hashes, np.uint64, len(ids)).view(np.int64)


def _baskets_as_users(events: Interactions) -> Interactions:
    owner, count = owners(events)
    return replace(events, users=Ids(pl.Series("id", np.arange(count))), user=owner)
