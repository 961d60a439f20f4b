import json
import subprocess
import sys

import jsonschema
import pytest
from support import MODELS, ROOT, run, run_process

import nnspec
from nnspec.cli import COMMANDS


@pytest.mark.parametrize("command", [(), *((name,) for name in COMMANDS)])
def test_every_help_ends_with_an_example(command):
    *_, last_paragraph = run(*command, "--help").stdout.strip().split("\n\n")
    assert last_paragraph.split()[0] == "Example:"


def test_help_imports_nothing_heavy():
    script = "import sys; from nnspec.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "nnspec.cli.eval" in modules
    assert not {"numpy", "polars", "jsonschema", "yaml", "llvmlite"} & set(modules)


def test_validate_never_imports_the_compiler():
    script = "import sys; from nnspec.cli import main; main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, "validate", MODELS], capture_output=True, text=True, check=True
    )
    assert "no problems" in done.stderr
    assert not {"llvmlite", "polars", "torch"} & set(done.stdout.split())


def test_every_public_name_loads():
    assert all(callable(getattr(nnspec, name)) for name in nnspec.__all__)


def test_the_puzzle_goes_to_yaml_and_back_and_gives_the_published_answer(tmp_path):
    answer = [-0.8949073, 0.8949073, -0.41585997, -0.41585997, 0.8152177, -0.8152177]
    assert run("convert", MODELS / "puzzle.txt", tmp_path / "a.nn.yaml").exit_code == 0
    assert run("convert", tmp_path / "a.nn.yaml", tmp_path / "b.txt").exit_code == 0
    assert list(map(float, run_process("eval", tmp_path / "b.txt").stdout.split())) == pytest.approx(answer, abs=1e-7)


@pytest.mark.parametrize("command", [["validate", "--strict"], ["fmt", "--check"], ["test"]])
def test_the_shipped_models_are_clean(command):
    assert run(*command, MODELS).exit_code == 0


def test_the_schema_is_valid_and_describes_every_key():
    text = run("schema").stdout
    assert text == (ROOT / "schemas/nnspec-1.schema.json").read_text("utf-8")
    schema = json.loads(text)
    described = [key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", {}).values()]
    jsonschema.Draft202012Validator.check_schema(schema)
    assert len(described) > 40
    assert all(key["description"] for key in described)


def test_init_writes_a_clean_model_and_replaces_none_unasked(tmp_path):
    path = tmp_path / "new.nn.yaml"
    assert run("init", "2-3-1", "-o", path, "--activation", "relu").exit_code == 0
    assert nnspec.validate(path) == []
    assert nnspec.load(path).topology == (2, 3, 1)
    assert run("init", "2-3-1", "--activation", "relu").stdout == path.read_text()
    assert run("init", "2-3-1", "--activation", "relu", "--seed", 1).stdout != path.read_text()
    assert run("init", "5-1", "-o", path).exit_code == 2
    assert nnspec.load(path).topology == (2, 3, 1)
    assert run("init", "5-1", "-o", path, "--force").exit_code == 0
    assert nnspec.load(path).topology == (5, 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["init", "2"], "not a topology"),
        (["init", "2-0-1"], "not a topology"),
        (["init", "2-1", "--activation", "tahn"], "did you mean 'tanh'"),
        (["validate", "nowhere.nn.yaml"], "nowhere.nn.yaml: error[file-access]"),
        (["validate", ROOT / "schemas"], "no *.nn.yaml file"),
        (["validate", ROOT / "LICENSE"], "--from"),
        (["fmt", MODELS / "puzzle.txt"], "only nnspec files"),
        (["convert", MODELS / "xor.nn.yaml", "xor.keras"], "cannot write"),
        (["convert", MODELS / "xor.nn.yaml", ROOT / "nowhere/xor.json"], "cannot write this file"),
    ],
)
def test_a_command_that_cannot_run_exits_with_2(arguments, said):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


def test_a_missing_extra_says_how_to_install_it(tmp_path):
    script = "import sys; sys.modules['onnx'] = None; from nnspec.cli import main; main()"
    command = [sys.executable, "-c", script, "convert", MODELS / "xor.nn.yaml", tmp_path / "xor.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert 'pip install ".[onnx]"' in done.stderr
