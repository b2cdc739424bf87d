"""A quick UMAP of some cells, for pictures."""

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from adtbench.methods.common.clusters import principal_components, sample_rows, variable_expression

UMAP_CELLS = 2500
_NEIGHBOURS, _EPOCHS, _NEGATIVE_SAMPLES = 15, 200, 5
# The curve 1 / (1 + a d^2b) that UMAP fits to a minimum distance of 0.3.
_A, _B = 0.992, 1.112


def umap_of_sample(counts: sp.csr_matrix, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The sorted positions of at most `UMAP_CELLS` random cells, and two coordinates for each."""
    rows = sample_rows(counts.shape[0], UMAP_CELLS, seed)
    return rows, umap(principal_components(variable_expression(counts[rows])), seed)


def umap(points: np.ndarray, seed: int = 0) -> np.ndarray:
    """Two coordinates for each of a few thousand points, whose first columns vary most.

    This is McInnes et al.'s (2018) algorithm with each epoch's steps taken at once. umap-learn would spend
    far longer compiling itself in every new process than on the cells.
    """
    start = np.pad(points, ((0, 0), (0, 2)))[:, :2]
    if len(points) <= _NEIGHBOURS or not start.any():
        return start
    graph, rng = _fuzzy_neighbours(points), np.random.default_rng(seed)
    # As complex numbers, positions have a distance and a direction in one operation.
    position = (3 * (start[:, 0] + 1j * start[:, 1]) / start.std()).astype(np.complex64)
    for rate in np.linspace(1, 0, _EPOCHS, endpoint=False):
        drawn = rng.random(graph.nnz, np.float32) < graph.data
        heads = graph.row[drawn]
        near = position[heads] - position[graph.col[drawn]]
        far = position[heads] - position[rng.integers(len(points), size=(_NEGATIVE_SAMPLES, len(heads)))]
        near_gap, far_gap = np.abs(near) ** 2, np.abs(far) ** 2
        pull = 2 * _A * _B * near_gap ** (_B - 1) / (1 + _A * near_gap**_B)
        push = 2 * _B / ((0.05 + far_gap) * (1 + _A * far_gap**_B))
        steps = (push * far).sum(axis=0) - 2 * pull * near
        total = np.bincount(heads, steps.real, len(points)) + 1j * np.bincount(heads, steps.imag, len(points))
        position += 0.3 * rate * total
    return np.column_stack([position.real, position.imag])


def _fuzzy_neighbours(points: np.ndarray) -> sp.coo_matrix:
    """Weights that fall with distance, at a rate for each point that makes them sum to log2(neighbours)."""
    distances, neighbours = KDTree(points).query(points, range(2, _NEIGHBOURS + 1))
    beyond_nearest = distances - distances[:, :1]
    width = np.full((len(points), 1), beyond_nearest.mean() + 1e-9)
    for _ in range(20):
        weights = np.exp(-beyond_nearest / width)
        width *= np.log2(_NEIGHBOURS) / weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(points) + 1) * weights.shape[1]
    directed = sp.csr_matrix((weights.ravel(), neighbours.ravel(), starts), (len(points), len(points)))
    return (directed + directed.T - directed.multiply(directed.T)).tocoo()
