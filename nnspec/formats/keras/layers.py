"""What each Keras layer and activation computes at inference, as operations of the importers' builder."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, ChainLike
from nnspec.core.build import Builder, Value
from nnspec.diagnostics import count, error, quote
from nnspec.formats.keras.config import Step, kind_of, plain
from nnspec.formats.keras.store import Store
from nnspec.program.arrays import Array

_IDLE = (
    "InputLayer", "Identity", "ActivityRegularization",
    "Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D",
)  # fmt: skip
"""The layers that pass their input on, outside training."""
_FUNCTIONS: dict[str, ChainLike] = {
    **{name: name for name in ("relu", "sigmoid", "tanh", "elu", "gelu", "silu", "softplus", "softsign")},
    **{name: name for name in ("softmax", "log_softmax", "mish", "hard_swish")},
    "hard_silu": "hard_swish",
    "linear": "identity",
    "exponential": "exp",
    "swish": "silu",
    "celu": "elu",
    "softmax_v2": "softmax",
    "log_softmax_v2": "log_softmax",
    "hard_tanh": "clamp",
    "relu6": Activation("clamp", min=0, max=6),
    "leaky_relu": Activation("leaky_relu", alpha=0.2),
    "selu": [Activation("elu", alpha=1.6732632423543772), Activation("identity", sharpness=1.0507009873554805)],
    "log_sigmoid": [Activation("softplus", sharpness=-1), Activation("identity", sharpness=-1)],
}
_SMALLEST_DEVIATION = 1e-7
"""Keras's epsilon, which Normalization divides by in place of 0."""


@dataclass(frozen=True)
class Tensor:
    """The values for one row of a batch, in row-major order."""

    value: Value
    shape: tuple[int, ...]
    has_free_axis: bool = False
    """An axis of no fixed length counts as 1. It is one more batch axis, as long as no layer works across it."""

    @property
    def positions(self) -> Any:
        return np.arange(len(self.value)).reshape(self.shape)

    def at(self, positions: Any) -> Tensor:
        return replace(self, value=self.value[np.ravel(positions)], shape=np.shape(positions))


@dataclass(frozen=True)
class Layer:
    """One call of a layer."""

    builder: Builder
    store: Store
    step: Step
    arguments: list[Any]
    """Tensors and constants."""
    name: str
    """For the layer that it becomes."""

    def result(self) -> Tensor:
        step = self.step
        if step.config.get("quantization_config") or "_from_" in step.dtype:
            raise step.refusal("is quantised", "convert the model as it was before quantisation")
        self.builder.refuse = step.refusal
        if step.kind in _SAME_SHAPE:
            return replace(self.x, value=_SAME_SHAPE[step.kind](self))
        if step.kind in _NEW_SHAPE:
            return _NEW_SHAPE[step.kind](self)
        advice = "nnspec reads dense, embedding, adding, joining, activation, normalisation and reshaping layers"
        raise step.refusal(f"is of the class {quote(step.kind)}, which nnspec cannot hold", advice)

    @property
    def x(self) -> Tensor:
        if len(self.arguments) != 1 or not isinstance(self.arguments[0], Tensor):
            raise self.step.refusal(f"is called with {count(len(self.arguments), 'argument')} instead of one tensor")
        return self.arguments[0]

    @property
    def row(self) -> Value:
        """The argument of a layer that works along the last axis, and must get all values in that way."""
        if (self.x.shape or (1,))[-1] != len(self.x.value):
            shape = quote(list(self.x.shape))
            raise self.step.refusal(f"is applied to each row of an input of the shape {shape}, like a convolution")
        return self.x.value

    @property
    def tensors(self) -> list[Tensor]:
        tensors = [argument for argument in self.arguments if isinstance(argument, Tensor)]
        if len({(len(x.shape), x.has_free_axis) for x in tensors}) > 1:
            raise self.step.refusal("joins tensors whose axes differ")
        return tensors

    @property
    def axes(self) -> list[int]:
        """The layer's `axis` setting, with the batch axis as 0."""
        axis = self.setting("axis", -1)
        axes = axis if isinstance(axis, list) else [] if axis is None else [axis]
        return sorted(range(len(self.tensors[0].shape) + 1)[axis] for axis in axes)

    def setting(self, key: str, default: Any = None) -> Any:
        return plain(self.step.config.get(key, default))

    def weights(self, number: int) -> list[Array]:
        return _expect(self.step, _with_lora_merged(self.step, self.store.weights(self.step)), number)

    def spread(self, values: Array) -> Array:
        """Statistics that are kept along the layer's axes, as one number for each value."""
        kept = [size if axis in self.axes and values.size > 1 else 1 for axis, size in enumerate(self.x.shape, 1)]
        return np.broadcast_to(values.astype(np.float64).reshape(kept), self.x.shape).ravel()

    def across_row(self, function: ChainLike) -> Value:
        """A layer-wide function."""
        if self.axes != [len(self.x.shape)]:
            raise self.step.refusal("works along another axis than the last")
        return self.builder.activation(self.row, function)

    def activated(self, function: str, **settings: Any) -> Value:
        return self.builder.activation(self.x.value, Activation(function, **settings))


