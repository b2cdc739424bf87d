from dataclasses import replace

import anndata
import mudata
import numpy as np
import pandas as pd
import pytest

import adtbench
from adtbench.data.convert import to_anndata, to_mudata
from adtbench.data.read import read_dataset
from adtbench.data.transforms import transformed_protein
from adtbench.errors import AdtbenchError
from adtbench.methods import registry
from adtbench.methods.fitting import fit_predict
from adtbench.metrics import pearson


@pytest.mark.parametrize("name", ["seurat", "sclinear", "mrna"])
@pytest.mark.parametrize("trust", [None, True])
def test_impute_returns_what_the_method_predicts_from_the_whole_reference(name, trust, reference, query):
    result = adtbench.impute(query, reference, method=name, seed=3, trust=trust)
    pd.testing.assert_frame_equal(
        result.to_df(), fit_predict(registry.create(name, seed=3), reference, query)
    )
    assert ("verdict" in result.var) == bool(trust)
    assert ("lower" in result.layers) == (bool(trust) and name != "mrna")


def test_the_result_records_how_it_was_made(reference, query):
    about = adtbench.impute(query, reference, "knn", transform="log1p", seed=7).uns["adtbench"]
    assert (about["method"], about["transform"], about["seed"]) == ("knn", "log1p", 7)
    assert about["species"] == "human"
    assert about["versions"]["adtbench"] == adtbench.__version__


def test_the_result_goes_beside_an_anndata_which_can_still_be_saved(reference, query, tmp_path):
    reference = replace(
        reference, protein=reference.protein.rename(columns={"CD3": "TCRa/b", "CD4": "TCRa|b"})
    )
    data = to_anndata(query)
    data.obsm["protein"] = query.protein.copy()
    result = adtbench.impute(data, reference, "knn", trust=True)
    data.write_h5ad(tmp_path / "query.h5ad")
    data = anndata.read_h5ad(tmp_path / "query.h5ad")

    pd.testing.assert_frame_equal(data.obsm["protein"], query.protein, check_index_type=False)
    assert (query.rna != data.X).nnz == 0
    np.testing.assert_array_equal(data.obsm["imputed"], result.X)
    np.testing.assert_array_equal(data.obs["imputed_novelty"], result.obs["novelty"])
    assert (result.var_names[0], data.obsm["imputed_upper"].columns[0]) == ("TCRa/b", "TCRa|b")
    assert data.uns["imputed"]["proteins"].loc["CD19", "verdict"] == result.var.loc["CD19", "verdict"]

    adtbench.impute(data, reference, "mean")
    assert data.uns["imputed"]["method"] == "mean"
    assert "imputed_upper" not in data.obsm
    assert "imputed_novel" not in data.obs


@pytest.mark.filterwarnings("ignore:::mudata")
def test_a_mudata_gets_the_result_by_barcode_and_never_as_measured(model, query, tmp_path):
    both = to_mudata(query)
    data = mudata.MuData({"prot": both["prot"][::-1].copy(), "rna": both["rna"][20:].copy()})
    model.predict(data)
    result = model.predict(data)
    data.write(tmp_path / "query.h5mu")
    imputed = mudata.read_h5mu(tmp_path / "query.h5mu").obsm["imputed"]
    np.testing.assert_array_equal(imputed.loc[result.obs_names], result.X)
    assert imputed.loc[query.cells.index[:20]].isna().all(axis=None)
    assert data.obs.loc[query.cells.index[:20], "imputed_novel"].all()
    np.testing.assert_array_equal(read_dataset(data).protein, query.protein[20:])


def test_measured_protein_is_never_replaced(model, query):
    flat = to_anndata(query)
    flat.obsm["protein"] = query.protein
    for data, key in [(flat, "protein"), (to_mudata(query), "prot")]:
        with pytest.raises(AdtbenchError, match="data of its own"):
            model.predict(data, key_added=key)
    model.predict(flat, key_added=None)
    assert list(flat.obsm) == ["protein"]


def test_no_cell_depends_on_the_others_or_on_the_order_of_genes(model, query):
    rows = np.flatnonzero(query.label("cell_type") == "B")[::-1]
    whole, part = model.predict(query)[rows], model.predict(query.select(rows, query.genes.index[::-1]))
    np.testing.assert_allclose(part.X, whole.X, atol=1e-4)
    np.testing.assert_allclose(part.layers["upper"], whole.layers["upper"], atol=1e-4)
    np.testing.assert_allclose(part.obs["novelty"], whole.obs["novelty"], atol=1e-4)


