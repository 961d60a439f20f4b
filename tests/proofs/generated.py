"""Generated networks and claims, held against 60-digit arithmetic. The tests run a slice. For more:

cd tests && python -m proofs.generated FIRST_SEED LAST_SEED
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import yaml
from conformance import reference
from conformance.reference import mp

import nnspec
from nnspec import Input, Layer, Network, Output, Property
from nnspec.program.functions import FUNCTIONS
from nnspec.proofs.bounds.propagation import Bounds
from nnspec.proofs.branching import plan_for
from nnspec.proofs.differences import UNLISTED, _Difference, differences
from nnspec.proofs.domain import Domain
from nnspec.proofs.effort import SECOND, Effort, proving
from nnspec.proofs.extremes import Extremes
from nnspec.proofs.outcomes import Outcomes
from nnspec.proofs.points import CHOICE, NUMBER
from nnspec.proofs.properties import prove_property
from nnspec.proofs.trends import Trend

WORK = SECOND / 40
PARAMETERS = {
    "clamp": [{}, {"min": 0.1, "max": 0.7}],
    "step": [{}, {"at": 0.3, "low": 1.0, "high": -0.5, "inclusive": True}],
    "piecewise": [
        {"points": [(-1, -2), (0, 0.5), (0.7, 0.25), (2, 1)]},
        {"points": [(-0.3, 0.1), (0.5, 0.7)], "outside": (0.9, -1.0)},
    ],
    "leaky_relu": [{}, {"alpha": -0.4}, {"alpha": 1.7}],
    "elu": [{}, {"alpha": -0.6}, {"alpha": 2.3}],
    "layer_norm": [{}, {"epsilon": 0.3}],
    "rms_norm": [{}, {"epsilon": 0.3}],
}
TRANSFORMS = ["log", "log10", "log1p", "sqrt"] + [
    {"function": name, "lambda": power} for name in ("box_cox", "yeo_johnson") for power in (-0.7, 0.0, 0.3, 2.5)
]
POINTS = [(0, 1), (0.5, 0.4), (1, 0.3), (1.5, -1)]


class Exact:
    """A network's values without any rounding, even before a jump."""

    def __init__(self, net):
        self.model = reference.plain(yaml.compose(nnspec.dumps(net), yaml.CBaseLoader))

    def layers(self, row):
        cells = zip(reference.columns(self.model, "inputs"), row, strict=True)
        values = [
            x for column, cell in cells for x in reference.feed(column, "?" if cell is UNLISTED else cell, mp.mpf)
        ]
        earlier = {"inputs": values}
        for number, layer in enumerate(self.model["layers"], 1):
            sources = [earlier[name] for name in layer["sources"]] if "sources" in layer else [values]
            values = earlier[layer.get("name", f"hidden{number}")] = reference.run_layer(layer, sources, None, mp.mpf)
            if any(map(mp.isnan, values)):
                raise reference.BadRow("non-finite-output")
            if max(map(abs, values)) > mp.mpf("1e20000"):
                raise OverflowError  # The exponential of that would take mpmath minutes.
        return list(earlier.values())[1:]

    def __call__(self, row):
        """None for a row without outputs."""
        try:
            outputs = list(map(reference.unscale, reference.columns(self.model, "outputs"), self.layers(row)[-1]))
        except reference.BadRow:
            return None
        return outputs if all(map(mp.isfinite, outputs)) else None


def slack(value):
    """The reference's own rounding."""
    return 1e-50 * (1 + abs(value))


def pick(rng, options):
    return options[rng.integers(len(options))]


def draw_input(rng):
    low = float(pick(rng, [0.0, 0.25, 0.1, rng.uniform(0.05, 1)])) + 0.125
    ends = low, low + float(pick(rng, [0.0, 1e-9, 0.01, 0.5, 1.0, 1.0, 2.0, 30.0]))
    return pick(
        rng,
        [
            Input(range=ends),
            Input(range=(-ends[1], ends[0])),
            Input(range=ends, offset=0.3, scale=-1.7, missing=float(pick(rng, [0.25, -1.0]))),
            Input(range=(ends[0] + 1e6, ends[1] + 1e6), offset=1e6, scale=0.3),
            Input(clip=ends, missing=0.0),
            Input(range=ends, points=POINTS),
            Input(range=ends, transform=pick(rng, TRANSFORMS), offset=0.2, scale=1.5),
            Input(categories=["a", "b", "c"], missing="b", unknown="c"),
            Input(categories=["a", "b"]),
            Input(range=(low, None) if rng.random() < 0.3 else ends),
        ],
    )


