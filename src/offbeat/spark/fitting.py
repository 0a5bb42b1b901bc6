"""The steps of `offbeat.recommender.fitting`, with those that need the whole log on Spark."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from pyspark import RDD, StorageLevel

from offbeat.arrays import Codes
from offbeat.context.dance import Dance
from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners
from offbeat.errors import SettingsError
from offbeat.io.items import read_items
from offbeat.models.base import Scorer
from offbeat.models.learned_context import LearnedContext
from offbeat.models.popular import best_sellers
from offbeat.models.training import Training
from offbeat.models.usage_context import UsageContext
from offbeat.recommender.catalogs import with_catalog
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.fitting import Recipe
from offbeat.recommender.new_items import find_donors
from offbeat.recommender.recommender import Recommender
from offbeat.recommender.sampling import Sample
from offbeat.spark.cluster import keep_to_task_cores, plain_errors
from offbeat.spark.counting import Margins, regress, select
from offbeat.spark.reading import Log, Options, Ordering
from offbeat.spark.summary import Census, Sums

_Value = TypeVar("_Value")


def fit(events: Any, items: Any = None, **settings: Any) -> Recommender:
    """`Recommender(...).fit` for a Spark DataFrame, or for Parquet that the active session reads.

    The keywords are those of `Recommender` and of `offbeat.read`. The result is the same as on one
    machine, except that it holds no user's history.
    """
    options, settings = Options.split(settings)
    catalog = None if items is None else read_items(items)
    return fit_recommender(Recommender(**settings), events, catalog, options)


def fit_recommender(
    recommender: Recommender, events: Any, listed: Catalog | None, options: Options
) -> Recommender:
    """`fit`, for a recommender that is already set up."""
    if not isinstance(recommender.model, LearnedContext | UsageContext):
        raise SettingsError(
            f"Spark fits learned-context and usage-context, not {recommender.model.name}"
        )
    with plain_errors():
        log = Log(events, options, listed)
        with _kept(log.parts):
            return recommender.adopt(_fit(recommender, log, listed))


class _Facts(NamedTuple):
    """What a part must be told about the whole log."""

    ordering: Ordering
    items: Ids
    scale: Scale
    recent_since: int | None
    dance: Dance | None = None

    def training(self, part: pl.DataFrame) -> Training:
        keep_to_task_cores()
        training = Training(self.ordering.events(part).with_items(self.items), self.scale)
        training.recent_since, training.detect = self.recent_since, self._context_ids
        return training

    def _context_ids(self, events: Interactions) -> Codes:
        owner, count = owners(events)
        return self.dance.context_ids(events) if self.dance and count else owner


def _fit(asked: Recommender, log: Log, listed: Catalog | None) -> Fitted:
    census = Census.of(log)
    outline, catalog = _outline(log, census, listed)
    items = outline.items
    scale = Scale(*asked.model.scale) if asked.model.scale else Scale.of(census.ratings)
    facts = _Facts(log.ordering, items, scale, census.recent_since(log))
    sums = log.parts.map(facts.training).map(Sums.of).treeReduce(Sums.plus)
    whole = Training(outline, scale)
    whole.totals, whole.popularity = sums.totals, sums.totals.popularity

    donors = find_donors(catalog, whole.popularity == 0)
    recipe = Recipe(asked.model, asked.weighting, asked.plan, catalog)
    sample = census.sample(log, items) if recipe.needs_sample else Sample(outline, 1.0)
    recipe = recipe.tuned(sample, scale, donors).with_dance(sample.events)
    model = recipe.model.settled(whole)
    assert isinstance(model, LearnedContext | UsageContext)
    fitted = Fitted(
        model=model,
        weighting=recipe.weighting,
        scorer=_scorer(model, log.parts.map(facts._replace(dance=recipe.dance).training), whole),
        scale=scale,
        mean_rating=sums.mean_rating,
        users=outline.users,
        items=items,
        catalog=catalog,
        histories=Histories(np.zeros(1, np.int64), np.empty(0, np.int32)),
        knows_users=False,
        popularity=whole.popularity,
        fallback=best_sellers(sums.audiences),
        donors=donors,
        dance=recipe.dance,
    )
    return recipe.boosted(fitted, sample)


def _outline(
    log: Log, census: Census, listed: Catalog | None
) -> tuple[Interactions, Catalog | None]:
    """A log with the columns and items of the whole, but no users; and their catalogue."""
    blank = log.head.clear(len(census.items)).with_columns(item=census.items)
    outline = replace(Interactions.from_frame(blank), left_out=tuple(log.left_out))
    return with_catalog(replace(outline, catalog=log.catalog), listed)


def _scorer(model: LearnedContext | UsageContext, parts: RDD[Training], whole: Training) -> Scorer:
    with _kept(parts.map(model.usage)) as usages:
        margins = usages.map(Margins.of).treeReduce(Margins.plus)
        if isinstance(model, UsageContext):
            return model.from_vectors(select(usages, margins, model.significance), whole)
        neighbours = select(usages, margins, model.significance(whole.popularity))
        return model.from_weights(regress(usages, margins, neighbours, model), whole.totals)


@contextmanager
def _kept(values: RDD[_Value]) -> Iterator[RDD[_Value]]:
    """On the executors' disks. Spark makes again what is lost with one."""
    try:
        yield values.persist(StorageLevel.DISK_ONLY)
    finally:
        values.unpersist()
