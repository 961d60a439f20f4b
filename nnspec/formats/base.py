"""What a format's module provides.

    read(source: Source) -> Imported                  if the table says that it reads
    write(net: Network, name: str) -> Exported        if it writes; `name` is the file's, without folder and suffix
    CARRIES: set[str]                                 beside `write`: the keys that it holds, as in `keys_in_use`
    cannot_hold(net) -> list[str], HOLDS: str         optional: in words, what else it refuses, and what it takes
    run_reference(source, net, cells) -> Array        optional: raw outputs from an evaluator that is not ours
    widen(source) -> Source | None                    optional: a float32 file in float64, for a second such run

`read` and `write` also get those of the table's `options` that the user gave, and `run_reference` gets `read`'s.
A module refuses with `error("unsupported", ...)`, naming the feature, or `error("damaged-file", ...)`, naming the
place. The caller refuses keys that it does not carry, adds the file's name, verifies the result and writes it.
"""

from __future__ import annotations

from collections.abc import Collection
from copy import copy
from dataclasses import dataclass

from nnspec.core.columns import Column
from nnspec.core.network import Network


@dataclass(frozen=True)
class Imported:
    network: Network
    notes: tuple[str, ...] = ()
    """What the user should know about the import, such as that folding changed the numbers."""
    float32: bool = False
    """Whether the source computes in float32."""


@dataclass(frozen=True)
class Exported:
    data: bytes
    notes: tuple[str, ...] = ()
    float32: bool = False
    """Whether the file computes in float32. If it then fails verification, it is made again in float64."""
    leaves_out: Collection[str] = ()
    """Keys in `CARRIES` that this particular file had no place for."""


def with_inferred_scaling(net: Network) -> Network:
    """The same network, marked for a source that does not say whether it takes raw values."""
    if not any(column.has_scaling for column in (*net.inputs, *net.outputs)):
        return net
    return net.replace(inputs=list(map(_marked, net.inputs)), outputs=list(map(_marked, net.outputs)), check=False)


def _marked(column: Column) -> Column:
    marked = copy(column)  # `replace` would check every key again, which is slow in a wide model.
    vars(marked)["scaling_is_inferred"] = True
    return marked


class NoReference(Exception):  # A note for the report, not a failure.
    """`run_reference` cannot run this file. The message says why."""
