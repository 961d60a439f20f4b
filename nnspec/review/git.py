"""Everything that runs git: its line merge, reading a revision, and registering the drivers."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nnspec import limits
from nnspec.diagnostics import NnspecError, error
from nnspec.files import Source, access, read_source, write_atomically

ATTRIBUTES = "*.nn.yaml diff=nnspec merge=nnspec"
_MOST_CONFLICTS = 127
"""`git merge-file` exits with the number of conflicts up to this, and with more on an error."""


def merge_lines(base: bytes, ours: bytes, theirs: bytes, marker_size: int = 7) -> tuple[bytes, bool]:
    """Git's own merge, and whether it was free of conflicts."""
    files = {"ours": ours, "base": base, "theirs": theirs}  # Git takes the names as labels.
    with access(tempfile.gettempdir(), "write"), tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        # Inside a driver, git's variables may hold paths that are relative to the repository.
        environment = {key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_WORK_TREE")}
        result = _run(["merge-file", "--stdout", f"--marker-size={marker_size}", *files], Path(folder), environment)
    if not 0 <= result.returncode <= _MOST_CONFLICTS:
        message = f"a version cannot be read, and git cannot merge by line either: {_complaint(result)}"
        raise error("merge-conflict", message, "nothing was written; repair that version, or take one side whole")
    return result.stdout, not result.returncode


def read_revision(name: str) -> Source:
    """The content of `REVISION:PATH`, as git would check it out."""
    if (result := _run(["cat-file", "-s", "--", name])).returncode == 0:
        limits.check_bytes(int(result.stdout))
        result = _run(["cat-file", "--filters", "--", name])
    if result.returncode:
        raise error("file-access", f"there is no such file, and git says: {_complaint(result)}", file=name)
    return Source(result.stdout, name)


def hand_to_difftool(arguments: Sequence[str]) -> int | None:
    """Git calls a diff driver even under `git difftool`. Then open the user's tool, and return its exit code."""
    if os.environ.get("GIT_EXTERNAL_DIFF") != "git-difftool--helper":
        return None
    return subprocess.call(["git", "difftool--helper", *arguments])


def set_up() -> list[str]:
    """Register the drivers in the repository around the current folder, and say what that took."""
    found = _run(["rev-parse", "--show-toplevel"])
    if found.returncode:
        raise _failure(found, "run this inside a git repository's working tree")
    root = Path(os.fsdecode(found.stdout.removesuffix(b"\n")))
    # This interpreter, so that git needs no activated environment. -P stops imports from the repository's files.
    program = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m nnspec"
    # Should that environment be gone, git would leave ours alone in the file, looking like a merge without markers.
    by_line = "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B"
    merger = program.replace("%", "%%")
    guard = f"{merger} --version >/dev/null || {{ {by_line}; exit 1; }}"
    settings = {
        "diff.nnspec.command": f"{program} git-diff --",
        "merge.nnspec.name": "nnspec's merge by neuron",
        "merge.nnspec.driver": f"{guard}; {merger} merge --name=%P --marker-size=%L -- %O %A %B",
    }
    notes = [f"set {key} in this repository's git config" for key, value in settings.items() if _set(key, value)]
    if _add_attributes(root / ".gitattributes"):
        notes.append(f"added '{ATTRIBUTES}' to .gitattributes; commit that file")
    in_force = _run(["check-attr", "diff", "merge", "--", "model.nn.yaml"], root).stdout
    if in_force.count(b": nnspec") != 2:
        advice = f"in .gitattributes, put '{ATTRIBUTES}' last; .git/info/attributes overrides even that"
        raise error("conflicting-keys", "another attribute line overrides nnspec's drivers for *.nn.yaml", advice)
    return notes


def _set(key: str, value: str) -> bool:
    if os.fsdecode(_run(["config", "--local", "--get", key]).stdout).removesuffix("\n") == value:
        return False
    if (result := _run(["config", "--local", "--replace-all", key, value])).returncode:
        raise _failure(result)
    return True


def _add_attributes(path: Path) -> bool:
    if path.is_symlink():  # Git ignores it, and it may lead out of the repository.
        raise error("file-access", "git does not read attributes through a symbolic link", file=str(path))
    content = read_source(path).data if path.exists() else b""
    pattern, *wanted = ATTRIBUTES.encode().split()
    lines = map(bytes.split, content.removeprefix(b"\xef\xbb\xbf").splitlines())
    if any(words[:1] == [pattern] and set(wanted) <= set(words) for words in lines):
        return False
    end = b"\r\n" if b"\r\n" in content else b"\n"
    unfinished = bool(content) and not content.endswith(b"\n")
    write_atomically(path, content + (end if unfinished else b"") + ATTRIBUTES.encode() + end, content or None)
    return True


def _run(
    arguments: Sequence[str], folder: Path | None = None, environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, check=False)
    except OSError as refusal:
        raise error("usage", f"cannot run git: {refusal.strerror}", "install git, and put it on the PATH") from None


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    return result.stderr.decode(errors="replace").strip().partition("\n")[0]


def _failure(result: subprocess.CompletedProcess[bytes], help: str | None = None) -> NnspecError:
    return error("usage", f"git says: {_complaint(result)}", help)