def test_batches_that_only_share_a_name_can_be_declared_new(model, query, capsys):
    matched = model.predict(query)
    assert "batches batch1, batch2 are predicted as stained" in capsys.readouterr().err
    new, renamed = model.for_new_batches().predict(query), model.predict(query.in_new_batch())
    assert not capsys.readouterr().err
    np.testing.assert_array_equal(new.layers["upper"], renamed.layers["upper"])
    assert not np.allclose(new.X, matched.X)
    assert new.obs["batch"].tolist() == query.cells["batch"].tolist()


@pytest.mark.parametrize("donor", [None, "a stranger", "donor1"])
def test_a_batch_name_counts_only_with_a_donor_of_that_batch(model, query, donor, capsys):
    """donor1 was stained in batch1, and these cells are of batch2."""
    cells = query.select(query.label("batch") == "batch2")

    def labelled(**labels):
        return replace(cells, cells=cells.cells[[]].assign(**labels).dropna(axis="columns"))

    by_chance = model.predict(labelled(batch="batch2", donor=donor))
    assert "The batch names batch2 are ignored" in capsys.readouterr().err
    assert "matched_batches" not in by_chance.uns["adtbench"]
    np.testing.assert_array_equal(by_chance.X, model.predict(labelled()).X)
    declared = model.for_same_batches().predict(labelled(batch="batch2", donor=donor))
    np.testing.assert_array_equal(declared.X, model.predict(cells).X)
    assert not np.allclose(declared.X, by_chance.X)


def test_missing_genes_are_reported_and_widen_the_intervals(model, query, capsys):
    kept = query.genes.index[np.arange(len(query.genes)) % 10 >= 3]
    whole, part = model.predict(query), model.predict(query.select(genes=kept))
    assert "175 of the model's 250 genes (70%)" in capsys.readouterr().err
    np.testing.assert_allclose(part.uns["samples"]["gene_coverage"], 0.7, rtol=1e-5)
    truth = transformed_protein(query, "clr").to_numpy()
    assert pearson(part.X, truth).mean() > pearson(whole.X, truth).mean() - 0.05
    widths = [(result.layers["upper"] - result.layers["lower"]).mean() for result in (whole, part)]
    assert widths[1] > widths[0]
    assert part.obs["novel"].mean() < 0.1


def test_coverage_is_that_of_each_cells_own_gene_panel(model, query):
    panels = np.array([np.ones(250, bool), np.arange(250) % 5 > 0])
    panel = (query.label("batch") == "batch2").astype(int)
    counts = query.rna.multiply(panels[panel]).tocsr()
    atlas = replace(query, rna=counts, cells=query.cells.assign(gene_panel=panel), gene_panels=panels)
    result = model.predict(atlas)
    by_batch = result.uns["samples"].groupby("batch", observed=True)["gene_coverage"].mean()
    np.testing.assert_allclose(by_batch, [1, 0.8], rtol=1e-5)
    alone = model.predict(query.select(panel == 1, query.genes.index[panels[1]]))
    np.testing.assert_allclose(result.X[panel == 1], alone.X, atol=1e-4)
    np.testing.assert_allclose(result.obs["novelty"][panel == 1], alone.obs["novelty"], atol=1e-4)


def test_too_few_genes_are_refused(model, reference, query):
    with pytest.raises(AdtbenchError, match="60 of the model's 250 genes"):
        model.predict(query.select(genes=query.genes.index[:60]))
    with pytest.raises(AdtbenchError, match="20 of the reference's 250 genes"):
        adtbench.impute(query.select(genes=query.genes.index[:20]), reference, "knn")


def test_a_tiny_reference_gives_an_untested_model(reference, capsys):
    assert adtbench.fit(reference.select(np.arange(60)), "knn").trust is None
    assert "untested" in capsys.readouterr().err
    assert adtbench.fit(reference.select(np.arange(100)), "knn").trust.intervals


def test_a_method_that_needs_the_query_cannot_be_saved(reference, query, tmp_path):
    with pytest.raises(AdtbenchError, match="needs the query's RNA"):
        adtbench.fit(reference, "seurat")
    with pytest.raises(AdtbenchError, match="cannot be saved"):
        adtbench.fit(reference, "seurat", query=query).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("key", ["adtbench", "protein", "adt"])
def test_a_result_under_any_key_is_never_read_as_measured(model, query, key, tmp_path):
    data = to_anndata(query)
    result = model.predict(data, key_added=key)
    data.write_h5ad(tmp_path / "query.h5ad")
    assert read_dataset(data).protein is None
    assert read_dataset(tmp_path / "query.h5ad").protein is None
    with pytest.raises(AdtbenchError, match="not a measurement"):
        read_dataset(result)
