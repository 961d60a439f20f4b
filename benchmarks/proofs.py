"""Proofs: ACAS Xu's 186 instances, a sample of them beside Marabou, and how tight the bound in `diff` is.

    python -m benchmarks.proofs FOLDER

FOLDER has the networks as 1_1.onnx to 5_9.onnx, the properties as prop_1.vnnlib to prop_10.vnnlib, and expected.tsv,
with the columns network, property and answer (sat or unsat). Times are CPU time on one core, after the model is loaded.
"""

from __future__ import annotations

import csv
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import click
import numpy as np
from threadpoolctl import threadpool_limits

import nnspec
from benchmarks.measure import show_time
from nnspec import Input, Layer, Network
from nnspec.core.probes import random_cells
from nnspec.proofs import vnnlib
from nnspec.proofs.differences import differences

_ANSWERS = {"proven": "unsat", "refuted": "sat", "undecided": "undecided"}
_PEER_SECONDS = 20
_EVERY = 15
"""Marabou gets every so many instances."""


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return job(), time.process_time() - start


def instances(folder: Path) -> list[dict[str, str]]:
    with (folder / "expected.tsv").open() as table:
        return list(csv.DictReader(table, delimiter="\t"))


def ours(folder: Path, instance: dict[str, str]) -> float:
    net = nnspec.load(folder / instance["network"])
    (result,), seconds = timed(partial(nnspec.prove, net, folder / instance["property"]))
    if _ANSWERS[result.verdict] != instance["answer"]:
        raise click.ClickException(f"{instance} came out as {result.verdict}")
    return seconds


def all_instances(folder: Path) -> None:
    times = [ours(folder, instance) for instance in instances(folder)]
    print(f"\nACAS Xu: all {len(times)} as published, {sum(t < 1 for t in times)} in under a second (target 180)")
    print(f"Total {show_time(sum(times))}, median {show_time(median(times))}, slowest {show_time(max(times))}")


def beside_marabou(folder: Path) -> None:
    """A run that Marabou does not finish counts with the time that it was allowed, which is in its favour."""
    with warnings.catch_warnings(action="ignore"):
        from maraboupy import Marabou

    pairs, lines = [], ["\n| Network | Property | nnspec | Marabou |", "|---|---|---|---|"]
    for instance in instances(folder)[::_EVERY]:
        network = Marabou.read_onnx(str(folder / instance["network"]))
        options = Marabou.createOptions(verbosity=0, timeoutInSeconds=_PEER_SECONDS)
        solve = partial(
            network.solve, propertyFilename=str(folder / instance["property"]), verbose=False, options=options
        )
        (answer, *_), theirs = timed(solve)
        pairs.append((mine := ours(folder, instance), theirs))
        remark = "" if answer == instance["answer"] else f", {answer}"
        cells = instance["network"], instance["property"], show_time(mine), f"{show_time(theirs)}{remark}"
        lines.append(f"| {' | '.join(cells)} ({theirs / mine:.3g}x) |")
    print(*lines, sep="\n")  # Only now, since Marabou prints as it goes.
    total, mean = sum(b for _, b in pairs) / sum(a for a, _ in pairs), geometric_mean(b / a for a, b in pairs)
    print(f"| In total | | | **{total:.3g}x**, geometric mean **{mean:.3g}x**, target 20x |")


def with_weights(net: Network, change: Callable[[int, Any], Any]) -> Network:
    return net.replace(
        layers=[a.replace(weights=change(n, a.weights.copy())) for n, a in enumerate(net.layers)], examples=()
    )


def edits(net: Network) -> Iterator[Network]:
    """One weight of the first layer moved by a tenth; all rounded to float32; all moved by about a hundredth."""
    rng = np.random.default_rng(0)
    spread = net.trace(random_cells(net, 100))[0].values.std(axis=0)
    liveliest = int((spread * np.abs(net.layers[1].weights).sum(axis=0)).argmax())

    def one_weight(layer: int, weights: Any) -> Any:
        weights[liveliest if layer == 0 else slice(0), 0] *= 1.1
        return weights

    yield with_weights(net, one_weight)
    yield with_weights(net, lambda _, weights: weights.astype(np.float32))
    yield with_weights(net, lambda _, weights: weights * (1 + rng.normal(size=weights.shape) / 100))


def on_box(net: Network, low: Any, high: Any) -> Network:
    inputs = [replace(column, range=ends) for column, *ends in zip(net.inputs, low, high, strict=True)]
    rng = np.random.default_rng(1)  # Its weights are float32 already, so give them digits to lose.
    net = net.replace(inputs=inputs, precision="float64")
    return with_weights(net, lambda _, weights: weights * (1 + rng.normal(size=weights.shape) * 1e-7))


def tightness(folder: Path) -> None:
    rng, acas = np.random.default_rng(0), nnspec.load(folder / "1_1.onnx")
    (case,) = vnnlib.read(folder / "prop_3.vnnlib", acas)
    shapes = [(64, 20, "relu"), (64, 64, "relu"), (1, 64, "identity")]
    layers = [Layer(rng.normal(size=(n, m)) / m**0.5, rng.normal(size=n) / 10, name) for n, m, name in shapes]
    models = {
        ("iris", 1.2): nnspec.load(Path(__file__).parent.parent / "models" / "iris.nn.yaml"),
        ("ACAS Xu, property 3's box", 1.5): on_box(acas, case.low, case.high),
        ("20-64-64-1", 15): Network(layers, inputs=[Input(range=(-1, 1))] * 20),
    }
    print("\nProven bound over the worst case found, with the default effort\n")
    print("| Model | One weight | Rounded to float32 | Lightly retrained | Target |\n|---|---|---|---|---|")
    for (name, target), net in models.items():
        cells = []
        for new in edits(net):
            found, seconds = timed(partial(differences, net, new, {n: n for n in range(len(net.layers))}))
            ratio = max(output.bound for output in found.outputs) / max(output.largest for output in found.outputs)
            cells.append(f"{ratio:.3g} in {show_time(seconds)}")
        print(f"| {name} | {' | '.join(cells)} | {target} within 2 s |", flush=True)


GROUPS = {"acasxu": all_instances, "marabou": beside_marabou, "diff": tightness}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
def main(folder: Path, groups: tuple[str, ...]) -> None:
    """Time the prover on the ACAS Xu benchmark in FOLDER, and check its answers."""
    with threadpool_limits(1):
        for group in groups or GROUPS:
            GROUPS[group](folder)


if __name__ == "__main__":
    main()
