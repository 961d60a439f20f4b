"""Hypothesis strategies for whole models, and for the ways that people write them down."""

import json
import re

import yaml
from hypothesis import settings
from hypothesis import strategies as st

from nnspec import Activation, Example, Input, Layer, Network, Output, Property, dumps
from nnspec.core.names import default_layer_name
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

law = settings(max_examples=60)

AWKWARD_TEXT = [
    "no", "null", "1e5", "010", "1_000", "2024-01-01", "a: b", "# no comment", "a #b", "[x]", "- x", "*x", "'", '"',
    " x ", "two\nlines", "ends\n", "tab\t", "\u2028", "\x85", "größe", "😀", "weights: [1, 2]", "<<", "=", "~",
    "a,b", "\\", "x\n      - name: n1\n        weights: [1.0]\n        threshold: 0.0\n",
]  # fmt: skip
texts = st.sampled_from(AWKWARD_TEXT) | st.text(min_size=1, max_size=6) | st.from_regex(r"[a-z]{1,5}", fullmatch=True)
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-2, 2) | st.integers(-3, 3).map(float)
positives = st.floats(1e-3, 1e3)
singles = st.floats(allow_nan=False, allow_infinity=False, width=32)
labels = texts | st.integers(-5, 2**70) | st.booleans()
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | st.just("weights"), inner, max_size=3),
    max_leaves=6,
)


def exactly(count, elements, **options):
    return st.lists(elements, min_size=count, max_size=count, **options)


def names(count):
    return exactly(count, texts.filter(lambda name: name.strip().casefold() != "class"), unique_by=_folded)


def class_lists(count):
    return names(count) | st.permutations([False, True]) if count == 2 else names(count)


@st.composite
def points(draw):
    count = draw(st.integers(2, 4))
    raw, scaled = (sorted(draw(exactly(count, numbers, unique=True))) for _ in range(2))
    return tuple(zip(raw, scaled[:: draw(st.sampled_from([1, -1]))], strict=True))


@st.composite
def activations(draw, layer_wide):
    function = draw(st.sampled_from([name for name, entry in FUNCTIONS.items() if layer_wide or not entry.layer_wide]))
    optional = {"sharpness": numbers}
    optional |= {key: numbers for key in FUNCTIONS[function].parameters if key in ("at", "low", "high", "alpha")}
    optional |= {"clamp": {"min": st.floats(-5, 0)}, "step": {"inclusive": st.booleans()}}.get(function, {})
    optional |= {"epsilon": st.floats(1e-12, 1)} if "epsilon" in FUNCTIONS[function].parameters else {}
    required = {"points": points(), "outside": st.none() | exactly(2, numbers)} if function == "piecewise" else {}
    return Activation(function, **draw(st.fixed_dictionaries(required, optional=optional)))


@st.composite
def transforms(draw):
    function = draw(st.sampled_from(list(TRANSFORMS)))
    powers = st.sampled_from([0.0, 2.0]) | st.floats(-3, 3)
    return {"function": function, "lambda": draw(powers)} if TRANSFORMS[function].parameters else function


@st.composite
def scalings(draw):
    line = st.fixed_dictionaries({}, optional={"offset": numbers, "scale": numbers.filter(bool)})
    scaling = draw(line | st.fixed_dictionaries({"points": points()}))
    return scaling | {"transform": draw(transforms())} if draw(st.integers(0, 3)) == 3 else scaling


def cells(column):
    """Values that an input takes. Every transform takes a positive number."""
    return st.sampled_from(column.categories) if column.categories else positives if column.transform else numbers


@st.composite
def inputs(draw, name):
    if draw(st.integers(0, 3)) == 0:
        categories = draw(st.lists(labels, min_size=1, max_size=3, unique_by=_cell_spelling))
        stand_in = st.none() | st.sampled_from(categories)
        return Input(name, categories=categories, missing=draw(stand_in), unknown=draw(stand_in))
    scaling = draw(scalings())
    values = cells(Input(**scaling))
    floor, low, high, ceiling = (draw(st.none() | st.just(end)) for end in sorted(draw(exactly(4, values))))
    return Input(name, clip=(floor, ceiling), range=(low, high), missing=draw(st.none() | values), **scaling)


@st.composite
def layers(draw, before, size, name, neuron_names, weights, **wiring):
    own = draw(st.dictionaries(st.integers(0, size - 1), activations(layer_wide=False), max_size=2))
    chain = draw(st.lists(activations(layer_wide=not own), min_size=1, max_size=2))
    rows = draw(exactly(size, exactly(before, weights)))
    return Layer(rows, draw(exactly(size, weights)), chain, name, neuron_names, own, **wiring)


@st.composite
def graphs(draw, width, layer_names, wired):
    """For each layer: its number of weights, its size, and its `sources` and `wiring`. Every hidden layer is read."""
    sizes, unread, graph = {"inputs": width}, ["inputs"], []
    for name in layer_names:
        sources = list(sizes)[-1:]
        if wired:
            chosen = draw(st.lists(st.sampled_from(list(sizes)), min_size=1, max_size=3, unique=True))
            sources = list(dict.fromkeys(chosen + unread)) if name == layer_names[-1] else chosen
        read = [sizes[source] for source in sources]
        if wired and len(set(read)) == 1 and draw(st.booleans()):
            graph.append((len(read), read[0], {"sources": sources, "wiring": "one_to_one"}))
        else:
            size = draw(st.sampled_from([min(read[0], 3), 1, 2, 3]))
            graph.append((sum(read), size, {"sources": sources} if wired else {}))
        sizes[name] = graph[-1][1]
        unread = [*(other for other in unread if other not in sources), name]
    return graph


