"""A network whose neurons carry their true identity through edits, which gives merges an independent answer."""

import copy
import random
from itertools import pairwise

from nnspec import Input, Layer, Network, Output

GONE = "gone"


class Conflict(Exception):
    pass


class Sketch:
    """`facts` holds ("weight", neuron, source), ("threshold", neuron), ("activation", neuron) and ("scale", column)."""

    def __init__(self, topology, seed, numbers=None):
        self.random, self.numbers, self.side = random.Random(seed), numbers, "base"
        self.levels = [[f"{level}_{i}" for i in range(size)] for level, size in enumerate(topology)]
        self.names = {item: f"v{item}" for level in self.levels for item in level}
        self.facts, self.rebuilt = {}, False
        for level, items in enumerate(self.levels):
            for item in items:
                self._connect(level, item)
        self.renumber()

    def branch(self, side):
        twin = copy.deepcopy(self)
        twin.side, twin.random = side, random.Random(f"{self.random.random()}{side}")
        return twin

    def network(self):
        layers = [
            Layer(
                [[self.facts["weight", item, source] for source in sources] for item in items],
                [self.facts["threshold", item] for item in items],
                "tanh",
                names=[self.names[item] for item in items],
                overrides={index: self.facts["activation", item] for index, item in enumerate(items)},
            )
            for sources, items in pairwise(self.levels)
        ]
        inputs, outputs = (
            [kind(self.names[item], scale=self.facts["scale", item]) for item in items]
            for kind, items in ((Input, self.levels[0]), (Output, self.levels[-1]))
        )
        return Network(layers, inputs=inputs, outputs=outputs)

    def edit(self):
        key = self.random.choice([key for key in self.facts if key[0] in ("weight", "threshold")])
        self.facts[key] = self._number()

    def activate(self):
        self.facts["activation", self.random.choice(self.random.choice(self.levels[1:]))] = "softsign"

    def rescale(self):
        self.facts["scale", self.random.choice(self.levels[0] + self.levels[-1])] = self.random.uniform(2, 3)

    def reorder(self):
        self.random.shuffle(self.random.choice(self.levels))

    def renumber(self):
        self.names |= {item: f"n{i}" for items in self.levels[1:-1] for i, item in enumerate(items, 1)}

    def rename(self):
        self.names[self.random.choice(self.random.choice(self.levels))] = self._fresh_name()

    def add(self):
        level, item = self.random.randrange(len(self.levels)), self._fresh_name()
        self.levels[level].insert(self.random.randint(0, len(self.levels[level])), item)
        self.names[item] = item
        self._connect(level, item)
        for reader in [*self.levels, []][level + 1]:
            self.facts["weight", reader, item] = self._number()

    def remove(self):
        items = self.random.choice(self.levels)
        if len(items) > 2:
            item = items.pop(self.random.randrange(len(items)))
            self.facts = {key: value for key, value in self.facts.items() if item not in key}

    def retrain(self):
        items = self.random.choice(self.levels[1:])
        self.facts |= {
            key: self._number() for key in self.facts if key[0] in ("weight", "threshold") and key[1] in items
        }

    def insert_layer(self):
        level = self.random.randrange(1, len(self.levels))
        self.levels.insert(level, [self._fresh_name() for _ in self.levels[level - 1]])
        self.names |= {item: item for item in self.levels[level]}
        self._rewire(level + 1)
        for item in self.levels[level]:
            self._connect(level, item)

    def remove_layer(self):
        if len(self.levels) > 3:
            level = self.random.randrange(1, len(self.levels) - 1)
            gone = set(self.levels.pop(level))
            self.facts = {key: value for key, value in self.facts.items() if gone.isdisjoint(key)}
            self._rewire(level)

    def _rewire(self, level):
        self.rebuilt = True
        self.facts = {k: v for k, v in self.facts.items() if k[0] != "weight" or k[1] not in self.levels[level]}
        self.facts |= {("weight", i, j): self._number() for i in self.levels[level] for j in self.levels[level - 1]}

    def _connect(self, level, item):
        if level:
            self.facts |= {("weight", item, source): self._number() for source in self.levels[level - 1]}
            self.facts |= {("threshold", item): self._number(), ("activation", item): "tanh"}
        if level in (0, len(self.levels) - 1):
            self.facts["scale", item] = 1.0

    def _number(self):
        return self.random.choice(self.numbers) if self.numbers else self.random.uniform(-1, 1)

    def _fresh_name(self):
        return f"{self.side}{self.random.randrange(10**9)}"


def intended(base, ours, theirs):
    """The network that has both sides' edits. Raises `Conflict` if there is none."""
    result = base.branch("merged")
    result.facts = three_way(base.facts, ours.facts, theirs.facts)
    # The names of hidden neurons play no part in the function.
    columns = ({item: s.names[item] for item in s.levels[0] + s.levels[-1]} for s in (base, ours, theirs))
    result.names = {key[1]: key[1] for key in result.facts} | three_way(*columns, removal_wins=True)
    alive = {key[1] for key in result.facts if key[0] in ("threshold", "scale")}
    depth = {}
    for sketch in sorted((ours, theirs), key=lambda sketch: not sketch.rebuilt):
        for level, items in enumerate(sketch.levels):
            known = next((depth[item] for item in items if item in depth), level)
            depth |= {item: known for item in items if item in alive and item not in depth}
    result.levels = [[item for item in depth if depth[item] == level] for level in sorted(set(depth.values()))]
    wanted = {("weight", i, j) for sources, items in pairwise(result.levels) for i in items for j in sources}
    if wanted != {key for key, value in result.facts.items() if key[0] == "weight" and (value or key in wanted)}:
        raise Conflict
    return result.network()


def three_way(base, ours, theirs, removal_wins=False):
    merged = {}
    for key in ours | theirs:
        was, left, right = (version.get(key, GONE) for version in (base, ours, theirs))
        if len({was, left, right}) == 3:
            if not removal_wins or GONE not in (left, right):
                raise Conflict
        elif (value := right if left == was else left) != GONE:
            merged[key] = value
    return merged
