"""Putting the parts of a C file or header together.

The parts are written with `$p` for the prefix of symbols, `$P` for that of macros, `$t` for the type of the arithmetic
and `$c` for the qualifiers of a table. `literals` escapes every dollar sign in users' text, so these go in last.
"""

from __future__ import annotations

import re

import numpy as np

from nnspec.core.definition import Precision
from nnspec.core.examples import expected_outputs
from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.formats.base import Exported
from nnspec.formats.c import self_test
from nnspec.formats.c.float32 import check_float32
from nnspec.formats.c.interface import Interface
from nnspec.formats.c.literals import identifier
from nnspec.formats.c.operations import Evaluation

CARRIES = {
    "model.name", "model.description", "model.precision", "model.classes", "model.cutoff", "model.winner",
    "model.tolerance", "model.examples", "example.output", "layer.sources", "layer.wiring",
    "input.name", "input.missing", "input.range", "input.clip", "input.transform", "input.offset", "input.scale",
    "input.points", "input.categories", "input.unknown",
    "output.name", "output.transform", "output.offset", "output.scale", "output.points",
}  # fmt: skip


def write(net: Network, name: str, precision: Precision | None = None, header: bool = False) -> Exported:
    """The arithmetic is in `double` unless `precision` asks for float32. A header holds only the declarations."""
    prefix = identifier(name or net.name or "model")
    real = "float" if precision == "float32" else "double"
    interface = Interface(net, real)
    notes = [f"symbols start with {prefix}_"]
    if header:
        parts = [interface.header()]
        notes.append(f"the header holds declarations only: also export {name or prefix}.c, with the same options")
    else:
        if real == "float":
            notes.append(check_float32(net))
        evaluation = Evaluation(net, real, interface.starts)
        parts = [
            interface.declarations(),
            "#ifndef $P_DECLARATIONS_ONLY",
            *evaluation.definitions(),
            *interface.definitions(),
            self_test.main(net, real),
            "#endif",
        ]
        notes += interface.memory_notes(prefix, evaluation.source.table_bytes)
        if np.isnan(expected_outputs(net)).all():
            notes.append("the self-test has nothing to check: give the model examples with `nnspec test --add`")
        else:
            notes.append(f"compile with -D{prefix.upper()}_SELF_TEST to check {count(len(net.examples), 'example')}")
    notes.append(f"SHA-256 of the canonical model: {interface.digest}")
    qualifiers = f"const {prefix.upper()}_FLASH" if real == "float" else "const"
    words = {"$p": prefix, "$P": prefix.upper(), "$t": real, "$c": qualifiers}
    text = re.sub(r"\$.", lambda found: words[found[0]], "\n\n".join(parts) + "\n")
    return Exported(text.encode("ascii"), notes=tuple(notes))
