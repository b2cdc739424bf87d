"""CHECK: turn the parameters into datasets and methods, or into one plain message, before any real work."""

import platform
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import adtbench
from adtbench.benchmark.external import Declaration, merge_options, read_declaration
from adtbench.benchmark.scenarios import SCENARIOS, Study
from adtbench.benchmark.splits import safe_name
from adtbench.benchmark.usability import read_ratings
from adtbench.data.dataset import LABELS
from adtbench.data.options import ReadOptions
from adtbench.data.public import PUBLIC
from adtbench.data.sample_sheet import (
    FILES,
    Sample,
    dataset_name,
    is_sample_sheet,
    read_sample_sheet,
)
from adtbench.data.tables import read_table
from adtbench.data.transforms import TRANSFORMS
from adtbench.errors import AdtbenchError
from adtbench.gating.choices import CONTESTANTS
from adtbench.methods import registry
from adtbench.tasks import write_json
from adtbench.tasks.datasets import SIMULATED
from adtbench.tasks.sources import needed_files

LIBRARIES = (
    "anndata",
    "h5py",
    "numba",
    "numpy",
    "pandas",
    "scanpy",
    "scikit-learn",
    "scipy",
    "scvi-tools",
    "torch",
)
STEPS = ("prepare", "split", "export", "adopt", "score")
STEPS_WITH_METHODS = ("gate", "gate_score", "fit", "predict")


def run(params: dict[str, Any], staged: dict[str, str], shared_environment: bool) -> None:
    """`staged` maps each small file that the parameters name to its copy here."""
    try:
        write_json("checked.json", check(params, staged, shared_environment))
    except AdtbenchError as error:
        message = str(error)
        for original, copy in staged.items():
            message = message.replace(copy, original)
        write_json("checked.json", {"error": message})


def check(params: Mapping[str, Any], staged: Mapping[str, str], shared_environment: bool) -> dict[str, Any]:
    if params["transform"] is not None:
        _choose("--transform", [params["transform"]], TRANSFORMS)
        if params["protocol"] == "paper":
            raise AdtbenchError(
                "Under the paper protocol each method has its own transform: drop --transform."
            )
    if params["usability"]:
        read_ratings(Path(staged[params["usability"]]))
    groups = params["cell_groups"]
    modules = [method.__module__ for method in registry.methods().values()]
    return {
        "datasets": [_describe(sample) for sample in _samples(params, staged)],
        "queries": [_describe(sample) for sample in _queries(params["query"], staged)],
        "study": asdict(_study(params)),
        "groups": read_groups(Path(staged[groups])) if groups else {},
        "gating": _gating(params),
        "methods": _methods(params, staged, shared_environment),
        "sources": {step: needed_files(step) for step in STEPS}
        | {step: needed_files(step, *modules) for step in STEPS_WITH_METHODS},
        "versions": _versions(),
    }


def read_groups(path: Path) -> dict[str, str]:
    """The coarse group of each cell type."""
    columns = {"cell_type": ("label", "type"), "group": ("cell_group", "coarse", "coarse_group", "lineage")}
    table = read_table(path, columns, required=list(columns)).drop_duplicates(list(columns))
    for line, label in table["cell_type"][table["cell_type"].duplicated()].items():
        raise AdtbenchError(f"{path}, line {line}: {label!r} is already in another group.")
    return dict(zip(table["cell_type"], table["group"], strict=True))


def _listed_in(path: str, staged: Mapping[str, str]) -> list[Sample]:
    """The datasets of a sample sheet. Nothing, if `path` is a dataset itself."""
    if path in staged and is_sample_sheet(Path(staged[path])):
        return read_sample_sheet(Path(staged[path]), path.rpartition("/")[0])
    return []


def _samples(params: Mapping[str, Any], staged: Mapping[str, str]) -> list[Sample]:
    """The label parameters are defaults for the rows of a sample sheet."""
    path, given = params["input"], {name: params[name] for name in (*FILES, *LABELS)}
    samples = _listed_in(path, staged)
    for name in FILES:
        if samples and given[name]:
            raise AdtbenchError(
                f"--{name} describes one dataset. In a sample sheet, use the column {name!r}."
            )
    return [
        replace(
            sample,
            options=ReadOptions(**{name: getattr(sample.options, name) or given[name] for name in given}),
            split_column=sample.split_column or params["split_column"],
        )
        for sample in samples or [Sample(dataset_name(path), path)]
    ]


def _queries(paths: list[str], staged: Mapping[str, str]) -> list[Sample]:
    queries = [
        query for path in paths for query in _listed_in(path, staged) or [Sample(dataset_name(path), path)]
    ]
    names = [query.name.casefold() for query in queries]
    for query in queries:
        if names.count(query.name.casefold()) > 1:
            raise AdtbenchError(
                f"Two queries are called {query.name!r}. Name them in a sample sheet: --query SHEET."
            )
    return queries


