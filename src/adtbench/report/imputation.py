"""The page that `--report` writes: what can be believed of one query's imputed protein."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from markupsafe import Markup
from matplotlib.colors import ListedColormap

from adtbench.imputation.batches import describe_batches
from adtbench.imputation.intervals import LEVEL
from adtbench.imputation.novelty import NOVEL_ABOVE
from adtbench.imputation.reliability import FAILED, GOOD, RULE
from adtbench.imputation.results import MANY_NOVEL, RECORD, held_out_units
from adtbench.report.page import (
    TONES,
    Block,
    Card,
    Figure,
    Folded,
    Section,
    Table,
    Tabs,
    Tone,
    badge,
    write_page,
)
from adtbench.report.style import GREYS, PALETTE, cell_map, label_map, legend_below, short

MARKERS, MARKER_COLUMNS, NAMED_DRIVERS, MOST_TYPES = 20, 4, 6, 40
WELL_PREDICTED = ["trustworthy", "between types only"]
COLOURS = dict(zip(RULE, (PALETTE[2], PALETTE[1], PALETTE[3], PALETTE[0], GREYS[2], GREYS[1]), strict=True))
# Each column of a table of scores: its heading, and what it means.
SCORES = {
    "pearson": ("Pearson", "Between predicted and measured protein, on held-out cells of the reference"),
    "within_type": ("within type", "Pearson after centring both sides in each cell type and batch"),
    "ceiling": ("ceiling", "The highest Pearson that counting noise in the antibody leaves to any method"),
    "gain_over_mrna": ("gain over mRNA", "Pearson, less that of the RNA of the protein's own gene"),
    "interval_coverage": ("covered", f"The share of these cells' values inside the {LEVEL:.0%} interval"),
}


def write_report(path: Path, name: str, result: AnnData, sample: AnnData) -> None:
    """`result` has every cell's annotations, and `sample` some cells' values and their `obsm["umap"]`."""
    about, tested = result.uns[RECORD], "verdict" in result.var
    sections = [
        Section("Summary", "What can be believed?", _summary(result)),
        Section("Markers", "Where are the markers?", _markers(result.var, sample)),
        Section("Proteins", "How well is each protein predicted?", _proteins(result) if tested else []),
        Section("Cell types", "And within each cell type?", _cell_types(result)),
        Section(
            "Novelty", "Which cells does the reference lack?", _novelty(result, sample) if tested else []
        ),
        Section("Model", "How was this made?", _provenance(about)),
    ]
    subtitle = f"{result.n_obs:,} cells, {result.n_vars} proteins, predicted by {about['method']}"
    write_page(path, f"Imputed protein: {name}", subtitle, [part for part in sections if part.blocks])


def _summary(result: AnnData) -> list[Block]:
    cells, proteins = result.obs, result.var
    coverage, detail = cells["gene_coverage"].mean(), f"of the model's {result.uns[RECORD]['genes']:,} genes"
    genes = Card("Gene coverage", f"{coverage:.0%}", detail, _tone(1 - coverage))
    if "verdict" not in proteins:
        return [genes, "This model was not tested, so it has no scores, intervals or novelty."]
    good, coarse = ((proteins["verdict"] == verdict).sum() for verdict in WELL_PREDICTED)
    novel, units = cells["novel"].mean(), held_out_units(proteins)
    detail = f"and {coarse} that only tell cell types apart" if coarse else f"on held-out {units}"
    blocks: list[Block] = [
        Card("Trustworthy proteins", f"{good} of {len(proteins)}", detail, "good" if good else "poor"),
        Card("Novel cells", f"{novel:.1%}", f"{cells['novel'].sum():,} unlike the reference", _tone(novel)),
        genes,
    ]
    if novel > MANY_NOVEL:
        warning = Markup(
            "<b>{:.0%} of the cells are novel.</b> Their values are guesses, whatever the verdicts."
        )
        blocks.append(warning.format(novel))
    blocks += describe_batches(result.uns[RECORD])
    text = (
        f"Every value is a prediction from RNA. The scores come from a second fit, tested on {units} of the "
        "reference that it had not seen. Expect less where tissue, chemistry or staining differ. Intervals "
        f"cover {LEVEL:.0%} of what the reference's own staining would measure"
    )
    covered = proteins["interval_coverage"].mean() if "interval_coverage" in proteins else None
    return [*blocks, f"{text}; on held-out {units} they covered {covered:.0%}." if covered else f"{text}."]


def _tone(bad_share: float) -> Tone:
    return "good" if bad_share <= MANY_NOVEL else "fair" if bad_share < 0.5 else "poor"


def _markers(proteins: pd.DataFrame, sample: AnnData) -> list[Block]:
    values = sample.to_df().dropna(axis="columns")
    if values.empty:
        return []
    doubts = proteins.get("verdict", pd.Series("", proteins.index)).replace(WELL_PREDICTED, "")
    order = pd.DataFrame({"doubt": doubts.map(_rank), "spread": -values.std()}).loc[values.columns]
    shown = values[order.sort_values(["doubt", "spread"]).index[:MARKERS]]

    def draw(axes: Any, table: pd.DataFrame) -> None:
        for panel in np.ravel(axes):
            panel.set_axis_off()
        for panel, (protein, levels) in zip(np.ravel(axes), table.items(), strict=False):
            title = short(protein, 22) + (doubts[protein] and f" ({doubts[protein]})")
            low, high = levels.quantile([0.01, 0.99])
            _colour_bar(cell_map(panel, sample.obsm["umap"], levels, title, vmin=low, vmax=high))

    rows = -(-shown.shape[1] // MARKER_COLUMNS)
    caption = f"A UMAP of the RNA of {sample.n_obs:,} query cells."
    if values.shape[1] > MARKERS:
        caption += f" The {MARKERS} proteins that vary most, of those that are predicted best."
    layout = {"height": 1.95 * rows, "wide": True, "panels": (rows, MARKER_COLUMNS)}
    return [Figure("markers", "Predicted protein", caption, shown, draw, **layout)]


def _colour_bar(points: Any) -> None:
    bar = points.figure.colorbar(points, ax=points.axes, shrink=0.5, aspect=14, pad=0.01)
    bar.outline.set_visible(False)


def _proteins(result: AnnData) -> list[Block]:
    scores = result.var.reset_index(names="protein")
    drivers = None
    if "drivers" in result.uns:
        top = result.uns["drivers"].groupby("protein").head(NAMED_DRIVERS)
        signed = top["gene"] + np.where(top["effect"] < 0, "\N{DOWNWARDS ARROW}", "")
        drivers = signed.groupby(top["protein"]).agg(", ".join)
    counts = scores["verdict"].value_counts()
    rule = pd.DataFrame(
        {"verdict": list(RULE), "proteins": counts.reindex(RULE, fill_value=0), "rule": RULE.values()}
    )
    figures = [
        Figure(name, title, caption, scores, partial(_draw_scores, y=name))
        for name, title, caption in [
            ("within_type", "Between and within cell types", "Dashes mark the verdicts' limits."),
            ("ceiling", "Room to improve", "Near the diagonal, counting noise in the antibody is the limit."),
        ]
        if scores[name].notna().any()
    ]
    return [Table(rule, formats={"verdict": _badge}), *figures, _score_table(scores, drivers)]


def _draw_scores(axes: Any, scores: pd.DataFrame, y: str) -> None:
    for verdict, colour in COLOURS.items():
        if len(part := scores[scores["verdict"] == verdict]):
            axes.scatter(part["pearson"], part[y], 22, colour, label=verdict, linewidths=0, alpha=0.85)
    guide = {"color": GREYS[1], "linestyle": "--", "linewidth": 1, "zorder": 0}
    if y == "ceiling":
        axes.axline((0, 0), (1, 1), **guide)
    else:
        axes.axvline(FAILED, **guide)
        axes.axvline(GOOD, **guide)
        axes.plot([GOOD, 1], [FAILED, FAILED], **guide)
    axes.update_datalim([(0, 0), (1, 1)])
    axes.autoscale_view()
    axes.set(xlabel="held-out Pearson", ylabel=SCORES[y][0])
    legend_below(axes, 3)


def _score_table(scores: pd.DataFrame, drivers: pd.Series | None = None) -> Table:
    scores = scores.assign(rank=scores["verdict"].map(_rank)).sort_values(
        ["rank", "pearson"], ascending=[True, False]
    )
    headings = {name: SCORES[name][0] for name in SCORES if name in scores and scores[name].notna().any()}
    table = scores[["protein", "verdict", *headings]].rename(columns=headings)
    if drivers is not None:
        table["driven by"] = table["protein"].map(drivers)
    hints = dict(SCORES.values()) | {
        "driven by": "The genes with most effect. An arrow marks one that lowers it."
    }
    formats: dict[str, Any] = {"verdict": _badge, "covered": "{:.0%}", "gain over mRNA": "{:+z.2f}"}
    return Table(
        table, search="Find a protein", formats=formats, heat=["Pearson", "within type"], hints=hints
    )


def _cell_types(result: AnnData) -> list[Block]:
    if "cell_types" not in result.uns:
        return []
    by_type = result.uns["cell_types"].groupby("cell_type")
    sizes = by_type["cells"].max().nlargest(MOST_TYPES)
    views = {
        f"{short(name)} ({size:,})": [_score_table(by_type.get_group(name))] for name, size in sizes.items()
    }
    return [
        "These are the reference's cell types, with the number of held-out cells. Can the values tell "
        "cells of one type apart? The same rule applies, to the within-type Pearson alone. A protein that a "
        "type does not carry is unreliable here, even though it is rightly predicted to be low.",
        Tabs(views),
    ]


def _novelty(result: AnnData, sample: AnnData) -> list[Block]:
    xy, cells = sample.obsm["umap"], sample.obs

    def draw_scores(axes: Any, table: pd.DataFrame) -> None:
        steps = ListedColormap(["#d5dbe1", GREYS[1], PALETTE[3], PALETTE[0]])
        _colour_bar(cell_map(axes, xy, table["novelty"], cmap=steps, vmin=0, vmax=2 * NOVEL_ABOVE))

    def draw_types(axes: Any, table: pd.DataFrame) -> None:
        label_map(axes, xy, table["cell_type"])

    def draw_histogram(axes: Any, table: pd.DataFrame) -> None:
        edges = np.linspace(0, 3 * NOVEL_ABOVE, 46)
        scores = table["novelty"].clip(upper=edges[-1])
        axes.hist(
            [scores[~table["novel"]], scores[table["novel"]]],
            edges,
            stacked=True,
            color=[GREYS[1], PALETTE[0]],
        )
        axes.set(xlabel="novelty", ylabel="cells")

    blocks: list[Block] = [
        "Every method fails on cell types that its reference lacks. A cell is novel when it has genes "
        "switched on or off as no group of reference cells has. A close relative of a known type may pass.",
        Figure("novelty", "Novelty", f"Orange cells, above {NOVEL_ABOVE:g}, are novel.", cells, draw_scores),
        Figure("types", "The query's cell types", "As you labelled them.", cells, draw_types)
        if "cell_type" in cells
        else Figure(
            "histogram", "All cells", "The last bar holds all higher scores.", result.obs, draw_histogram
        ),
        _share_table(result.uns["samples"], "Novelty and gene coverage in each sample."),
    ]
    if "cell_type" in cells:
        shares = result.obs.groupby("cell_type", observed=True)["novel"].agg(cells="size", novel_share="mean")
        blocks.append(Folded("By the query's cell type", [_share_table(shares.reset_index())]))
    return blocks


def _share_table(table: pd.DataFrame, caption: str = "") -> Table:
    table = table.sort_values("novel_share", ascending=False).rename(
        columns=lambda name: name.replace("_", " ")
    )
    return Table(table, caption, formats={"novel share": "{:.1%}", "gene coverage": "{:.0%}"})


def _provenance(about: dict[str, Any]) -> list[Block]:
    def text(value: Any) -> str:
        return (
            ", ".join(f"{key} {item}" for key, item in value.items())
            if isinstance(value, dict)
            else str(value)
        )

    rows = [(key.replace("_", " "), text(value)) for key, value in about.items() if value not in (None, {})]
    return [Table(pd.DataFrame(rows, columns=["setting", "value"]))]


def _rank(verdict: str) -> int:
    return list(RULE).index(verdict) if verdict else 0


def _badge(verdict: str) -> Markup:
    return badge(verdict, TONES.get(verdict, "plain"))
