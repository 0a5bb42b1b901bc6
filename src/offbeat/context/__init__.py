"""DANCE: finding changes of context in sequences of items, live and in batch."""

from offbeat.context.dance import Dance
from offbeat.context.detector import Curves
from offbeat.context.settings import DanceSettings
from offbeat.context.stream import Change, Stream

__all__ = ["Change", "Curves", "Dance", "DanceSettings", "Stream"]
