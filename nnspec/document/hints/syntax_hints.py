"""The typing mistakes that make a YAML or JSON parser give up, each with the edit that would undo it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from nnspec.codes import Code
from nnspec.diagnostics import Fault, count, quote
from nnspec.document.parse.parser import Unreadable
from nnspec.document.parse.positions import line_around
from nnspec.document.parse.tree import Placed, Span

_ODD_INDENT = re.compile(r"^[ -]*[\t\xa0][ \t\xa0]*", re.MULTILINE)
_ENTRY = re.compile(r"( *)- .*(?:\n\1 .*)*")
_NEXT_KEY = re.compile(r"\n *(?:- |[a-z_]+:)")
_OPEN_ROW = re.compile(r'(\[)\s*+[-.0-9][-+.0-9eE,\s)]*+(?=\}|"\w+":)')
_KEY_AT_END = re.compile(r'(?<!\S)"?\w+"?\Z')
_LOOSE = ("a key needs a colon and a space before its value", "write `key: value`")
_COMMENTS = "start one with # in YAML; JSON has none"
# A pattern for a line, what should stand in place of its group, the message and the help. They are compiled on
# first use, so that loading a valid file does not pay for them.
_IN_A_LINE = (
    (r'[ -]*"?\w+"?:(\xa0[\xa0 ]*)', " ", "a no-break space follows this colon", "type a plain space in its place"),
    (r" *(-)(?=[a-z_]+:|\{)", "- ", "a list's dash needs a space after it", "write '- '"),
    (r"[ -]*[a-z_]+(:(?=\S)|: :| *[=;] *| +(?=[-0-9\[]|\w+$))", ": ", *_LOOSE),
    (r' *"\w+"(: :| *[=;] *| +(?=[-0-9\["{]))', ": ", *_LOOSE),
    (r"""[ -]*(?:"?\w+"?: )?(')[\w.]+\"""", '"', "this text opens with ' and closes with \"", "use one of the two"),
    (r"(```.*)", "", "this is a Markdown fence", "remove the line"),
    (r"([-+])(?=  +[-a-z])", "", "this looks like the mark of a diff", "remove it"),
    (r"(?:[^#\n]*? )?(/\*(?:[^/]*\*/)?)", "", "/* does not start a comment", _COMMENTS),
    (r"[ -]*[a-z_]+() *$", ":", "this key has no colon", "add one"),
    (r"(?:[^#\n]*[ ,\]])?(//)", " #", "// does not start a comment", _COMMENTS),
    (r"[^#\n]*[:,\[] *(- )(?=[.0-9])", "-", "a minus sign stands apart from its number", "remove the space"),
    (r"[ -]*\w+: ([^\"'\[{\n].*:(?: .*)?)$", "text", "a colon in unquoted text starts a mapping", "quote the text"),
    (r"[^#\n]*[{,] *\w+(:)[\[{]", ": ", "a colon needs a space after it", "write `key: value`"),
    (r"[^#\n]*\w: (>=? *[-.0-9]+)", "[null, null]", "a comparison is not YAML", "write [low, null] for low or more"),
    (r"[ -]*\w+: ([@`%].*)", "text", "unquoted text cannot start with this character", "quote the text"),
    (r"[ -]*\w+: ('(?=.*'$).*\w'\w.*)", "text", "an apostrophe ends this text early", "use double quotes"),
    (r'[ -]*"?\w+"?: (\[)\[[^\]\n]*\],?$', "", "this [ is one too many", "remove it"),
    (r'[ -]*"?\w+"?: (\(?)[-.0-9][^\[\n]*\],?$', "[", "this row has no opening [", "add it"),
)


@dataclass(frozen=True)
class Repair:
    """A possible cause of a syntax error, with the edit that would undo it."""

    placed: Placed
    region: Span
    replacement: str | None
    """The text to try in place of the region. It keeps the number of lines."""
    is_guess: bool = False
    """A guess is reported only if its repair works."""

    def applied_to(self, text: str) -> str:
        return f"{text[: self.region[0]]}{self.replacement}{text[self.region[1] :]}"


def propose(
    message: str, advice: str, region: Span, replacement: str | None, at: int | None = None, code: Code = "syntax"
) -> Repair:
    return Repair(Placed(Fault(code, (), message, advice), region if at is None else (at, at + 1)), region, replacement)


def lines_up_to(text: str, offset: int, most: int) -> list[Span]:
    """The line at the offset and those above it, nearest first, without blank lines and comments."""
    lines: list[Span] = []
    for _ in range(most + 50):
        start, end = line_around(text, offset)
        if text[start:end].lstrip()[:1] not in ("", "#"):
            lines.append((start, end))
        if start == 0 or len(lines) == most:
            break
        offset = start - 1
    return lines


