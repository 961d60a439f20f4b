"""Files that once got past the reader's guards."""

import pytest

import nnspec
from nnspec.document.check.checker import check

MODEL = "nnspec: 1\ntopology: [1, 1]\nlayers:\n- activation: tanh\n  neurons:\n  - weights: [1]\n"


@pytest.mark.parametrize(
    "repeat",
    ["    weights: [1, !!int 2]\n", "    weights: {a: !!int 2}\n", "  neurons: [{}, !x {}]\n", "layers: {a: !x 1}\n"],
)
def test_a_fault_under_a_repeated_key_is_reported_beside_the_repeat(repeat):
    with pytest.raises(nnspec.NnspecError) as caught:
        nnspec.loads(MODEL + repeat)
    assert [diagnostic.code for diagnostic in caught.value.diagnostics] == ["duplicate-key", "tag"]


@pytest.mark.parametrize("fast", [True, False])
def test_a_byte_order_mark_on_a_later_line_is_named(fast):
    [diagnostic] = check(MODEL + "\ufeff   threshold: 1\n", None, warn=True, fast=fast).diagnostics
    assert (diagnostic.code, diagnostic.line) == ("encoding", 7)


def test_what_the_format_page_says_of_libyaml():
    def metadata(text):
        return nnspec.loads(f"{MODEL}metadata: {text}\n").metadata

    assert metadata("{?foo: bar}") == {"foo": "bar"}
    assert metadata("\n  a: &a:b 1") == {"a": ":b 1"}
    for legal in ("{a: &x.y 1}", "{: 1}", "{a: [:x]}", "{a: ?b}", "{a\n  b: 1}", "{a:}", "\n  a:\n  -\tb"):
        with pytest.raises(nnspec.NnspecError):
            metadata(legal)


def test_rows_that_look_alike_to_the_schema_each_get_their_own_finding():
    text = MODEL.replace("[1, 1]", "[3, 2]").replace("[1]", "[x, 1, 1]") + "  - weights: [1, 1, x]\n"
    paths = [diagnostic.path for diagnostic in check(text, None, warn=False).diagnostics]
    assert paths == ["/layers/0/neurons/0/weights/0", "/layers/0/neurons/1/weights/2"]
