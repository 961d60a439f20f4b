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
from unittest.mock import patch

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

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
from nnspec.formats.onnx.read.results import A_LABEL
from nnspec.formats.onnx.read.running import Plan, plan_run
from nnspec.formats.onnx.read.values import FLOATS
from nnspec.formats.torch.arguments import Flat, names_in, tensors_in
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


def read_module(module: Any, example: Any, classifies: bool) -> tuple[Reading, Network]:
    """What the reader made of the module's graph, and its network, which has been compared with the module."""
    if not isinstance(module, nn.Module):
        advice = "make the module, and give it its weights with load_state_dict"
        raise error("usage", f"from_torch takes a torch.nn.Module, not a {type(module).__name__}", advice)
    if any(map(nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        raise error("usage", "the module has lazy layers that have no weights yet", "run or train it first")
    module = Flat(module, example)
    with _left_as_it_was(module):
        tensors, result, rows = _first_run(module)
        inputs = [f"x{number}" for number in range(1, len(tensors) + 1)]
        named = names_in(result)
        outputs = named or [f"output {number}" for number in range(1, len(tensors_in(result)) + 1)]
        failures = []
        for exporter in (_export_by_tracing, _export_by_compiling):
            try:
                source = Source(exporter(module, tensors, inputs, outputs), "module")
                model, size = parse(source)
                reading = read_graph(inline(model), size, unround=True)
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
        if classifies and A_LABEL in reading.results.left_out.values():
            advice = "wrap it in a module that returns only the label or its scores"
            raise error("usage", "`classes` is given, but the module returns its label beside other results", advice)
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


def _first_run(module: Flat) -> tuple[tuple[Tensor, ...], Any, int]:
    """The arguments to export with, the module's result, and how many rows that is.

    Two rows are best, since they show whether the module keeps rows apart. A module may also take only one.
    """
    tensors = module.example
    attempts = [(tensors, 1)]
    if all(tensor.ndim == 1 for tensor in tensors):
        attempts.append((tuple(torch.stack([tensor, tensor]) for tensor in tensors), 2))
    elif all(0 < len(tensor) == len(tensors[0]) for tensor in tensors):
        attempts.insert(0, (tuple(tensor[[0, -1]] for tensor in tensors), 2))
    faults = []
    for arguments, rows in attempts:
        try:
            return arguments, module.call(*arguments), rows
        except Exception as fault:  # It is the user's own code.
            faults.append(fault)
    shapes = ", ".join(str(tuple(tensor.shape)) for tensor in tensors)
    message = f"the module fails on an example of the shape {shapes}: {_first_line(faults[0])}"
    raise error("usage", message, "give an input that the module takes, with a first axis for the rows") from faults[0]


def _export_by_tracing(module: nn.Module, tensors: tuple[Tensor, ...], inputs: list[str], outputs: list[str]) -> bytes:
    """The older exporter is far quicker. It only warns of a branch on the data, so then the other must decide."""
    file = io.BytesIO()
    with _exporting():
        warnings.simplefilter("error", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):  # The exporter cannot enter one.
            module = torch.jit.trace(module, tensors, check_trace=False)  # type: ignore[no-untyped-call]
        torch.onnx.export(module, tensors, file, input_names=inputs, output_names=outputs, dynamo=False)  # type: ignore[arg-type]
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
        with (
            warnings.catch_warnings(action="ignore"),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            patch.object(torch._C, "_jit_onnx_log", create=True),  # It prints from C++, past sys.stdout.
        ):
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
            tensor = torch.tensor(feeds[name], device=like.device) if name in feeds else like
            arguments.append(tensor.double() if wide and like.is_floating_point() else tensor.to(like.dtype))
        run: Any = partial(torch.func.functional_call, module, in_float64) if wide else lambda given: module(*given)
        try:
            results = dict(zip(outputs, run(tuple(arguments)), strict=True))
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
