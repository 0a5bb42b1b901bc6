"""The users most likely to want one item, from one pass over their profiles."""

import numpy as np

from offbeat.data.event_types import DISLIKE, TARGET
from offbeat.data.histories import Histories
from offbeat.data.links import Links
from offbeat.errors import InputError
from offbeat.kernels.types import Floats, Longs
from offbeat.query.pipeline import Pipeline

#: What a use of the item itself counts or, for a new one, of its twin. Links weigh under 1.
_OWN = 0.5
#: What any item at all counts, so that of users with no link the more active come first.
_ANY = 1e-6
#: Every stay counts as longer by this share of the typical user's time since their first event.
_GRACE = 0.1


def audience(pipeline: Pipeline, item: int, n: int, repeats: bool) -> tuple[Longs, Floats]:
    """Up to `n` users, best first, and their scores: the links from what they like to `item`."""
    fitted, profiles = pipeline.fitted, pipeline.profiles()
    if not len(fitted.users):
        raise InputError("the log had baskets but no users, so no item has an audience")
    weight_of = np.full(len(fitted.items), _ANY, np.float32)
    for source, share in zip(*pipeline.related.standing_for(item), strict=True):
        others, weights = fitted.scorer.leading_to(int(source))
        weight_of[others] += share * weights.clip(0)
        weight_of[source] += share * _OWN * (source != item)
    liked = Links(profiles.offsets, profiles.item, profiles.weight)
    score = liked.times(np.arange(len(weight_of), dtype=np.int32), weight_of)

    own = np.flatnonzero(profiles.item == item)
    holders = profiles.offsets.searchsorted(own, "right") - 1
    score[holders] += _OWN * profiles.total_weight[own]
    score[holders[profiles.role[own] >= (DISLIKE if repeats else TARGET)]] = 0
    score *= _presence(fitted.histories)
    least = np.partition(score, -n)[-n] if n < len(score) else 0
    best = np.flatnonzero((score >= least) & (score > 0))
    best = best[np.argsort(-score[best], kind="stable")[:n]]
    return best, score[best]


def _presence(histories: Histories) -> Floats:
    """About how likely each user is to come again: their stay, over that and their silence."""
    presence, seen = np.ones(histories.rows, np.float32), np.flatnonzero(np.diff(histories.offsets))
    if len(histories.time):
        first, last = (
            each.reduceat(histories.time, histories.offsets[seen]).astype(np.float64)
            for each in (np.minimum, np.maximum)
        )
        now = np.quantile(last, 0.99)  # the very latest may be misdated
        stay = last - first + _GRACE * max(now - np.median(first), 0) + 1
        presence[seen] = stay / (stay + np.maximum(now - last, 0))
    return presence
