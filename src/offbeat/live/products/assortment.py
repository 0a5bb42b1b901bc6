"""A fitted model with today's products: the items file, and then what was posted."""

from copy import copy

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN
from offbeat.live.fresh_items import FreshItems
from offbeat.live.products.overlay import catalog_of, overlaid, with_new_items, without_items
from offbeat.live.products.posted import Posted
from offbeat.live.products.values import column_name
from offbeat.live.store import Change
from offbeat.recommender import Recommender


class Assortment:
    """Immutable. Most changes cost a copy of their columns; a new product costs `with_items`."""

    def __init__(self, fit: Recommender, file: FreshItems | None) -> None:
        self._fit, self._file = fit, file
        self.recommender = self._unposted = fit.with_items(file.catalog) if file else fit
        self._posted: Posted | None = None
        self._position = 0

    def updated(self, posted: Posted) -> Assortment:
        """A copy with all that `posted` holds."""
        new = copy(self)
        if posted is not self._posted:
            new.recommender, new._posted, new._position = self._unposted, posted, 0
        if changes := posted.since(new._position):
            new._position = changes[-1].position
            changes = without_items(changes, self._fit.fitted.left_out)
            new.recommender = self._changed(new.recommender, changes)
        return new

    def _changed(self, recommender: Recommender, changes: list[Change]) -> Recommender:
        before = catalog_of(recommender.items, recommender.catalog)
        if self._file:
            changes = self._file.still_valid(changes, before)
        if not changes:
            return recommender
        catalog = overlaid(before.aligned(with_new_items(before.ids, changes)), changes)
        if len(catalog) > len(before) or any(self._describes(each, before) for each in changes):
            recommender = self._fit.with_items(catalog)
        catalog = catalog.aligned(recommender.items)
        return recommender._with_catalog(catalog) if catalog.kinds else recommender

    def _describes(self, change: Change, before: Catalog) -> bool:
        """Whether it says more of what a new product is, and so of whom it suits.

        Another stock figure or price does not.
        """
        if not change.attribute or self._fit.items.code(change.item) != UNKNOWN:
            return False
        name = column_name(before, change.attribute)
        if name not in before.kinds:
            return True
        old = before.attributes[name].slice(before.ids.code(change.item), 1).to_list()[0]
        is_figure = before.kinds[name] in ("number", "boolean") and old is not None
        return old != change.value and not is_figure
