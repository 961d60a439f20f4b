"""What each Keras layer and activation computes at inference, as operations of the importers' builder."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nnspec import limits
from nnspec.core.activations import Activation, ChainLike
from nnspec.core.build import Value
from nnspec.diagnostics import count, error, quote
from nnspec.formats.keras import categories
from nnspec.formats.keras.calls import Layer, Tensor
from nnspec.formats.keras.config import Step, kind_of, plain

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


def result(layer: Layer) -> Tensor:
    step = layer.step
    if step.config.get("quantization_config") or "_from_" in step.dtype:
        raise step.refusal("is quantised", "convert the model as it was before quantisation")
    layer.builder.refuse = step.refusal
    if step.kind in _SAME_SHAPE:
        return replace(layer.x, value=_SAME_SHAPE[step.kind](layer))
    if step.kind in _NEW_SHAPE:
        return _NEW_SHAPE[step.kind](layer)
    advice = "nnspec reads dense, activation, normalisation, category, adding, joining and reshaping layers"
    raise step.refusal(f"is of the class {quote(step.kind)}, which nnspec cannot hold", advice)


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
            return result(replace(layer, step=inner)).value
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


def _reduced(layer: Layer) -> Tensor:
    """A sum or a mean along some axes."""
    x, axes = layer.x, layer.axes
    if layer.step.kind == "GlobalAveragePooling1D":
        axes = [2 if layer.setting("data_format") == "channels_first" else 1]
    if not axes or 0 in axes or x.has_free_axis:
        raise layer.step.refusal("works across the batch, or an axis of no fixed length")
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape, 1))
    size = int(np.prod(kept))
    limits.check_network(0, size * len(x.value))
    targets = np.broadcast_to(np.arange(size).reshape(kept), x.shape).ravel()
    weight = 1.0 if layer.step.kind == "ops.Sum" else size / len(x.value)
    shape = kept if layer.setting("keepdims") else tuple(n for axis, n in enumerate(x.shape, 1) if axis not in axes)
    return Tensor(layer.builder.linear(x.value, np.equal.outer(range(size), targets) * weight), shape)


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
    "ops.Clip": lambda layer: layer.builder.clip(layer.x.value, layer.setting("x_min"), layer.setting("x_max")),
    "ops.Negative": lambda layer: layer.builder.affine(layer.x.value, -1),
}
_NEW_SHAPE: dict[str, Callable[[Layer], Tensor]] = {
    "Dense": _dense,
    "Embedding": categories.embedding,
    "CategoryEncoding": categories.category_encoding,
    "Discretization": categories.discretization,
    **dict.fromkeys(("StringLookup", "IntegerLookup"), categories.lookup),
    **dict.fromkeys(("ops.Mean", "ops.Sum", "GlobalAveragePooling1D"), _reduced),
    "ops.GetItem": _slice,
    **dict.fromkeys(("Flatten", "Reshape"), _reshape),
    **dict.fromkeys(("Concatenate", "ops.Concatenate"), _concatenate),
    **dict.fromkeys(("Add", "Subtract", "Average", "ops.Add", "ops.Subtract"), _sum),
    **dict.fromkeys(("Multiply", "ops.Multiply", "ops.Divide", "ops.TrueDivide"), _product),
}
