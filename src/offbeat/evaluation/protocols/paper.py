"""The `paper` protocol: every experiment of Niemann and Wolpers (2013), on any log of ratings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from offbeat.cooccurrence import select_each
from offbeat.cooccurrence.measures import Measure
from offbeat.data.catalog import Catalog
from offbeat.data.interactions import Interactions
from offbeat.diversity.reverse_popularity import ReversePopularity
from offbeat.evaluation.descriptions import PLAIN_WORDS
from offbeat.evaluation.protocols.rated import BASELINES, RatedFold, RatedFolds
from offbeat.evaluation.result import Evaluation
from offbeat.kernels.types import Floats
from offbeat.metrics.accuracy import precision, rmse
from offbeat.metrics.exposure import aggregate_diversity, epc
from offbeat.models.popular import Popular
from offbeat.models.training import Training
from offbeat.models.usage_context import UsageContext
from offbeat.parallel import progress
from offbeat.query.ratings import predict
from offbeat.recommender import Recommender
lazy from offbeat.report.page import Page
lazy from offbeat.report.paper import paper_page

MEASURES: tuple[Measure, ...] = ("chi2", "log-likelihood", "poisson")
_TESTS = dict(zip(MEASURES, ("χ²", "the log-likelihood ratio", "a Poisson score"), strict=True))
VECTOR_SIZES = (10, 20, 25, 30, 40, 50, 75, 100)
LENGTHS = (5, 10, 15, 20)
#: The paper's choice, the list length of its figures, and the precision of its section 5.3.
CHOSEN, SHOWN, COMMON_PRECISION = ("chi2", 25), 10, 0.85
_THRESHOLDS = 81

#: A baseline's name and None, or a measure and a vector size.
Variant = tuple[str, int | None]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reproduction(Evaluation):
    """`metrics` has a row for each model (a measure or a baseline), vector size and length."""

    #: model, threshold, precision, aggregate_diversity: after re-ranking by reverse popularity.
    #: Where no threshold gives the common precision, the nearest stands in.
    reranked: pl.DataFrame

    def brief(self) -> pl.DataFrame:
        return _chosen_and_baselines(self.metrics)

    def page(self) -> Page:
        return paper_page(self, self.metrics.filter(n=SHOWN), self.reranked)


def reproduce_paper(
    events: Interactions,
    items: Catalog | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
    min_relevant: int = 20,
) -> Reproduction:
    setup = RatedFolds(folds=folds, seed=seed, min_relevant=min_relevant)
    rows: list[dict[str, Any]] = []
    sweeps: list[dict[str, Any]] = []
    users = []
    with progress("Folds", setup.folds) as advance:
        for fold in setup.of(events):
            users.append(len(fold.holdout))
            for variant, predicted in (*grid_predictions(fold), *_baseline_predictions(fold)):
                rows += measure(fold, variant, predicted)
                if variant == CHOSEN or variant[1] is None:
                    sweeps += _rerank(fold, variant[0], predicted)
            advance()
    metrics = _means(rows, "model", "vector_size", "n")
    reranked = _means(sweeps, "model", "threshold").group_by("model", maintain_order=True)
    return Reproduction(
        protocol="paper",
        summary=_summary(_chosen_and_baselines(metrics)),
        metrics=metrics,
        descriptions={
            **{name: f"UC-BCF, with {test} as its test." for name, test in _TESTS.items()},
            **{name: PLAIN_WORDS[name] for name in BASELINES},
        },
        reranked=pl.concat(_at_common_precision(sweep) for _, sweep in reranked),
        method=setup.describe(setup.folds, float(np.mean(users)), fold.scale),
    )


def grid_predictions(fold: RatedFold) -> Iterator[tuple[Variant, Floats]]:
    """UC-BCF's ratings under every measure and vector size, from one count of co-occurrences."""
    training, model = Training(fold.training, fold.scale), UsageContext()
    widest = [model.replace(measure=m, vector_size=max(VECTOR_SIZES)) for m in MEASURES]
    selected = select_each(model.usage(training), [each.significance for each in widest])
    # Only for the mean ratings that replace a missing prediction; Popular is the cheapest fit.
    fitted = Recommender(Popular(scale=fold.scale), None).fit(fold.training).fitted
    for name, vectors in zip(MEASURES, selected, strict=True):
        for size in VECTOR_SIZES:
            cut = replace(fitted, scorer=model.from_vectors(vectors.first(size), training))
            yield (name, size), predict(cut, training.profiles, fold.user, fold.item)[0]


