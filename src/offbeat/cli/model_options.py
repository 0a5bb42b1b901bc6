"""What the commands that ask a model have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import polars as pl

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
FreshItems = Annotated[
    Path | None, typer.Option("--items", metavar="FILE", help="Fresh attributes, such as stock.")
]


def open_model(
    model: Path, output: Path | None, items: Path | None = None, *inputs: Any
) -> "Recommender":
    """Load the model, once it is clear that the result can be written."""
    from offbeat.io.atomic import check_output
    from offbeat.io.results import check_table_path
    from offbeat.recommender.recommender import load

    if output is not None:
        check_output(output, [model, items, *inputs])
        check_table_path(output)
    return load(model) if items is None else load(model).with_items(items)


def item_ids(recommender: "Recommender", given: list[str] | None) -> list[Any] | None:
    """The ids that `--allow` or `--deny` name. A mistyped file must not pass for an unknown id."""
    if not given:
        return None
    from offbeat.errors import InputError
    from offbeat.io.pairs import read_ids

    ids: list[Any] = []
    for name in given:
        if recommender.items.code(name) >= 0:
            ids.append(name)
        elif Path(name).exists():
            ids += read_ids(name).to_list()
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
