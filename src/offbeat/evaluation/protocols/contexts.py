"""The `contexts` protocol: how well changes of context find the ends of sessions.

It gives Table 2 of L'Huillier, Castagnos and Boyer (2014), and what is needed to judge it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.dance import Dance, DanceSettings
from offbeat.dance.coding import blank_catalog
from offbeat.dance.learning import NothingToLearnError
from offbeat.dance.sequences import Sequences
from offbeat.data.catalog import INCOMPARABLE, Catalog
from offbeat.data.interactions import GUEST, MINUTE, Interactions
from offbeat.data.joins import with_catalog
from offbeat.errors import InputError
from offbeat.evaluation.result import Evaluation
from offbeat.evaluation.train_test import Splitting
from offbeat.kernels.types import Flags
from offbeat.metrics.detection import (
    Matches,
    average_precision,
    average_precision_gap,
    moved_to_best,
)
from offbeat.parallel import progress
from offbeat.similarity import Similarity
lazy from offbeat.report.detectors import detectors_page
lazy from offbeat.report.page import Page

#: Each test event's score and flag.
Predictions = tuple[NDArray[Any], Flags]
#: Takes the training events, the test events (in order, without times or sessions) and the items.
Contender = Callable[[Interactions, Interactions, Catalog], Predictions]

RANDOM = "random"
#: Users with this many events are tested on their own latest ones; else whole users are held out.
_LONG_HISTORY = 200
#: With fewer starts of sessions to find, any detector can lead by luck.
_FEWEST_STARTS = 30


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectorComparison(Evaluation):
    """`metrics` has a row per detector. A name that ends in `_near` allows one position's error."""

    def brief(self) -> pl.DataFrame:
        return self.metrics.select(
            "detector", "average_precision", "precision", "ends_found", "f1", "flagged"
        )

    def page(self) -> Page:
        return detectors_page(self)


class _Truth(NamedTuple):
    """For each test event but a sequence's first."""

    sequence: NDArray[Any]
    start: Flags
    skipped: Flags


def evaluate_contexts(
    events: Interactions,
    items: Catalog | None,
    *,
    detectors: Mapping[str, Dance | Contender] | None = None,
    test_share: float = 0.2,
    folds: int | None = None,
    seed: int = 0,
    gap_minutes: float = 15,
) -> Evaluation:
    """`detectors` join the usual ones. `folds` holds out whole users, however long their logs."""
    splitting = Splitting(test_share=test_share, folds=folds, seed=seed)
    gap = DanceSettings(gap_minutes=gap_minutes).gap_minutes
    events, catalog = with_catalog(events, items or events.catalog)
    catalog = catalog or blank_catalog(events.items)
    events, starts = _in_order(events, round(gap * MINUTE))
    lineup = [*_usual(catalog), *map(_given, (detectors or {}).items())]
    contenders = {name: contender for name, _, contender in lineup}
    described = {name: words for name, words, _ in lineup} | {RANDOM: "Flags placed at random."}
    tests, how = _tests(events, splitting)
    predictions: dict[str, list[Predictions]] = defaultdict(list)
    truths, refusals = [], {}
    with progress("Detectors", len(tests) * len(contenders)) as advance:
        for test in tests:
            # Test events hide their skips, so a detector must not learn to count on knowing them.
            training, unseen = replace(events.take(~test), skipped=None), events.take(test)
            scored = np.diff(unseen.user, prepend=GUEST) == 0
            skipped = np.zeros_like(scored) if unseen.skipped is None else unseen.skipped
            truths.append((unseen.user[scored], starts[test][scored], skipped[scored]))
            blind = Interactions(unseen.users, unseen.items, unseen.user, unseen.item)
            for name, contender in contenders.items():
                try:
                    score, flag = contender(training, blind, catalog)
                    predictions[name].append((score[scored], flag[scored]))
                except NothingToLearnError as error:
                    refusals[name] = f"Left out {name}: {error.cause}."
                advance()
    truth = _Truth(*map(np.concatenate, zip(*truths, strict=True)))
    if not truth.start.any():
        raise InputError("no session ends between a user's test events, so there is none to find")
    pooled: dict[str, Any] = {
        name: tuple(map(np.concatenate, zip(*parts, strict=True)))
        for name, parts in predictions.items()
        if name not in refusals
    }
    chance = np.random.default_rng(splitting.seed).permutation(len(truth.start))
    pooled[RANDOM] = chance, chance < next(iter(pooled.values()))[1].sum()
    metrics = pl.DataFrame([{"detector": name} | _measure(truth, *v) for name, v in pooled.items()])
    return DetectorComparison(
        protocol="contexts",
        summary=_summary(metrics, truth.start, pooled),
        descriptions={name: described[name] for name in pooled},
        metrics=metrics if truth.skipped.any() else metrics.drop("skips_found"),
        method=(
            how,
            f"{truth.start.sum():,} of the {len(truth.start):,} scored events follow a session end"
            + (f", and {truth.skipped.sum():,} were skipped" if truth.skipped.any() else "")
            + ". A user's first test event is not scored.",
            "No detector sees the times or the sessions of the test events. Random flags are as "
            "many as the first detector's.",
            *refusals.values(),
        ),
    )


def _in_order(events: Interactions, gap: int) -> tuple[Interactions, Flags]:
    """Users' events, oldest first and with numbered sessions, and which of them start one."""
    events = events.take(events.user != GUEST)
    if not len(events):
        raise InputError("the contexts protocol needs users, to put their sessions in a row")
    log = Sequences.of(events)
    starts = log.session_starts(events, gap)
    if starts is None:
        raise InputError("the contexts protocol needs times or sessions, and this log has neither")
    return replace(events.take(log.row), session=np.cumsum(starts, dtype=np.int32) - 1), starts


