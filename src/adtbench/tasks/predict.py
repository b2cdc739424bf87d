"""PREDICT: impute one query, with FIT's model or, for a method that needs the query to fit, its own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adtbench.cli.impute import write_predictions
from adtbench.data.dataset import Dataset
from adtbench.data.read import read_blocks, read_query
from adtbench.errors import AdtbenchError
from adtbench.imputation.model import KIND
from adtbench.loading import load
from adtbench.tasks import write_json
from adtbench.tasks.datasets import read_staged
from adtbench.tasks.fit import train


def run(
    query: dict[str, Any], references: list[dict[str, Any]], settings: dict[str, Any], batches: str | None
) -> None:
    blocks: Iterable[Dataset]
    new_batches = None if batches is None else batches == "new"
    try:
        if references:
            cells = read_staged(**query, reader=read_query)
            model, blocks = train(references, settings, cells), [cells]
        else:
            blocks = read_staged(**query, reader=read_blocks)
            model = load("model.adtbench", KIND)
        write_predictions(
            model, blocks, query["name"], Path("imputed.h5ad"), Path("imputed.html"), new_batches
        )
        write_json("outcome.json", {})
    except AdtbenchError as error:
        # One bad query should not stop the others.
        write_json("outcome.json", {"error": str(error)})
