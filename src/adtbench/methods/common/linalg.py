"""Products and decompositions of sparse cells x genes matrices, in float32 and on all threads."""

from collections.abc import Iterable, Sequence

import numba
import numpy as np
import scipy.linalg
import scipy.sparse as sp

from adtbench.data.sparse import blocks, in_threads, take
from adtbench.methods.common.features import gene_moments

BLOCK_ROWS = 2048
OVERSAMPLES = 10
_EXACT_GENES = 1000
_POWER_ITERATIONS = 2
_LINE, _TILE_CELLS, _TILE_VALUES = 16, 512, 2**16


def product(matrix: sp.csr_matrix, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense`."""
    cells, width = matrix.shape[0], dense.shape[1]
    factor, result = _aligned(*dense.shape), _aligned(cells, width)
    factor[:, :width] = dense
    entries = (matrix.indices, matrix.data)
    in_threads(
        lambda rows: _multiply(matrix.indptr[rows.start :], *entries, result[rows], factor, False, _cursor()),
        cells,
    )
    return result[:, :width]


def transposed_product(matrix: sp.csr_matrix, dense: np.ndarray) -> np.ndarray:
    """`matrix.T @ dense`. Threads share out the columns of `dense`, so their number changes no sum."""

    def some_columns(columns: slice) -> np.ndarray:
        width = columns.stop - columns.start
        factor, result = _aligned(len(dense), width), _aligned(matrix.shape[1], width)
        factor[:, :width] = dense[:, columns]
        _multiply(matrix.indptr, matrix.indices, matrix.data, factor, result, True, _cursor())
        return result[:, :width]

    return np.hstack(in_threads(some_columns, dense.shape[1]))


def gram(row_blocks: Iterable[np.ndarray]) -> np.ndarray:
    """`X.T @ X`, for a dense `X` that is never held whole."""
    return np.asarray(sum(block.T @ block for block in row_blocks))


def leading_eigenvectors(symmetric: np.ndarray, number: int) -> np.ndarray:
    """As columns, largest eigenvalue first."""
    size = len(symmetric)
    return scipy.linalg.eigh(symmetric, subset_by_index=(size - min(number, size), size - 1))[1][:, ::-1]


def orthonormalise(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors and the singular values of a tall matrix, without its null space."""
    squares, rotation = np.linalg.eigh(
        gram(columns[rows].astype(float) for rows in blocks(len(columns), 8192))
    )
    kept = np.flatnonzero(squares > 1e-11 * squares[-1])[::-1]
    values = np.sqrt(squares[kept])
    return columns @ (rotation[:, kept] / values).astype(np.float32), values


def truncated_svd(parts: Sequence[sp.csr_matrix], components: int) -> np.ndarray:
    """Loadings (genes x components) of the uncentred SVD of `parts`, as if they were stacked.

    Solving the most expressed genes exactly gives a start from which two power iterations capture about as
    much variance as a randomised solver's five, and makes the result independent of any seed. The largest
    loading of each component is positive.
    """
    cells, genes = sum(part.shape[0] for part in parts), parts[0].shape[1]
    leading = np.sort(np.argsort(-sum(map(_column_squares, parts)), kind="stable")[:_EXACT_GENES])
    covariance = gram(
        take(part, np.arange(rows.start, rows.stop), leading).toarray()
        for part in parts
        for rows in blocks(part.shape[0], BLOCK_ROWS)
    )
    start = leading_eigenvectors(covariance, min(components + OVERSAMPLES, cells))
    loadings = np.zeros((genes, start.shape[1]), np.float32)
    loadings[leading] = start
    for _ in range(_POWER_ITERATIONS if genes > len(leading) else 0):
        loadings, _ = power_iteration(parts, loadings)
    loadings = loadings[:, :components]
    return loadings * np.sign(loadings[np.abs(loadings).argmax(axis=0), np.arange(loadings.shape[1])])


def power_iteration(parts: Sequence[sp.csr_matrix], loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Better estimates of the leading right singular vectors of the stacked `parts`, and their values."""
    scores, _ = orthonormalise(np.vstack([product(part, loadings) for part in parts]))
    by_part = np.split(scores, np.cumsum([part.shape[0] for part in parts[:-1]], dtype=int))
    return orthonormalise(np.asarray(sum(map(transposed_product, parts, by_part))))


def _column_squares(matrix: sp.csr_matrix) -> np.ndarray:
    mean, variance = gene_moments(matrix)
    return (matrix.shape[0] - 1) * variance + matrix.shape[0] * mean**2


def _aligned(rows: int, columns: int) -> np.ndarray:
    """Zeros, widened so that every row starts a cache line. The kernels run a third faster on them."""
    width = -(-columns // _LINE) * _LINE
    memory = np.zeros(rows * width + _LINE, np.float32)
    start = -memory.ctypes.data // memory.itemsize % _LINE
    return memory[start : start + rows * width].reshape(rows, width)


def _cursor() -> np.ndarray:
    """Room for how far each cell of a tile has been read."""
    return np.empty(_TILE_CELLS, np.int64)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    by_cell: np.ndarray,
    by_gene: np.ndarray,
    transposed: bool,
    cursor: np.ndarray,
) -> None:
    """Add `matrix @ by_gene` to `by_cell` or, if transposed, `matrix.T @ by_cell` to `by_gene`."""
    cells, width = by_cell.shape
    tile_genes = max(1, _TILE_VALUES // max(width, 1))
    # Memory is the bottleneck, so work on tiles of cells and genes whose dense rows stay in the cache.
    for first in range(0, cells, _TILE_CELLS):
        for gene_limit in range(tile_genes, len(by_gene) + tile_genes, tile_genes):
            for cell in range(first, min(first + _TILE_CELLS, cells)):
                at = starts[cell] if gene_limit == tile_genes else cursor[cell - first]
                stop = at
                while stop < starts[cell + 1] and columns[stop] < gene_limit:
                    stop += 1
                cursor[cell - first] = stop
                while not transposed and at + 4 <= stop:
                    a, b, c, d = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
                    s, t, u, v = values[at], values[at + 1], values[at + 2], values[at + 3]
                    for k in range(width):
                        by_cell[cell, k] += (
                            s * by_gene[a, k] + t * by_gene[b, k] + u * by_gene[c, k] + v * by_gene[d, k]
                        )
                    at += 4
                for entry in range(at, stop):
                    gene, value = columns[entry], values[entry]
                    if transposed:
                        for k in range(width):
                            by_gene[gene, k] += value * by_cell[cell, k]
                    else:
                        for k in range(width):
                            by_cell[cell, k] += value * by_gene[gene, k]
