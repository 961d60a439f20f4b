"""Putting a model's local functions in place of their calls."""

from __future__ import annotations

from functools import cache

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, defs, inliner

from nnspec import limits
from nnspec.diagnostics import error, quote, shorten
from nnspec.formats.onnx.read.parsing import domain_of, opsets, parts
from nnspec.formats.onnx.read.spellings import is_stored_gelu

_Key = tuple[str, str, str]


def inline(model: ModelProto) -> ModelProto:
    functions = {(f.domain, f.name, f.overload): f for f in model.functions if not is_stored_gelu(f)}
    if not functions:
        return model
    calls = [part for part in parts(model) if isinstance(part, NodeProto) and _key(part) in functions]
    _check_size(model.graph, functions, calls)
    _fill_in_defaults(functions, calls)
    for function in functions.values():
        _share_opsets(model, function)
    try:
        return inliner.inline_selected_functions(model, [key[:2] for key in functions])
    except Exception as fault:  # It raises whatever its C++ code does.
        raise error("damaged-file", f"the graph's functions are malformed: {shorten(str(fault), 200)}") from None


def _key(node: NodeProto) -> _Key:
    return node.domain, node.op_type, node.overload


def _fill_in_defaults(functions: dict[_Key, FunctionProto], calls: list[NodeProto]) -> None:
    """The inliner drops an attribute that a call leaves out, even where the function has a default for it."""
    omitted: set[str] = set()
    passed_on: set[str] = set()
    for call in calls:
        function, given = functions[_key(call)], {a.name: a.ref_attr_name for a in call.attribute}
        call.attribute.extend(default for default in function.attribute_proto if default.name not in given)
        omitted.update(name for name in function.attribute if name not in given)
        passed_on.update(given.get(default.name, "") for default in function.attribute_proto)
        if omitted & passed_on or any(a.HasField("g") or a.graphs for a in call.attribute):
            message = f"the function {quote(call.op_type)} is passed a graph, or an attribute that may be absent"
            raise error("unsupported", message, "export the model without local functions")


def _share_opsets(model: ModelProto, function: FunctionProto) -> None:
    """The inliner wants one version of each domain. A function may name another in which its operators are the same."""
    nodes = [part for part in parts(function) if isinstance(part, NodeProto)]
    for entry in function.opset_import:
        domain = domain_of(entry)
        if domain not in opsets(model):
            model.opset_import.append(entry)
        version = opsets(model)[domain]
        used = {node.op_type for node in nodes if domain_of(node) == domain}
        if all(_version(op, domain, entry.version) == _version(op, domain, version) for op in used):
            entry.version = version


def _version(op: str, domain: str, opset: int) -> int | None:
    try:
        return defs.get_schema(op, opset, domain).since_version
    except (defs.SchemaError, TypeError):
        return None


def _check_size(graph: GraphProto, functions: dict[_Key, FunctionProto], calls: list[NodeProto]) -> None:
    """The inliner has no limits, and a few functions that call each other can expand to billions of nodes."""

    @cache
    def expanded(key: _Key | None, depth: int) -> tuple[int, int]:
        """How many names and attributes, and how many bytes, a function or the graph expands to."""
        if depth > limits.NESTING:
            raise limits.exceeded("the graph", limits.NESTING, "levels of functions and subgraphs")
        body = functions[key] if key else graph
        names, size = (1 + len(body.input), body.ByteSize()) if key else (0, 0)
        for node in (part for part in parts(body) if isinstance(part, NodeProto)):
            inner = expanded(_key(node), depth + 1) if _key(node) in functions else (0, 0)
            names += 1 + len(node.input) + len(node.output) + len(node.attribute) + inner[0]
            size += inner[1]
        return names, size

    names, size = expanded(None, 0)
    sizes = {key: function.ByteSize() for key, function in functions.items()}
    if names > limits.ONNX_NODES:
        raise limits.exceeded("the graph", limits.ONNX_NODES, "nodes, attributes and tensors")
    # Each name or attribute in a function may be replaced by the longest that a call passes in.
    passed: list[NodeProto | AttributeProto] = [*calls, *(a for f in functions.values() for a in f.attribute_proto)]
    longest = max((part.ByteSize() for part in passed), default=0)
    size += sum(sizes[_key(call)] for call in calls)  # Any call may be given its function's defaults.
    limits.check_bytes(size + names * longest, "what the graph's functions expand to")
