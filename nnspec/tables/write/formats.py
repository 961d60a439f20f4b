"""The formats of results, and which one a file's name asks for. `--help` reads this, so it stays light."""

from __future__ import annotations

from pathlib import Path

from nnspec.diagnostics import error

SUFFIXES = {"csv": ".csv", "tsv": ".tsv", "jsonl": ".jsonl", "parquet": ".parquet", "npy": ".npy", "puzzle": ".txt"}
BINARY = ("parquet", "npy")
_BY_SUFFIX = {suffix: name for name, suffix in SUFFIXES.items()} | {".ndjson": "jsonl", ".pq": "parquet"}
_MISLEADING = (".xlsx", ".xls", ".ods", ".json", ".npz", ".zip", ".bz2", ".xz", ".zst", ".feather", ".arrow", ".yaml")


def is_gzip(path: str) -> bool:
    return path.lower().endswith(".gz")


def format_of(path: str) -> str | None:
    suffix = Path(path[:-3] if is_gzip(path) else path).suffix.lower()
    if suffix in _MISLEADING:
        help = f"end the name in {', '.join(SUFFIXES.values())}, or add --format"
        raise error("usage", f"nnspec does not write results as {suffix}", help, file=path)
    return _BY_SUFFIX.get(suffix)
