"""What every method of a `Recommender` starts from: the fit, and its pipeline."""

from collections.abc import Iterable

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Id, Ids
from offbeat.errors import InputError, OffbeatError
from offbeat.query.pipeline import Pipeline
from offbeat.stored.fitted import Fitted
from offbeat.stored.tuning import Tuning


class FittedState:
    _pipeline: Pipeline | None = None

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

    def _ready(self) -> Pipeline:
        if self._pipeline is None:
            raise OffbeatError("this recommender is not fitted; call fit() or offbeat.load() first")
        return self._pipeline


def require_users(fitted: Fitted) -> None:
    if not fitted.knows_users:
        raise InputError(
            "this model was fitted on Spark and holds no user's history; give a history, "
            "or list every user with offbeat.spark.recommend_all"
        )


def user_code(fitted: Fitted, user: Id | None) -> int:
    code = UNKNOWN if user is None else fitted.users.code(user)
    if code == UNKNOWN and not isinstance(user, str) and isinstance(user, Iterable):
        raise InputError("user is one id; for several use recommend_all(users=...)")
    return code
