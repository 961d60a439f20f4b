"""Reading PMML. Expected numbers follow from the standard's formulas, worked out here."""

import math
import re

import pytest

from nnspec import NnspecError, limits
from nnspec.core.columns import Input, Output
from nnspec.files import Source
from nnspec.formats.pmml import read


def ref(field, more=""):
    return f'<FieldRef field="{field}" {more}/>'


def constant(value):
    return f'<Constant dataType="double">{value}</Constant>'


def apply(function, *operands, more=""):
    parts = "".join(part if isinstance(part, str) else constant(part) for part in operands)
    return f'<Apply function="{function}" {more}>{parts}</Apply>'


def norm(field, *points, more=""):
    norms = "".join(f'<LinearNorm orig="{x}" norm="{y}"/>' for x, y in points)
    return f'<NormContinuous field="{field}" {more}>{norms}</NormContinuous>'


def indicator(field, value, more=""):
    return f'<NormDiscrete field="{field}" value="{value}" {more}/>'


def derived(name, expression, data_type="double"):
    return f'<DerivedField name="{name}" optype="continuous" dataType="{data_type}">{expression}</DerivedField>'


def layer(neurons, more=""):
    """`neurons` maps each id to its bias and its weights by source."""
    rows = (
        f'<Neuron id="{name}" bias="{bias}">'
        + "".join(f'<Con from="{source}" weight="{weight}"/>' for source, weight in weights.items())
        + "</Neuron>"
        for name, (bias, weights) in neurons.items()
    )
    return f"<NeuralLayer {more}>{''.join(rows)}</NeuralLayer>"


