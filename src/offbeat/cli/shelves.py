"""`offbeat shelves` and `recurring`."""

import sys
from typing import Annotated, Any

import typer

from offbeat.cli.lists import _open
from offbeat.cli.log_options import LogSource, option, reads_log
from offbeat.cli.output import Output, check_outputs, present
from offbeat.cli.query_options import (
    AtMost,
    FreshItems,
    ModelFile,
    RerankSettings,
    Shown,
    Spacing,
    parse_reranker,
    shown_attributes,
    takes_query,
)
from offbeat.cli.terminal import say
from offbeat.errors import InputError
from offbeat.query.query import OPTIONS
lazy from offbeat.cli.contexts import _of_users
lazy from offbeat.dance import Dance
lazy from offbeat.dance.recurring import recurring as recurring_contexts
lazy from offbeat.dance.recurring.when import zone_named
lazy from offbeat.data.ids import some_of

TimeZone = Annotated[str, option("NAME", "For days and hours, as in Europe/Paris.")]


@takes_query(*OPTIONS)
def shelves(
    model: ModelFile,
    user: Annotated[str | None, option("ID", "A user of the log.")] = None,
    history: Annotated[list[str] | None, option("ID", "An item just used, oldest first.")] = None,
    count: Annotated[int, typer.Option("--shelves", metavar="N", help="How many (3).")] = 3,
    *,
    options: dict[str, Any],
    settings: RerankSettings = None,
    at_most: AtMost = None,
    spacing: Spacing = None,
    time_zone: TimeZone = "UTC",
    items: FreshItems = None,
    attributes: Shown = None,
    output: Output = None,
) -> None:
    """Give a titled list for each of a user's recurring contexts, the current one first."""
    if user is None and not history:
        raise InputError("give --user or --history")
    if options["rerank"]:
        options["rerank"] = parse_reranker(options["rerank"], settings)
    elif settings:
        raise InputError("--set goes with --rerank; a model's settings go to `fit`")
    recommender, mode = _open(model, items, output, options, at_most, spacing)
    shown = shown_attributes(recommender, attributes)
    found = recommender.shelves(user, history or None, count, time_zone=time_zone, **options)
    if found.unknown_user:
        say("The model does not know this user.")
    if found.unknown_items:
        say(f"Unknown items were left out of the history: {some_of(found.unknown_items)}.")
    if not found:
        say("No item is left to recommend.")
    if output is not None or not sys.stdout.isatty():
        return present(found.to_polars(shown), output, mode)
    for shelf in found:
        facts = "now" * shelf.current, f"{shelf.share:.0%} of the history" if shelf.share else ""
        about = "; ".join(filter(None, (*facts, shelf.when)))
        frame = shelf.to_polars(shown).drop("because", strict=False)
        present(frame, None, title=f"{shelf.title} ({about})" if about else shelf.title)
    return None


@reads_log
def recurring(
    source: LogSource,
    user: Annotated[list[str] | None, option("ID", "Only this user's.")] = None,
    time_zone: TimeZone = "UTC",
    output: Output = None,
) -> None:
    """List the contexts that come back for each user, with their shares and when they happen."""
    zone_named(time_zone)
    mode, events = check_outputs(source.names, output), source.events()
    chosen = _of_users(events, user) if user else events
    frame = recurring_contexts(Dance().fit(events, source.listed), chosen, time_zone=time_zone)
    if frame.is_empty():
        say("No context comes back.")
    present(frame, output, mode)
