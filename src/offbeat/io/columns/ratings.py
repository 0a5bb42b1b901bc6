"""Columns of ratings, and the values in them that mean "not rated"."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from offbeat.data.ids import per_distinct
from offbeat.data.scale import most_outliers
from offbeat.io.columns.numbers import read_flags, read_numbers
from offbeat.io.tables.table import Table

_LARGEST = 1e30
#: Surveys write these for no answer.
_CODES = (99, 999, 9999, -99, -999, -9999)
_CURE = " (--rating-col names another column, or none)"


class RatingFormat(NamedTuple):
    """How the cells of a column become ratings."""

    flags: bool = False  #: true and false are 1 and 0
    mark: str = "."
    unrated: float | None = None
    scaled: bool = False  #: they are written as `4/5`, or in stars

    def read(self, table: Table, name: str) -> pl.Series:
        """The ratings in a column, null where there is none."""
        if self.flags:
            return read_flags(table, name).cast(pl.Float32)
        if self.scaled:
            table = replace(table, frame=per_distinct(table.frame[name], without_scale).to_frame())
        ratings = read_numbers(table, name, self.mark, pl.Float32, _CURE)
        low, high = ratings.min(), ratings.max()
        if not isinstance(low, float) or not isinstance(high, float):
            return ratings
        if max(high, -low) > _LARGEST:
            table.refuse(ratings.abs() > _LARGEST, name, f"is too large for a rating{_CURE}")
        unrated = self.unrated is not None and low <= self.unrated <= high
        return ratings.replace(self.unrated, None) if unrated else ratings


def without_scale(text: pl.Series) -> pl.Series:
    """`4` for `4/5` and `4 out of 5 stars`, and `3.5` for `★★★½`."""
    text = text.cast(pl.String).str.replace(r"(?i)\s*(/|(out )?of)\s*(5|10|100)( stars)?$", "")
    stars = text.str.count_matches("[★⭐]") + text.str.count_matches("½") / 2
    return stars.cast(pl.String).zip_with(text.str.contains("^[★⭐☆½\ufe0f ]+$"), text)


def unrated_value(ratings: pl.Series) -> float | None:
    """The value that stands apart from a scale: -1 or 0 below it, or a common code such as 99."""
    counts = dict(ratings.drop_nulls().alias("rating").value_counts().iter_rows())
    far = [rating for rating in counts if abs(rating) > 10]
    if len(far) == 1 < len(counts) - 1 and far[0] in _CODES:
        return int(far[0]) if counts[far[0]] > most_outliers(len(ratings)) + 1 else None
    scale = [rating for rating in counts if rating > 0]
    if not scale or min(counts) < -1:
        return None
    if len(scale) + (-1 in counts) == len(counts):
        return -1 if max(scale) >= 5 else None
    # Where 0 is the worst rating, the ratings just above it are common too.
    near_zero = sum(counts[rating] for rating in scale if rating <= max(max(scale) / 5, 1))
    commonest = min(counts) == 0 and counts[0] == max(counts.values())
    is_scale = len(scale) > 1 and max(scale) >= 3
    return 0 if commonest and is_scale and near_zero * 4 < counts[0] else None


def looks_like_ratings(values: pl.Series) -> bool:
    """Whether unnamed numbers are on a rating scale. Counts are never negative, and mostly 1."""
    values = values.drop_nulls().cast(pl.Float64)
    if not len(values) or not values.is_between(-10, 10).all():
        return False
    in_steps = (values * 2 % 1 == 0).sum() >= 0.9 * len(values)
    return (values < 0).any() or (in_steps and (values == 1).sum() * 5 < 2 * len(values))
