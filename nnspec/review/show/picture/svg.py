"""The few SVG elements that the picture is made of, and its colours. All text goes through `escaped`."""

from __future__ import annotations

from html import escape

from nnspec.diagnostics import printable, shorten
from nnspec.review.show.words import cells_wide

# Blue and orange stay apart under every common colour blindness, and stand out on both backgrounds.
POSITIVE, NEGATIVE = "#2b82dc", "#dd7500"
NAME, SMALL, TITLE = 12, 10, 16
"""Font sizes."""

_MOST_CHARACTERS = 150
_LIGHT = {"page": "#ffffff", "panel": "#f1f3f6", "rule": "#aab2bd", "ink": "#1c2128", "muted": "#57606a"}
_DARK = {"page": "#0f141a", "panel": "#222933", "rule": "#586270", "ink": "#e8edf2", "muted": "#a2acb8"}
_RULES = (
    "text{{fill:{ink}}} .ink{{fill:{ink}}} .muted{{fill:{muted}}} .bold{{font-weight:600}} .page{{fill:{page}}}"
    " .box{{fill:{panel};stroke:{rule}}} .tag{{fill:{page};stroke:{rule}}} .ring{{fill:none;stroke:{ink}}}"
    " .sum{{fill:{page};stroke:{ink}}} .blank{{stroke:{panel}}} .gap{{stroke:{page}}} .rule{{stroke:{rule}}}"
)
# A notebook puts the picture into its own page, whose other elements the rules must leave alone.
_STYLE = "".join(f".nnspec {rule}" for rule in _RULES.split())


def document(width: float, height: float, title: str, body: list[str]) -> str:
    """The picture brings its own background, so it stays readable where the viewer's theme is not the page's."""
    size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
    font = f'font-family="Helvetica,Arial,sans-serif" font-size="{NAME}" text-anchor="middle"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="nnspec" {size} role="img" {font}>',
        f"<title>{escaped(title)}</title>",
        f"<style>{_STYLE.format(**_LIGHT)}\n@media(prefers-color-scheme:dark){{{_STYLE.format(**_DARK)}}}</style>",
        element("rect", class_="page", width="100%", height="100%", rx=10),
        *body,
        "</svg>\n",
    ]
    return "\n".join(lines)


def element(tag: str, content: str = "", **attributes: float | str | None) -> str:
    """`content` is markup, and no attribute holds users' text. `stroke_width` stands for `stroke-width`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{value if isinstance(value, str) else figure(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{tag}{written}>{content}</{tag}>" if content else f"<{tag}{written}/>"


def text(
    x: float, y: float, words: str, size: int = NAME, style: str | None = None, anchor: str | None = None, room: int = 0
) -> str:
    """A line whose middle is at height `y`. If it is cut to `room`, a tooltip has the rest."""
    shown = fit(words, size, room) if room else printable(words)
    font_size = None if size == NAME else size
    line = element(
        "text", escaped(shown), x=x, y=y + 0.35 * size, class_=style, font_size=font_size, text_anchor=anchor
    )
    return line if shown == printable(words) else element("g", element("title", escaped(shorten(words, 300))) + line)


def pill(x: float, y: float, width: float, height: float, **attributes: float | str | None) -> str:
    """A box with round ends, from its left edge and its middle."""
    return element("rect", "", x=x, y=y - height / 2, width=width, height=height, rx=height / 2, **attributes)


def escaped(words: str) -> str:
    return escape(printable(words), quote=False)


def figure(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def colour(signed: float) -> str:
    return NEGATIVE if signed < 0 else POSITIVE


def measure(words: str, size: int = NAME) -> float:
    """A generous guess at a line's width, since the font is the viewer's."""
    return sum(map(_hundredths, words)) * size / 100


def fit(words: str, size: int, room: float) -> str:
    """Printable text within a width. The middle goes, because names often differ only at their ends."""
    whole = printable(words)
    if len(whole) <= _MOST_CHARACTERS and measure(whole, size) <= room:
        return whole
    cuts = (f"{whole[: 2 * tail]}…{whole[-tail:]}" for tail in range(min(len(whole), _MOST_CHARACTERS) // 3, 0, -1))
    return next((cut for cut in cuts if measure(cut, size) <= room), "…")


def _hundredths(character: str) -> int:
    if not character.isascii():
        return 100 if character in "…→" else (0, 70, 105)[cells_wide(character)]
    if character in "fijlrt.,:;'|!() -":
        return 36
    return 96 if character in "mwMW@%" else 74 if character.isupper() else 60
