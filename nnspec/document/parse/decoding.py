"""From a model file's bytes to the text that the parser reads."""

from __future__ import annotations

import codecs
import re

import orjson

from nnspec.diagnostics import error
from nnspec.files import unix_lines

# JSON allows these in a string, but libyaml does not: a surrogate pair, and characters that it takes for controls.
_JSON_ONLY = re.compile(
    r"\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|[\x7f-\x9f\u2028\u2029\ufffe\uffff]", flags=re.ASCII
)
_ROW = re.compile(r'"weights": ?\[[^\]]*+\]?')
_JSON_START = re.compile(r'\s*\{\s*"')


def decode(data: bytes) -> str:
    """UTF-8, or UTF-16 with a byte order mark. A model's encoding is never guessed."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as problem:
        lines = unix_lines(data[: problem.start].decode(encoding, "replace")).split("\n")
        message = f"the file is not valid {encoding.upper()}: it has the byte 0x{data[problem.start]:02x} here"
        raise error("encoding", message, "save it as UTF-8", line=len(lines), column=len(lines[-1]) + 1) from None


def prepare(text: str) -> tuple[str, bool]:
    """The text with plain line ends and no byte order mark, and whether it is JSON."""
    text = unix_lines(text.removeprefix("\ufeff"))
    if not _JSON_START.match(text):
        return text, False
    # The rows are most of the text, and do not decide the matter unless they may hold a comment.
    if not ("#" not in text and _is_json(_ROW.sub('"weights": []', text))) and not _is_json(text):
        return text, False
    if not text.isascii() or "\\" in text or "\x7f" in text:
        text = _JSON_ONLY.sub(_yaml_escape, text)
    return text.replace("\t", " "), True


def _is_json(text: str) -> bool:
    try:
        orjson.loads(text)
    except orjson.JSONDecodeError:
        return False
    return True


def _yaml_escape(match: re.Match[str]) -> str:
    character = orjson.loads(f'"{match[0]}"')
    return match[0] if character == "\\" else f"\\U{ord(character):08X}"
