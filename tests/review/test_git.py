"""The drivers and the pre-commit hooks, in real repositories."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from review.merging import edited, hunks
from support import MODELS, ROOT, run

IRIS = (MODELS / "iris.nn.yaml").read_text()
BARE = IRIS[: IRIS.index("examples:")]
MODEL = Path("-my 100% model.nn.yaml")


def git(*arguments, succeeds=True):
    result = subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", check=False)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout + result.stderr


def commit(text):
    MODEL.write_text(text)
    git("add", "--all")
    git("commit", "--message", "Change the model")


def diverge(base, ours, theirs):
    """Leave `main` checked out, beside a branch `theirs`."""
    git("add", "--all")
    git("commit", "--message", "Start") if base is None else commit(base)
    git("switch", "--create", "theirs")
    commit(theirs)
    git("switch", "main")
    commit(ours)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    for key in [key for key in os.environ if key.startswith("GIT_")]:
        monkeypatch.delenv(key)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.chdir(tmp_path)
    git("init", "--initial-branch", "main")
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.com")
    assert run("git-setup").exit_code == 0


def test_setup_keeps_other_lines_and_is_idempotent(tmp_path, monkeypatch):
    attributes, config = tmp_path / ".gitattributes", tmp_path / ".git" / "config"
    attributes.write_bytes(b"*.png binary\r\n# caf\xe9")
    before = config.read_bytes()
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    run("git-setup")
    assert "already" in run("git-setup").stderr
    assert attributes.read_bytes() == b"*.png binary\r\n# caf\xe9\r\n*.nn.yaml diff=nnspec merge=nnspec\r\n"
    assert config.read_bytes() == before


def test_setup_says_when_it_is_overridden_or_outside_a_repository(monkeypatch):
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/attributes").write_text("*.yaml merge=union\n")
    assert "overrides" in run("git-setup").stderr
    monkeypatch.chdir(".git")
    assert run("git-setup").exit_code == 2


def test_diff_of_edited_added_deleted_and_renamed_files():
    Path("click.py").write_text("raise SystemExit('the driver imported a file of the repository')")
    commit(IRIS)
    MODEL.write_text(edited(IRIS, "-2.5686]", "-2.5]  # by hand"))
    shown = git("diff")
    assert "hidden1.n2 weight from petal_width: -2.5686 -> -2.5" in shown
    assert "labels flipped" in shown
    assert "+ # by hand" in shown
    git("mv", "--", MODEL, "new.nn.yaml")
    git("add", "--all")
    shown = git("diff", "--cached", "--find-renames")
    assert "rename to new.nn.yaml" in shown
    assert "-2.5686 -> -2.5" in shown
    shown = git("diff", "--cached", "--no-renames")
    assert "Deleted model: 4-5-3, 43 parameters" in shown
    assert "New model: 4-5-3, 43 parameters" in shown


@pytest.mark.parametrize(("line", "reason"), [("# a note", "Only comments"), ("colour: \x1b[31m", "not a valid model")])
def test_diff_falls_back_on_lines(line, reason):
    commit(IRIS)
    MODEL.write_text(f"{IRIS}{line}\n")
    shown = git("diff")
    assert reason in shown
    assert f"\n+{line[:8]}" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("command", [("merge", "--no-edit"), ("rebase",), ("cherry-pick",)])
def test_edits_to_one_row_merge(command):
    diverge(BARE, edited(BARE, "0.3505", "0.35"), edited(BARE, "0.7584", "0.75"))
    git(*command, "theirs")
    assert MODEL.read_text() == edited(BARE, "0.3505, 0.7584", "0.35, 0.75")


def test_an_edit_that_plain_git_would_give_to_the_wrong_neuron():
    def version(thresholds, weights):
        rows = "".join(
            f"      - name: n{n}\n        weights: [1.0]\n        threshold: {t}\n" for n, t in enumerate(thresholds, 1)
        )
        last = f"  - name: output\n    activation: tanh\n    neurons:\n      - name: y1\n        weights: {weights}\n"
        first = f"  - name: hidden1\n    activation: tanh\n    neurons:\n{rows}"
        return f"nnspec: 1\ntopology: [1, 2, 1]\nlayers:\n{first}{last}        threshold: 0.0\n"

    # Both outgoing weights are equal, so that the reordering leaves their line alone.
    diverge(version([0.1, 0.2], [1.0, 1.0]), version([0.2, 0.1], [1.0, 1.0]), version([0.1, 0.2], [5.0, 1.0]))
    git("merge", "--no-edit", "theirs")
    assert MODEL.read_text() == version([0.2, 0.1], [1.0, 5.0])


@pytest.mark.parametrize("base", [BARE, None], ids=["edited on both sides", "added on both sides"])
def test_a_conflict_keeps_both_values(base):
    diverge(base, edited(BARE, "3.4945", "3.0"), edited(BARE, "3.4945", "4.0"))
    assert f"{MODEL}: error[merge-conflict]" in git("merge", "theirs", succeeds=False)
    assert hunks(MODEL.read_text()) == [("        threshold: 3.0\n", "        threshold: 4.0\n")]
    assert "Unmerged path" in git("diff", "--cached")
    assert "<<<<<<<" in git("diff")


@pytest.mark.parametrize("theirs", ["4.0", "oops"], ids=["by neuron", "by line"])
def test_markers_have_the_size_that_git_asks_for(theirs):
    Path(".git/info/attributes").write_text("* conflict-marker-size=12\n")
    diverge(BARE, edited(BARE, "3.4945", "3.0"), edited(BARE, "3.4945", theirs))
    git("merge", "theirs", succeeds=False)
    markers = [line for line in MODEL.read_text().splitlines() if line[:1] in ("<", "=", ">")]
    assert markers == ["<<<<<<<<<<<< ours", "============", ">>>>>>>>>>>> theirs"]


def test_diff_reads_a_revision_as_git_spells_it():
    commit(IRIS)
    git("tag", "v1")
    commit(edited(IRIS, "3.4945", "3.0"))
    assert "3.4945 -> 3.0" in run("diff", "--timeout=0.01", "--", f"v1:{MODEL}", MODEL).stdout
    assert "3.0 -> 3.4945" in run("diff", "--timeout=0.01", f"HEAD:./{MODEL}", f"HEAD~:{MODEL}").stdout
    absent = run("diff", "--", f"v2:{MODEL}", MODEL)
    assert (absent.exit_code, "no such file, and git says" in absent.stderr) == (2, True)
    Path(f"v1:{MODEL}").write_text(MODEL.read_text())
    assert run("diff", "--", f"v1:{MODEL}", MODEL).stdout == "No differences.\n"


def test_difftool_opens_the_users_tool():
    commit(IRIS)
    MODEL.write_text(edited(IRIS, "3.4945", "3.0"))
    git("config", "difftool.lines.cmd", 'diff -- "$LOCAL" "$REMOTE"')
    assert ">         threshold: 3.0\n" in git("difftool", "--no-prompt", "--tool=lines")


def test_no_side_is_lost_when_the_drivers_environment_is_gone(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(Path("gone/python").absolute()))
        run("git-setup")
    diverge(BARE, edited(BARE, "3.4945", "3.0"), edited(BARE, "0.9054", "0.9"))
    git("merge", "theirs", succeeds=False)
    assert MODEL.read_text() == edited(BARE, "3.4945", "3.0", "0.9054", "0.9")


def test_diff_says_what_a_comment_is_about_and_sees_it_move():
    commit(edited(BARE, "name: n1", "name: n1  # dead", "name: n2", "name: n2  # stays"))
    MODEL.write_text(edited(BARE, "name: n3", "name: n3  # dead", "name: n2", "name: edge  # stays"))
    assert git("diff").endswith("Comments\n  - # dead  (hidden1.n1)\n  + # dead  (hidden1.n3)\n")


def test_outputs_recorded_on_both_sides_are_recorded_again():
    def recorded(*change):
        MODEL.write_text(edited(IRIS, *change))
        run("test", "--record", "--", MODEL)
        return MODEL.read_text()

    diverge(IRIS, recorded("0.3505", "0.35"), recorded("0.7584", "0.75"))
    assert "nnspec test --record" in git("merge", "theirs", succeeds=False)
    assert run("test", "--record", "--", MODEL).exit_code == 0
    assert MODEL.read_text().count("0.35, 0.75") == 1


def test_the_guides_ci_job_reports_and_judges():
    workflow = yaml.safe_load((ROOT / "docs/git.md").read_text().rpartition("```yaml\n")[2].removesuffix("```\n"))
    (script,) = (step["run"] for step in workflow["jobs"]["models"]["steps"] if "nnspec diff" in step.get("run", ""))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    shutil.copytree(MODELS, "models")
    commit(IRIS)
    for threshold, code in (("3.49", 0), ("-30.0", 1)):
        Path("models/iris.nn.yaml").write_text(edited(IRIS, "3.4945", threshold))
        commit(IRIS)
        assert (
            subprocess.run(
                ["bash", "-e", "-c", script.replace("--format", "--timeout 0.2 --format")], env=environment, check=False
            ).returncode
            == code
        )
    assert all(word in Path("summary.md").read_text() for word in ("| accuracy |", "Proven bound", "Passes", "Fails"))


def test_the_hooks_run_under_pre_commit(tmp_path_factory):
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    # `system` takes nnspec from this environment, where `python` would install it from the network.
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"} for hook in hooks]}]}
    Path(".pre-commit-config.yaml").write_text(yaml.dump(config))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PRE_COMMIT_HOME": str(tmp_path_factory.mktemp("pre-commit"))}

    def verdicts(text):
        Path("iris.nn.yaml").write_text(text)
        git("add", "--all")
        command = [sys.executable, "-m", "pre_commit", "run"]
        output = subprocess.run(command, env=environment, capture_output=True, text=True, check=False).stdout
        return [line.rpartition(".")[2] for line in output.splitlines() if line.startswith("nnspec ") and "..." in line]

    assert verdicts(IRIS) == ["Passed"] * 3
    assert verdicts(edited(IRIS, "3.4945", "1.50")) == ["Passed", "Failed", "Failed"]
    assert verdicts(edited(IRIS, "3.4945", "oops")) == ["Failed"] * 3