def pmml(*inputs, layers=None, outputs=None, a="", c="", a_holds="", local="", extra="", model="", kind="regression"):
    """Numeric fields a and b, and c with categories. By default, y = first input + 10 * second + 100 * third."""
    inputs = inputs or [ref("a")]
    layers = layers or layer({"o": (0, {f"i{k}": 10**k for k in range(len(inputs))})})
    starts = (f'<NeuralInput id="i{k}">{derived("", e)}</NeuralInput>' for k, e in enumerate(inputs))
    ends = (
        f'<NeuralOutput outputNeuron="{neuron}">{derived("", e)}</NeuralOutput>'
        for neuron, e in (outputs or {"o": ref("y")}).items()
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4">
<Header><Application name="test"/></Header>
<DataDictionary>
<DataField name="a" optype="continuous" dataType="double">{a_holds}</DataField>
<DataField name="b" optype="continuous" dataType="double"/>
<DataField name="c" optype="categorical" dataType="string"
><Value value="u"/><Value value="v"/><Value value="w"/></DataField>
<DataField name="y" optype="continuous" dataType="double"/><DataField name="z" optype="continuous" dataType="double"/>
<DataField name="k" optype="categorical" dataType="integer"/>
</DataDictionary>
<NeuralNetwork functionName="{kind}" activationFunction="identity" {model}>
<MiningSchema><MiningField name="c" {c}/><MiningField name="b"/><MiningField name="a" {a}/>
<MiningField name="y" usageType="target"/></MiningSchema>{extra}
<LocalTransformations>{local}</LocalTransformations>
<NeuralInputs>{"".join(starts)}</NeuralInputs>
{layers}
<NeuralOutputs>{"".join(ends)}</NeuralOutputs>
</NeuralNetwork>
</PMML>"""


def imported(text):
    return read(Source(text if isinstance(text, bytes) else text.encode(), "model.pmml"))


def load(text):
    return imported(text).network


def targets(settings):
    return f"<Targets><Target {settings}/></Targets>"


def one_neuron(settings):
    return pmml(layers=layer({"o": (0.5, {"i0": 2})}, settings))


CLIPPED = 'outliers="asExtremeValues" lowValue="0" highValue="2"'
STANDARD = derived("s", apply("/", apply("-", ref("a"), 0.1), 0.3))
TABLE = """<MapValues outputColumn="d:out" defaultValue="7" xmlns:d="d"><FieldColumnPair field="c" column="d:in"/>
<InlineTable><row><d:in>u</d:in><d:out>2.5</d:out></row><row><d:in>v</d:in><d:out>-1</d:out></row></InlineTable>
</MapValues>"""
TWO = layer({"p": (0, {"i0": 1}), "q": (1, {"i0": -2})})

# A file, and rows with the outputs that it must give.
VALID = {
    "columns by name": (pmml(ref("a"), ref("b")), [({"b": 2, "a": 1}, 21)]),
    "layers side by side": (
        pmml(
            layers=TWO
            + layer({"r": (0, {"i0": 1})}, 'activationFunction="cosine"')
            + layer({"o": (0, {"r": 10, "q": 1})})
        ),
        [({"a": 2}, 10 * math.cos(2) - 3)],
    ),
    "scaler": (pmml(ref("s"), local=STANDARD), [({"a": 0.7}, 2)]),
    "min-max": (pmml(apply("+", apply("*", ref("a"), 4), 3)), [({"a": 2}, 11)]),
    "constant first": (pmml(apply("-", 1, apply("*", 2, ref("a")))), [({"a": 3}, -5)]),
    "min and max": (pmml(apply("max", apply("min", apply("*", ref("a"), -2), 4), 1)), [({"a": 9}, 1), ({"a": -9}, 4)]),
    "components": (
        pmml(apply("sum", apply("*", ref("s"), 2), ref("b"), 1), apply("avg", ref("a"), ref("b")), local=STANDARD),
        [({"a": 0.7, "b": 5}, 10 + 28.5)],
    ),
    "clipped in two ways": (pmml(ref("a"), apply("max", ref("a"), 0)), [({"a": -1}, -1), ({"a": 1}, 11)]),
    "skip": (pmml(layers=TWO + layer({"o": (0, {"q": 1, "i0": 5})})), [({"a": 2}, 7)]),
    "output from a hidden layer": (
        pmml(layers=TWO + layer({"o": (0, {"p": 3})}), outputs={"o": ref("y"), "q": ref("z")}),
        [({"a": 2}, [6, -3])],
    ),
    "transforms": (pmml(apply("log10", ref("a")), apply("sqrt", ref("b"))), [({"a": 1000, "b": 4}, 23)]),
    "box-cox": (pmml(apply("/", apply("-", apply("pow", ref("a"), -2), 1), -2)), [({"a": 0.5}, -1.5)]),
    "logarithm of the target": (
        pmml(outputs={"o": apply("ln1p", ref("y"))}, extra=targets('min="-5" max="20"')),
        [({"a": 1}, math.e - 1), ({"a": 9}, 20)],
    ),
    "unlisted label": (
        pmml(indicator("c", "v"), c='invalidValueTreatment="asValue" invalidValueReplacement="v"'),
        [({"c": "new"}, 1), ({"c": "u"}, 0)],
    ),
    "unlisted label as missing": (
        pmml(indicator("c", "v"), c='invalidValueTreatment="asMissing" missingValueReplacement="v"'),
        [({"c": "new"}, 1)],
    ),
    "a replacement that a later clip brings inside": (
        pmml(apply("min", ref("a"), 1), a=f'{CLIPPED} missingValueReplacement="5"'),
        [({"a": None}, 1)],
    ),
    "bias input": (pmml(ref("a"), constant(3)), [({"a": 1}, 31)]),
    "two points": (pmml(norm("a", (2, -1), (6, 1))), [({"a": 3}, -0.5), ({"a": 10}, 3)]),
    "flat": (pmml(norm("a", (2, 5), (6, 5)), ref("b")), [({"a": 30, "b": 1}, 15)]),
    "flat, with a stand-in outside the clip": (
        pmml(norm("a", (2, 5), (6, 5)), a='outliers="asExtremeValues" highValue="2" missingValueReplacement="9"'),
        [({"a": None}, 5), ({"a": 1}, 5)],
    ),
    "three points": (pmml(norm("a", (0, 0), (1, 2), (3, 3))), [({"a": -1}, -2), ({"a": 2}, 2.5), ({"a": 5}, 4)]),
    "points after scaling": (
        pmml(
            norm("s", (0, 0), (1, 2), (3, 3), more='outliers="asExtremeValues"'),
            local=derived("s", apply("/", ref("a"), -2)),
        ),
        [({"a": -4}, 2.5), ({"a": -50}, 3), ({"a": 50}, 0)],
    ),
    "outliers": (pmml(a=CLIPPED), [({"a": -1}, 0), ({"a": 3}, 2)]),
    "bounds without outliers": (pmml(a='lowValue="0" highValue="2"'), [({"a": 3}, 3)]),
    "replacement": (pmml(ref("s"), a='missingValueReplacement="0.7"', local=STANDARD), [({"a": None}, 2)]),
    "mapMissingTo": (pmml(norm("a", (2, 0), (6, 1), more='mapMissingTo="0.25"')), [({"a": None}, 0.25)]),
    "replacement first": (pmml(ref("a", 'mapMissingTo="9"'), a='missingValueReplacement="4"'), [({"a": None}, 4)]),
    "Apply's mapMissingTo": (pmml(apply("*", ref("a"), 2, more='mapMissingTo="5"')), [({"a": None}, 5)]),
    "imputer": (
        pmml(apply("if", apply("isMissing", ref("s")), 3, ref("s")), local=STANDARD),
        [({"a": None}, 3), ({"a": 0.7}, 2)],
    ),
    "first level left out": (
        pmml(indicator("c", "w"), ref("a"), indicator("c", "v"), c='missingValueReplacement="v"'),
        [({"a": 1, "c": "u"}, 10), ({"a": 0, "c": "w"}, 1), ({"a": 0, "c": None}, 100)],
    ),
    "missing as the level left out": (
        pmml(indicator("c", "u", 'mapMissingTo="0"'), indicator("c", "v", 'mapMissingTo="0"')),
        [({"c": None}, 0), ({"c": "v"}, 10)],
    ),
    "scaled indicator": (pmml(apply("-", apply("*", indicator("c", "v"), 2), 1)), [({"c": "v"}, 1), ({"c": "w"}, -1)]),
    "MapValues": (pmml(TABLE), [({"c": "u"}, 2.5), ({"c": "v"}, -1), ({"c": "w"}, 7)]),
    "indicator of a derived field": (
        pmml(indicator("m", "-1.0"), local=derived("m", TABLE)),
        [({"c": "v"}, 1), ({"c": "w"}, 0)],
    ),
    "output scaling": (pmml(outputs={"o": norm("y", (10, 0), (30, 1))}), [({"a": 2}, 50)]),
    "output clipping": (
        pmml(outputs={"o": norm("y", (10, 1), (30, 0), more='outliers="asExtremeValues"')}),
        [({"a": 2}, 10), ({"a": 0.25}, 25)],
    ),
    "derived output": (pmml(outputs={"o": ref("t")}, local=derived("t", norm("y", (1, 0), (3, 1)))), [({"a": 2}, 5)]),
    "Target clips and then rescales": (
        pmml(
            outputs={"o": norm("y", (0, 0), (2, 1), (10, 2))},
            extra=targets('field="y" min="1" max="6" rescaleFactor="-10" rescaleConstant="3"'),
        ),
        [({"a": 0}, -7), ({"a": 1}, -17), ({"a": 9}, -57)],
    ),
    "outputs reordered": (pmml(layers=TWO, outputs={"q": ref("z"), "p": ref("y")}), [({"a": 2}, [-3, 2])]),
    "part of a softmax": (
        pmml(layers=TWO, model='normalizationMethod="softmax"', outputs={"q": ref("y")}),
        [({"a": 0}, math.e / (1 + math.e))],
    ),
    "every layer inherits": (
        pmml(layers=TWO + layer({"o": (0, {"p": 3}), "r": (0, {"q": 1})}), model='normalizationMethod="simplemax"'),
        [({"a": 0.25}, 0.6)],
    ),
    "free order and absent connections": (
        pmml(
            ref("a"),
            ref("b"),
            layers=layer({"p": (0, {"i1": 2, "i0": 1}), "q": (0, {"i1": 1})})
            + layer({"o": (0, {"q": 100, "p": 1, "i0": 0})}),
        ),
        [({"a": 1, "b": 3}, 307)],
    ),
    "threshold": (one_neuron('activationFunction="threshold" threshold="2.5"'), [({"a": 1}, 0), ({"a": 1.01}, 1)]),
    "threshold is no bias": (one_neuron('threshold="2.5"'), [({"a": 1}, 2.5)]),
    "leakage": (one_neuron('activationFunction="rectifier" x-leakage="0.1"'), [({"a": -1}, -0.15)]),
    **{
        name: (one_neuron(f'activationFunction="{name}"'), [({"a": -1}, value)])
        for name, value in {
            "logistic": 1 / (1 + math.exp(1.5)),
            "tanh": math.tanh(-1.5),
            "exponential": math.exp(-1.5),
            "Gauss": math.exp(-2.25),
            "sine": math.sin(-1.5),
            "cosine": math.cos(-1.5),
            "Elliott": -0.6,
            "rectifier": 0,
        }.items()
    },
}

# A file, and what its refusal must name.
UNSUPPORTED = [
    *((one_neuron(f'activationFunction="{name}"'), name) for name in ("radialBasis", "square", "reciprocal", "arctan")),
    (pmml().replace("NeuralNetwork", "MiningModel"), "MiningModel"),
    (pmml().replace("</PMML>", "<NeuralNetwork/></PMML>"), "2 networks"),
    (pmml().replace('version="4.4"', 'version="2.1"'), "2.1"),
    (pmml(model='isScorable="false"'), "isScorable"),
    (pmml(kind="clustering"), "clustering"),
    (pmml(extra="<Surprise/>"), "Surprise"),
    (pmml(apply("+", ref("a"), constant("1<Extension>0</Extension>"))), "Extension"),
    (pmml().replace("bias=", "bais="), "bais"),
    (pmml().replace("<Con ", '<Con delay="1" '), "delay"),
    (pmml(layers=layer({"o": (0, {"o": 1})})), "recurrent"),
    (pmml(extra=targets('castInteger="round"')), "castInteger"),
    (
        pmml(extra=f'<Output><OutputField name="t" feature="transformedValue">{ref("y")}</OutputField></Output>'),
        "transformedValue",
    ),
    (pmml(a='outliers="asMissingValues" lowValue="0" highValue="1"'), "asMissingValues"),
    (pmml(norm("a", (0, 0), (1, 1), more='outliers="asMissingValues"')), "asMissingValues"),
    (pmml(a_holds='<Value value="-999" property="missing"/>'), "-999"),
    (pmml(a='invalidValueTreatment="asMissing"', a_holds='<Interval leftMargin="0"/>'), "invalidValueTreatment"),
    (pmml(a=f'{CLIPPED} missingValueReplacement="5"'), "missingValueReplacement"),
    (pmml(*(indicator("c", label, 'mapMissingTo="0"') for label in "uvw")), "mapMissingTo"),
    (pmml(indicator("c", "u", 'method="thermometer"')), "thermometer"),
    (pmml(indicator("a", 1)), "no categories"),
    (pmml(TABLE.replace('defaultValue="7"', "")), "missing value for some valid input"),
    (pmml(apply("pow", ref("a"), 2)), "'pow'"),
    (pmml(apply("ln", apply("+", ref("a"), 2))), "already scaled"),
    (pmml(apply("*", ref("a"), ref("b"))), r"'\*'"),
    (pmml(apply("/", ref("a"), 0)), "divides by 0"),
    (pmml(apply("/", ref("a"), "<Constant>2</Constant>")).replace('"double">', '"integer">', 1), "divides integers"),
    (pmml(ref("s"), local=derived("s", apply("*", ref("a"), 0.5), "integer")), "integer"),
    (pmml('<Discretize field="a"><DiscretizeBin/></Discretize>'), "Discretize"),
    (pmml(norm("a", (0, 0), (1, 1), (2, 0))), "keep rising or falling"),
    (pmml(layers=TWO, kind="classification", outputs={"p": indicator("k", 0), "q": indicator("c", "u")}), "several"),
]
DAMAGED = [
    ("", "not whole, valid XML"),
    (pmml()[:-200], "not whole, valid XML"),
    ("<html/>", "not PMML"),
    *(
        (pmml().replace('weight="1"', f'weight="{text}"'), "not a finite number")
        for text in ("0,5", "NaN", "1e999", "1_0")
    ),
    (pmml().replace('weight="1"', ""), "lacks the attribute weight"),
    (pmml().replace('from="i0"', 'from="i9"'), "'i9', which is no neuron's id"),
    (pmml().replace('id="o"', 'id="i0"'), "id of another"),
    (pmml().replace(' activationFunction="identity"', ""), "no activationFunction"),
    (pmml(ref("c")), "'u' as its value, which is not a finite number"),
    (pmml(ref("y")), "neither an active field"),
    (pmml(ref("s"), local=derived("s", ref("s"))), "its own definition"),
    (pmml(local=derived("a", ref("b"))), "name of the field on line 5"),
    (pmml(norm("a", (1, 0), (1, 1))), "orig values rise"),
    (pmml(extra=targets('field="z" rescaleFactor="2"')), "names no output"),
    (pmml(constant(1)), "reads no field"),
]


def refusal(text, pattern):
    with pytest.raises(NnspecError, match=pattern) as caught:
        imported(text)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize(("text", "rows"), VALID.values(), ids=VALID)
def test_a_file_computes_what_the_standard_says(text, rows):
    net = load(text)
    for row, want in rows:
        assert net(row).tolist() == pytest.approx(want if isinstance(want, list) else [want], rel=1e-12)


@pytest.mark.parametrize(("text", "named"), UNSUPPORTED, ids=[named for _, named in UNSUPPORTED])
def test_what_cannot_be_represented_is_refused_by_name(text, named):
    fault = refusal(text, named)
    assert fault.line
    assert fault.code == "unsupported"


@pytest.mark.parametrize(("text", "named"), DAMAGED, ids=[named for _, named in DAMAGED])
def test_a_damaged_file_gets_an_error_with_its_line(text, named):
    fault = refusal(text, named)
    assert fault.line
    assert fault.code == "damaged-file"


def test_scaling_reads_well():
    text = pmml(indicator("c", "w"), ref("s"), local=STANDARD, a=f'{CLIPPED} missingValueReplacement="1.5"')
    result = imported(text)
    assert result.network.inputs == (
        Input("a", offset=0.1, scale=0.3, clip=(0, 2), missing=1.5),
        Input("c", categories=("u", "v", "w")),
    )
    assert result.network.layers[0].weights.tolist() == [[10, 0, 0, 1]]
    assert result.notes == ("left out 'b', which the network never reads",)


def test_intervals_become_the_range():
    spans = '<Interval leftMargin="-1" rightMargin="0.5"/><Interval leftMargin="1" rightMargin="5"/>'
    assert load(pmml(ref("s"), local=STANDARD, a_holds=spans)).inputs[0].range == (-1, 5)
    assert load(pmml(a=CLIPPED, a_holds=spans)).inputs[0].range == (0, 2)
    assert load(pmml(apply("ln", ref("a")), a_holds=spans)).inputs[0].range == (None, 5)


def test_a_sum_of_two_layers_is_one_to_one():
    block = layer({"r": (0, {"p": 1, "q": 2}), "s": (0, {"p": 3, "q": 4})}, 'activationFunction="tanh"')
    both = layer({"t": (0, {"p": 1, "r": 1}), "u": (0, {"q": 1, "s": 1})})
    last = load(pmml(layers=TWO + block + both, outputs={"t": ref("y"), "u": ref("z")})).layers[-1]
    assert (last.sources, last.wiring) == (("hidden1", "hidden2"), "one_to_one")


def test_a_binary_classifier_becomes_one_sigmoid():
    layers = (
        layer({"z": (0.5, {"i0": 2})})
        + layer({"s": (0, {"z": 1})}, 'activationFunction="logistic"')
        + layer({"no": (1, {"s": -1}), "yes": (0, {"s": 1})})
    )
    net = load(pmml(layers=layers, kind="classification", outputs={"no": indicator("k", 7), "yes": indicator("k", 3)}))
    assert (net.topology, net.classes, net.cutoff, net.outputs) == ((1, 1), (7, 3), 0.5, (Output("3"),))
    assert net.classify([[-1], [1]]).tolist() == [7, 3]


def test_a_missing_value_without_a_result_stays_an_error():
    for expression in (ref("a"), apply("+", apply("max", ref("a"), 0), 0, more='mapMissingTo="5"')):
        with pytest.raises(NnspecError, match="missing"):
            load(pmml(expression))([None])


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (pmml(a_holds='<Interval closure="closedOpen" leftMargin="0"/>'), "rejects numbers outside"),
        (pmml(indicator("c", "u"), c='invalidValueTreatment="asIs"'), "unlisted labels in 'c'"),
        (pmml(TABLE), "changed the numbers"),
        (pmml(extra='<Targets><Target><TargetValue defaultValue="1"/></Target></Targets>'), "default result"),
        (one_neuron('numberOfNeurons="2"'), "declares '2' members, but has 1"),
        (pmml().replace('"double">', '"float">', 1), "float32"),
        (pmml().replace('"double">', '"integer">', 1), "only integers in 'a'"),
        (pmml(kind="classification", outputs={"o": indicator("k", 1)}), "only the class 1"),
    ],
)
def test_a_difference_from_pmml_is_noted(text, note):
    assert note in "\n".join(imported(text).notes)


@pytest.mark.parametrize("expression", [ref("a", 'mapMissingTo="1"'), indicator("c", "u", 'mapMissingTo="0"')])
@pytest.mark.parametrize("replaced", [False, True])
def test_return_invalid_leaves_a_missing_value_an_error(expression, replaced):
    a, c = (f'missingValueReplacement="{value}"' if replaced else "" for value in (2, "v"))
    assert load(pmml(expression, a=a, c=c)).inputs[0].missing is not None
    strict = ' missingValueTreatment="returnInvalid"'
    assert load(pmml(expression, a=a + strict, c=c + strict)).inputs[0].missing is None


def test_booleans_stay_booleans():
    outputs = {"p": indicator("k", "false"), "q": indicator("k", "true")}
    text = pmml(indicator("a", "true"), layers=TWO, kind="classification", outputs=outputs)
    net = load(text.replace('"double">', '"boolean">', 1).replace('"integer"', '"boolean"'))
    assert (
        repr((net.inputs[0].categories, net.classify([True]), net.classify([False]))) == "((False, True), False, True)"
    )


def test_float_arithmetic_stays_float32():
    result = imported(pmml(model='x-mathContext="float"'))
    assert (result.float32, result.network.precision) == (True, "float32")


def test_encodings_namespaces_and_extensions_change_nothing():
    text = pmml().replace('"a"', '"größe"')
    variants = [
        text.replace("UTF-8", "UTF-16").encode("utf-16"),
        text.replace("UTF-8", "windows-1252").encode("cp1252"),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("4_4", "3_1").replace('version="4.4"', 'version="3.2"'),
        text.replace("<", "<p:").replace("<p:/", "</p:").replace("<p:?", "<?").replace("xmlns=", "xmlns:p="),
        text.replace("<Con ", '<Extension><Con from="i0" weight="5"/></Extension><!-- a comment --><Con '),
        text.replace('weight="1"/>', 'weight="0.25"><Extension/></Con><Con from="i0" weight="0.75"/>'),
    ]
    assert [load(variant) for variant in variants] == [load(text)] * len(variants)
    assert refusal(text.replace("UTF-8", "klingon"), "encoding").code == "encoding"


def test_entities_are_never_expanded_or_fetched(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("confidential")
    laughs = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(9))
    for doctype in (f"[{laughs}]", f'[<!ENTITY e9 SYSTEM "{secret.as_uri()}">]', f'SYSTEM "{secret.as_uri()}"'):
        text = pmml().replace("<PMML", f"<!DOCTYPE PMML {doctype}><PMML").replace("<Header>", "<Header>&e9;")
        assert "confidential" not in str(refusal(text, "DOCTYPE"))


def test_nesting_is_limited():
    def nested(depth):
        return pmml().replace("<Header>", "<Extension>" * depth + "</Extension>" * depth + "<Header>")

    assert load(nested(limits.NESTING - 1)).topology == (1, 1)
    for depth in (limits.NESTING, 100_000):
        assert refusal(nested(depth), "levels of nesting").code == "limit"
    chain = "".join(derived(f"d{k}", ref(f"d{k + 1}")) for k in range(5000))
    assert refusal(pmml(ref("d0"), local=chain), "chain of derived fields").code == "limit"


def test_derived_fields_cannot_expand_without_bound(monkeypatch):
    monkeypatch.setattr(limits, "XML_ITEMS", 10_000)
    doubling = "".join(derived(f"d{k + 1}", apply("+", ref(f"d{k}"), ref(f"d{k}"))) for k in range(50))
    local = derived("d0", ref("a")) + doubling
    assert load(pmml(ref("d5"), local=local))([1]) == [32]
    assert refusal(pmml(ref("d50"), local=local), "expansion").code == "limit"


def test_sparse_layers_are_sized_before_they_are_filled(monkeypatch):
    def sparse(width):
        rows = [layer({f"{name}{k}": (1, {}) for k in range(width)}) for name in "pq"]
        return pmml(layers="".join(rows), outputs={"q0": ref("y")})

    assert refusal(sparse(5000), "parameters").code == "limit"
    monkeypatch.setattr(limits, "PARAMETERS", 3 * 2 + 3 * 4)
    assert load(sparse(3)).topology == (1, 3, 1)
    assert refusal(sparse(4), "parameters").code == "limit"
    assert load(one_neuron('numberOfNeurons="99999999999"')).topology == (1, 1)


def test_the_size_of_the_xml_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "XML_TAG_BYTES", 1000)
    assert refusal(pmml(model=f'modelName="{"x" * 3 * 2**20}"'), "a tag or comment").code == "limit"
    monkeypatch.setattr(limits, "XML_ITEMS", 200)
    assert load(pmml()).topology == (1, 1)
    assert refusal(pmml(extra="<Extension/>" * 200), "elements and attributes").code == "limit"
    monkeypatch.setattr(limits, "XML_ELEMENTS", len(re.findall("<[A-Z]", pmml())) - pmml().count("<Con "))
    assert load(pmml()).topology == (1, 1)
    assert refusal(pmml(extra="<Extension/>"), "elements$").code == "limit"
