"""A network as an SVG picture: layers from left to right, with the weights between them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

from nnspec.core.columns import label_text
from nnspec.core.layer import INPUTS
from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.review.show.picture import content, legend, skips, svg
from nnspec.review.show.picture.links import Gap, Link
from nnspec.review.show.picture.neurons import LINE, Neurons
from nnspec.review.show.readout import Readout
from nnspec.review.show.words import shape

MOST_LAYERS = {"chain": 10, "wired": 16}
END_LAYERS = {"chain": 3, "wired": 6}
"""A deeper network is drawn with so many layers at each end. It takes more to show a residual block."""
MARGIN = 24
LEAST_WIDTH = 480


def draw(net: Network, readout: Readout | None = None) -> str:
    shown = _shown(net)
    layers = [content.input_neurons(net, readout), *(content.layer_neurons(net, i, readout) for i in shown[1:])]
    links = content.links(net, dict(zip(shown, layers, strict=True)))
    lefts, right = _spread(layers, links)
    width = max(LEAST_WIDTH, right + 2 * MARGIN)
    half = math.ceil(max(*(layer.height for layer in layers), *(link.height for link in links)) / 2)
    above = -half - 14 - LINE * max(len(layer.subtitles) for layer in layers)
    below = half + 12 + LINE * max(len(link.captions) for link in links)
    wires = content.skips(net, _middles(shown, layers, links, lefts), shown)
    arrows, arrows_height = skips.draw(wires, above - 10)

    title = net.name or "network"
    facts = f"{shape(net)} · {count(net.parameter_count, 'parameter')}"
    if readout and readout.winner is not None:
        facts += f" · class: {label_text(net.classes[readout.winner])}"
    room = width - 2 * MARGIN
    middle = 78 + arrows_height - above
    key, bottom = legend.draw(layers, links, wires, MARGIN, middle + below + 12, room)
    body = [
        svg.text(MARGIN, 28, title, svg.TITLE, "bold", "start", room * 9 // 10),
        svg.text(MARGIN, 47, facts, svg.NAME, "muted", "start", room),
        f'<g transform="translate({(width - right) // 2} {middle})">',
        *arrows,
        *_network(layers, links, lefts, above, half + 12),
        "</g>",
        svg.element("path", class_="rule", stroke_width=0.5, d=f"M{MARGIN} {middle + below + 4}h{room}"),
        *key,
    ]
    return svg.document(width, bottom + 12, f"{svg.fit(title, svg.NAME, room)}: {shape(net)}", body)


def _shown(net: Network) -> list[int]:
    """The positions of the layers that are drawn, after the inputs'."""
    kind = "chain" if net.is_chain else "wired"
    positions, ends = list(range(len(net.layers))), END_LAYERS[kind]
    return [INPUTS, *(positions if len(positions) <= MOST_LAYERS[kind] else positions[:ends] + positions[-ends:])]


def _spread(layers: list[Neurons], links: list[Link]) -> tuple[list[int], int]:
    """Each layer's left edge, and the whole width. A heading may be wider than its layer."""
    lefts = [layers[0].overhang]
    for layer, link in zip(layers, links, strict=False):
        lefts.append(lefts[-1] + layer.width + link.width)
    return lefts, lefts[-1] + layers[-1].width + layers[-1].overhang


def _middles(shown: list[int], layers: list[Neurons], links: list[Link], lefts: list[int]) -> dict[int, float]:
    """Where each layer of the network stands. Those that are left out stand at the gap."""
    middles = {index: left + layer.width / 2 for index, layer, left in zip(shown, layers, lefts, strict=True)}
    for (before, after), link, end in zip(pairwise(shown), links, lefts[1:], strict=True):
        if isinstance(link, Gap):
            middles |= dict.fromkeys(range(before, after)[1:], end - link.width / 2)
    return middles


def _network(layers: list[Neurons], links: list[Link], lefts: list[int], above: int, below: int) -> Iterator[str]:
    for link, end in zip(links, lefts[1:], strict=True):
        yield from link.draw(end - link.width)
        for row, caption in enumerate(link.captions):
            yield svg.text(end - link.width / 2, below + row * LINE, caption, svg.SMALL, "muted")
    for layer, left in zip(layers, lefts, strict=True):
        yield from layer.heading(left, above)
        yield from layer.draw(left)
