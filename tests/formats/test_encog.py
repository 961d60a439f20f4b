"""Expected numbers are worked out here, from the formulas in Encog's Java source."""

import math

import pytest

from nnspec import NnspecError
from nnspec.files import Source
from nnspec.formats import encog

WEIGHTS = "0.7,0.8,0.9,0.1,0.3,0.5,0.2,0.4,0.6"
TEXT = f"""encog,BasicNetwork,java,3.4.0,1,1500000000000
[BASIC]
[BASIC:PARAMS]
[BASIC:NETWORK]
beginTraining=0
hasContext=f
inputCount=2
layerCounts=1,3,3
layerFeedCounts=1,2,2
layerContextCount=0,0,0
layerIndex=0,1,4
output=0,0,0,1,0,0,1
outputCount=1
weightIndex=0,3,9
weights={WEIGHTS}
biasActivation=0,1,1
[BASIC:ACTIVATION]
"ActivationSigmoid"
"ActivationTANH"
"ActivationLinear"
"""
LONG = TEXT.replace(WEIGHTS, "##0\n##double#9\n   0.7,0.8,0.9,0.1\n   0.3,0.5,0.2,0.4,0.6\n##end")


def read(text):
    return encog.read(Source(text.encode(), "model.eg"))


def with_hidden(activation):
    return TEXT.replace('"ActivationTANH"', activation).replace("ActivationSigmoid", "ActivationLinear", 1)


def test_the_worked_example_of_heaton_s_book():
    assert read(TEXT).network([0.5, 0.25]) == pytest.approx([0.8605000249044858], abs=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace("output=0,0,0,1,0,0,1", "output=##1\n##double#7\n0,0,0,1,0,0,1\n##end"),
        TEXT.replace("\n", "\r\n").replace("java", ".Net").replace("0.7", "7E-01"),
        TEXT.replace('"Activation', '"org.encog.engine.network.activation.Activation'),
        TEXT.replace("[BASIC:PARAMS]", "// A comment\n[BASIC:PARAMS]\nweights=of another section"),
        TEXT.replace("ActivationLinear", "IgnoredOnTheInputLayer").replace(
            "biasActivation=0,1,1", "biasActivation=0,5,5"
        ),
    ],
)
def test_other_spellings(text):
    assert read(text).network == read(TEXT).network


def test_a_bias_neuron_has_its_saved_value():
    net = read(TEXT.replace("0,0,0,1,0,0,1", "9,9,9,2,9,9,-1")).network
    assert [layer.thresholds.tolist() for layer in net.layers] == [[-0.5, -0.6], [1.8]]


def test_a_layer_may_lack_a_bias_neuron():
    text = TEXT.replace("1,3,3", "1,3,2").replace("0,3,9", "0,3,7").replace("0,0,1\noutputC", "0,0\noutputC")
    first = read(text.replace(WEIGHTS, "7,8,9,1,2,3,4")).network.layers[0]
    assert first.matrix.tolist() == [[1, 3], [2, 4], [0, 0]]


