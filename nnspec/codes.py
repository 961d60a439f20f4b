"""Every diagnostic code. Codes are stable, and docs/diagnostics.md explains each."""

from typing import Literal

# Found in nnspec files. Each has a case in tests/conformance.
ModelCode = Literal[
    "encoding",
    "syntax",
    "tab",
    "duplicate-key",
    "tag",
    "merge-key",
    "multiple-documents",
    "alias",
    "limit",
    "version",
    "unknown-key",
    "missing-key",
    "conflicting-keys",
    "wrong-type",
    "wrong-length",
    "invalid-value",
    "unknown-function",
    "not-a-number",
    "ambiguous-number",
    "not-finite",
    "out-of-range",
    "layer-count",
    "neuron-count",
    "weight-count",
    "transposed-layer",
    "input-count",
    "output-count",
    "unknown-source",
    "duplicate-source",
    "source-size",
    "unread-layer",
    "class-count",
    "class-order",
    "cutoff",
    "winner",
    "duplicate-name",
    "duplicate-label",
    "name-mismatch",
    "reserved-name",
    "layer-wide",
    "points-order",
    "transform-domain",
    "example-size",
    "example-value",
    "unknown-name",
    "empty-domain",
    "more-findings",
    # Warnings.
    "outlier-weight",
    "unused-input",
    "unused-neuron",
    "step-threshold",
    "float32-digits",
    "missing-threshold",
    "constant-neuron",
]

# Found in the rows that a model is given.
DataCode = Literal[
    "input-size",
    "missing-column",
    "duplicate-column",
    "bad-value",
    "missing-value",
    "unknown-category",
    "row-length",
    "ambiguous-table",
    "no-rows",
    "non-finite-output",
]

# Found while running a command or converting.
ToolCode = Literal[
    "damaged-file",
    "unsupported",
    "verification",
    "mismatch",
    "example-failed",
    "property-refuted",
    "property-undecided",
    "merge-conflict",
    "file-access",
    "file-exists",
    "missing-extra",
    "usage",
]

Code = ModelCode | DataCode | ToolCode
