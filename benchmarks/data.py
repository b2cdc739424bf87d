"""The datasets that benchmarks run on."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from adtbench.data.dataset import Dataset
from adtbench.data.read import read_dataset
from adtbench.data.transforms import protein_of
from adtbench.files import atomic_write

SETS = {
    "pbmc10k": "tenx_pbmc10k",
    "Liu": "liu2021_covid_pbmc",
    "Wang": "wang2020_pbmc",
    "lymphoma": "tenx_malt1k",
}
SCALE_CELLS = 16_000, 161_764
CACHE = Path(
    os.environ.get("ADTBENCH_BENCHMARK_CACHE", Path(__file__).resolve().parent.parent / ".tools/data")
)


def real_file(realdata: Path, name: str) -> Path:
    return realdata / "data" / f"{SETS[name]}.h5mu"


def scale_file(realdata: Path, cells: int) -> Path:
    """A whole-transcriptome file for timing, made on first use."""
    path = CACHE / f"{cells}.h5mu"
    if not path.exists():
        with atomic_write(path) as scratch:
            script = realdata / "tools" / "make_scale_data.py"
            subprocess.run([sys.executable, script, str(cells), scratch], check=True)
    return path


def widest_marker(path: Path) -> str:
    """The antibody whose log level varies most, and so is likely to have two populations."""
    return str(np.log1p(protein_of(read_dataset(path))).var().idxmax())


def split(path: Path, column: str = "split") -> tuple[Dataset, Dataset]:
    """Training and test cells: by the file's own column, or else with every fifth cell as a test cell."""
    data = read_dataset(path)
    is_test = data.label(column) == "test" if column in data.cells else np.arange(len(data)) % 5 == 0
    return data.select(~is_test), data.select(is_test)
