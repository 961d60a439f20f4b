"""A whole program as one function: it reads a block of rows, calls each operation's routine, and writes the outputs."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nnspec.engine.compiled.host import Processor, machine_code
from nnspec.engine.compiled.ir import INDEX, POINTER, Routine, Type, Value, builtin, select, vector
from nnspec.engine.compiled.routines import CACHE_LINE, DTYPES, HANDLERS, Writer
from nnspec.program.arrays import Array
from nnspec.program.buffers import assign_buffers
from nnspec.program.operations import Fill, Program, handler

Layout = Literal["one row", "by row", "by column"]
"""One row at a time, or blocks of cells that lie in memory by row or by column. Columns may be far apart."""

_ELEMENTS = {np.dtype(dtype): element for element, dtype in DTYPES.items()}
_COPIED_VALUES = 4096
"""Copying this many takes less time than asking numpy for the addresses of the caller's arrays."""
_ROWS = 2
"""The place of the number of rows in a job."""
_FLAG = Type("i8")
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)


@dataclass(frozen=True)
class Variant:
    """What a kernel is compiled for."""

    layout: Layout
    cells: np.dtype[Any]
    arithmetic: np.dtype[Any]
    processor: Processor

    @cached_property
    def lanes(self) -> int:
        """A tile's sums take three quarters of the registers."""
        return self.processor.registers // 8 * self.processor.vector_bytes // self.arithmetic.itemsize

    @cached_property
    def rows(self) -> int:
        return 1 if self.layout == "one row" else self.lanes


class Kernel:
    """Any number of threads may call it. The code trusts its addresses, so only this class hands them over."""

    def __init__(self, program: Program, variant: Variant) -> None:
        self.variant = variant
        self._inputs, self._outputs = program.operations[0].width, program.operations[-1].width
        text, writer, self._scratch_bytes = _write(program, variant)
        self._constants = aligned(writer.table_bytes)
        for start, array in writer.tables:
            self._constants[start : start + array.nbytes] = array.reshape(-1).view(np.uint8)
        address, self._owner = machine_code(text, variant.processor)
        self._function = _SIGNATURE(address)
        self._idle: list[_Workspace] = []  # Popping and appending are atomic, so no two threads share one.

    def run_row(self, cells: Array) -> tuple[Array, bool]:
        """The outputs, and whether they and the cells are all finite. A missing cell counts as its stand-in."""
        try:
            space = self._idle.pop()
        except IndexError:
            space = self._workspace()
        space.first_cells[...] = cells
        space.job[_ROWS] = 1
        finite = space.call()
        outputs = space.first_outputs.copy()
        self._idle.append(space)
        return outputs, finite

    def run_rows(self, cells: Array, outputs: Array) -> bool:
        """The same for many rows, into `outputs`."""
        variant, rows = self.variant, len(cells)
        if cells.shape != (rows, self._inputs) or outputs.shape != (rows, self._outputs):
            raise ValueError("the arrays do not fit the program")
        if outputs.dtype != variant.arithmetic or not (outputs.flags.c_contiguous and outputs.flags.writeable):
            raise ValueError("the outputs cannot be written in place")
        if not rows:
            return True
        try:
            space = self._idle.pop()
        except IndexError:
            space = self._workspace()
        if rows <= len(space.cells):
            space.cells[:rows] = cells
            if rows < variant.rows:  # Too few for a block, so the first row fills the rest.
                space.cells[rows : variant.rows] = cells[0]
            space.job[_ROWS] = max(rows, variant.rows)
            finite = bool(space.call())
            outputs[...] = space.outputs[:rows]
        else:
            by_column = variant.layout == "by column"
            is_ready = cells.strides[0] == cells.itemsize if by_column else cells.flags.c_contiguous
            if cells.dtype != variant.cells or not is_ready:
                cells = np.array(cells, variant.cells, order="F" if by_column else "C")
            finite = space.call_on(cells, outputs)
        self._idle.append(space)
        return finite

    def _workspace(self) -> _Workspace:
        variant = self.variant
        rows = max(variant.rows, _COPIED_VALUES // (self._inputs + self._outputs))
        cells = np.zeros((rows, self._inputs), variant.cells, "F" if variant.layout == "by column" else "C")
        outputs = np.zeros((rows, self._outputs), variant.arithmetic)
        return _Workspace(self._function, cells, outputs, self._constants, aligned(self._scratch_bytes))


class _Workspace:
    """Memory for one thread. The function's one argument is the address of `job`, which makes a call cheap."""

    def __init__(self, function: Any, cells: Array, outputs: Array, *memory: NDArray[np.uint8]) -> None:
        self.cells, self.outputs, self._memory = cells, outputs, memory
        self.first_cells, self.first_outputs = cells[0], outputs[0]
        self._own = _describe(cells, outputs)
        self.job = (ctypes.c_int64 * 6)(*self._own, *(array.ctypes.data for array in memory))
        self.call = partial(function, ctypes.c_void_p(ctypes.addressof(self.job)))
        """Runs on the workspace's own cells and outputs."""

    def call_on(self, cells: Array, outputs: Array) -> bool:
        self.job[:4] = _describe(cells, outputs)
        finite = bool(self.call())
        self.job[:4] = self._own
        return finite


def _describe(cells: Array, outputs: Array) -> list[Any]:
    """The start of a job. The addresses of the constants and of the scratch space follow."""
    return [cells.ctypes.data, outputs.ctypes.data, len(cells), cells.strides[1]]


def aligned(size: int) -> NDArray[np.uint8]:
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size]