def _tests(events: Interactions, splitting: Splitting) -> tuple[list[Flags], str]:
    log = Sequences.of(events)
    length = np.diff(log.offsets)[events.user]
    users = np.unique(events.user, return_inverse=True)[1]
    folds = splitting.folds or 5
    if not splitting.folds and (np.median(length) >= _LONG_HISTORY or users.max() + 1 < folds):
        latest = log.positions() >= np.maximum(length * (1 - splitting.test_share), 1)
        if not latest.any():
            raise InputError(f"the split leaves no test events, of {len(events):,} in all")
        return [latest], f"The test is the last {splitting.test_share:.0%} of each user's events."
    if users.max() + 1 < folds:
        raise InputError(f"{folds} folds need as many users, and this log has {users.max() + 1}")
    fold = np.random.default_rng(splitting.seed).permutation(users.max() + 1)[users] % folds
    how = f"Users form {folds} folds (seed {splitting.seed}); "
    how += "each is the test once, and all are pooled."
    return [fold == each for each in range(folds)], how


def _usual(catalog: Catalog) -> Iterator[tuple[str, str, Contender]]:
    """Each detector's name, what it does, and itself."""
    kinds = {name: kind for name, kind in catalog.kinds.items() if kind not in INCOMPARABLE}
    others = {name: 0 for name, kind in kinds.items() if kind != "number"}
    learned, paper = {"detector": "learned"}, {"detector": "paper"}
    words = "Learns from the training events' pauses which differences between items mark a change."
    yield "learned", words, partial(_dance, learned)
    if kinds:
        words = "The learned detector on attributes alone, without how items are used together."
        yield "learned, no usage", words, partial(_dance, learned | {"usage": False})
    words = "The DANCE paper's rule: flags a steep peak in how unlike the last few an item is."
    yield "paper", words, partial(_dance, paper)
    words = "The paper's rule, flagging every peak however small."
    yield "paper, every peak", words, partial(_dance, paper | {"threshold": 0})
    if 0 < len(others) < len(kinds):
        words = "The paper's rule on numeric attributes alone, as the paper ran it."
        yield "paper, numbers only", words, partial(_dance, paper | {"weights": others})
    if first := next((name for name, kind in kinds.items() if kind == "category"), None):
        words = f"Flags each item whose {first} is not that of the item before."
        yield f"{first} changed", words, partial(_category_changed, first)


def _given(entry: tuple[str, Dance | Contender]) -> tuple[str, str, Contender]:
    name, detector = entry
    if isinstance(detector, Dance):
        return name, "DANCE, with your settings.", partial(_dance, detector.settings.to_dict())
    return name, "A detector of your own.", detector


def _dance(
    settings: dict[str, Any], training: Interactions, test: Interactions, catalog: Catalog
) -> Predictions:
    track = Dance(**settings).fit(training, catalog).follow(test).track
    return track.score, track.change


def _category_changed(
    name: str, _: Interactions, test: Interactions, catalog: Catalog
) -> Predictions:
    similarity = Similarity.of(replace(catalog, kinds={name: "category"}))
    changed = similarity.pairs(test.item, np.roll(test.item, 1)) == 0
    return changed, changed


def _measure(truth: _Truth, score: NDArray[Any], flag: Flags) -> dict[str, float]:
    exact, near = (Matches.of(flag, truth.start, truth.sequence, slack) for slack in (0, 1))
    near_starts = moved_to_best(truth.start, score, truth.sequence)
    return {
        "average_precision": average_precision(score, truth.start),
        "precision": exact.precision,
        "ends_found": exact.recall,
        "f1": exact.f1,
        "flagged": float(flag.mean()),
        "peaks": exact.flags,
        "skips_found": Matches.of(flag, truth.skipped, truth.sequence).recall,
        "average_precision_near": average_precision(score, near_starts),
        "precision_near": near.precision,
        "ends_found_near": near.recall,
        "f1_near": near.f1,
    }


def _summary(
    metrics: pl.DataFrame, starts: Flags, predictions: Mapping[str, Predictions]
) -> tuple[str, ...]:
    """A lead or a loss is claimed only where its interval leaves out zero."""
    first, *others = metrics.rows(named=True)
    lead, best = first["detector"], max(others, key=lambda row: row["average_precision"])
    ranked = ", ".join(f"{row['average_precision']:.3f} ({row['detector']})" for row in others)
    own = f"{first['average_precision']:.3f}"
    figures = f"The {lead} detector's average precision is {own}. The others reach {ranked}."
    if (count := int(starts.sum())) < _FEWEST_STARTS:
        return (
            f"There is too little data to compare detectors: {count} of the {len(starts):,} scored "
            f"events follow a session end, and it takes {_FEWEST_STARTS}.",
            figures,
        )

    def lead_over(name: str) -> tuple[float, float]:
        return average_precision_gap(predictions[lead][0], predictions[name][0], starts)

    verdict = (
        f"The {lead} detector finds {first['ends_found']:.0%} of session ends by flagging "
        f"{first['flagged']:.0%} of events; {first['precision']:.0%} of its flags are right, "
        f"against {others[-1]['precision']:.0%} for random ones."
    )
    if lead_over(RANDOM)[0] <= 0:
        verdict = (
            f"The {lead} detector is not clearly better than random flags (average precision "
            f"{own} against {others[-1]['average_precision']:.3f})."
        )
    if lead_over(best["detector"])[1] < 0:
        loss = (
            f"“{best['detector']}” beats the {lead} detector (average precision "
            f"{best['average_precision']:.3f} against {own})."
        )
        return loss, verdict, figures
    return verdict, figures
