"""Whether a query cell comes from the reference's batch of the same name.

Two experiments may both call their batches 0 and 1, so a name counts only with a donor of that batch.
"""

import hashlib
import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from adtbench.data.dataset import UNLABELLED

_SENTENCES = {
    "matched_batches": (
        "Cells of the batches {} are predicted as stained in the reference's batches of those names. "
        "If they were not, use --new-batches (in Python, new_batches=True or model.for_new_batches())."
    ),
    "doubtful_batches": (
        "The batch names {} are ignored where no donor shows that the reference's batches are meant. "
        "If they are, use --same-batches (in Python, new_batches=False or model.for_same_batches())."
    ),
}


def known_samples(cells: pd.DataFrame, batches: pd.Index) -> list[str]:
    """The pairs of a donor and one of `batches` that occur among the reference's `cells`."""
    if "donor" not in cells or batches.empty:
        return []
    return sorted(set(_samples(cells[cells["batch"].isin(batches) & (cells["donor"] != UNLABELLED)])))


def is_doubtful(cells: pd.DataFrame, batches: pd.Index, samples: list[str] | None) -> np.ndarray:
    """Which cells name one of `batches` but are of none of the `samples`. With None, every name counts."""
    if samples is None or "batch" not in cells:
        return np.zeros(len(cells), bool)
    named = cells["batch"].isin(batches).to_numpy()
    if "donor" not in cells or not named.any():
        return named
    return named & ~_samples(cells).isin(samples)


def describe_batches(record: Mapping[str, str]) -> list[str]:
    """What became of the batch names that a result's query shares with the reference."""
    return [sentence.format(record[key]) for key, sentence in _SENTENCES.items() if key in record]


def _samples(cells: pd.DataFrame) -> pd.Index:
    """Each cell's batch and donor as a digest, so that a saved model does not list the donors."""
    pair_of_cell, pairs = pd.MultiIndex.from_frame(cells[["batch", "donor"]].astype(str)).factorize()
    digests = [hashlib.sha256(json.dumps(pair).encode()).hexdigest()[:16] for pair in pairs]
    return pd.Index(digests)[pair_of_cell]
