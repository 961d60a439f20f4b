"""From a PyTorch module to a network, by way of torch's own exporter and the ONNX reader."""

from __future__ import annotations

import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from nnspec.core.names import default_output_names
from nnspec.core.network import Network
from nnspec.core.probes import random_cells
from nnspec.diagnostics import NnspecError, count, error, shorten
from nnspec.files import Source
from nnspec.formats.naming import with_names
from nnspec.formats.onnx.read.inlining import inline
from nnspec.formats.onnx.read.parsing import parse
from nnspec.formats.onnx.read.reader import Reading, read_graph
from nnspec.formats.onnx.read.reference import run_reference
from nnspec.formats.onnx.read.running import Plan, plan_run
from nnspec.formats.onnx.read.values import FLOATS
from nnspec.formats.torch.write import NetworkModule
from nnspec.formats.verify import FLOAT32_TOLERANCE, compare_outputs
from nnspec.program.arrays import Array

_COMPARED = "compared with the module"
_ROWS_AT_ONCE = 1024


def read_own(module: NetworkModule) -> Network:
    """A module from `to_torch` knows its network. Hooks or a subclass could still make it compute something else."""
    net = module.to_network()
    device = next(module.parameters()).device
    with _left_as_it_was(module):
        compare_outputs(
            net,
            lambda cells: _array(module(torch.tensor(cells, dtype=_widest(device), device=device))),
            _COMPARED,
            any(parameter.dtype != torch.float64 for parameter in module.parameters()) or net.precision == "float32",
        )
    return net


