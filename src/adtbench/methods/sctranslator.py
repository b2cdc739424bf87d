"""scTranslator: the authors' pretrained model, as it is or fine-tuned, and a compact stand-in for it."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from adtbench.data.antibodies import antibody_genes, antibody_target
from adtbench.data.dataset import Dataset
from adtbench.errors import NotApplicable
from adtbench.methods.common.features import variable_genes
from adtbench.methods.contract import Facts, Method, OptionsT, Reference
from adtbench.store import Tensors, nest, unnest

if TYPE_CHECKING:
    from adtbench.methods.networks.sctranslator import CountTranslator

CITATION = "Liu et al. (2023)"
IMPORTS = ("adtbench.methods.networks.sctranslator",)


@dataclass(frozen=True)
class ZeroShotOptions:
    checkpoint: Path | None = None
    vocabulary: Path | None = None
    """The folder `code/model/ID_dic` of the authors' repository."""


@dataclass(frozen=True)
class FewShotOptions(ZeroShotOptions):
    cells: int = 1000
    max_epochs: int = 100


@dataclass(frozen=True)
class ScratchOptions:
    genes: int = 500
    max_epochs: int = 10


class _Translating(Method[OptionsT]):
    network: "CountTranslator"

    def predict(self, query: Dataset) -> np.ndarray:
        return self.network.predict(query.rna)

    def state(self) -> Tensors:
        from adtbench.methods.common.training import weights_of

        return weights_of(self.network)

    def restore(self, state: Tensors) -> None:
        from adtbench.methods.common.training import restored
        from adtbench.methods.networks.sctranslator import CountTranslator, sizes_of

        sizes = sizes_of({name.removeprefix("translator."): array for name, array in state.items()})
        tokens = state["gene_tokens"], state["protein_tokens"]
        self.network = restored(lambda: CountTranslator(sizes, *tokens), state, self.device)


class ScTranslator(_Translating[ZeroShotOptions]):
    facts = Facts(
        name="sctranslator",
        summary="The authors' pretrained transformer, without training; needs their checkpoint",
        citation=CITATION,
        environment="torch",
        transform="min_max",
        on_protein_scale=False,
        pretrained=True,
        imports=IMPORTS,
    )

    def obstacle(self, reference_cells: pd.DataFrame, query_size: int | None) -> str | None:
        return _lacking_files(self.options)

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded

        with seeded(self.seed, self.device) as device:
            self.network = _pretrained(self.options, reference).to(device)


class ScTranslatorFewShot(_Translating[FewShotOptions]):
    facts = Facts(
        name="sctranslator_fewshot",
        summary="The authors' pretrained transformer, fine-tuned on 1,000 cells; needs their checkpoint",
        citation=CITATION,
        environment="torch",
        transform="min_max",
        pretrained=True,
        imports=IMPORTS,
    )

    def obstacle(self, reference_cells: pd.DataFrame, query_size: int | None) -> str | None:
        return _lacking_files(self.options)

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded
        from adtbench.methods.networks.sctranslator import FineTuning

        started = time.perf_counter()
        cells = np.random.default_rng(self.seed).permutation(len(reference.data))[: self.options.cells]
        with seeded(self.seed, self.device) as device:
            self.network = _pretrained(self.options, reference)
            training = FineTuning(self.network, reference.data.rna[cells], reference.target[cells], device)
            self._notes = training.run(self.options.max_epochs, started)


class ScTranslatorScratch(_Translating[ScratchOptions]):
    facts = Facts(
        name="sctranslator_scratch",
        summary="A small scTranslator trained on the reference: a stand-in, not the published model",
        citation=f"After the architecture of {CITATION}",
        role="stand-in",
        environment="torch",
        transform="min_max",
        imports=(*IMPORTS, "skmisc.loess"),
    )

    def choose_genes(self, reference: Reference, candidates: pd.Index) -> pd.Index:
        if len(candidates) <= self.options.genes:
            return candidates
        return candidates[variable_genes(reference.data.select(genes=candidates).rna, self.options.genes)]

    def fit(self, reference: Reference, query: Dataset | None) -> None:
        from adtbench.methods.common.runtime import seeded
        from adtbench.methods.networks.sctranslator import ScratchTraining

        started = time.perf_counter()
        self.means, self.sds = np.nanmean(reference.target, axis=0), np.nanstd(reference.target, axis=0)
        target = (reference.target - self.means) / np.where(self.sds > 0, self.sds, 1)
        with seeded(self.seed, self.device) as device:
            training = ScratchTraining(reference.data.rna.log1p(), target, device)
            self._notes = training.run(self.options.max_epochs, started)
        self.network = training.network

    def predict(self, query: Dataset) -> np.ndarray:
        return self.network.predict(query.rna.log1p()) * self.sds + self.means

    def state(self) -> Tensors:
        return nest("network", super().state()) | {"means": self.means, "sds": self.sds}

    def restore(self, state: Tensors) -> None:
        super().restore(unnest("network", state))
        self.means, self.sds = state["means"], state["sds"]


def _lacking_files(options: ZeroShotOptions) -> str | None:
    if lacking := [name for name in ("checkpoint", "vocabulary") if getattr(options, name) is None]:
        return (
            f"it needs your own copy of the authors' {' and '.join(lacking)}, given as "
            f"{'options of those names' if len(lacking) > 1 else 'the option of that name'}; "
            "sctranslator_scratch runs without them"
        )
    return None


def _pretrained(options: ZeroShotOptions, reference: Reference) -> "CountTranslator":
    from adtbench.methods.networks.sctranslator import CountTranslator
    from adtbench.methods.networks.sctranslator_files import read_checkpoint, read_vocabulary

    assert options.checkpoint is not None and options.vocabulary is not None
    vocabulary = read_vocabulary(options.vocabulary)

    def token(*names: str) -> int:
        return next(
            (vocabulary[key] for name in names for key in (name, name.upper()) if key in vocabulary), 0
        )

    def antibody_token(name: str, genes: list[str]) -> int:
        target = antibody_target(name)
        # CD45RA and CD45RO have tokens of their own. Any other name might be an alias of an unrelated gene.
        is_isoform = target.upper().startswith("CD45R") and name not in reference.data.antibody_genes
        return token(target, *genes) if is_isoform else token(*genes)

    cognates = antibody_genes(reference.proteins, reference.data.antibody_genes)
    gene_tokens = np.array([token(gene) for gene in reference.data.genes.index])
    protein_tokens = np.array(list(map(antibody_token, reference.proteins, cognates)))
    for kind, tokens in (("gene", gene_tokens), ("antibody", protein_tokens)):
        if not tokens.any():
            raise NotApplicable(
                f"scTranslator does not apply: its vocabulary knows no {kind} of the reference."
            )
    return CountTranslator.pretrained(read_checkpoint(options.checkpoint), gene_tokens, protein_tokens)
