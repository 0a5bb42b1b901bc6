"""Why each item is in a list."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from offbeat.data.event_types import INTEREST, SKIP
from offbeat.data.histories import Histories, Profiles
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Codes, Doubles, Flags, Floats, Longs
from offbeat.parallel import progress
from offbeat.query.lists import FALLBACK, MODEL, NEW, PROMOTED, REPEAT, Batch, Lists
from offbeat.query.pipeline import Pipeline
from offbeat.query.query import Query
from offbeat.query.results import Contribution, Reason
from offbeat.query.weights import context_starts
from offbeat.stored.fitted import Fitted

_NAMED = 3
# A model that is no sum of parts is asked again without each of this many history items.
_TRIALS = 32
_ENTRIES_AT_ONCE = 20_000
# Each of these is followed by its form with history items.
_LONG_SHOT, _GOES_WITH, _LIKED, _LIKED_TOO, _TRENDING, _TRENDING_TOO = range(-6, 0)
_OF_INTEREST, _SKIPPED, _UNTRIED = -7, -8, -9
_PROMOTED = "Promoted. "
_OPENINGS = {
    MODEL: "Because of ",
    NEW: "New, and like what goes with ",
    REPEAT: "Played or bought before",
    _OF_INTEREST: "Viewed or saved before",
    _SKIPPED: "Started before",
    FALLBACK: "Popular, and nothing in the history points elsewhere",
    _UNTRIED: "New, and not yet tried by anybody",
    _LONG_SHOT: "A long shot",
    _GOES_WITH: "Goes with ",
    _LIKED: "Widely liked",
    _LIKED_TOO: "Widely liked, and goes with ",
    _TRENDING: "Trending",
    _TRENDING_TOO: "Trending, and goes with ",
}


class Explanations(NamedTuple):
    """A line for each entry of some lists."""

    fitted: Fitted
    #: A key of `_OPENINGS`.
    opening: Longs
    #: The history items that add most to the score, then -1s; and what they add.
    named: Codes
    shares: Floats
    #: What the item's recent sales add; NaN for nothing.
    trend: Doubles
    #: The rest of the score; NaN if nothing else adds to it.
    rest: Doubles
    lifted: Flags
    promoted: Flags
    #: The list that the entry is in, and for each list what its user's current context shares.
    row: Longs
    contexts: list[str | None]

    def reasons(self) -> list[Reason]:
        ids, endings, reasons = self.fitted.items.labels, self._endings(), []
        columns = (column.tolist() for column in self[1:-1])
        for opening, named, shares, trend, rest, lifted, promoted, row in zip(
            *columns, strict=True
        ):
            parts = [pair for pair in zip(named, shares, strict=True) if pair[0] >= 0]
            because = [Contribution("history", ids[item], share) for item, share in parts]
            if not math.isnan(trend):
                because.append(Contribution("trending", None, trend))
            if not math.isnan(rest):
                because.append(Contribution(_cause_of_rest(opening), None, rest))
            names = "; ".join(name_of(self.fitted, item) for item, _ in parts)
            text = _PROMOTED * promoted + _OPENINGS[opening] + names + endings[row]
            reasons.append(Reason(text, because, lifted))
        return reasons

    def frame(self) -> pl.DataFrame:
        """`reasons` as the columns reason, because and lifted, with no Python object per entry."""
        ids, opening = self.fitted.items.labels, pl.Series(self.opening)
        named = [pl.Series(column).replace(-1, None) for column in self.named.T]
        names = (_names_of(self.fitted, codes).alias(str(at)) for at, codes in enumerate(named))
        text = pl.concat_str(
            pl.Series(["", _PROMOTED]).gather(self.promoted.astype(np.uint8)),
            opening.replace_strict(_OPENINGS, return_dtype=pl.String),
            pl.concat_str(names, separator="; ", ignore_nulls=True),
            pl.Series(self._endings(), dtype=pl.String).gather(self.row),
        )
        causes = {key: _cause_of_rest(key) for key in _OPENINGS}
        cause = opening.replace_strict(causes, return_dtype=pl.String)
        parts = [
            _part("history", ids.gather(codes), np.where(codes.is_null(), np.nan, shares))
            for codes, shares in zip(named, self.shares.T, strict=True)
        ]
        parts.append(_part("trending", ids.clear(len(cause)), self.trend))
        parts.append(_part(cause, ids.clear(len(cause)), self.rest))
        because = pl.concat_list(parts).list.drop_nulls()
        return pl.select(reason=text, because=because, lifted=pl.Series(self.lifted))

    def _endings(self) -> list[str]:
        return [f" (current context: {context})" if context else "" for context in self.contexts]


def name_of(fitted: Fitted, item: int) -> str:
    """An item's title, or else its id."""
    titles = fitted.catalog.titles if fitted.catalog else None
    return str((titles is not None and titles[item]) or fitted.items.labels[item])


