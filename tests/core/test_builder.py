from itertools import compress

import numpy as np
import pytest

from nnspec import Input, NnspecError, limits
from nnspec.core.activations import chain
from nnspec.core.build import Builder, other_label

W = [[1.0, 2.0], [-3.0, 0.5]]


def softmax(x):
    shifted = np.exp(x - x.max(axis=1, keepdims=True))
    return shifted / shifted.sum(axis=1, keepdims=True)


def random_step(kind, rng, b, first, second):
    """One operation on pairs of (the builder's value, the same in plain numpy)."""
    (v, x), (w, y) = first, second
    width = len(v)
    p, q, r = rng.normal(size=(3, rng.choice([1, width])))
    weights = rng.normal(size=(rng.integers(1, 4), width))
    bias = rng.normal(size=len(weights)) if rng.random() < 0.5 else None
    sums = x @ weights.T + (0 if bias is None else bias)
    tanh = rng.random(width) < 0.5
    picks = rng.permutation(width)[: rng.integers(1, width + 1)] if rng.random() < 0.7 else rng.integers(width, size=2)
    fit = np.arange(width) % len(w)
    pairs = rng.normal(size=(width, 2))
    make, result = {
        "dense": (lambda: b.dense(v, weights, bias), sums),
        "linear": (lambda: b.linear(v, weights, bias), sums),
        "standardise": (lambda: b.standardise(v, p, q), (x - p) / q),
        "affine": (lambda: b.affine(v, p, q), x * p + q),
        "shift": (lambda: b.affine(v, shift=p), x + p),
        "multiply": (lambda: b.affine(v, p), x * p),
        "mask": (lambda: b.affine(v, p > 0, q), x * (p > 0) + q),
        "batch_norm": (lambda: b.batch_norm(v, p, q * q, 0.1, r, p), (x - p) / np.sqrt(q * q + 0.1) * r + p),
        "clip": (lambda: b.clip(v, p, q), np.minimum(np.maximum(x, p), q)),
        "floor": (lambda: b.clip(v, p), np.maximum(x, p)),
        "tanh": (lambda: b.activation(v, "tanh"), np.tanh(x)),
        "softmax": (lambda: b.activation(v, "softmax"), softmax(x)),
        "mixed": (lambda: b.activations(v, ["tanh" if t else "identity" for t in tanh]), np.where(tanh, np.tanh(x), x)),
        "select": (lambda: v[picks], x[:, picks]),
        "concatenate": (lambda: b.concatenate([v, w]), np.hstack([x, y])),
        "constant": (lambda: b.concatenate([b.constant(p[:1]), v]), np.insert(x, 0, p[0], axis=1)),
        "add": (lambda: b.add([v, w[fit]]), x + y[:, fit]),
        "one_to_one": (lambda: b.one_to_one([v, w[fit]], pairs, p), x * pairs[:, 0] + y[:, fit] * pairs[:, 1] + p),
    }[kind]
    return make(), result


CHAIN = "dense linear standardise affine shift multiply mask batch_norm clip floor tanh softmax mixed".split()  # noqa: SIM905
GRAPH = [*CHAIN, "constant", "one_to_one", *["dense", "select", "concatenate", "add"] * 3]


def random_model(seed, kinds, reach):
    """Each step reads values from up to `reach` steps back."""
    rng = np.random.default_rng(seed)
    b, rows = Builder(), rng.normal(size=(20, 3)) * 2
    values = [(b.inputs(3), rows)]
    for kind in [*rng.choice(kinds, rng.integers(8)), "dense", *rng.choice(kinds, rng.integers(8))]:
        first, second = (values[-1 - rng.integers(min(reach, len(values)))] for _ in range(2))
        values.append(random_step(kind, rng, b, first if rng.random() < 0.3 else values[-1], second))
    try:
        net, _ = b.build(values[-1][0])
    except NnspecError as refusal:
        assert reach > 1 and ("no dense layer" in str(refusal) or "do not depend" in str(refusal))
        return None
    np.testing.assert_allclose(net(rows), values[-1][1], rtol=1e-7, atol=1e-7, err_msg=f"seed {seed}")
    return net


def test_any_chain_keeps_its_function_and_stays_a_chain():
    for seed in range(200):
        assert all(layer.wiring == "dense" and not layer.sources for layer in random_model(seed, CHAIN, 1).layers)


