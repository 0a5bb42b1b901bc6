"""The few contexts that come back in one person's history: the commute, the Christmas orders."""

from offbeat.dance.recurring.grouper import Grouper, Recurrence, Recurring
from offbeat.dance.recurring.logs import recurring, recurring_frame, recurring_of

__all__ = ["Grouper", "Recurrence", "Recurring", "recurring", "recurring_frame", "recurring_of"]
