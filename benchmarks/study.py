"""Every scenario on three real datasets, through the pipeline. A second call resumes the first."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from adtbench.benchmark.analyses import RELATIONS
from adtbench.report.results import Results
from benchmarks.data import CACHE, real_file
from benchmarks.timing import time_pipeline

HERE = Path(__file__).resolve().parent
METHODS = ["seurat", "sclinear", "speck", "adtnet", "mrna", "mean", "knn"]
SHOWN = ["adtnet", "seurat", "sclinear", "knn", "speck", "mrna"]
# Each dataset's tissue, and the column with its own training and test cells.
DATASETS = {"Liu": ("blood", "split"), "pbmc10k": ("blood", "split"), "lymphoma": ("lymphoma", "")}


def run_pipeline(realdata: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    rows = [(name.lower(), real_file(realdata, name), *about) for name, about in DATASETS.items()]
    sheet = pd.DataFrame(rows, columns=["name", "path", "tissue", "split_column"])
    sheet.to_csv(folder / "datasets.csv", index=False)
    time_pipeline(
        folder,
        *("-profile", "local", "-resume", "--method_cpus", "1", "--method_memory", "3.GB"),
        *("--input", "datasets.csv", "--cell_groups", HERE / "study_groups.csv"),
        *("--scenarios", "all", "--methods", ",".join(METHODS)),
    )
    return folder / "results"


def findings(results: Results) -> Iterator[tuple[str, pd.Series]]:
    """Each line of the table: what was tested, and a figure for each method."""

    def mean(column: str, table: str = "summary", **wanted: object) -> pd.Series:
        return results.rows(table, **wanted).groupby("method")[column].mean()

    for name in DATASETS:
        yield f"**Standard split**, {name}", mean("score", dataset=name.lower(), scenario="standard")
    for name in DATASETS:
        paired = results.proteins(name.lower()).query("ranked").dropna(subset="mrna")
        scores = results.protein_scores(name.lower())["pearson"].unstack("method").loc[paired.index]
        yield f"**Proteins whose gene is in the data**, {name} ({len(paired)})", scores.fillna(0).mean()

    for name in ("Liu", "pbmc10k"):
        groups = list(results.rows("summary", dataset=name.lower(), scenario="within_type")["setting"])
        types = results.rows(
            "cell_types", dataset=name.lower(), scenario="standard", level="cell_group", cell_type=groups
        )
        by_type = types.fillna({"pearson": 0}).groupby(["method", "cell_type"])["pearson"].mean()
        yield f"**One cell type**, {name}, trained on all types", by_type.groupby("method").mean()
        for scenario, training in ("within_type", "that type"), ("held_out_type", "the other types"):
            yield (
                f"trained on {training}",
                mean("score", dataset=name.lower(), scenario=scenario, setting=groups),
            )

    targets = results.table("transfer")["proteins"].min()
    labels = [f"**Median of {targets} shared targets**, same dataset", *RELATIONS[1:3]]
    for label, relation in zip(labels, RELATIONS, strict=False):
        yield label, mean("median_pearson", "transfer", relation=relation)

    yield "**Liu**, held-out donors", mean("score", dataset="liu", scenario="held_out_donor")
    yield "held-out condition", mean("score", dataset="liu", scenario="held_out_condition")
    yield "held-out batch", mean("score", dataset="liu", scenario="held_out_batch")
    yield "1/16 of the reference", mean("score", dataset="liu", scenario="size", setting="0.0625")
    yield "10% of the query's RNA counts", mean("score", dataset="liu", scenario="depth", setting="0.1")
    yield "within-type Pearson", mean("within_type", "leaderboard", dataset="liu", scenario="standard")
    controls = list(results.proteins("liu").query("control").index)
    for scenario, label in (
        ("standard", "best isotype control"),
        ("held_out_batch", "the same, held-out batch"),
    ):
        rows = results.rows("scores", dataset="liu", scenario=scenario, protein=controls)
        yield label, rows.groupby("method")["pearson"].max()
    disease = results.rows("conditions", dataset="liu", scenario="standard").set_index("method")
    yield "**Disease against health**, Liu, share of the difference kept", disease["slope"]
    yield "share of predicted hits unconfirmed", disease["unconfirmed"] / disease["significant_predicted"]


def measure(realdata: Path) -> pd.DataFrame:
    labels, figures = zip(*findings(Results(run_pipeline(realdata, CACHE / "study"))), strict=True)
    table = pd.DataFrame(list(figures), labels)[SHOWN].rename(columns="`{}`".format)
    return table.reset_index(names="test")
