"""The experiment file, and the split of users that follows from it."""

import hashlib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from offbeat.data.ids import spellings
from offbeat.data.interactions import MINUTE
from offbeat.errors import SettingsError
from offbeat.query.query import OPTIONS

HOUR = 60 * MINUTE
MAX_VARIANTS, MAX_FILE_BYTES = 10, 50_000
#: What is counted for each user.
type Metric = Literal["lists", "clicks", "targets", "all_targets"]
METRICS: tuple[Metric, ...] = ("lists", "clicks", "targets", "all_targets")
_ONE_LINE = r"^[^\x00-\x1f]*\Z"
_Name = Annotated[str, Meta(min_length=1, max_length=100, pattern=_ONE_LINE)]


class Variant(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    share: Annotated[float, Meta(ge=0.001, le=1)]
    #: A model file, in place of the server's own.
    model: Annotated[str, Meta(min_length=1, pattern=_ONE_LINE)] | None = None
    bestsellers: bool = False
    #: The shop's own system makes the lists, and reports them.
    external: bool = False
    #: Options of a query.
    options: dict[str, Any] = field(default_factory=dict)

    def describe(self) -> str:
        if self.external:
            return "your own system"
        source = "best-sellers" if self.bestsellers else Path(self.model or "the served model").name
        options = (f"{name} = {_json(value)}" for name, value in sorted(self.options.items()))
        return ", ".join([source, *options])


class Experiment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: _Name
    #: The first is the control, with which the others are compared.
    variants: dict[str, Variant]
    #: The one metric that decides.
    metric: Metric = "all_targets"
    #: The smallest gain that is worth finding.
    lift: Annotated[float, Meta(ge=0.001, le=1)] = 0.1
    #: How long after a list an event on one of its items counts for it.
    window_hours: Annotated[float, Meta(gt=0, le=24 * 365)] = 24
    retention_days: Annotated[int, Meta(ge=2, le=366)] = 30
    simulated: bool = False

    def assign(self, user: str) -> tuple[str, str]:
        """A user's variant, and the key that stands for the user in the impression log."""
        digest = hashlib.sha256(f"{self.name}:{min(spellings(user), key=len)}".encode()).hexdigest()
        place = int(digest[:8], 16) / 2**32
        for name, variant in self.variants.items():  # noqa: B007
            if (place := place - variant.share) < 0:
                break
        return name, digest[8:32]

    def changes_from(self, earlier: Experiment) -> list[str]:
        """The keys that differ, of those that must stay fixed once users are counted."""
        if list(self.variants) != list(earlier.variants):
            return ["variants"]
        fixed = ("metric", "window_hours", "retention_days", "simulated")
        return [key for key in fixed if getattr(self, key) != getattr(earlier, key)] + [
            f"variants.{name}"
            for (name, new), old in zip(
                self.variants.items(), earlier.variants.values(), strict=True
            )
            if abs(new.share - old.share) > 1e-9 or new.describe() != old.describe()
        ]


def read_experiment(path: Path) -> Experiment:
    """The checked file. Its shares add up to 1, and its models' paths are absolute."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise SettingsError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return _experiment(tomllib.loads(content.decode("utf-8-sig")), path.absolute().parent)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not TOML in UTF-8: {error}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def checked[Kind](given: Any, kind: type[Kind], within: str = "") -> Kind:
    """`given` as a `kind`, or else an error that begins with the key at fault."""
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        text, _, path = str(error).partition(" - at `$")
        key = f"{within}{path.removesuffix('`')}".removeprefix(".")
        if key == "metric":
            text = f"choose from {', '.join(METRICS)}"
        elif repr(_ONE_LINE) in text:
            text = "it has a line break or another control character; write a backslash as \\\\"
        raise SettingsError(f"{key}: {text}") from None


def _experiment(table: dict[str, Any], folder: Path) -> Experiment:
    _check_keys(table, Experiment.__struct_fields__, "")
    if "name" not in table:
        raise SettingsError('name: it is missing; begin the file with a line such as name = "wide"')
    tables = table.get("variants")
    if not (isinstance(tables, dict) and 1 <= len(tables) <= MAX_VARIANTS):
        raise SettingsError(f"variants: give from 1 to {MAX_VARIANTS}, each as [variants.NAME]")
    equal = not any(isinstance(each, dict) and "share" in each for each in tables.values())
    variants = {
        name: _variant(name, each, 1 / len(tables) if equal else None, folder)
        for name, each in tables.items()
    }
    total = sum(variant.share for variant in variants.values())
    if abs(total - 1) > 0.0101:  # three times 0.33 will do
        raise SettingsError(f"variants: each `share` adds to a total of {total:g}, and not of 1")
    experiment = checked(table | {"variants": {}}, Experiment)
    if experiment.window_hours > 24 * (experiment.retention_days - 1):
        raise SettingsError("window_hours: it must be at least a day shorter than retention_days")
    for name, variant in variants.items():
        experiment.variants[name] = msgspec.structs.replace(variant, share=variant.share / total)
    return experiment


def _variant(name: str, table: Any, share: float | None, folder: Path) -> Variant:
    key = f"variants.{name}"
    checked(name, _Name, key)
    own = ("share", "model", "bestsellers", "external")
    _check_keys(checked(table, dict, key), (*own, *OPTIONS), f"{key}.")
    if not (share or "share" in table):
        raise SettingsError(f"{key}.share: it is missing; give it for every variant or for none")
    options = {option: value for option, value in table.items() if option in OPTIONS}
    given = {each: table[each] for each in own if each in table}
    variant = checked({"share": share, "options": options} | given, Variant, key)
    if variant.external and (others := (table.keys() - {"share", "external"})):
        raise SettingsError(f"{key}.{min(others)}: an external variant takes only a share")
    if variant.bestsellers and "adventure" in options:
        raise SettingsError(f"{key}.adventure: best-sellers have no boosts")
    if variant.model:
        path = folder / os.path.expanduser(variant.model)
        return msgspec.structs.replace(variant, model=str(path))
    return variant


def _check_keys(table: dict[str, Any], known: tuple[str, ...], within: str) -> None:
    if unknown := [key for key in table if key not in known]:
        raise SettingsError(f"{within}{unknown[0]}: there is no such key, only {', '.join(known)}")


def _json(value: Any) -> str:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return msgspec.json.encode(value, order="sorted").decode()
