"""The default classifier: networks trained on distorted cells, averaged with an RBF machine. No search.

The networks learn from the ambiguous cells too, and predict every other antibody on the side. NK cells show
what a CD45RA-positive effector looks like where the reference has few TEMRA. The machine and half of the
networks read only genes that change twofold, because a lab's bias can mimic a smaller change.
"""

import numpy as np
from scipy.special import expit

from adtbench.data.sparse import take, with_values
from adtbench.gating.examples import MAX_CLEAR_CELLS, Examples
from adtbench.gating.genes import SIGNIFICANT, correlation
from adtbench.gating.perceptron import Trainer
from adtbench.gating.published import MIN_GENES, Settings, fit_kernel
from adtbench.gating.scores import Score, Term

GENES, MAX_SWITCHES = 800, 400
NETWORK_PAIRS, WIDTH, STEPS, BATCH = 2, 64, 300, 128
RATE, DECAY, INPUT_DROPOUT = 5e-3, 0.3, 0.3
EXTRA_WEIGHT, LABEL_SOFTNESS = 0.5, 0.4
KERNEL_SHARE = 0.3
# Another lab sequences less deeply, and captures each gene and the whole cell with another efficiency.
DISTORTED_CELLS, LEAST_DEPTH, GENE_SPREAD, CELL_SPREAD = 12_000, 0.4, 1.0, 0.5


def default(examples: Examples, settings: Settings, seed: int) -> Score:
    rng = np.random.default_rng(seed)
    weights = np.where(examples.is_extra, EXTRA_WEIGHT, 1.0)
    sample = examples[np.flatnonzero(examples.is_clear)[:MAX_CLEAR_CELLS]]
    genes, switches = _choose_genes(examples, sample, weights)

    values = sample.values(genes)
    sample_weights = np.where(sample.is_extra, EXTRA_WEIGHT, 1.0)
    kernel = fit_kernel(values[:, :switches], sample.positive, 1.0, 1.0, sample_weights)

    rows = rng.choice(len(examples), DISTORTED_CELLS, p=weights / weights.sum())
    centre = values.mean(axis=0)
    inputs = _distorted(examples, rows, genes, rng) - centre
    soft_labels = expit(examples.margin[rows] / LABEL_SOFTNESS)
    targets = np.column_stack([soft_labels, examples.protein[rows]]).astype(np.float32)
    widths = [len(genes), switches] * settings.get("pairs", NETWORK_PAIRS)
    networks = [_train(inputs[:, :width], targets, rng).result(centre[:width]) for width in widths]

    terms: list[Term] = [kernel, *networks]
    shares = np.array([KERNEL_SHARE, *[(1 - KERNEL_SHARE) / len(networks)] * len(networks)])
    # Standardised terms weigh alike, and put the scores of every fold on one scale for calibration.
    parts = Score(genes, terms, shares).parts(values)
    shares /= parts.std(axis=0) + 1e-6
    return Score(genes, terms, shares, -float(parts.mean(axis=0) @ shares))


def _choose_genes(examples: Examples, sample: Examples, weights: np.ndarray) -> tuple[np.ndarray, int]:
    """The genes that follow the marker most closely, and how many of the first are switches.

    A switch changes at least twofold between negative and positive cells, with NK cells or without.
    """
    strength = correlation(examples.logged, np.clip(examples.margin, -1.5, 1.5), weights, floor=1e-3)
    order = np.argsort(-np.abs(strength), kind="stable")
    is_switch = np.zeros(len(order), bool)
    for found in (sample.differential, examples.clear.differential):
        is_switch |= ((found["q"] < SIGNIFICANT) & (found["log2_fold_change"].abs() >= 1)).to_numpy()
    is_switch[order[:MIN_GENES]] |= is_switch.sum() < MIN_GENES
    switches = order[is_switch[order]][:MAX_SWITCHES]
    return np.concatenate([switches, order[~np.isin(order, switches)]])[:GENES], len(switches)


def _distorted(
    examples: Examples, rows: np.ndarray, genes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The log-normalised values of `rows`, each as if from an experiment of its own."""
    counts = take(examples.counts, rows, genes)
    stored = np.diff(counts.indptr)
    depth = rng.uniform(LEAST_DEPTH, 1, len(rows))
    kept = rng.binomial(np.rint(counts.data).astype(np.int64), np.repeat(depth, stored))
    scale = rng.lognormal(0, CELL_SPREAD, len(rows)) / (depth * examples.sizes[rows])
    capture = rng.lognormal(-(GENE_SPREAD**2) / 2, GENE_SPREAD, len(kept))
    return with_values(
        counts, np.log1p(kept * capture * np.repeat(scale, stored), dtype=np.float32)
    ).toarray()


def _train(inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Trainer:
    trainer = Trainer([inputs.shape[1], WIDTH, WIDTH, targets.shape[1]], rng, decay=DECAY)
    masks = (rng.random((1024, inputs.shape[1])) > INPUT_DROPOUT) / np.float32(1 - INPUT_DROPOUT)
    for rate in np.interp(np.linspace(0, 1, STEPS), [0, 0.3, 1], [RATE / 25, RATE, 0]):
        batch, start = rng.integers(len(inputs), size=BATCH), rng.integers(len(masks) - BATCH)
        trainer.step(inputs[batch] * masks[start : start + BATCH], targets[batch], rate)
    return trainer
