"""adtnet's time against Seurat's, and its time and memory at the paper's full size."""

import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from adtbench.data.read import read_dataset
from adtbench.methods import registry
from adtbench.methods.fitting import fit_method, make_reference
from benchmarks.data import SCALE_CELLS, real_file, scale_file
from benchmarks.timing import in_fresh_process, peak_mb, time_method, time_seurat

FULL_SIZE = SCALE_CELLS[-1]


def fit_at_full_size(path: Path) -> tuple[int, float, float, float]:
    """The reference's cells, seconds to fit, cells predicted a second, and the peak with reading."""
    method = registry.create("adtnet")
    for module in method.facts.imports:
        import_module(module)
    reference = read_dataset(path).select(np.arange(FULL_SIZE) % 5 > 0)
    start = time.perf_counter()
    fitted = fit_method(method, make_reference(method.facts, reference))
    middle = time.perf_counter()
    fitted.predict(reference)
    return len(reference), middle - start, len(reference) / (time.perf_counter() - middle), peak_mb()


def measure(realdata: Path) -> pd.DataFrame:
    liu = real_file(realdata, "Liu")
    ours, seurat = time_method("adtnet", liu), time_seurat(liu)
    cells, seconds, rate, peak = in_fresh_process(fit_at_full_size, scale_file(realdata, FULL_SIZE))
    rows = {
        "fit and predict on Liu": f"{ours.seconds:.1f} s, {ours.peak_mb:,.0f} MB",
        "Seurat 5 on Liu, in the same run": f"{seurat.seconds:.1f} s ({seurat.seconds / ours.seconds:.1f}x)",
        f"fit on {cells:,} scale cells": f"{seconds:.0f} s, {peak:,.0f} MB with reading the file",
        "predict scale cells": f"{rate:,.0f} cells a second",
    }
    return pd.DataFrame(rows.items(), columns=["task", "cost"])