def measure(fold: RatedFold, variant: Variant, predicted: Floats) -> list[dict[str, Any]]:
    """Equations 6, 9 and 7 at each list length."""
    lists, error = fold.best(predicted, max(LENGTHS))[0], rmse(predicted, fold.rating)
    return [
        {
            "model": variant[0],
            "vector_size": variant[1],
            "n": n,
            "aggregate_diversity": aggregate_diversity(hits := fold.holdout.hits(lists[:, :n])),
            "precision": precision(hits).mean(),
            "epc": epc(hits, fold.holdout.popularity),
            "rmse": error,
        }
        for n in LENGTHS
    ]


def _baseline_predictions(fold: RatedFold) -> Iterator[tuple[Variant, Floats]]:
    for name, model in BASELINES.items():
        yield (name, None), fold.predict(Recommender(model, None).fit(fold.training).fitted)


def _rerank(fold: RatedFold, model: str, predicted: Floats) -> Iterator[dict[str, Any]]:
    """Section 5.3, at thresholds across the upper half of the scale."""
    items, scores = fold.best(predicted, fold.longest)
    for threshold in np.linspace(np.mean(fold.scale), fold.scale.high, _THRESHOLDS).tolist():
        reranker = ReversePopularity(threshold=threshold)
        places = reranker.rerank(items, scores, SHOWN, popularity=fold.holdout.popularity)
        hits = fold.holdout.hits(np.where(places < 0, -1, np.take_along_axis(items, places, 1)))
        yield {
            "model": model,
            "threshold": threshold,
            "precision": precision(hits).mean(),
            "aggregate_diversity": aggregate_diversity(hits),
        }


def _at_common_precision(sweep: pl.DataFrame) -> pl.DataFrame:
    """Where precision first reaches the common one, between the two thresholds around it."""
    reached = np.maximum.accumulate(sweep["precision"].to_numpy())
    rising = np.diff(reached, prepend=-1) > 0
    found = {
        column: float(np.interp(COMMON_PRECISION, reached[rising], sweep[column].filter(rising)))
        for column in sweep.columns[1:]
    }
    return _whole(pl.DataFrame({"model": sweep["model"][0]} | found))


def _means(rows: list[dict[str, Any]], *keys: str) -> pl.DataFrame:
    frame = pl.DataFrame(rows, infer_schema_length=None)
    return _whole(frame.group_by(keys, maintain_order=True).mean())


def _whole(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col("aggregate_diversity").round().cast(pl.Int64))


def _chosen_and_baselines(metrics: pl.DataFrame) -> pl.DataFrame:
    chosen = (pl.col("model") == CHOSEN[0]) & (pl.col("vector_size") == CHOSEN[1])
    return metrics.filter(chosen | pl.col("vector_size").is_null(), n=SHOWN).drop("n")


def _summary(brief: pl.DataFrame) -> tuple[str, ...]:
    own, others = brief.row(0, named=True), brief[1:]
    counts, precisions = (others[name].to_numpy() for name in ("aggregate_diversity", "precision"))
    return (
        f"UC-BCF correctly recommends {own['aggregate_diversity']:,} different items at a "
        f"precision of {own['precision']:.3f}; the baselines reach {counts.min():,} to "
        f"{counts.max():,} items at {precisions.min():.3f} to {precisions.max():.3f}.",
        f"That is with the paper's choice: {CHOSEN[0]}, vectors of {CHOSEN[1]}, lists of {SHOWN}.",
    )
