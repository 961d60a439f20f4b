"""What holds for every model file."""

import json
import re

import jsonschema
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st
from strategies import STYLES, law, networks

import nnspec
from nnspec.document.check.checker import check
from nnspec.document.check.schema import schema_text
from nnspec.document.reader import read_document
from nnspec.document.writer import write_document
from nnspec.files import Source

SCHEMA = jsonschema.Draft202012Validator(json.loads(schema_text()))


def fmt(text):
    return write_document(read_document(Source(text.encode(), "model")))


@law
@given(networks(), st.sampled_from(["nnspec", "json"]))
def test_write_then_read_is_the_identity(net, format):
    text = nnspec.dumps(net, format)
    copy = nnspec.loads(text)
    assert copy == net
    assert [layer.matrix.tobytes() for layer in copy.layers] == [layer.matrix.tobytes() for layer in net.layers]
    assert nnspec.dumps(copy, format) == text


@law
@given(networks())
def test_stock_tools_read_and_accept_what_we_write(net):
    data = yaml.safe_load(nnspec.dumps(net))
    assert data == json.loads(nnspec.dumps(net, "json"))
    SCHEMA.validate(data)


@law
@given(networks())
def test_any_style_reads_the_same(net):
    for style, write in STYLES.items():
        assert nnspec.loads(write(net)) == net, style


@law
@given(
    networks(),
    st.sampled_from(["canonical", "block", "sorted", "dumped", "braces", "indented json"]),
    st.randoms(use_true_random=True),
)
def test_fmt_twice_equals_once_and_keeps_every_comment(net, style, chance):
    lines = []
    for number, line in enumerate(STYLES[style](net).split("\n")):
        lines += [f"{' ' * chance.randrange(4)}# above<{number}>"] * (chance.random() < 0.1)
        lines.append(line + f" # beside<{number}>" * (chance.random() < 0.15))
    text = "\n".join(lines)
    assume(check(text, None, warn=False).network == net)  # Not if a comment fell inside a text of several lines.
    once = fmt(text)
    assert nnspec.loads(once) == net
    assert sorted(re.findall(r"# \w+<\d+>", once)) == sorted(re.findall(r"# \w+<\d+>", text))
    assert fmt(once) == once


@law
@given(networks(), st.randoms(use_true_random=True))
def test_the_published_schema_rejects_nothing_that_we_accept(net, chance):
    data = json.loads(nnspec.dumps(net, "json"))
    places = list(_places(data))
    for _ in range(10):
        parent, key = chance.choice(places)
        old, parent[key] = parent[key], chance.choice([0, -1, 1.5, "", "x", "tanh", None, True, [], [1], {}, [[0, 1]]])
        if not check(json.dumps(data), None, warn=False).diagnostics:
            SCHEMA.validate(data)
        parent[key] = old


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
