"""`offbeat recommend`."""

import sys
from typing import Annotated, Any

import typer

from offbeat.cli.model_options import (
    Allow,
    Deny,
    FreshItems,
    Length,
    ModelFile,
    RerankSettings,
    Where,
    item_ids,
    make_reranker,
    open_model,
    with_titles,
)
from offbeat.cli.output import Output, present
from offbeat.cli.terminal import say
from offbeat.errors import InputError


def recommend(
    model: ModelFile,
    user: Annotated[list[str] | None, typer.Option(metavar="ID", help="A user of the log.")] = None,
    history: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An item just used, oldest first.")
    ] = None,
    n: Length = None,
    where: Where = None,
    allow: Allow = None,
    deny: Deny = None,
    items: FreshItems = None,
    repeats: Annotated[
        bool | None, typer.Option(help="Let a user's own items return; by default as fitted.")
    ] = None,
    adventure: Annotated[
        float | None,
        typer.Option(metavar="0..1", help="Boost niche items; by default the budget's."),
    ] = None,
    rerank: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="mmr, dpp, reverse-popularity, cover or boosts."),
    ] = None,
    cover: Annotated[
        bool,
        typer.Option("--cover", help="For a mailing: show as many distinct items as possible."),
    ] = False,
    settings: RerankSettings = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say why each item is there.")] = False,
    output: Output = None,
) -> None:
    """List items for users or a history; with neither, for every user."""
    import polars as pl

    from offbeat.recommender.results import some_of

    if cover and rerank not in (None, "cover"):
        raise InputError("--cover is a re-ranker itself; leave out --rerank")
    rerank = "cover" if cover else rerank
    if settings and not rerank:
        raise InputError("--set goes with --rerank or --cover; a model's settings go to `fit`")
    recommender = open_model(model, output, items, *allow or (), *deny or ())
    options: dict[str, Any] = {
        "n": n,
        "where": where,
        "allow": item_ids(recommender, allow),
        "deny": item_ids(recommender, deny),
        "repeats": repeats,
        "adventure": adventure,
        "rerank": rerank and make_reranker(rerank, settings),
        "explain": explain,
    }
    if adventure and recommender.fitted.lifts is None:
        say("This model was fitted without boosts, so --adventure changes nothing.")
    if history:
        if user and len(user) > 1:
            raise InputError("--history continues one user's history; give at most one --user")
        result = recommender.recommend(user[0] if user else None, history, **options)
        if result.unknown_user:
            say("The model does not know this user, so the history stands alone.")
        if result.unknown_items:
            say(f"Unknown items were left out of the history: {some_of(result.unknown_items)}.")
        frame = result.to_polars()
        if user:
            frame = frame.select(pl.lit(user[0]).alias("user"), pl.all())
    else:
        frame = recommender.recommend_all(users=user or None, **options)
    if frame.is_empty():
        say("No item is left to recommend.")
    if output is None and sys.stdout.isatty():
        frame = frame.drop("because", strict=False)  # `reason` says the same, in words
    present(with_titles(frame, recommender), output)