def draw_network(seed):
    """Every function takes its turn as the main one. A third of the networks have round weights, which make ties."""
    rng, names = np.random.default_rng(seed), list(FUNCTIONS)
    main, is_round = names[seed % len(names)], rng.random() < 0.33

    def activation(layer_wide):
        name = main if rng.random() < 0.6 else pick(rng, names)
        name = "relu" if FUNCTIONS[name].layer_wide and not layer_wide else name
        sharpness = float(pick(rng, [1, 1, 1, 0.7, -1.3, 8]))
        return {"function": name, "sharpness": sharpness, **pick(rng, PARAMETERS.get(name, [{}]))}

    def numbers(*shape):
        return rng.integers(-2, 3, shape) / 2 if is_round else rng.normal(size=shape)

    inputs = [draw_input(rng) for _ in range(rng.integers(1, 4))]
    sizes, layers = {"inputs": sum(column.width for column in inputs)}, []
    for number in range(rng.integers(1, 4)):
        last, one_to_one = list(sizes)[-1], rng.random() < 0.25
        others = [name for name in sizes if name != last and (sizes[name] == sizes[last] or not one_to_one)]
        sources = [last, *(name for name in others if rng.random() < 0.5)]
        size = sizes[last] if one_to_one else int(pick(rng, [sizes[last], 1, 2, 3, 4]))
        weights = numbers(size, len(sources) if one_to_one else sum(sizes[name] for name in sources))
        own = {size - 1: activation(False)} if rng.random() < 0.2 else {}
        chain = [activation(not own) for _ in range(1 + (rng.random() < 0.1))]
        wiring = "one_to_one" if one_to_one else "dense"
        weights = np.abs(weights) if seed % 5 == 0 else weights
        layers.append(Layer(weights, numbers(size), chain, f"l{number}", (), own, sources=sources, wiring=wiring))
        sizes[f"l{number}"] = size
    ends = [
        {},
        {},
        {"offset": 3, "scale": -0.3},
        {"points": POINTS},
        {"transform": pick(rng, TRANSFORMS), "scale": 0.1},
    ]
    outputs = [Output(**pick(rng, ends)) if seed % 2 else Output() for _ in range(size)]
    if size == 1:
        rule = {"classes": ["no", "yes"], "cutoff": float(pick(rng, [0.0, 0.5]))}
    else:
        rule = {"classes": [f"c{n}" for n in range(size)], "winner": pick(rng, ["largest", "largest", "smallest"])}
    return Network(layers, inputs=inputs, outputs=outputs, **rule), rng


def draw_points(rng, domain, low, high, count):
    """Many lie on faces and corners."""
    box = domain.within(low[NUMBER], high[NUMBER]).search_box
    shares = np.clip(rng.uniform(-0.5, 1.5, (count, len(domain.columns))), 0, 1)
    choices = rng.integers(low[CHOICE], high[CHOICE], (count, len(domain.columns)), endpoint=True)
    return np.stack([np.clip(box.low + shares * (box.high - box.low), box.low, box.high), choices], axis=1)


def draw_rows(rng, domain, count):
    return list(map(domain.row, draw_points(rng, domain, domain.low, domain.high, count)))


def computed(net, row):
    """What `eval` gives, or None."""
    try:
        return net(row)
    except nnspec.NnspecError:
        return None


def check_bounds(net, exact, rng, tally):
    """Each layer's bounds hold its exact values, on the whole domain, on boxes of all sizes, and on points."""
    domain = Domain.of(net, Property(""))
    graph, places = domain.graph_to()
    plan = plan_for(domain, graph, goal := places[max(places)] or None)
    one, other = (draw_points(rng, domain, domain.low, domain.high, 4) for _ in range(2))
    other[:, NUMBER] = one[:, NUMBER] + (other - one)[:, NUMBER] * np.array([[1.0], [0.05], [1e-7], [0.0]])
    low, high = np.append(np.minimum(one, other), [domain.low], 0), np.append(np.maximum(one, other), [domain.high], 0)
    wanted = np.ones((len(low), graph.widths[goal]), bool)
    bounds = Bounds(plan, domain.variables(low, high), plan.nothing_known(len(low)), Effort(SECOND), wanted)
    for box in range(len(low)):
        for row in map(domain.row, draw_points(rng, domain, low[box], high[box], 3)):
            if (outputs := exact(row)) is None:
                assert not bounds.is_defined[box] or computed(net, row) is None, ("defined", row)
                continue
            steps = [places[operation] for operation in (*net.program.values, max(places))]
            for step, values in zip(steps, [*exact.layers(row), outputs], strict=True):
                found = bounds.values[step][box]
                for least, value, most in zip(found.low.tolist(), values, found.high.tolist(), strict=True):
                    assert least - slack(value) <= value <= most + slack(value), ("bounds", row, step, least, most)
            tally["points within bounds"] += 1


