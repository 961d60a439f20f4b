"""What a caller of the C file sees: its declarations, its public functions, and the model's names and labels."""

from __future__ import annotations

from hashlib import sha256

from nnspec.core.columns import OPEN, Input, label_text
from nnspec.core.network import Network
from nnspec.document.writer import dumps
from nnspec.formats.c.literals import SIZES, array, number, remark, string, utf8
from nnspec.program.buffers import assign_buffers

_MOST_STACK_BYTES = 2**18  # Half of what a thread gets on macOS.
_POINTER_BYTES = 4

_FILE_USAGE = """\
Compile it as C99, and link with the maths library. For its declarations, export a header of the same name, or
   define $P_DECLARATIONS_ONLY and include this file. To make a program that checks the model's examples, define
   $P_SELF_TEST."""
_HEADER_USAGE = "The definitions are in the C file of the same name, exported with the same options."

_EVALUATE_IN = """\
/* Returns 0, $P_BAD_INPUT or $P_NOT_FINITE. After a failure every output is NAN.
   `work` is scratch space, which no other thread may use meanwhile. */
int $p_evaluate_in(const $t input[$P_INPUTS], $t output[$P_OUTPUTS], $t work[$P_WORK])
{
    const int status = $p_run(input, output, work);
    for (int i = 0; status != 0 && i < $P_OUTPUTS; i++) output[i] = ($t)NAN;
    return status;
}"""

_EVALUATE = """\
/* The same, with the scratch space on the stack. */
int $p_evaluate(const $t input[$P_INPUTS], $t output[$P_OUTPUTS])
{
    $t work[$P_WORK];
    return $p_evaluate_in(input, output, work);
}"""

_CLASS = """\
/* The winner's position in $p_classes, or $P_NOT_FINITE for the outputs of a failed evaluation. */
int $p_class(const $t output[$P_OUTPUTS])
{{
{}
}}"""

_BEST_OUTPUT = """\
    int best = 0;
    for (int i = 0; i < $P_OUTPUTS; i++) {{
        if (!isfinite(output[i])) return $P_NOT_FINITE;
        if (output[i] {} output[best]) best = i;
    }}
    return best;"""


