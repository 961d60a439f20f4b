"""Reading an ONNX graph as a network, by running it on symbols in place of numbers.

1. `parsing` opens the file, within the limits, and `batches` finds how its inputs hold rows.
2. `tracing` steps through the nodes. A tensor that depends on the input refers to `values`, which record how they were
   computed. The operators are in `layout`, `constants`, `elementwise`, `layers` and `labels`, and `patterns` finds
   the functions that are spelled in several nodes.
3. `results` picks the outputs and classes, and `building` hands what they need to the importers' builder.
"""
