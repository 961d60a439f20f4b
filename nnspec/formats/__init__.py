"""The table of formats. The CLI's choices, the docs and the tests read it; see `base` for what a format provides."""

from __future__ import annotations

import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from nnspec.diagnostics import error, import_extra, quote
from nnspec.files import STANDARD_STREAM, PathLike, display_name


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    module: str
    reads: bool = True
    writes: bool = True
    extra: str | None = None
    options: tuple[str, ...] = ()
    """The keyword arguments that its `read` or `write` takes, when the user gives them."""

    @property
    def is_native(self) -> bool:
        return self.module == "native"

    @property
    def states_scaling(self) -> bool:
        """Whether its files tell the scaling of raw values from a step of the network that happens to scale."""
        return self.is_native or self.name == "pmml"

    @property
    def has_precision(self) -> bool:
        return self.is_native or self.name in ("onnx", "c")

    def load_module(self) -> ModuleType:
        name = f"{__name__}.{self.module}"
        return import_extra(name, self.extra) if self.extra else importlib.import_module(name)


FORMATS = {
    format.name: format
    for format in (
        Format("nnspec", (".yaml", ".yml"), "native"),
        Format("json", (".json",), "native"),
        Format("puzzle", (".txt",), "puzzle"),
        Format("onnx", (".onnx",), "onnx", extra="onnx", options=("graph_outputs",)),
        Format("pmml", (".pmml", ".xml"), "pmml"),
        Format("nnet", (".nnet",), "nnet"),
        Format("keras", (".keras", ".h5", ".hdf5"), "keras", writes=False, extra="keras", options=("graph_outputs",)),
        Format("fann", (".net",), "fann", writes=False),
        Format("encog", (".eg",), "encog", writes=False),
        Format("npz", (".npz",), "arrays", writes=False, options=("activations",)),
        Format("safetensors", (".safetensors",), "arrays", writes=False, extra="safetensors", options=("activations",)),
        Format("c", (".c", ".h"), "c", reads=False, options=("precision", "header")),
    )
}
READABLE = [name for name, format in FORMATS.items() if format.reads]
WRITABLE = [name for name, format in FORMATS.items() if format.writes]

_WAYS_IN = (
    ((".pt", ".pth", ".ckpt"), "PyTorch's", "load the module in Python, and call nnspec.from_torch(module, example)"),
    ((".pkl", ".pickle", ".joblib"), "pickle", "load it in Python, and call nnspec.from_sklearn or nnspec.from_torch"),
    (
        (".tflite",),
        "TensorFlow Lite",
        "convert the Keras model that it was made from, or go through ONNX with tf2onnx",
    ),
)
"""Files that users often hold, and that nnspec does not read."""


def choose_format(path: PathLike, name: str | None = None, *, writing: bool = False) -> Format:
    """The format with this name, else the one that the suffix stands for. Standard input and output are nnspec."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise error("usage", f"{quote(path)} is no path of a file", "for text, call nnspec.loads or nnspec.dumps")
    suffix = Path(path).suffix.lower()
    if name is None and str(path) == STANDARD_STREAM:
        name = "nnspec"
    format = FORMATS.get(name) if name else next((f for f in FORMATS.values() if suffix in f.suffixes), None)
    verb, option, usable = ("write", "--to", WRITABLE) if writing else ("read", "--from", READABLE)
    for suffixes, kind, way_in in _WAYS_IN:
        if suffix in suffixes and name is None and not writing:
            raise error("usage", f"nnspec does not read {kind} files", way_in, file=display_name(path))
    if format is None:
        message = f"there is no format {quote(name)}" if name else "the file's suffix names no model format"
        raise error("usage", message, f"name one with {option}: {', '.join(usable)}", file=display_name(path))
    if format.name not in usable:
        advice = f"it can {verb} {', '.join(usable)}"
        raise error("usage", f"nnspec cannot {verb} the {format.name} format", advice, file=display_name(path))
    return format
