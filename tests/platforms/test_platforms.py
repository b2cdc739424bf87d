"""`make test-platforms`: the pipeline under real container engines and a real Slurm."""

import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
from launch import (
    AWKWARD,
    AWKWARD_TYPE,
    ROOT,
    Run,
    awkward_study,
    command,
    copy_pipeline,
    environment,
    faulty_methods,
    launch,
)

from adtbench import __version__
from adtbench.methods import registry

pytestmark = pytest.mark.platforms

STANDARD = ("--scenarios", "standard")
# A task sees copies of its inputs in a folder of its own, as on AWS Batch.
COPY_ONLY = "process { stageInMode = 'copy'; stageOutMode = 'copy'; scratch = true }"
READ_ONLY = "podman.runOptions = '--read-only'"


def config(folder, text):
    (folder / "extra.config").write_text(text.replace("; ", "\n"))
    return "-c", folder / "extra.config"


def pearson(run):
    return run.table("scores").pivot(index="protein", columns="method", values="pearson")


def assert_same_scores_in_own_containers(run, local, image):
    done = run.table("resources").query("outcome == 'done'").set_index("method")
    print(done["startup_s"].round(1).to_string())
    assert list(done.index) == [
        name for name, method in registry.methods().items() if not method.facts.pretrained
    ]
    for name, container in done["container"].items():
        assert container.endswith(image.format(registry.method_class(name).facts.environment, __version__))
    difference = (pearson(run).mean() - pearson(local).mean()).abs()
    print(difference.round(6).to_string())
    # The images hold other builds of BLAS and torch, and a briefly trained network amplifies their rounding.
    for name in done.index:
        assert difference[name] < (1e-4 if registry.method_class(name).facts.environment == "core" else 0.02)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    return launch(tmp_path_factory.mktemp("local"), "-profile", "test,local", *STANDARD)


def test_a_killed_run_resumes_to_the_same_tables_and_times(local, tmp_path):
    names = ["mean", "mrna", "knn", "sclinear"]
    arguments = ("-profile", "test,local", *STANDARD, "--methods", ",".join(names), "-executor.cpus", "1")
    with subprocess.Popen(
        command(*arguments), cwd=tmp_path, env=environment(), stdout=subprocess.PIPE, text=True
    ) as running:
        started = (line for line in running.stdout if "Submitted process > BENCHMARK:IMPUTE" in line)
        for _ in range(3):
            next(started)
        running.send_signal(signal.SIGTERM)
        running.communicate()
    before = (
        Run(tmp_path, running.returncode, "").trace().query("process == 'IMPUTE' and status == 'COMPLETED'")
    )
    assert 0 < len(before) < len(names)

    resumed = launch(tmp_path, *arguments, "-resume")
    pd.testing.assert_frame_equal(pearson(resumed)[names], pearson(local)[names])
    tables = {name: resumed.table(name) for name in ("resources", "scores", "summary")}
    seconds = tables["resources"].set_index("method")["realtime_s"]
    for task in before.itertuples():
        assert seconds[task.tag.split("/")[1]] == pytest.approx(float(task.realtime) / 1000)

    again = launch(tmp_path, *arguments, "-resume")
    assert again.output.count("Submitted process") == 1
    for name, table in tables.items():
        pd.testing.assert_frame_equal(again.table(name), table)


def test_podman_from_a_git_url_with_no_shared_files(local, tmp_path, monkeypatch):
    clone = copy_pipeline(tmp_path / "clone")
    for step in (
        "init -q -b main",
        "add .",
        "-c user.name=test -c user.email=test@localhost commit -qm test",
        "clone -q --bare . ../adtbench.git",
    ):
        subprocess.run(["git", *step.split()], cwd=clone, check=True)
    monkeypatch.setenv("NXF_OFFLINE", "false")  # Offline, Nextflow clones not even a local repository.
    monkeypatch.setenv("NXF_ASSETS", str(tmp_path / "assets"))
    arguments = ("-profile", "test,podman", *STANDARD, *config(tmp_path, f"{COPY_ONLY}; {READ_ONLY}"))
    run = launch(tmp_path / "run", *arguments, pipeline=f"file:{tmp_path}/adtbench.git")
    assert_same_scores_in_own_containers(run, local, "adtbench-{}:{}")


