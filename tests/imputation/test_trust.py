from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import adtbench
from adtbench.data.simulate import FOLLOWS_GENE, PURE_NOISE, simulate
from adtbench.data.transforms import transformed_protein
from adtbench.imputation.holdout import hold_out
from adtbench.imputation.intervals import Intervals
from adtbench.imputation.reliability import is_background, noise_ceiling, split_halves, verdicts
from adtbench.methods.fitting import make_reference
from adtbench.methods.mean import Mean


def as_reference(data, **labels):
    return make_reference(Mean.facts, replace(data, cells=data.cells.assign(**labels)))


def test_verdicts_tell_signal_from_noise(model):
    proteins = model.trust.proteins
    assert set(proteins["held_out"]) == {"batches"}
    assert (proteins.loc[list(FOLLOWS_GENE), "pearson"] > 0.7).all()
    assert proteins.loc["CD45RA", "verdict"] == "trustworthy"
    assert proteins.loc["CD45RA", "gain_over_mrna"] > 0.5
    assert proteins.loc["IgG1_control", "verdict"] == "background"
    assert "trustworthy" not in set(proteins.loc[list(PURE_NOISE), "verdict"])
    assert (proteins["pearson"] < proteins["ceiling"] + 0.05).all()

    by_type = model.trust.cell_types.set_index(["protein", "cell_type"])["verdict"]
    assert by_type["CD45RA", "CD4 T"] == "trustworthy"
    assert by_type["CD45RA", "Mono"] in ("unreliable", "background")


def test_a_protein_is_driven_by_its_own_gene(model):
    drivers = model.trust.drivers.set_index(["protein", "gene"])["effect"]
    assert drivers["CD8a", "CD8A"] > 0
    assert drivers["CD4", "CD4"] > 0


def test_the_rule():
    pearson = pd.Series({"a": 0.9, "b": 0.9, "c": 0.5, "d": 0.25, "e": 0.2, "f": np.nan, "IgG1 isotype": 0.2})
    within = pd.Series([0.5, 0.1, 0.5, 0.2, 0.2, np.nan, 0.2], pearson.index)
    expected = [
        "trustworthy",
        "between types only",
        "weak",
        "unreliable",
        "background",
        "untested",
        "background",
    ]
    assert verdicts(pearson, within, is_background(pearson)).tolist() == expected
    assert not is_background(pearson.drop("IgG1 isotype")).any()
    assert is_background(pd.Series({"CD3": 0.8, "IgG1 isotype": 0.85})).all()


def test_the_ceiling_is_the_pearson_of_the_true_rate():
    rng = np.random.default_rng(0)
    rates = rng.lognormal(np.log([5, 20, 300]), 0.3, (5000, 3))
    counts = pd.DataFrame(rng.poisson(rates), dtype=float)
    counts.iloc[:100, 0] = np.nan
    best = counts.corrwith(pd.DataFrame(rates))
    np.testing.assert_allclose(noise_ceiling(*split_halves(counts, "as_given", None)), best, atol=0.03)


@pytest.mark.parametrize("hidden_label", ["condition", "batch"])
def test_intervals_cover_new_cells_overall_and_in_each_type(model, hidden_label):
    cells = simulate(cells=1500, genes=250, seed=2)
    shown = replace(cells, cells=cells.cells.drop(columns=hidden_label, errors="ignore"))
    result, truth = model.predict(shown), transformed_protein(cells, "clr")
    assert ((result.layers["lower"] <= result.X) & (result.layers["upper"] >= result.X)).all()
    covered = (result.layers["lower"] <= truth) & (truth <= result.layers["upper"])
    assert 0.87 <= covered.mean(axis=None) <= 0.93
    assert covered.groupby(cells.label("cell_type")).mean().mean(axis=1).min() >= 0.8


@pytest.mark.parametrize("seed", range(3))
def test_intervals_follow_the_noise_of_each_kind_of_cell(seed):
    rng = np.random.default_rng(seed)

    def cells():
        loud = rng.random((1500, 1)) < 0.3
        predicted = 5 * loud + rng.normal(0, 0.1, (1500, 2))
        return predicted, predicted + rng.normal(size=(1500, 2)) * np.where(loud, 2, 0.1)

    predicted, truth = cells()
    # Errors on training cells are too small, and held-out cells make up for it.
    trained, measured = cells()
    shape = Intervals.fit(trained, (trained + measured) / 2, np.zeros(2), seed)
    lower, upper = shape.stretch(shape.needed_stretch(*cells())).bounds(predicted, np.ones(1500))
    covered, loud = (lower <= truth) & (truth <= upper), predicted[:, 0] > 2
    assert 0.84 < covered[loud].mean() < 0.96
    assert 0.84 < covered[~loud].mean() < 0.96


@given(st.integers(1, 12), st.integers(0, 1000))
def test_tested_batches_are_never_trained_on(reference, batches, seed):
    batch = np.random.default_rng(seed).integers(batches, size=len(reference)).astype(str)
    holdout = hold_out(as_reference(reference, batch=batch), seed)
    unit, labels = ("batches", batch) if batches > 1 else ("donors", reference.label("donor"))
    assert set(holdout.unit) == {unit}
    assert set(labels[holdout.tested]).isdisjoint(labels[[*holdout.training, *holdout.familiar]])
    assert set(holdout.training).isdisjoint(holdout.familiar)
    assert len(holdout.training) >= 0.3 * len(reference)


def test_batches_of_sorted_cells_are_not_held_out(reference):
    holdout = hold_out(as_reference(reference, batch=reference.label("cell_type"), donor="one"), 0)
    assert set(holdout.unit) == {"cells"}


@pytest.mark.parametrize("case", ["no labels", "one protein", "normalised", "constant", "rarely measured"])
def test_unusual_references_are_assessed(reference, query, case):
    protein = reference.protein
    changes = {
        "no labels": {"cells": reference.cells[[]]},
        "one protein": {"protein": protein[["CD19"]]},
        "normalised": {"protein": np.log1p(protein) - 3, "protein_is_counts": False},
        "constant": {"protein": protein.assign(CD3=np.float32(0))},
        "rarely measured": {"protein": protein.assign(CD3=protein["CD3"].iloc[:2])},
    }
    result = adtbench.impute(query, replace(reference, **changes[case]), "knn", trust=True)
    assert result.var.loc["CD19", "pearson"] > 0.7
    assert np.isfinite(result.layers["lower"][:, result.var_names.get_loc("CD19")]).all()
    assert ("cell_types" in result.uns) == (case != "no labels")
    assert result.var["ceiling"].isna().all() == (case == "normalised")
    if case in ("constant", "rarely measured"):
        assert result.var.loc["CD3", "verdict"] == "untested"
