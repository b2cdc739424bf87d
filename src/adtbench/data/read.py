"""The one path by which users' data becomes a `Dataset`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adtbench.data.convert import to_anndata, to_mudata
from adtbench.data.dataset import Dataset
from adtbench.data.formats import locate, open_source
from adtbench.data.options import ReadOptions
from adtbench.data.reading.assemble import BLOCK_CELLS, Assembly, typed_alike
from adtbench.data.sparse import blocks
from adtbench.progress import console

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData


def read(
    source: Any,
    *,
    protein: Path | str | None = None,
    labels: Path | str | None = None,
    antibodies: Path | str | None = None,
    cell_type: str | None = None,
    donor: str | None = None,
    batch: str | None = None,
    condition: str | None = None,
) -> "MuData | AnnData":
    """Read single-cell data in any supported format, as raw counts under unique names.

    Parameters
    ----------
    source
        A file or folder, the name of a public dataset, an AnnData or a MuData. It is never modified.
    protein
        The antibody counts, if they are in a file of their own.
    labels
        A table of barcodes and their labels.
    antibodies
        A table of antibodies and their genes, or a 10x feature reference.
    cell_type, donor, batch, condition
        The columns that hold these labels, if their names are unusual.

    Returns
    -------
    A MuData with the modalities `rna` and `prot`, or an AnnData if there is no protein. The labels are in
    `obs` under the names above, and `obs["all_zero"]` flags cells without RNA. What was left out is printed.
    """
    data = read_dataset(source, ReadOptions(protein, labels, antibodies, cell_type, donor, batch, condition))
    for note in data.notes:
        console.print(note, markup=False, highlight=False, soft_wrap=True)
    # The result may be normalised in place, so it must not share its matrix with the user's own object.
    rna = data.rna if isinstance(source, str | Path) else data.rna.copy()
    data = replace(data, rna=rna, cells=data.cells.assign(all_zero=data.all_zero()))
    return to_anndata(data) if data.protein is None else to_mudata(data)


def read_dataset(source: Any, options: ReadOptions | None = None) -> Dataset:
    """Read a path, a public dataset's name, an AnnData or a MuData. A `Dataset` passes through.

    Where there is protein, cells that lack either modality are left out.
    """
    if isinstance(source, Dataset):
        return source
    with _assembly(source, options, is_query=False) as assembly:
        return assembly.whole()


def read_query(source: Any, options: ReadOptions | None = None) -> Dataset:
    """Like `read_dataset`, but read only the RNA and labels, and keep every cell, in order."""
    if isinstance(source, Dataset):
        return source
    with _assembly(source, options, is_query=True) as assembly:
        return assembly.whole()


def read_blocks(source: Any, options: ReadOptions | None = None) -> Iterator[Dataset]:
    """The RNA and labels of every cell, in order. HDF5 files are streamed, and others are loaded first.

    Each block's cell types are categories, which list those of the other blocks too.
    """
    if isinstance(source, Dataset):
        data = replace(source, cells=typed_alike(source.cells), protein=None)
        yield from (data.select(part) for part in blocks(len(source), BLOCK_CELLS))
        return
    with _assembly(source, options, is_query=True) as assembly:
        yield from assembly.in_blocks()


@contextmanager
def _assembly(source: Any, options: ReadOptions | None, is_query: bool) -> Iterator[Assembly]:
    options = options or ReadOptions()
    for file in options.files():
        locate(file)  # A mistyped path should not wait for a large file to load.
    with open_source(source) as contents:
        yield Assembly(contents, options, is_query)
