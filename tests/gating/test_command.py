import sys
from pathlib import Path

import anndata
import pandas as pd
import pytest

from adtbench import cli
from adtbench.data import public
from adtbench.data.convert import to_anndata, to_mudata
from adtbench.errors import AdtbenchError
from adtbench.gating import api

pytestmark = pytest.mark.usefixtures("short_training")


@pytest.fixture(scope="module")
def folder(reference, query, classifier, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gate")
    to_mudata(reference).write(folder / "cite.h5mu")
    to_anndata(query).write_h5ad(folder / "query.h5ad")
    classifier.save(folder / "saved.adtbench")
    return folder


@pytest.fixture
def run(folder, reference, tmp_path, monkeypatch):
    """Run `adtbench gate`, with the simulator in place of the public reference. Gives its error, or 0."""
    read = api.read_dataset
    monkeypatch.setattr(
        api, "read_dataset", lambda name, options: read(reference if name == "hao2021" else name, options)
    )
    monkeypatch.setenv(public.CACHE_VARIABLE, str(tmp_path))
    monkeypatch.chdir(folder)

    def command(line):
        monkeypatch.setattr(sys, "argv", ["adtbench", "gate", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code

    return command


def test_training_saving_and_calling_again(run, query):
    assert (
        run("--reference cite.h5mu --query query.h5ad --marker cd45ra --output a.csv --save m.adtbench") == 0
    )
    assert run("--model m.adtbench --query query.h5ad --marker CD45RA --output b.h5ad") == 0
    table, again = pd.read_csv("a.csv", index_col="cell"), anndata.read_h5ad("b.h5ad").obs
    assert list(table) == list(again) == ["probability", "call", "subset", "novelty", "novel", "reason"]
    assert list(table.index) == list(query.cells.index)
    assert list(table["call"].dropna()) == list(again["call"].dropna())


def test_the_default_reference_is_trained_on_once(run, monkeypatch):
    assert run("--query query.h5ad --output first.tsv") == 0
    monkeypatch.delattr(api, "_train")
    assert run("--query query.h5ad --output second.tsv") == 0
    assert Path("first.tsv").read_text() == Path("second.tsv").read_text()
    with pytest.raises(NameError):
        run("--query query.h5ad --output other.tsv --marker CD4")


@pytest.mark.parametrize(
    "line, message",
    [
        ("--query query.h5ad", "--output"),
        ("--query query.h5ad --output query.h5ad", "also an input"),
        ("--query query.h5ad --output no.xlsx", "must end in"),
        ("--query query.h5ad --output no.csv --save no.csv", "same file"),
        ("--query query.h5ad --output no.csv --cell-type kind", "--query-cell-type"),
        ("--query query.h5ad --output no.csv --classifier forest", "rbf_svm"),
        ("--query query.h5ad --output no.csv --model saved.adtbench --marker CD4", "calls CD45RA"),
        (
            "--query query.h5ad --output no.csv --model saved.adtbench --reference cite.h5mu",
            "trained already",
        ),
        ("--query query.h5ad --output no.csv --reference cite.h5mu --marker CD999", "CD999"),
        ("--query query.h5ad --output no.csv --reference cite.h5mu --marker IgG1_control", "population"),
    ],
)
def test_mistakes_are_named_and_write_nothing(run, line, message):
    assert message in run(line)
    assert not list(Path().glob("no.*"))


def test_a_mistyped_query_is_named_before_the_reference_is_fetched(tmp_path, monkeypatch):
    monkeypatch.setenv("ADTBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(api, "_train", lambda *_: pytest.fail("It began to train."))
    with pytest.raises(AdtbenchError, match=r"absent\.h5ad"):
        api.gate(tmp_path / "absent.h5ad")
