"""What a method is given, and what it must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from adtbench.data.dataset import Dataset
from adtbench.errors import AdtbenchError
from adtbench.store import Tensors


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the command line, the pipeline and the report need to know about a method."""

    name: str
    summary: str
    citation: str = ""
    role: Literal["published", "stand-in", "control", "ours", "external"] = "published"
    code: Literal["ours", "library", "authors"] = "ours"
    environment: str = "core"
    """The dependency stack: a file name in `envs/`."""
    transform: str = "clr"
    """The protein transform that the method uses under the `paper` protocol."""
    on_protein_scale: bool = True
    """False where predictions are in units of RNA, so that no error can be measured."""
    needs_labels: bool = False
    needs_counts: bool = False
    """Whether it models antibody counts, and so cannot learn from normalised protein."""
    transductive: bool = False
    """Whether the query's RNA shapes the model."""
    pretrained: bool = False
    """A pretrained model is given the genes in the order of the file; all others get them sorted."""
    handles_missing_genes: bool = False
    """Whether it reads `gene_panels`. Other methods get only the genes measured in every cell."""
    count_copies: float = 1.7
    """Its peak memory, as a multiple of the sparse counts of reference and query. The plan warns by it."""
    imports: tuple[str, ...] = ()
    """Slow imports that the method defers. Loading them counts as start-up, not as fitting."""
    extra: tuple[str, str] | None = None
    """The optional extra of adtbench that it needs, and a module which that extra installs."""


@dataclass(frozen=True)
class NoOptions:
    pass


@dataclass(frozen=True, eq=False)
class Reference:
    """Training cells: `data` has their counts and labels, and `target` their transformed protein.

    `target` is a float32 array of cells x proteins, NaN where a protein was not measured.
    """

    data: Dataset
    target: np.ndarray
    proteins: pd.Index
    transform: str
    protocol: str = "common"

    @property
    def measured(self) -> np.ndarray:
        return ~np.isnan(self.target)


OptionsT = TypeVar("OptionsT")


class Method(ABC, Generic[OptionsT]):
    """A way to predict protein from RNA. Subclass it in a new file of this package to add one.

    The type argument is a frozen dataclass of the method's options, all with defaults. Reference and query
    arrive with the same genes in the same order, and must not be modified.
    """

    facts: ClassVar[Facts]

    def __init__(self, options: OptionsT, seed: int = 0, device: str = "cpu") -> None:
        self.options = options
        self.seed = seed
        self.device = device
        self._notes: dict[str, Any] = {}

    def obstacle(self, reference_cells: pd.DataFrame, query_size: int | None) -> str | None:
        """Why the method does not apply, judged before any counts are read. None if it does apply."""
        if self.facts.needs_labels and "cell_type" not in reference_cells:
            return "it needs cell-type labels, and the reference has none"
        return None

    def choose_genes(self, reference: Reference, candidates: pd.Index) -> pd.Index:
        """Those of the candidates that the method needs. `fit` and `predict` are given no others."""
        return candidates

    @abstractmethod
    def fit(self, reference: Reference, query: Dataset | None) -> None:
        """Learn from the reference. Only a transductive method is given the query's RNA."""

    @abstractmethod
    def predict(self, query: Dataset) -> np.ndarray:
        """Cells x proteins for a block of query cells. A protein that cannot be predicted is all NaN."""

    def importance(self, query: Dataset) -> np.ndarray | None:
        """Proteins x genes: how much each gene drives each prediction, where the method can say."""
        return None

    def known_batches(self) -> pd.Index:
        """The reference's batches, if a query cell is predicted as stained in the one that it names."""
        return pd.Index([])

    def for_validation(self) -> Self:
        """An unfitted twin, to be tested on held-out cells. It may trade a little accuracy for time."""
        return type(self)(self.options, self.seed, self.device)

    def notes(self) -> dict[str, Any]:
        """What fitting found that is worth reporting, such as a chosen rank or the epochs run."""
        return self._notes

    def state(self) -> Tensors:
        """All that `predict` needs, for a method that can be saved."""
        raise AdtbenchError(f"{self.facts.name} cannot be saved.")

    def restore(self, state: Tensors) -> None:
        """The inverse of `state`."""
        raise AdtbenchError(f"{self.facts.name} cannot be loaded.")

    @classmethod
    def can_be_saved(cls) -> bool:
        return cls.state is not Method.state
