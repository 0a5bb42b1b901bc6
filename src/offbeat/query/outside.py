"""Choosing each list from a longer one, for our own candidates and for another tool's."""

from typing import Any

import numpy as np
import polars as pl

from offbeat.data.ids import Ids
from offbeat.data.joins import check_overlap
from offbeat.diversity.base import Reranker
from offbeat.errors import LimitError
from offbeat.kernels.grouping import group
from offbeat.kernels.types import Codes
from offbeat.models.training import Training
from offbeat.models.usage_context import usage_vectors
from offbeat.query.query import check_length
from offbeat.query.reranking import check_reranker
from offbeat.similarity import Similarity
lazy from offbeat.io.items import read_items
lazy from offbeat.io.lists import read_lists
lazy from offbeat.io.log import read

_MOST_CELLS = 2**29


def rerank(
    lists: Any, reranker: Reranker, n: int = 10, *, events: Any = None, items: Any = None
) -> pl.DataFrame:
    """Choose lists from the longer ones that another tool made.

    Args:
        lists: A table or a file with the columns user, item, and rank or score.
        reranker: Such as `offbeat.Cover()`.
        n: Items in a list.
        events: The log, if the re-ranker needs popularity or usage.
        items: The items, if it needs attributes.

    Returns:
        The columns user, item, rank and score.

    Example:
        >>> lists = {"user": [1, 1, 2, 2], "item": ["a", "b", "a", "b"], "score": [9, 1, 9, 8]}
        >>> offbeat.rerank(lists, offbeat.Cover(), n=1).select("user", "item").rows()
        [(1, 'a'), (2, 'b')]
    """
    check_length(n)
    check_reranker(reranker)
    table = read_lists(lists).sort("rank", maintain_order=True)
    table = table.unique(["user", "item"], keep="first", maintain_order=True)
    if "score" not in table.columns:
        table = table.with_columns(score=1 / (1 + pl.col("rank")).log(2))
    users, user = Ids.factorize(table["user"])
    ids, popularity, similarity = Ids.of(table["item"]), None, None
    catalog = None if items is None else read_items(items)
    if events is not None:
        log = read(events, items=catalog)
        check_overlap(ids, log.items, "the lists and the log")
        ids, catalog = ids.union(log.items), catalog or log.catalog
        training = Training(log.with_items(ids))
        popularity = training.popularity
        if reranker.basis == "usage":
            similarity = Similarity.of(vectors=usage_vectors(training.profiles, len(ids)))
    if reranker.basis == "attributes" and catalog:
        check_overlap(ids, catalog.ids, "the lists and the items")
        similarity = Similarity.of(catalog.aligned(ids))
    rows = _rows_by_user(user, len(users))
    item = np.append(ids.encode(table["item"]), np.int32(-1))[rows]
    score = table["score"].cast(pl.Float32).to_numpy()[rows]
    chosen = reranker.rerank(
        item, score, min(n, rows.shape[1]), popularity=popularity, similarity=similarity
    )
    row, place = np.nonzero(chosen >= 0)
    shown = table[rows[row, chosen[row, place]]]
    return shown.select("user", "item", pl.Series("rank", place + 1, pl.Int32), "score")


def _rows_by_user(user: Codes, users: int) -> Codes:
    """The table's row numbers, one line per user, padded with -1."""
    offsets, order = group(user, users)
    lengths = np.diff(offsets)
    if users * lengths.max() > _MOST_CELLS:
        raise LimitError(
            f"{users:,} lists of up to {lengths.max():,} candidates are too many; shorten them"
        )
    rows = np.full((users, lengths.max()), -1, np.int32)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = order
    return rows
