"""The public recommender: fit it, ask it, save it."""

import logging
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Id, Ids, id_series, some_of
from offbeat.data.joins import with_catalog
from offbeat.errors import InputError, OffbeatError, SettingsError
from offbeat.io.atomic import StrPath
from offbeat.kernels.types import Codes
from offbeat.models.base import Model
from offbeat.models.blend import Blend
from offbeat.models.goal import Goal
from offbeat.models.learned_context import LearnedContext
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.parallel import before_polars
from offbeat.query import ratings
from offbeat.query.attributes import Attributes, attribute_columns, with_attributes
from offbeat.query.explanation import explain
from offbeat.query.history import History, encode_history
from offbeat.query.lists import Lists
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import (
    BASKET_OPTIONS,
    FILTER_OPTIONS,
    OPTIONS,
    Query,
    check_length,
    id_list,
    takes_options,
)
from offbeat.query.results import Contexts, Recommendations, lists_frame
from offbeat.stored import model_file
from offbeat.stored.fitted import Fitted
from offbeat.stored.tuning import Tuning
lazy from offbeat.dance import Dance
lazy from offbeat.dance.recurring import Grouper, recurring_frame
lazy from offbeat.fit.detector import learn_detector
lazy from offbeat.fit.steps import fit
lazy from offbeat.io.items import read_fresh_items
lazy from offbeat.io.lists import read_pairs
lazy from offbeat.io.log import read_with_items
lazy from offbeat.query.audience import audience
lazy from offbeat.query.shelves import Shelves, grouper_of, recurring_in, shelves_for
lazy from offbeat.query.together import together
lazy from offbeat.stored.fresh_items import with_fresh_items

logger = logging.getLogger("offbeat")


