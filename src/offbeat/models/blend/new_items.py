"""The chance of a hit for an item without events, from its neighbours by content.

It has a network of its own, which `offbeat.fit.new_items` trains on items that it hides.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.grouping import tally
from offbeat.kernels.types import Flags, Floats
from offbeat.models.base import Arrays
from offbeat.models.blend import comparisons, signals
from offbeat.models.blend.recency import SLOW, WHOLE
from offbeat.models.blend.retrieval import Shortlists
from offbeat.models.blend.signals import Evidence
from offbeat.models.blend.statistics import Statistics
from offbeat.models.cold_start import TRUST, Neighbours
from offbeat.models.vectors import summed
from offbeat.network import Network

#: How many of an item's links are lent, which keeps the cost of a new item small.
_LENT = 24
#: What a lender lends as a link from itself; a typical link weighs 4.
_FROM_A_LENDER = 20
_LEAST = np.float32(0.003)


class NewItemJudge(NamedTuple):
    """What hidden items taught a blend."""

    network: Network
    #: The views of the items that it has weights for, in order.
    views: tuple[str, ...]
    #: The least and the most of each feature in its training, beyond which it could only guess.
    bounds: Floats
    #: By item, what to add to its log odds: less for one that is listed but has never sold. The
    #: last entry, a zero, stands for all that are added after the fit.
    unsold: Floats = np.zeros(1, np.float32)

    def to_arrays(self) -> Arrays:
        views = {f"new_items.view.{name}": np.array([at]) for at, name in enumerate(self.views)}
        rest = {"new_items.bounds": self.bounds, "new_items.unsold": self.unsold}
        return self.network.to_arrays("new_items") | views | rest

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> NewItemJudge | None:
        keys = [key for key in arrays if key.startswith("new_items.view.")]
        views = tuple(key.split(".", 2)[2] for key in sorted(keys, key=lambda key: arrays[key][0]))
        if not views:
            return None
        network = Network.from_arrays(arrays, "new_items")
        return cls(network, views, arrays["new_items.bounds"], arrays["new_items.unsold"])


class NewItems:
    """A blend's statistics and links, with those that the new items borrow."""

    def __init__(
        self, statistics: Statistics, neighbours: Neighbours, lenders: Links, views: tuple[str, ...]
    ) -> None:
        items = len(statistics.bias)
        self.is_new: Flags = np.diff(lenders.offsets) > 0
        #: For each view: the cubed cosines, which let twins count most; their log sums; and the
        #: neighbours' mean log popularity.
        self._views = []
        for view in views:
            offsets, item, cosine = neighbours.get(view) or Links.empty(items)
            ones = np.ones(items, np.float32)
            total, used = summed(
                np.stack([ones, statistics.counts[:, 0]], 1), offsets, item, cosine**3
            ).T
            about = np.stack([np.log(total + _LEAST), used / (total + _LEAST)], 1)
            self._views.append((Links(offsets, item, cosine**3), total + _LEAST, about))

        cubes = lenders.weight**3
        shares = lenders._replace(
            weight=(
                cubes / tally(lenders.row_of_each(), items, cubes)[lenders.row_of_each()]
            ).astype(np.float32)
        )
        factors, prior = directions(statistics.factors, shares), summed(statistics.prior, *shares)
        prior[:, 0] = TRUST * prior[:, 0] + 1e-6
        self.statistics = replace(
            statistics,
            factors=np.where(self.is_new[:, None], factors, statistics.factors),
            prior=np.where(self.is_new[:, None], prior, statistics.prior),
        )
        nearest = lenders.weight[lenders.offsets[lenders.row_of_each()]]
        self.links = _with_new_items(
            statistics, shares._replace(weight=shares.weight * nearest * np.float32(TRUST))
        )

    def features(self, evidence: Evidence) -> Floats:
        """Lists × features × candidates. The user's signals come first."""
        item, identity = evidence.shortlists.item, self.statistics.identity
        parts = [signals.user(evidence), signals.profile_links(evidence), signals.factors(evidence)]
        for cubes, total, about in self._views:
            held = comparisons.shared_entries(evidence, cubes, None, (WHOLE, SLOW), 1, identity)
            parts += [np.log(held + _LEAST), np.log(held[:, :1] / total[item][:, None] + _LEAST)]
            parts.append(about[item].transpose(0, 2, 1))
        return np.hstack(
            [np.broadcast_to(each, (*each.shape[:2], item.shape[1])) for each in parts]
        )

    def judge(self, judge: NewItemJudge, evidence: Evidence, odds: Floats) -> Flags:
        """Put their own log odds in the place of the new candidates', and tell which those are.

        One that the history holds is no longer new to it, and is judged by that use.
        """
        item, entry, sums = evidence.shortlists
        new = self.is_new[item] & (item >= 0) & (entry < 0)
        if width := int(new.sum(axis=1).max()):
            place = np.argsort(~new, axis=1, kind="stable")[:, :width]
            rows = np.arange(len(item))[:, None]
            few = Shortlists(
                item[rows, place], entry[rows, place], np.take_along_axis(sums, place[:, None], 2)
            )
            features = self.features(evidence._replace(shortlists=few))
            odds[new] = judge.network(features.clip(*judge.bounds[..., None]))[new[rows, place]]
            odds[new] += judge.unsold.take(item[new], mode="clip")
        return new


def directions(factors: Floats, shares: Links) -> Floats:
    """For each row of `shares`, its sum of `factors` at unit length."""
    sums = summed(factors, *shares)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-12
    return sums


def _with_new_items(statistics: Statistics, lent: Links) -> Links:
    """The profile links. A new item has its lenders' strongest, and one from each of them."""
    links, identity = statistics.links, statistics.identity
    strongest = links.first(_LENT)
    from_lenders = identity._replace(weight=identity.weight * _FROM_A_LENDER)
    sources = from_lenders.plus_product(identity, strongest.transposed().best(_LENT))
    inward = Links.empty(links.rows).plus_product(lent, sources).best(_LENT)
    longest = int(np.diff(links.offsets).max()) + _LENT
    return (
        links.plus_product(lent, strongest)
        .plus_product(identity, inward.transposed())
        .best(longest)
    )
