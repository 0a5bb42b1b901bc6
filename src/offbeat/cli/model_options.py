"""What the commands that ask a model have in common."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from offbeat.cli.output import check_outputs
from offbeat.errors import InputError, SettingsError

if TYPE_CHECKING:
    import polars as pl

    from offbeat.diversity.base import Reranker
    from offbeat.recommender.recommender import Recommender

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `offbeat fit`.")]
Length = Annotated[
    int | None, typer.Option("-n", help="Items in a list; by default 10, or as fitted.")
]
Where = Annotated[
    str | None, typer.Option(metavar="EXPR", help="Only items like: price < 5 and stock > 0")
]
Allow = Annotated[
    list[str] | None, typer.Option(metavar="ID|FILE", help="Only this item, or a file's items.")
]
Deny = Annotated[
    list[str] | None, typer.Option(metavar="ID|FILE", help="Never this item, or a file's items.")
]
RerankSettings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the re-ranker.")
]
FreshItems = Annotated[
    Path | None, typer.Option("--items", metavar="FILE", help="Fresh attributes, such as stock.")
]


def open_model(
    model: Path, output: Path | None, items: Path | None = None, *inputs: Any
) -> "Recommender":
    """Load the model, once it is clear that the result can be written."""
    from offbeat.recommender.recommender import load

    check_outputs([model, items, *inputs], output)
    return load(model) if items is None else load(model).with_items(items)


def parse_setting(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`. The settings classes turn text into numbers; commas make a list."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise SettingsError(f"--set takes KEY=VALUE, as in --set vector_size=50, not {text!r}")
    value = re.sub(r"(?<!\d)\.(?=\d)", "0.", value)  # JSON has no .5
    parts = value.strip("[]()").split(",")
    plain = None if value.lower() == "none" else value
    return key.replace("-", "_"), [part.strip() for part in parts] if len(parts) > 1 else plain


def make_reranker(name: str, settings: list[str] | None) -> "Reranker":
    from offbeat.diversity import RERANKERS

    if name not in RERANKERS:
        raise SettingsError(f"there is no re-ranker {name!r}; choose from {', '.join(RERANKERS)}")
    return RERANKERS[name].from_dict(dict(map(parse_setting, settings or ())))


def item_ids(recommender: "Recommender", given: list[str] | None) -> list[Any] | None:
    """The ids that `--allow` or `--deny` name. A wrong file must not pass for unknown ids."""
    if not given:
        return None
    from offbeat.data.ids import Ids
    from offbeat.io.pairs import read_ids
    from offbeat.recommender.catalogs import check_overlap

    ids: list[Any] = []
    for name in given:
        if recommender.items.code(name) >= 0:
            ids.append(name)
        elif Path(name).exists():
            listed = Ids.of(read_ids(name))
            if len(listed):
                check_overlap(recommender.items, listed, f"the model and {name}")
            ids += listed.values
        else:
            raise InputError(f"{name!r} is neither an item of the model nor a file")
    return ids


def with_titles(frame: "pl.DataFrame", recommender: "Recommender") -> "pl.DataFrame":
    """The frame with a title beside each item, if the catalogue has titles."""
    titles = recommender.catalog.titles if recommender.catalog else None
    if titles is None:
        return frame
    codes = recommender.items.encode(frame["item"])
    column = titles.extend_constant(None, 1).gather(codes).rename("title")  # -1 is unknown
    return frame.clone().insert_column(frame.get_column_index("item") + 1, column)
