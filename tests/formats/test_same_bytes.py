"""Every format is written and read the same under another locale, hash seed and folder."""

import os
import shutil
import subprocess
import sys

import pytest
from support import MODELS

SCRIPT = """
import locale, sys, nnspec
from nnspec.formats import FORMATS
locale.setlocale(locale.LC_ALL, "")
print(locale.localeconv()["decimal_point"])
iris, puzzle = (nnspec.load(f"{sys.argv[1]}/{name}.nn.yaml") for name in ("iris", "puzzle"))
relu = nnspec.Network.from_matrices([layer.matrix for layer in iris.layers], ["relu", "identity"])
for format in FORMATS.values():
    if format.writes:
        path = "model" + format.suffixes[0]
        nnspec.save({"puzzle": puzzle, "nnet": relu}.get(format.name, iris), path)
        if format.reads:
            nnspec.save(nnspec.load(path), f"from-{format.name}.yaml")
"""


def written(folder, **environment):
    folder.mkdir()
    command = [sys.executable, "-c", SCRIPT, MODELS]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=True)
    return done.stdout.strip(), {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_german_locale_changes_no_byte(tmp_path):
    build = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(build, capture_output=True, check=False).returncode:
        pytest.skip("glibc's locale sources are not installed")
    point, plain = written(tmp_path / "plain", LC_ALL="C", PYTHONHASHSEED="1")
    comma, german = written(tmp_path / "german", LC_ALL="de_DE", LOCPATH=str(tmp_path), PYTHONHASHSEED="2")
    assert (point, comma) == (".", ",")
    assert len(plain) == 13
    assert german == plain
