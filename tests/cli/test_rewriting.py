"""`fmt` and `test`."""

import json
import shutil
import subprocess

import pytest
from support import MODELS, random_network, run

import nnspec

XOR = (MODELS / "xor.nn.yaml").read_text()
MESSY = XOR.replace("[1.0, 1.0]", "[1,1]")


@pytest.fixture
def model(tmp_path):
    def write(text, name="m.nn.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def test_fmt_keeps_the_mode_and_the_symlink(model, tmp_path):
    path, link = model(MESSY), tmp_path / "link.nn.yaml"
    path.chmod(0o640)
    link.symlink_to(path)
    assert run("fmt", link).exit_code == 0
    assert (path.read_bytes().decode(), path.stat().st_mode & 0o777, link.is_symlink()) == (XOR, 0o640, True)


@pytest.mark.parametrize(("text", "status"), [(XOR, 0), (MESSY.replace("step", "stop"), 1)])
def test_fmt_leaves_canonical_and_invalid_files_untouched(model, text, status):
    path = model(text)
    before = path.stat()
    assert run("fmt", path).exit_code == status
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_check_and_diff_change_nothing(model):
    path = model(text := XOR.replace("-1.5", "-1.50"))
    assert run("fmt", "--check", path).exit_code == 1
    assert "-        threshold: -1.50\n+        threshold: -1.5\n" in run("fmt", "--diff", path).stdout
    assert path.read_text() == text


def test_fmt_as_a_filter():
    assert run("fmt", "-", input=MESSY).stdout == run("fmt", "-", input=XOR).stdout == XOR


def test_json_stays_json(model):
    net = nnspec.loads(XOR).replace(metadata={"version": 1.1})
    path = model(json.dumps(json.loads(nnspec.dumps(net, "json"))).replace("1.1}", "1.10}"), "m.json")
    assert run("fmt", path).exit_code == 0
    assert '\n  "metadata": {"version": 1.10},\n' in path.read_text()
    assert json.loads(path.read_text()) == json.loads(nnspec.dumps(net, "json"))


def test_aliases_are_written_out_and_fmt_says_so(model):
    path = model(XOR.replace("[1.0, 1.0]", "&w [1, 1]", 1).replace("weights: [1.0, 1.0]", "weights: *w"))
    assert "aliases" in run("fmt", path).stderr
    assert path.read_text() == XOR


def test_only_round_drops_digits(model):
    path = model(text := XOR.replace("topology", "precision: float32\ntopology").replace("-1.5", "-1.50000000001"))
    for command in (["fmt"], ["test", "--record"]):
        result = run(*command, path)
        assert (result.exit_code, path.read_text()) == (1, text)
        assert "--round" in result.stderr
    assert run("fmt", "--round", path).exit_code == 0
    assert "threshold: -1.5\n" in path.read_text()


@pytest.mark.parametrize("command", ["fmt {}", "test {} --record", "convert {} -"])
def test_a_file_that_is_cut_short_is_not_made_to_look_whole_unsaid(model, command):
    text = nnspec.dumps(random_network([2, 2]))
    path = model(text[: text.rindex("threshold")])
    assert "warning[missing-threshold]" in run(*(word.format(path) for word in command.split())).stderr


def test_a_failing_example_is_shown_in_full(model):
    result = run("test", model(XOR.replace("-1.5", "-2.5")))
    assert result.exit_code == 1
    assert (
        ":33:14: error[example-failed]: example 4 [1.0, 1.0]: 'y1' is 1.0, expected 0.0 (tolerance 1e-07)"
        in result.stdout
    )
    assert "1 of 4 examples failed" in result.stdout


@pytest.mark.parametrize("examples", ["", "examples:\n  - input: [0, 0]\n"])
def test_a_model_without_expected_outputs_fails(model, examples):
    result = run("test", model(XOR[: XOR.index("examples:")] + examples))
    assert result.exit_code == 1
    assert "no expected outputs" in result.stdout


def test_record_changes_only_what_is_missing_or_out_of_tolerance(model):
    kept = XOR.replace("output: [1.0]", "output: [1.00000001]  # close enough", 1)
    path = model(kept.replace("    output: [0.0]\n", "", 1).replace("output: [0.0]", "output: [0.5]"))
    assert run("test", "--record", path).exit_code == 0
    assert path.read_text() == kept


def test_add_takes_new_rows_by_column_name(model):
    path = model(XOR)
    assert run("test", path, "--add", model("b,a\n0,0\n0.75,0\n", "rows.csv")).exit_code == 0
    assert path.read_text() == XOR + "  - input: [0.0, 0.75]\n    output: [1.0]\n"


def test_diff_says_when_only_the_encoding_would_change(tmp_path):
    (tmp_path / "m.nn.yaml").write_bytes(XOR.encode("utf-16"))
    assert "only the encoding" in run("fmt", "--diff", tmp_path / "m.nn.yaml").stdout


def test_add_takes_the_options_of_a_table(model):
    path = model(XOR)
    assert run("test", path, "--add", model("a;b\n1.234;0\n", "rows.csv"), "--decimal", "comma").exit_code == 0
    assert nnspec.load(path).examples[-1].input == (1234, 0)


def test_a_file_that_cannot_hold_outputs_is_not_told_to_record_them():
    assert "convert" in run("test", MODELS / "puzzle.txt").stdout


def test_a_long_diff_is_a_patch_that_git_can_apply(model, tmp_path, monkeypatch):
    if not shutil.which("git"):
        pytest.skip("needs git")
    canonical = nnspec.dumps(random_network([2, 600, 1]))
    path = model(canonical.replace("threshold: 0.1", "threshold:  0.1").replace("n77\n", "n77\n\n\n").rstrip())
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "apply", "-p0"], input=run("fmt", "--diff", path.name).stdout.encode(), check=True)
    assert path.read_text() == canonical


def test_an_example_that_just_misses_is_told_a_tolerance_that_works(model):
    text = XOR.replace("output: [1.0]", "output: [0.9996]")
    assert "`tolerance: 1.0e-3`" in run("test", model(text)).stdout
    assert run("test", model(text + "tolerance: 1.0e-3\n")).exit_code == 0
    assert "`tolerance" not in run("test", model(text.replace("0.9996", "0.9"))).stdout


@pytest.mark.parametrize("expected", ["0.009", "3.0e-12"])
def test_no_tolerance_is_advised_that_would_let_a_small_output_be_anything(model, expected):
    text = nnspec.dumps(nnspec.Network([nnspec.Layer([[0.0]], None, "identity")]))
    result = run("test", model(f"{text}examples:\n  - input: [1.0]\n    output: [{expected}]\n"))
    assert (result.exit_code, "`tolerance" in result.stdout) == (1, False)


@pytest.mark.parametrize("options", [[], ["--record"]])
@pytest.mark.parametrize("examples", [XOR[XOR.index("examples:") :], ""], ids=["with examples", "alone"])
@pytest.mark.parametrize(("most", "status"), [(1.0, 0), (0.5, 1)])
def test_properties_are_proven_too(model, options, examples, most, status):
    claim = f"properties:\n  - name: small\n    within: {{y1: [0.0, {most}]}}\n"
    result = run("test", model(XOR[: XOR.index("examples:")] + examples + claim), *options)
    assert (result.exit_code, "'small' is false" in result.stdout) == (status, bool(status))
