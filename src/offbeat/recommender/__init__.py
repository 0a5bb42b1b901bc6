"""The public recommender: fit it and save it. The files beside this one have its questions."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

from offbeat.data.catalog import Catalog
from offbeat.data.joins import with_catalog
from offbeat.errors import SettingsError
from offbeat.io.atomic import StrPath
from offbeat.models.base import Model
from offbeat.models.blend import Blend
from offbeat.models.goal import Goal
from offbeat.models.learned_context import LearnedContext
from offbeat.models.training import Training
from offbeat.models.weighting import Weighting
from offbeat.parallel import before_polars
from offbeat.query.pipeline import Pipeline
from offbeat.recommender.contexts import ContextQueries
from offbeat.recommender.predictions import Predictions
from offbeat.recommender.products import ProductQueries
from offbeat.recommender.user_lists import UserLists
from offbeat.stored import model_file
lazy from offbeat.fit.steps import fit
lazy from offbeat.io.items import read_fresh_items
lazy from offbeat.io.log import read_with_items
lazy from offbeat.stored.fresh_items import with_fresh_items


class Recommender(UserLists, ProductQueries, Predictions, ContextQueries):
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

    def _adopt(self, pipeline: Pipeline, metadata: dict[str, Any]) -> Self:
        self._pipeline, self._detector, self.metadata = pipeline, None, metadata
        self._grouper = None
        return self

    def _with(self, **changes: Any) -> Self:
        """A copy in which some fields of `fitted` are changed."""
        return copy(self)._adopt(Pipeline(replace(self.fitted, **changes)), self.metadata)

    def _with_catalog(self, catalog: Catalog) -> Self:
        """A quick copy with other values for the same items."""
        return copy(self)._adopt(self._ready().with_catalog(catalog), self.metadata)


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
