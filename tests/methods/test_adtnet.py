import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from adtbench import store
from adtbench.data.dataset import UNLABELLED
from adtbench.data.simulate import FOLLOWS_GENE, FOLLOWS_STATE
from adtbench.data.transforms import transformed_protein
from adtbench.methods import registry
from adtbench.methods.common.encoder import Encoder, profile_genes
from adtbench.methods.fitting import fit_method, make_reference
from adtbench.methods.networks import adtnet as network
from adtbench.metrics import pearson
from benchmarks import adtnet_accuracy as benchmark

PREDICTABLE = [*FOLLOWS_GENE, *FOLLOWS_STATE]
BRIGHTER = 8


def fit(reference, **options):
    method = registry.create("adtnet", {"max_steps": 150} | options)
    return fit_method(method, make_reference(method.facts, reference, transform="log1p"))


def accuracy(predicted, query, proteins=PREDICTABLE):
    return pearson(
        predicted[proteins].to_numpy(), transformed_protein(query, "log1p")[proteins].to_numpy()
    ).mean()


def in_batch(data, name):
    return replace(data, cells=data.cells.assign(batch=name))


@pytest.fixture(scope="module")
def fitted(reference):
    return fit(reference)


@pytest.fixture(scope="module")
def stained(reference):
    """A model of three batches: the second stains CD4 far brighter, and lacks CD19. The third has no name."""
    batch = np.array(["dim", "bright", UNLABELLED])[np.arange(len(reference)) % 3]
    protein = reference.protein.copy()
    protein.loc[batch == "bright", "CD4"] *= BRIGHTER
    protein.loc[batch == "bright", "CD19"] = np.nan
    return fit(replace(in_batch(reference, batch), protein=protein), max_steps=300)


@given(cells=st.lists(st.integers(0, 199), min_size=1, max_size=30, unique=True))
def test_a_cell_does_not_depend_on_the_others(fitted, query, cells):
    alone = fitted.predict(query.select(np.array(cells)))
    np.testing.assert_allclose(alone, fitted.predict(query).iloc[cells], atol=1e-4)


@given(factor=st.floats(0.01, 1000))
def test_the_unit_of_counts_does_not_matter(fitted, query, factor):
    new = query.in_new_batch()
    scaled = replace(new, rna=new.rna * np.float32(factor))
    np.testing.assert_allclose(fitted.predict(scaled), fitted.predict(new), atol=1e-3)


def test_a_known_batch_gets_its_staining_and_any_other_the_average(stained, query):
    dim, bright, new = (stained.predict(in_batch(query, name)) for name in ("dim", "bright", "new"))
    assert (bright - dim)["CD4"].mean() == pytest.approx(np.log(BRIGHTER), rel=0.2)
    assert (new - dim)["CD4"].mean() == pytest.approx(np.log(BRIGHTER) / 3, abs=0.2)


def test_rna_of_another_experiment_overrules_a_batch_name(stained, query):
    factors = np.random.default_rng(0).lognormal(0, 0.8, len(query.genes)).astype(np.float32)
    foreign = replace(query, rna=query.rna.multiply(factors).tocsr())
    dim, bright = (stained.predict(in_batch(foreign, name)) for name in ("dim", "bright"))
    assert (bright - dim)["CD4"].abs().mean() < 0.05


def test_without_a_name_the_batch_is_guessed_from_rna(reference, query):
    def second_is_marked(data):
        """The second batch has more of a few genes, and stains an isotype control brighter."""
        second = data.label("batch") == "batch2"
        marked = np.outer(second, np.arange(len(data.genes)) % 25 == 24)
        protein = data.protein.copy()
        protein.loc[second, "IgG1_control"] *= BRIGHTER
        return replace(data, rna=data.rna.multiply(1 + 2 * marked).tocsr().astype("f"), protein=protein)

    model, cells = fit(second_is_marked(reference), max_steps=500), second_is_marked(query)
    guessed, new = (
        model.predict(shown)["IgG1_control"].groupby(cells.label("batch")).mean().diff().iloc[1]
        for shown in (replace(cells, cells=cells.cells.drop(columns="batch")), cells.in_new_batch())
    )
    assert abs(new) < 0.3
    assert 0.5 < guessed < np.log(BRIGHTER)


def test_a_protein_that_a_batch_lacks_comes_from_the_other_batches(stained, query):
    bright, new = (stained.predict(in_batch(query, name)) for name in ("bright", "new"))
    np.testing.assert_allclose(bright["CD19"], new["CD19"], atol=1e-5)
    assert accuracy(new, query, ["CD19"]) > 0.8
    assert new["CD19"].mean() == pytest.approx(np.log1p(query.protein["CD19"]).mean(), abs=0.15)


