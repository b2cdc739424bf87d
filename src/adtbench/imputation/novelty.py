"""Which query cells are unlike any that the reference holds.

The reference is summed into a few expression profiles. A cell's surprise is how far its counts stray from
those of its likeliest profile, beyond what noise and batch explain: genes far above their expected count,
and common genes below it. A new batch shifts many genes a little, which costs nothing. A new lineage
switches genes on and off.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numba
import numpy as np
import pandas as pd
import scipy.sparse as sp

from adtbench import store
from adtbench.data.dataset import Dataset
from adtbench.data.genes import rename_genes_like
from adtbench.data.sparse import in_threads
from adtbench.methods.common.clusters import cluster, sample_rows, variable_expression

NOVEL_ABOVE = 1.0
NO_RNA = 10.0
"""The score of a cell with too little RNA to be judged."""
MIN_DETECTED_SHARE = 0.05

SAMPLE_CELLS, COMMON_GENES = 8000, 400
PROFILES, CELLS_PER_PROFILE = 20, 50
# A smaller group is strays, doublets or too few cells to learn from, and vouches for no cell.
MIN_PROFILE_SHARE, ALWAYS_ENOUGH_CELLS = 0.02, 500
FOLD_ABOVE, FOLD_BELOW = 6.0, 1.5
# The flag goes up at a margin over what nearly all of the reference's own cells stay below.
FAMILIAR_SHARE, MARGIN, MIN_LIMIT = 0.96, 1.3, 0.002
PER_DEPTH = 1e4

_NOT_IDENTITY = re.compile(
    r"""(.*_)?(
      MT[-.].* | MTRNR.* | RP[LS]P?\d+[AXYL]?\d? | RPSA | MALAT1 | NEAT1    # quality and chemistry
    | HB[ABDGM](\d|-.*)? | XIST | IG[HKL]V.* | TR[ABGD]V.*                  # ambient RNA, sex, clone
    | HSP.* | DNAJ.* | FOSB? | JUN[BD]? | EGR\d | ATF3 | IER\d | DUSP[12]   # the stress of handling
    | ZFP36 | NR4A\d | KLF[26] | BTG2 | CD69 | SOCS3 | PPP1R15A | GADD45B | CDKN1A
    | NFKBI[AZ] | TNFAIP3 | TNF | IL1B | CXCL[128] | CCL[34](L\d)?
    )""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, eq=False)
