"""What trust adds to fitting, how fast a saved model predicts, and its memory on a million cells."""

import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd

import adtbench
from adtbench import cli
from adtbench.data.read import read_dataset
from adtbench.data.simulate import simulate
from adtbench.methods.adtnet import Adtnet
from benchmarks.data import real_file, scale_file, split
from benchmarks.timing import in_fresh_process, peak_mb

CELLS, COPIES = 25_000, 40


def impute_seconds(path: Path, trust: bool) -> float:
    for module in Adtnet.facts.imports:
        import_module(module)
    small = simulate(cells=200)
    adtbench.impute(small, small, options={"max_steps": 2})  # Loads compiled code.
    reference, query = split(path)
    start = time.perf_counter()
    adtbench.impute(query, reference, trust=trust)
    return time.perf_counter() - start


def fit_briefly(path: Path, model: Path) -> None:
    """Prediction takes as long however well the model was trained."""
    adtbench.fit(path, options={"max_steps": 50}).save(model)


def cells_per_second(path: Path, model: Path) -> float:
    loaded, query = adtbench.load(model), read_dataset(path)
    loaded.predict(query.select(np.arange(100)))
    start = time.perf_counter()
    loaded.predict(query)
    return len(query) / (time.perf_counter() - start)


def append_to_itself(path: Path, copies: int, output: Path) -> None:
    """An .h5ad of the file's RNA many times over. HDF5's virtual datasets spare 14 GB of disk."""
    with h5py.File(path) as source, h5py.File(output, "w") as file:
        rna = source["mod/rna"]
        (cells, genes), size = rna["X"].attrs["shape"], len(rna["X/data"])
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        source.copy(rna["var"], file)
        anndata.io.write_elem(file, "obs", pd.DataFrame(index=[f"cell{i}" for i in range(copies * cells)]))
        matrix = file.create_group("X")
        matrix.attrs.update({**rna["X"].attrs, "shape": (copies * cells, genes)})
        matrix["indptr"] = np.append(0, np.tile(np.diff(rna["X/indptr"]), copies).cumsum(dtype=np.int64))
        for name in ("data", "indices"):
            layout = h5py.VirtualLayout((copies * size,), rna["X"][name].dtype)
            for copy in range(copies):
                layout[copy * size : (copy + 1) * size] = h5py.VirtualSource(rna["X"][name])
            matrix.create_virtual_dataset(name, layout)


def predict_command(model: Path, query: Path, output: Path) -> tuple[float, float]:
    sys.argv = ["adtbench", "predict", f"--model={model}", f"--query={query}", f"--output={output}"]
    start = time.perf_counter()
    with suppress(SystemExit):
        cli.main()
    assert output.exists()
    return time.perf_counter() - start, peak_mb()


def measure(realdata: Path) -> pd.DataFrame:
    liu, scale = real_file(realdata, "Liu"), scale_file(realdata, CELLS).resolve()
    plain, trusted = (in_fresh_process(impute_seconds, liu, trust) for trust in (False, True))
    with tempfile.TemporaryDirectory() as name:
        model, query, output = (Path(name) / file for file in ("model", "query.h5ad", "output.h5ad"))
        in_fresh_process(fit_briefly, scale, model)
        rate = in_fresh_process(cells_per_second, scale, model)
        append_to_itself(scale, COPIES, query)
        seconds, peak = in_fresh_process(predict_command, model, query, output)
        size = model.stat().st_size / 2**20
    rows = {
        "`impute` on Liu, without trust": f"{plain:.1f} s",
        "`impute` on Liu, with trust": f"{trusted:.1f} s ({trusted / plain:.2f}x)",
        "a saved model of scale cells": f"{size:.1f} MB",
        "`model.predict` on scale cells in memory, with intervals and novelty": f"{rate:,.0f} cells a second",
        f"`adtbench predict` on {COPIES * CELLS:,} scale cells": f"{seconds:.0f} s, {peak:,.0f} MB",
    }
    return pd.DataFrame(rows.items(), columns=["task", "cost"])
