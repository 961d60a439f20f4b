"""The suite leaves wording free. These hold nnspec's own findings to naming the place and the fix."""

from pathlib import Path

import pytest

import nnspec

INVALID = Path(__file__).parent / "invalid"
ADVICE = {
    "duplicate-key/neuron-without-dash-or-threshold.yaml": "put '- ' before it",
    "duplicate-key/threshold.yaml": "hidden1.n2 has the key 'threshold' twice, first on line 9",
    "duplicate-name/default-of-later-neuron.yaml": "by default",
    "duplicate-source/twice.yaml": "name it once",
    "encoding/utf-16-without-bom.yaml": "UTF-16",
    "example-size/decimal-commas.yaml": "write [1.5, 2.5]",
    "example-size/missing-comma.yaml": "write 1, 2",
    "invalid-value/winner.yaml": "did you mean 'smallest'?",
    "invalid-value/wiring.yaml": "did you mean 'one_to_one'?",
    "missing-key/lambda-of-bare-name.yaml": "{function: yeo_johnson, lambda:",
    "missing-key/points-of-bare-name.yaml": "{function: piecewise, points:",
    "not-a-number/decimal-comma-in-braces.yaml": "write 0.5",
    "not-a-number/decimal-commas-before-zeros.yaml": "write [1.05, 0.075]",
    "not-a-number/ellipsis.yaml": ".tolist()",
    "not-a-number/letter-o.yaml": "write 0.75",
    "not-a-number/missing-comma-and-space.yaml": "write 0.5, -1.25",
    "not-a-number/numpy-repr.yaml": "write only 0.75",
    "not-a-number/point-for-comma.yaml": "write 1.5, 0.75",
    "not-a-number/unicode-minus.yaml": "write -0.75",
    "not-finite/clip.yaml": "write null",
    "not-finite/nan.yaml": "weight 2 of hidden1.n2",
    "not-finite/range.yaml": "write null",
    "source-size/one-source-differs.yaml": "output has 2 neurons, but is wired one to one to wide, which has 3",
    "syntax/backslash-in-quotes.yaml": "backslash",
    "syntax/dash-deleted.yaml": "put '- ' before it",
    "syntax/extra-bracket.yaml": "']' follows the closing ]",
    "syntax/first-neuron-indented-too-far.yaml": "indent it by 6",
    "syntax/indented-too-little.yaml": "indent it by 8",
    "syntax/json-comment-above.json": "// does not start a comment",
    "syntax/json-missing-brace.json": "a } is missing",
    "syntax/json-missing-comma.json": "a comma is missing",
    "syntax/json-unclosed-row.json": "add the missing ]",
    "syntax/merge-conflict.yaml": "merge conflict",
    "syntax/neurons-line-lost.yaml": "add a line `neurons:`",
    "syntax/no-break-space-after-colon.yaml": "a no-break space follows",
    "syntax/no-break-spaces.yaml": "no-break spaces",
    "syntax/no-space-after-dash.yaml": "dash needs a space",
    "syntax/unclosed-quote-before-another.yaml": 'add the missing "',
    "tab/whole-file.yaml": "on 9 more lines",
    "transform-domain/missing.yaml": "takes values above 0",
    "unknown-function/inverse-as-transform.yaml": "write 'log'",
    "unknown-function/linear.yaml": "'identity' for the plain sum, or 'mean'",
    "unknown-function/list-without-brackets.yaml": "[tanh, softmax]",
    "unknown-function/logistic.yaml": "'sigmoid'",
    "unknown-function/misspelt.yaml": "did you mean 'tanh'?",
    "unknown-function/transform.yaml": "did you mean 'log'?",
    "unknown-function/written-as-a-call.yaml": "{function: leaky_relu, alpha: 0.2}",
    "unknown-key/bias-beside-threshold.yaml": "its `threshold`",
    "unknown-key/bias.yaml": "did you mean 'threshold'?",
    "unknown-key/eps.yaml": "did you mean 'epsilon'?",
    "unknown-key/ks-in-activation.yaml": "{function: bipolar_sigmoid, sharpness:",
    "unknown-key/ks.yaml": "{function: bipolar_sigmoid, sharpness:",
    "unknown-key/misspelt-weights.yaml": "did you mean 'weights'?",
    "unknown-key/no-space-in-braces.yaml": "alpha: 0.2",
    "unknown-key/threshold-at-layer-level.yaml": "belongs to a neuron",
    "unknown-source/later.yaml": "move block above stem",
    "unknown-source/misspelt.yaml": "did you mean 'stem'?",
    "unread-layer/skipped.yaml": "add 'block' to the `sources`",
    "weight-count/decimal-commas.yaml": "write [1.5, 0.75]",
    "weight-count/dense-rows-one-to-one.yaml": "remove `wiring`",
    "weight-count/several-sources.yaml": "reads 4 neurons: 2 in stem + 2 in block",
    "weight-count/source-forgotten.yaml": "no layer reads 'block'",
    "weight-count/threshold-as-last-weight.yaml": "move it to `threshold`",
    "weight-count/too-few.yaml": "hidden1.n2 has 1 weight",
    "weight-count/wiring-forgotten.yaml": "`wiring: one_to_one`",
    "wrong-type/source-by-position.yaml": "the name of an earlier layer",
}


@pytest.mark.parametrize("case", ADVICE)
def test_the_finding_says_what_to_do(case):
    [finding] = nnspec.validate(INVALID / case)
    assert ADVICE[case] in f"{finding.message}\n{finding.help}"
