"""Running a merge on texts or networks, and reading its result."""

import re

import numpy as np

from nnspec import dumps
from nnspec.files import Source
from nnspec.review.merge.files import merge

_CONFLICT = re.compile(r"^<<<<<<< ours\n(.*?)^=======\n(.*?)^>>>>>>> theirs\n", re.MULTILINE | re.DOTALL)


def merged(*versions):
    """The text of the result, and the messages of its conflicts."""
    sources = [Source((v if isinstance(v, str) else dumps(v)).encode(), "version") for v in versions]
    result = merge(*sources, "model.nn.yaml")
    return result.data.decode(), [conflict.message for conflict in result.conflicts]


def hunks(text):
    return _CONFLICT.findall(text)


def resolved(text, side):
    return _CONFLICT.sub(lambda found: found[1 if side == "ours" else 2], text)


def edited(text, *changes):
    """A text with each old part, which must occur once, replaced by the new part that follows it."""
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def by_name(net):
    """Each output on seeded values that depend only on the inputs' names."""
    columns = {c.name: np.random.default_rng(list(c.name.encode())).uniform(-1, 1, 8) for c in net.inputs}
    return sorted(columns), dict(zip((output.name for output in net.outputs), net(columns).T, strict=True))


def same_function(first, second):
    (inputs, outputs), (other_inputs, others) = by_name(first), by_name(second)
    same_names = inputs == other_inputs and outputs.keys() == others.keys()
    return same_names and all(np.allclose(outputs[name], others[name], rtol=0, atol=1e-12) for name in outputs)
