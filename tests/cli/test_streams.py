"""Trouble with standard output or error never changes a verdict, and never gives a traceback."""

import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from support import MODELS, run

from nnspec.diagnostics import NnspecError, error
from nnspec.tables.job import _in_order

XOR = (MODELS / "xor.nn.yaml").read_text()
FAILING = XOR.replace("-1.5", "-2.5")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    for name in "abc":
        Path(f"models/{name}.nn.yaml").write_text(FAILING)
    Path("xor.nn.yaml").write_text(XOR)
    Path("other.nn.yaml").write_text(XOR.replace("-1.5", "-1.25"))
    Path("broken.nn.yaml").write_text(XOR.replace("step", "stop"))


def start(command, stdout, stderr=subprocess.PIPE, before=None, **environment):
    program = [sys.executable, "-m", "nnspec", *command.split()]
    environment = os.environ | {"PYTHONUNBUFFERED": ""} | environment
    return subprocess.run(program, stdout=stdout, stderr=stderr, env=environment, preexec_fn=before, check=False)


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("test models", 1),
        ("validate broken.nn.yaml", 1),
        ("validate absent.nn.yaml", 2),
        ("diff xor.nn.yaml models/a.nn.yaml --max-change 0", 1),
        ("merge xor.nn.yaml other.nn.yaml models/a.nn.yaml -o -", 1),
        ("convert xor.nn.yaml -", 0),
        ("--help", 0),
    ],
)
def test_a_closed_pipe_leaves_the_verdict(command, status, closed_pipe):
    assert start(command, closed_pipe, closed_pipe).returncode == status


def test_a_closed_pipe_stops_eval_but_not_its_notes(closed_pipe):
    Path("rows.csv").write_text("p,q\n" + "0,1\n" * 20_000)
    done = start("eval xor.nn.yaml rows.csv --by-position", closed_pipe)
    assert (done.returncode, done.stderr.count(b"\n"), b"by position" in done.stderr) == (0, 1, True)


def test_a_closed_pipe_does_not_hide_a_bad_row_that_was_read_already():
    was_read = threading.Event()

    def blocks():
        yield "good rows"
        was_read.set()
        raise error("bad-value", "a bad row")

    def write(_):
        raise BrokenPipeError

    with pytest.raises(NnspecError, match="a bad row"):
        _in_order(lambda _: (was_read.wait(),), write, blocks())


def test_a_closed_pipe_does_not_cut_rewriting_short(closed_pipe):
    assert start("test models --record", closed_pipe, closed_pipe).returncode == 0
    assert run("test", "models").exit_code == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["--help", "test models", "convert xor.nn.yaml -", "eval xor.nn.yaml --examples"])
def test_a_full_disk_is_an_error(command):
    with Path("/dev/full").open("wb") as full:
        done = start(command, full)
    assert done.returncode == 2
    assert set(done.stderr.splitlines()) == {
        b"<stdout>: error[file-access]: cannot write this file: No space left on device"
    }


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command", ["schema", "init 50-50"])
def test_a_disk_that_fills_up_part_way_is_an_error(command, unbuffered):
    resource = pytest.importorskip("resource")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000))
    with Path("out").open("wb") as out:
        done = start(command, out, before=limit, PYTHONUNBUFFERED=unbuffered, PYTHONDONTWRITEBYTECODE="1")
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1)


def test_a_name_that_the_pipe_cannot_encode_is_spelt_out():
    Path("other.nn.yaml").write_text(FAILING.replace("both", "\N{GREEK SMALL LETTER ALPHA}"), "utf-8")
    done = start("diff xor.nn.yaml other.nn.yaml", subprocess.PIPE, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"\\u03b1" in done.stdout
