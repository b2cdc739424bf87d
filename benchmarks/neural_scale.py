"""What the neural methods cost on whole transcriptomes: set-up, one epoch, and peak memory."""

from pathlib import Path

import pandas as pd

from benchmarks.data import SCALE_CELLS, scale_file
from benchmarks.timing import time_method

METHODS = ("babel", "ctpnet", "scipenn", "scmmt", "sctranslator_scratch", "totalvi")


def measure(realdata: Path) -> pd.DataFrame:
    rows = []
    for name in METHODS:
        runs = [
            time_method(name, scale_file(realdata, cells), options={"max_epochs": 1}) for cells in SCALE_CELLS
        ]
        figures = {
            "set-up and prediction, s": [f"{run.seconds - run.notes['epoch_seconds']:.0f}" for run in runs],
            "one epoch, s": [f"{run.notes['epoch_seconds']:.1f}" for run in runs],
            "peak, GB": [f"{run.peak_mb / 1024:.1f}" for run in runs],
        }
        rows.append({"method": f"`{name}`"} | {key: " / ".join(pair) for key, pair in figures.items()})
    return pd.DataFrame(rows)
