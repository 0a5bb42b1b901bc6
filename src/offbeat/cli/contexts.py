"""`offbeat contexts`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from offbeat.cli.log_options import LogSource, reads_log
from offbeat.cli.output import Output, present
from offbeat.cli.terminal import say
from offbeat.errors import InputError, SettingsError

if TYPE_CHECKING:
    from offbeat.data.interactions import Interactions


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


@reads_log
def contexts(
    source: LogSource,
    detector: Annotated[
        str, _option("paper|learned", "By default learned, if the log has session ends.")
    ] = "auto",
    train: Annotated[str | None, _option("LOG", "Fit on this log, not on LOG.")] = None,
    report: Annotated[Path | None, _option("FILE", "Write a timeline, as one HTML file.")] = None,
    output: Output = None,
    user: Annotated[list[str] | None, _option("ID", "Only this user's contexts.")] = None,
    per_context: Annotated[
        bool, typer.Option("--per-context", help="A row per context, as on a terminal.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add each attribute's curve.")] = False,
    history_size: Annotated[int | None, _option("N", "The earlier items to compare with.")] = None,
    look_ahead: Annotated[int, _option("0|1|2", "Later items that a learned change awaits.")] = 2,
    weight: Annotated[list[str] | None, _option("NAME=W", "0 leaves an attribute out.")] = None,
    usage: Annotated[bool | None, _option("", "Count usage similarity as an attribute.")] = None,
    threshold: Annotated[float | None, _option("SCORE", "What a change must exceed.")] = None,
    share: Annotated[float | None, _option("SHARE", "Or flag this share of events.")] = None,
    gap_minutes: Annotated[float, _option("N", "The silence that ends a session (15).")] = 15,
    pauses: Annotated[bool, _option("", "Let a long pause start a context.")] = True,
    pause_minutes: Annotated[float | None, _option("N", "How long that pause is (60).")] = None,
) -> None:
    """Find where each user's context changes, and say what each context is like."""
    import polars.selectors as columns

    from offbeat.context import Dance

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
    _check_outputs(source, train, report, output)
    events = source.events()
    chosen = _of_users(events, user) if user else events
    dance.fit(events if train is None else source.read(train), source.items())
    found = dance.follow(chosen, explain=True)
    if report is not None:
        from offbeat.evaluation.timeline import timeline_of

        timeline_of(dance, found).save(report)
    if per_context or (output is None and sys.stdout.isatty() and not explain):
        present(found.contexts(), output)
    else:
        curves = columns.starts_with("diversity: ")
        present(found.explained if explain else found.explained.drop(curves), output)
    for sentence in (*dance.method(), found.summary()):
        say(sentence)
    if report is not None:
        say(f"Wrote the timeline to {report}.")


def _weights(texts: list[str]) -> dict[str, float]:
    try:
        pairs = (text.rsplit("=", 1) for text in texts)
        return {name: float(value) for name, value in pairs}
    except ValueError:
        raise SettingsError("--weight takes NAME=NUMBER, as in --weight tempo=2") from None


def _check_outputs(
    source: LogSource, train: str | None, report: Path | None, output: Path | None
) -> None:
    from offbeat.io.atomic import check_output
    from offbeat.io.files import find_files
    from offbeat.io.results import check_table_path

    for path in filter(None, (report, output)):
        check_output(path, [*source.paths, *(find_files(train) if train else ())])
    if output is not None:
        check_table_path(output)
        if report is not None and report.resolve() == output.resolve():
            raise SettingsError(f"{output} is named for both the table and the report")


def _of_users(events: "Interactions", users: list[str]) -> "Interactions":
    import numpy as np

    codes = events.users.codes(users)
    if codes.min() < 0:
        raise InputError(f"the log has no user {users[codes.argmin()]!r}")
    return events.take(np.isin(events.user, codes))
