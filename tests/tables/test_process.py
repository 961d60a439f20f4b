"""What needs a real process: pipes, terminals, signals and a full disk."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import MODELS, run_process

pty = pytest.importorskip("pty")
resource = pytest.importorskip("resource")

ROWS = b"1.5,2.5\n" * 2**19
"""More than one block."""


def start(*args, program=("-m", "nnspec"), **options):
    return subprocess.Popen([sys.executable, *program, "eval", *map(str, args)], **options)


def names():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_closed_pipe_ends_quietly(models, format):
    Path("in").write_bytes(ROWS)
    with start(models["ab"], "in", "--format", format, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ended_mid_write(models, ending):
    Path("out.csv").write_text("old")
    with start(models["ab"], "-o", "out.csv", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while not any(path.stat().st_size for path in Path().glob(".*.tmp")):
            process.stdin.write(ROWS)
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert Path("out.csv").read_text() == "old"
    assert ending == signal.SIGKILL or names() == ["out.csv"]


def test_ctrl_c_ends_a_wait_for_standard_input(models):
    with start(models["ab"], "-o", "out.csv", stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(ROWS[: 2**18])  # More than a pipe holds, so this returns once they are being read.
        process.stdin.flush()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) != 0
    assert names() == []


@pytest.mark.parametrize(("piped", "noted"), [("0.1 0.2\n", True), (None, False)])
def test_a_puzzle_file_does_not_ignore_a_pipe_unsaid(piped, noted):
    source = {"input": piped} if piped else {"stdin": subprocess.DEVNULL}
    result = run_process("eval", MODELS / "puzzle.txt", **source)
    assert (len(result.stdout.split()), "add - as the INPUT" in result.stderr) == (6, noted)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk(models, name):
    Path("in").write_bytes(ROWS)
    Path(name).write_text("old")
    result = run_process(
        "eval", models["ab"], "in", "-o", name, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert result.returncode == 2
    assert result.stderr.startswith(f"{name}: error[file-access]: cannot write")
    assert (Path(name).read_text(), names()) == ("old", ["in", name])


@pytest.mark.usefixtures("small_blocks")
def test_a_late_bad_row_leaves_the_old_file(refusal):
    Path("out.csv").write_text("old")
    refusal("1,2\n" * 500 + "1,x\n", "-o", "out.csv")
    assert (Path("out.csv").read_text(), names()) == ("old", ["in", "out.csv"])


def test_the_output_may_not_be_the_file_behind_standard_input(models):
    Path("in.csv").write_text("1,2\n")
    with Path("in.csv").open() as stream:
        assert run_process("eval", models["ab"], "-o", "in.csv", stdin=stream).returncode == 2
    assert Path("in.csv").read_text() == "1,2\n"


def on_terminal(*args, stream, **options):
    ours, theirs = pty.openpty()
    start(*args, **{stream: theirs}, **options).wait()
    os.write(theirs, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    return shown.decode()


def test_progress_shows_on_a_terminal(models):
    Path("in").write_bytes(ROWS * 2)
    program = ("-c", "from nnspec.cli import main, progress; progress.DELAY_SECONDS = 0; main()")
    shown = on_terminal(models["ab"], "in", "-o", "out.csv", stream="stderr", program=program)
    assert "50%" in shown
    assert "100%  1,048,576 rows" in shown


def test_a_kept_cell_cannot_drive_the_terminal(models):
    Path("in").write_text("id,a,b\n\x1b[2J,1,2\n")
    assert on_terminal(models["ab"], "in", "--keep", "id", stream="stdout") == "id,y\r\n\\x1b[2J,21.0\r\n$"


def test_help_loads_neither_numpy_nor_polars():
    check = "import sys, nnspec.cli.eval; sys.exit('numpy' in sys.modules or 'polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
