"""Bare matrices and biases in an .npz or .safetensors file, as a chain of dense layers.

Such a file says neither which layer comes first nor which axis runs over the neurons. Both must follow from the names
and the shapes, in exactly one way.
"""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nnspec import limits
from nnspec.core.build import Builder
from nnspec.diagnostics import NnspecError, count, error, import_extra, listing, quote
from nnspec.files import Source
from nnspec.formats.base import Imported

_TORCH_NAME = re.compile(r"(?P<layer>.*\.|)(?P<kind>weight|bias)")
_LETTER_NAME = re.compile(r"(?P<kind>[WwBb])(?P<layer>_?[0-9]*)")
_NUMBER = re.compile("[0-9]{1,18}")
_SAFETENSORS_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, TokenError, EOFError, MemoryError, OSError, OverflowError, RuntimeError,
    SyntaxError, TypeError, ValueError,
)  # fmt: skip
"""What zipfile and numpy raise for a damaged archive."""
_MOST_STEPS = 10_000
_NAMING = "name them 0.weight, 0.bias, 1.weight and so on, with a row of weights for each neuron"

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class _Layer:
    key: str
    """The name of its matrix in the file."""
    weights: NDArray[Any]
    bias: NDArray[Any] | None


def read(source: Source, activations: Sequence[str] = ()) -> Imported:
    if isinstance(activations, str):
        activations = [name.strip() for name in activations.split(",")]
    arrays = _npz(source.data) if source.data.startswith((b"PK\3\4", b"PK\5\6")) else _safetensors(source.data)
    limits.check_network(len(arrays) // 2, sum(array.size for array in arrays.values()))
    layers, transposed = _only_chain(_layers(arrays))
    keys = [layer.key for layer in layers]
    if len(activations) != len(layers):
        message = f"the file holds no activations, and needs one for each of {listing(keys)}"
        example = ",".join(["relu"] * (min(len(layers), 8) - 1) + ["identity"])
        raise error("usage", message, f"give {len(layers)} to `nnspec convert`, as in --activations {example}")
    names = [key.removesuffix(".weight") for key in keys]
    if not all(name.isidentifier() and key.endswith(".weight") for name, key in zip(names, keys, strict=True)):
        names = [""] * len(layers)
    builder = Builder()
    x = builder.inputs(layers[0].weights.shape[1])
    for layer, activation, name in zip(layers, activations, names, strict=True):
        x = builder.activation(builder.dense(x, layer.weights, layer.bias, name), activation)
    float32 = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in arrays.values())
    net, notes = builder.build(x, float32=float32)
    reading = f"read {listing(keys)} as a plain chain, with a {'column' if transposed else 'row'} for each neuron"
    return Imported(net, (f"{reading}; the file cannot show a skip or any scaling", *notes), float32)


