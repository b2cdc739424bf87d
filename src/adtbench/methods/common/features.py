"""RNA normalisation and gene selection, on sparse counts."""

from contextlib import suppress

import numba
import numpy as np
import scipy.sparse as sp

from adtbench.data.sparse import in_threads, row_sums, with_values


def log_normalise(
    counts: sp.csr_matrix, depth: float = 1e4, totals: np.ndarray | None = None
) -> sp.csr_matrix:
    """`log1p` of counts scaled to `depth` per cell. Give `totals` if `counts` holds only some genes."""
    totals = row_sums(counts) if totals is None else totals
    factors = (depth / np.where(totals > 0, totals, 1)).astype(np.float32)
    values = np.repeat(factors, np.diff(counts.indptr))
    values *= counts.data
    return with_values(counts, np.log1p(values, out=values))


def median_depth(counts: sp.csr_matrix) -> float:
    """The median total count of the cells that have any."""
    totals = row_sums(counts)
    return float(np.median(totals[totals > 0])) if totals.any() else 1.0


def gene_moments(matrix: sp.csr_matrix, caps: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and variance (divisor n - 1), after capping its values at `caps`."""
    cells, genes = matrix.shape
    limits = np.full(genes, np.inf) if caps is None else caps
    parts = in_threads(
        lambda part: _add_up(matrix.indices[part], matrix.data[part], limits, np.zeros((genes, 2))),
        matrix.nnz,
    )
    total, squares = sum(parts, np.zeros((genes, 2))).T
    mean = total / cells
    return mean, np.maximum(squares - cells * mean**2, 0) / max(cells - 1, 1)


def variable_genes(counts: sp.csr_matrix, number: int) -> np.ndarray:
    """Positions, in ascending order, of the most variable genes by Seurat's "vst" rule."""
    cells, genes = counts.shape
    mean, variance = gene_moments(counts)
    varying = np.flatnonzero(variance > 0)
    if len(varying) <= number:
        return varying
    expected = np.ones(genes)
    expected[varying] = 10 ** _trend(np.log10(mean[varying]), np.log10(variance[varying]))
    capped_mean, capped_variance = gene_moments(counts, caps=mean + np.sqrt(expected * cells))
    standardised = (capped_variance + (capped_mean - mean) ** 2 * cells / (cells - 1)) / expected
    return np.sort(np.argsort(-standardised, kind="stable")[:number])


def standardise_cells(scores: np.ndarray) -> np.ndarray:
    """Z-score each cell across its own components. A cell whose scores are all equal becomes 0."""
    sd = scores.std(axis=1, keepdims=True)
    return (scores - scores.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, 1)


def _trend(log_mean: np.ndarray, log_variance: np.ndarray) -> np.ndarray:
    from skmisc.loess import loess

    # In a few cells, so many genes have the same mean that the usual span holds too few distinct values.
    for span in (0.3, 0.6, 1.0):
        with suppress(ValueError):
            curve = loess(log_mean, log_variance, span=span, degree=2, trace_hat="approximate")
            curve.fit()
            return np.array(curve.outputs.fitted_values)
    return log_mean


@numba.njit(nogil=True, cache=True)
def _add_up(columns: np.ndarray, values: np.ndarray, caps: np.ndarray, sums: np.ndarray) -> np.ndarray:
    for entry in range(len(values)):
        column = columns[entry]
        value = min(values[entry], caps[column])
        sums[column, 0] += value
        sums[column, 1] += value * value
    return sums