def test_any_graph_keeps_its_function():
    nets = [net for seed in range(300) if (net := random_model(seed, GRAPH, 4))]
    assert sum(any(layer.sources for layer in net.layers) for net in nets) > 100


def random_column_step(kind, rng, b, v, x):
    """The same for the steps that only a column can hold."""
    fill = rng.normal()
    xs, ys = np.sort(rng.normal(size=3)), np.sort(rng.normal(size=3)) * rng.choice([-1, 1])
    slopes = np.diff(ys) / np.diff(xs)
    curve = ys[1] + (x - xs[1]) * np.where(x < xs[1], *slopes)
    make, result = {
        "fill": (lambda: b.fill_missing(v, [fill] * len(v)), np.where(np.isnan(x), fill, x)),
        "log": (lambda: b.transform(v, "log"), np.log(x)),
        "sqrt": (lambda: b.transform(v, "sqrt"), np.sqrt(x)),
        "log10 of one more": (lambda: b.transform(b.affine(v, shift=1), "log10"), np.log10(x + 1)),
        "points": (lambda: b.points(v, list(zip(xs, ys, strict=True))), curve),
    }[kind]
    return make(), result


@np.errstate(all="ignore")
def random_model_with_columns(seed):
    """Whether it was built. A numeric column and an indicator go through steps, and are read at several stages."""
    rng, b = np.random.default_rng(seed), Builder()
    numbers = np.append(rng.lognormal(size=20) * rng.choice([1, 1, 1, -1, 1000], 20), np.nan)[:, None]
    labels = rng.choice(["a", "b", "new", None], len(numbers))
    indicator = np.isin(labels, ["b", None]).astype(float)[:, None]
    starts = [(b.inputs(1), numbers), (b.one_hot(b.fill_missing(b.inputs(1), ["b"]), ["a", "b"], "z")[1], indicator)]
    own, scalings = ["fill", "fill", "log", "sqrt", "log10 of one more", "points"], CHAIN[2:10]
    try:
        read = []
        for v, x in starts:
            for _ in range(rng.integers(5)):
                if rng.random() < 0.2:
                    read.append((v, x))
                if rng.random() < 0.5:
                    v, x = random_step(rng.choice(scalings), rng, b, (v, x), (v, x))
                else:
                    v, x = random_column_step(rng.choice(own if x is not indicator else ["points"]), rng, b, v, x)
            read.append((v, x))
        value = b.concatenate([v for v, _ in read]), np.hstack([x for _, x in read])
        for kind in ["dense", *rng.choice(CHAIN, rng.integers(3))]:
            value = random_step(kind, rng, b, value, value)
        net, _ = b.build(value[0])
    except NnspecError:
        return False
    rows = [[None if np.isnan(x) else x, label] for (x,), label in zip(numbers, labels, strict=True)]
    has_results = np.isfinite(np.hstack([x for _, x in read])).all(axis=1)
    for row, want in compress(zip(rows, value[1], strict=True), has_results):
        try:
            np.testing.assert_allclose(net(row), want, rtol=1e-6, atol=1e-6, err_msg=f"seed {seed}, row {row}")
        except NnspecError as bad_row:  # numpy may have filled in the NaN that the transform gave.
            assert "outside the transform" in str(bad_row)
    return True


def test_any_steps_on_columns_keep_their_function_or_are_refused():
    assert sum(map(random_model_with_columns, range(200))) > 80


def test_a_clip_does_not_hide_that_a_value_is_outside_the_domain_and_would_be_filled_in():
    b = Builder()
    net, _ = b.build(b.dense(b.clip(b.fill_missing(b.transform(b.inputs(1), "log"), [0.5]), 0, 1), [[1.0]]))
    assert net([[None], [0.1], [9.0]])[:, 0] == pytest.approx([0.5, 0, 1])
    with pytest.raises(NnspecError, match="outside the transform"):
        net([-1.0])


def test_a_tie_at_a_jump_is_not_rounded_by_another_reading_of_the_column():
    b = Builder()
    x = b.inputs(1)
    scaled = b.dense(b.standardise(x, 0.7, 0.3), [[0.0]])
    steps = b.activations(x[[0] * 50], [{"function": "step", "at": at} for at in np.arange(50) / 10])
    net, _ = b.build(b.add([scaled, b.dense(steps, np.ones((1, 50)))]))
    assert net(np.arange(50)[:, None] / 10)[:, 0].tolist() == list(range(50))


