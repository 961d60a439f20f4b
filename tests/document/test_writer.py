import json
import struct

import numpy as np
import pytest
import yaml

import nnspec
from nnspec import Layer, Network
from nnspec.document.reader import read_document
from nnspec.document.writer import write_document
from nnspec.files import Source

HEAD = "nnspec: 1\ntopology: [2, 1]\nlayers:\n  - name: output\n    activation: tanh\n    neurons:\n"
NEURON = "      - name: y1\n        weights: [1.0, 2.0]\n        threshold: 0.0\n"


def fmt(text):
    return write_document(read_document(Source(text.encode(), "model")))


def row(weights, **settings):
    return Network([Layer([weights], None, "tanh")], **settings)


def test_numbers_come_back_bit_for_bit_in_a_spelling_that_every_reader_takes():
    weights = [0.30000000000000004, 5e-324, -0.0, 1.7976931348623157e308, 1e-7, 1e-5, 1e16, 0.0001]
    text = nnspec.dumps(row(weights))
    assert "[0.30000000000000004, 5.0e-324, -0.0, 1.7976931348623157e+308, 1.0e-7, 1.0e-5, 1.0e+16, 0.0001]" in text
    for copy in (nnspec.loads(text).layers[0].weights[0], yaml.safe_load(text)["layers"][0]["neurons"][0]["weights"]):
        assert struct.pack("8d", *copy) == struct.pack("8d", *weights)


def test_random_bit_patterns_are_spelt_with_pythons_shortest_digits():
    weights = np.random.default_rng(0).integers(0, 2**63 - 2**52, 5000).view(np.float64)
    weights[:2500] = np.random.default_rng(1).normal(size=2500) * np.geomspace(1e-6, 1e17, 2500)
    text = nnspec.dumps(row(weights), "json")
    spelt = json.loads(text, parse_float=str)["layers"][0]["neurons"][0]["weights"]
    assert [s.partition("e")[0].removesuffix(".0") for s in spelt] == [
        repr(w).partition("e")[0].removesuffix(".0") for w in weights.tolist()
    ]
    assert list(map(float, spelt)) == weights.tolist()


def test_float32_takes_its_own_shortest_spelling_and_survives_double_rounding():
    awkward = np.array([0x15AE43FD], np.uint32).view(np.float32)[0]
    net = row([0.1, 1 / 3, awkward], precision="float32")
    assert "[0.1, 0.33333334, 7.03853" in nnspec.dumps(net)
    assert nnspec.loads(nnspec.dumps(net)) == net


def test_long_rows_wrap_at_eight_under_the_first_number():
    assert (
        "        weights: [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0,\n                  8.0]\n        threshold: 0.0\n"
    ) in nnspec.dumps(row(range(9)))


def test_a_label_that_looks_like_a_number_stays_text_for_any_reader():
    text = nnspec.dumps(Network([Layer(np.eye(3), None, "softmax")], classes=["1E6", "no", 1]))
    assert 'classes: ["1E6", "no", 1]' in text


@pytest.mark.parametrize("format", ["onnx", "JSON", "", None])
def test_dumps_refuses_a_format_that_it_does_not_write(format):
    with pytest.raises(nnspec.NnspecError, match="dumps writes 'nnspec' or 'json'"):
        nnspec.dumps(row([1]), format)


def test_comments_stay_with_what_they_describe():
    messy = """\
# top
layers:
- neurons:
  # the only neuron
  - threshold: 0  # no bias
    weights:
    - 1  # age
    # from the survey
    - 2
  activation:
    function: tanh  # smooth
    sharpness: 1
# sizes
topology: [2, 1]
nnspec: 1  # version
# end
"""
    tidy = """\
# top
nnspec: 1  # version
# sizes
topology: [2, 1]
layers:
  - name: output
    activation: tanh  # smooth
    neurons:
      # the only neuron
      - name: y1
        weights: [1.0,  # age
                  # from the survey
                  2.0]
        threshold: 0.0  # no bias
# end
"""
    assert fmt(messy) == tidy == fmt(tidy)


@pytest.mark.parametrize(
    "metadata",
    [
        "metadata:\n    day: 2024-01-01  # when\n    version: 1.10\n    flags: [no, 0x10, 'a']\n",
        "metadata:\n  note: >\n      one\n      two\n",
        "metadata: {a: 1e5,   b: 010}\n",
    ],
)
def test_metadata_keeps_its_spelling(metadata):
    assert fmt(HEAD + NEURON + metadata) == HEAD.replace("topology", metadata + "topology") + NEURON


def test_text_that_looks_like_neurons_stays_text():
    look_alike = "description: |\n" + NEURON + "# weights: [3, 4]\nname: 'weights: [5, 6]'\n"
    net = nnspec.loads(look_alike + "metadata:\n  weights: [1, 2]\n  neurons:\n" + NEURON + HEAD + NEURON)
    assert net.description == "- name: y1\n  weights: [1.0, 2.0]\n  threshold: 0.0\n"
    assert net.name == "weights: [5, 6]"
    assert net.metadata == {"weights": [1, 2], "neurons": [{"name": "y1", "weights": [1.0, 2.0], "threshold": 0.0}]}
    assert net.layers[0].weights.tolist() == [[1, 2]]


def test_wiring_and_transforms_are_written_in_canonical_order_without_defaults():
    messy = """\
layers:
- {activation: tanh, sources: [inputs], wiring: dense, neurons: [{weights: [3]}]}
- neurons: [{weights: [1, 2]}]
  wiring: one_to_one  # a sum
  activation: identity
  sources:
  - hidden1
  - inputs  # the skip
inputs: [{scale: 2, transform: {lambda: 1, function: box_cox}, clip: [1, null], range: [2, 3], missing: 2}]
outputs: [{transform: {function: log}}]
nnspec: 1
topology: [1, 1, 1]
"""
    tidy = fmt(messy)
    assert (
        "    range: [2.0, 3.0]\n    clip: [1.0, null]\n    transform: {function: box_cox, lambda: 1.0}\n    scale"
        in tidy
    )
    assert "outputs:\n  - name: y1\n    transform: log\nlayers:\n  - name: hidden1\n    activation: tanh\n" in tidy
    assert "output\n    sources: [hidden1, inputs]  # the skip\n    wiring: one_to_one  # a sum\n    activation" in tidy


def test_properties_keep_their_comments():
    properties = """\
properties:
  # from the safety review
  - name: bounded  # rule 4
    when: {x1: [0.0, null], x2: 1.0}  # normal running
    within:
      y1: [null, 0.5]  # the valve's limit
  - name: monotone
    rising: {y1: [x1, x2]}
"""
    assert fmt(HEAD + NEURON + properties) == HEAD + NEURON + properties


def test_a_long_mapping_in_a_property_takes_a_line_for_each_name():
    box = {f"x{number}": [0, 1] for number in range(1, 10)}
    net = row(range(9), properties=[{"name": "box", "when": box, "within": {"y1": [0, 1]}}])
    assert "    when:\n      x1: [0.0, 1.0]\n      x2: [0.0, 1.0]\n" in nnspec.dumps(net)
    assert nnspec.loads(nnspec.dumps(net)) == net
