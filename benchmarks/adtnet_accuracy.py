"""adtnet on seven splits, against the best of Seurat, kNN, kernel ridge and scMMT."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from adtbench.data.antibodies import is_control, shared_antibodies
from adtbench.data.dataset import Dataset
from adtbench.data.read import read_dataset
from adtbench.data.transforms import transformed_protein
from adtbench.methods import registry
from adtbench.methods.fitting import Fitted, fit_method, make_reference
from adtbench.metrics import pearson, type_and_batch, within_group_pearson
from benchmarks.data import real_file, split

SEEDS = 3
# Mean Pearson and within-type Pearson: the best that was recorded for any of the others.
BEST_OF_OTHERS = {
    "pbmc10k": (0.862, 0.699),
    "Liu": (0.671, 0.266),
    "Liu, unseen donors": (0.652, 0.235),
    "Liu, unseen batch": (0.358, 0.156),
    "pbmc10k -> Wang": (0.902, 0.601),
    "pbmc10k -> lymphoma": (0.669, np.nan),
    "Liu -> pbmc10k": (0.717, 0.513),
}


@cache
def reference_and_query(realdata: Path, name: str) -> tuple[Dataset, Dataset]:
    if " -> " in name:
        reference, query = (read_dataset(real_file(realdata, side)) for side in name.split(" -> "))
        pairs = shared_antibodies(reference.protein.columns, query.protein.columns)
        return (
            replace(reference, protein=reference.protein[list(pairs)]),
            replace(query, protein=query.protein[list(pairs.values())]),
        )
    dataset, _, unseen = name.partition(", unseen ")
    if unseen == "batch":
        data = read_dataset(real_file(realdata, dataset))
        return data.select(data.label("batch") != "B3"), data.select(data.label("batch") == "B3")
    return split(real_file(realdata, dataset), "split_by_donor" if unseen else "split")


def fit(method: str, reference: Dataset, query: Dataset, seed: int = 0) -> Fitted:
    unfitted = registry.create(method, seed=seed)
    return fit_method(unfitted, make_reference(unfitted.facts, reference), query)


def scores(fitted: Fitted, query: Dataset, shown: Dataset | None = None) -> np.ndarray:
    """Mean Pearson and within-type Pearson, without controls. The model sees `shown`, if it is given."""
    kept = [not is_control(name) for name in query.protein]
    predicted = fitted.predict(query if shown is None else shown).to_numpy()[:, kept]
    truth = transformed_protein(query, fitted.transform).to_numpy()[:, kept]
    groups = type_and_batch(query.cells)
    within = np.nan if groups is None else within_group_pearson(predicted, truth, groups).mean()
    return np.array([pearson(predicted, truth).mean(), within])


def as_text(pair: np.ndarray | tuple[float, float]) -> str:
    return " / ".join(f"{value:.3f}" for value in pair if not np.isnan(value))


def measure(realdata: Path) -> pd.DataFrame:
    rows = []
    for name, best in BEST_OF_OTHERS.items():
        reference, query = reference_and_query(realdata, name)
        models = [fit("adtnet", reference, query, seed) for seed in range(SEEDS)]
        named = np.mean([scores(model, query) for model in models], axis=0)
        shown = replace(query, cells=query.cells.drop(columns="batch", errors="ignore"))
        unnamed = np.mean([scores(model, query, shown) for model in models], axis=0)
        rows.append((name, as_text(best), as_text(named), as_text(unnamed)))
    return pd.DataFrame(rows, columns=["split", "best of the others", "`adtnet`", "from RNA alone"])
