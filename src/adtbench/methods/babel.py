"""BABEL, as re-created in scLinear: an autoencoder of raw RNA counts with a second decoder for protein."""

import time
from dataclasses import dataclass

import numpy as np

from adtbench.data.dataset import Dataset
from adtbench.methods.common.targets import floor_of
from adtbench.methods.contract import Facts, Method, Reference
from adtbench.store import Tensors


@dataclass(frozen=True)
class BabelOptions:
    max_epochs: int = 40


class Babel(Method[BabelOptions]):
    facts = Facts(
        name="babel",
        summary="An autoencoder of raw RNA counts, with a second decoder for protein",
        citation="Wu et al. (2021)",
        environment="torch",
        imports=("adtbench.methods.networks.babel",),
    )

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded
        from adtbench.methods.networks.babel import BabelTraining

        started = time.perf_counter()
        with seeded(self.seed, self.device) as device:
            training = BabelTraining(reference.data.rna, reference.target, device)
            self._notes = training.run(self.options.max_epochs, started)
        self.network = training.network
        self.floor = np.array(floor_of(reference.target), np.float32)

    def predict(self, query: Dataset) -> np.ndarray:
        return np.maximum(self.network.predict(query.rna).cpu().numpy(), self.floor)

    def state(self) -> Tensors:
        from adtbench.methods.common.training import weights_of

        return weights_of(self.network) | {"floor": self.floor}

    def restore(self, state: Tensors) -> None:
        from adtbench.methods.common.training import restored
        from adtbench.methods.networks.babel import BabelNetwork

        weights = {name: tensor for name, tensor in state.items() if name != "floor"}
        genes, proteins = weights["encoder.0.weight"].shape[1], len(weights["protein_decoder.3.bias"])
        self.network = restored(lambda: BabelNetwork(genes, proteins), weights, self.device)
        self.floor = state["floor"]
