"""Time and memory to read a whole-transcriptome file, whole and in blocks."""

import time
from importlib import import_module
from pathlib import Path

import pandas as pd

from adtbench.data.read import read_blocks, read_dataset
from benchmarks.data import SCALE_CELLS, scale_file
from benchmarks.timing import in_fresh_process, peak_mb


def cost(path: Path, whole: bool) -> tuple[float, float, float]:
    """Seconds, the process's peak memory, and the size of the RNA matrix."""
    import_module("anndata")
    start = time.perf_counter()
    values = sum(data.rna.nnz for data in ([read_dataset(path)] if whole else read_blocks(path)))
    return time.perf_counter() - start, peak_mb(), 8 * values / 2**20


def measure(realdata: Path) -> pd.DataFrame:
    rows = []
    for cells in SCALE_CELLS:
        for how, whole in (("whole, with protein", True), ("in blocks, RNA only", False)):
            seconds, peak, matrix = in_fresh_process(cost, scale_file(realdata, cells), whole)
            rows.append((f"{cells:,}", how, f"{seconds:.1f}", f"{peak:,.0f}", f"{matrix:,.0f}"))
    return pd.DataFrame(rows, columns=["cells", "reading", "seconds", "peak MB", "RNA matrix, MB"])
