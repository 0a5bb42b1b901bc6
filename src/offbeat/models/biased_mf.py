"""Biased matrix factorisation, the paper's BMF."""

from typing import ClassVar

from offbeat.models.factor_model import FactorModel


class BiasedMF(FactorModel, frozen=True, kw_only=True):
    """A rating is the mean, a bias each of user and item, and the product of their vectors.

    Args:
        factors: The length of a user's and of an item's vector, any biases included.
        rounds: Of alternating least squares.
        regularization: The penalty on a vector for each of its ratings, on a scale of 1 to 5.
        rank_by: Lists come from a second factorisation, of `usage`, or from the `prediction` of
            ratings. Ratings alone do not say which items a user would ever come across.
        confidence: How much more a liked item weighs than an unused one in that second
            factorisation; by default, more on a sparser log.
        usage_regularization: Its penalty on a vector; by default, more on a denser log.
        fit_ratings: False skips the factorisation of ratings, which lists by usage do not need.
        seed: Of the vectors' random start.
        scale: The lowest and the highest rating; by default, the log's.

    Example:
        >>> model = offbeat.BiasedMF(factors=16, rounds=3)
        >>> len(offbeat.Recommender(model, accuracy_budget=None).fit("demo/plays.csv").recommend(1))
        10
    """

    name: ClassVar[str] = "biased-mf"
    biased: ClassVar[bool] = True
