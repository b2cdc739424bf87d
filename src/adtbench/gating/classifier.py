"""A trained marker classifier: what `adtbench.fit_gate` returns and `adtbench.load` opens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from adtbench import store
from adtbench.data.dataset import Dataset
from adtbench.data.genes import rename_genes_like
from adtbench.data.options import ReadOptions
from adtbench.data.read import read_blocks
from adtbench.data.sparse import blocks, in_threads, take
from adtbench.errors import AdtbenchError
from adtbench.files import check_output
from adtbench.gating.cells import Cells, Lineages, as_cells
from adtbench.gating.predictor import Predictor
from adtbench.imputation.novelty import NOVEL_ABOVE, Novelty, gene_record, gene_table
from adtbench.progress import tell

KIND = "gating"
CALLS = ("negative", "positive")
SUBSETS = ("naive", "TCM", "TEM", "TEMRA", "uncertain")
CERTAIN_FROM = 0.6
MIN_COVERAGE, FULL_COVERAGE = 0.4, 0.9
MIN_SIZE = 0.02
"""A cell with a smaller share of the reference's median depth is not called."""
TOO_SHALLOW = "too little RNA"
BLOCK_CELLS = 1024


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """Calls cells positive or negative for one marker.

    Attributes
    ----------
    about
        The marker, the cells, each batch's threshold, the settings and the cross-validated accuracy.
    genes
        The genes that are read from a query.
    typical_counts
        A median reference cell's counts of those genes by which depth is measured; 0 for the others.
    predictors
        One for the `marker` and, where subsets can be given, one for `homing`.
    inputs
        The files that it was trained on, which `save` never replaces.
    """

    about: dict[str, Any]
    genes: pd.DataFrame
    typical_counts: np.ndarray
    predictors: dict[str, Predictor]
    novelty: Novelty
    inputs: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        about = self.about
        return (
            f"The {about['classifier']} classifier for {about['marker']}, trained on "
            f"{about['training_cells']:,} cells. Cross-validated balanced accuracy "
            f"{about['validation']['balanced_accuracy']:.3f}, AUROC {about['validation']['auroc']:.3f}."
        )

    def predict(
        self, query: Any, cells: Cells | None = None, reading: ReadOptions | None = None
    ) -> pd.DataFrame:
        """Call each cell of a query, from that cell's own RNA. A file is read a block at a time.

        Parameters
        ----------
        query
            An AnnData, a MuData or a path, with RNA counts.
        cells
            Which cells to call, as for `fit_gate`. The default is the choice that it was trained with.
        reading
            The query's label file or columns, if their names are unusual.

        Returns
        -------
        A row for each cell, in the query's order: the `probability` of being positive, the `call`, the
        `subset` (for CD45RA in T cells), `novelty` and `novel`. An uncalled cell has only a `reason`.
        """
        cells = as_cells(self.about["cells"] if cells is None else cells)
        odds = pd.concat(self._judge_blocks(read_blocks(query, reading), cells))
        if (coverage := odds["coverage"].min()) < FULL_COVERAGE:
            tell([self._describe_coverage(coverage)])
        called = odds["marker"].notna()
        calls = pd.DataFrame({"probability": expit(odds["marker"])})
        calls["call"] = pd.Categorical.from_codes(np.where(called, odds["marker"] >= 0, -1), CALLS)
        if "homing" in odds:
            calls["subset"] = subsets(calls["probability"].to_numpy(), expit(odds["homing"].to_numpy()))
        calls["novelty"] = odds["novelty"].where(called)
        calls["novel"] = calls["novelty"] > NOVEL_ABOVE
        calls["reason"] = pd.Categorical(odds["reason"].mask((odds["reason"] == "") & ~called, TOO_SHALLOW))
        return under_own_barcodes(calls, query)

    def _judge_blocks(self, query: Iterable[Dataset], cells: Cells) -> Iterator[pd.DataFrame]:
        """For each block, the `log_odds` and novelty of the chosen cells, and the reason for the others."""
        for number, block in enumerate(query):
            if number == 0:
                tell(block.notes)
                genes = rename_genes_like(block, self.genes).genes
                novelty = self.novelty.scorer(replace(block, genes=genes))
            data = replace(block, genes=genes)
            lineages = Lineages(data, "query", is_block=True)
            reason = lineages.reasons(cells)
            chosen = data.select(reason == "")
            found = self._matched_log_odds(chosen).assign(novelty=novelty(chosen))
            odds = pd.DataFrame(np.nan, data.cells.index, found.columns, np.float32)
            odds[reason == ""] = found.to_numpy(np.float32)
            if "homing" in odds and (self.about["mixed"] or cells == "all"):
                odds["homing"] = odds["homing"].where(lineages.t_cells())
            yield odds.assign(reason=reason)

    def log_odds(self, data: Dataset) -> pd.DataFrame:
        """A column for each predictor, NaN where a cell has too little RNA, and its genes' `coverage`."""
        return self._matched_log_odds(rename_genes_like(data, self.genes))

    def _matched_log_odds(self, data: Dataset) -> pd.DataFrame:
        columns = data.genes.index.get_indexer(self.genes.index)
        panels, panel_of = data.panels()
        odds = np.empty((len(data), len(self.predictors) + 1), np.float32)
        for panel in np.unique(panel_of):
            rows, measured = np.flatnonzero(panel_of == panel), np.where(panels[panel, columns], columns, -1)
            odds[rows, -1] = coverage = self.predictors["marker"].coverage(measured >= 0)
            if coverage < MIN_COVERAGE:
                raise AdtbenchError(self._describe_coverage(coverage))
            odds[rows, :-1] = self._panel_log_odds(data, rows, measured)
        return pd.DataFrame(odds, data.cells.index, [*self.predictors, "coverage"])

    def _panel_log_odds(self, data: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        present = columns >= 0
        to_size = np.sign(self.typical_counts) / max(self.typical_counts[present].sum(), 1)
        odds = np.empty((len(rows), len(self.predictors)), np.float32)

        def fill(part: slice) -> None:
            for block in blocks(part.stop - part.start, BLOCK_CELLS):
                counts = take(data.rna, rows[part][block], columns)
                sizes = counts @ to_size
                values = [
                    predictor.log_odds(counts, sizes, present) for predictor in self.predictors.values()
                ]
                odds[part][block] = np.where(sizes >= MIN_SIZE, values, np.nan).T

        with threadpool_limits(1, "blas"):
            in_threads(fill, len(rows))
        return odds

    def _describe_coverage(self, coverage: float) -> str:
        needed = f", and {MIN_COVERAGE:.0%} is needed" if coverage < MIN_COVERAGE else ""
        reference = self.about["reference"] or "with the training data"
        return (
            f"The query's genes carry {coverage:.0%} of what the classifier reads{needed}. "
            f"Training on the query's own genes is more accurate: give --reference {reference}."
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the classifier to one file, which `adtbench.load` opens."""
        check_output(Path(path), self.inputs)
        tensors = {"genes": store.from_json(gene_record(self.genes)), "typical_counts": self.typical_counts}
        tensors |= store.nest("novelty", self.novelty.state())
        for name, predictor in self.predictors.items():
            tensors |= store.nest(name, predictor.state())
        store.save(Path(path), KIND, self.about, tensors)

    @classmethod
    def from_saved(cls, description: dict[str, Any], tensors: store.Tensors) -> Self:
        names = ["marker", "homing"] if description["homing"] else ["marker"]
        predictors = {name: Predictor.restore(store.unnest(name, tensors)) for name in names}
        genes, novelty = gene_table(store.to_json(tensors["genes"])), store.unnest("novelty", tensors)
        return cls(description, genes, tensors["typical_counts"], predictors, Novelty.restore(novelty))


def under_own_barcodes(calls: pd.DataFrame, query: Any) -> pd.DataFrame:
    """Undo the numbering of repeated barcodes, with which `obs["call"] = ...` would give the wrong rows."""
    return calls.set_axis(query.obs_names) if hasattr(query, "obsm") and not hasattr(query, "mod") else calls


def subsets(cd45ra: np.ndarray, homing: np.ndarray) -> pd.Categorical:
    """The subset that two probabilities imply. NaN gives a missing value."""
    codes = np.where(homing >= 0.5, np.where(cd45ra >= 0.5, 0, 1), np.where(cd45ra >= 0.5, 3, 2))
    least_sure = np.minimum(np.maximum(cd45ra, 1 - cd45ra), np.maximum(homing, 1 - homing))
    codes = np.select([np.isnan(least_sure), least_sure < CERTAIN_FROM], [-1, 4], codes)
    return pd.Categorical.from_codes(codes, SUBSETS)
