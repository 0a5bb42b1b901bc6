"""A fitted model with today's products: the items file, and then what was posted."""

from copy import copy

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.live.fresh_items import FreshItems
from offbeat.live.products.listing import LISTED, outlasting
from offbeat.live.products.overlay import catalog_of, overlaid, with_new_items, without_items
from offbeat.live.products.posted import Posted
from offbeat.live.products.values import column_name
from offbeat.live.store import Change
from offbeat.recommender import Recommender


class Assortment:
    """Immutable. `updated` is quick, and leaves new products to `grown`, which is not."""

    def __init__(self, fit: Recommender, file: FreshItems | None) -> None:
        self._fit, self._file = fit, file
        self.recommender = self._unposted = fit.with_items(file.catalog) if file else fit
        self._listing = fit.metadata.get(LISTED)
        self._unlisted = set(fit.items.codes(self._listing["lacking"] if self._listing else ()))
        self._posted, self._position = Posted(), 0
        #: The position of the first change that waits for `grown`.
        self.waiting_from: int | None = None

    def updated(self, posted: Posted) -> Assortment:
        """A copy with the values in `posted`, for the items that it has."""
        new = copy(self)
        if posted is not self._posted:
            # A copy, so that the tables that serving builds are freed along with it.
            new.recommender = self._unposted._with()
            new._posted, new._position, new.waiting_from = posted, 0, None
        changes, before = new._changes_since(new._position), new._catalog()
        waiting = [each.due or each.position for each in changes if self._describes(each, before)]
        new.waiting_from = min(filter(None, [new.waiting_from, *waiting]), default=None)
        if known := [each for each in changes if before.ids.code(each.item) != UNKNOWN]:
            catalog = overlaid(before, known)
            if catalog is not before:
                new.recommender = new.recommender._with_catalog(catalog)
        return new

    def grown(self) -> Assortment:
        """A copy that has the new products too, each placed beside the items that it is like."""
        if self.waiting_from is None:
            return self
        new, before = copy(self), self._catalog()
        changes, new.waiting_from = new._changes_since(self.waiting_from - 1), None
        catalog = overlaid(before.aligned(with_new_items(before.ids, changes)), changes)
        # From the fit, so that the result does not depend on how the posts were grouped. Its ids
        # take the catalogue's type, or a text id that is posted without a title would be left out.
        ids = Ids(self._fit.items.labels.cast(catalog.ids.labels.dtype))
        new.recommender = self._fit._with(items=ids).with_items(catalog)
        if catalog.kinds:
            catalog = catalog.aligned(new.recommender.items)
            new.recommender = new.recommender._with_catalog(catalog)
        return new

    def without_new_products(self) -> Recommender:
        """The fit with today's values. Its codes hold for every later assortment."""
        catalog = self.recommender.catalog
        return self._fit._with_catalog(catalog.aligned(self._fit.items)) if catalog else self._fit

    def _catalog(self) -> Catalog:
        return catalog_of(self.recommender.items, self.recommender.catalog)

    def _changes_since(self, position: int) -> list[Change]:
        """Those that apply. It moves this copy's position past all of them."""
        if changes := self._posted.since(position):
            self._position = changes[-1].position
        changes = without_items(changes, self._fit.fitted.left_out)
        catalog, file = self._catalog(), self._file
        if listing := self._listing:
            # The server's own file hides the fit's values in its columns, so those replace no post.
            hidden = {column_name(catalog, name) for name in (file.catalog.kinds if file else ())}
            columns = set(listing["columns"]) - hidden
            changes = outlasting(changes, catalog, listing["written"], columns, self._was_listed)
        return file.still_valid(changes, catalog) if file else changes

    def _was_listed(self, item: str) -> bool:
        """Whether the items file of the fit had a row for it."""
        return (code := self._fit.items.code(item)) != UNKNOWN and code not in self._unlisted

    def _describes(self, change: Change, before: Catalog) -> bool:
        """Whether it adds a product, or says more of what a new one is and so of whom it suits.

        Another stock figure or price does not.
        """
        if before.ids.code(change.item) == UNKNOWN:
            return True
        if not change.attribute or self._fit.items.code(change.item) != UNKNOWN:
            return False
        name = column_name(before, change.attribute)
        if name not in before.kinds:
            return True
        old = before.attributes[name].slice(before.ids.code(change.item), 1).to_list()[0]
        is_figure = before.kinds[name] in ("number", "boolean") and old is not None
        return old != change.value and not is_figure
