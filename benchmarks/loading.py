"""`nnspec.load`, validation included, against other ways to read and check the same network."""

from __future__ import annotations

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import nnspec
from benchmarks.measure import Job, Table, job_memory, require_agreement
from benchmarks.models import label, network, onnx_model
from nnspec.core.example_table import ExampleTable

SCHEMA = Path(__file__).parent.parent / "schemas/nnspec-1.schema.json"
TOPOLOGIES = [
    (16, *[32] * 10, 4),
    (784, 12, 10),
    (16, *[32] * 97, 4),
    (784, 128, 10),
    (16, *[32] * 970, 4),
    (1000, 1000, 10),
]
SHORT_NEURONS = [(2, 5000, 1), (8, *[8] * 300, 2), (16, *[32] * 97, 4)]


def ours(path: Path) -> Job:
    return lambda: nnspec.load(path).layers[-1].weights


def pyyaml(path: Path) -> Job:
    import jsonschema
    import yaml

    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    return lambda: _checked(validator, yaml.load(path.read_bytes(), yaml.CSafeLoader))


def rust(path: Path) -> Job:
    import jsonschema_rs
    import yaml_rs

    validator = jsonschema_rs.Draft202012Validator(json.loads(SCHEMA.read_text()))
    return lambda: _checked(validator, yaml_rs.loads(path.read_text("utf-8")))


def onnx_file(path: Path) -> Job:
    import onnx

    def job() -> Any:
        onnx.checker.check_model(model := onnx.load(path))
        return [onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer][-2]

    return job


def run(folder: Path) -> None:
    import onnx

    targets = {"PyYAML + jsonschema": 80, "yaml-rs + jsonschema-rs": 2.5, "ONNX text": None, "ONNX binary": None}
    table = Table("Loading and validating", targets)
    text, onnx_text, binary = folder / "model.nn.yaml", folder / "model.textproto", folder / "model.onnx"
    for topology in TOPOLOGIES:
        net = network(topology)
        nnspec.save(net, text)
        onnx.save(onnx_model(net, raw=False), onnx_text)
        onnx.save(onnx_model(net), binary)
        contenders = [partial(read, text) for read in (ours, pyyaml, rust)]
        contenders += [partial(onnx_file, onnx_text), partial(onnx_file, binary)]
        jobs = [contender() for contender in contenders]
        for job in jobs:
            require_agreement(net.layers[-1].weights, job(), 0)
        table.add(f"{label(topology)}, {net.parameter_count:,} numbers", jobs, list(map(job_memory, contenders)))
    table.close()
    _other_styles(text)
    _many_examples(text)


def _other_styles(path: Path) -> None:
    import yaml

    table = Table("Loading short neurons in other styles", {"yaml-rs + jsonschema-rs": 0.5})
    for topology in SHORT_NEURONS:
        net = network(topology)
        data = json.loads(nnspec.dumps(net, "json"))
        styles = {
            "JSON": json.dumps(data, indent=2),
            "PyYAML's dump": yaml.dump(data, Dumper=yaml.CSafeDumper),
            "a comment at each neuron": re.sub(r"(?m)- name: \w+$", r"\g<0>  # checked", nnspec.dumps(net)),
        }
        for style, text in styles.items():
            path.write_text(text, "utf-8")
            jobs = [ours(path), rust(path)]
            for job in jobs:
                require_agreement(net.layers[-1].weights, job(), 0)
            table.add(f"{label(topology)}, {style}", jobs)
    table.close()


def _many_examples(path: Path) -> None:
    table = Table("Loading many examples", {"yaml-rs + jsonschema-rs": None})
    net = network((4, 8, 1))
    for count in (10_000, 200_000):
        rows = np.random.default_rng(0).normal(size=(count, 4)).round(4)
        path.write_text(nnspec.dumps(net.replace(examples=ExampleTable(rows, net(rows)))), "utf-8")
        table.add(f"{count:,} examples", [ours(path), rust(path)])
    table.close()


def _checked(validator: Any, data: Any) -> Any:
    """The peers stop at checked lists. Only the last layer becomes an array, to compare answers."""
    validator.validate(data)
    return np.array([neuron["weights"] for neuron in data["layers"][-1]["neurons"]])
