"""A detector of contexts, for a recommender whose settings did not call for one."""

from offbeat.dance import Dance
from offbeat.data.ids import Ids
from offbeat.data.interactions import Interactions
from offbeat.errors import InputError
from offbeat.kernels.grouping import row_of_each
from offbeat.stored.fitted import Fitted

_MOST_EVENTS = 200_000


def learn_detector(fitted: Fitted) -> Dance:
    """From the first of the stored histories."""
    rows = int(fitted.histories.offsets[:-1].searchsorted(_MOST_EVENTS))
    offsets, item, _, time, *_ = histories = fitted.histories.block(0, rows)
    if not len(item):
        raise InputError("this model holds no histories to learn about contexts from")
    users, user = Ids(fitted.users.labels[:rows]), row_of_each(offsets)
    events = Interactions(
        users,
        fitted.items,
        user,
        item,
        time=time if len(time) else None,
        skipped=histories.skipped(fitted.types),
    )
    return Dance().fit(events, fitted.catalog)