class Novelty:
    """A score for each cell, above `NOVEL_ABOVE` where the cell is novel. It needs no labels.

    `profiles` is profiles x genes, in counts per `PER_DEPTH`. `limit` is the surprise that scores 1 when all
    genes are present. `usual` holds each gene's mean surprise and its detection rate in the reference, from
    which the limit for fewer genes follows.
    """

    genes: pd.DataFrame
    profiles: np.ndarray
    usual: np.ndarray
    limit: float

    @classmethod
    def fit(cls, reference: Dataset, seed: int = 0, among: pd.Index | None = None) -> Self:
        """Learn from the genes that all cells measured, and of those only the ones `among`, if given."""
        genes = reference.complete_genes().sort_values()
        genes = genes if among is None else genes[genes.isin(among)]
        genes = genes[[not _NOT_IDENTITY.fullmatch(gene) for gene in genes]]
        sample = reference.select(sample_rows(len(reference), SAMPLE_CELLS, seed), genes)
        counts, cells = sample.rna, len(sample)
        if not counts.nnz:
            return cls(sample.genes, np.ones((1, len(genes)), np.float16), np.ones((2, len(genes))), 1.0)

        groups = int(np.clip(cells // CELLS_PER_PROFILE, 5, PROFILES))
        members = cluster(variable_expression(counts), groups, seed)
        enough = min(MIN_PROFILE_SHARE, ALWAYS_ENOUGH_CELLS / len(reference)) * cells
        sums = (members[np.diff(members.indptr) >= enough] @ counts).toarray() + 0.5
        profiles = (PER_DEPTH * sums / sums.sum(axis=1, keepdims=True)).astype(np.float16)

        surprise = _Surprise(profiles, np.ones(len(genes), bool), np.arange(len(genes)))
        scores, by_gene = surprise(counts, np.arange(cells))
        usual = np.stack([by_gene, counts.getnnz(axis=0)]).astype(np.float32) / cells
        limit = max(MARGIN * np.nanquantile(scores, FAMILIAR_SHARE), MIN_LIMIT)
        return cls(sample.genes, profiles, usual, float(limit))

    def score(self, query: Dataset) -> np.ndarray:
        """Each cell's novelty, which does not depend on the other cells."""
        return self.scorer(query)(query)

    def scorer(self, like: Dataset) -> Callable[[Dataset], np.ndarray]:
        """`score` for the blocks of one query, with their genes matched only once."""
        names = rename_genes_like(like, self.genes).genes.index if len(self.genes) else like.genes.index
        ours = self.genes.index.get_indexer(names)
        # In the query's order of genes, so that its counts need no rearranging.
        profiles, usual = (np.pad(part, ((0, 0), (0, 1)))[:, ours] for part in (self.profiles, self.usual))

        @lru_cache(16)
        def for_panel(panel: bytes) -> tuple[_Surprise, float]:
            read = np.frombuffer(panel, bool) & (ours >= 0)
            surprise = _Surprise(profiles, read, ours, fewest=MIN_DETECTED_SHARE * usual[1, read].sum())
            return surprise, self.limit * _rate(usual[:, read]) / _rate(self.usual)

        def score(query: Dataset) -> np.ndarray:
            scores, (panels, panel_of_cell) = np.empty(len(query), np.float32), query.panels()
            for panel in np.unique(panel_of_cell):
                surprise, limit = for_panel(panels[panel].tobytes())
                rows = np.flatnonzero(panel_of_cell == panel)
                scores[rows] = surprise(query.rna, rows)[0] / limit
            return np.nan_to_num(scores, nan=NO_RNA)

        return score

    def state(self) -> store.Tensors:
        genes = store.from_json(gene_record(self.genes))
        return {"genes": genes, "profiles": self.profiles, "usual": self.usual, "limit": np.array(self.limit)}

    @classmethod
    def restore(cls, state: store.Tensors) -> Self:
        genes = gene_table(store.to_json(state["genes"]))
        return cls(genes, state["profiles"], state["usual"], state["limit"].item())


def gene_record(genes: pd.DataFrame) -> dict[str, list[str]]:
    """A table of genes, as JSON."""
    ids = {"gene_id": genes["gene_id"].astype(str).tolist()} if "gene_id" in genes else {}
    return {"symbol": genes.index.tolist(), **ids}


def gene_table(record: dict[str, list[str]]) -> pd.DataFrame:
    return pd.DataFrame(record).set_index("symbol").rename_axis(None)


class _Surprise:
    """Surprise per detected gene, over the genes that are `read`.

    `order` breaks ties among common genes. A cell must detect more than the `fewest` genes to be judged.
    """

    def __init__(self, profiles: np.ndarray, read: np.ndarray, order: np.ndarray, fewest: float = 0) -> None:
        shares = (profiles.astype(np.float32) + 1e-4) * read
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
        common = np.lexsort((order, -(profiles * read).max(axis=0)))[: min(COMMON_GENES, read.sum())]
        place = np.full(len(read), len(common), np.int32)
        place[common] = np.arange(len(common))
        # Roots of counts keep any one gene from choosing the profile.
        roots = np.sqrt(shares[:, common])
        log_likelihood = np.log(roots / roots.sum(axis=1, keepdims=True)).T
        tables = read.astype(np.float32), shares, common, place, shares[:, common], log_likelihood
        self.settings: list[Any] = [*map(np.ascontiguousarray, tables), float(fewest)]

    def __call__(self, counts: sp.csr_matrix, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One value for each of the cells `rows`, NaN where not judged, and each gene's total."""
        scores = np.full(len(rows), np.nan)
        cells = counts.indptr.astype(np.int64), counts.indices, counts.data

        def some_cells(part: slice) -> np.ndarray:
            by_gene = np.zeros(counts.shape[1])
            _surprise(*cells, rows[part], *self.settings, scores[part], by_gene)  # type: ignore[call-arg]
            return by_gene

        by_gene = np.sum(in_threads(some_cells, len(rows)), axis=0)
        return scores, by_gene


@numba.njit(nogil=True, cache=True, fastmath=True)
def _surprise(
    starts: np.ndarray,
    genes: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    read: np.ndarray,
    shares: np.ndarray,
    common: np.ndarray,
    place: np.ndarray,
    common_shares: np.ndarray,
    log_likelihood: np.ndarray,
    fewest: float,
    scores: np.ndarray,
    by_gene: np.ndarray,
) -> None:
    # Genes that are not common land in the spare last place.
    seen, likelihood = np.empty(len(common) + 1, np.float32), np.empty(len(shares), np.float32)
    for i in range(len(rows)):
        entries = range(starts[rows[i]], starts[rows[i] + 1])
        depth, detected, total, best = 0.0, 0, 0.0, 0
        seen.fill(0)
        for entry in entries:
            count = seen[place[genes[entry]]] = counts[entry] * read[genes[entry]]
            depth += count
            detected += count > 0

        likelihood.fill(0)
        for j in range(len(common)):
            root = np.sqrt(seen[j])
            for k in range(len(shares)):
                likelihood[k] += root * log_likelihood[j, k]
        for k in range(len(shares)):
            best = k if likelihood[k] > likelihood[best] else best

        for j in range(len(common)):
            expected, allowed = depth * common_shares[best, j], FOLD_BELOW * (seen[j] + 0.5)
            if expected > allowed:
                change = np.log(expected / allowed)
                total += change
                by_gene[common[j]] += change
        for entry in entries:
            gene = genes[entry]
            count, allowed = counts[entry] * read[gene], FOLD_ABOVE * depth * shares[best, gene] + 1
            if count > allowed:
                change = np.log(count / allowed)
                total += change
                by_gene[gene] += change
        if detected > fewest:
            scores[i] = total / detected


def _rate(usual: np.ndarray) -> float:
    """The reference's surprise per detected gene."""
    surprise, detected = usual.sum(axis=1, dtype=float) + 1e-3
    return surprise / detected
