"""Our own method: a small network that is trained on degraded cells, and told each cell's staining batch."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from adtbench.data.dataset import UNLABELLED, Dataset
from adtbench.methods.common.clusters import sample_rows
from adtbench.methods.common.encoder import Encoder, profile_genes
from adtbench.methods.common.signature import Signature
from adtbench.methods.contract import Facts, Method, Reference
from adtbench.store import Tensors, from_json, nest, to_json, unnest

SAMPLE_CELLS = 10_000
MIN_STEPS, STEPS_PER_ROOT_CELL = 500, 10
VALIDATION_EFFORT = 0.5
IMPORTANCE_CELLS = 256

# The foreignness at which a cell gets half of a batch's staining: if it bears that batch's name, or none.
NAMED_LIMIT, UNNAMED_LIMIT, LIMIT_WIDTH = 5, -3, 2
# A batch that is only guessed gets this share of its staining, because a wrong guess adds noise.
GUESS_WEIGHT = 0.5


@dataclass(frozen=True)
class AdtnetOptions:
    genes: int = 2000
    """How many of the genes that follow a protein most closely are used."""
    max_steps: int = 10_000
    """A cap on training, which otherwise grows with the square root of the number of cells."""


class Adtnet(Method[AdtnetOptions]):
    facts = Facts(
        name="adtnet",
        summary="A small network, trained to withstand low depth, missing genes and new batches",
        role="ours",
        environment="torch",
        handles_missing_genes=True,
        imports=("adtbench.methods.networks.adtnet",),
    )
    effort = 1.0

    def choose_genes(self, reference: Reference, candidates: pd.Index) -> pd.Index:
        if len(candidates) <= self.options.genes:
            return candidates
        relevance = profile_genes(*self._sample(reference, candidates)).relevance
        return candidates[np.sort(np.argsort(-relevance, kind="stable")[: self.options.genes])]

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.networks.adtnet import train

        data, target = reference.data, reference.target
        sample, sample_target = self._sample(reference)
        self.encoder = Encoder.fit(sample, sample_target, np.random.default_rng(self.seed))
        panels, panel = data.panels()
        batch, names = pd.factorize(data.label("batch"), sort=True)
        self.batches = pd.Index(names)
        centre, spread = (moment(target, axis=0, dtype=np.float64) for moment in (np.nanmean, np.nanstd))
        steps = max(STEPS_PER_ROOT_CELL * len(data) ** 0.5, MIN_STEPS)
        steps = min(round(self.effort * steps), self.options.max_steps)
        weights = train(
            data.rna,
            lambda counts, cells: self.encoder.encode(counts, panels, panel[cells]),
            ((target - centre) / np.where(spread > 0, spread, 1)).astype(np.float32),
            batch,
            steps,
            self.seed,
            self.device,
        )
        # Half precision halves the file. Rounding now makes the saved model predict what this one does.
        self.weights = {name: part.astype(np.float16).astype(np.float32) for name, part in weights.items()}
        # Batches x proteins: in how many cells each was measured.
        stained = pd.DataFrame(reference.measured).groupby(batch).sum().to_numpy(np.float32)
        self.panel = {"centre": centre, "spread": spread, "stained": stained}
        self.signature = Signature.fit(sample, _silu(self._activations(sample)[-1]))

    def predict(self, query: Dataset) -> np.ndarray:
        hidden = _silu(self._activations(query)[-1])
        chosen, stained = self._staining(query, hidden), self.panel["stained"]
        scores = np.empty((len(query), stained.shape[1]), np.float32)
        # Proteins that were measured in the same cells go together. Mostly, that is all of them.
        sizes, group = np.unique(stained, axis=1, return_inverse=True)
        for number, size in enumerate(sizes.T):
            shares, proteins = chosen * (size > 0), group.ravel() == number
            shares += (1 - shares.sum(axis=1, keepdims=True)) * _average(size)
            weight, bias = self.weights["output.weight"][proteins], self.weights["output.bias"][proteins]
            scaled = hidden * (1 + shares @ self.weights["gains"])
            scores[:, proteins] = scaled @ weight.T + bias + shares @ self.weights["offsets"][:, proteins]
        return scores * self.panel["spread"] + self.panel["centre"]

    def importance(self, query: Dataset) -> np.ndarray:
        """The mean slope of each protein along each gene, in standard deviations of both."""
        sample = query.select(slice(None, None, -(-len(query) // IMPORTANCE_CELLS)))
        first, *others = self._activations(sample)
        slopes = self.weights["output.weight"] * (
            1 + _average(self.panel["stained"]).T @ self.weights["gains"]
        )
        for layer, activation in reversed(list(enumerate(others, 1))):
            slopes = (slopes * _silu_slope(activation)[:, None]) @ self.weights[f"hidden.{layer}.weight"]
        slopes = (slopes * _silu_slope(first)[:, None]).mean(axis=0) @ self.weights["hidden.0.weight"]
        return slopes * self.encoder.spread()

    def known_batches(self) -> pd.Index:
        return self.batches[self.batches != UNLABELLED] if len(self.batches) > 1 else pd.Index([])

    def for_validation(self) -> Self:
        twin = super().for_validation()
        twin.effort = VALIDATION_EFFORT
        return twin

    def state(self) -> Tensors:
        return (
            nest("encoder", vars(self.encoder))
            | nest("network", {name: part.astype(np.float16) for name, part in self.weights.items()})
            | nest("signature", vars(self.signature))
            | nest("panel", self.panel)
            | {"batches": from_json(list(self.batches))}
        )

    def restore(self, state: Tensors) -> None:
        self.encoder = Encoder(**unnest("encoder", state))
        self.weights = {name: part.astype(np.float32) for name, part in unnest("network", state).items()}
        self.signature = Signature(**unnest("signature", state))
        self.panel = unnest("panel", state)
        self.batches = pd.Index(to_json(state["batches"]))

    def _sample(self, reference: Reference, genes: pd.Index | None = None) -> tuple[Dataset, np.ndarray]:
        cells = sample_rows(len(reference.data), SAMPLE_CELLS, self.seed)
        return reference.data.select(cells, genes), reference.target[cells]

    def _activations(self, query: Dataset) -> list[np.ndarray]:
        """Each hidden layer's values, before its nonlinearity."""
        layers = [self._linear("hidden.0", self.encoder.encode(query.rna, *query.panels()))]
        while (name := f"hidden.{len(layers)}") + ".weight" in self.weights:
            layers.append(self._linear(name, _silu(layers[-1])))
        return layers

    def _linear(self, name: str, values: np.ndarray) -> np.ndarray:
        return values @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _staining(self, query: Dataset, hidden: np.ndarray) -> np.ndarray:
        """Cells x batches: the share of each batch's staining. What is left of 1 goes to their average."""
        if self.known_batches().empty:
            return np.zeros((len(query), len(self.batches)), np.float32)
        names = pd.Index(query.label("batch"))
        named = (names != UNLABELLED)[:, None]
        by_name = self.batches.get_indexer(names)[:, None] == np.arange(len(self.batches))
        guessed = GUESS_WEIGHT * softmax(self._linear("recogniser", hidden), axis=1)
        # Names match by accident too, so RNA that looks like another experiment's overrules them.
        margin = (
            np.where(named, NAMED_LIMIT, UNNAMED_LIMIT) - self.signature.foreignness(query, hidden)[:, None]
        )
        return np.where(named, by_name, guessed) * _sigmoid(margin.astype(np.float32) / LIMIT_WIDTH)


def _average(cells: np.ndarray) -> np.ndarray:
    """Each batch's share in the average, from its number of cells."""
    return np.sqrt(cells) / np.sqrt(cells).sum(axis=0)


def _sigmoid(values: np.ndarray) -> np.ndarray:
    """By way of tanh, which cannot overflow and is several times faster than SciPy's `expit`."""
    return (1 + np.tanh(values / 2)) / 2


def _silu(values: np.ndarray) -> np.ndarray:
    return values * _sigmoid(values)


def _silu_slope(values: np.ndarray) -> np.ndarray:
    return _sigmoid(values) * (1 + values - _silu(values))
