"""`offbeat rerank`."""

from typing import Annotated

import typer

from offbeat.cli.model_options import RerankSettings, make_reranker
from offbeat.cli.output import Output, check_outputs, present


def rerank(
    lists: Annotated[str, typer.Argument(metavar="LISTS", help="user, item, and rank or score.")],
    method: Annotated[
        str,
        typer.Option(
            "--rerank", metavar="NAME", help="boosts, cover, reverse-popularity, mmr or dpp."
        ),
    ] = "boosts",
    settings: RerankSettings = None,
    n: Annotated[int, typer.Option("-n", help="Items in a list.")] = 10,
    log: Annotated[
        str | None, typer.Option("--log", metavar="LOG", help="For popularity and usage.")
    ] = None,
    items: Annotated[str | None, typer.Option(metavar="FILE", help="For attributes.")] = None,
    output: Output = None,
) -> None:
    """Choose lists from the longer ones that another tool made."""
    from offbeat.recommender import reranking

    check_outputs([lists, log, items], output)
    present(
        reranking.rerank(lists, make_reranker(method, settings), n, events=log, items=items), output
    )
