"""Export to one C99 file that needs no heap, and nothing but math.h. docs/c.md describes its interface.

The parts are written with `$p` for the prefix of symbols and `$P` for that of macros. `literals` escapes every dollar
sign in users' text, so the prefix can be filled in last.
"""

from __future__ import annotations

from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.formats.base import Exported
from nnspec.formats.c import arithmetic, interface, self_test
from nnspec.formats.c.literals import identifier


def write(net: Network, name: str) -> Exported:
    prefix = identifier(name or net.name or "model")
    parts = [
        interface.declarations(net),
        "#ifndef $P_DECLARATIONS_ONLY",
        interface.names(net),
        *arithmetic.definitions(net),
        self_test.main(net),
        "#endif",
    ]
    text = "\n\n".join(parts).replace("$p", prefix).replace("$P", prefix.upper()) + "\n"
    notes = [f"symbols start with {prefix}_"]
    if not arithmetic.fits_stack(net):
        notes.append(f"the layers are too wide for the stack: call {prefix}_evaluate_in, with a buffer of your own")
    if any(example.output for example in net.examples):
        notes.append(f"compile with -D{prefix.upper()}_SELF_TEST to check {count(len(net.examples), 'example')}")
    return Exported(
        text.encode("ascii"),
        (
            "name",
            "description",
            "precision",
            "input names",
            "output names",
            "examples",
            "expected outputs",
            "tolerance",
        ),
        tuple(notes),
    )
