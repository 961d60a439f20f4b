import contextlib
import ctypes
import hashlib
import itertools
import math
import shutil
import subprocess
from functools import reduce
from operator import add

import numpy as np
import pytest
from formats.export_support import AWKWARD_TEXT, finite_probes, models, random_activation, random_model
from hypothesis import given, settings
from support import random_network, run

import nnspec
from nnspec import Layer, Network
from nnspec.core.columns import Example, Input, Output
from nnspec.formats.c import interface, write
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
BAD_INPUT, NOT_FINITE = -1, -2
_numbers = itertools.count()


def gcc(*args):
    done = subprocess.run([*STRICT, *map(str, args), "-lm"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


class Compiled:
    """A model in a shared library."""

    def __init__(self, library, prefix, net, precision):
        self.library, self.prefix, self.net = library, prefix, net
        self.real = ctypes.c_float if precision == "float32" else ctypes.c_double

    def __call__(self, cells):
        output = (self.real * len(self.net.outputs))()
        status = self.library[f"{self.prefix}_evaluate"]((self.real * len(cells))(*cells), output)
        return status, list(output)

    def winner(self, outputs):
        return self.library[f"{self.prefix}_class"]((self.real * len(outputs))(*outputs))

    def texts(self, symbol, size):
        return [text.decode() for text in (ctypes.c_char_p * size).in_dll(self.library, f"{self.prefix}_{symbol}")]


def build(folder, *nets, flags=(), precision=None):
    """All in one translation unit, which also shows that no symbol or macro lacks its prefix."""
    source = folder / f"library{next(_numbers)}.c"
    source.write_bytes(b"".join(write(net, f"m{index}", precision).data for index, net in enumerate(nets)))
    gcc("-shared", "-fPIC", *flags, source, "-o", source.with_suffix(".so"))
    library = ctypes.CDLL(str(source.with_suffix(".so")))
    return [Compiled(library, f"m{index}", net, precision) for index, net in enumerate(nets)]


def assert_alike(model):
    cells, want = finite_probes(model.net)
    for row, outputs in zip(cells, want, strict=True):
        status, got = model(row)
        assert status == 0
        np.testing.assert_allclose(got, outputs, rtol=1e-9, atol=1e-9)
        if model.net.classes:
            assert model.winner(outputs) == model.net.class_indices(outputs)


def self_test(folder, net, precision=None):
    (folder / "model.c").write_bytes(write(net, "model", precision).data)
    gcc("-DMODEL_SELF_TEST", folder / "model.c", "-o", folder / "check")
    return subprocess.run([folder / "check"], capture_output=True, text=True, check=False)


def test_every_function_matches_from_zero_to_overflow(tmp_path):
    rng = np.random.default_rng(0)
    activations = [*FUNCTIONS, *(random_activation(name, rng) for name in FUNCTIONS)]
    activations.remove("piecewise")
    activations.append({"function": "piecewise", "points": [[-1, 2], [1, 3]], "outside": [-7, 7]})
    activations.append({"function": "step", "at": 1, "inclusive": True})
    nets = [Network([Layer([[1, 0], [-0.5, 0], [4, 0]], None, spec)]) for spec in activations]
    for model in build(tmp_path, *nets):
        for x in (0.0, 1e-300, 0.3, 1.0, 2.0, 40.0, 400.0, 1e4, 1e200, 1.7e308):
            for cells in ([x, 1.0], [-x, 1.0]):
                want = model.net.evaluator().run(np.array(cells))
                status, got = model(cells)
                assert status == (0 if np.isfinite(want).all() else NOT_FINITE), (model.net.layers, cells)
                if status == 0:
                    np.testing.assert_allclose(got, want, rtol=1e-12, atol=1e-15, err_msg=str(model.net.layers))


def test_random_models_match_when_optimised(tmp_path):
    nets = [random_model(seed, list(FUNCTIONS)) for seed in range(20)]
    for model in build(tmp_path, *nets, flags=["-O2", "-Wshadow", "-Wconversion", "-Wdouble-promotion"]):
        assert_alike(model)


@settings(max_examples=20)
@given(models(list(FUNCTIONS)))
def test_the_export_evaluates_like_its_source(tmp_path_factory, net):
    assert_alike(*build(tmp_path_factory.mktemp("c"), net))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_value_outside_a_transform_gives_a_status(transform, tmp_path):
    spec = {"function": transform, "lambda": -0.5} if TRANSFORMS[transform].parameters else transform
    flat = Network([Layer([[0.0]], None, "relu")], inputs=[Input(transform=spec)])
    inverse = Network([Layer([[1.0]], None, "identity")], outputs=[Output(transform=spec)])
    for model, failure in zip(build(tmp_path, flat, inverse), (BAD_INPUT, NOT_FINITE), strict=True):
        for x in (-3.0, -1.0, -0.5, 0.0, 1e-9, 2.0, 5.0):
            (want,) = model.net.evaluator().run(np.array([x]))
            status, (got,) = model([x])
            assert status == (0 if math.isfinite(want) else failure)
            assert got == pytest.approx(want, rel=1e-14, abs=0, nan_ok=True) or status


def test_unknown_categories_and_the_smallest_winner(tmp_path):
    column = Input("c", categories=(False, True, "other"), unknown="other")
    layer = Layer([[1, 2, 3], [2, 1, 0]], None, "identity")
    [model] = build(tmp_path, Network([layer], inputs=[column], classes=[True, False], winner="smallest"))
    assert [model([x]) for x in (0, 2, -1, 3, 1e30)] == [(0, [1, 2])] + [(0, [3, 0])] * 4
    assert [model([x])[0] for x in (0.5, 7.5, math.nan)] == [BAD_INPUT] * 3
    assert [model.winner(outputs) for outputs in ([1, 2], [3, 0], [1, 1])] == [0, 1, 0]
    assert model.texts("classes", 2) == ["true", "false"]


def test_a_tie_falls_as_in_python_even_where_the_compiler_may_fuse(tmp_path):
    rng = np.random.default_rng(0)
    weights, row = rng.integers(1, 30, (60, 5)) / 10, [0.3, 0.7, 1.1, 1.3, 0.9]
    thresholds = [-sum(round(10 * w) * round(10 * x) for w, x in zip(own, row, strict=True)) / 100 for own in weights]
    want = [float(reduce(add, own * row) + t > 0) for own, t in zip(weights, thresholds, strict=True)]
    assert 5 < sum(want) < 55
    net = Network([Layer(weights, thresholds, "step")])
    [model] = build(tmp_path, net, flags=["-O3", "-march=native", "-ffp-contract=fast"])
    assert model(row) == (0, want)


def test_float32_computes_in_float_alone(tmp_path):
    nets = []
    for net in map(random_model, range(40)):
        with contextlib.suppress(nnspec.NnspecError):
            write(net, "", "float32")
            nets.append(net)
    assert len(nets) > 30
    for model in build(tmp_path, *nets, flags=["-Wconversion", "-Wdouble-promotion"], precision="float32"):
        for row, want in zip(*finite_probes(model.net, 5), strict=True):
            status, got = model(row)
            assert (status, got) == (0, pytest.approx(want, rel=1e-3, abs=1e-3))


@pytest.mark.parametrize(
    "column",
    [Input(offset=1.7e9, scale=60), Input(offset=1e50, scale=1e50), Input(transform="log", offset=20, scale=1e-6)],
)
def test_float32_is_refused_where_it_would_change_the_results(column):
    with pytest.raises(nnspec.NnspecError, match="simulated in float32"):
        write(Network([Layer([[1.0]], None, "tanh")], inputs=[column]), "", "float32")


def test_scaling_is_applied_to_raw_inputs(tmp_path):
    inputs = [Input("a", offset=10, scale=2, clip=(0, 20), missing=99), Input("b", categories=("u", "v"))]
    net = Network([Layer([[1, 100, 1000]], [0.5], "identity")], inputs=inputs, outputs=[Output(offset=1, scale=2)])
    [model] = build(tmp_path, net)
    assert model([14, 0]) == (0, [206.0])
    assert model([-5, 1]) == (0, [1992.0])
    assert model([math.nan, 0]) == (0, [212.0])


def test_weights_arrive_bit_for_bit(tmp_path):
    weights = [0.30000000000000004, 5e-324, 1.7976931348623157e308, 1e22, -1e-7]
    narrow = [0.1, 1e-45, 3.4028234e38, 16777216.0, -1e-7]
    wide, small = build(
        tmp_path,
        Network([Layer(np.c_[weights], None, "identity")]),
        Network([Layer(np.c_[narrow], None, "identity")], precision="float32"),
    )
    assert wide([1.0]) == (0, weights)
    assert small([1.0]) == (0, np.float32(narrow).tolist())


def test_bad_input_and_overflow_give_a_status_and_no_number(tmp_path):
    inputs = [Input("a", clip=(0, 1), missing=0), Input("b"), Input("c", categories=("u", "v"))]
    checked, plain, single = build(
        tmp_path,
        random_network([4, 2], inputs=inputs, classes=["p", "q"]),
        Network([Layer([[1e308, 1e308]], None, "identity"), Layer([[0.0]], None, ["relu", "clamp", "step"])]),
        random_network([1, 1], "sigmoid", classes=[0, 1]),
    )
    nan, inf = math.nan, math.inf
    for cells in (
        [inf, 0, 0],
        [0, nan, 0],
        [0, -inf, 0],
        [0, 0, nan],
        [0, 0, 2],
        [0, 0, -1],
        [0, 0, 0.5],
        [0, 0, 1e99],
    ):
        status, outputs = checked(cells)
        assert (status, np.isnan(outputs).all(), checked.winner(outputs)) == (BAD_INPUT, True, NOT_FINITE)
    assert plain([nan, 0])[0] == BAD_INPUT
    status, outputs = plain([2, 2])
    assert (status, math.isnan(outputs[0])) == (NOT_FINITE, True)
    assert [single.winner([score]) for score in (0.5, 0.51, nan)] == [0, 1, NOT_FINITE]
    assert checked.winner([0.25, 0.25]) == 0


def test_names_and_labels_stay_text(tmp_path):
    texts = [*AWKWARD_TEXT, "long é" * 1000]
    inputs = [Input(text) for text in texts[1:]] + [Input(texts[0], categories=tuple(texts))]
    size = len(texts)
    layer = Layer(np.ones((size, 2 * size - 1)), None, "tanh", name=" ".join(texts))
    net = Network([layer], inputs=inputs, classes=texts, name=texts[0], description="\n".join(texts))
    [model] = build(tmp_path, net)
    assert model.texts("input_names", size) == [*texts[1:], texts[0]]
    assert model.texts("classes", size) == model.texts("output_names", size) == texts
    assert model.texts("name", 1) + model.texts("description", 1) == [net.name, net.description]
    lists = (ctypes.POINTER(ctypes.c_char_p) * size).in_dll(model.library, "m0_categories")
    assert not lists[0]
    assert lists[size - 1][: size + 1] == [*(text.encode() for text in texts), None]


def test_labels_that_differ_after_a_nul_stay_different(tmp_path):
    [model] = build(tmp_path, random_network([1, 2], classes=["a\0b", "a\0c"]))
    assert model.texts("classes", 2) == [r"a\x00b", r"a\x00c"]


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("My-Model 2", "my_model_2"), ("2x", "model_2x"), ("_", "model"), ("é", "u00e9"), ("", "inner"), ("int", "int")],
)
def test_the_prefix_comes_from_the_file_name(name, prefix):
    assert f"int {prefix}_evaluate(" in write(random_network([1, 1], name="inner"), name).data.decode()


