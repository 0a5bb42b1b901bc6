"""Offbeat: a recommender that puts the whole catalogue to work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from offbeat.dance.dance import Dance as Dance
    from offbeat.data.catalog import Catalog as Catalog
    from offbeat.data.interactions import Interactions as Interactions
    from offbeat.diversity.boosts import Boosts as Boosts
    from offbeat.diversity.cover import Cover as Cover
    from offbeat.diversity.reverse_popularity import ReversePopularity as ReversePopularity
    from offbeat.diversity.within_list import DPP as DPP
    from offbeat.diversity.within_list import MMR as MMR
    from offbeat.errors import OffbeatError as OffbeatError
    from offbeat.evaluation import evaluate as evaluate
    from offbeat.evaluation.timeline import timeline as timeline
    from offbeat.evaluation.train_test import split as split
    from offbeat.io.items import read_items as read_items
    from offbeat.io.log import read as read
    from offbeat.models.biased_mf import BiasedMF as BiasedMF
    from offbeat.models.blend import Blend as Blend
    from offbeat.models.buy_again import BuyAgain as BuyAgain
    from offbeat.models.ease import Ease as Ease
    from offbeat.models.follows import Follows as Follows
    from offbeat.models.item_knn import ItemKNN as ItemKNN
    from offbeat.models.learned_context import LearnedContext as LearnedContext
    from offbeat.models.popular import Popular as Popular
    from offbeat.models.svd import SVD as SVD
    from offbeat.models.usage_context import UsageContext as UsageContext
    from offbeat.models.user_knn import UserKNN as UserKNN
    from offbeat.models.vectors import Vectors as Vectors
    from offbeat.models.weighting import Weighting as Weighting
    from offbeat.parallel import set_threads as set_threads
    from offbeat.query.history import Event as Event
    from offbeat.query.outside import rerank as rerank
    from offbeat.recommender import Recommender as Recommender
    from offbeat.recommender import load as load

# Names load on first use, so that `offbeat --help` needs neither Numba nor Polars.
_HOMES = {
    "Catalog": "data.catalog",
    "Dance": "dance.dance",
    "Cover": "diversity.cover",
    "DPP": "diversity.within_list",
    "MMR": "diversity.within_list",
    "ReversePopularity": "diversity.reverse_popularity",
    "Interactions": "data.interactions",
    "OffbeatError": "errors",
    "ItemKNN": "models.item_knn",
    "UserKNN": "models.user_knn",
    "BiasedMF": "models.biased_mf",
    "Ease": "models.ease",
    "Follows": "models.follows",
    "BuyAgain": "models.buy_again",
    "Vectors": "models.vectors",
    "SVD": "models.svd",
    "Boosts": "diversity.boosts",
    "rerank": "query.outside",
    "LearnedContext": "models.learned_context",
    "Blend": "models.blend",
    "Popular": "models.popular",
    "UsageContext": "models.usage_context",
    "set_threads": "parallel",
    "Event": "query.history",
    "Recommender": "recommender",
    "Weighting": "models.weighting",
    "load": "recommender",
    "evaluate": "evaluation",
    "split": "evaluation.train_test",
    "timeline": "evaluation.timeline",
    "read": "io.log",
    "read_items": "io.items",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'offbeat' has no attribute {name!r}")
    return getattr(import_module(f"offbeat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
