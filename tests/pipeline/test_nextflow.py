import json
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pytest
from launch import AWKWARD, AWKWARD_TYPE, ROOT, awkward_study, copy_pipeline, faulty_methods, launch

from adtbench.data.convert import to_anndata
from adtbench.data.simulate import FOLLOWS_STATE, simulate
from adtbench.methods import registry
from adtbench.metrics import pearson

pytestmark = pytest.mark.nextflow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    pipeline = copy_pipeline(folder / "pipeline")
    externals = f"{ROOT}/externals/example.yaml,{faulty_methods(folder, ['crasher'])}"
    arguments = [
        *("-profile", "test,local", *awkward_study(folder), "--scenarios", "within_type,between_datasets"),
        *(
            "--methods",
            "mean,sctranslator",
            "--external_methods",
            externals,
            "--method_options.ridge.penalty",
            "30",
        ),
    ]
    run = launch(folder / "run", *arguments, pipeline=pipeline)
    tables = {name: run.table(name) for name in ("scores", "resources", "splits", "methods")}
    return SimpleNamespace(run=run, arguments=arguments, pipeline=pipeline, trace=run.trace(), **tables)


@pytest.mark.smoke
def test_awkward_names_reach_the_tables_unharmed(study):
    assert set(study.scores["dataset"]) == {f"a/{AWKWARD}"}
    assert set(study.scores["setting"]) == {AWKWARD_TYPE}
    assert study.splits["skipped"].fillna("").tolist() == ["", "there is only one dataset"]


@pytest.mark.smoke
def test_an_external_method_is_scored_beside_ours(study):
    scores = study.scores.pivot(index="protein", columns="method", values="pearson")
    assert (scores["mean"] == 0).all()
    assert scores.loc["CD45RA", "ridge"] > 0.7
    assert json.loads(study.methods.set_index("method").loc["ridge", "changed_options"]) == {"penalty": 30}
    predicted = anndata.read_h5ad(
        study.run.folder / f"results/predictions/{study.splits['split'][0]}/ridge.h5ad"
    )
    assert predicted.shape == (study.splits["query_cells"][0], 13)
    assert "ridge" in (study.run.folder / "results/report.html").read_text()


@pytest.mark.smoke
def test_every_method_has_an_outcome_and_the_traces_figures(study):
    resources = study.resources.set_index("method")
    assert resources["outcome"].to_dict() == {
        "mean": "done",
        "sctranslator": "not applicable",
        "ridge": "done",
        "crasher": "crashed",
    }
    assert "Method tasks: 3 " in study.run.output
    assert "crasher: crashed on 1 of 1 splits: exit status 3: Error: no licence" in study.run.output
    tasks = study.trace[study.trace["process"].isin(["IMPUTE", "EXTERNAL"])]
    assert len(tasks[["cpus", "memory", "time"]].drop_duplicates()) == 1
    for task in tasks[~tasks["tag"].str.endswith("crasher")].itertuples():
        row = resources.loc[task.tag.split("/")[1]]
        assert row["realtime_s"] == pytest.approx(task.realtime / 1000)
        assert row["peak_rss_mb"] == pytest.approx(int(task.peak_rss) / 2**20, abs=1)
        assert row["peak_mb"] >= row["peak_rss_mb"]


def test_no_methods_task_is_given_the_truth(study):
    for task in study.trace[study.trace["process"].isin(["IMPUTE", "EXPORT", "EXTERNAL"])].itertuples():
        [folder] = (study.run.folder / "work").glob(f"{task.hash}*")
        assert not {"truth.h5ad", "protein.h5ad", "target.h5ad"} & {path.name for path in folder.iterdir()}


def test_resume_reruns_only_what_changed(study):
    def resume(*more):
        run = launch(study.run.folder, *study.arguments, *more, "-resume", pipeline=study.pipeline)
        trace = run.trace()
        return run, set(trace.loc[trace["status"] != "CACHED", "process"])

    with (study.pipeline / "src/adtbench/methods/knn.py").open("a") as file:
        file.write("# Another method has changed.\n")
    run, rerun = resume()
    assert rerun == {"CHECK", "PLAN", "EXTERNAL", "REPORT"}
    pd.testing.assert_frame_equal(
        *(table.query("method != 'crasher'") for table in (run.table("resources"), study.resources))
    )

    method = study.pipeline / "src/adtbench/methods/mean.py"
    method.write_text(method.read_text().replace("np.tile(self.means,", "np.tile(self.means + 9,"))
    run, rerun = resume()
    assert rerun == {"CHECK", "PLAN", "IMPUTE", "EXTERNAL", "SCORE", "REPORT"}
    assert run.table("scores").query("method == 'mean'")["nrmse"].min() > 3


