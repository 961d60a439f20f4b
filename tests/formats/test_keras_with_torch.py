"""Models as practitioners write them, saved and evaluated by Keras itself on its torch backend."""

import os

import numpy as np
import pytest

import nnspec

os.environ.setdefault("KERAS_BACKEND", "torch")
pytest.importorskip("torch")
keras = pytest.importorskip("keras")
L, ops = keras.layers, keras.ops

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def on_five_values(body):
    def make():
        x = keras.Input((5,))
        return keras.Model(x, body(x))

    make.__name__ = body.__name__
    return make


def plain():
    scaling = L.Normalization(mean=np.arange(5.0), variance=np.arange(1.0, 6))
    hidden = [L.Dense(8, "mish"), L.BatchNormalization(), L.Dropout(0.2), L.Dense(8, "hard_silu")]
    return keras.Sequential([keras.Input((5,)), scaling, *hidden, L.Dense(3, "softmax")])


@on_five_values
def residual(x):
    x = L.Dense(8, "relu")(x)
    for _ in range(2):
        x = L.ReLU()(L.Add()([x, L.BatchNormalization()(L.Dense(8)(L.Dense(8, "relu")(x)))]))
    return L.Dense(1)(x)


@on_five_values
def normalised_before_and_after(x):
    x = L.Dense(8)(x)
    x = x + L.Dense(8)(L.Dense(16, "gelu")(L.LayerNormalization(epsilon=1e-6)(x)))
    x = L.LayerNormalization(center=False)(x + 0.5 * L.Dense(8, "silu")(L.RMSNormalization()(x)))
    return L.UnitNormalization()(L.Dense(4)(L.LayerNormalization(scale=False)(x)))


@on_five_values
def wide_and_deep(x):
    scaled = L.Rescaling(0.5, -1)(x)
    return L.Dense(1, "sigmoid")(L.concatenate([x, L.Dense(6, "relu")(L.Dense(6, "relu")(scaled))]))


@on_five_values
def ensemble(x):
    return L.Average()([keras.Sequential([L.Dense(6, "tanh"), L.Dense(3, "softmax")])(x) for _ in range(3)])


@on_five_values
def heads(x):
    x = L.Dense(8, "elu")(x)
    return {"policy": L.Dense(3, "softmax")(x), "value": L.Dense(1)(x), "spread": L.Dense(1, "softplus")(x)}


@on_five_values
def broadcast_sum(x):
    x = L.Dense(8, "relu")(x)
    return L.Subtract()([L.Dense(3)(x), L.Dense(1)(x)])


@on_five_values
def operations(x):
    h = keras.activations.relu(L.Dense(4)(x[:, 1:4] / 3))
    h = ops.concatenate([2 * h - 1, 1 - ops.tanh(h[..., ::2]), -x[:, :1], ops.gelu(h)], axis=1)
    return ops.exp(L.Dense(2)(h) * np.array([0.1, 0.2], "float32"))


@on_five_values
def lora_and_renorm(x):
    return L.Dense(2)(L.BatchNormalization(renorm=True)(L.Dense(4, "tanh", lora_rank=2, lora_alpha=3)(x)))


@on_five_values
def dueling(x):
    advantages = L.Dense(3)(x)
    spread = ops.clip(ops.sum(advantages, axis=-1, keepdims=True), -1, 0.5)
    return L.Dense(1)(x) + advantages - ops.mean(advantages, axis=1, keepdims=True) + spread


def bins_and_pooling():
    age, others = keras.Input((1,)), keras.Input((3,))
    rows = L.Embedding(3, 2)(L.Discretization([-0.5, 0.1])(others))
    x = L.concatenate(
        [L.Discretization([-1.0, 0.0, 0.7], output_mode="one_hot")(age), L.GlobalAveragePooling1D()(rows)]
    )
    return keras.Model([age, others], L.Dense(2)(x))


def embeddings():
    sizes = {"shop": 1, "days": 2, "kind": 1}
    shop, days, kind = (keras.Input((size,), name=name, dtype="int32") for name, size in sizes.items())
    numbers = keras.Input((2,), name="numbers")
    parts = [L.Flatten()(L.Embedding(4, 3)(shop)), L.Reshape((4,))(L.Embedding(4, 2)(days)), numbers]
    x = L.BatchNormalization()(L.Concatenate()([*parts, L.CategoryEncoding(4, "multi_hot")(kind)]))
    return keras.Model([shop, days, kind, numbers], L.Dense(1)(L.Dense(6, "relu")(x)))


def two_towers_with_shared_weights():
    x = keras.Input((3,))
    tower = keras.Model(x, L.Dense(4)(L.Dense(5, "tanh")(x)))
    left, right, last = keras.Input((3,), name="left"), keras.Input((3,), name="right"), L.Dense(4, "relu")
    return keras.Model({"right": right, "left": left}, L.Dense(1)(L.subtract([last(tower(left)), last(tower(right))])))


@on_five_values
def a_layer_shared_by_nested_models(x):
    shared = L.Dense(5, "tanh")
    return keras.Sequential([shared, L.Dense(2)])(keras.Sequential([L.Dense(5), shared])(x))


def critic():
    state, action = keras.Input((4,)), keras.Input((2,))
    x = L.Concatenate()([L.Dense(6, "relu")(state), L.Dense(3, "relu")(action)])
    return keras.Model([state, action], [L.Dense(1)(L.Dense(5, "relu")(x)) for _ in range(2)])


MODELS = [plain, residual, normalised_before_and_after, wide_and_deep, ensemble, heads, broadcast_sum, operations]
MODELS += [lora_and_renorm, embeddings, two_towers_with_shared_weights, a_layer_shared_by_nested_models, critic]
MODELS += [dueling, bins_and_pooling]


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
@pytest.mark.parametrize("make", MODELS, ids=lambda make: make.__name__)
def test_a_model_computes_what_keras_computes(make, suffix, tmp_path):
    if suffix == ".h5" and make in (operations, dueling):
        pytest.skip("Keras cannot keep operations in this format")
    rng, model = np.random.default_rng(0), make()
    for weight in model.weights:
        numbers = rng.normal(size=weight.shape) / 2
        weight.assign(np.abs(numbers) + 0.5 if "variance" in weight.path else numbers)
    model.save(tmp_path / f"model{suffix}")
    shapes = [((9, *x.shape[1:]), x.dtype) for x in model.inputs]
    rows = [
        (rng.integers(4, size=shape) if "int" in kind else rng.normal(size=shape)).astype(kind)
        for shape, kind in shapes
    ]
    given = keras.tree.pack_sequence_as(model.input, rows) if len(rows) > 1 else rows[0]
    want = np.hstack([ops.convert_to_numpy(y) for y in keras.tree.flatten(model(given))])
    np.testing.assert_allclose(nnspec.load(tmp_path / f"model{suffix}")(np.hstack(rows)), want, rtol=2e-4, atol=2e-5)
