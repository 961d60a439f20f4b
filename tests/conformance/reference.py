"""A second implementation of the format's arithmetic, in 60 digits, which shares no code with nnspec.

It reads valid files only, and checks nothing. As a script, it prints a case's expectations for some rows:

    python reference.py valid/functions/relu.yaml '[[-2], [0], [3]]'
"""

import json
import re
import struct
import sys
from itertools import pairwise, product, starmap
from pathlib import Path

import mpmath
import yaml

mp = mpmath.MPContext()
mp.dps = 60


class BadRow(Exception):
    """The argument is the code that the row is refused with."""


def read(path):
    data = Path(path).read_bytes()
    content = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    return json.loads(content) if Path(path).suffix == ".json" else plain(yaml.compose(content, yaml.BaseLoader))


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


def mean(values):
    return mp.fsum(values) / len(values)


def box_cox(x, power):
    if x <= 0:
        return None
    return (x**power - 1) / power if power else mp.log(x)


def inverse_box_cox(y, power):
    if y * power + 1 <= 0:
        return None
    return (y * power + 1) ** (1 / power) if power else mp.exp(y)


def yeo_johnson(x, power):
    return box_cox(1 + x, power) if x >= 0 else -box_cox(1 - x, 2 - power)


def inverse_yeo_johnson(y, power):
    size = inverse_box_cox(abs(y), power if y >= 0 else 2 - power)
    return None if size is None else mp.sign(y) * (size - 1)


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
    "gelu_tanh": lambda u: u * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (u + mp.mpf("0.044715") * u**3))) / 2,
    "mish": lambda u: u * mp.tanh(mp.log(1 + mp.exp(u))),
    "hard_swish": lambda u: u * min(max(u + 3, 0), 6) / 6,
    "silu": lambda u: u / (1 + mp.exp(-u)),
    "softplus": lambda u: mp.log(1 + mp.exp(u)),
}
WHOLE_LAYER = {
    "softmax": lambda u, layer: mp.exp(u) / mp.fsum(map(mp.exp, layer)),
    "log_softmax": lambda u, layer: u - mp.log(mp.fsum(map(mp.exp, layer))),
    "simplemax": lambda u, layer: u / mp.fsum(layer) if mp.fsum(layer) else mp.nan,
    "layer_norm": lambda u, layer, epsilon=1e-5: (
        (u - mean(layer)) / mp.sqrt(mean([(v - mean(layer)) ** 2 for v in layer]) + epsilon)
    ),
    "rms_norm": lambda u, layer, epsilon=1e-5: u / mp.sqrt(mean([v**2 for v in layer]) + epsilon),
}
# Each transform with its inverse. They give None outside their domains.
TRANSFORMS = {
    "log": (lambda x: box_cox(x, 0), mp.exp),
    "log10": (lambda x: mp.log10(x) if x > 0 else None, lambda y: 10**y),
    "log1p": (lambda x: box_cox(1 + x, 0), mp.expm1),
    "sqrt": (lambda x: mp.sqrt(x) if x >= 0 else None, lambda y: y**2 if y >= 0 else None),
    "box_cox": (box_cox, inverse_box_cox),
    "yeo_johnson": (yeo_johnson, inverse_yeo_johnson),
}


def as_list(value):
    return value if isinstance(value, list) else [value]


def chain(activation):
    """An activation in its longest spelling: a list of mappings."""
    return [{"function": item} if isinstance(item, str) else dict(item) for item in as_list(activation)]


def jumps(model):
    """Whether the model has a `step`, or a `piecewise` whose `outside` is not its end values."""
    owners = [owner for layer in model["layers"] for owner in (layer, *layer["neurons"]) if "activation" in owner]
    for item in (item for owner in owners for item in chain(owner["activation"])):
        ends = [item["points"][0][1], item["points"][-1][1]] if "points" in item else None
        if item["function"] == "step" or item.get("outside", ends) != ends:
            return True
    return False


def to_float64(x):
    return mp.mpf(float(x))