def possible_repairs(text: str, stop: Unreadable) -> Iterator[Repair]:
    """What may have stopped the parser, the most evident first."""
    if stop.fault.code == "syntax":
        for cause in (_conflict_marker, _odd_indent, _in_a_line, _open_quote, _open_bracket, _punctuation):
            yield from cause(text, stop)
        for guess in (_wrong_depth, _lost_dash, _lost_key):
            yield from (replace(repair, is_guess=True) for repair in guess(text, stop))
    elif stop.fault.code == "wrong-type":  # A mapping where a key belongs: the mapping before it is still open.
        end = len(text[: stop.offset].rstrip().removesuffix(","))
        yield replace(propose("a } is missing here", "add it", (end, end), "}"), is_guess=True)


def unexplained(text: str, stop: Unreadable) -> Placed:
    fault = stop.fault
    if fault.code == "syntax":
        advice = "check the indentation, commas, quotes and brackets of this line and those above it"
        fault = replace(fault, message=f"this is not valid YAML or JSON: {fault.message}", help=advice)
    elif fault.code == "encoding" and "\0" in text[:2]:
        fault = replace(fault, message="the file looks like UTF-16, but has no BOM", help="save it as UTF-8")
    return Placed(fault, (stop.offset, stop.offset + 1))


def _conflict_marker(text: str, stop: Unreadable) -> Iterator[Repair]:
    start = 0 if text.startswith("<<<<<<<") else text.find("\n<<<<<<<") + 1
    if text.startswith("<<<<<<<", start):
        advice = "keep one side's lines, and remove the markers"
        yield propose("a merge conflict is unresolved", advice, (start, start + 7), None)


def _in_a_line(text: str, stop: Unreadable) -> Iterator[Repair]:
    """Most of these are plain text to YAML, which trips a line later."""
    lines = [*lines_up_to(text, stop.offset, 2), line_around(text, stop.context)]
    if text.startswith(("//", "/*")):  # Above JSON, such a comment trips the parser only at the first key.
        lines.append(line_around(text, 0))
    for start, end in dict.fromkeys(lines):
        for pattern, replacement, message, advice in _IN_A_LINE:
            if match := re.compile(pattern).match(text, start, end):
                yield propose(message, advice, match.span(1), replacement)


def _open_quote(text: str, stop: Unreadable) -> Iterator[Repair]:
    if "escape" in stop.fault.message or "hexdecimal" in stop.fault.message:
        at = text.rfind("\\", 0, stop.offset + 1)
        start, end = line_around(text, at)
        message = "in double quotes, a backslash starts an escape"
        yield propose(
            message, "write \\\\, or in YAML use single quotes", (start, end), text[start:end].replace("\\", "/"), at
        )
    for mark in "\"'":
        # The text runs on to the end of the file, or to the next such mark, which was meant to open another.
        start, end = line_around(text, max(text.rfind(mark, 0, line_around(text, stop.offset)[0]), 0))
        at = stop.context if "end of stream" in stop.fault.message else text.rfind(mark, start, end)
        start, end = line_around(text, max(at, 0))
        if text[at : at + 1] == mark and text[start:at].rstrip()[-1:] in ":,[" and text.count(mark, start, end) % 2:
            end = start + len(text[start:end].rstrip(" ,]}"))
            yield propose("this quotation mark is never closed", f"add the missing {mark}", (end, end), mark, at)


def _open_bracket(text: str, stop: Unreadable) -> Iterator[Repair]:
    if row := _OPEN_ROW.search(text):
        end = row.start() + len(row[0].rstrip(", \n)"))
        yield propose("this [ is never closed", "add the missing ]", (end, end + (text[end] == ")")), "]", row.start())
    for opening, closing in ("[]", "{}"):
        start = text.rfind(opening, 0, stop.context + 1)
        if start < 0 or "#" in text[line_around(text, start)[0] : start] or closing in text[start : stop.offset]:
            continue
        message, advice = f"this {opening} is never closed", f"add the missing {closing}"
        if following := _NEXT_KEY.search(text, start, line_around(text, stop.offset)[1]):
            for first, last in lines_up_to(text, following.start(), 1):
                end = first + len(text[first:last].partition(" #")[0])
                yield propose(message, advice, (end, end), closing, start)
        elif not text[stop.offset :].strip():
            is_whole = text.endswith("\n") and text[-2].isdigit()  # Else all that is lost would be reported too.
            end = len(text) - 1
            yield propose(
                message, f"{advice}; is the file cut short?", (end, end), closing if is_whole else None, start
            )


