"""Finding out what a fitted model can be trusted with, by fitting it once more without some cells."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from adtbench import metrics
from adtbench.data.dataset import Dataset
from adtbench.data.transforms import protein_of
from adtbench.imputation.holdout import Holdout, hold_out
from adtbench.imputation.intervals import NEW_BATCH, USUAL, Intervals, bounds
from adtbench.imputation.novelty import Novelty
from adtbench.imputation.reliability import is_background, noise_ceiling, split_halves, verdicts
from adtbench.imputation.trust import Trust
from adtbench.methods import registry
from adtbench.methods.common.clusters import sample_rows
from adtbench.methods.contract import Reference
from adtbench.methods.fitting import Fitted, fit_method

MIN_SCORED_CELLS = 20
ERROR_CELLS, MASKED_CELLS, DRIVER_CELLS = 4000, 1000, 500
MASKED_SHARE = 0.4
DRIVERS = 10


def assess(fitted: Fitted, reference: Reference, genes: pd.Index) -> Trust:
    """`genes` are those of the reference that `fitted` could choose from."""
    seed, data = fitted.method.seed, reference.data
    holdout = hold_out(reference, seed)
    rows = np.union1d(holdout.familiar, holdout.tested)
    held_out = data.select(rows, genes)
    twin = fit_method(fitted.method.for_validation(), _learnable(reference, holdout.training), held_out)
    predicted = twin.predict(held_out).reindex(columns=reference.proteins).to_numpy()
    familiar, tested = (np.searchsorted(rows, part) for part in (holdout.familiar, holdout.tested))

    # NumPy warns about each protein that was not predicted, or not measured in some cells.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = _Test(_some_cells(reference, holdout.tested, genes), predicted[tested], seed)
        proteins = test.by_protein().assign(held_out=_units(reference, holdout))
        intervals = {}
        if fitted.method.facts.on_protein_scale:
            intervals = _intervals(fitted, twin, reference, holdout.familiar, predicted[familiar])
            if (unseen := holdout.unit != "cells").any():
                is_new = ~np.isin(test.cells.data.label("batch"), twin.method.known_batches())
                proteins["interval_coverage"] = test.coverage(intervals, is_new, unseen)
        cell_types = test.by_cell_type(proteins["verdict"] == "background")
    novelty = Novelty.fit(data, seed, genes)
    return Trust(proteins, cell_types, _drivers(fitted, data), novelty, intervals)


class _Test:
    """Predictions for held-out cells, beside the truth and its yardsticks."""

    def __init__(self, cells: Reference, predicted: np.ndarray, seed: int) -> None:
        self.cells, self.predicted, data = cells, predicted, cells.data
        self.groups = metrics.type_and_batch(data.cells)
        cognate = registry.create("mrna")
        cognate.fit(cells, None)
        self.mrna = cognate.predict(data)
        self.halves = None
        if data.protein_is_counts:
            counts = protein_of(data)
            columns = counts.columns.get_indexer(cells.proteins)
            halves = split_halves(counts, cells.transform, data.label("donor"), seed)
            self.halves = [half[:, columns] for half in halves]

    def by_protein(self) -> pd.DataFrame:
        table = self._scores(np.arange(len(self.predicted)))
        verdict = verdicts(table["pearson"], table["within_type"], is_background(table["pearson"]))
        return table.assign(verdict=verdict)

    def by_cell_type(self, background: pd.Series) -> pd.DataFrame | None:
        """Within one type only the within-type Pearson counts: the rest is staining batch."""
        if self.groups is None:
            return None
        types, tables = pd.Series(self.cells.data.label("cell_type")), {}
        for name, rows in types.groupby(types).indices.items():
            if len(rows) >= MIN_SCORED_CELLS:
                table = self._scores(rows)
                within = table["within_type"]
                tables[name] = table.assign(
                    verdict=verdicts(within, within, background | is_background(within))
                )
        return pd.concat(tables, names=["cell_type", "protein"]).reset_index() if tables else None

    def coverage(self, intervals: dict[str, Intervals], is_new: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """On `unseen` batches or donors only: familiar cells set the intervals' width."""
        lower, upper = bounds(intervals, self.predicted, np.ones(len(unseen)), is_new)
        truth = np.where(unseen[:, None], self.cells.target, np.nan)
        return ((lower <= truth) & (truth <= upper)).sum(axis=0) / np.isfinite(truth + lower).sum(axis=0)

    def _scores(self, rows: np.ndarray) -> pd.DataFrame:
        predicted, measured = self.predicted[rows], self.cells.measured[rows].sum(axis=0)
        truth = np.where(measured >= MIN_SCORED_CELLS, self.cells.target[rows], np.nan)
        pearson = metrics.pearson(predicted, truth)
        columns = {"pearson": pearson, "within_type": np.nan, "ceiling": np.nan}
        if self.groups is not None:
            columns["within_type"] = metrics.within_group_pearson(predicted, truth, self.groups[rows])
        if self.halves is not None:
            columns["ceiling"] = noise_ceiling(self.halves[0][rows], self.halves[1][rows])
        columns["gain_over_mrna"] = pearson - metrics.pearson(self.mrna[rows], truth)
        return pd.DataFrame(columns | {"cells": measured}, self.cells.proteins)