def activate(activation, values, fan_in, rounded):
    for settings in chain(activation):
        name = settings.pop("function")
        sharpness = settings.pop("sharpness", 2 if name == "bipolar_sigmoid" else 1)
        sums = [rounded(sharpness * mp.mpf(value)) for value in values]
        if name == "mean":
            values = [u / fan_in for u in sums]
        elif name in WHOLE_LAYER:
            values = [WHOLE_LAYER[name](u, sums, **settings) for u in sums]
        else:
            values = [ONE_NEURON[name](u, **settings) for u in sums]
        values = list(map(rounded, values))
    return values


def run_layer(layer, sources, precision, rounded):
    def stored(number):
        return mp.mpf(struct.unpack("f", struct.pack("f", number))[0] if precision == "float32" else float(number))

    def weighted_sum(index, neuron):
        one_to_one = layer.get("wiring") == "one_to_one"
        values = [x for source in sources for x in ([source[index]] if one_to_one else source)]
        total = 0
        for weight, x in zip(neuron["weights"], values, strict=True):
            total = rounded(total + rounded(stored(weight) * x))
        return rounded(total + stored(neuron.get("threshold", 0)))

    neurons = layer["neurons"]
    sums, fan_in = list(starmap(weighted_sum, enumerate(neurons))), len(neurons[0]["weights"])
    shared = activate(layer["activation"], sums, fan_in, rounded)
    return [
        activate(neuron["activation"], [z], fan_in, rounded)[0] if "activation" in neuron else value
        for neuron, z, value in zip(neurons, sums, shared, strict=True)
    ]


def text(label):
    return json.dumps(label) if isinstance(label, bool) else str(label)


def matches(cell, label):
    if isinstance(label, bool):
        return text(cell).lower() == text(label) or (not isinstance(cell, str) and cell == label)
    return cell == label and not isinstance(cell, bool)


def transformed(column, x, inverse):
    if "transform" not in column:
        return x
    [settings] = chain(column["transform"])
    powers = [mp.mpf(settings["lambda"])] if "lambda" in settings else []
    y = TRANSFORMS[settings["function"]][inverse](x, *powers)
    if y is None:
        raise BadRow("non-finite-output" if inverse else "bad-value")
    return y


def feed(column, cell, rounded):
    """The values of a column's input neurons."""
    cell = column.get("missing") if cell is None else cell
    if cell is None:
        raise BadRow("missing-value")
    if "categories" in column:
        hits = [int(matches(cell, label)) for label in column["categories"]]
        if not any(hits):
            if "unknown" not in column:
                raise BadRow("unknown-category")
            return feed(column, column["unknown"], rounded)
        return hits
    low, high = column.get("clip", (None, None))
    x = mp.mpf(cell)
    x = x if low is None else max(x, mp.mpf(low))
    x = x if high is None else min(x, mp.mpf(high))
    x = rounded(transformed(column, x, inverse=False))
    if "points" in column:
        return [rounded(along(column["points"], x))]
    return [rounded(rounded(x - column.get("offset", 0)) / column.get("scale", 1))]


def unscale(column, value):
    if "points" in column:
        value = along([(scaled, raw) for raw, scaled in column["points"]], value)
    return transformed(column, mp.mpf(value) * column.get("scale", 1) + column.get("offset", 0), inverse=True)


def columns(model, side):
    return model.get(side) or [{}] * model["topology"][0 if side == "inputs" else -1]


def evaluate(model, row):
    if len(row) != len(columns(model, "inputs")):
        raise BadRow("input-size")
    # Before a jump the last bit matters, so the format fixes how each step is rounded. Elsewhere nothing is.
    rounded = to_float64 if jumps(model) else mp.mpf
    cells = zip(columns(model, "inputs"), row, strict=True)
    values = [x for column, cell in cells for x in feed(column, cell, rounded)]
    earlier = {"inputs": values}
    for number, layer in enumerate(model["layers"], 1):
        sources = [earlier[name] for name in layer["sources"]] if "sources" in layer else [values]
        values = run_layer(layer, sources, model.get("precision"), rounded)
        earlier[layer.get("name", f"hidden{number}")] = values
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
    best = min(outputs) if model.get("winner") == "smallest" else max(outputs)
    winner = outputs.index(best) if len(outputs) > 1 else outputs[0] > model.get("cutoff", 0.5)
    return {"input": row, "output": outputs, "class": model["classes"][winner]}


