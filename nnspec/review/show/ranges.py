"""What is proven of a model's outputs, classes and neurons, as text."""

from __future__ import annotations

from nnspec.core.columns import label_text
from nnspec.core.network import Network
from nnspec.diagnostics import count, listing, printable
from nnspec.proofs.ranges import Ranges
from nnspec.proofs.wording import outward
from nnspec.review.show.words import number, table

MOST_NEURONS = 40
_CAN_WIN = {"wins": "yes", "never": "never (proven)", "undecided": "undecided"}


def describe_ranges(net: Network, ranges: Ranges) -> str:
    rows = [("output", "proven within", "reached")]
    for output in ranges.outputs:
        reached = " to ".join(number(end, 6) for end in output.reached) if output.reached else "nothing"
        rows.append((output.name, " to ".join(outward(*output.proven)), reached))
    blocks = [list(table(rows))]
    if ranges.classes:
        verdicts = [(label_text(label), _CAN_WIN[verdict]) for label, verdict in ranges.classes]
        blocks.append(list(table([("class", "can win"), *verdicts])))
    constant = [(net.layers[layer].label(neuron), number(value, 6)) for layer, neuron, value in ranges.constant]
    if constant:
        rest = [f"and {count(len(constant) - MOST_NEURONS, 'more neuron')}"] if len(constant) > MOST_NEURONS else []
        blocks.append([*table([("neuron", "is always"), *constant[:MOST_NEURONS]]), *rest])
    remarks = [] if constant else ["No neuron is proven constant."]
    if ranges.open_inputs:
        remarks.append(f"Nothing bounds {listing(ranges.open_inputs)}. A `range`, or --when, can narrow the results.")
    if ranges.outside_transform:
        remarks.append("Some rows may lie outside a transform, and have no outputs. These results are for the others.")
    return "\n\n".join("\n".join(map(printable, lines)) for lines in (*blocks, remarks) if lines) + "\n"
