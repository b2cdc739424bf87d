"""totalVI: a variational autoencoder of both kinds of counts, adapted to the query by scArches."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adtbench.data.dataset import Dataset
from adtbench.data.transforms import apply_transform, protein_of
from adtbench.methods.common.features import variable_genes
from adtbench.methods.contract import Facts, Method, Reference


@dataclass(frozen=True)
class TotalVIOptions:
    genes: int = 4000
    max_epochs: int | None = None
    """A cap on both phases, which otherwise run to 400 epochs (fewer above 20,000 cells) and to 200."""


class TotalVI(Method[TotalVIOptions]):
    facts = Facts(
        name="totalvi",
        summary="A variational autoencoder of RNA and protein counts, adapted to the query",
        citation="Gayoso et al. (2021)",
        code="library",
        environment="scvi",
        count_copies=2.8,
        transform="log1p",
        needs_counts=True,
        transductive=True,
        imports=("adtbench.methods.networks.totalvi", "skmisc.loess"),
        extra=("totalvi", "scvi"),
    )

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.networks.totalvi import expected_counts

        assert query is not None
        genes = query.genes.index[variable_genes(reference.data.rna, self.options.genes)]
        counts, self._notes = expected_counts(
            reference.data.select(genes=genes).rna,
            protein_of(reference.data)[reference.proteins].to_numpy(),
            query.select(genes=genes).rna,
            # The truth of the common protocol holds the background, so the prediction must too.
            with_background=reference.protocol != "paper",
            max_epochs=self.options.max_epochs,
            seed=self.seed,
            device_name=self.device,
        )
        # The whole query is decoded at once: the draws, and some transforms, depend on the other cells.
        table = pd.DataFrame(counts, query.cells.index)
        self.predicted = apply_transform(table, reference.transform, query.label("donor"))

    def predict(self, query: Dataset) -> np.ndarray:
        return self.predicted.loc[query.cells.index].to_numpy()
