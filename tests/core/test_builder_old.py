import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from nnspec import NnspecError, limits
from nnspec.core.activations import chain
from nnspec.core.build.builder import Builder

W = [[1.0, 2.0], [-3.0, 0.5]]


def random_step(kind, rng, builder, x):
    """Apply one operation to the builder, and in plain numpy to x."""
    width = x.shape[1]
    a, b, c = rng.normal(size=(3, rng.choice([1, width])))
    if kind == "dense":
        weights = rng.normal(size=(rng.integers(1, 4), width))
        bias = rng.normal(size=len(weights)) if rng.random() < 0.5 else None
        builder.dense(weights, bias)
        return x @ weights.T + (0 if bias is None else bias)
    tanh = rng.random(width) < 0.5
    apply, result = {
        "standardise": (lambda: builder.standardise(a, b), (x - a) / b),
        "affine": (lambda: builder.affine(a, b), x * a + b),
        "shift": (lambda: builder.affine(shift=a), x + a),
        "multiply": (lambda: builder.affine(a), x * a),
        "mask": (lambda: builder.affine(a > 0, b), x * (a > 0) + b),
        "batch_norm": (lambda: builder.batch_norm(a, b * b, 0.1, c, a), (x - a) / np.sqrt(b * b + 0.1) * c + a),
        "clip": (lambda: builder.clip(a, b), np.minimum(np.maximum(x, a), b)),
        "floor": (lambda: builder.clip(a), np.maximum(x, a)),
        "tanh": (lambda: builder.activation("tanh"), np.tanh(x)),
        "softmax": (lambda: builder.activation("softmax"), softmax(x, axis=1)),
        "mixed": (
            lambda: builder.neuron_activations(["tanh" if t else "identity" for t in tanh]),
            np.where(tanh, np.tanh(x), x),
        ),
    }[kind]
    apply()
    return result


KINDS = "dense standardise affine shift multiply mask batch_norm clip floor tanh softmax mixed".split()  # noqa: SIM905
STEPS = st.lists(st.sampled_from(KINDS), max_size=5)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(STEPS, STEPS, st.integers(0, 2**32))
def test_any_chain_keeps_its_function(before, after, seed):
    rng = np.random.default_rng(seed)
    rows = want = rng.normal(size=(20, 3)) * 2
    builder = Builder(3)
    for kind in [*before, "dense", *after]:
        want = random_step(kind, rng, builder, want)
    np.testing.assert_allclose(builder.build()[0](rows), want, rtol=1e-8, atol=1e-8)


def test_scaling_at_the_ends_goes_to_the_columns_bit_for_bit():
    builder = Builder(2, float32=True)
    builder.clip([0.1, -np.inf], [0.7, 5.0])
    builder.standardise([0.1, 5.3], [49.0, 0.3])
    builder.dense(W, [1, 2], name="only")
    builder.affine([49.0, 0.3], [0.1, 0.7])
    net, notes = builder.build(input_names=["a", "b"], output_names=["p", "q"])
    assert [(c.name, c.clip, c.offset, c.scale) for c in net.inputs] == [
        ("a", (0.1, 0.7), 0.1, 49.0),
        ("b", (None, 5.0), 5.3, 0.3),
    ]
    assert [(c.name, c.scale, c.offset) for c in net.outputs] == [("p", 49.0, 0.1), ("q", 0.3, 0.7)]
    assert (net.layers[0].name, net.layers[0].weights.tolist(), net.precision, notes) == ("only", W, "float32", ())


def test_a_separate_bias_and_a_sharpness_change_no_number():
    builder = Builder(2, float32=True)
    builder.dense(W)
    builder.affine(shift=[1, 2])
    builder.affine(0.1)
    builder.activation("tanh")
    net, notes = builder.build()
    assert (net.layers[0].thresholds.tolist(), net.precision, notes) == ([1, 2], "float32", ())
    assert net.layers[0].activation == chain({"function": "tanh", "sharpness": 0.1})


def test_a_clip_that_raw_bounds_cannot_express_stays_after_the_scaling():
    builder = Builder(1)
    builder.affine(0.5, 1e30)
    builder.clip(0, 1)
    builder.dense([[3.0]])
    net, notes = builder.build()
    assert (net([0]).tolist(), notes[0][:15]) == ([3.0], "added 'hidden1'")


def test_folding_says_that_it_changed_the_numbers():
    builder = Builder(2, float32=True)
    builder.dense(W)
    builder.batch_norm([1, 2], [3, 4], 1e-3)
    builder.activation("relu")
    net, notes = builder.build(classes=["no", "yes"])
    assert (net.precision, net.topology, net.classes) == ("float64", (2, 2), ("no", "yes"))
    assert "into 'output', which changed the numbers" in notes[0]
    assert "float64" in notes[1]


@pytest.mark.parametrize(
    ("use", "code"),
    [
        (lambda b: b.build(), "unsupported"),
        (lambda b: b.dense([[1, 2, 3]]), "weight-count"),
        (lambda b: b.dense(W, [1, 2, 3]), "wrong-length"),
        (lambda b: b.standardise(0, [1, 0]), "invalid-value"),
        (lambda b: b.affine(np.nan), "not-finite"),
        (lambda b: b.clip(np.nan), "not-finite"),
        (lambda b: b.batch_norm(0, -1, 0.1), "not-finite"),
        (lambda b: b.affine("text"), "wrong-type"),
        (lambda b: b.neuron_activations(["tanh"]), "wrong-length"),
        (lambda b: (b.dense(W), b.build(input_names=["a"])), "wrong-length"),
    ],
)
def test_refusals(use, code):
    with pytest.raises(NnspecError) as caught:
        use(Builder(2))
    assert caught.value.diagnostics[0].code == code


def test_an_added_layer_counts_against_the_limit_before_it_is_made():
    with pytest.raises(NnspecError, match=f"{limits.PARAMETERS:,} parameters"):
        Builder(10**6).activation("tanh")