@st.composite
def properties(draw, net, name):
    """A valid property of this network, which need not hold."""

    def some(values):
        return st.lists(st.sampled_from(values), min_size=1, max_size=2, unique_by=str)

    def by_name(columns, values):
        return {column.name: draw(values(column)) for column in draw(some(columns))}

    def interval(values):
        return exactly(2, values).map(sorted)

    def covered(column):
        return some(column.categories) if column.categories else cells(column) | interval(cells(column))

    numeric = [column.name for column in net.inputs if not column.categories]
    claims = {"within": lambda: by_name(net.outputs, lambda _: interval(numbers) | st.tuples(st.none(), numbers))}
    if net.classes:
        claims["classes"] = lambda: draw(some(net.classes))
    if numeric:
        claims["rising"] = claims["falling"] = lambda: by_name(net.outputs, lambda _: some(numeric))
    key = draw(st.sampled_from(list(claims)))
    return Property(name, by_name(net.inputs, covered) if draw(st.booleans()) else {}, **{key: claims[key]()})


@st.composite
def networks(draw, wired=None):
    """Any valid model, with every key in play and awkward text and numbers. `wired=False` gives only chains."""
    count = draw(st.sampled_from([1, 2, 3, 9]))
    columns = [draw(inputs(name)) for name in draw(names(count))] if count < 9 and draw(st.booleans()) else None
    wired = draw(st.booleans()) if wired is None else wired
    depth = draw(st.integers(1, 4 if wired else 3))
    default_names = [default_layer_name(index, depth) for index in range(depth)]
    layer_names = draw(st.just(default_names) | names(depth).filter(lambda drawn: "inputs" not in drawn))
    graph = draw(graphs(sum(c.width for c in columns) if columns else count, layer_names, wired))
    precision = draw(st.sampled_from(["float64", "float64", "float32"]))
    weights = singles if precision == "float32" else numbers
    with_classes = draw(st.booleans())
    stack = []
    for name, (width, size, wiring) in zip(layer_names, graph, strict=True):
        neuron_names = () if with_classes or draw(st.booleans()) else draw(names(size))
        stack.append(draw(layers(width, size, name, neuron_names, weights, **wiring)))
    outputs = stack[-1].size
    example = st.builds(
        Example, st.tuples(*map(cells, columns or [Input()] * count)), st.none() | exactly(outputs, numbers)
    )
    net = Network(
        stack,
        inputs=columns,
        outputs=[Output(**draw(scalings())) for _ in range(outputs)] if draw(st.booleans()) else (),
        classes=draw(class_lists(max(outputs, 2))) if with_classes else (),
        cutoff=draw(numbers) if with_classes and outputs == 1 else None,
        winner=draw(st.sampled_from(["largest", "smallest"])) if with_classes and outputs > 1 else "largest",
        name=draw(st.none() | texts),
        description=draw(st.none() | texts),
        metadata=draw(st.dictionaries(texts, json_values, max_size=2)),
        precision=precision,
        tolerance=draw(st.sampled_from([1e-7, 0.0, 0.01])),
        examples=draw(st.lists(example, max_size=2)),
    )
    return net.replace(properties=[draw(properties(net, name)) for name in draw(names(draw(st.integers(0, 2))))])


class _QuotingDumper(yaml.SafeDumper):
    """PyYAML leaves text such as 1e5 unquoted, which YAML 1.2 reads as a number."""

    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isalpha() else '"')


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)


def _data(net):
    return json.loads(dumps(net, "json"))


def _dump(net, **options):
    return yaml.dump(_data(net), Dumper=_QuotingDumper, width=999, **options)


def _commented(net):
    """With comments above neurons, beside their keys, and inside rows."""
    text = _dump(net, sort_keys=False, default_flow_style=None)
    text = re.sub(r"(?m)^( +weights: \[[-+.0-9e]+,) ", r"\1  # the first\n      ", text)
    return re.sub(r"(?m)^(  - name: \w+|    threshold: \S+)$", r"  # above [1]\n\1  # beside: 2", text)


STYLES = {
    "canonical": dumps,
    "block": lambda net: _dump(net, sort_keys=False),
    "dumped": _dump,
    "sorted": lambda net: _dump(net, default_flow_style=None),
    "braces": lambda net: _dump(net, default_flow_style=True),
    "commented": _commented,
    "indented json": lambda net: json.dumps(_data(net), indent=2, sort_keys=True),
    "tabbed json": lambda net: json.dumps(_data(net), indent="\t"),
    "compact json": lambda net: json.dumps(_data(net), separators=(",", ":")),
}


def _cell_spelling(label):
    return {"true": "1", "false": "0"}.get(_folded(str(label)), str(label))


def _folded(name):
    return name.strip().casefold()
