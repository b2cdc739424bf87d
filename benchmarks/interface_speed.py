"""Each job through each interface, from a new process to the result, on a small and a large input."""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.data import SCALE_CELLS, real_file, scale_file, widest_marker
from benchmarks.timing import check_finished, time_command, time_pipeline

COMMAND = Path(sys.executable).with_name("adtbench")
HELP_RUNS = 5


def measure(realdata: Path) -> pd.DataFrame:
    inputs = {
        "Wang": real_file(realdata, "Wang"),
        f"{SCALE_CELLS[-1]:,} cells": scale_file(realdata, SCALE_CELLS[-1]),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _jobs(inputs["Wang"], folder / "warm")  # Fills numba's cache, as a first use does.
        rows = [
            {"job": job, "input": label}
            | {interface: f"{seconds:.1f}" for interface, seconds in times.items()}
            for label, path in inputs.items()
            for job, times in _jobs(path, folder / path.stem).items()
        ]
        demo = time_pipeline(folder, "-profile", "test,local", "--scenarios", "standard")
        check_finished(folder / "results/resources.tsv", "outcome", ("done", "not applicable"))
        helping = min(time_command(folder, COMMAND, "--help") for _ in range(HELP_RUNS))
    rows.append({"job": "`make demo`", "input": "simulated", "pipeline": f"{demo:.1f}"})
    rows.append({"job": "`--help`", "command": f"{helping:.2f}"})
    return pd.DataFrame(rows)


def _jobs(path: Path, folder: Path) -> dict[str, dict[str, float]]:
    """The file is both reference and query."""
    folder.mkdir()
    marker, both = widest_marker(path), "--reference CELLS --query CELLS"

    def python(code: str) -> float:
        return time_command(folder, sys.executable, "-c", f"import adtbench; cells = {str(path)!r}; {code}")

    def command(arguments: str) -> float:
        return time_command(
            folder, COMMAND, *(path if word == "CELLS" else word for word in arguments.split())
        )

    return {
        "impute": {
            "Python": python("adtbench.impute(cells, cells)"),
            "command": command(f"impute {both} --output imputed.h5ad"),
            "pipeline": time_pipeline(folder, "--input", path, "--query", path),
        },
        "predict with a saved model": {
            "Python": python("adtbench.load('results/models/adtnet.adtbench').predict(cells)"),
            "command": command(
                "predict --model results/models/adtnet.adtbench --query CELLS --output again.h5ad"
            ),
        },
        "gate": {
            "Python": python(f"adtbench.gate(cells, cells, {marker!r}, cells='all')"),
            "command": command(f"gate {both} --marker {marker} --cells all --output calls.csv --save gate"),
        },
        "gate with a saved classifier": {
            "Python": python("adtbench.load('gate').predict(cells)"),
            "command": command("gate --model gate --query CELLS --output again.csv"),
        },
    }
