"""`offbeat evaluate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from offbeat.cli.fit import IndependentVectorFiles, VectorFiles, make_recommender, vector_files
from offbeat.cli.log_options import LogSource, option, reads_log
from offbeat.cli.output import Output, check_outputs, present
from offbeat.cli.query_options import AtMost, Spacing, parse_rules
from offbeat.cli.terminal import say
from offbeat.errors import InputError, SettingsError
lazy from offbeat import evaluation
lazy from offbeat.evaluation.exam import Exam
lazy from offbeat.evaluation.protocols.rated import UNDER_TEST
lazy from offbeat.evaluation.question import TOP_N, Question, QuestionOptions


@reads_log
def evaluate(
    source: LogSource,
    protocol: Annotated[
        str,
        option(
            "NAME",
            "catalog, next-item, rated, paper or contexts; by default, one of the first two.",
        ),
    ] = "auto",
    report: Annotated[Path | None, option("FILE", "Write a report, as one HTML file.")] = None,
    output: Output = None,
    model: Annotated[str | None, option("NAME", "The model under test.", "--model")] = None,
    settings: Annotated[list[str] | None, option("KEY=VALUE", "Its settings.", "--set")] = None,
    vectors: VectorFiles = None,
    independent_vectors: IndependentVectorFiles = None,
    accuracy_budget: Annotated[str | None, option("3%|none", "Its budget; by default 3%.")] = None,
    against: Annotated[
        list[str] | None,
        option("NAME", "A model to tune and compare with; by default, all that suit."),
    ] = None,
    lists: Annotated[
        list[Path] | None, option("FILE", "Lists that another tool made from the training part.")
    ] = None,
    n: Annotated[int | None, option("N", "Items in a list; by default 10.", "-n")] = None,
    rules: Annotated[Path | None, option("FILE.toml", "Rules, to see what they cost.")] = None,
    at_most: AtMost = None,
    spacing: Spacing = None,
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
    refit_every: Annotated[
        str | None, option("7d", "Replay the test period, with a new fit at each such step.")
    ] = None,
    core: Annotated[
        int | None, option("N", "Keep only the users and the items with N events or more.")
    ] = None,
    ids_only: Annotated[
        bool, option("", "Use only who had what, in order: no times or ratings.", "--ids-only")
    ] = False,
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
    save_histories: Annotated[
        Path | None,
        option("FILE", "Only write the histories that another tool is to make lists for."),
    ] = None,
) -> None:
    """Compare Offbeat with the obvious alternatives, on your own log."""
    tables = vector_files(vectors, independent_vectors)
    given = {
        "models": _models(protocol, model, settings, tables, accuracy_budget, against),
        "lists": lists or None,
        "n": n,
        "rules": parse_rules(rules, at_most, spacing),
        "repeats": repeats,
        "split": split,
        "test_share": test_share,
        "test_from": test_from,
        "test": test,
        "refit_every": refit_every,
        "core": core,
        "ids_only": ids_only or None,
        "folds": folds,
        "seed": seed,
        "min_relevant": min_relevant,
        "gap_minutes": gap_minutes,
    }
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    evaluation.protocol_taking(protocol, options)
    inputs = [*source.names, *(lists or ()), *tables, test, rules]
    mode = check_outputs(inputs, output, save_training, save_histories, report=report)
    if test is not None:
        options["test"] = source.read(test)
    if save_training or save_histories:
        if protocol not in TOP_N or report or output or save_training == save_histories:
            raise SettingsError(
                "--save-training and --save-histories each take a file of their own, under the "
                "catalog or the next-item protocol, and no other output"
            )
        exam = _exam(source, protocol, options)
        if save_training:
            present(exam.training.to_polars(), save_training, mode)
        if save_histories:
            present(exam.histories_frame(), save_histories, mode)
        return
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
    vectors: dict[Path, bool],
    budget: str | None,
    against: list[str] | None,
) -> list[Any] | None:
    against = list(dict.fromkeys(against or ()))
    if budget and protocol == "rated":
        raise SettingsError("the rated protocol ranks by predicted ratings, so it takes no budget")
    if not (name or settings or vectors or budget):
        return ["offbeat", *against] if against else None
    name = name or (UNDER_TEST.name if protocol == "rated" else None)
    first = make_recommender(name, settings or [], budget or "3%", vectors)
    return [first, *(against or ["baselines"])]


def _exam(source: LogSource, protocol: str, options: dict[str, Any]) -> Exam:
    asked = QuestionOptions(
        **{k: options[k] for k in options.keys() - {"models", "lists", "test", "rules"}}
    )
    if not asked.has_one_part:
        raise SettingsError("k-fold and --refit-every have no single training part")
    question = Question(protocol, source.events(), source.listed, options.get("test"), asked)
    if not len((exam := question.exam(question.split.parts[0])).holdout):
        raise InputError(question.why_nobody_is_tested())
    return exam
