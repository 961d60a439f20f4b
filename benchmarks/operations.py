"""Everything that has no peer, at two sizes, to show what it costs beside a load and how that grows."""

from __future__ import annotations

import contextlib
import gzip
import io
import json
import re
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import nnspec
from benchmarks.measure import Job, seconds, show_time
from benchmarks.models import network
from nnspec.cli import main

Operations = Callable[[Path, int], Iterator[tuple[str, Job]]]


def run(folder: Path) -> None:
    _table("Models of 100,000 and 1,000,000 weights", folder, _on_models, 100_000)
    _table("Tables of 100,000 and 1,000,000 rows, for an 8-16-2 network", folder, _on_tables, 100_000)
    _table("50 and 500 small files", folder, _on_many_files, 50)


def _table(title: str, folder: Path, operations: Operations, size: int) -> None:
    """Commands run inside this process, so start-up is left out. Memory is what Python and numpy allocate."""
    print(f"\n{title}\n\n| Operation | Small | Large | Growth | Large, beside the first row |\n|---|---|---|---|---|")
    folders = [folder / f"{operations.__name__}{scale}" for scale in (1, 10)]
    for each in folders:
        each.mkdir()
    unit = None
    for (name, small), (_, large) in zip(operations(folders[0], size), operations(folders[1], 10 * size), strict=True):
        peaks = [_peak(small), _peak(large)]
        times = seconds([small, large])
        unit = unit or times[1]
        cells = [f"{show_time(taken)}, {peak / 2**20:.0f} MB" for taken, peak in zip(times, peaks, strict=True)]
        print(f"| {name} | {' | '.join(cells)} | {times[1] / times[0]:.1f}x | {times[1] / unit:.1f}x |", flush=True)


def _peak(job: Job) -> int:
    tracemalloc.start()
    job()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def _command(*arguments: object, status: int = 0) -> Job:
    def job() -> None:
        results = io.TextIOWrapper(io.BytesIO())
        with contextlib.redirect_stdout(results), contextlib.redirect_stderr(io.StringIO()) as errors:
            if (main(list(map(str, arguments)), standalone_mode=False) or 0) != status:
                raise RuntimeError(f"nnspec {arguments} did not exit with {status}: {errors.getvalue()}")

    return job


def _on_models(folder: Path, weights: int) -> Iterator[tuple[str, Job]]:
    import yaml

    def write(name: str, text: str) -> Path:
        (folder / name).write_text(text)
        return folder / name

    net = network((300, weights // 310, 10), "relu")
    net = net.replace(layers=[net.layers[0], net.layers[1].replace(activation="identity")])
    text = nnspec.dumps(net)
    model, as_json = write("model.nn.yaml", text), write("model.json", nnspec.dumps(net, "json"))
    yield "load", partial(nnspec.load, model)
    styles = {
        "JSON": as_json.read_text(),
        "rows on one line": re.sub(r",\n +", ", ", text),
        "as PyYAML dumps it": yaml.dump(json.loads(as_json.read_text()), Dumper=yaml.CSafeDumper),
        "comments at each neuron": re.sub(r"(threshold: .*)", r"\1  # checked\n      # next", text),
    }
    for index, (style, styled) in enumerate(styles.items()):
        yield f"load, {style}", partial(nnspec.load, write(f"style{index}.yaml", styled))
    yield "validate", _command("validate", model)
    broken = write("broken.nn.yaml", text.replace("name: n99\n        weights: [", "name: n99\n        weights: [x"))
    yield "validate, one error", _command("validate", broken, status=1)
    yield "save", partial(nnspec.save, net, folder / "saved.nn.yaml")
    yield "fmt --check", _command("fmt", "--check", model)
    ours, theirs = (write(f"{n}.nn.yaml", re.sub(rf"(name: {n}\n.*\[)[^,]*", r"\g<1>0.5", text)) for n in ("n1", "n2"))
    yield "diff, one edit", _command("diff", model, ours, status=1)
    retrained = write("retrained.nn.yaml", nnspec.dumps(network(net.topology, "relu", seed=1)))
    yield "diff, retrained", _command("diff", model, retrained, status=1)
    yield "merge", _command("merge", model, ours, theirs, "-o", folder / "merged.nn.yaml")
    yield "show", _command("show", model)
    yield "show -o x.svg", _command("show", model, "-o", folder / "model.svg")
    for suffix in ("onnx", "nnet", "pmml", "c"):
        yield f"save .{suffix}", partial(nnspec.save, net, folder / f"model.{suffix}")
        if suffix != "c":
            yield f"load .{suffix}", partial(nnspec.load, folder / f"model.{suffix}")
    puzzle = net.replace(layers=[layer.replace(thresholds=None, activation="tanh") for layer in net.layers])
    yield "save puzzle", partial(nnspec.save, puzzle, folder / "model.txt")
    yield "load puzzle", partial(nnspec.load, folder / "model.txt")


def _on_tables(folder: Path, rows: int) -> Iterator[tuple[str, Job]]:
    import polars as pl

    net = network((8, 16, 2))
    nnspec.save(net, model := folder / "model.nn.yaml")
    values = np.random.default_rng(1).normal(size=(rows, 8)).round(6)
    frame = pl.DataFrame(values, schema=[column.name for column in net.inputs])
    writers: dict[str, Callable[[Path], object]] = {
        "rows.csv": frame.write_csv,
        "semicolons.csv": lambda path: frame.write_csv(path, separator=";", decimal_comma=True),
        "spaces.txt": lambda path: frame.write_csv(path, separator=" ", include_header=False),
        "rows.csv.gz": lambda path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
        "rows.jsonl": frame.write_ndjson,
        "rows.parquet": frame.write_parquet,
        "rows.npy": lambda path: np.save(path, values),
    }
    for name, write in writers.items():
        write(folder / name)
        yield f"eval {name}", _command("eval", model, folder / name, "-o", folder / "results.csv")
    for suffix in ("jsonl", "parquet", "npy"):
        yield f"eval -o x.{suffix}", _command("eval", model, folder / "rows.csv", "-o", folder / f"results.{suffix}")
    yield "eval --trace", _command("eval", model, folder / "rows.csv", "--trace", "-o", folder / "results.csv")
    frame.with_columns(a=values[:, 0], b=values[:, 1]).write_csv(answers := folder / "answers.csv")
    nnspec.save(network((8, 16, 2), seed=1), other := folder / "other.nn.yaml")
    yield "score", _command("score", model, answers, "--target", "a,b")
    yield "diff --data --target", _command("diff", model, other, "--data", answers, "--target", "a,b", status=1)
    yield "net.gradient(x)", partial(net.gradient, values)
    yield "net.trace(x)", partial(net.trace, values)
    yield "net(data frame)", partial(net, frame)


def _on_many_files(folder: Path, files: int) -> Iterator[tuple[str, Job]]:
    for seed in range(files):
        nnspec.save(network((4, 8, 3), seed=seed), folder / f"model{seed}.nn.yaml")
    yield "validate", _command("validate", folder)
    yield "fmt --check", _command("fmt", "--check", folder)
