"""A rewrite loses nothing: not when it is cut off, and not what someone else wrote meanwhile."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import MODELS, run

import nnspec

pytest.importorskip("resource")

IRIS = (MODELS / "iris.nn.yaml").read_text()
FILES = {
    "base.nn.yaml": IRIS,
    "theirs.nn.yaml": IRIS.replace("name: iris", "name: flowers"),
    "messy.nn.yaml": IRIS.replace("0.99903905", "0.5") + "\n\n",
    "old.csv": "earlier,results\n",
}
REWRITES = [
    ["fmt", "messy.nn.yaml"],
    ["test", "--record", "messy.nn.yaml"],
    ["test", "--add", "iris.csv", "messy.nn.yaml"],
    ["convert", "theirs.nn.yaml", "messy.nn.yaml", "--update"],
    ["merge", "base.nn.yaml", "messy.nn.yaml", "theirs.nn.yaml"],
]
COMMANDS = [
    *REWRITES,
    ["convert", "theirs.nn.yaml", "base.nn.yaml", "--force"],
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


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    shutil.copy(MODELS / "iris.csv", tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_the_old_file_stays_whole(tmp_path, command, ending):
    handler, status = ENDINGS[ending]
    program = [sys.executable, "-B", "-c", SCRIPT.format(handler=handler), *command]
    done = subprocess.run(program, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES
    if ending == "disk full":
        assert "cannot write this file" in done.stderr
        assert {path.name for path in tmp_path.iterdir()} == {*FILES, "iris.csv"}


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_a_read_only_file_is_left_alone(tmp_path, command):
    for name in FILES:
        (tmp_path / name).chmod(0o444)
    result = run(*command)
    assert (result.exit_code, "read-only" in result.stderr) == (2, True)
    assert {name: (tmp_path / name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize("command", REWRITES, ids=" ".join)
def test_an_edit_during_the_run_survives(tmp_path, command, monkeypatch):
    edited = IRIS + "# A late thought.\n"
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "messy.nn.yaml").write_text(edited))
    result = run(*command)
    assert (result.exit_code, "changed by something else" in result.stderr) == (2, True)
    assert (tmp_path / "messy.nn.yaml").read_text() == edited


def test_each_of_several_runs_at_once_adds_its_row_or_fails(tmp_path):
    command = [sys.executable, "-m", "nnspec", "test", "base.nn.yaml", "--add", "-"]
    runs = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) for _ in range(3)]
    for number, process in enumerate(runs):
        process.stdin.write(f"{number},1,1,1\n".encode())
        process.stdin.close()
    succeeded = [number for number, process in enumerate(runs) if process.wait() == 0]
    assert sorted(example.input[0] for example in nnspec.load("base.nn.yaml").examples[4:]) == succeeded != []


@pytest.mark.parametrize("command", REWRITES, ids=" ".join)
def test_line_ends_stay(tmp_path, command):
    path = tmp_path / "messy.nn.yaml"
    path.write_bytes(before := FILES[path.name].replace("\n", "\r\n").encode())
    run(*command)
    after = path.read_bytes()
    assert after != before
    assert after.count(b"\r\n") == after.count(b"\n")
    assert run("fmt", "--check", path).exit_code == 0
