"""The importers' shared way from a source's operations to the plainest network that computes the same.

    builder = Builder()
    x = builder.standardise(builder.inputs(names), means, deviations)
    x = builder.activation(builder.dense(x, kernel.T, bias, name="stem"), "relu")
    x = builder.add([x, builder.dense(x, block.T)])
    network, notes = builder.build(builder.dense(x, head.T), float32=True)

Calls only record. `build` moves leading steps to the inputs and trailing ones to the outputs, and folds scaling in
between into a neighbouring layer. An elementwise setting is one number, or one for each value.

| Module | Job |
|---|---|
| `builder` | The operations that importers call |
| `graph` | What they record: steps, and vectors of the values that steps compute |
| `features`, `inputs` | What is done to a raw column, and the one `Input` that serves all its uses |
| `outputs` | What only an `Output` can do |
| `drafts`, `planner`, `layers` | Layers in the making, where each step goes, and the finished `Layer`s |
"""

from nnspec.core.build.builder import Builder, other_label
from nnspec.core.build.graph import Value

__all__ = ["Builder", "Value", "other_label"]
