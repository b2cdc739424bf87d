"""The pipeline's two gating tasks: one contestant on one split, and the scoring of all contestants."""

import random
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from adtbench.data.antibodies import find_antibody
from adtbench.data.dataset import Dataset
from adtbench.data.tables import read_results, write_results
from adtbench.data.transforms import protein_of
from adtbench.errors import AdtbenchError, NotApplicable
from adtbench.gating import evaluation
from adtbench.gating.cells import Cells, Lineages
from adtbench.gating.choices import AMBIGUOUS_WITHIN, CONTESTANTS, IMPUTERS, ROUNDS, check_choice
from adtbench.gating.labels import Labels
from adtbench.gating.reference import LabelledReference, Task
from adtbench.gating.search import Search
from adtbench.gating.training import train
from adtbench.methods import registry
from adtbench.methods.common.clusters import principal_components, variable_expression
from adtbench.methods.common.embedding import umap_of_sample
from adtbench.methods.common.neighbours import nearest
from adtbench.methods.fitting import fit_method, make_reference

_PARTS = ("thresholds", "histograms", "genes", "learning", "curves", "groups", "cells")
TABLES = ("gating", *(f"gating_{part}" for part in _PARTS))
VOLCANO_GENES = 3000
_LEIDEN_CELLS, _LEIDEN_NEIGHBOURS, _LEIDEN_RESOLUTION = 10_000, 15, 0.5


def classify(
    name: str,
    reference: Dataset,
    query: Dataset,
    marker: str,
    folder: Path,
    cells: Cells = "t",
    seed: int = 0,
    rounds: int = ROUNDS,
) -> None:
    """Write one contestant's log odds for every query cell, or why it has none, into `folder`."""
    check_choice(name, CONTESTANTS)
    status: dict[str, Any] = {"classifier": name, "status": "done", "reason": ""}
    try:
        labelled = LabelledReference(reference, Task(marker, cells, seed=seed), query)
        search = Search(labelled.examples, seed, rounds)
        start = time.perf_counter()
        odds, facts = log_odds(name, labelled, search, query)
        status |= {"seconds": time.perf_counter() - start, **facts}
        write_results(odds.rename("log_odds").rename_axis("cell").reset_index(), folder / "odds.tsv")
        if facts:
            write_results(search.learning_curve(name), folder / "learning.tsv")
    except AdtbenchError as error:
        status |= {"status": "not applicable", "reason": str(error)}
    write_results(pd.DataFrame([status]), folder / "status.tsv")


def log_odds(
    name: str, reference: LabelledReference, search: Search, query: Dataset
) -> tuple[pd.Series, dict[str, Any]]:
    """A contestant's log odds for every query cell and, for a classifier, what its training found."""
    cells = reference.examples.clear
    if name == "majority":
        return pd.Series(np.log(cells.positive.sum() / (~cells.positive).sum()), query.cells.index), {}
    if name in IMPUTERS:
        return _thresholded(name, reference, query), {}
    classifier = train(reference, search, name, subsets=False)
    about = classifier.about
    facts = {
        "genes": len(classifier.predictors["marker"].score.genes),
        "cross_validated": about["validation"]["balanced_accuracy"],
        "settings": ", ".join(f"{key} {value:.3g}" for key, value in about["settings"].items()) or "fixed",
    }
    # A cell with too little RNA counts as a toss of a coin, so that all contestants share their cells.
    return classifier.log_odds(query)["marker"].fillna(0), facts


def _thresholded(name: str, reference: LabelledReference, query: Dataset) -> pd.Series:
    """An imputation, cut where the training cells' labels part on the method's own protein scale."""
    method = registry.create(name, seed=reference.task.seed)
    usable = ~np.isnan(reference.labels.margin_of_all)
    training = make_reference(method.facts, reference.data.select(usable))
    margin = reference.labels.margin[usable]
    level = training.target[:, [training.proteins.get_loc(reference.antibody)]]
    cut = LogisticRegression().fit(level[~np.isnan(margin)], margin[~np.isnan(margin)] > 0)
    predicted = fit_method(method, training, query).predict(query)[reference.antibody]
    return predicted * cut.coef_.item() + cut.intercept_.item()


def label_truth(reference: LabelledReference, truth: Dataset, same_dataset: bool) -> Labels:
    """The test cells' labels. A batch that has training cells keeps their threshold."""
    lineages = Lineages(truth, "query")
    antibody = reference.antibody if same_dataset else find_antibody(reference.task.marker, protein_of(truth))
    among = lineages.reasons(reference.task.cells) == ""
    return Labels.learn(lineages, antibody, among, reference.labels if same_dataset else None)


