"""`net(x)` against onnxruntime, on the same cores and in the same precision."""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import nnspec
from benchmarks.measure import Job, Table, job_memory, require_agreement
from benchmarks.models import label, network, onnx_model, residual_network, tabular_network
from nnspec.engine.threads import cores

# Tiny, narrow, deep and wide, each with its number of rows.
SHAPES = {(2, 3, 2): 1_000_000, (16, 32, 16, 4): 200_000, (5, *[50] * 6, 5): 50_000, (784, 128, 64, 10): 20_000}
CASES = {
    **{
        f"{label(topology)} {activation}": (partial(network, topology, activation), rows)
        for topology, rows in SHAPES.items()
        for activation in ("tanh", "sigmoid", "relu")
    },
    "12-64-64-3 gelu": (partial(network, (12, 64, 64, 3), "gelu"), 50_000),
    "10-32-2, 3 residual blocks": (partial(residual_network, 10, 32, 3, 2), 50_000),
    "12 scaled and 4 categorical columns": (partial(tabular_network, 12, 4, 5), 100_000),
}
MID_SIZED = ("16-32-16-4 tanh", "5-50x6-5 relu", "10-32-2, 3 residual blocks", "12 scaled and 4 categorical columns")
_WARM_UP_SECONDS = 0.2
"""Of calls before the timing, for both sides. nnspec compiles within these."""


def ours(case: str, rows: int | None, dtype: str) -> Job:
    net = CASES[case][0]()
    x = _inputs(net, rows, dtype) if rows else _inputs(net, 1, dtype)[0]
    return lambda: net(x, dtype)


def runtime(case: str, rows: int | None, dtype: str) -> Job:
    import onnxruntime

    net, options = CASES[case][0](), onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores()
    model = onnx_model(net, dtype).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed, outputs = {"x0": _inputs(net, rows or 1, dtype)}, [session.get_outputs()[0].name]
    return lambda: session.run(outputs, feed)[0]


def run_batches(folder: Path) -> None:
    large = [(case, rows) for case, (_, rows) in CASES.items()]
    _compare("Batches in float64", 3, "float64", large, memory=True)
    _compare("Batches in float32", 1.5, "float32", large)
    _compare("Mid-sized batches in float64", None, "float64", [(c, n) for c in MID_SIZED for n in (100, 1000, 10_000)])


def run_rows(folder: Path) -> None:
    _compare("One row in float64", 3, "float64", [(case, None) for case in CASES])


def _compare(
    title: str, target: float | None, dtype: str, cases: Sequence[tuple[str, int | None]], memory: bool = False
) -> None:
    table = Table(title, {"onnxruntime": target})
    for case, rows in cases:
        contenders = [partial(contender, case, rows, dtype) for contender in (ours, runtime)]
        jobs = [contender() for contender in contenders]
        for job in jobs:
            end = time.perf_counter() + _WARM_UP_SECONDS
            while time.perf_counter() < end:
                job()
        exact = dtype == "float64" and "gelu" not in case
        require_agreement(jobs[0]().ravel(), jobs[1]().ravel(), 1e-12 if exact else 1e-4)
        table.add(f"{case}, {rows:,} rows" if rows else case, jobs, list(map(job_memory, contenders)) if memory else ())
    table.close()


def _inputs(net: nnspec.Network, rows: int, dtype: str) -> np.ndarray:
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, len(net.inputs)), np.dtype(dtype))
    for index, column in enumerate(net.inputs):
        if column.categories:
            x[:, index] = rng.integers(column.width, size=rows)
    return x
