from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adtbench.benchmark.plan import Outline, describe_plan, gated_splits, make_plan
from adtbench.benchmark.prepared import Annotation
from adtbench.benchmark.scenarios import SCENARIOS, Study, divide, list_splits, with_groups
from adtbench.benchmark.splits import Split
from adtbench.errors import AdtbenchError
from adtbench.methods import registry


@pytest.fixture(scope="module")
def blood(simulated):
    return Annotation(simulated.cells, simulated.protein, True, {})


def divided(study, datasets, groups=None):
    datasets = {name: with_groups(data, groups or {}) for name, data in datasets.items()}
    return {
        split: divide(split, datasets[split.reference_dataset], datasets[split.dataset], study.max_cells)
        for split in list_splits(study, datasets, groups or {})
    }


def planned(simulated, datasets, scenarios, methods=("mean",), **settings):
    outlines = {name: Outline(data, simulated.genes, simulated.rna.nnz) for name, data in datasets.items()}
    unfitted = [registry.create(name) for name in methods]
    return make_plan(Study(scenarios, **settings), outlines, {}, unfitted, {}), outlines


def test_no_cell_is_ever_on_both_sides_and_ids_are_unique(blood):
    other = replace(blood, cells=blood.cells.add_prefix("other", axis=0))
    other = replace(other, protein=blood.protein.set_axis(other.cells.index))
    splits = divided(Study(SCENARIOS, repeats=2), {"a": blood, "b": other})
    assert {split.scenario for split in splits} == set(SCENARIOS)
    assert len({split.id for split in splits}) == len(splits)
    for reference, query in splits.values():
        assert len(reference.cells) > 0
        assert len(query.cells) > 0
        assert reference.cells.index.intersection(query.cells.index).empty


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6), st.integers(0, 1000))
def test_the_standard_split_rounds_each_types_share_up(sizes, seed):
    cells = pd.DataFrame({"cell_type": np.repeat([f"type{n}" for n in range(len(sizes))], sizes)})
    data = Annotation(cells, pd.DataFrame({"CD3": np.ones(len(cells))}), True, {})
    reference, query = divide(Split("a", "standard", "", 1, "a", seed), data, data, 100)
    assert reference.cells["cell_type"].value_counts().sort_index().tolist() == [
        -(-4 * n // 5) for n in sizes
    ]
    assert len(reference.cells) + len(query.cells) == len(cells)


def test_training_sizes_are_nested_and_share_the_standard_query(blood):
    (standard, query), *smaller = divided(Study(["standard", "size"]), {"a": blood}).values()
    previous = set()
    for share, (reference, own_query) in zip(Study().sizes, smaller, strict=True):
        assert own_query.cells.index.equals(query.cells.index)
        assert 0 <= len(reference.cells) - share * len(standard.cells) < 5
        assert previous < set(reference.cells.index) <= set(standard.cells.index)
        previous = set(reference.cells.index)


def test_the_users_own_split_is_kept(blood):
    sides = np.resize(["train", "train", "test", ""], len(blood.cells))
    [(reference, query)] = divided(
        Study(["standard"]), {"a": replace(blood, cells=blood.cells.assign(split=sides))}
    ).values()
    assert list(reference.cells.index) == list(blood.cells.index[sides == "train"])
    assert list(query.cells.index) == list(blood.cells.index[sides == "test"])


def test_coarse_groups_are_held_out_whole_and_other_types_stay_in_the_reference(blood):
    groups = {"CD4 T": "T", "CD8 T": "T", "B": "B"}
    splits = {
        split.setting: sides
        for split, sides in divided(Study(["held_out_type"]), {"a": blood}, groups).items()
    }
    assert list(splits) == ["B", "T"]
    assert [set(side.cells["cell_type"]) for side in splits["T"]] == [{"B", "NK", "Mono"}, {"CD4 T", "CD8 T"}]


def test_repeats_hold_out_every_donor_once(blood):
    splits = divided(Study(["held_out_donor"], repeats=4, seed=7), {"a": blood})
    assert sorted(split.setting for split in splits) == ["donor1", "donor2", "donor3", "donor4"]
    for split, (reference, query) in splits.items():
        assert set(query.cells["donor"]) == {split.setting}
        assert split.setting not in set(reference.cells["donor"])


@pytest.mark.parametrize(
    ("dropped", "added"),
    [([], ["held_out_batch"]), (["batch"], ["held_out_donor"]), (["batch", "donor"], [])],
)
def test_the_default_adds_batches_or_else_donors(blood, dropped, added):
    splits = divided(Study(), {"a": replace(blood, cells=blood.cells.drop(columns=dropped))})
    assert [split.scenario for split in splits] == ["standard", *added]


def test_a_pair_shares_antibodies_under_the_querys_names(blood):
    other = replace(blood, protein=blood.protein[["CD19", "CD4"]].add_suffix("_TotalSeqB").assign(CD33=1))
    splits = divided(Study(["between_datasets"], max_cells=300), {"a": blood, "b": other})
    sides = {(split.reference_dataset, split.dataset): sides for split, sides in splits.items()}
    assert len(sides) == 4
    reference, query = sides["a", "b"]
    assert list(reference.protein) == list(query.protein) == ["CD4_TotalSeqB", "CD19_TotalSeqB"]
    assert (reference.protein["CD4_TotalSeqB"] == blood.protein["CD4"][reference.cells.index]).all()
    assert set(reference.cells["batch"]).isdisjoint(query.cells["batch"])
    assert {len(side.cells) for pair in sides.values() for side in pair} == {300}


def test_what_a_dataset_cannot_support_is_skipped_with_its_reason(simulated, blood):
    rare = replace(blood, cells=blood.cells.assign(cell_type=["rare"] * 4 + ["common"] * 896))
    bare = replace(blood, cells=blood.cells[[]], protein=blood.protein[["CD3"]].set_axis(["CD33"], axis=1))
    plan, _ = planned(simulated, {"rare": rare, "bare": bare}, SCENARIOS, ["mean", "scmmt"])
    skipped = {row["id"]: row["skipped"] for row in plan.splits}
    assert skipped["rare__held_out_type__rare"] == "the query would have 4 cells, and 20 are needed"
    assert skipped["bare__within_type"] == "the dataset has no cell type labels"
    assert skipped["bare__held_out_donor"] == "the dataset has no donor labels"
    assert skipped["bare__between_datasets__rare"] == "the datasets share no antibody"
    assert skipped["bare__standard"] is None
    tasks = {(task["split"], task["method"]): task["skipped"] for task in plan.tasks}
    assert "labels" in tasks["bare__standard", "scmmt"]
    assert tasks["rare__standard", "scmmt"] is None


def test_a_pretrained_method_sits_out_the_size_and_type_scenarios(simulated, blood):
    method = registry.create("sctranslator", {"checkpoint": "model.pt", "vocabulary": "folder"})
    outlines = {"a": Outline(blood, simulated.genes, 1)}
    plan = make_plan(Study(["standard", "size", "within_type", "held_out_type"]), outlines, {}, [method], {})
    assert [task["split"] for task in plan.tasks if not task["skipped"]] == ["a__standard"]


def test_the_plan_counts_tasks_and_names_those_unlikely_to_fit(simulated, blood):
    plan, _ = planned(simulated, {"a": blood}, ["standard"], ["mean", "babel"], repeats=3)
    assert describe_plan(plan, 6000) == ["Method tasks: 6 (splits: 3, methods: 2)"]
    assert "babel on a__standard," in describe_plan(plan, 600)[1]


def test_at_the_papers_size_the_plan_warns_of_the_hungry_methods_only(simulated, blood):
    methods = [registry.create(name) for name in ("adtnet", "seurat", "scmmt")]
    plan = make_plan(
        Study(["standard"]), {"a": Outline(blood, simulated.genes, 286_000_000)}, {}, methods, {}
    )
    assert ": scmmt on a__standard," in describe_plan(plan, 6144)[1]


def test_gating_takes_the_splits_that_have_the_marker(simulated, blood):
    lacking = replace(blood, protein=blood.protein.drop(columns="CD45RA"))
    plan, outlines = planned(
        simulated, {"a": blood, "b": blood, "c": lacking}, ["standard", "between_datasets"]
    )
    expected = ["a__standard", "a__between_datasets__b", "b__standard", "b__between_datasets__a"]
    assert gated_splits(plan, outlines, "cd45ra") == expected
    with pytest.raises(AdtbenchError, match="CD99"):
        gated_splits(plan, outlines, "CD99")
