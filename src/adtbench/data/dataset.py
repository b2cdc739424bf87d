"""The one form that data takes inside adtbench."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

from adtbench.data.sparse import row_sums, take

LABELS = ("cell_type", "donor", "batch", "condition")
UNLABELLED = "unlabelled"


@dataclass(frozen=True, eq=False)
class Dataset:
    """RNA counts of some cells and, for CITE-seq, their protein. Treat every part as read-only.

    Attributes
    ----------
    rna
        Counts, cells x genes, as float32 without duplicate entries.
    cells
        Indexed by unique barcode. Holds those of `LABELS` that are known, as text with no missing value,
        and any other columns of the source.
    genes
        Indexed by unique symbol. Holds `gene_id` where the source has Ensembl ids.
    protein
        Cells x antibodies under the user's own names, as float32; NaN where an antibody was not measured.
        It includes isotype controls and no hashtag. None for RNA-only data.
    protein_is_counts
        False when the source holds only normalised protein, which is then never transformed again.
    antibody_genes
        The user's own choice of genes for an antibody, which overrides the built-in table.
    gene_panels
        For a merged atlas whose studies measured different genes: a boolean matrix of panels x genes.
        `cells["gene_panel"]` then holds each cell's row in it. None when all cells share all genes.
    origin
        Where the reader found each part: `rna`, `protein` and the labels.
    notes
        What the reader left out or changed, as sentences for the user.
    """

    rna: sp.csr_matrix
    cells: pd.DataFrame
    genes: pd.DataFrame
    protein: pd.DataFrame | None = None
    protein_is_counts: bool = True
    antibody_genes: dict[str, list[str]] = field(default_factory=dict)
    gene_panels: np.ndarray | None = None
    origin: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.cells)

    def label(self, name: str) -> np.ndarray:
        """Each cell's value of a label, as text. Without that label, all cells form one group."""
        if name not in self.cells:
            return np.full(len(self), UNLABELLED, object)
        return self.cells[name].astype(str).to_numpy(object)

    def select(
        self, cells: np.ndarray | slice = slice(None), genes: pd.Index | Sequence[str] | None = None
    ) -> Self:
        """The given cells (positions, a mask or a slice) and genes (symbols), in the given order."""
        rows = np.arange(len(self))[cells]
        every_gene = np.arange(len(self.genes))
        columns = every_gene if genes is None else self.genes.index.get_indexer(pd.Index(genes))
        if (columns < 0).any():
            raise KeyError("Not all of the selected genes are in the dataset.")
        if not np.array_equal(columns, every_gene):
            rna = take(self.rna, rows, columns)
        elif np.array_equal(rows, np.arange(len(self))):
            return self
        else:
            rna = self.rna[rows]
        return replace(
            self,
            rna=rna,
            cells=self.cells.iloc[rows],
            genes=self.genes.iloc[columns],
            protein=None if self.protein is None else self.protein.iloc[rows],
            gene_panels=None if self.gene_panels is None else self.gene_panels[:, columns],
        )

    def rna_only(self) -> Self:
        """What a method may know of a query: counts, donors and batches, but no protein or cell types."""
        kept = [column for column in ("donor", "batch", "gene_panel") if column in self.cells]
        return replace(self, cells=self.cells[kept], protein=None)

    def in_new_batch(self) -> Self:
        """The same cells, declared to be of a batch that no reference has."""
        return replace(self, cells=self.cells.assign(batch="(a new batch)"))

    def all_zero(self) -> np.ndarray:
        """Which cells have no RNA count at all."""
        return row_sums(self.rna) == 0

    def panels(self) -> tuple[np.ndarray, np.ndarray]:
        """`gene_panels` and each cell's row in it. Where all cells share all genes, there is one panel."""
        if self.gene_panels is None:
            return np.ones((1, len(self.genes)), bool), np.zeros(len(self), int)
        return self.gene_panels, self.cells["gene_panel"].to_numpy()

    def complete_genes(self) -> pd.Index:
        """The genes that were measured in every cell."""
        if self.gene_panels is None:
            return self.genes.index
        return self.genes.index[self.gene_panels[self.cells["gene_panel"].unique()].all(axis=0)]
