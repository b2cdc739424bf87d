from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import adtbench
from adtbench.data.convert import to_anndata, to_mudata
from adtbench.data.reading import assemble
from adtbench.data.simulate import simulate
from adtbench.data.sparse import with_values
from adtbench.gating.choices import SEARCHED
from adtbench.gating.classifier import subsets
from adtbench.gating.examples import Examples
from adtbench.gating.published import logistic, select_genes
from adtbench.gating.reference import LabelledReference, Task
from adtbench.gating.search import Search, cross_validate

pytestmark = pytest.mark.usefixtures("short_training")


def accuracy(calls, data, marker="CD45RA"):
    return ((calls["call"] == "positive") == (data.protein[marker] > 50))[calls["call"].notna()].mean()


def test_t_cells_are_called_and_the_others_have_a_reason(classifier, query):
    calls, is_t = classifier.predict(to_anndata(query)), query.cells["cell_type"].str.endswith(" T")
    assert list(calls.index) == list(query.cells.index)
    assert accuracy(calls, query) > 0.97
    assert calls.loc[is_t, ["probability", "call", "subset", "novelty"]].notna().all(axis=None)
    assert calls.loc[~is_t, ["probability", "call", "subset"]].isna().all(axis=None)
    assert list(calls["reason"]) == list(("labelled " + query.cells["cell_type"]).mask(is_t, ""))
    assert (calls["subset"][calls["call"] == "positive"] == "naive").mean() > 0.9


def test_a_call_depends_on_no_other_cell_nor_on_the_order_of_genes(classifier, query):
    whole = classifier.predict(query, "rna")
    is_sorted = (whole["call"] == "positive").to_numpy()
    alone = classifier.predict(query.select(is_sorted, query.genes.index[::-1]), "rna")
    np.testing.assert_allclose(
        alone[["probability", "novelty"]], whole[["probability", "novelty"]][is_sorted], atol=1e-4
    )


@pytest.mark.parametrize("depth", [0.3, 5])
def test_calls_hold_at_another_depth(classifier, query, depth):
    counts = np.random.default_rng(0).poisson(depth * query.rna.data).astype(np.float32)
    assert accuracy(classifier.predict(replace(query, rna=with_values(query.rna, counts))), query) > 0.95


def test_other_lineages_are_novel_and_empty_cells_uncalled(classifier, query):
    counts = query.rna.copy()
    counts.data[: counts.indptr[1]] = 0
    calls, kind = classifier.predict(replace(query, rna=counts), "all"), query.cells["cell_type"]
    assert calls["reason"].iloc[0] == "too little RNA" and calls["call"].notna().sum() == len(query) - 1
    assert calls["novel"][kind == "B"].mean() > 0.8
    assert calls["novel"][kind == "CD4 T"].mean() < 0.1
    assert calls["subset"].notna().equals(kind.str.endswith(" T") & calls["call"].notna())


def test_a_query_without_t_cells_gets_no_call(classifier, query):
    assert classifier.predict(query.select(query.label("cell_type") == "B"))["call"].isna().all()


def test_absent_genes_are_not_read_as_silent(classifier, query, capsys):
    genes = query.genes.index
    assert accuracy(classifier.predict(query.select(genes=genes[np.arange(250) % 3 > 0])), query) > 0.95
    assert "of what the classifier reads" in capsys.readouterr().err
    with pytest.raises(adtbench.AdtbenchError, match="40% is needed"):
        classifier.predict(query.select(genes=genes[:30]))


def test_each_panel_of_a_merged_query_is_read_by_itself(classifier, query):
    kept = np.arange(250) % 3 > 0
    merged = replace(
        query,
        cells=query.cells.assign(gene_panel=np.arange(200) % 2),
        gene_panels=np.array([kept | True, kept]),
    )
    expected = classifier.log_odds(query.select(slice(1, None, 2), query.genes.index[kept]))
    np.testing.assert_allclose(classifier.log_odds(merged)[1::2], expected, atol=1e-3)


def test_a_query_with_ids_only(reference, query):
    ids = [f"ENSG{number:011}" for number in range(250)]
    named = replace(reference, genes=reference.genes.assign(gene_id=ids))
    bare = replace(query, genes=pd.DataFrame({"gene_id": ids}, ids), cells=query.cells[[]])
    calls = adtbench.gate(bare, named)
    assert accuracy(calls, query) > 0.95 and calls["call"].notna().mean() > 0.4


def test_any_marker_in_all_cells(reference, query):
    calls = adtbench.gate(query, reference, "cd19", cells="all")
    assert "subset" not in calls and calls["call"].notna().all()
    assert ((calls["call"] == "positive") == (query.cells["cell_type"] == "B")).mean() > 0.97


def test_subsets_from_rna_and_only_for_t_cells(reference, query):
    trained = adtbench.fit_gate(
        replace(reference, protein=reference.protein.drop(columns="CD62L")), cells="all"
    )
    calls, is_t = trained.predict(query), query.cells["cell_type"].str.endswith(" T")
    assert trained.about["homing"] == "smoothed CCR7 and SELL RNA"
    assert calls["subset"].notna().equals(is_t)
    assert ((calls["subset"] == "naive") == (query.protein["CD45RA"] > 50))[is_t].mean() > 0.9


