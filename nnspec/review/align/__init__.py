"""Which parts of one version of a model are which parts of another. Diff, merge and update rest on this."""
