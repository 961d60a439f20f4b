"""From bytes to a model that holds all its own data, and from its tensors to arrays."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, OperatorSetIdProto, TensorProto, numpy_helper

from nnspec import limits
from nnspec.diagnostics import error, quote
from nnspec.files import Source
from nnspec.formats.onnx.read.size_check import check_size

Tensor = NDArray[Any]
MOST_AXES = 16
MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError)
"""What numpy and onnx raise for shapes, types and settings that do not fit together."""


def parse(source: Source) -> tuple[ModelProto, int]:
    """The model, and its size in bytes with its external data."""
    try:
        check_size(source.data)
        model = ModelProto.FromString(source.data)
    except (DecodeError, ValueError, IndexError):
        raise error("damaged-file", "this is not an ONNX file, or it is cut short") from None
    except MemoryError:  # A packed integer takes one byte in the file, and eight once it is parsed.
        raise error("limit", "the graph's tensors do not fit in memory") from None
    if not model.graph.output or (model.ir_version >= 3 and not model.opset_import):
        raise error("damaged-file", "this is not a whole ONNX file: its graph, outputs or opset are missing")
    size = len(source.data)
    for part in parts(model):
        # protobuf gives bytes for a name that is not UTF-8.
        if isinstance(part, NodeProto) and bytes in map(type, (part.name, part.op_type, *part.input, *part.output)):
            raise error("damaged-file", "a node of the graph has a name that is not text")
        if isinstance(part, TensorProto) and part.data_location == TensorProto.EXTERNAL:
            size += _embed(part, source.folder, size)
    return model, size


def to_array(tensor: TensorProto) -> Tensor:
    try:
        if len(tensor.dims) > MOST_AXES or any(size < 0 for size in tensor.dims):
            raise ValueError("no array has such a shape")
        # Packed types are unpacked into an array of the declared size, so the data must be there first.
        integers = (tensor.int32_data, tensor.int64_data, tensor.uint64_data)
        stored = (*integers, tensor.raw_data, tensor.float_data, tensor.double_data, tensor.string_data)
        if math.prod(tensor.dims) > 4 * sum(map(len, stored)):
            raise ValueError("its data is missing or too short")
        limits.check_bytes(8 * sum(map(len, integers)), f"the tensor {quote(tensor.name)}")
        if tensor.data_type in (TensorProto.COMPLEX64, TensorProto.COMPLEX128):
            raise error("unsupported", f"the tensor {quote(tensor.name)} holds complex numbers")
        if tensor.data_type == TensorProto.STRING:  # onnx would pad every text to the longest.
            return np.array([text.decode() for text in tensor.string_data], object).reshape(tensor.dims)
        return numpy_helper.to_array(tensor)
    except MALFORMED as fault:
        shape = quote(list(tensor.dims[:MOST_AXES]))
        raise error("damaged-file", f"cannot read the tensor {quote(tensor.name)} of shape {shape}: {fault}") from None


def opsets(owner: ModelProto) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in owner.opset_import}


def domain_of(owner: NodeProto | OperatorSetIdProto) -> str:
    return "" if owner.domain == "ai.onnx" else owner.domain


def needed_nodes(all_nodes: Sequence[NodeProto], outputs: Iterable[str]) -> list[NodeProto]:
    """The nodes that these tensors depend on, in the graph's order."""
    needed, nodes = set(outputs), []
    for node in reversed(all_nodes):
        if not needed.isdisjoint(node.output):
            nodes.append(node)
            needed.update(reads(node))
    return nodes[::-1]


def reads(node: NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for attribute in node.attribute:  # A subgraph may read any tensor around it.
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from reads(inner)


def parts(message: Message) -> Iterator[Message]:
    """A message and all that it holds, down to whole tensors."""
    yield message
    if not isinstance(message, TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if isinstance(value, Message) else value:
                    yield from parts(part)


def _embed(tensor: TensorProto, folder: Path | None, size_so_far: int) -> int:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    subject = f"the tensor {quote(tensor.name)} is stored in {quote(location)}"
    if folder is None:
        raise error("unsupported", f"{subject}, but a model from a stream has no folder", "give the model's path")
    try:
        path = Path(os.path.realpath(folder / location))
        if not path.is_relative_to(os.path.realpath(folder)):
            advice = "put the data file itself, not a link to it, beside the model"
            raise error("unsupported", f"{subject}, which leads outside the model's folder", advice)
        if not path.is_file():
            raise error("damaged-file", f"{subject}, which is not there", "copy that file along with the model")
        offset = int(entries.get("offset", 0))
        rest = path.stat().st_size - offset
        length = int(entries.get("length", rest))
        if offset < 0 or not 0 <= length <= rest:
            raise error("damaged-file", f"{subject}, which does not hold the bytes that the model names")
        limits.check_bytes(size_so_far + length, "the model with its external data")
        with path.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(length)
    except (OSError, ValueError, TypeError) as fault:
        raise error("damaged-file", f"{subject}, which cannot be read: {fault}") from None
    tensor.data_location = TensorProto.DEFAULT
    del tensor.external_data[:]
    return length
