"""Each function's bounds alone, against exact arithmetic: on tiny intervals, huge ones, and across each bend."""

from itertools import pairwise, product

import numpy as np
import pytest
from conformance import reference
from conformance.reference import mp
from proofs.generated import PARAMETERS, POINTS

from nnspec import Activation
from nnspec.engine.reference import NUMPY
from nnspec.program.functions import CURVE, FUNCTIONS, INVERSES, TRANSFORMS
from nnspec.program.operations import Apply
from nnspec.proofs.bounds import curves
from nnspec.proofs.bounds.curves import Curve
from nnspec.proofs.bounds.intervals import ROUNDING, Interval


def entries():
    for name, function in FUNCTIONS.items():
        for given in PARAMETERS.get(name, [{}]) if name != "mean" and not function.layer_wide else ():
            parameters = dict(Activation(name, **given).parameters)
            yield function, parameters, lambda u, name=name, given=given: reference.ONE_NEURON[name](u, **given)
    yield CURVE, {"points": tuple(POINTS)}, lambda u: reference.along(POINTS, u)
    for (side, table), name in product(enumerate((TRANSFORMS, INVERSES)), TRANSFORMS):
        for powers in [(-0.7,), (0.0,), (1 / 3,), (2.0,), (2.5,)] if table[name].parameters else [()]:
            exact = reference.TRANSFORMS[name][side]
            yield (
                table[name],
                dict(zip(["power"], powers, strict=False)),
                lambda u, f=exact, p=powers: f(u, *map(mp.mpf, p)),
            )


ENTRIES = list(entries())
NAMES = [f"{function.name}{list(parameters.values())}" for function, parameters, _ in ENTRIES]


def intervals(function, parameters, rng):
    places = [
        x for kind in ("turns", "bends", "corners", "jumps", "domain") for x in getattr(function, kind)(**parameters)
    ]
    centres = [*filter(np.isfinite, places), 0.0, 1.0, -4.3, 17.0, -37.5, 700.0, -740.0, 1e6, *rng.normal(size=2) * 2]
    for centre in centres:
        tiny = abs(centre) * 2e-16 + 1e-30
        for left, right in [(0, 0), (0, tiny), (tiny, 0), (1e-9, 2e-9), (0.3, 0), (0, 0.3), (0.01, 0.02), (1.1, 2.7)]:
            yield centre - left, centre + right
    yield from [(-30, 30), (-1e3, 1e-3), (1e-300, 1e-290), (1e-12, 1e12), (-1e40, 1e35), (-np.inf, 0.5), (2, np.inf)]
    yield from [(-np.inf, np.inf), (-np.inf, -50), (1e15, 1e15 + 1)]


def check(function, parameters, exact, rounding_matters, seed=0):
    rng = np.random.default_rng(seed)
    ends = np.array(list(intervals(function, parameters, rng)), float)
    u = Interval(*ends.T)
    curve = Curve(Apply((0,), 1, (), function, parameters), rounding_matters)
    values, slopes, is_defined = curve.values(u), curve.slopes(u), curve.is_defined(u)
    lines = curve.lines(u, values)
    places = [x for kind in ("turns", "bends", "corners", "jumps") for x in getattr(function, kind)(**parameters)]
    for index, (low, high) in enumerate(np.clip(ends, -1e45, 1e45).tolist()):
        spots = sorted(
            {low, high, *np.clip([*places, *rng.uniform(low, high, 3), low / 2 + high / 2], low, high).tolist()}
        )
        with mp.workdps(700 if 0 < abs(low) < 1e-25 or 0 < abs(high) < 1e-25 else 90):
            results = [exact(mp.mpf(x)) for x in spots]
            if any(result is None for result in results):
                assert not is_defined[index], (low, high)
                continue
            for x, result in zip(spots, map(mp.mpf, results), strict=True):
                noise = 1e-80 * (abs(x) + abs(result))
                seen = [result]
                if rounding_matters and np.isfinite(value := float(function.formula(NUMPY, np.array(x), **parameters))):
                    seen.append(mp.mpf(value))
                for y in seen:
                    assert float(values.low[index]) - noise <= y <= float(values.high[index]) + noise, (low, high, x)
                    for side, sign in enumerate((1, -1)):
                        slope, intercept = float(lines.slopes[side, index]), float(lines.intercepts[side, index])
                        room = 4 * ROUNDING * (lines.terms[index] + abs(slope) * max(-low, high) + abs(intercept))
                        if np.isfinite(room):
                            assert sign * (y - slope * mp.mpf(x) - intercept) >= -room - noise, (low, high, x, side)
            for (a, f_a), (b, f_b) in pairwise(zip(spots, results, strict=True)):
                slope = (mp.mpf(f_b) - f_a) / (mp.mpf(b) - a)
                noise = 1e-80 * (abs(a) + abs(b) + abs(f_a)) / (mp.mpf(b) - a)
                assert float(slopes.low[index]) - noise <= slope <= float(slopes.high[index]) + noise, (low, high, a, b)


@pytest.mark.parametrize(("function", "parameters", "exact"), ENTRIES, ids=NAMES)
@np.errstate(all="ignore")
def test_values_slopes_and_lines_hold(function, parameters, exact):
    check(function, parameters, exact, rounding_matters=False)
    check(function, parameters, exact, rounding_matters=True, seed=1)


@pytest.mark.parametrize(("function", "parameters", "exact"), ENTRIES, ids=NAMES)
@np.errstate(all="ignore")
def test_formulas_are_four_times_as_accurate_as_the_bounds_need(function, parameters, exact, monkeypatch):
    monkeypatch.setattr(curves, "ACCURACY", curves.ACCURACY / 4)
    monkeypatch.setattr(curves, "_ARGUMENT", curves._ARGUMENT / 4)
    rng = np.random.default_rng(2)
    spots = np.concatenate([rng.normal(size=40) * 3, rng.choice([-1, 1], 60) * 10 ** rng.uniform(-8, 2.87, 60)])
    values = Curve(Apply((0,), 1, (), function, parameters), True).values(Interval.point(spots))
    with mp.workdps(400):
        for x, low, high in zip(spots.tolist(), values.low.tolist(), values.high.tolist(), strict=True):
            assert (result := exact(mp.mpf(x))) is None or low <= result <= high, x


@pytest.mark.parametrize("name", ["tanh", "gelu", "sine", "exp", "mish", "softsign"])
@np.errstate(all="ignore")
def test_lines_close_in_with_the_square_of_the_width(name):
    curve, starts = Curve(Apply((0,), 1, (), FUNCTIONS[name], {}), False), np.linspace(-3, 1, 41)
    u = Interval(starts, starts + 1e-3)
    lines = curve.lines(u, curve.values(u))
    below, above = lines.slopes * u.middle + lines.intercepts
    assert (above - below < 1e-6).all()
