"""scMMT: a residual network that learns cell type and protein together, on three kinds of features."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adtbench.data.dataset import Dataset
from adtbench.methods.common.combat import combat
from adtbench.methods.common.decomposition import factor_scores, svd_scores
from adtbench.methods.common.donor_scaling import dispersed_genes, donor_scaled, too_small_to_scale
from adtbench.methods.common.features import log_normalise, median_depth
from adtbench.methods.contract import Facts, Method, Reference


@dataclass(frozen=True)
class ScMMTOptions:
    components: int = 300
    factors: int = 180
    genes: int = 550
    max_epochs: int = 100


class ScMMT(Method[ScMMTOptions]):
    facts = Facts(
        name="scmmt",
        summary="A residual network that learns cell type and protein together",
        citation="Zhou et al. (2024)",
        environment="torch",
        count_copies=2.9,
        needs_labels=True,
        transductive=True,
        imports=("adtbench.methods.networks.scmmt",),
    )

    def obstacle(self, reference_cells: pd.DataFrame, query_size: int | None) -> str | None:
        return super().obstacle(reference_cells, query_size) or too_small_to_scale(query_size)

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded
        from adtbench.methods.networks.scmmt import ScMMTTraining

        assert query is not None
        started = time.perf_counter()
        types = pd.factorize(reference.data.label("cell_type"))[0]
        with seeded(self.seed, self.device) as device:
            features, query_features = np.split(self._features(reference.data, query), [len(types)])
            training = ScMMTTraining(features, reference.target, types, device)
            self._notes = training.run(self.options.max_epochs, started)
        self.network = training.network
        self.query_features = pd.DataFrame(query_features, query.cells.index, copy=True)

    def _features(self, *sets: Dataset) -> np.ndarray:
        """SVD scores and factors of the sets after ComBat, and dispersed genes scaled within donors."""
        corrected = combat([log_normalise(data.rna, median_depth(data.rna)) for data in sets])
        covariance, rng = corrected.covariance(), np.random.default_rng(self.seed)
        scores = svd_scores(corrected, covariance, self.options.components, rng)
        factors = factor_scores(corrected, covariance, self.options.factors, rng)
        del corrected, covariance
        genes = dispersed_genes(sets, np.arange(len(sets[0].genes)), self.options.genes, self.seed)
        return np.hstack([scores, factors, np.vstack([donor_scaled(data, genes) for data in sets])])

    def predict(self, query: Dataset) -> np.ndarray:
        return self.network.predict(self.query_features.loc[query.cells.index].to_numpy())
