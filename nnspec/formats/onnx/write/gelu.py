"""gelu in float64, as a function inside the file, since runtimes have Erf only for float32.

The normal distribution function is 1/2 + 1/pi * the integral of exp(-t^2 / 2) * sin(u * t) / t over t > 0. The
trapezoid rule with 24 steps of 3/8 gives it to about 1e-16 for |u| up to 8.25, from where on it is 0 or 1.
"""

from __future__ import annotations

from onnx import parser

FLOAT64_GELU = parser.parse_function("""
    <domain: "nnspec", opset_import: ["": 17]>
    Gelu (u) => (y) {
        low = Constant <value = double {-8.25}> ()
        high = Constant <value = double {8.25}> ()
        step = Constant <value = double {0.375}> ()
        end = Constant <value = double {9.125}> ()
        half = Constant <value = double {0.5}> ()
        pi = Constant <value = double {3.141592653589793}> ()
        last_axis = Constant <value = int64[1] {-1}> ()

        t = Range(step, end, step)
        squares = Mul(t, t)
        halves = Mul(squares, half)
        growth = Exp(halves)
        divisors = Mul(growth, t)

        near = Clip(u, low, high)
        column = Unsqueeze(near, last_axis)
        angles = Mul(column, t)
        sines = Sin(angles)
        terms = Div(sines, divisors)
        rest = ReduceSum <keepdims = 0> (terms, last_axis)
        first = Mul(near, half)
        sum = Add(first, rest)
        integral = Mul(sum, step)
        above_half = Div(integral, pi)
        share = Add(above_half, half)

        bounded = Max(u, low)
        y = Mul(bounded, share)
    }
""")
