"""One set of item codes for a log and a catalogue, at fit and for the logs that come later."""

from dataclasses import replace

import numpy as np
import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import UNKNOWN, Ids
from offbeat.data.links import Links
from offbeat.errors import InputError
from offbeat.kernels.types import Codes
from offbeat.similarity import Similarity


def blank_catalog(items: Ids) -> Catalog:
    """Items without attributes."""
    return Catalog(items, pl.DataFrame(), {})


def with_unseen_items(
    catalog: Catalog,
    similarity: Similarity,
    vectors: Links | None,
    items: Ids,
    described: Catalog | None,
) -> tuple[Codes, Catalog, Similarity]:
    """A code for each of `items`. New ones are numbered after the catalogue's.

    If `described` gives their attributes, the catalogue and its similarity gain a row for each.
    """
    if items is catalog.ids or items.labels.equals(catalog.ids.labels):
        return np.arange(len(items), dtype=np.int32), catalog, similarity
    codes = catalog.ids.encode(items.labels)
    new = np.flatnonzero(codes == UNKNOWN)
    codes[new] = len(catalog) + np.arange(len(new))
    names = [name for name in catalog.kinds if name in (*similarity.names, catalog.title)]
    if described is None or not len(new) or not names:
        return codes, catalog, similarity

    labels = items.labels.gather(new)
    given = described.aligned(Ids(labels)).attributes
    if catalog.title and described.title:
        given = given.with_columns(pl.col(described.title).alias(catalog.title))
    fitted = catalog.attributes.select(
        pl.col(name).cast(pl.Float64) if name in similarity.ranges else name for name in names
    )
    added = pl.DataFrame([_like(fitted[name], given, len(new)) for name in names])
    ids = Ids(pl.concat([catalog.ids.labels.cast(pl.String), labels.cast(pl.String)]))
    kinds = {name: catalog.kinds[name] for name in names}
    catalog = replace(catalog, ids=ids, attributes=pl.concat([fitted, added]), kinds=kinds)
    if vectors:
        vectors = vectors._replace(offsets=np.pad(vectors.offsets, (0, len(new)), "edge"))
    weights = dict(zip(similarity.names, similarity.packed.weights.tolist(), strict=True))
    return codes, catalog, Similarity.of(catalog, vectors, weights, similarity.ranges)


def _like(fitted: pl.Series, given: pl.DataFrame, rows: int) -> pl.Series:
    """The column of the same name, in the type that it was fitted with."""
    if fitted.name not in given.columns:
        return fitted.clear(rows)
    column = given[fitted.name]
    try:
        return column.cast(fitted.dtype)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"attribute {fitted.name!r} was fitted as {fitted.dtype} but is now {column.dtype}; "
            "set its kind"
        ) from None
