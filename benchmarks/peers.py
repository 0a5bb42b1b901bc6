"""The peers, each fitted from a SciPy matrix and asked for every user's top 10 unseen items.

A peer is a function that fits; what it returns makes the lists of some rows.
"""

import warnings

import implicit
import irspack
import numpy as np
import similaripy
from threadpoolctl import threadpool_limits

from offbeat.parallel import threads

N = 10
warnings.filterwarnings("ignore", module="implicit")


def similaripy_knn(matrix, k):
    similarity = similaripy.cosine(
        matrix.T, k=k, verbose=False, num_threads=threads(), format_output="csr"
    )

    def lists(rows):
        own = matrix[rows]
        options = {"verbose": False, "num_threads": threads(), "format_output": "csr"}
        return similaripy.dot_product(own, similarity, k=N, filter_cols=own, **options)

    return lists


def implicit_model(model, matrix):
    model.fit(matrix, show_progress=False)
    return lambda rows: model.recommend(rows, matrix[rows], N)[0]


def implicit_knn(matrix, k):
    model = implicit.nearest_neighbours.CosineRecommender(K=k, num_threads=threads())
    return implicit_model(model, matrix.astype(np.float64))


def implicit_als(matrix, factors=64, **settings):
    with threadpool_limits(1, "blas"):  # as implicit asks; it has threads of its own
        model = implicit.als.AlternatingLeastSquares(
            factors, num_threads=threads(), random_state=0, **settings
        )
        return implicit_model(model, matrix)


def irspack_model(model):
    model.learn()
    popularity = np.maximum(model.X_train_all.getnnz(axis=0), 1)

    def best(scores):
        found = irspack.utils.id_mapping.retrieve_recommend_from_score(scores, [], N, threads())
        return [[item for item, _ in row] + [-1] * (N - len(row)) for row in found]

    def lists(rows, penalties=None):
        """With `penalties`, lists for each: scores are divided by popularity to that power."""
        found = []
        for block in np.array_split(rows, 1 + len(rows) * len(popularity) // 20_000_000):
            scores = model.get_score_remove_seen(block)
            powers = penalties or [0]
            found.append(
                [best(scores / popularity**power if power else scores) for power in powers]
            )
        each = np.concatenate(found, axis=1)
        return each if penalties else each[0]

    return lists


def irspack_knn(matrix, k, shrinkage=0):
    model = irspack.CosineKNNRecommender(
        matrix, shrinkage, normalize=True, top_k=k, n_threads=threads()
    )
    return irspack_model(model)


def irspack_ease(matrix, reg=300):
    return irspack_model(irspack.DenseSLIMRecommender(matrix, reg))


def irspack_rp3beta(matrix, k, beta, alpha=1, normalize=True):
    model = irspack.RP3betaRecommender(
        matrix, alpha, beta, top_k=k, normalize_weight=normalize, n_threads=threads()
    )
    return irspack_model(model)


KNN = {"similaripy": similaripy_knn, "implicit": implicit_knn, "irspack": irspack_knn}
