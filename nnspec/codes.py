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
    "class-count",
    "class-order",
    "cutoff",
    "duplicate-name",
    "duplicate-label",
    "name-mismatch",
    "reserved-name",
    "layer-wide",
    "points-order",
    "example-size",
    "example-value",
    "more-findings",
    # Warnings.
    "outlier-weight",
    "unused-input",
    "unused-neuron",
    "step-threshold",
    "float32-digits",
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
    "merge-conflict",
    "file-access",
    "file-exists",
    "missing-extra",
    "usage",
]

Code = ModelCode | DataCode | ToolCode
