"""Running one job for each file on a dask.distributed cluster whose workers share our storage."""

from __future__ import annotations

import logging
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from nnspec.core.rows.matching import has_default_names
from nnspec.diagnostics import NnspecError, error, import_extra, shorten
from nnspec.engine.threads import cores
from nnspec.files import access
from nnspec.tables.job import Job, Report

_CONNECT_SECONDS = 10


def run_on_cluster(job: Job, outputs: Mapping[str, str], folder: str, address: str) -> Iterator[Report | NnspecError]:
    """Each input's outcome, in their order. The scheduler gives the files of a worker that dies to another."""
    distributed = import_extra("distributed", "dask")
    if job.options.by_position or has_default_names(job.net.inputs):
        # Each worker must know the first header, which fixes the order of the columns. A pipe can be read only once.
        for path in (path for path in outputs if not Path(path).is_fifo()):
            with suppress(NnspecError):
                if job.reader.look_at_header(path):
                    break
    with ExitStack() as stack:
        # A worker that is killed cannot tidy up, so workers write only into a folder that is removed afterwards.
        with access(folder, "write"):
            staging = Path(tempfile.mkdtemp(prefix=".nnspec-", dir=folder)).absolute()
            stack.callback(shutil.rmtree, staging, ignore_errors=True)
            shutil.copymode(folder, staging)
        client = stack.enter_context(_connect(distributed, address, len(outputs)))
        if address == "local":
            client.run(_ignore_interrupts)
        staged = {path: staging / Path(output).name for path, output in outputs.items()}
        shared_job = client.submit(_same, job, pure=False)  # The network travels once, and again if it is lost.
        futures = {
            path: client.submit(_run, shared_job, str(Path(path).absolute()), str(staged[path]), pure=False)
            for path in outputs
        }
        for path, future in futures.items():
            try:
                report: Report = future.result()
                _move(staged[path], outputs[path])
                yield report
            except NnspecError as caught:
                yield caught
            except Exception as failure:  # Whatever goes wrong on another machine comes back as its own type.
                reason = shorten(f"{type(failure).__name__}: {failure}", 200)
                help = "each worker needs this version of nnspec, and the files at the same paths"
                yield error("usage", f"the cluster could not evaluate this file ({reason})", help, file=path)


def _connect(distributed: Any, address: str, files: int) -> Any:
    try:
        if address != "local":
            return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        return distributed.Client(
            n_workers=min(files, cores()),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            set_as_default=False,
        )
    except (OSError, ValueError, RuntimeError, TypeError) as failure:
        raise error("usage", f"cannot reach a dask scheduler at {address}: {shorten(str(failure), 120)}") from None


def _ignore_interrupts() -> None:
    """Ctrl-C reaches local workers too, and each would print a traceback. Closing the client ends them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _same(job: Job) -> Job:
    return job


def _run(job: Job, path: str, output: str) -> Report:
    return job.run([path], output)


def _move(staged: Path, output: str) -> None:
    with access(output, "write"):
        with suppress(FileNotFoundError):
            shutil.copymode(output, staged)
        staged.replace(os.path.realpath(output))
