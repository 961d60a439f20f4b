"""The rules for the names of layers, neurons, columns and properties."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from nnspec.core.columns import default_inputs, label_text
from nnspec.core.definition import Definition, input_width
from nnspec.core.layer import Layer
from nnspec.core.rows.matching import fold
from nnspec.diagnostics import Fault, KeyPath, quote


def unique_names(net: Definition) -> Iterator[Fault]:
    yield from _repeats([layer.name for layer in net.layers], ("layers",), "layers")
    yield from _repeats([claim.name for claim in net.properties], ("properties",), "properties")
    for index, layer in enumerate(net.layers[:-1]):
        yield from _repeats(layer.names, ("layers", index, "neurons"), f"neurons of {layer.name}")
    if net.inputs is not default_inputs(input_width(net.layers[0])):
        yield from _repeats([column.name for column in net.inputs], ("inputs",), "inputs", fold)
    if len(set(map(label_text, net.classes))) == len(net.classes):  # Else outputs named after them repeat as well.
        yield from _repeats(net.layers[-1].names, _last_neurons(net), "outputs", fold)


def output_names(net: Definition) -> Iterator[Fault]:
    """An output and its neuron have one name, which does not contradict the classes."""
    last: Layer = net.layers[-1]
    path = _last_neurons(net)
    if len(net.outputs) == last.size:
        index = next((i for i, output in enumerate(net.outputs) if output.name != last.names[i]), None)
        if index is not None:
            names = f"{quote(last.names[index])} here, but {quote(net.outputs[index].name)} in `outputs`"
            advice = "give both one name, and list outputs and neurons in the same order"
            yield Fault("name-mismatch", (*path, index, "name"), f"output {index + 1} is called {names}", advice)
            return
    if not net.classes:
        return
    for index, name in enumerate(last.names):
        if fold(name) == "class":
            message = "an output cannot be called 'class', because that column holds the winning label"
            yield Fault("reserved-name", (*path, index, "name"), message, "give the output another name")
    labels = [label_text(label) for label in net.classes]
    known = set(labels)
    if len(labels) == len(known) == max(last.size, 2):
        for index, (name, label) in enumerate(zip(last.names, labels[-last.size :], strict=True)):
            if name != label and name in known:
                message = f"output {index + 1} is called {quote(name)}, but it scores the class {quote(label)}"
                advice = "list the classes in the outputs' order; a single output scores the second class"
                yield Fault("class-order", (*path, index, "name"), message, advice)
                return


def _last_neurons(net: Definition) -> KeyPath:
    return ("layers", len(net.layers) - 1, "neurons")


def _repeats(
    names: Sequence[str], path: KeyPath, what: str, key: Callable[[str], str] | None = None
) -> Iterator[Fault]:
    try:
        "".join(names).encode()
    except UnicodeEncodeError:
        yield Fault("wrong-type", path, f"the names of {what} must be text")
        return
    keys = list(map(key, names)) if key else names
    if len(set(keys)) == len(keys):
        return
    firsts: dict[str, int] = {}
    for index, name in enumerate(names):
        first = firsts.setdefault(keys[index], index)
        if first != index:
            alike = "" if name == names[first] else f" and {quote(names[first])}, which differ only in case or spaces"
            message = f"two {what} are called {quote(name)}{alike}"
            other = (*path, first, "name")
            yield Fault(
                "duplicate-name", (*path, index, "name"), message, "rename one", relies_on=(other,), first=other
            )
