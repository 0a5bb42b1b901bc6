"""The scorers. To add one, write its file and give it a line in `MODELS`."""

from offbeat.errors import SettingsError
from offbeat.models.base import Model
from offbeat.models.biased_mf import BiasedMF
from offbeat.models.blend import Blend
from offbeat.models.buy_again import BuyAgain
from offbeat.models.ease import Ease
from offbeat.models.follows import Follows
from offbeat.models.item_knn import ItemKNN
from offbeat.models.learned_context import LearnedContext
from offbeat.models.popular import Popular
from offbeat.models.svd import SVD
from offbeat.models.usage_context import UsageContext
from offbeat.models.user_knn import UserKNN
from offbeat.models.vectors import Vectors

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        Blend,
        LearnedContext,
        UsageContext,
        Popular,
        ItemKNN,
        UserKNN,
        BiasedMF,
        SVD,
        Ease,
        Follows,
        BuyAgain,
        Vectors,
    )
}


def model_named(name: str) -> type[Model]:
    if name not in MODELS:
        raise SettingsError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]