def score(
    reference: Dataset,
    truth: Dataset,
    marker: str,
    folders: Iterable[Path],
    out: Path,
    key: Mapping[str, Any],
    cells: Cells = "t",
    seed: int = 0,
    expected: Sequence[str] = (),
) -> None:
    """Write one split's `TABLES` into `out`, from the folders that `classify` wrote."""
    rows = {name: {"classifier": name, "status": "failed", "reason": "Its task failed."} for name in expected}
    done = {}
    for folder in (folder for folder in folders if (folder / "status.tsv").is_file()):
        (status,) = read_results(folder / "status.tsv").to_dict("records")
        rows[status["classifier"]] = status
        if status["status"] == "done":
            done[status["classifier"]] = folder

    tables: dict[str, list[pd.DataFrame]] = {}
    try:
        labelled = LabelledReference(reference, Task(marker, cells, seed=seed), truth)
        for name, table in _tables(labelled, truth, key["dataset"] == key["reference_dataset"], done, rows):
            if len(table):
                tables.setdefault(f"gating_{name}", []).append(table)
    except AdtbenchError as error:
        rows = {name: {"classifier": name, "status": "not applicable", "reason": str(error)} for name in rows}
    tables["gating"] = [pd.DataFrame([rows[name] for name in CONTESTANTS if name in rows])]
    for name, parts in tables.items():
        table = pd.concat(parts, ignore_index=True)
        leading = pd.DataFrame({**key, "marker": marker}, table.index)
        write_results(leading.join(table), out / f"{name}.tsv", digits=4)


def _tables(
    reference: LabelledReference,
    truth: Dataset,
    same_dataset: bool,
    done: Mapping[str, Path],
    rows: dict[str, dict[str, Any]],
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The parts of the tables; the metrics go into `rows`. The histograms come before any refusal."""
    yield from _label_tables(reference.labels, "reference")
    reference.check()
    labels = label_truth(reference, truth, same_dataset)
    if not same_dataset:
        yield from _label_tables(labels, "query")
    margin = labels.margin
    if not (np.abs(margin) >= AMBIGUOUS_WITHIN).any():
        raise NotApplicable(
            f"The test cells have no labels: {'; '.join(labels.left_out()[:4]) or 'none is gated'}."
        )

    genes = reference.examples.clear.differential.assign(gene=reference.training.genes.index)
    yield (
        "genes",
        genes.nsmallest(VOLCANO_GENES, "p").assign(
            minus_log10_q=lambda table: -np.log10(table["q"].clip(1e-300))
        )[["gene", "log2_fold_change", "minus_log10_q"]],
    )

    tested, margin = truth.select(~np.isnan(margin)), margin[~np.isnan(margin)]
    clear, positive = np.abs(margin) >= AMBIGUOUS_WITHIN, margin > 0
    groups = tested.label("cell_type")
    if len(set(groups)) == 1:
        groups = _leiden(tested, reference.task.seed)
    shown, xy = umap_of_sample(tested.rna, reference.task.seed)
    picture = pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "group": groups[shown], "margin": margin[shown]})

    for name, folder in sorted(done.items(), key=lambda item: CONTESTANTS.index(item[0])):
        odds = (
            read_results(folder / "odds.tsv").set_index("cell").loc[tested.cells.index, "log_odds"].to_numpy()
        )
        rows[name] |= evaluation.scores(odds, margin)
        picture[name] = odds[shown]
        parts = {"groups": evaluation.errors_by_group(odds[clear], positive[clear], groups[clear])}
        if len(set(positive[clear])) == 2:
            parts["curves"] = evaluation.curves(odds[clear], positive[clear])
        if (folder / "learning.tsv").is_file():
            parts["learning"] = read_results(folder / "learning.tsv")
        yield from ((part, table.assign(classifier=name)) for part, table in parts.items())
    yield "cells", picture


def _label_tables(labels: Labels, side: str) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "thresholds", evaluation.thresholds(labels).assign(side=side)
    yield "histograms", evaluation.histograms(labels).assign(side=side)


def _leiden(data: Dataset, seed: int) -> np.ndarray:
    """Clusters at the paper's resolution. Beyond a sample, each cell joins its nearest neighbour's."""
    import igraph

    points = principal_components(variable_expression(data.rna))
    sample = np.random.default_rng(seed).permutation(points)[:_LEIDEN_CELLS]
    neighbours, _ = nearest(sample, sample, _LEIDEN_NEIGHBOURS)
    edges = np.column_stack([np.arange(neighbours.size) // neighbours.shape[1], neighbours.ravel()])
    igraph.set_random_number_generator(random.Random(seed))
    graph = igraph.Graph(len(sample), edges).simplify()
    clusters = np.array(graph.community_leiden("modularity", resolution=_LEIDEN_RESOLUTION).membership)
    return np.array([f"cluster {number + 1}" for number in clusters[nearest(sample, points, 1)[0][:, 0]]])
