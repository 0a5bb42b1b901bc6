"""What goes in the same basket."""

from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np

from offbeat.cooccurrence import ContextIndex, Significance
from offbeat.cooccurrence.counting import context_weights
from offbeat.data.histories import Profiles
from offbeat.data.links import Links
from offbeat.kernels.grouping import tally
from offbeat.kernels.types import Codes, Doubles, Floats
from offbeat.models.base import Arrays
from offbeat.models.training import ContextKind, Training

_COMPANIONS = 48
#: A longer basket is dealt out into several, so that counting its pairs stays cheap.
_LONGEST = 200
#: An item's companions are judged as if it were in so many more baskets, of the usual kind. A log
#: with few baskets cannot afford that, and gets this share of them.
_SMOOTHING, _SMOOTHING_SHARE = 30, 0.01
#: Where fewer events share a basket with another item, a user's whole history is the basket.
_FEWEST_IN_COMPANY = 0.1


class Baskets(NamedTuple):
    #: For each item: how much larger a share of its baskets holds another, than of all baskets.
    companions: Links
    #: The share of all baskets that holds each item.
    usual: Floats
    #: How much better each item sells lately than over the whole log.
    rise: Floats
    #: How many baskets each item is in, and a few more.
    evidence: Floats

    def widened(self, more: int) -> Baskets:
        """With further items that are in no basket."""
        usual, rise = np.pad(self.usual, (0, more)), np.pad(self.rise, (0, more), constant_values=1)
        return Baskets(
            self.companions.with_rows(more), usual, rise, np.pad(self.evidence, (0, more))
        )

    def to_arrays(self) -> Arrays:
        return self.companions.to_arrays("companions") | {
            name: getattr(self, name) for name in self._fields[1:]
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Baskets:
        return cls(
            Links.from_arrays(arrays, "companions"), *(arrays[name] for name in cls._fields[1:])
        )


def learn_baskets(training: Training) -> Baskets:
    """A basket is the log's own, or else a user's events without a long pause."""
    events, kinds = training.events, list[ContextKind](["profiles"])
    if events.session is not None or events.time is not None:
        kinds.insert(0, "gaps" if events.session is None else "sessions")
    for kind in kinds:
        sums = training.total(partial(_sums, kind), add)
        frequency, (weight, baskets, entries, alone) = sums[:-4], sums[-4:]
        if alone <= (1 - _FEWEST_IN_COMPANY) * entries:
            break
    with training.cooccurrences(partial(_index, kind)) as counted:
        excess = counted.select(Significance("leverage", _COMPANIONS, 0))
    unit = frequency.sum() / max(entries - alone, 1) or 1  # a typical basket's weight
    evidence = frequency / unit + min(_SMOOTHING, _SMOOTHING_SHARE * baskets)
    share = excess.weight / (unit * evidence[excess.row_of_each()])
    by_item = frequency / max(weight, 1), training.totals.rise, evidence
    return Baskets(
        excess._replace(weight=share.astype(np.float32)),
        *(each.astype(np.float32) for each in by_item),
    )


def _baskets(kind: ContextKind, training: Training) -> Profiles:
    """What was liked in each."""
    baskets = training.contexts(kind)
    return baskets.where(baskets.weight >= 0.5).split(_LONGEST)[0]


def _weights(baskets: Profiles) -> Codes:
    """An item that is bought alone, such as fuel, says nothing of what goes with others."""
    return context_weights(baskets) * (np.diff(baskets.offsets) > 1)


def _index(kind: ContextKind, training: Training) -> ContextIndex:
    baskets = _baskets(kind, training)
    return ContextIndex.of(baskets, training.items, weights=_weights(baskets))


def _sums(kind: ContextKind, training: Training) -> Doubles:
    """The weight of each item's baskets and of all; then the baskets, their entries, and those
    entries that are alone in theirs."""
    baskets = _baskets(kind, training)
    lengths, weights = np.diff(baskets.offsets), _weights(baskets)
    frequency = tally(baskets.item, training.items, np.repeat(weights, lengths))
    counts = weights.sum(), np.count_nonzero(lengths), lengths.sum(), (lengths == 1).sum()
    return np.append(frequency, counts)
