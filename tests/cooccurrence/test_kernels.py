"""Counting, selecting and regressing, against plain NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from small_logs import from_table, rating_tables

from offbeat.cooccurrence import Agreement, ContextIndex, Significance, select_each
from offbeat.cooccurrence.ridge import Equations
from offbeat.models.training import Training


def plain_counts(table, tolerance, by_mean):
    counts = np.zeros((table.shape[1],) * 2, int)
    for row in table:
        left, right, rated = row[:, None], row[None, :], row[(row != 0) & ~np.isnan(row)]
        agree = np.isnan(left) | np.isnan(right)
        if tolerance is not None:
            agree |= abs(left - right) <= tolerance
        if by_mean and len(rated):
            agree |= (left - rated.mean()) * (right - rated.mean()) > 0
        counts += agree & (left != 0) & (right != 0)
    np.fill_diagonal(counts, 0)
    return counts


def plain_chi2(counts, frequency, n):
    r1, c1 = frequency[:, None].astype(float), frequency[None, :]
    with np.errstate(all="ignore"):
        scores = (
            n * np.maximum(counts * n - r1 * c1 - n / 2, 0) ** 2 / (r1 * (n - r1) * c1 * (n - c1))
        )
    return np.where(counts * n > r1 * c1, scores, 0).astype(np.float32)


def dense(counts):
    size = len(counts.offsets) - 1
    matrix = np.zeros((size, size), int)
    np.add.at(
        matrix, (np.repeat(np.arange(size), np.diff(counts.offsets)), counts.item), counts.count
    )
    return matrix


@given(rating_tables(), st.sampled_from([None, 0, 1, 1.5]), st.booleans())
def test_counts_under_each_agreement_rule(table, tolerance, by_mean):
    profiles, items = Training(from_table(table)).profiles, table.shape[1]
    usage = ContextIndex.of(
        profiles, items, Agreement(tolerance, profiles.mean_ratings() if by_mean else None)
    )
    np.testing.assert_array_equal(
        dense(usage.count(0, items)), plain_counts(table, tolerance, by_mean)
    )
    np.testing.assert_array_equal(usage.frequency, (table != 0).sum(axis=0))
    assert usage.contexts == len(table)


@given(rating_tables(), st.sampled_from([1, 3, 25, 140]), st.sampled_from([None, 0, 0.5]))
def test_the_top_k_above_the_cut_with_ties_by_id(table, k, threshold):
    usage = ContextIndex.of(Training(from_table(table)).profiles, table.shape[1])
    vectors = select_each(usage, [Significance("chi2", k, threshold)])[0]
    counts = plain_counts(table, 9, False)
    for item, scores in enumerate(plain_chi2(counts, usage.frequency, len(table))):
        mean = scores.sum(dtype=float) / max(np.count_nonzero(counts[item]), 1)
        cut = np.float32(mean if threshold is None else threshold)
        best = [at for at in np.argsort(-scores, kind="stable") if 0 < scores[at] >= cut][:k]
        assert vectors.row(item)[0].tolist() == best
        np.testing.assert_allclose(vectors.row(item)[1], scores[best], rtol=1e-5)


@given(rating_tables(), st.sampled_from([2, 40]), st.sampled_from([0, 0.5]))
def test_ridge_weights_solve_the_normal_equations(table, k, damping):
    users, items = table.shape
    weights = np.arange(1, users + 1, dtype=np.int32)
    usage = ContextIndex.of(Training(from_table(table)).profiles, items, weights=weights)
    neighbours = select_each(usage, [Significance("binary", k)])[0]
    blocks = [Equations.of(usage, neighbours, *block) for block in ((0, 1), (1, items))]
    solved = neighbours._replace(
        weight=np.concatenate([b.solve(50.0, float(damping)) for b in blocks])
    )
    gram = (table != 0).T * weights @ (table != 0)
    for item in range(items):
        near, found = solved.row(item)
        system = gram[np.ix_(near, near)] + np.diag(50 + damping * gram[near, near])
        np.testing.assert_allclose(found, np.linalg.solve(system, gram[near, item]), atol=5e-3)
