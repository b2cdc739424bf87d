"""A trained classifier as plain arrays: a weighted sum of perceptrons and kernel expansions.

All seven classifiers take this one form, so that one code path saves them and predicts with NumPy alone.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from adtbench import store


@dataclass(frozen=True, eq=False)
class Perceptron:
    """ReLU layers and one output. `arrays` alternates weights and biases; one pair is a linear model."""

    arrays: list[np.ndarray]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        *hidden, (last_weights, last_bias) = zip(self.arrays[::2], self.arrays[1::2], strict=True)
        values = values[:, : len(self.arrays[0])]
        for weights, bias in hidden:
            values = np.maximum(values @ weights + bias, 0)
        return values @ last_weights[:, 0] + last_bias[0]


@dataclass(frozen=True, eq=False)
class Kernel:
    """An RBF support vector machine. `arrays` holds its vectors, their weights, gamma and the intercept."""

    arrays: list[np.ndarray]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        vectors, weights, gamma, intercept = self.arrays
        return rbf(values[:, : vectors.shape[1]], vectors, gamma.item()) @ weights + intercept


def rbf(first: np.ndarray, second: np.ndarray, gamma: float) -> np.ndarray:
    kernel = first @ (2 * gamma * second.T)
    kernel -= gamma * np.square(first).sum(axis=1, keepdims=True)
    kernel -= gamma * np.square(second).sum(axis=1)
    return np.exp(kernel, out=kernel)


Term = Perceptron | Kernel
_TERMS: dict[str, type[Term]] = {"perceptron": Perceptron, "kernel": Kernel}


@dataclass(frozen=True, eq=False)
class Score:
    """Positive for positive cells, given the log-normalised values of the columns `genes`.

    A term with fewer inputs reads the first of them.
    """

    genes: np.ndarray
    terms: list[Term]
    weights: np.ndarray
    bias: float = 0.0

    @classmethod
    def of(cls, genes: np.ndarray, term: Term) -> Self:
        return cls(genes, [term], np.ones(1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.parts(values) @ self.weights + self.bias

    def parts(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([term(values) for term in self.terms])

    def rescaled(self, slope: float, intercept: float) -> Self:
        return replace(self, weights=slope * self.weights, bias=slope * self.bias + intercept)

    def state(self) -> store.Tensors:
        kinds = store.from_json([type(term).__name__.lower() for term in self.terms])
        state = {"genes": self.genes, "kinds": kinds, "weights": self.weights, "bias": np.array(self.bias)}
        for number, term in enumerate(self.terms):
            state |= store.nest(f"term{number}", {str(i): array for i, array in enumerate(term.arrays)})
        return state

    @classmethod
    def restore(cls, state: store.Tensors) -> Self:
        terms = []
        for number, kind in enumerate(store.to_json(state["kinds"])):
            arrays = store.unnest(f"term{number}", state)
            terms.append(_TERMS[kind]([arrays[str(i)] for i in range(len(arrays))]))
        return cls(state["genes"], terms, state["weights"], state["bias"].item())
