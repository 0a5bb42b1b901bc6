"""The variant that shows best-sellers."""

from copy import copy
from dataclasses import replace

from offbeat.models.popular import Popular
from offbeat.query.pipeline import Pipeline
from offbeat.recommender import Recommender


def best_sellers(recommender: Recommender) -> Recommender:
    """The same users, items and filters, with the model's fallback as the only score."""
    model, fitted = Popular(), recommender.fitted
    scorer = model.restore({"audience": fitted.fallback})
    plain = replace(fitted, model=model, scorer=scorer, boosts=None, tuning=None)
    pipeline = Pipeline(plain, recommender._ready().profiles())
    return copy(recommender)._adopt(pipeline, recommender.metadata)
