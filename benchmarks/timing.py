"""Timing our methods and Seurat, each in a process of its own."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from adtbench.benchmark.external import OUTPUT, Exporter, read_output
from adtbench.data.simulate import simulate
from adtbench.methods import registry
from adtbench.methods.fitting import fit_method, fit_predict, make_reference
from benchmarks.data import real_file, split

Result = TypeVar("Result")

ROOT = Path(__file__).parents[1]

# What Seurat took on Liu on the machine where the other originals' times were recorded.
RECORDED_SEURAT_SECONDS = 23.5


@dataclass(frozen=True)
class Run:
    """Fit plus predict with the data in memory, and the peak resident memory of the whole process."""

    predicted: pd.DataFrame
    seconds: float
    peak_mb: float
    notes: dict[str, Any]


def in_fresh_process(function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_mb(process: int | str = "self") -> float:
    """From Linux's /proc, because `ru_maxrss` starts at the parent's peak."""
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def time_command(folder: Path, *command: Path | str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    return time.perf_counter() - start


def time_pipeline(folder: Path, *arguments: Path | str) -> float:
    """Needs `nextflow` on PATH, or in NEXTFLOW."""
    nextflow = os.environ.get("NEXTFLOW", "nextflow")
    return time_command(folder, nextflow, "run", ROOT, "--python", sys.executable, *arguments)


def check_finished(path: Path, column: str, allowed: tuple[str, ...] = ("done",)) -> None:
    """A run succeeds although its methods fail, and its time then means nothing."""
    table = pd.read_csv(path, sep="\t")
    if not table[column].isin(allowed).all():
        raise RuntimeError(f"Not all tasks of {path.name} finished: {table['reason'].dropna().tolist()}")


def time_method(
    name: str, path: Path, protocol: str = "common", options: dict[str, Any] | None = None, seed: int = 0
) -> Run:
    return in_fresh_process(_time_method, name, path, protocol, options, seed)


def _time_method(name: str, path: Path, protocol: str, options: dict[str, Any] | None, seed: int) -> Run:
    method = registry.create(name, options, seed)
    # The originals' times leave out imports, so ours leave out imports and loading compiled code.
    for module in method.facts.imports:
        import_module(module)
    small = simulate(cells=100)
    fit_predict(registry.create("speck"), small, small)
    fit_predict(registry.create("seurat"), small, small)

    reference, query = split(path)
    start = time.perf_counter()
    predicted = fit_predict(method, reference, query, protocol)
    return Run(predicted, time.perf_counter() - start, peak_mb(), method.notes())


@cache
def time_seurat(path: Path) -> Run:
    """Seurat 5 itself. Needs `Rscript` on PATH, or in RSCRIPT, with the packages of envs/seurat.yml."""
    reference, query = split(path)
    facts = registry.method_class("seurat").facts
    training = make_reference(facts, reference)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fit_method(Exporter.of(facts, folder), training, query)
        (folder / "settings.json").write_text(json.dumps({"seed": 123}))
        runner = [ROOT / "bin/adtbench-hold", str(os.cpu_count()), "1000000", "1000000"]
        subprocess.run(
            [*runner, os.environ.get("RSCRIPT", "Rscript"), ROOT / "externals/seurat.R"], cwd=folder
        )
        status = json.loads((folder / "result/status.json").read_text())
        if status["outcome"] != "done":
            raise RuntimeError((folder / "result/method.log").read_text())
        predicted = read_output(folder / OUTPUT, query.cells.index, training.proteins)
        timings = json.loads((folder / "timings.json").read_text())
    return Run(predicted, timings["fit_s"] + timings["predict_s"], status["peak_mb"], {})


def on_this_machine(recorded_seconds: float, realdata: Path) -> float:
    """Scale an original's recorded time by Seurat's time on Liu in this run."""
    return recorded_seconds * time_seurat(real_file(realdata, "Liu")).seconds / RECORDED_SEURAT_SECONDS
