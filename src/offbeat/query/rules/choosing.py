"""From each row of candidates to its list: their priority, the search, and the order to show."""

import numpy as np

from offbeat.kernels.compile import kernel, kernel_step, signed
from offbeat.kernels.grouping import holds, sort_span
from offbeat.kernels.top_k import sortable
from offbeat.kernels.types import Bytes, Codes, Flags, Floats, Longs
from offbeat.query.lists import FALLBACK, PROMOTED
from offbeat.query.rules.search import COUNT, FREE_FROM, PROMOTED_PLACE, Choices, Terms, best_list

_Groups = tuple[Longs, Codes, Codes, Codes, Codes, Codes]
_Lists = tuple[Codes, Floats, Bytes]
#: The offsets, items and times of the histories; the offsets and items of the profiles; the rows.
_Users = tuple[Longs, Codes, Longs, Longs, Codes, Codes]
#: By item: the boost, the value (empty without that rule) and the best-sellers' score. Then whether
#: boosts multiply, how many of a row's first candidates a re-ranker picked, and whether it also
#: gave their order.
Ranking = tuple[Floats, Floats, Floats, bool, int, bool]


@kernel
def choose(
    groups: _Groups,
    users: _Users,
    offered: _Lists,
    ranking: Ranking,
    goal: int,
    thorough: bool,
    scratch: tuple[Codes, Flags],
    out: _Lists,
    merits: Longs,
) -> None:
    """Fill `out`, and `merits` with each list's merit and the promoted places on offer.

    `scratch` holds the search's state and a flag for each item; both come and leave as zeros.
    """
    (state, listed), terms, (item, score, source) = scratch, groups[2:], offered
    width, n, spaced = item.shape[1], out[0].shape[1], groups[3][-1] > 0
    keys, order = np.empty(width, np.int64), np.empty(width, np.int64)
    spare, best, again = (
        np.empty(width + 257, np.int64),
        np.empty(n, np.int64),
        np.empty(n, np.int64),
    )
    for row in range(len(item)):
        user = users[5][row]
        own = users[4][users[3][user] : users[3][user + 1]] if user >= 0 else users[4][:0]
        latest = _latest(users, user, groups[3][-1])
        _space_from(groups, state, latest, True)
        for at in range(width):
            keys[at] = _key(item[row, at], score[row, at], source[row, at], at, ranking, True)
        sort_span(keys, order, width, spare)
        size = 0
        for place in range(width):
            at = order[place]
            if item[row, at] >= 0 and not listed[item[row, at]]:
                order[size], listed[item[row, at]], size = at, True, size + 1
        for place in range(size):
            listed[item[row, order[place]]] = False

        choices = _choices(groups, item[row], order[:size], own)
        merit = best_list(choices, terms, state, goal, thorough, best)
        merits[row, 0], merits[row, 1] = merit, _on_offer(choices, terms)
        length = merit % PROMOTED_PLACE
        shown = np.empty(length, np.int64)
        for place in range(length):
            shown[place] = at = order[best[place]]
            keys[place] = _key(item[row, at], score[row, at], source[row, at], at, ranking, False)
        _mark_promoted(choices, terms[3], state, best[:length], order, source[row])

        # The same items in order of plain score, as far as spacing allows.
        sort_span(keys, order, length, spare)
        for place in range(length):
            order[place], again[place] = shown[order[place]], place
        if spaced:
            choices = _choices(groups, item[row], order[:length], own)
            if best_list(choices, terms, state, merit, spaced, again[:length]) < merit:
                for place in range(length):
                    order[place], again[place] = shown[place], place
        for place in range(n):
            out[0][row, place], out[1][row, place], out[2][row, place] = -1, 0, FALLBACK
        for place in range(length):
            at = order[again[place]]
            out[0][row, place], out[1][row, place] = item[row, at], score[row, at]
            out[2][row, place] = source[row, at]
        _space_from(groups, state, latest, False)


@kernel_step
def _key(item: int, score: float, source: int, at: int, ranking: Ranking, boosted: bool) -> int:
    """Ascending: the picks, what the model scored, and then the best-sellers."""
    boost, value, sales, multiplies, picks, ordered = ranking
    if at < picks and (boosted or ordered):
        return at - (3 << 32)
    worth = value[item] if len(value) else np.float32(1)
    if source == FALLBACK:
        return (1 << 32) - sortable(np.float32(sales[item] * worth))
    if boosted or ordered:  # a boost holds the value already
        return -sortable(np.float32(score * boost[item] if multiplies else score + boost[item]))
    return -sortable(np.float32(score * worth))


@kernel
def _choices(groups: _Groups, item: Codes, columns: Longs, own: Codes) -> Choices:
    offsets, groups_of, cap, quota = groups[0], groups[1], groups[2], groups[5]
    size, limited = len(columns), cap[len(quota)] < PROMOTED_PLACE - 1
    for at in columns:
        size += offsets[item[at] + 1] - offsets[item[at]]
    starts, member, size = np.zeros(len(columns) + 1, np.int64), np.empty(size, np.int32), 0
    for place, at in enumerate(columns):
        for entry in range(offsets[item[at]], offsets[item[at] + 1]):
            member[size], size = groups_of[entry], size + 1
        if limited and holds(own, item[at]):
            member[size], size = len(quota), size + 1
        starts[place + 1] = size
    return starts, member[:size]


@kernel_step
def _on_offer(choices: Choices, terms: Terms) -> int:
    places = 0
    for promotion, quota in enumerate(terms[3]):
        passing = 0
        for each in choices[1]:
            passing += each == promotion
        places += min(passing, quota)
    return places


@kernel
def _mark_promoted(
    choices: Choices, quota: Codes, state: Codes, chosen: Longs, column: Longs, source: Bytes
) -> None:
    """Those of the lowest priority, among which is every item that owes its place to the rule."""
    (starts, member), order = choices, np.empty(len(chosen), np.int64)
    sort_span(chosen, order, len(chosen), np.empty(len(chosen) + 257, np.int64))
    for place in order[::-1]:
        for each in member[starts[chosen[place]] : starts[chosen[place] + 1]]:
            if each < len(quota) and state[COUNT, each] < quota[each]:
                state[COUNT, each] += 1
                source[column[chosen[place]]] |= PROMOTED
    for each in range(len(quota)):
        state[COUNT, each] = 0


@kernel
def _latest(users: _Users, user: int, most: int) -> Codes:
    """The items of a history's last events, newest first."""
    offsets, item, time = users[:3]
    first, size = offsets[user], offsets[user + 1] - offsets[user] if user >= 0 and most else 0
    order, latest = np.arange(size), np.empty(min(size, most), np.int32)
    if len(time) and size:
        sort_span(time[first:], order, size, np.empty(size + 257, np.int64))
    for back in range(len(latest)):
        latest[back] = item[first + order[size - 1 - back]]
    return latest


@kernel_step
def _space_from(groups: _Groups, state: Codes, latest: Codes, on: bool) -> None:
    offsets, member, gap = groups[0], groups[1], groups[3]
    for back, item in enumerate(latest):
        for each in member[offsets[item] : offsets[item + 1]]:
            state[FREE_FROM, each] = max(state[FREE_FROM, each], gap[each] - back) * signed(on)