def _names_of(fitted: Fitted, items: pl.Series) -> pl.Series:
    ids = fitted.items.labels.gather(items).cast(pl.String)
    titles = fitted.catalog.titles if fitted.catalog else None
    return ids if titles is None else titles.gather(items).replace("", None).fill_null(ids)


def _cause_of_rest(opening: int) -> str:
    return "repeat" if opening in (REPEAT, _OF_INTEREST, _SKIPPED) else "others"


def _part(cause: str | pl.Series, item: pl.Series, share: Doubles) -> pl.Expr:
    """A `Contribution` for each entry; null where its share is NaN."""
    shares = pl.Series(share, dtype=pl.Float64)
    return pl.when(shares.is_not_nan()).then(
        pl.struct(cause=pl.lit(cause), item=item, share=shares)
    )


def explain(pipeline: Pipeline, batch: Batch, query: Query, lists: Lists) -> Iterator[Explanations]:
    """The entries of `lists`, which answer `query`, a few lists at a time."""
    fitted, unboosted = pipeline.fitted, lists.item
    if fitted.boosts is not None and query.adventure != 0:
        unboosted = pipeline.lists(batch, replace(query, adventure=0)).item
    # A list costs more with signals, and far more without hops: all items are scored many times.
    step = 1 + _ENTRIES_AT_ONCE // lists.item.shape[1] // (
        100 if not fitted.scorer.hops else 10 if pipeline.scoring.two_stage else 1
    )
    starts = range(0, max(len(batch.rows), 1), step)
    with progress("Explaining", len(starts)) as advance:
        for start, stop in ((start, start + step) for start in starts):
            some = batch._replace(rows=batch.rows[start:stop])
            yield _explain(pipeline, some, lists.block(start, stop), unboosted[start:stop])
            advance()