def _write(program: Program, variant: Variant) -> tuple[str, Writer, int]:
    """The text, the writer with its constants, and the bytes of scratch space."""
    main = Routine(fused=False)
    job = main.parameter(Value(POINTER, ""))
    fields = [job.at("i64", n).load(kind) for n, kind in enumerate([POINTER, POINTER, INDEX, INDEX, POINTER, POINTER])]
    cells, outputs, rows, column_bytes, constants, scratch = (Value(f.type, main.write(f)) for f in fields)
    w = Writer(main, constants, variant.rows, variant.lanes, fused=not program.in_order)
    # A single row's vectors may reach past a layer's end, so there each layer gets whole vectors.
    buffers = assign_buffers(program, variant.lanes if variant.rows == 1 else 1)
    places = [scratch.at("double", start * w.rows) for start in buffers.starts]
    bad = scratch.at("double", buffers.size * w.rows)
    main.store(bad, Value(_FLAG, "0"))
    arithmetic, operations = _ELEMENTS[variant.arithmetic], program.operations

    def block(number: Value) -> None:
        # The last block ends on the last row, and may repeat some of the block before.
        first = select(number * w.rows < rows - w.rows, number * w.rows, rows - w.rows)
        w.element = "double" if program.input_neurons else arithmetic  # A large offset needs float64.
        _read_cells(w, variant, places[0], cells, first, column_bytes, operations[0].width)
        for index, op in enumerate(operations):
            if index:
                handler(HANDLERS, op)(w, op, places[index], *(places[source] for source in op.sources))
            if index in (int(isinstance(operations[1], Fill)), len(operations) - 1):
                _screen(w, places[index], op.width, bad)
            if index == program.input_neurons and w.element != arithmetic:
                _narrow(w, places[index], op.width)
        _write_outputs(w, outputs.at(w.element, first * operations[-1].width), places[-1], operations[-1].width)

    main.loop((rows + (w.rows - 1)) >> (w.rows.bit_length() - 1), block)
    text = [
        f"define zeroext i1 @run{main.text(bad.load(_FLAG) < 1)}",
        *(f"define internal void @{name}{routine}" for routine, name in w.routines.items()),
        *sorted(w.declarations),
        'attributes #0 = { nounwind "prefer-vector-width"="512" }',
    ]
    return "\n".join(text), w, buffers.size * w.rows * 8 + 1


def _read_cells(w: Writer, variant: Variant, y: Value, cells: Value, first: Value, stride: Value, width: int) -> None:
    element, by_column = _ELEMENTS[variant.cells], variant.layout == "by column"
    with w.routine(y, cells.at(element, first * (1 if by_column else width)), stride) as (routine, y, x, stride):

        def column(i: Value) -> None:
            if by_column:
                values = x.at("i8", i * stride).load(Type(element, w.rows))
            else:
                # The processor cannot foresee reading down the columns, so fetch the next block meanwhile.
                for byte in range(0, w.rows * variant.cells.itemsize if w.rows > 1 else 0, CACHE_LINE):
                    routine.prefetch(x.at(element, (i + width) * w.rows).at("i8", byte))
                top = x.at(element, i)
                values = vector([top.at(element, row * width).load(Type(element)) for row in range(w.rows)], w.rows)
            routine.store(y.at(w.element, i * w.rows), values.as_real(w.element))

        routine.loop(width, column)


def _write_outputs(w: Writer, outputs: Value, x: Value, width: int) -> None:
    with w.routine(outputs, x) as (routine, outputs, x):

        def output(i: Value) -> None:
            target, source = outputs.at(w.element, i), x.at(w.element, i * w.rows)
            for row in range(w.rows):
                routine.store(target.at(w.element, row * width), source.at(w.element, row).load(Type(w.element)))

        routine.loop(width, output)


def _screen(w: Writer, x: Value, width: int, bad: Value) -> None:
    """Set the flag if a value is not finite. Only then is its product with 0 NaN."""
    with w.routine(x, width, bad) as (routine, x, count, bad):
        [total] = routine.loop(count, lambda i, total: [total + w.value(x, i) * 0], [Value(w.real, "zeroinitializer")])
        found = builtin("vector.reduce.or", total.is_nan(), result=Type("i1"))
        routine.store(bad, bad.load(_FLAG) | found.cast("zext", _FLAG.element))


def _narrow(w: Writer, x: Value, width: int) -> None:
    """Go on in float32."""
    with w.routine(x, width) as (routine, x, count):
        routine.loop(count, lambda i: routine.store(x.at("float", i * w.rows), w.value(x, i).as_real("float")))
    w.element = "float"
