"""A write that fails or is cut off leaves the old file whole. The system's limit on file size does the cutting."""

import shutil
import signal
import subprocess
import sys

import pytest
from support import MODELS

pytest.importorskip("resource")

IRIS = (MODELS / "iris.nn.yaml").read_text()
FILES = {
    "base.nn.yaml": IRIS,
    "theirs.nn.yaml": IRIS.replace("name: iris", "name: flowers"),
    "messy.nn.yaml": IRIS + "\n\n",
    "stale.nn.yaml": IRIS.replace("0.99903905", "0.5"),
    "old.csv": "earlier,results\n",
}
COMMANDS = [
    ["fmt", "messy.nn.yaml"],
    ["test", "--record", "stale.nn.yaml"],
    ["merge", "base.nn.yaml", "messy.nn.yaml", "theirs.nn.yaml"],
    ["convert", "theirs.nn.yaml", "base.nn.yaml", "--force"],
    ["convert", "theirs.nn.yaml", "messy.nn.yaml", "--update"],
    ["eval", "base.nn.yaml", "iris.csv", "-o", "old.csv"],
]
# Past 100 bytes a write fails, as on a full disk, and the system sends SIGXFSZ, which the test may let act.
SCRIPT = """
import resource, signal
from nnspec.cli import main
signal.signal(signal.SIGXFSZ, {handler})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
main()
"""
ENDINGS = {
    "disk full": ("signal.SIG_IGN", 2),
    "killed": ("signal.SIG_DFL", -signal.SIGXFSZ),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_the_old_file_stays_whole(tmp_path, command, ending):
    shutil.copy(MODELS / "iris.csv", tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    handler, status = ENDINGS[ending]
    program = [sys.executable, "-B", "-c", SCRIPT.format(handler=handler), *command]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES
    if ending == "disk full":
        assert "cannot write this file" in done.stderr
        assert {path.name for path in tmp_path.iterdir()} == {*FILES, "iris.csv"}
