"""Filling in the genes that a query lacks. An absent gene is not a silent one."""

import numpy as np


def completed(
    centred: np.ndarray, present: np.ndarray, loadings: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """Genes that are not `present` take the value that a factor model expects, given the others.

    The model is `loadings` (genes x factors), and each gene's `noise` variance.
    """
    weighted = loadings * (present / noise)[:, None]
    precision = weighted.T @ loadings + np.eye(weighted.shape[1], dtype=np.float32)
    factors = centred @ weighted @ np.linalg.inv(precision)
    return np.where(present, centred, factors @ loadings.T)