def test_a_run_in_which_nothing_was_scored_fails_and_new_limits_are_tried_afresh(tmp_path):
    arguments = ["-profile", "test", "--methods", "mean", "--scenarios", "standard", "-resume"]
    for megabytes in (20, 30):
        run = launch(tmp_path, *arguments, "--method_memory", f"{megabytes}.MB", fails=True)
        assert "Nothing was scored" in run.output
        assert f"out of memory on 1 of 1 splits: it needed more than {megabytes} MB" in run.output
    assert "Cached process > BENCHMARK:SPLIT" in run.output


def test_the_test_profile_runs_every_method_and_gates(tmp_path):
    run = launch(
        tmp_path,
        "-profile",
        "test",
        "--scenarios",
        "standard",
        "--gate",
        "CD45RA",
        "--gate_classifiers",
        "logistic,majority",
    )
    outcomes = run.table("resources").set_index("method")["outcome"]
    expected = {
        name: "not applicable" if method.facts.pretrained or registry.missing_extra(method) else "done"
        for name, method in registry.methods().items()
    }
    assert outcomes.to_dict() == expected
    scores = run.table("scores").pivot(index="protein", columns="method", values="pearson")
    assert (scores.loc[list(FOLLOWS_STATE), ["adtnet", "seurat", "sclinear", "knn"]] > 0.8).all(axis=None)
    assert (scores.loc[list(FOLLOWS_STATE), "mrna"] < 0.3).all()
    assert len(run.table("summary")) == len(outcomes)
    assert {"nextflow", "adtbench", "torch"} <= set(run.table("pipeline_info/versions")["software"])
    assert run.table("gating")["balanced_accuracy"].max() > 0.9


def test_one_model_imputes_many_queries_and_a_bad_one_stops_no_other(tmp_path):
    query = simulate(cells=120, seed=1)
    to_anndata(query.rna_only()).write(tmp_path / "my cells.h5ad")
    (tmp_path / "broken.h5ad").write_text("no data")
    arguments = ("--query", tmp_path / "*.h5ad", "--query_batches", "new")
    run = launch(tmp_path / "run", "-profile", "test", *arguments, fails=True)
    assert run.output.count("Submitted process > IMPUTATION:FIT") == 1
    assert "Imputed 1 of 2" in run.output
    assert "adtnet/broken: " in run.output
    [path] = (run.folder / "results/imputed/adtnet").glob("my_cells*.h5ad")
    result = anndata.read_h5ad(path)
    assert "matched_batches" not in result.uns["adtbench"]
    imputed = result.to_df()
    assert pearson(imputed[["CD19"]].to_numpy(), np.log1p(query.protein[["CD19"]].to_numpy())) > 0.8
    assert path.with_suffix(".html").is_file()
    assert (run.folder / "results/models/adtnet.adtbench").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-profile", "test", "--method", "knn"], "Unknown parameter --method. Is --methods meant?"),
        (["-profile", "test", "--method_memory", "8"], "--method_memory takes an amount such as 8.GB"),
        (["-profile", "test", "--methods", "suerat"], "--methods has no 'suerat'"),
        (["-profile", "test,apptainer", "--image_dir", "empty"], "images ENVIRONMENTS=core SIF="),
        (
            ["-profile", "test,awsbatch", "--queue", "q"],
            "AWS Batch needs --aws_region, --aws_workdir, --image_registry",
        ),
    ],
)
def test_a_faulty_launch_stops_with_one_message(tmp_path, arguments, message):
    run = launch(tmp_path, *arguments, fails=True)
    assert message in run.output
    assert "PREPARE" not in run.output


def test_help_lists_the_parameters_and_writes_nothing(tmp_path):
    assert "--method_memory" in launch(tmp_path, "--help").output
    assert not (tmp_path / "results").exists()
