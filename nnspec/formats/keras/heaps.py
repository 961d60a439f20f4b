"""A check that HDF5 itself lacks. It keeps text in global heaps, and loops for ever on one whose sizes are damaged."""

from __future__ import annotations

import re

from nnspec.diagnostics import error

_HEADER = 16
"""Of a heap and of each object in it: eight bytes, then a size, padded to eight."""
_MOST_OBJECTS = 2**16


def check_heaps(data: bytes, size_bytes: int) -> None:
    """Walk each heap from object to object, as HDF5 will. `size_bytes` is how wide the file's sizes are."""

    def size_at(position: int) -> int:
        return int.from_bytes(data[position + 8 : position + 8 + size_bytes], "little")

    end = 0
    for match in re.finditer(b"GCOL\x01", data):
        start = match.start()
        sound = size_bytes <= 8 and start >= end and start + size_at(start) <= len(data)
        position, end = start + _HEADER, start + size_at(start)
        for _ in range(_MOST_OBJECTS):
            if not sound or position + _HEADER > end:
                break
            is_free_space = data[position : position + 2] == b"\0\0"  # Its size includes its header.
            step = size_at(position) if is_free_space else _HEADER + (size_at(position) + 7) // 8 * 8
            position += step
            sound = step >= _HEADER and position <= end
        if not sound or position + _HEADER <= end:
            raise error("damaged-file", f"the HDF5 heap at byte {start:,} is damaged")
