"""A name for each context, from what leads in it: "Nina Simone, jazz and soul, slow"."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.dance.traits import Traits, traits_of
from offbeat.data.catalog import Catalog
from offbeat.data.links import Links
from offbeat.io.columns.attributes import holds_codes
from offbeat.kernels.compile import kernel
from offbeat.kernels.grouping import offsets_of
from offbeat.kernels.types import Codes, Doubles, Flags, Longs
from offbeat.parallel import run_blocks

MIXED = "mixed"
_MOST_PARTS = 3
#: Words stand for a whole context if this share of it has them; else "and more" follows.
_NEARLY_ALL = 0.75
#: A value that a larger share of the catalogue has is named only if nothing says more.
_COMMON = 1 / 3
#: A second word is named if it adds this share, or if the first does not stand for the whole.
_RUNNER_UP = 0.25
#: Evidence is a word's count × the log of how much commoner it is than in the catalogue. That log
#: is capped, so that among rare words the most frequent leads.
_LARGEST_LOG_LIFT = 3.0
#: The least evidence for a word to be named. Many numbers and title words are tried on each
#: context, so some look striking by luck. A name has its parts in this order.
_LEAST_EVIDENCE = {"value": 2.0, "title word": 5.0, "quality": 6.0}


class _Leaders(NamedTuple):
    """For each context, the word with the most evidence, then the best among the other items."""

    #: Contexts × 2. The word is -1 where there is none.
    word: Codes
    holders: Codes
    evidence: Doubles
    #: How many items were counted.
    size: Codes


class _Part(NamedTuple):
    """What one attribute would add to each context's name."""

    #: Whether it holds for most of the context. If not, it is used only for want of one that does.
    telling: NDArray[np.bool_]
    #: Positive where there is anything to say.
    strength: Doubles
    words: NDArray[Any]


class Describer:
    """Names runs of item codes by the attributes `names` of a catalogue, and by its titles."""

    def __init__(self, catalog: Catalog, names: tuple[str, ...]) -> None:
        self._catalog, kinds = catalog, list(_LEAST_EVIDENCE)
        labels = {name for name in names if catalog.kinds.get(name) in ("category", "terms")}
        if not all(map(holds_codes, labels)):  # "maker_id 69" tells less than any word
            names = tuple(name for name in names if not holds_codes(name))
        self._traits = sorted(traits_of(catalog, names), key=lambda each: kinds.index(each.kind))

    def describe(self, offsets: Longs, item: Codes, skipped: Flags | None = None) -> list[str]:
        """A name for each run. Skipped items count only in a run that has no other."""
        if skipped is not None:
            only_skips = np.diff(offsets_of(~skipped)[offsets]) == 0
            heard = ~skipped | np.repeat(only_skips, np.diff(offsets))
            offsets, item = offsets_of(heard)[offsets], item[heard]
        item = np.where(item < len(self._catalog), item, -1).astype(np.int32)
        blocks = run_blocks(
            lambda start, stop: self._names(offsets[start : stop + 1], item), offsets, 2e5
        )
        names = np.concatenate(blocks)
        if all(traits.kind != "value" for traits in self._traits):
            names = np.where(names == "", self._examples(offsets, item), names)
        return [name or MIXED for name in names.tolist()]

    def _names(self, offsets: Longs, item: Codes) -> NDArray[Any]:
        if not self._traits:
            return np.full(len(offsets) - 1, "", object)
        parts = [_part(traits, offsets, item) for traits in self._traits]
        telling, strength, words = map(np.column_stack, zip(*parts, strict=True))
        quality = np.array([traits.kind == "quality" for traits in self._traits])
        rows, subjects = np.arange(len(offsets) - 1), strength * ~quality
        # Where no value or title word tells, the best of the rest does.
        wanting = rows[~(telling & (subjects > 0)).any(axis=1)]
        telling[wanting, subjects[wanting].argmax(axis=1)] |= subjects[wanting].any(axis=1)
        rank = np.where(telling & (strength > 0), strength + _LARGEST_LOG_LIFT * ~quality, 0)
        best = np.argsort(-rank, axis=1, kind="stable")[:, :_MOST_PARTS]
        chosen = rows, np.sort(best, axis=1).T
        said = np.where(rank[chosen] > 0, words[chosen], "")
        return np.array(list(map(cache(_joined), *said, strict=True)), object)

    def _examples(self, offsets: Longs, item: Codes) -> NDArray[Any]:
        """Each run's commonest item."""
        catalog = self._catalog
        everything, rare = Links.identity(len(catalog)), np.full(len(catalog), 1e-30)
        usual = _leaders(everything, rare, offsets, item, False, 1).word[:, 0]
        names = catalog.ids.labels.gather(usual).cast(pl.String)
        names = names if catalog.titles is None else catalog.titles.gather(usual).fill_null(names)
        return np.where(usual < 0, "", ("like " + names).to_numpy())


