"""Which cells to gate: T cells by their labels or their RNA, named cell types, or all."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from adtbench.data.dataset import UNLABELLED, Dataset
from adtbench.data.genes import cognate_columns
from adtbench.data.sparse import take
from adtbench.data.tables import listed
from adtbench.errors import NotApplicable
from adtbench.gating.choices import CELL_RULES

Cells = str | Sequence[str]
"""One of `CELL_RULES`, or the cell types to gate."""
T_RULES = ("t", "rna", "paper")

_T_LABEL = re.compile(
    r"""(?<![a-z0-9])(
      (naive|memory|cytotoxic)?
      (
        (ab|gd|dn|dp|i?nk|γδ|αβ|cd[48])?t
        (cells?|regs?|conv|n|naive|mem(ory)?|helper|s?cm|em|emra|rm|ex|eff|fh|(cr)?gd|[hc]\d+)?
      | (cd4|cd8[ab]?)(naive|mem(ory)?|eff(ector)?|cm|em|ctl)?
      )
    | mait | ctl | gamma.?delta
    )(?![a-z0-9])""",
    re.IGNORECASE | re.VERBOSE,
)
_NOT_T_LABEL = re.compile(
    r"doublet|non.?t\b|dendritic|(?<![a-z])[cp]?dc(?![a-z]{2})|mono|macro", re.IGNORECASE
)

# Weights on the roots of counts, so that no one gene decides and depth cancels out of every comparison.
# CD3E and CD247 are absent, because NK cells express them.
_SIGNATURES: dict[str, dict[str, float]] = {
    "T": {"CD3D": 2, "TRAC": 2, "CD8A": 2, "IL7R": 2, "CD3G": 1, "CD5": 1, "CD8B": 1},
    "not NK": {"CD52": 1.5, "IL32": 0.5},
    "innate": {"TYROBP": 2, "FCER1G": 1, "FCGR3A": 1, "SH2D1B": 1, "NCAM1": 1, "CD7": 1},
    "killer": {"NKG7": 1, "KLRF1": 1, "GNLY": 0.5, "CTSW": 0.5},
    "B": {"CD19": 2, "MS4A1": 2, "CD79A": 2},
    "myeloid": {"LYZ": 1.5, "LYZ2": 1.5, "CST3": 1.5, "CD14": 1.5},
    "CD3": {"CD3D": 1, "CD3E": 1, "CD3G": 1, "CD247": 1},
    "resting": {"CCR7": 1, "SELL": 1, "LEF1": 1, "TCF7": 1},
    "experienced": {"S100A4": 2, "ANXA1": 1, "CCL5": 1},
}
MARKER_GENES = pd.Index(sorted({gene for signature in _SIGNATURES.values() for gene in signature}))
_NK_WEIGHT = 1.05


def gene_columns(genes: pd.Index, symbols: Sequence[str] | pd.Index) -> np.ndarray:
    """Where each human symbol is among `genes`, however they are spelled; -1 if it is absent."""
    return _gene_columns(tuple(genes.tolist()), tuple(symbols))


@lru_cache(maxsize=8)  # A query that is read in blocks asks the same for each.
def _gene_columns(names: tuple[str, ...], symbols: tuple[str, ...]) -> np.ndarray:
    genes = pd.Index(names, dtype=str)
    # Reading all names of a whole transcriptome would take a good part of a prediction's time.
    likely = np.flatnonzero(genes.str.upper().str.contains("|".join(re.escape(s.upper()) for s in symbols)))
    found = cognate_columns(pd.Index(symbols), genes[likely], {symbol: [symbol] for symbol in symbols})
    return np.array([likely[columns[0]] if len(columns) else -1 for columns in found], np.intp)


def is_t_label(label: str) -> bool:
    """Whether a cell type, such as "CD4 Naive", "Treg" or "T_Vd2", is a kind of T cell."""
    return bool(_T_LABEL.search(label)) and not _NOT_T_LABEL.search(label)


def as_cells(cells: Cells) -> Cells:
    """A rule's name, or else a list of cell types."""
    names = [cells] if isinstance(cells, str) else list(cells)
    return names[0].lower() if len(names) == 1 and names[0].lower() in CELL_RULES else names


