"""What each Keras layer and activation computes at inference, as operations of the importers' builder."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nnspec.core.activations import Activation, ChainLike
from nnspec.core.build import Builder
from nnspec.diagnostics import count, error, quote
from nnspec.formats.keras.chain import Step, kind_of, plain
from nnspec.program.arrays import Array

_IDLE = (
    "InputLayer", "Identity", "ActivityRegularization",
    "Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise", "SpatialDropout1D",
)  # fmt: skip
"""The layers that pass their input on, outside training."""
_FUNCTIONS: dict[str, ChainLike] = {
    **{name: name for name in ("relu", "sigmoid", "tanh", "elu", "gelu", "silu", "softplus", "softsign")},
    **{name: name for name in ("softmax", "log_softmax")},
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


class Assembler:
    """Feeds layers to a builder, following the shape of one input. Values are numbered in row-major order."""

    def __init__(self, shape: Sequence[int | None], width: int, version: str) -> None:
        """`width` is how many values the first Dense layer's weights read. The declared shape must agree."""
        if not all(size is None or (isinstance(size, int) and size > 0) for size in shape) or None in shape[-1:]:
            raise error("unsupported", f"the input has the shape {quote(shape)}, with no fixed number of values")
        # A free axis is one more batch axis, as long as no layer works across it.
        self._free = None in shape
        self._shape = [size or 1 for size in shape] or [1]
        if math.prod(self._shape) != width:
            message = f"the first Dense layer reads {count(width, 'value')}, not all of an input of the shape"
            raise error("unsupported", f"{message} {quote(shape)}", "a layer applied to each row is a convolution")
        self._version = version
        self.builder = Builder()
        self.value = self.builder.inputs(width)
        self.doubtful: Step | None = None
        """A Normalization since the last Dense layer that may be an inverted one."""

    def add(self, step: Step, weights: list[Array], name: str = "") -> None:
        if step.kind == "Dense":
            self._dense(step, weights, name)
        elif step.kind not in _IDLE:
            _LAYERS[step.kind](self, step, weights)

    def _dense(self, step: Step, weights: list[Array], name: str) -> None:
        self._require_row(step)
        weights, self.doubtful = _with_lora_merged(step, weights), None
        kernel, *bias = _expect(step, weights, 2 if step.config.get("use_bias", True) else 1)
        units = step.config.get("units") or step.config["output_dim"]
        if [array.shape for array in weights] != [(len(self.value), units), (units,)][: len(weights)]:
            sizes = f"{count(len(self.value), 'input')} and {units} units"
            raise error("damaged-file", f"the weights of the layer {quote(step.name)} do not fit its {sizes}")
        self.value = self.builder.dense(self.value, kernel.T, bias[0] if bias else None, name)
        self._shape[-1] = len(self.value)
        self._activation(step, [])

    def _activation(self, step: Step, weights: list[Array]) -> None:
        function = step.config.get("activation") or "linear"
        if isinstance(function, dict):  # A layer in the place of a function, or a function of the user's.
            inner = Step(kind_of(function), function["config"], step.names)
            if inner.kind in ("ReLU", "LeakyReLU", "ELU", "Softmax", "Activation"):
                return self.add(inner, [])
            if inner.kind != "function" or not function.get("module"):
                name = inner.config if isinstance(inner.config, str) else inner.kind
                raise step.refusal(f"has the activation {quote(name)}, which only its Python code describes")
            function = inner.config
        if function in ("hard_sigmoid", "sparse_sigmoid"):
            hard_slope = 0.2 if self._version.startswith(("1.", "2.")) else 1 / 6
            slope = hard_slope if function == "hard_sigmoid" else 0.5
            self.value = self.builder.activation(self.value, Activation("clamp", sharpness=slope, min=-0.5, max=0.5))
            self.value = self.builder.affine(self.value, shift=0.5)
            return None
        if function not in _FUNCTIONS:
            raise step.refusal(f"has the activation {quote(function)}, for which nnspec has no function")
        if "softmax" in function:
            self._require_row(step)
        self.value = self.builder.activation(self.value, _FUNCTIONS[function])
        return None

    def _relu(self, step: Step, weights: list[Array]) -> None:
        if plain(step.config.get("threshold")):
            raise step.refusal("is a ReLU with a threshold, for which nnspec has no function")
        slope, ceiling = plain(step.config.get("negative_slope")), plain(step.config.get("max_value"))
        if slope:
            self.value = self.builder.activation(self.value, Activation("leaky_relu", alpha=slope))
        self.value = self.builder.clip(self.value, -np.inf if slope else 0.0, np.inf if ceiling is None else ceiling)

    def _leaky_relu(self, step: Step, weights: list[Array]) -> None:
        slope = step.config["negative_slope" if "negative_slope" in step.config else "alpha"]
        self.value = self.builder.activation(self.value, Activation("leaky_relu", alpha=plain(slope)))

    def _prelu(self, step: Step, weights: list[Array]) -> None:
        slopes = np.broadcast_to(_expect(step, weights, 1)[0], self._shape).ravel().tolist()
        self.value = self.builder.activations(self.value, [Activation("leaky_relu", alpha=slope) for slope in slopes])

    def _elu(self, step: Step, weights: list[Array]) -> None:
        self.value = self.builder.activation(self.value, Activation("elu", alpha=plain(step.config.get("alpha", 1.0))))

    def _softmax(self, step: Step, weights: list[Array]) -> None:
        self._require_row(step)
        if self._axes(step) != [len(self._shape)]:
            raise step.refusal("takes a softmax along another axis than the last")
        self.value = self.builder.activation(self.value, "softmax")

    def _batch_norm(self, step: Step, weights: list[Array]) -> None:
        scales, centres = (bool(step.config.get(key, True)) for key in ("scale", "center"))
        number = 2 + scales + centres
        arrays = _expect(step, weights, number + 3 if step.config.get("renorm") else number)
        *learnt, mean, variance = (self._spread(step, a) for a in arrays[:number])  # The rest serve only training.
        gain, shift = learnt[0] if scales else 1.0, learnt[-1] if centres else 0.0
        self.value = self.builder.batch_norm(self.value, mean, variance, float(step.config["epsilon"]), gain, shift)

    def _normalization(self, step: Step, weights: list[Array]) -> None:
        given = [plain(step.config.get(key)) for key in ("mean", "variance")]
        # Keras holds given statistics in the layer's own precision.
        precision: Any = np.float64 if step.dtype == "float64" else np.float32
        arrays = _expect(step, weights, 3)[:2] if given[0] is None else [np.array(a, precision) for a in given]
        mean, variance = (self._spread(step, array) for array in arrays)
        deviation = np.maximum(np.sqrt(variance), _SMALLEST_DEVIATION)
        if "invert" not in step.config and self._version.startswith(("2.10.", "2.11.", "2.12.")):
            self.doubtful = step
        if step.config.get("invert"):
            self.value = self.builder.affine(self.value, deviation, mean)
        else:
            self.value = self.builder.standardise(self.value, mean, deviation)

    def _rescaling(self, step: Step, weights: list[Array]) -> None:
        factor, shift = (np.broadcast_to(plain(step.config[key]), (1, *self._shape)) for key in ("scale", "offset"))
        self.value = self.builder.affine(self.value, factor, shift)

    def _reshape(self, step: Step, weights: list[Array]) -> None:
        reorders = step.config.get("data_format") == "channels_first" and 1 < self._shape[0] < len(self.value)
        if self._free or reorders:
            raise step.refusal("reorders its values" if reorders else "works across an axis of no fixed length")
        target = plain(step.config["target_shape"]) if step.kind == "Reshape" else [-1]
        self._shape = list(np.empty(len(self.value), bool).reshape(target).shape)

    def _require_row(self, step: Step) -> None:
        if self._shape[-1] != len(self.value):
            message = f"is applied to each row of an input of the shape {quote(self._shape)}, like a convolution"
            raise step.refusal(message)

    def _axes(self, step: Step) -> list[int]:
        """The layer's `axis` setting, with the batch axis as 0."""
        axis = plain(step.config.get("axis", -1))
        axes = axis if isinstance(axis, list) else [] if axis is None else [axis]
        return sorted(range(len(self._shape) + 1)[axis] for axis in axes)

    def _spread(self, step: Step, values: Array) -> Array:
        """Statistics that are kept along the layer's axes, as one number for each value."""
        axes = self._axes(step)
        kept = [size if axis in axes and values.size > 1 else 1 for axis, size in enumerate(self._shape, 1)]
        return np.broadcast_to(values.astype(np.float64).reshape(kept), self._shape).ravel()


_LAYERS: dict[str, Callable[[Assembler, Step, list[Array]], Any]] = {
    "Activation": Assembler._activation,
    "ReLU": Assembler._relu,
    "LeakyReLU": Assembler._leaky_relu,
    "PReLU": Assembler._prelu,
    "ELU": Assembler._elu,
    "Softmax": Assembler._softmax,
    "BatchNormalization": Assembler._batch_norm,
    "BatchNormalizationV1": Assembler._batch_norm,
    "Normalization": Assembler._normalization,
    "Rescaling": Assembler._rescaling,
    "Flatten": Assembler._reshape,
    "Reshape": Assembler._reshape,
}


def refuse_unknown(step: Step) -> None:
    if step.kind not in ("Dense", *_IDLE, *_LAYERS):
        advice = "nnspec reads a chain of Dense, activation, normalisation, dropout and reshaping layers"
        raise step.refusal(f"is of the class {quote(step.kind)}, which nnspec cannot hold", advice)
    if step.config.get("quantization_config") or "_from_" in step.dtype:
        raise step.refusal("is quantised", "convert the model as it was before quantisation")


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
