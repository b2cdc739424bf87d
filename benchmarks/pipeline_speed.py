"""The pipeline from input file to report, and how each step grows from 16,000 cells to the paper's size."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.data import SCALE_CELLS, scale_file, widest_marker
from benchmarks.timing import check_finished, time_pipeline

STANDARD = "--scenarios", "standard"
METHODS = "adtnet,seurat,sclinear,speck,mrna,mean,knn"
GATING = "--gate_cells", "all", "--gate_classifiers", "default,rbf_svm"
# Nextflow's trace misses the memory of a task that ends before it is next looked at.
SHORTEST_TRACED_SECONDS = 2


def measure(realdata: Path) -> pd.DataFrame:
    small, large = (_costs(scale_file(realdata, cells)) for cells in SCALE_CELLS)
    small = small.loc[large.index]
    table = {}
    for cells, costs in zip(SCALE_CELLS, (small, large), strict=True):
        table[f"{cells:,} cells, s"] = costs["seconds"].map("{:.0f}".format)
        table[f"{cells:,} cells, GB"] = costs["peak_gb"].map("{:.1f}".format, na_action="ignore")
    table["time grows by"] = (large["seconds"] / small["seconds"]).map("{:.1f}x".format)
    return pd.DataFrame(table).reset_index(names="task")


def _costs(path: Path) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as name:
        folder, settings = Path(name), ("--input", path, *STANDARD, "--method_memory", "12.GB")
        seconds = time_pipeline(folder, *settings, "--methods", METHODS)
        first = _tasks(folder)
        gating = "--gate", widest_marker(path), *GATING
        time_pipeline(folder, *settings, "--methods", "kernel_ridge", *gating, "-resume")
        check_finished(folder / "results/gating.tsv", "status")
        others = _tasks(folder)
    whole = pd.DataFrame({"seconds": seconds, "peak_gb": first["peak_gb"].max()}, ["**all of the above**"])
    return pd.concat([first, whole, others[~others.index.isin(first.index)]])


def _tasks(folder: Path) -> pd.DataFrame:
    check_finished(folder / "results/resources.tsv", "outcome")
    trace = pd.read_csv(folder / "results/pipeline_info/trace.tsv", sep="\t", na_values="-")
    step, last = trace["process"].str.split(":").str[-1], trace["tag"].str.split("/").str[-1]
    names = step.mask(step.isin(["IMPUTE", "GATE"]), step + " `" + last.str.removeprefix("gate_") + "`")
    seconds = trace["realtime"] / 1000
    peak = (trace["peak_rss"] / 2**30).where(seconds >= SHORTEST_TRACED_SECONDS)
    return pd.DataFrame({"seconds": seconds, "peak_gb": peak}).set_axis(names)
