"""Training the learned detector's network, and measuring what contrast comes by chance."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.dance.chances import TRACE
from offbeat.dance.detector import Detector
from offbeat.dance.features import FEATURES
from offbeat.dance.kinds import RUN
from offbeat.dance.learned import Learned, taps
from offbeat.dance.out_of_fold import FOLLOWS
from offbeat.dance.sequences import Sequences
from offbeat.dance.settings import DanceSettings
from offbeat.dance.usage import UsageFeatures
from offbeat.data.catalog import Catalog
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.network import Examples, Network, train
from offbeat.similarity.equations import Packed

_HIDDEN, _STEPS = 16, 150
#: The penalty on the weights, in events.
_RIDGE = 100.0
#: The learner takes lists, so the events are dealt into lists of this many.
_LIST = 256
#: Weights and contrasts are measured on about so many events.
_SAMPLE = 20_000
#: Pauses tell of the items if a sign of change is higher at them by so many standard deviations.
_TELLING = 0.2
#: The two sides differ if shuffled items show such a contrast less often than this.
_BY_CHANCE = 0.2
#: A category is fine if two events share its value by chance less often than this.
_FINE = 0.1


def untrained(detector: Detector, usage: UsageFeatures) -> Detector:
    """A learned detector that can give its features, but no scores yet."""
    packed = detector.similarity.packed
    series, distance = taps(packed, detector.rule.sight)
    zeros = np.zeros(FEATURES * (len(packed.weights) + 1) + len(series), np.float32)
    network = Network(zeros[None], zeros[:1], zeros[:1])
    never = np.zeros(len(packed.weights), np.bool_)
    learned = Learned(
        network, zeros, series, distance, usage.edges, usage.follows, -1.0, never, never
    )
    return replace(detector, learned=learned)


def pauses_tell(detector: Detector, log: Sequences, starts: Flags) -> bool:
    """Whether the items change more where a session starts than elsewhere.

    It may show in any attribute's contrast, or in how much of a surprise the next item is.
    """
    assert detector.learned
    log, entries = log.sample(3 * _SAMPLE)
    later = log.positions() > 1
    starts = starts[entries][later]
    if starts.all() or not starts.any():
        return False
    features, contrast = detector.features(log.offsets, log.item)
    series, distance = detector.learned.series, detector.learned.distance
    surprise = -features[-len(series) :][(series == FOLLOWS) & (distance == 0)]
    signs = np.nan_to_num(np.vstack([contrast, surprise])[:, later])
    gaps = signs[:, starts].mean(axis=1) - signs[:, ~starts].mean(axis=1)
    return bool((gaps > _TELLING * signs.std(axis=1)).any())


def learn(
    detector: Detector, log: Sequences, starts: Flags, settings: DanceSettings, catalog: Catalog
) -> Detector:
    """Train an `untrained` detector. Among the log's later events, some start a session."""
    assert detector.learned
    later = np.flatnonzero(log.positions() > 0)
    examples, filling = _examples(detector.features(log.offsets, log.item)[0], starts, later)
    decay = _RIDGE / (4 * len(later) * starts[later].var())
    # With one BLAS thread, the fit rounds alike on any number of cores.
    with threadpool_limits(1, "blas"):
        network = train(examples, hidden=_HIDDEN, decay=decay, steps=_STEPS)
    similarity = detector.similarity
    influence = _influence(network, examples, filling, len(similarity.names))
    named = dict(zip(similarity.names, influence.tolist(), strict=True)) | settings.weights
    weights = np.array([named[name] for name in similarity.names])

    shuffled = np.random.default_rng(0).choice(log.item, _SAMPLE)
    contrast = detector.features(np.array([0, _SAMPLE]), shuffled)[1]
    known, contrast = ~np.isnan(contrast), np.nan_to_num(contrast)
    least = np.quantile(weights @ contrast / np.maximum(weights @ known, 1e-9), 1 - _BY_CHANCE)
    kinds = np.isin(
        [catalog.kinds.get(name, "") for name in similarity.names], ("category", "terms")
    )
    fine = kinds & (_chance_of_same(similarity.packed, log.item) < _FINE)
    # A threshold or a share that the user chose has the last word.
    kinds &= (settings.threshold, settings.share) == (None, None) and detector.rule.sight >= RUN - 1
    learned = detector.learned._replace(
        network=network,
        filling=filling,
        least_contrast=max(float(least), TRACE),
        kinds=kinds,
        fine_kinds=fine,
    )
    similarity = replace(similarity, packed=similarity.packed._replace(weights=weights))
    return replace(detector, similarity=similarity, learned=learned)


def _chance_of_same(packed: Packed, item: Codes) -> Doubles:
    """For each category, that two events with a value have the same one; else 1."""
    chances = np.ones(len(packed.weights))
    for attribute, labels in enumerate(packed.labels[item].T, packed.numbers.shape[1]):
        counts = np.bincount(labels[labels >= 0])
        chances[attribute] = np.square(counts / max(int(counts.sum()), 1)).sum()
    return chances


def _examples(features: Floats, starts: Flags, used: Longs) -> tuple[Examples, Floats]:
    """The `used` events in random order, with each feature's mean in its gaps; and those means."""
    lists = -(-len(used) // _LIST)
    order = np.resize(np.random.default_rng(0).permutation(used), (lists, _LIST))
    table = np.empty((lists, len(features), _LIST), np.float32)
    filling = np.zeros(len(features), np.float32)
    for row, values in enumerate(features):
        absent = np.isnan(values)
        values[absent] = 0
        values[absent] = filling[row] = values.sum() / max(len(values) - absent.sum(), 1)
        table[:, row] = values[order]
    present = np.arange(order.size).reshape(order.shape) < len(used)
    return Examples(table, starts[order] & present, present), filling


def _influence(network: Network, examples: Examples, filling: Floats, attributes: int) -> Doubles:
    """How far the log odds move without each attribute, scaled to a mean of 1."""
    sample = examples.features[: _SAMPLE // _LIST]
    odds, spread = network(sample), np.full(attributes, 1e-3)
    for attribute in range(attributes):
        rows, without = attribute + (attributes + 1) * np.arange(FEATURES), sample.copy()
        without[:, rows] = filling[rows, None]
        spread[attribute] += (odds - network(without)).std()
    spread /= spread.mean()
    return spread
