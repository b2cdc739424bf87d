"""Summarising a result, and putting it beside the user's own data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from anndata import AnnData

from adtbench.data.reading.barcodes import make_unique
from adtbench.errors import AdtbenchError
from adtbench.imputation.reliability import RULE

KEY = "imputed"
RECORD, FORMAT_VERSION = "adtbench", 1
BOUNDS = ("lower", "upper")
CELL_COLUMNS = ("gene_coverage", "novelty", "novel")
MANY_NOVEL = 0.1


def by_sample(cells: pd.DataFrame) -> pd.DataFrame:
    """Gene coverage and novelty for each donor in each batch, or for the whole of an unlabelled query."""
    keys = [label for label in ("batch", "donor") if label in cells]
    columns = {"cells": ("gene_coverage", "size"), "gene_coverage": ("gene_coverage", "mean")}
    if "novel" in cells:
        columns |= {"median_novelty": ("novelty", "median"), "novel_share": ("novel", "mean")}
    groups = (cells if keys else cells.assign(sample="all")).groupby(keys or "sample", observed=True)
    return groups.agg(**columns).reset_index()


def describe_trust(proteins: pd.DataFrame) -> str:
    counts = proteins["verdict"].value_counts()
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in RULE if verdict in counts)
    return f"On held-out {held_out_units(proteins)}: {verdicts}."


def held_out_units(proteins: pd.DataFrame) -> str:
    return proteins["held_out"].mode().iloc[0]


def describe(result: AnnData) -> list[str]:
    """The closing summary."""
    about, cells = result.uns[RECORD], result.obs
    lines = [
        f"Predicted {result.n_vars} proteins ({about['transform']} scale) for {result.n_obs:,} cells with "
        f"{about['method']}. Gene coverage: {cells['gene_coverage'].mean():.0%} of {about['genes']:,}."
    ]
    if "verdict" in result.var:
        share = cells["novel"].mean()
        advice = " Do not rely on their values." if share > MANY_NOVEL else ""
        lines.append(describe_trust(result.var))
        lines.append(
            f"Unlike any cell of the reference: {cells['novel'].sum():,} cells ({share:.1%}).{advice}"
        )
    return lines


def check_key(data: Any, key: str | None) -> None:
    """Refuse, before any work is done, a key that holds anything but an earlier result."""
    if key is None or not hasattr(data, "obsm"):
        return
    earlier = data.uns.get(key)
    is_result = isinstance(earlier, Mapping) and "predicted_by" in earlier
    if not is_result and any(name in getattr(data, part) for part, name in _places(key)):
        raise AdtbenchError(f"The query holds data of its own under {key!r}. Choose another key_added.")
    if not isinstance(data, AnnData) and not data.obs_names.is_unique:
        raise AdtbenchError("The query's barcodes repeat. Call its obs_names_make_unique() first.")


def attach(result: AnnData, data: Any, key: str | None) -> None:
    """Annotate an AnnData or a MuData. Adding a modality instead could reorder a MuData's cells."""
    if key is None or not hasattr(data, "obsm"):
        return

    def by_cell(table: pd.DataFrame) -> pd.DataFrame:
        # A MuData may have cells without RNA, and an AnnData repeated barcodes.
        return table.set_axis(data.obs_names) if isinstance(data, AnnData) else table.reindex(data.obs_names)

    for part, name in _places(key):
        if name in getattr(data, part):
            del getattr(data, part)[name]
    # In a saved file each column of a table is named by a path, which cannot hold a slash.
    columns = make_unique(result.var_names.str.replace("/", "|"))
    for layer in (None, *(name for name in BOUNDS if name in result.layers)):
        table = result.to_df(layer).set_axis(columns, axis="columns")
        data.obsm[f"{key}_{layer}" if layer else key] = by_cell(table).copy()
    for name, values in by_cell(result.obs.filter(CELL_COLUMNS)).items():
        data.obs[f"{key}_{name}"] = (values.ne(False) if name == "novel" else values).to_numpy()
    tables = {name: table for name, table in result.uns.items() if name != RECORD}
    data.uns[key] = result.uns[RECORD] | tables | {"proteins": result.var.copy()}


def _places(key: str) -> list[tuple[str, str]]:
    """Everywhere that a result is put."""
    return [
        ("obsm", key),
        *(("obsm", f"{key}_{name}") for name in BOUNDS),
        *(("obs", f"{key}_{name}") for name in CELL_COLUMNS),
        ("uns", key),
    ]
