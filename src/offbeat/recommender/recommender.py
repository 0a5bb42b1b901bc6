"""The public recommender: fit it, ask it, save it."""

import logging
from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from offbeat.arrays import Codes, Floats, Longs
from offbeat.data.catalog import Catalog
from offbeat.data.histories import Histories
from offbeat.data.ids import UNKNOWN, Id, Ids, id_column
from offbeat.diversity.base import Reranker
from offbeat.errors import InputError, OffbeatError, SettingsError
from offbeat.io.atomic import StrPath
from offbeat.io.model_file import read_model_file, write_model_file
from offbeat.models import model_from_dict, model_to_dict
from offbeat.models.base import Model
from offbeat.models.learned_context import LearnedContext
from offbeat.recommender import explanation, storage
from offbeat.recommender.budget import Tuning
from offbeat.recommender.catalogs import refreshed, with_catalog
from offbeat.recommender.fitted import PREDICTION_SOURCES, Fitted
from offbeat.recommender.history import History, encode_history
from offbeat.recommender.plan import Plan
from offbeat.recommender.queries import Answerer, Askers, Query, listed
from offbeat.recommender.ranking import Lists
from offbeat.recommender.results import Contexts, Recommendations, lists_frame, some_of
from offbeat.recommender.weighting import Weighting

logger = logging.getLogger("offbeat")
_FIRST_ROW = np.zeros(1, np.int32)