def _explain(pipeline: Pipeline, batch: Batch, lists: Lists, unboosted: Codes) -> Explanations:
    fitted, promoted = pipeline.fitted, lists.source >= PROMOTED
    lists = lists._replace(source=lists.source % PROMOTED)
    shown, profiles = lists.item >= 0, batch.profiles.take(batch.rows)
    named = np.full((*shown.shape, _NAMED), -1, np.int32)
    shares, causes = np.zeros(named.shape, np.float32), np.zeros(shown.shape, np.int64)
    scored = (lists.source == MODEL) | (lists.source == NEW)
    from_history, trend = np.zeros((2, *shown.shape))
    widely_liked = np.ones(shown.shape, np.bool_)
    if (two_stage := pipeline.scoring.two_stage) and len(shown):
        by_entry, trend[:], widely_liked = two_stage.causes(*batch.of_rows(batch.rows), lists.item)
    for row in np.flatnonzero(scored.any(axis=1)).tolist():
        profile, items = profiles.block(row, row + 1), lists.item[row]
        if two_stage:
            parts = by_entry[profiles.offsets[row] : profiles.offsets[row + 1]]
        elif fitted.scorer.hops:
            parts = pipeline.scoring.contributions(profile, items)
        else:
            parts = _by_leaving_out(fitted, profile, items, lists.score[row])
        largest = (-parts).argsort(axis=0, kind="stable")[:_NAMED]
        named[row, :, : len(largest)] = profile.item[largest].T
        shares[row, :, : len(largest)] = parts[largest, np.arange(len(items))].T
        causes[row], from_history[row] = (parts != 0).sum(axis=0), parts.sum(axis=0)
    unnamed = ~((shares > 0) & scored[..., None])
    named[unnamed], shares[unnamed] = -1, 0
    count = _NAMED - unnamed.sum(axis=2)
    trend *= scored
    rest = lists.score - shares.sum(axis=2, dtype=np.float64) - trend
    filler = (lists.source == FALLBACK) & (lists.score == 0)
    rest[filler | ((count > 0) & (count == causes) & (not two_stage))] = np.nan
    by_itself = np.where(widely_liked, _LIKED, _LONG_SHOT)
    opening = np.where(scored & (count == 0), by_itself, lists.source.astype(np.int64))
    if two_stage:  # the text opens with whichever of the three causes gave the most
        lead = np.argmax([from_history, lists.score - from_history - trend, trend], axis=0)
        other = np.where(lead == 1, by_itself, _TRENDING) + (count > 0)
        opening = np.where((lists.source == MODEL) & (lead > 0), other, opening)
    opening[(lists.source == FALLBACK) & (fitted.popularity[lists.item] == 0)] = _UNTRIED
    trend[trend == 0] = np.nan
    apart = np.arange(len(shown))[:, None] * (len(fitted.items) + 1)  # so that lists do not mix
    own = profiles.item + apart[profiles.row_of_each(), 0]
    for role, text in (INTEREST, _OF_INTEREST), (SKIP, _SKIPPED):
        if (so := profiles.role == role).any():
            opening[np.isin(lists.item + apart, own[so])] = text
    lifted = ~np.isin(lists.item + apart, unboosted + apart)
    columns = (column[shown] for column in (opening, named, shares, trend, rest, lifted, promoted))
    contexts = _current_contexts(fitted, batch.histories, batch.rows)
    return Explanations._make((fitted, *columns, np.nonzero(shown)[0], contexts))


def _current_contexts(fitted: Fitted, histories: Histories, rows: Codes) -> list[str | None]:
    """What the items of each history's last context share, if the recommender follows contexts."""
    if fitted.dance is None:
        return [None] * len(rows)
    asked = histories.take(rows).in_time_order()
    starts = np.repeat(context_starts(fitted, asked), np.diff(asked.offsets))
    current = np.arange(len(asked.item)) >= starts
    offsets, skipped = offsets_of(current)[asked.offsets], asked.skipped(fitted.types)
    skipped = None if skipped is None else skipped[current]
    words = fitted.dance.describe_each(offsets, asked.item[current], skipped)
    return [None if row < 0 else each for row, each in zip(rows, words, strict=True)]


def _by_leaving_out(fitted: Fitted, profile: Profiles, items: Codes, scores: Floats) -> Floats:
    """Each score, shared out by how far it falls without each history item."""
    size = len(profile.item)
    parts = np.zeros((size, len(items)), np.float32)
    if fitted.scorer.common is not None or not size:
        return parts
    tried = np.argsort(-profile.weight, kind="stable")[:_TRIALS]
    kept = np.nonzero(np.arange(size) != tried[:, None])[1]
    offsets = offsets_of(np.full(len(tried), size - 1))
    without = fitted.scorer.scores(Profiles(offsets, *(column[kept] for column in profile[1:])))  # type: ignore[arg-type]
    fall = np.maximum(scores - np.nan_to_num(without[:, items]), 0)
    parts[tried] = fall * scores / np.maximum(fall.sum(axis=0), 1e-30)
    return parts
