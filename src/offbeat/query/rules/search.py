"""The best list of some candidates that keeps to its `Groups`.

Lists are compared by their *merit*: first by the promoted places that they fill, then by length.
Among equals, the earlier candidates win. Taking each candidate that still fits nearly always gives
a full list. Where it does not, a branch-and-bound search tries the others.
"""

import numpy as np

from offbeat.kernels.compile import kernel, kernel_step, signed
from offbeat.kernels.grouping import sort_span
from offbeat.kernels.types import Codes, Flags, Longs
from offbeat.limits import MAX_RULED_LENGTH

#: A list's merit is this much for each promoted place, plus its length.
PROMOTED_PLACE = MAX_RULED_LENGTH + 1
#: The problem is NP-hard, so a search looks at about so many candidates, besides 50 times each.
_MOST_STEPS = 3_000_000
#: In place of a promotion's number: any that is not yet met; and all candidates.
_UNMET, _EVERY = -1, -2

#: `Groups.cap`, `.gap`, `.attribute` and `.quota`.
Terms = tuple[Codes, Codes, Codes, Codes]
#: The candidates in order of priority: offsets into their groups, and those groups.
Choices = tuple[Longs, Codes]
#: Rows of a state, which has a column for each group: its items in the list so far, the first
#: place that its next one may take, and scratch.
COUNT, FREE_FROM, _TALLY = range(3)


@kernel
def best_list(
    choices: Choices, terms: Terms, state: Codes, goal: int, thorough: bool, best: Longs
) -> int:
    """Write the list's candidates to `best`, and return its merit. Reaching `goal` will do.

    `state` is left as it came.
    """
    starts, member = choices
    used = np.zeros(len(starts) - 1, np.bool_)
    merit = _greedy(choices, terms, state, signed(0), best)
    if not thorough or merit >= goal:
        return merit
    goal = min(goal, _bound(choices, terms, state, used, signed(0), signed(0), len(best))[0])
    twin = _twins(starts, member)
    # Aiming at the goal alone prunes most. Only if that fails will any gain do.
    for floor in (goal - 1, merit):
        if merit < goal:
            merit = max(merit, _branch(choices, terms, state, twin, floor, goal, best))
    # The search changes a list from its end, and may give up before it frees enough places.
    if merit < goal and _greedy(choices, terms, state, len(best), best.copy()) > merit:
        return _greedy(choices, terms, state, len(best), best)
    return merit


@kernel
def _greedy(choices: Choices, terms: Terms, state: Codes, margin: int, best: Longs) -> int:
    """Promoted items go first once no more than `margin` places are to spare beside theirs."""
    size, n, quota = len(choices[0]) - 1, len(best), terms[3]
    used, undo = np.zeros(size, np.bool_), np.empty(len(choices[1]), np.int32)
    place = promoted = first = signed(0)
    while place < n:
        pressing, chosen = 0 < quota.sum() - promoted >= n - place - margin, -1
        for each in range(first, size):
            if not used[each] and _fits(choices, terms, state, each, place):
                chosen = each if chosen < 0 else chosen
                if not pressing or _unmet(choices, quota, state, each):
                    chosen = each
                    break
        if chosen < 0:
            break
        promoted += _unmet(choices, quota, state, chosen)
        _take(choices, terms, state, undo, chosen, place)
        best[place], used[chosen], place = chosen, True, place + 1
        while first < size and used[first]:
            first += 1
    for back in range(place - 1, -1, -1):
        _give_back(choices, state, undo, best[back])
    return promoted * PROMOTED_PLACE + place


@kernel
def _branch(
    choices: Choices, terms: Terms, state: Codes, twin: Longs, floor: int, goal: int, best: Longs
) -> int:
    """Depth first, for a list whose merit is above `floor`. Returns -1 if it finds none."""
    size, n, quota = len(twin), len(best), terms[3]
    used, undo = np.zeros(size, np.bool_), np.empty(len(choices[1]), np.int32)
    path, promoted = np.empty(n, np.int64), np.zeros(n + 1, np.int64)
    spaced = False
    for each in choices[1]:
        spaced |= terms[1][each] > 0
    place, candidate, found, steps = signed(0), signed(0), -1, _MOST_STEPS + 50 * size
    while True:
        # Of candidates with the same groups, only the first that is left need be tried.
        while candidate < size and (
            used[candidate]
            or (twin[candidate] >= 0 and not used[twin[candidate]])
            or not _fits(choices, terms, state, candidate, place)
        ):
            candidate, steps = candidate + 1, steps - 1
        if candidate < size and steps > 0 and floor < goal:
            promoted[place + 1] = promoted[place] + _unmet(choices, quota, state, candidate)
            _take(choices, terms, state, undo, candidate, place)
            path[place], used[candidate], place = candidate, True, place + 1
            merit = promoted[place] * PROMOTED_PLACE + place
            if merit > floor:
                floor = found = merit
                for at in range(place):
                    best[at] = path[at]
            # Without spacing the order is free, so each set is tried in one order only.
            candidate = signed(0) if spaced else candidate + 1
            more, work = _bound(choices, terms, state, used, candidate, place, n)
            steps -= work
            if merit + more > floor and place < n:
                continue
        if not place:
            return found
        place -= 1
        _give_back(choices, state, undo, path[place])
        used[path[place]], candidate = False, path[place] + 1


