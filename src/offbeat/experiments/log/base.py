"""What every impression log holds, for each experiment.

- Chunks: JSON lists of one user's records. They are filed under the day on which they expire.
- Users: one JSON text for each. They expire with the experiment's last chunk.
- Counters: whole numbers by name, which say nothing about any one user, and stay.

A user is known only by a key, which differs between experiments. A day counts from 1970, in UTC.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from offbeat.errors import InputError, SettingsError
from offbeat.experiments.definition import Experiment
from offbeat.live.store import StoreError

FORMAT_VERSION = 1
#: The counters: one of sums by hour and variant, and for each variant two of items.
SUMS, SHOWN, TAKEN = "sums", "shown", "taken"


class _Head(msgspec.Struct, kw_only=True):
    format: int = FORMAT_VERSION


class Run(_Head):
    experiment: Experiment
    #: When a server last started with it.
    started: int


@dataclass
class Commit:
    experiment: str
    #: The day on which the new chunks expire.
    expires: int
    #: The users as they were read, with "" for a new one, and as they are to be.
    read: dict[str, str] = field(default_factory=dict)
    users: dict[str, str] = field(default_factory=dict)
    #: Each with its user's key and its number among that user's chunks.
    chunks: list[tuple[str, int, str]] = field(default_factory=list)
    #: What to add to each counter. An entry that comes to 0 is removed.
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    #: A deletion, which drops chunks by day and key, and does not put off the users' expiry.
    erasing: bool = False
    erased: list[tuple[int, str]] = field(default_factory=list)


class ImpressionLog(ABC):
    """For one thread at a time. Any failure is a `StoreError`."""

    def runs(self) -> dict[str, Run]:
        """The experiments by name, the latest last."""
        texts = self._runs()
        try:
            if any(msgspec.json.decode(each, type=_Head).format > FORMAT_VERSION for each in texts):
                raise StoreError("the impression log is from a newer release; upgrade Offbeat")
            runs = [msgspec.json.decode(text, type=Run) for text in texts]
        except msgspec.DecodeError as error:
            raise StoreError(f"the impression log is damaged: {error}") from None
        return {run.experiment.name: run for run in sorted(runs, key=lambda run: run.started)}

    def find(self, name: str | None) -> Experiment:
        """The experiment of this name, or else the latest."""
        if not (runs := self.runs()):
            raise InputError(
                "no experiment has run on this store; see `offbeat serve --experiment`"
            )
        if name is not None and name not in runs:
            raise InputError(f"there is no experiment {name!r}, only {', '.join(runs)}")
        return runs[name or [*runs][-1]].experiment

    def start(self, experiment: Experiment, now: int) -> None:
        """Begin or resume an experiment. One that has counted users must not change under them."""
        earlier = self.runs().get(experiment.name)
        changes = earlier and experiment.changes_from(earlier.experiment)
        if changes and any(" users " in key for key in self.counts(experiment.name, SUMS)):
            raise SettingsError(
                f"{changes[0]}: it differs from what the experiment {experiment.name!r} has run "
                "with, and the results would mix the two; change it back, or choose a new `name`"
            )
        self._start(experiment.name, msgspec.json.encode(Run(experiment, now)).decode())

    @abstractmethod
    def update(self, change: Callable[[], Commit], token: tuple[str, int] | None) -> None:
        """Write what `change` gives, whole, and as if nobody else wrote while it was reading.

        `change` may be called more than once. A writer's batch with the same `token` as its last
        is one whose answer got lost, and is passed over.
        """

    @abstractmethod
    def users(self, experiment: str, keys: Sequence[str]) -> dict[str, str]:
        """Those of the users that it holds."""

    @abstractmethod
    def chunks(self, days: Mapping[str, Sequence[int]], limit: int | None) -> dict[str, list[str]]:
        """For each key, the latest chunks that expire on its days, which ascend."""

    @abstractmethod
    def counts(self, experiment: str, name: str) -> dict[str, int]: ...

    @abstractmethod
    def size(self, experiment: str, name: str) -> int:
        """The number of entries in a counter."""

    @abstractmethod
    def expire(self, today: int) -> bool:
        """Erase some of what has expired, and say whether more may be left."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _runs(self) -> list[str]: ...

    @abstractmethod
    def _start(self, experiment: str, run: str) -> None: ...


def counter(kind: str, variant: str) -> str:
    return f"{kind} {variant}"
