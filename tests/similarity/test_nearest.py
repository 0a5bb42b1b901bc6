import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import offbeat
from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of
from offbeat.models.cold_start import lenders
from offbeat.similarity.content import TITLE, Content
from offbeat.similarity.nearest import nearest_dense, nearest_sparse


def sparse(array):
    row, column = np.nonzero(array)
    return Links(offsets_of((array != 0).sum(axis=1)), column.astype(np.int32), array[row, column])


def searches(vectors, new, among, k):
    return nearest_sparse(sparse(vectors), new, among, k), nearest_dense(vectors, new, among, k)


@given(st.integers(0, 2**32), st.integers(1, 30))
def test_a_small_search_is_exact_and_ties_go_to_the_first(seed, new):
    random = np.random.default_rng(seed)
    vectors = (random.integers(3, size=(40, 6)) * (random.random((40, 6)) < 0.3)).astype(np.float32)
    new, among = np.split(random.permutation(40).astype(np.int32), [new])
    for found in searches(vectors, new, among, 4):
        for row, products in enumerate(vectors[new] @ vectors[among].T):
            best = np.argsort(-products, kind="stable")[: min(4, np.count_nonzero(products))]
            assert found.row(row)[0].tolist() == among[best].tolist()
            assert found.row(row)[1].tolist() == products[best].tolist()


def test_a_large_search_comes_close():
    random = np.random.default_rng(0)
    kinds = random.random((300, 60), np.float32) * (random.random((300, 60)) < 0.08)
    vectors = kinds[random.integers(300, size=12_000)] * random.uniform(0.5, 1, (12_000, 60))
    vectors = (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)).astype(np.float32)
    new, among = np.split(np.arange(12_000, dtype=np.int32), [3000])
    exact = np.sort(vectors[:200] @ vectors[among].T)[:, -5:].sum()
    for found in searches(vectors, new, among, 5):
        assert found.weight[: found.offsets[200]].sum() > 0.96 * exact
        assert all(len(set(found.row(row)[0])) == len(found.row(row)[0]) for row in range(3000))


@pytest.mark.parametrize("genres", [["a|b", "a|b|c"], [[1, 0.1, 0], [1, 0.1, 0.5]]])
def test_one_that_is_alike_in_two_views_beats_many_twins_in_one(genres):
    """Item 0 is new, item 1 is its sequel, and the next forty have exactly its genres."""
    own, near = genres
    other = "x|y" if isinstance(own, str) else [0, 1.5, 0]
    table = {
        "item": range(120),
        "title": ["Moon Pirates Return", "Moon Pirates", *(f"film{each}" for each in range(118))],
        "genres": [own, near, *[own] * 40, *[other] * 78],
    }
    content = Content.of(offbeat.read_items(pl.DataFrame(table, strict=False)))
    popularity = np.arange(120)
    items, cosines = lenders(content.neighbours(np.zeros(1, np.int32), popularity), {}).row(0)
    assert items[0] == 1
    assert cosines == pytest.approx(content.likeness(0, {})[items])


@pytest.mark.parametrize(
    ("title", "twin"),
    [
        ("CRÈME brûlée dishes", "creme brulee dishe"),
        ("Baker's tins", "BAKERS TIN"),
        ("緑茶 碗", "碗緑茶"),
        ("マグカップのセット", "セット の マグカップ"),
        ('<p class="x">Oak&nbsp;tray</p>', "oak tray"),
    ],
)
def test_spellings_of_a_word_are_one(title, twin):
    titles = [title, twin, *(f"other{each} thing" for each in range(20))]
    urls = [f"https://shop.example/{each % 2}/page{each}" for each in range(22)]
    content = Content.of(
        offbeat.read_items({"item": range(22), "title": titles, "image_url": urls})
    )
    assert list(content.terms) == [TITLE]
    alike = content.likeness(0, {})
    assert (alike[1] > 0.95, alike[2:].any()) == (True, False)
