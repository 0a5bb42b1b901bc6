"""What a recommender is fitted for."""

from offbeat.settings import Count, Settings, Share


class Goal(Settings, frozen=True, kw_only=True):
    """The arguments of `Recommender` that say what its lists are for."""

    accuracy_budget: Share | None
    n: Count
    repeats: bool
    next_item: bool
