"""The peers for speed, each fitted from a SciPy matrix and asked for the top 10 unseen items.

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


def implicit_lists(model, matrix):
    return lambda rows: model.recommend(rows, matrix[rows], N)[0]


def implicit_knn(matrix, k):
    model = implicit.nearest_neighbours.CosineRecommender(K=k, num_threads=threads())
    model.fit(matrix := matrix.astype(np.float64), show_progress=False)
    return implicit_lists(model, matrix)


def als_model(matrix, factors=64, **settings):
    with threadpool_limits(1, "blas"):  # as implicit asks; it has threads of its own
        model = implicit.als.AlternatingLeastSquares(
            factors, num_threads=threads(), random_state=0, **settings
        )
        model.fit(matrix, show_progress=False)
    return model


def implicit_als(matrix, **settings):
    return implicit_lists(als_model(matrix, **settings), matrix)


def best(scores, n=N):
    found = irspack.utils.id_mapping.retrieve_recommend_from_score(scores, [], n, threads())
    return [[item for item, _ in row] + [-1] * (n - len(row)) for row in found]


def irspack_model(model):
    model.learn()

    def lists(rows):
        blocks = np.array_split(rows, 1 + len(rows) * model.n_items // 20_000_000)
        return np.concatenate([best(model.get_score_remove_seen(block)) for block in blocks])

    return lists


def irspack_knn(matrix, k, shrinkage=0):
    model = irspack.CosineKNNRecommender(
        matrix, shrinkage, normalize=True, top_k=k, n_threads=threads()
    )
    return irspack_model(model)


def irspack_ease(matrix, reg=300):
    return irspack_model(irspack.DenseSLIMRecommender(matrix, reg))


KNN = {"similaripy": similaripy_knn, "implicit": implicit_knn, "irspack": irspack_knn}
