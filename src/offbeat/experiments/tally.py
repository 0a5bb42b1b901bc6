"""Adds a batch of notes to the impression log, and to the sums that the results are read from.

The log has each user's totals, so a batch can correct the sums of their squares, on which the
intervals rest. It changes the sums of its own hour, so earlier hours stay as they were seen.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched

import msgspec
from msgspec import Struct, field

from offbeat.data.interactions import DAY
from offbeat.experiments.attribution import attribute
from offbeat.experiments.definition import HOUR, METRICS, Experiment
from offbeat.experiments.log.base import SHOWN, SUMS, TAKEN, Commit, ImpressionLog, counter
from offbeat.experiments.records import (
    GUESTS_LIST,
    LIST_ID,
    Impression,
    Note,
    Outcome,
    Record,
    time_of,
)

#: An event is matched against its user's latest chunks. A chunk is what one batch had of a user.
MOST_CHUNKS = 1_000
#: A server writes no larger batch, since the other workers wait for it.
MOST_NOTES = 2_000
_SQUARES = [f"{metric}_squared" for metric in METRICS]


class _User(Struct, array_like=True, gc=False):
    variant: str
    #: When the first note arrived.
    first_seen: int | None = None
    #: The time of the first list. Until then, the user is not counted.
    enrolled: int | None = None
    #: One for each of `METRICS`.
    totals: list[int] = field(default_factory=lambda: [0] * len(METRICS))
    #: The days on which the user's chunks expire, and how many were ever written.
    days: list[int] = field(default_factory=list)
    chunks: int = 0
    last_event: int = -1
    #: What another worker still holds from before this time must not bring the user back.
    deleted: int = -1
    #: The guests that this user's events were counted for.
    guests: list[str] = field(default_factory=list)
    #: The store's position of the last event that was counted.
    position: int = 0


_encode = msgspec.json.Encoder().encode
_decode_user = msgspec.json.Decoder(_User).decode
_decode_chunk = msgspec.json.Decoder(list[Impression | Outcome]).decode


def tally(
    log: ImpressionLog,
    experiment: Experiment,
    notes: Sequence[Note],
    now: int,
    anonymous: int = 0,
    token: tuple[str, int] | None = None,
) -> None:
    """Record `notes`, all or none, and count so many `anonymous` lists.

    `token` names a writer and numbers its batch, so that a batch that is sent again counts once.
    """

    def change() -> Commit:
        batch = _Batch(log, experiment, now)
        batch.sums[""]["anonymous"] = anonymous
        batch.add(notes)
        return batch.commit()

    log.update(change, token)


def erase(log: ImpressionLog, experiment: Experiment, deleted: dict[str, int], now: int) -> None:
    """Take users out of the log and out of the sums. `deleted` has the time of each deletion."""

    def change() -> Commit:
        batch = _Batch(log, experiment, now)
        batch.erase([Note(*experiment.assign(user), at, None) for user, at in deleted.items()])
        return batch.commit()

    log.update(change, None)


def still_held(
    log: ImpressionLog, experiment: Experiment, deleted: dict[str, int]
) -> dict[str, int]:
    """Those of the `deleted` users of whom the log has something from before their deletion."""
    names = {experiment.assign(user)[1]: user for user in deleted}
    return {
        names[key]: deleted[names[key]]
        for keys in batched(names, 10_000, strict=False)
        for key, text in log.users(experiment.name, keys).items()
        if 0 < (_decode_user(text).first_seen or 0) < deleted[names[key]]
    }


class _Batch:
    def __init__(self, log: ImpressionLog, experiment: Experiment, now: int) -> None:
        self._log, self._experiment, self._now = log, experiment, now
        self._window = round(experiment.window_hours * HOUR)
        self._expires = now // DAY + experiment.retention_days
        self._commit = Commit(experiment.name, self._expires)
        self._users: dict[str, _User] = {}
        #: By variant.
        self.sums: dict[str, Counter[str]] = defaultdict(Counter)
        self._shown: dict[str, Counter[str]] = defaultdict(Counter)
        self._taken: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, notes: Sequence[Note]) -> None:
        self._load({note.key for note in notes} | {note.guest for note in notes if note.guest})
        by_user: dict[str, list[Note]] = defaultdict(list)
        for note in notes:
            if (user := self._users.get(note.key)) is None:
                user = self._users[note.key] = _User(note.variant)
            if note.position:
                if note.position <= user.position:
                    continue
                user.position = note.position
            # A list may be reported after a deletion, and yet have been shown before it.
            if (note.time if isinstance(note.record, Impression) else note.arrived) <= user.deleted:
                continue
            user.first_seen = user.first_seen or note.arrived
            if isinstance(note.record, Outcome) and note.record.undo and user.guests:
                by_user[self._last_buyer(note.key, note.record.item, by_user)].append(note)
            else:
                by_user[self._owner(note) if note.guest else note.key].append(note)
        needs = {key: self._needed_since(key, own) for key, own in by_user.items()}
        held = self._records({key: at for key, at in needs.items() if at is not None}, MOST_CHUNKS)
        for key, own in by_user.items():
            self._add(key, own, held.get(key))

    def erase(self, notes: Sequence[Note]) -> None:
        self._load({note.key for note in notes})
        times: dict[str, int] = {}
        for note in notes:
            user = self._users.setdefault(note.key, _User(note.variant))
            times |= dict.fromkeys([note.key, *user.guests], max(note.arrived, user.deleted))
        self._load(times.keys() - self._users.keys())
        times = {key: time for key, time in times.items() if key in self._users}
        for key, records in self._records(dict.fromkeys(times, 0), None).items():
            user = self._users[key]
            sums, credit = self.sums[user.variant], attribute(records, user.enrolled, self._window)
            sums["users"] -= user.enrolled is not None
            sums.subtract({k: v for k, v in credit.counts.items() if k not in METRICS})
            self._taken[user.variant].subtract(credit.taken)
            for each in records:
                if isinstance(each, Impression):
                    self._shown[user.variant].subtract(each.items)
                    _count_slots(sums, each, -1)
            self._change_totals(user, [-total for total in user.totals])
            self._commit.erased += [(day, key) for day in user.days]
            self._users[key] = _User(user.variant, deleted=times[key])
        self._commit.erasing = True

    def commit(self) -> Commit:
        commit, hour = self._commit, self._now // HOUR
        commit.users = {key: _encode(user).decode() for key, user in self._users.items()}
        commit.counts[SUMS] = {
            f"{hour} {name} {variant}": change
            for variant, sums in self.sums.items()
            for name, change in sums.items()
            if change
        }
        for kind, by_variant in ((SHOWN, self._shown), (TAKEN, self._taken)):
            for variant, counts in by_variant.items():
                commit.counts[counter(kind, variant)] = {k: v for k, v in counts.items() if v}
        return commit

    def _load(self, keys: set[str]) -> None:
        found = self._log.users(self._experiment.name, list(keys))
        self._commit.read |= dict.fromkeys(keys, "") | found
        self._users |= {key: _decode_user(text) for key, text in found.items()}

    def _records(self, since: dict[str, int], limit: int | None) -> dict[str, list[Record]]:
        """Each user's records from the day of a time on, in at most `limit` chunks."""
        kept = self._experiment.retention_days
        days = {
            key: [day for day in self._users[key].days if day - kept >= time // DAY]
            for key, time in since.items()
        }
        found = self._log.chunks(days, limit)
        return {
            key: [each for chunk in chunks for each in _decode_chunk(chunk)]
            for key, chunks in found.items()
        }

    def _owner(self, note: Note) -> str:
        """Whom an event with a user and a session counts for: the one who was given lists."""
        assert note.guest
        assert isinstance(note.record, Outcome)
        guest, enrolled = self._users.get(note.guest), self._users[note.key].enrolled
        had_list = enrolled is not None and enrolled <= note.time
        names_guests_list = (note.record.list or "").startswith(GUESTS_LIST)
        if not guest or guest.enrolled is None or (had_list and not names_guests_list):
            return note.key
        if note.guest not in (guests := self._users[note.key].guests):
            guests.append(note.guest)
        return note.guest

    def _last_buyer(self, key: str, item: str, batch: dict[str, list[Note]]) -> str:
        """Whom a refund counts against: the user, or the guest that the purchase counted for."""
        keys = [key, *self._users[key].guests]
        self._load(set(keys) - self._users.keys())
        held = self._records({each: 0 for each in keys if each in self._users}, MOST_CHUNKS)
        targets = [
            (record.time, each)
            for each, records in held.items()
            for record in (*records, *(note.record for note in batch.get(each, ())))
            if isinstance(record, Outcome) and record.target and record.item == item
        ]
        return max(targets, default=(0, key))[1]

    def _needed_since(self, key: str, notes: list[Note]) -> int | None:
        """How far back a user's records bear on these notes. Those of a list usually do not."""
        last_event, times = self._users[key].last_event, []
        for note in notes:
            if note.retry:
                times.append(min(note.time, note.arrived) - DAY)
            if isinstance(event := note.record, Outcome):
                times.append(0 if event.undo else event.time - self._window)
                if event.list and re.fullmatch(LIST_ID, event.list):
                    times.append(time_of(event.list))
            elif note.time <= last_event:  # An event overtook it on the way from another worker.
                return 0
        return min(times, default=None)

    def _add(self, key: str, notes: list[Note], held: list[Record] | None) -> None:
        user = self._users[key]
        sums, was_enrolled = self.sums[user.variant], user.enrolled
        fresh: list[Record] = []
        lists = 0
        for note in notes if held is None else _unseen(notes, held):
            record = note.record
            if isinstance(record, Outcome):
                user.last_event = max(user.last_event, record.time, note.arrived)
                fresh.append(record)
                continue
            if user.enrolled is None or note.time < user.enrolled:
                user.enrolled = note.time
            if isinstance(record, Impression):
                lists += 1
                self._shown[user.variant].update(record.items)
                _count_slots(sums, record, 1)
                fresh.append(record)
        if was_enrolled is None and user.enrolled is not None:
            sums["users"] += 1
        if held is not None:
            before = attribute(held, was_enrolled, self._window)
            counts, taken = attribute(held + fresh, user.enrolled, self._window)
            counts.subtract(before.counts)
            taken.subtract(before.taken)
            counts["lists"] = lists
            self._change_totals(user, [counts.pop(metric, 0) for metric in METRICS])
            sums.update(counts)
            self._taken[user.variant].update(taken)
        else:
            self._change_totals(user, [lists])
        if fresh:
            if self._expires not in user.days:
                user.days = sorted([*(d for d in user.days if d * DAY > self._now), self._expires])
            user.chunks += 1
            self._commit.chunks.append((key, user.chunks, _encode(fresh).decode()))

    def _change_totals(self, user: _User, changes: list[int]) -> None:
        sums = self.sums[user.variant]
        for at, change in enumerate(changes):
            if change:
                sums[METRICS[at]] += change
                sums[_SQUARES[at]] += change * (2 * user.totals[at] + change)
                user.totals[at] += change


def _count_slots(sums: Counter[str], shown: Impression, sign: int) -> None:
    sums["slots"] += sign * len(shown.items)
    sums["fallbacks"] += sign * shown.fallbacks
    sums["long_tail_shown"] += sign * shown.long_tail


def _unseen(notes: list[Note], held: list[Record]) -> Iterator[Note]:
    """Without the lists that are reported for a second time."""
    seen = {each.id for each in held if isinstance(each, Impression)}
    for note in notes:
        if isinstance(note.record, Impression):
            if note.retry and note.record.id in seen:
                continue
            seen.add(note.record.id)
        yield note