class Recommender:
    """Recommends as much of the catalogue as `accuracy_budget` pays for.

    The budget is the share of nDCG that may be given up, for lists of `n` items with or without
    `repeats`; those two are also the defaults of every query. None means no validation, no tuning
    and no boosts. `next_item` fits for the very next event, as in a player, and not for the coming
    weeks. A fitted recommender can be shared between threads.
    """

    def __init__(
        self,
        model: Model | None = None,
        accuracy_budget: float | None = 0.01,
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
        self.model = model or LearnedContext()
        self.plan = Plan(accuracy_budget=accuracy_budget, n=n, repeats=repeats, next_item=next_item)
        self.weighting = weighting or Weighting()
        #: JSON values about this fit, kept in the model file. A new fit starts with none.
        self.metadata: dict[str, Any] = {}
        self._answerer: Answerer | None = None

    def __repr__(self) -> str:
        state = "not fitted"
        if self._answerer:
            state = f"{len(self.users):,} users, {len(self.items):,} items"
        return (
            f"Recommender({self.model.name}, accuracy_budget={self.plan.accuracy_budget}; {state})"
        )

    def fit(self, events: Any, items: Any = None) -> Self:
        """Learn from a log and, if given, a catalogue: whatever `read` and `read_items` take."""
        from offbeat.io.log import read_with_items
        from offbeat.recommender.fitting import fit

        events, catalog = with_catalog(*read_with_items(events, items))
        self.adopt(fit(self.model, self.weighting, self.plan, events, catalog)).metadata = {}
        return self

    def adopt(self, fitted: Fitted) -> Self:
        """Answer from `fitted` from now on."""
        self._answerer = Answerer(fitted)
        return self

    def recommend(
        self,
        user: Id | None = None,
        history: History | None = None,
        n: int | None = None,
        *,
        where: str | None = None,
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
        repeats: bool | None = None,
        adventure: float | None = None,
        rerank: Reranker | None = None,
        explain: bool = False,
    ) -> Recommendations:
        """One list, for a user of the log, for any history, or for a user with further events.

        Only items that pass `where`, are in `allow` and are not in `deny` are shown. `repeats`
        lets the history's own items return. `adventure` runs from 0 (no boosts) to 1; by default
        it is what the budget bought. `rerank` picks the list from a longer one.
        """
        answerer = self._ready()
        fitted = answerer.fitted
        query = self._query(n, where, allow, deny, repeats, adventure, rerank)
        code = UNKNOWN if user is None else fitted.users.code(user)
        if code == UNKNOWN and not isinstance(user, str) and isinstance(user, Iterable):
            raise InputError("user is one id; for several use recommend_all(users=...)")
        unknown: list[Id] = []
        if history is not None:
            events, unknown = self._continued(code, history)
            askers = Askers(events, fitted.weigh(events), _FIRST_ROW)
        elif user is not None:
            fitted.require_users()
            askers = Askers(fitted.histories, fitted.profiles, np.array([code], np.int32))
        else:
            raise InputError("give a user or a history; recommend_all() lists every user")
        lists = answerer.lists(askers, query)
        result = Recommendations(lists, fitted.items)
        result.unknown_items, result.unknown_user = unknown, user is not None and code == UNKNOWN
        if explain:
            (why,) = explanation.explain(answerer, askers, query, lists)
            result.reasons, result.context = why.reasons(), why.contexts[0]
        return result

    def recommend_all(
        self,
        n: int | None = None,
        *,
        users: Iterable[Id] | None = None,
        where: str | None = None,
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
        repeats: bool | None = None,
        adventure: float | None = None,
        rerank: Reranker | None = None,
        explain: bool = False,
    ) -> pl.DataFrame:
        """Lists for `users`, by default all of the log's: user, item, rank, score and source."""
        answerer = self._ready()
        fitted = answerer.fitted
        query = self._query(n, where, allow, deny, repeats, adventure, rerank)
        fitted.require_users()
        if users is None:
            labels, rows = fitted.users.labels, np.arange(len(fitted.users), dtype=np.int32)
            askers = Askers(fitted.histories, fitted.profiles, rows)
        else:
            labels = id_column(pl.Series("user", listed("users", users), strict=False))
            rows = fitted.users.encode(labels)
            if len(unknown := labels.filter(rows == UNKNOWN)):
                logger.warning(f"Unknown users get best-sellers: {some_of(unknown.to_list())}.")
            askers = Askers.only(fitted, rows)
        lists = answerer.lists(askers, query)
        frame = lists_frame(lists, labels, fitted.items)
        if not explain:
            return frame
        blocks = explanation.explain(answerer, askers, query, lists)
        return frame.hstack(pl.concat(block.frame() for block in blocks))

    def similar(
        self,
        item: Id,
        n: int | None = None,
        *,
        where: str | None = None,
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
    ) -> Recommendations:
        """The items most like `item`, filled up with best-sellers if it has too few."""
        fitted, query = self.fitted, self._query(n, where, allow, deny, False, 0)
        if (code := fitted.items.code(item)) == UNKNOWN:
            raise InputError(f"the model has no item {item!r}")
        selection = self._ready().selection(query)
        profile = Histories(np.array([0, 1]), np.array([code], np.int32)).profiles(fitted.scale)
        lists = fitted.ranker.rank_given(fitted.similar(code), profile, query.n, selection)
        return Recommendations(lists, fitted.items)

    def predict(self, pairs: Any) -> pl.DataFrame:
        """The rating expected for each user and item of a table: user, item, prediction, source."""
        from offbeat.io.pairs import read_pairs

        self.fitted.require_users()
        table = read_pairs(pairs)
        user, item = self.users.encode(table["user"]), self.items.encode(table["item"])
        rating, source = self.fitted.predict(self.fitted.profiles, user, item)
        return table.with_columns(
            prediction=pl.Series(rating), source=pl.Series(PREDICTION_SOURCES).gather(source)
        )

    def predict_items(
        self, items: Iterable[Id], user: Id | None = None, history: History = ()
    ) -> list[tuple[float, str]]:
        """The rating expected for each item, and its source, for a user, a history or both."""
        events = self._continued(UNKNOWN if user is None else self.users.code(user), history)[0]
        item, fitted = self.items.codes(items), self.fitted
        row = np.full(len(item), 0 if len(events.item) else UNKNOWN, np.int32)
        rating, source = fitted.predict(fitted.weigh(events), row, item)
        return list(zip(rating.tolist(), (PREDICTION_SOURCES[at] for at in source), strict=True))

    def contexts(self, user: Id | None = None, history: History | None = None) -> Contexts:
        """The changes of context in a user's events, a history, or both, as confirmed so far."""
        code = UNKNOWN if user is None else self.users.code(user)
        events = self._continued(code, [] if history is None else history)[0].in_time_order()
        dance = self.fitted.detector
        curves = dance.curves(events.offsets, events.item, events.time)
        start = int(np.flatnonzero(curves.change).max(initial=0))
        frame = pl.DataFrame({"item": self.items.decode(events.item), **curves._asdict()})
        frame = frame.fill_nan(None).with_row_index("position")
        return Contexts(frame, start, dance.describe(events.item[start:]))

    def with_items(self, items: Any) -> Self:
        """A copy in which the columns of `items`, such as today's stock, replace those fitted.

        An item that `items` lacks has no value in them, and so passes no filter on them.
        """
        catalog = refreshed(self.catalog, items, self.items)
        return copy(self).adopt(replace(self.fitted, catalog=catalog))

    def save(self, path: StrPath) -> None:
        """Write one file that `offbeat.load` opens. A failure leaves the old file whole."""
        header, arrays = storage.pack(self.fitted)
        asked = {
            "model": model_to_dict(self.model),
            "plan": self.plan.to_dict(),
            "weighting": self.weighting.to_dict(),
        }
        write_model_file(path, header | {"asked": asked, "metadata": self.metadata}, arrays)

    def rank(
        self, users: Codes, n: int, *, repeats: bool | None = None, adventure: float | None = None
    ) -> Lists:
        """`recommend_all` on codes; -1 is an unknown user."""
        query = self._query(n, None, None, None, repeats, adventure)
        askers = Askers(self.fitted.histories, self.fitted.profiles, np.array(users, np.int32))
        return self._ready().lists(askers, query)

    def predict_codes(self, user: Codes, item: Codes) -> Floats:
        """`predict` on codes; -1 is unknown."""
        return self.fitted.predict(self.fitted.profiles, user, item)[0]

    @property
    def fitted(self) -> Fitted:
        """What the fit produced; `fitted.model` and `fitted.weighting` hold the tuned settings."""
        return self._ready().fitted

    @property
    def tuning(self) -> Tuning | None:
        """What validation measured and the budget bought; None if there was no validation."""
        return self.fitted.tuning

    @property
    def users(self) -> Ids:
        return self.fitted.users

    @property
    def items(self) -> Ids:
        return self.fitted.items

    @property
    def catalog(self) -> Catalog | None:
        return self.fitted.catalog

    @property
    def popularity(self) -> Longs:
        return self.fitted.popularity

    def _ready(self) -> Answerer:
        if self._answerer is None:
            raise OffbeatError("this recommender is not fitted; call fit() or offbeat.load() first")
        return self._answerer

    def _continued(self, user: int, history: History) -> tuple[Histories, list[Id]]:
        earlier = None if user == UNKNOWN else self.fitted.histories.block(user, user + 1)
        return encode_history(history, self.items, earlier)

    def _query(
        self,
        n: int | None,
        where: str | None,
        allow: Any,
        deny: Any,
        repeats: bool | None,
        adventure: float | None,
        rerank: Reranker | None = None,
    ) -> Query:
        n, repeats = (
            self.plan.n if n is None else n,
            self.plan.repeats if repeats is None else repeats,
        )
        return Query(
            n, where, listed("allow", allow), listed("deny", deny), repeats, adventure, rerank
        )


def load(path: StrPath) -> Recommender:
    """The recommender that `save` or `offbeat fit` wrote."""
    header, arrays = read_model_file(path)
    asked = header["asked"]
    weighting = Weighting.from_dict(asked["weighting"])
    recommender = Recommender(model_from_dict(asked["model"]), **asked["plan"], weighting=weighting)
    recommender.metadata = header["metadata"]
    return recommender.adopt(storage.unpack(header, arrays))
