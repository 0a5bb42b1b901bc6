"""From a log to a `Fitted`."""

import numpy as np

from offbeat.arrays import Floats
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import DAY, Interactions
from offbeat.data.splits import spans_time
from offbeat.errors import InputError
from offbeat.models.base import Model, Scorer
from offbeat.models.popular import Popular
from offbeat.models.training import Training
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.new_items import find_donors
from offbeat.recommender.results import some_of
from offbeat.recommender.weighting import Weighting

_TRENDING_DAYS = 28
# A quiet last month would make a noisy list, so the window widens to hold this share of events.
_TRENDING_SHARE = 0.02


def with_catalog(
    events: Interactions, items: Catalog | None
) -> tuple[Interactions, Catalog | None]:
    """The log and the catalogue, both coded against the items of either."""
    if not len(events):
        raise InputError("the log has no events")
    if items is None:
        return events, events.catalog and events.catalog.aligned(events.items)
    _check_overlap(events.items, items)
    ids = events.items.union(items.ids)
    return events.with_items(ids), items.aligned(ids)


def refreshed(catalog: Catalog | None, fresh: Catalog, items: Ids) -> Catalog:
    """`catalog`, with the columns of `fresh` in place of its own."""
    _check_overlap(items, fresh)
    fresh = fresh.aligned(items)
    if catalog is None:
        return fresh
    spelling = {name.casefold(): name for name in catalog.kinds}
    names = {name: spelling.get(name.casefold(), name) for name in fresh.kinds}
    attributes = catalog.attributes.with_columns(fresh.attributes.rename(names))
    if catalog.title:
        attributes = attributes.with_columns(attributes[catalog.title].fill_null(catalog.titles))
    kinds = catalog.kinds | {names[name]: kind for name, kind in fresh.kinds.items()}
    return Catalog(items, attributes, kinds, catalog.title or names.get(fresh.title or ""))


def _check_overlap(items: Ids, catalog: Catalog) -> None:
    if not (catalog.ids.encode(items.labels) >= 0).any():
        raise InputError(
            f"the log and the items share no id: the log has {some_of(items.values)}; "
            f"the items have {some_of(catalog.ids.values)}"
        )


def assemble(
    model: Model, weighting: Weighting, scorer: Scorer, training: Training, catalog: Catalog | None
) -> Fitted:
    """A recommender without boosts around a scorer that was fitted on `training`."""
    events = training.events
    ratings = training.profiles.rating
    rated = np.count_nonzero(~np.isnan(ratings))
    fitted = Fitted(
        model=model,
        weighting=weighting,
        scorer=scorer,
        scale=training.scale,
        mean_rating=float(np.nansum(ratings, dtype=np.float64) / rated) if rated else None,
        users=events.users,
        items=events.items,
        catalog=catalog,
        histories=training.histories.block(0, len(events.users)),
        popularity=training.popularity,
        fallback=trending(training),
        donors=find_donors(catalog, training.popularity == 0),
    )
    if not weighting.follows_order:
        vars(fitted)["profiles"] = training.profiles.block(0, len(events.users))
    return fitted


def trending(training: Training) -> Floats:
    """The fallback's scores: recent best-sellers where the log has times."""
    days, time = None, training.events.time
    if time is not None and spans_time(training.events):
        place = int(len(time) * (1 - _TRENDING_SHARE))
        days = max(_TRENDING_DAYS, (int(time.max()) - int(np.partition(time, place)[place])) / DAY)
    scores = Popular(recent_days=days).fit(training).common
    assert scores is not None
    return scores