def check_within(net, exact, rng, tally):
    """Limits at, just under and just over the highest or lowest value that a search reaches."""
    domain, output, sign = Domain.of(net, Property("")), int(rng.integers(len(net.outputs))), pick(rng, [-1, 1])
    graph, places = domain.graph_to()
    extremes = Extremes(domain, graph, places[max(places)], Effort(WORK))
    extremes.explore(extremes.search.sample(100), 15)
    rows = [domain.row(extremes.points[output + len(net.outputs) * (sign > 0)]), *draw_rows(rng, domain, 3)]
    all_outputs = list(map(exact, rows))
    values = [sign * outputs[output] for outputs in all_outputs if outputs]
    if not values or abs(top := float(max(values))) > 1e300:
        return
    size = abs(top) + 1e-3
    for limit in (np.nextafter(top, -np.inf), top, top - 1e-9 * size, top + pick(rng, [1e-13, 1e-7, 1e-2]) * size):
        ends = (None, float(limit)) if sign > 0 else (float(-limit), None)
        result = decide(net, Property("p", within={net.outputs[output].name: ends}))
        if result.verdict == "proven":
            assert None not in all_outputs, ("a row has no outputs", rows)
            assert max(values) <= limit + slack(limit), ("falsely proven", rows, ends)
        if result.verdict == "refuted":
            require_inside(net, result.inputs[0])
            assert sign * exact(result.inputs[0])[output] > limit - slack(limit), ("falsely refuted", result)
            assert sign * net(result.inputs[0])[output] > limit, ("eval does not show it", result)
        tally[f"within {result.verdict}"] += 1


def decide(net, claim):
    """A claim that is refuted must not be proven when the search is blind, and the bounds alone have the word."""
    result = prove_property(net, claim, Effort(WORK))
    if result.verdict == "refuted":
        with patch.object(Outcomes, "_check"), patch.object(Trend, "_check"):
            assert prove_property(net, claim, Effort(WORK)).verdict == "undecided", ("falsely proven", result)
    return result


def require_inside(net, row):
    for column, value in zip(net.inputs, row, strict=True):
        if value is None:
            assert column.missing is not None
        else:
            assert value in column.categories or column.domain[0] <= value <= column.domain[1], row


def exact_winners(net, outputs):
    """Those that win, or come within the reference's rounding of it."""
    if net.cutoff is not None:
        return {net.classes[bool(outputs[0] + side * slack(outputs[0]) > net.cutoff)] for side in (-1, 1)}
    scores = outputs if net.winner == "largest" else [-value for value in outputs]
    return {label for label, score in zip(net.classes, scores, strict=True) if score >= max(scores) - slack(score)}


def check_class(net, exact, rng, tally):
    """Claims that some classes win: all those seen, and all but one of them."""
    rows = [row for row in draw_rows(rng, Domain.of(net, Property("")), 8) if computed(net, row) is not None]
    seen = list(dict.fromkeys(net.classify(row) for row in rows))
    for allowed in filter(None, (seen, [label for label in net.classes if label not in seen[-1:]])):
        result = decide(net, Property("p", classes=allowed))
        if result.verdict == "proven":
            assert set(seen) <= set(allowed), ("falsely proven for eval", rows, allowed)
            assert all(exact_winners(net, exact(row)) & set(allowed) for row in rows), ("falsely proven", rows, allowed)
        if result.verdict == "refuted":
            require_inside(net, row := result.inputs[0])
            assert net.classify(row) not in allowed, ("eval does not show it", result)
            assert exact_winners(net, exact(row)) - set(allowed), ("falsely refuted", result)
        tally[f"class {result.verdict}"] += 1


