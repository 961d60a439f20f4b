"""Small ONNX graphs from text."""

import re
import zlib

import numpy as np
import onnx
import pytest

from nnspec import NnspecError
from nnspec.files import Source
from nnspec.formats import FORMATS
from nnspec.formats.onnx import read
from nnspec.formats.verify import check_reference

DENSE = "h = Gemm(x, w3x4, s4) "


def graph(nodes, inputs="float[N,3] x", outputs="float[] y", opset=17, extra=""):
    """A model from nodes in ONNX's own text syntax, with shorthands for constants.

    `$0.5` is a float, `#1,-1` a list of integers, and `w3x4` or `v4` seeded weights of that shape (`p4`: positive).
    """
    stored = {}

    def store(array):
        stored[f"constant_{len(stored)}"] = array
        return f"constant_{len(stored) - 1}"

    nodes = re.sub(r"\$([-\d.]+)", lambda m: store(np.array(m[1], np.float32)), nodes)
    nodes = re.sub(r"#(-?\d+(,-?\d+)*)", lambda m: store(np.array(m[1].split(","), np.int64)), nodes)
    for name in re.findall(r"\b[p-w]\d+(?:x\d+)*\b", nodes):
        values = np.random.default_rng(zlib.crc32(name.encode())).normal(size=list(map(int, name[1:].split("x"))))
        stored[name] = (np.exp(values) if name[0] == "p" else values).astype(np.float32)
    others = "".join(f', "{domain}": 1' for domain in ("ai.onnx.ml", "local") if f"{domain}." in nodes)
    header = f'<ir_version: 8, opset_import: ["": {opset}{others}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {nodes} }} {extra}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in stored.items())
    return model


def source_of(model):
    return Source(model if isinstance(model, bytes) else model.SerializeToString(), "model.onnx")


def imported(model, reference=True):
    """Read a model, and have the reference evaluator agree."""
    result = read(source_of(model))
    if reference:
        (line,) = check_reference(result.network, FORMATS["onnx"], source_of(model), result.float32)
        assert line.startswith("compared"), line
    return result


def refusal(model):
    with pytest.raises(NnspecError) as caught:
        read(source_of(model))
    return caught.value.diagnostics[0]