def test_the_four_subsets():
    found = subsets(np.array([0.9, 0.1, 0.1, 0.9, 0.55, np.nan]), np.array([0.9, 0.9, 0.1, 0.1, 0.9, 0.9]))
    assert list(found[:5]) == ["naive", "TCM", "TEM", "TEMRA", "uncertain"] and pd.isna(found[5])


def test_probabilities_are_calibrated_where_rna_tells_only_part():
    data = simulate(3000, 100)
    is_naive = data.protein["CD45RA"].to_numpy() > 50
    positive = np.random.default_rng(1).random(3000) < np.where(is_naive, 0.75, 0.2)
    data = replace(data, protein=data.protein.assign(CD25=np.where(positive, 20, 1) * data.protein["CD279"]))
    calls = adtbench.gate(data.select(slice(2000, None)), data.select(slice(2000)), "CD25")
    np.testing.assert_allclose(calls["probability"].groupby(is_naive[2000:]).mean(), [0.2, 0.75], atol=0.08)


def test_genes_are_chosen_inside_the_folds():
    noise = simulate(200, 2000).rna
    margin = np.random.default_rng(0).choice([-1.0, 1.0], 200)
    examples = Examples(noise, np.ones(200), margin, np.empty((200, 0)), np.zeros(200, bool))
    validation = cross_validate(logistic, examples.folds(), {"up": 1, "down": 1, "logistic_c": 1}, 0)
    assert np.corrcoef(validation.scores, validation.positive)[0, 1] < 0.2


def test_thresholds_and_the_regulator_select_genes(reference):
    labelled = LabelledReference(reference, Task())

    def chosen(**settings):
        return set(labelled.training.genes.index[select_genes(labelled.examples.clear, settings)])

    assert "CCR7" in chosen(up=1, down=99) and "HNRNPLL" not in chosen(up=1, down=99)
    assert "HNRNPLL" in chosen(up=1, down=1) & chosen(up=1, down=99, correlates=0.01)
    assert LabelledReference(reference, Task(regulator="none")).examples.regulator is None


@pytest.fixture(scope="module")
def search(reference):
    labelled = LabelledReference(reference, Task())
    return labelled, Search(labelled.examples, rounds=2)


@pytest.mark.parametrize("name", SEARCHED)
def test_the_papers_classifiers_learn_and_survive_saving(search, name, query, tmp_path):
    from adtbench.gating.training import train

    trained = train(*search, name, subsets=False)
    trained.save(tmp_path / "model")
    calls = adtbench.load(tmp_path / "model").predict(query)
    assert accuracy(calls, query) > 0.95
    pd.testing.assert_frame_equal(calls, trained.predict(query))


def test_the_search_is_seeded_beyond_its_random_start(search):
    first, second = (Search(search[0].examples, rounds=11).tune("logistic")[0] for _ in range(2))
    assert first == second


def test_training_is_seeded(classifier, reference, query):
    pd.testing.assert_frame_equal(adtbench.gate(query, reference), classifier.predict(query))


def test_a_classifier_of_format_1_still_gives_its_calls():
    saved = Path(__file__).with_name("format_1")
    expected = pd.read_csv(saved / "expected.csv", index_col="cell")
    calls = adtbench.load(saved / "classifier.adtbench").predict(saved / "query.h5ad")
    np.testing.assert_allclose(calls["probability"], expected["probability"], atol=1e-4)
    assert list(calls["subset"].dropna()) == list(expected["subset"].dropna())


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_calls_can_be_assigned_to_cells_whose_barcodes_repeat(classifier, query, monkeypatch):
    monkeypatch.setattr("adtbench.gating.api.fit_gate", lambda *_, **__: classifier)
    data = to_anndata(query)
    data.obs_names = [f"cell{row % 50}" for row in range(len(query))]
    for calls in (classifier.predict(data), adtbench.gate(data)):
        data.obs["probability"] = calls["probability"]
        np.testing.assert_array_equal(data.obs["probability"], classifier.predict(query)["probability"])


@pytest.mark.parametrize("cells", ["t", "rna", ["CD8 T"]])
def test_a_query_in_blocks_is_called_as_a_whole(classifier, query, tmp_path, monkeypatch, cells):
    """Sorted by type, some blocks hold no T cell, and no cell of the type that is asked for."""
    ordered = query.select(np.argsort(query.label("cell_type"), kind="stable"))
    to_anndata(ordered).write_h5ad(tmp_path / "query.h5ad")
    whole = classifier.predict(ordered, cells)
    monkeypatch.setattr(assemble, "BLOCK_CELLS", 20)
    pd.testing.assert_frame_equal(classifier.predict(tmp_path / "query.h5ad", cells), whole, atol=1e-4)


def test_saving_never_replaces_the_reference(reference, tmp_path):
    path = tmp_path / "reference.h5mu"
    to_mudata(reference).write(path)
    with pytest.raises(adtbench.AdtbenchError, match="also an input"):
        adtbench.fit_gate(path).save(path)