def test_the_stand_in_of_a_reading_that_is_multiplied_by_0_does_not_count():
    b = Builder()
    x = b.inputs(1)
    net, _ = b.build(b.dense(b.concatenate([b.affine(b.fill_missing(x, [5.0]), 0), b.fill_missing(x, [2.0])]), W))
    assert net([None]).tolist() == [4, 1]


def wiring(net):
    return [(layer.name, layer.sources, layer.wiring, layer.size) for layer in net.layers]


def test_scaling_at_the_ends_goes_to_the_columns_bit_for_bit():
    b = Builder()
    x = b.standardise(b.clip(b.inputs(["a", "b"]), [0.1, -np.inf], [0.7, 5.0]), [0.1, 5.3], [49.0, 0.3])
    y = b.affine(b.dense(x, W, [1, 2], name="only"), [49.0, 0.3], [0.1, 0.7])
    net, notes = b.build(y, output_names=["p", "q"], float32=True)
    assert net.inputs == (Input("a", 0.1, 49.0, clip=(0.1, 0.7)), Input("b", 5.3, 0.3, clip=(None, 5.0)))
    assert [(c.name, c.scale, c.offset) for c in net.outputs] == [("p", 49.0, 0.1), ("q", 0.3, 0.7)]
    assert (net.layers[0].name, net.layers[0].weights.tolist(), net.precision, notes) == ("only", W, "float32", ())


def test_a_separate_bias_and_a_sharpness_change_no_number():
    b = Builder()
    x = b.affine(b.affine(b.dense(b.inputs(2), W), shift=[1, 2]), 0.1)
    net, notes = b.build(b.activation(x, "tanh"), float32=True)
    assert (net.layers[0].thresholds.tolist(), net.precision, notes) == ([1, 2], "float32", ())
    assert net.layers[0].activation == chain({"function": "tanh", "sharpness": 0.1})


def test_a_clip_that_raw_bounds_cannot_express_stays_after_the_scaling():
    b = Builder()
    net, notes = b.build(b.dense(b.clip(b.affine(b.inputs(1), 0.5, 1e30), 0, 1), [[3.0]]))
    assert (net([0]).tolist(), notes[0][:15]) == ([3.0], "added 'hidden1'")


def test_folding_says_that_it_changed_the_numbers():
    b = Builder()
    x = b.activation(b.batch_norm(b.dense(b.inputs(2), W), [1, 2], [3, 4], 1e-3), "relu")
    net, notes = b.build(x, float32=True, classes=["no", "yes"])
    assert (net.precision, net.topology, net.classes) == ("float64", (2, 2), ("no", "yes"))
    assert "into 'output', which changed the numbers" in notes[0]
    assert "float64" in notes[1]


def test_a_residual_block_keeps_its_layers_and_numbers():
    b = Builder()
    stem = b.activation(b.dense(b.inputs(2), W, name="stem"), "relu")
    x = b.activation(b.add([stem, b.dense(stem, W, name="block")], "sum"), "layer_norm")
    net, notes = b.build(b.dense(b.one_to_one([x], [[0.5], [0.25]], [1, 2], "gain"), [[1, 2]]), float32=True)
    assert wiring(net) == [
        ("stem", (), "dense", 2),
        ("block", (), "dense", 2),
        ("sum", ("stem", "block"), "one_to_one", 2),
        ("gain", (), "one_to_one", 2),
        ("output", (), "dense", 1),
    ]
    assert (net.precision, notes) == ("float32", ())


def test_a_mean_of_members_is_one_layer():
    b = Builder()
    x = b.inputs(2)
    first, second, third = (b.dense(x, W, name=name) for name in "abc")
    net, _ = b.build(b.affine(b.add([b.add([first, second]), third]), 0.25))
    assert wiring(net)[-1] == ("output", ("a", "b", "c"), "one_to_one", 2)


def test_heads_and_slices_of_one_layer_stay_a_chain():
    b = Builder()
    h = b.dense(b.inputs(2), W)
    h = b.concatenate([b.activation(h[1], "relu"), b.activation(h[0], "tanh")])[::-1]
    b.dense(h, W, name="never_read")
    net, _ = b.build(b.concatenate([b.activation(b.dense(h, [[1, 2]]), "sigmoid"), b.dense(h, [[3, 4]])]))
    assert wiring(net) == [("hidden1", (), "dense", 2), ("output", (), "dense", 2)]
    functions = [layer.activation_of(neuron)[0].function for layer in net.layers for neuron in (0, 1)]
    assert functions == ["tanh", "relu", "sigmoid", "identity"]


