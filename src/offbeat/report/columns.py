"""How each metric is named, printed and explained."""

import math
from collections.abc import Iterable
from typing import NamedTuple


class Column(NamedTuple):
    title: str
    meaning: str = ""
    style: str = ".3f"
    #: 1 where more is better, -1 where less is, 0 where neither.
    better: int = 1

    def show(self, value: object) -> str:
        if value is None:
            return "–"
        if isinstance(value, float):
            return format(value, f"z{self.style}").replace("-", "−")
        return f"{value:,}" if type(value) is int else str(value)

    def signed(self, value: float) -> str:
        """A difference. One that rounds to zero has no sign."""
        text = self.show(value)
        return f"+{text}" if value > 0 and text != self.show(0.0) else text

    @property
    def inline(self) -> str:
        """The title within a sentence."""
        return self.title.lower() if self.title[1:].islower() else self.title


ACCURACY = {
    "ndcg": Column(
        "nDCG",
        "How near a list comes to the ideal one, from 0 to 1. Each hit weighs 1 / log₂(rank + 1), "
        "so one at the top counts most.",
    ),
    "precision": Column("Precision", "The share of a full list's slots that are hits."),
    "recall": Column("Recall", "The share of a user's relevant test items that the list holds."),
    "hit_rate": Column("Hit rate", "The share of lists with at least one hit."),
    "mrr": Column(
        "MRR", "Mean reciprocal rank: 1 / the rank of a list's first hit, or 0 without one."
    ),
    "rmse": Column("RMSE", "The root mean squared error of the predicted ratings.", better=-1),
}
DIVERSITY = {
    "coverage": Column(
        "Items shown", "The different items in anybody's list. Papers call it coverage."
    ),
    "aggregate_diversity": Column(
        "Items with a hit",
        "The different items that were correctly recommended. Papers call it aggregate diversity.",
    ),
    "epc": Column(
        "EPC",
        "Expected popularity complement, or how little known the hits are: the mean of 1 − the "
        "item's users / the most popular item's users, with hits weighted by rank.",
    ),
    "gini": Column(
        "Gini", "0 if every item is shown equally often, 1 if one takes every slot.", better=-1
    ),
    "long_tail_share": Column(
        "Long tail", "The share of slots outside the most popular 20% of the items in use.", ".1%"
    ),
    "bestseller_share": Column(
        "Top 1%", "The share of slots that the most popular 1% of the items take.", ".1%", -1
    ),
    "intra_list_diversity": Column(
        "Variety in a list",
        "1 − the mean similarity of a list's items. Papers call it intra-list diversity.",
    ),
    "fallback_share": Column(
        "Fallback", "The share of slots filled with best-sellers for want of a score.", ".1%", 0
    ),
}

DETECTION = {
    "average_precision": Column(
        "Average precision",
        "The mean precision at each session end, as the threshold falls. It needs no threshold, "
        "and chance gives the share of events that follow one.",
    ),
    "precision": Column("Precision", "The share of flags that mark a session end.", ".1%"),
    "ends_found": Column("Ends found", "The share of session ends that are flagged.", ".1%", 0),
    "f1": Column("F1", "The harmonic mean of precision and ends found."),
    "flagged": Column("Flagged", "The share of events that are flagged as a change.", ".1%", 0),
    "peaks": Column("Flags", "The number of events that are flagged.", better=0),
    "skips_found": Column("Skips found", "The share of skipped items that are flagged.", ".1%", 0),
}
#: Each group of the blend's signals, in a line.
SIGNALS = {
    "event types": "What was viewed, carted, bought or skipped, told apart.",
    "used together": "Other users had the item together with this user's items.",
    "what follows": "The item often comes soon after this user's latest ones.",
    "similar usage": "The item is used in the same company as this user's items.",
    "popularity": "How many users have the item, return to it and like it.",
    "trend": "How well the item sells lately, and how new it is.",
    "own use": "How often and how lately this user had the item.",
    "attributes": "The item shares a brand, an artist or a category with this user's items.",
    "diversity": "How unlike this user's last few items it is.",
    "the user": "How long, mainstream and recent this user's history is.",
}


def column(name: str, values: Iterable[object] = ()) -> Column:
    """A metric that is not listed here is shown under its own name.

    Accuracy on a sparse log is tiny, so it gets the decimals for three digits of the best `values`.
    """
    best = max((value for value in values if isinstance(value, float)), default=0)
    if name in ACCURACY and 0 < best < 0.1:
        return ACCURACY[name]._replace(style=f".{2 - math.floor(math.log10(best))}f")
    return (ACCURACY | DIVERSITY).get(name) or Column(name.replace("_", " ").capitalize(), better=0)
