"""`adtbench.fit` and `adtbench.impute`."""

import dataclasses
import sys
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import pandas as pd
from anndata import AnnData

from adtbench import __version__
from adtbench.data.dataset import Dataset
from adtbench.data.genes import rename_genes_like, species
from adtbench.data.options import ReadOptions
from adtbench.data.read import read_dataset, read_query
from adtbench.errors import AdtbenchError
from adtbench.files import paths_among
from adtbench.imputation import holdout, results
from adtbench.imputation.batches import known_samples
from adtbench.imputation.model import Model, check_can_be_saved
from adtbench.imputation.references import combine
from adtbench.imputation.validation import assess
from adtbench.methods import registry
from adtbench.methods.fitting import fit_method
from adtbench.progress import console, tell

MIN_SHARED_GENES, MIN_SHARED_SHARE = 50, 0.25


def fit(
    reference: Any,
    method: str = "adtnet",
    *,
    query: Any = None,
    trust: bool | None = None,
    protocol: str = "common",
    transform: str | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    reading: ReadOptions | None = None,
) -> Model:
    """Train a model that predicts protein from RNA.

    Parameters
    ----------
    reference
        CITE-seq counts as an AnnData, a MuData or a path, or a list of them. Several references may differ
        in genes and antibodies; the first that has a protein gives it its name and scale.
    method
        Any name that `adtbench methods` lists.
    query
        Fit on the genes of this query only. The methods that see the query's RNA need it.
    trust
        Whether to fit once more without some cells, for scores, intervals and novelty. By default it is
        done, except for the one-off fit of a method other than `adtnet` to a `query`.
    protocol
        "common" predicts on one scale whatever the method, "paper" on the method's own.
    transform
        The scale under "common": "clr", "clr_textbook", "log1p", "donor_z" or "min_max". The default is
        "clr", or "log1p" for fewer than five antibodies.
    options
        The method's own options; see `adtbench methods NAME`.
    device
        Where neural methods train: "cpu", "cuda" or "cuda:N".
    reading
        Separate protein or label files of the reference, and label columns whose names are unusual.
    """
    unfitted = registry.create(method, options, seed, device)
    facts = unfitted.facts
    if query is None and facts.transductive:
        check_can_be_saved(method)
    sources = list(reference) if isinstance(reference, list | tuple) else [reference]
    inputs = paths_among([*sources, query, *(reading.files() if reading else ())])
    training = combine(facts, _read_references(sources, reading), protocol, transform, seed)
    data = training.data
    tell(f"Reference: {note}" for note in data.notes)
    genes = data.genes.index
    if query is not None:
        query = rename_genes_like(read_query(query), data.genes)
        genes = _shared_genes(genes, query)
    fitted = fit_method(unfitted, training, query)

    trust = (query is None or facts.role == "ours") if trust is None else trust
    if trust and len(data) < holdout.MIN_CELLS:
        tell([f"The model is untested: holding cells out takes a reference of {holdout.MIN_CELLS} at least."])
        trust = False
    libraries = [name for name in ("numpy", "scipy", "torch") if name in sys.modules]
    about = {
        "method": method,
        "options": dataclasses.asdict(unfitted.options),
        "seed": seed,
        "protocol": protocol,
        "transform": training.transform,
        "species": species(data.genes) or "unknown species",
        "reference_cells": len(data),
        "versions": {"adtbench": __version__} | {name: version(name) for name in libraries},
    }
    model = Model(
        fitted, about, None, known_samples(data.cells, fitted.method.known_batches()), inputs=inputs
    )
    if not trust:
        return model
    with console.status("Testing a second fit on held-out cells"):
        return dataclasses.replace(model, trust=assess(fitted, training, genes))


def impute(
    query: Any,
    reference: Any,
    method: str = "adtnet",
    *,
    key_added: str | None = results.KEY,
    new_batches: bool | None = None,
    query_reading: ReadOptions | None = None,
    **settings: Any,
) -> AnnData:
    """Predict protein for RNA-only cells: `fit` on the genes that they have, then `Model.predict`.

    Parameters
    ----------
    query
        An AnnData, a MuData or a path. Only its RNA counts are read.
    reference
        CITE-seq counts in any of those forms, or a list of them.
    key_added
        The result is also added to the query's `obsm`, `obs` and `uns`, under this name. Measured data is
        never replaced. With None, the query is left as it is.
    new_batches
        Whether a query batch with the name of one of the reference's is nevertheless another. By default it
        counts as the same only for the donors that the reference has in that batch.
    query_reading
        The query's label columns, if their names are unusual.
    **settings
        As for `fit`: `trust`, `protocol`, `transform`, `options`, `seed`, `device` and `reading`.

    Returns
    -------
    Cells x proteins, as from `Model.predict`. `to_df()` gives the labelled table.
    """
    results.check_key(query, key_added)
    cells = read_query(query, query_reading)
    model = fit(reference, method, query=cells, **settings)
    return model.for_batches(new_batches).predict_beside(query, cells, key_added)


def _read_references(sources: list[Any], reading: ReadOptions | None) -> list[Dataset]:
    if not sources:
        raise AdtbenchError("The list of references is empty.")
    if len(sources) > 1 and reading and reading.protein:
        raise AdtbenchError(
            "A separate protein file fits one reference only. Join each pair with adtbench.read."
        )
    datasets = [read_dataset(source, reading) for source in sources]
    if len(datasets) > 1:
        tell(f"Reference {number}: {note}" for number, data in enumerate(datasets, 1) for note in data.notes)
    return datasets


def _shared_genes(genes: pd.Index, query: Dataset) -> pd.Index:
    shared = genes[genes.isin(query.genes.index)]
    text = f"The query has {len(shared):,} of the reference's {len(genes):,} genes"
    if len(shared) < min(MIN_SHARED_GENES, MIN_SHARED_SHARE * len(genes)):
        raise AdtbenchError(
            f"{text}, which is too few to predict protein from. Give a query with all its genes."
        )
    if len(shared) < len(genes):
        tell([f"{text}. The model is fitted on those."])
    return shared
