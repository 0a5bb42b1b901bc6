"""The regularised factorisation that the paper calls SVD."""

from typing import ClassVar

from offbeat.models.factor_model import FactorModel


class SVD(FactorModel, frozen=True, kw_only=True):
    """A rating is the mean plus the product of two vectors, fitted to the known ratings alone."""

    name: ClassVar[str] = "svd"
    biased: ClassVar[bool] = False
