"""The compiled engine against the reference. Generated code can corrupt memory, so its buffers are watched too."""

import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support import random_graph, random_network, run_compiled

from nnspec import Input, Layer, Network, NnspecError
from nnspec.engine.compiled import host, kernel
from nnspec.engine.compiled.kernel import Kernel, Variant
from nnspec.engine.reference import Reference
from nnspec.program.functions import FUNCTIONS

HOST = host.this_processor() or pytest.skip("llvmlite is not installed", allow_module_level=True)
PROCESSORS = [HOST, replace(HOST, vector_bytes=16, registers=32), replace(HOST, vector_bytes=64, registers=32)]
if "+avx2" in HOST.features:
    PROCESSORS += [host.Processor("haswell", "", 32, 16), host.Processor("x86-64", "", 16, 16)]
LAYOUTS = ["by row", "by column", "one row"]
SMOOTH = sorted(set(FUNCTIONS) - {"simplemax"})  # Its sum can cancel, and then any rounding is blown up.
GUARD = 0xA5


@np.errstate(all="ignore")
def reference(net, cells):
    return Reference(net.program).run(cells)[-1]


@pytest.fixture
def guarded(monkeypatch):
    """Surrounds every buffer with guard bytes, and checks them after the test."""
    blocks = []

    def aligned(size):
        blocks.append(np.full(size + 8192, GUARD, np.uint8))
        return blocks[-1][4096:-4096]

    monkeypatch.setattr(kernel, "aligned", aligned)
    yield aligned
    assert blocks
    assert all((block[:4096] == GUARD).all() and (block[-4096:] == GUARD).all() for block in blocks)


