"""The C export on microcontrollers: run on a Cortex-M4F under qemu, and built for AVR."""

import re
import runpy
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from formats.export_support import random_activation
from support import MODELS, ROOT, random_network, run

import nnspec
from nnspec import Example, Input, Layer, Network
from nnspec.core.examples import record
from nnspec.program.functions import FUNCTIONS, TRANSFORMS

cortex_m = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/cortex_m.py")))
needs_arm = pytest.mark.skipif(not all(map(shutil.which, cortex_m.PROGRAMS)), reason="needs gcc for Arm, and qemu")
needs_avr = pytest.mark.skipif(not shutil.which("avr-gcc"), reason="needs gcc for AVR")
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
FLOAT32 = ["--precision", "float32"]


def everything():
    """Every function and transform, side by side, with examples."""
    rng = np.random.default_rng(0)
    specs = [{"function": name, "lambda": 0.3} if entry.parameters else name for name, entry in TRANSFORMS.items()]
    inputs = [Input(transform=spec, clip=(0.5, 3)) for spec in specs] + [Input(categories=("a", "b"), missing="b")]
    layers = [
        Layer(rng.uniform(0, 0.2, (2, len(inputs) + 1)), None, random_activation(name, rng), name, sources=["inputs"])
        for name in FUNCTIONS
    ]
    layers.append(Layer(rng.normal(size=(3, 2 * len(layers))), None, "identity", sources=list(FUNCTIONS)))
    examples = [Example((*rng.uniform(0, 4, len(specs)), label)) for label in ("a", "b", None)]
    return record(Network(layers, inputs=inputs, examples=examples))


def export(folder, net, *options):
    nnspec.save(net, folder / "model.nn.yaml", force=True)
    result = run("convert", folder / "model.nn.yaml", folder / "model.c", "--force", *options)
    assert result.exit_code == 0, result.stderr
    return result.stderr


def avr_gcc(folder, *arguments):
    command = ["avr-gcc", "-mmcu=atmega2560", "-Os", *arguments, "model.c", "-lm", "-o", "model.elf"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@needs_arm
@pytest.mark.parametrize("options", [[], FLOAT32])
def test_the_self_test_runs_on_a_cortex_m4f(options, tmp_path):
    net = everything()
    wrong = Example(net.examples[0].input, np.add(net.examples[0].output, 0.1))
    export(tmp_path, net.replace(examples=[*net.examples, wrong]), *options)
    done = cortex_m.run(cortex_m.build(tmp_path, "-std=c99", *STRICT, "-DMODEL_SELF_TEST", "model.c"))
    assert done.returncode == 1
    assert (set(re.findall(r"example (\d)", done.stdout)), done.stdout.splitlines()[-1]) == (
        {"4"},
        "3 of 4 examples passed",
    )
    export(tmp_path, nnspec.load(MODELS / "iris.nn.yaml"), *options)
    assert cortex_m.run(cortex_m.build(tmp_path, "-DMODEL_SELF_TEST", "model.c")).returncode == 0


@needs_arm
def test_float32_calls_nothing_in_double(tmp_path):
    export(tmp_path, everything(), *FLOAT32)
    assembly = subprocess.check_output([*cortex_m.COMPILER, "-S", "model.c", "-o-"], cwd=tmp_path, text=True)
    called = set(re.findall(r"\tbl?\t(?!model_|mem)(\w+)", assembly))
    assert "expf" in called
    assert all(name.endswith("f") and not name.startswith("__") for name in called), called


@needs_arm
@pytest.mark.parametrize("options", [[], FLOAT32])
def test_the_reported_memory_is_what_the_compiler_finds(options, tmp_path):
    report = export(tmp_path, random_network([300, 40, 5], "relu"), *options).replace(",", "")
    flash, stack = (int(re.search(rf"{kind}: (\d+) bytes", report)[1]) for kind in ("flash", "stack"))
    subprocess.run([*cortex_m.COMPILER, "-fstack-usage", "-c", "model.c"], cwd=tmp_path, check=True)
    assert flash < cortex_m.flash_bytes(tmp_path / "model.o") < flash + 3000
    assert stack < sum(map(int, re.findall(r"\t(\d+)\t", (tmp_path / "model.su").read_text()))) < stack + 300


@needs_avr
@pytest.mark.parametrize("flags", [["-std=c99", *STRICT], ["-std=gnu11", "-Wall", "-Wextra", "-Werror"]])
def test_float32_builds_for_avr(flags, tmp_path):
    export(tmp_path, everything(), *FLOAT32)
    done = avr_gcc(tmp_path, "-DMODEL_SELF_TEST", *flags)
    assert done.returncode == 0, done.stderr


@needs_avr
def test_weights_stay_out_of_an_avrs_ram(tmp_path):
    export(tmp_path, random_network([20, 100, 10]), *FLOAT32)  # 12 KB, where the chip has 8.
    done = avr_gcc(tmp_path, "-std=gnu11", "-DMODEL_SELF_TEST")
    assert done.returncode == 0, done.stderr
    sizes = subprocess.check_output(["avr-size", tmp_path / "model.elf"], text=True)
    flash, ram = map(int, sizes.splitlines()[1].split()[:2])
    assert flash > 12_000
    assert ram < 1000


@needs_avr
def test_double_does_not_pass_for_64_bits_on_avr(tmp_path):
    export(tmp_path, random_network([2, 2]))
    assert "needs_64_bit_doubles" in avr_gcc(tmp_path, "-std=c99", "-c").stderr
