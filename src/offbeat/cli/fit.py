"""`offbeat fit`."""

from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import typer

from offbeat.cli.log_options import LogSource, reads_log
from offbeat.cli.query_options import parse_setting
from offbeat.cli.terminal import say
from offbeat.errors import SettingsError
lazy from offbeat.io.atomic import check_output
lazy from offbeat.io.tables.files import find_files, is_table_name
lazy from offbeat.live.export import HELD, with_exports
lazy from offbeat.live.products.listing import LISTED, listing_of, written_at
lazy from offbeat.models import model_named
lazy from offbeat.models.learned_context import LearnedContext
lazy from offbeat.models.vectors import Vectors
lazy from offbeat.models.weighting import Weighting
lazy from offbeat.recommender import Recommender
lazy from offbeat.spark.cluster import session_on
lazy from offbeat.spark.fitting import fit_recommender

_MODELS = (
    "blend (the default), learned-context (the default without a budget), usage-context, popular, "
    "item-knn, user-knn, biased-mf, svd, ease, follows, buy-again or vectors."
)
VectorFiles = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Another tool's item vectors: a signal of the blend, or all of --model vectors.",
    ),
]
IndependentVectorFiles = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="The same, if they owe nothing to this log: text or images."),
]


@reads_log
def fit(
    source: LogSource,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    exports: Annotated[
        list[Path] | None,
        typer.Option("--events", metavar="FILE", help="A file from `offbeat export-events`."),
    ] = None,
    model: Annotated[str | None, typer.Option("--model", metavar="NAME", help=_MODELS)] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the model or the weighting."),
    ] = None,
    vectors: VectorFiles = None,
    independent_vectors: IndependentVectorFiles = None,
    accuracy_budget: Annotated[
        str,
        typer.Option(metavar="3%|none", help="The share of nDCG to spend on showing more items."),
    ] = "3%",
    n: Annotated[int, typer.Option("-n", help="The list length that the budget holds for.")] = 10,
    repeats: Annotated[
        bool, typer.Option("--repeats", help="Fit for lists that may hold a user's own items.")
    ] = False,
    next_item: Annotated[
        bool, typer.Option("--next-item", help="Fit for the very next event, as in a player.")
    ] = False,
    spark: Annotated[
        str | None,
        typer.Option(metavar="MASTER", help="Fit a Parquet log on Spark, as in local[*] or yarn."),
    ] = None,
) -> None:
    """Learn from a log and write a model file."""
    started = perf_counter()
    tables = vector_files(vectors, independent_vectors)
    recommender = make_recommender(
        model, settings or [], accuracy_budget, tables, n=n, repeats=repeats, next_item=next_item
    )
    check_output(
        output,
        [
            path
            for name in (*source.names, *(exports or ()), *tables)
            if name
            for path in find_files(name)
        ],
    )
    if is_table_name(output):
        raise SettingsError(f"fit writes a model, not a table like {output}; try -o model.offbeat")
    written = written_at(find_files(source.items_file)) if source.items_file else 0
    if spark:
        _fit_on_spark(recommender, source, spark, exports)
    else:
        _fit_here(recommender, source, exports, written)
    if listed := source.listed:
        recommender.metadata[LISTED] = listing_of(listed, written, recommender.items)
    recommender.save(output)
    for line in recommender.fitted.summary():
        say(line)
    users = "" if spark else f"{len(recommender.users):,} users and "
    seconds = perf_counter() - started
    size = f"{users}{len(recommender.items):,} items"
    say(f"Fitted {recommender.fitted.model.name} for {size} in {seconds:.1f} s: {output}")


def _fit_here(
    recommender: Recommender, source: LogSource, exports: list[Path] | None, written: int
) -> None:
    events, listed = source.events(), source.listed
    metadata: dict[str, Any] = {}
    if exports:
        events, metadata[HELD] = with_exports(
            events, exports, events.left_out, recommender.model.scale, listed, written
        )
        listed = None  # It is in the log's catalogue now, under the posted products.
    recommender.fit(events, listed).metadata = metadata


def _fit_on_spark(
    recommender: Recommender, source: LogSource, master: str, exports: list[Path] | None
) -> None:
    if exports:
        raise SettingsError("--events does not work with --spark; add those rows to the log")
    options, listed = source.options, source.listed
    with session_on(master):
        fit_recommender(recommender, source.log, listed, options)


def vector_files(learned: list[Path] | None, independent: list[Path] | None) -> dict[Path, bool]:
    """Each file of item vectors, and whether it is independent of the log."""
    return dict.fromkeys(learned or (), False) | dict.fromkeys(independent or (), True)


def make_recommender(
    name: str | None, settings: list[str], budget: str, vectors: dict[Path, bool], **goal: Any
) -> Recommender:
    values = dict(map(parse_setting, settings))
    weighting = {key: values.pop(key) for key in Weighting.__struct_fields__ if key in values}
    share, weighted = parse_budget(budget), Weighting(**weighting)
    if vectors:
        name = name or "blend"
        values = _vector_settings(name, vectors) | values
    kind = model_named(name) if name else type(Recommender(None, share, weighting=weighted).model)
    if not name and values.keys() & set(LearnedContext.__struct_fields__) - set(
        kind.__struct_fields__
    ):
        kind = LearnedContext  # a setting that only the plain model has asks for that model
    return Recommender(kind.from_dict(values), share, **goal, weighting=weighted)


def _vector_settings(model: str, files: dict[Path, bool]) -> dict[str, Any]:
    each = [
        {"table": path, "independent": independent, "label": path.name}
        for path, independent in files.items()
    ]
    if model == "blend":
        return {"signals": [Vectors.from_dict(settings) for settings in each]}
    if model != Vectors.name or len(files) > 1:
        raise SettingsError(
            "--vectors takes signals for the blend, or one file for --model vectors"
        )
    return each[0]


def parse_budget(text: str) -> float | None:
    if text.strip().lower() == "none":
        return None
    try:
        share = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        share = -1
    # A bare 1 could mean one percent or everything.
    if not (0 <= share < 1 or (share == 1 and "%" in text)):
        raise SettingsError(f"--accuracy-budget takes a share such as 3%, or none; not {text!r}")
    return share
