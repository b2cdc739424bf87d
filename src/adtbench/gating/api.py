"""`adtbench.gate` and `adtbench.fit_gate`."""

import hashlib
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from adtbench import __version__
from adtbench.data import public
from adtbench.data.formats import locate
from adtbench.data.options import ReadOptions
from adtbench.data.read import read_dataset, read_query
from adtbench.errors import AdtbenchError
from adtbench.files import paths_among
from adtbench.gating.cells import Cells
from adtbench.gating.choices import CLASSIFIERS, DEFAULT_REFERENCE, ROUNDS, check_choice
from adtbench.gating.classifier import KIND, Classifier, under_own_barcodes
from adtbench.gating.reference import LabelledReference, Task
from adtbench.loading import load
from adtbench.progress import tell

WEAK_BELOW = 0.75


def fit_gate(
    reference: Any = None,
    marker: str = "CD45RA",
    *,
    query: Any = None,
    cells: Cells = "t",
    classifier: str = "default",
    regulator: str | None = None,
    rounds: int = ROUNDS,
    seed: int = 0,
    reading: ReadOptions | None = None,
) -> Classifier:
    """Train a classifier that calls cells positive or negative for a marker, from their RNA.

    Parameters
    ----------
    reference
        CITE-seq counts as an AnnData, a MuData or a path. By default it is the PBMCs of Hao et al. (2021),
        which are downloaded and trained on once; later calls take the classifier from the cache.
    marker
        An antibody of the reference, in any usual spelling.
    query
        Train on the genes of this query only. The cached classifier is always trained on all genes.
    cells
        "t" is T cells by their labels or, without any, by their RNA. "rna" ignores the labels, "paper" is
        the looser rule of Ran and Brubaker (2023), and "all" skips the selection. Anything else names cell
        types.
    classifier
        "default", or one of the paper's: "logistic", "linear_svm", "rbf_svm", "stack", "mlp_linear" and
        "mlp_rbf".
    regulator
        The paper's classifiers also read the genes that correlate with this one. The default is HNRNPLL for
        CD45RA and CD45RO; "none" turns it off.
    rounds
        Rounds of Bayesian optimisation for the paper's classifiers.
    reading
        Separate protein or label files of the reference, and label columns whose names are unusual.
    """
    check_choice(classifier, CLASSIFIERS)
    if rounds < 1:
        raise AdtbenchError(f"The number of rounds must be 1 or more, not {rounds}.")
    task = Task(marker, cells, regulator, seed)
    if reference is not None:
        inputs = paths_among([reference, query, *(reading.files() if reading else ())])
        return replace(_train(reference, task, classifier, rounds, query, reading), inputs=inputs)
    if reading not in (None, ReadOptions()):
        raise AdtbenchError(
            "Options for reading a reference were given, but no reference. "
            "The query's are --query-labels, --query-cell-type and so on."
        )
    choices = marker.upper(), task.cells, regulator, seed, classifier, rounds
    digest = hashlib.sha256(repr([__version__, *choices]).encode()).hexdigest()[:16]
    path = public.cache_folder() / "classifiers" / f"{DEFAULT_REFERENCE}-{digest}.adtbench"
    if path.is_file():
        return load(path, KIND)
    if isinstance(query, str | PathLike):
        locate(query)  # A mistyped path should not wait for the download.
    tell([f"Training on the {DEFAULT_REFERENCE} reference, once. The classifier will be kept in {path}."])
    trained = _train(DEFAULT_REFERENCE, task, classifier, rounds, None, None)
    trained.save(path)
    return trained


def gate(
    query: Any,
    reference: Any = None,
    marker: str = "CD45RA",
    *,
    query_reading: ReadOptions | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Call RNA-only cells positive or negative for a marker: `fit_gate`, then `Classifier.predict`.

    Parameters
    ----------
    query
        An AnnData, a MuData or a path. Only its RNA counts and cell types are read, and it is not changed.
    reference, marker
        As for `fit_gate`.
    query_reading
        The query's label file or columns, if their names are unusual.
    **settings
        As for `fit_gate`: `cells`, `classifier`, `regulator`, `rounds`, `seed` and `reading`.

    Returns
    -------
    A row for each cell, as from `Classifier.predict`.
    """
    if reference is None:
        return fit_gate(None, marker, query=query, **settings).predict(query, reading=query_reading)
    data = read_query(query, query_reading)
    return under_own_barcodes(fit_gate(reference, marker, query=data, **settings).predict(data), query)


def describe(calls: pd.DataFrame) -> list[str]:
    """The calls, in a few sentences."""

    def tally(values: pd.Series) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in values.value_counts().items() if count)

    called = calls["call"].notna()
    lines = [f"Called {called.sum():,} of {len(calls):,} cells: {tally(calls['call']) or 'none'}."]
    if "subset" in calls and calls["subset"].notna().any():
        lines.append(f"Subsets: {tally(calls['subset'])}.")
    if calls["novel"].any():
        lines.append(
            f"Unlike any training cell, so not to be trusted: {calls['novel'].sum():,} (see `novel`)."
        )
    return lines


def _train(
    source: Any, task: Task, name: str, rounds: int, query: Any, reading: ReadOptions | None
) -> Classifier:
    # A cached classifier needs none of scikit-learn.
    from adtbench.gating.search import Search
    from adtbench.gating.training import train

    data = read_dataset(source, reading)
    tell(data.notes)
    reference = LabelledReference(data, task, None if query is None else read_query(query))
    search = Search(reference.examples, task.seed, rounds)
    tell(reference.notes)
    label = Path(source).name if isinstance(source, str | PathLike) else ""
    trained = train(reference, search, name, label)
    if trained.about["validation"]["auroc"] < WEAK_BELOW:
        tell([f"RNA says little about {reference.antibody} here: heed the probabilities."])
    return trained
