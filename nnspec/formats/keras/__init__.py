"""Keras's .keras and .h5 files, read with h5py alone. Nothing in a file is ever imported or run."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from nnspec.diagnostics import error, shorten
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.keras.chain import Step, input_shape, steps_of
from nnspec.formats.keras.layers import Assembler, refuse_unknown
from nnspec.formats.keras.store import Store, open_store

# How zipfile and h5py report damage, and how a configuration of another shape than Keras writes shows itself.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError,
    ArithmeticError, AttributeError, LookupError, TypeError, ValueError,
)  # fmt: skip
_AUTOMATIC_NAME = re.compile(r"(dense|sequential|functional|model)(_\d+)*")


@np.errstate(all="ignore")  # A number that overflows is refused when the network is made.
def read(source: Source) -> Imported:
    try:
        with open_store(source.data) as store:
            return _convert(store)
    except _DAMAGE as cause:
        reason = shorten(f"{type(cause).__name__}: {cause}", 200)
        raise error("damaged-file", f"this is not a whole Keras model ({reason})") from None


def _convert(store: Store) -> Imported:
    steps = steps_of(store.model, refuse_unknown)
    weights = [store.weights(step) for step in steps]
    kernels = [arrays[0] for step, arrays in zip(steps, weights, strict=True) if step.kind == "Dense" and arrays]
    if not kernels:
        raise error("unsupported", "the model has no Dense layer with weights", "save it after building or training it")
    float32 = all(kernel.itemsize <= 4 for kernel in kernels)
    width = len(kernels[0])
    assembler = Assembler(input_shape(store.model, steps) or [width], width, store.version)
    named = _has_own_names([step for step in steps if step.kind == "Dense"])
    for step, arrays in zip(steps, weights, strict=True):
        assembler.add(step, arrays, step.name if named else "")
    if assembler.doubtful:
        reason = "may be inverted, but Keras 2.10 to 2.12 did not save a Normalization's `invert`"
        raise assembler.doubtful.refusal(
            reason, "build the model in a later Keras, load its weights, and save it there"
        )
    net, notes = assembler.builder.build(assembler.value, float32=float32, name=_own_name(store.model["config"]))
    if any(step.dtype.endswith("float16") for step in steps):
        notes += ("Keras computes this model in 16 bits, so its results there are coarser",)
    return Imported(net, notes, float32)


def _has_own_names(steps: Sequence[Step]) -> bool:
    """Names such as dense_7 change with each retraining, and a mix with nnspec's defaults could repeat a name."""
    return len({step.name for step in steps if _own_name(step.config)}) == len(steps)


def _own_name(config: Any) -> str | None:
    name = config.get("name") if isinstance(config, dict) else None
    return name if name and not _AUTOMATIC_NAME.fullmatch(name) else None
