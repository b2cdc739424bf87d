"""A fitted imputation model: what `adtbench.fit` returns and `adtbench.load` opens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from adtbench import __version__, store
from adtbench.data.dataset import LABELS, UNLABELLED, Dataset
from adtbench.data.genes import rename_genes_like
from adtbench.data.options import ReadOptions
from adtbench.data.read import read_query
from adtbench.data.tables import listed
from adtbench.errors import AdtbenchError
from adtbench.files import check_output
from adtbench.imputation import results
from adtbench.imputation.batches import describe_batches, is_doubtful
from adtbench.imputation.intervals import bounds
from adtbench.imputation.novelty import NOVEL_ABOVE, gene_record, gene_table
from adtbench.imputation.trust import Trust
from adtbench.methods import registry
from adtbench.methods.fitting import Fitted
from adtbench.progress import tell

KIND = "imputation"
MIN_GENE_COVERAGE = 0.4


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A method fitted to a reference.

    Attributes
    ----------
    about
        The method, its options and seed, the protein transform, the species and the software versions.
    trust
        Held-out scores of each protein, and the genes that drive it. None if it was fitted without.
    samples
        The reference's pairs of batch and donor. A query cell shares a batch's staining only if it is of one
        of them or, where this is None, if it bears the batch's name.
    match_batches
        False if no query cell shares the staining of a batch of the reference.
    inputs
        The files that it was fitted on, which `save` never replaces.
    """

    fitted: Fitted
    about: dict[str, Any]
    trust: Trust | None
    samples: list[str] | None
    match_batches: bool = True
    inputs: tuple[Path, ...] = ()

    @property
    def genes(self) -> pd.Index:
        """The genes that the model reads."""
        return self.fitted.genes.index

    @property
    def proteins(self) -> pd.Index:
        """The antibodies that it predicts, under the reference's names."""
        return self.fitted.proteins

    def __repr__(self) -> str:
        about = self.about
        text = (
            f"{about['method']} model: {len(self.proteins)} proteins ({about['transform']} scale) from "
            f"{len(self.genes):,} genes ({about['species']}), fitted on {about['reference_cells']:,} cells."
        )
        return text if self.trust is None else f"{text}\n{results.describe_trust(self.trust.proteins)}"

    def for_new_batches(self) -> Self:
        """The same model, for a query that shares no batch with the reference, whatever their names."""
        return replace(self, match_batches=False)

    def for_same_batches(self) -> Self:
        """The same model, for a query whose batches are the reference's of the same names."""
        return replace(self, match_batches=True, samples=None)

    def for_batches(self, new: bool | None) -> Self:
        """One of the two above or, with None, the model as it is."""
        return self if new is None else self.for_new_batches() if new else self.for_same_batches()

    def predict(
        self, query: Any, *, key_added: str | None = results.KEY, reading: ReadOptions | None = None
    ) -> AnnData:
        """Predict protein for RNA-only cells. No cell's result depends on the other cells.

        Parameters
        ----------
        query
            An AnnData, a MuData or a path. Only its RNA counts are read.
        key_added
            The result is also added to the query's `obsm`, `obs` and `uns`, under this name. Measured data
            is never replaced. With None, the query is left as it is.
        reading
            The query's label columns, if their names are unusual.

        Returns
        -------
        Cells x proteins, with the 90% interval in the layers `lower` and `upper`, each cell's `novelty` and
        `gene_coverage` in `obs`, each protein's scores in `var`, and the rest in `uns`.
        """
        results.check_key(query, key_added)
        return self.predict_beside(query, read_query(query, reading), key_added)

    def predict_beside(self, container: Any, query: Dataset, key: str | None) -> AnnData:
        """`predict`, for the `query` that was read from the user's `container`."""
        ((_, result),) = self.predict_blocks([query])
        self.annotate(result)
        results.attach(result, container, key)
        return result

    def predict_blocks(self, blocks: Iterable[Dataset]) -> Iterator[tuple[Dataset, AnnData]]:
        """Each block of one query, and its result before `annotate`."""
        lowest_coverage = 1.0
        for number, block in enumerate(blocks):
            if number == 0:
                tell(f"Query: {note}" for note in block.notes)
                genes = rename_genes_like(block, self.fitted.genes).genes
                is_read = genes.index.isin(self.genes)
                novelty = self.trust.novelty.scorer(block) if self.trust else None
            panels, panel_of_cell = block.panels()
            coverage = panels[:, is_read].sum(axis=1)[panel_of_cell] / len(self.genes)
            if coverage.min() < lowest_coverage:
                lowest_coverage = coverage.min()
                self._report_coverage(lowest_coverage, of_all_cells=block.gene_panels is None)

            shown = replace(self._with_trusted_batches(block), genes=genes)
            predicted = self.fitted.predict_matched(shown).to_numpy()
            cells = block.cells[[label for label in LABELS if label in block.cells]].astype("category")
            cells["gene_coverage"] = coverage.astype(np.float32)
            if novelty:
                cells["novelty"] = novelty(block)
                cells["novel"] = cells["novelty"] > NOVEL_ABOVE
            result = AnnData(predicted, cells, pd.DataFrame(index=self.proteins))
            if self.trust and self.trust.intervals:
                is_new = ~pd.Index(shown.label("batch")).isin(self.fitted.method.known_batches())
                limits = bounds(self.trust.intervals, predicted, coverage, is_new)
                result.layers["lower"], result.layers["upper"] = limits
            yield block, result

    def annotate(self, result: AnnData) -> None:
        """Add what holds for a whole query: the model's description and scores, and the samples' summary."""
        tables = self.trust.tables() if self.trust else {}
        if "proteins" in tables:
            result.var = tables.pop("proteins").set_index("protein").rename_axis(None)
        result.uns[results.RECORD] = self.about | {
            # R, and older releases of anndata, cannot read a stored None.
            "options": {name: value for name, value in self.about["options"].items() if value is not None},
            "genes": len(self.genes),
            "predicted_by": f"adtbench {__version__}",
            "format_version": results.FORMAT_VERSION,
        }
        result.uns[results.RECORD] |= self._shared_batches(result.obs)
        tell(describe_batches(result.uns[results.RECORD]))
        result.uns.update(tables, samples=results.by_sample(result.obs))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `adtbench.load` opens in this and every later release."""
        check_can_be_saved(self.about["method"])
        check_output(Path(path), self.inputs)
        scores, tensors = self.trust.saved() if self.trust else (None, {})
        description = {
            "about": self.about,
            "genes": gene_record(self.fitted.genes),
            "proteins": self.proteins.tolist(),
            "trust": scores,
            "samples": self.samples,
        }
        store.save(Path(path), KIND, description, tensors | store.nest("method", self.fitted.method.state()))

    @classmethod
    def from_saved(cls, description: dict[str, Any], tensors: store.Tensors) -> Self:
        about, scores = description["about"], description["trust"]
        method = registry.create(about["method"], about["options"], about["seed"])
        method.restore(store.unnest("method", tensors))
        genes, proteins = gene_table(description["genes"]), pd.Index(description["proteins"])
        fitted = Fitted(method, genes, proteins, about["transform"])
        # Format 1 has no samples, so its models go by a batch's name alone.
        return cls(
            fitted, about, Trust.from_saved(scores, tensors) if scores else None, description.get("samples")
        )

    def _with_trusted_batches(self, query: Dataset) -> Dataset:
        if not self.match_batches:
            return query.in_new_batch()
        doubtful = is_doubtful(query.cells, self.fitted.method.known_batches(), self.samples)
        names = np.where(doubtful, UNLABELLED, query.label("batch"))
        return replace(query, cells=query.cells.assign(batch=names))

    def _shared_batches(self, cells: pd.DataFrame) -> dict[str, str]:
        """The batch names of a query that were matched with the reference's, and those that were ignored."""
        if not self.match_batches or "batch" not in cells:
            return {}
        known = self.fitted.method.known_batches()
        doubtful = is_doubtful(cells, known, self.samples)
        rows_of = {"matched_batches": ~doubtful, "doubtful_batches": doubtful}
        names = {key: known[known.isin(cells["batch"][rows].unique())] for key, rows in rows_of.items()}
        return {key: listed(found) for key, found in names.items() if len(found)}

    def _report_coverage(self, share: float, of_all_cells: bool) -> None:
        who, total = "The query has" if of_all_cells else "Some cells of the query have", len(self.genes)
        text = f"{who} {round(share * total):,} of the model's {total:,} genes ({share:.0%})"
        if share < MIN_GENE_COVERAGE:
            raise AdtbenchError(
                f"{text}, and {MIN_GENE_COVERAGE:.0%} are needed. Give all of the genes, or run "
                "`adtbench impute` on these cells alone, which fits to the genes that they have."
            )
        tell([f"{text}."])


def check_can_be_saved(name: str) -> None:
    method = registry.method_class(name)
    if method.facts.transductive or not method.can_be_saved():
        reason = "it needs the query's RNA to fit" if method.facts.transductive else "it keeps no weights"
        raise AdtbenchError(f"{name} cannot be saved as a model, because {reason}. Use `adtbench impute`.")
