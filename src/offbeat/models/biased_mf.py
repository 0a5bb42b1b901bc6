"""Biased matrix factorisation, the paper's BMF."""

from typing import ClassVar

from offbeat.models.factor_model import FactorModel


class BiasedMF(FactorModel, frozen=True, kw_only=True):
    """A rating is the mean, a bias each of user and item, and the product of their vectors."""

    name: ClassVar[str] = "biased-mf"
    biased: ClassVar[bool] = True
