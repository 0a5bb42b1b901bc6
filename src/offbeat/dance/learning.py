"""Fitting a detector: which kind it is, what it learns from, and its threshold."""

import logging
from dataclasses import replace

import numpy as np

from offbeat.dance.boundaries import Rule
from offbeat.dance.classifier import learn, pauses_tell, untrained
from offbeat.dance.detector import Detector
from offbeat.dance.sequences import Sequences
from offbeat.dance.settings import LONGEST_LEARNED_HISTORY, PAPER_HISTORY, DanceSettings
from offbeat.dance.thresholds import threshold_for_f1, threshold_for_share, usual_step
from offbeat.dance.usage import UsageFeatures
from offbeat.data.catalog import Catalog
from offbeat.errors import InputError, SettingsError
from offbeat.kernels.types import Flags
from offbeat.similarity import USAGE, Similarity

_LEARNED_HISTORY = 5
#: Fitting looks at no more events than this, nor the network at more numbers.
_EVENTS, _CELLS = 300_000, 24_000_000
#: It takes this many session starts, and as many other events, to learn from.
_FEWEST_STARTS = 50
#: A run of this many items before an event is seldom repeated by chance.
_SHORTEST_KEY = 8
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
    settings: DanceSettings,
    log: Sequences,
    starts: Flags | None,
    skipped: Flags | None,
    catalog: Catalog,
) -> Detector:
    """`starts` are the session starts of `log`, if it has any; `catalog` has every item of it."""
    log, entries = log.sample(_EVENTS)
    starts = None if starts is None else starts[entries]
    heard = log, starts
    if starts is not None and skipped is not None:
        heard = log.without(skipped[entries], starts)
    if _can_learn(settings, *heard) and heard[1] is not None:
        return _fit_learned(settings, heard[0], heard[1], catalog)
    rule = Rule(settings.history_size or PAPER_HISTORY, 1, 1.0)
    detector = _with_usage(settings, rule, log, starts, catalog)[0]
    if settings.threshold is not None:
        return _with_threshold(detector, settings.threshold)
    track = detector.follow(log.offsets, log.item)
    if settings.share is None:
        return _with_threshold(detector, usual_step(track, log))
    return _with_threshold(detector, threshold_for_share(rule, track, log, settings.share))


def _fit_learned(
    settings: DanceSettings, log: Sequences, starts: Flags, catalog: Catalog
) -> Detector:
    history, delay = settings.history_size or _LEARNED_HISTORY, settings.look_ahead
    # A context has three items or more; or two, where a third of the sessions are that short.
    lengths = np.diff(np.flatnonzero(starts), append=len(starts))
    shortest = 2 if np.mean(lengths <= 2) > 1 / 3 else 3
    rule = Rule(history, delay, 1.0, int(delay > 1), shortest, ignores_skips=True)
    detector = untrained(*_with_usage(settings, rule, log, starts, catalog))
    if spliced := not pauses_tell(detector, log, starts):
        _log.info("Learning from spliced histories, as the items change no more at a pause.")
        (log, starts), rule = log.spliced(), rule._replace(shortest=3)
        detector = untrained(*_with_usage(settings, rule, log, starts, catalog))
    log, entries = log.sample(_CELLS // detector.width)
    starts = starts[entries]
    if len(np.unique(starts[log.positions() > 0])) < 2:
        raise NothingToLearnError("session ends are too rare")
    detector = replace(learn(detector, log, starts, settings, catalog), spliced=spliced)
    if settings.threshold is not None:
        return _with_threshold(detector, settings.threshold)
    track = detector.follow(log.offsets, log.item)
    if settings.share is None:
        return _with_threshold(detector, threshold_for_f1(rule, track, log, starts))
    return _with_threshold(detector, threshold_for_share(rule, track, log, settings.share))


def _with_usage(
    settings: DanceSettings, rule: Rule, log: Sequences, starts: Flags | None, catalog: Catalog
) -> tuple[Detector, UsageFeatures]:
    """A detector that compares items by their attributes, and by usage if that is wanted."""
    similarity, usage = Similarity.of(catalog, weights=settings.weights), UsageFeatures.none()
    learned = rule.shortest > 1
    wanted = _wants_usage(settings, by_default=learned or not similarity.names)
    if (learned or wanted) and rule.history > LONGEST_LEARNED_HISTORY:
        raise SettingsError(
            f"history_size can be at most {LONGEST_LEARNED_HISTORY} with the learned detector or "
            "usage similarity; the paper's rule on attributes takes any"
        )
    if wanted:
        lags = max(rule.history + rule.sight, _SHORTEST_KEY)
        usage = UsageFeatures.learn(log, starts, similarity.packed.labels[:-1], lags)
        similarity = Similarity.of(catalog, usage.vectors, settings.weights)
    if not similarity.names:
        raise InputError("there is nothing to compare items by: give attributes, or allow usage")
    return Detector(similarity, rule, usage.out_of_fold, usage.vectors), usage


def _with_threshold(detector: Detector, threshold: float) -> Detector:
    rule = detector.rule._replace(threshold=max(float(threshold), _LEAST_RISE))
    return replace(detector, rule=rule)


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
