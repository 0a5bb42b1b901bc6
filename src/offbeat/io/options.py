"""What the user said about a log: the keywords of `offbeat.read`, for every surface."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from offbeat.data.catalog import Kind
from offbeat.data.ids import Id
from offbeat.errors import SettingsError
from offbeat.io.tables.table import Hints

Kinds = Mapping[str, Kind]
#: In place of a column's name: the table has no such column, whatever its names suggest.
NONE = "none"
LAYOUTS = ("events", "baskets", "matrix")


@dataclass(frozen=True)
class Options:
    """None means: find out."""

    user_col: str | None = None
    item_col: str | None = None
    rating_col: str | None = None
    time_col: str | None = None
    session_col: str | None = None
    quantity_col: str | None = None
    event_col: str | None = None
    status_col: str | None = None
    meanings: Mapping[str, str] | None = None
    layout: str | None = None
    exclude: Iterable[Id] = ()
    keep: Iterable[Id] = ()
    kinds: Kinds | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.layout not in (None, *LAYOUTS):
            raise SettingsError(f"--layout is events, baskets or matrix, and not {self.layout!r}")
        if not isinstance(self.meanings or {}, Mapping):
            raise SettingsError("meanings maps a type to its meaning, as in {'wish': 'interest'}")
        for name in "exclude", "keep":
            ids = getattr(self, name)
            object.__setattr__(self, name, (ids,) if isinstance(ids, str | int) else tuple(ids))

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
        """These options, and the other keywords."""
        rest = dict(keywords)
        return cls(**{f.name: rest.pop(f.name) for f in fields(cls) if f.name in rest}), rest

    @property
    def given(self) -> dict[str, str]:
        """For each role that the user settled, the column's name or `NONE`."""
        return {
            name.removesuffix("_col"): str(value)
            for name, value in vars(self).items()
            if name.endswith("_col") and value is not None
        }

    @property
    def hints(self) -> Hints:
        """The part that says how the file is written."""
        written = self.encoding, self.separator, self.decimal, self.date_order, self.sheet
        names = tuple(name for name in self.given.values() if name != NONE)
        return Hints(*written, self.header, names, self.time_col, self.layout)
