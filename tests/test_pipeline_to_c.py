"""The whole way from training to a device: the scaler must not get lost on it."""

import shutil
import subprocess

import pytest
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nnspec


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_c_gives_the_pipelines_answers_on_raw_inputs(tmp_path):
    x, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((4,), solver="lbfgs", alpha=5, random_state=0)).fit(x, y)
    examples = list(map(nnspec.Example, x[::20], pipeline.predict_proba(x[::20])))
    nnspec.save(nnspec.from_sklearn(pipeline).replace(examples=examples, tolerance=1e-12), tmp_path / "wine.c")
    subprocess.run(["gcc", "-std=c99", "-DWINE_SELF_TEST", "wine.c", "-lm", "-o", "wine"], cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "wine"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "9" in done.stdout
