"""--dask, on real clusters on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import run, run_process

distributed = pytest.importorskip("distributed")


def written():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


def test_a_local_cluster_gives_what_one_process_does(models):
    Path("one.csv").write_text("a,b\n1,2\n,\n")
    Path("bad.csv").write_text("a,b\n1,x\n")
    args = ("eval", models["ab"], "bad.csv", "one.csv", "-o", "out/")
    result = run_process(*args, "--dask", "local")
    assert (result.returncode, written()) == (1, {"one.csv": "y\n21.0\n"})
    assert result.stderr.replace(f"{Path.cwd()}{os.sep}", "") == run(*args).stderr


def test_workers_know_the_order_that_the_first_header_fixed(models):
    Path("one.csv").write_text("p,q\n1,2\n")
    Path("two.csv").write_text("q,p\n2,1\n")
    with distributed.LocalCluster(
        1, processes=False, dashboard_address=None, protocol="tcp", host="127.0.0.1"
    ) as local:
        run("eval", models["unnamed"], "one.csv", "two.csv", "-o", "out/", "--dask", local.scheduler_address)
    assert written() == {"one.csv": "y\n21.0\n", "two.csv": "y\n21.0\n"}


def test_a_closed_port(models, monkeypatch):
    monkeypatch.setattr("nnspec.tables.cluster._CONNECT_SECONDS", 0.2)
    Path("one.csv").write_text("1,2\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = run("eval", models["ab"], "one.csv", "-o", "out/", "--dask", f"127.0.0.1:{unused.getsockname()[1]}")
    assert (result.exit_code, written()) == (2, {})
    assert "cannot reach a dask scheduler" in result.stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_ctrl_c_ends_a_local_cluster_quietly(models):
    os.mkfifo("slow.csv")
    command = [sys.executable, "-m", "nnspec", "eval", models["ab"], "slow.csv", "-o", "out/", "--dask", "local"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        with Path("slow.csv").open("w"):  # Returns once a worker reads it.
            os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate()[1].strip(), written()) == (b"Aborted!", {})


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_the_results_are_complete_after_a_worker_is_killed(models):
    for number in range(3):
        Path(f"{number}.csv").write_text(f"{number},2\n")
    os.mkfifo("slow.csv")  # Holds a worker in the middle of its job for as long as the test wants.
    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, ThreadPoolExecutor() as pool:
        inputs = ["0.csv", "slow.csv", "1.csv", "2.csv"]
        running = pool.submit(
            run_process, "eval", models["ab"], *inputs, "-o", "out/", "--dask", client.scheduler.address
        )
        while not list(Path("out").glob("*/.slow.csv.*")):
            assert not running.done(), running.result().stderr
            time.sleep(0.05)
        Path("whole").write_text("5,6\n")
        Path("whole").replace("slow.csv")
        for pid in client.run(os.getpid).values():  # Their nannies start new ones.
            os.kill(pid, signal.SIGKILL)
        assert running.result().returncode == 0, running.result().stderr
    assert written() == {"0.csv": "y\n20.0\n", "1.csv": "y\n21.0\n", "2.csv": "y\n22.0\n", "slow.csv": "y\n65.0\n"}
