"""Predicted ratings."""

import numpy as np

from offbeat.data.histories import Profiles
from offbeat.errors import InputError
from offbeat.kernels.types import Codes, Floats
from offbeat.stored.fitted import Fitted

#: What a prediction rests on.
PREDICTION_SOURCES = ("model", "user_mean", "global_mean")


def predict(fitted: Fitted, profiles: Profiles, row: Codes, item: Codes) -> tuple[Floats, Codes]:
    """Ratings, and their `PREDICTION_SOURCES`. A negative row or item is unknown."""
    if fitted.mean_rating is None:
        raise InputError("this model was fitted on a log without ratings, so it predicts none")
    known = (row >= 0) & (item >= 0)
    rating = np.full(len(row), np.nan, np.float32)
    rating[known] = fitted.scorer.predict(profiles, row[known], item[known])
    source = np.zeros(len(row), np.int32)
    if len(missing := np.flatnonzero(np.isnan(rating))):
        means = np.append(profiles.mean_ratings(), np.nan)[row[missing]]
        rating[missing] = np.nan_to_num(means, nan=fitted.mean_rating)
        source[missing] = 1 + np.isnan(means)
    return rating.clip(*fitted.scale), source
