"""Why each item is in a list."""

import numpy as np

from offbeat.arrays import Codes, Floats
from offbeat.data.grouping import offsets_of
from offbeat.data.histories import Histories, Profiles
from offbeat.parallel import progress
from offbeat.recommender.fitted import Fitted
from offbeat.recommender.queries import Answerer, Askers, Query
from offbeat.recommender.ranking import Lists
from offbeat.recommender.results import Contribution, Reason
from offbeat.recommender.top import FALLBACK, NEW, REPEAT

_NAMED = 3
# A model that is no sum of parts is asked again without each of this many history items.
_TRIALS = 32


def explain(answerer: Answerer, askers: Askers, query: Query, lists: Lists) -> list[Reason]:
    """A reason for every entry of `lists`, which answer `query`."""
    fitted, rows = answerer.fitted, askers.rows
    unboosted = answerer.lists(askers, query._replace(adventure=0)).item
    reasons = []
    with progress("Explaining", len(rows)) as advance:
        for at, shown in enumerate(lists.item >= 0):
            entries = Lists(lists.item[at][shown], lists.score[at][shown], lists.source[at][shown])
            found = _explain_list(
                fitted, askers.profiles.take(rows[at : at + 1]), entries, unboosted[at]
            )
            context = current_context(fitted, askers.histories, rows[at])
            suffix = f" (current context: {context})" if context else ""
            reasons += [reason._replace(text=reason.text + suffix) for reason in found]
            advance()
    return reasons


def current_context(fitted: Fitted, histories: Histories, row: int) -> str | None:
    """What the items of a history's last context share, if the recommender follows contexts."""
    if fitted.dance is None or row < 0:
        return None
    history = histories.block(row, row + 1).in_time_order()
    return fitted.dance.describe(history.item[fitted.context_starts(history)[0] :])


def _explain_list(
    fitted: Fitted, profile: Profiles, entries: Lists, unboosted: Codes
) -> list[Reason]:
    items, scores, sources = entries
    if fitted.ranker.hops:
        parts = fitted.ranker.contributions(profile, items)
    else:
        parts = _by_leaving_out(fitted, profile, items, np.where(sources == REPEAT, 0, scores))
    lifted = ~np.isin(items, unboosted)
    return [
        Reason(*_reason(fitted, profile.item, *entry), bool(lift))
        for *entry, lift in zip(parts.T, scores.tolist(), sources, lifted, strict=True)
    ]


def _reason(
    fitted: Fitted, history: Codes, parts: Floats, score: float, source: int
) -> tuple[str, list[Contribution]]:
    if source == FALLBACK:
        return "Popular, and nothing in the history points elsewhere", []
    if source == REPEAT:
        return "Played or bought before", [Contribution("repeat", None, score)]
    largest = [at for at in np.argsort(-parts, kind="stable")[:_NAMED] if parts[at] > 0]
    because = [
        Contribution("history", fitted.items.values[history[at]], float(parts[at]))
        for at in largest
    ]
    if len(largest) < np.count_nonzero(parts) or not largest:
        because.append(Contribution("others", None, score - sum(part.share for part in because)))
    if not largest:
        return "Widely liked", because
    names = "; ".join(fitted.name_of(int(history[at])) for at in largest)
    return f"{'New, and like what goes with' if source == NEW else 'Because of'} {names}", because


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
