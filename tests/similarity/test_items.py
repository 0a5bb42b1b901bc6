import math

import numpy as np
import polars as pl
import pytest
from plain_dance import plain_similarity, random_catalog

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.data.links import Links
from offbeat.errors import InputError, SettingsError
from offbeat.similarity import USAGE, Similarity


def catalog_of(kind, values):
    return Catalog(Ids(pl.Series(range(len(values)))), pl.DataFrame({"a": values}), {"a": kind})


def test_equation_3_takes_the_range_of_the_catalogue():
    similarity = Similarity.of(catalog_of("number", [100.0, 120.0, 200.0, math.inf]))
    assert similarity.pairs([0, 0, 0], [1, 2, 3]) == pytest.approx(
        [math.exp(-0.4), math.exp(-10), math.nan], nan_ok=True, abs=1e-7
    )


def test_a_number_that_never_varies_is_always_alike():
    assert Similarity.of(catalog_of("number", [7, 7])).pairs(0, 1) == 1


def test_equation_4_divides_by_the_shorter_list():
    similarity = Similarity.of(catalog_of("terms", [["a", "b", "c"], ["c", "d", "d"], []]))
    assert similarity.pairs(0, [1, 2, -1]) == pytest.approx([0.5, math.nan, math.nan], nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_every_pair_matches_the_plain_equations(seed):
    catalog, weights = random_catalog(25, seed), {"tempo": 2.5, "live": 0, "tags": 0.5}
    rows = range(len(catalog))
    expected = [[plain_similarity(catalog, i, j, weights) for j in rows] for i in rows]
    found = Similarity.of(catalog, weights=weights).among(rows)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_usage_vectors_are_one_more_attribute():
    offsets, items = np.array([0, 2, 4, 4]), np.int32([2, 1, 0, 2])
    vectors = Links(offsets, items, np.float32([3, 4, 3, 4])).normalized()
    alone = Similarity.of(vectors=vectors)
    assert alone.pairs(0, [1, 2]) == pytest.approx([0.48, math.nan], nan_ok=True)
    both = Similarity.of(catalog_of("category", ["x", "x", "y"]), vectors, {USAGE: 3})
    assert both.pairs(0, [1, 2]) == pytest.approx([(1 + 3 * 0.48) / 4, 0])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [({"temp": 1}, "no attribute 'temp'"), ({"tempo": -1}, "0 or more"), ({"name": 1}, "is text")],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(SettingsError, match=cause):
        Similarity.of(random_catalog(5), weights=weights)


def test_codes_outside_the_catalogue_are_refused():
    with pytest.raises(InputError, match="below 5"):
        Similarity.of(random_catalog(5)).pairs(0, 5)
