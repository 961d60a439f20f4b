import ctypes
import itertools
import math
import shutil
import subprocess

import numpy as np
import pytest
from formats.export_support import AWKWARD_TEXT, finite_probes, models, random_activation, random_model
from hypothesis import given, settings
from support import random_network, run

import nnspec
from nnspec import Layer, Network
from nnspec.core.columns import Example, Input, Output
from nnspec.formats.c import arithmetic, write
from nnspec.program.functions import FUNCTIONS

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
STRICT = ["gcc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
BAD_INPUT, NOT_FINITE = -1, -2
_numbers = itertools.count()


def gcc(*args):
    done = subprocess.run([*STRICT, *map(str, args), "-lm"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


class Compiled:
    """A model in a shared library."""

    def __init__(self, library, prefix, net):
        self.library, self.prefix, self.net = library, prefix, net

    def __call__(self, cells):
        output = (ctypes.c_double * len(self.net.outputs))()
        status = self.library[f"{self.prefix}_evaluate"]((ctypes.c_double * len(cells))(*cells), output)
        return status, list(output)

    def winner(self, outputs):
        return self.library[f"{self.prefix}_class"]((ctypes.c_double * len(outputs))(*outputs))

    def texts(self, symbol, size):
        return [text.decode() for text in (ctypes.c_char_p * size).in_dll(self.library, f"{self.prefix}_{symbol}")]


def build(folder, *nets, flags=()):
    """All in one translation unit, which also shows that no symbol or macro lacks its prefix."""
    source = folder / f"library{next(_numbers)}.c"
    source.write_bytes(b"".join(write(net, f"m{index}").data for index, net in enumerate(nets)))
    gcc("-shared", "-fPIC", *flags, source, "-o", source.with_suffix(".so"))
    library = ctypes.CDLL(str(source.with_suffix(".so")))
    return [Compiled(library, f"m{index}", net) for index, net in enumerate(nets)]


def assert_alike(model):
    cells, want = finite_probes(model.net)
    for row, outputs in zip(cells, want, strict=True):
        status, got = model(row)
        assert status == 0
        np.testing.assert_allclose(got, outputs, rtol=1e-9, atol=1e-9)
        if model.net.classes:
            assert model.winner(outputs) == model.net.class_indices(outputs)


def self_test(folder, net):
    (folder / "model.c").write_bytes(write(net, "model").data)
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


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(models(list(FUNCTIONS)))
def test_the_export_evaluates_like_its_source(tmp_path_factory, net):
    assert_alike(*build(tmp_path_factory.mktemp("c"), net))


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


def test_a_model_too_wide_for_the_stack_takes_a_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr(arithmetic, "_MOST_STACK_VALUES", 2)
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