def _npz(data: bytes) -> Arrays:
    place = "the archive"
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            limits.check_network(len(members) // 2, 0)
            limits.check_bytes(sum(member.file_size for member in members), "what the file unpacks to")
            arrays: Arrays = {}
            for member in members:
                name = member.filename.removesuffix(".npy")
                place = f"the array {quote(name)}"
                if name in arrays or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("numpy does not store it like this")
                with archive.open(member) as file:
                    arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
                    if file.read(1):  # Only at the end is the checksum tested.
                        raise ValueError("it is longer than its shape")
            return arrays
    except NnspecError:
        raise
    except _DAMAGE as fault:
        advice = "save plain arrays of numbers with numpy.savez; nnspec loads no Python objects"
        raise error("damaged-file", f"{place} cannot be read: {fault}", advice) from None


def _safetensors(data: bytes) -> Arrays:
    if data[8:9] != b"{":
        raise error("damaged-file", "this is neither an .npz archive nor a .safetensors file")
    safetensors = import_extra("safetensors", "safetensors")
    try:
        tensors = safetensors.deserialize(data)
    except safetensors.SafetensorError as fault:
        raise error("damaged-file", f"the .safetensors file cannot be read: {fault}") from None
    arrays: Arrays = {}
    for name, tensor in sorted(tensors, key=lambda pair: pair[0]):
        if tensor["dtype"] not in _SAFETENSORS_TYPES or len(tensor["shape"]) > 2 or not tensor["data"]:
            raise _foreign(name, f"has the type {tensor['dtype']} and the shape {quote(tensor['shape'])}")
        values = np.frombuffer(tensor["data"], _SAFETENSORS_TYPES[tensor["dtype"]]).reshape(tensor["shape"])
        # A bfloat16 is the upper half of a float32.
        arrays[name] = (values.astype(np.uint32) << 16).view(np.float32) if tensor["dtype"] == "BF16" else values
    return arrays


def _layers(arrays: Arrays) -> list[_Layer]:
    pattern = _TORCH_NAME if any(map(_TORCH_NAME.fullmatch, arrays)) else _LETTER_NAME
    matrices: dict[str, str] = {}
    biases: dict[str, str] = {}
    for key, array in arrays.items():
        if not (match := pattern.fullmatch(key)):
            raise _foreign(key, "is not named like a layer's weights or bias")
        is_bias = match["kind"][0] in "bB"
        if array.dtype.kind not in "fi" or not 1 < array.itemsize <= 8:
            raise _foreign(key, f"has the type {array.dtype}")
        if not array.size or (array.size != max(array.shape, default=1) if is_bias else array.ndim != 2):
            raise _foreign(
                key, f"has the shape {array.shape}, which is not that of a {'bias' if is_bias else 'matrix'}"
            )
        if (biases if is_bias else matrices).setdefault(match["layer"], key) != key:
            raise _foreign(key, "is the second of its kind for one layer")
    for layer in sorted(biases.keys() - matrices.keys()):
        raise _foreign(biases[layer], "has no matrix")
    if not matrices:
        raise error("unsupported", "the file holds no arrays")
    return [
        _Layer(key, arrays[key], arrays[biases[layer]].ravel() if layer in biases else None)
        for layer, key in matrices.items()
    ]


def _foreign(key: str, reason: str) -> NnspecError:
    advice = (
        "the file may hold only matrices and biases, named like fc1.weight and fc1.bias, or W1 and b1; "
        "for a PyTorch model with other parts, call nnspec.from_torch"
    )
    return error("unsupported", f"the array {quote(key)} {reason}", advice)


def _only_chain(layers: list[_Layer]) -> tuple[list[_Layer], bool]:
    """The layers in order, with a row for each neuron, and whether the file has them the other way round."""
    readings = [(chain, False) for chain in islice(_chains(layers), 2)]
    if not _TORCH_NAME.fullmatch(layers[0].key) and any(layer.weights.size > 1 for layer in layers):
        turned = [replace(layer, weights=layer.weights.T) for layer in layers]
        readings += [(chain, True) for chain in islice(_chains(turned), 2)]
    if not readings:
        shapes = [
            f"{a.key} {a.weights.shape}" + (f" with {count(a.bias.size, 'bias value')}" if a.bias is not None else "")
            for a in layers
        ]
        message = f"these shapes do not form one chain of layers: {listing(shapes)}"
        raise error("unsupported", message, "for a PyTorch model with branches, call nnspec.from_torch")
    if len(readings) > 1:
        if readings[0][1] == readings[1][1]:
            raise _open_order()
        raise error("unsupported", "the shapes do not show whether a neuron's weights are a row or a column", _NAMING)
    return readings[0]


def _chains(layers: list[_Layer]) -> Iterator[list[_Layer]]:
    """Each order in which the shapes fit, and in which names that differ only in their numbers count upwards."""
    if any(layer.bias is not None and len(layer.bias) != len(layer.weights) for layer in layers):
        return
    families: dict[str, list[_Layer]] = {}
    for layer in sorted(layers, key=lambda layer: list(map(int, _NUMBER.findall(layer.key)))):
        families.setdefault(_NUMBER.sub("#", layer.key), []).append(layer)
    # Each unfinished chain comes with how many layers of each family it has taken.
    waiting: list[tuple[list[_Layer], dict[str, int]]] = [([], dict.fromkeys(families, 0))]
    steps = 0
    while waiting:
        chain, taken = waiting.pop()
        if len(chain) == len(layers):
            yield chain
        for name, family in families.items():
            for layer in family[taken[name] : taken[name] + 1]:
                if not chain or layer.weights.shape[1] == len(chain[-1].weights):
                    waiting.append(([*chain, layer], taken | {name: taken[name] + 1}))
        if (steps := steps + len(families)) > _MOST_STEPS:
            raise _open_order()


def _open_order() -> NnspecError:
    return error("unsupported", "the names and shapes do not show in which order the layers come", _NAMING)