def test_two_models_link_together(tmp_path):
    for name, weight in (("first", 2.0), ("second", 5.0)):
        nnspec.save(Network([Layer([[weight]], [1.0], "relu")]), tmp_path / f"{name}.c")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #define FIRST_DECLARATIONS_ONLY
        #include "first.c"
        #define SECOND_DECLARATIONS_ONLY
        #include "second.c"
        int main(void) {
            double x[FIRST_INPUTS] = {3}, y[FIRST_OUTPUTS], z[SECOND_OUTPUTS];
            if (first_evaluate(x, y) || second_evaluate(y, z)) return 1;
            printf("%g %g", y[0], z[0]);
            return 0;
        }
    """)
    gcc(*(tmp_path / f"{name}.c" for name in ("main", "first", "second")), "-o", tmp_path / "both")
    assert subprocess.check_output([tmp_path / "both"]) == b"7 36"


def test_the_self_test_passes_and_fails_with_the_examples(tmp_path):
    inputs = [Input("a", missing=4), Input("b", categories=("u", "v"))]
    net = Network([Layer([[1, 10, 20]], None, "identity")], inputs=inputs, tolerance=1e-3)
    right = [Example((1, "u"), (11.01,)), Example((None, "v"), (24,)), Example((0, "u"))]
    done = self_test(tmp_path, net.replace(examples=right))
    assert (done.returncode, done.stdout) == (0, "3 of 3 examples passed\n")
    done = self_test(tmp_path, net.replace(examples=[*right, Example((1, "u"), (11.02,))]))
    assert done.returncode == 1
    assert "example 4: output[0] is 11 instead of 11.02\n3 of 4" in done.stdout
    done = self_test(tmp_path, Network([Layer([[1]], None, "exp")], examples=[Example((1000,), (1,))]))
    assert (done.returncode, "failed with status -2" in done.stdout) == (1, True)
    done = self_test(tmp_path, net)
    assert (done.returncode, "no example" in done.stdout) == (1, True)


@pytest.mark.parametrize("precision", [None, "float32"])
@pytest.mark.parametrize(("want", "passes"), [(4.7e-9, True), (4.8e-9, False), (-4.7e-8, False)])
def test_the_self_test_can_fail_on_a_small_output(want, passes, precision, tmp_path):
    net = Network([Layer([[4.7e-9]], None, "identity")], examples=[Example((1,), (want,))])
    assert (self_test(tmp_path, net, precision).returncode == 0) == passes


@pytest.mark.parametrize(("want", "passes"), [(0.02, True), (0.02001, True), (0.0202, False)])
def test_the_float32_self_test_goes_by_the_size_of_the_output(want, passes, tmp_path):
    net = Network([Layer([[0.01]], [0.02], "identity")], examples=[Example((0,), (want,))])
    assert (self_test(tmp_path, net, "float32").returncode == 0) == passes


def test_the_float32_self_test_allows_for_rounding_where_terms_cancel(tmp_path):
    net = Network([Layer([[1.0]], [-1000.0], "identity")], examples=[Example((1000.0003,), (0.0003,))])
    assert self_test(tmp_path, net, "float32").returncode == 0


def test_a_header_links_only_with_its_own_file(tmp_path):
    net = Network([Layer([[2.0]], [1.0], "relu")])
    (tmp_path / "net.h").write_bytes(write(net, "net", "float32", header=True).data)
    (tmp_path / "main.c").write_text("""
        #include "net.h"
        #include "net.h"
        int main(void) { float x[NET_INPUTS] = {3}, y[NET_OUTPUTS]; return net_evaluate(x, y) ? 1 : (int)y[0]; }
    """)
    (tmp_path / "net.c").write_bytes(write(net, "net", "float32").data)
    gcc(tmp_path / "main.c", tmp_path / "net.c", "-o", tmp_path / "main")
    assert subprocess.call([tmp_path / "main"]) == 7
    gcc("-include", tmp_path / "net.h", "-c", tmp_path / "net.c", "-o", tmp_path / "net.o")
    for other in (write(net, "net"), write(net.replace(inputs=[Input("renamed")]), "net", "float32")):
        (tmp_path / "net.c").write_bytes(other.data)
        with pytest.raises(AssertionError, match="net_is_float_1_1"):
            gcc(tmp_path / "main.c", tmp_path / "net.c", "-o", tmp_path / "main")


def test_the_header_says_what_happens_to_each_input():
    inputs = [Input("t", clip=(-20, None), missing=20), Input("mode", categories=("a", "*/"), unknown="*/")]
    header = write(random_network([3, 1], inputs=inputs), "", header=True).data.decode()
    assert '"t", clipped to [-20.0, inf], NAN if missing, which counts as 20.0\n' in header
    assert '-1 for any other label, which counts as "\\052/"\n' in header


@pytest.mark.parametrize("precision", [None, "float32"])
def test_the_file_holds_the_hash_of_the_model(precision, tmp_path):
    path = tmp_path / "net.nn.yaml"
    nnspec.save(random_network([2, 1]), path)
    [model] = build(tmp_path, nnspec.load(path), precision=precision)
    assert model.texts("sha256", 1) == [hashlib.sha256(path.read_bytes()).hexdigest()]


def test_a_model_too_wide_for_the_stack_takes_a_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr(interface, "_MOST_STACK_BYTES", 16)
    net = Network([Layer([[1, 2]], None, "identity")], examples=[Example((1, 1), (3,))])
    exported = write(net, "model")
    assert b"model_evaluate(" not in exported.data
    assert any("model_evaluate_in" in note for note in exported.notes)
    assert self_test(tmp_path, net).returncode == 0


def test_fast_math_is_refused(tmp_path):
    with pytest.raises(AssertionError, match="without -ffast-math"):
        build(tmp_path, random_network([1, 1]), flags=["-ffast-math"])


def test_convert_writes_c(tmp_path):
    nnspec.save(random_network([2, 1]), tmp_path / "net.nn.yaml")
    result = run("convert", tmp_path / "net.nn.yaml", tmp_path / "net.c")
    assert (result.exit_code, "symbols start with net_" in result.stderr) == (0, True)
    gcc("-c", tmp_path / "net.c", "-o", tmp_path / "net.o")
