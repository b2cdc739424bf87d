"""A score, with what it takes to apply it to cells that lack some of its genes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from adtbench import store
from adtbench.data.sparse import take
from adtbench.gating.examples import MAX_CLEAR_CELLS, Examples
from adtbench.gating.genes import correlation
from adtbench.gating.scores import Score
from adtbench.methods.common.factors import completed
from adtbench.methods.common.features import log_normalise
from adtbench.methods.common.linalg import leading_eigenvectors

_FACTORS = 10


@dataclass(frozen=True, eq=False)
class Predictor:
    """`mean`, `noise` and `factors` fill in absent genes. `importance` sums to 1 over the genes."""

    score: Score
    mean: np.ndarray
    noise: np.ndarray
    factors: np.ndarray
    importance: np.ndarray

    @classmethod
    def of(cls, score: Score, examples: Examples) -> Self:
        cells = examples[:MAX_CLEAR_CELLS]
        values = cells.values(score.genes)
        mean = values.mean(axis=0)
        covariance = (values - mean).T @ (values - mean) / len(values)
        axes = leading_eigenvectors(covariance, min(_FACTORS, len(mean) // 4))
        factors = axes * np.sqrt(np.maximum((axes * (covariance @ axes)).sum(axis=0), 0))
        noise = np.maximum(covariance.diagonal() - np.square(factors).sum(axis=1), 0) + 0.05
        squares = correlation(cells.logged[:, score.genes], cells.margin, np.ones(len(cells))) ** 2 + 1e-9
        return cls(score, mean, noise, factors.astype(np.float32), squares / squares.sum())

    def over(self, genes: np.ndarray) -> Self:
        """The same, with its genes counted among the sorted positions `genes`."""
        return replace(self, score=replace(self.score, genes=np.searchsorted(genes, self.score.genes)))

    def coverage(self, present: np.ndarray) -> float:
        """The share of the genes' importance that the mask `present` holds."""
        return float(self.importance[present[self.score.genes]].sum())

    def log_odds(self, counts: sp.csr_matrix, sizes: np.ndarray, present: np.ndarray) -> np.ndarray:
        """For cells in which the genes of the mask `present` were measured."""
        values = log_normalise(take(counts, np.arange(len(sizes)), self.score.genes), 1, sizes).toarray()
        if not (known := present[self.score.genes]).all():
            values = completed(values - self.mean, known, self.factors, self.noise) + self.mean
        return self.score(values)

    def state(self) -> store.Tensors:
        arrays = {name: array for name, array in vars(self).items() if name != "score"}
        return arrays | store.nest("score", self.score.state())

    @classmethod
    def restore(cls, state: store.Tensors) -> Self:
        score = Score.restore(store.unnest("score", state))
        return cls(score, state["mean"], state["noise"], state["factors"], state["importance"])
