"""The one learner: a linear term plus a hidden layer of ReLUs, trained by Adam.

Its input is lists × features × candidates, and its output the log odds of a hit for each
candidate. With no hidden units it is logistic regression.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from offbeat.kernels.compile import fused_kernel
from offbeat.kernels.types import Flags, Floats, Longs

#: Adam's step, with hidden units and without. A convex loss bears longer steps.
_RATE, _CONVEX_RATE = 0.025, 0.15
_CANDIDATES_IN_A_STEP = 12_000
#: Added to a feature's spread, so that one that hardly varies is not blown up.
_LEAST_SPREAD = 0.02
#: How much the logistic loss counts beside the softmax loss, which leaves a list's level open.
_LEVEL_WEIGHT = 0.3
#: What a model file calls the three arrays.
_KEYS = ("weights", "bias", "output")


class Network(NamedTuple):
    """Unit 0 is the linear term, and the others are hidden."""

    weights: Floats  #: units × features
    bias: Floats  #: by unit
    output: Floats  #: each unit's weight in the log odds

    def __call__(self, features: Floats, lists: Longs | None = None) -> Floats:
        """The log odds of all lists, or of some. A candidate's do not depend on the others."""
        lists = np.arange(len(features)) if lists is None else lists
        odds = np.empty((len(lists), features.shape[2]), np.float32)
        units = np.empty((1, len(self.bias), features.shape[2]), np.float32)
        forward(*self, features, lists, units, odds)
        return odds

    def to_arrays(self, name: str) -> dict[str, Floats]:
        return {f"{name}.{key}": each for key, each in zip(_KEYS, self, strict=True)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats], name: str) -> Network:
        return cls._make(arrays[f"{name}.{key}"] for key in _KEYS)

    @classmethod
    def mean_of(cls, networks: Sequence[Network]) -> Network:
        """One network whose log odds are the mean of theirs."""
        weights, bias, output = (np.stack(part) for part in zip(*networks, strict=True))
        return cls(
            np.vstack([(weights[:, 0] * output[:, :1]).mean(axis=0), *weights[:, 1:]]),
            np.append((bias[:, 0] * output[:, 0]).mean(), bias[:, 1:]),
            np.append(np.float32(1), output[:, 1:] / len(networks)),
        )


class Examples(NamedTuple):
    features: Floats  #: lists × features × candidates
    hit: Flags  #: lists × candidates
    present: Flags  #: the same; False for a list's padding


def chances(odds: Floats) -> Floats:
    """From log odds."""
    return 1 / (1 + np.exp(-np.maximum(odds, -60)))  # type: ignore[no-any-return]