def _dense(layer: Layer) -> Tensor:
    x, config = layer.row, layer.step.config
    kernel, *bias = weights = layer.weights(2 if config.get("use_bias", True) else 1)
    units = config.get("units") or config["output_dim"]
    if [array.shape for array in weights] != [(len(x), units), (units,)][: len(weights)]:
        sizes = f"{count(len(x), 'input')} and {units} units"
        raise error("damaged-file", f"the weights of the layer {quote(layer.step.name)} do not fit its {sizes}")
    sums = layer.builder.dense(x, kernel.T, bias[0] if bias else None, layer.name)
    y = replace(layer.x, value=sums, shape=(*layer.x.shape[:-1], units))
    return replace(y, value=_activation(replace(layer, arguments=[y])))


def _activation(layer: Layer) -> Value:
    step, builder = layer.step, layer.builder
    function = step.config.get("activation") or "linear"
    if isinstance(function, dict):  # A layer in the place of a function, or a function of the user's.
        inner = Step(kind_of(function), function["config"], step.names)
        if inner.kind in ("ReLU", "LeakyReLU", "ELU", "Softmax", "Activation"):
            return replace(layer, step=inner).result().value
        if inner.kind != "function" or not function.get("module"):
            name = inner.config if isinstance(inner.config, str) else inner.kind
            raise step.refusal(f"has the activation {quote(name)}, which only its Python code describes")
        function = inner.config
    if function in ("hard_sigmoid", "sparse_sigmoid"):
        hard_slope = 0.2 if layer.store.version.startswith(("1.", "2.")) else 1 / 6
        slope = hard_slope if function == "hard_sigmoid" else 0.5
        return builder.affine(layer.activated("clamp", sharpness=slope, min=-0.5, max=0.5), shift=0.5)
    if function not in _FUNCTIONS:
        raise step.refusal(f"has the activation {quote(function)}, for which nnspec has no function")
    return builder.activation(layer.row if "softmax" in function else layer.x.value, _FUNCTIONS[function])


def _relu(layer: Layer) -> Value:
    if layer.setting("threshold"):
        raise layer.step.refusal("is a ReLU with a threshold, for which nnspec has no function")
    slope, ceiling = layer.setting("negative_slope"), layer.setting("max_value")
    x = layer.activated("leaky_relu", alpha=slope) if slope else layer.x.value
    return layer.builder.clip(x, -np.inf if slope else 0.0, np.inf if ceiling is None else ceiling)


def _leaky_relu(layer: Layer) -> Value:
    return layer.activated("leaky_relu", alpha=layer.setting("negative_slope", layer.step.config.get("alpha")))


def _prelu(layer: Layer) -> Value:
    slopes = np.broadcast_to(layer.weights(1)[0], layer.x.shape).ravel().tolist()
    return layer.builder.activations(layer.x.value, [Activation("leaky_relu", alpha=slope) for slope in slopes])


def _batch_norm(layer: Layer) -> Value:
    scales, centres = (bool(layer.setting(key, True)) for key in ("scale", "center"))
    number = 2 + scales + centres
    arrays = layer.weights(number + 3 if layer.setting("renorm") else number)
    *learnt, mean, variance = map(layer.spread, arrays[:number])  # The rest serve only training.
    gain, shift = learnt[0] if scales else 1.0, learnt[-1] if centres else 0.0
    return layer.builder.batch_norm(layer.x.value, mean, variance, float(layer.setting("epsilon")), gain, shift)


def _layer_norm(layer: Layer) -> Value:
    if layer.setting("rms_scaling"):
        reason = "has rms_scaling, which divides by the deviation without subtracting the mean"
        raise layer.step.refusal(reason, "nnspec reads RMSNormalization")
    is_rms = layer.step.kind == "RMSNormalization"
    x = layer.across_row(Activation("rms_norm" if is_rms else "layer_norm", epsilon=layer.setting("epsilon")))
    scales, centres = (True, False) if is_rms else (bool(layer.setting(key, True)) for key in ("scale", "center"))
    if not (learnt := layer.weights(scales + centres)):
        return x
    gain = learnt[0] if scales else np.ones(len(x))
    return layer.builder.one_to_one([x], gain.reshape(len(x), 1), learnt[-1] if centres else 0.0, layer.name)