def output_names(model):
    neurons = model["layers"][-1]["neurons"]
    defaults = model.get("classes", [f"y{i + 1}" for i in range(len(neurons))])[-len(neurons) :]
    places = zip(columns(model, "outputs"), neurons, defaults, strict=True)
    return [output.get("name") or neuron.get("name") or text(default) for output, neuron, default in places]


def hidden_names(model):
    return [
        f"{layer.get('name', f'hidden{i}')}.{neuron.get('name', f'n{j}')}"
        for i, layer in enumerate(model["layers"][:-1], 1)
        for j, neuron in enumerate(layer["neurons"], 1)
    ]


def floor(model, index):
    """The size below which an output's tolerance stops shrinking."""
    column, layer = columns(model, "outputs")[index], model["layers"][-1]
    last = chain(layer["neurons"][index].get("activation", layer["activation"]))[-1]["function"]
    noise = 0 if last == "exp" or "transform" in column else 1e-12 * abs(column.get("scale", 1))
    largest = max(abs(example["output"][index]) for example in model["examples"] if "output" in example)
    return 1e4 * largest if "classes" not in model and noise < largest < 1e-4 else 1


def passes(model, example):
    tolerance = model.get("tolerance", 1e-7)
    pairs = enumerate(zip(evaluate(model, example["input"]), example.get("output", ()), strict=False))
    return all(abs(got - want) <= tolerance * max(floor(model, i), abs(want)) for i, (got, want) in pairs)


def grid(column, given):
    """Some of the cells that a property covers, in rising order. An open end is taken to be 1,000 away."""
    missing = [None] if given is None and "missing" in column else []
    if "categories" in column:
        return (column["categories"] if given is None else as_list(given)) + missing
    sources = (as_list(given) * 2, column.get("range", [None] * 2), column.get("clip", [None] * 2), (-1000, 1000))
    low, high = (next(ends[side] for ends in sources if ends[side] is not None) for side in (0, 1))
    return [low + (high - low) * step / 8 for step in range(9)] + missing


def holds(model, claim):
    """On a grid, which proves nothing. The cases are simple enough that a false property fails there."""
    names = input_names(model)
    axes = [grid(c, claim.get("when", {}).get(n)) for c, n in zip(columns(model, "inputs"), names, strict=True)]

    def output(row, name):
        return evaluate(model, row)[output_names(model).index(name)]

    def facts(row):
        for name, (low, high) in claim.get("within", {}).items():
            yield (low is None or low <= output(row, name)) and (high is None or output(row, name) <= high)
        if "class" in claim:
            yield text(result(model, row)["class"]) in map(text, as_list(claim["class"]))
        for key, sign in (("rising", 1), ("falling", -1)):
            for name, varied in claim.get(key, {}).items():
                for i in map(names.index, as_list(varied)):
                    line = [sign * output([*row[:i], x, *row[i + 1 :]], name) for x in axes[i] if x is not None]
                    yield line == sorted(line)

    return all(fact for row in product(*axes) for fact in facts(row))


def input_names(model):
    return [column.get("name", f"x{i}") for i, column in enumerate(columns(model, "inputs"), 1)]


def expectations(model, rows):
    """Everything in a valid case's expectations but its `findings`."""
    found = {
        **{key: model[key] for key in ("name", "description", "metadata") if key in model},
        "inputs": input_names(model),
        "hidden": hidden_names(model),
        "outputs": output_names(model),
        "rows": [result(model, row) for row in rows],
    }
    if "examples" in model:
        found["examples_pass"] = [passes(model, example) for example in model["examples"]]
    if "properties" in model:
        found["properties_hold"] = [holds(model, claim) for claim in model["properties"]]
    return found


if __name__ == "__main__":
    print(json.dumps({"findings": [], **expectations(read(sys.argv[1]), json.loads(sys.argv[2]))}, indent=2))
