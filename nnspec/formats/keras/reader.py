"""From a Keras file to a network: its inputs, the outputs to take, and their names."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Sequence

import numpy as np

from nnspec.diagnostics import error, listing, quote, shorten
from nnspec.files import Source
from nnspec.formats.base import Imported
from nnspec.formats.keras.calls import Tensor
from nnspec.formats.keras.config import MODELS, Model, Step, kind_of, own_name, plain
from nnspec.formats.keras.graph import Traced, Tracer
from nnspec.formats.keras.store import Store, open_store

# How zipfile and h5py report damage, and how a configuration of another shape than Keras writes shows itself.
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError,
    ArithmeticError, AttributeError, LookupError, TypeError, ValueError,
)  # fmt: skip


@np.errstate(all="ignore")  # A number that overflows is refused when the network is made.
def read(source: Source, graph_outputs: Sequence[str] = ()) -> Imported:
    try:
        with open_store(source.data) as store:
            return _convert(store, graph_outputs)
    except _DAMAGE as cause:
        reason = shorten(f"{type(cause).__name__}: {cause}", 200)
        raise error("damaged-file", f"this is not a whole Keras model ({reason})") from None


def _convert(store: Store, chosen: Sequence[str]) -> Imported:
    if (kind := kind_of(store.model)) not in MODELS:
        message = f"the model is a {quote(kind)}, which only its Python code describes"
        raise error("unsupported", message, "nnspec reads Sequential and Functional models")
    model = Model(Step(kind, store.model["config"]))
    tracer, notes = Tracer(store, model), []
    dense = [store.weights(step) for step in tracer.steps if step.kind == "Dense"]
    kernels = [arrays[0] for arrays in dense if arrays]
    if dense and not kernels:
        raise error("unsupported", "the model has no Dense layer with weights", "save it after building or training it")
    shapes = _input_shapes(store, model, tracer.steps[0], len(kernels[0]) if kernels else 1)
    inputs = _inputs(tracer, shapes, store.size)

    available = list(model.ends("output")) if model.is_functional else [model.steps[-1].name]
    for name in set(chosen).difference(available):
        raise error("usage", f"the model has no output {quote(name)}", f"its outputs are {listing(available)}")
    wanted = list(dict.fromkeys(chosen)) or available
    results = dict(zip(wanted, tracer.run(model, list(inputs.values()), wanted), strict=True))
    if not chosen:
        results = {name: x for name, x in results.items() if not x.random and x not in inputs.values()} or results
    for result in results.values():
        result.check()
    if left_out := [name for name in available if name not in results]:
        notes.append(f"left out the output {listing(left_out)}")

    float32 = all(kernel.itemsize <= 4 for kernel in kernels)
    net, built = tracer.builder.build(
        tracer.builder.concatenate([x.tensor.value for x in results.values()]),
        output_names=_column_names({name: len(x.tensor.value) for name, x in results.items()}, len(available)),
        float32=float32,
        name=own_name(model.config.get("name") or "") or None,
    )
    kept = set(tracer.builder.kept)
    starts = np.cumsum([0, *(len(x.tensor.value) for x in inputs.values())]).tolist()
    if unread := [name for name, start in zip(inputs, starts, strict=False) if start not in kept]:
        notes.append(f"left out the input {listing(unread)}, which no output that was taken reads")
    if any(step.dtype.endswith("float16") for step in tracer.steps):
        notes.append("Keras computes this model in 16 bits, so its results there are coarser")
    return Imported(net, (*notes, *built), float32)


def _input_shapes(store: Store, model: Model, first: Step, width: int) -> dict[str, list[int | None]]:
    """Each without its batch axis. A Sequential model may state none, and then its first Dense layer tells."""
    steps = {name: model.step(end) for name, end in model.ends("input").items()} if model.is_functional else {"": first}
    built = [model.config.get("build_input_shape"), (store.model.get("build_config") or {}).get("input_shape")]
    shapes: dict[str, list[int | None]] = {}
    for name, step in steps.items():
        stated = [step.config.get("batch_shape"), step.config.get("batch_input_shape"), *built]
        shapes[name] = next((plain(shape)[1:] for shape in stated if shape), [width])
    return shapes


def _inputs(tracer: Tracer, shapes: dict[str, list[int | None]], file_size: int) -> dict[str, Traced]:
    for shape in shapes.values():
        if not all(size is None or (isinstance(size, int) and size > 0) for size in shape) or None in shape[-1:]:
            raise error("unsupported", f"an input has the shape {quote(shape)}, with no fixed number of values")
    fixed = {name: tuple(size or 1 for size in shape) for name, shape in shapes.items()}
    sizes = {name: math.prod(shape) for name, shape in fixed.items()}
    if sum(sizes.values()) > file_size:
        message = f"the model has {sum(sizes.values()):,} input values, and far fewer weights"
        raise error("unsupported", message, "a layer applied to each row of its input is a convolution")
    names = iter(_column_names(sizes, len(sizes)))
    columns = {name: tracer.builder.inputs([next(names, "") for _ in range(size)]) for name, size in sizes.items()}
    return {name: Traced(Tensor(columns[name], fixed[name], None in shapes[name])) for name in shapes}


def _column_names(sizes: dict[str, int], tensors: int) -> list[str]:
    """Where a model has several inputs or outputs and their author named them, the columns take those names."""
    if tensors == 1 or not all(map(own_name, sizes)):
        return []
    names = [f"{name}_{i + 1}" if size > 1 else name for name, size in sizes.items() for i in range(size)]
    return names if len(set(names)) == len(names) else []