@kernel
def _bound(
    choices: Choices, terms: Terms, state: Codes, used: Flags, first: int, place: int, n: int
) -> tuple[int, int]:
    """The most merit that the candidates from `first` on could add, and the work of finding it."""
    quota, missing, unmet = terms[3], 0, 0
    length, work = _room(choices, terms, state, used, first, place, n, signed(_EVERY), n - place)
    for each in range(len(quota)):
        wanted = min(quota[each] - state[COUNT, each], length)
        if wanted > 0:
            room, steps = _room(choices, terms, state, used, first, place, n, each, wanted)
            missing, unmet, work = missing + room, unmet + 1, work + steps
    if unmet > 1:  # promotions also compete with each other
        most = 0
        for each in range(first, len(used)):
            most = max(most, 0 if used[each] else _unmet(choices, quota, state, each))
        room, steps = _room(choices, terms, state, used, first, place, n, signed(_UNMET), length)
        missing, work = min(missing, room * most), work + steps + len(used)
    return missing * PROMOTED_PLACE + length, work


@kernel
def _room(
    choices: Choices,
    terms: Terms,
    state: Codes,
    used: Flags,
    first: int,
    place: int,
    n: int,
    promotion: int,
    most: int,
) -> tuple[int, int]:
    """How many more of a promotion's candidates, up to `most`, each attribute alone would let in;
    and the work of finding that."""
    (starts, member), (cap, gap, attribute, quota) = choices, terms
    counted, work = np.empty(max(most, 0), np.int64), 0
    for judge in range(attribute[-1] + 1):
        room = tallied = 0
        for each in range(first, len(used)):
            if room >= most:
                break
            work += 1
            if used[each] or not _fits(choices, terms, state, each, n - 1):
                continue
            wanted = promotion == _EVERY or (
                promotion == _UNMET and _unmet(choices, quota, state, each) > 0
            )
            its = -1
            for at in range(starts[each], starts[each + 1]):
                wanted |= member[at] == promotion
                its = member[at] if its < 0 and attribute[member[at]] == judge else its
            if wanted and its >= 0:
                spaced = (n - 1 - max(place, state[FREE_FROM, its])) // (gap[its] + 1) + 1
                wanted = state[_TALLY, its] < min(cap[its] - state[COUNT, its], spaced)
                if wanted:
                    state[_TALLY, its] += 1
                    counted[tallied], tallied = its, tallied + 1
            room += wanted
        for at in range(tallied):
            state[_TALLY, counted[at]] = 0
        most = room
    return most, work


@kernel
def _twins(starts: Longs, member: Codes) -> Longs:
    """For each candidate, the one before it with the same groups, or -1."""
    size = len(starts) - 1
    keys, order, twin = np.zeros(size, np.int64), np.empty(size, np.int64), np.full(size, -1)
    for each in range(size):
        for at in range(starts[each], starts[each + 1]):
            keys[each] = (keys[each] + member[at] + 1) * 0x5851F42D4C957F2D
    sort_span(keys, order, size, np.empty(size + 257, np.int64))
    for at in range(1, size):
        if keys[order[at]] == keys[order[at - 1]]:
            twin[order[at]] = order[at - 1]
    return twin


@kernel_step
def _fits(choices: Choices, terms: Terms, state: Codes, candidate: int, place: int) -> bool:
    starts, member = choices
    for at in range(starts[candidate], starts[candidate + 1]):
        its = member[at]
        if state[COUNT, its] >= terms[0][its] or state[FREE_FROM, its] > place:
            return False
    return True


@kernel_step
def _unmet(choices: Choices, quota: Codes, state: Codes, candidate: int) -> int:
    """How many promotions that are not yet met the candidate would serve."""
    (starts, member), served = choices, 0
    for at in range(starts[candidate], starts[candidate + 1]):
        served += member[at] < len(quota) and state[COUNT, member[at]] < quota[member[at]]
    return served


@kernel_step
def _take(
    choices: Choices, terms: Terms, state: Codes, undo: Codes, candidate: int, place: int
) -> None:
    starts, member = choices
    for at in range(starts[candidate], starts[candidate + 1]):
        its = member[at]
        state[COUNT, its] += 1
        undo[at], state[FREE_FROM, its] = state[FREE_FROM, its], place + 1 + terms[1][its]


@kernel_step
def _give_back(choices: Choices, state: Codes, undo: Codes, candidate: int) -> None:
    starts, member = choices
    for at in range(starts[candidate], starts[candidate + 1]):
        state[COUNT, member[at]] -= 1
        state[FREE_FROM, member[at]] = undo[at]
