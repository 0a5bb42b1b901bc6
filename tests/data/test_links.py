import numpy as np
from small_logs import dense

from offbeat.data.links import Links
from offbeat.kernels.grouping import offsets_of


def links_of(dense):
    item = np.nonzero(dense)[1].astype(np.int32)
    return Links(offsets_of((dense != 0).sum(axis=1)), item, dense[dense != 0].astype(np.float32))


def test_a_product_is_added_to_each_row_with_every_item_once():
    random = np.random.default_rng(0)
    base, left, right = random.random((3, 40, 40)) * (random.random((3, 40, 40)) < 0.2)
    base[:, 20:], right[:, :20] = 0, 0
    found = links_of(base).plus_product(links_of(left), links_of(right))
    np.testing.assert_allclose(dense(found), base + left @ right, rtol=1e-5)
    assert len(found.item) == np.count_nonzero(base + left @ right)
