"""`offbeat contexts`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy import polars.selectors as columns

from offbeat.cli.log_options import LogSource, option, reads_log
from offbeat.cli.output import Output, check_outputs, present
from offbeat.cli.terminal import say
from offbeat.errors import InputError, SettingsError
lazy from offbeat.dance import Dance
lazy from offbeat.data.interactions import Interactions
lazy from offbeat.evaluation.timeline import timeline_of


@reads_log
def contexts(
    source: LogSource,
    detector: Annotated[
        str, option("paper|learned", "By default learned, if the log has session ends.")
    ] = "auto",
    train: Annotated[str | None, option("LOG", "Fit on this log, not on LOG.")] = None,
    report: Annotated[Path | None, option("FILE", "Write a timeline, as one HTML file.")] = None,
    output: Output = None,
    user: Annotated[list[str] | None, option("ID", "Only this user's contexts.")] = None,
    per_context: Annotated[
        bool, typer.Option("--per-context", help="A row per context, as on a terminal.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each attribute's curve.")] = False,
    history_size: Annotated[int | None, option("N", "The earlier items to compare with.")] = None,
    look_ahead: Annotated[int, option("0-4", "Later items that a learned change awaits.")] = 4,
    weight: Annotated[list[str] | None, option("NAME=W", "0 leaves an attribute out.")] = None,
    usage: Annotated[bool | None, option("", "Count usage similarity as an attribute.")] = None,
    threshold: Annotated[float | None, option("SCORE", "What a change must exceed.")] = None,
    share: Annotated[float | None, option("SHARE", "Or flag this share of events.")] = None,
    gap_minutes: Annotated[float, option("N", "The silence that ends a session (15).")] = 15,
    pauses: Annotated[bool, option("", "Let a long pause start a context.")] = True,
    pause_minutes: Annotated[float | None, option("N", "How long that pause is (60).")] = None,
) -> None:
    """Find where each user's context changes, and say what each context is like."""
    dance = Dance(
        detector=detector,
        history_size=history_size,
        look_ahead=look_ahead,
        weights=_weights(weight or []),
        usage=usage,
        threshold=threshold,
        share=share,
        gap_minutes=gap_minutes,
        pauses=pauses,
        pause_minutes=pause_minutes,
    )
    mode = check_outputs([*source.names, train], output, report=report)
    events = source.events()
    chosen = _of_users(events, user) if user else events
    dance.fit(events if train is None else source.read(train), source.listed)
    found = dance.follow(chosen, explain=True)
    if report is not None:
        timeline_of(dance, found).save(report)
    if per_context or (output is None and sys.stdout.isatty() and not explain):
        present(found.contexts(), output, mode)
    else:
        curves = columns.starts_with("diversity: ")
        present(found.explained if explain else found.explained.drop(curves), output, mode)
    for sentence in (*dance.method(events), found.summary()):
        say(sentence)
    if report is not None:
        say(f"Wrote the timeline to {report}.")


def _weights(texts: list[str]) -> dict[str, float]:
    try:
        pairs = (text.rsplit("=", 1) for text in texts)
        return {name: float(value) for name, value in pairs}
    except ValueError:
        raise SettingsError("--weight takes NAME=NUMBER, as in --weight tempo=2") from None


def _of_users(events: Interactions, users: list[str]) -> Interactions:
    codes = events.users.codes(users)
    if codes.min() < 0:
        raise InputError(f"the log has no user {users[codes.argmin()]!r}")
    return events.take(np.isin(events.user, codes))