def _some_cells(reference: Reference, rows: np.ndarray, genes: pd.Index | None = None) -> Reference:
    return replace(reference, data=reference.data.select(rows, genes), target=reference.target[rows])


def _learnable(reference: Reference, rows: np.ndarray) -> Reference:
    """Some cells, with the proteins that they measured."""
    part = _some_cells(reference, rows)
    measured = part.measured.any(axis=0)
    return replace(part, target=part.target[:, measured], proteins=part.proteins[measured])


def _units(reference: Reference, holdout: Holdout) -> list[str]:
    """What was unseen in each protein's test: batches, donors or cells."""
    present = pd.DataFrame(reference.measured[holdout.tested]).groupby(holdout.unit).any()
    return [" and ".join(present.index[column]) for _, column in present.items()]


def _intervals(
    fitted: Fitted, twin: Fitted, reference: Reference, familiar: np.ndarray, predicted: np.ndarray
) -> dict[str, Intervals]:
    """`predicted` is the twin's, for the `familiar` cells that it was not trained on."""
    seed, held_out = fitted.method.seed, (predicted, reference.target[familiar])
    widening = _widening(
        twin,
        _some_cells(reference, familiar[sample_rows(len(familiar), MASKED_CELLS, seed)], twin.genes.index),
    )
    own = _some_cells(reference, sample_rows(len(reference.data), ERROR_CELLS, seed), fitted.genes.index)

    def shape(cells: Dataset) -> Intervals:
        return Intervals.fit(fitted.predict(cells).to_numpy(), own.target, widening, seed)

    # The fitted model has seen every batch and cell type, but a transductive one predicts only its query.
    shapes = {
        USUAL: Intervals.fit(*held_out, widening, seed) if twin.method.facts.transductive else shape(own.data)
    }
    if len(fitted.method.known_batches()):
        shapes[NEW_BATCH] = shape(own.data.in_new_batch())
    factors = shapes[USUAL].needed_stretch(*held_out)
    return {name: intervals.stretch(factors) for name, intervals in shapes.items()}


def _widening(twin: Fitted, cells: Reference) -> np.ndarray:
    """How much each protein's error grows, per share of the genes that is hidden."""
    if twin.method.facts.transductive or not twin.method.facts.handles_missing_genes:
        return np.zeros(len(cells.proteins))
    genes = twin.genes.index
    kept = genes[sample_rows(len(genes), round((1 - MASKED_SHARE) * len(genes)), twin.method.seed)]
    whole, masked = (
        np.nanmean(np.abs(twin.predict(data).reindex(columns=cells.proteins) - cells.target), axis=0)
        for data in (cells.data, cells.data.select(genes=kept))
    )
    return np.nan_to_num(masked / whole - 1, posinf=0).clip(0) / MASKED_SHARE


def _drivers(fitted: Fitted, data: Dataset) -> pd.DataFrame | None:
    rows = sample_rows(len(data), DRIVER_CELLS, fitted.method.seed)
    importance = fitted.importance(data.select(rows, fitted.genes.index))
    if importance is None:
        return None
    values = importance.to_numpy(float)
    top = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :DRIVERS]
    columns = {
        "protein": importance.index.repeat(top.shape[1]),
        "gene": importance.columns[top.ravel()],
        "effect": np.take_along_axis(values, top, axis=1).ravel(),
    }
    return pd.DataFrame(columns)
