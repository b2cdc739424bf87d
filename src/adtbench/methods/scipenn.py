"""sciPENN: feed-forward blocks read by a recurrent cell, on genes scaled within each donor."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adtbench.data.dataset import Dataset
from adtbench.errors import NotApplicable
from adtbench.methods.common.donor_scaling import dispersed_genes, donor_scaled, too_small_to_scale
from adtbench.methods.common.features import gene_moments
from adtbench.methods.contract import Facts, Method, Reference


@dataclass(frozen=True)
class SciPENNOptions:
    genes: int = 1000
    max_epochs: int = 10_000


class SciPENN(Method[SciPENNOptions]):
    facts = Facts(
        name="scipenn",
        summary="Feed-forward blocks and a recurrent cell, on genes scaled within each donor",
        citation="Lakkis et al. (2022)",
        environment="torch",
        count_copies=2.5,
        transform="donor_z",
        transductive=True,
        imports=("adtbench.methods.networks.scipenn",),
    )

    def obstacle(self, reference_cells: pd.DataFrame, query_size: int | None) -> str | None:
        return too_small_to_scale(query_size)

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded
        from adtbench.methods.networks.scipenn import SciPENNTraining

        assert query is not None
        started, sets = time.perf_counter(), (reference.data, query)
        with seeded(self.seed, self.device) as device:
            detected = np.flatnonzero(np.all([gene_moments(data.rna)[0] > 0 for data in sets], axis=0))
            if not len(detected):
                raise NotApplicable("scipenn does not apply: no gene has counts in both reference and query.")
            genes = dispersed_genes(sets, detected, self.options.genes, self.seed)
            training = SciPENNTraining(donor_scaled(reference.data, genes), reference.target, device)
            self._notes = training.run(self.options.max_epochs, started)
        self.network = training.network
        self.query_features = pd.DataFrame(donor_scaled(query, genes), query.cells.index, copy=False)

    def predict(self, query: Dataset) -> np.ndarray:
        return self.network.predict(self.query_features.loc[query.cells.index].to_numpy())
