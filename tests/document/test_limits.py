"""At each limit a file is read, and past it refused by name. The large limits are lowered."""

import pytest
from support import random_network, run

import nnspec
from nnspec import limits

MODEL = nnspec.dumps(random_network((3, 4, 2)))


def refusal(text):
    with pytest.raises(nnspec.NnspecError) as caught:
        nnspec.loads(text)
    [diagnostic] = caught.value.diagnostics
    return f"{diagnostic.code}: {diagnostic.message}"


def test_the_file_size(tmp_path, monkeypatch):
    path = tmp_path / "model.nn.yaml"
    path.write_text(MODEL)
    monkeypatch.setattr(limits, "FILE_BYTES", len(MODEL))
    assert run("validate", path).exit_code == run("validate", "-", input=MODEL).exit_code == 0
    path.write_text(MODEL + "\n")
    for result in (run("validate", path), run("validate", "-", input=MODEL + "\n")):
        assert result.exit_code == 1
        assert f"limit of {len(MODEL):,} bytes" in result.stdout


@pytest.mark.parametrize("text", [MODEL, MODEL.replace("[3, 4, 2]", "[1, 1, 1]")], ids=["declared", "undeclared"])
def test_the_parameters(monkeypatch, text):
    monkeypatch.setattr(limits, "PARAMETERS", 26)
    assert nnspec.loads(MODEL).parameter_count == 26
    for limit in (25, 5):
        monkeypatch.setattr(limits, "PARAMETERS", limit)
        assert f"limit: the network is past the limit of {limit} parameters" in refusal(text)


def test_the_layers():
    def deep(layers):
        return f"nnspec: 1\ntopology: {[1] * (layers + 1)}\nlayers:\n" + layers * (
            "  - {activation: tanh, neurons: [{weights: [1]}]}\n"
        )

    assert len(nnspec.loads(deep(1000)).layers) == 1000
    assert "limit of 1,000 layers" in refusal(deep(1001))


def test_the_nesting():
    def nested(depth):
        return MODEL + "metadata: {a: " + "[" * (depth - 2) + "]" * (depth - 2) + "}\n"

    assert nnspec.loads(nnspec.dumps(nnspec.loads(nested(32)))).metadata
    assert "limit of 32 levels of nesting" in refusal(nested(33))
    assert "limit of 32 levels of nesting" in refusal(nested(1_000_000))


def test_aliases_count_as_expanded(monkeypatch):
    def tower(levels, copies):
        rows = (f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * copies)}]\n" for n in range(1, levels + 1))
        return MODEL + "metadata:\n  a0: &a0 text\n" + "".join(rows)

    assert "levels of nesting" in refusal(tower(40, 1))
    monkeypatch.setattr(limits, "ALIASED_VALUES", 15)
    assert nnspec.loads(tower(2, 3)).metadata["a2"] == [["text"] * 3] * 3
    assert "limit of 15 values" in refusal(tower(20, 10))
    monkeypatch.setattr(limits, "FILE_BYTES", len(tower(2, 3)) + 20)
    assert "with its aliases written out is past the limit" in refusal(tower(2, 3))


def test_a_cyclic_alias():
    assert "alias: the alias *a stands inside its own anchor" in refusal(MODEL + "metadata: &a {b: *a}\n")


def test_a_topology_of_billions():
    assert "limit of 20,000,000 parameters" in refusal(MODEL.replace("[3, 4, 2]", "[3, 4000000000, 2]"))
    assert "limit of 20,000,000 parameters" in run("init", "3-4000000000-2").stderr


def test_findings_past_fifty_are_counted(tmp_path):
    path = tmp_path / "model.nn.yaml"
    path.write_text(nnspec.dumps(random_network((1, 60))).replace("threshold: ", "threshold: x"))
    found = nnspec.validate(path)
    assert [d.path for d in found[:50]] == [f"/layers/0/neurons/{index}/threshold" for index in range(50)]
    assert [d.message for d in found[50:]] == ["10 more findings not shown"]


@pytest.mark.parametrize("sources", ["[inputs, hidden1]", "*both"])
def test_the_sources(monkeypatch, sources):
    layer = "  - {activation: tanh, neurons: [{weights: [1, 1, 1]}], sources: %s}\n"
    text = (
        "nnspec: 1\ntopology: [2, 1, 1, 1, 1]\nlayers:\n  - {activation: tanh, neurons: [{weights: [1, 1]}]}\n"
        + layer % "&both [inputs, hidden1]"
        + layer % sources
        + layer % "[hidden1, hidden2, hidden3]"
    )
    monkeypatch.setattr(limits, "SOURCES", 7)
    assert nnspec.loads(text).sources(3) == (0, 1, 2)
    monkeypatch.setattr(limits, "SOURCES", 6)
    assert "limit of 6 sources" in refusal(text)


def test_a_wide_one_to_one_layer_counts_only_its_own_weights():
    net = nnspec.Network([nnspec.Layer([[2.0]] * 5000, None, "tanh", wiring="one_to_one")])
    assert nnspec.loads(nnspec.dumps(net)) == net
