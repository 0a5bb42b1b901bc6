"""Business rules for a list.

`rulebook.py` turns them into groups of items, `search.py` finds the best list that keeps to those,
and `stage.py` fetches ever more candidates until it has one.
"""

from typing import Annotated

from msgspec import Meta, field

from offbeat.limits import MAX_RULED_LENGTH, MAX_RULES
from offbeat.settings import Settings

_Counts = Annotated[
    dict[str, Annotated[int, Meta(ge=1, le=MAX_RULED_LENGTH)]], Meta(max_length=MAX_RULES)
]


class Rules(Settings, frozen=True, kw_only=True):
    """What every list must keep to. A list is short only if no full one does.

    Args:
        at_most: For an attribute, how many items may share one of its values.
        spacing: For an attribute, how many other items lie between two that share a value,
            counting from the history's end.
        promote: For a condition as in `where`, how many items must pass it, if so many can be
            shown. They have the source `promoted`.
        most_repeats: How many items may be the user's own.
        value: A number attribute, such as a margin. Items are ranked by score × value.

    Example:
        >>> rules = offbeat.Rules(at_most={"artist": 1}, promote={"price < 1": 2})
        >>> offbeat.load("demo/music.offbeat").recommend(1, rules=rules).sources.count("promoted")
        2
    """

    at_most: _Counts = field(default_factory=dict)
    spacing: _Counts = field(default_factory=dict)
    promote: _Counts = field(default_factory=dict)
    most_repeats: Annotated[int, Meta(ge=0, le=MAX_RULED_LENGTH)] | None = None
    value: str | None = None

    def in_words(self) -> str:
        """The rules, for a person to read.

        Returns:
            One phrase.

        Example:
            >>> offbeat.Rules(at_most={"artist": 2}, most_repeats=3).in_words()
            "at most 2 of one artist; at most 3 of the user's own items"
        """
        parts = [f"at most {count} of one {name}" for name, count in self.at_most.items()]
        parts += [f"{count} between two of one {name}" for name, count in self.spacing.items()]
        parts += [f"at least {count} with {test}" for test, count in self.promote.items()]
        if self.most_repeats is not None:
            parts.append(f"at most {self.most_repeats} of the user's own items")
        if self.value:
            parts.append(f"an order by score × {self.value}")
        return "; ".join(parts) or "no rule"

    def __hash__(self) -> int:
        tables = (frozenset(each.items()) for each in (self.at_most, self.spacing, self.promote))
        return hash((*tables, self.most_repeats, self.value))
