"""`offbeat similar`."""

from typing import Annotated

import typer

from offbeat.cli.model_options import (
    Allow,
    Deny,
    FreshItems,
    Length,
    ModelFile,
    Where,
    item_ids,
    open_model,
    with_titles,
)
from offbeat.cli.output import Output, present


def similar(
    model: ModelFile,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")],
    n: Length = None,
    where: Where = None,
    allow: Allow = None,
    deny: Deny = None,
    items: FreshItems = None,
    output: Output = None,
) -> None:
    """List the items most like one item."""
    recommender = open_model(model, output, items, *allow or (), *deny or ())
    allowed, denied = item_ids(recommender, allow), item_ids(recommender, deny)
    result = recommender.similar(item, n, where=where, allow=allowed, deny=denied)
    name = recommender.fitted.name_of(recommender.items.code(item))
    present(with_titles(result.to_polars(), recommender), output, f"Like {name}")
