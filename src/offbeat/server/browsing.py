"""What the page looks up: an overview of the model, its items, their values and its users."""

import math
import random
import re
from datetime import datetime

import polars as pl

from offbeat.data.histories import Histories
from offbeat.data.interactions import NO_TIME, SECOND
from offbeat.errors import InputError
from offbeat.recommender import Recommender
from offbeat.server import messages

_DESCRIBING_COLUMNS = 3
#: Letters that Unicode does not take apart into a plain one and an accent.
_PLAIN_LETTERS = dict(zip("øłđðıßæœς", [*"olddi", "ss", "ae", "oe", "σ"], strict=True))
_QUANTILES = (0, 0.25, 0.5, 0.75)


def overview(recommender: Recommender, written: datetime) -> messages.Overview:
    fitted, goal = recommender.fitted, recommender.goal
    return messages.Overview(
        model=fitted.model.name,
        model_time=written,
        users=len(fitted.users),
        items=len(fitted.items),
        n=goal.n,
        repeats=goal.repeats,
        accuracy_budget=goal.accuracy_budget,
        adventure=fitted.tuning.chosen.adventure
        if fitted.tuning and fitted.boosts is not None
        else None,
        attributes=dict(fitted.catalog.kinds) if fitted.catalog else {},
        event_types=dict(fitted.types.by_name),
        usual_type=fitted.types.names[fitted.types.usual],
    )


def searchable(recommender: Recommender) -> pl.DataFrame:
    """The items with the texts that a search looks at, the most popular first."""
    text = pl.concat_str("item", "title", "about", separator=" ", ignore_nulls=True)
    # `name` is a title without its year, edition or article: "Fly" is exactly "Fly, The (1986)".
    name = pl.col("title").str.replace(r"(, (The|An?))?(\s+[(\[][^()\[\]]*[)\]])*\s*$", "")
    table = _described(recommender).with_columns(
        text=_folded(text), words=_words(pl.col("title")), name=_words(name)
    )
    return table.sort(
        pl.Series(recommender.fitted.popularity), descending=True, maintain_order=True
    )


def find_items(items: pl.DataFrame, request: messages.Search) -> list[messages.Item]:
    """The `searchable` items that match every word: first an exact id, then an exact title, then
    the titles that hold the words whole, or as the start of longer ones."""
    search = request.search.strip()
    folded, words = pl.select(a=_folded(pl.lit(search)), b=_words(pl.lit(search))).row(0)
    holds = (pl.col("text").str.contains(each, literal=True) for each in words.split() or [folded])
    ranks = [
        pl.col("item") == search,
        (pl.col("name") == words) | (pl.col("words") == words),
        pl.col("name") == re.sub("^(the|an?) ", "", words),
        (" " + pl.col("words") + " ").str.contains(f" {words} ", literal=True),
        (" " + pl.col("words")).str.contains(f" {words}", literal=True),
    ]
    found = items.filter(holds)
    if search:
        found = _best_first(found, ranks)
    return [messages.Item(*row) for row in found[: request.n, ["item", "title", "about"]].rows()]


def find_users(recommender: Recommender, request: messages.UserSearch) -> list[str]:
    """The fitted users whose id holds `search`."""
    users, search = recommender.users.labels.cast(pl.String), request.search.strip()
    users = _matching(users, search) if search else users
    if request.random:
        return users.gather(random.sample(range(len(users)), min(request.n, len(users)))).to_list()
    return users.head(request.n).to_list()


def find_values(recommender: Recommender, request: messages.ValueSearch) -> list[str | float]:
    """An attribute's commonest values that hold `search`; of a number, the least and quartiles."""
    catalog, name = recommender.catalog, request.attribute
    if catalog is None or name not in catalog.kinds:
        raise InputError(f"attribute: there is no {name!r}")
    if catalog.kinds[name] == "vector":
        return []
    values = catalog.attributes[name].rename("value")
    if catalog.kinds[name] == "number":
        quantiles = (values.quantile(share, "lower") for share in _QUANTILES)
        return [*dict.fromkeys(float(f"{each:.6g}") for each in quantiles if each is not None)]
    values = values.explode() if catalog.kinds[name] == "terms" else values.cast(pl.String)
    counts = values.drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    return _matching(counts["value"], request.search.strip()).head(request.n).to_list()


def latest_events(recommender: Recommender, history: Histories, n: int) -> messages.History:
    """The last `n` events of one history, oldest first."""
    fitted, events = recommender.fitted, history.in_time_order()
    first = max(len(events.item) - n, 0)
    timed, typed = len(fitted.histories.time) > 0, len(events.type) > 0
    shown = []
    rows = _described(recommender, events.item[first:].tolist()).rows()
    for at, (item, title, about) in enumerate(rows, first):
        rating = float(events.rating[at]) if len(events.rating) else math.nan
        time = int(events.time[at]) if timed and len(events.time) else NO_TIME
        details = (
            fitted.types.names[events.type[at]] if typed else None,
            None if math.isnan(rating) else round(rating, 4),
            None if time == NO_TIME else time / SECOND,
        )
        shown.append(messages.PastEvent(item, title, about, *details))
    return messages.History(shown, len(events.item))


def _described(recommender: Recommender, codes: list[int] | None = None) -> pl.DataFrame:
    """The columns item, title and about, for some items or for all."""
    catalog, rows = recommender.catalog, slice(None) if codes is None else codes
    table = pl.DataFrame({"item": recommender.items.labels[rows].cast(pl.String)})
    title, about = pl.lit(None, pl.String), pl.lit("")
    if catalog and catalog.kinds:
        title = title if catalog.titles is None else pl.lit(catalog.titles[rows])
        columns = [
            catalog.attributes[name][rows]
            for name, kind in catalog.kinds.items()
            if kind in ("category", "terms") and name != catalog.title
        ][:_DESCRIBING_COLUMNS]
        texts = [each.list.join(", ") if each.dtype == pl.List else each for each in columns]
        about = pl.concat_str(texts, separator=" · ", ignore_nulls=True) if texts else about
    return table.with_columns(title=title, about=about)


def _matching(texts: pl.Series, search: str) -> pl.Series:
    """Those that hold `search`: first itself, then those that equal it or begin with it."""
    folded, own = pl.select(_folded(pl.lit(search))).item(), pl.col("folded")
    table = texts.to_frame("text").with_columns(folded=_folded(pl.col("text")))
    ranks = [pl.col("text") == search, own == folded, own.str.starts_with(folded)]
    return _best_first(table.filter(own.str.contains(folded, literal=True)), ranks)["text"]


def _best_first(table: pl.DataFrame, ranks: list[pl.Expr]) -> pl.DataFrame:
    return table.sort([~rank.fill_null(False) for rank in ranks], maintain_order=True)


def _folded(text: pl.Expr) -> pl.Expr:
    """Without letter case, accents and apostrophes."""
    bare = text.str.normalize("NFKD").str.replace_all("[\\p{Mn}'\u2019]", "")
    return bare.str.to_lowercase().str.replace_many(_PLAIN_LETTERS)


def _words(text: pl.Expr) -> pl.Expr:
    return _folded(text).str.replace_all(r"\W+", " ").str.strip_chars()
