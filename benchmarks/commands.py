"""Whole processes: `nnspec eval` against glue scripts, and `nnspec validate` against check-jsonschema."""

from __future__ import annotations

import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

import nnspec
from benchmarks.loading import SCHEMA
from benchmarks.measure import Table, command_memory, require_agreement
from benchmarks.models import label, network, onnx_model

PROGRAMS = Path(sysconfig.get_path("scripts"))
ROWS = 1_000_000
CASES = [((2, 3, 2), "tanh"), ((16, 32, 16, 4), "tanh"), ((5, *[50] * 6, 5), "relu")]
_SCRIPT = """
import sys, numpy, onnxruntime, {engine} as engine
model, source, target = sys.argv[1:]
x = engine.read_csv(source).to_numpy()
[y] = onnxruntime.InferenceSession(model).run(None, {{"x0": numpy.ascontiguousarray(x)}})
engine.DataFrame({{f"y{{i + 1}}": column for i, column in enumerate(y.T)}}).{write}
"""
GLUE = [
    _SCRIPT.format(engine="pandas", write="to_csv(target, index=False)"),
    _SCRIPT.format(engine="polars", write="write_csv(target)"),
]


def run(folder: Path) -> None:
    _eval(folder)
    _validate(folder)


def _eval(folder: Path) -> None:
    import polars as pl

    table = Table(f"nnspec eval, {ROWS:,} CSV rows", {"pandas + onnxruntime": 5, "polars + onnxruntime": 1.75})
    model, onnx_file, source = folder / "model.nn.yaml", folder / "model.onnx", folder / "rows.csv"
    targets = [folder / f"results{number}.csv" for number in range(3)]
    for topology, activation in CASES:
        net = network(topology, activation)
        nnspec.save(net, model)
        onnx_file.write_bytes(onnx_model(net).SerializeToString())
        rows = np.random.default_rng(1).normal(size=(ROWS, topology[0])).round(6)
        pl.DataFrame(rows, schema=[column.name for column in net.inputs]).write_csv(source)
        commands: list[Sequence[object]] = [[PROGRAMS / "nnspec", "eval", model, source, "-o", targets[0]]]
        commands += [[sys.executable, "-c", s, onnx_file, source, t] for s, t in zip(GLUE, targets[1:], strict=True)]
        _add(table, f"{label(topology)} {activation}", commands)
        for target in targets[1:]:
            require_agreement(pl.read_csv(targets[0]).to_numpy(), pl.read_csv(target).to_numpy(), 1e-12)
    table.close()


def _validate(folder: Path) -> None:
    table = Table("nnspec validate", {"check-jsonschema": 1})
    for name in ("xor", "iris"):
        model = SCHEMA.parent.parent / "models" / f"{name}.nn.yaml"
        peer = [PROGRAMS / "check-jsonschema", "--schemafile", SCHEMA, model]
        _add(table, model.name, [[PROGRAMS / "nnspec", "validate", model], peer])
    table.close()


def _add(table: Table, case: str, commands: Sequence[Sequence[object]]) -> None:
    """Every command must exit with 0, which for the validators is their answer."""
    jobs = [partial(subprocess.run, list(map(str, c)), capture_output=True, check=True) for c in commands]
    table.add(case, jobs, list(map(command_memory, commands)))
