"""The plain sentences that say what is gained, at what cost, and how sure that is."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from offbeat.report.columns import column

_COUNTED = {"coverage": "shows", "aggregate_diversity": "correctly recommends"}
_METRICS = {"ndcg": "nDCG", "hit_rate": "hit rate", "mrr": "MRR"}
#: An interval that holds zero is a tie if it reaches no further to either side of its middle than
#: this share of the accuracy. A wider one only shows that there is too little data.
_NARROW = 0.1
#: Groups tell different stories if their leads over the rival differ by this share of the winner's
#: accuracy.
_APART = 0.05

Verdict = Literal["ahead", "behind", "level", "too little data"]


class Standing(NamedTuple):
    """One contender's figures. The interval is that of its accuracy less the first contender's."""

    name: str
    diversity: float
    accuracy: float
    low: float
    high: float


class Standings(NamedTuple):
    """Of all test users, or of a group. The contender under test comes first."""

    rows: list[Standing]
    axes: tuple[str, str]
    users: int

    def best_of(self, names: Collection[str]) -> Standing | None:
        named = (row for row in self.rows[1:] if row.name in names)
        return max(named, key=lambda row: row.accuracy, default=None)

    def verdict(self, other: Standing) -> Verdict:
        if not other.low <= 0 <= other.high:
            return "ahead" if other.high < 0 else "behind"
        reach = _NARROW * max(self.rows[0].accuracy, other.accuracy)
        return "level" if (other.high - other.low) / 2 <= reach else "too little data"

    def compared(self, other: Standing | None, role: str = "") -> str:
        """The first contender against `other`, who may have a `role` such as "the best of ten"."""
        lead, counts = self.rows[0], _COUNTED[self.axes[0]]
        show = column(self.axes[1], [lead.accuracy, (other or lead).accuracy]).show
        metric = _METRICS.get(self.axes[1], self.axes[1])
        if other is None:
            items = f"{lead.diversity:,} different items"
            return f"{lead.name} {counts} {items}; its {metric} is {show(lead.accuracy)}."
        verdict, whom = self.verdict(other), f"{other.name}, {role}," if role else f"{other.name},"
        if verdict == "behind":
            figures = f"{metric} {show(other.accuracy)} against {show(lead.accuracy)}"
            wins = f"is {_more_accurate(other, lead, lead.name)} ({figures})"
            if other.diversity >= lead.diversity:
                return f"{other.name} wins: it {wins}, and {counts} {_breadth(other, lead, '')}."
            return f"{other.name} {wins}, though {lead.name} {counts} {_breadth(lead, other, '')}."
        figures = f"{metric} {show(lead.accuracy)} against {show(other.accuracy)}"
        users = f"{self.users:,} user{'s' * (self.users != 1)}"
        link = "and" if lead.diversity >= other.diversity else "but"
        cost = {
            "ahead": f"{link} is {_more_accurate(lead, other)} ({figures})",
            "level": f"with no clear difference in accuracy ({figures})",
            "too little data": "but there is too little data to say which is more accurate "
            f"({figures}, on {users})",
        }[verdict]
        return f"{lead.name} {counts} {_breadth(lead, other, whom)} {cost}."


def summarize(
    everybody: Standings,
    groups: Mapping[str, Standings] = {},
    unboosted: str | None = None,
    outsiders: Collection[str] = (),
    ruled: str | None = None,
) -> tuple[tuple[str, ...], str | None]:
    """The summary, and the rival: the most accurate of `outsiders`, or else of all the others.

    `unboosted` is the first contender without its boosts, and `ruled` with rules. `groups` are
    those of "returning" and "new" users that the test has.
    """
    others = [row.name for row in everybody.rows[1:] if row.name not in (unboosted, ruled)]
    rivals = [name for name in others if name in outsiders] or others
    role = "the most accurate alternative" if rivals == others and len(rivals) > 1 else ""
    rival, best = everybody.best_of(rivals), everybody.best_of(others)
    summary = [everybody.compared(rival, role)]
    if set(groups) == {"new"}:
        summary.insert(
            0,
            "There is too little data to compare the models: every test user is new, and so gets "
            "best-sellers. The next-item protocol asks from their first events.",
        )
    elif rival and len(groups) > 1 and _disagree(everybody, groups, rivals):
        summary = [
            f"For {group} users ({its.users:,} of {everybody.users:,}), "
            + its.compared(its.best_of(rivals), role)
            for group, its in groups.items()
        ] + [f"For all together, {summary[0]}"]
    if best and best != rival and everybody.verdict(best) == "behind":
        summary.append(everybody.compared(best))
    if plain := everybody.best_of([unboosted or ""]):
        summary.append(_against_itself(everybody, plain, "boosts"))
    if kept := everybody.best_of([ruled or ""]):
        summary.append(_about_rules(everybody, kept))
    return tuple(summary), rival and rival.name


def _disagree(everybody: Standings, groups: Mapping[str, Standings], rivals: list[str]) -> bool:
    """Whether the sentence about everybody would mislead about one of the groups."""

    def story(standings: Standings) -> tuple[Verdict, float]:
        rival = standings.best_of(rivals)
        assert rival
        return standings.verdict(rival), standings.rows[0].accuracy / max(rival.accuracy, 1e-9)

    (verdict, ratio), returning, new = map(story, (everybody, groups["returning"], groups["new"]))
    # New users get much the same lists from every model, so a tie among them is no news.
    return (
        returning[0] != verdict
        or abs(returning[1] - ratio) > _APART * max(ratio, 1)
        or (new[0] in ("ahead", "behind") and new[0] != verdict)
    )


def _against_itself(standings: Standings, plain: Standing, lacking: str) -> str:
    lead, (diversity, accuracy) = standings.rows[0], standings.axes
    show = column(accuracy, [lead.accuracy, plain.accuracy]).show
    change = abs(lead.accuracy / plain.accuracy - 1) if plain.accuracy else 0
    cost = {
        "ahead": f"and is {change:.1%} more accurate",
        "behind": f"and is {change:.1%} less accurate",
        "level": "with no clear difference in accuracy",
        "too little data": "at a cost that there is too little data to measure",
    }[standings.verdict(plain)]
    figures = f"{_METRICS[accuracy]} {show(lead.accuracy)} against {show(plain.accuracy)}"
    breadth = _breadth(lead, plain, f"it would without {lacking},")
    return f"{lead.name} {_COUNTED[diversity]} {breadth} {cost} ({figures})."


def _about_rules(standings: Standings, ruled: Standing) -> str:
    """The same sentence, with the first contender under the rules in the lead."""
    lead = standings.rows[0]
    free = lead._replace(low=-ruled.high, high=-ruled.low)
    swapped = standings._replace(rows=[ruled._replace(name=lead.name)])
    return f"With the rules, {_against_itself(swapped, free, 'them')}"


def _breadth(one: Standing, other: Standing, whom: str) -> str:
    """With `whom` it is compared, unless that is empty."""
    ratio = one.diversity / other.diversity if other.diversity else 0
    if not other.diversity:
        size, link = f"{one.diversity:,} different items", ", against none for"
    elif ratio >= 1.95:
        size, link = f"{ratio:,.1f} times as many items", " as"
    elif abs(ratio - 1) <= 0.005:
        size, link = "as many items", " as"
    else:
        size, link = f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'fewer'} items", " than"
    return f"{size}{link} {whom}" if whom else size


def _more_accurate(better: Standing, worse: Standing, whom: str = "") -> str:
    """With than `whom`, unless that is empty."""
    ratio = better.accuracy / worse.accuracy if worse.accuracy else 0
    size, link = f"{ratio - 1:.1%} more accurate" if ratio else "more accurate", "than"
    if ratio >= 3:
        size, link = f"{ratio:,.1f} times as accurate", "as"
    return f"{size} {link} {whom}" if whom else size