class Lineages:
    """What kind of cell each one is. RNA is judged cell by cell, so a sorted sample is safe.

    Where `data` is a block of a query, its cell types are categories that list those of the whole.
    """

    def __init__(self, data: Dataset, role: str, is_block: bool = False) -> None:
        self.data, self.role = data, role
        self.labels = pd.Series(data.label("cell_type"))
        self.types = self.labels.unique()
        if is_block and "cell_type" in data.cells:
            self.types = data.cells["cell_type"].cat.categories.to_numpy()

    def reasons(self, cells: Cells) -> np.ndarray:
        """Why each cell is not among `cells`; empty text for those that are."""
        if cells == "all":
            return np.full(len(self.data), "", object)
        if not isinstance(cells, str):
            if set(cells).isdisjoint(self.types):
                raise NotApplicable(
                    f"No cell of the {self.role} is labelled {listed(cells)}. --cells takes "
                    f"{', '.join(CELL_RULES)} or cell types, and these are: {listed(self.types)}."
                )
            return self._by_label(cells)
        t_types = [label for label in self.types if is_t_label(label)] if cells == "t" else []
        if t_types and not (UNLABELLED in self.types and self.knows_t_genes):
            return self._by_label(t_types)
        by_rna = np.where(self._t_by_rna(cells == "paper"), "", "not a T cell by its RNA").astype(object)
        return np.where(self.labels == UNLABELLED, by_rna, self._by_label(t_types)) if t_types else by_rna

    def t_cells(self) -> np.ndarray:
        """The T cells, as far as labels or genes tell."""
        known = self.knows_t_genes or any(map(is_t_label, self.types))
        return self.reasons("t") == "" if known else np.zeros(len(self.data), bool)

    def nk_cells(self) -> np.ndarray:
        seen = self._evidence
        return (~self.t_cells() & (seen["killer"] > seen["B"] + seen["myeloid"])).to_numpy()

    def naive_t_cells(self) -> np.ndarray:
        """By their labels or, where no label says naive, by their RNA."""
        naive = [label for label in self.types if is_t_label(label) and re.search("(?i)na[iï]ve", label)]
        if naive or "S100A4" not in self._counts:
            return self.labels.isin(naive).to_numpy()
        return self.t_cells() & (self._evidence["resting"] > self._evidence["experienced"]).to_numpy()

    @property
    def knows_t_genes(self) -> bool:
        return bool(self._counts.columns.isin(["CD3D", "CD3G", "TRAC"]).any())

    def _by_label(self, wanted: Sequence[str]) -> np.ndarray:
        reasons = {label: "" if label in wanted else f"labelled {label}" for label in self.types}
        return self.labels.map(reasons).to_numpy(object)

    def _t_by_rna(self, paper: bool) -> np.ndarray:
        if not self.knows_t_genes:
            raise NotApplicable(
                f"The {self.role} has none of the genes CD3D, CD3G and TRAC, so its RNA cannot tell which "
                "cells are T cells. Give cell-type labels, or use --cells all."
            )
        seen = self._evidence
        if paper:
            return ((seen["CD3"] > 0) & (self._counts.get("CD19", 0) == 0)).to_numpy()
        beats_nk = seen["T"] + seen["not NK"] > _NK_WEIGHT * (seen["innate"] + seen["killer"])
        return (beats_nk & (seen["T"] > np.maximum(seen["B"], seen["myeloid"]))).to_numpy()

    @cached_property
    def _counts(self) -> pd.DataFrame:
        columns = gene_columns(self.data.genes.index, MARKER_GENES)
        counts = take(self.data.rna, np.arange(len(self.data)), columns[columns >= 0])
        return pd.DataFrame(counts.toarray(), columns=MARKER_GENES[columns >= 0])

    @cached_property
    def _evidence(self) -> pd.DataFrame:
        return np.sqrt(self._counts) @ pd.DataFrame(_SIGNATURES).loc[self._counts.columns].fillna(0)