def train(
    examples: Examples,
    *,
    hidden: int = 0,
    ranking: bool = False,
    decay: float = 0,
    steps: int = 300,
    lists: Flags | None = None,
    prior: Network | None = None,
) -> Network:
    """Minimise the logistic loss or, for `ranking`, a softmax loss over each list's candidates.

    `decay` is the penalty on the squared weights of standardised features or, given a `prior`
    network to start from, on how far they move. Only the flagged `lists` are used; there must be
    a hit among them. BLAS should be held to one thread, so that the result is the same on any
    machine's number of cores.
    """
    features, hit, present = examples
    random, width = np.random.default_rng(0), features.shape[1]
    used = np.arange(len(hit)) if lists is None else np.flatnonzero(lists)
    hits = hit[used].sum(axis=1, dtype=np.float32)
    rate = (hits.sum() + 1) / (present[used].sum() + 2)
    if ranking:
        used, hits = used[hits > 0], hits[hits > 0]
    size = min(len(used), max(1, _CANDIDATES_IN_A_STEP // hit.shape[1]))
    some = used[:: 1 + len(used) // (8 * size)]
    values = features[some].transpose(1, 0, 2)[:, present[some]]
    centre, spread = values.mean(axis=1), values.std(axis=1) + np.float32(_LEAST_SPREAD)

    # One row for each unit: its weights on standardised features, its bias, its output weight.
    learned = random.standard_normal((1 + hidden, width + 2), np.float32) / np.float32(width**0.5)
    learned[0], learned[:, -2] = 0, 0
    learned[0, -2:] = np.log(rate / (1 - rate)), 1
    usual = np.zeros_like(learned)
    if prior:
        usual = np.column_stack(
            [prior.weights * spread, prior.bias + prior.weights @ centre, prior.output]
        )
        learned = usual.copy()
    penalised = np.full_like(learned, decay)
    penalised[:, -2] = penalised[0, -1] = 0

    def network() -> Network:
        weights = learned[:, :-2] / spread
        return Network(weights, learned[:, -2] - weights @ centre, learned[:, -1].copy())

    longest = _RATE if hidden else _CONVEX_RATE
    mean, square = np.zeros((2, *learned.shape), np.float32)
    units = np.empty((size, 1 + hidden, hit.shape[1]), np.float32)
    odds = np.empty((size, hit.shape[1]), np.float32)
    order = np.concatenate([random.permutation(used) for _ in range(1 + steps * size // len(used))])
    for step, batch in enumerate(order[: steps * size].reshape(steps, size), 1):
        inputs, wanted, counted = features[batch], hit[batch], present[batch]
        forward(*network(), features, batch, units, odds)
        error = (chances(odds) - wanted) * counted
        if ranking:
            error *= _LEVEL_WEIGHT / hits.mean()
            error += _softmax_error(odds, wanted, counted) / np.sqrt(hits).mean()
        error /= size if ranking else counted.sum() * 4 * rate * (1 - rate)
        gradient = _gradient(inputs, units, error, learned[:, -1])
        gradient[:, :-2] = (gradient[:, :-2] - gradient[:, -2:-1] * centre) / spread
        gradient += penalised * (learned - usual)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        length = longest * min(1, 2 * (1 - step / steps)) / (1 - 0.9**step)
        learned -= length * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return network()


def _softmax_error(odds: Floats, hit: Flags, present: Flags) -> Floats:
    """The gradient by the log odds. A list counts by the square root of its number of hits."""
    share = np.exp(
        odds - odds.max(axis=1, keepdims=True, where=present, initial=-1e30),
        where=present,
        out=0 * odds,
    )
    hits = hit.sum(axis=1, keepdims=True, dtype=np.float32)
    share /= share.sum(axis=1, keepdims=True)
    error: Floats = (share - hit.astype(np.float32) / hits) * np.sqrt(hits)
    return error


def _gradient(inputs: Floats, units: Floats, error: Floats, output: Floats) -> Floats:
    """By each unit's weights on the raw features, its bias and its output weight."""
    by_unit = (units > 0) * error[:, None]
    by_unit[:, 0] = error
    gradient = np.empty((len(output), inputs.shape[1] + 2), np.float32)
    gradient[:, :-2] = (by_unit @ inputs.transpose(0, 2, 1)).sum(axis=0)
    gradient[:, -2] = by_unit.sum(axis=0).sum(axis=1)
    gradient[:, :-1] *= output[:, None]
    gradient[:, -1] = (units @ error[..., None]).sum(axis=0)[:, 0]
    gradient[0, -1] = 0
    return gradient


@fused_kernel
def forward(
    weights: Floats,
    bias: Floats,
    output: Floats,
    features: Floats,
    lists: Longs,
    units: Floats,
    odds: Floats,
) -> None:
    """Fill `odds`, and `units` (lists × units × candidates). If that has one list, it is reused."""
    width, size = features.shape[1:]
    for row in range(len(lists)):
        inputs, total = features[lists[row]], odds[row]
        for at in range(size):
            total[at] = 0
        for unit in range(len(bias)):
            value, weight = units[min(row, len(units) - 1), unit], weights[unit]
            for at in range(size):
                value[at] = bias[unit]
            # Four features in a pass, since a pass is bound by loading and storing `value`.
            for first in range(0, width - 3, 4):
                a, b, c, d = weight[first], weight[first + 1], weight[first + 2], weight[first + 3]
                for at in range(size):
                    added = value[at] + a * inputs[first, at] + b * inputs[first + 1, at]
                    value[at] = added + c * inputs[first + 2, at] + d * inputs[first + 3, at]
            for feature in range(width - width % 4, width):
                for at in range(size):
                    value[at] += weight[feature] * inputs[feature, at]
            floor, gain = np.float32(0 if unit else -np.inf), output[unit]
            for at in range(size):
                value[at] = value[at] if value[at] > floor else floor
                total[at] += gain * value[at]
