"""A second implementation of the format's arithmetic, in 60 digits, which shares no code with nnspec.

It reads valid files only, and checks nothing. As a script, it prints a case's expectations for some rows:

    python reference.py valid/functions/relu.yaml '[[-2], [0], [3]]'
"""

import json
import re
import struct
import sys
from itertools import pairwise
from pathlib import Path

import mpmath
import yaml

mp = mpmath.MPContext()
mp.dps = 60


class BadRow(Exception):
    """The argument is the code that the row is refused with."""


def read(path):
    data = Path(path).read_bytes()
    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    return json.loads(text) if Path(path).suffix == ".json" else plain(yaml.compose(text, yaml.BaseLoader))


def plain(node):
    """A YAML node's value under the core schema of YAML 1.2."""
    if isinstance(node, yaml.MappingNode):
        return {key.value: plain(value) for key, value in node.value}
    if isinstance(node, yaml.SequenceNode):
        return [plain(item) for item in node.value]
    for pattern, convert in (
        (r"|~|null|Null|NULL", lambda _: None),
        (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
        (r"[-+]?[0-9]+", int),
        (r"0o[0-7]+|0x[0-9a-fA-F]+", lambda text: int(text, 0)),
        (r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?", float),
    ):
        if not node.style and re.fullmatch(pattern, node.value):
            return convert(node.value)
    return node.value


def along(points, x):
    """Straight lines through the points, continued past the ends."""
    lines = list(pairwise(sorted((mp.mpf(a), mp.mpf(b)) for a, b in points)))
    (x0, y0), (x1, y1) = next((line for line in lines if x <= line[1][0]), lines[-1])
    return y0 + (x - x0) * (y1 - y0) / (x1 - x0)


def step(u, at=0, low=0, high=1, inclusive=False):
    return high if u > at or (inclusive and u == at) else low


def piecewise(u, points, outside=None):
    below, above = outside or (points[0][1], points[-1][1])
    return below if u < points[0][0] else above if u > points[-1][0] else along(points, u)


ONE_NEURON = {
    "identity": lambda u: u,
    "clamp": lambda u, **bounds: min(max(u, bounds.get("min", -1)), bounds.get("max", 1)),
    "step": step,
    "piecewise": piecewise,
    "sigmoid": lambda u: 1 / (1 + mp.exp(-u)),
    "bipolar_sigmoid": lambda u: 2 / (1 + mp.exp(-u)) - 1,
    "tanh": mp.tanh,
    "exp": mp.exp,
    "sine": mp.sin,
    "softsign": lambda u: u / (1 + abs(u)),
    "gaussian": lambda u: mp.exp(-u * u),
    "relu": lambda u: max(u, 0),
    "leaky_relu": lambda u, alpha=0.01: u if u > 0 else alpha * u,
    "elu": lambda u, alpha=1: u if u > 0 else alpha * (mp.exp(u) - 1),
    "gelu": lambda u: u * mp.ncdf(u),
    "silu": lambda u: u / (1 + mp.exp(-u)),
    "softplus": lambda u: mp.log(1 + mp.exp(u)),
}
WHOLE_LAYER = {
    "softmax": lambda u, layer: mp.exp(u) / mp.fsum(map(mp.exp, layer)),
    "log_softmax": lambda u, layer: u - mp.log(mp.fsum(map(mp.exp, layer))),
    "simplemax": lambda u, layer: u / mp.fsum(layer) if mp.fsum(layer) else mp.nan,
}


def chain(activation):
    """An activation in its longest spelling: a list of mappings."""
    items = activation if isinstance(activation, list) else [activation]
    return [{"function": item} if isinstance(item, str) else dict(item) for item in items]


def activate(activation, values, fan_in):
    for settings in chain(activation):
        name = settings.pop("function")
        sharpness = settings.pop("sharpness", 2 if name == "bipolar_sigmoid" else 1)
        sums = [sharpness * mp.mpf(value) for value in values]
        if name == "mean":
            values = [u / fan_in for u in sums]
        elif name in WHOLE_LAYER:
            values = [WHOLE_LAYER[name](u, sums) for u in sums]
        else:
            values = [ONE_NEURON[name](u, **settings) for u in sums]
    return values


def run_layer(layer, values, precision):
    def stored(number):
        return mp.mpf(struct.unpack("f", struct.pack("f", number))[0] if precision == "float32" else float(number))

    neurons = layer["neurons"]
    sums = [
        mp.fsum(stored(w) * x for w, x in zip(n["weights"], values, strict=True)) + stored(n.get("threshold", 0))
        for n in neurons
    ]
    shared = activate(layer["activation"], sums, len(values))
    return [
        activate(neuron["activation"], [z], len(values))[0] if "activation" in neuron else value
        for neuron, z, value in zip(neurons, sums, shared, strict=True)
    ]


def feed(column, cell):
    """The values of a column's input neurons."""
    cell = column.get("missing") if cell is None else cell
    if cell is None:
        raise BadRow("missing-value")
    if "categories" in column:
        if cell not in column["categories"]:
            raise BadRow("unknown-category")
        return [int(cell == label) for label in column["categories"]]
    low, high = column.get("clip", (None, None))
    x = mp.mpf(cell)
    x = x if low is None else max(x, mp.mpf(low))
    x = x if high is None else min(x, mp.mpf(high))
    if "points" in column:
        return [along(column["points"], x)]
    return [(x - column.get("offset", 0)) / column.get("scale", 1)]


def unscale(column, value):
    if "points" in column:
        return along([(scaled, raw) for raw, scaled in column["points"]], value)
    return mp.mpf(value) * column.get("scale", 1) + column.get("offset", 0)


def columns(model, side):
    return model.get(side) or [{}] * model["topology"][0 if side == "inputs" else -1]


def evaluate(model, row):
    if len(row) != len(columns(model, "inputs")):
        raise BadRow("input-size")
    values = [x for column, cell in zip(columns(model, "inputs"), row, strict=True) for x in feed(column, cell)]
    for layer in model["layers"]:
        values = run_layer(layer, values, model.get("precision"))
    outputs = [float(unscale(column, a)) for column, a in zip(columns(model, "outputs"), values, strict=True)]
    if not all(map(mp.isfinite, outputs)):
        raise BadRow("non-finite-output")
    return outputs


def result(model, row):
    try:
        outputs = evaluate(model, row)
    except BadRow as refusal:
        return {"input": row, "error": refusal.args[0]}
    if "classes" not in model:
        return {"input": row, "output": outputs}
    winner = outputs.index(max(outputs)) if len(outputs) > 1 else outputs[0] > model.get("cutoff", 0.5)
    return {"input": row, "output": outputs, "class": model["classes"][winner]}


def output_names(model):
    neurons = model["layers"][-1]["neurons"]
    defaults = model.get("classes", [f"y{i + 1}" for i in range(len(neurons))])[-len(neurons) :]
    places = zip(columns(model, "outputs"), neurons, defaults, strict=True)
    return [output.get("name") or neuron.get("name") or str(default) for output, neuron, default in places]


def hidden_names(model):
    return [
        f"{layer.get('name', f'hidden{i}')}.{neuron.get('name', f'n{j}')}"
        for i, layer in enumerate(model["layers"][:-1], 1)
        for j, neuron in enumerate(layer["neurons"], 1)
    ]


def passes(model, example):
    tolerance = model.get("tolerance", 1e-7)
    pairs = zip(evaluate(model, example["input"]), example.get("output", ()), strict=False)
    return all(abs(got - want) <= tolerance * max(1, abs(want)) for got, want in pairs)


def expectations(model, rows):
    """Everything in a valid case's expectations but its `findings`."""
    found = {
        **{key: model[key] for key in ("name", "description", "metadata") if key in model},
        "inputs": [column.get("name", f"x{i}") for i, column in enumerate(columns(model, "inputs"), 1)],
        "hidden": hidden_names(model),
        "outputs": output_names(model),
        "rows": [result(model, row) for row in rows],
    }
    if "examples" in model:
        found["examples_pass"] = [passes(model, example) for example in model["examples"]]
    return found


if __name__ == "__main__":
    print(json.dumps({"findings": [], **expectations(read(sys.argv[1]), json.loads(sys.argv[2]))}, indent=2))
