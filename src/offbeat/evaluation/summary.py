"""The plain sentence that says what is gained, and at what cost."""

from typing import NamedTuple

from offbeat.report.columns import column

_COUNTED = {"coverage": "shows", "aggregate_diversity": "correctly recommends"}
_METRICS = {"ndcg": "nDCG", "hit_rate": "hit rate", "mrr": "MRR"}


class Standing(NamedTuple):
    """One contender's figures. The interval is that of its accuracy less the first contender's."""

    name: str
    diversity: float
    accuracy: float
    low: float
    high: float


def compared(
    lead: Standing, other: Standing | None, axes: tuple[str, str], role: str | None = None
) -> str:
    """A difference in accuracy is claimed only where its interval leaves out zero."""
    opening, metric = f"{lead.name} {_COUNTED[axes[0]]}", _METRICS.get(axes[1], axes[1])
    show = column(axes[1], [lead.accuracy, (other or lead).accuracy]).show
    figures = show(lead.accuracy)
    if other is None:
        return f"{opening} {lead.diversity:,} different items; its {metric} is {figures}."
    figures = f"{metric} {figures} against {show(other.accuracy)}"
    whom = f"{other.name}, {role}," if role else f"{other.name},"
    return f"{opening} {_breadth(lead, other)} {whom} {_cost(lead, other)} ({figures})."


def _breadth(lead: Standing, other: Standing) -> str:
    if not other.diversity:
        return f"{lead.diversity:,} different items, against none for"
    ratio = lead.diversity / other.diversity
    if ratio >= 1.95:
        return f"{ratio:,.1f} times as many items as"
    if abs(ratio - 1) <= 0.005:
        return "as many items as"
    return f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'fewer'} items than"


def _cost(lead: Standing, other: Standing) -> str:
    if other.low <= 0 <= other.high:
        return "with no clear difference in accuracy"
    better = lead.accuracy > other.accuracy
    link = "and" if better == (lead.diversity >= other.diversity) else "but"
    size = f"{abs(lead.accuracy / other.accuracy - 1):,.1%} " if other.accuracy else ""
    return f"{link} is {size}{'more' if better else 'less'} accurate"
