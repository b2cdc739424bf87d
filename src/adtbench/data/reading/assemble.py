"""The steps from the contents of a source to a `Dataset`, with the notes that they leave."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from adtbench.data.dataset import Dataset
from adtbench.data.formats import locate, naming, open_path
from adtbench.data.formats.contents import Contents
from adtbench.data.formats.matrices import InMemory, stack
from adtbench.data.options import ReadOptions
from adtbench.data.reading.antibody_table import genes_from_ids, read_antibody_table
from adtbench.data.reading.barcodes import make_unique
from adtbench.data.reading.counts import choose_layer
from adtbench.data.reading.features import gene_table
from adtbench.data.reading.labels import gather_cells, groupings
from adtbench.data.reading.panels import find_gene_panels, mask_unmeasured_antibodies
from adtbench.data.reading.protein import Protein, choose_protein
from adtbench.data.reading.rna import Rna, check_fits, empty_droplets
from adtbench.data.sparse import blocks
from adtbench.errors import AdtbenchError
from adtbench.progress import track

BLOCK_CELLS = 8192
BLOCK_VALUES = 2**24
LARGEST_USUAL_PANEL = 400


def typed_alike(cells: pd.DataFrame) -> pd.DataFrame:
    """With the cell types as categories, so that any part of the table lists them all."""
    if "cell_type" not in cells:
        return cells
    return cells.assign(cell_type=cells["cell_type"].astype(str).astype("category"))


class Assembly:
    """One reading of one source. Of a query, every cell's RNA is read, and no protein."""

    def __init__(self, contents: Contents, options: ReadOptions, is_query: bool) -> None:
        if not contents.rna:
            raise AdtbenchError("It holds no RNA. Give the RNA first, and antibodies with --protein.")
        self.contents, self.options, self.is_query = contents, options, is_query
        self.layer, self.scale = choose_layer(contents.rna)
        self.genes, notes = gene_table(self.layer.features)
        self.notes = [*contents.record.get("notes", []), *contents.notes, *notes]
        self.origin: dict[str, str] = {}

    def whole(self) -> Dataset:
        check_fits(self.layer.matrix)
        with ExitStack() as second_file:
            with self._protein_faults():
                protein = None if self.is_query else self._find_protein(second_file)
            rna, cells = self._prepare(protein)
            if protein is not None and protein.layer.matrix is self.layer.matrix:
                # Antibodies that lie among the genes are set aside on the same pass over the file.
                layer, aside = protein.layer, list[sp.csr_matrix]()
                counts = rna.load(also=lambda block: aside.append(layer.narrow(block)))
                protein = replace(protein, layer=replace(layer, matrix=InMemory(stack(aside)), columns=None))
            else:
                counts = rna.load()
            data = self._dataset(rna, counts, cells, slice(0, len(cells)))
            if protein is not None:
                with self._protein_faults():
                    data = self._with_protein(data, protein, rna.rows)
        self._count("Cells without any RNA count, which keep their rows", data.all_zero())
        return self._recorded(data)

    def in_blocks(self) -> Iterator[Dataset]:
        rna, cells = self._prepare(None)
        cells = typed_alike(cells)
        size = min(self.layer.matrix.parts(BLOCK_VALUES)[0].stop, BLOCK_CELLS)
        parts = list(blocks(len(cells), size))
        for place, counts in track(rna.blocks(parts), "Cells", len(parts)):
            yield self._recorded(self._dataset(rna, counts, cells, place))

    def _protein_faults(self) -> AbstractContextManager[None]:
        """Name the protein's own file, if it has one, in whatever goes wrong."""
        return nullcontext() if self.options.protein is None else naming(Path(self.options.protein))

    def _find_protein(self, second_file: ExitStack) -> Protein | None:
        if self.options.protein is None:
            layers = self.contents.find_protein()
        else:
            second = second_file.enter_context(open_path(locate(self.options.protein)))
            layers = second.as_protein()
            self.contents.metadata += second.metadata
            width = len(layers[0].features) if layers else len(self.genes)
            if width == len(self.genes) or width > max(len(self.genes), LARGEST_USUAL_PANEL):
                raise AdtbenchError("It seems to hold genes, not antibodies. Are the two files swapped?")
        return choose_protein(layers, self.layer.barcodes) if layers else None

    def _prepare(self, protein: Protein | None) -> tuple[Rna, pd.DataFrame]:
        """Everything about the RNA that is settled before its values are read."""
        barcodes = self.layer.barcodes
        cells, origin, notes, in_table = gather_cells(barcodes, self.contents.metadata, self.options)
        self.contents.metadata.clear()
        self.notes += notes
        self._count("Repeated barcodes, numbered -1, -2 and so on", barcodes.duplicated())
        rows = self._kept_rows(None if protein is None else protein.positions >= 0, in_table)
        cells = cells.set_axis(make_unique(barcodes)).iloc[rows]
        panels = find_gene_panels(self.layer, rows, cells, self.contents.record.get("gene_panels"))
        rna = Rna(self.layer, self.scale, rows, cells.index, self.genes.index, panels)
        self.origin["rna"], notes = rna.describe()
        self.origin |= origin
        self.notes += notes
        return rna, cells.drop(columns="gene_panel", errors="ignore")

    def _kept_rows(self, in_protein: np.ndarray | None, in_table: np.ndarray | None) -> np.ndarray:
        kept = np.ones(len(self.layer.barcodes), bool)
        if in_protein is not None:
            kept &= in_protein
        empty = empty_droplets(self.layer, self.scale)
        if empty is None:
            self._count("Cells left out for having RNA but no protein", ~kept)
            return np.flatnonzero(kept)
        # The protein or the user's labels may say which droplets are cells.
        if in_table is not None and not self.is_query:
            kept &= in_table
        if not kept.any() or empty[kept].mean() > 0.5:
            raise AdtbenchError(
                f"This is an unfiltered matrix: {np.count_nonzero(empty):,} of its {len(empty):,} barcodes "
                "are empty droplets. Give the filtered matrix, such as filtered_feature_bc_matrix."
            )
        self._count("Droplets of the unfiltered RNA left out, since the other files lack them", ~kept)
        return np.flatnonzero(kept)

    def _dataset(self, rna: Rna, counts: sp.csr_matrix, cells: pd.DataFrame, place: slice) -> Dataset:
        cells, masks = cells.iloc[place].copy(), rna.panels.matrix()
        if masks is not None:
            cells["gene_panel"] = rna.panels.of_cell[place]
            self.notes.append(rna.panels.note(self.genes.index))
        return Dataset(counts, cells, self.genes, gene_panels=masks)

    def _with_protein(self, data: Dataset, protein: Protein, rows: np.ndarray) -> Dataset:
        genes, not_antibodies = self._antibody_genes(protein)
        table, notes = protein.load(rows, data.cells.index, not_antibodies)
        self.notes += notes
        if table.empty:
            return data
        paired = np.isin(np.arange(len(protein.layer.barcodes)), protein.positions)
        self._count("Barcodes left out for having protein but no RNA", ~paired)
        table, notes = mask_unmeasured_antibodies(table, groupings(data.cells))
        self.notes += notes
        self._count("Cells without any protein count, which keep their rows", ~table.to_numpy().any(axis=1))
        if not protein.is_counts:
            self.notes.append("The protein is already normalised, so it is used as given.")
        file = "" if self.options.protein is None else f" of {Path(self.options.protein).name}"
        kind = "counts" if protein.is_counts else "normalised values"
        self.origin["protein"] = f"{kind} in {protein.layer.where}{file}"
        genes = {name: symbols for name, symbols in genes.items() if name in table}
        data = replace(data, protein=table, protein_is_counts=protein.is_counts, antibody_genes=genes)
        unstained = np.isnan(table.to_numpy()).all(axis=1)
        self._count("Cells left out for having no antibody measured", unstained)
        return data.select(~unstained)

    def _antibody_genes(self, protein: Protein) -> tuple[dict[str, list[str]], list[str]]:
        """The genes that the files give for antibodies, and the features that are none."""
        genes = genes_from_ids(protein.names, protein.ids, self.genes)
        genes |= self.contents.record.get("antibody_genes", {})
        if self.options.antibodies is None:
            return genes, []
        with naming(path := locate(self.options.antibodies)):
            chosen, others, notes = read_antibody_table(path, protein.names, self.genes)
        self.notes += notes
        return genes | chosen, others

    def _count(self, what: str, mask: np.ndarray) -> None:
        if mask.any():
            self.notes.append(f"{what}: {np.count_nonzero(mask):,}.")

    def _recorded(self, data: Dataset) -> Dataset:
        # Data that `read` returned keep the story of their first reading, unless the options change it.
        earlier = self.contents.record.get("origin", {}) if self.options == ReadOptions() else {}
        origin = {part: earlier.get(part, where) for part, where in self.origin.items()}
        return replace(data, origin=origin, notes=tuple(dict.fromkeys(self.notes)))
