"""Scores for the lists that start from items: alternatives to one, and companions for a basket."""

from functools import cached_property

import numpy as np

from offbeat.data.links import Links
from offbeat.kernels.types import Codes, Floats
from offbeat.models.cold_start import TRUST
from offbeat.stored.fitted import Fitted

#: Beside an item's profile links at unit length, it counts as one of its own by this much.
_ITSELF = np.float32(0.5)
#: Added to the cosines by profiles and by baskets, so that neither alone can rule an item out.
_FLOORS = 0.01, 0.03
#: An item with so few users keeps half of its likeness, since its links are mostly chance.
_FEW_USERS = 5
#: Twins by content count as so much more alike by use, and as this alike with no use at all.
_CONTENT_GAIN, _CONTENT_ALONE = 2, 0.2
#: A lift counts so many more baskets as shared by chance, so that a rare item cannot lead by luck.
_BY_CHANCE = 2
#: An item is special to a basket only if that makes it so much likelier again.
_LEAST_GAIN = 0.5
_TREND = 0.2


class Related:
    """Scores are for every item, with 0 for none. Safe to share between threads."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._items, self._lenders = fitted, len(fitted.items), fitted.lenders

    def alternatives(self, item: int) -> Floats:
        """The default model goes by use and by content, and any other by its own similarity."""
        fitted = self._fitted
        if fitted.baskets is None:
            return self._by_scorer(item)
        by_use = np.zeros(self._items, np.float32)
        for source, weight in zip(*self.standing_for(item), strict=True):
            by_use += weight * self._used_alike(int(source))
        if fitted.content is None:
            return by_use
        by_content = fitted.content.likeness(item, fitted.trust)
        both = by_use * (1 + _CONTENT_GAIN * by_content) + _CONTENT_ALONE * by_content**2
        return np.float32(1 / (1 + _CONTENT_GAIN + _CONTENT_ALONE)) * both

    def companions(self, basket: Codes) -> tuple[Floats, Floats]:
        """Two rows to choose items by, and their lifts to order them by.

        The first is about the share of such baskets that hold each item, and the second favours
        what is special to them. Any model but the default has its likeness for all three.
        """
        baskets = self._fitted.baskets
        if baskets is None or not len(basket):
            alike = sum(map(self._by_scorer, basket.tolist()), np.zeros(self._items, np.float32))
            return np.stack([alike, alike]), alike
        sources, weights = map(
            np.concatenate, zip(*map(self.standing_for, basket.tolist()), strict=True)
        )
        # The items of one basket say much the same, so their evidence adds up less than fully.
        excess = baskets.companions.mixed(sources, weights)
        excess /= len(basket) ** 0.5
        doubt = _BY_CHANCE / baskets.evidence[sources].max(initial=1)
        gain = excess / (baskets.usual + doubt)
        merits = np.stack(
            [excess + baskets.usual * excess.any(), excess * gain * (gain > _LEAST_GAIN)]
        )
        return merits * self._trend, 1 + gain

    def standing_for(self, item: int) -> tuple[Codes, Floats]:
        """The item itself or, if it is new, the used ones most like it; with their weights."""
        if self._lenders is None or self._fitted.popularity[item]:
            return np.array([item], np.int32), np.ones(1, np.float32)
        items, cosines = self._lenders.row(item)
        return items, cosines**3 * (cosines.max(initial=0) / ((cosines**3).sum() or 1))

    def _by_scorer(self, item: int) -> Floats:
        scorer, alike = self._fitted.scorer, np.zeros(self._items, np.float32)
        others, scores = scorer.similar(item)
        alike[others] = scores
        for lender, cosine in zip(*self._lenders.row(item), strict=True) if self._lenders else ():
            others, scores = scorer.similar(int(lender))
            alike[others] = np.fmax(alike[others], TRUST * cosine * np.minimum(scores, 1))
            alike[lender] = cosine
        return alike

    def _used_alike(self, item: int) -> Floats:
        """UC-BCF's cosine of usage contexts: of who has the items, and of what they go with."""
        by_profiles, by_baskets = (
            holders.mixed(*rows.row(item)) for rows, holders in self._contexts
        )
        (others,), alike = np.nonzero(by_profiles + by_baskets), np.zeros(self._items, np.float32)
        both = (by_profiles[others] + _FLOORS[0]) * (by_baskets[others] + _FLOORS[1])
        users = self._fitted.popularity[others] + 1e-9
        # A staple is used with everything, and so is no alternative to a rarer item.
        rarer = np.minimum((self._fitted.popularity[item] + 1) / users, 1) ** 0.5
        alike[others] = np.sqrt(both * rarer * users / (users + _FEW_USERS)).clip(max=1)
        return alike

    @cached_property
    def _contexts(self) -> list[tuple[Links, Links]]:
        """Each item's unit vector, and the same by dimension."""
        baskets, identity = self._fitted.baskets, Links.identity(self._items)
        assert baskets
        leading = self._fitted.scorer.hops[0].transposed().normalized()
        profiles = leading.plus_product(
            identity._replace(weight=identity.weight * _ITSELF), identity
        )
        # As in a chi-square test, or best-sellers would make all baskets look alike.
        surprise = baskets.companions.weight / np.sqrt(baskets.usual)[baskets.companions.item]
        units = (
            profiles.normalized(),
            baskets.companions._replace(weight=surprise.astype(np.float32)).normalized(),
        )
        return [(each, each.transposed()) for each in units]

    @cached_property
    def _trend(self) -> Floats:
        assert self._fitted.baskets
        return self._fitted.baskets.rise ** np.float32(_TREND)
