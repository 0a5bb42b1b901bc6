"""The scorers. To add one, write its file and give it a line in `MODELS`."""

from typing import Any

from offbeat.errors import SettingsError
from offbeat.models.base import Model
from offbeat.models.biased_mf import BiasedMF
from offbeat.models.item_knn import ItemKNN
from offbeat.models.learned_context import LearnedContext
from offbeat.models.popular import Popular
from offbeat.models.svd import SVD
from offbeat.models.usage_context import UsageContext
from offbeat.models.user_knn import UserKNN

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (LearnedContext, UsageContext, Popular, ItemKNN, UserKNN, BiasedMF, SVD)
}


def model_named(name: str) -> type[Model]:
    if name not in MODELS:
        raise SettingsError(f"there is no model {name!r}; choose from {', '.join(MODELS)}")
    return MODELS[name]


def model_to_dict(model: Model) -> dict[str, Any]:
    return {"name": model.name, "settings": model.to_dict()}


def model_from_dict(values: dict[str, Any]) -> Model:
    return model_named(values["name"]).from_dict(values["settings"])
