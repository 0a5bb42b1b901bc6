"""`offbeat recommend`, `similar`, `together`, `audience`, `predict` and `rerank`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
lazy import polars as pl

from offbeat.cli.log_options import option
from offbeat.cli.output import Output, check_outputs, present
from offbeat.cli.query_options import (
    RERANKER_NAMES,
    AtMost,
    FreshItems,
    ModelFile,
    RerankSettings,
    Shown,
    Spacing,
    item_filter,
    parse_reranker,
    parse_rules,
    shown_attributes,
    takes_query,
)
from offbeat.cli.terminal import say
from offbeat.errors import InputError
from offbeat.query.query import BASKET_OPTIONS, FILTER_OPTIONS, OPTIONS
lazy from offbeat.data.ids import some_of
lazy from offbeat.query import outside
lazy from offbeat.query.explanation import name_of
lazy from offbeat.recommender import Recommender, load

Item = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id.")]


@takes_query(*OPTIONS)
def recommend(
    model: ModelFile,
    user: Annotated[list[str] | None, option("ID", "A user of the log.")] = None,
    history: Annotated[list[str] | None, option("ID", "An item just used, oldest first.")] = None,
    *,
    options: dict[str, Any],
    cover: Annotated[
        bool, option("", "For a mailing: show as many distinct items as possible.", "--cover")
    ] = False,
    settings: RerankSettings = None,
    at_most: AtMost = None,
    spacing: Spacing = None,
    items: FreshItems = None,
    attributes: Shown = None,
    output: Output = None,
) -> None:
    """List items for users or a history; with neither, for every user."""
    if cover and options["rerank"] not in (None, "cover"):
        raise InputError("--cover is a re-ranker itself; leave out --rerank")
    if name := "cover" if cover else options["rerank"]:
        options["rerank"] = parse_reranker(name, settings)
    elif settings:
        raise InputError("--set goes with --rerank or --cover; a model's settings go to `fit`")
    recommender, mode = _open(model, items, output, options, at_most, spacing)
    shown = shown_attributes(recommender, attributes)
    if options["adventure"] and recommender.fitted.boosts is None:
        say("This model was fitted without boosts, so --adventure changes nothing.")
    if history:
        if user and len(user) > 1:
            raise InputError("--history continues one user's history; give at most one --user")
        result = recommender.recommend(user[0] if user else None, history, **options)
        if result.unknown_user:
            say("The model does not know this user, so the history stands alone.")
        if result.unknown_items:
            say(f"Unknown items were left out of the history: {some_of(result.unknown_items)}.")
        frame = result.to_polars(shown)
        if user:
            frame = frame.select(pl.lit(user[0]).alias("user"), pl.all())
    elif not user and recommender.fitted.knows_users and not len(recommender.users):
        raise InputError("the log had baskets but no users; ask for a basket's list with --history")
    else:
        frame = recommender.recommend_all(users=user or None, attributes=shown, **options)
    if frame.is_empty():
        say("No item is left to recommend.")
    if output is None and sys.stdout.isatty():
        frame = frame.drop("because", strict=False)  # `reason` says the same, in words
    present(frame, output, mode)


@takes_query(*FILTER_OPTIONS)
def similar(
    model: ModelFile,
    item: Item,
    options: dict[str, Any],
    at_most: AtMost = None,
    spacing: Spacing = None,
    items: FreshItems = None,
    attributes: Shown = None,
    output: Output = None,
) -> None:
    """List alternatives to one item."""
    recommender, mode = _open(model, items, output, options, at_most, spacing)
    frame = recommender.similar(item, **options).to_polars(
        shown_attributes(recommender, attributes)
    )
    present(frame, output, mode, f"Like {_name(recommender, item)}")


@takes_query(*BASKET_OPTIONS)
def together(
    model: ModelFile,
    basket: Annotated[list[str], typer.Argument(metavar="ITEM...", help="The ids in the basket.")],
    options: dict[str, Any],
    user: Annotated[str | None, option("ID", "The customer, whose taste then counts too.")] = None,
    at_most: AtMost = None,
    spacing: Spacing = None,
    items: FreshItems = None,
    attributes: Shown = None,
    output: Output = None,
) -> None:
    """List what goes in the same basket as some items."""
    recommender, mode = _open(model, items, output, options, at_most, spacing)
    result = recommender.together(basket, user=user, **options)
    if len(result.unknown_items) == len(set(basket)):
        raise InputError(f"the model has no item {some_of(result.unknown_items)}")
    if result.unknown_user:
        say("The model does not know this user, so the basket stands alone.")
    if result.unknown_items:
        say(f"Unknown items were left out of the basket: {some_of(result.unknown_items)}.")
    title = f"Goes with {some_of([_name(recommender, item) for item in basket])}"
    present(result.to_polars(shown_attributes(recommender, attributes)), output, mode, title)


def audience(
    model: ModelFile,
    item: Item,
    n: Annotated[int, typer.Option("-n", help="How many users, at most.")] = 100,
    repeats: Annotated[
        bool | None, typer.Option(help="Whether those who have it count; by default as fitted.")
    ] = None,
    items: FreshItems = None,
    output: Output = None,
) -> None:
    """List the users most likely to want an item."""
    mode, recommender = check_outputs([model, items], output), _load(model, items)
    frame = recommender.audience(item, n, repeats=repeats)
    present(frame, output, mode, f"For {_name(recommender, item)}")


def predict(
    model: ModelFile,
    pairs: Annotated[str, typer.Argument(metavar="PAIRS", help="A table of users and items.")],
    output: Output = None,
) -> None:
    """Predict the rating that each user would give each item."""
    mode = check_outputs([model, pairs], output)
    present(load(model).predict(pairs), output, mode)


def rerank(
    lists: Annotated[str, typer.Argument(metavar="LISTS", help="user, item, and rank or score.")],
    method: Annotated[
        str, typer.Option("--rerank", metavar=RERANKER_NAMES, help="The re-ranker.")
    ] = "boosts",
    settings: RerankSettings = None,
    n: Annotated[int, typer.Option("-n", help="Items in a list.")] = 10,
    log: Annotated[str | None, option("LOG", "For popularity and usage.", "--log")] = None,
    items: Annotated[str | None, option("FILE", "For attributes.")] = None,
    output: Output = None,
) -> None:
    """Choose lists from the longer ones that another tool made."""
    mode, reranker = check_outputs([lists, log, items], output), parse_reranker(method, settings)
    present(outside.rerank(lists, reranker, n, events=log, items=items), output, mode)


def _load(model: Path, items: Path | None) -> Recommender:
    return load(model) if items is None else load(model).with_items(items)


def _name(recommender: Recommender, item: str) -> str:
    code = recommender.items.code(item)
    return item if code < 0 else name_of(recommender.fitted, code)


def _open(
    model: Path,
    items: Path | None,
    output: Path | None,
    options: dict[str, Any],
    at_most: list[str] | None,
    spacing: list[str] | None,
) -> tuple[Recommender, int | None]:
    """The model, and the most open mode for `output`. Reads the files that `options` name."""
    named = (*(options["allow"] or ()), *(options["deny"] or ()))
    mode = check_outputs([model, items, *filter(os.path.exists, named)], output)
    check_outputs([options["rules"]], output)
    options["rules"] = parse_rules(options["rules"], at_most, spacing)
    recommender = _load(model, items)
    for name in "allow", "deny":
        options[name] = item_filter(recommender, options[name])
    return recommender, mode
