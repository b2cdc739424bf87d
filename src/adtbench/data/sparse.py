"""Operations on sparse cells x genes matrices that make no needless copy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np
import scipy.sparse as sp

Result = TypeVar("Result")


def blocks(length: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most `size` that cover `range(length)`."""
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def in_threads(work: Callable[[slice], Result], length: int) -> list[Result]:
    """Run `work`, which should release the GIL, on one slice of `range(length)` per thread.

    Plain threads over `nogil` kernels compile several times faster than numba's parallel loops, and every
    pipeline task compiles afresh. NUMBA_NUM_THREADS caps their number.
    """
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, blocks(length, max(1, -(-length // threads)))))


def with_values(matrix: sp.csr_matrix, values: np.ndarray) -> sp.csr_matrix:
    """A matrix with other stored values that shares the index arrays of `matrix`."""
    return sp.csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_sums(matrix: sp.csr_matrix) -> np.ndarray:
    return matrix @ np.ones(matrix.shape[1], matrix.dtype)


def take(matrix: sp.csr_matrix, rows: np.ndarray, columns: np.ndarray) -> sp.csr_matrix:
    """`matrix[rows][:, columns]` with sorted indices, for distinct columns, with no intermediate copy.

    A column given as -1 comes out empty.
    """
    new_column = np.full(matrix.shape[1], -1, np.int32)
    new_column[columns[columns >= 0]] = np.flatnonzero(columns >= 0)
    rows = rows.astype(np.int64)
    old_starts = matrix.indptr.astype(np.int64)
    starts = np.zeros(len(rows) + 1, np.int64)
    if new_column.min(initial=0) >= 0:
        starts[1:] = np.diff(old_starts)[rows]
    else:
        in_threads(
            lambda part: _count_kept(old_starts, matrix.indices, rows[part], new_column, starts[1:][part]),
            len(rows),
        )
    np.cumsum(starts, out=starts)
    values, indices = np.empty(starts[-1], matrix.dtype), np.empty(starts[-1], np.int32)
    source = (old_starts, matrix.indices, matrix.data)

    def copy(part: slice) -> None:
        # Every pipeline task compiles the kernel, and allocating inside it would make that slower.
        scratch = np.zeros(len(columns) + 1, np.int64), np.empty(len(columns) + 1, np.int32)
        _copy_kept(*source, rows[part], new_column, *scratch, starts[part], indices, values)

    in_threads(copy, len(rows))
    return sp.csr_matrix((values, indices, starts), shape=(len(rows), len(columns)))


@numba.njit(nogil=True, cache=True)
def _count_kept(
    starts: np.ndarray, indices: np.ndarray, rows: np.ndarray, new_column: np.ndarray, counts: np.ndarray
) -> None:
    for i in range(len(rows)):
        kept = 0
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            kept += new_column[indices[entry]] >= 0
        counts[i] = kept


@numba.njit(nogil=True, cache=True)
def _copy_kept(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    new_column: np.ndarray,
    entry_of: np.ndarray,
    found: np.ndarray,
    new_starts: np.ndarray,
    new_indices: np.ndarray,
    new_values: np.ndarray,
) -> None:
    # Scattering a row and sweeping it up again, without a branch, beats sorting it. Dropped columns
    # (-1) land in the spare last slot.
    for i in range(len(rows)):
        for entry in range(starts[rows[i]], starts[rows[i] + 1]):
            entry_of[new_column[indices[entry]]] = entry + 1
        count = 0
        for column in range(len(found) - 1):
            found[count] = column
            count += entry_of[column] > 0
        for k in range(count):
            new_indices[new_starts[i] + k] = found[k]
            new_values[new_starts[i] + k] = values[entry_of[found[k]] - 1]
            entry_of[found[k]] = 0