def _punctuation(text: str, stop: Unreadable) -> Iterator[Repair]:
    at, found = stop.offset, text[stop.offset : stop.offset + 1]
    before = text[:at].rstrip()
    wanted = stop.fault.message[-2:-1] if "expected ','" in stop.fault.message else ""
    if found == "," and before.endswith((",", "[", "{")):
        yield propose("this comma has no value before it", "remove it, or restore the lost value", (at, at + 1), "")
    elif before.endswith(("]", "}")) and "\n" not in text[len(before) : at] and found.strip() and not wanted:
        rest = (at, line_around(text, at)[1])
        yield propose(f"{quote(text[slice(*rest)])} follows the closing {before[-1]}", "remove it", rest, "")
    elif wanted and found in ("]", "}"):
        message = f"this {found} stands where a {wanted} belongs"
        yield propose(message, f"write {wanted}", (at, at + 1), wanted)
        yield propose(f"this {found} closes nothing", "remove it", (at, at + 1), "")
        yield propose(f"a {wanted} is missing here", "add it", (len(before), len(before)), wanted)
    elif wanted:
        if found == ":" and (key := _KEY_AT_END.search(before, max(at - 100, 0))):
            before = before[: key.start()].rstrip()
        yield replace(propose("a comma is missing here", "add it", (len(before), len(before)), ","), is_guess=True)


def _odd_indent(text: str, stop: Unreadable) -> Iterator[Repair]:
    """An editor's setting or a paste is one mistake, however many lines it has indented."""
    lines = lines_up_to(text, stop.offset, 2)
    starts = sorted({line_around(text, stop.offset)[0], *(start for start, _ in lines)})
    first = next((match for start in starts if (match := _ODD_INDENT.match(text, start))), None)
    if first is None:
        return
    is_tab, rest = "\t" in first[0], text[first.start() :]
    at = text.index("\t" if is_tab else "\xa0", first.start())
    message = f"YAML does not allow {'tabs' if is_tab else 'no-break spaces'} in indentation"
    others = sum(1 for _ in _ODD_INDENT.finditer(rest)) - 1
    advice = f"indent with spaces, here and on {count(others, 'more line')}" if others else "indent with spaces"
    repair = propose(message, advice, first.span(), None, at, "tab" if is_tab else "syntax")
    for width in (4, 2, 8, 1):
        yield replace(repair, region=(first.start(), len(text)), replacement=_spaced(rest, width))
    for indent in range(0, 14, 2):
        yield replace(repair, replacement=" " * indent)


def _wrong_depth(text: str, stop: Unreadable) -> Iterator[Repair]:
    """A line, or a whole entry of a list, is out of line."""
    lines = lines_up_to(text, stop.offset, 6)
    nearby = {0, *(max(_depth(text, line) + step, 0) for line in lines for step in (-2, -1, 0, 1, 2))}
    for start, end in lines[:2]:
        depth, entry = _depth(text, (start, end)), _ENTRY.match(text, start, start + 2**20)
        message = f"this line is indented by {count(depth, 'space')}, which does not fit its neighbours"
        for _, indent in sorted((abs(other - depth), other) for other in nearby - {depth})[:8]:
            repair = propose(message, f"indent it by {indent}", (start, start + depth), " " * indent, start + depth)
            yield repair
            if entry and entry.end() > end:
                moved = "\n".join(" " * indent + line[depth:] for line in entry[0].split("\n"))
                yield replace(repair, region=entry.span(), replacement=moved)


def _lost_dash(text: str, stop: Unreadable) -> Iterator[Repair]:
    """If the first entry has lost its dash, the parser stops only at the second."""
    for number, (line, above) in enumerate(pairwise(lines_up_to(text, stop.offset, 200))):
        start, depth = line[0], _depth(text, line)
        if text[start + depth].isalpha() and (number < 2 or text.endswith(":", *above)):
            for indent in (depth, depth - 2) if depth else ():
                replacement = " " * indent + "- "
                yield propose(
                    "this entry has no dash", "put '- ' before it", (start, start + depth), replacement, start + depth
                )


def _lost_key(text: str, stop: Unreadable) -> Iterator[Repair]:
    """The repair cannot add a line, so it writes over the one above."""
    lines = lines_up_to(text, stop.offset, 2)
    if len(lines) == 2 and text.startswith("- ", at := lines[0][0] + _depth(text, lines[0])):
        start, end = lines[1]
        for key, column in (("neurons:", end - len(text[start:end].lstrip(" -"))), ("layers:", start)):
            yield propose("this list has no key", f"add a line `{key}` above it", (column, end), key, at)


def _spaced(text: str, tab_width: int) -> str:
    return _ODD_INDENT.sub(lambda match: match[0].replace("\xa0", " ").expandtabs(tab_width), text)


def _depth(text: str, line: Span) -> int:
    return line[1] - line[0] - len(text[slice(*line)].lstrip(" "))
