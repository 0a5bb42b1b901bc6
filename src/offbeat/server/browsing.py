"""What the page looks up: an overview of the model, its items and its users."""

import polars as pl

from offbeat.recommender import Recommender
from offbeat.server import messages

_DESCRIBING_COLUMNS = 3


def overview(recommender: Recommender) -> messages.Overview:
    fitted, goal = recommender.fitted, recommender.goal
    return messages.Overview(
        model=fitted.model.name,
        users=len(fitted.users),
        items=len(fitted.items),
        n=goal.n,
        repeats=goal.repeats,
        adventure=fitted.tuning.chosen.adventure
        if fitted.tuning and fitted.boosts is not None
        else None,
        attributes=dict(fitted.catalog.kinds) if fitted.catalog else {},
        event_types=dict(fitted.types.by_name),
    )


def find_items(items: pl.DataFrame, request: messages.Search) -> list[messages.Item]:
    """The `searchable` items that match every word, an exact id first."""
    words = [
        pl.col("text").str.contains(word, literal=True) for word in request.search.lower().split()
    ]
    found = items.filter(True, *words)
    found = found.sort(pl.col("item") != request.search, maintain_order=True).head(request.n)
    return [messages.Item(*row) for row in found.select("item", "title", "about").rows()]


def find_users(recommender: Recommender, request: messages.Search) -> list[str]:
    """The fitted users whose id begins with `search`."""
    users = recommender.users.labels.cast(pl.String)
    return users.filter(users.str.starts_with(request.search)).head(request.n).to_list()


def searchable(recommender: Recommender) -> pl.DataFrame:
    """The items with the text that a search looks at, the most popular first."""
    catalog = recommender.catalog
    table = pl.DataFrame({"item": recommender.items.labels.cast(pl.String)})
    title, about = pl.lit(None, pl.String), pl.lit("")
    if catalog:
        title = title if catalog.titles is None else pl.lit(catalog.titles)
        columns = [
            catalog.attributes[name].list.join(", ")
            if kind == "terms"
            else catalog.attributes[name]
            for name, kind in catalog.kinds.items()
            if kind in ("category", "terms") and name != catalog.title
        ][:_DESCRIBING_COLUMNS]
        about = pl.concat_str(columns, separator=" · ", ignore_nulls=True) if columns else about
    text = pl.concat_str("item", "title", "about", separator=" ", ignore_nulls=True)
    table = table.with_columns(title=title, about=about).with_columns(text=text.str.to_lowercase())
    return table.sort(
        pl.Series(recommender.fitted.popularity), descending=True, maintain_order=True
    )
