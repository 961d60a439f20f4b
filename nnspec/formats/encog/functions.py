"""Encog's activation functions, with the constants that its files leave out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nnspec.core.activations import Activation
from nnspec.core.build import Builder, Value
from nnspec.diagnostics import quote
from nnspec.formats.text.line import Line

_PACKAGE = "org.encog.engine.network.activation."
_LARGEST = float(np.finfo(np.float64).max)
_LARGEST_EXPONENT = 46.051701859880914
"""Encog caps each exponential at 1e20, so its softmax takes all larger sums for this one."""
_WITHIN_ONE = ("sigmoid", "bipolar_sigmoid", "tanh", "softsign", "sine", "gaussian", "softmax")


def _relu(threshold: float, _unused: float) -> Activation:
    """Encog gives both parameters the index 0, so the first is also the value below the threshold."""
    return Activation("clamp", min=threshold, max=_LARGEST) if threshold else Activation("relu")


def _ramp(end: float, start: float, high: float, low: float) -> Activation | None:
    if (start, end) == (low, high):
        return Activation("clamp", min=low, max=high)
    if start >= end or low == high:
        return None
    slope = (end - start) / (high - low)  # Upside down, and with no intercept, as in Encog.
    return Activation("piecewise", points=[(start, slope * start), (end, slope * end)], outside=(low, high))


_ACTIVATIONS: dict[tuple[str, int], Callable[..., Activation | None]] = {
    ("ActivationLinear", 0): lambda: Activation("identity"),
    ("ActivationSigmoid", 0): lambda: Activation("sigmoid"),
    ("ActivationSteepenedSigmoid", 0): lambda: Activation("sigmoid", sharpness=4.9),
    ("ActivationBipolarSteepenedSigmoid", 0): lambda: Activation("bipolar_sigmoid", sharpness=4.9),
    ("ActivationTANH", 0): lambda: Activation("tanh"),
    ("ActivationSoftMax", 0): lambda: Activation("softmax"),
    ("ActivationSoftmax", 0): lambda: Activation("softmax"),  # That of Encog for JavaScript, which has no cap.
    ("ActivationSIN", 0): lambda: Activation("sine", sharpness=2),
    ("ActivationGaussian", 0): lambda: Activation("gaussian", sharpness=2.5),
    ("ActivationClippedLinear", 0): lambda: Activation("clamp"),
    ("ActivationBiPolar", 0): lambda: Activation("step", low=-1),
    ("ActivationStep", 3): lambda at, low, high: Activation("step", at=at, low=low, high=high, inclusive=True),
    ("ActivationElliott", 1): lambda slope: Activation("softsign", sharpness=slope),
    ("ActivationElliottSymmetric", 1): lambda slope: Activation("softsign", sharpness=slope),
    # Encog for JavaScript saves no parameters, and loads a slope of 1.
    ("ActivationElliott", 0): lambda: Activation("softsign"),
    ("ActivationElliottSymmetric", 0): lambda: Activation("softsign"),
    ("ActivationReLU", 2): _relu,
    ("ActivationRamp", 4): _ramp,
}
"""By class name and number of parameters."""


def activate(builder: Builder, x: Value, line: Line, producer: str, reach: float) -> tuple[Value, bool]:
    """The values of a layer whose sums x stay below `reach`, and whether they lie within -1 and 1."""
    first = line.text.partition(",")[0]
    name = first.strip().strip('"').removeprefix(_PACKAGE)
    parameters = Line(line.number, line.text, ",", len(first)).numbers(f"the parameters of {quote(name)}")
    make = _ACTIVATIONS.get((name, len(parameters)))
    if not (activation := make and make(*parameters)):
        given = " with these parameters" if any(name == known for known, _ in _ACTIVATIONS) else ""
        raise line.error(f"nnspec has no function like {quote(name)}{given}", code="unsupported")
    _refuse_ambiguous(name, parameters, line, producer)
    if name == "ActivationSoftMax" and reach > _LARGEST_EXPONENT:
        x = builder.clip(x, high=_LARGEST_EXPONENT)
    x = builder.activation(x, activation)
    if name == "ActivationElliott":
        x = builder.affine(x, 0.5, 0.5)
    return x, activation.function in _WITHIN_ONE


def _refuse_ambiguous(name: str, parameters: Sequence[float], line: Line, producer: str) -> None:
    """`producer` starts with the platform and version: `java,3.4.0`."""
    platform, _, version = producer.partition(",")
    if name == "ActivationClippedLinear" and platform != "java":
        raise line.error(f"{name} clips in Encog for Java, but is a sigmoid in Encog for .NET", code="unsupported")
    if name == "ActivationReLU" and platform != "java" and parameters[0] != parameters[1]:
        message = f"{name} ignores its second parameter in Encog for Java, but jumps to it in some other ports"
        raise line.error(message, "to read it as in Java, make both parameters equal the first", "unsupported")
    if name == "ActivationSIN" and version.startswith(("3.0", "3.1")):
        advice = "change the version on line 1 to 3.4.0 to read it as sin(2z); for sin(z), then remove the sharpness"
        raise line.error(
            f"{name} is sin(z) in early releases of Encog 3, and sin(2z) in later ones", advice, "unsupported"
        )