class Recommender:
    """Recommends as much of the catalogue as `accuracy_budget` pays for.

    A fitted recommender can be shared between threads.

    Args:
        model: How items are scored. By default it is `Blend()`; but `LearnedContext()` without a
            budget, or with a `repeat_weight`.
        accuracy_budget: The share of nDCG to give up for showing more items. None means no
            boosts.
        n: The length of list that the budget holds for, and the default of every query.
        repeats: Whether a user's own items may return, and count as hits.
        next_item: Fit for the very next event, as in a player, and not for the coming weeks.
        weighting: How much each event of a history counts.

    Example:
        >>> music = offbeat.Recommender(accuracy_budget=0.05).fit("demo/plays.csv")
        >>> len(music.recommend(user=1))
        10
    """

    def __init__(
        self,
        model: Model | None = None,
        accuracy_budget: float | None = 0.03,
        *,
        n: int = 10,
        repeats: bool = False,
        next_item: bool = False,
        weighting: Weighting | None = None,
    ) -> None:
        if not isinstance(model, Model | None):
            raise SettingsError(f"model must be one such as offbeat.UsageContext(), not {model!r}")
        if not isinstance(weighting, Weighting | None):
            raise SettingsError(f"weighting must be an offbeat.Weighting(), not {weighting!r}")
        self.weighting = weighting or Weighting()
        by_hand = self.weighting.repeat_weight != Weighting().repeat_weight
        if by_hand and isinstance(model, Blend):
            raise SettingsError("Blend learns how to weigh repeats; leave out repeat_weight")
        self.model = model or (LearnedContext() if accuracy_budget is None or by_hand else Blend())
        self.goal = Goal(accuracy_budget=accuracy_budget, n=n, repeats=repeats, next_item=next_item)
        #: JSON values about this fit, kept in the model file. A new fit starts with none.
        self.metadata: dict[str, Any] = {}
        self._pipeline: Pipeline | None = None
        self._detector: Dance | None = None
        self._grouper: Grouper | None = None

    def __repr__(self) -> str:
        state = "not fitted"
        if self._pipeline:
            state = f"{len(self.users):,} users, {len(self.items):,} items"
        return (
            f"Recommender({self.model.name}, accuracy_budget={self.goal.accuracy_budget}; {state})"
        )

    def fit(self, events: Any, items: Any = None) -> Self:
        """Learn from a log.

        Args:
            events: Whatever `offbeat.read` takes, or its result.
            items: Titles and attributes: whatever `offbeat.read_items` takes, or its result.

        Returns:
            This recommender.

        Example:
            >>> offbeat.Recommender().fit("demo/plays.csv", "demo/tracks.csv").catalog.title
            'title'
        """
        events, catalog = with_catalog(*read_with_items(events, items))
        training = Training(events, self.model.scale)
        return self._adopt(fit(self.model, self.weighting, self.goal, training, catalog), {})

    @takes_options(*OPTIONS)
    def recommend(
        self,
        user: Id | None = None,
        history: History | None = None,
        n: int | None = None,
        **options: Any,
    ) -> Recommendations:
        """One list: for a user of the log, for any history, or for a user with further events.

        Args:
            user: An id. A user whom the log lacks has an empty history.
            history: Oldest first: ids, `Event`s, a mapping of id to rating, or a table.
            {options}

        Returns:
            The list, with `items`, `scores` and `sources`; when explained, `reasons` too.

        Example:
            >>> music = offbeat.load("demo/music.offbeat")
            >>> len(music.recommend(history=["t17", "t18"], n=3, where="stock > 0").items)
            3
        """
        pipeline, query = self._ready(), Query.of(n, options)
        fitted, users = pipeline.fitted, None if user is None else [user]
        code = UNKNOWN if user is None else fitted.users.code(user)
        if code == UNKNOWN and not isinstance(user, str) and isinstance(user, Iterable):
            raise InputError("user is one id; for several use recommend_all(users=...)")
        unknown: list[Id] = []
        if history is not None:
            events, unknown = encode_history(history, fitted, code)
            batch = pipeline.batch(events, users)
        elif user is not None:
            _require_users(fitted)
            batch = pipeline.batch_of_users(np.array([code], np.int32), users)
        else:
            raise InputError("give a user or a history; recommend_all() lists every user")
        lists = pipeline.lists(batch, query)
        result = Recommendations(lists, fitted.items, fitted.catalog)
        result.unknown_items, result.unknown_user = unknown, user is not None and code == UNKNOWN
        if query.explain:
            (why,) = explain(pipeline, batch, query, lists)
            result.reasons, result.context = why.reasons(), why.contexts[0]
        return result

    @takes_options(*OPTIONS)
    def recommend_all(
        self,
        n: int | None = None,
        *,
        users: Iterable[Id] | None = None,
        attributes: Attributes = False,
        **options: Any,
    ) -> pl.DataFrame:
        """A list for each of many users.

        Args:
            users: Their ids; by default, all of the log's.
            attributes: The items' columns to add, such as `["title", "price"]`; True for all.
            {options}

        Returns:
            The columns user, item, rank, score and source; when explained, also reason, because
            and lifted.

        Example:
            >>> music = offbeat.load("demo/music.offbeat")
            >>> last_week = music.recommend_all(5)
            >>> music.recommend_all(5, users=[1, 2], deny=last_week).shape
            (10, 5)
        """
        pipeline, query = self._ready(), Query.of(n, options)
        fitted = pipeline.fitted
        _require_users(fitted)
        columns = attribute_columns(fitted.catalog, attributes)
        if query.explain:
            before_polars("explaining many lists")
        if users is None:
            labels, rows = fitted.users.labels, np.arange(len(fitted.users), dtype=np.int32)
            batch = pipeline.batch_of_users(rows, labels)
        else:
            labels = id_series("user", id_list("users", users))
            rows = fitted.users.codes(labels.to_list())
            if len(unknown := labels.filter(rows == UNKNOWN)):
                logger.warning(f"Unknown users get best-sellers: {some_of(unknown.to_list())}.")
            batch = pipeline.batch(fitted.histories.take(rows), labels)
            batch = batch._replace(rows=np.where(rows == UNKNOWN, rows, batch.rows))
        lists = pipeline.lists(batch, query)
        frame = lists_frame(lists, labels, fitted.items)
        if query.explain:
            frame = frame.hstack(
                pl.concat(why.frame() for why in explain(pipeline, batch, query, lists))
            )
        return with_attributes(frame, fitted.catalog, columns)

    @takes_options(*FILTER_OPTIONS)
    def similar(self, item: Id, n: int | None = None, **options: Any) -> Recommendations:
        """Alternatives to one item: those used in the same contexts, and described alike.

        Args:
            item: Its id.
            {options}

        Returns:
            One list, filled up with best-sellers if too few items are like it.

        Example:
            >>> "t17" in offbeat.load("demo/music.offbeat").similar("t17", n=5).items
            False
        """
        pipeline, fitted = self._ready(), self.fitted
        query, code = Query.of(n, options, FILTER_OPTIONS), _known_item(fitted, item)
        alone = np.array([code], np.int32)
        batch = pipeline.batch(Histories(np.array([0, 1]), alone))
        lists = pipeline.list_by(pipeline.related.alternatives(code), batch, query, alone)
        return Recommendations(lists, fitted.items, fitted.catalog)

    @takes_options(*BASKET_OPTIONS)
    def together(
        self,
        items: Id | Iterable[Id],
        n: int | None = None,
        *,
        user: Id | None = None,
        history: History = (),
        **options: Any,
    ) -> Recommendations:
        """What goes in the same basket as some items, and never those themselves.

        Args:
            items: The ids in the basket. Unknown ones are left out, and named in the result.
            user, history: As in `recommend`: a customer, whose taste reorders what goes with it.
            {options}

        Returns:
            One list, filled up with best-sellers if too few items go with the basket.

        Example:
            >>> len(offbeat.load("demo/music.offbeat").together(["t17", "t18"], 5, user=1))
            5
        """
        pipeline, fitted, query = self._ready(), self.fitted, Query.of(n, options, BASKET_OPTIONS)
        if not (ids := id_list("items", [items] if isinstance(items, str | Integral) else items)):
            raise InputError("give at least one item; `recommend` needs no basket")
        code = UNKNOWN if user is None else fitted.users.code(user)
        events, unknown = encode_history(history, fitted, code, followed_by=ids)
        basket = np.unique(fitted.items.codes(ids))
        customer = pipeline.batch(events, None if user is None else [user])
        lists = together(pipeline, basket[basket != UNKNOWN], customer, query)
        result = Recommendations(lists, fitted.items, fitted.catalog)
        result.unknown_items, result.unknown_user = unknown, user is not None and code == UNKNOWN
        return result

    def audience(self, item: Id, n: int = 100, *, repeats: bool | None = None) -> pl.DataFrame:
        """The users most likely to want an item, a new one too.

        Args:
            item: Its id.
            n: How many users, at most.
            repeats: Whether those who have it count; by default as fitted.

        Returns:
            The columns user, rank and score.

        Example:
            >>> offbeat.load("demo/music.offbeat").audience("t17", n=50).shape
            (50, 3)
        """
        fitted, query = self.fitted, Query(repeats=repeats)
        _require_users(fitted)
        check_length(n, limited=False)
        repeats = fitted.goal.repeats if query.repeats is None else bool(query.repeats)
        users, score = audience(self._ready(), _known_item(fitted, item), n, repeats)
        rank = np.arange(1, len(users) + 1, dtype=np.int32)
        return pl.DataFrame(
            {"user": fitted.users.labels.gather(users), "rank": rank, "score": score}
        )

    def predict(self, pairs: Any) -> pl.DataFrame:
        """The rating expected for each pair of a user and an item.

        Args:
            pairs: A table or a file with the columns user and item.

        Returns:
            The columns user, item, prediction and source.

        Example:
            >>> offbeat.load("demo/music.offbeat").predict({"user": [1], "item": ["t17"]}).columns
            ['user', 'item', 'prediction', 'source']
        """
        _require_users(self.fitted)
        table = read_pairs(pairs)
        user, item = self.users.encode(table["user"]), self.items.encode(table["item"])
        rating, source = ratings.predict(self.fitted, self._ready().profiles(), user, item)
        sources = pl.Series(ratings.PREDICTION_SOURCES).gather(source)
        return table.with_columns(prediction=pl.Series(rating), source=sources)

    def predict_items(
        self, items: Iterable[Id], user: Id | None = None, history: History = ()
    ) -> list[tuple[float, str]]:
        """The ratings expected of one user, one history, or a user with further events.

        Args:
            items: The ids of the items to rate.
            user, history: As in `recommend`.

        Returns:
            For each item, the rating and its source.

        Example:
            >>> offbeat.load("demo/music.offbeat").predict_items(["new"], history={"t17": 4})
            [(4.0, 'user_mean')]
        """
        code = UNKNOWN if user is None else self.users.code(user)
        events = encode_history(history, self.fitted, code)[0]
        item, profiles = self.items.codes(items), self._ready().batch(events).profiles
        row = np.full(len(item), 0 if len(events.item) else UNKNOWN, np.int32)
        rating, source = ratings.predict(self.fitted, profiles, row, item)
        sources = (ratings.PREDICTION_SOURCES[at] for at in source)
        return list(zip(rating.tolist(), sources, strict=True))

    def detector(self) -> Dance:
        """The detector behind `contexts`.

        Learning one costs several plain fits, so `fit` does that only for settings that follow
        contexts. Otherwise the first call here learns it from the stored histories.

        Returns:
            A fitted `Dance`.

        Example:
            >>> offbeat.load("demo/music.offbeat").detector().detector
            'learned'
        """
        if self._detector is None:
            before_polars("learning a detector")
            self._detector = self.fitted.dance or learn_detector(self.fitted)
        return self._detector

    def contexts(self, user: Id | None = None, history: History | None = None) -> Contexts:
        """The changes of context in one history, as confirmed so far by `detector()`.

        Args:
            user, history: As in `recommend`.

        Returns:
            The `events` with their diversity and changes, and the `start` and `description` of
            the current context.

        Example:
            >>> offbeat.load("demo/music.offbeat").contexts(1).events.columns
            ['position', 'item', 'diversity', 'score', 'change']
        """
        before_polars("`contexts`")
        code = UNKNOWN if user is None else self.users.code(user)
        given = [] if history is None else history
        events = encode_history(given, self.fitted, code)[0].in_time_order()
        skipped = events.skipped(self.fitted.types)
        curves = self.detector().curves(events.offsets, events.item, events.time, skipped)
        start = int(np.flatnonzero(curves.change).max(initial=0))
        frame = pl.DataFrame({"item": self.items.decode(events.item), **curves._asdict()})
        frame = frame.fill_nan(None).with_row_index("position")
        return Contexts(frame, start, self.detector().describe(events.item[start:]))

    def recurring(
        self, user: Id | None = None, history: History | None = None, *, time_zone: str = "UTC"
    ) -> pl.DataFrame:
        """The contexts that come back in one history, among the items that it likes.

        Args:
            user, history: As in `recommend`.
            time_zone: In which days and hours are told, as in `Europe/Paris`.

        Returns:
            A row for each, the largest first, as `offbeat.recurring` gives them.

        Example:
            >>> offbeat.load("demo/music.offbeat").recurring(1).columns
            ['recurring', 'name', 'share', 'when', 'contexts', 'events']
        """
        found = recurring_in(self.fitted, self._grouping(), user, history, time_zone)
        return recurring_frame([found])

    @takes_options(*OPTIONS)
    def shelves(
        self,
        user: Id | None = None,
        history: History | None = None,
        shelves: int = 3,
        n: int | None = None,
        *,
        time_zone: str = "UTC",
        **options: Any,
    ) -> Shelves:
        """A titled list for each of a user's recurring contexts, with no item twice.

        Args:
            user, history, time_zone: As in `recurring`.
            shelves: How many. The current context's is first, and general ones fill up.
            {options}

        Returns:
            A list of them, with `to_polars()`. Each is like a result of `recommend`, and has a
            `title`, a `share` of the history, `when` it happens and whether it is `current`.

        Example:
            >>> rows = offbeat.load("demo/music.offbeat").shelves(1, where="stock > 0")
            >>> [(shelf.current, len(shelf.items)) for shelf in rows]
            [(True, 10), (False, 10), (False, 10)]
        """
        query, grouper = Query.of(n, options), self._grouping()
        return shelves_for(self._ready(), grouper, user, history, shelves, query, time_zone)

    def with_items(self, items: Any) -> Self:
        """Take in today's products: fresh attributes, such as stock, and items that are new.

        Args:
            items: Whatever `offbeat.read_items` takes. An item that it lacks has no value in its
                columns, and so passes no filter on them; unless it lists only new items.

        Returns:
            A copy of this recommender.

        Example:
            >>> music = offbeat.load("demo/music.offbeat")
            >>> today = music.with_items({"item": ["t5"], "stock": [2]})
            >>> today.recommend(history=["t17"], where="stock > 0").items
            ['t5']
        """
        before_polars("`with_items`")
        fitted = with_fresh_items(self.fitted, read_fresh_items(items, self.catalog))
        return copy(self)._adopt(Pipeline(fitted), self.metadata)

    def save(self, path: StrPath) -> None:
        """Write one file that `offbeat.load` opens.

        It holds the users' histories, so it is no more open to others than their log was.

        Args:
            path: Where to write. A failure leaves the file that was there whole.

        Example:
            >>> offbeat.load("demo/music.offbeat").save("copy.offbeat")
        """
        contents = model_file.ModelFile(self.fitted, self.model, self.weighting, self.metadata)
        model_file.write(path, contents)

    def rank(self, users: Codes, n: int | None = None, **options: Any) -> Lists:
        """`recommend_all` without ids, for evaluations.

        Args:
            users: Positions in `self.users`; -1 is an unknown user.
            n, options: As in `recommend_all`.

        Returns:
            Arrays of users × n. `item` holds positions in `self.items`, or -1 past a list's end.

        Example:
            >>> offbeat.load("demo/music.offbeat").rank([0, 1], 3).item.shape
            (2, 3)
        """
        pipeline = self._ready()
        batch = pipeline.batch_of_users(np.array(users, np.int32))
        return pipeline.lists(batch, Query.of(n, options))

    @property
    def fitted(self) -> Fitted:
        """What the fit produced; `fitted.model` and `fitted.weighting` hold the settings used."""
        return self._ready().fitted

    @property
    def tuning(self) -> Tuning | None:
        """What validation measured and the budget bought; None if there was no validation."""
        return self.fitted.tuning

    @property
    def users(self) -> Ids:
        """The log's users; `.values` lists their ids."""
        return self.fitted.users

    @property
    def items(self) -> Ids:
        """The items of the log and of the catalogue; `.values` lists their ids."""
        return self.fitted.items

    @property
    def catalog(self) -> Catalog | None:
        """The items' titles and attributes, if there are any."""
        return self.fitted.catalog

    def _adopt(self, pipeline: Pipeline, metadata: dict[str, Any]) -> Self:
        self._pipeline, self._detector, self.metadata = pipeline, None, metadata
        self._grouper = None
        return self

    def _grouping(self) -> Grouper:
        before_polars("grouping contexts")
        self._grouper = self._grouper or grouper_of(self.fitted, self.detector())
        return self._grouper

    def _with(self, **changes: Any) -> Self:
        """A copy in which some fields of `fitted` are changed."""
        return copy(self)._adopt(Pipeline(replace(self.fitted, **changes)), self.metadata)

    def _with_catalog(self, catalog: Catalog) -> Self:
        """A quick copy with other values for the same items."""
        return copy(self)._adopt(self._ready().with_catalog(catalog), self.metadata)

    def _ready(self) -> Pipeline:
        if self._pipeline is None:
            raise OffbeatError("this recommender is not fitted; call fit() or offbeat.load() first")
        return self._pipeline


def load(path: StrPath) -> Recommender:
    """Open a model file of this or any earlier release.

    Args:
        path: A file that `Recommender.save` or `offbeat fit` wrote.

    Returns:
        The fitted recommender.

    Example:
        >>> offbeat.load("demo/music.offbeat").recommend("nobody", n=2).sources
        ['fallback', 'fallback']
    """
    fitted, model, weighting, metadata = model_file.read(path)
    recommender = Recommender(model, **fitted.goal.to_dict(), weighting=weighting)
    return recommender._adopt(Pipeline(fitted), metadata)


def _known_item(fitted: Fitted, item: Id) -> int:
    if (code := fitted.items.code(item)) == UNKNOWN:
        raise InputError(f"the model has no item {item!r}")
    return code


def _require_users(fitted: Fitted) -> None:
    if not fitted.knows_users:
        raise InputError(
            "this model was fitted on Spark and holds no user's history; give a history, "
            "or list every user with offbeat.spark.recommend_all"
        )
