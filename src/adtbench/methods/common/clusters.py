"""Small groups of like cells, which stand in for cell types where there are no labels."""

import warnings

import numpy as np
import scipy.sparse as sp
from scipy.cluster.vq import kmeans2

from adtbench.methods.common.features import gene_moments, log_normalise, median_depth
from adtbench.methods.common.linalg import leading_eigenvectors

GENES, COMPONENTS = 800, 20


def sample_rows(cells: int, most: int, seed: int) -> np.ndarray:
    """The sorted positions of at most `most` random cells."""
    return np.sort(np.random.default_rng(seed).permutation(cells)[:most])


def variable_expression(counts: sp.csr_matrix) -> np.ndarray:
    """The log expression of the genes in which it varies most, as a dense array."""
    logged = log_normalise(counts, median_depth(counts))
    return logged[:, np.argsort(-gene_moments(logged)[1], kind="stable")[:GENES]].toarray()


def principal_components(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return centred @ leading_eigenvectors(centred.T @ centred, COMPONENTS)


def cluster(values: np.ndarray, groups: int, seed: int) -> sp.csr_matrix:
    """Groups x cells, with 1 where k-means puts a cell. No group is empty."""
    points = principal_components(values).astype(float)
    # Seeds drawn evenly, unlike those of k-means++, leave outliers inside a large group.
    start = points[sample_rows(len(points), groups, seed)]
    with warnings.catch_warnings(action="ignore"):  # about empty groups
        labels = kmeans2(points, start, iter=20, minit="matrix")[1]
    labels = np.unique(labels, return_inverse=True)[1]
    return sp.csr_matrix((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))))