def test_column_steps_are_undone_to_raw_terms():
    b = Builder()
    price, kind = b.inputs(["price"]), b.inputs(["kind"])
    b.inputs(["never_read"])
    price = b.standardise(b.transform(b.affine(price, shift=1), "log"), 1, 2)
    b.declare_range(price, -0.5, 0.5)
    price = b.clip(b.fill_missing(price, [0.0]), high=1.0)
    labels = ["other", "b"]
    kind = b.lookup(b.fill_missing(kind, ["never seen"]), labels, [[2.0], [3.0]], other_label(labels))
    y = b.affine(b.inverse_transform(b.affine(b.dense(b.concatenate([price, kind]), [[1, 10]]), 0.1), "log"), 1, -1)
    net, _ = b.build(y)
    first, second = net.inputs
    assert (first.transform.function, net.outputs[0].transform.function, b.kept) == ("log1p", "log1p", [0, 1])
    assert [first.missing, first.clip[1], *first.range] == pytest.approx(np.expm1([1, 3, 0, 2]))
    assert (second.categories, second.unknown, second.missing) == (("other", "b", "other_"), "other_", "other_")
    assert net.layers[0].weights.tolist() == [[1, 20, 30, 0]]
    assert net([4.0, "b"])[0] == pytest.approx(np.expm1(0.1 * ((np.log(5) - 1) / 2 + 30)))


def test_points_take_in_the_scaling_on_either_side():
    b, points = Builder(), [(0.0, 0.0), (1.0, 4.0), (3.0, 5.0)]
    x = b.affine(b.points(b.affine(b.inputs(1), -2, 3), points), 0.5, 0.1)
    net, _ = b.build(b.affine(b.points(b.affine(b.dense(x, [[2.0]]), 0.25), points), -3, 1))
    raw = np.linspace(0, 1.5, 7)
    want = np.interp((np.interp(3 - 2 * raw, *zip(*points, strict=True)) / 2 + 0.1) / 2, *zip(*points, strict=True))
    np.testing.assert_allclose(net(raw[:, None])[:, 0], 1 - 3 * want)


@pytest.mark.parametrize(
    ("use", "code"),
    [
        (lambda b, x: b.build(x), "unsupported"),
        (lambda b, x: b.dense(x, [[1, 2, 3]]), "weight-count"),
        (lambda b, x: b.dense(x, W, [1, 2, 3]), "wrong-length"),
        (lambda b, x: b.standardise(x, 0, [1, 0]), "invalid-value"),
        (lambda b, x: b.affine(x, np.nan), "not-finite"),
        (lambda b, x: b.clip(x, np.nan), "not-finite"),
        (lambda b, x: b.batch_norm(x, 0, -1, 0.1), "not-finite"),
        (lambda b, x: b.affine(x, "text"), "wrong-type"),
        (lambda b, x: b.activations(x, ["tanh"]), "wrong-length"),
        (lambda b, x: b.build(b.dense(x, W), output_names=["a"]), "wrong-length"),
        (lambda b, x: b.add([x, x[0]]), "unsupported"),
        (lambda b, x: b.transform(b.dense(x, W), "log"), "unsupported"),
        (lambda b, x: b.transform(b.affine(x, 1, 2), "log"), "unsupported"),
        (lambda b, x: b.one_hot(b.affine(x[0], 2), [1, 2]), "unsupported"),
        (lambda b, x: b.build(b.dense(b.fill_missing(b.clip(x, 0, 1), [2.0, None]), W)), "unsupported"),
        (lambda b, x: b.build(b.dense(b.add([x, b.transform(x, "log")]), W)), "unsupported"),
        (lambda b, x: b.build(b.dense(b.inverse_transform(b.dense(x, W), "log"), W)), "unsupported"),
        (lambda b, x: b.build(b.affine(b.inverse_transform(b.dense(x, W), "sqrt"), 1, 1)), "unsupported"),
    ],
)
def test_refusals(use, code):
    b = Builder()
    with pytest.raises(NnspecError) as caught:
        use(b, b.inputs(2))
    assert caught.value.diagnostics[0].code == code


def test_zeros_count_against_the_limit_before_they_are_made():
    b = Builder()
    wide = b.dense(b.inputs(1), np.ones((10**5, 1)))
    with pytest.raises(NnspecError, match=f"{limits.PARAMETERS:,} parameters"):
        b.build(b.add([wide, wide[::-1]]))
