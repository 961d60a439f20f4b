"""A network as an SVG picture: layers from left to right, with the weights between them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

from nnspec.core.network import Network
from nnspec.diagnostics import count
from nnspec.review.picture import legend, svg
from nnspec.review.picture.content import input_neurons, layer_neurons
from nnspec.review.picture.neurons import LINE, Neurons
from nnspec.review.picture.weights import Gap, HeatMap, Lines, suits_lines
from nnspec.review.readout import Readout
from nnspec.review.summary import shape

MOST_LAYERS = 10
END_LAYERS = 3
"""A deeper network is drawn with so many layers at each end."""
MOST_CELLS = 18_000
"""Of all heat maps together, and half of it for any one. A cell takes about six bytes."""
MARGIN = 24
LEAST_WIDTH = 480

Link = Lines | HeatMap | Gap


def draw(net: Network, readout: Readout | None = None) -> str:
    layers, links = _parts(net, readout)
    lefts, right = _spread(layers, links)
    width = max(LEAST_WIDTH, right + 2 * MARGIN)
    half = math.ceil(max(*(layer.height for layer in layers), *(link.height for link in links)) / 2)
    above = -half - 14 - LINE * max(len(layer.subtitles) for layer in layers)
    below = half + 12 + LINE * max(len(link.captions) for link in links)

    title = net.name or "network"
    facts = f"{shape(net)} · {count(net.parameter_count, 'parameter')}"
    if readout and readout.winner is not None:
        facts += f" · class: {net.classes[readout.winner]}"
    room = width - 2 * MARGIN
    middle = 78 - above
    key, bottom = legend.draw(layers, links, MARGIN, middle + below + 12, room)
    body = [
        svg.text(MARGIN, 28, title, svg.TITLE, "bold", "start", room * 9 // 10),
        svg.text(MARGIN, 47, facts, svg.NAME, "muted", "start", room),
        f'<g transform="translate({(width - right) // 2} {middle})">',
        *_network(layers, links, lefts, above, half + 12),
        "</g>",
        svg.element("path", class_="rule", stroke_width=0.5, d=f"M{MARGIN} {middle + below + 4}h{room}"),
        *key,
    ]
    return svg.document(width, bottom + 12, f"{svg.fit(title, svg.NAME, room)}: {shape(net)}", body)


def _parts(net: Network, readout: Readout | None) -> tuple[list[Neurons], list[Link]]:
    depth = len(net.layers)
    shown = list(range(depth)) if depth <= MOST_LAYERS else [*range(END_LAYERS), *range(depth - END_LAYERS, depth)]
    layers = [input_neurons(net, readout), *(layer_neurons(net, index, readout) for index in shown)]
    cells = MOST_CELLS // max(2, sum(not suits_lines(*pair) for pair in pairwise(layers)))
    links: list[Link] = []
    for (before, index), (source, target) in zip(pairwise([-1, *shown]), pairwise(layers), strict=True):
        if index > before + 1:
            links.append(Gap(index - before - 1))
        elif suits_lines(source, target):
            links.append(Lines(source, target, net.layers[index].weights))
        else:
            links.append(HeatMap(source, target, net.layers[index].weights, cells))
    return layers, links


def _spread(layers: list[Neurons], links: list[Link]) -> tuple[list[int], int]:
    """Each layer's left edge, and the whole width. A heading may be wider than its layer."""
    first, last = (math.ceil(max(0, end.heading_width - end.width) / 2) for end in (layers[0], layers[-1]))
    lefts = [first]
    for layer, link in zip(layers, links, strict=False):
        lefts.append(lefts[-1] + layer.width + link.width)
    return lefts, lefts[-1] + layers[-1].width + last


def _network(layers: list[Neurons], links: list[Link], lefts: list[int], above: int, below: int) -> Iterator[str]:
    for link, end in zip(links, lefts[1:], strict=True):
        yield from link.draw(end - link.width)
        for row, caption in enumerate(link.captions):
            yield svg.text(end - link.width / 2, below + row * LINE, caption, svg.SMALL, "muted")
    for layer, left in zip(layers, lefts, strict=True):
        yield from layer.heading(left, above)
        yield from layer.draw(left)
