"""`net(x)` against onnxruntime, on the same cores and in the same precision."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Job, Table, job_memory, require_agreement
from benchmarks.models import label, network, onnx_model
from nnspec.engine.threads import cores

# Tiny, narrow, deep and wide, each with its number of rows.
SHAPES = {(2, 3, 2): 1_000_000, (16, 32, 16, 4): 200_000, (5, *[50] * 6, 5): 50_000, (784, 128, 64, 10): 20_000}
ACTIVATIONS = ("tanh", "sigmoid", "relu")


def ours(topology: tuple[int, ...], activation: str, rows: int | None, dtype: str) -> Job:
    net, x = network(topology, activation), _inputs(topology, rows, dtype)
    row = x[0]
    return (lambda: net(x, dtype)) if rows else (lambda: net(row))


def runtime(topology: tuple[int, ...], activation: str, rows: int | None, dtype: str) -> Job:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    model = onnx_model(network(topology, activation), dtype).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed, outputs = {"x0": _inputs(topology, rows, dtype)}, [session.get_outputs()[0].name]
    return lambda: session.run(outputs, feed)[0]


def run_batches(folder: Path) -> None:
    _compare("Batches in float64", 1.5, "float64", batches=True)
    _compare("Batches in float32", None, "float32", batches=True)


def run_rows(folder: Path) -> None:
    _compare("One row in float64", 1.5, "float64", batches=False)


def _compare(title: str, target: float | None, dtype: str, batches: bool) -> None:
    table = Table(title, {"onnxruntime": target})
    for topology, rows in SHAPES.items():
        for activation in ACTIVATIONS:
            contenders = [partial(c, topology, activation, rows if batches else None, dtype) for c in (ours, runtime)]
            jobs = [contender() for contender in contenders]
            require_agreement(jobs[0]().ravel(), jobs[1]().ravel(), 1e-12 if dtype == "float64" else 1e-4)
            case = f"{label(topology)} {activation}" + f", {rows:,} rows" * batches
            table.add(case, jobs, list(map(job_memory, contenders)) if batches else ())
    table.close()


def _inputs(topology: tuple[int, ...], rows: int | None, dtype: str) -> np.ndarray:
    return np.random.default_rng(1).standard_normal((rows or 1, topology[0]), np.dtype(dtype))
