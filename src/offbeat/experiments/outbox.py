"""Events on their way from the store's outbox to the impression log.

Any worker may move any message, and a crash may come before a moved one is dismissed. So a message
can arrive twice, and its position tells the log that it has.
"""

from collections import defaultdict

import msgspec

from offbeat.experiments.definition import Experiment
from offbeat.experiments.log.base import ImpressionLog
from offbeat.experiments.records import Note
from offbeat.experiments.tally import MOST_NOTES, tally
from offbeat.live.events import LiveEvents
from offbeat.live.store import now

_decode = msgspec.json.Decoder(tuple[str, Note]).decode


def message(experiment: Experiment, note: Note) -> str:
    return msgspec.json.encode((experiment.name, note)).decode()


def deliver(events: LiveEvents, log: ImpressionLog, running: Experiment | None, until: int) -> bool:
    """Count the oldest messages, and say whether more may be left from before the time `until`."""
    if not (messages := events.outbox(MOST_NOTES)):
        return False
    notes = defaultdict(list)
    for position, text in messages:
        name, note = _decode(text)
        notes[name].append(note._replace(position=position))
    for name, own in notes.items():
        if running and name == running.name:
            tally(log, running, own, now())
        elif earlier := log.runs().get(name):
            tally(log, earlier.experiment, own, now())
    events.dismiss(position)
    return len(messages) == MOST_NOTES and note.arrived < until
