"""Several references, with their own genes, antibodies and staining, as one to train on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from adtbench.data.antibodies import shared_antibodies
from adtbench.data.dataset import LABELS, Dataset
from adtbench.data.genes import rename_genes_like
from adtbench.data.sparse import take
from adtbench.data.transforms import choose_transform, protein_of
from adtbench.errors import AdtbenchError
from adtbench.imputation.novelty import NOVEL_ABOVE, Novelty
from adtbench.methods.common.clusters import principal_components, sample_rows, variable_expression
from adtbench.methods.common.neighbours import nearest, neighbour_matrix
from adtbench.methods.contract import Facts, Reference
from adtbench.methods.fitting import make_reference

MATCHED_CELLS, NEIGHBOURS = 3000, 30
MIN_MATCHED_CELLS, MIN_MATCHED_GENES = 30, 50


def combine(
    facts: Facts, datasets: Sequence[Dataset], protocol: str, transform: str | None, seed: int
) -> Reference:
    """Names and protein scales are those of the first reference that has them."""
    if len(datasets) == 1:
        return make_reference(facts, datasets[0], protocol, transform)
    defaults = {choose_transform(data) for data in datasets}
    if len({data.protein_is_counts for data in datasets}) > 1:
        raise AdtbenchError(
            "Some references hold antibody counts and others normalised protein. Give counts for all of them."
        )
    if transform is None and protocol == "common" and "log1p" in defaults:
        transform = "log1p"  # One of the panels is too small for a ratio.
    merged = make_reference(facts, _merge(datasets), protocol, transform)
    return _on_common_scale(merged, np.repeat(np.arange(len(datasets)), list(map(len, datasets))), seed)


def _merge(datasets: Sequence[Dataset]) -> Dataset:
    """All cells, genes and antibodies. What a reference did not measure is marked so, never zero."""
    genes, antibodies, parts = datasets[0].genes, protein_of(datasets[0]).columns, [datasets[0]]
    overrides = dict(datasets[0].antibody_genes)
    for data in datasets[1:]:
        data = rename_genes_like(data, genes)
        names = shared_antibodies(protein_of(data).columns, antibodies)
        protein = protein_of(data).rename(columns=names)
        genes = pd.concat([genes, data.genes[~data.genes.index.isin(genes.index)]]).fillna("")
        antibodies = antibodies.union(protein.columns, sort=False)
        overrides = {names.get(name, name): own for name, own in data.antibody_genes.items()} | overrides
        parts.append(replace(data, protein=protein))

    labels = [label for label in LABELS if any(label in data.cells for data in parts)]
    counts, cells = [], []
    panels: list[np.ndarray] = []
    for number, data in enumerate(parts, 1):
        columns = data.genes.index.get_indexer(genes.index)
        counts.append(take(data.rna, np.arange(len(data)), columns))
        own_panels, panel = data.panels()
        table = pd.DataFrame({label: data.label(label) for label in {*labels, "batch"}}, data.cells.index)
        # Two studies may both have a "batch1", a "donor1" and the same barcode.
        for label in table.columns.intersection(["batch", "donor"]):
            table[label] = f"{number}:" + table[label]
        cells.append(table.assign(gene_panel=panel + len(panels)).rename(f"{number}:{{}}".format))
        panels.extend(own_panels[:, columns] & (columns >= 0))
    all_cells = pd.concat(cells).sort_index(axis="columns")
    protein = pd.concat([protein_of(data) for data in parts]).set_axis(all_cells.index).astype(np.float32)
    rna, is_counts = sp.vstack(counts, "csr"), datasets[0].protein_is_counts
    return Dataset(rna, all_cells, genes, protein[antibodies], is_counts, overrides, np.array(panels))


def _on_common_scale(merged: Reference, source: np.ndarray, seed: int) -> Reference:
    """Shift and stretch each protein so that cells with like RNA have the same mean and spread of it.

    Matching whole references instead would mistake a difference in cell types for one in staining.
    """
    target, notes = merged.target.copy(), []
    samples = [
        rows[sample_rows(len(rows), MATCHED_CELLS, seed)]
        for rows in pd.Series(source).groupby(source).indices.values()
    ]
    measured = pd.DataFrame(merged.measured).groupby(source).any().to_numpy()
    for later in range(1, len(samples)):
        waiting = measured[later] & measured[:later].any(axis=0)
        for earlier in range(later):
            proteins = waiting & measured[earlier]
            if (
                not proteins.any()
                or (pairs := _like_cells(merged.data, samples[earlier], samples[later], seed)) is None
            ):
                continue
            (mean, sd), (own_mean, own_sd) = (_moments(target[rows][:, proteins]) for rows in pairs)
            stretch = np.divide(sd, own_sd, out=np.ones_like(sd), where=(sd > 0) & (own_sd > 0))
            block = np.ix_(source == later, proteins)
            target[block] = (target[block] - own_mean) * stretch + mean
            waiting &= ~proteins
        if waiting.any():
            notes.append(
                f"Number {later + 1} has too few cells or genes in common with the earlier ones to match "
                f"its scale to theirs. {waiting.sum()} shared antibodies keep their own scale in it."
            )
    return replace(merged, data=replace(merged.data, notes=tuple(notes)), target=target)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    table = pd.DataFrame(values)
    return table.mean().fillna(0).to_numpy(), table.std().to_numpy()


def _like_cells(data: Dataset, first: np.ndarray, second: np.ndarray, seed: int) -> list[np.ndarray] | None:
    """Mutual nearest neighbours among the cells whose type both sides hold, as two arrays of positions."""
    genes = data.select(np.concatenate([first, second])).complete_genes()
    if len(genes) < MIN_MATCHED_GENES:
        return None
    one, other = data.select(first, genes), data.select(second, genes)
    first = first[Novelty.fit(other, seed).score(one) <= NOVEL_ABOVE]
    second = second[Novelty.fit(one, seed).score(other) <= NOVEL_ABOVE]
    if min(len(first), len(second)) < MIN_MATCHED_CELLS:
        return None
    points = principal_components(
        variable_expression(data.select(np.concatenate([first, second]), genes).rna)
    )
    # Directions, unlike distances, change little with sequencing depth.
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
    ours, theirs = np.split(points, [len(first)])
    forward = neighbour_matrix(nearest(theirs, ours, NEIGHBOURS)[0], len(theirs))
    backward = neighbour_matrix(nearest(ours, theirs, NEIGHBOURS)[0], len(ours))
    rows, columns = forward.multiply(backward.T).nonzero()
    return [first[rows], second[columns]] if len(rows) >= MIN_MATCHED_CELLS else None
