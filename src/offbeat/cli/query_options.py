"""The options of a `Query` on the command line, and what commands that ask a model share."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
lazy import tomllib

import typer
lazy import polars as pl

from offbeat.errors import InputError, SettingsError
from offbeat.query.query import OPTIONS, PerUser
lazy from offbeat.data.ids import Ids
lazy from offbeat.data.joins import check_overlap
lazy from offbeat.diversity import make_reranker
lazy from offbeat.diversity.base import Reranker
lazy from offbeat.io.lists import names_users, read_ids, read_user_items
lazy from offbeat.query.attributes import attribute_columns
lazy from offbeat.query.rules import Rules
lazy from offbeat.recommender import Recommender

_Command = Callable[..., None]
_KEYWORD = inspect.Parameter.KEYWORD_ONLY
RERANKER_NAMES = "mmr|dpp|reverse-popularity|cover|boosts"
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `offbeat fit`.")]
RerankSettings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the re-ranker.")
]
AtMost = Annotated[
    list[str] | None,
    typer.Option(metavar="ATTRIBUTE=N", help="A rule: no more items than this share a value."),
]
Spacing = Annotated[
    list[str] | None,
    typer.Option(metavar="ATTRIBUTE=N", help="A rule: so many others between two of one value."),
]
Shown = Annotated[
    list[str] | None,
    typer.Option("--attribute", metavar="NAME", help="A column to add beside each title."),
]
FreshItems = Annotated[
    Path | None, typer.Option("--items", metavar="FILE", help="Today's stock, and new products.")
]
#: Where the command line differs from `Query`: a type, a placeholder, or the option's spelling.
_TYPES: dict[str, Any] = {"allow": list[str] | None, "deny": list[str] | None, "rerank": str | None}
_TYPES |= {"rules": Path | None}
_PLACEHOLDERS = {"where": "EXPR", "allow": "ID|FILE", "deny": "ID|FILE", "adventure": "0..1"}
_PLACEHOLDERS |= {"rerank": RERANKER_NAMES, "rules": "FILE.toml"}
_SPELLINGS = {"n": ["-n"], "explain": ["--explain"]}


def takes_query(*names: str) -> Callable[[_Command], _Command]:
    """Give a command these options of `Query`, and hand them to its `options` parameter."""

    def option(name: str) -> inspect.Parameter:
        kind, default, text = OPTIONS[name]
        shown = typer.Option(*_SPELLINGS.get(name, ()), metavar=_PLACEHOLDERS.get(name), help=text)
        annotation = Annotated[_TYPES.get(name, kind), shown]  # type: ignore[valid-type]
        return inspect.Parameter(name, _KEYWORD, default=default, annotation=annotation)

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            command(options={name: given.pop(name) for name in names}, **given)

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [
            parameter.replace(kind=_KEYWORD)
            for each in own
            for parameter in (map(option, names) if each.name == "options" else [each])
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def parse_setting(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`. The settings classes turn text into numbers; commas make a list."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SettingsError(f"--set takes KEY=VALUE, as in --set vector_size=50, not {text!r}")
    value = re.sub(r"(?<!\d)\.(?=\d)", "0.", value)  # JSON has no .5
    parts = value.strip("[]()").split(",")
    plain = None if value.lower() == "none" else value
    return key.replace("-", "_"), [part.strip() for part in parts] if len(parts) > 1 else plain


def parse_reranker(name: str, settings: list[str] | None) -> Reranker:
    return make_reranker(name, dict(map(parse_setting, settings or ())))


def parse_rules(
    file: Path | None, at_most: list[str] | None, spacing: list[str] | None
) -> Rules | None:
    """The rules of a TOML file, with those of the two options laid over them."""
    try:
        values = tomllib.loads(file.expanduser().read_text("utf-8-sig")) if file else {}
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"cannot read {file} as TOML: {error}") from None
    rules = Rules.from_dict(values)
    for name, texts in ("at_most", at_most or ()), ("spacing", spacing or ()):
        for attribute, _, count in (text.rpartition("=") for text in texts):
            if not attribute:
                option = name.replace("_", "-")
                raise SettingsError(f"--{option} takes ATTRIBUTE=N, as in --{option} artist=2")
            rules = rules.replace(**{name: getattr(rules, name) | {attribute: count.strip()}})
    return rules if file or at_most or spacing else None


def item_filter(recommender: Recommender, given: list[str] | None) -> Any:
    """What `--allow` or `--deny` name. A wrong file must not pass for unknown ids."""
    if not given:
        return None
    ids: list[Any] = []
    tables = []
    for name in given:
        if recommender.items.code(name) >= 0:
            ids.append(name)
            continue
        if not Path(name).exists():
            raise InputError(f"{name!r} is neither an item of the model nor a file")
        if names_users(name):
            tables.append(table := read_user_items(name).cast(pl.String))
            listed = Ids.of(table["item"])
            if len(table) and len(recommender.users):
                check_overlap(recommender.users, Ids.of(table["user"]), f"the users and {name}")
        else:
            ids += (listed := Ids.of(read_ids(name))).values
        if len(listed):
            check_overlap(recommender.items, listed, f"the model and {name}")
    return PerUser(pl.concat(tables), ids) if tables else ids


def shown_attributes(recommender: Recommender, names: list[str] | None = None) -> list[str]:
    """The title, if the catalogue has titles, and then what `--attribute` names."""
    titled = recommender.catalog is not None and recommender.catalog.title is not None
    return list(attribute_columns(recommender.catalog, ["title"] * titled + (names or [])))
