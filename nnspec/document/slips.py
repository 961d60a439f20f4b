"""The slips of the hand that make a YAML or JSON parser give up, each with the edit that would undo it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from nnspec.diagnostics import quote
from nnspec.document.indentation import lost_dash, lost_key, odd_indent, wrong_depth
from nnspec.document.parser import Unreadable
from nnspec.document.positions import line_around
from nnspec.document.repair import Slip, lines_up_to, suspect
from nnspec.document.tree import Placed

_NEXT_KEY = re.compile(r"\n *(?:- |[a-z_]+:)")
_OPEN_ROW = re.compile(r'(\[)\s*+[-.0-9][-+.0-9eE,\s)]*+(?=\}|"\w+":)')
_KEY_AT_END = re.compile(r'(?<!\S)"?\w+"?\Z')
_LOOSE = ("a key needs a colon and a space before its value", "write `key: value`")
_COMMENTS = "start one with # in YAML; JSON has none"
# A pattern for a line, what should stand in place of its group, the message and the help. They are compiled on
# first use, so that loading a valid file does not pay for them.
_IN_A_LINE = (
    (r" *(-)(?=[a-z_]+:|\{)", "- ", "a list's dash needs a space after it", "write '- '"),
    (r"[ -]*[a-z_]+(:(?=\S)|: :| *[=;] *| +(?=[-0-9\[]|\w+$))", ": ", *_LOOSE),
    (r' *"\w+"(: :| *[=;] *| +(?=[-0-9\["{]))', ": ", *_LOOSE),
    (r"""[ -]*(?:"?\w+"?: )?(')[\w.]+\"""", '"', "this text opens with ' and closes with \"", "use one of the two"),
    (r"(```.*)", "", "this is a Markdown fence", "remove the line"),
    (r"([-+])(?=  +[-a-z])", "", "this looks like the mark of a diff", "remove it"),
    (r"[^#\n]*? (/\*(?:[^/]*\*/)?)", "", "/* does not start a comment", _COMMENTS),
    (r"[ -]*[a-z_]+() *$", ":", "this key has no colon", "add one"),
    (r"(?:[^#\n]*[ ,\]])?(//)", " #", "// does not start a comment", _COMMENTS),
    (r"[^#\n]*[:,\[] *(- )(?=[.0-9])", "-", "a minus sign stands apart from its number", "remove the space"),
    (r"[ -]*\w+: ([^\"'\[{\n].*:(?: .*)?)$", "text", "a colon in unquoted text starts a mapping", "quote the text"),
    (r"[ -]*\w+: ([@`%].*)", "text", "unquoted text cannot start with this character", "quote the text"),
    (r"[ -]*\w+: ('(?=.*'$).*\w'\w.*)", "text", "an apostrophe ends this text early", "use double quotes"),
    (r'[ -]*"?\w+"?: (\[)\[[^\]\n]*\],?$', "", "this [ is one too many", "remove it"),
    (r'[ -]*"?\w+"?: (\(?)[-.0-9][^\[\n]*\],?$', "[", "this row has no opening [", "add it"),
)


def slips(text: str, stop: Unreadable) -> Iterator[Slip]:
    """What may have stopped the parser, the most evident first."""
    if stop.fault.code == "syntax":
        for cause in (_conflict_marker, odd_indent, _in_a_line, _open_quote, _open_bracket, _punctuation):
            yield from cause(text, stop)
        for guess in (wrong_depth, lost_dash, lost_key):
            yield from (replace(slip, is_guess=True) for slip in guess(text, stop))
    elif stop.fault.code == "wrong-type":  # A mapping where a key belongs: the mapping before it is still open.
        end = len(text[: stop.offset].rstrip().removesuffix(","))
        yield replace(suspect("a } is missing here", "add it", (end, end), "}"), is_guess=True)


def unexplained(text: str, stop: Unreadable) -> Placed:
    fault = stop.fault
    if fault.code == "syntax":
        advice = "check the indentation, commas, quotes and brackets of this line and those above it"
        fault = replace(fault, message=f"this is not valid YAML or JSON: {fault.message}", help=advice)
    elif fault.code == "encoding" and "\0" in text[:2]:
        fault = replace(fault, message="the file looks like UTF-16, but has no BOM", help="save it as UTF-8")
    return Placed(fault, (stop.offset, stop.offset + 1))


