"""From the last neurons to the raw outputs, or to a class."""

from __future__ import annotations

from nnspec.core.columns import Transform, label_text
from nnspec.core.network import Network
from nnspec.formats.pmml.transforms import expression
from nnspec.formats.pmml.write.elements import NUMBER, Xml, element, formula, label_type, unused_name
from nnspec.formats.pmml.write.layers import neuron_ids, scales_in_layers
from nnspec.formats.pmml.write.stages import transform_after_layers
from nnspec.program.functions import INVERSES


class Outputs:
    def __init__(self, net: Network, taken: set[str]) -> None:
        self._net, self._taken = net, taken
        wanted = ["class"] if net.classes else [column.name for column in net.outputs]
        self.names = [unused_name(name, taken) for name in wanted]
        self.targets: list[str] = []
        """The fields that the network predicts. Where a transform is still to be undone, that is not the output."""
        self.undone: dict[str, tuple[str, Transform]] = {}
        """By such a target: the output's name and its transform."""
        for name, column in zip(self.names, net.outputs, strict=False):
            transform = transform_after_layers(column)
            self.targets.append(unused_name(f"{transform.function}({name})", taken) if transform else name)
            if transform:
                self.undone[self.targets[-1]] = name, transform

    def reports(self) -> Xml:
        """Without these, some evaluators report only the first target."""
        kind = label_type(self._net.classes) if self._net.classes else NUMBER
        fields = []
        for target in self.targets:
            predicted = unused_name(f"predicted_{target}", self._taken)
            settings = {**kind, "feature": "predictedValue", "targetField": target}
            if target in self.undone:
                name, transform = self.undone[target]
                inverse = formula(expression(INVERSES, transform, predicted))
                fields.append(element("OutputField", name=predicted, **settings, isFinalResult="false"))
                fields.append(element("OutputField", inverse, name=name, **NUMBER, feature="transformedValue"))
            else:
                fields.append(element("OutputField", name=predicted, **settings))
        for label in map(label_text, self._net.classes):
            name = unused_name(f"probability({label})", self._taken)
            fields.append(element("OutputField", name=name, **NUMBER, feature="probability", value=label))
        return element("Output", *fields)

    def rescaling(self) -> Xml:
        """A Target keeps the numbers exact."""
        net = self._net
        scalings = [(1.0, 0.0) if scales_in_layers(net, c) else (c.scale, c.offset) for c in net.outputs]
        if set(scalings) == {(1.0, 0.0)}:
            return []
        pairs = zip(self.targets, scalings, strict=True)
        return element(
            "Targets", *(element("Target", field=t, rescaleFactor=a, rescaleConstant=b) for t, (a, b) in pairs)
        )

    def neural_outputs(self, last_layer: int) -> Xml:
        if classes := self._net.classes:
            kind = label_type(classes)
            expressions = [element("NormDiscrete", field=self.targets[0], value=label) for label in classes]
        else:
            kind = NUMBER
            expressions = [element("FieldRef", field=target) for target in self.targets]
        neurons = [
            element("NeuralOutput", element("DerivedField", own, **kind), outputNeuron=neuron)
            for neuron, own in zip(neuron_ids(last_layer, len(expressions)), expressions, strict=True)
        ]
        return element("NeuralOutputs", *neurons, numberOfOutputs=len(neurons))
