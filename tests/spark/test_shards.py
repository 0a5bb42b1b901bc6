"""Sums over shards, against a dense product. No cluster is needed."""

import subprocess
import sys
from functools import partial, reduce

import numpy as np
import pytest

from offbeat.cooccurrence import ContextIndex, Significance
from offbeat.cooccurrence.ridge import Equations
from offbeat.data.histories import Histories
from offbeat.data.scale import Scale
from offbeat.errors import MissingExtraError
from offbeat.kernels.grouping import offsets_of, row_of_each

pytest.importorskip("pyspark")
from offbeat.spark.cluster import session_on
from offbeat.spark.shards import IndexShard, add_counts, narrowed, rounds

ITEMS = 40


def usage_of(held, weight):
    histories = Histories(offsets_of(held.sum(axis=1)), np.nonzero(held)[1].astype(np.int32))
    weights = np.full(len(held), weight, np.int32)
    return ContextIndex.of(histories.profiles(Scale(0, 0)), ITEMS, weights=weights)


@pytest.mark.parametrize(("weight", "one_round"), [(3, True), (2**26, False)])
@pytest.mark.parametrize(("start", "stop"), [(0, ITEMS), (7, 8), (30, 36)])
def test_excerpts_add_up_to_the_whole_even_past_32_bits(weight, one_round, start, stop):
    held = np.random.default_rng(start).random((24, 30, ITEMS)) < 0.3
    shards = [IndexShard.of(usage_of(part, weight), start, stop) for part in held]
    counts = [usage.count(start, stop) for usage in rounds(shards, start, ITEMS)]
    total = reduce(partial(add_counts, items=ITEMS, dtype=np.int64), counts)

    whole = held.reshape(-1, ITEMS).astype(np.int64)
    expected = (weight * whole.T @ whole * (1 - np.eye(ITEMS, dtype=np.int64)))[start:stop]
    found = np.zeros_like(expected)
    found[row_of_each(total.offsets), total.item] = total.count
    np.testing.assert_array_equal(found, expected)
    assert (len(counts) == 1) == one_round == (expected.max() < 2**31)


def test_an_excerpt_holds_only_the_contexts_of_its_items():
    held = np.random.default_rng(0).random((200, ITEMS)) < 0.1
    shard = IndexShard.of(usage_of(held, 1), 5, 7)
    np.testing.assert_array_equal(shard.members, np.nonzero(held[held[:, 5:7].any(axis=1)])[1])


def test_sums_past_32_bits_give_the_same_neighbours_and_weights():
    usage, factor = usage_of(np.random.default_rng(0).random((300, ITEMS)) < 0.3, 2**20), 2**12
    counts, best = usage.count(0, ITEMS), Significance("log-likelihood", 5, 0)
    neighbours = best.select(counts, 0, usage.frequency, usage.contexts)
    wide = counts._replace(count=narrowed(counts.count * np.int64(factor)).astype(np.int64))
    found = best.select(wide, 0, usage.frequency * factor, usage.contexts * factor)
    np.testing.assert_array_equal(found.item, neighbours.item)

    equations = Equations.of(usage, neighbours, 0, ITEMS)
    larger = equations._replace(cells=equations.cells * np.int64(factor))
    np.testing.assert_allclose(larger.solve(9.0 * factor, 0.5), equations.solve(9.0, 0.5), 1e-5)


def test_missing_java_has_a_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(MissingExtraError, match="needs Java 17"), session_on("local"):
        pass


def test_missing_pyspark_has_a_remedy():
    script = "import sys; sys.modules['pyspark'] = None; import offbeat.spark"
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert error.endswith("pip install '.[spark]'\n")
