"""What a recommender is fitted for."""

from offbeat.settings import Count, Settings, Share


class Plan(Settings, frozen=True, kw_only=True):
    """The budget holds for lists of this length, with or without repeats."""

    accuracy_budget: Share | None
    n: Count
    repeats: bool
    #: Whether a list is for the very next event, as in a player, or for the coming weeks.
    next_item: bool
