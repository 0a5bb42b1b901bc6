"""One user's sequence, an item at a time, in constant time and memory."""

import math
import numbers
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import compress, pairwise
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from offbeat.dance.detector import Detector
from offbeat.dance.track import Track, what_moved
from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, id_text
from offbeat.data.interactions import microseconds
from offbeat.errors import InputError
from offbeat.io.columns.plays import SHORTEST_LISTEN
from offbeat.similarity.rows import Row, Value, pack_rows, plain_value, row_of

#: Seconds since 1970 stay below this until the year 5138; milliseconds passed it in 1973.
_LATEST_SECOND = 1e11


class Change(NamedTuple):
    """A new context. It began at `position`, with `item`."""

    position: int
    item: Any
    diversity: float
    #: 0 at a pause, which is confirmed before the items are judged.
    score: float
    moved: tuple[str, ...]
    pause: bool


class _Observation(NamedTuple):
    item: str | int
    values: dict[str, Value]


class _Saved(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    position: Annotated[int, msgspec.Meta(ge=0)]
    context_start: Annotated[int, msgspec.Meta(ge=0)]
    ended_at: int | None
    recent: list[_Observation]
    #: The position of each of `recent`, where skips lie between or after them.
    positions: list[int] = []


class Stream:
    """One user's sequence, an item at a time. `Dance.stream` makes it.

    It finds the changes that `Dance.detect` finds in the same events.

    Attributes:
        context_start: The position of the current context's first item.

    Example:
        >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
        >>> stream = dance.stream()
        >>> changes = [stream.update(item) for item in ["t1", "t2", "t3"]]
        >>> stream.position
        3
    """

    _ended_at: int | None

    def __init__(
        self, detector: Detector, catalog: Catalog, pause: int | None, state: str | bytes | None
    ) -> None:
        self._detector, self._catalog, self._pause = detector, catalog, pause
        self._scratch, self._memory = detector.scratch(1), detector.memory
        # A decision rests on a few items' scores, and each of those on a few items before it.
        self._kept = self._memory + (2 if detector.learned else detector.lags + 2)
        self._mask = (1 << (self._memory + 3).bit_length()) - 1
        self._restart()
        if state is not None:
            self._restore(state)

    @property
    def position(self) -> int:
        """How many items the stream has taken."""
        return self._position

    @property
    def diversity(self) -> float:
        """The relative diversity of the newest item; NaN if nothing can be compared."""
        if self._position and not (self._positions and self._positions[-1] == self._position - 1):
            return math.nan  # it was skipped
        return float(self._track.diversity[(self._taken - 1) & self._mask])

    def update(
        self,
        item: Any,
        time: datetime | float | str | None = None,
        attributes: Mapping[str, Any] | None = None,
        duration: timedelta | float | None = None,
        skipped: bool | None = None,
    ) -> Change | None:
        """Take the next item.

        Args:
            item: Its id.
            time: When it began: a datetime, ISO text or seconds since 1970.
            attributes: Values for this one event, in place of the catalogue's.
            duration: How long it played, as a timedelta or in seconds. A pause counts from its end.
            skipped: Whether it was skipped; by default, whether `duration` is under 30 seconds.

        Returns:
            The change that this item confirms, which may lie a few items back; or None. Its
            fields are `position`, `item`, `diversity`, `score`, `moved` (attributes) and `pause`.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> stream = dance.stream()
            >>> stream.update("t1", time="2026-01-05T08:00")
            >>> stream.update("t2", time="2026-01-05T20:00").pause
            True
        """
        label = _label(item)
        values = {} if attributes is None else self._checked(attributes)
        start = None if time is None else _start(time)
        length = None if duration is None else _length(duration)
        end = start if start is None or length is None else start + length
        if skipped is None:
            skipped = length is not None and length < SHORTEST_LISTEN
        silence = 0 if start is None or self._ended_at is None else start - self._ended_at
        self._ended_at = end
        paused = self._pause is not None and silence > self._pause
        self._position += 1
        if skipped and not paused and self._detector.rule.ignores_skips:
            return None
        confirmed = self._take(_Observation(label, values), self._position - 1, paused)
        return self._report(self._taken - 1 if paused else confirmed, paused)

    def flush(self) -> Change | None:
        """End the sequence, and judge its last items. The next `update` starts a new one.

        Returns:
            A change among those items, or None.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> stream = dance.stream()
            >>> stream.update("t1"), stream.flush(), stream.position
            (None, None, 0)
        """
        change = self._report(self._scan(self._taken, ended=True), False)
        self._restart()
        return change

    def to_json(self) -> str:
        """Save the stream's whole state: its last few items and their position.

        Returns:
            Text, from which `Dance.stream` resumes.

        Example:
            >>> dance = offbeat.Dance(detector="paper").fit("demo/plays.csv", "demo/tracks.csv")
            >>> stream = dance.stream()
            >>> stream.update("t1")
            >>> dance.stream(stream.to_json()).position
            1
        """
        saved = _Saved(self.position, self.context_start, self._ended_at, list(self._recent))
        if self._positions and self._positions[0] != self.position - len(self._positions):
            saved.positions = list(self._positions)
        return msgspec.json.encode(saved).decode()

    def _restart(self) -> None:
        slots, similarity = self._mask + 1, self._detector.similarity
        item, change = np.full(slots, UNKNOWN, np.int32), np.zeros(slots, np.bool_)
        self._track = Track.of(item, change, len(similarity.names))
        self._offsets = np.zeros(2, np.int64)
        self._recent: deque[_Observation] = deque(maxlen=self._kept)
        self._positions: deque[int] = deque(maxlen=self._kept)
        #: The rows of the latest items, by slot, while one of them was described by the caller.
        self._rows: list[Row] = []
        #: `_taken` counts only the events that the kernels have seen.
        self._taken = self._position = self._described_until = 0
        self._ended_at = None
        self.context_start = 0

    def _take(self, event: _Observation, at: int, paused: bool) -> int:
        position, slot = self._taken, self._taken & self._mask
        code = self._catalog.ids.code(event.item)
        self._track.item[slot] = code if code != UNKNOWN else self._unknown_code(event.item)
        self._track.change[slot] = paused
        self._recent.append(event)
        self._positions.append(at)
        if event.values:
            self._described_until = position + self._memory
        if position > self._described_until:
            self._rows = []
        elif self._rows:
            self._rows[slot] = row_of(self._detector.similarity, code, event.values)
        elif event.values:
            known = np.where(self._track.item < len(self._catalog), self._track.item, UNKNOWN)
            self._rows = [row_of(self._detector.similarity, each, {}) for each in (*known, UNKNOWN)]
            self._rows[slot] = row_of(self._detector.similarity, code, event.values)
        self._taken += 1
        return self._scan(position, ended=False)

    def _unknown_code(self, item: str | int) -> int:
        """A code for an item that the catalogue lacks. A recent repeat gets the same code."""
        for lag in range(1, min(self._memory, len(self._recent)) + 1):
            if str(self._recent[-lag].item) == str(item):
                return int(self._track.item[(self._taken - lag) & self._mask])
        return len(self._catalog) + self._taken % 2**30

    def _scan(self, resume: int, ended: bool) -> int:
        detector, rows = self._detector, self._rows
        packed = pack_rows(detector.similarity.packed, rows) if rows else detector.similarity.packed
        self._offsets[1] = self._taken
        sequence = self._offsets, resume, self._mask
        return detector.advance(packed, self._track, self._scratch, *sequence, bool(rows), ended)

    def _report(self, at: int, paused: bool) -> Change | None:
        if at < 0:
            return None
        track, slot = self._track, at & self._mask
        similarity, curves = self._detector.similarity, track.by_attribute
        before = curves[(at - 1) & self._mask]
        flags = what_moved(
            before, curves[slot], track.moved[slot], similarity.packed.weights, paused
        )
        self.context_start = self._positions[at - self._taken]
        return Change(
            self.context_start,
            self._recent[at - self._taken].item,
            float(track.diversity[slot]),
            0.0 if paused else float(track.score[slot]),
            tuple(compress(similarity.names, flags.tolist())),
            paused,
        )

    def _checked(self, attributes: Mapping[str, Any]) -> dict[str, Value]:
        if not isinstance(attributes, Mapping):
            raise InputError(f"attributes must be a dict, not {type(attributes).__name__}")
        kinds, used = self._catalog.kinds, self._detector.similarity.names
        if unknown := [name for name in attributes if name not in kinds]:
            known = ", ".join(kinds) or "none"
            raise InputError(f"there is no attribute {unknown[0]!r}; there are: {known}")
        return {n: plain_value(kinds[n], n, value) for n, value in attributes.items() if n in used}

    def _restore(self, state: str | bytes) -> None:
        try:
            saved = msgspec.json.decode(state, type=_Saved)
        except (msgspec.DecodeError, TypeError) as error:
            raise InputError(f"this is not a saved stream: {error}") from None
        positions = saved.positions or range(saved.position - len(saved.recent), saved.position)
        bounds = [-1, *positions, saved.position]
        ordered = all(one < other for one, other in pairwise(bounds))
        if not ordered or len(positions) != len(saved.recent) or saved.context_start > bounds[-1]:
            raise InputError("this saved stream is damaged: its positions do not fit its items")
        for event, at in list(zip(saved.recent, positions, strict=True))[-self._kept :]:
            self._take(_Observation(event.item, self._checked(event.values)), at, False)
        # The replay has seen neither the pauses nor what came earlier, so its changes do not count.
        self._track.change[:] = False
        if saved.context_start and saved.context_start in self._positions:
            taken = self._positions.index(saved.context_start)
            self._track.change[taken & self._mask] = self._taken - taken <= self._mask
        self._position, self.context_start = saved.position, saved.context_start
        self._ended_at = saved.ended_at


def _label(item: Any) -> str | int:
    """An item's id, as JSON holds it."""
    if type(item) is int or (type(item) is str and item):
        return item
    several = isinstance(item, Collection) and not isinstance(item, str)
    if several or item in (None, "") or (isinstance(item, numbers.Real) and math.isnan(item)):
        raise InputError(f"a stream takes one item's id at a time, not {item!r:.60}")
    return id_text(item)


def _start(time: Any) -> int:
    if not isinstance(time, numbers.Real):
        with suppress(ValueError):
            return microseconds(
                time if isinstance(time, datetime) else datetime.fromisoformat(f"{time}")
            )
    elif abs(float(time)) < _LATEST_SECOND:
        return microseconds(float(time))
    raise InputError(f"time={time!r:.60} is not a datetime, ISO text or seconds since 1970")


def _length(duration: Any) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not (isinstance(seconds, numbers.Real) and 0 <= float(seconds) < _LATEST_SECOND):
        raise InputError(f"duration={duration!r:.60} is not a timedelta or a number of seconds")
    return microseconds(float(seconds))
