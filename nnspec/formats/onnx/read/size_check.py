"""Counting what a file holds before protobuf parses it.

Two bytes make a node, which takes a hundred times that in memory, and the parser cannot be told when to stop.
"""

from __future__ import annotations

from typing import Any

from onnx import ModelProto

from nnspec import limits

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_FIELDS_PER_NODE = 8
"""Names and numbers take memory too, and time to count."""


def check_size(data: bytes) -> None:
    """Refuse a file with too many parts. Raises ValueError or IndexError for one that is not protobuf."""
    messages = fields = 0
    waiting: list[tuple[Any, int, int]] = [(ModelProto.DESCRIPTOR, 0, len(data))]
    while waiting:
        message, position, end = waiting.pop()
        while position < end:
            key, position = _varint(data, position)
            number, kind = divmod(key, 8)
            if kind in (_VARINT, _SIZED):
                length, position = _varint(data, position)
            elif kind not in _FIXED_BYTES:
                raise ValueError("ONNX has no such kind of field")
            start, position = position, position + (length if kind == _SIZED else _FIXED_BYTES.get(kind, 0))
            if not number or position > end:
                raise ValueError("a field does not fit its message")
            if kind == _SIZED and (field := message.fields_by_number.get(number)) and field.message_type:
                waiting.append((field.message_type, start, position))
                messages += 1
            fields += 1
            if messages > limits.ONNX_NODES:
                raise limits.exceeded("the graph", limits.ONNX_NODES, "nodes, attributes and tensors")
            if fields > _FIELDS_PER_NODE * limits.ONNX_NODES:
                raise limits.exceeded("the graph", _FIELDS_PER_NODE * limits.ONNX_NODES, "names and settings")


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte = data[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, position
    raise ValueError("a number has no end")
