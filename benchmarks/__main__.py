from __future__ import annotations

import compileall
import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

import click

import nnspec
from benchmarks import commands, evaluation, firmware, loading, operations

GROUPS = {
    "load": loading.run,
    "batch": evaluation.run_batches,
    "row": evaluation.run_rows,
    "commands": commands.run,
    "firmware": firmware.run,
    "operations": operations.run,
}
PACKAGES = ("numpy", "llvmlite", "polars", "pandas", "onnxruntime", "pyyaml", "jsonschema", "yaml-rs", "jsonschema-rs")


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
def main(groups: tuple[str, ...]) -> None:
    """Time nnspec and its peers in one run, check that their answers agree, and print ratios and peak memory."""
    compileall.compile_dir(Path(nnspec.__file__).parent, quiet=1)  # As pip does for the peers.
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in PACKAGES))
    with tempfile.TemporaryDirectory() as folder:
        for group in groups or GROUPS:
            GROUPS[group](Path(folder))


if __name__ == "__main__":
    main()
