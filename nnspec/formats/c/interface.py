"""What a caller of the C file sees: its declarations, and the model's names and labels."""

from __future__ import annotations

from nnspec.core.columns import Input
from nnspec.core.network import Network
from nnspec.formats.c.arithmetic import fits_stack, work_size
from nnspec.formats.c.literals import array, remark, string

_EVALUATE_IN = """\
/* Returns 0, $P_BAD_INPUT or $P_NOT_FINITE. After a failure every output is NAN.
   `work` is scratch space, which no other thread may use meanwhile. */
int $p_evaluate_in(const double input[$P_INPUTS], double output[$P_OUTPUTS], double work[$P_WORK]);
"""
_EVALUATE = """
/* The same, with the scratch space on the stack. */
int $p_evaluate(const double input[$P_INPUTS], double output[$P_OUTPUTS]);
"""
_CLASSIFY = """
/* The winner's position in $p_classes, or $P_NOT_FINITE for the outputs of a failed evaluation. */
int $p_class(const double output[$P_OUTPUTS]);
extern const char *const $p_classes[$P_CLASSES];
"""
_CATEGORIES = """
/* For each input, its labels and then a null pointer. An input that takes numbers has a null pointer instead. */
extern const char *const *const $p_categories[$P_INPUTS];
"""


def declarations(net: Network) -> str:
    columns = "".join(f"     input[{index}]: {_describe(column)}\n" for index, column in enumerate(net.inputs))
    columns += "".join(f"     output[{index}]: {remark(column.name)}\n" for index, column in enumerate(net.outputs))
    classes = f"#define $P_CLASSES {len(net.classes)}\n" if net.classes else ""
    optional = _EVALUATE * fits_stack(net) + _CLASSIFY * bool(net.classes) + _CATEGORIES * _has_categories(net)
    return f"""\
/* A neural network, exported by nnspec. Change the model and export it again, instead of editing this file.

   Compile it as C99, and link with the maths library. To use it as a header, define $P_DECLARATIONS_ONLY and
   include it. To make a program that checks the model's examples, define $P_SELF_TEST.

   Inputs and outputs are raw values; the scaling is inside.
{columns}*/

#ifndef $P_DECLARED
#define $P_DECLARED

#define $P_INPUTS {len(net.inputs)}
#define $P_OUTPUTS {len(net.outputs)}
{classes}#define $P_WORK {work_size(net)}

#define $P_BAD_INPUT (-1) /* Infinite, NAN where the input may not be missing, or no category's position. */
#define $P_NOT_FINITE (-2) /* An output is infinite or NAN. */

#ifdef __cplusplus
extern "C" {{
#endif

{_EVALUATE_IN}{optional}
/* Text is UTF-8. */
extern const char *const $p_name;
extern const char *const $p_description;
extern const char *const $p_input_names[$P_INPUTS];
extern const char *const $p_output_names[$P_OUTPUTS];

#ifdef __cplusplus
}}
#endif
#endif"""


def names(net: Network) -> str:
    parts = [
        f"const char *const $p_name = {string(net.name or '')};",
        f"const char *const $p_description = {string(net.description or '')};",
        array("const char *const $p_input_names[$P_INPUTS]", [string(column.name) for column in net.inputs]),
        array("const char *const $p_output_names[$P_OUTPUTS]", [string(column.name) for column in net.outputs]),
    ]
    if net.classes:
        parts.append(array("const char *const $p_classes[$P_CLASSES]", list(map(string, net.classes))))
    if _has_categories(net):
        lists = [f"$p_labels{index}" if column.categories else "0" for index, column in enumerate(net.inputs)]
        for name, column in zip(lists, net.inputs, strict=True):
            if column.categories:
                parts.append(array(f"static const char *const {name}[]", [*map(string, column.categories), "0"]))
        parts.append(array("const char *const *const $p_categories[$P_INPUTS]", lists))
    return "\n".join(parts)


def _has_categories(net: Network) -> bool:
    return any(column.categories for column in net.inputs)


def _describe(column: Input) -> str:
    labels = [f"{index} for {remark(label)}" for index, label in enumerate(column.categories[:8])]
    more = ["and so on"] * (len(column.categories) > 8)
    return ", ".join([remark(column.name), *labels, *more, *["NAN if missing"] * (column.missing is not None)])
