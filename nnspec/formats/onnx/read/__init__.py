"""Reading an ONNX graph as a network, by running it on symbols in place of numbers.

1. `parsing` and `inlining` open the file within the limits. If nnspec wrote it, `own_exports` may know its network.
2. `batches` finds how the inputs hold rows, and `tracing` steps through the nodes. A tensor that depends on the input
   refers to `values`, which record how they were computed. The operators are in `layout`, `constants`, `elementwise`,
   `layers` and `labels`. `arithmetic` finds the functions that are spelled in several nodes, with `gates`, `norms` and
   `choices`; `spellings` finds those that our own writer spelled.
3. `results` picks the outputs and, with `scores`, the classes. `building` hands them to the importers' builder.
4. `reference` checks the network, by `running` the file in onnx's own evaluator.
"""