def _unit_norm(layer: Layer) -> Value:
    size = len(layer.x.value)  # Keras divides by at least 1e-12.
    return layer.builder.standardise(layer.across_row(Activation("rms_norm", epsilon=1e-24 / size)), 0, size**0.5)


def _normalization(layer: Layer) -> Value:
    given = [layer.setting("mean"), layer.setting("variance")]
    # Keras holds given statistics in the layer's own precision.
    precision: Any = np.float64 if layer.step.dtype == "float64" else np.float32
    arrays = layer.weights(3)[:2] if given[0] is None else [np.array(a, precision) for a in given]
    mean, variance = map(layer.spread, arrays)
    deviation = np.maximum(np.sqrt(variance), _SMALLEST_DEVIATION)
    if layer.setting("invert"):
        return layer.builder.affine(layer.x.value, deviation, mean)
    return layer.builder.standardise(layer.x.value, mean, deviation)


def _rescaling(layer: Layer) -> Value:
    factor, shift = (np.broadcast_to(layer.setting(key), (1, *layer.x.shape)) for key in ("scale", "offset"))
    return layer.builder.affine(layer.x.value, factor, shift)


def _embedding(layer: Layer) -> Tensor:
    if layer.setting("mask_zero"):
        raise layer.step.refusal("has mask_zero, and later layers treat masked values apart")
    (rows,), x = layer.weights(1), layer.x
    limits.check_network(0, len(x.value) * rows.size)
    looked_up = [layer.builder.lookup(x.value[i], range(len(rows)), rows) for i in range(len(x.value))]
    return replace(x, value=layer.builder.concatenate(looked_up), shape=(*x.shape, rows.shape[1]))


def _category_encoding(layer: Layer) -> Tensor:
    if layer.x.shape != (1,) or layer.x.has_free_axis:
        raise layer.step.refusal("encodes something other than one value of a row")
    size = layer.setting("num_tokens")
    limits.check_network(0, size)
    if size > layer.store.size:
        raise error("damaged-file", f"the file has too few weights for the {size:,} tokens of {quote(layer.step.name)}")
    return Tensor(layer.builder.one_hot(layer.x.value, range(size)), (size,))


def _reshape(layer: Layer) -> Tensor:
    x = layer.x
    reorders = layer.setting("data_format") == "channels_first" and 1 < x.shape[0] < len(x.value)
    if x.has_free_axis or reorders:
        raise layer.step.refusal("reorders its values" if reorders else "works across an axis of no fixed length")
    return x.at(x.positions.reshape(layer.setting("target_shape") if layer.step.kind == "Reshape" else -1))


def _slice(layer: Layer) -> Tensor:
    x, (_, key) = layer.tensors[0], layer.arguments
    key = plain(key) if isinstance(key, dict) and key.get("class_name") == "__tuple__" else key
    items = [_index(item) for item in (key if isinstance(key, list) else [key])]
    if x.has_free_axis or items[0] not in (slice(None), ...) or (items[0] is ... and len(items) > len(x.shape) + 1):
        raise layer.step.refusal("picks rows of the batch")
    return x.at(x.positions[None][tuple(items)][0])


def _index(item: Any) -> Any:
    if isinstance(item, dict) and item["class_name"] == "__slice__":
        return slice(*(item["config"][key] for key in ("start", "stop", "step")))
    return ... if isinstance(item, dict) and item["class_name"] == "__ellipsis__" else item


def _concatenate(layer: Layer) -> Tensor:
    tensors, (axis,) = layer.tensors, layer.axes
    if len(tensors) < len(layer.arguments) or axis == 0 or (tensors[0].has_free_axis and axis < len(tensors[0].shape)):
        raise layer.step.refusal("joins constants, or rows of the batch")
    whole = replace(tensors[0], value=layer.builder.concatenate([x.value for x in tensors]))
    starts = np.cumsum([0, *(len(x.value) for x in tensors)])
    return whole.at(np.concatenate([x.positions + at for x, at in zip(tensors, starts, strict=False)], axis - 1))


