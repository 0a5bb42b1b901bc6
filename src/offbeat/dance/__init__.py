"""DANCE: finding changes of context in sequences of items, live and in batch."""

from offbeat.dance.dance import Dance
from offbeat.dance.detector import Curves
from offbeat.dance.settings import DanceSettings
from offbeat.dance.stream import Change, Stream

__all__ = ["Change", "Curves", "Dance", "DanceSettings", "Stream"]
