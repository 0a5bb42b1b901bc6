"""LOG, `--items` and the reader's options, declared once for every command that reads a log."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from offbeat.errors import SettingsError
lazy from offbeat.data.catalog import Catalog
lazy from offbeat.data.interactions import Interactions
lazy from offbeat.io.items import read_items_of_log
lazy from offbeat.io.log import Reading, announced, read_log
lazy from offbeat.io.options import Options
lazy from offbeat.io.tables.table import Hints


def option(metavar: str, text: str, *names: str) -> Any:
    """An option whose help names its default, if it has one."""
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


@dataclass(frozen=True)
class LogSource:
    """What the user said about the input files. Each field is an argument or an option."""

    log: Annotated[
        str, typer.Argument(metavar="LOG", help="A file, folder, zip, quoted glob, or - for stdin.")
    ]
    items_file: Annotated[str | None, option("FILE", "Titles and attributes.", "--items")] = None
    user_col: Annotated[str | None, option("NAME", "The column of users.")] = None
    item_col: Annotated[str | None, option("NAME", "The column of items.")] = None
    rating_col: Annotated[str | None, option("NAME", "The column of ratings, or none.")] = None
    time_col: Annotated[str | None, option("NAME", "The column of times, or none.")] = None
    session_col: Annotated[str | None, option("NAME", "Sessions or baskets, or none.")] = None
    quantity_col: Annotated[str | None, option("NAME", "Quantities ordered, or none.")] = None
    event_col: Annotated[str | None, option("NAME", "Event types, or none.")] = None
    status_col: Annotated[str | None, option("NAME", "Orders' statuses, or none.")] = None
    meaning: Annotated[
        list[str] | None,
        option("TYPE=MEANING", "Take a type as target, interest, dislike, undo or ignore."),
    ] = None
    layout: Annotated[str | None, option("events|baskets|matrix", "What a row holds.")] = None
    items_id_col: Annotated[str | None, option("NAME", "The items file's column of ids.")] = None
    kind: Annotated[
        list[str] | None,
        option("NAME=KIND", "Take an attribute as number, boolean, category, terms or text."),
    ] = None
    exclude: Annotated[list[str] | None, option("ID", "Leave this item out of the log.")] = None
    keep: Annotated[list[str] | None, option("ID", "Keep an item that looks like a fee.")] = None
    encoding: Annotated[str | None, option("NAME", "The text encoding, as in cp1250.")] = None
    separator: Annotated[str | None, option("TEXT", "What stands between columns.")] = None
    decimal: Annotated[str | None, option(".|,", "The decimal mark.")] = None
    date_order: Annotated[str | None, option("dmy|mdy|ymd", "How to read 03/04/21.")] = None
    sheet: Annotated[str | None, option("NAME", "The log's sheet in a workbook.")] = None
    items_sheet: Annotated[str | None, option("NAME", "The items' sheet in a workbook.")] = None
    no_header: Annotated[bool, option("", "The log's first row is data.", "--no-header")] = False

    @property
    def names(self) -> list[str | None]:
        """The log and the items file, as they were typed."""
        return [self.log, self.items_file]

    def events(self) -> Interactions:
        """The log. Its `catalog` holds what its own columns say about the items."""
        return self.read(self.log)

    def read(self, path: str | Path) -> Interactions:
        """Another log, with the same options."""
        return announced(self.reading(path).events)

    def reading(self, path: str | Path | None = None) -> Reading:
        """The log with the reader's workings."""
        return read_log(self.log if path is None else path, self.options, self._items)

    @property
    def options(self) -> Options:
        """The reader's options."""
        respelled = {
            "meanings": _pairs(self.meaning, "--meaning takes TYPE=MEANING, as in wish=interest"),
            "kinds": None if self.items_file else self._kinds(),
            "exclude": self.exclude or (),
            "keep": self.keep or (),
            "header": False if self.no_header else None,
        }
        return Options.split(vars(self) | respelled)[0]

    @property
    def listed(self) -> Catalog | None:
        """The items file, if one was given."""
        return self._items(None)

    def _items(self, logs_column: str | None) -> Catalog | None:
        """It is read once: it may be a pipe."""
        if self.items_file is not None and "_listed" not in vars(self):
            hints = Hints(self.encoding, None, self.decimal, self.date_order, self.items_sheet)
            vars(self)["_listed"] = read_items_of_log(
                self.items_file, logs_column, self.items_id_col, self._kinds(), hints
            )
        return vars(self).get("_listed")

    def arguments(self) -> list[str]:
        """The words of a command line that says the same."""
        words = [self.log]
        for field in fields(self)[1:]:
            option = "--" + field.name.removesuffix("_file").replace("_", "-")
            value = getattr(self, field.name)
            for each in value if isinstance(value, list | tuple) else [value] * bool(value):
                words += [option] if each is True else [option, each]
        return words

    def _kinds(self) -> dict[str, Any]:
        return _pairs(self.kind, "--kind takes NAME=KIND, as in --kind year=category")


def _pairs(texts: list[str] | None, usage: str) -> dict[str, Any]:
    pairs = [text.rpartition("=") for text in texts or ()]
    if not all(name for name, _, _ in pairs):
        raise SettingsError(usage)
    return {name: value for name, _, value in pairs}


def reads_log(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the fields of `LogSource`, and hand them to its first parameter as one."""
    log, items, *options = inspect.signature(LogSource).parameters.values()
    _, *own = inspect.signature(command, eval_str=True).parameters.values()

    @functools.wraps(command)
    def run(**given: Any) -> None:
        source = LogSource(**{field.name: given.pop(field.name) for field in fields(LogSource)})
        command(source, **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (log, items, *own, *options)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