def test_apptainer_on_slurm_with_equal_requests(local, tools, slurm, tmp_path):
    # Only root needs --no-privs.
    settings = config(tmp_path, "apptainer.runOptions = '--no-privs'; executor.pollInterval = '1s'")
    arguments = ("--image_dir", tools / "images", "--queue", "cells", "--cluster_options=--comment=adtbench")
    run = launch(tmp_path, "-profile", "test,slurm,apptainer", *STANDARD, *arguments, *settings)
    assert_same_scores_in_own_containers(run, local, "adtbench-{}-{}.sif")

    jobs = [
        dict(re.findall(r"(\S+?)=(\S*)", line))
        for line in subprocess.getoutput("scontrol show job --oneliner").splitlines()
    ]
    methods = pd.DataFrame(job for job in jobs if "IMPUTE" in job["JobName"])
    assert len(methods) == pearson(run).shape[1]
    assert methods["ArrayJobId"].nunique() == 1
    requests = methods[["NumCPUs", "MinMemoryNode", "TimeLimit", "Partition", "Comment"]].drop_duplicates()
    assert requests.to_numpy().tolist() == [["1", "2.50G", "00:30:00", "cells", "adtbench"]]


@pytest.mark.parametrize("profile", ["conda", "singularity"])
def test_the_other_software_profiles(profile, local, tools, tmp_path, monkeypatch):
    """Apptainer also answers to the name singularity."""
    monkeypatch.setenv("NXF_CONDA_CACHEDIR", str(tools / "conda"))
    monkeypatch.setenv("CONDA_PKGS_DIRS", str(tools / "packages"))
    names = ["knn", "seurat"]
    run = launch(
        tmp_path,
        *("-profile", f"test,{profile}", *STANDARD, "--methods", ",".join(names)),
        *("--image_dir", tools / "images"),
        *config(tmp_path, "conda.useMicromamba = true; singularity.runOptions = '--no-privs'"),
    )
    pd.testing.assert_frame_equal(pearson(run), pearson(local)[names], atol=1e-3)
    # The environment's Python did the work, and not the one that `--python` names.
    version = run.table("pipeline_info/versions").set_index("software")["version"]["python"]
    assert f"python={version.rpartition('.')[0]}\n" in (ROOT / "envs/core.yml").read_text()
    assert not any(sys.executable in script.read_text() for script in tmp_path.glob("work/*/*/.command.sh"))


@pytest.mark.parametrize("profile", ["podman", "slurm"])
def test_faulty_methods_and_awkward_names(profile, tmp_path, request):
    if profile == "slurm":
        request.getfixturevalue("slurm")
    run = launch(
        tmp_path / "run",
        *(
            "-profile",
            f"test,{profile}",
            *awkward_study(tmp_path),
            "--scenarios",
            "held_out_type",
            "--queue",
            "cells",
        ),
        *(
            "--methods",
            "mrna",
            "--external_methods",
            faulty_methods(tmp_path),
            "--method_memory",
            "1.GB",
            "--method_time",
            "60s",
        ),
    )
    resources = run.table("resources")
    assert dict(zip(resources["method"], resources["outcome"], strict=True)) == {
        "mrna": "done",
        "hog": "out of memory",
        "sleeper": "out of time",
        "crasher": "crashed",
        "babbler": "bad output",
    }
    assert (run.trace()["attempt"] == 1).all()
    assert run.table("scores")[["dataset", "setting"]].drop_duplicates().to_numpy().tolist() == [
        [f"a/{AWKWARD}", AWKWARD_TYPE]
    ]


def test_the_originals_beside_ours(realdata, tmp_path):
    names = ["seurat", "scipenn", "scmmt"]
    run = launch(
        tmp_path,
        *(
            "-profile",
            "podman",
            "--input",
            realdata / "data/tenx_pbmc10k.h5mu",
            "--split_column",
            "split",
            *STANDARD,
        ),
        *(
            "--method_cpus",
            "1",
            "--protocol",
            "paper",
            "--methods",
            ",".join(names),
            "--external_methods",
            ",".join(names),
        ),
    )
    table = run.table("resources").set_index("method").assign(pearson=pearson(run).mean())
    print(table[["outcome", "pearson", "realtime_s", "peak_rss_mb"]].to_string())
    assert (table["outcome"] == "done").all()
    # Two seeds of the authors' scMMT differ by 0.05.
    for name, tolerance in zip(names, (0.005, 0.015, 0.06), strict=True):
        assert table["pearson"][name] == pytest.approx(table["pearson"][f"{name}_original"], abs=tolerance)
