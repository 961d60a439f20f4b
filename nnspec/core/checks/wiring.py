"""The rules for how layers fit together."""

from __future__ import annotations

from collections.abc import Iterator

from nnspec.core.definition import Definition
from nnspec.core.layer import INPUTS, INPUTS_NAME
from nnspec.diagnostics import Fault, KeyPath, closest, count, listing, quote


def sources(net: Definition) -> Iterator[Fault]:
    """Each source is an earlier layer, named once, and each hidden layer is read."""
    if not any(layer.sources for layer in net.layers):
        return
    positions = {layer.name: index for index, layer in reversed(list(enumerate(net.layers)))}
    if INPUTS_NAME in positions:
        message = f"a layer cannot be called '{INPUTS_NAME}', because in `sources` that stands for the input neurons"
        yield Fault("reserved-name", ("layers", positions[INPUTS_NAME], "name"), message, "rename the layer")
        return
    positions[INPUTS_NAME] = INPUTS
    faults = [fault for index in range(len(net.layers)) for fault in _source_names(net, index, positions)]
    yield from faults
    # A wrong name is the likely cause of an unread layer.
    for index in range(0 if faults or len(positions) <= len(net.layers) else len(net.layers) - 1):
        if not net.readers(index):
            name = net.layers[index].name
            advice = f"add {quote(name)} to the `sources` of a later layer, or remove it"
            later = tuple(("layers", i, "sources") for i in range(index + 1, len(net.layers)))
            yield Fault("unread-layer", ("layers", index), f"no layer reads {name}", advice, relies_on=later)


def sizes(net: Definition) -> Iterator[Fault]:
    """Each layer has a weight for all that it reads. A reader of files checks this against `topology` instead."""
    for index, layer in enumerate(net.layers):
        if not layer.size or not layer.inputs:
            yield Fault("neuron-count", ("layers", index), f"{layer.name} has no neurons, or no weights")
        elif len(set(net.sources(index))) >= len(layer.sources):
            yield from _weights(net, index)
    if len(net.outputs) != net.layers[-1].size:
        has = f"there are {count(len(net.outputs), 'output')}"
        yield Fault(
            "output-count", ("outputs",), f"{has}, but the last layer has {count(net.layers[-1].size, 'neuron')}"
        )


def _source_names(net: Definition, index: int, positions: dict[str, int]) -> Iterator[Fault]:
    layer = net.layers[index]
    firsts: dict[str, int] = {}
    for place, name in enumerate(layer.sources):
        path: KeyPath = ("layers", index, "sources", place)
        if (first := firsts.setdefault(name, place)) != place:
            advice = "name it once, and add up the weights on it"
            yield Fault(
                "duplicate-source", path, f"{layer.name} reads {quote(name)} twice", advice, first=(*path[:3], first)
            )
        elif name not in positions:
            earlier = [INPUTS_NAME, *(other.name for other in net.layers[:index])]
            guess = closest(name, earlier) if place < 50 else None
            advice = f"did you mean {quote(guess)}?" if guess else f"it can read {listing(earlier)}"
            names = tuple(("layers", i, "name") for i in range(index))
            yield Fault(
                "unknown-source", path, f"{layer.name} reads {quote(name)}, which is no layer", advice, relies_on=names
            )
        elif positions[name] == index:
            yield Fault("unknown-source", path, f"{layer.name} reads itself", "a layer can read only earlier ones")
        elif positions[name] > index:
            advice = f"a layer can read only earlier ones: move {name} above {layer.name}, in `topology` too"
            yield Fault("unknown-source", path, f"{layer.name} reads {quote(name)}, which comes later", advice)


def _weights(net: Definition, index: int) -> Iterator[Fault]:
    layer, path = net.layers[index], ("layers", index)
    read = {net.layer_name(source): net.layer_size(source) for source in net.sources(index)}
    has = f"each neuron of {layer.name} has {count(layer.inputs, 'weight')}"
    if layer.wiring == "one_to_one":
        for name, size in read.items():
            if size != layer.size:
                other = f"{name}, which has {size}"
                message = f"{layer.name} has {count(layer.size, 'neuron')}, but is wired one to one to {other}"
                yield Fault("source-size", path, message, "give both one size, or make the wiring dense")
        if layer.inputs != len(read):
            yield Fault("weight-count", path, f"{has}, but one_to_one takes one for each source, so {len(read)}")
    elif layer.inputs != sum(read.values()):
        parts = " + ".join(f"{size} in {name}" for name, size in read.items())
        reads = f"it reads {parts}" if layer.sources else f"the layer before has {count(sum(read.values()), 'neuron')}"
        yield Fault("weight-count", path, f"{has}, but {reads}")