def test_missing_genes_cost_little_and_are_not_zeros(fitted, query):
    present = np.random.default_rng(0).random(len(query.genes)) > 0.3
    zeroed = replace(query, rna=query.rna.multiply(present).tocsr().astype(np.float32))
    full, partial = fitted.predict(query), fitted.predict(query.select(genes=query.genes.index[present]))
    assert accuracy(partial, query) > accuracy(full, query) - 0.03
    assert (partial - full).abs().mean(axis=None) < (fitted.predict(zeroed) - full).abs().mean(axis=None) / 2


def test_a_gene_that_half_the_reference_lacks_is_profiled_on_the_other_half(reference):
    target, panel = np.log1p(reference.protein.to_numpy()), np.arange(len(reference)) % 2
    panels = np.ones((2, len(reference.genes)), bool)
    panels[1, ::3] = False
    counts = reference.rna.multiply(panels[panel]).tocsr()
    merged = replace(
        reference, rna=counts, cells=reference.cells.assign(gene_panel=panel), gene_panels=panels
    )
    whole, half = profile_genes(reference, target), profile_genes(merged, target)
    assert np.abs(half.mean - whole.mean).mean() < 0.02
    assert np.abs(half.relevance - whole.relevance * np.sqrt(panels.mean(axis=0))).mean() < 0.05
    encoder = Encoder.fit(merged, target, np.random.default_rng(0))
    true, filled = (encoder.encode(data.rna, *data.panels())[1::2, ::3] for data in (reference, merged))
    assert np.corrcoef(true.ravel(), filled.ravel())[0, 1] > 0.6


def test_keeps_the_genes_that_follow_protein(reference):
    genes = fit(reference, genes=100, max_steps=1).genes.index
    assert len(genes) == 100
    assert {"CD8A", "CD19", "CD14"} <= set(genes)
    assert not {"PDCD1", "IL2RA"} & set(genes)


def test_importance_is_the_slope_of_the_prediction(fitted, query, monkeypatch):
    cells, spread = query.in_new_batch(), fitted.method.encoder.spread()
    importance, before = fitted.importance(cells), fitted.predict(cells)
    assert importance.loc["CD8a"].idxmax() == "CD8A"
    nudge, encode = 0.01 * spread * (fitted.genes.index == "CD8A"), Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda *arguments: encode(*arguments) + nudge)
    slope = (fitted.predict(cells) - before).mean() / 0.01 / fitted.method.panel["spread"]
    np.testing.assert_allclose(importance["CD8A"], slope, atol=1e-3)


def test_a_constant_protein_and_a_lone_protein(reference, query):
    predicted = fit(replace(reference, protein=reference.protein.assign(CD14=0.0)), max_steps=5).predict(
        query
    )
    assert (predicted["CD14"] == 0).all()
    alone = fit(replace(reference, protein=reference.protein[["CD19"]]), max_steps=60).predict(query)
    assert accuracy(alone, query, ["CD19"]) > 0.8


def test_trains_as_well_without_bfloat16(fitted, reference, query, monkeypatch):
    monkeypatch.setattr(network, "product_dtype", lambda device: torch.float32)
    assert accuracy(fit(reference).predict(query), query) > accuracy(fitted.predict(query), query) - 0.01


def test_a_saved_model_predicts_without_torch(fitted, tmp_path):
    store.save(tmp_path / "model", "test", {}, fitted.method.state())
    script = """
import pathlib, sys
from adtbench import store
from adtbench.data.simulate import simulate
from adtbench.methods import registry
method = registry.create("adtnet")
method.restore(store.load(pathlib.Path(sys.argv[1]))[2])
assert len(method.predict(simulate(5, 250))) == 5 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("pbmc10k", (0.88, 0.73)),
        ("Liu", (0.675, 0.27)),
        ("Liu, unseen donors", (0.655, 0.25)),
        ("Liu, unseen batch", (0.38, 0.18)),
        ("pbmc10k -> Wang", (0.915, 0.65)),
        ("pbmc10k -> lymphoma", (0.65,)),
        ("Liu -> pbmc10k", (0.74, 0.55)),
    ],
)
def test_accuracy_on_real_data(realdata, name, least):
    reference, query = benchmark.reference_and_query(realdata, name)
    assert (benchmark.scores(benchmark.fit("adtnet", reference, query), query)[: len(least)] > least).all()
