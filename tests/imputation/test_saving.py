import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import adtbench
from adtbench import store
from adtbench.data.convert import to_mudata
from adtbench.errors import AdtbenchError


def test_a_loaded_model_gives_the_same_answer(model, saved, query):
    loaded = adtbench.load(saved)
    assert (repr(loaded), loaded.about) == (repr(model), model.about)
    before, after = model.predict(query), loaded.predict(query)
    np.testing.assert_array_equal(after.X, before.X)
    np.testing.assert_array_equal(after.layers["lower"], before.layers["lower"])
    pd.testing.assert_frame_equal(after.obs, before.obs)
    pd.testing.assert_frame_equal(after.var, before.var)
    for name in ("cell_types", "drivers"):
        pd.testing.assert_frame_equal(after.uns[name], before.uns[name])


def test_a_model_is_never_saved_over_its_reference(reference, tmp_path):
    path = tmp_path / "reference.h5mu"
    to_mudata(reference).write(path)
    before = path.read_bytes()
    with pytest.raises(AdtbenchError, match="also an input"):
        adtbench.fit(path, "mean", trust=False).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_of_each_format_still_gives_its_answers(version):
    """Users keep such files. Never regenerate them: add a folder for each new format instead."""
    folder = Path(__file__).with_name(f"format{version}")
    model, expected = adtbench.load(folder / "model.adtbench"), anndata.read_h5ad(folder / "query.h5ad")
    result = model.predict(expected, key_added=None)
    np.testing.assert_allclose(result.X, expected.obsm["imputed"], atol=1e-3)
    for bound in ("lower", "upper"):
        np.testing.assert_allclose(result.layers[bound], expected.obsm[f"imputed_{bound}"], atol=1e-3)
    np.testing.assert_allclose(result.obs["novelty"], expected.obs["imputed_novelty"], atol=1e-3)
    assert (model.about["species"], model.about["transform"], len(model.genes)) == ("human", "clr", 60)
    assert result.var.loc["CD45RA", "verdict"] == "trustworthy"
    assert {"cell_types", "drivers"} <= set(result.uns)


def test_predicting_needs_no_torch(saved):
    script = (
        "import sys, adtbench; from adtbench.data.simulate import simulate; "
        "adtbench.load(sys.argv[1]).predict(simulate(20, 250)); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, saved], check=True)


def test_files_that_are_no_usable_model_are_refused(saved, tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-100])
    kind, description, tensors = store.load(saved)
    store.save(tmp_path / "other", "clustering", description, tensors)
    store.save(tmp_path / "hollow", kind, {}, tensors)
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", 99)
        store.save(tmp_path / "future", kind, description, tensors)
    messages = {
        "cut": "damaged",
        "other": "clustering",
        "hollow": "damaged",
        "future": "Upgrade",
        "none": "no model",
    }
    for name, message in messages.items():
        with pytest.raises(AdtbenchError, match=message):
            adtbench.load(tmp_path / name)
