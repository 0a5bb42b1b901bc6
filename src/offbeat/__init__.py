"""Offbeat: a recommender that puts the whole catalogue to work."""

# Names load on first use, so that `offbeat --help` needs neither Numba nor Polars.
lazy from offbeat.dance.dance import Dance
lazy from offbeat.dance.recurring import recurring
lazy from offbeat.data.catalog import Catalog
lazy from offbeat.data.interactions import Interactions
lazy from offbeat.diversity.boosts import Boosts
lazy from offbeat.diversity.cover import Cover
lazy from offbeat.diversity.reverse_popularity import ReversePopularity
lazy from offbeat.diversity.within_list import DPP, MMR
lazy from offbeat.errors import OffbeatError
lazy from offbeat.evaluation import evaluate
lazy from offbeat.evaluation.timeline import timeline
lazy from offbeat.evaluation.train_test import split
lazy from offbeat.io.items import read_items
lazy from offbeat.io.log import read
lazy from offbeat.models.biased_mf import BiasedMF
lazy from offbeat.models.blend import Blend
lazy from offbeat.models.buy_again import BuyAgain
lazy from offbeat.models.ease import Ease
lazy from offbeat.models.follows import Follows
lazy from offbeat.models.item_knn import ItemKNN
lazy from offbeat.models.learned_context import LearnedContext
lazy from offbeat.models.popular import Popular
lazy from offbeat.models.svd import SVD
lazy from offbeat.models.usage_context import UsageContext
lazy from offbeat.models.user_knn import UserKNN
lazy from offbeat.models.vectors import Vectors
lazy from offbeat.models.weighting import Weighting
lazy from offbeat.parallel import set_threads
lazy from offbeat.query.history import Event
lazy from offbeat.query.outside import rerank
lazy from offbeat.query.rules import Rules
lazy from offbeat.recommender import Recommender, load

__all__ = [
    "DPP",
    "MMR",
    "SVD",
    "BiasedMF",
    "Blend",
    "Boosts",
    "BuyAgain",
    "Catalog",
    "Cover",
    "Dance",
    "Ease",
    "Event",
    "Follows",
    "Interactions",
    "ItemKNN",
    "LearnedContext",
    "OffbeatError",
    "Popular",
    "Recommender",
    "ReversePopularity",
    "Rules",
    "UsageContext",
    "UserKNN",
    "Vectors",
    "Weighting",
    "evaluate",
    "load",
    "read",
    "read_items",
    "recurring",
    "rerank",
    "set_threads",
    "split",
    "timeline",
]
