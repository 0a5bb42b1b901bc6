"""`offbeat.fit.steps.fit`, on a log that stays in Spark."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl
from pyspark import RDD, StorageLevel

from offbeat.cooccurrence import ContextIndex, Cooccurrences
from offbeat.cooccurrence.counting import Counts
from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.data.joins import with_catalog
from offbeat.data.links import Links
from offbeat.data.recency import Period
from offbeat.data.sampling import Sample
from offbeat.data.scale import Scale
from offbeat.data.sessions import owners
from offbeat.errors import SettingsError
from offbeat.fit import steps
from offbeat.io.items import read_items
from offbeat.io.tables.files import file_mode_of
from offbeat.kernels.types import Codes, Longs
from offbeat.models.blend import Blend
from offbeat.models.learned_context import LearnedContext
from offbeat.models.training import Training
from offbeat.models.usage_context import UsageContext
from offbeat.recommender import Recommender
from offbeat.spark.cluster import keep_to_task_cores, plain_errors
from offbeat.spark.counting import SparkCooccurrences, follows
from offbeat.spark.reading import Log, Options, Ordering
from offbeat.spark.summary import LogSummary, Sums


def fit(events: Any, items: Any = None, **settings: Any) -> Recommender:
    """`Recommender(...).fit` for a log in Spark.

    Args:
        events: A Spark DataFrame, or the path of Parquet that the active session reads.
        items: Whatever `offbeat.read_items` takes, on the driver.
        settings: The keywords of `Recommender`; and from `offbeat.read` the `*_col` names,
            `meanings`, `layout`, `exclude`, `keep`, `kinds`, `decimal` and `date_order`.

    Returns:
        The recommender that one machine would fit, except that it holds no user's history.

    Example:
        >>> import offbeat.spark
        >>> from pyspark.sql import SparkSession
        >>> plays = offbeat.read("demo/plays.csv").to_polars().head(2000)
        >>> events = SparkSession.builder.getOrCreate().createDataFrame(plays.to_arrow())
        >>> len(offbeat.spark.fit(events, accuracy_budget=None).recommend(history=["t17"]))
        10
    """
    options, settings = Options.split(settings)
    catalog = None if items is None else read_items(items)
    return fit_recommender(Recommender(**settings), events, catalog, options)


def fit_recommender(
    recommender: Recommender, events: Any, listed: Catalog | None, options: Options
) -> Recommender:
    """`fit`, for a recommender that is already set up."""
    if not isinstance(recommender.model, Blend | LearnedContext | UsageContext):
        raise SettingsError(
            f"Spark fits blend, learned-context and usage-context, not {recommender.model.name}"
        )
    with plain_errors():
        log = Log(events, options, listed)
        with _kept(log.parts):
            summary = LogSummary.of(log)
            # The columns and the items of the whole log, but none of its users.
            blank = log.head.clear(len(summary.items)).with_columns(item=summary.items)
            outline = replace(
                Interactions.from_frame(blank, log.types),
                left_out=tuple(log.left_out),
                catalog=log.catalog,
                file_mode=file_mode_of(events),
            )
            outline, catalog = with_catalog(outline, listed)
            model, weighting, goal = recommender.model, recommender.weighting, recommender.goal
            training = SparkTraining(log, summary, outline.take(outline.item < 0), model.scale)
            return recommender._adopt(steps.fit(model, weighting, goal, training, catalog), {})


class SparkTraining(Training):
    """A log in parts that share no user. `events` has its columns and items, but no rows."""

    in_memory = False

    def __init__(
        self,
        log: Log,
        summary: LogSummary,
        outline: Interactions,
        scale: tuple[float, float] | None,
    ) -> None:
        self._log, self._summary, self.rating_counts = log, summary, summary.ratings
        super().__init__(outline, scale)
        recent = self.recent
        self.parts = log.parts.map(partial(_part, log.ordering, outline.items, self.scale, recent))
        sums = self.parts.map(Sums.of).treeReduce(Sums.plus)
        self.totals, self.popularity, self.likes = sums[:3]
        self.mean_rating = sums.mean_rating

    def total[Value](
        self, measure: Callable[[Training], Value], add: Callable[[Value, Value], Value]
    ) -> Value:
        return self.parts.map(measure).treeReduce(add)

    def over_times[Value](
        self, measure: Callable[[Longs], Value], add: Callable[[Value, Value], Value]
    ) -> Value:
        return self._log.parts.map(self._log.ordering.times).map(measure).treeReduce(add)

    def follows(self, select: Callable[[Counts, int], Links]) -> Links:
        return follows(self.parts, self.totals.events, select)

    def sample(self) -> Sample:
        return self._summary.sample(self._log, self.events.items)

    def with_detected(self, detect: Callable[[Interactions], Codes]) -> Training:
        def detected(events: Interactions) -> Codes:
            owner, count = owners(events)
            return detect(events) if count else owner  # a part may hold only lone guests

        marked = copy(self)
        marked.parts = self.parts.map(lambda part: part.with_detected(detected))
        return marked

    @contextmanager
    def cooccurrences(
        self, index_of: Callable[[Training], ContextIndex]
    ) -> Iterator[Cooccurrences]:
        with _kept(self.parts.map(index_of)) as indexes:
            yield SparkCooccurrences(indexes)


def _part(
    ordering: Ordering, items: Ids, scale: Scale, recent: Period | None, part: pl.DataFrame
) -> Training:
    keep_to_task_cores()
    return Training(ordering.events(part).with_items(items), scale, recent)


@contextmanager
def _kept[Value](values: RDD[Value]) -> Iterator[RDD[Value]]:
    """On the executors' disks. Spark makes again what is lost with one."""
    try:
        yield values.persist(StorageLevel.DISK_ONLY)
    finally:
        values.unpersist()