class Interface:
    def __init__(self, net: Network, real: str) -> None:
        self._net, self._real = net, real
        self.digest = sha256(dumps(net).encode()).hexdigest()
        buffers = assign_buffers(net.program)
        self.starts, self._work = buffers.starts, buffers.size
        self._fits_stack = buffers.size * SIZES[real] <= _MOST_STACK_BYTES
        self._functions = [_EVALUATE_IN, _EVALUATE] if self._fits_stack else [_EVALUATE_IN]
        if net.cutoff is not None:
            choice = f"    return isfinite(output[0]) ? output[0] > {number(net.cutoff, real)} : $P_NOT_FINITE;"
            self._functions.append(_CLASS.format(choice))
        elif net.classes:
            self._functions.append(_CLASS.format(_BEST_OUTPUT.format("<" if net.winner == "smallest" else ">")))
        self._texts: dict[str, list[object]] = {
            "$p_name": [net.name or ""],
            "$p_description": [net.description or ""],
            "$p_sha256": [self.digest],
            "$p_input_names[$P_INPUTS]": [column.name for column in net.inputs],
            "$p_output_names[$P_OUTPUTS]": [column.name for column in net.outputs],
        }
        if net.classes:
            self._texts["$p_classes[$P_CLASSES]"] = list(net.classes)
        self._has_categories = any(column.categories for column in net.inputs)
        self._pairing = f"$p_is_{real}_{len(net.inputs)}_{len(net.outputs)}_{self._work}_{self.digest[:8]}"
        """A function whose name states what a caller's arrays must be, and which model they are for."""

    def header(self) -> str:
        check = f"""
/* With the C file of another model or precision, the program fails to link. */
void {self._pairing}(void);
#define $p_evaluate_in(...) ({self._pairing}(), $p_evaluate_in(__VA_ARGS__))
"""
        if self._fits_stack:
            check += f"#define $p_evaluate(...) ({self._pairing}(), $p_evaluate(__VA_ARGS__))\n"
        return self.declarations(_HEADER_USAGE, check)

    def declarations(self, usage: str = _FILE_USAGE, more: str = "") -> str:
        net = self._net
        columns = [f"     input[{index}]: {_describe(column)}\n" for index, column in enumerate(net.inputs)]
        columns += [f"     output[{index}]: {remark(column.name)}\n" for index, column in enumerate(net.outputs)]
        classes = f"#define $P_CLASSES {len(net.classes)}\n" if net.classes else ""
        prototypes = "".join(function.partition("\n{")[0] + ";\n\n" for function in self._functions)
        texts = "".join(f"extern const char *const {name};\n" for name in self._texts)
        if self._has_categories:
            texts += "/* For each input, its labels and then a null pointer. A null pointer if it takes numbers. */\n"
            texts += "extern const char *const *const $p_categories[$P_INPUTS];\n"
        return f"""\
/* A neural network, exported by nnspec. Change the model and export it again, instead of editing this file.
   SHA-256 of the canonical model: {self.digest}

   {usage}

   The arithmetic is in $t. Inputs and outputs are raw values; the scaling is inside.
{"".join(columns)}*/

#ifndef $P_DECLARED
#define $P_DECLARED

#define $P_INPUTS {len(net.inputs)}
#define $P_OUTPUTS {len(net.outputs)}
{classes}#define $P_WORK {self._work}

#define $P_BAD_INPUT (-1) /* Infinite, missing where it may not be, no category, or outside a transform's domain. */
#define $P_NOT_FINITE (-2) /* An output is infinite or NAN. */

#ifdef __cplusplus
extern "C" {{
#endif

{prototypes}/* Text is UTF-8. */
{texts}{more}
#ifdef __cplusplus
}}
#endif
#endif"""

    def definitions(self) -> list[str]:
        """The public functions, which call `$p_run`, and the texts."""
        texts = [
            array(f"const char *const {name}", list(map(string, items)))
            if name.endswith("]")
            else f"const char *const {name} = {string(items[0])};"
            for name, items in self._texts.items()
        ]
        if self._has_categories:
            lists = [f"$p_labels{index}" if column.categories else "0" for index, column in enumerate(self._net.inputs)]
            for name, column in zip(lists, self._net.inputs, strict=True):
                if column.categories:
                    texts.append(array(f"static const char *const {name}[]", [*map(string, column.categories), "0"]))
            texts.append(array("const char *const *const $p_categories[$P_INPUTS]", lists))
        return [
            "#undef $p_evaluate_in /* In case the header came first. */\n#undef $p_evaluate",
            *(function.partition("*/\n")[2] for function in self._functions),
            f"/* The header calls this, to be sure that it belongs to this file. */\n"
            f"void {self._pairing}(void);\nvoid {self._pairing}(void) {{}}",
            "\n".join(texts),
        ]

    def memory_notes(self, prefix: str, table_bytes: int) -> list[str]:
        texts = [*self._texts.values(), *(column.categories for column in self._net.inputs)]
        text_bytes = sum(len(utf8(label_text(text))) + 1 + _POINTER_BYTES for items in texts for text in items)
        work = f"{self._work * SIZES[self._real]:,} bytes"
        return [
            f"flash: {table_bytes + text_bytes:,} bytes of numbers and text, besides the code",
            f"stack: {work} of scratch space, besides the calls; {prefix}_evaluate_in takes it from you instead"
            if self._fits_stack
            else f"stack: too small for {work} of scratch space, so pass your own to {prefix}_evaluate_in",
        ]


def _describe(column: Input) -> str:
    facts = [remark(column.name), *(f"{i} for {remark(label)}" for i, label in enumerate(column.categories[:8]))]
    if len(column.categories) > 8:
        facts.append("and so on")
    if column.unknown is not None:
        facts.append(f"-1 for any other label, which counts as {remark(column.unknown)}")
    if column.range != OPEN:
        facts.append("meant for [{}, {}]".format(*column.domain))
    if column.clip != OPEN:
        facts.append("clipped to [{}, {}]".format(*column.bounds))
    if column.missing is not None:
        stand_in = remark(column.missing) if column.categories else column.missing
        facts.append(f"NAN if missing, which counts as {stand_in}")
    return ", ".join(facts)
