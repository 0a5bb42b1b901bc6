"""From the options that describe a split to training and test logs."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal

import msgspec

from offbeat.data import splits
from offbeat.data.interactions import SECOND, Interactions, microseconds
from offbeat.errors import InputError, SettingsError
from offbeat.io.log import read_with_items
from offbeat.kernels.types import Flags
from offbeat.parallel import before_polars
from offbeat.settings import Settings

Method = Literal["auto", "time", "random", "k-fold", "leave-last-out"]
Folds = Annotated[int, msgspec.Meta(ge=2, le=100)]
Seed = Annotated[int, msgspec.Meta(ge=0)]
TEST_SHARE = 0.2


class Splitting(Settings, frozen=True, kw_only=True):
    """How to hold out test events; see `split`."""

    split: Method = "auto"
    test_share: Annotated[float, msgspec.Meta(gt=0, lt=1)] = TEST_SHARE
    test_from: Any = None
    folds: Folds | None = None
    seed: Seed = 0
    repeats: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for option, method in (("test_from", "time"), ("folds", "k-fold")):
            if getattr(self, option) is not None:
                if self.split not in ("auto", method):
                    raise SettingsError(f"{option} does not go with split={self.split!r}")
                self._settle("split", method)
        sized = self.test_from is not None or self.split in ("k-fold", "leave-last-out")
        if sized and self.test_share != TEST_SHARE:
            raise SettingsError("test_share does not go with test_from, folds or leave-last-out")

    def parts(self, events: Interactions) -> Iterator[tuple[Interactions, Interactions]]:
        """Each fold's training and test events, with the log's codes."""
        if not len(events.users):
            raise InputError(
                "the log names no user to test; baskets can stand in as the user column"
            )
        for test in self._tests(events):
            if test.all() or not test.any():
                part = "training" if test.any() else "test"
                raise InputError(f"the split leaves no {part} events, of {len(events):,} in all")
            yield events.take(~test), events.take(test)

    def describe(self, events: Interactions, test: Interactions) -> str:
        """One sentence for the method."""
        share = f"{len(test):,} of {len(events):,} events"
        drawn = "events" if self.repeats else "user-item pairs"
        match self._method(events):
            case "time":
                assert test.time is not None
                start = datetime.fromtimestamp(test.time.min() / SECOND, UTC)
                return f"The test is the {share} from {start:%Y-%m-%d %H:%M} UTC on."
            case "random":
                return f"The test is {share}: random {drawn}, with seed {self.seed}."
            case "k-fold":
                return (
                    f"Random {drawn} form {self.folds or 5} folds (seed {self.seed}); "
                    "figures are means over them, and counts below are the last fold's."
                )
        return f"The test is each user's last event, and any at the same time: {share}."

    def _method(self, events: Interactions) -> Method:
        if self.split != "auto":
            return self.split
        return "time" if splits.spans_time(events) else "random"

    def _tests(self, events: Interactions) -> list[Flags]:
        match self._method(events):
            case "time" if self.test_from is not None:
                return [splits.split_at(events, _test_start(self.test_from))]
            case "time":
                return [splits.time_split(events, self.test_share)]
            case "random":
                return [splits.random_split(events, self.test_share, self.seed, self.repeats)]
            case "k-fold":
                return splits.k_fold(events, self.folds or 5, self.seed, self.repeats)
        return [splits.leave_last_out(events)]


def split(
    events: Any,
    split: Method = "auto",
    *,
    items: Any = None,
    test_share: float = TEST_SHARE,
    test_from: str | date | None = None,
    seed: int = 0,
    repeats: bool = False,
) -> tuple[Interactions, Interactions]:
    """Split a log as `evaluate` does with the same options, so that another tool can take part.

    Args:
        events: Whatever `offbeat.read` takes, or its result.
        split: `time`, `random` or `leave-last-out`. `auto` is `time` where the log has times.
        items: The items, whose names tell which of a shop's lines are fees.
        test_share: The share of the log to hold out.
        test_from: In place of a share, the date at which the test begins; in UTC unless it says.
        seed: Of a random split.
        repeats: Draw single events at random, and not user-item pairs with all their events.

    Returns:
        The training events and the test events.

    Example:
        >>> training, test = offbeat.split("demo/plays.csv", test_from="2025-10-01")
        >>> bool(training.time.max() < test.time.min())
        True
    """
    before_polars("`split`")
    if split == "k-fold":
        raise SettingsError("k-fold has no single training part; choose another split")
    splitting = Splitting(
        split=split, test_share=test_share, test_from=test_from, seed=seed, repeats=repeats
    )
    training, test = next(splitting.parts(read_with_items(events, items)[0]))
    return training.compact(), test.compact()


def _test_start(moment: str | date) -> int:
    try:
        return microseconds(datetime.fromisoformat(str(moment)))
    except ValueError:
        raise SettingsError(f"test_from takes a date such as 2025-10-01, not {moment!r}") from None
