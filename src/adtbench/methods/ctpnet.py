"""cTPnet, trained from scratch: a trunk on all genes, and a small branch for each protein."""

import time
from dataclasses import dataclass

import numpy as np

from adtbench.data.dataset import Dataset
from adtbench.methods.contract import Facts, Method, Reference
from adtbench.store import Tensors


@dataclass(frozen=True)
class CTPnetOptions:
    max_epochs: int = 200


class CTPnet(Method[CTPnetOptions]):
    facts = Facts(
        name="ctpnet",
        summary="A network on all genes, with a branch for each protein",
        citation="Zhou et al. (2020)",
        environment="torch",
        transform="clr_textbook",
        imports=("adtbench.methods.networks.ctpnet",),
    )

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded
        from adtbench.methods.networks.ctpnet import CTPnetTraining

        started = time.perf_counter()
        with seeded(self.seed, self.device) as device:
            training = CTPnetTraining(reference.data.rna, reference.target, device)
            self._notes = training.run(self.options.max_epochs, started)
        self.network = training.network

    def predict(self, query: Dataset) -> np.ndarray:
        return self.network.predict(query.rna).cpu().numpy()

    def state(self) -> Tensors:
        from adtbench.methods.common.training import weights_of

        return weights_of(self.network)

    def restore(self, state: Tensors) -> None:
        from adtbench.methods.common.training import restored
        from adtbench.methods.networks.ctpnet import CTPnetNetwork

        genes, proteins = len(state["entry.weight"]), len(state["output_bias"])
        self.network = restored(lambda: CTPnetNetwork(genes, proteins), state, self.device)
