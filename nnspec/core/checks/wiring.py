"""The rules for how layers fit together."""

from __future__ import annotations

from collections.abc import Iterator

from nnspec import limits
from nnspec.core.checks.values import any_name
from nnspec.core.definition import Definition
from nnspec.core.layer import INPUTS, INPUTS_NAME
from nnspec.diagnostics import Fault, KeyPath, closest, count, listing, quote


def sources(net: Definition) -> Iterator[Fault]:
    """Each source is an earlier layer, named once, and each hidden layer is read."""
    if not any(layer.sources for layer in net.layers):
        return
    names = [layer.name for layer in net.layers]
    if INPUTS_NAME in names:
        message = f"a layer cannot be called '{INPUTS_NAME}', because in `sources` that stands for the input neurons"
        yield Fault("reserved-name", ("layers", names.index(INPUTS_NAME), "name"), message, "rename the layer")
    elif len(set(names)) == len(names):  # A repeated name is reported as such, and leaves `sources` ambiguous.
        # A wrong name is the likely cause of an unread layer.
        yield from list(_wrong_sources(net, [INPUTS_NAME, *names])) or _unread_layers(net)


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


def _wrong_sources(net: Definition, names: list[str]) -> Iterator[Fault]:
    positions = {name: index for index, name in enumerate(names, INPUTS)}
    guesses_left = limits.DIAGNOSTICS  # Each takes a pass over all names, and no more would be shown.
    for index, layer in enumerate(net.layers):
        firsts: dict[str, int] = {}
        for place, name in enumerate(layer.sources):
            path: KeyPath = ("layers", index, "sources", place)
            if (first := firsts.setdefault(name, place)) != place:
                message, advice = (
                    f"{layer.name} reads {quote(name)} twice",
                    "name it once, and add up the weights on it",
                )
                yield Fault("duplicate-source", path, message, advice, first=(*path[:3], first))
            elif name not in positions:
                earlier = names[: index + 1]
                guess = closest(name, earlier) if guesses_left > 0 else None
                guesses_left -= 1
                message = f"{layer.name} reads {quote(name)}, which is no layer"
                advice = f"did you mean {quote(guess)}?" if guess else f"it can read {listing(earlier)}"
                yield Fault("unknown-source", path, message, advice, relies_on=(any_name("layers"),))
            elif positions[name] == index:
                yield Fault("unknown-source", path, f"{layer.name} reads itself", "a layer can read only earlier ones")
            elif positions[name] > index:
                advice = f"a layer can read only earlier ones: move {name} above {layer.name}, in `topology` too"
                yield Fault("unknown-source", path, f"{layer.name} reads {quote(name)}, which comes later", advice)


def _unread_layers(net: Definition) -> Iterator[Fault]:
    for index, layer in enumerate(net.layers[:-1]):
        if not net.readers(index):
            advice = f"add {quote(layer.name)} to the `sources` of a later layer, or remove it"
            later = tuple(("layers", i, "sources") for i in range(index + 1, len(net.layers)))
            yield Fault("unread-layer", ("layers", index), f"no layer reads {layer.name}", advice, relies_on=later)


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
