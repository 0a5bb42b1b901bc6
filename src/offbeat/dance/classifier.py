"""Training the learned detector's network, and measuring what contrast comes by chance."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.dance.chances import Learned, taps
from offbeat.dance.detector import Detector
from offbeat.dance.features import FEATURES
from offbeat.dance.sequences import Sequences
from offbeat.dance.settings import DanceSettings
from offbeat.dance.usage import UsageFeatures
from offbeat.data.catalog import Catalog
from offbeat.kernels.types import Doubles, Flags, Floats, Longs
from offbeat.network import Examples, Network, train

_HIDDEN, _STEPS = 16, 150
#: The penalty on the weights, in events.
_RIDGE = 100.0
#: The learner takes lists, so the events are dealt into lists of this many.
_LIST = 256
#: Weights and contrasts are measured on about so many events.
_SAMPLE = 20_000
#: Pauses tell of the items if the contrast at one is higher than elsewhere by this many standard
#: deviations.
_TELLING = 0.1
#: A contrast is plain in this range, where shuffled items reach it less often than `_FLUKE`.
_PLAIN, _FLUKE = (0.45, 0.9), 0.001
#: The two sides differ at all if shuffled items differ as much less often than this.
_BY_CHANCE = 0.2
_LEAST = 0.02


def untrained(detector: Detector, usage: UsageFeatures) -> Detector:
    """A learned detector that can give its features, but no scores yet."""
    packed = detector.similarity.packed
    series, distance = taps(packed, detector.rule.sight)
    zeros = np.zeros(FEATURES * (len(packed.weights) + 1) + len(series), np.float32)
    network = Network(zeros[None], zeros[:1], zeros[:1])
    never = np.full(len(packed.weights), np.inf, np.float32)
    learned = Learned(network, zeros, series, distance, usage.edges, usage.follows, -1.0, never)
    return replace(detector, learned=learned)


def pauses_tell(detector: Detector, log: Sequences, starts: Flags) -> bool:
    """Whether, in some attribute, the items change more where a session starts than elsewhere."""
    log, entries = log.sample(3 * _SAMPLE)
    later = log.positions() > 1
    contrast, starts = (
        detector.features(log.offsets, log.item)[1][0][:, later],
        starts[entries][later],
    )
    if starts.all() or not starts.any():
        return False
    contrast = np.nan_to_num(contrast)
    gaps = contrast[:, starts].mean(axis=1) - contrast[:, ~starts].mean(axis=1)

    return bool((gaps > _TELLING * contrast.std(axis=1)).any())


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
    contrast, sharp = detector.features(np.array([0, _SAMPLE]), shuffled)[1]
    known, contrast = ~np.isnan(contrast), np.nan_to_num(contrast)
    least = np.quantile(weights @ contrast / np.maximum(weights @ known, 1e-9), 1 - _BY_CHANCE)
    plain = np.quantile(np.nan_to_num(sharp), 1 - _FLUKE, axis=1).clip(*_PLAIN).astype(np.float32)
    # A flag has too few values to be a kind, and a chosen threshold or share has the last word.
    plain[[catalog.kinds.get(name) == "boolean" for name in similarity.names]] = np.inf
    if detector.rule.sight < 2 or (settings.threshold, settings.share) != (None, None):
        plain[:] = np.inf
    learned = detector.learned._replace(
        network=network,
        filling=filling,
        least_contrast=max(float(least), _LEAST),
        plain_contrast=plain,
    )
    similarity = replace(similarity, packed=similarity.packed._replace(weights=weights))
    return replace(detector, similarity=similarity, learned=learned)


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
    return spread / spread.mean()
