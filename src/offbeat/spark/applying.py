"""A fitted recommender or detector, applied to every user of a log in Spark."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from offbeat.dance.dance import Dance
from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.interactions import Interactions
from offbeat.data.joins import check_overlap
from offbeat.data.sessions import owners
from offbeat.errors import InputError, SettingsError
from offbeat.io.items import read_items
from offbeat.query.attributes import attribute_columns
from offbeat.query.query import Query
from offbeat.recommender import Recommender
from offbeat.spark.cluster import keep_to_task_cores, plain_errors
from offbeat.spark.parts import packed
from offbeat.spark.reading import Log, Options

# Lists are made for this many rows of results at a time.
_ROWS_AT_ONCE = 500_000


def recommend_all(
    recommender: Recommender, events: Any, n: int | None = None, **options: Any
) -> DataFrame:
    """Make a list for each user of a log in Spark, from their events there.

    Args:
        recommender: A fitted one, from one machine or from Spark.
        events: A Spark DataFrame, or the path of Parquet that the active session reads.
        n: Items in a list.
        options: The keywords of `Recommender.recommend_all` but `users`, and those that
            `offbeat.spark.fit` takes from `offbeat.read`.

    Returns:
        A Spark DataFrame with the columns user, item, rank, score and source, in no order.

    Example:
        >>> import offbeat.spark
        >>> from pyspark.sql import SparkSession
        >>> plays = offbeat.read("demo/plays.csv").to_polars().filter(user="1")
        >>> events = SparkSession.builder.getOrCreate().createDataFrame(plays.to_arrow())
        >>> offbeat.spark.recommend_all(offbeat.load("demo/music.offbeat"), events, n=5).count()
        5
    """
    meanings = {**recommender.fitted.types.by_name, **(options.get("meanings") or {})}
    reading, query = Options.split(options | {"meanings": meanings})
    _check_query(recommender, query)
    attributes = list(attribute_columns(recommender.catalog, query.pop("attributes", False)))
    query = msgspec.structs.asdict(Query.of(n, query))  # so that an iterator is read once
    query["attributes"] = attributes
    with plain_errors():
        log = Log(events, reading)
    if log.owner != "user":
        raise InputError("the log has no users to make lists for")
    check_overlap(recommender.items, Ids.of(log.head["item"]), "the model and the log")
    ordering = log.ordering
    small = _with_users(recommender, ordering.events(log.clean_sample))
    shared = log.spark.sparkContext.broadcast(small)
    template = small.recommend_all(**query)
    users_at_once = 1 + _ROWS_AT_ONCE // (n or recommender.goal.n)

    def lists(part: pl.DataFrame) -> Iterator[pl.DataFrame]:
        theirs = _with_users(shared.value, ordering.events(part))
        for users in theirs.users.labels.to_frame().iter_slices(users_at_once):
            yield theirs.recommend_all(users=users.to_series(), **query)

    return _results(log, lists, template)


def detect(
    dance: Dance, events: Any, items: Any = None, *, explain: bool = False, **options: Any
) -> DataFrame:
    """`Dance.detect` for a log in Spark.

    Args:
        dance: A fitted `Dance`.
        events: A Spark DataFrame, or the path of Parquet that the active session reads.
        items, explain: As in `Dance.detect`.
        options: The keywords that `offbeat.spark.fit` takes from `offbeat.read`.

    Returns:
        A Spark DataFrame with a row for each event, in no order.

    Example:
        >>> import offbeat.spark
        >>> from pyspark.sql import SparkSession
        >>> plays = offbeat.read("demo/plays.csv").to_polars().filter(user="1")
        >>> events = SparkSession.builder.getOrCreate().createDataFrame(plays.to_arrow())
        >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
        >>> offbeat.spark.detect(dance, events).count() == len(plays)
        True
    """
    with plain_errors():
        log = Log(events, Options(**options))
        catalog = log.catalog if items is None else read_items(items)
    ordering, shared = log.ordering, log.spark.sparkContext.broadcast((dance, catalog))
    one_event = log.clean_sample.drop_nulls(log.owner).head(1)
    template = dance.detect(ordering.events(one_event), catalog, explain=explain)

    def changes(part: pl.DataFrame) -> Iterator[pl.DataFrame]:
        dance, catalog = shared.value
        if owners(events := ordering.events(part))[1]:
            yield from dance.detect(events, catalog, explain=explain).iter_slices(_ROWS_AT_ONCE)

    return _results(log, changes, template)


def _check_query(recommender: Recommender, query: dict[str, Any]) -> None:
    """Refuse what would make a user's list depend on who else is in their part."""
    if "users" in query:
        raise SettingsError("on Spark, filter the log in place of giving users")
    fitted, reranker = recommender.fitted, query.get("rerank")
    if getattr(reranker, "joint", False):
        raise SettingsError(f"{query['rerank'].name} needs all lists at once, so not on Spark")
    if (reranker or fitted.weighting.change_diversity) and fitted.scorer.vectors is None:
        raise SettingsError(f"on Spark, lists of {fitted.model.name} cannot be re-ranked")


def _with_users(recommender: Recommender, events: Interactions) -> Recommender:
    """The same recommender, with these users and no others. It ignores items that it lacks."""
    events = events.with_items(recommender.items).with_types(recommender.fitted.types)
    known = events.take(events.item != UNKNOWN)
    histories = Histories.of(known, known.user, len(known.users))
    return recommender._with(users=events.users, histories=histories, knows_users=True)


def _results(
    log: Log, results: Callable[[pl.DataFrame], Iterable[pl.DataFrame]], template: pl.DataFrame
) -> DataFrame:
    """The `results` of every part, with the columns of `template`."""
    # Spark has no unsigned numbers.
    signed = template.cast({pl.selectors.unsigned_integer(): pl.Int64})
    schema = from_arrow_schema(signed.to_arrow().schema)
    arrow_schema = to_arrow_schema(schema)

    def pack(part: pl.DataFrame) -> Iterator[tuple[bytes]]:
        keep_to_task_cores()
        return ((packed(frame),) for frame in results(part))

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for frame in (frame for batch in batches for frame in batch[0]):
            yield from pl.read_ipc_stream(frame.as_py()).to_arrow().cast(arrow_schema).to_batches()

    frames = log.spark.createDataFrame(log.parts.flatMap(pack), "frame binary")
    return frames.mapInArrow(unpack, schema)