def _conflict_marker(text: str, stop: Unreadable) -> Iterator[Slip]:
    start = 0 if text.startswith("<<<<<<<") else text.find("\n<<<<<<<") + 1
    if text.startswith("<<<<<<<", start):
        advice = "keep one side's lines, and remove the markers"
        yield suspect("a merge conflict is unresolved", advice, (start, start + 7), None)


def _in_a_line(text: str, stop: Unreadable) -> Iterator[Slip]:
    """Most of these are plain text to YAML, which trips a line later."""
    for start, end in dict.fromkeys([*lines_up_to(text, stop.offset, 2), line_around(text, stop.context)]):
        for pattern, repair, message, advice in _IN_A_LINE:
            if match := re.compile(pattern).match(text, start, end):
                yield suspect(message, advice, match.span(1), repair)


def _open_quote(text: str, stop: Unreadable) -> Iterator[Slip]:
    if "escape" in stop.fault.message or "hexdecimal" in stop.fault.message:
        at = text.rfind("\\", 0, stop.offset + 1)
        start, end = line_around(text, at)
        message = "in double quotes, a backslash starts an escape"
        yield suspect(
            message, "write \\\\, or in YAML use single quotes", (start, end), text[start:end].replace("\\", "/"), at
        )
    for mark in "\"'":
        # The text runs on to the end of the file, or to the next such mark, which was meant to open another.
        start, end = line_around(text, max(text.rfind(mark, 0, line_around(text, stop.offset)[0]), 0))
        at = stop.context if "end of stream" in stop.fault.message else text.rfind(mark, start, end)
        start, end = line_around(text, max(at, 0))
        if text[at : at + 1] == mark and text[start:at].rstrip()[-1:] in ":,[" and text.count(mark, start, end) % 2:
            end = start + len(text[start:end].rstrip(" ,]}"))
            yield suspect("this quotation mark is never closed", f"add the missing {mark}", (end, end), mark, at)


def _open_bracket(text: str, stop: Unreadable) -> Iterator[Slip]:
    if row := _OPEN_ROW.search(text):
        end = row.start() + len(row[0].rstrip(", \n)"))
        yield suspect("this [ is never closed", "add the missing ]", (end, end + (text[end] == ")")), "]", row.start())
    for opening, closing in ("[]", "{}"):
        start = text.rfind(opening, 0, stop.context + 1)
        if start < 0 or "#" in text[line_around(text, start)[0] : start] or closing in text[start : stop.offset]:
            continue
        message, advice = f"this {opening} is never closed", f"add the missing {closing}"
        if following := _NEXT_KEY.search(text, start, line_around(text, stop.offset)[1]):
            for first, last in lines_up_to(text, following.start(), 1):
                end = first + len(text[first:last].partition(" #")[0])
                yield suspect(message, advice, (end, end), closing, start)
        elif not text[stop.offset :].strip():
            is_whole = text.endswith("\n") and text[-2].isdigit()  # Else all that is lost would be reported too.
            end = len(text) - 1
            yield suspect(
                message, f"{advice}; is the file cut short?", (end, end), closing if is_whole else None, start
            )


def _punctuation(text: str, stop: Unreadable) -> Iterator[Slip]:
    at, found = stop.offset, text[stop.offset : stop.offset + 1]
    before = text[:at].rstrip()
    wanted = stop.fault.message[-2:-1] if "expected ','" in stop.fault.message else ""
    if found == "," and before.endswith((",", "[", "{")):
        yield suspect("this comma has no value before it", "remove it, or restore the lost value", (at, at + 1), "")
    elif before.endswith(("]", "}")) and "\n" not in text[len(before) : at] and found.strip() and not wanted:
        rest = (at, line_around(text, at)[1])
        yield suspect(f"{quote(text[slice(*rest)])} follows the closing {before[-1]}", "remove it", rest, "")
    elif wanted and found in ("]", "}"):
        message = f"this {found} stands where a {wanted} belongs"
        yield suspect(message, f"write {wanted}", (at, at + 1), wanted)
        yield suspect(f"this {found} closes nothing", "remove it", (at, at + 1), "")
        yield suspect(f"a {wanted} is missing here", "add it", (len(before), len(before)), wanted)
    elif wanted:
        if found == ":" and (key := _KEY_AT_END.search(before, max(at - 100, 0))):
            before = before[: key.start()].rstrip()
        yield replace(suspect("a comma is missing here", "add it", (len(before), len(before)), ","), is_guess=True)
