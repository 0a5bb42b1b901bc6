"""Lists and events as a model sees them: what is long tail, a click, a target or unknown."""

from offbeat.data.event_types import TARGET, UNDO
from offbeat.data.ids import UNKNOWN, spellings
from offbeat.experiments.records import Impression, Outcome
from offbeat.metrics.exposure import long_tail
from offbeat.recommender import Recommender


class Viewpoint:
    """One model's, for every variant, so that their figures compare."""

    def __init__(self, recommender: Recommender) -> None:
        self.items, self._types = recommender.items, recommender.fitted.types
        head = self.items.labels.filter(~long_tail(recommender.fitted.popularity))
        self._head = frozenset(map(str, head))

    def spelled(self, item: str) -> str:
        """An id as the model's lists have it."""
        if (code := self.items.code(item)) == UNKNOWN:
            return min(spellings(item), key=len)
        return str(self.items.values[code])

    def impression(self, time: int, id: str, items: list[str], fallbacks: int = 0) -> Impression:
        in_head = sum(map(self._head.__contains__, items))
        return Impression(time, id, items, fallbacks, len(items) - in_head)

    def outcome(
        self, time: int, item: str, word: str | None, quantity: float | None = None
    ) -> Outcome | None:
        """None for an event that is no click and no target, and undoes no target."""
        types = self._types.including([word])
        code, item = types.code(word), self.spelled(item)
        assert code is not None
        target, click = bool(types.roles[code] == TARGET), types.meanings[code] == "interest"
        if types.roles[code] == UNDO or (quantity or 0) < 0:
            undoes = (types.cancels[code] & (types.roles == TARGET)).any()
            units = quantity and abs(quantity)
            return Outcome(time, item, False, False, True, units) if undoes else None
        if not (click or target):
            return None
        unknown = self.items.code(item) == UNKNOWN
        return Outcome(time, item, click, target, False, quantity, item not in self._head, unknown)