@pytest.mark.parametrize(
    ("activation", "formula"),
    [
        ('"ActivationLinear"', lambda z: z),
        ('"ActivationSteepenedSigmoid"', lambda z: 1 / (1 + math.exp(-4.9 * z))),
        ('"ActivationBipolarSteepenedSigmoid"', lambda z: 2 / (1 + math.exp(-4.9 * z)) - 1),
        ('"ActivationSIN"', lambda z: math.sin(2 * z)),
        ('"ActivationGaussian"', lambda z: math.exp(-((2.5 * z) ** 2))),
        ('"ActivationClippedLinear"', lambda z: max(-1, min(z, 1))),
        ('"ActivationBiPolar"', lambda z: 1 if z > 0 else -1),
        ('"ActivationStep",0.5,-2,3', lambda z: 3 if z >= 0.5 else -2),
        ('"ActivationElliott",2', lambda z: z / (1 + abs(2 * z)) + 0.5),
        ('"ActivationElliottSymmetric",2', lambda z: 2 * z / (1 + abs(2 * z))),
        ('"ActivationElliott"', lambda z: z / 2 / (1 + abs(z)) + 0.5),
        ('"ActivationElliottSymmetric"', lambda z: z / (1 + abs(z))),
        ('"ActivationReLU",0,0', lambda z: max(z, 0)),
        ('"ActivationReLU",-1,-1', lambda z: max(z, -1)),
        ('"ActivationReLU",1,0', lambda z: max(z, 1)),
        ('"ActivationReLU",0,-3', lambda z: max(z, 0)),
        ('"ActivationRamp",1,0,1,0', lambda z: max(0, min(z, 1))),
        ('"ActivationRamp",1,-1,3,-1', lambda z: -1 if z < -1 else 3 if z > 1 else z / 2),
    ],
)
def test_activations(activation, formula):
    net = read(with_hidden(activation)).network
    for a, b in [(0, 0), (-5, 0), (-2, -1), (-9, -8), (3, 4)]:
        hidden = formula(0.1 * a + 0.3 * b + 0.5), formula(0.2 * a + 0.4 * b + 0.6)
        assert net([a, b]) == pytest.approx([0.7 * hidden[0] + 0.8 * hidden[1] + 0.9], abs=1e-12)


def test_softmax_caps_its_exponentials_where_the_sums_can_reach_the_cap():
    first, second = (min(math.exp(z), 1e20) for z in (0.3 * 150 + 0.5, 0.4 * 150 + 0.6))
    want = 1.7 - 0.1 * first / (first + second)
    assert read(with_hidden('"ActivationSoftMax"')).network([0, 150]) == pytest.approx([want], abs=1e-12)
    after_tanh = TEXT.replace("Sigmoid", "SoftMax")
    assert len(read(after_tanh).network.layers[1].activation) == 1
    assert len(read(after_tanh.replace("0.7", "-45")).network.layers[1].activation) == 2


@pytest.mark.parametrize("name", ['"ActivationSoftMax"', '"ActivationSoftmax"'])
def test_softmax(name):
    share = 1 / (1 + math.exp(0.6 - 0.5))
    assert read(with_hidden(name)).network([0, 0]) == pytest.approx([1.7 - 0.1 * share])


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ('<?xml version="1.0"?>', "unsupported", "XML"),
        (TEXT.replace("BasicNetwork", "SVM"), "unsupported", "'SVM'"),
        (TEXT.replace("hasContext=f", "hasContext=t"), "unsupported", "recurrent"),
        (with_hidden('"ActivationLOG"'), "unsupported", "'ActivationLOG'"),
        (with_hidden('"ActivationGaussian",0,1'), "unsupported", "with these parameters"),
        (with_hidden('"ActivationReLU",1,0').replace("java", "php"), "unsupported", "in some other ports"),
        (with_hidden('"ActivationClippedLinear"').replace("java", ".Net"), "unsupported", "sigmoid in Encog for .NET"),
        (with_hidden('"ActivationSIN"').replace("3.4.0", "3.1.0"), "unsupported", "early releases"),
        (TEXT.replace("1,3,3", "1,4,3"), "damaged-file", "one more"),
        (TEXT.replace("0,3,9", "0,6,9"), "damaged-file", "weightIndex disagrees"),
        (TEXT.replace(",0.6", ""), "damaged-file", "expected 9 numbers, but the line has 8"),
        (LONG.replace(",0.6", ""), "damaged-file", "expected 9 numbers, but its block has 8"),
        (TEXT.replace("1,2,2", "1,2000000,2000000"), "limit", "parameters"),
    ],
)
def test_refusals(text, code, words):
    with pytest.raises(NnspecError, match=words) as caught:
        read(text)
    assert caught.value.diagnostics[0].code == code


def test_a_file_cut_short_is_an_error_and_never_padded():
    for length in range(LONG.index('"ActivationLinear"')):
        with pytest.raises(NnspecError):
            read(LONG[:length])
