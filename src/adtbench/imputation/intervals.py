"""A 90% interval around each predicted value, by normalised split conformal prediction.

Errors differ most between kinds of cell: CD19 is loud in B cells and silent in the rest. So the typical
error is measured in clusters of predicted profiles, and held-out cells say how far the interval
must reach.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.cluster.vq import vq

from adtbench.methods.common.clusters import cluster

LEVEL = 0.9
CLUSTERS, CELLS_PER_CLUSTER = 40, 40
MIN_REACH = 0.25
USUAL, NEW_BATCH = "usual", "new_batch"


@dataclass(frozen=True, eq=False)
class Intervals:
    """`centres` and `errors` are clusters x proteins. The rest have one value per protein.

    The interval reaches from `below` to `above` typical errors, and never under `floor`.
    `widening` is the relative growth of the error per share of genes that a cell lacks.
    """

    centres: np.ndarray
    errors: np.ndarray
    below: np.ndarray
    above: np.ndarray
    floor: np.ndarray
    widening: np.ndarray

    @classmethod
    def fit(cls, predicted: np.ndarray, truth: np.ndarray, widening: np.ndarray, seed: int) -> Self:
        """The intervals' shape. It may come from training cells, since `stretch` then sets their size."""
        profiles, error = np.nan_to_num(predicted), np.abs(truth - predicted)
        members = cluster(profiles, int(np.clip(len(truth) // CELLS_PER_CLUSTER, 1, CLUSTERS)), seed)
        centres = members @ profiles / np.diff(members.indptr)[:, None]
        sums, cells = members @ np.nan_to_num(error), members @ np.isfinite(error)
        overall = sums.sum(axis=0) / np.maximum(cells.sum(axis=0), 1) + 1e-6
        # The protein's overall error has the weight of one cell, and stands in where a cluster has none.
        errors = overall * (sums / np.maximum(cells, 1) / overall + 1e-3) ** (cells / (cells + 1))

        scaled, tail = (truth - predicted) / errors[_nearest(predicted, centres)], (1 - LEVEL) / 2
        below, above = np.nanquantile(scaled, [tail, 1 - tail], axis=0)
        floor = np.where((truth < 0).any(axis=0), -np.inf, 0)
        parts = centres, errors, np.minimum(below, -MIN_REACH), np.maximum(above, MIN_REACH), floor, widening
        return cls(*(part.astype(np.float32) for part in parts))

    def needed_stretch(self, predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The factor for each protein at which the intervals cover `LEVEL` of some held-out cells."""
        scaled = (truth - predicted) / self.errors[_nearest(predicted, self.centres)]
        needed = np.maximum(scaled / self.below, scaled / self.above)
        # Weibull's positions give a new cell exactly this chance of falling inside.
        return np.nanquantile(needed, LEVEL, axis=0, method="weibull").astype(np.float32)

    def stretch(self, factors: np.ndarray) -> Self:
        return replace(self, below=self.below * factors, above=self.above * factors)

    def bounds(self, predicted: np.ndarray, gene_coverage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = self.errors[_nearest(predicted, self.centres)]
        errors *= 1 + np.outer(1 - gene_coverage, self.widening)
        lower = np.maximum(predicted + self.below * errors, np.minimum(self.floor, predicted))
        return lower, np.maximum(predicted + self.above * errors, self.floor)


def bounds(
    intervals: dict[str, Intervals], predicted: np.ndarray, gene_coverage: np.ndarray, is_new: np.ndarray
) -> np.ndarray:
    """Lower and upper bounds. A method that knows its batches errs more in one that `is_new`."""
    result = np.empty((2, *predicted.shape), np.float32)
    is_new = is_new & (NEW_BATCH in intervals)
    for name, rows in {USUAL: ~is_new, NEW_BATCH: is_new}.items():
        if rows.any():
            result[:, rows] = intervals[name].bounds(predicted[rows], gene_coverage[rows])
    return result


def _nearest(predicted: np.ndarray, centres: np.ndarray) -> np.ndarray:
    # In double precision, so that rounding never moves a cell to another cluster in another block.
    return vq(np.nan_to_num(predicted).astype(float), centres.astype(float), check_finite=False)[0]
