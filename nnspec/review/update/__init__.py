"""Taking a retrained model into an existing document, which keeps what only it knows.

`document` does it in steps. `columns` puts the source in the file's order, `readings` reads it as whole or
bare, and `evidence` says when that needs no asking. `kept` adds what the source lacks, and `names` passes on the
names of layers and neurons.
"""
