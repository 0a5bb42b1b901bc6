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
            return format(value, self.style)
        return f"{value:,}" if type(value) is int else str(value)


ACCURACY = {
    "ndcg": Column(
        "nDCG",
        "Hits, each weighing 1 / log₂(rank + 1), over the same sum for an ideal list. "
        "1 is perfect.",
    ),
    "ndcg_returning": Column("nDCG, returning", "nDCG over the users who have training events."),
    "precision": Column("Precision", "The share of a full list's slots that are hits."),
    "recall": Column("Recall", "The share of a user's relevant test items that the list holds."),
    "hit_rate": Column("Hit rate", "The share of lists with at least one hit."),
    "mrr": Column("MRR", "The mean of 1 / rank of the first hit; 0 without one."),
    "rmse": Column("RMSE", "The root mean squared error of the predicted ratings.", better=-1),
}
DIVERSITY = {
    "coverage": Column("Items shown", "Coverage: the different items in anybody's list."),
    "aggregate_diversity": Column(
        "Items with a hit", "Aggregate diversity: the different items that were shown and right."
    ),
    "epc": Column(
        "EPC",
        "Expected popularity complement: the mean over hits, weighted as in nDCG, "
        "of 1 − the item's users / the most popular item's users.",
    ),
    "gini": Column(
        "Gini", "0 if every item is shown equally often, 1 if one takes every slot.", better=-1
    ),
    "long_tail_share": Column(
        "Long tail", "The share of slots outside the most popular 20% of the items in use.", ".1%"
    ),
    "bestseller_share": Column(
        "Best-sellers", "The share of slots that the most popular 1% of them take.", ".1%", -1
    ),
    "intra_list_diversity": Column(
        "Variety in a list",
        "Intra-list diversity: 1 − the mean similarity of a list's items, by their attributes "
        "or, without any, by how they are used.",
    ),
    "fallback_share": Column(
        "Fallback", "The share of slots filled with best-sellers for want of a score.", ".1%", 0
    ),
}


def column(name: str, values: Iterable[object] = ()) -> Column:
    """A metric that is not listed here is shown under its own name.

    Accuracy on a sparse log is tiny, so it gets the decimals for three digits of the best `values`.
    """
    best = max((value for value in values if isinstance(value, float)), default=0)
    if name in ACCURACY and 0 < best < 0.1:
        return ACCURACY[name]._replace(style=f".{2 - math.floor(math.log10(best))}f")
    return (ACCURACY | DIVERSITY).get(name) or Column(name.replace("_", " ").capitalize(), better=0)