def _sum(layer: Layer) -> Tensor:
    """Add, Subtract and Average, of tensors and constants."""
    builder, kind, number = layer.builder, layer.step.kind.removeprefix("ops."), len(layer.arguments)
    factors = {"Add": [1.0] * number, "Subtract": [1.0, -1.0], "Average": [1 / number] * number}[kind]
    shape = np.broadcast_shapes(*(x.shape for x in layer.tensors))
    limits.check_network(0, number * int(np.prod(shape)))
    terms, constant = [], np.zeros((1, *shape))
    for argument, factor in zip(layer.arguments, factors, strict=True):
        if isinstance(argument, Tensor):
            terms.append(builder.affine(argument.at(np.broadcast_to(argument.positions, shape)).value, factor))
        else:
            constant += np.multiply(plain(argument), factor)
    total = builder.add(terms, layer.name) if len(terms) > 1 else terms[0]
    return replace(layer.tensors[0], value=builder.affine(total, shift=constant), shape=shape)


def _product(layer: Layer) -> Tensor:
    divides = "Divide" in layer.step.kind
    x, *others = layer.tensors
    if others or (divides and x is not layer.arguments[0]):
        raise layer.step.refusal("multiplies or divides by a value that depends on the input, which no neuron does")
    (constant,) = (np.broadcast_to(plain(a), (1, *x.shape)) for a in layer.arguments if a is not x)
    builder = layer.builder
    return replace(x, value=builder.standardise(x.value, 0, constant) if divides else builder.affine(x.value, constant))


_SAME_SHAPE: dict[str, Callable[[Layer], Value]] = {
    **dict.fromkeys(_IDLE, lambda layer: layer.x.value),
    "Activation": _activation,
    "ReLU": _relu,
    "LeakyReLU": _leaky_relu,
    "PReLU": _prelu,
    "ELU": lambda layer: layer.activated("elu", alpha=layer.setting("alpha", 1.0)),
    "Softmax": lambda layer: layer.across_row("softmax"),
    "BatchNormalization": _batch_norm,
    "BatchNormalizationV1": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _layer_norm,
    "UnitNormalization": _unit_norm,
    "Normalization": _normalization,
    "Rescaling": _rescaling,
    **dict.fromkeys(
        ("ops.Relu", "ops.Tanh", "ops.Sigmoid", "ops.Silu", "ops.Softplus", "ops.Exp"),
        lambda layer: layer.activated(layer.step.kind.removeprefix("ops.").lower()),
    ),
    **dict.fromkeys(
        ("ops.Log", "ops.Log10", "ops.Log1p", "ops.Sqrt"),
        lambda layer: layer.builder.transform(layer.x.value, layer.step.kind.removeprefix("ops.").lower()),
    ),
    "ops.Gelu": lambda layer: layer.activated("gelu_tanh" if layer.step.config["approximate"] else "gelu"),
    "ops.Softmax": lambda layer: layer.across_row("softmax"),
    "ops.Negative": lambda layer: layer.builder.affine(layer.x.value, -1),
}
_NEW_SHAPE: dict[str, Callable[[Layer], Tensor]] = {
    "Dense": _dense,
    "Embedding": _embedding,
    "CategoryEncoding": _category_encoding,
    "ops.GetItem": _slice,
    **dict.fromkeys(("Flatten", "Reshape"), _reshape),
    **dict.fromkeys(("Concatenate", "ops.Concatenate"), _concatenate),
    **dict.fromkeys(("Add", "Subtract", "Average", "ops.Add", "ops.Subtract"), _sum),
    **dict.fromkeys(("Multiply", "ops.Multiply", "ops.Divide", "ops.TrueDivide"), _product),
}


def _with_lora_merged(step: Step, weights: list[Array]) -> list[Array]:
    """A .keras file holds the merged kernel. An .h5 file holds its parts, those that are trained first."""
    rank = step.config.get("lora_rank")
    if not rank or len(weights) < 3:
        return weights
    matrices, bias = [array for array in weights if array.ndim == 2], [array for array in weights if array.ndim != 2]
    first, second, third = _expect(step, matrices, 3)
    a, b, kernel = (first, second, third) if step.config.get("trainable", True) else (second, third, first)
    change = np.einsum("ir,ro->io", a, b, dtype=np.float64) * (step.config.get("lora_alpha") or rank) / rank
    return [(kernel + change).astype(kernel.dtype), *bias]


def _expect(step: Step, weights: list[Array], number: int) -> list[Array]:
    if len(weights) != number:
        has = f"{count(len(weights), 'array')} of weights instead of {number}"
        raise error("damaged-file", f"the layer {quote(step.name)} has {has}")
    return weights
