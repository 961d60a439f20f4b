"""The schema in yaml-language-server, which VS Code and most other editors run. Skipped unless that is on the PATH."""

import json
import shutil
import subprocess
from itertools import count
from threading import Timer

import pytest
from support import MODELS, ROOT

from nnspec.program.functions import FUNCTIONS

SERVER = shutil.which("yaml-language-server")
SETTINGS = {
    "schemas": {(ROOT / "schemas/nnspec-1.schema.json").as_uri(): "*.nn.yaml"},
    "schemaStore": {"enable": False},
    "kubernetesCRDStore": {"enable": False},
    "validate": True,
    "completion": True,
}
LAYER = "nnspec: 1\ntopology: [1, 1]\nlayers:\n  - neurons:\n      - weights: [1]\n"

pytestmark = pytest.mark.skipif(not SERVER, reason="needs yaml-language-server")


class Editor:
    def __init__(self, process):
        self._process, self._numbers = process, count()
        self._ask("initialize", {"rootUri": None, "capabilities": {"workspace": {"configuration": True}}})
        self._send(method="initialized", params={})
        # The server fetches its settings in the background. It has the schema once it finds a fault.
        uri = self._open("nnspec: 0\n")
        self._wait(lambda message: _diagnostics(message, uri))

    def completions(self, text):
        """What is offered at the | in the text."""
        lines = text.partition("|")[0].split("\n")
        place = {"line": len(lines) - 1, "character": len(lines[-1])}
        request = {"textDocument": {"uri": self._open(text.replace("|", ""))}, "position": place}
        return {item["label"] for item in self._ask("textDocument/completion", request)["items"]}

    def problems(self, text):
        uri = self._open(text)
        return _diagnostics(self._wait(lambda message: _diagnostics(message, uri) is not None), uri)

    def _open(self, text):
        uri = f"file:///model{next(self._numbers)}.nn.yaml"
        document = {"uri": uri, "languageId": "yaml", "version": 1, "text": text}
        self._send(method="textDocument/didOpen", params={"textDocument": document})
        return uri

    def _ask(self, method, params):
        self._send(id=(number := next(self._numbers)), method=method, params=params)
        return self._wait(lambda message: "method" not in message and message["id"] == number)["result"]

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _wait(self, is_wanted):
        while True:
            length = int(self._process.stdout.readline().partition(b":")[2])
            message = json.loads(self._process.stdout.read(length + 2))
            if "method" in message and "id" in message:
                sections = [item.get("section") for item in (message.get("params") or {}).get("items", ())]
                self._send(id=message["id"], result=[SETTINGS if name == "yaml" else {} for name in sections])
            elif is_wanted(message):
                return message


def _diagnostics(message, uri):
    is_ours = message.get("method") == "textDocument/publishDiagnostics" and message["params"]["uri"] == uri
    return message["params"]["diagnostics"] if is_ours else None


@pytest.fixture(scope="module")
def editor():
    with subprocess.Popen([SERVER, "--stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        deadline = Timer(120, process.kill)
        deadline.start()
        try:
            yield Editor(process)
        finally:
            deadline.cancel()
            process.kill()


@pytest.mark.parametrize(
    "line",
    [
        "    activation: |",
        "        activation: |",
        "    activation: [tanh, |]",
        "    activation:\n      - |",
        "    activation:\n      function: |",
    ],
)
def test_every_function_is_offered(editor, line):
    assert editor.completions(f"{LAYER}{line}\n") >= FUNCTIONS.keys()


def test_a_function_is_offered_its_own_parameters(editor):
    assert editor.completions(f"{LAYER}    activation:\n      function: clamp\n      |\n") == {
        "sharpness",
        "min",
        "max",
    }


def test_only_a_faulty_model_is_marked(editor):
    for path in MODELS.glob("*.nn.yaml"):
        assert editor.problems(path.read_text("utf-8")) == []
    assert editor.problems(f"{LAYER}    activation: tahn\n")
