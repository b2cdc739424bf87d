"""Every task of a benchmark, with the reason for each one that is left out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd
import scipy.sparse as sp

from adtbench.benchmark.prepared import Annotation
from adtbench.benchmark.scenarios import Study, divide, list_splits, with_groups
from adtbench.benchmark.splits import Split
from adtbench.data.antibodies import find_antibody
from adtbench.data.dataset import Dataset
from adtbench.data.genes import rename_genes_like
from adtbench.errors import AdtbenchError, NotApplicable
from adtbench.methods.contract import Facts, Method
from adtbench.methods.fitting import MIN_REFERENCE_CELLS, obstacle

MIN_QUERY_CELLS = 20
# A rough peak: the libraries, the method's copies of the sparse counts, and two of the protein.
LIBRARIES_MB = {"core": 400, "torch": 800, "scvi": 1200}
BYTES_PER_COUNT = BYTES_PER_PROTEIN_VALUE = 8


@dataclass(frozen=True, eq=False)
class Outline:
    """What planning needs of a dataset. `counts` is the number of its non-zero RNA counts."""

    annotation: Annotation
    genes: pd.DataFrame
    counts: int


@dataclass
class Plan:
    """One row for each split, and one for each method on each split that is not skipped."""

    splits: list[dict[str, Any]] = field(default_factory=list)
    tasks: list[dict[str, Any]] = field(default_factory=list)


def make_plan(
    study: Study,
    datasets: Mapping[str, Outline],
    groups: Mapping[str, str],
    methods: Sequence[Method[Any]],
    unavailable: Mapping[str, str],
) -> Plan:
    """`unavailable` gives the reason for each method that is not installed."""
    plan = Plan()
    annotations = {name: with_groups(outline.annotation, groups) for name, outline in datasets.items()}
    for split in list_splits(study, annotations, groups):
        row: dict[str, Any] = {"id": split.id, "split": asdict(split), "skipped": None}
        plan.splits.append(row)
        sides = split.reference_dataset, split.dataset
        source, target = (datasets[name] for name in sides)
        try:
            reference, query = divide(split, annotations[sides[0]], annotations[sides[1]], study.max_cells)
            row |= {
                "reference_cells": len(reference.cells),
                "query_cells": len(query.cells),
                "proteins": query.protein.shape[1],
            }
            _check_sizes(reference, query)
            if source is not target:
                rename_genes_like(_no_cells(target.genes), source.genes)
        except AdtbenchError as reason:
            row["skipped"] = str(reason)
            continue
        counts = _counts(source, reference) + _counts(target, query)
        protein_values = reference.protein.size + query.protein.size
        for method in methods:
            name = method.facts.name
            skipped = _obstacle(method, split, reference, query) or unavailable.get(name)
            expected_mb = _expected_mb(method.facts, counts, protein_values)
            plan.tasks.append(
                {"split": split.id, "method": name, "skipped": skipped, "expected_mb": expected_mb}
            )
    return plan


def gated_splits(plan: Plan, datasets: Mapping[str, Outline], marker: str) -> list[str]:
    """The ids of the splits on which classifiers compete: each dataset's standard one, and the pairs."""
    refusals = {}
    for name, outline in datasets.items():
        try:
            find_antibody(marker, outline.annotation.protein.columns)
        except AdtbenchError as error:
            refusals[name] = error
    if len(refusals) == len(datasets):
        raise next(iter(refusals.values()))
    splits = [Split(**row["split"]) for row in plan.splits if not row["skipped"]]
    return [
        split.id
        for split in splits
        if split.repeat == 1
        and (split.scenario == "standard" or split.dataset != split.reference_dataset)
        and not {split.dataset, split.reference_dataset} & refusals.keys()
    ]


def describe_plan(plan: Plan, memory_mb: int) -> list[str]:
    """What the user should know before the tasks start."""
    tasks = pd.DataFrame(plan.tasks, columns=["split", "method", "skipped", "expected_mb"])
    running = tasks[tasks["skipped"].isna()]
    lines = [
        f"Method tasks: {len(running)} (splits: {running['split'].nunique()}, "
        f"methods: {running['method'].nunique()})"
    ]
    lines += [f"Skipping {row['id']}: {row['skipped']}" for row in plan.splits if row["skipped"]]
    for (method, reason), rows in tasks.groupby(["method", "skipped"]):
        lines.append(f"Skipping {method} on {len(rows)} of {tasks['split'].nunique()} splits: {reason}")
    for split, rows in running[running["expected_mb"] > memory_mb].groupby("split"):
        lines.append(
            f"Unlikely to fit in --method_memory of {memory_mb:,} MB: {', '.join(rows['method'])} "
            f"on {split}, which may need {rows['expected_mb'].max():,} MB"
        )
    return lines


def _check_sizes(reference: Annotation, query: Annotation) -> None:
    for name, side, least in ("reference", reference, MIN_REFERENCE_CELLS), ("query", query, MIN_QUERY_CELLS):
        if len(side.cells) < least:
            raise NotApplicable(f"the {name} would have {len(side.cells)} cells, and {least} are needed")
    if not (reference.protein.notna().any() & query.protein.notna().any()).any():
        raise NotApplicable("no antibody was measured in both the reference and the query")


def _obstacle(method: Method[Any], split: Split, reference: Annotation, query: Annotation) -> str | None:
    reason = obstacle(method, reference.cells, len(query.cells), reference.protein_is_counts)
    if not reason and method.facts.pretrained and split.scenario in ("size", "within_type", "held_out_type"):
        return "it is pretrained, so its training cells cannot be held back"
    return reason


def _counts(dataset: Outline, part: Annotation) -> float:
    return dataset.counts * len(part.cells) / len(dataset.annotation.cells)


def _expected_mb(facts: Facts, counts: float, protein_values: int) -> int:
    data = facts.count_copies * BYTES_PER_COUNT * counts + BYTES_PER_PROTEIN_VALUE * protein_values
    return round(LIBRARIES_MB.get(facts.environment, 0) + data / 2**20)


def _no_cells(genes: pd.DataFrame) -> Dataset:
    return Dataset(sp.csr_matrix((0, len(genes)), dtype="float32"), pd.DataFrame(), genes)
