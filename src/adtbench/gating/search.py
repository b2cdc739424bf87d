"""Cross-validation: choosing settings by Bayesian optimisation, calibrating, and learning curves."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

from adtbench.gating.choices import ROUNDS
from adtbench.gating.default import default
from adtbench.gating.examples import Examples
from adtbench.gating.published import LOG_SCALED, RECIPES, Fit, Settings
from adtbench.gating.scores import Score
from adtbench.progress import track

Folds = Iterable[tuple[Examples, Examples]]

_SEARCH_CELLS = 6000
_CURVE_SHARES, _CURVE_FOLDS, _MIN_CURVE_CELLS = (0.1, 0.25, 0.5, 1.0), 2, 10


@dataclass(frozen=True, eq=False)
class Validation:
    """The scores of held-out cells, and their labels."""

    scores: np.ndarray
    positive: np.ndarray
    is_clear: np.ndarray

    @cached_property
    def platt(self) -> tuple[float, float]:
        """The slope and intercept that turn a score into log odds, ambiguous cells included."""
        spread = self.scores.std() or 1.0
        model = LogisticRegression(C=100).fit(self.scores[:, None] / spread, self.positive)
        return model.coef_.item() / spread, model.intercept_.item()

    def metrics(self) -> dict[str, float]:
        """Over the clear cells."""
        truth, odds = self.positive[self.is_clear], np.polyval(self.platt, self.scores[self.is_clear])
        return {
            "accuracy": float(np.mean(truth == (odds > 0))),
            "balanced_accuracy": float(balanced_accuracy_score(truth, odds > 0)),
            "auroc": float(roc_auc_score(truth, odds)),
            "log_loss": float(log_loss(truth, 0.5 + np.tanh(odds / 2) / 2)),
        }


def cross_validate(fit: Fit, folds: Folds, settings: Settings, seed: int) -> Validation:
    """Genes are chosen inside each fold, so the scores are not flattered."""
    parts = []
    for training, held_out in folds:
        score = fit(training, settings, seed)
        parts.append((score(held_out.values(score.genes)), held_out.positive, held_out.is_clear))
    return Validation(*map(np.concatenate, zip(*parts, strict=True)))


class Search:
    """Tunes and trains classifiers on one set of examples, and tunes none twice."""

    def __init__(self, examples: Examples, seed: int = 0, rounds: int = ROUNDS) -> None:
        self.examples, self.seed, self.rounds = examples, seed, rounds
        self._tuned: dict[str, tuple[dict[str, Any], Validation]] = {}

    def train(self, name: str) -> Score:
        """The classifier, refitted on all examples. Its score is calibrated log odds."""
        settings, validation = self.tune(name)
        return _fit_of(name)(self.examples, settings, self.seed).rescaled(*validation.platt)

    def tune(self, name: str) -> tuple[dict[str, Any], Validation]:
        """The best settings, and how they did."""
        if name not in self._tuned:
            if name == "default":
                self._tuned[name] = (
                    {},
                    cross_validate(default, self.examples.folds(), {"pairs": 1}, self.seed),
                )
            else:
                self._tuned[name] = self._optimise(name)
        return self._tuned[name]

    def learning_curve(self, name: str) -> pd.DataFrame:
        """Balanced accuracy on training and on held-out cells, for growing numbers of training cells."""
        settings, validation = self.tune(name)
        folds, rows = list(islice(self.examples.folds(), _CURVE_FOLDS)), []
        for share in _CURVE_SHARES:
            for training, held_out in folds:
                part = training[: round(share * len(training))]
                if np.bincount(part.clear.positive, minlength=2).min() < _MIN_CURVE_CELLS:
                    break
                score = _fit_of(name)(part, settings, self.seed).rescaled(*validation.platt)
                sides = {"training": part.clear, "validation": held_out.clear}
                rows.append(
                    {"share": share, "cells": (~part.is_extra).sum()}
                    | {
                        side: balanced_accuracy_score(cells.positive, score(cells.values(score.genes)) > 0)
                        for side, cells in sides.items()
                    }
                )
        curve = pd.DataFrame(rows, columns=["share", "cells", "training", "validation"])
        return curve.groupby("share").mean().round({"cells": 0}).reset_index(drop=True)

    @cached_property
    def _search_folds(self) -> Folds:
        """Kept, so that all rounds share each fold's gene statistics."""
        return [(training.clear, held_out) for training, held_out in self.examples[:_SEARCH_CELLS].folds()]

    def _optimise(self, name: str) -> tuple[dict[str, Any], Validation]:
        import optuna
        from optuna.distributions import FloatDistribution, IntDistribution

        recipe = RECIPES[name]
        inherited = self.tune(recipe.genes_of)[0] if recipe.genes_of else {}
        fixed = {key: inherited[key] for key in ("up", "down", "correlates") if key in inherited}
        space: dict[str, Any] = {
            key: IntDistribution(low, int(high))
            if isinstance(low, int)
            else FloatDistribution(low, high, log=key in LOG_SCALED)
            for key, (low, high) in recipe.ranges.items()
            if key != "correlates" or self.examples.regulator is not None
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=self.seed))
        tried = []
        for _ in track(range(self.rounds), f"Tuning {name}"):
            trial = study.ask(space)
            validation = cross_validate(recipe.fit, self._search_folds, fixed | trial.params, self.seed)
            # As in the paper, the networks are tuned for cross-entropy and the others for accuracy.
            metrics = validation.metrics()
            study.tell(trial, metrics["log_loss"] if recipe.genes_of else -metrics["accuracy"])
            tried.append((fixed | trial.params, validation))
        return tried[study.best_trial.number]


def _fit_of(name: str) -> Fit:
    return default if name == "default" else RECIPES[name].fit
