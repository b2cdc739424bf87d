"""The quality and doublet filters of Ran and Brubaker (2023), for a reference's training cells."""

import numpy as np
import pandas as pd
import scipy.sparse as sp

from adtbench.data.dataset import Dataset
from adtbench.data.sparse import blocks, row_sums, take
from adtbench.methods.common.clusters import sample_rows
from adtbench.methods.common.features import gene_moments, log_normalise, median_depth
from adtbench.methods.common.linalg import leading_eigenvectors
from adtbench.methods.common.neighbours import nearest

WHOLE_TRANSCRIPTOME = 10_000
"""With fewer genes than this, totals and shares do not mean what the filters take them to mean."""

_SAMPLE_CELLS, _GENES, _COMPONENTS = 4000, 1000, 30
_SIMULATED_PER_CELL, _EXPECTED_DOUBLETS, _DOUBLET_ABOVE = 2, 0.06, 0.2


def poor_quality(data: Dataset, among: np.ndarray) -> dict[str, np.ndarray]:
    """The cells of the mask `among` that fail each filter that the data support."""
    totals = row_sums(data.rna)
    failed = {"no RNA": totals == 0}
    if len(data.genes) >= WHOLE_TRANSCRIPTOME:

        def total_of(pattern: str) -> np.ndarray:
            return data.rna @ data.genes.index.str.fullmatch(f"(.*_)?{pattern}", case=False).astype(
                np.float32
            )

        filters = {
            "under 1,000 counts": totals < 1000,
            "under 200 genes": np.diff(data.rna.indptr) < 200,
            "20% mitochondrial counts or more": total_of(r"MT[-.].+") >= 0.2 * totals,
            "5% ribosomal counts or fewer": total_of(r"RP[LS][P\d].*") <= 0.05 * totals,
        }
        # A filter that most cells fail describes the assay, such as nuclei or probes, and not the cells.
        failed |= {name: fails for name, fails in filters.items() if fails[among].mean() < 0.5}
    return {name: fails & among for name, fails in failed.items() if fails[among].any()}


def doublets(data: Dataset, rows: np.ndarray, seed: int) -> np.ndarray:
    """Which of `rows` are doublets, by Scrublet's score (Wolock et al. 2019).

    Cells are compared with a fixed sample and its simulated doublets, so time is linear in cells, whereas
    scanpy's Scrublet holds three dense copies of the whole dataset.
    """
    if len(data.genes) < WHOLE_TRANSCRIPTOME:
        return np.zeros(len(rows), bool)
    sample = data.rna[sample_rows(len(data), _SAMPLE_CELLS, seed)]
    cells, depth = sample.shape[0], median_depth(sample)
    mean, variance = gene_moments(log_normalise(sample, depth))
    genes = pd.Series(variance / (mean + 0.05)).nlargest(_GENES).index.to_numpy()

    def scaled(counts: sp.csr_matrix) -> np.ndarray:
        logged = log_normalise(take(counts, np.arange(counts.shape[0]), genes), depth, row_sums(counts))
        return ((logged.toarray() - mean[genes]) / np.sqrt(variance[genes] + 0.01)).astype(np.float32)

    singles = scaled(sample)
    axes = leading_eigenvectors(singles.T @ singles, _COMPONENTS)
    pairs = np.random.default_rng(seed).integers(cells, size=(_SIMULATED_PER_CELL, 2, cells))
    simulated = [scaled(sample[first] + sample[second]) @ axes for first, second in pairs]
    points = np.vstack([scaled(data.rna[rows[block]]) @ axes for block in blocks(len(rows), _SAMPLE_CELLS)])
    k = round(0.5 * cells**0.5 * (1 + _SIMULATED_PER_CELL))
    neighbours, _ = nearest(np.vstack([singles @ axes, *simulated]), points, k)
    share = ((neighbours >= cells).sum(axis=1) + 1) / (k + 2)
    weight = _EXPECTED_DOUBLETS / _SIMULATED_PER_CELL
    return (
        share * weight / (1 - _EXPECTED_DOUBLETS - share * (1 - _EXPECTED_DOUBLETS - weight)) > _DOUBLET_ABOVE
    )