def read_module(module: Any, example: Any) -> tuple[Reading, Network]:
    """What the reader made of the module's graph, and its network, which has been compared with the module."""
    if not isinstance(module, nn.Module):
        advice = "make the module, and give it its weights with load_state_dict"
        raise error("usage", f"from_torch takes a torch.nn.Module, not a {type(module).__name__}", advice)
    if any(map(nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        raise error("usage", "the module has lazy layers that have no weights yet", "run or train it first")
    with _left_as_it_was(module):
        tensors, result, rows = _first_run(module, _as_tensors(module, example))
        inputs = [f"x{number}" for number in range(1, len(tensors) + 1)]
        named = _output_names(result)
        outputs = named or [f"output {number}" for number in range(1, len(tree_leaves(result)) + 1)]
        failures = []
        for exporter in (_export_by_tracing, _export_by_compiling):
            try:
                source = Source(exporter(module, tensors, inputs, outputs), "module")
                model, size = parse(source)
                reading = read_graph(inline(model), size)
                break
            except NnspecError as failure:
                failures.append(failure)
        else:  # What the reader says of a graph tells more than why an exporter made none.
            refusal = next((failure for failure in failures if not isinstance(failure, _NoGraph)), failures[-1])
            if len(outputs) > 1 and not isinstance(refusal, _NoGraph):
                advice = "if only some results need that step, wrap the module in one that returns the others"
                refusal = NnspecError([replace(refusal.diagnostics[0], help=advice)])
            raise refusal from None
        if rows > 1 and reading.trace.batch.rows == 1:
            advice = "each row must be computed alone: check the axes that the module reduces or reshapes"
            raise error("unsupported", "the module mixes the rows of a batch", advice)
        net = reading.network
        if not named and not net.classes:
            net = with_names(net, (), default_output_names(len(net.outputs), ()), ())
        _verify(module, dict(zip(inputs, tensors, strict=True)), outputs, reading, source)
    return reading, net


class _NoGraph(NnspecError):
    """An exporter failed."""


@contextmanager
def _left_as_it_was(module: nn.Module) -> Iterator[None]:
    """Run the module for inference, and afterwards put back its modes, its buffers and the random generator."""
    modes = [(part, part.training) for part in module.modules()]
    buffers = [
        (part, name, b, b.detach().clone()) for part, _ in modes for name, b in part.named_buffers(recurse=False)
    ]
    # A distribution's checks of its arguments branch on the data, which no exporter can follow.
    checks = torch.distributions.Distribution._validate_args
    try:
        torch.distributions.Distribution.set_default_validate_args(False)
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            module.eval()
            yield
    finally:
        torch.distributions.Distribution.set_default_validate_args(checks)
        for part, training in modes:
            part.training = training
        for part, name, buffer, saved in buffers:
            if not torch.equal(buffer, saved):  # Writing to it regardless would spoil a backward pass that is due.
                buffer.detach().copy_(saved)
            setattr(part, name, buffer)


def _as_tensors(module: nn.Module, example: Any) -> tuple[Tensor, ...]:
    """The module's arguments, on its device. Floats take the type of its weights."""
    weights = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    several = isinstance(example, tuple | list) and all(hasattr(part, "shape") and part.shape for part in example)
    tensors = []
    for part in example if several else [example]:
        try:
            tensor = part.detach() if isinstance(part, Tensor) else torch.tensor(np.asarray(part))
        except (TypeError, ValueError):
            advice = "give an input that the module takes: a tensor, or a tuple with one for each argument"
            raise error("usage", f"the example is a {type(part).__name__}, not numbers", advice) from None
        floats = tensor.is_floating_point() or isinstance(part, list | tuple)
        if floats and weights and tensor.dtype not in {weight.dtype for weight in weights}:
            tensor = tensor.to(weights[0].dtype)
        tensors.append(tensor.to(weights[0].device) if weights else tensor)
    return tuple(tensors)


def _first_run(module: nn.Module, tensors: tuple[Tensor, ...]) -> tuple[tuple[Tensor, ...], Any, int]:
    """The arguments to export with, the module's result, and how many rows that is.

    Two rows are best, since they show whether the module keeps rows apart. A module may also take only one.
    """
    attempts = [(tensors, 1)]
    if all(tensor.ndim == 1 for tensor in tensors):
        attempts.append((tuple(torch.stack([tensor, tensor]) for tensor in tensors), 2))
    elif all(tensor.ndim and 0 < len(tensor) == len(tensors[0]) for tensor in tensors):
        attempts.insert(0, (tuple(tensor[[0, -1]] for tensor in tensors), 2))
    faults = []
    for arguments, rows in attempts:
        try:
            result = module(*(tensor.clone() for tensor in arguments))
        except Exception as fault:  # It is the user's own code.
            faults.append(fault)
            continue
        if not all(isinstance(leaf, Tensor) for leaf in tree_leaves(result)):
            advice = "wrap it in a module that returns only the tensors that you need"
            raise error("unsupported", f"the module returns a {type(result).__name__}, and not only tensors", advice)
        return arguments, result, rows
    shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors)
    message = f"the module fails on an example of the shape {shapes}: {_first_line(faults[0])}"
    raise error("usage", message, "give an input that the module takes, with a first axis for the rows") from faults[0]


def _output_names(result: Any) -> list[str]:
    names = list(map(str, result if isinstance(result, Mapping) else getattr(result, "_fields", ())))
    return names if len(names) == len(tree_leaves(result)) else []


def _export_by_tracing(module: nn.Module, tensors: tuple[Tensor, ...], inputs: list[str], outputs: list[str]) -> bytes:
    """The older exporter is far quicker. It only warns of a branch on the data, so then the other must decide."""
    file = io.BytesIO()
    with _exporting():
        warnings.simplefilter("error", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        arguments = tuple(tensor.clone() for tensor in tensors)
        torch.onnx.export(module, arguments, file, input_names=inputs, output_names=outputs, dynamo=False)  # type: ignore[arg-type]
    return file.getvalue()


def _export_by_compiling(
    module: nn.Module, tensors: tuple[Tensor, ...], inputs: list[str], outputs: list[str]
) -> bytes:
    with _exporting():
        program: Any = torch.onnx.export(module, tensors, input_names=inputs, output_names=outputs, dynamo=True)
        return bytes(program.model_proto.SerializeToString())


@contextmanager
def _exporting() -> Iterator[None]:
    """The exporters print their progress and whole graphs, which are of no use to our caller."""
    level = logging.root.manager.disable
    try:
        logging.disable()
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    except Exception as fault:  # They raise whatever the module's code and their own do.
        message = f"torch cannot export the module: {_first_line(fault.__cause__ or fault)}"
        advice = "forward() must do the same for every input: no `if` on a tensor's value, no .item() and no numpy"
        raise _NoGraph(error("unsupported", message, advice).diagnostics) from fault
    finally:
        logging.disable(level)


def _verify(module: nn.Module, examples: dict[str, Tensor], outputs: list[str], reading: Reading, file: Source) -> None:
    net, plan = reading.network, plan_run(reading, _ROWS_AT_ONCE)

    def call(feeds: Mapping[str, Any], names: Sequence[str], wide: bool = False) -> list[Array]:
        arguments = []
        for name, like in examples.items():
            tensor = torch.tensor(feeds[name], device=like.device) if name in feeds else like.clone()
            arguments.append(tensor.double() if wide and like.is_floating_point() else tensor.to(like.dtype))
        run: Any = partial(torch.func.functional_call, module, in_float64) if wide else lambda given: module(*given)
        try:
            results = dict(zip(outputs, tree_leaves(run(tuple(arguments))), strict=True))
        except Exception as fault:  # It is the user's own code.
            raise error("verification", f"the module failed on nnspec's probes: {_first_line(fault)}") from fault
        return [_array(results[name]) for name in names]

    names = [tap.tensor for tap in plan.taps]
    if not set(names) <= set(outputs):  # It returns only the label.
        compare_outputs(net, partial(run_reference, file, net), "compared with the module's graph", True)
        _compare_labels(net, plan, lambda feeds: call(feeds, outputs[:1])[0])
        return
    types = np.array([feed.type for feed in plan.feeds if feed.name in plan.read for _ in range(feed.width)])
    whole = ~np.isin(types, FLOATS) & [not column.categories for column in net.inputs]

    def compare(wide: bool) -> None:
        def run(cells: Array) -> Array:
            # An integer tensor cannot take every probe. It gets one that fits, and the network bridges the gap.
            fitting = np.where(whole, np.abs(cells).round() % np.where(types == TensorProto.BOOL, 2, 128), cells)
            got = plan.run(partial(call, names=names, wide=wide), net.inputs, fitting)
            return got + (net.evaluator().run(cells) - net.evaluator().run(fitting)) if whole.any() else got

        compare_outputs(net, run, _COMPARED, reading.trace.values.float32)

    try:
        compare(wide=False)
    except NnspecError as failure:  # The module's own rounding can exceed the tolerance, which is no fault of ours.
        named = [*module.named_parameters(), *module.named_buffers()]
        in_float64 = {name: tensor.double() for name, tensor in named if tensor.is_floating_point()}
        try:
            compare(wide=True)
        except NnspecError:
            raise failure from None


def _compare_labels(net: Network, plan: Plan, labels_for: Callable[[dict[str, Any]], Array]) -> None:
    """Rounding may decide a near tie either way, so those rows do not count."""
    cells = random_cells(net, 100 * plan.rows)
    scores = net.evaluator().run(cells)
    got = np.concatenate([labels_for(plan.inputs(net.inputs, block)).ravel() for block in np.split(cells, 100)])
    rivals = scores if net.cutoff is None else np.column_stack([scores, np.full(len(scores), net.cutoff)])
    second, first = np.sort(rivals if net.winner == "largest" else -rivals, axis=1)[:, -2:].T
    clear = first - second > FLOAT32_TOLERANCE * np.maximum(1, np.abs(first))
    if wrong := int((np.array(net.classes)[net.class_indices(scores)] != got)[clear].sum()):
        raise error("verification", f"{_COMPARED}: it picks another class for {count(wrong, 'input')}")


def _widest(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def _array(tensor: Tensor) -> Array:
    return np.asarray(tensor.detach().cpu().double().numpy())


def _first_line(fault: BaseException) -> str:
    return shorten(next(iter(str(fault).strip().splitlines()), type(fault).__name__), 200)
