"""The parts of PMML that the reader knows. It refuses any other by name, since that might change the result."""

DESCRIPTIVE = frozenset(
    "Extension Application Annotation Timestamp MiningBuildTask Taxonomy ModelStats ModelExplanation "  # noqa: SIM905
    "ModelVerification Partition Decisions DefineFunction".split()
)
"""Elements that are skipped with all they hold. A DefineFunction is refused where it is called."""

UNSUPPORTED_EXPRESSIONS = ("Discretize", "Aggregate", "Lag", "TextIndex")
"""Refused only if the network reads them."""

_EXPRESSIONS = "Constant FieldRef NormContinuous NormDiscrete MapValues Apply " + " ".join(UNSUPPORTED_EXPRESSIONS)
_CHILDREN = {
    "": "PMML",
    "PMML": "Header DataDictionary TransformationDictionary NeuralNetwork",
    "DataDictionary": "DataField",
    "DataField": "Interval Value",
    "TransformationDictionary": "DerivedField",
    "LocalTransformations": "DerivedField",
    "DerivedField": f"{_EXPRESSIONS} Interval Value",
    "Apply": _EXPRESSIONS,
    "NormContinuous": "LinearNorm",
    "MapValues": "FieldColumnPair InlineTable",
    "NeuralNetwork": "MiningSchema Output Targets LocalTransformations NeuralInputs NeuralLayer NeuralOutputs",
    "MiningSchema": "MiningField",
    "Output": "OutputField",
    "OutputField": f"{_EXPRESSIONS} Value",
    "Targets": "Target",
    "Target": "TargetValue",
    "NeuralInputs": "NeuralInput",
    "NeuralInput": "DerivedField",
    "NeuralLayer": "Neuron",
    "Neuron": "Con",
    "NeuralOutputs": "NeuralOutput",
    "NeuralOutput": "DerivedField",
    "InlineTable": "row",
}
CHILDREN = {tag: frozenset(names.split()) for tag, names in _CHILDREN.items()}
"""What each element may hold. A `row` holds cells of any name."""

_LAYER = "activationFunction normalizationMethod threshold width altitude leakage"
_ATTRIBUTES = {
    "NeuralNetwork": f"modelName functionName algorithmName numberOfLayers isScorable mathContext {_LAYER}",
    "NeuralLayer": f"numberOfNeurons {_LAYER}",
    "Neuron": "id bias width altitude",
    "Con": "from weight",
    "MiningField": "name usageType optype importance outliers lowValue highValue missingValueReplacement "
    "missingValueTreatment invalidValueTreatment invalidValueReplacement",
    "Target": "field optype castInteger min max rescaleConstant rescaleFactor",
    "FieldRef": "field mapMissingTo",
    "NormContinuous": "field mapMissingTo outliers",
    "LinearNorm": "orig norm",
    "NormDiscrete": "field value method mapMissingTo",
    "MapValues": "outputColumn dataType mapMissingTo defaultValue",
    "Apply": "function mapMissingTo defaultValue invalidValueTreatment",
    "Constant": "dataType missing",
}
ATTRIBUTES = {tag: frozenset(names.split()) for tag, names in _ATTRIBUTES.items()}
"""The attributes of the elements that hold arithmetic, without the `x-` that marks a vendor's own."""
