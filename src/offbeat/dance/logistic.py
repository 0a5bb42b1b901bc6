"""The detector's logistic regression, on features that may be missing."""

from typing import NamedTuple

import numpy as np

from offbeat.kernels.types import Doubles, Flags, Floats
from offbeat.network import Examples, train

#: The penalty on the weights, in events.
_RIDGE = 30.0
#: The learner takes lists, so the events are dealt into lists of this many.
_LIST = 64


class Logistic(NamedTuple):
    #: Each feature's weight, then what its absence adds to the log odds.
    model: Doubles
    intercept: float
    #: The negative log-likelihood.
    loss: float

    @classmethod
    def fit(cls, features: Floats, labels: Flags) -> Logistic:
        """`labels` hold both values."""
        absent, events = np.isnan(features), len(labels)
        filling = features.sum(axis=0, where=~absent) / np.maximum((~absent).sum(axis=0), 1)
        columns = [*np.where(absent, filling.astype(np.float32), features).T, *absent.T]
        varying = [at for at, column in enumerate(columns) if column.min() < column.max()]
        lists = -(-events // _LIST)
        table = np.zeros((len(varying) + 2, _LIST * lists), np.float32)
        table[:, :events] = [*(columns[at] for at in varying), labels, np.ones(events)]
        dealt = table.reshape(-1, _LIST, lists).transpose(2, 0, 1)
        examples = Examples(np.ascontiguousarray(dealt[:, :-2]), dealt[:, -2] > 0, dealt[:, -1] > 0)
        network = train(examples, decay=_RIDGE / (4 * events * labels.var()))
        odds = network(examples.features)
        loss = (np.logaddexp(0, odds) - examples.hit * odds).sum(
            where=examples.present, dtype=np.float64
        )
        model = np.zeros((2, features.shape[1]))
        model.flat[varying] = network.weights[0]
        model[1] += model[0] * filling
        return cls(model, float(network.bias[0]), float(loss))

    def contributions(self, features: Floats) -> Doubles:
        """What each feature adds to each row's log odds."""
        parts: Doubles = np.where(np.isnan(features), self.model[1], self.model[0] * features)
        return parts
