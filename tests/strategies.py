"""Hypothesis strategies for whole models, and for the ways that people write them down."""

import json

import yaml
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from nnspec import Activation, Example, Input, Layer, Network, Output, dumps
from nnspec.program.functions import FUNCTIONS

law = settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))

AWKWARD_TEXT = [
    "no", "null", "1e5", "010", "1_000", "2024-01-01", "a: b", "# no comment", "a #b", "[x]", "- x", "*x", "'", '"',
    " x ", "two\nlines", "ends\n", "tab\t", "\u2028", "\x85", "größe", "😀", "weights: [1, 2]", "<<", "=", "~",
    "a,b", "\\", "x\n      - name: n1\n        weights: [1.0]\n        threshold: 0.0\n",
]  # fmt: skip
texts = st.sampled_from(AWKWARD_TEXT) | st.text(min_size=1, max_size=6) | st.from_regex(r"[a-z]{1,5}", fullmatch=True)
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-2, 2) | st.integers(-3, 3).map(float)
singles = st.floats(allow_nan=False, allow_infinity=False, width=32)
labels = texts | st.integers(-5, 2**70)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts | st.just("weights"), inner, max_size=3),
    max_leaves=6,
)


def exactly(count, elements, **options):
    return st.lists(elements, min_size=count, max_size=count, **options)


def names(count):
    return exactly(count, texts.filter(lambda name: name.strip().casefold() != "class"), unique_by=_folded)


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
    required = {"points": points(), "outside": st.none() | exactly(2, numbers)} if function == "piecewise" else {}
    return Activation(function, **draw(st.fixed_dictionaries(required, optional=optional)))


def scalings():
    line = st.fixed_dictionaries({}, optional={"offset": numbers, "scale": numbers.filter(bool)})
    return line | st.fixed_dictionaries({"points": points()})


@st.composite
def inputs(draw, name):
    if draw(st.integers(0, 3)) == 0:
        categories = draw(st.lists(labels, min_size=1, max_size=3, unique_by=str))
        return Input(name, categories=categories, missing=draw(st.none() | st.sampled_from(categories)))
    clip = [draw(st.none() | st.just(bound)) for bound in sorted(draw(exactly(2, numbers)))]
    return Input(name, clip=clip, missing=draw(st.none() | numbers), **draw(scalings()))


@st.composite
def layers(draw, before, size, name, neuron_names, weights):
    own = draw(st.dictionaries(st.integers(0, size - 1), activations(layer_wide=False), max_size=2))
    chain = draw(st.lists(activations(layer_wide=not own), min_size=1, max_size=2))
    rows = draw(exactly(size, exactly(before, weights)))
    return Layer(rows, draw(exactly(size, weights)), chain, name, neuron_names, own)


@st.composite
def networks(draw):
    """Any valid model, with every key in play and awkward text and numbers."""
    count = draw(st.sampled_from([1, 2, 3, 9]))
    columns = [draw(inputs(name)) for name in draw(names(count))] if count < 9 and draw(st.booleans()) else None
    sizes = [
        sum(c.width for c in columns) if columns else count,
        *draw(st.lists(st.integers(1, 3), min_size=1, max_size=3)),
    ]
    precision = draw(st.sampled_from(["float64", "float64", "float32"]))
    with_classes = draw(st.booleans())
    layer_names = draw(st.just([""] * (len(sizes) - 1)) | names(len(sizes) - 1))
    stack = []
    for index, name in enumerate(layer_names):
        size = sizes[index + 1]
        neuron_names = () if with_classes or draw(st.booleans()) else draw(names(size))
        stack.append(
            draw(layers(sizes[index], size, name, neuron_names, singles if precision == "float32" else numbers))
        )
    cells = [st.sampled_from(c.categories) if c.categories else numbers for c in columns or [Input()] * count]
    example = st.builds(Example, st.tuples(*cells), st.none() | exactly(sizes[-1], numbers))
    return Network(
        stack,
        inputs=columns,
        outputs=[Output(**draw(scalings())) for _ in range(sizes[-1])] if draw(st.booleans()) else (),
        classes=draw(names(max(sizes[-1], 2))) if with_classes else (),
        cutoff=draw(numbers) if with_classes and sizes[-1] == 1 else None,
        name=draw(st.none() | texts),
        description=draw(st.none() | texts),
        metadata=draw(st.dictionaries(texts, json_values, max_size=2)),
        precision=precision,
        tolerance=draw(st.sampled_from([1e-7, 0.0, 0.01])),
        examples=draw(st.lists(example, max_size=2)),
    )


class _QuotingDumper(yaml.SafeDumper):
    """PyYAML leaves text such as 1e5 unquoted, which YAML 1.2 reads as a number."""

    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isalpha() else '"')


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)

STYLES = {
    "canonical": dumps,
    "block": lambda net: yaml.dump(json.loads(dumps(net, "json")), Dumper=_QuotingDumper, sort_keys=False, width=999),
    "sorted": lambda net: yaml.dump(
        json.loads(dumps(net, "json")), Dumper=_QuotingDumper, default_flow_style=None, width=999
    ),
    "json": lambda net: json.dumps(json.loads(dumps(net, "json")), indent="\t"),
}


def _folded(name):
    return name.strip().casefold()
