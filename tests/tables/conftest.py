from pathlib import Path

import pytest
from support import run

import nnspec
from nnspec import Input, Layer, Network, Output


def linear(weights, inputs=None, **settings):
    return Network([Layer([weights], [0], "identity")], inputs=inputs, outputs=[Output("y")], **settings)


# Each gives a + 10 b (+ 100 for red, + 200 for blue), so that a result shows which cell went where.
MODELS = {
    "ab": linear([1, 10], [Input("a"), Input("b")]),
    "unnamed": linear([1, 10]),
    "three": linear([1, 10, 100]),
    "single": linear([1]),
    "a": linear([1], [Input("a")]),
    "optional": linear([1, 10], [Input("a", missing=7), Input("b", missing=8)]),
    "optional a": linear([1], [Input("a", missing=7)]),
    "hex": linear([100, 200, 1], [Input("colour", categories=["#f00", "blue"]), Input("a")]),
    "colour": linear([1, 100, 200], [Input("a"), Input("colour", categories=["rød", "blue"])]),
    "grade": linear([1, 100, 200], [Input("a"), Input("grade", categories=[1, 2])]),
    "classes": linear([1, 10], [Input("a"), Input("b")], classes=["low", "=high"], cutoff=30),
}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, net in MODELS.items():
        nnspec.save(net, folder / f"{name}.nn.yaml")
    return {name: folder / f"{name}.nn.yaml" for name in MODELS}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def evaluate(models):
    """Run `eval` on the file `in`, after giving it `content`."""

    def evaluate(content, *options, model="ab"):
        if content is not None:
            Path("in").write_bytes(content.encode() if isinstance(content, str) else content)
        return run("eval", models[model], "in", *options)

    return evaluate


@pytest.fixture
def outputs(evaluate):
    """The numbers of a run that must succeed, with None for an empty one."""

    def outputs(*args, **options):
        result = evaluate(*args, **options)
        assert result.exit_code == 0, result.stderr
        header, *rows = result.stdout.splitlines()
        assert header == "y"
        return [None if row == '""' else float(row) for row in rows]

    return outputs


@pytest.fixture
def refusal(evaluate):
    """The message of a run that must fail for its data."""

    def refusal(*args, **options):
        result = evaluate(*args, **options)
        assert result.exit_code == 1, result.output
        return result.stderr

    return refusal


@pytest.fixture
def small_blocks(monkeypatch):
    """Let a short file span many blocks."""
    monkeypatch.setattr("nnspec.tables.read.lines.BLOCK_BYTES", 64)