@pytest.mark.parametrize("seed", range(45))
def test_generated_models_agree_with_the_reference(seed, guarded):
    net, draw = random_graph(seed, SMOOTH)
    cells, layout, processor = draw(70), LAYOUTS[seed % 3], PROCESSORS[seed // 3 % len(PROCESSORS)]
    want = reference(net, cells)
    np.testing.assert_allclose(run_compiled(net, cells, layout, processor=processor), want, rtol=1e-12, atol=1e-12)
    if seed < 15 and not net.program.in_order:
        np.testing.assert_allclose(run_compiled(net, cells, layout, "float32", processor), want, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("given", "dtype"), [("f8", "f8"), ("f4", "f8"), ("f4", "f4"), ("f8", "f4")])
def test_every_number_of_rows_in_any_arrangement(layout, given, dtype, guarded, monkeypatch):
    monkeypatch.setattr(kernel, "_COPIED_VALUES", 0 if given == dtype else 200)
    net = random_network((3, 7, 2))
    compiled = Kernel(net.program, Variant(layout, np.dtype(given), np.dtype(dtype), HOST))
    numbers = np.random.default_rng(0).normal(size=(400, 7)).astype(given)
    for rows in range(2 * compiled.variant.lanes + 2):
        plain = numbers[:rows, :3].copy()
        misaligned = np.frombuffer(b"?" + plain.tobytes(), given, offset=1).reshape(rows, 3)  # It is read-only too.
        arrangements = [
            plain,
            misaligned,
            np.asfortranarray(numbers)[5 : 5 + rows, 6::-3],
            numbers[: 2 * rows : 2, 1::2][::-1],
            np.broadcast_to(numbers[0, :3], (rows, 3)),
            plain.astype(plain.dtype.newbyteorder()),
        ]
        for cells in arrangements:
            outputs = guarded(rows * 2 * np.dtype(dtype).itemsize).view(dtype).reshape(rows, 2)
            assert compiled.run_rows(cells, outputs)
            assert abs(outputs - reference(net, cells)).max(initial=0) < (1e-12 if dtype == "f8" else 1e-5)


@pytest.mark.parametrize("seed", range(100, 112))
def test_extreme_cells_give_the_same_numbers_and_the_same_failures(seed):
    net, draw = random_graph(seed, sorted(set(SMOOTH) - {"sine"}))
    extremes = [0, -0.0, 5e-324, -1e-300, -1, 800, -800, 1e150, np.inf, -np.inf, np.nan]
    cells = draw(len(extremes) * len(net.inputs))
    for index, column in enumerate(net.inputs):
        cells[index :: len(net.inputs), index] = 0 if column.categories else extremes
    got, want = run_compiled(net, cells, LAYOUTS[seed % 3]), reference(net, cells)
    np.testing.assert_allclose(got, want, rtol=1e-10, atol=1e-10)


def test_arrays_that_do_not_fit_never_reach_the_code():
    compiled = Kernel(random_network((3, 2)).program, Variant("by row", np.dtype("f8"), np.dtype("f8"), HOST))
    for cells, outputs in [((99, 2), (99, 2)), ((99, 3), (98, 2))]:
        with pytest.raises(ValueError, match="do not fit"):
            compiled.run_rows(np.zeros(cells), np.zeros(outputs))
    with pytest.raises(ValueError, match="in place"):
        compiled.run_rows(np.zeros((99, 3)), np.zeros((99, 2), np.float32))


@pytest.mark.parametrize("processor", PROCESSORS, ids=lambda p: f"{p.name}, {p.vector_bytes} bytes")
def test_a_tie_falls_as_in_plain_python_everywhere(processor):
    rng = np.random.default_rng(0)
    weights, cells = rng.integers(1, 9, (40, 11)) / 10, rng.integers(0, 3, (40, 11)) / 1.0
    thresholds = -(weights * (cells - 0.1) / 0.3).sum(axis=1).round(9)  # Each neuron is at a tie on its own row.
    inputs = [Input(offset=0.1, scale=0.3)] * 11
    net = Network([Layer(weights, thresholds, {"function": "step", "sharpness": 3})], inputs=inputs)

    def fires(row, own, threshold):
        total = 0.0
        for x, weight in zip(row.tolist(), own.tolist(), strict=True):
            total += weight * ((x - 0.1) / 0.3)
        return 3 * (total + threshold) > 0

    want = [[fires(row, *neuron) for neuron in zip(weights, thresholds, strict=True)] for row in cells]
    assert 0 < np.trace(want) < 40
    for got in (
        net(cells),
        [net(row) for row in cells],
        net.trace(cells)[0].values,
        *(run_compiled(net, cells, layout, processor=processor) for layout in LAYOUTS),
    ):
        assert np.array_equal(got, want)


@pytest.fixture
def kernels(monkeypatch):
    """The layouts of the kernels that the test has compiled."""
    made, build = [], Kernel.__init__
    monkeypatch.setattr(Kernel, "__init__", lambda self, *given: (made.append(given[1].layout), build(self, *given))[1])
    return made


def warmed(net, x):
    for _ in range(1000):
        net(x[0])
        net(x[:40])
    return net


def test_only_work_that_repays_it_is_compiled(kernels):
    net, x = random_network((8, 32, 2)), np.random.default_rng(1).normal(size=(1000, 8))
    want = net(x)
    net(x[0])
    assert not kernels
    warmed(net, x)
    assert sorted(kernels) == ["by row", "one row"]
    np.testing.assert_allclose(net(x), want, rtol=0, atol=1e-13)
    np.testing.assert_allclose(net(x[7].astype(np.float32)), want[7], rtol=0, atol=1e-6)
    random_network((8, 32, 2))(np.zeros((500_000, 8), order="F"))
    assert kernels[2:] == ["by column"]


@pytest.mark.parametrize(("bad", "said"), [(np.nan, "input 'x2'"), (np.inf, "input 'x2'"), (1e6, "'y1' is inf")])
def test_errors_name_the_row_as_they_do_with_numpy(bad, said, kernels):
    x = np.zeros((101, 2))
    net = warmed(Network([Layer([[1, 1]], None, "exp")], inputs=[Input(missing=0), Input(clip=(0, 1e6))]), x)
    x[3, 0], x[100, 1] = np.nan, bad
    assert len(kernels) == 2
    assert net(x[:100]).tolist() == [[1]] * 100
    for rows, number in ((x, 101), (x[98:], 3), (x[100], 1)):
        with pytest.raises(NnspecError, match=f"row {number}.*{said}"):
            net(rows)


def test_threads_forks_and_pickles_share_a_compiled_network(kernels):
    x = np.random.default_rng(1).normal(size=(30_000, 8))
    net = warmed(random_network((8, 32, 2)), x)
    want = reference(net, x)

    def job(number):
        got = np.array([net(row) for row in x[:2000]]) if number % 2 else net(x)
        np.testing.assert_allclose(got, want[: len(got)], rtol=0, atol=1e-13)

    assert len(kernels) == 2
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(16)))
    np.testing.assert_allclose(warmed(pickle.loads(pickle.dumps(net)), x)(x), want, rtol=0, atol=1e-13)
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(target=lambda: (job(0), job(1), net(x.astype("f4"))))
        child.start()
        child.join(60)
        assert child.exitcode == 0


def test_dask_runs_compiled_partitions(kernels):
    import dask.array

    x, net = np.random.default_rng(1).normal(size=(200_000, 8)), random_network((8, 32, 2))
    got = dask.array.from_array(x, (20_000, 8)).map_blocks(net, chunks=(20_000, 2), meta=x[:0]).compute()
    assert kernels
    np.testing.assert_allclose(got, reference(net, x), rtol=0, atol=1e-13)


def test_numpy_serves_without_llvmlite():
    script = """
import sys; sys.modules["llvmlite"] = None
import numpy, nnspec
net = nnspec.Network.from_matrices([[[2.0], [1.0]]], ["relu"])
rows = sum(net([1.0])[0] for _ in range(3000))
print(rows, net(numpy.ones((100_000, 1))).sum(), "nnspec.engine.compiled" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["9000.0", "300000.0", "True"]
