"""`offbeat evaluate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from offbeat.cli.fit import make_recommender
from offbeat.cli.log_options import LogSource, option, reads_log
from offbeat.cli.output import Output, check_outputs, present
from offbeat.cli.terminal import say
from offbeat.errors import SettingsError

_SPLIT_OPTIONS = ("split", "test_share", "test_from", "seed", "repeats")


@reads_log
def evaluate(
    source: LogSource,
    protocol: Annotated[
        str, option("NAME", "catalog, rated, paper, next-item or contexts.")
    ] = "catalog",
    report: Annotated[Path | None, option("FILE", "Write a report, as one HTML file.")] = None,
    output: Output = None,
    model: Annotated[str | None, option("NAME", "The model under test.", "--model")] = None,
    settings: Annotated[list[str] | None, option("KEY=VALUE", "Its settings.", "--set")] = None,
    accuracy_budget: Annotated[str | None, option("3%|none", "Its budget; by default 3%.")] = None,
    against: Annotated[
        list[str] | None, option("NAME", "A model to compare with; by default the baselines.")
    ] = None,
    lists: Annotated[
        list[Path] | None, option("FILE", "Lists that another tool made from the training part.")
    ] = None,
    n: Annotated[int | None, option("N", "Items in a list; by default 10.", "-n")] = None,
    repeats: Annotated[
        bool | None, typer.Option(help="Whether a user's own items may return, and count.")
    ] = None,
    split: Annotated[
        str | None,
        option("METHOD", "time (where there are times), random, k-fold, leave-last-out."),
    ] = None,
    test_share: Annotated[float | None, option("SHARE", "Held out; by default 0.2.")] = None,
    test_from: Annotated[
        str | None, option("DATE", "Test on the events from this date on.")
    ] = None,
    test: Annotated[
        Path | None, option("LOG", "Train on all of LOG, and test on this one.")
    ] = None,
    folds: Annotated[int | None, option("N", "The number of folds; by default 5.")] = None,
    seed: Annotated[int | None, option("N", "The seed of a random split.")] = None,
    min_relevant: Annotated[
        int | None, option("N", "rated, paper: the high ratings that a test user needs (20).")
    ] = None,
    gap_minutes: Annotated[
        float | None, option("N", "contexts: the pause that ends a session (15).")
    ] = None,
    save_training: Annotated[
        Path | None,
        option("FILE", "Only write the training part, for another tool to learn from."),
    ] = None,
) -> None:
    """Compare Offbeat with the obvious alternatives, on your own log."""
    from offbeat import evaluation

    given = {
        "models": _models(protocol, model, settings, accuracy_budget, against),
        "lists": lists or None,
        "n": n,
        "repeats": repeats,
        "split": split,
        "test_share": test_share,
        "test_from": test_from,
        "test": test,
        "folds": folds,
        "seed": seed,
        "min_relevant": min_relevant,
        "gap_minutes": gap_minutes,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    evaluation.protocol_taking(protocol, options)
    inputs = [*source.names, *(lists or ()), test]
    mode = check_outputs(inputs, output, save_training, report=report)
    if save_training is not None:
        if protocol != "catalog" or report or output or test or folds:
            raise SettingsError(
                "--save-training takes one split of the catalog protocol, and no other output"
            )
        _save_training(source, save_training, options)
        return
    if test is not None:
        options["test"] = source.read(test)
    result = evaluation.evaluate(source.events(), source.listed, protocol, **options)
    result = replace(result, log=Path(source.log).name)
    if report is not None:
        result.to_html(report)
    present(
        result.brief() if output is None and sys.stdout.isatty() else result.to_polars(),
        output,
        mode,
    )
    for sentence in result.summary:
        say(sentence)
    if report is not None:
        say(f"Wrote the report to {report}.")


def _models(
    protocol: str,
    name: str | None,
    settings: list[str] | None,
    budget: str | None,
    against: list[str] | None,
) -> list[Any] | None:
    from offbeat.evaluation.protocols.rated import UNDER_TEST

    if not (name or settings or budget):
        return ["offbeat", *against] if against else None
    name = name or (UNDER_TEST.name if protocol == "rated" else None)
    first = make_recommender(name, settings or [], budget or "3%")
    return [first, *(against or ["baselines"])]


def _save_training(source: LogSource, path: Path, options: dict[str, Any]) -> None:
    from offbeat.evaluation.train_test import split

    training, _ = split(
        source.events(), **{k: v for k, v in options.items() if k in _SPLIT_OPTIONS}
    )
    present(training.to_polars(), path, training.file_mode)
