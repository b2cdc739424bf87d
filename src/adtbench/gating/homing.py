"""Labels for homing to lymph nodes, which with CD45RA gives the four classical T-cell subsets."""

from dataclasses import replace

import numpy as np

from adtbench.data.antibodies import antibody_target
from adtbench.gating.cells import gene_columns
from adtbench.gating.examples import MAX_CLEAR_CELLS, Examples
from adtbench.gating.labels import Labels, marks_naive_cells
from adtbench.gating.reference import LabelledReference
from adtbench.methods.common.clusters import principal_components
from adtbench.methods.common.features import gene_moments
from adtbench.methods.common.neighbours import nearest

HOMING_ANTIBODIES, HOMING_GENES = ("CD62L", "CD197"), ("CCR7", "SELL")

_GENES, _NEIGHBOURS = 800, 30
# Central memory cells have about half of a naive cell's homing RNA, and effector cells a tenth or less.
_SHARE_OF_NAIVE = 0.3
_MIN_CELLS = 20


def homing_examples(reference: LabelledReference) -> tuple[str, Examples] | None:
    """The training T cells labelled for homing, and by what. None unless the marker is human CD45RA."""
    data, antibody, examples = reference.data, reference.antibody, reference.examples
    is_t = reference.lineages.t_cells()
    rows = np.flatnonzero(is_t[reference.rows] & ~examples.is_extra)
    if antibody_target(antibody) != "CD45RA" or not marks_naive_cells(data, antibody) or not len(rows):
        return None

    def labelled(rows: np.ndarray, margin: np.ndarray) -> Examples | None:
        cells = replace(examples[rows], margin=margin)[~np.isnan(margin)]
        enough = np.bincount(cells.clear.positive, minlength=2).min() >= _MIN_CELLS
        return cells if enough and len(cells) >= len(rows) / 2 else None

    for target in HOMING_ANTIBODIES:
        for name in (name for name in reference.panel if antibody_target(name) == target):
            labels = Labels.learn(reference.lineages, name, is_t & reference.labels.among)
            if cells := labelled(rows, labels.margin[reference.rows[rows]]):
                return f"{name} protein", cells

    columns = gene_columns(reference.training.genes.index, HOMING_GENES)
    names, rows = " and ".join(np.compress(columns >= 0, HOMING_GENES)), rows[:MAX_CLEAR_CELLS]
    if names and (cells := labelled(rows, _smoothed_margin(examples[rows], columns[columns >= 0]))):
        return f"smoothed {names} RNA", cells
    return None


def _smoothed_margin(cells: Examples, columns: np.ndarray) -> np.ndarray:
    """How far the pooled counts of each cell's neighbours lie above a share of the naive cells' level."""
    variable = np.argsort(-gene_moments(cells.logged.tocsr())[1], kind="stable")[:_GENES]
    points = principal_components(cells.values(variable))
    neighbours, _ = nearest(points, points, _NEIGHBOURS)
    counts = cells.counts[:, columns].toarray().sum(axis=1)
    level = (counts[neighbours].sum(axis=1) + 1) / cells.sizes[neighbours].sum(axis=1)
    return 2 * np.log(level / (_SHARE_OF_NAIVE * np.quantile(level, 0.9)))
