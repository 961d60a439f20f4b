"""Where results go, and what they must never replace."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from nnspec.diagnostics import error
from nnspec.files import STANDARD_STREAM, access, display_name, output_name
from nnspec.tables.write.formats import SUFFIXES


def is_folder(output: str) -> bool:
    return output != STANDARD_STREAM and (output.endswith(("/", os.sep)) or Path(output).is_dir())


def outputs_in_folder(inputs: Sequence[str], folder: str, format: str) -> dict[str, str]:
    """Each input's own output: its name with the format's suffix."""
    taken: dict[str, str] = {}
    outputs = {}
    for path in inputs:
        if path == STANDARD_STREAM:
            raise error("usage", "standard input has no name to give a file in a folder", "give -o a file's name")
        name = Path(re.sub(r"(?i)\.(gz|bz2|xz|zst|zip)$", "", str(Path(path).absolute()))).stem + SUFFIXES[format]
        if name.casefold() in taken:  # Some file systems ignore case.
            raise error("usage", f"{taken[name.casefold()]} and {path} would both be written to {name}", "rename one")
        taken[name.casefold()], outputs[path] = path, str(Path(folder) / name)
    return outputs


def check_paths(model: str, inputs: Sequence[str], outputs: Iterable[str]) -> None:
    """Refuse, before any work, an input that is not there, and an output that is an input under any name."""
    for path in inputs:
        if path != STANDARD_STREAM:
            with access(path, "read"):
                Path(path).stat()
    read = {_identity(path, sys.stdin): f"the input {display_name(path)}" for path in inputs}
    read[_identity(model, sys.stdin)] = "the model"
    folders = {Path(path).resolve() for path in inputs if Path(path).is_dir()}
    for output in outputs:
        if (identity := _identity(output, sys.stdout)) and identity in read:
            name = output_name(output)
            raise error("usage", f"the results would overwrite {read[identity]}", "write them elsewhere", file=name)
        if output != STANDARD_STREAM and not folders.isdisjoint(Path(os.path.realpath(output)).parents):
            raise error("usage", "the results would become a part of an input", "write them elsewhere", file=output)


def _identity(path: str, standard: TextIO) -> tuple[int, int] | None:
    try:
        status = os.fstat(standard.fileno()) if path == STANDARD_STREAM else Path(os.path.realpath(path)).stat()
    except (OSError, AttributeError):  # There is no such file yet, or the stream is closed.
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