def _joined(*parts: str) -> str:
    """Leaves out a part that repeats earlier words, as an album named after its artist does."""
    name = ""
    for part in filter(None, parts):
        if not name:
            name = part
        elif f" {part.lower()} " not in f" {name.lower().replace(', ', ' ')} ":
            name += f", {part}"
    return name


def _part(traits: Traits, offsets: Longs, item: Codes) -> _Part:
    found = _leaders(
        traits.of_items,
        traits.chance,
        offsets,
        item,
        traits.kind != "value",
        1 + (traits.kind != "quality"),
    )
    share = found.holders / np.maximum(found.size, 1)[:, None]
    clear = (found.evidence >= _LEAST_EVIDENCE[traits.kind]) & (found.holders > 1)
    if traits.kind == "value":  # of a few items, each one counts
        clear |= (share > _RUNNER_UP) & (found.evidence > 0) | (share == 1)
    alone = share[:, 0] >= _NEARLY_ALL
    if traits.kind == "quality" or len(traits.chance) <= 2:  # "and more" would be everything
        clear[:, 0] &= alone
    both = clear[:, 0] & clear[:, 1] & (~alone | (share[:, 1] >= _RUNNER_UP))
    covered = share[:, 0] + both * share[:, 1]
    rare = np.append(traits.chance, 1)[found.word[:, 0]] <= _COMMON
    whole = covered >= _NEARLY_ALL
    words = traits.words[found.word[:, 0]]
    words[both] += (
        np.where(whole[both], " and ", ", ").astype(object) + traits.words[found.word[both, 1]]
    )
    words[clear[:, 0] & ~whole] += " and more"
    strength = (found.evidence[:, 0] + both * found.evidence[:, 1]) / np.maximum(found.size, 1)
    if traits.kind == "title word":
        strength /= 2
    return _Part(whole & rare, np.where(clear[:, 0], strength + 1e-9, 0), words)


def _leaders(
    of_items: Links, chance: Doubles, offsets: Longs, item: Codes, distinct: bool, places: int
) -> _Leaders:
    shape = len(offsets) - 1, 2
    word, count = np.full(shape, -1, np.int32), np.zeros(shape, np.int32)
    found = _Leaders(word, count, np.zeros(shape), np.zeros(shape[0], np.int32))
    met = np.zeros(of_items.rows * distinct, np.int32)
    tally = np.zeros(len(chance), np.int32)
    scratch = met, tally, np.empty_like(tally)
    _find_leaders(*of_items[:2], chance, offsets, item, places, *scratch, found)
    return found


@kernel
def _find_leaders(
    starts: Longs,
    words: Codes,
    chance: Doubles,
    offsets: Longs,
    item: Codes,
    places: int,
    met: Codes,
    tally: Codes,
    tallied: Codes,
    found: _Leaders,
) -> None:
    """`met` and `tally` come as zeros. Unless `met` is empty, a repeated item counts once."""
    for run in range(len(offsets) - 1):
        for place in range(places):
            size = different = 0
            for at in range(offsets[run], offsets[run + 1]):
                code = item[at]
                if code >= 0 and len(met):
                    if met[code] == 2 * run + place + 1:
                        continue
                    met[code] = 2 * run + place + 1
                size += 1
                first, last = (starts[code], starts[code + 1]) if code >= 0 else (0, 0)
                taken = False
                for entry in range(first, last):
                    taken |= words[entry] == found.word[run, 0]
                for entry in range(first, first if taken else last):
                    if not tally[words[entry]]:
                        tallied[different] = words[entry]
                        different += 1
                    tally[words[entry]] += 1
            found.size[run], best = size, -math.inf
            for word in tallied[:different]:
                count, tally[word] = tally[word], 0
                if count * _LARGEST_LOG_LIFT + 1 < best:
                    continue
                log_lift = math.log(count / size / chance[word])
                evidence = count * min(log_lift, _LARGEST_LOG_LIFT)
                if evidence + log_lift / 100 > best:  # a tie goes to the rarer word
                    best = evidence + log_lift / 100
                    found.word[run, place], found.holders[run, place] = word, count
                    found.evidence[run, place] = evidence
            if found.holders[run, 0] in (0, size):
                break
