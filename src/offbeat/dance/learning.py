"""Fitting a detector: its attributes, history size, weights and threshold."""

import logging
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from offbeat.dance.detector import Detector
from offbeat.dance.features import FEATURES
from offbeat.dance.logistic import Logistic
from offbeat.dance.scan import Rule, Track
from offbeat.dance.sequences import Sequences
from offbeat.dance.settings import LONGEST_LEARNED_HISTORY, PAPER_HISTORY, DanceSettings
from offbeat.dance.usage import UsageFeatures
from offbeat.data.catalog import Catalog
from offbeat.errors import InputError, SettingsError
from offbeat.kernels.types import Flags, Floats
from offbeat.parallel import run_all
from offbeat.similarity import USAGE, Similarity

_HISTORY_SIZES = (2, 3, 5, 8)
#: Fitting looks at no more events than this, nor the regression at more numbers.
_EVENTS, _CELLS = 300_000, 12_000_000
#: It takes this many session starts, and as many other events, to learn from.
_FEWEST_STARTS = 50
#: A run of this many items before an event is seldom repeated by chance.
_SHORTEST_KEY = 8
_FLAGS_PER_START = 3
#: Rises below this are rounding.
_LEAST_RISE = 1e-6

_log = logging.getLogger("offbeat")


class NothingToLearnError(InputError):
    """The log does not have the session ends that the learned detector needs."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"cannot learn a detector: {self.cause}; train on another log, or use 'paper'"


def fit_detector(
    settings: DanceSettings, log: Sequences, starts: Flags | None, catalog: Catalog
) -> tuple[Detector, UsageFeatures]:
    """`starts` are the session starts of `log`, if it has any; `catalog` has every item of it."""
    log, entries = log.sample(_EVENTS)
    starts = None if starts is None else starts[entries]
    learned = _can_learn(settings, log, starts)
    sizes = _HISTORY_SIZES if learned else (PAPER_HISTORY,)
    sizes = (settings.history_size,) if settings.history_size else sizes
    delay = settings.look_ahead if learned else 1

    similarity, usage = Similarity.of(catalog, weights=settings.weights), UsageFeatures.none()
    wanted = _wants_usage(settings, by_default=learned or not similarity.names)
    if (learned or wanted) and max(sizes) > LONGEST_LEARNED_HISTORY:
        raise SettingsError(
            f"history_size can be at most {LONGEST_LEARNED_HISTORY} with the learned detector or "
            "usage similarity; the paper's rule on attributes takes any"
        )
    if wanted:
        usage = UsageFeatures.learn(
            log, starts, len(catalog), max(max(sizes) + delay, _SHORTEST_KEY)
        )
        similarity = Similarity.of(catalog, usage.vectors, settings.weights)
    if not similarity.names:
        raise InputError("there is nothing to compare items by: give attributes, or allow usage")

    model = np.zeros((2, (FEATURES + 1) * (len(similarity.names) + 1) * learned))
    rule = Rule(sizes[0], delay, 1.0, learned, model, 0.0, usage.edges)
    detector = Detector(similarity, rule, usage.out_of_fold)
    if learned and starts is not None:
        detector = _learn(detector, log, starts, sizes, settings.weights)
    threshold = settings.threshold
    if threshold is None:
        track = detector.follow(log.offsets, log.item)
        if settings.share is not None:
            threshold = _threshold_for_share(track.score, settings.share)
        elif learned and starts is not None:
            later = log.positions() > 0
            threshold = _threshold_for_f1(track.score[later], starts[later])
        else:
            threshold = _usual_step(track, log)
    rule = detector.rule._replace(threshold=max(float(threshold), _LEAST_RISE))
    return replace(detector, rule=rule), usage


def _can_learn(settings: DanceSettings, log: Sequences, starts: Flags | None) -> bool:
    if settings.detector == "paper":
        return False
    labels = np.empty(0, np.bool_) if starts is None else starts[log.positions() > 0]
    ends, others = int(labels.sum()), int((~labels).sum())
    if min(ends, others) >= _FEWEST_STARTS:
        return True
    cause = (
        "this log has neither times nor sessions"
        if starts is None
        else f"it takes {_FEWEST_STARTS} session ends between a user's events and as many other "
        f"steps, and this log has {ends:,} and {others:,}"
    )
    if settings.detector == "learned":
        raise NothingToLearnError(cause)
    _log.info("Using the paper's rule, as no detector can be learned: %s.", cause)
    return False


def _wants_usage(settings: DanceSettings, by_default: bool) -> bool:
    if USAGE in settings.weights:
        return settings.weights[USAGE] > 0 and settings.usage is not False
    return by_default if settings.usage is None else settings.usage


def _learn(
    detector: Detector,
    log: Sequences,
    starts: Flags,
    sizes: tuple[int, ...],
    given: dict[str, float],
) -> Detector:
    """Fit each history size. All have as many coefficients, so the best fit is the one to keep."""
    sample, entries = log.sample(_CELLS // detector.rule.model.shape[1])
    later = sample.positions() > 0
    labels = starts[entries][later]
    if labels.all() or not labels.any():
        raise NothingToLearnError("session ends are too rare")

    def fit(size: int) -> tuple[Logistic, int, list[float]]:
        sized = replace(detector, rule=detector.rule._replace(history=size))
        features = sized.follow(sample.offsets, sample.item, features=True).features[later]
        fitted = Logistic.fit(features, labels)
        return fitted, size, _influence(fitted, features)

    # With one BLAS thread each, the fits share the pool and round alike on any number of cores.
    with threadpool_limits(1, "blas"):
        fits = run_all(fit, sizes, "Learning the detector")
    fitted, size, influence = min(fits, key=lambda each: each[0].loss)
    rule = detector.rule._replace(history=size, model=fitted.model, intercept=fitted.intercept)
    similarity = detector.similarity
    weights = dict(zip(similarity.names, influence, strict=True)) | given
    packed = similarity.packed._replace(weights=np.array([weights[n] for n in similarity.names]))
    return replace(detector, similarity=replace(similarity, packed=packed), rule=rule)


def _influence(fitted: Logistic, features: Floats) -> list[float]:
    """How far each attribute moves the log odds, scaled to a mean of 1."""
    parts = fitted.contributions(features[:: 1 + len(features) // 20_000])
    by_attribute = parts.reshape(len(parts), FEATURES + 1, -1)[:, :FEATURES, :-1].sum(axis=1)
    spread = by_attribute.std(axis=0) + 1e-3
    return [float(weight) for weight in spread / spread.mean()]


def _usual_step(track: Track, log: Sequences) -> float:
    """The standard deviation of the curve's steps, but no more than half of the highest rise."""
    steps = np.diff(track.diversity, prepend=0)[log.positions() > 1]
    steps = steps[~np.isnan(steps)]
    if not track.score.any() or not len(steps):
        return 0.0
    return min(float(steps.std(dtype=np.float64)), float(track.score.max()) / 2)


def _threshold_for_share(score: Floats, share: float) -> float:
    flagged = round(share * len(score))
    return float(np.sort(score)[-flagged - 1]) if flagged < len(score) else 0.0


def _threshold_for_f1(score: Floats, labels: Flags) -> float:
    """The cut that finds the session starts with the highest F1.

    Where the items say little, flagging nearly all events has the highest, so the flags are capped.
    """
    order = np.argsort(-score, kind="stable")
    ranked = np.append(score[order], 0)
    f1 = 2 * np.cumsum(labels[order]) / (np.arange(1, len(score) + 1) + labels.sum())
    best = np.argmax((f1 * (ranked[:-1] > ranked[1:]))[: 1 + _FLAGS_PER_START * labels.sum()])
    return float(ranked[best] + ranked[best + 1]) / 2
