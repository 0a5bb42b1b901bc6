"""Small logs for the tests of counting, models and the recommender."""

import numpy as np
import polars as pl
from hypothesis import strategies as st

from offbeat.data.interactions import Interactions

COLUMNS = ["user", "item", "rating", "time", "session"]


def log(rows):
    """`Interactions` from tuples of user, item and, if given, rating, time and session."""
    columns = zip(COLUMNS, zip(*rows, strict=True), strict=False)
    types = {"rating": pl.Float32}
    series = [pl.Series(name, values, types.get(name), strict=False) for name, values in columns]
    return Interactions.from_frame(pl.DataFrame(series))


def from_table(ratings):
    """From users × items; 0 is no event and NaN an event without a rating."""
    return log([(int(u), int(i), float(ratings[u, i])) for u, i in np.argwhere(ratings != 0)])


@st.composite
def rating_tables(draw, blanks=True):
    """Users × items in which everybody and everything occurs. Some reach past a short sort."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    users, items = draw(st.integers(2, 25)), draw(st.sampled_from([2, 5, 12, 40, 150]))
    used = random.random((users, items)) < draw(st.sampled_from([0.03, 0.2, 0.7]))
    used[np.arange(users), random.integers(items, size=users)] = True
    used[random.integers(users, size=items), np.arange(items)] = True
    values = [1, 1.5, 2, 3, 4, 4.5, 5] + [np.nan] * (blanks and draw(st.booleans()))
    return np.where(used, random.choice(values, (users, items)), 0)


def two_groups(users=60, items=12, seed=0):
    """Group a likes items `a0`…, group b items `b0`…; each dislikes a few of the other's.

    Everybody has the blockbuster.
    """
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        own, other = ("a", "b") if user % 2 else ("b", "a")
        liked = [(f"{own}{item}", random.choice([4, 5])) for item in random.permutation(items)[:7]]
        disliked = [
            (f"{other}{item}", random.choice([1, 2])) for item in random.permutation(items)[:2]
        ]
        rows += [(f"{own}-{user}", *event) for event in [*liked, *disliked, ("blockbuster", 4)]]
    return pl.DataFrame(rows, COLUMNS[:3], orient="row")


def dense(links):
    """`Links` as an items × items array."""
    array = np.zeros((links.rows, links.rows), np.float32)
    array[np.repeat(np.arange(links.rows), np.diff(links.offsets)), links.item] = links.weight
    return array
