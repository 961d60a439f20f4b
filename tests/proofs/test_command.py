import json
import shlex
import signal
import subprocess
import sys

import pytest
from proofs.building import dense
from support import MODELS, random_network, run

import nnspec
from nnspec import Input, Network, Property


def write(tmp_path, net, *properties, name="model.nn.yaml"):
    path = tmp_path / name
    path.write_text(nnspec.dumps(net.replace(properties=properties)), "utf-8")
    return path


LINE = Network([dense([[2.0]])], inputs=[Input("x", range=(0, 1))], outputs=["y"])
TRUE, FALSE = Property("true", within={"y": (0, 2)}), Property("false", within={"y": (0, 1.99)})


def test_the_exit_code_is_0_only_if_there_are_properties_and_all_are_proven(tmp_path):
    assert run("prove", write(tmp_path, LINE)).exit_code == 1
    assert run("prove", write(tmp_path, LINE, TRUE, name="other.nn.yaml")).exit_code == 0
    assert run("prove", tmp_path).exit_code == 0
    assert run("prove", write(tmp_path, LINE, TRUE, FALSE)).exit_code == 1
    undecided = run("prove", write(tmp_path, LINE, Property("p", {"x": (0, 1e308)}, {"y": (0, sys.float_info.max)})))
    assert (undecided.exit_code, "property-undecided" in undecided.stdout) == (1, True)
    assert run("prove", tmp_path / "absent.nn.yaml").exit_code == 2
    assert run("prove", MODELS / "iris.nn.yaml", "--vnnlib", tmp_path / "absent").exit_code == 2


def test_json_and_github(tmp_path):
    path = write(tmp_path, LINE, TRUE, FALSE)
    assert json.loads(run("prove", path, "--format", "json").stdout) == [
        {"file": str(path), "name": "true", "verdict": "proven", "inputs": [], "outputs": []},
        {"file": str(path), "name": "false", "verdict": "refuted", "inputs": [[1.0]], "outputs": [[2.0]]},
    ]
    line = path.read_text().splitlines().index('  - name: "false"') + 1
    (annotation,) = run("prove", path, "--format", "github").stdout.splitlines()
    assert annotation.startswith("::error ")
    assert f",line={line}," in annotation


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (("age", "plan"), ("free", "pro")),
        (("it's $(x)", "a b"), ("x", "one, two")),
        (("a,b", "c=d"), ("<=50K", 'say "a=1"')),
        (("a", "b"), (False, True)),
    ],
)
def test_the_command_in_a_refutation_shows_it(tmp_path, names, labels):
    inputs = [
        Input(names[0], range=(-1, 0), missing=7.0),
        Input(names[1], categories=labels),
        Input("z", range=(-3, -3)),
    ]
    net = Network([dense([[1.0, 0.0, 10.0, 1.0]])], inputs=inputs, outputs=["y"])
    path = write(tmp_path, net, Property("p", within={"y": (None, 13)}), name="my model.nn.yaml")
    program, *words = shlex.split(run("prove", path).stdout.split("= help: run: ")[1])
    assert program == "nnspec"
    assert float(run(*words).stdout.split()[-1]) == 14


@pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal and signals")
def test_a_long_proof_shows_progress_and_ends_on_ctrl_c(tmp_path):
    import os
    import pty

    net = random_network([30, 40, 40, 1], "relu", inputs=[Input(range=(-3, 3))] * 30, outputs=["y"])
    path = write(tmp_path, net, Property("hard", within={"y": (None, 12)}))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "nnspec", "prove", path, "--timeout", "600"]
    with subprocess.Popen(
        command, stderr=theirs, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        os.close(theirs)
        shown = b""
        while b"%" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) != 0
        assert b"Traceback" not in os.read(ours, 10_000)
    os.close(ours)
