"""adtnet's view of a cell: log counts, weighted by how closely each gene follows a protein."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from adtbench.data.dataset import Dataset
from adtbench.data.sparse import row_sums
from adtbench.methods.common.factors import completed
from adtbench.methods.common.features import gene_moments, log_normalise
from adtbench.methods.common.linalg import transposed_product

# Depths are skewed, so this share of their mean is about that of a typical cell.
TYPICAL_DEPTH = 0.7
VARIANCE_FLOOR = 0.05
FEATURE_SD = 0.7
FACTORS, FACTOR_CELLS = 48, 4000
_TINY = 1e-6


class GeneProfile(NamedTuple):
    """For each gene, over the cells that measured it."""

    typical_count: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    relevance: np.ndarray
    """The strongest correlation with any protein, discounted where few cells measured both."""


def profile_genes(data: Dataset, target: np.ndarray) -> GeneProfile:
    panels, panel = data.panels()
    measured = np.maximum(np.bincount(panel, minlength=len(panels)) @ panels, 1) / len(data)
    typical_count = TYPICAL_DEPTH * gene_moments(data.rna)[0] / measured
    logged = _logged(data.rna, (panels @ typical_count)[panel])
    mean, variance = gene_moments(logged)
    variance = np.maximum((variance + mean**2) / measured - (mean / measured) ** 2, 0)
    # Centring keeps a gene from counting as relevant because it marks a batch, or is missing from one.
    protein = pd.DataFrame(target)
    protein = protein - protein.groupby([data.label("batch"), panel]).transform("mean")
    scores = (protein / np.sqrt((protein**2).sum() + _TINY)).fillna(0).to_numpy(np.float32)
    covariance = np.abs(transposed_product(logged, scores)).max(axis=1)
    relevance = covariance / np.sqrt(len(data) * measured * (variance + 1e-3))
    return GeneProfile(typical_count, mean / measured, variance, relevance)


@dataclass(frozen=True, eq=False)
class Encoder:
    """From counts to features. A factor model (`loadings`, `noise`) fills in the genes that a cell lacks."""

    typical_count: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    noise: np.ndarray
    loadings: np.ndarray

    @classmethod
    def fit(cls, data: Dataset, target: np.ndarray, rng: np.random.Generator) -> Self:
        typical_count, mean, variance, relevance = profile_genes(data, target)
        scale = relevance * (variance + VARIANCE_FLOOR) ** -0.25
        scale *= FEATURE_SD / max(np.sqrt(np.mean(variance * scale**2)), _TINY)
        total = variance * scale**2 + _TINY
        typical_count, mean, scale, total = np.array([typical_count, mean, scale, total], np.float32)
        plain = cls(typical_count, mean, scale, total, np.zeros((len(mean), 0), np.float32))
        sample = data.select(slice(None, None, -(-len(data) // FACTOR_CELLS)))
        loadings = _loadings(plain.encode(sample.rna, *sample.panels()), rng)
        # A gene that makes a factor of its own is not therefore free of noise.
        noise = np.maximum(total - np.square(loadings).sum(axis=1), total / 4)
        return replace(plain, noise=noise, loadings=loadings)

    def encode(self, counts: sp.csr_matrix, panels: np.ndarray, panel: np.ndarray) -> np.ndarray:
        features = _logged(counts, (panels @ self.typical_count)[panel]).toarray()
        features -= self.mean
        features *= self.scale
        for partial in np.intersect1d(panel, np.flatnonzero(~panels.all(axis=1))):
            cells = panel == partial
            features[cells] = completed(features[cells], panels[partial], self.loadings, self.noise)
        return features

    def spread(self) -> np.ndarray:
        """Each feature's standard deviation under the factor model."""
        return np.sqrt(self.noise + np.square(self.loadings).sum(axis=1))


def _logged(counts: sp.csr_matrix, depths: np.ndarray) -> sp.csr_matrix:
    """Each cell is scaled to what a typical cell holds of the same genes, so missing genes cause no bias."""
    return log_normalise(counts, 1, row_sums(counts) / np.maximum(depths, _TINY))


def _loadings(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Genes x factors: roughly the principal axes, each as long as the standard deviation along it."""
    scores = rng.standard_normal((len(features), FACTORS), np.float32)
    for _ in range(3):
        scores = np.linalg.qr(features @ (features.T @ scores)).Q
    return features.T @ scores / len(features) ** 0.5
