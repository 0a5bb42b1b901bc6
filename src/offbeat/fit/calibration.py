"""Chances of a hit for a model whose scores are not chances, so that boosts can be solved."""

from typing import NamedTuple

import numpy as np

from offbeat.kernels.types import Flags, Floats
from offbeat.network import Examples, Network, chances, train


class Calibration(NamedTuple):
    """A logistic regression on a log score's distance from its list's usual one, and on that.

    The two slopes differ widely: a long history raises all of its scores, and hardly its chances.
    """

    network: Network
    n: int

    @classmethod
    def of(cls, log_score: Floats, hit: Flags, n: int) -> Calibration | None:
        """From lists × candidates, best first. None if a higher score makes a hit no likelier."""
        if not (hit & (scored := np.isfinite(log_score))).any():
            return None
        features = _features(log_score, n)
        # The learner takes features of about unit size, and a model's scores can have any.
        unit = features[:, 0].std(where=scored) + np.float32(1e-12)
        network = train(Examples(features / unit, hit & scored, scored))
        if network.weights[0, 0] < 0.01:
            return None
        return cls(network._replace(weights=network.weights / unit), n)

    @property
    def slope(self) -> float:
        return float(self.network.weights[0, 0])

    def chances(self, log_score: Floats) -> Floats:
        return chances(self.network(_features(log_score, self.n))) * np.isfinite(log_score)


def _features(log_score: Floats, n: int) -> Floats:
    scored = np.isfinite(log_score)
    usual = log_score[:, :n].sum(axis=1, where=scored[:, :n], keepdims=True)
    usual /= np.maximum(scored[:, :n].sum(axis=1, keepdims=True), 1)
    distance = np.where(scored, log_score - usual, 0)
    return np.stack([distance, np.broadcast_to(usual, distance.shape)], axis=1)