def check_trend(net, exact, rng, tally):
    numeric = [index for index, column in enumerate(net.inputs) if not column.categories]
    if not numeric:
        return
    index, output = pick(rng, numeric), int(rng.integers(len(net.outputs)))
    name = net.inputs[index].name
    domain = Domain.of(net, Property("", when={name: (None, None)}))
    for sign, key in ((1, "rising"), (-1, "falling")):
        result = decide(net, Property("p", **{key: {net.outputs[output].name: name}}))
        if result.verdict == "proven":
            for row in draw_rows(rng, domain, 2):
                line = sorted(other[index] for other in draw_rows(rng, domain, 6))
                values = [sign * exact([*row[:index], x, *row[index + 1 :]])[output] for x in line]
                assert all(a <= b + slack(b) for a, b in pairwise(values)), ("falsely proven", row)
        if result.verdict == "refuted":
            first, second = result.inputs
            require_inside(net, first), require_inside(net, second)
            assert first[index] < second[index]
            assert [*first[:index], second[index], *first[index + 1 :]] == second
            assert sign * (exact(second)[output] - exact(first)[output]) < 1e-50, ("falsely refuted", result)
            assert sign * (net(second)[output] - net(first)[output]) < 0, ("eval does not show it", result)
        tally[f"{key} {result.verdict}"] += 1


def edited(net, rng):
    """One weight moved, all moved a little, or a column treated differently."""
    kind, size = rng.integers(4), pick(rng, [1e-8, 1e-3, 0.5])
    layers, inputs = list(net.layers), list(net.inputs)
    for index in [rng.integers(len(layers))] if kind == 0 else range(len(layers)) if kind == 1 else ():
        noise = rng.normal(size=layers[index].weights.shape) * size
        noise = noise * (noise == noise.max()) if kind == 0 else noise
        layers[index] = layers[index].replace(weights=layers[index].weights + noise)
    for index, column in enumerate(inputs) if kind > 1 else ():
        if column.categories:
            inputs[index] = replace(
                column, missing=column.missing and pick(rng, "abc"), unknown=column.unknown and pick(rng, "abc")
            )
        elif column.missing is not None and kind == 2:
            inputs[index] = replace(column, missing=column.missing + size)
        elif column.clip[0] is not None:
            inputs[index] = replace(column, clip=(column.clip[0] - size, column.clip[1]))
        elif not column.points:
            inputs[index] = replace(column, offset=column.offset + size, scale=column.scale * (1 + size))
    return net.replace(layers=layers, inputs=inputs)


def bounds_alone(old, new, **options):
    """A reported bound is never below what the search found, which could hide a false one."""
    with patch.object(_Difference, "look"), patch.object(Extremes, "_look_inside"):
        found = differences(old, new, {n: n for n in range(len(old.layers))}, **options)
    return [output.bound for output in found.outputs]


def check_difference(net, exact, rng, tally):
    new = edited(net, rng)
    found, exact_new = differences(net, new, {n: n for n in range(len(net.layers))}, timeout=0.04), Exact(new)
    rows = draw_rows(rng, Domain.of(new, Property("")), 4) + [output.row for output in found.outputs if output.row]
    rows += [[None if c.missing is not None else x for c, x in zip(net.inputs, rows[0], strict=True)]]
    rows += [[UNLISTED if c.unknown is not None else x for c, x in zip(net.inputs, rows[1], strict=True)]]
    bounds = bounds_alone(net, new, timeout=0.04)
    for row in rows if any(bound is not None for bound in bounds) else ():
        before, after = exact(row), exact_new(row)
        assert before and after, ("a row has no outputs", row)
        for bound, old_value, new_value in zip(bounds, before, after, strict=True):
            assert bound is None or abs(new_value - old_value) <= bound + slack(old_value), ("diff", row)
    tally["difference " + ("unbounded" if bounds[0] is None else "bounded")] += 1


CHECKS = (check_bounds, check_within, check_class, check_trend, check_difference)


def check(seed, checks=CHECKS, tally=None):
    tally = Counter() if tally is None else tally
    net, _ = draw_network(seed)
    exact = Exact(net)
    with proving():
        for one in checks:
            try:
                one(net, exact, np.random.default_rng([seed, CHECKS.index(one)]), tally)
            except OverflowError:
                tally["past even mpmath's range"] += 1
    return tally


if __name__ == "__main__":
    counts = Counter()
    for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            check(number, tally=counts)
        except Exception as failure:
            counts["FAILED"] += 1
            print(f"seed {number}: {failure!r}", flush=True)
        if number % 100 == 99:
            print(f"up to seed {number}: {dict(sorted(counts.items()))}", flush=True)
    print(dict(sorted(counts.items())))
    sys.exit(bool(counts["FAILED"]))
