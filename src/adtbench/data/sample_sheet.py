"""The table that lists the datasets of a study."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from adtbench.data.dataset import LABELS
from adtbench.data.options import ReadOptions
from adtbench.data.public import PUBLIC
from adtbench.data.tables import column_key, listed, open_text, read_table
from adtbench.errors import AdtbenchError
from adtbench.files import expanded

FILES = ("protein", "labels", "antibodies")
COLUMNS = {
    "name": ("dataset", "sample", "sample_name", "id"),
    "path": ("file", "input", "rna", "data"),
    "tissue": (),
    "protein": ("protein_path", "protein_file", "adt"),
    "labels": ("labels_path", "labels_file", "metadata"),
    "antibodies": ("antibodies_path", "antibodies_file", "feature_reference"),
    **{label: (f"{label}_column", f"{label}_col", f"{label}_key") for label in (*LABELS, "split")},
}
MAX_SAMPLES = 1000


@dataclass(frozen=True)
class Sample:
    """One dataset. Its files are text, because they may be addresses such as `s3://...`."""

    name: str
    path: str
    tissue: str | None = None
    options: ReadOptions = ReadOptions()  # noqa: RUF009 (it is frozen)
    split_column: str | None = None


def read_sample_sheet(path: Path, folder: str | None = None) -> list[Sample]:
    """Read a sample sheet without touching the files that it lists.

    Relative paths start from `folder`, a path or an address, which is the sheet's own folder by default.
    """
    table = read_table(path, COLUMNS, required=["path"], verbatim=["path", *FILES])
    for column in table.columns.difference(list(COLUMNS)):
        for meant in get_close_matches(column_key(column), COLUMNS.keys() - set(table), 1, 0.8):
            raise AdtbenchError(f"{path} has a column {column!r}. Is {meant!r} meant? Rename it either way.")
    if len(table) > MAX_SAMPLES:
        raise AdtbenchError(f"{path} lists {len(table):,} datasets, and the limit is {MAX_SAMPLES:,}.")
    folder = str(path.absolute().parent) if folder is None else folder
    tissues: dict[str, str] = {}
    samples = []
    for row in table.to_dict("records"):
        # R writes NA for an empty field, and no file or column is called that.
        given = {column: value for column, value in row.items() if value not in ("", "NA")}
        files = {column: _located(given[column], folder) for column in FILES if column in given}
        labels = {column: given[column] for column in LABELS if column in given}
        tissue = given.get("tissue")
        samples.append(
            Sample(
                name=row.get("name") or dataset_name(row["path"]),
                path=row["path"] if row["path"] in PUBLIC else _located(row["path"], folder),
                tissue=tissue and tissues.setdefault(column_key(tissue), tissue),
                options=ReadOptions(**files, **labels),
                split_column=given.get("split"),
            )
        )
    # Names become folders, and some file systems ignore case.
    names = [sample.name.casefold() for sample in samples]
    for line, name in zip(table.index, names, strict=True):
        if not name.isprintable():
            raise AdtbenchError(f"{path}, line {line}: the name {name!r} holds an unprintable character.")
        if names.count(name) > 1:
            lines = [line for line, other in zip(table.index, names, strict=True) if other == name]
            raise AdtbenchError(
                f"{path}, lines {listed(lines)}: each dataset needs its own name, not {name!r}."
            )
    return samples


def is_sample_sheet(path: Path) -> bool:
    """Whether a file is a sample sheet and not a dataset, which may be a CSV file too."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return False
    with open_text(path) as file:
        lines = file.read(2**16).splitlines()[:50]
    names = {column_key(name) for name in ("path", *COLUMNS["path"])}
    rows = [re.split(r"[\t,;| ]", line) for line in lines if not line.startswith("#")]
    has_numbers = any(
        sum(bool(re.fullmatch(r"[\d.]+", field)) for field in row) > len(row) / 2 for row in rows
    )
    return not has_numbers and any(names.intersection(map(column_key, row)) for row in rows)


def dataset_name(path: str) -> str:
    """The default name of a dataset: that of its file or folder, without extensions."""
    name = path.rstrip("/").rsplit("/", 1)[-1]
    return (
        re.sub(r"(\.(h5mu|h5ad|h5|rds|mtx|csv|tsv|txt|tar|tgz|zip|gz|bz2|xz))+$", "", name, flags=re.I)
        or name
    )


def _located(file: str, folder: str) -> str:
    if "://" in file:
        return file
    path = expanded(file)
    return str(path) if path.is_absolute() else f"{folder.rstrip('/')}/{path}"