def _describe(sample: Sample) -> dict[str, Any]:
    options = {name: value for name, value in asdict(sample.options).items() if value}
    files = {name: options.pop(name) for name in FILES if name in options}
    built_in = sample.path == SIMULATED or sample.path in PUBLIC
    return {
        "id": safe_name(sample.name),
        "name": sample.name,
        "tissue": sample.tissue,
        "files": files if built_in else {"path": sample.path} | files,
        "options": options | ({"path": sample.path} if built_in else {}),
        "download": PUBLIC[sample.path].file if sample.path in PUBLIC else None,
        "split_column": sample.split_column,
    }


def _study(params: Mapping[str, Any]) -> Study:
    scenarios = _choose("--scenarios", params["scenarios"], ("default", "all", *SCENARIOS))
    if params["gate"]:
        scenarios.append("standard")
    shares = {}
    for name in ("sizes", "depths"):
        try:
            shares[name] = list(dict.fromkeys(map(float, params[name])))
            if not shares[name] or not all(0 < share <= 1 for share in shares[name]):
                raise ValueError
        except ValueError:
            raise AdtbenchError(
                f"--{name} takes numbers above 0 and up to 1, not {','.join(params[name])}."
            ) from None
    return Study(
        SCENARIOS if "all" in scenarios else scenarios,
        shares["sizes"],
        shares["depths"],
        *(params[name] for name in ("repeats", "seed", "max_cells")),
    )


def _gating(params: Mapping[str, Any]) -> dict[str, Any] | None:
    if not params["gate"]:
        return None
    if params["query"]:
        raise AdtbenchError(
            "--gate compares classifiers on CITE-seq data. To call a query's cells, use `adtbench gate`."
        )
    names = _choose("--gate_classifiers", params["gate_classifiers"], ("all", *CONTESTANTS))
    classifiers = CONTESTANTS if "all" in names else list(dict.fromkeys(names))
    return {
        "marker": params["gate"],
        "classifiers": classifiers,
        "cells": params["gate_cells"],
        "rounds": params["gate_rounds"],
    }


def _methods(
    params: Mapping[str, Any], staged: Mapping[str, str], shared_environment: bool
) -> list[dict[str, Any]]:
    externals: dict[str, tuple[Declaration, str]] = {}
    for path in params["external_methods"]:
        declaration = read_declaration(Path(staged[path]))
        if declaration.name.lower() in map(str.lower, [*registry.methods(), *externals, "all"]):
            raise AdtbenchError(f"{path}: there is already a method called {declaration.name!r}.")
        externals[declaration.name] = declaration, path
    if externals and params["query"]:
        raise AdtbenchError("External methods run in a benchmark only: drop --query or --external_methods.")

    known = [*registry.methods(), *externals]
    images = params["method_containers"]
    containers = dict(
        zip(_choose("--method_containers", images, known), map(str, images.values()), strict=True)
    )
    options = {}
    for name, given in params["method_options"].items():
        if not isinstance(given, dict):
            raise AdtbenchError(f"Set an option as --method_options.{name}.OPTION VALUE.")
        options[_choose("--method_options", [name], known)[0]] = given
    names = _choose(
        "--methods", params["methods"] or ["adtnet" if params["query"] else "all"], ["all", *known]
    )
    chosen = known if "all" in names else [*names, *externals]
    # A slip in the options of a method that sits this run out is still a slip.
    described = {
        name: _external(*externals[name], options.get(name, {}))
        if name in externals
        else _built_in(name, options.get(name, {}), shared_environment)
        for name in {*chosen, *options}
    }
    for name in chosen if params["query"] else ():
        if described[name]["unavailable"]:
            raise AdtbenchError(f"{name} cannot run: {described[name]['unavailable']}")
    return [described[name] | {"container": containers.get(name)} for name in dict.fromkeys(chosen)]


def _built_in(name: str, given: Mapping[str, Any], shared_environment: bool) -> dict[str, Any]:
    method = registry.create(name, given)
    return {
        "name": name,
        "facts": asdict(method.facts),
        "options": asdict(method.options),
        "defaults": asdict(registry.create(name).options),
        "file_options": [name for name, value in vars(method.options).items() if isinstance(value, Path)],
        "gpu": method.facts.environment != "core",
        "trains_once": method.can_be_saved() and method.facts.handles_missing_genes,
        "unavailable": registry.missing_extra(type(method)) if shared_environment else None,
        "sources": needed_files("impute", type(method).__module__),
    }


def _external(declaration: Declaration, path: str, given: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "name": declaration.name,
        "facts": asdict(declaration.facts()),
        "options": merge_options(declaration, given),
        "defaults": declaration.options,
        "file_options": [],
        "gpu": declaration.gpu,
        "external": asdict(declaration) | {"declared_in": path},
    }


def _versions() -> dict[str, str]:
    versions = {"adtbench": adtbench.__version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def _choose(parameter: str, given: Collection[str], known: Collection[str]) -> list[str]:
    spelling = {name.lower(): name for name in known}
    for name in given:
        if name.lower() not in spelling:
            raise AdtbenchError(f"{parameter} has no {name!r}. Choose from: {', '.join(known)}.")
    return [spelling[name.lower()] for name in given]
