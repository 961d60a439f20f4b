"""The README and the docs show what really happens."""

import doctest
import os
import re
import shutil
import subprocess
import sysconfig

import pytest
from support import MODELS, ROOT

import nnspec

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_console(block):
    for command, want in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
        done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        got = done.stdout.decode()
        pattern = re.escape(want).replace(re.escape("...\n"), ".*").replace(re.escape("..."), ".*")
        assert re.fullmatch(pattern, got, re.DOTALL), f"$ {command}\n{got}"


def run_python(block, namespace):
    if not block.startswith(">>>"):
        exec(block, namespace)
        return
    test = doctest.DocTestParser().get_doctest(block, namespace, "example", None, 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, clear_globs=False).failed
    namespace.update(test.globs)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    if "torch" in page.name:
        pytest.importorskip("torch")
    shutil.copytree(MODELS, tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    namespace = {}
    for marker, language, block in BLOCK.findall(page.read_text("utf-8")):
        if marker == "not run":
            continue
        if marker.startswith("file: "):
            with (tmp_path / marker.removeprefix("file: ")).open("a", encoding="utf-8") as file:
                file.write(block)
        if language == "console":
            run_console(block)
        elif language == "python":
            run_python(block, namespace)
        elif language == "yaml" and block.startswith("nnspec: 1\n"):
            assert nnspec.dumps(nnspec.loads(block)) == re.sub(r"^ *#.*\n|  #.*", "", block, flags=re.MULTILINE)


@each_page
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
